//! A trace as a table.

use hustings_model::trace::{Event, EventKind};
use hustings_report::digits::significant;
use hustings_report::{Cell, Table};
use hustings_runner::Trace;

/// A row for each event of this trial's trace.
pub fn trace(trace: &Trace, trial: u64) -> Table {
    let tries = if trace.scenario.consensus.is_some() { "views" } else { "ballots" };
    let columns = [
        "round",
        tries,
        "time_ms",
        "outcome",
        "leader",
        "timeout_ms",
        "commit_ms",
        "block_ms",
        "pool",
        "votes",
        "timeouts_ms",
    ];
    let title = format!("Trial {trial} of scenario {}, on the {} engine", trace.scenario.id(), trace.engine.name());
    let mut table = Table::new(title, columns);
    table.rows = trace.events.iter().map(row).collect();
    let mut metrics = Vec::new();
    for (metric, value) in &trace.metrics {
        metrics.push(format!("{metric} {}", value.map_or("undefined".into(), |value| significant(value, 10))));
    }
    table.notes.push(format!("The trial's row: {}.", metrics.join(", ")));
    table.notes.push(format!("Rounds led, from node 0 on: {}.", list(&trace.counts).words()));
    table.without_empty_columns()
}

fn row(event: &Event) -> Vec<Cell> {
    // Nine digits hold all of a 32-bit float.
    let ms = |ms: f64| Cell::digits(Some(ms), 9);
    let mut row = vec![
        Cell::Count(event.round.into()),
        if event.ballots > 0 { Cell::Count(event.ballots.into()) } else { Cell::Empty },
        Cell::digits(event.time_ms, 10),
    ];
    row.extend(match &event.kind {
        EventKind::Elected { leader, timeout_ms } => {
            vec![Cell::text("elected"), Cell::Count(*leader as u64), ms(*timeout_ms)]
        }
        EventKind::Committed { leader, commit_ms, block_ms } => {
            vec![Cell::text("committed"), Cell::Count(*leader as u64), Cell::Empty, ms(*commit_ms), ms(*block_ms)]
        }
        EventKind::Failed => vec![Cell::text("failed")],
        EventKind::Stalled => vec![Cell::text("stalled")],
        EventKind::Step(words) => vec![Cell::text(words)],
    });
    row.resize(8, Cell::Empty);
    let timeouts: Vec<_> = event.timeouts_ms.iter().map(|ms| ms.map_or("x".into(), |ms| significant(ms, 4))).collect();
    row.extend([list(&event.pool), list(&event.votes), list(&timeouts)]);
    row
}

fn list(items: &[impl ToString]) -> Cell {
    if items.is_empty() {
        return Cell::Empty;
    }
    Cell::Text(items.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
}
