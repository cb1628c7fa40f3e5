//! From an outline to a study: joins its layers, lays out its grid, and refuses keys that nothing uses.

use std::collections::BTreeSet;

use hustings_inputs::FileCache;
use hustings_model::Metric;
use hustings_model::engine::Engine;
use hustings_text::{Invalid, invalid, require};

use crate::catalog::Catalog;
use crate::declaration::Topic;
use crate::grid::{Found, Grid, Uses, trials_of};
use crate::keys::Key;
use crate::outline::Outline;
use crate::source::{Given, Layer, Source};
use crate::study::{Case, Precision, Study};
use crate::study_file::Spelling;
use crate::value::Value;

impl Outline {
    /// Checks the study, reads its files and lays out its scenarios.
    pub fn resolve(&self, catalog: &Catalog) -> Result<Study, Invalid> {
        require!(
            self.gives(Key::Precision) || !self.gives(Key::PrecisionOf),
            "precision_of has no effect without precision; add one such as 1%"
        );
        let catalog = &catalog.with(&self.additions);
        let files = &mut FileCache::holding(self.files.clone());
        let sweeps = self.joined_sweeps(&self.flags)?;
        let mut grid = Grid::new(catalog, files);
        grid.is_of_format_1 = self.is_of_format_1;
        let uses = grid.add(&sweeps)?;
        let found = grid.found.take().unwrap_or_default();
        self.refuse_unused(&sweeps, &uses, Grid::for_uses(catalog, files))?;

        let engine = Engine::chosen(&self.setting(Key::Engine).to_string())?;
        let mut cases: Vec<_> = found.into_values().map(|found| self.case(found, engine)).collect();
        cases.sort_unstable_by(|a, b| a.scenario.order(&b.scenario));
        let spelling = Spelling::of(sweeps.iter().map(trials_of).zip(&uses));
        Ok(Study {
            name: self.name(),
            seed: self.setting(Key::Seed).count(),
            confidence: self.setting(Key::Confidence).real(),
            precision: self.precision(&cases)?,
            cases,
            inputs: spelling.inputs.clone(),
            spelling,
        })
    }

    /// The value of a key that holds for the whole study.
    fn setting(&self, key: Key) -> &Value {
        self.flags.get(&key).or(self.top.get(&key)).map_or(key.default_value(), |given| &given.values[0])
    }

    fn name(&self) -> String {
        match self.setting(Key::Name) {
            Value::Null => self.stem.clone().unwrap_or_else(|| "run".into()),
            name => name.to_string(),
        }
    }

    fn precision(&self, cases: &[Case]) -> Result<Option<Precision>, Invalid> {
        let metric = Metric::named(&self.setting(Key::PrecisionOf).to_string())?;
        require!(
            cases.iter().any(|case| metric.is_measured_in(&case.scenario)),
            "precision_of: no scenario of this study measures {metric}; watch another metric"
        );
        Ok(self.setting(Key::Precision).as_f64().map(|share| Precision { share, metric }))
    }

    /// Gives a scenario its engine and its least trials. A flag replaces what the file records, as it does any key.
    fn case(&self, found: Found, engine: Option<Engine>) -> Case {
        let mut case = Case { scenario: found.scenario, trials: found.trials, at_least: 0, engine };
        let Some(record) = self.records.get(&case.scenario.id().to_string()) else { return case };
        if !self.flags.contains_key(&Key::Engine) {
            case.engine = record.engine.or(engine);
        }
        if !self.flags.contains_key(&Key::Trials) && !self.flags.contains_key(&Key::Precision) {
            case.at_least = record.trials;
            case.trials = case.trials.max(record.trials);
        }
        case
    }

    /// Each sweep, over the top-level keys and under the flags.
    fn joined_sweeps(&self, flags: &Layer) -> Result<Vec<Layer>, Invalid> {
        let one_empty = [Layer::new()];
        let sweeps = if self.sweeps.is_empty() { &one_empty[..] } else { &self.sweeps };
        let mut joined = Vec::new();
        for sweep in sweeps {
            let mut keys = Layer::new();
            for layer in [&self.top, sweep, flags] {
                lay_over(&mut keys, layer)?;
            }
            joined.push(keys);
        }
        Ok(joined)
    }

    /// A key that no scenario takes is a mistake, unless it is the file's and a flag narrowed the study.
    fn refuse_unused(&self, sweeps: &[Layer], uses: &[Uses], mut spare_grid: Grid) -> Result<(), Invalid> {
        let mut without_flags = None;
        for (&key, given) in sweeps.iter().flatten() {
            if key.topic() == Topic::Study || is_used(key, uses) {
                continue;
            }
            if matches!(given.source, Source::File { .. }) && !self.flags.is_empty() {
                let unflagged = self.joined_sweeps(&Layer::new())?;
                // A file that does not resolve without its flags gets the benefit of the doubt.
                let file_uses = without_flags.get_or_insert_with(|| spare_grid.add(&unflagged));
                if file_uses.as_ref().map_or(true, |uses| is_used(key, uses)) {
                    continue;
                }
            }
            return Err(invalid!(
                "{}: {key}, or a value of it, applies to no scenario: {}. Change that, or leave {key} out",
                given.source,
                key.declaration().unused_because
            ));
        }
        Ok(())
    }
}

/// Whether some scenario takes the key, and each value that was overruled in one is taken in another.
fn is_used(key: Key, uses: &[Uses]) -> bool {
    let by_sweep = || uses.iter().filter_map(|uses| uses.get(&key));
    let taken: BTreeSet<_> = by_sweep().flat_map(|used| &used.given).collect();
    !taken.is_empty() && by_sweep().flat_map(|used| &used.overruled).all(|value| taken.contains(value))
}

/// Lets the layer's keys replace those under it.
fn lay_over(keys: &mut Layer, layer: &Layer) -> Result<(), Invalid> {
    if let Some(rounds) = layer.get(&Key::Rounds) {
        let gives_both = layer.contains_key(&Key::RoundsPerNode);
        require!(!gives_both, "{}: rounds_per_node stands in for rounds; give one of them", rounds.source);
        keys.remove(&Key::RoundsPerNode);
    } else if layer.contains_key(&Key::RoundsPerNode) {
        keys.remove(&Key::Rounds);
    }
    keys.extend(layer.clone());
    // Measured delays are there to be drawn from, unless a law is named beside them.
    for (samples, law) in [(Key::Samples, Key::Distribution), (Key::LinkSamples, Key::LinkDistribution)] {
        if let Some(given) = layer.get(&samples)
            && !layer.contains_key(&law)
        {
            keys.insert(law, Given { values: law.kind().parse("empirical")?, source: given.source.clone() });
        }
    }
    Ok(())
}
