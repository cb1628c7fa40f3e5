//! A 64-bit float in each lane.

use std::ops::{Add, Div, Mul, Sub};

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::lanes::{Floats, Ints, LANES, Mask};

/// A 64-bit float in each lane.
#[derive(Clone, Copy)]
pub struct Doubles<S: Simd> {
    /// Lanes 0 to 7, and lanes 8 to 15.
    low: f64x8<S>,
    high: f64x8<S>,
}

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl<S: Simd> $name for Doubles<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self { low: self.low.$method(other.low), high: self.high.$method(other.high) }
            }
        }
    };
}

operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

impl<S: Simd> Doubles<S> {
    /// The value in every lane.
    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self { low: f64x8::splat(simd, value), high: f64x8::splat(simd, value) }
    }

    /// The same numbers.
    #[inline(always)]
    pub fn of_floats(values: Floats<S>) -> Self {
        let (low, high) = values.simd.widen_f32x16(values);
        Self { low, high }
    }

    /// The same numbers.
    #[inline(always)]
    pub fn of_ints(values: Ints<S>) -> Self {
        // Each half of the bits is exact as a 32-bit float.
        let half = |bits: Ints<S>| bits.to_float::<Floats<S>>();
        Self::of_floats(half(values & !0xffff)) + Self::of_floats(half(values & 0xffff))
    }

    /// By lane.
    #[inline(always)]
    pub fn from_array(simd: S, values: [f64; LANES]) -> Self {
        Self { low: f64x8::from_slice(simd, &values[..8]), high: f64x8::from_slice(simd, &values[8..]) }
    }

    /// By lane.
    #[inline(always)]
    pub fn to_array(self) -> [f64; LANES] {
        let mut values = [0.0; LANES];
        self.low.store_slice(&mut values[..8]);
        self.high.store_slice(&mut values[8..]);
        values
    }

    /// The lanes in which it is at most the other.
    #[inline(always)]
    pub fn is_at_most(self, other: Self) -> Mask<S> {
        self.low.simd.narrow_mask64x8(self.low.simd_le(other.low), self.high.simd_le(other.high))
    }

    /// The lanes in which it equals the other.
    #[inline(always)]
    pub fn is_equal(self, other: Self) -> Mask<S> {
        self.low.simd.narrow_mask64x8(self.low.simd_eq(other.low), self.high.simd_eq(other.high))
    }

    /// In each lane, `equal` if it equals the other, and else `unequal`.
    #[inline(always)]
    pub fn if_equal(self, other: Self, equal: Self, unequal: Self) -> Self {
        Self {
            low: self.low.simd_eq(other.low).select(equal.low, unequal.low),
            high: self.high.simd_eq(other.high).select(equal.high, unequal.high),
        }
    }

    /// In each lane, the other if that is lower. So a NaN in the other is passed over.
    #[inline(always)]
    pub fn lowered_to(self, other: Self) -> Self {
        Self {
            low: other.low.simd_lt(self.low).select(other.low, self.low),
            high: other.high.simd_lt(self.high).select(other.high, self.high),
        }
    }

    /// Whether any lane is not a number.
    #[inline(always)]
    pub fn has_nan(self) -> bool {
        !(self.low.simd_eq(self.low) & self.high.simd_eq(self.high)).all_true()
    }
}
