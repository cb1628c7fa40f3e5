//! What stands above a run's tables.

use hustings_store::Results;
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
