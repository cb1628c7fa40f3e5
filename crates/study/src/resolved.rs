//! The study file that a run keeps. It spells out the defaults too, so that it outlives a change to them.

use std::fmt::Write;

use hustings_model::engine::Engine;
use hustings_model::{Input, Value};
use xxhash_rust::xxh3::xxh3_64;

use crate::Study;
use crate::grid::Uses;

/// One grid of a resolved study.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sweep {
    trials: u64,
    /// Lines of TOML.
    keys: String,
}

/// Where a run's folder keeps its copy of an input file.
pub fn input_path(input: &Input) -> String {
    format!("inputs/{:016x}/{}", xxh3_64(&input.bytes), input.file_name)
}

impl Study {
    /// The study as a file that gives the same scenarios, with its inputs at [`input_path`].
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
        if let Some((share, metric)) = self.precision {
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
        for sweep in &self.sweeps {
            let heading = if self.sweeps.len() > 1 { "\n[[sweep]]\n" } else { "" };
            let _ = writeln!(text, "{heading}trials = {}{}", sweep.trials, sweep.keys);
        }
        let mut heading = "\n# By scenario_id: its engine, and the least trials that it gets.\n[scenarios]\n";
        for (case, engine) in self.cases.iter().zip(engines) {
            let mut entries = Vec::new();
            if *engine == Some(Engine::Reference) && !all_on_reference {
                entries.push("engine = \"reference\"".to_owned());
            }
            if case.at_least > 0 {
                entries.push(format!("trials = {}", case.at_least));
            }
            if !entries.is_empty() {
                let _ = writeln!(
                    text,
                    "{}{} = {{ {} }}",
                    std::mem::take(&mut heading),
                    case.scenario.id(),
                    entries.join(", ")
                );
            }
        }
        text
    }

    /// Whether another study of the same scenarios asks for trials in the same way.
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        self.precision == other.precision && self.sweeps == other.sweeps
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
            self.sweeps.iter_mut().for_each(|sweep| sweep.trials = first);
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
}

/// Fills in the study's sweeps and inputs from each grid's trials and keys.
pub fn write<'a>(study: &mut Study, grids: impl Iterator<Item = (u64, &'a Uses)>) {
    for (trials, uses) in grids {
        let mut text = String::new();
        for (key, used) in uses {
            let values = if used.defaults.len() == 1 { &used.defaults } else { &used.given };
            let mut entries = Vec::new();
            for value in values.iter().filter(|value| !value.is_null()) {
                entries.push(literal(value));
                if let Value::File(input) = value {
                    study.inputs.push(input.clone());
                }
            }
            let _ = match &entries[..] {
                [] => Ok(()),
                [entry] => write!(text, "\n{key} = {entry}"),
                _ => write!(text, "\n{key} = [{}]", entries.join(", ")),
            };
        }
        study.sweeps.push(Sweep { trials, keys: text });
    }
    study.inputs.sort_by_cached_key(|input| input_path(input));
    study.inputs.dedup_by(|a, b| a.file_name == b.file_name && a.bytes == b.bytes);
}

fn literal(value: &Value) -> String {
    match value {
        Value::Count(_) | Value::Real(_) => value.to_string(),
        Value::File(input) => toml::Value::from(input_path(input)).to_string(),
        _ => toml::Value::from(value.to_string()).to_string(),
    }
}
