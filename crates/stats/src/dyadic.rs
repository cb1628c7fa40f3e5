//! Sums of floats with no rounding, so that the order of merging cannot matter.
//!
//! Every float is a whole number times a power of two, and so is any sum or product of floats. Here that whole number
//! may have any length.

use num_bigint::BigUint;
use num_traits::{Float, ToPrimitive};
use serde::{Deserialize, Serialize};

const FRACTION_BITS: u32 = 52;
/// A float's digits stand for 2 to its stored exponent less this.
const EXPONENT_BIAS: i32 = 1075;
/// This many squares of 53 bits fit in 128.
const SQUARES_THAT_FIT: usize = 1 << 22;
/// A quotient is worked out to this many bits, which is far more than a float keeps.
const QUOTIENT_BITS: i32 = 200;

/// `digits × 2^exponent`, with odd digits, or zero.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dyadic {
    digits: BigUint,
    exponent: i32,
}

impl Dyadic {
    fn new(digits: impl Into<BigUint>, exponent: i32) -> Self {
        let digits = digits.into();
        match digits.trailing_zeros() {
            Some(zeros) => Self { digits: digits >> zeros, exponent: exponent + zeros as i32 },
            None => Self::default(),
        }
    }

    pub fn whole(number: impl Into<BigUint>) -> Self {
        Self::new(number, 0)
    }

    /// Of a number that is finite and not negative.
    pub fn of(value: f64) -> Self {
        let (digits, exponent, _sign) = value.integer_decode();
        Self::new(digits, exponent.into())
    }

    pub fn times(&self, other: &Self) -> Self {
        Self::new(&self.digits * &other.digits, self.exponent + other.exponent)
    }

    /// Its digits if it were written with this exponent, which is no higher than its own.
    fn digits_at(&self, exponent: i32) -> BigUint {
        &self.digits << (self.exponent - exponent)
    }

    fn plus(&self, other: &Self) -> Self {
        let exponent = self.exponent.min(other.exponent);
        Self::new(self.digits_at(exponent) + other.digits_at(exponent), exponent)
    }

    fn distance_to(&self, other: &Self) -> Self {
        let exponent = self.exponent.min(other.exponent);
        let own = self.digits_at(exponent);
        let others = other.digits_at(exponent);
        Self::new(if own > others { own - others } else { others - own }, exponent)
    }

    /// The quotient, rounded once.
    fn over(&self, divisor: u128) -> f64 {
        let shift = QUOTIENT_BITS - self.digits.bits() as i32;
        let scaled = if shift >= 0 { &self.digits << shift } else { &self.digits >> -shift };
        libm::ldexp((scaled / divisor).to_f64().unwrap_or(f64::NAN), self.exponent - shift)
    }
}

/// The sum of some values, and of their squares.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sums {
    pub sum: Dyadic,
    pub squares: Dyadic,
}

/// The same for the digits of values that share an exponent.
#[derive(Clone, Copy, Default)]
struct DigitSums {
    sum: u128,
    squares: u128,
}

impl Sums {
    /// Of the values that lie in `least..=most` and are above zero.
    ///
    /// Values with the same exponent add up as whole numbers. So long numbers are needed once for each exponent, and not
    /// once for each value.
    pub fn of(values: &[f64], least: f64, most: f64) -> Self {
        let exponent_of = |value: f64| (value.to_bits() >> FRACTION_BITS) as usize;
        let lowest = exponent_of(least);
        let mut sums = Self::default();
        for values in values.chunks(SQUARES_THAT_FIT) {
            let mut by_exponent = vec![DigitSums::default(); exponent_of(most) - lowest + 1];
            for &value in values {
                if let Some(sums) = by_exponent.get_mut(exponent_of(value).wrapping_sub(lowest)) {
                    let leading_one = u64::from(exponent_of(value) > 0) << FRACTION_BITS;
                    let digits = u128::from(leading_one | (value.to_bits() % (1 << FRACTION_BITS)));
                    sums.sum += digits;
                    sums.squares += digits * digits;
                }
            }
            for (digits, stored_exponent) in by_exponent.into_iter().zip(lowest as i32..) {
                let exponent = stored_exponent.max(1) - EXPONENT_BIAS;
                if digits.sum > 0 {
                    let squares = Dyadic::new(digits.squares, 2 * exponent);
                    sums.add(&Self { sum: Dyadic::new(digits.sum, exponent), squares });
                }
            }
        }
        sums
    }

    pub fn add(&mut self, other: &Self) {
        self.sum = self.sum.plus(&other.sum);
        self.squares = self.squares.plus(&other.squares);
    }

    /// Of so many values, which are at least one.
    pub fn mean(&self, count: u64) -> f64 {
        self.sum.over(count.into())
    }

    /// The sample's standard deviation. One value has none.
    pub fn deviation(&self, count: u64) -> Option<f64> {
        if count < 2 {
            return None;
        }
        let scaled_variance = self.squares.times(&Dyadic::whole(count)).distance_to(&self.sum.times(&self.sum));
        Some(scaled_variance.over(u128::from(count) * u128::from(count - 1)).sqrt())
    }
}
