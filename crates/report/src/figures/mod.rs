//! The figures that a run's axes call for.
//!
//! An axis is a key that the study varies, and its levels are the values that it takes. A row is one scenario's results.

pub mod block_times;
mod by_level;
mod frontier;
mod histogram;
mod nodes;
pub mod replays;
mod roles;
pub mod sweep;

use hustings_model::Metric;
use hustings_store::{Error, Results, ScenarioRow};
use hustings_study::{Key, Value};

use self::sweep::Sweep;
use crate::chart::{Figure, Point};
use crate::filter::Subject;
use crate::levels::Levels;
use crate::table::Cell;
use crate::view::View;

/// With more scenarios than this, a figure does not give each a row.
const MOST_ROWS: usize = 16;

/// The figures of one metric across the scenarios.
pub fn of_metric(view: &View, levels: &Levels, metric: Metric) -> Vec<Figure> {
    if view.rows.len() < 2 || metric == Metric::Mae || view.most(metric) == 0.0 {
        return Vec::new();
    }
    let mut axes: Vec<_> = view.axes.iter().collect();
    axes.sort_by_key(|axis| std::cmp::Reverse(axis.levels.len()));
    let along = |key: Key| Sweep::new(Subject::Key(key), metric).figure(view).ok();

    let scales: Vec<_> = axes.iter().filter(|axis| is_a_scale(&axis.levels)).collect();
    let is_one_grid = view.is_one_grid();
    let mut figures = Vec::new();
    if view.rows.len() <= MOST_ROWS && (scales.is_empty() || !is_one_grid) {
        figures.push(by_level::each_scenario(view, metric));
    } else if scales.is_empty() && axes.len() <= 3 {
        figures.extend(along(axes[0].key));
    } else {
        // Among many axes, lines along one that changes nothing are a tangle of noise.
        let telling = scales.iter().filter(|axis| axes.len() <= 2 || levels.has_effect(axis.key, metric));
        // One figure holds a whole grid, but each of several sweeps may run along its own axis.
        let has_a_curve =
            |figure: &Figure| figure.panels.iter().flat_map(|panel| &panel.series).any(|line| line.points.len() > 2);
        figures.extend(telling.filter_map(|axis| along(axis.key)).filter(has_a_curve).take(if is_one_grid {
            1
        } else {
            2
        }));
    }
    if figures.is_empty() {
        figures.push(by_level::each_axis(view, levels, metric));
    }
    if metric == Metric::TxLatencyMs && view.keys().contains(&Key::LoadTps) {
        figures.extend(Sweep::new(Subject::Metric(Metric::ThroughputTps), metric).figure(view));
    }
    figures.retain(|figure| !figure.is_empty());
    figures
}

/// The figures that look inside single scenarios, or set the rules side by side.
pub fn others(results: &Results, view: &View) -> Result<Vec<Figure>, Error> {
    let mut figures = Vec::from_iter(frontier::frontier(view));
    figures.extend(histogram::histogram(results, view)?);
    figures.extend(nodes::least_fair_shares(results, view)?);
    figures.extend(block_times::for_report(results, view));
    figures.extend(replays::for_report(results, view));
    figures.retain(|figure| !figure.is_empty());
    Ok(figures)
}

/// Whether the levels are three or more numbers of the same kind, and perhaps `none`.
fn is_a_scale(levels: &[Value]) -> bool {
    let numbers: Vec<_> = levels.iter().filter(|level| level.as_name() != Some("none")).cloned().collect();
    numbers.len() > 2 && is_numeric(&numbers)
}

/// Whether the levels are numbers of the same kind.
fn is_numeric(levels: &[Value]) -> bool {
    let kind = std::mem::discriminant::<Value>;
    levels.iter().all(|level| level.as_f64().is_some() && kind(level) == kind(&levels[0]))
}

/// A mean with no upper end is drawn at its lower one.
fn point(x: f64, cell: &Cell) -> Option<Point> {
    match *cell {
        Cell::Mean { mean, interval, .. } => Some(Point { x, y: mean, interval, stalls: false }),
        Cell::AtLeast { low, .. } => Some(Point { x, y: low, interval: None, stalls: false }),
        _ => None,
    }
}

/// The same in a panel with rows, where values run along x.
fn point_in_row(row: f64, cell: &Cell) -> Option<Point> {
    point(row, cell).map(|point| Point { x: point.y, y: row, ..point })
}

/// Whether stalls leave out enough of these scenarios' rounds to bias the metric.
pub fn is_biased_by_stalls(rows: &[&ScenarioRow], metric: Metric) -> bool {
    let counts_stalls =
        matches!(metric, Metric::StallRate | Metric::Ballots | Metric::ThroughputTps | Metric::Saturated);
    !counts_stalls && rows.iter().any(|row| row.mean(metric).is_some() && row.mean(Metric::StallRate) > Some(0.01))
}

/// What a caption must say of the points that are missing or are only lower ends.
fn caveats(rows: &[&ScenarioRow], metric: Metric) -> String {
    let mut text = String::new();
    if rows.iter().any(|row| row.trials == 0) {
        text += " Scenarios that are not run yet have no point.";
    }
    let lacking = || rows.iter().filter(|row| metric.is_measured_in(&row.scenario) && row.mean(metric).is_none());
    if lacking().any(|row| row.mean(Metric::StallRate) > Some(0.0)) {
        text += " There is no point where stalls left nothing to measure.";
    }
    if lacking().any(|row| row.mean(Metric::Saturated) > Some(0.0)) {
        text += " There is no point where the chain was saturated.";
    }
    if rows.iter().any(|row| row.metric(metric).is_open_ended()) {
        text += " Some points are only lower bounds, since rare long waits decide their mean.";
    }
    text
}

/// At most so many of the items, evenly spread from the first to the last.
fn spread_over<T: Copy>(items: &[T], most: usize) -> Vec<T> {
    let count = items.len().min(most);
    (0..count).map(|place| items[place * (items.len() - 1) / (count - 1).max(1)]).collect()
}
