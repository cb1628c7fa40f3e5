//! The key at a high rank, by a search that only counts.
//!
//! Each lane keeps a *bracket*: a range of values that holds the wanted key. A pass guesses a value inside it, as if the
//! keys were spread evenly, counts the keys up to that value, and keeps the side on which the wanted one lies. Once that
//! is among the lowest few in the bracket, a last pass picks it out. Smooth keys take about four passes.

use fearless_simd::prelude::*;

use crate::keys::Keys;
use crate::lanes::{Floats, Ints, floats};
use crate::order::{Lowest, count_below};
use crate::table::Column;

/// The search ends once the wanted key is among this many at the bottom of the bracket.
const FEW: usize = 4;
/// The ends are pulled in to the keys themselves after every so many passes, which ends a search among equal keys.
const PASSES_PER_TIGHTENING: usize = 8;

/// The values from `floor` to `ceiling`, both included.
#[derive(Clone, Copy)]
struct Bracket<K> {
    floor: K,
    ceiling: K,
    /// The keys below the floor, and those at or below the ceiling.
    before: K,
    through: K,
}

impl<K> Bracket<K> {
    /// A value to count up to: just below where the rank should be, or else the middle.
    #[inline(always)]
    fn probe<S: Simd>(self, rank: K, halves_it: bool) -> K
    where
        K: Keys<S>,
    {
        K::map_as_ints(
            [self.floor, self.ceiling, rank - self.before, self.through - self.before],
            #[inline(always)]
            |[floor, ceiling, keys_before_it, keys_inside]| {
                let keys_to_pass = keys_before_it.to_float::<Floats<S>>() - (0.5 * FEW as f32 - 1.0);
                let share = keys_to_pass / keys_inside.max(1).to_float::<Floats<S>>();
                let share = if halves_it { floats(floor.simd, 0.5) } else { share.max(0.0).min(0.999) };
                // The whole width may not fit in 31 bits.
                let half_width = (((ceiling - floor) >> 1) & i32::MAX).to_float::<Floats<S>>();
                floor + ((half_width * share).to_int::<Ints<S>>() << 1)
            },
        )
    }
}

/// The key at each lane's rank.
#[inline(always)]
pub fn nth<S: Simd, K: Keys<S>>(simd: S, keys: Column<K>, rank: K) -> K {
    let top = K::all(simd, K::TOP);
    let zero = K::all(simd, 0);
    let one = K::all(simd, 1);
    let mut bracket = Bracket { floor: !top, ceiling: top - one, before: zero, through: count_below(keys, top) };
    let is_top = bracket.through.simd_le(rank);
    for pass in 0.. {
        if pass % PASSES_PER_TIGHTENING == 0 {
            let floor = from_the_floor::<S, K, 1>(keys, bracket.floor, zero);
            bracket.floor = Select::<K>::select(is_top, top, floor);
            bracket.ceiling = Select::<K>::select(is_top, top, highest_up_to(keys, bracket.ceiling));
        }
        let is_far = (rank - bracket.before).simd_ge(K::all(simd, FEW as i32));
        let is_open = bracket.floor.simd_lt(bracket.ceiling) & is_far;
        if !is_open.any_true() {
            break;
        }
        // Every third late pass halves the bracket, in case the keys are bunched.
        let probe = bracket.probe(rank, pass > 2 && pass % 3 == 1);
        let reached = count_below(keys, probe + one);
        let is_above = is_open & reached.simd_le(rank);
        bracket.floor = Select::<K>::select(is_above, probe + one, bracket.floor);
        bracket.before = Select::<K>::select(is_above, reached, bracket.before);
        let is_within = is_open & reached.simd_gt(rank);
        bracket.ceiling = Select::<K>::select(is_within, probe, bracket.ceiling);
        bracket.through = Select::<K>::select(is_within, reached, bracket.through);
    }
    let found = from_the_floor::<S, K, FEW>(keys, bracket.floor, rank - bracket.before);
    Select::<K>::select(bracket.floor.simd_eq(bracket.ceiling), bracket.floor, found)
}

/// The key at a rank below `N`, among those at or above the floor.
#[inline(always)]
fn from_the_floor<S: Simd, K: Keys<S>, const N: usize>(keys: Column<K>, floor: K, rank: K) -> K {
    // This shift takes the floor to the lowest value, and wraps the keys below it round to the top.
    let shift = floor - K::all(floor.token(), !K::TOP);
    let mut lowest = Lowest::<K, N>::new(floor.token());
    for key in keys {
        lowest.add(key - shift);
    }
    lowest.at(rank) + shift
}

/// The highest key at or below the ceiling.
#[inline(always)]
fn highest_up_to<S: Simd, K: Keys<S>>(keys: Column<K>, ceiling: K) -> K {
    // This shift takes the ceiling to the highest value, and wraps the keys above it round to the bottom.
    let shift = K::all(ceiling.token(), K::TOP) - ceiling;
    let mut highest = K::all(ceiling.token(), !K::TOP);
    for key in keys {
        highest = highest.max(key + shift);
    }
    highest - shift
}
