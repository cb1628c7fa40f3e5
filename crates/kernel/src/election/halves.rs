//! Ranking alike nodes on the high halves of their words, which are drawn two at a time.
//!
//! A low half changes nothing unless its node wins or ties with the winner, so it is drawn only then.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{BATCH, Held};
use crate::lanes::{Floats, Ints, ints};
use crate::order::{ABSENT, Holders, Pairs, Row, count_below, nth};
use crate::random::Rng;

/// The vectors that stay in the nearest cache from one stage to the next.
const CACHED: usize = 200;

pub struct Halves<S: Simd> {
    /// The rounds that can be ranked together.
    pub batch: usize,
    nodes: usize,
    pool: usize,
    /// By round and pair of nodes.
    pairs: Vec<Pairs<S>>,
    /// By round: the leader's rank, and the low half of its word.
    winners: Vec<[Ints<S>; 2]>,
    ties: Vec<Option<Holders<S, Pairs<S>>>>,
    lows: Vec<Ints<S>>,
}

impl<S: Simd> Halves<S> {
    #[inline(always)]
    pub fn new(simd: S, nodes: usize, pool: usize) -> Self {
        let batch = (CACHED / nodes.div_ceil(2)).clamp(1, BATCH);
        let (pairs, winners) =
            (vec![Pairs::splat(simd, 0); batch * nodes.div_ceil(2)], vec![[ints(simd, 0); 2]; batch]);
        Self { batch, nodes, pool, pairs, winners, ties: vec![None; batch], lows: Vec::new() }
    }

    /// Finds the leader of each round that elects one, and leaves its word in place of its timeout.
    #[simd]
    pub fn rank(&mut self, simd: S, rounds: &mut [Held<S>], rng: &mut Rng<S>) {
        let (nodes, width, top) = (self.nodes, self.nodes.div_ceil(2), ints(simd, Pairs::<S>::TOP));
        let mut draws = *rng;
        for ((held, pairs), [rank, low]) in rounds.iter().zip(self.pairs.chunks_exact_mut(width)).zip(&mut self.winners)
        {
            if held.elected().any_true() {
                for pair in &mut *pairs {
                    *pair = draws.next().bitcast();
                }
                fill_spare(nodes, pairs, top);
                *low = draws.next();
                if self.pool > 1 {
                    *rank = draws.below_from_short(*low & 0xffff, self.pool as i32);
                }
            }
        }
        *rng = draws;
        // A bit for each round whose tie is left for later, since breaking it here would crowd the registers.
        let mut tied = 0u64;
        for (round, ((held, pairs), [rank, low])) in
            rounds.iter_mut().zip(self.pairs.chunks_exact_mut(width)).zip(&self.winners).enumerate()
        {
            let elected = held.elected();
            if elected.any_true() {
                let high = nth(pairs, *rank, self.pool);
                fill_spare(nodes, pairs, !high);
                let holders = Holders::of(pairs, high);
                held.timeout = word(high, *low);
                if holders.are_tied(elected) {
                    (self.ties[round], tied) = (Some(holders), tied | 1 << round);
                } else {
                    held.leader = holders.row(pairs, elected);
                }
            }
        }
        while tied != 0 {
            let round = tied.trailing_zeros() as usize;
            self.break_tie(simd, round, &mut rounds[round], rng);
            tied &= tied - 1;
        }
    }

    /// Draws the low halves of the nodes that share the winning high half.
    #[simd]
    fn break_tie(&mut self, simd: S, round: usize, held: &mut Held<S>, rng: &mut Rng<S>) {
        let (width, high) = (self.nodes.div_ceil(2), held.timeout.bitcast::<Ints<S>>() >> 16);
        let pairs = &mut self.pairs[round * width..][..width];
        let Some(mut holders) = self.ties[round].take() else { return };
        holders.choose(pairs, high, rng);
        held.leader = holders.row(pairs, held.elected());
        fill_spare(self.nodes, pairs, ints(simd, Pairs::<S>::TOP));
        let rank = self.winners[round][0] - if self.pool > 1 { count_below(pairs, high) } else { ints(simd, 0) };
        self.lows.clear();
        for node in 0..holders.count().reduce_max() {
            self.lows.push(holders.count().simd_gt(node).select(rng.next(), ints(simd, ABSENT)));
        }
        held.timeout = word(high, nth(&self.lows, rank, self.lows.len()));
    }

    /// A round's words, for a trace. A low half that was not drawn is the winner's if they tied, or else midway.
    #[cold]
    pub fn words(&self, round: usize, winning: Ints<S>, words: &mut [Ints<S>]) {
        for (node, word) in words.iter_mut().enumerate() {
            let high = self.pairs[round * self.nodes.div_ceil(2) + node / 2].part(node % 2);
            *word = high.simd_eq(winning >> 16).select(winning, (high << 16) + 0x8000);
        }
    }
}

/// Keeps the half that belongs to no node out of the way.
#[inline(always)]
fn fill_spare<S: Simd>(nodes: usize, pairs: &mut [Pairs<S>], key: Ints<S>) {
    if let Some(last) = pairs.get_mut(nodes / 2) {
        *last = Pairs::of_parts(last.part(0), key);
    }
}

/// A high half, with the top of another word as its low half.
#[inline(always)]
fn word<S: Simd>(high: Ints<S>, low: Ints<S>) -> Floats<S> {
    Pairs::of_parts((low >> 16) ^ 0x8000, high).bitcast()
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use hustings_model::engine::Streams;
    use statrs::distribution::{Beta, ContinuousCDF};

    use super::*;
    use crate::{LANES, SimdLevel};

    /// The r-th lowest of n uniform draws follows Beta(r, n + 1 − r). Among the most nodes, nearly every round ties.
    #[test]
    fn the_word_is_an_order_statistic_and_any_node_may_hold_it() {
        for (nodes, pool) in
            [(1, 1), (3, 3), (10, 4), (33, 7), (1001, 200), (99_999, 1), (99_999, 3), (100_000, 100_000)]
        {
            let (rounds, mut sums) = (300, [0.0; 3]);
            dispatch!(SimdLevel::default().0, simd => {
                let (mut halves, mut rng) = (Halves::new(simd, nodes as usize, pool), Rng::new(simd, Streams::new(5, hustings_model::ScenarioId(nodes as u64)), 0));
                let mut words = vec![ints(simd, 0); nodes as usize];
                for _ in 0..rounds {
                    let mut held = [Held { leader: ints(simd, 0), ..Held::stalled(simd) }];
                    halves.rank(simd, &mut held, &mut rng);
                    let winning: Ints<_> = held[0].timeout.bitcast();
                    halves.words(0, winning, &mut words);
                    for lane in 0..LANES {
                        let (node, word, rank) = (held[0].leader[lane], winning[lane], halves.winners[0][0][lane]);
                        assert_eq!(words[node as usize][lane], word);
                        let law = Beta::new(f64::from(rank + 1), f64::from(nodes - rank)).unwrap();
                        sums[0] += law.cdf((f64::from(word) + 0.5) / 2f64.powi(32) + 0.5) - 0.5;
                        sums[1] += (f64::from(node) + 0.5) / f64::from(nodes) - 0.5;
                        sums[2] += (f64::from(node % 2) - f64::from(nodes / 2) / f64::from(nodes)) / 3f64.sqrt();
                    }
                }
            });
            let error = (f64::from(rounds) * LANES as f64 / 12.0).sqrt();
            assert!(sums.iter().all(|sum| sum.abs() < 4.0 * error), "{nodes} nodes: {sums:?}");
        }
    }
}
