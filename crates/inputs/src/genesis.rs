//! The consensus settings of a Besu or GoQuorum genesis.

use crate::input::Genesis;
use alloy_rlp::{Decodable, Header};
use hustings_text::number::counted;
use hustings_text::spelling::fold_address;
use hustings_text::{Invalid, invalid, require};
use sha3::{Digest, Keccak256};

use crate::json::{json, member, plain};

const VANITY: usize = 32;
const SEAL: usize = 65;

/// Each section of `config`, with the client's default period and timeout in seconds. A chain that has migrated
/// keeps its old section beside the new, so the newest comes first.
const SECTIONS: [(&str, &str, f64, f64); 5] = [
    ("qbft", "qbft", 1.0, 1.0),
    ("ibft2", "ibft2", 1.0, 1.0),
    ("ibft", "ibft1", 5.0, 10.0),
    ("istanbul", "ibft1", 5.0, 10.0),
    ("clique", "clique", 15.0, 0.0),
];

pub fn read(text: &str) -> Result<(Genesis, String), Invalid> {
    let root = json(text)?;
    let config = member(&root, "config").ok_or_else(|| {
        invalid!("it has no `config`; give a Besu or GoQuorum genesis (one from CometBFT goes under `roster`)")
    })?;
    let mut present = SECTIONS.iter().filter_map(|section| Some((section, member(config, section.0)?)));
    let (&(name, protocol, period, timeout), section) = present.next().ok_or_else(|| {
        invalid!("`config` has no qbft, ibft2, ibft, istanbul or clique section; give the genesis of such a chain")
    })?;
    let setting = |key: &str| {
        let value = member(section, key).map(plain);
        let number = |text: &String| {
            text.parse()
                .ok()
                .filter(|number| (0.0..=1e6).contains(number))
                .ok_or_else(|| invalid!("config.{name}.{key}: `{text}` is not a number from 0 to 1,000,000"))
        };
        value.as_ref().map(number).transpose()
    };
    require!(
        setting("policy")?.unwrap_or(0.0) == 0.0,
        "config.{name}.policy asks for a sticky proposer, which is not modelled; set it to 0 in a copy to see the chain under rotation"
    );
    let period = setting("blockperiodseconds")?.or(setting("period")?).unwrap_or(period);
    let block_period_ms = setting("xblockperiodmilliseconds")?.filter(|ms| *ms > 0.0).unwrap_or(1000.0 * period);
    let view_timeout_ms = Some(1000.0 * setting("requesttimeoutseconds")?.unwrap_or(timeout)).filter(|ms| *ms > 0.0);
    let validators = validators(&member(&root, "extraData").map(plain).unwrap_or_default(), protocol)?;

    let mut note =
        format!("{}, {}, block period {block_period_ms} ms", protocol, counted(validators.len() as u64, "validator"));
    note.extend(view_timeout_ms.map(|ms| format!(", view timeout {ms} ms")));
    note.extend(
        present.map(|(older, _)| format!("; the `{}` section, from before the migration, is not used", older.0)),
    );
    note.extend(member(config, "transitions").map(|_| "; later `transitions` are not applied"));
    if name == "istanbul" && member(section, "ceil2Nby3Block").is_none() {
        note += "; the quorum is taken as 2n/3 rounded up, where this chain uses 2f + 1";
    }
    Ok((Genesis { protocol, validators, block_period_ms, view_timeout_ms }, note))
}

/// Validators take turns in the order of this text. GoQuorum's IBFT 1.0 compares addresses as EIP-55 spells them, so
/// there a capital comes before every small letter.
pub fn turn_key(address: &str, protocol: Option<&str>) -> String {
    let address = fold_address(address);
    if protocol != Some("ibft1") {
        return address;
    }
    let hash = hex::encode(Keccak256::digest(&address));
    address
        .chars()
        .zip(hash.chars())
        .map(|(digit, bits)| if bits >= '8' { digit.to_ascii_uppercase() } else { digit })
        .collect()
}

/// The addresses in `extraData`, in the order of their turns.
fn validators(extra_data: &str, protocol: &str) -> Result<Vec<String>, Invalid> {
    let misshapen = || {
        invalid!(
            "extraData does not hold validators as {} lays them out; give the file that the chain started from",
            protocol
        )
    };
    let bytes = hex::decode(extra_data.trim_start_matches("0x")).map_err(|_| misshapen())?;
    let after_vanity = bytes.get(VANITY..).ok_or_else(misshapen)?;
    let in_list = |mut bytes: &[u8], has_vanity: bool| {
        let mut list = Header::decode_bytes(&mut bytes, true).ok()?;
        if has_vanity {
            Header::decode_bytes(&mut list, false).ok()?;
        }
        Vec::<[u8; 20]>::decode(&mut list).ok()
    };
    let addresses = match protocol {
        "clique" => after_vanity
            .len()
            .checked_sub(SEAL)
            .map(|end| after_vanity[..end].as_chunks())
            .filter(|(_, rest)| rest.is_empty())
            .map(|(addresses, _)| addresses.to_vec()),
        _ => in_list(&bytes, true).or_else(|| in_list(after_vanity, false)),
    };
    let mut addresses: Vec<_> =
        addresses.ok_or_else(misshapen)?.iter().map(|address| format!("0x{}", hex::encode(address))).collect();
    addresses.sort_by_cached_key(|address| turn_key(address, Some(protocol)));
    addresses.dedup();
    Ok(addresses)
}
