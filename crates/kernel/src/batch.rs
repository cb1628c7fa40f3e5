//! The results of some rounds in a row, which go through each stage together.

use fearless_simd::prelude::*;
use hustings_simd::lanes::{Floats, Ints, NOBODY, floats, ints};

/// The most rounds in a batch.
pub const BATCH: usize = 40;
/// The columns of a wide table, each of which is a round or a pair of rounds. A batch has room for whole tables.
pub const WIDE: usize = 4;
const _: () = assert!(BATCH.is_multiple_of(2 * WIDE));

/// Each array has an entry for each round. Where a round stalled, only its leader means anything.
pub struct Batch<S: Simd> {
    /// How many entries are in use.
    pub rounds: usize,
    /// The leader's row in the tables of nodes, or [`NOBODY`] where the round stalled.
    ///
    /// Where the stalls are drawn first, a round that will have a leader holds 0 until that one is found.
    pub leaders: [Ints<S>; BATCH],
    /// The leader's draw, from which its timeout is worked out.
    pub draws: [Ints<S>; BATCH],
    /// That timeout, in the sampler's units.
    pub timeouts: [Floats<S>; BATCH],
    /// The ballots that were held.
    pub ballots: [Floats<S>; BATCH],
    /// Whether every round is sure to elect at its first ballot. Then no stage looks for stalls, and the ballots stay at 1.
    pub is_sure: bool,
}

impl<S: Simd> Batch<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self {
            rounds: 0,
            leaders: [ints(simd, NOBODY); BATCH],
            draws: [ints(simd, 0); BATCH],
            timeouts: [floats(simd, 0.0); BATCH],
            ballots: [floats(simd, 1.0); BATCH],
            is_sure: false,
        }
    }
}

/// Whether none of these rounds has a leader in any lane.
#[inline(always)]
pub fn all_stall<S: Simd>(leaders: &[Ints<S>]) -> bool {
    let mut highest = leaders[0];
    for leader in leaders {
        highest = highest.max(*leader);
    }
    highest.simd_eq(NOBODY).all_true()
}
