//! The consensus settings of a Besu or GoQuorum genesis.

use alloy_rlp::{Decodable, Header};
use hustings_text::number::counted;
use hustings_text::spelling::fold_address;
use hustings_text::{Invalid, invalid, require};
use serde_json::Value;
use sha3::{Digest, Keccak256};

use crate::input::Genesis;
use crate::json::{json, member, plain};

/// The free-form bytes at the start of `extraData`.
const VANITY_BYTES: usize = 32;
/// The signature at the end of Clique's `extraData`.
const SEAL_BYTES: usize = 65;
const MAX_SETTING: f64 = 1e6;

type Address = [u8; 20];

/// A section that `config` may have, with the client's defaults for it.
struct SectionKind {
    name: &'static str,
    protocol: &'static str,
    period_seconds: f64,
    /// Zero if the protocol has no view timer.
    timeout_seconds: f64,
}

/// A chain that has migrated keeps its old section beside the new, so the newest comes first.
const SECTION_KINDS: &[SectionKind] = &[
    SectionKind { name: "qbft", protocol: "qbft", period_seconds: 1.0, timeout_seconds: 1.0 },
    SectionKind { name: "ibft2", protocol: "ibft2", period_seconds: 1.0, timeout_seconds: 1.0 },
    SectionKind { name: "ibft", protocol: "ibft1", period_seconds: 5.0, timeout_seconds: 10.0 },
    SectionKind { name: "istanbul", protocol: "ibft1", period_seconds: 5.0, timeout_seconds: 10.0 },
    SectionKind { name: "clique", protocol: "clique", period_seconds: 15.0, timeout_seconds: 0.0 },
];

/// A consensus section of this file's `config`.
struct Section<'a> {
    kind: &'static SectionKind,
    settings: &'a Value,
}

impl Section<'_> {
    fn number(&self, key: &str) -> Result<Option<f64>, Invalid> {
        let Some(text) = member(self.settings, key).map(plain) else { return Ok(None) };
        match text.parse() {
            Ok(number) if (0.0..=MAX_SETTING).contains(&number) => Ok(Some(number)),
            _ => Err(invalid!("config.{}.{key}: `{text}` is not a number from 0 to 1,000,000", self.kind.name)),
        }
    }

    fn block_period_ms(&self) -> Result<f64, Invalid> {
        let seconds = self.number("blockperiodseconds")?.or(self.number("period")?).unwrap_or(self.kind.period_seconds);
        match self.number("xblockperiodmilliseconds")? {
            Some(ms) if ms > 0.0 => Ok(ms),
            _ => Ok(1000.0 * seconds),
        }
    }

    /// Besu spelt it with an x while it was experimental.
    fn empty_block_period_ms(&self) -> Result<Option<f64>, Invalid> {
        let seconds = self.number("emptyblockperiodseconds")?.or(self.number("xemptyblockperiodseconds")?);
        Ok(seconds.filter(|seconds| *seconds > 0.0).map(|seconds| 1000.0 * seconds))
    }

    fn view_timeout_ms(&self) -> Result<Option<f64>, Invalid> {
        let seconds = self.number("requesttimeoutseconds")?.unwrap_or(self.kind.timeout_seconds);
        Ok(if seconds > 0.0 { Some(1000.0 * seconds) } else { None })
    }
}

