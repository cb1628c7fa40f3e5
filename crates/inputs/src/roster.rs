//! A row per node.

use std::collections::HashMap;

use crate::input::{Genesis, Roster};
use hustings_model::{Role, limits};
use hustings_text::number::{self, Exact, counted, grouped};
use hustings_text::spelling::{choose, fold_address};
use hustings_text::{Invalid, invalid, require};
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive};

use crate::sheet::{Sheet, cell, refuse_total};

const NAME: &[&str] = &["name", "validator", "moniker", "address", "node"];
const STAKE: &[&str] = &["stake", "voting_power", "power"];
const OTHERS: &[&str] = &["mean_ms", "sigma_ratio", "region", "role"];

pub fn read(text: &str, genesis: Option<&Genesis>) -> Result<(Roster, String), Invalid> {
    let (mut roster, note) =
        if text.trim_start().starts_with('{') { crate::validators::read(text)? } else { table(text)? };
    require!(!roster.names.is_empty(), "it lists no nodes; give a row for each");
    require!(roster.names.len() as u64 <= limits::NODES, "it is past the limit of {} nodes", grouped(limits::NODES));
    let total = roster.stakes.iter().map(|stake| u128::from(*stake)).sum::<u128>();
    require!(
        total <= limits::TOTAL_STAKE.into(),
        "the stakes add up past the limit of {}; divide them all by the same number",
        grouped(limits::TOTAL_STAKE)
    );
    let Some(genesis) = genesis.filter(|genesis| !genesis.validators.is_empty()) else { return Ok((roster, note)) };
    let order = join(&roster, genesis)?;
    roster.reorder(&order);
    Ok((roster, format!("{note}, in the genesis's order")))
}

fn table(text: &str) -> Result<(Roster, String), Invalid> {
    let sheet = Sheet::new(text);
    let header = sheet.header(NAME)?.ok_or_else(|| {
        invalid!("no header has a `name` column; start with one such as name,mean_ms,stake,region,role")
    })?;
    let (known, mut ignored) = ([NAME, STAKE, OTHERS].concat(), Vec::new());
    for (column, name) in header.names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        require!(!header.names[..column].contains(name), "the header has two columns called `{name}`; keep one");
        if !known.contains(&name.as_str()) {
            let near = known
                .iter()
                .find(|other| strsim::jaro_winkler(other, name) > 0.87 && header.column(&[other]).is_none());
            require!(
                near.is_none(),
                "unknown column `{name}`; did you mean `{}`? Rename it, or take it out",
                near.unwrap_or(&"")
            );
            ignored.push(name.as_str());
        }
    }
    let (mut roster, mut stakes, mut seen) = (Roster::default(), Vec::new(), HashMap::new());
    let columns =
        [NAME, &["address"], &["mean_ms"], &["sigma_ratio"], STAKE, &["region"]].map(|names| header.column(names));
    sheet.each_record(&header, |row| {
        for column in columns.into_iter().flatten() {
            require!(!cell(row, column).is_empty(), "{} is empty; fill it in", header.names[column]);
        }
        let [name, address, mean_ms, sigma_ratio, stake, region] =
            columns.map(|column| column.map(|column| cell(row, column)));
        for (kind, name) in [name, address].into_iter().enumerate().filter_map(|(kind, name)| Some((kind, name?))) {
            if let Some(first) = seen.insert((kind, fold_address(name)), row.clone()) {
                return Err(invalid!("`{name}` is also on line {}; list each node once", sheet.line_of(&first)));
            }
        }
        let real = |name: &str, bounds: limits::Bounds, text: &str| {
            let number = number::parse(&sheet.decimal(text)?).map_err(|error| error.at(name))?;
            bounds.check(number.to_f64().unwrap_or(f64::NAN), text).map_err(|error| error.at(name))
        };
        roster.names.extend(name.map(str::to_owned));
        roster.addresses.extend(address.map(str::to_owned));
        roster.mean_ms.extend(mean_ms.map(|text| real("mean_ms", limits::POSITIVE_MS, text)).transpose()?);
        roster.sigma_ratio.extend(sigma_ratio.map(|text| real("sigma_ratio", limits::SIGMA_RATIO, text)).transpose()?);
        roster.regions.extend(region.map(str::to_owned));
        if let Some(text) = stake {
            stakes.push(number::parse(&sheet.decimal(text)?).map_err(|error| error.at("stake"))?);
            require!(
                stakes.last().is_some_and(Exact::is_positive),
                "stake: `{text}` is not above zero; take out a node that has no stake"
            );
        }
        if let Some(text) = header.column(&["role"]).map(|column| cell(row, column)) {
            let roles = [("honest", Role::Honest), ("crashed", Role::Crashed), ("byzantine", Role::Byzantine)];
            roster.roles.push(if text.is_empty() { Role::Honest } else { choose("role", text, roles)? });
        }
        require!(
            roster.names.len() as u64 <= limits::NODES,
            "this is past the limit of {} nodes",
            grouped(limits::NODES)
        );
        Ok(())
    })?;
    refuse_total(&roster.names)?;
    // A column that gives no node a fault leaves `crashed` and `byzantine` free.
    if roster.roles.iter().all(|role| *role == Role::Honest) {
        roster.roles.clear();
    }
    roster.stakes = whole_stakes(&stakes)?;
    let left = if ignored.is_empty() { String::new() } else { format!("; columns not used: {}", ignored.join(", ")) };
    let note = format!("{}{left}", counted(roster.names.len() as u64, "node"));
    Ok((roster, note))
}

/// Stakes in the same proportions, as whole numbers. Those that fit as they are stay as they are.
fn whole_stakes(stakes: &[Exact]) -> Result<Vec<u64>, Invalid> {
    let too_fine = || invalid!("the stakes have too many digits to be compared exactly; round them to twelve or fewer");
    let mut unit = Exact::from_integer(1.into());
    for stake in stakes {
        unit = Exact::new(1.into(), unit.denom().lcm(stake.denom()));
        unit.denom().to_u128().ok_or_else(too_fine)?;
    }
    if (stakes.iter().sum::<Exact>() / &unit).to_integer() > limits::TOTAL_STAKE.into() {
        unit = &unit * stakes.iter().fold(0.into(), |divisor, stake| (stake / &unit).to_integer().gcd(&divisor));
    }
    stakes.iter().map(|stake| (stake / &unit).to_integer().to_u64().ok_or_else(too_fine)).collect()
}

/// The roster's row for each of the genesis's validators.
fn join(roster: &Roster, genesis: &Genesis) -> Result<Vec<usize>, Invalid> {
    let addresses = if roster.addresses.is_empty() { &roster.names } else { &roster.addresses };
    let mut rows: HashMap<_, _> = addresses.iter().map(|address| fold_address(address)).zip(0..).collect();
    let find = |validator: &String| {
        rows.remove(&fold_address(validator)).ok_or_else(|| invalid!("the genesis's validator {validator} has no row; add one, with that as its name or in an `address` column"))
    };
    let order = genesis.validators.iter().map(find).collect::<Result<_, _>>()?;
    match rows.into_values().min() {
        Some(extra) => Err(invalid!("`{}` is not a validator in the genesis; take out its row", addresses[extra])),
        None => Ok(order),
    }
}
