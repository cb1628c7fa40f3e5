//! JSON as clients write it.

use hustings_text::{Invalid, invalid};

pub fn json(text: &str) -> Result<serde_json::Value, Invalid> {
    serde_json::from_str(text)
        .map_err(|error| invalid!("this is not JSON: {error}; give the file as the client has it"))
}

/// A member of a JSON object, in any letter case.
pub fn member<'a>(object: &'a serde_json::Value, name: &str) -> Option<&'a serde_json::Value> {
    object
        .as_object()?
        .iter()
        .find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_null())
        .map(|(_, value)| value)
}

/// A JSON string's own text, or a number's digits.
pub fn plain(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
