//! A study with every key settled and its grid laid out.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;

use hustings_inputs::Input;
use hustings_model::Metric;
use hustings_model::engine::Engine;
use hustings_text::Invalid;

use crate::keyed::{KeyedScenario, axes_of, keys_of};
use crate::keys::Key;
use crate::source::check_size;
use crate::study_file::Spelling;
use crate::value::Value;

/// A scenario and the trials that the study asks of it.
#[derive(Debug, Clone)]
pub struct Case {
    /// The scenario.
    pub scenario: KeyedScenario,
    /// Under `precision`, this is their cap.
    pub trials: u64,
    /// The trials that earlier runs left in the folder, where they are more than the study alone would give. Else 0.
    pub at_least: u64,
    /// The engine that it must run on, if the study says.
    pub engine: Option<Engine>,
}

/// When a scenario has had trials enough.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Precision {
    /// The share of the mean that the interval's half-width must come within.
    pub share: f64,
    /// Whose mean that is.
    pub metric: Metric,
}

/// A study with every key settled and its grid laid out.
#[derive(Debug, Clone)]
pub struct Study {
    /// What reports call it.
    pub name: String,
    /// Of every random stream.
    pub seed: u64,
    /// The level of every interval.
    pub confidence: f64,
    /// Nothing if each scenario runs all its trials.
    pub precision: Option<Precision>,
    /// In an order that does not depend on how the study was written.
    pub cases: Vec<Case>,
    /// The user's files that it reads.
    pub inputs: Vec<Arc<Input>>,
    pub(crate) spelling: Spelling,
}

impl Study {
    /// The keys on which scenarios differ, without those that only follow from others.
    pub fn axes(&self) -> Vec<Key> {
        axes_of(self.cases.iter().map(|case| &case.scenario))
    }

    /// The keys that make up its scenarios, with their parameters last.
    pub fn keys(&self) -> Vec<Key> {
        keys_of(self.cases.iter().map(|case| &case.scenario))
    }

    /// Takes in another study's scenarios, if that has any which it lacks.
    pub fn include(&mut self, other: &Self) -> Result<(), Invalid> {
        let places: HashMap<_, usize> = self.cases.iter().map(|case| case.scenario.id()).zip(0..).collect();
        if other.cases.iter().all(|case| places.contains_key(&case.scenario.id())) {
            return Ok(());
        }
        let mut other = other.clone();
        if self.precision.is_none() && other.precision.is_some() {
            // Its trials are only a cap. They ask for nothing.
            other.spelling.sweeps.iter_mut().for_each(|sweep| sweep.trials = 1);
            other.cases.iter_mut().for_each(|case| case.trials = case.at_least.max(1));
        }
        for case in other.cases {
            let Some(&place) = places.get(&case.scenario.id()) else {
                self.cases.push(case);
                continue;
            };
            let own = &mut self.cases[place];
            own.trials = own.trials.max(case.trials);
            own.at_least = own.at_least.max(case.at_least);
            // Of two spellings, the grid keeps the one that comes first.
            if case.scenario.order(&own.scenario).is_lt() {
                own.scenario = case.scenario;
            }
        }
        self.cases.sort_unstable_by(|a, b| a.scenario.order(&b.scenario));
        self.spelling.include(other.spelling);
        self.inputs.clone_from(&self.spelling.inputs);
        check_size(self.cases.len())
    }

    /// Whether another study asks for trials in the same way.
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        self.precision == other.precision && self.spelling.sweeps == other.spelling.sweeps
    }

    /// Gives each scenario at least so many trials.
    pub fn hold_at_least(&mut self, trials: &[u64]) {
        for (case, &least) in self.cases.iter_mut().zip(trials) {
            let assured = if self.precision.is_some() { case.at_least } else { case.trials };
            if least > assured {
                case.at_least = least;
                case.trials = case.trials.max(least);
            }
        }
        // One number for all needs no record for each.
        let first = self.cases[0].trials;
        let has_records = self.cases.iter().any(|case| case.at_least > 0);
        if has_records && self.precision.is_none() && self.cases.iter().all(|case| case.trials == first) {
            self.spelling.sweeps.iter_mut().for_each(|sweep| sweep.trials = first);
            self.cases.iter_mut().for_each(|case| case.at_least = 0);
        }
    }

    /// Makes it a study that ends with these trials when it is run in a new folder.
    pub fn settle_at(&mut self, trials: &[u64]) {
        // With no earlier work to change its course, `precision` ends at the same place again.
        let repeats_by_itself = self.precision.is_some() && self.cases.iter().all(|case| case.at_least == 0);
        if !repeats_by_itself {
            self.hold_at_least(trials);
        }
    }

    /// The study as a file that gives the same scenarios, with its inputs at [`input_path`](crate::input_path).
    pub fn toml(&self) -> String {
        self.text(&self.cases.iter().map(|case| case.engine).collect::<Vec<_>>())
    }

    /// The same, with a record of the engine that runs each scenario.
    pub fn toml_for(&self, engines: &[Engine]) -> String {
        self.text(&engines.iter().copied().map(Some).collect::<Vec<_>>())
    }

    fn text(&self, engines: &[Option<Engine>]) -> String {
        let name = toml::Value::from(self.name.as_str());
        let mut text = format!("name = {name}\nseed = {}\nconfidence = {}\n", self.seed, Value::Real(self.confidence));
        if self.inputs.iter().any(|input| input.needs_format_1) {
            text += "format = 1  # Its files are read as the release that began this run read them.\n";
        }
        if let Some(Precision { share, metric }) = self.precision {
            let _ = writeln!(text, "precision = {}\nprecision_of = \"{metric}\"", Value::Real(share));
        }
        // `auto` and not `kernel`, so that the file can be changed into one that the kernel does not take.
        let all_on_reference = engines.iter().all(|engine| *engine == Some(Engine::Reference));
        text += if all_on_reference {
            "engine = \"reference\"\n"
        } else if engines.contains(&None) {
            "engine = \"auto\"\n"
        } else if engines.contains(&Some(Engine::Reference)) {
            "engine = \"auto\"  # The kernel, except where [scenarios] says otherwise.\n"
        } else {
            "engine = \"auto\"  # The kernel, for every scenario.\n"
        };
        text += &self.spelling.text();
        let mut records = String::new();
        for (case, engine) in self.cases.iter().zip(engines) {
            let mut entries = Vec::new();
            if *engine == Some(Engine::Reference) && !all_on_reference {
                entries.push("engine = \"reference\"".to_owned());
            }
            if case.at_least > 0 {
                entries.push(format!("trials = {}", case.at_least));
            }
            if !entries.is_empty() {
                let _ = writeln!(records, "{} = {{ {} }}", case.scenario.id(), entries.join(", "));
            }
        }
        if !records.is_empty() {
            text += "\n# By scenario_id: its engine, and the least trials that it gets.\n[scenarios]\n";
        }
        text + &records
    }
}
