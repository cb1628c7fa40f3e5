//! An object of settings in a genesis. It remembers which were read, so that the rest can be named.

use std::cell::RefCell;

use hustings_text::{Invalid, invalid, require};
use serde_json::Value;

use super::{Sourced, is_address};
use crate::json::plain;

/// The longest time in seconds that a setting may give.
const MOST_SECONDS: u64 = 1_000_000;

pub struct Section<'a> {
    /// Where it is in the file, such as `config.qbft`.
    pub path: String,
    pub settings: &'a Value,
    used: RefCell<Vec<&'a str>>,
}

impl<'a> Section<'a> {
    pub fn new(path: impl ToString, settings: &'a Value) -> Result<Self, Invalid> {
        let path = path.to_string();
        require!(settings.is_object(), "{path}: `{settings}` is not an object; give the file as the client has it");
        Ok(Self { path, settings, used: RefCell::default() })
    }

    fn entries(&self) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        self.settings.as_object().into_iter().flatten()
    }

    /// A setting, in any letter case, as `read` takes it. `expected` says what that takes.
    fn get<T>(
        &self,
        name: &str,
        expected: &str,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<Sourced<T>>, Invalid> {
        let mut found = self.entries().filter(|(key, _)| key.eq_ignore_ascii_case(name));
        let Some((key, value)) = found.next() else { return Ok(None) };
        let place = format!("{}.{key}", self.path);
        require!(found.next().is_none(), "{place} is given twice; keep one");
        self.used.borrow_mut().push(key);
        let read =
            read(value).ok_or_else(|| invalid!("{place}: `{value}` is not {expected}; correct it, or take it out"))?;
        Ok(Some(Sourced::new(read, format!("from {place}"))))
    }

    /// The section of this name inside it.
    pub fn inner(&self, name: &str) -> Result<Option<Self>, Invalid> {
        let Some(found) = self.get(name, "", Some)?.filter(|found| !found.value.is_null()) else { return Ok(None) };
        Self::new(format!("{}.{name}", self.path), found.value).map(Some)
    }

    /// The sections in the list of this name, in the order of the blocks from which they hold.
    pub fn transitions(&self, name: &str) -> Result<Vec<Self>, Invalid> {
        let Some(list) = self.get(name, "a list", Value::as_array)? else { return Ok(Vec::new()) };
        let mut transitions = Vec::new();
        for (place, settings) in list.value.iter().enumerate() {
            let transition = Self::new(format!("{}.{name}[{place}]", self.path), settings)?;
            let block =
                transition.whole("block")?.ok_or_else(|| invalid!("{} has no `block`; add it", transition.path))?;
            transitions.push((block.value, transition));
        }
        transitions.sort_by_key(|(block, _)| *block);
        Ok(transitions.into_iter().map(|(_, transition)| transition).collect())
    }

    pub fn whole(&self, name: &str) -> Result<Option<Sourced<u64>>, Invalid> {
        self.get(name, "a whole number", whole)
    }

    /// A time that the file gives in whole seconds, in ms.
    pub fn seconds(&self, name: &str) -> Result<Option<Sourced<f64>>, Invalid> {
        let in_ms =
            |value| whole(value).filter(|seconds| *seconds <= MOST_SECONDS).map(|seconds| 1000.0 * seconds as f64);
        self.get(name, "a whole number of seconds up to 1,000,000", in_ms)
    }

    /// The same, where 0 is not allowed.
    pub fn positive_seconds(&self, name: &str) -> Result<Option<Sourced<f64>>, Invalid> {
        let time = self.seconds(name)?;
        require!(time.as_ref().is_none_or(|time| time.value > 0.0), "{}.{name} is 0; give at least 1", self.path);
        Ok(time)
    }

    pub fn milliseconds(&self, name: &str) -> Result<Option<Sourced<f64>>, Invalid> {
        let in_ms = |value| whole(value).filter(|ms| *ms <= 1000 * MOST_SECONDS).map(|ms| ms as f64);
        self.get(name, "a whole number of ms up to 1e9", in_ms)
    }

    pub fn flag(&self, name: &str) -> Result<Option<Sourced<bool>>, Invalid> {
        self.get(name, "true or false", |value| plain(value).to_lowercase().parse().ok())
    }

    /// In small letters. An empty one counts as none.
    pub fn word(&self, name: &str) -> Result<Option<Sourced<String>>, Invalid> {
        let word = self.get(name, "a text", |value| Some(value.as_str()?.to_lowercase()))?;
        Ok(word.filter(|word| !word.value.is_empty()))
    }

    /// Whether it names a contract. GoQuorum writes an address of zeros for none.
    pub fn has_contract(&self) -> Result<bool, Invalid> {
        let address = self.word("validatorcontractaddress")?;
        Ok(address.is_some_and(|address| address.value.contains(|digit| !"0x".contains(digit))))
    }

    /// Nothing if the list is empty, or null as GoQuorum writes that.
    pub fn validators(&self) -> Result<Option<Sourced<Vec<String>>>, Invalid> {
        let address = |entry: &Value| entry.as_str().filter(|text| is_address(text)).map(str::to_owned);
        let read = |value: &Value| {
            if value.is_null() { Some(Vec::new()) } else { value.as_array()?.iter().map(address).collect() }
        };
        Ok(self.get("validators", "a list of addresses", read)?.filter(|list| !list.value.is_empty()))
    }

    /// The places of the settings that were never asked for.
    pub fn unused(&self) -> Vec<String> {
        let used = self.used.borrow();
        self.entries()
            .filter(|(key, _)| !used.contains(&key.as_str()))
            .map(|(key, _)| format!("{}.{key}", self.path))
            .collect()
    }
}

fn whole(value: &Value) -> Option<u64> {
    let text = plain(value);
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.strip_suffix(".0").unwrap_or(&text).parse().ok(),
    }
}
