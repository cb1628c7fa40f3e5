//! A run on one screen.

use hustings_store::Results;

use crate::cautions::cautions;
use crate::heading::title;
use crate::levels::Levels;
use crate::show::{by_metric, by_scenario};
use crate::table::Table;
use crate::theory::agreement;
use crate::timeouts::best_timeouts;
use crate::view::View;

/// The rows that fit a screen beside a title and notes.
pub const SCREEN: usize = 24;

/// A row per metric, per scenario or per level of each axis: the most that fits.
pub fn overview(view: &View) -> Table {
    match view.rows.len() {
        1 => by_metric(view),
        ..=SCREEN => by_scenario(view, &view.headline(), false),
        _ => Levels::new(view, SCREEN).table(),
    }
}

/// What `run` prints.
pub fn summary(results: &Results) -> Table {
    let view = View::of(results);
    let mut table = overview(&view);
    table.title = title(results, &view);
    table.notes.extend(cautions(results, &view, 3));
    table.notes.extend(best_timeouts(&view, 4));
    table.notes.extend(agreement(&view));
    table
}
