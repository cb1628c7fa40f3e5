//! The tables that have many rows for each scenario. They can be very long, so they come in parts.

use std::ops::ControlFlow;

use hustings_model::Metric;
use hustings_stats::Bucket;
use hustings_store::{Error, NodeRow, Results, ScenarioRow, StoredTable};
use hustings_text::require;

use crate::table::{Cell, Table};
use crate::view::View;

const ROWS_IN_A_PART: usize = 20_000;

/// Takes each part of a table. It breaks off if it wants no more.
pub type Sink<'a> = &'a mut dyn FnMut(Table) -> ControlFlow<()>;

/// What a row of the table is.
pub fn meaning(stored: StoredTable, metric: Metric) -> String {
    match stored {
        StoredTable::Blocks => "Times of single blocks, in ms".into(),
        StoredTable::Histograms if metric.is_timed_by_block() => format!(
            "A value is one trial's mean of {metric} over all its blocks, and count is how many trials had it. --table blocks has single blocks"
        ),
        StoredTable::Histograms => format!("A value is one trial's {metric}, and count is how many trials had it"),
        StoredTable::Summary | StoredTable::Nodes => "Rounds led in a trial: means, with their intervals".into(),
    }
}

/// Gives the nodes, the blocks or one metric's histograms of the view's scenarios, in at least one part.
pub fn detail(results: &Results, view: &View, stored: StoredTable, metric: Metric, sink: Sink) -> Result<(), Error> {
    let own_columns: &[&str] = match stored {
        StoredTable::Nodes => &["node", "name", "share", "fair_share", "rounds_led", "exact"],
        StoredTable::Blocks => &["metric", "p50", "p99", "p999", "max"],
        StoredTable::Summary | StoredTable::Histograms => &["metric", "value", "count"],
    };
    let keys = view.keys();
    let columns =
        ["scenario_id"].into_iter().chain(keys.iter().map(|key| key.name())).chain(own_columns.iter().copied());
    let blank = Table::new("", columns);
    let mut part = blank.clone();
    let mut flow = ControlFlow::Continue(());
    let mut add = |place: usize, cells: Vec<Cell>| {
        if part.rows.len() == ROWS_IN_A_PART {
            flow = sink(std::mem::replace(&mut part, blank.clone()));
        }
        let scenario = &view.rows[place].scenario;
        let mut row = vec![Cell::text(scenario.id())];
        row.extend(keys.iter().map(|key| Cell::of(scenario.get(*key))));
        row.extend(cells);
        part.rows.push(row);
        flow
    };
    match stored {
        StoredTable::Nodes => {
            results.each_node(&view.rows, |place, node| add(place, node_cells(view.rows[place], &node)))?
        }
        StoredTable::Blocks => {
            require!(view.has_protocol(), "--table: only a run under a protocol has blocks");
            results.each_block_time(&view.rows, |place, block| {
                add(
                    place,
                    [Cell::text(block.metric)]
                        .into_iter()
                        .chain(block.quantiles.map(|ms| Cell::digits(ms, 4)))
                        .collect(),
                )
            })?;
        }
        StoredTable::Summary | StoredTable::Histograms => {
            results.each_bucket(&view.rows, metric, |place, Bucket { value, count }| {
                add(place, vec![Cell::text(metric), Cell::digits(Some(value), 5), Cell::Count(count)])
            })?
        }
    }
    if flow.is_continue() {
        let _ = sink(part);
    }
    Ok(())
}

fn node_cells(row: &ScenarioRow, node: &NodeRow) -> Vec<Cell> {
    let share_error = node.se.map(|se| se / f64::from(row.scenario.rounds));
    vec![
        Cell::Count(node.node as u64),
        row.scenario.validators.names.get(node.node).map_or(Cell::Empty, Cell::text),
        Cell::rounded(node.share, share_error),
        Cell::digits(Some(node.fair_share), 7),
        // Always a mean, so that every part has the same columns as data.
        Cell::Mean { mean: node.mean.unwrap_or(f64::NAN), interval: node.interval, se: node.se },
        Cell::digits(node.exact, 7),
    ]
}
