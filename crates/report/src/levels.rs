//! Each axis's levels side by side: as a table.

use hustings_model::Metric;
use hustings_study::{Key, Value};
use hustings_text::number::counted;

use crate::balance::Balance;
use crate::findings::{Finding, finding};
use crate::table::{Cell, Table};
use crate::view::View;

/// The p-value, after a Bonferroni correction, below which an axis clearly changes a metric.
const CLEAR_EFFECT: f64 = 1e-4;

/// One axis, and the levels of it that the table shows.
pub struct AxisRows<'a> {
    pub key: Key,
    pub values: Vec<Value>,
    pub balance: Balance<'a>,
    /// By panel of the balance.
    pub restrictions: Vec<String>,
    pub shown: Vec<usize>,
}

pub struct Levels<'b, 'a> {
    view: &'b View<'a>,
    metrics: Vec<Metric>,
    axes: Vec<AxisRows<'a>>,
}

impl<'b, 'a> Levels<'b, 'a> {
    /// The longest axes are thinned evenly, so that the table has at most about `room` rows.
    pub fn new(view: &'b View<'a>, room: usize) -> Self {
        let fits = |most: &usize| view.axes.iter().map(|axis| axis.levels.len().min(*most)).sum::<usize>() <= room;
        let most = (2..=room).rev().find(fits).unwrap_or(2);
        let axis_rows = |key: Key| {
            let groups = View::groups(&view.rows, &[key]);
            let count = groups.len().min(most);
            let balance = Balance::new(view, &[key], &groups);
            AxisRows {
                key,
                restrictions: balance.restrictions(),
                balance,
                shown: (0..count).map(|place| place * (groups.len() - 1) / (count - 1).max(1)).collect(),
                values: groups.into_iter().map(|mut group| group.levels.remove(0)).collect(),
            }
        };
        Self { view, metrics: view.headline(), axes: view.keys().into_iter().map(axis_rows).collect() }
    }

    pub fn table(&self) -> Table {
        let metrics = self.metrics.iter().map(|metric| metric.name());
        let mut table =
            Table::new("", ["axis", "level", "only_with", "scenarios", "averaged"].into_iter().chain(metrics));
        table.notes.push(
            "Each row is an average over the other axes. A column only_with, if there is one, says which of their levels it covers. `hustings show` lists every scenario."
                .into(),
        );
        for axis in &self.axes {
            let columns: Vec<_> =
                self.metrics.iter().map(|metric| cells_by_level(&axis.balance, *metric, self.view)).collect();
            let averaged = with_values(&axis.balance, &self.metrics, self.view);
            for &level in &axis.shown {
                let restriction = &axis.restrictions[axis.balance.panel_of(level)];
                let mut row = vec![
                    Cell::text(axis.key),
                    Cell::text(&axis.values[level]),
                    if restriction.is_empty() { Cell::Empty } else { Cell::text(restriction) },
                    Cell::Count(axis.balance.scenarios_of(level).len() as u64),
                    averaged[level].map_or(Cell::Empty, |count| Cell::Count(count as u64)),
                ];
                row.extend(columns.iter().map(|cells| cells[level].clone()));
                table.rows.push(row);
            }
            if axis.shown.len() < axis.values.len() {
                let (key, count) = (axis.key, axis.values.len());
                table.notes.push(format!("{key} has {count} levels; `show --by {key}` gives them all."));
            }
        }
        table.notes.extend(gaps(self.view, &self.metrics));
        table.without_empty_columns()
    }

    /// What each axis does to the metric, with the largest clear effect first.
    pub fn findings(&self, metric: Metric) -> Vec<Finding> {
        let finding_of = |axis: &AxisRows| {
            // The extremes are picked after the fact, so the level allows for every pair that could have been.
            let pairs = axis.shown.len() * (axis.shown.len() - 1) / 2;
            let tests = (pairs * self.metrics.len() * self.axes.len()).max(1);
            let confidence = 1.0 - (1.0 - self.view.confidence) / tests as f64;
            finding(axis, &axis.balance.of_metric(metric, self.view.confidence), confidence)
        };
        let mut findings: Vec<_> = self.axes.iter().filter_map(finding_of).collect();
        let effect = |finding: &Finding| finding.headline.as_ref().map_or(-1.0, |(_, effect)| *effect);
        findings.sort_by(|a, b| effect(b).total_cmp(&effect(a)));
        findings
    }

