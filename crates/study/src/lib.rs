//! From a study file, flags and the user's own files to a list of scenarios.

pub mod built_in;
mod draft;
pub mod files;
mod grid;
mod resolved;

use std::sync::Arc;

use hustings_model::engine::Engine;
use hustings_model::{Input, Key, Metric, Scenario};

pub use draft::Draft;
pub use hustings_reference::RULES;
pub use resolved::input_path;

/// A scenario and the trials that the study asks of it.
#[derive(Debug, Clone)]
pub struct Case {
    pub scenario: Scenario,
    /// Under `precision`, this is their cap.
    pub trials: u64,
    /// The trials that earlier runs left in the folder, where they are more than the study alone would give. Else 0.
    pub at_least: u64,
    /// The engine that it must run on, if the study says.
    pub engine: Option<Engine>,
}

/// A study with every key settled and its grid laid out.
#[derive(Debug, Clone)]
pub struct Study {
    pub name: String,
    pub seed: u64,
    pub confidence: f64,
    /// The share of the mean that this metric's half-width must come within.
    pub precision: Option<(f64, Metric)>,
    /// In an order that does not depend on how the study was written.
    pub cases: Vec<Case>,
    pub inputs: Vec<Arc<Input>>,
    sweeps: Vec<resolved::Sweep>,
}

impl Study {
    /// The keys on which scenarios differ, without those that only follow from others.
    pub fn axes(&self) -> Vec<Key> {
        axes_of(self.cases.iter().map(|case| &case.scenario))
    }
}

/// The keys on which these scenarios differ, without those that only follow from others.
pub fn axes_of<'a>(scenarios: impl Iterator<Item = &'a Scenario> + Clone) -> Vec<Key> {
    let varies = |key: &Key| {
        let set = || scenarios.clone().filter(|scenario| !scenario.get(*key).is_null());
        let Some(first) = set().next() else { return false };
        let chosen = |scenario: &Scenario| {
            *scenario.get(*key) != scenario.implied(*key).unwrap_or_else(|| scenario.default_for(*key))
        };
        set().any(|scenario| scenario.get(*key) != first.get(*key)) && set().any(chosen)
    };
    Key::of_scenarios().filter(varies).collect()
}
