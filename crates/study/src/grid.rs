//! The product of a sweep's axes, without the scenarios that come out equal.
//!
//! Keys are settled one after another, and the walk branches at each key that has several values. A key that does not
//! apply on a branch has one value there, null, so it multiplies nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use hustings_inputs::{Context, FileCache};
use hustings_model::ScenarioId;
use hustings_text::{Invalid, require};

use crate::builder::Builder;
use crate::catalog::Catalog;
use crate::keyed::{KeyedScenario, Setting, Settings};
use crate::keys::Key;
use crate::kind::{Kind, NONE};
use crate::parameter::MOST_PARAMETERS;
use crate::source::{Layer, check_size};
use crate::value::Value;

/// A study may reach each of its scenarios this many times over, on average, before it counts as too large.
const VISITS_PER_SCENARIO: usize = 10;

/// What became of one key in one sweep.
#[derive(Default)]
pub struct Use {
    /// The given values that some scenario took, with their files read.
    pub given: BTreeSet<Value>,
    /// The values that it took by default.
    pub defaults: BTreeSet<Value>,
    /// The given values that another key overruled.
    pub overruled: BTreeSet<Value>,
}

pub type Uses = BTreeMap<Key, Use>;

/// A scenario, and the most trials that any sweep asks of it.
pub struct Found {
    pub scenario: KeyedScenario,
    pub trials: u64,
}

/// The scenarios of the sweeps that have been added.
pub struct Grid<'a> {
    catalog: &'a Catalog,
    files: &'a mut FileCache,
    /// Nothing if only the keys' uses are wanted.
    pub found: Option<HashMap<ScenarioId, Found>>,
    visits: usize,
    pub is_of_format_1: bool,
}

/// One sweep that is being walked.
struct Walk<'a> {
    sweep: &'a Layer,
    /// Those of the present branch.
    settings: Settings,
    uses: Uses,
}

/// The trials that a sweep asks for.
pub fn trials_of(sweep: &Layer) -> u64 {
    sweep.get(&Key::Trials).map_or(Key::Trials.default_value(), |given| &given.values[0]).count()
}

impl<'a> Grid<'a> {
    pub fn new(catalog: &'a Catalog, files: &'a mut FileCache) -> Self {
        Self { catalog, files, found: Some(HashMap::new()), visits: 0, is_of_format_1: false }
    }

    /// One that only finds which keys are used. It neither checks nor keeps its scenarios.
    pub fn for_uses(catalog: &'a Catalog, files: &'a mut FileCache) -> Self {
        Self { found: None, ..Self::new(catalog, files) }
    }

    /// Adds the scenarios of each sweep, and says what became of its keys.
    pub fn add(&mut self, sweeps: &[Layer]) -> Result<Vec<Uses>, Invalid> {
        let mut uses = Vec::new();
        for sweep in sweeps {
            let parameters: Vec<_> = sweep.keys().copied().filter(|key| matches!(key, Key::Parameter(_))).collect();
            require!(
                parameters.len() <= MOST_PARAMETERS,
                "the study is past the limit of {MOST_PARAMETERS} parameters; write some into the score as numbers"
            );
            let mut builder = Builder::default();
            builder.parameter_names = parameters.iter().map(|key| key.name()).collect();
            let keys: Vec<_> = Key::of_scenarios().chain(parameters).collect();
            let mut walk = Walk { sweep, settings: Settings::new(), uses: Uses::new() };
            self.branch(&keys, builder, &mut walk)?;
            uses.push(walk.uses);
        }
        Ok(uses)
    }

    /// Settles these keys in every way, given the scenario so far.
    fn branch(&mut self, keys: &[Key], mut builder: Builder, walk: &mut Walk) -> Result<(), Invalid> {
        for (place, &key) in keys.iter().enumerate() {
            let mut settings = self.settings_of(key, &builder, walk)?;
            // The last goes on in this loop, so a key with one value costs no copy of the builder.
            let last = settings.pop().unwrap_or_default();
            for setting in settings {
                let mut copy = builder.clone();
                settle(key, setting, &mut copy, walk);
                self.branch(&keys[place + 1..], copy, walk)?;
            }
            settle(key, last, &mut builder, walk);
        }
        self.visit(builder, walk)
    }

