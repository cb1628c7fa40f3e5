//! Vector maths, right to a few parts in 10^7 and the same to the bit at every SIMD level.
//!
//! The coefficients are minimax or Chebyshev fits. A multiply-add that is fused is fused at every level, so that all round
//! alike. The baseline imitates it, slowly.

use std::f32::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;

use crate::lanes::{Floats, Ints, floats};

/// `x × factor + term`, rounded once.
#[inline(always)]
pub fn fused<S: Simd>(
    x: Floats<S>,
    factor: impl SimdInto<Floats<S>, S>,
    term: impl SimdInto<Floats<S>, S>,
) -> Floats<S> {
    /// Without the instruction this is long, and inlining it everywhere would double the time to build.
    #[inline(never)]
    fn imitated<S: Simd>(x: Floats<S>, factor: Floats<S>, term: Floats<S>) -> Floats<S> {
        x.simd.vectorize(
            #[inline(always)]
            || x.mul_add_precise(factor, term),
        )
    }
    let (factor, term) = (factor.simd_into(x.simd), term.simd_into(x.simd));
    if const { S::f32s::LEN == 4 && !cfg!(target_arch = "aarch64") } {
        imitated(x, factor, term)
    } else {
        x.mul_add_precise(factor, term)
    }
}

/// Coefficients run from the constant term up. Estrin's scheme adds them in pairs, which shortens the wait.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: Floats<S>, coefficients: [f32; N]) -> Floats<S> {
    let mut terms = [x; N];
    for place in 0..N {
        terms[place] = floats(x.simd, coefficients[place]);
    }
    let mut power = x;
    for stride in [1, 2, 4, 8] {
        for pair in 0..(N + stride - 1) / (2 * stride) {
            let place = 2 * stride * pair;
            terms[place] = fused(terms[place + stride], power, terms[place]);
        }
        power *= power;
    }
    terms[0]
}

/// The chances of a draw below some value and above it. Each keeps its digits when it is small.
#[derive(Clone, Copy)]
pub struct Tails<S: Simd> {
    /// The lower tail.
    pub below: Floats<S>,
    /// The upper tail.
    pub above: Floats<S>,
}

impl<S: Simd> Tails<S> {
    /// Those of a word, among all words. So `below` is a uniform draw.
    #[inline(always)]
    pub fn of_word(word: Ints<S>) -> Self {
        let tail = nearer_tail(word);
        let low = word.simd_lt(0);
        Self { below: low.select(tail, 1.0 - tail), above: low.select(1.0 - tail, tail) }
    }

    /// Those of `z` under the standard normal law. The nearer is the density times a smooth factor.
    #[inline(always)]
    pub fn of_normal(z: Floats<S>) -> Self {
        let distance = z.abs().min(12.0);
        let t = 4.0 / (distance + 4.0);
        let factor = polynomial(
            t - 0.5,
            [
                0.18882129,
                0.30394858,
                0.38713598,
                0.3730191,
                0.24169476,
                0.060849473,
                -0.058410898,
                -0.053529162,
                0.02980736,
            ],
        );
        let tail = t * factor * exp2(distance * distance * (-0.5 * LOG2_E));
        let low = z.simd_lt(0.0);
        Self { below: low.select(tail, 1.0 - tail), above: low.select(1.0 - tail, tail) }
    }

    /// The unit exponential's quantile, −ln(above).
    #[inline(always)]
    pub fn exponential(self) -> Floats<S> {
        let mut parts = Parts::of(self.above);
        // Near 1, `above` has lost the digits that `below` still has.
        parts.fraction = parts.exponent.simd_eq(0.0).select(-self.below, parts.fraction);
        -parts.ln()
    }
}

/// The share of all words that lie beyond this one, toward the nearer end of their range.
#[inline(always)]
fn nearer_tail<S: Simd>(word: Ints<S>) -> Floats<S> {
    const STEP: f32 = 1.0 / 4_294_967_296.0;
    let steps: Floats<S> = (word ^ (word >> 31) ^ i32::MAX).to_float();
    (steps + 0.5) * STEP
}

/// A number as 2^exponent × (1 + fraction), with 1 + fraction between √½ and √2.
struct Parts<S: Simd> {
    exponent: Floats<S>,
    fraction: Floats<S>,
}

