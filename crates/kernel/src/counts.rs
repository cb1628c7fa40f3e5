//! What the rounds of sixteen trials add up to: each node's wins, the repeats, the timeouts and the ballots.

use std::ops::Range;

use fearless_simd::i8x64;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::{ChainSums, Tally, TrialResults};
use hustings_simd::lanes::{Floats, Ints, LANES, NOBODY, Sums, count, floats, ints};
use hustings_simd::table::add_at;

use crate::batch::{BATCH, Batch};

/// Up to this many rows, comparing four rounds' leaders at once with each row beats visiting one row in each lane.
const FEW_ROWS: usize = 64;
/// A 32-bit float counts exactly up to this.
const EXACT_IN_FLOAT: f32 = 16_777_216.0;

pub struct Counts<S: Simd> {
    /// By row: the node that it stands for, and the rounds that it led.
    nodes: Vec<usize>,
    wins: Vec<Ints<S>>,
    /// The wins as they are handed over, with an entry for every node.
    wins_by_node: Vec<[u32; LANES]>,
    /// The leader of the latest round that had one.
    previous: Ints<S>,
    repeats: Ints<S>,
    timeouts: Sums<S>,
    ballots: Sums<S>,
    /// The ms in one unit of a timeout.
    unit_ms: f64,
}

impl<S: Simd> Counts<S> {
    /// For leaders that are rows of `nodes`, which lists some or all of a network of `network_size`.
    #[inline(always)]
    pub fn new(simd: S, nodes: Vec<usize>, network_size: usize, unit_ms: f64) -> Self {
        Self {
            wins: vec![ints(simd, 0); nodes.len()],
            nodes,
            wins_by_node: vec![[0; LANES]; network_size],
            previous: ints(simd, NOBODY),
            repeats: ints(simd, 0),
            timeouts: Sums::new(simd),
            ballots: Sums::new(simd),
            unit_ms,
        }
    }

    #[simd]
    pub fn add(&mut self, simd: S, batch: &Batch<S>) {
        // Each loop's totals fit in the registers of AVX2, where all of them together do not.
        let leaders = &batch.leaders[..batch.rounds];
        if batch.is_sure && batch.rounds.is_multiple_of(4) {
            self.add_sure_rounds(simd, leaders, &batch.timeouts[..batch.rounds]);
        } else {
            self.add_sums(simd, batch);
            self.add_repeats(leaders);
        }
        if self.wins.len() <= FEW_ROWS {
            self.add_wins_by_bytes(simd, leaders);
        } else {
            for leader in leaders {
                add_at(&mut self.wins, *leader, ints(simd, 1));
            }
        }
    }

    /// The sums and repeats of rounds that all elected at their first ballot.
    #[inline(always)]
    fn add_sure_rounds(&mut self, simd: S, leaders: &[Ints<S>], timeouts: &[Floats<S>]) {
        let mut sum = self.timeouts;
        for four in timeouts.as_chunks().0 {
            sum.add(sum_of(*four));
        }
        self.timeouts = sum;
        self.ballots.add(floats(simd, leaders.len() as f32));
        let mut previous = self.previous;
        let mut repeats = self.repeats;
        for leader in leaders {
            count(&mut repeats, leader.simd_eq(previous));
            previous = *leader;
        }
        self.previous = previous;
        self.repeats = repeats;
    }

    #[inline(always)]
    fn add_sums(&mut self, simd: S, batch: &Batch<S>) {
        let zero = floats(simd, 0.0);
        let leaders = &batch.leaders[..batch.rounds];
        let mut timeouts = self.timeouts;
        let mut ballots = zero;
        for first in (0..leaders.len()).step_by(4) {
            let mut four = [zero; 4];
            for (timeout, round) in four.iter_mut().zip(first..first + 4) {
                if let Some(leader) = leaders.get(round) {
                    let is_elected = leader.simd_ge(0);
                    *timeout = is_elected.select(batch.timeouts[round], zero);
                    ballots += is_elected.select(batch.ballots[round], zero);
                }
            }
            timeouts.add(sum_of(four));
        }
        self.timeouts = timeouts;
        if ballots.simd_lt(EXACT_IN_FLOAT).all_true() {
            self.ballots.add(ballots);
        } else {
            for (leader, held) in leaders.iter().zip(&batch.ballots) {
                self.ballots.add(leader.simd_ge(0).select(*held, zero));
            }
        }
    }

    #[inline(always)]
    fn add_repeats(&mut self, leaders: &[Ints<S>]) {
        let mut previous = self.previous;
        let mut repeats = self.repeats;
        for leader in leaders {
            let is_elected = leader.simd_ge(0);
            count(&mut repeats, is_elected & leader.simd_eq(previous));
            previous = is_elected.select(*leader, previous);
        }
        self.previous = previous;
        self.repeats = repeats;
    }

    /// Packs the leaders of four rounds into the bytes of a lane, and counts the bytes that name each row.
    #[inline(always)]
    fn add_wins_by_bytes(&mut self, simd: S, leaders: &[Ints<S>]) {
        let mut packed = [ints(simd, NOBODY); BATCH / 4];
        let (fours, rest) = leaders.as_chunks::<4>();
        for ([a, b, c, d], packed) in fours.iter().zip(&mut packed) {
            *packed = (*a & 0xff) | ((*b & 0xff) << 8) | ((*c & 0xff) << 16) | (*d << 24);
        }
        for leader in rest {
            packed[fours.len()] = (packed[fours.len()] << 8) | (*leader & 0xff);
        }
        for (row, wins) in self.wins.iter_mut().enumerate() {
            let mut found = i8x64::splat(simd, 0);
            for leaders in packed {
                found -= leaders.bitcast::<i8x64<S>>().simd_eq(row as i8).to_vector();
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
        results: &mut TrialResults,
        chains: Option<&[ChainSums; LANES]>,
        wanted: Range<usize>,
    ) {
        for (wins, node) in self.wins.iter_mut().zip(&self.nodes) {
            self.wins_by_node[*node] = wins.cast_unsigned().to_array();
            *wins = ints(simd, 0);
        }
        let tally = Tally {
            wins: &self.wins_by_node,
            repeats: self.repeats.cast_unsigned().to_array(),
            timeout_ms: self.timeouts.times(self.unit_ms),
            ballots: self.ballots.times(1.0),
            chains,
        };
        results.push(&tally, wanted);
        self.previous = ints(simd, NOBODY);
        self.repeats = ints(simd, 0);
        self.timeouts = Sums::new(simd);
        self.ballots = Sums::new(simd);
    }
}

/// Widening to 64 bits is slow, so it is done once for four timeouts. Equal ones still add up exactly.
#[inline(always)]
fn sum_of<S: Simd>([a, b, c, d]: [Floats<S>; 4]) -> Floats<S> {
    (a + b) + (c + d)
}
