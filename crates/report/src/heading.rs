//! What stands above a run's tables.

use hustings_registry::Draft;
use hustings_store::{Results, ScenarioRow};
use hustings_study::Key;
use hustings_study::built_in::BuiltIn;
use hustings_text::number::{counted, grouped};

use crate::digits::percent;
use crate::view::View;

/// The run's name and size.
pub fn heading(results: &Results, view: &View) -> String {
    let least = view.rows.iter().map(|row| row.trials).min().unwrap_or(0);
    let most = view.rows.iter().map(|row| row.trials).max().unwrap_or(0);
    let trials = if least == most {
        counted(most, "trial")
    } else {
        format!("{} to {}", grouped(least), counted(most, "trial"))
    };
    let partial = if results.partial { " (partial)" } else { "" };
    format!("{}{partial}: {} × {trials}", results.study.name, counted(view.rows.len() as u64, "scenario"))
}

/// The same, above a table of means.
pub fn title(results: &Results, view: &View) -> String {
    format!("{}. Means, with their {} intervals", heading(results, view), percent(view.confidence, 4))
}

/// The run's name or, if it was given none, what it is about.
pub fn subject(results: &Results, view: &View) -> String {
    if results.study.name != "run" {
        return results.study.name.clone();
    }
    let axes: Vec<_> = view.keys().iter().map(|key| key.name()).collect();
    if axes.is_empty() { setting(view) } else { format!("{}, across {}", setting(view), axes.join(", ")) }
}

/// The question that the run answers, if it is of a built-in study.
pub fn question(results: &Results) -> Option<&'static str> {
    let study = BuiltIn::named(&results.study.name).ok()?;
    let cases = Draft::open(&results.study.name).and_then(|draft| draft.resolve()).ok()?.cases;
    let is_in_study = |row: &ScenarioRow| cases.iter().any(|case| case.scenario.id() == row.scenario.id());
    results.rows.iter().all(is_in_study).then(|| study.purpose())
}

/// The protocol or the rule, and the number of nodes, as far as all the scenarios agree on them.
pub fn setting(view: &View) -> String {
    let keys = view.keys();
    let scenario = &view.rows[0].scenario;
    let is_fixed = |key: Key| !keys.contains(&key);
    let mut words = match &scenario.consensus {
        _ if !is_fixed(Key::Protocol) => "Protocols".to_owned(),
        Some(consensus) => format!("The protocol {}", consensus.protocol.name),
        None if is_fixed(Key::Selection) => format!("Leader election by the rule {}", scenario.get(Key::Selection)),
        None => "Leader election".to_owned(),
    };
    if view.rows.iter().all(|row| row.scenario.nodes() == scenario.nodes()) {
        words += &format!(" among {}", counted(scenario.nodes() as u64, "node"));
    }
    words
}
