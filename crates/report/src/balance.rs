//! Averages that set like beside like.
//!
//! To set the levels of some keys side by side, the other axes are cut into *cells*: one for each way to pick a level
//! of each. Every cell weighs the same. A scenario to which a key does not apply fills all the cells along that axis:
//! `min` has no pool, so it stands beside a pool of 2 and beside a pool of 3.
//!
//! A study of several sweeps need not have every level in every cell. Levels are then averaged only over cells that
//! they all have. Those that have no cell in common go into separate *panels*, which are not to be compared.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use hustings_model::Metric;
use hustings_stats::contrast::{Contrast, Term, Verdict};
use hustings_store::ScenarioRow;
use hustings_study::Key;

use crate::table::Cell;
use crate::view::{Axis, Group, View};

/// The levels of an axis that a panel's description lists.
const MOST_NAMED: usize = 4;

/// One or more cells that hold the same scenarios.
struct GridCell {
    count: f64,
    /// Places in the list of scenarios.
    scenarios: Vec<usize>,
}

/// Levels that can be compared, and the cells that they all have.
struct Panel {
    levels: Vec<usize>,
    cells: Vec<usize>,
}

/// Some levels, and the cells that each has.
pub struct Balance<'a> {
    scenarios: Vec<&'a ScenarioRow>,
    other_axes: Vec<Axis>,
    cells: Vec<GridCell>,
    /// By level and cell: its scenarios there. They are several only if they come from several runs.
    members: Vec<BTreeMap<usize, Vec<usize>>>,
    panels: Vec<Panel>,
    /// By level.
    panel_of: Vec<usize>,
}

/// A weighted mean of scenarios' means.
#[derive(Clone, Default)]
pub struct Average {
    /// Each scenario's place and weight, in order of place.
    pub weights: Vec<(usize, f64)>,
}

impl<'a> Balance<'a> {
    /// `groups` are the levels, and `keys` are what sets them apart.
    pub fn new(view: &View, keys: &[Key], groups: &[Group<'a>]) -> Self {
        let is_compared = |key: Key| keys.contains(&key) || (key == Key::Rounds && keys.contains(&Key::RoundsPerNode));
        let other_axes: Vec<_> = view.axes.iter().filter(|axis| !is_compared(axis.key)).cloned().collect();
        // A scenario can be at two levels, and is still one scenario.
        let mut places = HashMap::new();
        let mut scenarios = Vec::new();
        let mut levels_of: Vec<Vec<usize>> = Vec::new();
        for (level, group) in groups.iter().enumerate() {
            for &row in &group.rows {
                let place = *places.entry(std::ptr::from_ref(row)).or_insert(scenarios.len());
                if place == scenarios.len() {
                    scenarios.push(row);
                    levels_of.push(Vec::new());
                }
                levels_of[place].push(level);
            }
        }
        let mut cells = Vec::new();
        cut(GridCell { count: 1.0, scenarios: (0..scenarios.len()).collect() }, &other_axes, &scenarios, &mut cells);
        let mut members = vec![BTreeMap::<_, Vec<_>>::new(); groups.len()];
        let mut levels_in = vec![BTreeSet::new(); cells.len()];
        for (cell, contents) in cells.iter().enumerate() {
            for &scenario in &contents.scenarios {
                for &level in &levels_of[scenario] {
                    members[level].entry(cell).or_default().push(scenario);
                    levels_in[cell].insert(level);
                }
            }
        }
        let mut balance =
            Self { scenarios, other_axes, cells, members, panels: Vec::new(), panel_of: vec![0; groups.len()] };
        balance.form_panels(levels_in);
        balance
    }

    /// Each panel takes the levels of the cell that has the most not yet taken.
    fn form_panels(&mut self, mut untaken_in: Vec<BTreeSet<usize>>) {
        while let Some(fullest) = untaken_in.iter().rev().max_by_key(|levels| levels.len())
            && !fullest.is_empty()
        {
            let levels: Vec<_> = fullest.iter().copied().collect();
            let has_all = |cell: &usize| levels.iter().all(|level| self.members[*level].contains_key(cell));
            let cells = self.members[levels[0]].keys().copied().filter(has_all).collect();
            for &level in &levels {
                self.panel_of[level] = self.panels.len();
                for cell in self.members[level].keys() {
                    untaken_in[*cell].remove(&level);
                }
            }
            self.panels.push(Panel { levels, cells });
        }
    }

    pub fn scenario(&self, place: usize) -> &'a ScenarioRow {
        self.scenarios[place]
    }

    /// The first panel, number 0, has the most levels.
    pub fn panel_of(&self, level: usize) -> usize {
        self.panel_of[level]
    }

    /// The scenarios that a level is averaged over, by their places.
    pub fn scenarios_of(&self, level: usize) -> BTreeSet<usize> {
        let cells = &self.panels[self.panel_of[level]].cells;
        cells.iter().flat_map(|cell| &self.members[level][cell]).copied().collect()
    }

