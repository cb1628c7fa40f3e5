//! The product of a study's axes, without the scenarios that come out equal.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use hustings_model::engine::Engine;
use hustings_model::number::grouped;
use hustings_model::{
    Invalid, Key, Kind, Metric, Scenario, ScenarioId, Topic, Value, Values, invalid, limits, require,
};

use crate::draft::{Axis, Grid};
use crate::files::Shelf;
use crate::{Case, Draft, Study, resolved};

pub fn within_limit(scenarios: usize) -> Result<(), Invalid> {
    require!(
        scenarios <= limits::SCENARIOS,
        "the study is past the limit of {} scenarios; shorten an axis, or split the study",
        grouped(limits::SCENARIOS as u64)
    );
    Ok(())
}

/// What became of one key in one grid.
#[derive(Default)]
pub struct Use {
    /// The given values that a scenario took, with their files read.
    pub given: BTreeSet<Value>,
    /// The values that it took by default.
    pub defaults: BTreeSet<Value>,
    /// The given values that another key overruled.
    overruled: BTreeSet<Value>,
}

pub type Uses = BTreeMap<Key, Use>;

#[derive(Default)]
struct Layout {
    shelf: Shelf,
    cases: HashMap<ScenarioId, Case>,
    /// Scenarios met, equal ones included.
    visits: usize,
    /// Whether only the keys' uses are wanted.
    unchecked: bool,
}

impl Draft {
    /// Checks the study, reads its files and lays out its scenarios.
    pub fn resolve(&self) -> Result<Study, Invalid> {
        let setting =
            |key: Key| self.flags.get(&key).or(self.top.get(&key)).map_or(key.default_value(), |axis| &axis.values[0]);
        require!(
            self.gives(Key::Precision) || !self.gives(Key::PrecisionOf),
            "precision_of has no effect without precision; add one such as 1%"
        );
        let mut layout = Layout::default();
        let grids = self.grids(&self.flags)?;
        let uses = grids.iter().map(|grid| layout.add(grid)).collect::<Result<Vec<_>, _>>()?;
        self.check_use(&grids, &uses, &mut layout)?;
        let mut cases: Vec<_> = layout.cases.into_values().collect();
        cases.sort_unstable_by(|a, b| Values::cmp(&a.scenario, &b.scenario));
        let watched = Metric::named(&setting(Key::PrecisionOf).to_string())?;
        let measured = cases.iter().any(|case| case.scenario.metrics().contains(&watched));
        require!(
            measured,
            "precision_of: {watched} is measured only under a protocol; give one, or watch another metric"
        );
        let mut study = Study {
            name: Some(setting(Key::Name).to_string())
                .filter(|name| !name.is_empty())
                .or(self.stem.clone())
                .unwrap_or("run".into()),
            seed: setting(Key::Seed).of_nodes(0),
            confidence: setting(Key::Confidence).as_f64().unwrap_or_default(),
            precision: setting(Key::Precision).as_f64().map(|share| (share, watched)),
            cases,
            sweeps: Vec::new(),
            inputs: Vec::new(),
        };
        resolved::write(&mut study, grids.iter().map(trials_of).zip(&uses));
        self.apply_records(&mut study, Engine::chosen(&setting(Key::Engine).to_string())?);
        Ok(study)
    }

    /// Gives each scenario its engine and its least trials. A flag replaces what the file records, as it does any key.
    fn apply_records(&self, study: &mut Study, engine: Option<Engine>) {
        let keeps_engines = !self.flags.contains_key(&Key::Engine);
        let keeps_trials = !self.flags.contains_key(&Key::Trials) && !self.flags.contains_key(&Key::Precision);
        for case in &mut study.cases {
            case.engine = engine;
            let Some(record) = self.records.get(&case.scenario.id().to_string()) else { continue };
            if keeps_engines {
                case.engine = record.engine.or(engine);
            }
            if keeps_trials {
                case.at_least = record.trials;
                case.trials = case.trials.max(record.trials);
            }
        }
    }

