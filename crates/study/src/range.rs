//! Ranges of numbers: `4..20`, `4..100:3` or `4..4096:x2`. Both ends count.

use hustings_model::limits;
use hustings_text::number::{self, Exact, grouped};
use hustings_text::{Invalid, invalid, require};
use num_traits::{One, Signed, ToPrimitive};

/// Exact powers grow by some digits at every step. Past so many bits, a range has too many steps.
const MOST_BITS: u64 = 4000;

/// The numbers of a range, or the one number that the text is.
pub fn numbers(text: &str) -> Result<Vec<Exact>, Invalid> {
    match text.split_once("..") {
        Some((first, rest)) => range(first, rest).map_err(|error| error.at(format!("range `{text}`"))),
        None => Ok(vec![number::parse(text)?]),
    }
}

fn range(first: &str, rest: &str) -> Result<Vec<Exact>, Invalid> {
    let (last, step) = match rest.split_once(':') {
        Some((last, step)) => (last, Some(step.trim())),
        None => (rest, None),
    };
    let is_percent = first.contains('%');
    require!(is_percent == last.contains('%'), "write both ends with %, or neither");
    let first = number::parse(first)?;
    let last = number::parse(last)?;
    require!(first <= last, "it is empty; put the smaller number first");
    let is_whole = first.is_integer() && last.is_integer();
    require!(step.is_some() || is_whole || is_percent, "it needs a step, as in 0.1..0.5:0.1");
    let step = step.unwrap_or(if is_percent { "1%" } else { "1" });
    if let Some(factor) = step.strip_prefix(['x', 'X', '*']) {
        return by_factor(first, &last, &number::parse(factor)?);
    }
    require!(is_percent == step.contains('%'), "write the step with % exactly when the ends have it");
    by_step(first, last, &number::parse(step)?)
}

fn by_factor(mut next: Exact, last: &Exact, factor: &Exact) -> Result<Vec<Exact>, Invalid> {
    require!(*factor > Exact::one() && next.is_positive(), "it never grows; start above 0 and use a factor above 1");
    let mut numbers = Vec::new();
    while next <= *last {
        require!(next.denom().bits() < MOST_BITS, "it has too many steps; use a larger factor");
        numbers.push(next.clone());
        next *= factor;
    }
    Ok(numbers)
}

fn by_step(first: Exact, last: Exact, step: &Exact) -> Result<Vec<Exact>, Invalid> {
    require!(step.is_positive(), "it never grows; use a step above 0");
    let steps = ((last - &first) / step).to_integer().to_usize().filter(|steps| *steps < limits::SCENARIOS);
    let steps = steps.ok_or_else(|| {
        invalid!("it is past the limit of {} scenarios; use a larger step", grouped(limits::SCENARIOS as u64))
    })?;
    Ok(std::iter::successors(Some(first), |number| Some(number + step)).take(steps + 1).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_exact() {
        for (range, expected) in [
            ("4..7", "4 5 6 7"),
            ("4..12:3", "4 7 10"),
            ("4..40:x2", "4 8 16 32"),
            ("0.1..0.3:0.1", "1/10 1/5 3/10"),
            ("1%..2%", "1/100 1/50"),
        ] {
            let found: Vec<_> = numbers(range).unwrap().iter().map(Exact::to_string).collect();
            assert_eq!(found.join(" "), expected);
        }
    }

    #[test]
    fn a_range_that_has_no_end_or_no_meaning_is_refused() {
        for range in ["7..4", "0..4:x2", "1..4:x1", "1..4:0", "1%..4", "0.1..0.5", "1..1e9", "1..2:x1.0001"] {
            assert!(numbers(range).is_err(), "{range}");
        }
    }
}
