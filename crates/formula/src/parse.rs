//! Reads a formula, and says where any slip is.

use hustings_text::number::grouped;
use hustings_text::{Invalid, require, spelling};
use winnow::ascii::{float, space0};
use winnow::combinator::{Infix, Prefix, alt, cut_err, delimited, expression, opt, preceded, separated};
use winnow::error::{ErrMode, ParserError};
use winnow::prelude::*;
use winnow::stream::{LocatingSlice, Location, Stateful};
use winnow::token::{one_of, take_while};

use crate::{Formula, Name, Operation, Term, marked};

/// The longest formula.
const MOST_CHARACTERS: u64 = 1000;
/// The most brackets that are open at once.
const MOST_BRACKETS: usize = 32;

/// How tightly operators bind. A sign binds less than a power, so `-x^2` is `-(x^2)`.
const COMPARISON: i64 = 1;
const SUM: i64 = 3;
const PRODUCT: i64 = 5;
const SIGN: i64 = 7;
const POWER: i64 = 9;

/// The text that is left, and the names that have been read.
type Input<'a> = Stateful<LocatingSlice<&'a str>, &'a mut Vec<Name>>;
type Parsed<T> = Result<T, ErrMode<Slip>>;

/// What is wrong, and where. Without a message, a value was missing.
#[derive(Debug)]
struct Slip {
    offset: usize,
    message: Option<String>,
}

impl ParserError<Input<'_>> for Slip {
    type Inner = Self;

    fn from_input(input: &Input) -> Self {
        Self { offset: input.current_token_start(), message: None }
    }

    fn into_inner(self) -> Result<Self, Self> {
        Ok(self)
    }
}

fn slip<T>(offset: usize, message: impl Into<String>) -> Parsed<T> {
    Err(ErrMode::Cut(Slip { offset, message: Some(message.into()) }))
}

impl Formula {
    /// Reads it from text.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        require!(
            text.chars().count() as u64 <= MOST_CHARACTERS,
            "the formula is past the limit of {} characters; shorten it",
            grouped(MOST_CHARACTERS)
        );
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        check_brackets(&text)?;
        let mut names = Vec::new();
        let root = match whole(&mut Stateful { input: LocatingSlice::new(&text), state: &mut names }) {
            Ok(root) => root,
            Err(ErrMode::Cut(slip) | ErrMode::Backtrack(slip)) => {
                let message = slip.message.as_deref().unwrap_or("a number, a name or `(` should come here");
                return Err(marked(&text, slip.offset, message));
            }
            Err(ErrMode::Incomplete(_)) => unreachable!("the whole text is there"),
        };
        Ok(Self { text, names, root })
    }
}

fn check_brackets(text: &str) -> Result<(), Invalid> {
    let mut open = Vec::new();
    for (offset, bracket) in text.match_indices(['(', ')']) {
        if bracket == "(" {
            open.push(offset);
        } else if open.pop().is_none() {
            return Err(marked(text, offset, "this bracket was never opened"));
        }
        if open.len() > MOST_BRACKETS {
            return Err(marked(text, offset, &format!("this is past the limit of {MOST_BRACKETS} open brackets")));
        }
    }
    open.pop().map_or(Ok(()), |offset| Err(marked(text, offset, "this bracket is never closed")))
}

fn whole(input: &mut Input) -> Parsed<Term> {
    let root = term(input)?;
    if input.is_empty() { Ok(root) } else { unexpected(input) }
}

/// Explains why a whole term cannot be followed by what is left.
fn unexpected<T>(input: &Input) -> Parsed<T> {
    let advice = match input.chars().next() {
        Some(',') => {
            "a comma only separates a function's arguments. Write decimals with a point, and give each formula by itself"
        }
        Some('<' | '>' | '!') => "comparisons do not chain; write (a < b) * (b < c)",
        Some('=') => "write `==` to compare two values, and do not chain comparisons",
        _ => "one of + - * / ^ < <= > >= == != should come here",
    };
    slip(input.current_token_start(), advice)
}

