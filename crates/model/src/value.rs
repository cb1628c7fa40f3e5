use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use num_rational::Ratio;

use crate::{Input, Rule};

pub type Fraction = Ratio<u64>;

/// The value of one key.
#[derive(Debug, Clone, Default)]
pub enum Value {
    /// The key does not apply.
    #[default]
    Null,
    Count(u64),
    Real(f64),
    /// A threshold that is compared exactly.
    Ratio(Fraction),
    /// A share of the nodes, written with `%`.
    Share(Fraction),
    /// One of a key's fixed names, with its place among them.
    Choice(u8, &'static str),
    Rule(&'static Rule),
    Text(Arc<str>),
    File(Arc<Input>),
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Count(count) => Some(count as f64),
            Self::Real(real) => Some(real),
            Self::Ratio(ratio) | Self::Share(ratio) => Some(*ratio.numer() as f64 / *ratio.denom() as f64),
            _ => None,
        }
    }

    /// How many nodes a count or a share comes to.
    pub fn of_nodes(&self, nodes: u64) -> u64 {
        match *self {
            Self::Count(count) => count,
            Self::Share(share) => (u128::from(nodes) * u128::from(*share.numer()) / u128::from(*share.denom())) as u64,
            _ => 0,
        }
    }

    fn variant(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Count(_) => 1,
            Self::Real(_) => 2,
            Self::Ratio(_) => 3,
            Self::Share(_) => 4,
            Self::Choice(..) => 5,
            Self::Rule(_) => 6,
            Self::Text(_) => 7,
            Self::File(_) => 8,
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
            Self::Choice(_, name) => f.write_str(name),
            Self::Rule(rule) => f.write_str(rule.name),
            Self::Text(text) => f.write_str(text),
            Self::File(input) => f.write_str(&input.file_name),
        }
    }
}

/// `fraction × factor` in decimal digits, if they end.
fn decimal(fraction: Fraction, factor: u128) -> Option<String> {
    let below = u128::from(*fraction.denom());
    let above = u128::from(*fraction.numer()) * factor;
    let (mut digits, mut rest) = (format!("{}.", above / below), above % below);
    while rest != 0 && digits.len() < 70 {
        digits += &(rest * 10 / below).to_string();
        rest = rest * 10 % below;
    }
    (rest == 0).then(|| digits.trim_end_matches('.').to_owned())
}

/// The order of levels in tables and figures.
impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Count(a), Self::Count(b)) => a.cmp(b),
            (Self::Real(a), Self::Real(b)) => a.total_cmp(b),
            (Self::Ratio(a), Self::Ratio(b)) | (Self::Share(a), Self::Share(b)) => a.cmp(b),
            (Self::Choice(a, _), Self::Choice(b, _)) => a.cmp(b),
            (Self::Rule(a), Self::Rule(b)) => (a.kind, a.name).cmp(&(b.kind, b.name)),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::File(a), Self::File(b)) => (&a.file_name, a.digest).cmp(&(&b.file_name, b.digest)),
            _ => self.variant().cmp(&other.variant()),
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
