//! Numbers as people spell them, read exactly.

use num_bigint::BigInt;
pub use num_rational::BigRational as Exact;
use num_traits::{Pow, Zero};

use crate::error::Invalid;
use crate::invalid;

/// Past any float, and short enough that exact arithmetic stays quick.
const MOST_DIGITS: i32 = 400;

/// Reads `12`, `0.5`, `1e6`, `1_000_000`, `1/4`, `25%` or `16/3%`.
pub fn parse(text: &str) -> Result<Exact, Invalid> {
    let text = text.trim();
    let number = match text.strip_suffix('%') {
        Some(percent) => fraction(percent).map(|number| number / BigInt::from(100)),
        None => fraction(text),
    };
    number.ok_or_else(|| invalid!("`{text}` is not a finite number; write it like 50, 0.25, 1e6, 1/4 or 25%"))
}

fn fraction(text: &str) -> Option<Exact> {
    match text.split_once('/') {
        Some((above, below)) => Some(decimal(above)? / decimal(below).filter(|below| !below.is_zero())?),
        None => decimal(text),
    }
}

fn decimal(text: &str) -> Option<Exact> {
    let text = text.trim().replace('_', "");
    // The standard parser settles what is a number; the digits are then taken exactly.
    let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
    if !is_number || text.len() > MOST_DIGITS as usize {
        return None;
    }
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
    let (whole, places) = digits.split_once('.').unwrap_or((digits, ""));
    let exponent = exponent.parse::<i32>().ok().filter(|exponent| (-MOST_DIGITS..=MOST_DIGITS).contains(exponent))?;
    let digits: BigInt = format!("{whole}{places}").parse().ok()?;
    Some(Exact::from(BigInt::from(10)).pow(exponent - places.len() as i32) * digits)
}

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 trial`, `2,000 trials`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_number_agree() {
        for text in ["0.25", "1/4", "25%", "2.5e-1", " +.25 ", "2_5 %", "1 / 4", "75/3%"] {
            assert_eq!(parse(text), Ok(Exact::new(1.into(), 4.into())), "{text}");
        }
    }

    #[test]
    fn what_is_not_a_finite_number_is_refused() {
        for text in ["", "nan", "inf", "-inf", "1e999", "1e-99999", "1/0", "0x10", "1.2.3", "%", "ten"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
