//! The value of one key, as the user gave it.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use hustings_formula::Formula;
use hustings_inputs::Input;
use hustings_model::{Fraction, ProtocolInfo, RuleInfo};
use num_rational::Ratio;

/// The digits after which a decimal is taken to have no end.
const MOST_DIGITS: usize = 70;

/// The value of one key. Values of a key are ordered as its levels are in tables and figures.
#[derive(Debug, Clone, Default)]
pub enum Value {
    /// The key does not apply.
    #[default]
    Null,
    /// A whole number.
    Count(u64),
    /// Any number.
    Real(f64),
    /// A threshold that is compared exactly.
    Ratio(Fraction),
    /// A share of the nodes, written with `%`.
    Share(Fraction),
    /// One of a key's fixed names, with its place among them.
    Choice(u8, &'static str),
    /// A selection rule, with its place among the rules.
    Rule(u8, &'static RuleInfo),
    /// A protocol, with its place among the protocols.
    Protocol(u8, &'static ProtocolInfo),
    /// Any text. Until a study is resolved, it also stands for a rule, a protocol or a file.
    Text(Arc<str>),
    /// A file, once read.
    File(Arc<Input>),
    /// A formula.
    Formula(Arc<Formula>),
}

impl Value {
    /// Whether the key does not apply.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The number, if it is one.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Count(count) => Some(count as f64),
            Self::Real(real) => Some(real),
            Self::Ratio(ratio) | Self::Share(ratio) => Some(*ratio.numer() as f64 / *ratio.denom() as f64),
            _ => None,
        }
    }

    /// The name, if it is one of a fixed set.
    pub fn as_name(&self) -> Option<&'static str> {
        match self {
            Self::Choice(_, name) => Some(name),
            Self::Rule(_, rule) => Some(rule.name),
            Self::Protocol(_, protocol) => Some(protocol.name),
            _ => None,
        }
    }

    /// The number of a key that takes one.
    pub(crate) fn real(&self) -> f64 {
        self.as_f64().unwrap_or_default()
    }

    /// The whole number of a key that takes one, or how many nodes it names.
    pub(crate) fn count(&self) -> u64 {
        match self {
            Self::Count(count) => *count,
            Self::Text(names) => names.split('+').count() as u64,
            _ => 0,
        }
    }

    /// The place of a name among its kind.
    pub(crate) fn place(&self) -> usize {
        match self {
            Self::Choice(place, _) | Self::Rule(place, _) | Self::Protocol(place, _) => usize::from(*place),
            _ => 0,
        }
    }

    /// Orders values of different variants.
    fn variant(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Count(_) => 1,
            Self::Real(_) => 2,
            Self::Ratio(_) => 3,
            Self::Share(_) => 4,
            Self::Choice(..) | Self::Rule(..) | Self::Protocol(..) => 5,
            Self::Text(_) => 6,
            Self::File(_) => 7,
            Self::Formula(_) => 8,
        }
    }
}

/// The spelling that reads back as the same value.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Count(count) => write!(f, "{count}"),
            Self::Real(real) if *real != 0.0 && !(1e-6..1e15).contains(&real.abs()) => write!(f, "{real:e}"),
            Self::Real(real) => write!(f, "{real}"),
            Self::Ratio(ratio) if *ratio.denom() <= 9 => write!(f, "{ratio}"),
            Self::Ratio(ratio) => match decimal(*ratio, 1) {
                Some(digits) => f.write_str(&digits),
                None => write!(f, "{ratio}"),
            },
            Self::Share(share) => match decimal(*share, 100) {
                Some(digits) => write!(f, "{digits}%"),
                None => write!(f, "{}%", Ratio::new(100 * u128::from(*share.numer()), u128::from(*share.denom()))),
            },
            Self::Choice(..) | Self::Rule(..) | Self::Protocol(..) => f.write_str(self.as_name().unwrap_or_default()),
            Self::Text(text) => f.write_str(text),
            Self::File(input) => f.write_str(&input.file_name),
            Self::Formula(formula) => f.write_str(&formula.text),
        }
    }
}

/// `fraction × factor` in decimal digits, if they end.
fn decimal(fraction: Fraction, factor: u128) -> Option<String> {
    let below = u128::from(*fraction.denom());
    let above = u128::from(*fraction.numer()) * factor;
    let mut digits = format!("{}.", above / below);
    let mut rest = above % below;
    while rest != 0 && digits.len() < MOST_DIGITS {
        digits += &(rest * 10 / below).to_string();
        rest = rest * 10 % below;
    }
    (rest == 0).then(|| digits.trim_end_matches('.').to_owned())
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Count(a), Self::Count(b)) => a.cmp(b),
            (Self::Real(a), Self::Real(b)) => a.total_cmp(b),
            (Self::Ratio(a), Self::Ratio(b)) | (Self::Share(a), Self::Share(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::File(a), Self::File(b)) => {
                (&a.file_name, a.digest, a.spare_digest).cmp(&(&b.file_name, b.digest, b.spare_digest))
            }
            (Self::Formula(a), Self::Formula(b)) => a.text.cmp(&b.text),
            (a, b) => (a.variant(), a.place(), a.as_name()).cmp(&(b.variant(), b.place(), b.as_name())),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}