    fn axis(&self, key: Key) -> &AxisRows<'a> {
        self.axes.iter().find(|axis| axis.key == key).expect("the key is one of the view's axes")
    }

    /// Whether the metric clearly differs between levels of an axis.
    pub fn has_effect(&self, key: Key, metric: Metric) -> bool {
        let means = self.axis(key).balance.of_metric(metric, self.view.confidence);
        let mut averages = means.by_level();
        averages.retain(|average| !average.weights.is_empty());
        averages.iter().any(|average| {
            let p_value = means.difference(average, &averages[0]).contrast.p_value();
            p_value.is_none_or(|p| p * (averages.len() as f64) < CLEAR_EFFECT)
        })
    }

    /// The other axes' levels to which the comparable means are limited. Empty if they cover all.
    pub fn restriction(&self, key: Key) -> &str {
        &self.axis(key).restrictions[0]
    }

    /// The levels of an axis that can be set side by side, each with its mean.
    pub fn comparable_means(&self, key: Key, metric: Metric) -> Vec<(&Value, Cell)> {
        let axis = self.axis(key);
        let means = axis.values.iter().zip(cells_by_level(&axis.balance, metric, self.view)).enumerate();
        means.filter(|(level, _)| axis.balance.panel_of(*level) == 0).map(|(_, mean)| mean).collect()
    }
}

/// By level: the fewest scenarios that any of these metrics is averaged over, if that is not all of the level's.
pub fn with_values(balance: &Balance, metrics: &[Metric], view: &View) -> Vec<Option<usize>> {
    let by_metric: Vec<_> =
        metrics.iter().map(|metric| balance.of_metric(*metric, view.confidence).by_level()).collect();
    let fewest = |level: usize| {
        let counts = by_metric.iter().map(|averages| averages[level].weights.len());
        counts.filter(|count| *count > 0).min().filter(|count| *count < balance.scenarios_of(level).len())
    };
    (0..by_metric.first().map_or(0, Vec::len)).map(fewest).collect()
}

pub fn cells_by_level(balance: &Balance, metric: Metric, view: &View) -> Vec<Cell> {
    let means = balance.of_metric(metric, view.confidence);
    means.by_level().iter().map(|average| means.cell(average)).collect()
}

/// A warning, if averages over scenarios leave some out.
pub fn gaps(view: &View, metrics: &[Metric]) -> Vec<String> {
    let lacks_a_value = |row: &&&hustings_store::ScenarioRow| {
        row.mean(Metric::StallRate) == Some(1.0) && metrics.iter().any(|metric| row.mean(*metric).is_none())
    };
    let stalled = view.rows.iter().filter(lacks_a_value).count();
    let is_saturated = |row: &&&hustings_store::ScenarioRow| {
        row.mean(Metric::Saturated) > Some(0.0)
            && row.mean(Metric::TxLatencyMs).is_none()
            && metrics.contains(&Metric::TxLatencyMs)
    };
    let saturated = view.rows.iter().filter(is_saturated).count();
    let not_run = view.rows.iter().filter(|row| row.trials == 0).count();
    let mut notes = Vec::new();
    for (count, which) in [
        (stalled, "in which every round stalled"),
        (saturated, "with no latency, being saturated"),
        (not_run, "not run yet"),
    ] {
        if count > 0 {
            notes.push(format!(
                "Averages leave out the {} {which}. To keep the comparison fair, each level leaves out the same settings. The column averaged counts the scenarios that remain. stall_rate still covers all that were run.",
                counted(count as u64, "scenario")
            ));
        }
    }
    notes
}
