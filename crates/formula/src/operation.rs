//! What each operation gives. Both engines use these definitions.

use crate::maths;

/// An operation on numbers. A comparison gives 1 if it holds, and 0 if not.
///
/// If an operand is not a number (NaN) then nor is the result, so no fault is hidden. The one exception is the branch that
/// an `if` does not take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "`symbol` shows what each is")]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Less,
    AtMost,
    Equal,
    Unequal,
    Min,
    Max,
    Identity,
    Negate,
    Square,
    Abs,
    Sqrt,
    Ln,
    Exp,
    If,
}

impl Operation {
    /// Those that are written as a name and brackets.
    pub const FUNCTIONS: [Self; 7] = [Self::If, Self::Min, Self::Max, Self::Abs, Self::Sqrt, Self::Ln, Self::Exp];

    /// Its sign, or its name.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add | Self::Identity => "+",
            Self::Subtract | Self::Negate => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Power => "^",
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Equal => "==",
            Self::Unequal => "!=",
            Self::Min => "min",
            Self::Max => "max",
            Self::Square => "^2",
            Self::Abs => "abs",
            Self::Sqrt => "sqrt",
            Self::Ln => "ln",
            Self::Exp => "exp",
            Self::If => "if",
        }
    }

    /// Its result. The operands that it does not take are ignored.
    #[inline(always)]
    pub fn apply(self, [a, b, c]: [f64; 3]) -> f64 {
        let unless_nan = |value: f64| if a.is_nan() | b.is_nan() { f64::NAN } else { value };
        let truth = |holds: bool| unless_nan(if holds { 1.0 } else { 0.0 });
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Power => unless_nan(maths::power(a, b)),
            Self::Less => truth(a < b),
            Self::AtMost => truth(a <= b),
            Self::Equal => truth(a == b),
            Self::Unequal => truth(a != b),
            Self::Min => unless_nan(if a < b { a } else { b }),
            Self::Max => unless_nan(if a > b { a } else { b }),
            Self::Identity => a,
            Self::Negate => 0.0 - a,
            Self::Square => a * a,
            Self::Abs => a.abs(),
            Self::Sqrt => a.sqrt(),
            Self::Ln => maths::ln(a),
            Self::Exp => maths::exp(a),
            Self::If => {
                let taken = if a == 0.0 { c } else { b };
                if a.is_nan() { a } else { taken }
            }
        }
    }
}
