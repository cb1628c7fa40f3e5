//! A CometBFT validator's address, from its public key.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hustings_text::{Invalid, invalid};
use ripemd::Ripemd160;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::json::{member, text_at};

const ADDRESS_BYTES: usize = 20;
const ED25519_BYTES: usize = 32;
const SECP256K1_BYTES: usize = 33;

/// In capital hexadecimal digits, as CometBFT writes it.
pub fn address_of(validator: &Value) -> Result<String, Invalid> {
    let holders = ["pub_key", "pubKey", "consensus_pubkey", "consensusPubkey"];
    let key = holders.iter().find_map(|name| member(validator, name)).unwrap_or(&Value::Null);
    let bytes = text_at(key, &["value", "key"]).and_then(|text| BASE64_STANDARD.decode(text).ok());
    let bytes =
        bytes.ok_or_else(|| invalid!("it has no address and no public key; give the file as the node wrote it"))?;
    let kind = text_at(key, &["type", "@type"]).unwrap_or_default().to_lowercase();
    let hash = Sha256::digest(&bytes);
    match bytes.len() {
        ED25519_BYTES => Ok(hex::encode_upper(&hash[..ADDRESS_BYTES])),
        SECP256K1_BYTES if !kind.contains("eth") => Ok(hex::encode_upper(Ripemd160::digest(hash))),
        _ => Err(invalid!(
            "its key is not Ed25519 or secp256k1, so its address is not known; give the /validators reply"
        )),
    }
}
