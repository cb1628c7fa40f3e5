//! Some scenarios' results, seen along their axes.

use std::collections::{BTreeMap, BTreeSet};

use hustings_model::Metric;
use hustings_store::{Results, ScenarioRow};
use hustings_study::{Key, Value, axes_of, keys_of};
use hustings_text::{Invalid, require};

use crate::digits::significant;
use crate::filter;

/// Below this stall rate, MAE and MSE shrink too little to matter.
const NEGLIGIBLE_STALLS: f64 = 1e-5;

pub struct View<'a> {
    pub rows: Vec<&'a ScenarioRow>,
    pub confidence: f64,
    pub axes: Vec<Axis>,
    pub tested: Tested,
}

/// How the scenarios were picked by their results.
#[derive(Default)]
pub struct Tested {
    pub metrics: Vec<Metric>,
    /// Those of the scenarios that they were picked from. The few that pass may agree on one, and that is worth showing.
    pub axes: BTreeSet<Key>,
}

/// A key on which the scenarios differ, and its values in order.
#[derive(Clone)]
pub struct Axis {
    pub key: Key,
    pub levels: Vec<Value>,
    has_shares: bool,
}

/// Scenarios at one level of each of some keys.
pub struct Group<'a> {
    pub levels: Vec<Value>,
    pub rows: Vec<&'a ScenarioRow>,
}

impl Axis {
    fn of(key: Key, rows: &[&ScenarioRow]) -> Self {
        let values: BTreeSet<_> =
            rows.iter().map(|row| row.scenario.get(key)).filter(|value| !value.is_null()).collect();
        let has_shares = values.iter().any(|level| matches!(level, Value::Share(_)));
        Self { key, levels: values.into_iter().cloned().collect(), has_shares }
    }

    /// The places of the levels that a scenario is at: none if the key does not apply to it, and several if they mean
    /// the same for it. A pool of 2 among 10 nodes is at the level 20% too.
    pub fn places_of(&self, row: &ScenarioRow) -> Vec<usize> {
        if self.has_shares {
            (0..self.levels.len()).filter(|place| row.scenario.is_at(self.key, &self.levels[*place])).collect()
        } else {
            self.levels.binary_search(row.scenario.get(self.key)).into_iter().collect()
        }
    }
}

impl<'a> View<'a> {
    pub fn new(rows: Vec<&'a ScenarioRow>, confidence: f64) -> Self {
        let keys = axes_of(rows.iter().map(|row| &row.scenario));
        let axes = keys.into_iter().map(|key| Axis::of(key, &rows)).collect();
        Self { rows, confidence, axes, tested: Tested::default() }
    }

    pub fn of(results: &'a Results) -> Self {
        Self::new(results.rows.iter().collect(), results.study.confidence)
    }

    /// The scenarios that pass every filter, such as `nodes=4,10` or `dispersion<=1.2`.
    pub fn filtered(mut rows: Vec<&'a ScenarioRow>, confidence: f64, filters: &[String]) -> Result<Self, Invalid> {
        let mut tested = Tested::default();
        for filter in filters {
            let before = rows.clone();
            if let Some(metric) = filter::apply(filter, &mut rows).map_err(|error| error.at("--where"))? {
                tested.metrics.push(metric);
                tested.axes.extend(axes_of(before.iter().map(|row| &row.scenario)));
            }
            require!(
                !rows.is_empty(),
                "--where: no scenario is left after {filter}; show the run without it to see the levels"
            );
        }
        Ok(Self { tested, ..Self::new(rows, confidence) })
    }

    pub fn keys(&self) -> Vec<Key> {
        self.axes.iter().map(|axis| axis.key).collect()
    }

    /// Every key of a scenario, with the parameters of these.
    pub fn all_keys(&self) -> Vec<Key> {
        keys_of(self.rows.iter().map(|row| &row.scenario))
    }

