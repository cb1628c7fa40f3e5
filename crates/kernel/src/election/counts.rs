//! Rounds led and their order, for sixteen trials.

use std::ops::Range;

use fearless_simd::i8x64;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::{Tally, TrialResults};

use super::{BATCH, Held};
use crate::lanes::{Ints, LANES, NOBODY, Sums, add_at, count, floats, ints};

/// Up to this many nodes, comparing four rounds' leaders at once with each node beats visiting one row per lane.
const FEW_NODES: usize = 64;

pub struct Counts<S: Simd> {
    wins: Vec<Ints<S>>,
    copied: Vec<[u32; LANES]>,
    previous: Ints<S>,
    repeats: Ints<S>,
    timeouts: Sums<S>,
    ballots: Sums<S>,
}

impl<S: Simd> Counts<S> {
    #[inline(always)]
    pub fn new(simd: S, nodes: usize) -> Self {
        let (zero, sums) = (ints(simd, 0), Sums::new(simd));
        Self {
            wins: vec![zero; nodes],
            copied: vec![[0; LANES]; nodes],
            previous: zero + NOBODY,
            repeats: zero,
            timeouts: sums,
            ballots: sums,
        }
    }

    /// Takes at most a batch of rounds.
    #[simd]
    pub fn add(&mut self, simd: S, rounds: &[Held<S>]) {
        // Each loop's totals fit in the registers of AVX2, where all of them together do not.
        let (mut timeouts, mut ballots, zero) = (self.timeouts, floats(simd, 0.0), floats(simd, 0.0));
        for held in rounds {
            timeouts.add(held.elected().select(held.timeout, zero));
            ballots += held.elected().select(held.ballots, zero);
        }
        self.timeouts = timeouts;
        // A float counts exactly up to 2^24.
        if ballots.simd_lt(16_777_216.0).all_true() {
            self.ballots.add(ballots);
        } else {
            for held in rounds {
                self.ballots.add(held.elected().select(held.ballots, zero));
            }
        }
        let (mut previous, mut repeats) = (self.previous, self.repeats);
        // A byte for each round's leader.
        let mut packed = [ints(simd, NOBODY); BATCH / 4];
        for (rounds, packed) in rounds.chunks(4).zip(&mut packed) {
            for held in rounds {
                let elected = held.elected();
                *packed = (*packed << 8) | (held.leader & 0xff);
                count(&mut repeats, elected & held.leader.simd_eq(previous));
                previous = elected.select(held.leader, previous);
            }
        }
        (self.previous, self.repeats) = (previous, repeats);
        if self.wins.len() > FEW_NODES {
            for held in rounds {
                add_at(&mut self.wins, held.leader, ints(simd, 1));
            }
            return;
        }
        for (node, wins) in self.wins.iter_mut().enumerate() {
            let mut found = i8x64::splat(simd, 0);
            for leaders in packed {
                found -= leaders.bitcast::<i8x64<S>>().simd_eq(node as i8).to_vector();
            }
            // The product's top byte is the sum of all four.
            *wins += (found.bitcast::<Ints<S>>() * 0x0101_0101) >> 24;
        }
    }

    /// Hands over the wanted lanes, and starts again.
    #[simd]
    pub fn push_to(
        &mut self,
        simd: S,
        block: &mut TrialResults,
        unit_ms: f64,
        chains: Option<&[hustings_model::ChainSums; LANES]>,
        lanes: Range<usize>,
    ) {
        for (wins, copy) in self.wins.iter_mut().zip(&mut self.copied) {
            *copy = std::mem::replace(wins, ints(simd, 0)).cast_unsigned().to_array();
        }
        self.previous = ints(simd, NOBODY);
        let tally = Tally {
            wins: &self.copied,
            repeats: std::mem::replace(&mut self.repeats, ints(simd, 0)).cast_unsigned().to_array(),
            timeout_ms: std::mem::replace(&mut self.timeouts, Sums::new(simd)).times(unit_ms),
            ballots: std::mem::replace(&mut self.ballots, Sums::new(simd)).times(1.0),
            chains,
        };
        block.push(&tally, lanes);
    }
}
