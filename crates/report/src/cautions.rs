//! What must be said wherever a run's numbers are shown.

use std::collections::BTreeSet;

use hustings_model::{Metric, Network};
use hustings_stats::{exact, stopping};
use hustings_store::{Results, ScenarioRow};
use hustings_study::{Precision, Topic};
use hustings_text::number::{counted, grouped};

use crate::digits::{chance, percent};
use crate::table::Cell;
use crate::view::View;

/// With at most `room` examples of each thing.
pub fn cautions(results: &Results, view: &View, room: usize) -> Vec<String> {
    let mut sentences = Vec::new();
    sentences.extend(partial(results));
    sentences.extend(not_run(view));
    sentences.extend(violations(view));
    sentences.extend(stalls(view, room));
    sentences.extend(saturation(view));
    sentences.extend(heavy_tails(view));
    sentences.extend(precision(results, view, room));
    sentences
}

pub fn partial(results: &Results) -> Option<String> {
    if !results.partial {
        return None;
    }
    let done: u64 = results.rows.iter().map(|row| row.trials).sum();
    let missing: u64 = results.rows.iter().map(|row| row.planned.saturating_sub(row.trials)).sum();
    let state = if missing == 0 {
        "its trials are done, but some of their kept rows are missing".to_owned()
    } else if results.study.precision.is_some() {
        format!("{} trials are done, and its precision is not reached", grouped(done))
    } else {
        format!("{} of {} trials are done", grouped(done), grouped(done + missing))
    };
    let damage: String = results.damaged.iter().map(|file| format!(" {} is damaged.", file.display())).collect();
    Some(format!("This run is partial: {state}. Run the same command again, or merge its shards.{damage}"))
}

/// `2 scenarios, such as loss=0.1`, or `this scenario` if the run has no other.
fn some_scenarios(rows: &[&ScenarioRow], view: &View) -> Option<String> {
    let name = view.name(rows.first()?);
    Some(match rows.len() {
        _ if view.rows.len() == 1 => "this scenario".to_owned(),
        1 => format!("the scenario with {name}"),
        count => format!("{}, such as {name}", counted(count as u64, "scenario")),
    })
}

fn not_run(view: &View) -> Option<String> {
    let rows: Vec<_> = view.rows.iter().copied().filter(|row| row.trials == 0).collect();
    Some(format!("There are no numbers for what is not run yet: {}.", some_scenarios(&rows, view)?))
}

fn violations(view: &View) -> Option<String> {
    let rows: Vec<_> = view.rows.iter().copied().filter(|row| row.mean(Metric::SafetyViolations) > Some(0.0)).collect();
    Some(format!("Honest nodes committed different blocks in {}.", some_scenarios(&rows, view)?))
}

fn saturation(view: &View) -> Option<String> {
    let rows: Vec<_> = view.rows.iter().copied().filter(|row| row.mean(Metric::Saturated) > Some(0.0)).collect();
    Some(format!(
        "The chain is saturated in {}: transactions arrive faster than it commits them. Their latency would only measure \
         the length of the trial, so saturated trials have none.",
        some_scenarios(&rows, view)?
    ))
}

fn heavy_tails(view: &View) -> Option<String> {
    let has_open_end = |row: &&ScenarioRow| Metric::ALL.iter().any(|metric| row.metric(*metric).is_open_ended());
    let rows: Vec<_> = view.rows.iter().copied().filter(has_open_end).collect();
    Some(format!(
        "In {}, a time has a heavy tail: rare, very long waits decide its mean, and the trials may have missed them. \
         That mean is shown as \"at least\", with the median of the trials beside it.",
        some_scenarios(&rows, view)?
    ))
}

/// The chance that one ballot elects, for a scenario that stalls and has such a chance.
pub fn ballot_chance(row: &ScenarioRow) -> Option<String> {
    row.mean(Metric::StallRate).filter(|rate| *rate > 0.0)?;
    exact::ln_ballot_chance(&row.scenario, &Network::of(&row.scenario)).map(chance)
}

fn stalls(view: &View, room: usize) -> Vec<String> {
    let mut stalling: Vec<_> =
        view.rows.iter().copied().filter(|row| row.mean(Metric::StallRate) > Some(0.0)).collect();
    let count = stalling.len();
    // Timeouts do not change a ballot's chance, so one example will do for the scenarios that differ only in them.
    let causes: Vec<_> = view.keys().into_iter().filter(|key| key.topic() != Topic::Timeouts).collect();
    let mut seen = BTreeSet::new();
    stalling.retain(|row| seen.insert(row.scenario.describe(&causes)));
    let shown = stalling.len().min(room);
    let examples = (0..shown).map(|place| stalling[place * (stalling.len() - 1) / (shown - 1).max(1)]);
    let mut sentences: Vec<_> = examples.map(|row| stall(row, view)).collect();
    if count > shown {
        sentences.push(format!(
            "In all, {} stall. Fairness is measured only over the rounds that had a leader.",
            counted(count as u64, "scenario")
        ));
    }
    if stalling.iter().any(|row| row.scenario.consensus.is_some()) {
        sentences.push(
            "A chain stalls when it has no quorum, too few live leaders in a row, or a block that needs more than max_views \
             views. If it is only slow, raise view_timeout_ms or max_views. `hustings trace` shows the cause."
                .into(),
        );
    }
    sentences
}

fn stall(row: &ScenarioRow, view: &View) -> String {
    let what = if row.scenario.consensus.is_some() { "chain" } else { "election" };
    let subject =
        if view.axes.is_empty() { format!("The {what}") } else { format!("With {}, the {what}", view.name(row)) };
    let extent = if row.mean(Metric::StallRate) == Some(1.0) {
        "stalls in every round".to_owned()
    } else {
        format!("has a stall_rate of {}", Cell::of_measure(&row.metric(Metric::StallRate)).words())
    };
    match ballot_chance(row) {
        Some(chance) => format!("{subject} {extent}: its chance per ballot is {chance}."),
        None => format!("{subject} {extent}."),
    }
}

fn precision(results: &Results, view: &View, room: usize) -> Option<String> {
    let Precision { share, metric } = results.study.precision.filter(|_| !results.partial)?;
    let fell_short =
        |row: &&&ScenarioRow| row.trials >= row.planned && !stopping::is_precise(share, &row.metric(metric));
    let capped: Vec<_> = view.rows.iter().filter(fell_short).map(|row| view.name(row)).collect();
    let goal = format!("a precision of {} in {metric}", percent(share, 4));
    if capped.is_empty() {
        let most = grouped(view.rows.iter().map(|row| row.trials).max()?);
        return Some(format!(
            "Every scenario reached {goal}, or has no value for it. The most trials that one took is {most}."
        ));
    }
    if view.rows.len() == 1 {
        return Some(format!("The scenario hit the cap on trials before {goal}."));
    }
    let others = if capped.len() > room { "; and others" } else { "" };
    let names = capped[..capped.len().min(room)].join("; ");
    Some(format!("{} hit the cap on trials before {goal}: {names}{others}.", counted(capped.len() as u64, "scenario")))
}
