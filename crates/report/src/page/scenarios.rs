//! The page's tables.

use std::ops::ControlFlow;

use hustings_model::Metric;
use hustings_store::{Error, Results, StoredTable};
use hustings_text::number::grouped;
use maud::{Markup, html};

use super::method::Commands;
use crate::levels::Levels;
use crate::table::Table;
use crate::view::{Tested, View};
use crate::{detail, show};

/// More rows than this would make the page slow.
const LISTED: usize = 1000;

/// `described` are the metrics that the page has defined already.
pub fn tables(
    results: &Results,
    view: &View,
    levels: &Levels,
    described: &[Metric],
    commands: &Commands,
) -> Result<Markup, Error> {
    let rows = view.rows.iter().copied().take(LISTED).collect();
    let listed = View { tested: Tested::default(), rows, confidence: view.confidence, axes: view.axes.clone() };
    let mut blocks = None;
    if view.has_protocol() {
        detail::detail(results, &listed, StoredTable::Blocks, Metric::BlockMs, &mut |part| {
            blocks = Some(ids_last(part));
            ControlFlow::Break(())
        })?;
    }
    Ok(html! {
        @if let [row] = view.rows[..] {
            (show::by_metric(view).html())
            dl.note { @for metric in row.scenario.metrics() { @if !described.contains(&metric) && !view.rules_out(metric) {
                dt { code { (metric) } }
                dd { (metric.meaning()) }
            } } }
        } @else {
            // With one axis, a level is a scenario.
            @if view.axes.len() > 1 { (Table { title: "Each level of each axis".into(), ..levels.table() }.html()) }
            div #scenarios {
                (Table { title: "Each scenario".into(), ..ids_last(show::by_scenario(&listed, described, true)) }.html())
            }
            p.note {
                @if view.rows.len() > LISTED { "These are the first " (grouped(LISTED as u64)) " of " (grouped(view.rows.len() as u64)) " scenarios. " }
                "For every scenario and metric, run " code { (commands.show()) }
            }
        }
        @if let Some(blocks) = &blocks {
            details {
                summary { "Single blocks, in ms" }
                p.note { "Half of all blocks took at most p50, 99% at most p99, and 99.9% at most p999." }
                (blocks.html())
            }
        }
    })
}

/// A row should start with what sets it apart, and an id says nothing to a reader.
fn ids_last(mut table: Table) -> Table {
    table.columns.rotate_left(1);
    for row in &mut table.rows {
        row.rotate_left(1);
    }
    table
}
