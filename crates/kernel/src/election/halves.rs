//! Ranking alike nodes in two rounds at once.
//!
//! A node's key is a random word of 32 bits. Its low half changes nothing unless the node wins or ties with the winner, so
//! it is drawn only then. One word therefore gives a node its high halves for two rounds, and every step on 16-bit
//! [`Pairs`] ranks both.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::engine::Reporter;
use hustings_simd::lanes::{Ints, NOBODY, Pairs, ints, pair, unpair};
use hustings_simd::order::{ABSENT, count_below, count_holders, nth, nth_holder, nth_of_each, only_holders};
use hustings_simd::random::{Rng, ShortBound};
use hustings_simd::stock::Stock;
use hustings_simd::table::Column;

use super::electorate::Electorate;
use super::trace::{self, Cell};
use crate::batch::{Batch, all_stall};

/// The leaders of two rounds.
#[derive(Clone, Copy)]
struct Winners<S: Simd> {
    /// Their ranks among all nodes, and their rows.
    rank: Pairs<S>,
    row: Pairs<S>,
    /// The halves of their words.
    high: Pairs<S>,
    low: Pairs<S>,
}

pub struct Halves<S: Simd> {
    rows: usize,
    pool: usize,
    pool_bound: ShortBound,
    /// Wide tables with a row for each node, and one more for the leaders' low halves.
    words: Stock<Pairs<S>>,
    /// Memory for the low halves of tied nodes.
    tied_lows: Vec<Ints<S>>,
}

impl<S: Simd> Halves<S> {
    /// Rows are counted in 16 bits too.
    pub const MOST_ROWS: usize = i16::MAX as usize;

    pub fn new(simd: S, rows: usize, pool: usize, width: usize) -> Self {
        let words = Stock::new(Pairs::splat(simd, 0), (rows + 1) * width);
        Self { rows, pool, pool_bound: ShortBound::new(pool), words, tied_lows: Vec::new() }
    }

    /// Begins sixteen new trials.
    pub fn start(&mut self) {
        self.words.clear();
    }

    /// Fills in the leader and its draw, in each round and lane of the batch that elects one. A table has `W` pairs of rounds.
    #[simd]
    pub fn rank<const W: usize>(
        &mut self,
        simd: S,
        batch: &mut Batch<S>,
        electorate: &mut Electorate<S>,
        rng: &mut Rng<S>,
        reporter: &mut Reporter,
    ) {
        for first in (0..batch.rounds).step_by(2 * W) {
            let leaders = &mut batch.leaders[first..][..2 * W];
            if batch.is_sure || !all_stall(leaders) {
                let draws = &mut batch.draws[first..][..2 * W];
                let winners = self.winners::<W>(simd, rng);
                for column in 0..W {
                    let rows = unpair(winners[column].row);
                    let words = words(winners[column].high, winners[column].low);
                    for half in 0..2 {
                        // Unless it is sure, the leader is 0 so far or NOBODY, which has every bit set.
                        let leader = &mut leaders[2 * column + half];
                        *leader = if batch.is_sure { rows[half] } else { *leader | rows[half] };
                        draws[2 * column + half] = words[half];
                    }
                }
            }
            if let Some(lane) = electorate.traced_lane {
                self.trace(lane, first, batch, electorate, reporter);
            }
        }
    }

    #[inline(always)]
    fn winners<const W: usize>(&mut self, simd: S, rng: &mut Rng<S>) -> [Winners<S>; W] {
        let words = self.words.take((self.rows + 1) * W, |words| rng.fill(words)).as_chunks::<W>().0;
        let table = &words[..self.rows];
        let zero = Pairs::splat(simd, 0);
        let mut ranks = [zero; W];
        if self.pool > 1 {
            for rank in &mut ranks {
                *rank = rng.pairs_below(self.pool_bound);
            }
        }
        let highs = nth_of_each(table, ranks, self.pool);
        let rows = only_holders(table, highs);
        let mut winners = [Winners { rank: zero, row: zero, high: zero, low: zero }; W];
        let mut last_row = zero;
        for column in 0..W {
            winners[column] =
                Winners { rank: ranks[column], row: rows[column], high: highs[column], low: words[self.rows][column] };
            last_row = last_row.max(rows[column]);
        }
        if last_row.simd_ge(self.rows as i16).any_true() {
            for column in 0..W {
                if rows[column].simd_ge(self.rows as i16).any_true() {
                    winners[column] = self.break_ties::<W>(simd, column, winners[column], rng);
                }
            }
        }
        winners
    }

