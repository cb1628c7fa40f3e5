//! Names as people type them.

use crate::error::Invalid;

/// An error lists the choices if there are at most this many.
const MOST_LISTED: usize = 14;

/// The form in which names are compared: any letter case, with `-`, `_` or spaces.
pub fn fold(name: &str) -> String {
    name.trim().to_lowercase().replace(['-', ' '], "_")
}

/// The form in which nodes' names are compared: an address may come with `0x`, with PostgreSQL's `\x`, or bare.
pub fn fold_address(name: &str) -> String {
    let name = name.trim().to_lowercase();
    name.strip_prefix("0x").or(name.strip_prefix("\\x")).unwrap_or(&name).to_owned()
}

/// Finds the option that `text` names. `what` is the kind of thing that it is, such as "rule".
pub fn choose<T, N: AsRef<str>>(
    what: &str,
    text: &str,
    options: impl IntoIterator<Item = (N, T)>,
) -> Result<T, Invalid> {
    let wanted = fold(text);
    let mut names = Vec::new();
    for (name, option) in options {
        if fold(name.as_ref()) == wanted {
            return Ok(option);
        }
        names.push(name.as_ref().to_owned());
    }
    let mut message = format!("unknown {what} `{}`", text.trim());
    let near_name = nearest(text, names.iter().map(String::as_str));
    if let Some(name) = near_name {
        message += &format!("; did you mean `{name}`?");
    }
    if (2..=MOST_LISTED).contains(&names.len()) {
        let stop = if near_name.is_some() { "" } else { "." };
        message += &format!("{stop} The choices are {}", names.join(", "));
    }
    Err(Invalid(message))
}

/// The name that `text` is most likely a slip for. Nothing if none is near.
///
/// A name is near if a third of its letters or fewer would have to change, or if one of the two is a part of the other.
pub fn nearest<'a>(text: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = fold(text);
    let edits = |name: &str| strsim::osa_distance(&fold(name), &typed);
    let is_near = |name: &&str| {
        let name = fold(name);
        let is_part = name.len().min(typed.len()) >= 3 && (name.contains(&typed) || typed.contains(&name));
        is_part || 3 * edits(&name) <= name.len().max(typed.len())
    };
    names.into_iter().filter(is_near).min_by_key(|name| edits(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_suggested_only_if_it_is_near() {
        let names = ["none", "qbft", "tendermint", "view_timeout_ms", "mean_ms"];
        for (typed, expected) in [
            ("qbtf", Some("qbft")),
            ("Tendermnt", Some("tendermint")),
            ("view-timeout", Some("view_timeout_ms")),
            ("mean_mss", Some("mean_ms")),
            ("jolteon", None),
            ("x", None),
        ] {
            assert_eq!(nearest(typed, names), expected, "{typed}");
        }
    }
}
