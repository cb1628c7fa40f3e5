//! Logarithms and powers of 64-bit floats, right to about 13 digits.
//!
//! A library's versions are calls with branches, which keep a loop from becoming vector code. These are plain arithmetic
//! and choices between two values. So the kernel's loops are vectorised, and give the same bits on every machine.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

const MANTISSA_BITS: u32 = 52;
/// From here up every float is whole, so adding this rounds a smaller one.
const ALL_WHOLE: f64 = (1u64 << MANTISSA_BITS) as f64;
/// Adding this leaves the nearest whole number, of either sign, in the low bits.
const ROUNDER: f64 = 1.5 * ALL_WHOLE;
const EXPONENT_BIAS: f64 = 1023.0;
/// Below this, a whole power's error is under a half, so rounding makes it exact.
const EXACT_POWERS: f64 = 1e13;

/// 1, 1/3, 1/5 and so on: the series of the inverse hyperbolic tangent.
const ODD_INVERSES: [f64; 10] = {
    let mut terms = [1.0; 10];
    let mut place = 1;
    while place < terms.len() {
        terms[place] = 1.0 / (2 * place + 1) as f64;
        place += 1;
    }
    terms
};

/// 1/0!, 1/1!, 1/2! and so on: the series of the exponential.
const INVERSE_FACTORIALS: [f64; 14] = {
    let mut terms = [1.0; 14];
    let mut place = 1;
    while place < terms.len() {
        terms[place] = terms[place - 1] / place as f64;
        place += 1;
    }
    terms
};

/// Coefficients run from the constant term up. The even and the odd terms are summed apart, which halves the wait.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    const { assert!(N.is_multiple_of(2)) };
    let square = x * x;
    let mut even = coefficients[N - 2];
    let mut odd = coefficients[N - 1];
    for pair in 2..N / 2 + 1 {
        even = even * square + coefficients[N - 2 * pair];
        odd = odd * square + coefficients[N - 2 * pair + 1];
    }
    even + odd * x
}

#[inline(always)]
fn nearest_whole(x: f64) -> f64 {
    (x + ROUNDER) - ROUNDER
}

#[inline(always)]
fn is_whole(x: f64) -> bool {
    (x.abs() >= ALL_WHOLE) | ((x.abs() + ALL_WHOLE) - ALL_WHOLE == x.abs())
}

/// A logarithm in two parts: the number is 2^exponent × e^rest.
struct Logarithm {
    exponent: f64,
    rest: f64,
}

impl Logarithm {
    #[inline(always)]
    fn of(x: f64) -> Self {
        // The smallest floats have no leading bit, so they are scaled up first.
        let is_tiny = x < f64::MIN_POSITIVE;
        let scaled = if is_tiny { x * ALL_WHOLE } else { x };
        // Counting from √½ puts the mantissa between √½ and √2, where the series is short.
        let bits = scaled.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
        let mantissa = f64::from_bits((bits & ((1 << MANTISSA_BITS) - 1)) + FRAC_1_SQRT_2.to_bits());
        let biased = f64::from_bits((bits >> MANTISSA_BITS) | ALL_WHOLE.to_bits()) - ALL_WHOLE;
        let ratio = (mantissa - 1.0) / (mantissa + 1.0);

        let mut exponent = biased - EXPONENT_BIAS - if is_tiny { f64::from(MANTISSA_BITS) } else { 0.0 };
        exponent = if x == f64::INFINITY { x } else { exponent };
        exponent = if x > 0.0 { exponent } else { f64::NAN };
        exponent = if x == 0.0 { f64::NEG_INFINITY } else { exponent };
        Self { exponent, rest: 2.0 * ratio * polynomial(ratio * ratio, ODD_INVERSES) }
    }
}

#[inline(always)]
pub fn ln(x: f64) -> f64 {
    let logarithm = Logarithm::of(x);
    logarithm.exponent * LN_2 + logarithm.rest
}

/// 2^x. It is exact where x is whole.
#[inline(always)]
fn exp2(x: f64) -> f64 {
    let x = x.clamp(-1100.0, 1100.0);
    let whole = nearest_whole(x);
    // In two steps, since 2^whole itself may be out of range.
    let half = nearest_whole(0.5 * whole);
    let two_to = |exponent: f64| f64::from_bits((exponent + EXPONENT_BIAS + ROUNDER).to_bits() << MANTISSA_BITS);
    polynomial((x - whole) * LN_2, INVERSE_FACTORIALS) * two_to(half) * two_to(whole - half)
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    exp2(x * LOG2_E)
}

/// As in C: a negative base needs a whole exponent, and anything to the power 0 is 1.
#[inline(always)]
pub fn power(base: f64, exponent: f64) -> f64 {
    let logarithm = Logarithm::of(base.abs());
    let mut size = exp2(exponent * (logarithm.exponent + logarithm.rest * LOG2_E));
    let is_exact = is_whole(base) & is_whole(exponent) & (exponent > 0.0) & (size < EXACT_POWERS);
    size = if is_exact { nearest_whole(size) } else { size };
    size = if exponent == 1.0 { base.abs() } else { size };
    size = if (exponent == 0.0) | (base.abs() == 1.0) { 1.0 } else { size };

    let mut sign = if is_whole(0.5 * exponent) { 1.0 } else { -1.0 };
    sign = if is_whole(exponent) { sign } else { f64::NAN };
    if base < 0.0 { sign * size } else { size }
}
