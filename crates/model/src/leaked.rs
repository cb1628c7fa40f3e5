//! Reads the texts of a rule or protocol that a run recorded.
//!
//! Descriptors are constants, so their texts are `'static`. One that is read from a file is therefore kept for the life
//! of the process, which costs a few hundred bytes.

use serde::{Deserialize, Deserializer};

/// A text in a descriptor. The alias keeps serde from trying to borrow it from the file.
pub type Text = &'static str;

pub fn text<'de, D: Deserializer<'de>>(source: D) -> Result<Text, D::Error> {
    Ok(String::deserialize(source)?.leak())
}

pub fn list<'de, D: Deserializer<'de>>(source: D) -> Result<&'static [Text], D::Error> {
    let texts = Vec::<String>::deserialize(source)?;
    Ok(texts.into_iter().map(|text| &*text.leak()).collect::<Vec<_>>().leak())
}

pub fn pairs<'de, D: Deserializer<'de>>(source: D) -> Result<&'static [(Text, Text)], D::Error> {
    let pairs = Vec::<(String, String)>::deserialize(source)?;
    Ok(pairs.into_iter().map(|(first, second)| (&*first.leak(), &*second.leak())).collect::<Vec<_>>().leak())
}