    /// The values that the key takes on this branch. None if it does not apply.
    fn settings_of(&mut self, key: Key, so_far: &Builder, walk: &mut Walk) -> Result<Vec<Setting>, Invalid> {
        let declaration = key.declaration();
        if !key.applies(so_far) {
            return Ok(Vec::new());
        }
        let used = walk.uses.entry(key).or_default();
        let mut given = Vec::new();
        if let Some(axis) = walk.sweep.get(&key) {
            for value in &axis.values {
                given.push(self.look_up(key, value, so_far).map_err(|error| match key.kind() {
                    Kind::File(_) => error,
                    _ => error.at(axis.source.with_key(key)),
                })?);
            }
        }
        if let Some(forced) = (declaration.forced_by)(so_far) {
            let value = self.look_up(key, &forced, so_far)?;
            for given in given {
                if given == value {
                    used.given.insert(given);
                } else {
                    used.overruled.insert(given);
                }
            }
            return Ok(vec![Setting { value, is_chosen: false }]);
        }
        let default = if self.is_of_format_1 && declaration.came_after_format_1 {
            key.first_default().clone()
        } else {
            self.look_up(key, &default_of(key, so_far), so_far)?
        };
        if given.is_empty() {
            if let Some(reason) = (declaration.needed_because)(so_far).filter(|_| !self.is_of_format_1) {
                return Err(Invalid(reason.into()));
            }
            used.defaults.insert(default.clone());
            return Ok(vec![Setting { value: default, is_chosen: false }]);
        }
        let mut meanings = BTreeSet::new();
        given.retain(|value| meanings.insert(key.kind().meaning(value, so_far.nodes())));
        used.given.extend(given.iter().cloned());
        Ok(given.into_iter().map(|value| Setting { is_chosen: value != default, value }).collect())
    }

    /// Turns the name of a rule or a protocol, or the path of a file, into the thing itself.
    fn look_up(&mut self, key: Key, value: &Value, so_far: &Builder) -> Result<Value, Invalid> {
        match (key.kind(), value) {
            (Kind::Rule, Value::Text(name)) => self.catalog.rule(name),
            (Kind::Protocol, Value::Text(name)) => self.catalog.protocol(name),
            (Kind::File(kind), Value::Text(path)) => {
                let context = Context {
                    genesis: so_far.genesis(),
                    wants_round_trips: key == Key::RttMatrix,
                    is_of_format_1: self.is_of_format_1,
                };
                self.files.read(kind, path, context).map(Value::File)
            }
            _ => Ok(value.clone()),
        }
    }

    fn visit(&mut self, builder: Builder, walk: &Walk) -> Result<(), Invalid> {
        self.visits += 1;
        check_size(self.visits / VISITS_PER_SCENARIO)?;
        let Some(all) = &mut self.found else { return Ok(()) };
        let scenario = KeyedScenario::new(builder.finish()?, &walk.settings);
        let found = all.entry(scenario.id()).or_insert_with(|| Found { scenario: scenario.clone(), trials: 0 });
        found.trials = found.trials.max(trials_of(walk.sweep));
        // Of two spellings, such as a pool of 2 and of 20%, the same one is kept whichever comes first.
        if scenario.order(&found.scenario).is_lt() {
            found.scenario = scenario;
        }
        check_size(all.len())
    }
}

fn settle(key: Key, setting: Setting, builder: &mut Builder, walk: &mut Walk) {
    if !setting.value.is_null() && setting.value != NONE {
        key.store(builder, &key.kind().meaning(&setting.value, builder.nodes()));
    }
    walk.settings.set(key, setting);
}

/// What the user's files call for, or else the protocol, or else the key's own default.
fn default_of(key: Key, so_far: &Builder) -> Value {
    let of_protocol = || {
        let (_, text) = so_far.protocol()?.defaults.iter().find(|(name, _)| *name == key.name())?;
        key.kind().parse(text).ok()?.pop()
    };
    (key.declaration().default_from)(so_far).or_else(of_protocol).unwrap_or_else(|| key.default_value().clone())
}
