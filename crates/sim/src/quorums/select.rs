//! When enough weight has arrived, for eight recipients at once: a weighted order statistic down a column of times.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i64x8};

use crate::events::WIDTH;

/// Up to so many votes, comparing all pairs is faster than a search.
const FEW_VOTES: usize = 16;

/// The votes of a tally, as eight neighbouring recipients get them.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    /// From the first of the eight in the first vote's row. Rows are `stride` apart.
    pub arrivals_ms: &'a [f64],
    pub stride: usize,
    /// By vote, and the least of them.
    pub weights: &'a [i64],
    pub lightest: i64,
}

impl Columns<'_> {
    #[inline(always)]
    fn rows<S: Simd>(self, simd: S) -> impl Iterator<Item = (f64x8<S>, i64)> {
        self.weights.iter().enumerate().map(
            #[inline(always)]
            move |(row, weight)| (f64x8::from_slice(simd, &self.arrivals_ms[row * self.stride..][..WIDTH]), *weight),
        )
    }

    /// The weight that has arrived by each lane's time.
    #[inline(always)]
    pub fn weight_by<S: Simd>(self, time_ms: f64x8<S>) -> i64x8<S> {
        let mut total = i64x8::splat(time_ms.simd, 0);
        for (arrival_ms, weight) in self.rows(time_ms.simd) {
            total = arrival_ms.simd_le(time_ms).select(total + weight, total);
        }
        total
    }

    /// The first time by which the needed weight has arrived, in the lanes where that is between the two bounds.
    ///
    /// Other lanes get any time. `heard` is the weight that has arrived by the upper bound.
    #[inline(always)]
    pub fn quorum_ms<S: Simd>(self, needed: i64x8<S>, heard: i64x8<S>, bounds_ms: [f64; 2]) -> f64x8<S> {
        if self.weights.len() <= FEW_VOTES { self.by_pairs(needed) } else { self.by_search(needed, heard, bounds_ms) }
    }

    #[inline(always)]
    fn by_pairs<S: Simd>(self, needed: i64x8<S>) -> f64x8<S> {
        let mut earliest_ms = f64x8::splat(needed.simd, f64::INFINITY);
        for (arrival_ms, _) in self.rows(needed.simd) {
            let is_enough = self.weight_by(arrival_ms).simd_ge(needed);
            earliest_ms = is_enough.select(earliest_ms.min(arrival_ms), earliest_ms);
        }
        earliest_ms
    }

    /// Each lane keeps a bracket around its answer. A pass guesses a time inside it, as if weight arrived evenly, and
    /// moves one end to the nearest arrival on that side of the guess. Every third pass halves the bracket instead, in
    /// case the arrivals are bunched. About five passes settle all eight lanes.
    #[inline(always)]
    fn by_search<S: Simd>(self, needed: i64x8<S>, heard: i64x8<S>, [from_ms, until_ms]: [f64; 2]) -> f64x8<S> {
        let simd = needed.simd;
        let mut low_ms = f64x8::splat(simd, from_ms);
        let mut high_ms = heard.simd_ge(needed).select(self.split(f64x8::splat(simd, until_ms)).before_ms, low_ms);
        let mut weight_below = i64x8::splat(simd, 0);
        let mut weight_through = heard;
        for pass in 1.. {
            let is_open = low_ms.simd_lt(high_ms);
            if !is_open.any_true() {
                break;
            }
            let wanted = simd.cvt_f64_i64x8(needed - weight_below) - 0.5 * self.lightest as f64;
            let share = wanted / simd.cvt_f64_i64x8(weight_through - weight_below);
            let share = if pass > 3 && pass % 3 == 0 { f64x8::splat(simd, 0.5) } else { share };
            let guess_ms = low_ms + (high_ms - low_ms) * share;
            let split = self.split((guess_ms.simd_lt(high_ms) & guess_ms.simd_gt(low_ms)).select(guess_ms, low_ms));

            let surplus = split.weight - needed;
            let is_enough = is_open & surplus.simd_ge(0);
            let is_short = is_open & surplus.simd_lt(0);
            high_ms = is_enough.select(split.before_ms, high_ms);
            weight_through = is_enough.select(split.weight, weight_through);
            low_ms = is_short.select(split.after_ms, low_ms);
            weight_below = is_short.select(split.weight, weight_below);
            // Within one vote of the quorum, the end that just moved is the answer.
            low_ms = (is_enough & surplus.simd_lt(self.lightest)).select(high_ms, low_ms);
            high_ms = (is_short & surplus.simd_ge(-self.lightest)).select(low_ms, high_ms);
        }
        high_ms
    }

    #[inline(always)]
    fn split<S: Simd>(self, time_ms: f64x8<S>) -> Split<S> {
        let simd = time_ms.simd;
        let mut weight = i64x8::splat(simd, 0);
        let mut before_ms = f64x8::splat(simd, 0.0);
        let mut after_ms = f64x8::splat(simd, f64::INFINITY);
        for (arrival_ms, own_weight) in self.rows(simd) {
            let is_in = arrival_ms.simd_le(time_ms);
            weight = is_in.select(weight + own_weight, weight);
            before_ms = is_in.select(before_ms.max(arrival_ms), before_ms);
            after_ms = is_in.select(after_ms, after_ms.min(arrival_ms));
        }
        Split { weight, before_ms, after_ms }
    }
}

/// The weight that has arrived by some time, the last arrival up to then, and the first after it.
struct Split<S: Simd> {
    weight: i64x8<S>,
    before_ms: f64x8<S>,
    after_ms: f64x8<S>,
}