    /// By panel: how its cells fall short of the whole grid, as in `loss 0`. Empty if they do not.
    pub fn restrictions(&self) -> Vec<String> {
        let describe = |panel: &Panel| {
            let mut parts = Vec::new();
            if panel.cells.len() < self.cells.len() {
                let scenarios: BTreeSet<_> = panel.levels.iter().flat_map(|level| self.scenarios_of(*level)).collect();
                parts.extend(self.other_axes.iter().filter_map(|axis| self.restriction(axis, &scenarios)));
            }
            parts.join("; ")
        };
        self.panels.iter().map(describe).collect()
    }

    fn restriction(&self, axis: &Axis, scenarios: &BTreeSet<usize>) -> Option<String> {
        let places: BTreeSet<_> = scenarios.iter().flat_map(|place| axis.places_of(self.scenarios[*place])).collect();
        if places.is_empty() || places.len() == axis.levels.len() {
            return None;
        }
        if places.len() > MOST_NAMED {
            return Some(format!("{} of {} levels of {}", places.len(), axis.levels.len(), axis.key));
        }
        let names: Vec<_> = places.iter().map(|place| axis.levels[*place].to_string()).collect();
        Some(format!("{} {}", axis.key, names.join(", ")))
    }

    pub fn of_metric(&self, metric: Metric, confidence: f64) -> Means<'_, 'a> {
        let terms = self.scenarios.iter().map(|row| Term::new(&row.metric(metric), row.confidence)).collect();
        Means { balance: self, metric, confidence, terms }
    }
}

/// Cuts a cell along each of these axes in turn.
fn cut(cell: GridCell, axes: &[Axis], scenarios: &[&ScenarioRow], cells: &mut Vec<GridCell>) {
    let Some((axis, later_axes)) = axes.split_first() else { return cells.push(cell) };
    let mut by_level = BTreeMap::<_, Vec<_>>::new();
    let mut at_every_level = Vec::new();
    for &scenario in &cell.scenarios {
        let places = axis.places_of(scenarios[scenario]);
        if places.is_empty() {
            at_every_level.push(scenario);
        }
        for place in places {
            by_level.entry(place).or_default().push(scenario);
        }
    }
    let other_levels = (axis.levels.len() - by_level.len()) as f64;
    for mut own in by_level.into_values() {
        own.extend(&at_every_level);
        cut(GridCell { count: cell.count, scenarios: own }, later_axes, scenarios, cells);
    }
    if other_levels > 0.0 && !at_every_level.is_empty() {
        cut(GridCell { count: cell.count * other_levels, scenarios: at_every_level }, later_axes, scenarios, cells);
    }
}

/// One metric's means over a [`Balance`].
pub struct Means<'b, 'a> {
    pub balance: &'b Balance<'a>,
    pub metric: Metric,
    pub confidence: f64,
    /// By scenario. Nothing where the metric has no value.
    terms: Vec<Option<Term>>,
}

impl Means<'_, '_> {
    fn defined_in(&self, level: usize, cell: usize) -> impl Iterator<Item = usize> {
        let members = self.balance.members[level].get(&cell).into_iter().flatten();
        members.copied().filter(|scenario| self.terms[*scenario].is_some())
    }

    fn has_value(&self, level: usize, cell: usize) -> bool {
        self.defined_in(level, cell).next().is_some()
    }

    fn average(&self, level: usize, cells: &[usize]) -> Average {
        let total: f64 = cells.iter().map(|cell| self.balance.cells[*cell].count).sum();
        let mut weights = Vec::new();
        for &cell in cells {
            let share = self.balance.cells[cell].count / total / self.defined_in(level, cell).count() as f64;
            weights.extend(self.defined_in(level, cell).map(|scenario| (scenario, share)));
        }
        Average::of(weights)
    }

    /// By level: its average over the cells in which every level of its panel has a value.
    ///
    /// A level that has a value in no cell gets an empty average, and does not hold back the others.
    pub fn by_level(&self) -> Vec<Average> {
        let mut averages = vec![Average::default(); self.balance.members.len()];
        for panel in &self.balance.panels {
            let has_any = |level: &usize| panel.cells.iter().any(|cell| self.has_value(*level, *cell));
            let levels: Vec<_> = panel.levels.iter().copied().filter(has_any).collect();
            let has_all = |cell: &usize| levels.iter().all(|level| self.has_value(*level, *cell));
            let cells: Vec<_> = panel.cells.iter().copied().filter(has_all).collect();
            for level in levels {
                averages[level] = self.average(level, &cells);
            }
        }
        averages
    }

