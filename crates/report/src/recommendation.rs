//! One timeout to put in a chain's genesis, beside the one that it has.
//!
//! A timeout is *long enough* if no scenario needs more views with it than with the longest that was tried. The views that
//! still fail would do so under any timeout. A model has none of a real machine's pauses, so the advice is twice the shortest such timeout.

use hustings_model::{Client, Metric};
use hustings_store::ScenarioRow;
use hustings_study::{Key, Value};

use crate::digits::significant;
use crate::view::{Group, View, label};

const MARGIN: f64 = 2.0;
/// The views per block by which two timeouts may differ, beyond what chance explains, and still count as alike.
const SPARE_VIEWS: f64 = 1e-4;
/// The settings whose costs are spelt out.
const MOST_SETTINGS: usize = 40;

/// Nothing unless the scenarios have one genesis, and several timeouts that it could hold.
pub fn recommendation(view: &View) -> Option<Vec<String>> {
    let keys = view.keys();
    let Value::File(file) = view.rows[0].scenario.get(Key::Genesis) else { return None };
    let present_ms = file.genesis()?.view_timeout_ms.as_ref()?.value;
    let is_one_chain = [Key::Genesis, Key::Protocol, Key::Client].iter().all(|key| !keys.contains(key))
        && view.rows.iter().all(|row| !row.scenario.get(Key::Genesis).is_null() && row.trials > 0);
    let axis = view.axes.iter().find(|axis| axis.key == Key::ViewTimeoutMs).filter(|_| is_one_chain)?;
    let tried: Vec<_> = axis.levels.iter().filter_map(Value::as_f64).collect();
    let longest_ms = *tried.last()?;
    let others: Vec<_> = keys.into_iter().filter(|key| *key != Key::ViewTimeoutMs).collect();
    let settings = View::groups(&view.rows, &others);

    let steady: Vec<_> = settings.iter().filter(|setting| !has_schedule(setting) && !always_stalls(setting)).collect();
    let is_long_enough = |ms: &&f64| steady.iter().all(|setting| does_as_well(setting, **ms, longest_ms));
    let shortest_ms = *tried.iter().rev().take_while(is_long_enough).last().filter(|_| !steady.is_empty())?;
    let least = (MARGIN * shortest_ms / 1000.0).ceil() * 1000.0;
    let Some(&advised_ms) = tried.iter().find(|ms| (least..=MARGIN * least).contains(*ms) && *ms % 1000.0 == 0.0)
    else {
        return Some(vec![format!("For a recommendation, add {least} to the values of view_timeout_ms.")]);
    };

    let change =
        if advised_ms == present_ms { "keep requesttimeoutseconds at" } else { "set requesttimeoutseconds to" };
    // In GoQuorum a transition overrides the genesis, and an `istanbul` section has no timeout at all.
    let needs_transition = advised_ms != present_ms && file.genesis()?.client.value == Client::GoQuorum;
    let place = if needs_transition { ", in a new entry of config.transitions" } else { "" };
    let mut sentences = vec![format!(
        "Recommendation: {change} {}{place}. The chain now has {}. Above {} s, a longer timeout prevents no view change. The advice \
         is at least twice that, to leave room for the pauses of real machines.",
        advised_ms / 1000.0,
        present_ms / 1000.0,
        shortest_ms / 1000.0
    )];
    for setting in settings.iter().take(MOST_SETTINGS) {
        sentences.extend(cost(setting, &others, advised_ms, present_ms));
    }
    if !tried.contains(&present_ms) {
        sentences.push(format!(
            "To see these beside the present timeout, add {present_ms} to the values of view_timeout_ms."
        ));
    }
    Some(sentences)
}

fn has_schedule(setting: &Group) -> bool {
    Metric::RecoveryMs.is_measured_in(&setting.rows[0].scenario)
}

/// No timeout helps such a setting, so it has no say.
fn always_stalls(setting: &Group) -> bool {
    setting.rows.iter().all(|row| row.mean(Metric::StallRate) > Some(0.5))
}

fn at<'a>(setting: &Group<'a>, timeout_ms: f64) -> Option<&'a ScenarioRow> {
    setting.rows.iter().copied().find(|row| row.scenario.get(Key::ViewTimeoutMs).as_f64() == Some(timeout_ms))
}

fn does_as_well(setting: &Group, timeout_ms: f64, longest_ms: f64) -> bool {
    let (Some(own), Some(longest)) = (at(setting, timeout_ms), at(setting, longest_ms)) else { return true };
    [Metric::Views, Metric::StallRate].into_iter().all(|metric| {
        let Some(best) = longest.metric(metric).estimate else { return true };
        let Some(own) = own.metric(metric).estimate else { return false };
        let se = own.se().unwrap_or(0.0).hypot(best.se().unwrap_or(0.0));
        own.mean <= best.mean + 3.0 * se + SPARE_VIEWS
    })
}

/// What the advice comes to in one setting of the other axes.
fn cost(setting: &Group, keys: &[Key], advised_ms: f64, present_ms: f64) -> Option<String> {
    let scenario = &setting.rows[0].scenario;
    let (metric, mut start, verb) = match scenario.get(Key::Crashed) {
        _ if has_schedule(setting) => (
            Metric::RecoveryMs,
            format!("After the last event in {}", scenario.get(Key::Schedule)),
            "the next block takes",
        ),
        Value::Text(names) => (Metric::BlockMs, format!("With {} down", names.replace('+', " and ")), "a block takes"),
        _ if scenario.faults.crashed.count == 0 => (Metric::BlockMs, "With none crashed".into(), "a block takes"),
        _ => (Metric::BlockMs, format!("With {} down", scenario.faults.crashed.count), "a block takes"),
    };
    let is_named = |key: &Key| [Key::Crashed, Key::Schedule, Key::Rounds, Key::Placement].contains(key);
    let (rest, levels): (Vec<_>, Vec<_>) =
        keys.iter().copied().zip(setting.levels.iter().cloned()).filter(|(key, _)| !is_named(key)).unzip();
    if !label(&rest, &levels).is_empty() {
        start += &format!(" ({})", label(&rest, &levels));
    }
    let time = |row: &ScenarioRow| {
        let ms = row.mean(metric).filter(|_| row.mean(Metric::StallRate) == Some(0.0))?;
        Some(format!("{} s", significant(ms / 1000.0, 3)))
    };
    let outcome = time(at(setting, advised_ms)?).map_or("the chain stalls".into(), |time| format!("{verb} {time}"));
    let now = match at(setting, present_ms).filter(|_| advised_ms != present_ms).map(time) {
        Some(Some(time)) => format!(", against {time} now"),
        Some(None) => "; with the present timeout, it stalls".into(),
        None => String::new(),
    };
    Some(format!("{start}, {outcome}{now}."))
}
