//! A scenario together with the value of each key, which is how tables show it and how it gets its id.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use hustings_model::{Meaning, PerNode, Scenario, ScenarioId};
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

/// The setting of every key in one scenario.
#[derive(Debug, Clone)]
pub struct Settings {
    /// In the order of [`Key::ALL`].
    declared: Vec<Setting>,
    /// Those that apply.
    parameters: BTreeMap<Key, Setting>,
}

impl Settings {
    /// With no key applying.
    pub fn new() -> Self {
        Self { declared: vec![Setting::default(); Key::ALL.len()], parameters: BTreeMap::new() }
    }

    pub fn set(&mut self, key: Key, setting: Setting) {
        if let Some(place) = key.place() {
            self.declared[place] = setting;
        } else if setting.value.is_null() {
            self.parameters.remove(&key);
        } else {
            self.parameters.insert(key, setting);
        }
    }

    fn of(&self, key: Key) -> &Setting {
        static UNSET: Setting = Setting { value: Value::Null, is_chosen: false };
        match key.place() {
            Some(place) => &self.declared[place],
            None => self.parameters.get(&key).unwrap_or(&UNSET),
        }
    }

    fn values(&self) -> impl Iterator<Item = &Value> {
        self.declared.iter().chain(self.parameters.values()).map(|setting| &setting.value)
    }
}

/// One point of a study's grid: a [`Scenario`], and the value that each key has in it. It is cheap to clone.
#[derive(Debug, Clone)]
pub struct KeyedScenario {
    scenario: Arc<Scenario>,
    settings: Arc<Settings>,
    id: ScenarioId,
}

impl Deref for KeyedScenario {
    type Target = Scenario;

    fn deref(&self) -> &Scenario {
        &self.scenario
    }
}

impl KeyedScenario {
    pub(crate) fn new(scenario: Scenario, settings: &Settings) -> Self {
        let mut keyed = Self { scenario: Arc::new(scenario), settings: Arc::new(settings.clone()), id: ScenarioId(0) };
        keyed.id = keyed.identify();
        keyed
    }

    /// A hash of what it means. It is the same in every study and every release.
    pub fn id(&self) -> ScenarioId {
        self.id
    }

    /// The key's value as the user gave it, so a share stays a share. It is null if the key does not apply.
    pub fn get(&self, key: Key) -> &Value {
        &self.settings.of(key).value
    }

    /// The whole number of a key, such as the nodes that `crashed` comes to. It is 0 if the key does not apply.
    pub fn count(&self, key: Key) -> u64 {
        self.meaning(key, self.get(key)).count()
    }

    /// Whether the key stands at this level, however either was spelt. A pool of 2 among 10 nodes is at 20%.
    pub fn is_at(&self, key: Key, level: &Value) -> bool {
        self.get(key) == level || self.meaning(key, self.get(key)) == self.meaning(key, level)
    }

    /// What a value of the key comes to in this scenario: a share of the nodes becomes a count.
    pub fn meaning(&self, key: Key, value: &Value) -> Value {
        key.kind().meaning(value, self.nodes() as u64)
    }

    /// The given keys as `nodes=10 pool=20%`, without those that do not apply.
    pub fn describe(&self, keys: &[Key]) -> String {
        let applying = keys.iter().filter(|key| !self.get(**key).is_null());
        applying.map(|key| format!("{key}={}", self.get(*key))).collect::<Vec<_>>().join(" ")
    }

    /// The order of scenarios in tables: by the first key on which they differ.
    pub(crate) fn order(&self, other: &Self) -> Ordering {
        self.settings.values().cmp(other.settings.values())
    }

    /// Hashes `key=meaning` for each key that is not at the default it was released with.
    ///
    /// So an id outlives the addition of a key, and a change to a default. Nothing here may ever change.
    fn identify(&self) -> ScenarioId {
        let mut words = Vec::new();
        for key in keys_of([self]).into_iter().filter(|key| *key != Key::RoundsPerNode) {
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
            (_, Value::Formula(formula)) => format!("{} {:016x}", formula.canonical(), self.hash_of_columns_in_score()),
            (_, Value::Real(real)) => format!("{:016x}", real.to_bits()),
            (Key::Crashed, Value::Text(_)) => format!("{:?}", self.faults.crashed.named.as_deref().unwrap_or_default()),
            (Key::Byzantine, Value::Text(_)) => {
                format!("{:?}", self.faults.byzantine.named.as_deref().unwrap_or_default())
            }
            _ => meaning.to_string(),
        }
    }

    /// A roster's own hash leaves out the columns that only a score can use.
    fn hash_of_columns_in_score(&self) -> u64 {
        let mut bytes = Vec::new();
        for meaning in self.election.score.iter().flat_map(|score| &score.meanings) {
            if let Meaning::Fixed(PerNode::Each(values)) = meaning {
                bytes.extend(values.iter().flat_map(|value| value.to_le_bytes()));
            }
        }
        xxh3_64(&bytes)
    }
}

/// The keys that make up a scenario, and then the parameters that any of these has.
pub fn keys_of<'a>(scenarios: impl IntoIterator<Item = &'a KeyedScenario>) -> Vec<Key> {
    let parameters: BTreeSet<_> =
        scenarios.into_iter().flat_map(|scenario| scenario.settings.parameters.keys()).collect();
    Key::of_scenarios().chain(parameters.into_iter().copied()).collect()
}

/// The keys on which these scenarios differ, without those that only follow from others.
pub fn axes_of<'a>(scenarios: impl Iterator<Item = &'a KeyedScenario> + Clone) -> Vec<Key> {
    let is_axis = |key: &Key| {
        let all = scenarios.clone().map(|scenario| scenario.settings.of(*key));
        let mut applying = all.filter(|setting| !setting.value.is_null());
        let Some(first) = applying.clone().next() else { return false };
        applying.clone().any(|setting| setting.value != first.value) && applying.any(|setting| setting.is_chosen)
    };
    keys_of(scenarios.clone()).into_iter().filter(is_axis).collect()
}
