//! The kinds of value that keys take, and how each is read from text.

use hustings_formula::Formula;
use hustings_inputs::FileKind;
use hustings_model::Fraction;
use hustings_model::limits::{self, Bounds};
use hustings_text::number::{self, Exact, grouped};
use hustings_text::{Invalid, invalid, require, spelling};
use num_traits::{One, Signed, ToPrimitive};

use crate::range;
use crate::value::Value;

/// What values a key takes.
#[derive(Debug, Clone, Copy)]
pub enum Kind {
    /// Any text.
    Text,
    /// A whole number between two bounds.
    Count(u64, u64),
    /// The same, or `none`.
    CountOrNone(u64, u64),
    /// A number within bounds.
    Real(Bounds),
    /// The same, or `none`.
    RealOrNone(Bounds),
    /// An exact fraction above one half.
    Majority,
    /// At least this many nodes, or a share of them.
    Nodes(u64),
    /// Any number of nodes, a share of them, or their names joined with `+`.
    Members,
    /// One of these names.
    Choice(&'static [&'static str]),
    /// The name of a selection rule.
    Rule,
    /// The name of a protocol, or `none`.
    Protocol,
    /// The path of a file.
    File(FileKind),
    /// A formula, or `none`.
    Formula,
}

/// The value of a key that is switched off. Unlike null, it is a level of its own.
pub const NONE: Value = Value::Choice(0, "none");

impl Kind {
    /// A number with no bounds of its own.
    pub const ANY_NUMBER: Self = Self::Real(Bounds { hold: f64::is_finite, words: "between -1e308 and 1e308" });

    /// Whether the text switches the key off.
    pub(crate) fn is_none(self, text: &str) -> bool {
        matches!(self, Self::CountOrNone(..) | Self::RealOrNone(_) | Self::File(FileKind::Schedule) | Self::Formula)
            && text.trim().eq_ignore_ascii_case("none")
    }

    /// Reads one value, or a range of them. A rule, a protocol or a file stays text until the study is resolved.
    pub fn parse(self, text: &str) -> Result<Vec<Value>, Invalid> {
        require!(!text.trim().is_empty(), "a value is empty; give one, or leave the key out");
        let each_number =
            |read: &dyn Fn(&Exact) -> Result<Value, Invalid>| range::numbers(text)?.iter().map(read).collect();
        let trimmed = text.trim();
        match self {
            _ if self.is_none(text) => Ok(vec![NONE]),
            Self::Text | Self::File(_) | Self::Rule | Self::Protocol => Ok(vec![Value::Text(text.into())]),
            Self::Formula => Ok(vec![Value::Formula(Formula::parse(text)?.into())]),
            Self::Choice(names) => Ok(vec![choice(names, text)?]),
            Self::Count(least, most) | Self::CountOrNone(least, most) => {
                each_number(&|number| count(number, least, most, trimmed))
            }
            Self::Real(bounds) | Self::RealOrNone(bounds) => {
                each_number(&|number| bounds.check(number.to_f64().unwrap_or(f64::NAN), trimmed).map(Value::Real))
            }
            Self::Majority => each_number(&|number| majority(number, trimmed)),
            Self::Nodes(least) => each_number(&|number| nodes(number, least, trimmed)),
            Self::Members if !text.contains("..") && number::parse(text).is_err() => {
                Ok(vec![Value::Text(trimmed.into())])
            }
            Self::Members => each_number(&|number| nodes(number, 0, trimmed)),
        }
    }

    /// What a value means among so many nodes: a share becomes its count, rounded down.
    pub(crate) fn meaning(self, value: &Value, nodes: u64) -> Value {
        let Value::Share(share) = value else { return value.clone() };
        let count = (u128::from(nodes) * u128::from(*share.numer()) / u128::from(*share.denom())) as u64;
        let least = if let Self::Nodes(least) = self { least } else { 0 };
        Value::Count(count.max(least))
    }
}

fn count(number: &Exact, least: u64, most: u64, text: &str) -> Result<Value, Invalid> {
    require!(number.is_integer(), "`{text}` is not a whole number");
    require!(!number.is_negative(), "`{text}` is negative; give at least {least}");
    let count = number.to_integer().to_u64().filter(|count| *count <= most);
    let count = count.ok_or_else(|| invalid!("`{text}` is past the limit of {}", grouped(most)))?;
    require!(count >= least, "`{text}` is too small; give at least {least}");
    Ok(Value::Count(count))
}

fn majority(number: &Exact, text: &str) -> Result<Value, Invalid> {
    let fits = *number > Exact::new(1.into(), 2.into()) && *number <= Exact::one();
    require!(fits, "`{text}` is out of range; it must be above 1/2 and at most 1, such as 2/3");
    Ok(Value::Ratio(fraction(number, text)?))
}

fn nodes(number: &Exact, least: u64, text: &str) -> Result<Value, Invalid> {
    if text.contains('%') {
        let fits = !number.is_negative() && *number <= Exact::one();
        require!(fits, "`{text}` is out of range; a share lies between 0% and 100%");
        return Ok(Value::Share(fraction(number, text)?));
    }
    require!(number.is_integer(), "`{text}` is not a whole number of nodes; write a share with %, such as 20%");
    count(number, least, limits::NODES, text)
}

fn fraction(number: &Exact, text: &str) -> Result<Fraction, Invalid> {
    match (number.numer().to_u64(), number.denom().to_u64()) {
        (Some(above), Some(below)) => Ok(Fraction::new(above, below)),
        _ => Err(invalid!("`{text}` has too many digits; round it")),
    }
}

/// Names joined with `+` match in any order.
fn choice(names: &'static [&'static str], text: &str) -> Result<Value, Invalid> {
    let parts = |name: &str| {
        let mut parts: Vec<_> = name.split('+').map(spelling::fold).collect();
        parts.sort();
        parts
    };
    let place = match names.iter().position(|name| parts(name) == parts(text)) {
        Some(place) => place,
        None => spelling::choose("name", text, names.iter().zip(0..))?,
    };
    Ok(Value::Choice(place as u8, names[place]))
}