    /// Each sweep, over the top-level keys and under the flags.
    fn grids(&self, flags: &Grid) -> Result<Vec<Grid>, Invalid> {
        let no_sweeps = [Grid::new()];
        let sweeps = if self.sweeps.is_empty() { &no_sweeps[..] } else { &self.sweeps };
        let merge = |sweep| {
            let mut grid = Grid::new();
            for layer in [&self.top, sweep, flags] {
                if let (Some(axis), true) = (layer.get(&Key::Rounds), layer.contains_key(&Key::RoundsPerNode)) {
                    return Err(invalid!("{}: rounds_per_node stands in for rounds; give one of them", axis.place));
                } else if layer.contains_key(&Key::Rounds) {
                    grid.remove(&Key::RoundsPerNode);
                } else if layer.contains_key(&Key::RoundsPerNode) {
                    grid.remove(&Key::Rounds);
                }
                grid.extend(layer.clone());
                // Measured delays are there to be drawn from, unless a law is named beside them.
                for (samples, law) in [(Key::Samples, Key::Distribution), (Key::LinkSamples, Key::LinkDistribution)] {
                    if let (Some(axis), false) = (layer.get(&samples), layer.contains_key(&law)) {
                        grid.insert(
                            law,
                            Axis { values: law.kind().parse("empirical", &[])?, place: axis.place.clone() },
                        );
                    }
                }
            }
            Ok(grid)
        };
        sweeps.iter().map(merge).collect()
    }

    /// A key that no scenario takes is a mistake, unless it is the file's and a flag narrowed the study.
    fn check_use(&self, grids: &[Grid], uses: &[Uses], layout: &mut Layout) -> Result<(), Invalid> {
        let is_used = |key: &Key, uses: &[Uses]| {
            let uses = || uses.iter().filter_map(|uses| uses.get(key));
            let given: BTreeSet<_> = uses().flat_map(|used| &used.given).collect();
            !given.is_empty() && uses().flat_map(|used| &used.overruled).all(|value| given.contains(value))
        };
        for (key, axis) in grids.iter().flatten().filter(|(key, _)| key.topic() != Topic::Study && !is_used(key, uses))
        {
            if !self.flags.is_empty() && !self.flags.contains_key(key) && axis.place.contains("line") {
                let mut unflagged =
                    Layout { shelf: std::mem::take(&mut layout.shelf), unchecked: true, ..Layout::default() };
                let uses =
                    self.grids(&Grid::new())?.iter().map(|grid| unflagged.add(grid)).collect::<Result<Vec<_>, _>>();
                layout.shelf = unflagged.shelf;
                if uses.map_or(true, |uses| is_used(key, &uses)) {
                    continue;
                }
            }
            return Err(invalid!(
                "{}: {key}, or a value of it, applies to no scenario: {}. Change that, or leave {key} out",
                axis.place,
                key.scope_in_words()
            ));
        }
        Ok(())
    }
}

fn trials_of(grid: &Grid) -> u64 {
    grid.get(&Key::Trials).map_or(Key::Trials.default_value(), |axis| &axis.values[0]).of_nodes(0)
}

impl Layout {
    fn add(&mut self, grid: &Grid) -> Result<Uses, Invalid> {
        let mut uses = Uses::new();
        self.walk(grid, &Key::of_scenarios().collect::<Vec<_>>(), &mut Values::default(), &mut uses)?;
        Ok(uses)
    }

    fn walk(&mut self, grid: &Grid, keys: &[Key], values: &mut Values, uses: &mut Uses) -> Result<(), Invalid> {
        let Some((&key, rest)) = keys.split_first() else { return self.visit(values, trials_of(grid)) };
        let mut levels = Vec::new();
        if !key.applies(values) {
            levels.push(Value::Null);
        } else if let Some(implied) = values.implied(key) {
            for value in grid.get(&key).iter().flat_map(|axis| &axis.values) {
                let used = uses.entry(key).or_default();
                if *value == implied { &mut used.given } else { &mut used.overruled }.insert(value.clone());
            }
            levels.push(implied);
        } else if let Some(axis) = grid.get(&key) {
            let mut meanings = BTreeSet::new();
            for value in &axis.values {
                let value = match key.kind() {
                    Kind::File(kind) => Value::File(self.shelf.take(kind, &value.to_string(), values.genesis())?),
                    _ => value.clone(),
                };
                if meanings.insert(values.meaning_of(key, &value)) {
                    uses.entry(key).or_default().given.insert(value.clone());
                    levels.push(value);
                }
            }
        } else {
            levels.push(values.default_for(key));
            uses.entry(key).or_default().defaults.insert(levels[0].clone());
        }
        for level in levels {
            values.set(key, level);
            self.walk(grid, rest, values, uses)?;
        }
        values.set(key, Value::Null);
        Ok(())
    }