    /// The rows by their levels of these keys, without those to which none of the keys applies.
    pub fn groups(rows: &[&'a ScenarioRow], keys: &[Key]) -> Vec<Group<'a>> {
        let mut groups = vec![Group { levels: Vec::new(), rows: rows.to_vec() }];
        for &key in keys {
            let axis = Axis::of(key, rows);
            let mut finer = Vec::new();
            for group in groups {
                let mut by_level = BTreeMap::<Option<usize>, Vec<_>>::new();
                for row in group.rows {
                    let places = axis.places_of(row);
                    if places.is_empty() {
                        by_level.entry(None).or_default().push(row);
                    }
                    for place in places {
                        by_level.entry(Some(place)).or_default().push(row);
                    }
                }
                for (place, rows) in by_level {
                    let mut levels = group.levels.clone();
                    levels.push(place.map_or(Value::Null, |place| axis.levels[place].clone()));
                    finer.push(Group { levels, rows });
                }
            }
            groups = finer;
        }
        groups.retain(|group| keys.is_empty() || group.levels.iter().any(|level| !level.is_null()));
        groups
    }

    /// The metric's highest mean in any scenario.
    pub fn most(&self, metric: Metric) -> f64 {
        self.rows.iter().filter_map(|row| row.mean(metric)).fold(0.0, f64::max)
    }

    pub fn has_protocol(&self) -> bool {
        self.rows.iter().any(|row| row.scenario.consensus.is_some())
    }

    /// Whether MAE and MSE can rank these scenarios: they shrink with stalls, and depend on size and rounds.
    pub fn is_level_field(&self) -> bool {
        let size = |row: &ScenarioRow| (row.scenario.live_nodes(), row.scenario.rounds);
        self.most(Metric::StallRate) < NEGLIGIBLE_STALLS && self.rows.iter().all(|row| size(row) == size(self.rows[0]))
    }

    pub fn fairness(&self) -> Metric {
        if self.is_level_field() { Metric::Mse } else { Metric::Dispersion }
    }

    /// Whether the metric counts something that cannot happen in any of these scenarios.
    pub fn rules_out(&self, metric: Metric) -> bool {
        let is_ruled_out = |row: &&ScenarioRow| {
            let measure = row.metric(metric);
            measure.estimate.is_none() || measure.is_exactly_zero()
        };
        metric.counts_events() && self.rows.iter().all(is_ruled_out)
    }

    /// The few metrics that tell these scenarios apart.
    pub fn headline(&self) -> Vec<Metric> {
        let is_level = self.is_level_field();
        let is_timed = self.has_protocol();
        let stalls = self.most(Metric::StallRate) > 0.0;
        let metrics = [
            (Metric::Mae, is_level && !is_timed),
            (self.fairness(), true),
            (Metric::StallRate, stalls || (!is_level && !is_timed)),
            (Metric::ByzantineShare, self.rows.iter().any(|row| row.scenario.faults.byzantine.count > 0)),
            (Metric::TimeoutMs, !is_timed),
            (Metric::Ballots, !is_timed && self.most(Metric::Ballots) > 1.0),
            (Metric::CommitMs, is_timed),
            (Metric::BlockMs, is_timed),
            (Metric::ThroughputTps, self.most(Metric::ThroughputTps) > 0.0),
            (Metric::TxLatencyMs, self.most(Metric::TxLatencyMs) > 0.0),
            (Metric::Saturated, self.most(Metric::Saturated) > 0.0),
            (Metric::RecoveryMs, self.most(Metric::RecoveryMs) > 0.0),
            (Metric::SplitRate, self.most(Metric::SplitRate) > 0.0),
            (Metric::Views, self.most(Metric::Views) > 1.0),
            (Metric::Messages, is_timed),
            (Metric::ForkRate, self.most(Metric::ForkRate) > 0.0),
            (Metric::SafetyViolations, self.most(Metric::SafetyViolations) > 0.0),
        ];
        metrics
            .into_iter()
            .filter(|(metric, wanted)| *wanted && !self.rules_out(*metric))
            .map(|(metric, _)| metric)
            .collect()
    }

    /// Whether the scenarios have every combination of the levels that apply to them, as those of one sweep do.
    pub fn is_one_grid(&self) -> bool {
        self.axes.iter().all(|axis| {
            let mut counts = vec![0; axis.levels.len()];
            self.rows.iter().flat_map(|row| axis.places_of(row)).for_each(|place| counts[place] += 1);
            !axis.levels.iter().all(|level| level.as_f64().is_some()) || counts.iter().all(|count| *count == counts[0])
        })
    }

    /// What sets a scenario apart, in words. It is empty if there is no other.
    pub fn label(&self, row: &ScenarioRow) -> String {
        let keys = self.keys();
        // Among many axes, what is switched off goes without saying.
        let is_off = |key: Key, level: &Value| {
            keys.len() > 2 && ["0", "none", "false"].contains(&key.default_text()) && level == key.default_value()
        };
        let level =
            |key: &Key| Some(row.scenario.get(*key)).filter(|level| !is_off(*key, level)).cloned().unwrap_or_default();
        let words = label(&keys, &keys.iter().map(level).collect::<Vec<_>>());
        if words.is_empty() { row.scenario.describe(&keys) } else { words }
    }

    /// The same as `--where` would pick it.
    pub fn name(&self, row: &ScenarioRow) -> String {
        let name = row.scenario.describe(&self.keys());
        if name.is_empty() { "the scenario".into() } else { name }
    }
}

fn speaks_for_itself(key: Key) -> bool {
    matches!(key, Key::Protocol | Key::Selection | Key::Distribution | Key::Client | Key::Attack | Key::Engine)
}

/// Levels as `quorum, pool 20%`: the name of a rule speaks for itself, and a number needs its key.
pub fn label(keys: &[Key], levels: &[Value]) -> String {
    let word = |(key, level): (&Key, &Value)| match level {
        Value::Null => None,
        // A fraction such as 1/6 has no end to its digits.
        Value::Real(number) if level.to_string().len() > 15 => Some(format!("{key} {}", significant(*number, 4))),
        _ if speaks_for_itself(*key) && level.to_string() != "none" => Some(level.to_string()),
        _ => Some(format!("{key} {level}")),
    };
    keys.iter().zip(levels).filter_map(word).collect::<Vec<_>>().join(", ")
}