    /// Two levels' averages over the cells in which both have a value. Nothing if there are none.
    pub fn pair(&self, levels: [usize; 2]) -> Option<[Average; 2]> {
        let has_both = |cell: &usize| levels.iter().all(|level| self.has_value(*level, *cell));
        let cells: Vec<_> = self.balance.members[levels[0]].keys().copied().filter(has_both).collect();
        (!cells.is_empty()).then(|| levels.map(|level| self.average(level, &cells)))
    }

    pub fn mean(&self, average: &Average) -> Contrast {
        Contrast::of(average.weights.iter().filter_map(|(scenario, weight)| Some((*weight, self.terms[*scenario]?))))
    }

    /// The first less the second. A scenario that is in both counts by the difference of its weights.
    pub fn difference(&self, first: &Average, second: &Average) -> Difference {
        let negated = second.weights.iter().map(|(scenario, weight)| (*scenario, -weight));
        let net = Average::of(first.weights.iter().copied().chain(negated).collect());
        Difference {
            means: [self.mean(first), self.mean(second)],
            contrast: self.mean(&net),
            confidence: self.confidence,
        }
    }

    /// A lone scenario keeps the interval in its table.
    pub fn cell(&self, average: &Average) -> Cell {
        match average.weights[..] {
            [] => Cell::Empty,
            [(scenario, _)] => Cell::of_measure(&self.balance.scenarios[scenario].metric(self.metric)),
            _ => {
                let most = if self.metric.is_rate() { 1.0 } else { f64::INFINITY };
                let mean = self.mean(average);
                let interval = mean.interval(self.confidence).map(|(low, high)| (low.max(0.0), high.min(most)));
                match interval {
                    Some((low, f64::INFINITY)) => Cell::AtLeast { low, mean: mean.mean, median: None },
                    _ => Cell::Mean { mean: mean.mean, interval, se: mean.se() },
                }
            }
        }
    }
}

impl Average {
    /// Adds up the weights of each scenario.
    fn of(mut weights: Vec<(usize, f64)>) -> Self {
        weights.sort_by_key(|(scenario, _)| *scenario);
        let total = |same: &[(usize, f64)]| (same[0].0, same.iter().map(|(_, weight)| weight).sum());
        Self { weights: weights.chunk_by(|a, b| a.0 == b.0).map(total).collect() }
    }
}

/// Two means, and the first less the second.
pub struct Difference {
    pub means: [Contrast; 2],
    pub contrast: Contrast,
    pub confidence: f64,
}

impl Difference {
    /// Given whether a test found the difference.
    pub fn verdict(&self, is_significant: bool) -> Verdict {
        let level = (self.means[0].mean + self.means[1].mean) / 2.0;
        self.contrast.verdict(is_significant, level, self.confidence)
    }

    /// By a test at the difference's own level of confidence.
    pub fn own_verdict(&self) -> Verdict {
        self.verdict(self.contrast.p_value().is_some_and(|p| p < 1.0 - self.confidence))
    }
}

/// The ways in which a chain can fail, each with a verb for it.
///
/// The other metrics are measured only over what succeeded, so a side that fails more never wins on them.
pub const FAILURES: [(Metric, &str); 3] =
    [(Metric::StallRate, "stall"), (Metric::ForkRate, "fork"), (Metric::SafetyViolations, "break safety")];

/// A way in which one side failed more than another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    verb: &'static str,
    /// Whether chance cannot explain it. The side does not win either way.
    is_certain: bool,
}

impl Fault {
    /// Given the first side's rate of this failure less the second's. Nothing if they are shown to be equal.
    pub fn of(side: usize, rates: &Difference, verb: &'static str) -> Option<Self> {
        let verdict = rates.own_verdict();
        let had_more = if side == 0 { rates.contrast.mean > 0.0 } else { rates.contrast.mean < 0.0 };
        let are_equal = matches!(verdict, Verdict::Identical | Verdict::EqualWithin(_));
        (had_more && !are_equal)
            .then_some(Self { verb, is_certain: matches!(verdict, Verdict::Lower | Verdict::Higher) })
    }

    /// `stalls more`, or `may stall more`.
    pub fn words(self) -> String {
        match (self.is_certain, self.verb.split_once(' ')) {
            (false, _) => format!("may {} more", self.verb),
            (true, Some((verb, object))) => format!("{verb}s {object} more"),
            (true, None) => format!("{}s more", self.verb),
        }
    }
}

impl<'a> Balance<'a> {
    /// The means of each kind of failure that any of the scenarios has, except the metric in question, and its verb.
    pub fn failures(&self, beside: Metric, confidence: f64) -> Vec<(Means<'_, 'a>, &'static str)> {
        let is_seen = |metric: Metric| self.scenarios.iter().any(|row| row.mean(metric) > Some(0.0));
        let seen = FAILURES.into_iter().filter(|(metric, _)| *metric != beside && is_seen(*metric));
        seen.map(|(metric, verb)| (self.of_metric(metric, confidence), verb)).collect()
    }
}
