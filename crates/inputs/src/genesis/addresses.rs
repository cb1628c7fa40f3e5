//! Validators' addresses: where a genesis keeps them, and the order in which they take turns.

use alloy_rlp::{Decodable, Header};
use hustings_text::spelling::fold_address;
use hustings_text::{Invalid, invalid};
use serde_json::Value;
use sha3::{Digest, Keccak256};

use crate::json::{member, plain};

/// The free-form bytes at the start of `extraData`.
const VANITY_BYTES: usize = 32;
/// The signature at the end of Clique's `extraData`.
const SEAL_BYTES: usize = 65;

type Address = [u8; 20];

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
pub fn in_extra_data(root: &Value, protocol: &str) -> Result<Vec<String>, Invalid> {
    let extra_data = member(root, "extraData").map(plain).unwrap_or_default();
    let addresses = decode_extra_data(&extra_data, protocol).ok_or_else(|| {
        invalid!(
            "extraData does not hold validators as {protocol} lays them out; give the file that the chain started from"
        )
    })?;
    Ok(in_order(addresses.iter().map(hex::encode).collect(), protocol))
}

/// Each address once, with `0x` and in small letters, in the order of their turns.
pub fn in_order(addresses: Vec<String>, protocol: &str) -> Vec<String> {
    let mut addresses: Vec<_> = addresses.iter().map(|address| format!("0x{}", fold_address(address))).collect();
    addresses.sort_by_cached_key(|address| turn_key(address, Some(protocol)));
    addresses.dedup();
    addresses
}

/// Whether it is 20 bytes in hexadecimal digits, with or without `0x`.
pub fn is_address(text: &str) -> bool {
    hex::decode(fold_address(text)).is_ok_and(|bytes| bytes.len() == size_of::<Address>())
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
