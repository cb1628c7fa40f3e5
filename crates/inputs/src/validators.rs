//! CometBFT's validators, from a `/validators` reply or a genesis.

use std::collections::HashSet;

use crate::input::Roster;
use hustings_text::number::{counted, grouped};
use hustings_text::spelling::fold_address;
use hustings_text::{Invalid, invalid, require};

use crate::json::{json, member, plain};

pub fn read(text: &str) -> Result<(Roster, String), Invalid> {
    let root = json(text)?;
    let holder =
        ["result", "genesis", "consensus"].iter().fold(&root, |outer, name| member(outer, name).unwrap_or(outer));
    let list = member(holder, "validators").and_then(|list| list.as_array());
    let list = list.ok_or_else(|| invalid!("it has no list of `validators`; give a CometBFT /validators reply or genesis (one from Besu goes under `genesis`)"))?;
    let total = member(holder, "total").and_then(|total| plain(total).parse().ok()).unwrap_or(list.len());
    require!(
        total <= list.len(),
        "it is one page, with {} of {total} validators; ask with per_page=100, and join the pages' lists",
        list.len()
    );
    let (mut roster, mut seen) = (Roster::default(), HashSet::new());
    for (validator, place) in list.iter().zip(1..) {
        let field = |names: &[&str]| {
            names.iter().find_map(|name| member(validator, name)).map(plain).filter(|text| !text.is_empty())
        };
        let address = field(&["address"])
            .ok_or_else(|| invalid!("validator {place} has no address; give the file as the node wrote it"))?;
        require!(seen.insert(fold_address(&address)), "validator {place}: {address} is listed twice; list each once");
        let power = field(&["voting_power", "power"]).and_then(|power| power.parse().ok()).filter(|power| *power > 0);
        roster.stakes.push(
            power.ok_or_else(|| invalid!("validator {place} ({address}) needs a whole voting power above zero"))?,
        );
        let priority = field(&["proposer_priority"]).map_or(Ok(0), |priority| priority.parse());
        roster
            .priorities
            .push(priority.map_err(|_| invalid!("validator {place} ({address}) needs a whole proposer_priority"))?);
        roster.names.push(field(&["name"]).unwrap_or_else(|| address.clone()));
        roster.addresses.push(address);
    }
    if roster.names.iter().collect::<HashSet<_>>().len() < list.len() {
        roster.names.clone_from(&roster.addresses);
    }
    // Ties in priority go to the lowest address.
    let mut order: Vec<_> = (0..list.len()).collect();
    order.sort_by_cached_key(|row| fold_address(&roster.addresses[*row]));
    roster.reorder(&order);
    let power = roster.stakes.iter().fold(0u64, |sum, power| sum.saturating_add(*power));
    let priorities =
        if roster.priorities.iter().any(|priority| *priority != 0) { ", and their priorities" } else { "" };
    Ok((
        roster,
        format!(
            "{} in address order, with a total power of {}{priorities}",
            counted(list.len() as u64, "validator"),
            grouped(power)
        ),
    ))
}
