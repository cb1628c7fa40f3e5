//! Blocks or counts as JSON: a client's replies one after another, or an export with an object on each line.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hustings_text::{Invalid, invalid};
use serde_json::Value;

use super::Reader;
use super::columns::Columns;
use crate::json::{documents, member, plain, result_of};
use crate::sheet::Sheet;

/// What a reply may keep its blocks in, and a block its header.
const HOLDERS: [&str; 6] = ["block_metas", "blocks", "block", "header", "items", "data"];
/// The length of an address of 20 bytes in base64.
const BASE64_ADDRESS: usize = 28;

/// Only one reply is in memory at a time.
pub fn read(text: &str) -> Result<Reader, Invalid> {
    let mut reader = None;
    for (document, number) in documents(text).zip(1..) {
        add_all(&document?, &mut reader).map_err(|error| error.at(format!("reply {number}")))?;
    }
    reader.ok_or_else(|| invalid!("it holds no blocks; give the replies that hold them"))
}

fn add_all(value: &Value, reader: &mut Option<Reader>) -> Result<(), Invalid> {
    let value = result_of(value)?;
    if let Some(list) = value.as_array() {
        return list.iter().try_for_each(|entry| add_all(entry, reader));
    }
    if let Some(inner) =
        HOLDERS.iter().filter_map(|name| value.get(name)).find(|inner| inner.is_array() || inner.is_object())
    {
        return add_all(inner, reader);
    }
    // ethereum-etl's stream has transactions and logs among its blocks.
    if member(value, "type").is_some_and(|kind| kind != "block") && member(value, "miner").is_none() {
        return Ok(());
    }
    let record = value
        .as_object()
        .ok_or_else(|| invalid!("`{value}` is not a block; give the replies as the node wrote them"))?;
    let reader = match reader {
        Some(reader) => reader,
        None => reader.insert(Reader::new(Columns::of(record.keys().cloned().collect())?)),
    };
    let mut texts = Vec::new();
    for (_, column) in reader.columns.used() {
        let name = &reader.columns.names[column];
        let value = record.get(name).ok_or_else(|| invalid!("a block lacks `{name}`; give blocks of one shape"))?;
        // Blockscout gives an account as an object.
        let text = plain(value.get("hash").unwrap_or(value));
        texts.push((column, if name == "proposer_address" { in_hex(text) } else { text }));
    }
    let text_in = |wanted: usize| texts.iter().find(|(column, _)| *column == wanted).map_or("", |(_, text)| text);
    reader.add(&Sheet::separated("", b','), text_in)
}

/// The Cosmos SDK's gateway writes an address in base64.
fn in_hex(address: String) -> String {
    if address.len() != BASE64_ADDRESS {
        return address;
    }
    BASE64_STANDARD.decode(&address).map_or(address, hex::encode_upper)
}
