//! The sweeps of the study file that a run keeps. They spell out the defaults too, so as to outlive a change to them.

use std::fmt::Write;
use std::sync::Arc;

use hustings_inputs::Input;
use xxhash_rust::xxh3::xxh3_64;

use crate::catalog::Additions;
use crate::grid::Uses;
use crate::keys::Key;
use crate::value::Value;

/// One sweep of a resolved study.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sweep {
    pub trials: u64,
    /// Lines of TOML.
    keys: String,
}

/// How a study's scenarios are written down, and what they refer to.
#[derive(Debug, Clone, Default)]
pub struct Spelling {
    pub sweeps: Vec<Sweep>,
    pub inputs: Vec<Arc<Input>>,
    additions: Additions,
}

/// Where a run's folder keeps its copy of an input file.
pub fn input_path(input: &Input) -> String {
    format!("inputs/{:016x}/{}", xxh3_64(&input.bytes), input.file_name)
}

impl Spelling {
    /// From each sweep's trials, and what became of its keys.
    pub fn of<'a>(sweeps: impl Iterator<Item = (u64, &'a Uses)>) -> Self {
        let mut spelling = Self::default();
        for (trials, uses) in sweeps {
            let mut keys = String::new();
            for (key, used) in uses {
                // A default that differs from scenario to scenario cannot be written as one value.
                let values = if used.defaults.len() == 1 { &used.defaults } else { &used.given };
                let literals: Vec<_> = values.iter().filter_map(|value| spelling.literal(value)).collect();
                let name = match key {
                    Key::Parameter(name) if name.is_ascii() => format!("params.{name}"),
                    Key::Parameter(name) => format!("params.\"{name}\""),
                    _ => key.to_string(),
                };
                let _ = match &literals[..] {
                    [] => Ok(()),
                    [literal] => writeln!(keys, "{name} = {literal}"),
                    _ => writeln!(keys, "{name} = [{}]", literals.join(", ")),
                };
            }
            spelling.sweeps.push(Sweep { trials, keys });
        }
        spelling.list_each_input_once();
        spelling
    }

    /// Adds the other's sweeps to its own.
    pub fn include(&mut self, other: Self) {
        for sweep in other.sweeps {
            if !self.sweeps.contains(&sweep) {
                self.sweeps.push(sweep);
            }
        }
        self.additions.include(&other.additions);
        self.inputs.extend(other.inputs);
        self.list_each_input_once();
    }

    fn list_each_input_once(&mut self) {
        self.inputs.sort_by_cached_key(|input| input_path(input));
        self.inputs.dedup_by(|a, b| a.file_name == b.file_name && a.bytes == b.bytes);
    }

    /// The value in TOML. What it refers to is noted.
    fn literal(&mut self, value: &Value) -> Option<String> {
        self.additions.record(value);
        match value {
            Value::Null => None,
            Value::Count(_) | Value::Real(_) => Some(value.to_string()),
            Value::File(input) => {
                self.inputs.push(input.clone());
                Some(toml::Value::from(input_path(input)).to_string())
            }
            _ => Some(toml::Value::from(value.to_string()).to_string()),
        }
    }

    pub fn text(&self) -> String {
        let heading = if self.sweeps.len() > 1 { "\n[[sweep]]\n" } else { "" };
        let mut text = String::new();
        for sweep in &self.sweeps {
            let _ = write!(text, "{heading}trials = {}\n{}", sweep.trials, sweep.keys);
        }
        let additions = toml::to_string(&self.additions).expect("plain data always serialises");
        if !additions.is_empty() {
            text += "\n# What the program that made this run had added, so that any hustings can open it.\n";
        }
        text + &additions
    }
}
