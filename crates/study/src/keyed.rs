//! A scenario together with the value of each key, which is how tables show it and how it gets its id.

use std::cmp::Ordering;
use std::ops::Deref;
use std::sync::Arc;

use hustings_model::{Scenario, ScenarioId};
use xxhash_rust::xxh3::xxh3_64;

use crate::keys::Key;
use crate::value::Value;

/// One key's part in a scenario.
#[derive(Debug, Clone, Default)]
pub struct Setting {
    pub value: Value,
    /// Whether the user chose it, and it does not just follow from the other keys.
    pub is_chosen: bool,
}

/// One point of a study's grid: a [`Scenario`], and the value that each key has in it. It is cheap to clone.
#[derive(Debug, Clone)]
pub struct KeyedScenario {
    scenario: Arc<Scenario>,
    /// By key.
    settings: Arc<[Setting]>,
    id: ScenarioId,
}

impl Deref for KeyedScenario {
    type Target = Scenario;

    fn deref(&self) -> &Scenario {
        &self.scenario
    }
}

impl KeyedScenario {
    pub(crate) fn new(scenario: Scenario, settings: &[Setting]) -> Self {
        let mut keyed = Self { scenario: Arc::new(scenario), settings: settings.into(), id: ScenarioId(0) };
        keyed.id = keyed.identify();
        keyed
    }

    /// A hash of what it means. It is the same in every study and every release.
    pub fn id(&self) -> ScenarioId {
        self.id
    }

    /// The key's value as the user gave it, so a share stays a share. It is null if the key does not apply.
    pub fn get(&self, key: Key) -> &Value {
        &self.settings[key as usize].value
    }

    /// The whole number of a key, such as the nodes that `crashed` comes to. It is 0 if the key does not apply.
    pub fn count(&self, key: Key) -> u64 {
        self.meaning(key, self.get(key)).count()
    }

    /// Whether the key stands at this level, however either was spelt. A pool of 2 among 10 nodes is at 20%.
    pub fn is_at(&self, key: Key, level: &Value) -> bool {
        self.get(key) == level || self.meaning(key, self.get(key)) == self.meaning(key, level)
    }

    fn meaning(&self, key: Key, value: &Value) -> Value {
        key.kind().meaning(value, self.nodes() as u64)
    }

    /// The given keys as `nodes=10 pool=20%`, without those that do not apply.
    pub fn describe(&self, keys: &[Key]) -> String {
        let applying = keys.iter().filter(|key| !self.get(**key).is_null());
        applying.map(|key| format!("{key}={}", self.get(*key))).collect::<Vec<_>>().join(" ")
    }

    /// The order of scenarios in tables: by the first key on which they differ.
    pub(crate) fn order(&self, other: &Self) -> Ordering {
        self.settings.iter().map(|setting| &setting.value).cmp(other.settings.iter().map(|setting| &setting.value))
    }

    /// Hashes `key=meaning` for each key that is not at the default it was released with.
    ///
    /// So an id outlives the addition of a key, and a change to a default. Nothing here may ever change.
    fn identify(&self) -> ScenarioId {
        let mut words = Vec::new();
        for key in Key::of_scenarios().filter(|key| *key != Key::RoundsPerNode) {
            let meaning = self.meaning(key, self.get(key));
            let is_first_default = match meaning.as_name() {
                Some(name) => name == key.declaration().first_default,
                None => meaning == *key.first_default(),
            };
            if !meaning.is_null() && !is_first_default {
                words.push(format!("{key}={}", self.spell_for_id(key, &meaning)));
            }
        }
        words.sort();
        ScenarioId(xxh3_64(words.join(" ").as_bytes()))
    }

    fn spell_for_id(&self, key: Key, meaning: &Value) -> String {
        match (key, meaning) {
            (_, Value::File(input)) => format!("{:016x}", input.digest),
            (_, Value::Real(real)) => format!("{:016x}", real.to_bits()),
            (Key::Crashed, Value::Text(_)) => format!("{:?}", self.faults.crashed.named.as_deref().unwrap_or_default()),
            (Key::Byzantine, Value::Text(_)) => {
                format!("{:?}", self.faults.byzantine.named.as_deref().unwrap_or_default())
            }
            _ => meaning.to_string(),
        }
    }
}

/// The keys on which these scenarios differ, without those that only follow from others.
pub fn axes_of<'a>(scenarios: impl Iterator<Item = &'a KeyedScenario> + Clone) -> Vec<Key> {
    let is_axis = |key: &Key| {
        let all = scenarios.clone().map(|scenario| &scenario.settings[*key as usize]);
        let mut applying = all.filter(|setting| !setting.value.is_null());
        let Some(first) = applying.clone().next() else { return false };
        applying.clone().any(|setting| setting.value != first.value) && applying.any(|setting| setting.is_chosen)
    };
    Key::of_scenarios().filter(is_axis).collect()
}