    /// Where several nodes share the winning high half, all of them draw low halves.
    ///
    /// Each is as likely to hold the winning word, whatever that turns out to be. So the leader is drawn by lot.
    #[simd]
    fn break_ties<const W: usize>(
        &mut self,
        simd: S,
        column: usize,
        winners: Winners<S>,
        rng: &mut Rng<S>,
    ) -> Winners<S> {
        let table = self.words.latest((self.rows + 1) * W).as_chunks::<W>().0;
        let highs = Column::of(&table[..self.rows], column);
        let holders = count_holders(highs, winners.high);
        let rank_among_them =
            if self.pool > 1 { winners.rank - count_below(highs, winners.high) } else { winners.rank };
        let mut lots = unpair(holders);
        let mut lows = lots;
        for (round, holders) in unpair(holders).into_iter().enumerate() {
            lots[round] = rng.below(holders);
            self.tied_lows.clear();
            for holder in 0..holders.reduce_max() {
                self.tied_lows.push(holders.simd_gt(holder).select(rng.word(), ints(simd, ABSENT)));
            }
            lows[round] = nth(&self.tied_lows, unpair(rank_among_them)[round], self.tied_lows.len()) >> 16;
        }
        let row = nth_holder(highs, winners.high, pair(lots[0], lots[1]));
        // A low half counts up from 0, where the words that gave it count from the lowest signed number.
        Winners { row, low: pair(lows[0], lows[1]) ^ i16::MIN, ..winners }
    }

    /// Reports the rounds of the table that was just ranked. A low half that was never drawn is shown as midway.
    #[cold]
    fn trace(
        &self,
        lane: usize,
        first: usize,
        batch: &Batch<S>,
        electorate: &mut Electorate<S>,
        reporter: &mut Reporter,
    ) {
        let width = electorate.width;
        for (step, place) in (first..batch.rounds).take(2 * width).enumerate() {
            if batch.leaders[place][lane] != NOBODY {
                let winning_word = batch.draws[place][lane];
                let table = self.words.latest((self.rows + 1) * width);
                for (keys, highs) in electorate.timeouts.keys.chunks_mut(width).zip(table.chunks(width)) {
                    let high = unpair(highs[step / 2])[step % 2][lane];
                    keys[0][lane] = if high == winning_word >> 16 { winning_word } else { (high << 16) + 0x8000 };
                }
            }
            trace::ranked(Cell { lane, column: 0 }, batch, place, electorate, reporter);
            electorate.presence.round += 1;
        }
    }
}

/// The two rounds' words, from their halves.
#[inline(always)]
fn words<S: Simd>(high: Pairs<S>, low: Pairs<S>) -> [Ints<S>; 2] {
    let high: Ints<S> = high.bitcast();
    let low: Ints<S> = low.bitcast();
    [(high << 16) | (low & 0xffff), (high & !0xffff) | ((low >> 16) & 0xffff)]
}

#[cfg(test)]
mod tests {
    use hustings_model::ScenarioId;
    use hustings_model::engine::Streams;
    use hustings_simd::lanes::LANES;
    use hustings_simd::{SimdLevel, dispatch};
    use statrs::distribution::{Beta, ContinuousCDF};

    use super::*;

    const DRAWS: usize = 200;

    /// Four sums whose terms have a mean of 0 and a variance of at most 1/12.
    fn deviations<S: Simd>(simd: S, rows: usize, pool: usize) -> [f64; 4] {
        let mut halves = Halves::new(simd, rows, pool, 2);
        let mut rng = Rng::new(simd, Streams::new(5, ScenarioId(rows as u64)), 0);
        let size = rows as f64;
        let mut sums = [0.0; 4];
        for _ in 0..DRAWS {
            let [_, winners] = halves.winners(simd, &mut rng);
            for half in 0..2 * LANES {
                let row = winners.row[half] as usize;
                assert_eq!(halves.words.latest(2 * (rows + 1))[2 * row + 1][half], winners.high[half]);
                let rank = f64::from(winners.rank[half]);
                let word = words(winners.high, winners.low)[half % 2][half / 2];
                let law = Beta::new(rank + 1.0, size - rank).unwrap();
                sums[0] += law.cdf((f64::from(word) + 0.5) / 2f64.powi(32) + 0.5) - 0.5;
                sums[1] += (row as f64 + 0.5) / size - 0.5;
                sums[2] += ((row % 2) as f64 - (rows / 2) as f64 / size) / 3f64.sqrt();
                sums[3] += (rank + 0.5) / pool as f64 - 0.5;
            }
        }
        sums
    }

    /// The r-th lowest of n uniform draws follows Beta(r, n + 1 − r). Among the most nodes, nearly every round ties.
    #[test]
    fn the_word_is_an_order_statistic_and_any_node_may_hold_it() {
        for (rows, pool) in [(1, 1), (3, 3), (10, 4), (33, 7), (1001, 200), (32_767, 1), (32_766, 3), (32_767, 32_767)]
        {
            let sums = dispatch!(SimdLevel::default(), simd => deviations(simd, rows, pool));
            let error = ((DRAWS * 2 * LANES) as f64 / 12.0).sqrt();
            assert!(sums.iter().all(|sum| sum.abs() < 4.0 * error), "{rows} rows: {sums:?}");
        }
    }
}
