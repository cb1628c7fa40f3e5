//! Traces of the message simulator, for the tests that replay them into other people's code.
//!
//! `cargo test -p hustings-cross-checks --features others` runs those.

use hustings_model::engine::{Job, Streams, Watcher};
use hustings_model::trace::{Event, EventKind, Transmission};
use hustings_model::{Network, TrialResults};
use hustings_registry::{Draft, Registry};
use hustings_study::{Key, KeyedScenario};

/// The scenario with these keys, written as `nodes=4 loss=0.1`.
pub fn scenario(keys: &str) -> KeyedScenario {
    let mut draft = Draft::default();
    for (key, text) in keys.split_whitespace().filter_map(|word| word.split_once('=')) {
        draft.set(Key::named(key).expect("a key"), text).expect("a value");
    }
    draft.resolve().expect("a scenario").cases.remove(0).scenario
}

/// The events of one trial, in order.
pub struct Trace(pub Vec<Event>);

impl Watcher for Trace {
    fn is_tracing(&self) -> bool {
        true
    }

    fn observe(&mut self, event: Event) {
        self.0.push(event);
    }
}

impl Trace {
    /// Simulates the trial.
    pub fn of(scenario: &KeyedScenario, trial: u64) -> Self {
        let network = Network::of(scenario);
        let job =
            Job { scenario, network: &network, streams: Streams::new(1, scenario.id()), trials: trial..trial + 1 };
        let mut trace = Self(Vec::new());
        let mut results = TrialResults::new(scenario, &network, false);
        Registry::default().simulate(&job, Default::default(), &mut results, &mut trace).expect("nothing stops it");
        trace
    }

    /// Every copy of every message, in the order in which they were sent.
    pub fn copies(&self) -> Vec<&Transmission> {
        let mut copies = Vec::new();
        for event in &self.0 {
            if let EventKind::Message(copy) = &event.kind {
                copies.push(copy);
            }
        }
        copies.sort_by(|a, b| a.sent_ms.total_cmp(&b.sent_ms));
        copies
    }
}