    fn visit(&mut self, values: &Values, trials: u64) -> Result<(), Invalid> {
        self.visits += 1;
        within_limit(self.cases.len().max(self.visits / 10))?;
        if !self.unchecked {
            let scenario = Scenario::new(values.clone())?;
            let case = self.cases.entry(scenario.id()).or_insert_with(|| Case {
                scenario: scenario.clone(),
                trials,
                at_least: 0,
                engine: None,
            });
            case.trials = case.trials.max(trials);
            // Of two spellings, such as a pool of 2 and of 20%, the same one is kept whichever comes first.
            if Values::cmp(&scenario, &case.scenario).is_lt() {
                case.scenario = scenario;
            }
        }
        within_limit(self.cases.len())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::built_in::STUDIES;

    fn resolve(text: &str, flags: &[(Key, &str)]) -> Result<Study, Invalid> {
        let mut draft = Draft::parse(text, "test.toml", Path::new(""))?;
        flags.iter().try_for_each(|(key, text)| draft.set(*key, text))?;
        draft.resolve()
    }

    fn ids(study: &Study) -> Vec<(ScenarioId, u64)> {
        study.cases.iter().map(|case| (case.scenario.id(), case.trials)).collect()
    }

    #[test]
    fn the_paper_has_its_150_scenarios_and_flags_narrow_it() {
        assert_eq!(resolve(STUDIES[0].1, &[]).unwrap().cases.len(), 150);
        assert_eq!(
            resolve(STUDIES[0].1, &[(Key::Selection, "MIN"), (Key::Distribution, "weibull")]).unwrap().cases.len(),
            5
        );
    }

    #[test]
    fn every_built_in_study_resolves_to_a_file_that_repeats_it() {
        for (name, text) in STUDIES {
            let study = resolve(text, &[]).unwrap();
            assert_eq!((study.name.as_str(), ids(&study)), (*name, ids(&resolve(&study.toml(), &[]).unwrap())));
        }
    }

    #[test]
    fn levels_of_any_range_are_written_so_that_they_read_back() {
        for (key, range) in [(Key::Crashed, "3%..10%:x4/3"), (Key::MeanMs, "1..10:x4/3"), (Key::Quorum, "0.6..1:x10/9")]
        {
            let study = resolve("nodes = 100\nselection = 'quorum'", &[(key, range)]).unwrap();
            assert_eq!(ids(&study), ids(&resolve(&study.toml(), &[]).unwrap()), "{range}");
        }
    }

    #[test]
    fn a_file_records_engines_and_trials_until_a_flag_replaces_them() {
        let mut study = resolve("nodes = [4, 7]\ntrials = 10", &[]).unwrap();
        study.hold_at_least(&[0, 25]);
        let text = study.toml_for(&[Engine::Reference, Engine::Kernel]);
        let found = |flags: &[(Key, &str)]| {
            resolve(&text, flags).unwrap().cases.iter().map(|case| (case.engine, case.trials)).collect::<Vec<_>>()
        };
        assert_eq!(found(&[]), [(Some(Engine::Reference), 10), (None, 25)]);
        assert_eq!(found(&[(Key::Engine, "auto"), (Key::Trials, "5")]), [(None, 5), (None, 5)]);
    }

    #[test]
    fn ranges_and_shares_are_exact() {
        let nodes = |text| {
            resolve("", &[(Key::Nodes, text)])
                .unwrap()
                .cases
                .iter()
                .map(|case| case.scenario.nodes())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            [nodes("4..7"), nodes("4..12:3,1e2"), nodes("4..40:x2")],
            [[4, 5, 6, 7], [4, 7, 10, 100], [4, 8, 16, 32]]
        );
        let study = resolve("nodes = 100\nselection = 'quorum'\npool = ['29%', 29]", &[]).unwrap();
        assert_eq!(study.cases.iter().map(|case| case.scenario.pool_size()).collect::<Vec<_>>(), [29]);
    }

    #[test]
    fn mistakes_are_named_with_their_place() {
        for (text, expected) in [
            ("nodes = 4\nmean_mss = 3", "test.toml, line 2: unknown key `mean_mss`; did you mean `mean_ms`?"),
            ("pool = 3", "line 1: pool, or a value of it, applies to no scenario"),
            ("protocol = 'raft'\nselection = ['native', 'min']", "clique and raft have their own rule"),
            ("nodes = []", "the list is empty"),
            ("mean_ms = nan", "not a finite number"),
            ("\npool = 20%", "line 2"),
            ("[[sweep]]\nseed = 2", "holds for the whole study"),
            ("nodes = '1..1000'\nrounds = '1..1000'", "limit of 100,000 scenarios"),
            ("protocol = 'raft'\nbyzantine = 1", "raft tolerates crashes only"),
        ] {
            let message = resolve(text, &[]).unwrap_err().0;
            assert!(message.contains(expected), "{message}");
        }
    }
}
