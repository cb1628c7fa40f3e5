//! The two kinds of vector whose lanes can be ranked: [`Ints`], and [`Pairs`], whose two halves are ranked apart.

use fearless_simd::prelude::*;

use crate::lanes::{Floats, Ints, Pairs, floats, ints, pair, unpair};

/// A vector of keys. It also holds their ranks, their rows, and the *marks* of [`only_rows`](crate::order::only_rows).
pub trait Keys<S: Simd>: SimdInt<S, Mask: SimdMask<S, Ints = Self> + Select<Self>> {
    /// The highest key.
    const TOP: i32;

    /// The value everywhere.
    fn all(simd: S, value: i32) -> Self;

    /// What `work` makes of these vectors as 32-bit numbers. For pairs it is called on each half.
    fn map_as_ints<const N: usize>(vectors: [Self; N], work: impl Fn([Ints<S>; N]) -> Ints<S>) -> Self;

    /// The mark of row 0.
    fn first_mark(simd: S) -> Self;

    /// The mark of the next row.
    fn next_mark(self) -> Self;

    /// A sum of marks, with one more in these lanes. It never wraps round.
    fn add_mark(self, lanes: Self::Mask, mark: Self) -> Self;

    /// The row whose mark this sum is. If it has several, this is past every row.
    fn row_of_marks(self) -> Self;
}

/// More rows than any table has. A 32-bit float counts well past twice this exactly.
const ROWS: f32 = (1 << 20) as f32;

/// Marks are the bits of floats.
impl<S: Simd> Keys<S> for Ints<S> {
    const TOP: i32 = i32::MAX;

    #[inline(always)]
    fn all(simd: S, value: i32) -> Self {
        ints(simd, value)
    }

    #[inline(always)]
    fn map_as_ints<const N: usize>(vectors: [Self; N], work: impl Fn([Ints<S>; N]) -> Ints<S>) -> Self {
        work(vectors)
    }

    #[inline(always)]
    fn first_mark(simd: S) -> Self {
        floats(simd, ROWS).bitcast()
    }

    #[inline(always)]
    fn next_mark(self) -> Self {
        (self.bitcast::<Floats<S>>() + 1.0).bitcast()
    }

    #[inline(always)]
    fn add_mark(self, lanes: Self::Mask, mark: Self) -> Self {
        lanes.select((self.bitcast::<Floats<S>>() + mark.bitcast::<Floats<S>>()).bitcast(), self)
    }

    #[inline(always)]
    fn row_of_marks(self) -> Self {
        // From 2^20 up, a float's bits rise by 8 for each whole number, and more slowly further on.
        (self - ROWS.to_bits() as i32) >> 3
    }
}

/// Marks are negative, from the lowest 16-bit number up. Read as unsigned, two of them saturate.
impl<S: Simd> Keys<S> for Pairs<S> {
    const TOP: i32 = i16::MAX as i32;

    #[inline(always)]
    fn all(simd: S, value: i32) -> Self {
        Self::splat(simd, value as i16)
    }

    #[inline(always)]
    fn map_as_ints<const N: usize>(vectors: [Self; N], work: impl Fn([Ints<S>; N]) -> Ints<S>) -> Self {
        let mut firsts = [ints(vectors[0].simd, 0); N];
        let mut seconds = firsts;
        for place in 0..N {
            [firsts[place], seconds[place]] = unpair(vectors[place]);
        }
        pair(work(firsts), work(seconds))
    }

    #[inline(always)]
    fn first_mark(simd: S) -> Self {
        Self::splat(simd, i16::MIN)
    }

    #[inline(always)]
    fn next_mark(self) -> Self {
        self + 1
    }

    #[inline(always)]
    fn add_mark(self, lanes: Self::Mask, mark: Self) -> Self {
        lanes.select(self.cast_unsigned().saturating_add(mark.cast_unsigned()).cast_signed(), self)
    }

    #[inline(always)]
    fn row_of_marks(self) -> Self {
        self & i16::MAX
    }
}