fn term(input: &mut Input) -> Parsed<Term> {
    let sign = alt((
        one_of(['-', '−']).value(Prefix(SIGN, |_, a| Ok(Term::Apply(Operation::Negate, vec![a])))),
        '+'.value(Prefix(SIGN, |_, a| Ok(a))),
    ));
    let comparison = alt((
        "<=".value(Infix::Neither(COMPARISON, |_, a, b| apply(Operation::AtMost, a, b))),
        ">=".value(Infix::Neither(COMPARISON, |_, a, b| apply(Operation::AtMost, b, a))),
        "==".value(Infix::Neither(COMPARISON, |_, a, b| apply(Operation::Equal, a, b))),
        "!=".value(Infix::Neither(COMPARISON, |_, a, b| apply(Operation::Unequal, a, b))),
        '<'.value(Infix::Neither(COMPARISON, |_, a, b| apply(Operation::Less, a, b))),
        '>'.value(Infix::Neither(COMPARISON, |_, a, b| apply(Operation::Less, b, a))),
    ));
    let arithmetic = alt((
        alt(("^", "**")).value(Infix::Right(POWER, |_, a, b| raise(a, b))),
        '+'.value(Infix::Left(SUM, |_, a, b| apply(Operation::Add, a, b))),
        one_of(['-', '−']).value(Infix::Left(SUM, |_, a, b| apply(Operation::Subtract, a, b))),
        one_of(['*', '×']).value(Infix::Left(PRODUCT, |_, a, b| apply(Operation::Multiply, a, b))),
        '/'.value(Infix::Left(PRODUCT, |_, a, b| apply(Operation::Divide, a, b))),
    ));
    let operand = delimited(space0, alt((bracketed, named, number)), space0);
    cut_err(expression(operand).prefix(preceded(space0, sign)).infix(alt((comparison, arithmetic)))).parse_next(input)
}

fn apply(operation: Operation, a: Term, b: Term) -> Parsed<Term> {
    Ok(Term::Apply(operation, vec![a, b]))
}

fn raise(base: Term, exponent: Term) -> Parsed<Term> {
    match exponent {
        Term::Number(2.0) => Ok(Term::Apply(Operation::Square, vec![base])),
        Term::Number(0.5) => Ok(Term::Apply(Operation::Sqrt, vec![base])),
        _ => apply(Operation::Power, base, exponent),
    }
}

fn bracketed(input: &mut Input) -> Parsed<Term> {
    delimited('(', term, closing).parse_next(input)
}

fn closing(input: &mut Input) -> Parsed<()> {
    if opt(')').parse_next(input)?.is_some() { Ok(()) } else { unexpected(input) }
}

fn number(input: &mut Input) -> Parsed<Term> {
    let offset = input.current_token_start();
    // A sign is an operation of its own.
    if !input.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return Err(ErrMode::from_input(input));
    }
    let read: Parsed<f64> = float.parse_next(input);
    match read {
        Ok(number) if number.is_finite() => Ok(Term::Number(number)),
        Ok(_) => slip(offset, "this number is too large"),
        Err(_) => slip(offset, "write a number as 2, 0.5 or 1e-3"),
    }
}

fn is_in_names(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Whether a formula would read this text as one name.
pub fn is_name(text: &str) -> bool {
    text.starts_with(char::is_alphabetic) && text.chars().all(is_in_names)
}

/// A name, or a function and its arguments.
fn named(input: &mut Input) -> Parsed<Term> {
    let offset = input.current_token_start();
    let word: Parsed<&str> = take_while(1.., is_in_names).verify(is_name).parse_next(input);
    let name = word?.to_lowercase();
    let functions = Operation::FUNCTIONS.map(|function| (function.symbol(), function));
    let function = spelling::choose("function", &name, functions);
    let bracket: Parsed<_> = opt((space0, '(')).parse_next(input);
    if bracket?.is_some() {
        let function = function.or_else(|error| slip(offset, error.0))?;
        let arguments = separated(1.., term, ',').parse_next(input)?;
        closing(input)?;
        return call(function, arguments).or_else(|usage| slip(offset, format!("`{name}` takes {usage}")));
    }
    if function.is_ok() {
        return slip(offset, format!("`{name}` is a function; put what it acts on in brackets after it"));
    }
    let names = &mut *input.state;
    let place = names.iter().position(|known| known.text == name).unwrap_or(names.len());
    if place == names.len() {
        names.push(Name { text: name, offset });
    }
    Ok(Term::Name(place))
}

/// Fails with what the function takes, in words.
fn call(function: Operation, arguments: Vec<Term>) -> Result<Term, &'static str> {
    match (function, arguments.len()) {
        (Operation::Min | Operation::Max, count) => {
            let joined = arguments.into_iter().reduce(|a, b| Term::Apply(function, vec![a, b]));
            joined.filter(|_| count > 1).ok_or("two or more arguments, with commas between them")
        }
        (Operation::If, 3) => Ok(Term::Apply(function, arguments)),
        (Operation::If, _) => Err("three arguments: a test, the value if it holds, and the value if not"),
        (_, 1) => Ok(Term::Apply(function, arguments)),
        _ => Err("one argument"),
    }
}
