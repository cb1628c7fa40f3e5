//! CometBFT's validators, from a `/validators` reply or a genesis.

use std::collections::HashSet;

use hustings_text::number::{counted, grouped};
use hustings_text::spelling::fold_address;
use hustings_text::{Invalid, invalid, require};
use serde_json::Value;

use crate::input::Roster;
use crate::json::{json, member, plain};

/// The objects that may enclose the list of validators, from the outermost.
const WRAPPERS: [&str; 3] = ["result", "genesis", "consensus"];

/// The validators in address order, and a note for the user on what was read.
pub fn read(text: &str) -> Result<(Roster, String), Invalid> {
    let root = json(text)?;
    let mut roster = Roster::default();
    let mut seen = HashSet::new();
    for (validator, place) in find_list(&root)?.iter().zip(1..) {
        let address = field(validator, &["address"])
            .ok_or_else(|| invalid!("validator {place} has no address; give the file as the node wrote it"))?;
        let is_new = seen.insert(fold_address(&address));
        require!(is_new, "validator {place}: {address} is listed twice; list each once");
        let power = field(validator, &["voting_power", "power"])
            .and_then(|power| power.parse().ok())
            .filter(|power| *power > 0)
            .ok_or_else(|| invalid!("validator {place} ({address}) needs a whole voting power above zero"))?;
        let priority = field(validator, &["proposer_priority"])
            .map_or(Ok(0), |priority| priority.parse())
            .map_err(|_| invalid!("validator {place} ({address}) needs a whole proposer_priority"))?;
        roster.stakes.push(power);
        roster.priorities.push(priority);
        roster.names.push(field(validator, &["name"]).unwrap_or_else(|| address.clone()));
        roster.addresses.push(address);
    }
    let distinct_names = roster.names.iter().collect::<HashSet<_>>().len();
    if distinct_names < roster.names.len() {
        roster.names.clone_from(&roster.addresses);
    }
    // Ties in priority go to the lowest address.
    let mut order: Vec<_> = (0..roster.addresses.len()).collect();
    order.sort_by_cached_key(|row| fold_address(&roster.addresses[*row]));
    roster.reorder(&order);
    let note = describe(&roster);
    Ok((roster, note))
}

/// The list of validators, which must be whole and not one page of several.
fn find_list(root: &Value) -> Result<&[Value], Invalid> {
    let mut holder = root;
    for wrapper in WRAPPERS {
        if let Some(inner) = member(holder, wrapper) {
            holder = inner;
        }
    }
    let Some(list) = member(holder, "validators").and_then(Value::as_array) else {
        return Err(invalid!(
            "it has no list of `validators`; give a CometBFT /validators reply or genesis (one from Besu goes under `genesis`)"
        ));
    };
    let total = member(holder, "total").and_then(|total| plain(total).parse().ok()).unwrap_or(list.len());
    require!(
        total <= list.len(),
        "it is one page, with {} of {total} validators; ask with per_page=100, and join the pages' lists",
        list.len()
    );
    Ok(list)
}

/// The text of the first of these members that the validator has, unless it is empty.
fn field(validator: &Value, names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| member(validator, name)).map(plain).filter(|text| !text.is_empty())
}

fn describe(roster: &Roster) -> String {
    let validators = counted(roster.addresses.len() as u64, "validator");
    let power = roster.stakes.iter().fold(0u64, |sum, power| sum.saturating_add(*power));
    let mut note = format!("{validators} in address order, with a total power of {}", grouped(power));
    if roster.priorities.iter().any(|priority| *priority != 0) {
        note += ", and their priorities";
    }
    note
}
