//! JSON as clients write it.

use hustings_text::{Invalid, invalid};
use serde_json::Value;

fn not_json(error: serde_json::Error) -> Invalid {
    invalid!("this is not JSON: {error}; give the file as the client has it")
}

pub fn json(text: &str) -> Result<Value, Invalid> {
    serde_json::from_str(text).map_err(not_json)
}

/// Whether the text starts as JSON does, and not as a table whose title is in brackets.
pub fn is_json(text: &str) -> bool {
    let text = text.trim_start();
    text.starts_with('{') || text.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['{', '"', ']']))
}

/// Each value of a file in which several follow one another, as when replies were appended to it.
pub fn documents(text: &str) -> impl Iterator<Item = Result<Value, Invalid>> {
    serde_json::Deserializer::from_str(text).into_iter().map(|value| value.map_err(not_json))
}

/// The result of a JSON-RPC reply. Anything else is its own result.
pub fn result_of(reply: &Value) -> Result<&Value, Invalid> {
    let error = member(reply, "error").or(member(reply, "code").and(member(reply, "message")));
    match (error, reply.get("result")) {
        (Some(error), _) if plain(error).is_empty() => Ok(member(reply, "result").unwrap_or(reply)),
        (Some(error), _) => Err(invalid!("the node answered with an error: {}; ask it again", plain(error))),
        (None, Some(Value::Null)) => {
            Err(invalid!("the node's answer is null, as for a block that it lacks; take that reply out"))
        }
        (None, result) => Ok(result.unwrap_or(reply)),
    }
}

/// A member of a JSON object, in any letter case.
pub fn member<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object
        .as_object()?
        .iter()
        .find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_null())
        .map(|(_, value)| value)
}

/// What lies at a path such as `pagination.total`.
pub fn at<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(object, member)
}

/// The text at the first of these paths that has any.
pub fn text_at(object: &Value, paths: &[&str]) -> Option<String> {
    paths.iter().filter_map(|path| at(object, path)).map(plain).find(|text| !text.is_empty())
}

/// A JSON string's own text, or a number's digits.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
