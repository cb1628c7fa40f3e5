//! The types of vectors.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i16x32, i32x16, mask32x16};

use crate::doubles::Doubles;

/// The lanes of a vector, at every level.
pub const LANES: usize = 16;

/// A whole number in each lane.
pub type Ints<S> = i32x16<S>;
/// A 32-bit float in each lane.
pub type Floats<S> = f32x16<S>;
/// Some of the lanes. As a vector, it is −1 in those and 0 in the others.
pub type Mask<S> = mask32x16<S>;
/// Two 16-bit numbers in each lane, so that every step does twice the work.
pub type Pairs<S> = i16x32<S>;

/// An index that stands for no node.
pub const NOBODY: i32 = -1;

/// The value in every lane.
#[inline(always)]
pub fn ints<S: Simd>(simd: S, value: i32) -> Ints<S> {
    Ints::splat(simd, value)
}

/// The value in every lane.
#[inline(always)]
pub fn floats<S: Simd>(simd: S, value: f32) -> Floats<S> {
    Floats::splat(simd, value)
}

/// Adds one in the lanes of the mask.
#[inline(always)]
pub fn count<S: Simd>(counts: &mut Ints<S>, mask: Mask<S>) {
    *counts = mask.select(*counts + 1, *counts);
}

/// The lanes of a mask, in order.
#[inline(always)]
pub fn each_lane<S: Simd>(mask: Mask<S>) -> impl Iterator<Item = usize> {
    let mut bits = mask.to_bitmask();
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lane
    })
}

/// Each lane's first and second number.
#[inline(always)]
pub fn unpair<S: Simd>(pairs: Pairs<S>) -> [Ints<S>; 2] {
    let both: Ints<S> = pairs.bitcast();
    [(both << 16) >> 16, both >> 16]
}

/// From the low 16 bits of each.
#[inline(always)]
pub fn pair<S: Simd>(first: Ints<S>, second: Ints<S>) -> Pairs<S> {
    ((first & 0xffff) | (second << 16)).bitcast()
}

/// Turns the bits of a float into a whole number that is in the same order as the floats, and back.
///
/// Read as whole numbers, the bits of negative floats lie below zero but run the wrong way.
#[inline(always)]
pub fn in_float_order<S: Simd>(bits: Ints<S>) -> Ints<S> {
    bits ^ ((bits >> 31) & i32::MAX)
}

/// A 64-bit float in each lane, for sums that must stay right over 10^9 terms.
#[derive(Clone, Copy)]
pub struct Sums<S: Simd> {
    simd: S,
    sums: Doubles<S>,
}

impl<S: Simd> Sums<S> {
    /// Zeros.
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { simd, sums: Doubles::splat(simd, 0.0) }
    }

    /// Adds a value in each lane.
    #[inline(always)]
    pub fn add(&mut self, values: Floats<S>) {
        self.add_multiple(values, 1.0);
    }

    /// Adds `factor` times a value in each lane.
    #[inline(always)]
    pub fn add_multiple(&mut self, values: Floats<S>, factor: f64) {
        self.sums = self.sums + Doubles::of_floats(values) * Doubles::splat(self.simd, factor);
    }

    /// The product in each lane.
    #[inline(always)]
    pub fn product(self, other: Self) -> Self {
        Self { sums: self.sums * other.sums, ..self }
    }

    /// The lanes in which it is at most the other.
    #[inline(always)]
    pub fn is_at_most(self, other: Self) -> Mask<S> {
        self.sums.is_at_most(other.sums)
    }

    /// Each lane's sum, times `factor`.
    #[inline(always)]
    pub fn times(self, factor: f64) -> [f64; LANES] {
        (self.sums * Doubles::splat(self.simd, factor)).to_array()
    }
}