/// The settings, and a note for the user on what was read and what was left.
pub fn read(text: &str) -> Result<(Genesis, String), Invalid> {
    let root = json(text)?;
    let config = member(&root, "config").ok_or_else(|| {
        invalid!("it has no `config`; give a Besu or GoQuorum genesis (one from CometBFT goes under `roster`)")
    })?;
    let sections: Vec<_> =
        SECTION_KINDS.iter().filter_map(|kind| Some(Section { kind, settings: member(config, kind.name)? })).collect();
    let (section, older_sections) = sections.split_first().ok_or_else(|| {
        invalid!("`config` has no qbft, ibft2, ibft, istanbul or clique section; give the genesis of such a chain")
    })?;
    let SectionKind { name, protocol, .. } = *section.kind;
    require!(
        section.number("policy")?.unwrap_or(0.0) == 0.0,
        "config.{name}.policy asks for a sticky proposer, which is not read from this file; set it to 0 in a copy, and give --selection sticky"
    );
    let block_period_ms = section.block_period_ms()?;
    let view_timeout_ms = section.view_timeout_ms()?;
    let empty_block_period_ms = section.empty_block_period_ms()?;
    let extra_data = member(&root, "extraData").map(plain).unwrap_or_default();
    let validators = validators(&extra_data, protocol)?;
    let is_goquorum = member(config, "isQuorum").is_some_and(|value| plain(value).eq_ignore_ascii_case("true"));

    let mut note =
        format!("{protocol}, {}, block period {block_period_ms} ms", counted(validators.len() as u64, "validator"));
    if let Some(ms) = view_timeout_ms {
        note += &format!(", view timeout {ms} ms");
    }
    if let Some(ms) = empty_block_period_ms {
        note += &format!(", empty-block period {ms} ms (used if load_tps is given)");
    }
    if is_goquorum {
        note += ", from GoQuorum";
    }
    for older in older_sections {
        note += &format!("; the `{}` section, from before the migration, is not used", older.kind.name);
    }
    if member(config, "transitions").is_some() {
        note += "; later `transitions` are not applied";
    }
    if name == "istanbul" && member(section.settings, "ceil2Nby3Block").is_none() {
        note += "; the quorum is taken as 2n/3 rounded up, where this chain uses 2f + 1";
    }
    Ok((Genesis { protocol, validators, block_period_ms, view_timeout_ms, empty_block_period_ms, is_goquorum }, note))
}

/// Validators take turns in the order of this text. GoQuorum's IBFT 1.0 compares addresses as EIP-55 spells them, so
/// there a capital comes before every small letter.
pub fn turn_key(address: &str, protocol: Option<&str>) -> String {
    let address = fold_address(address);
    if protocol != Some("ibft1") {
        return address;
    }
    // EIP-55 writes a letter as a capital where the same hex digit of the address's hash is 8 or more.
    let hash = hex::encode(Keccak256::digest(&address));
    address
        .chars()
        .zip(hash.chars())
        .map(|(digit, bits)| if bits >= '8' { digit.to_ascii_uppercase() } else { digit })
        .collect()
}

/// The addresses in `extraData`, in the order of their turns.
fn validators(extra_data: &str, protocol: &str) -> Result<Vec<String>, Invalid> {
    let addresses = decode_extra_data(extra_data, protocol).ok_or_else(|| {
        invalid!(
            "extraData does not hold validators as {protocol} lays them out; give the file that the chain started from"
        )
    })?;
    let mut addresses: Vec<_> = addresses.iter().map(|address| format!("0x{}", hex::encode(address))).collect();
    addresses.sort_by_cached_key(|address| turn_key(address, Some(protocol)));
    addresses.dedup();
    Ok(addresses)
}

/// Clique writes the vanity, the addresses end to end, and a seal. The BFT protocols write an RLP list that holds a
/// list of addresses, with the vanity either as its first item or as plain bytes before it.
fn decode_extra_data(extra_data: &str, protocol: &str) -> Option<Vec<Address>> {
    let bytes = hex::decode(extra_data.trim_start_matches("0x")).ok()?;
    let after_vanity = bytes.get(VANITY_BYTES..)?;
    if protocol == "clique" {
        let seal_start = after_vanity.len().checked_sub(SEAL_BYTES)?;
        let (addresses, left_over) = after_vanity[..seal_start].as_chunks();
        return left_over.is_empty().then(|| addresses.to_vec());
    }
    decode_with_vanity_inside(&bytes).or_else(|| decode_after_vanity(after_vanity))
}

fn decode_with_vanity_inside(mut bytes: &[u8]) -> Option<Vec<Address>> {
    let mut items = Header::decode_bytes(&mut bytes, true).ok()?;
    let _vanity = Header::decode_bytes(&mut items, false).ok()?;
    Vec::decode(&mut items).ok()
}

fn decode_after_vanity(mut bytes: &[u8]) -> Option<Vec<Address>> {
    let mut items = Header::decode_bytes(&mut bytes, true).ok()?;
    Vec::decode(&mut items).ok()
}