impl<S: Simd> Parts<S> {
    #[inline(always)]
    fn of(x: Floats<S>) -> Self {
        const ROOT_HALF_BITS: i32 = 0x3f35_04f3;
        const MANTISSA_MASK: i32 = 0x007f_ffff;
        let offset = x.bitcast::<Ints<S>>() - ROOT_HALF_BITS;
        let mantissa: Floats<S> = ((offset & MANTISSA_MASK) + ROOT_HALF_BITS).bitcast();
        Self { exponent: (offset >> 23).to_float(), fraction: mantissa - 1.0 }
    }

    #[inline(always)]
    fn ln(self) -> Floats<S> {
        // ln(1 + fraction) is twice the inverse hyperbolic tangent of this.
        let ratio = self.fraction / (self.fraction + 2.0);
        let square = ratio * ratio;
        fused(ratio, fused(fused(square, 0.4120223, 0.6665562), square, 2.0), self.exponent * LN_2)
    }
}

/// The natural logarithm of a positive, normal number.
#[inline(always)]
pub fn ln<S: Simd>(x: Floats<S>) -> Floats<S> {
    Parts::of(x).ln()
}

/// 2^x, held between 2^−125 and 2^125 so that it is never zero or infinite.
#[inline(always)]
pub fn exp2<S: Simd>(x: Floats<S>) -> Floats<S> {
    // The polynomial gives 2 to the fraction, and the whole part is added to its exponent.
    // Adding this leaves the nearest whole number in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let x = x.max(-125.0).min(125.0);
    let shifted = x + ROUNDER;
    let power = polynomial(x - (shifted - ROUNDER), [1.0, LN_2, 0.2402235, 0.05550381, 0.009666368, 0.0013381302]);
    (power.bitcast::<Ints<S>>() + (shifted.bitcast::<Ints<S>>() << 23)).bitcast()
}

/// Gives each word a standard normal draw that rises with it, out to 6.3 deviations.
///
/// With the word scaled to a number u between −1 and 1, the draw is u times a smooth function of 1 − u². That function is
/// a ratio of polynomials, but for one word in 300, which is so far out that it needs a logarithm.
#[inline(always)]
pub fn normal<S: Simd>(words: &[Ints<S>], draws: &mut [Floats<S>]) {
    const FAR_OUT: f32 = 0.006_737_947;
    for (word, draw) in words.iter().zip(&mut *draws) {
        let u = centred(*word);
        *draw = fused(u, -u, 1.0);
    }
    for (word, draw) in words.iter().zip(&mut *draws) {
        let is_far = draw.simd_lt(FAR_OUT);
        let numerator = polynomial(*draw, [2.6800926e-5, 0.012826798, 0.84059244, 11.191293, 30.984974, 13.068393]);
        *draw = numerator
            / polynomial(*draw, [7.165785e-6, 0.0042257276, 0.33587474, 5.6363826, 21.617876, 16.165466, 1.0]);
        if is_far.any_true() {
            *draw = is_far.select(far_factor(*word), *draw);
        }
    }
    for (word, draw) in words.iter().zip(draws) {
        *draw *= centred(*word);
    }
}

/// The word, scaled to lie between −1 and 1.
#[inline(always)]
fn centred<S: Simd>(word: Ints<S>) -> Floats<S> {
    word.to_float::<Floats<S>>() * (1.0 / 2_147_483_648.0)
}

/// The normal draw over u, for a word that is far out.
#[inline(always)]
fn far_factor<S: Simd>(word: Ints<S>) -> Floats<S> {
    let tail = nearer_tail(word);
    let coefficients = [
        4.7170887,
        1.4246358,
        0.004648372,
        -0.002932601,
        0.0014731502,
        -0.0009075825,
        0.0007408371,
        -0.00039708227,
        1.7037364e-5,
        4.348827e-5,
    ];
    polynomial((-ln(tail * (4.0 - tail * 4.0))).max(5.0).sqrt() - 3.5, coefficients)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{SimdLevel, dispatch};

    #[test]
    fn logarithms_and_powers_match_libm() {
        for level in SimdLevel::available() {
            for x in (-3000..3000).map(|step| step as f32 / 25.3) {
                let power = libm::exp2(x.into());
                let [found_power, found_ln] =
                    dispatch!(level, simd => [exp2(floats(simd, x))[5], ln(floats(simd, power as f32))[5]]);
                assert!((f64::from(found_power) / power - 1.0).abs() < 4e-7, "2^{x}");
                let expected_ln = libm::log((power as f32).into());
                assert!((f64::from(found_ln) - expected_ln).abs() <= 4e-7 * expected_ln.abs(), "ln {power}");
            }
        }
    }
}
