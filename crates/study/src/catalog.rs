//! The rules and protocols that a study may name.

use hustings_model::{ProtocolInfo, RuleInfo};
use hustings_text::{Invalid, spelling};
use serde::{Deserialize, Serialize};

use crate::value::Value;

/// The place of every added rule or protocol. They follow the built-in ones by name, in whichever program.
const ADDED: u8 = u8::MAX;

/// The rules and protocols that a study may name: those that come with hustings, and those that a program added.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    rules: Vec<Value>,
    protocols: Vec<Value>,
}

/// The added rules and protocols that a run used, as its study file records them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Additions {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    added_rule: Vec<RuleInfo>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    added_protocol: Vec<ProtocolInfo>,
}

impl Additions {
    /// The names of its tables in a study file.
    pub const TABLES: [&str; 2] = ["added_rule", "added_protocol"];

    /// Records the value, if it is an added rule or protocol.
    pub fn record(&mut self, value: &Value) {
        match value {
            Value::Rule(ADDED, rule) if !self.added_rule.contains(rule) => self.added_rule.push(**rule),
            Value::Protocol(ADDED, protocol) if !self.added_protocol.contains(protocol) => {
                self.added_protocol.push(**protocol)
            }
            _ => {}
        }
    }

    /// Records all that the other has.
    pub fn include(&mut self, other: &Self) {
        for rule in &other.added_rule {
            if !self.added_rule.contains(rule) {
                self.added_rule.push(*rule);
            }
        }
        for protocol in &other.added_protocol {
            if !self.added_protocol.contains(protocol) {
                self.added_protocol.push(*protocol);
            }
        }
    }
}

impl Catalog {
    /// Of the built-in ones, in the order of tables.
    pub fn new(
        rules: impl Iterator<Item = &'static RuleInfo>,
        protocols: impl Iterator<Item = &'static ProtocolInfo>,
    ) -> Self {
        let protocols = protocols.zip(1..).map(|(protocol, place)| Value::Protocol(place, protocol));
        Self {
            rules: rules.zip(0..).map(|(rule, place)| Value::Rule(place, rule)).collect(),
            protocols: [Value::Choice(0, "none")].into_iter().chain(protocols).collect(),
        }
    }

    /// Adds a rule, unless one of its name was added before. It takes the place of a built-in one of that name.
    pub fn add_rule(&mut self, rule: &'static RuleInfo) {
        add(&mut self.rules, Value::Rule(ADDED, rule));
    }

    /// The same for a protocol.
    pub fn add_protocol(&mut self, protocol: &'static ProtocolInfo) {
        add(&mut self.protocols, Value::Protocol(ADDED, protocol));
    }

    /// The catalog with what a study file records too, so that a run which another program made can be opened.
    pub(crate) fn with(&self, additions: &Additions) -> Self {
        let mut catalog = self.clone();
        for rule in &additions.added_rule {
            catalog.add_rule(Box::leak(Box::new(*rule)));
        }
        for protocol in &additions.added_protocol {
            catalog.add_protocol(Box::leak(Box::new(*protocol)));
        }
        catalog
    }

    /// The values of `selection`.
    pub fn rule_names(&self) -> Vec<&'static str> {
        self.rules.iter().filter_map(Value::as_name).collect()
    }

    /// The values of `protocol`.
    pub fn protocol_names(&self) -> Vec<&'static str> {
        self.protocols.iter().filter_map(Value::as_name).collect()
    }

    pub(crate) fn rule(&self, name: &str) -> Result<Value, Invalid> {
        find("rule", name, &self.rules)
    }

    pub(crate) fn protocol(&self, name: &str) -> Result<Value, Invalid> {
        find("protocol", name, &self.protocols)
    }
}

fn add(values: &mut Vec<Value>, new: Value) {
    if !values.contains(&new) {
        values.retain(|old| old.as_name() != new.as_name());
        values.push(new);
    }
}

fn find(what: &str, name: &str, values: &[Value]) -> Result<Value, Invalid> {
    // Most names are spelt just as they are declared, and that is quick to check.
    match values.iter().find(|value| value.as_name() == Some(name)) {
        Some(value) => Ok(value.clone()),
        None => spelling::choose(what, name, values.iter().map(|value| (value.to_string(), value.clone()))),
    }
}
