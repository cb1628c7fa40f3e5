//! Formulas such as `timeout * (1 + w * wins)`: how they are read, and what their operations give.
//!
//! A formula does not know what its names mean. Whoever evaluates it gives their values.

mod maths;
mod operation;
mod parse;
#[cfg(test)]
mod tests;

use hustings_text::{Invalid, invalid};

pub use operation::Operation;
pub use parse::is_name;

/// A formula that has been read.
#[derive(Debug, Clone)]
pub struct Formula {
    /// As it was typed, on one line.
    pub text: String,
    /// Those that it uses, each once, in the order in which they first appear.
    pub names: Vec<Name>,
    /// The whole of it.
    pub root: Term,
}

/// A name in a formula.
#[derive(Debug, Clone)]
pub struct Name {
    /// In small letters.
    pub text: String,
    /// Where it first appears in the formula's text, in bytes.
    pub offset: usize,
}

/// A part of a formula that has a value.
#[derive(Debug, Clone)]
pub enum Term {
    /// A number that is written out.
    Number(f64),
    /// The name at this place among the formula's names.
    Name(usize),
    /// An operation on one, two or three terms.
    Apply(Operation, Vec<Term>),
}

impl Formula {
    /// Its value, given that of the name at each place.
    pub fn evaluate(&self, value_of: &impl Fn(usize) -> f64) -> f64 {
        self.root.evaluate(value_of)
    }

    /// Whether it has this name in it.
    pub fn uses(&self, name: &str) -> bool {
        self.names.iter().any(|own| own.text == name)
    }

    /// A text that is the same however spaces, letter case and spare brackets were typed.
    ///
    /// Scenario ids hold it, so it must never change.
    pub fn canonical(&self) -> String {
        self.root.canonical(&self.names)
    }

    /// The message, above the formula with a mark at this offset.
    pub fn fault_at(&self, offset: usize, message: &str) -> Invalid {
        marked(&self.text, offset, message)
    }
}

impl Term {
    /// Its value, given that of the name at each place.
    pub fn evaluate(&self, value_of: &impl Fn(usize) -> f64) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Name(place) => value_of(*place),
            Self::Apply(operation, terms) => {
                let mut operands = [0.0; 3];
                for (operand, term) in operands.iter_mut().zip(terms) {
                    *operand = term.evaluate(value_of);
                }
                operation.apply(operands)
            }
        }
    }

    /// Whether every name in it passes the test.
    pub fn has_only(&self, test: &impl Fn(usize) -> bool) -> bool {
        match self {
            Self::Number(_) => true,
            Self::Name(place) => test(*place),
            Self::Apply(_, terms) => terms.iter().all(|term| term.has_only(test)),
        }
    }

    fn canonical(&self, names: &[Name]) -> String {
        match self {
            Self::Number(number) => format!("{number:e}"),
            Self::Name(place) => names[*place].text.clone(),
            Self::Apply(operation, terms) => {
                let terms: Vec<_> = terms.iter().map(|term| term.canonical(names)).collect();
                format!("{}({})", operation.symbol(), terms.join(","))
            }
        }
    }
}

fn marked(text: &str, offset: usize, message: &str) -> Invalid {
    let indent = " ".repeat(text[..offset].chars().count());
    invalid!("{message}\n  {text}\n  {indent}^")
}
