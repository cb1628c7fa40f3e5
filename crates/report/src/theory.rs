//! How the simulated means stand beside the exact ones.

use hustings_model::{Metric, Network};
use hustings_stats::{Estimate, Support};
use hustings_store::ScenarioRow;
use hustings_text::number::grouped;

use crate::digits::{percent, significant};
use crate::table::Cell;
use crate::view::View;

/// The chance that a sound run of any size has a mean flagged.
const FALSE_ALARM: f64 = 0.001;
/// The kernel's 32-bit floats hold a mean to this share of itself.
const GRAIN: f64 = 1e-6;
const MOST_FLAGS: usize = 5;

/// A mean whose exact value is known.
struct Check<'a> {
    row: &'a ScenarioRow,
    metric: Metric,
    estimate: Estimate,
    exact: f64,
}

impl Check<'_> {
    fn lies_in(&self, (low, high): (f64, f64)) -> bool {
        low - GRAIN * self.exact <= self.exact && self.exact <= high + GRAIN * self.exact + 1e-12
    }

    fn is_covered(&self) -> bool {
        self.row.metric(self.metric).interval.is_some_and(|interval| self.lies_in(interval))
    }

    /// Whether the exact value is outside even the interval of this much higher confidence.
    ///
    /// The far tails of Student's interval need many trials, and an event that no trial saw can move a mean a little.
    /// So that interval is widened for both.
    fn is_off(&self, confidence: f64) -> bool {
        let Self { row, estimate, .. } = self;
        if estimate.trials < 100 || self.is_covered() {
            return false;
        }
        let support = Support::of(&row.scenario, &Network::of(&row.scenario), self.metric);
        let Some((low, high)) = estimate.interval(confidence, support) else { return false };
        let is_sparse = estimate.median <= estimate.min * 1.001 || row.mean(Metric::StallRate) > Some(0.5);
        let unseen = if is_sparse { 20.0 * self.exact.max(1.0) / estimate.trials as f64 } else { 0.0 };
        let slack = 1.0 + 3.0 / (estimate.trials as f64).sqrt();
        let lowest = estimate.mean - slack * (estimate.mean - low) - unseen;
        let highest = estimate.mean + slack * (high - estimate.mean) + unseen;
        !self.lies_in((lowest, highest))
    }
}

pub fn agreement(view: &View) -> Vec<String> {
    let mut checks = Vec::new();
    for &row in &view.rows {
        for metric in row.scenario.metrics() {
            let measure = row.metric(metric);
            if let (Some(estimate), Some(exact)) = (measure.estimate, measure.exact) {
                checks.push(Check { row, metric, estimate, exact });
            }
        }
    }
    // A mean that was the same in every trial says nothing of how often intervals cover.
    let varying: Vec<_> = checks.iter().filter(|check| check.estimate.min < check.estimate.max).collect();
    if varying.is_empty() {
        return Vec::new();
    }
    let covered = varying.iter().filter(|check| check.is_covered()).count();
    let off: Vec<_> = checks.iter().filter(|check| check.is_off(1.0 - FALSE_ALARM / varying.len() as f64)).collect();
    let how_many = match off.len() {
        0 => "none is".to_owned(),
        1 => "1 is".to_owned(),
        count => format!("{count} are"),
    };
    let mut sentences = vec![format!(
        "Theory: {} of {} means hold their exact value in their {} interval, and {how_many} off by more than chance allows.",
        grouped(covered as u64),
        grouped(varying.len() as u64),
        percent(view.confidence, 4),
    )];
    for check in off.iter().take(MOST_FLAGS) {
        sentences.push(format!(
            "Flagged: {} of {} is {}, where theory gives {}.",
            check.metric,
            view.name(check.row),
            Cell::of_measure(&check.row.metric(check.metric)).words(),
            significant(check.exact, 7)
        ));
    }
    sentences
}
