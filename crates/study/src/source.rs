//! The values that were given for a key, and where they were given.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use hustings_model::limits;
use hustings_text::number::grouped;
use hustings_text::{Invalid, require};

use crate::declaration::Topic;
use crate::keys::Key;
use crate::kind::Kind;
use crate::value::Value;

/// Where a key was given.
#[derive(Debug, Clone)]
pub enum Source {
    Flag(Key),
    File { name: String, line: usize },
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(Key::Parameter(name)) => write!(f, "--param {name}"),
            Self::Flag(key) => write!(f, "--{}", key.name().replace('_', "-")),
            Self::File { name, line } => write!(f, "{name}, line {line}"),
        }
    }
}

/// The values given for a key. There is at least one.
#[derive(Debug, Clone)]
pub struct Given {
    pub values: Vec<Value>,
    pub source: Source,
}

/// The keys that one part of a study gives: the top of its file, a sweep, or the flags.
pub type Layer = BTreeMap<Key, Given>;

impl Given {
    /// From one text for each value or range. Paths start from `folder`.
    pub fn read(key: Key, texts: &[&str], folder: &Path, source: Source) -> Result<Self, Invalid> {
        let values = read_values(key, texts, folder).map_err(|error| error.at(source.with_key(key)))?;
        Ok(Self { values, source })
    }
}

impl Source {
    /// The place of a fault in the key's value. A flag names the key already.
    pub fn with_key(&self, key: Key) -> String {
        match self {
            Self::Flag(_) => self.to_string(),
            Self::File { .. } => format!("{self}: {key}"),
        }
    }
}

fn read_values(key: Key, texts: &[&str], folder: &Path) -> Result<Vec<Value>, Invalid> {
    require!(!texts.is_empty(), "the list is empty; give at least one value, or leave the key out");
    let mut values = Vec::new();
    for text in texts {
        if matches!(key.kind(), Kind::File(_)) && !text.is_empty() && !key.kind().is_none(text) {
            values.extend(key.kind().parse(&folder.join(text).to_string_lossy())?);
        } else {
            values.extend(key.kind().parse(text)?);
        }
        check_size(values.len())?;
    }
    require!(
        key.topic() != Topic::Study || values.len() == 1,
        "it takes one value and is never an axis; write a large number as 1000000, 1_000_000 or 1e6"
    );
    values.sort();
    values.dedup();
    Ok(values)
}

/// Refuses a study of too many scenarios.
pub fn check_size(scenarios: usize) -> Result<(), Invalid> {
    require!(
        scenarios <= limits::SCENARIOS,
        "the study is past the limit of {} scenarios; shorten an axis, or split the study",
        grouped(limits::SCENARIOS as u64)
    );
    Ok(())
}
