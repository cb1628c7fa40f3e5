//! Each axis's levels side by side: as a table, and in sentences that quote it.

use hustings_model::Metric;
use hustings_stats::contrast::Verdict;
use hustings_study::{Key, Value};
use hustings_text::number::counted;

use crate::balance::{Average, Balance, FAILURES, Fault, Means};
use crate::table::{Cell, Table};
use crate::view::{View, label};

/// One axis, and the levels of it that the table shows.
struct AxisRows<'a> {
    key: Key,
    values: Vec<Value>,
    balance: Balance<'a>,
    shown: Vec<usize>,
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
            AxisRows {
                key,
                balance: Balance::new(view, &[key], &groups),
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
            "A row averages over the other axes, wherever the levels of its own axis can be set side by side. `show` lists the scenarios one by one."
                .into(),
        );
        for axis in &self.axes {
            let restrictions = axis.balance.restrictions();
            let columns: Vec<_> =
                self.metrics.iter().map(|metric| cells_by_level(&axis.balance, *metric, self.view)).collect();
            let averaged = with_values(&axis.balance, &self.metrics, self.view);
            for &level in &axis.shown {
                let restriction = &restrictions[axis.balance.panel_of(level)];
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

    /// For each axis: how each metric varies over the rows of the table that can be compared.
    pub fn findings(&self) -> Vec<String> {
        let metrics: Vec<_> = self.metrics.iter().copied().filter(|metric| *metric != Metric::Mae).collect();
        let mut findings = Vec::new();
        for axis in &self.axes {
            // The extremes are picked after the fact, so the level allows for every pair that could have been.
            let pairs = axis.shown.len() * (axis.shown.len() - 1) / 2;
            let tests = (pairs * metrics.len() * self.axes.len()).max(1);
            let confidence = 1.0 - (1.0 - self.view.confidence) / tests as f64;
            let sentences: Vec<_> =
                metrics.iter().filter_map(|metric| self.finding(axis, *metric, confidence)).collect();
            if sentences.is_empty() {
                continue;
            }
            let restriction = axis.balance.restrictions().swap_remove(0);
            let scope = if restriction.is_empty() { String::new() } else { format!(" (only with {restriction})") };
            findings.push(format!("Across {}{scope}: {}", axis.key, sentences.join(" ")));
        }
        findings
    }

    fn finding(&self, axis: &AxisRows, metric: Metric, test_confidence: f64) -> Option<String> {
        let means = axis.balance.of_metric(metric, self.view.confidence);
        let averages = means.by_level();
        let is_comparable = |level: &usize| axis.balance.panel_of(*level) == 0 && !averages[*level].weights.is_empty();
        let mut ranked: Vec<_> = axis.shown.iter().copied().filter(is_comparable).collect();
        ranked.sort_by(|a, b| means.mean(&averages[*a]).mean.total_cmp(&means.mean(&averages[*b]).mean));
        let [lowest, .., highest] = ranked[..] else { return None };
        let mut difference = means.difference(&averages[lowest], &averages[highest]);
        difference.confidence = test_confidence;
        let [low, high] = [lowest, highest].map(|level| means.cell(&averages[level]).words());
        let [at_low, at_high] = [lowest, highest].map(|level| label(&[axis.key], &axis.values[level..=level]));
        let range = format!("from {low} at {at_low} to {high} at {at_high}");
        Some(match difference.own_verdict() {
            Verdict::Identical => format!("{metric} is {low} at every level."),
            Verdict::EqualWithin(_) => format!("{metric} is about equal at every level, {range}."),
            Verdict::Inconclusive(_) if difference.contrast.is_open_ended() => {
                format!("{metric} is inconclusive, since a mean has no upper end. It ranges {range}.")
            }
            Verdict::Inconclusive(_) => format!("{metric} is inconclusive: chance could explain its range, {range}."),
            Verdict::Lower | Verdict::Higher => match fault_of(lowest, &ranked, &means, test_confidence) {
                Some(fault) => {
                    format!("{metric} ranges {range}, but {at_low} is no winner, since it {}.", fault.words())
                }
                None => format!("{metric} ranges {range}."),
            },
        })
    }
}

/// How a level fails more than some of its rivals, if it does.
fn fault_of(level: usize, rivals: &[usize], means: &Means, confidence: f64) -> Option<Fault> {
    if FAILURES.iter().any(|(metric, _)| *metric == means.metric) {
        return None;
    }
    means.balance.failures(means.metric, confidence).into_iter().find_map(|(rates, verb)| {
        let averages: Vec<Average> = rates.by_level();
        let against = |rival: &usize| Fault::of(0, &rates.difference(&averages[level], &averages[*rival]), verb);
        rivals.iter().filter_map(against).max()
    })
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
    let not_run = view.rows.iter().filter(|row| row.trials == 0).count();
    let mut notes = Vec::new();
    for (count, which) in [(stalled, "in which every round stalled"), (not_run, "not run yet")] {
        if count > 0 {
            notes.push(format!(
                "Averages leave out the {} {which}. So that rows stay alike, they also leave out the matching scenarios at the other levels. The column averaged counts those that are left, but stall_rate covers every scenario that was run.",
                counted(count as u64, "scenario")
            ));
        }
    }
    notes
}
