//! A chain's validators, from its client's own reply or genesis.

mod keys;
mod pages;

use std::collections::HashSet;

use hustings_model::limits;
use hustings_text::number::{counted, grouped};
use hustings_text::spelling::fold_address;
use hustings_text::{Invalid, invalid, require};
use serde_json::Value;

use self::pages::Pages;
use crate::genesis::{Sourced, is_address};
use crate::input::{Context, Roster};
use crate::json::{member, text_at};

/// The tokens in one unit of power: the Cosmos SDK's default, and that of chains whose coin has 18 decimals.
const POWER_REDUCTIONS: [u128; 2] = [1_000_000, 1_000_000_000_000_000_000];

struct Validator {
    name: Option<String>,
    address: String,
    /// Its power, or its tokens.
    weight: u128,
    priority: Option<i64>,
}

/// The validators in address order, and a note for the user on what was read.
pub fn read(text: &str, context: Context) -> Result<(Roster, String), Invalid> {
    let pages = Pages::read(text, context)?;
    let mut validators = Vec::new();
    let mut seen = HashSet::new();
    for (entry, place) in pages.entries.iter().zip(1..).filter(|(entry, _)| is_active(entry)) {
        let validator = read_one(entry, context).map_err(|error| error.at(format!("validator {place}")))?;
        let is_new = seen.insert(fold_address(&validator.address));
        require!(is_new, "validator {place}: {} is listed twice; list each once", validator.address);
        validators.push(validator);
    }
    let is_from_ethereum = pages.entries.iter().all(Value::is_string);
    let has_tokens = pages.entries.iter().any(|entry| power_of(entry).is_none()) && !is_from_ethereum;
    let mut remarks = Vec::new();
    if has_tokens {
        remarks.push(format!(
            "a unit of power is {} tokens",
            grouped(tokens_to_power(&mut validators, pages.most_active))
        ));
    }
    if validators.len() < pages.entries.len() {
        remarks.push(format!("left out as not bonded: {}", pages.entries.len() - validators.len()));
    }

    // Ties in priority go to the lowest address.
    validators.sort_by_cached_key(|validator| fold_address(&validator.address));
    let mut roster = roster_of(&validators, is_from_ethereum);
    if !is_from_ethereum {
        let has_priorities = validators.iter().any(|validator| validator.priority.is_some());
        roster.priorities_at = pages.height.filter(|_| has_priorities);
        roster.timeout_commit_ms = Some(if has_tokens || pages.is_from_cosmos_sdk {
            Sourced { value: 5000.0, source: "the Cosmos SDK's default timeout_commit".into() }
        } else {
            Sourced { value: 1000.0, source: "CometBFT's default timeout_commit".into() }
        });
        let power = roster.stakes.iter().fold(0u64, |sum, power| sum.saturating_add(*power));
        let priorities = if has_priorities { " and their priorities" } else { "" };
        remarks.insert(0, format!("with a total power of {}{priorities}", grouped(power)));
    }
    remarks.insert(0, format!("{} in address order", counted(validators.len() as u64, "validator")));
    Ok((roster, remarks.join(", ")))
}

/// The staking module also lists those that have no vote.
fn is_active(entry: &Value) -> bool {
    let is_bonded =
        text_at(entry, &["status"]).is_none_or(|status| ["BOND_STATUS_BONDED", "3"].contains(&status.as_str()));
    is_bonded && member(entry, "jailed") != Some(&Value::Bool(true))
}

fn power_of(entry: &Value) -> Option<String> {
    text_at(entry, &["voting_power", "votingPower", "power"])
}

fn read_one(entry: &Value, context: Context) -> Result<Validator, Invalid> {
    if let Some(address) = entry.as_str() {
        require!(is_address(address), "`{address}` is not an address; give the reply as the node wrote it");
        return Ok(Validator { name: None, address: address.to_owned(), weight: 1, priority: None });
    }
    let mut name = text_at(entry, &["name", "description.moniker"]);
    let address = match (text_at(entry, &["address"]), keys::address_of(entry)) {
        // The Cosmos SDK spells addresses in bech32, which does not sort as their bytes do.
        (Some(written), Ok(derived)) if !is_address(&written) && !context.is_of_format_1 => {
            name.get_or_insert(written);
            derived
        }
        (Some(written), _) => written,
        (None, derived) => derived?,
    };
    let weight = power_of(entry).or_else(|| text_at(entry, &["tokens", "value.amount"]));
    let weight = weight.and_then(|weight| weight.parse().ok()).filter(|weight| *weight > 0);
    let priority = text_at(entry, &["proposer_priority", "proposerPriority"]).map(|priority| priority.parse());
    Ok(Validator {
        weight: weight.ok_or_else(|| invalid!("{address} needs a whole voting power above zero"))?,
        priority: priority.transpose().map_err(|_| invalid!("{address} needs a whole proposer_priority"))?,
        name,
        address,
    })
}

/// Keeps those that would have a vote, and returns the tokens in a unit of power.
fn tokens_to_power(validators: &mut Vec<Validator>, most_active: Option<usize>) -> u64 {
    let total = validators.iter().fold(0u128, |sum, validator| sum.saturating_add(validator.weight));
    let [usual, large] = POWER_REDUCTIONS;
    let reduction = if total / usual > limits::TOTAL_STAKE.into() { large } else { usual };
    for validator in &mut *validators {
        validator.weight /= reduction;
    }
    validators.retain(|validator| validator.weight > 0);
    validators.sort_by_key(|validator| std::cmp::Reverse(validator.weight));
    validators.truncate(most_active.unwrap_or(usize::MAX));
    reduction as u64
}

/// They go by their names if those all differ, and else by their addresses.
fn roster_of(validators: &[Validator], has_equal_votes: bool) -> Roster {
    let mut roster = Roster::default();
    for validator in validators {
        roster.names.push(validator.name.clone().unwrap_or_else(|| validator.address.clone()));
        roster.addresses.push(validator.address.clone());
        if !has_equal_votes {
            roster.stakes.push(u64::try_from(validator.weight).unwrap_or(u64::MAX));
            roster.priorities.push(validator.priority.unwrap_or(0));
        }
    }
    if roster.names.iter().collect::<HashSet<_>>().len() < roster.names.len() {
        roster.names.clone_from(&roster.addresses);
    }
    roster
}
