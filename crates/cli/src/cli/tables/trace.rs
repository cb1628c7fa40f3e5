//! A trace as a table.

use hustings_model::trace::{Action, ActionKind, Event, EventKind, Transmission};
use hustings_report::digits::significant;
use hustings_report::{Cell, Table};
use hustings_runner::Trace;

/// A row fills some of these. Those that no row fills are left out.
const COLUMNS: [&str; 24] = [
    "round",
    "ballots",
    "views",
    "time_ms",
    "outcome",
    "kind",
    "height",
    "view",
    "node",
    "sender",
    "recipient",
    "sent_ms",
    "arrived_ms",
    "lost",
    "block",
    "leader",
    "timeout_ms",
    "commit_ms",
    "block_ms",
    "txs",
    "pool",
    "votes",
    "timeouts_ms",
    "scores",
];

type Cells = Vec<(&'static str, Cell)>;

/// A row for each event of this trial's trace.
pub fn trace(trace: &Trace, trial: u64) -> Table {
    let title = format!("Trial {trial} of scenario {}, on the {} engine", trace.scenario.id(), trace.engine.name());
    let mut table = Table::new(title, COLUMNS);
    let tries = if trace.scenario.consensus.is_some() { "views" } else { "ballots" };
    for event in &trace.events {
        let mut row = vec![Cell::Empty; COLUMNS.len()];
        for (name, cell) in cells(event, tries) {
            let place = COLUMNS.iter().position(|column| *column == name).expect("every cell has its column");
            row[place] = cell;
        }
        table.rows.push(row);
    }
    let mut metrics = Vec::new();
    for (metric, value) in &trace.metrics {
        metrics.push(format!("{metric} {}", value.map_or("undefined".into(), |value| significant(value, 10))));
    }
    table.notes.push(format!("The trial's row: {}.", metrics.join(", ")));
    table.notes.push(format!("Rounds led, from node 0 on: {}.", list(&trace.counts).words()));
    table.without_empty_columns()
}

fn cells(event: &Event, tries: &'static str) -> Cells {
    // Nine digits hold all of a 32-bit float.
    let ms = |ms: f64| Cell::digits(Some(ms), 9);
    let mut cells = match &event.kind {
        EventKind::Elected { leader, timeout_ms } => {
            vec![outcome("elected"), ("leader", node(*leader)), ("timeout_ms", ms(*timeout_ms))]
        }
        EventKind::Committed { leader, commit_ms, block_ms, txs } => vec![
            outcome("committed"),
            ("leader", node(*leader)),
            ("commit_ms", ms(*commit_ms)),
            ("block_ms", ms(*block_ms)),
            ("txs", txs.map_or(Cell::Empty, Cell::Count)),
        ],
        EventKind::Failed => vec![outcome("failed")],
        EventKind::Stalled => vec![outcome("stalled")],
        EventKind::Message(copy) => message_cells(copy),
        EventKind::Action(action) => action_cells(action),
    };
    cells.push(("round", Cell::Count(event.round.into())));
    if matches!(event.kind, EventKind::Message(_) | EventKind::Action(_)) {
        cells.push(("height", Cell::Count(event.round.into())));
    }
    if event.ballots > 0 {
        cells.push((tries, Cell::Count(event.ballots.into())));
    }
    cells.push(("time_ms", time(event.time_ms)));
    cells.push(("pool", list(&event.pool)));
    cells.push(("votes", list(&event.votes)));
    cells.push(("timeouts_ms", by_node(&event.timeouts_ms)));
    cells.push(("scores", by_node(&event.scores)));
    cells
}

fn message_cells(copy: &Transmission) -> Cells {
    vec![
        outcome("message"),
        ("kind", Cell::text(&copy.kind)),
        ("view", Cell::Count(copy.view.into())),
        ("sender", node(copy.sender)),
        ("recipient", node(copy.recipient)),
        ("sent_ms", time(Some(copy.sent_ms))),
        ("arrived_ms", time(copy.arrived_ms)),
        ("lost", Cell::text(if copy.arrived_ms.is_some() { "false" } else { "true" })),
        ("block", copy.block.as_ref().map_or(Cell::Empty, Cell::text)),
    ]
}

fn action_cells(action: &Action) -> Cells {
    let mut cells = match &action.kind {
        ActionKind::View => vec![outcome("enters")],
        ActionKind::Turn => vec![outcome("leads"), ("leader", node(action.node))],
        ActionKind::Follow(leader) => vec![outcome("follows"), ("leader", node(*leader))],
        ActionKind::Timer(name) => vec![outcome("timer"), ("kind", Cell::text(*name))],
        ActionKind::Commit(block) => vec![outcome("commits"), ("block", Cell::text(block))],
        ActionKind::Fault(kind) => vec![outcome("fault"), ("kind", Cell::text(kind.name()))],
    };
    cells.push(("node", node(action.node)));
    cells.extend(action.view.map(|view| ("view", Cell::Count(view.into()))));
    cells
}

fn outcome(word: &str) -> (&'static str, Cell) {
    ("outcome", Cell::text(word))
}

fn node(node: usize) -> Cell {
    Cell::Count(node as u64)
}

fn time(time_ms: Option<f64>) -> Cell {
    Cell::digits(time_ms, 10)
}

/// A node that cannot stand has an x.
fn by_node(values: &[Option<f64>]) -> Cell {
    let text = |value: &Option<f64>| value.map_or("x".into(), |value| significant(value, 4));
    list(&values.iter().map(text).collect::<Vec<_>>())
}

fn list(items: &[impl ToString]) -> Cell {
    if items.is_empty() {
        return Cell::Empty;
    }
    Cell::Text(items.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
}
