//! Elections in which every candidate is as likely to win, so that no vote need be cast.
//!
//! The number of ballots is drawn from its law. Only the winning ballot has timeouts: a rank within the pool is drawn, and
//! the node at that rank leads. Under `min` the pool is one node.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::Scenario;
use hustings_model::engine::Reporter;
use hustings_simd::lanes::{Ints, Mask, NOBODY, ints};
use hustings_simd::order::{nth_of_each, row_of_each};
use hustings_simd::random::Rng;

use super::ballots::BallotLaw;
use super::coarse::Coarse;
use super::electorate::Electorate;
use super::halves::Halves;
use super::trace::{self, Cell};
use crate::batch::{Batch, WIDE, all_stall};

pub struct Ranking<'a, S: Simd> {
    ballots: BallotLaw<'a, S>,
    /// The candidates in a full pool.
    pool: usize,
    /// Whether every round elects at its first ballot.
    is_sure: bool,
    /// Whether the lowest key that is not resting always leads.
    is_min_with_cooldown: bool,
    /// Faster ways, where all nodes stand in every round: if they are alike, and if their timeouts are uniform.
    halves: Option<Halves<S>>,
    coarse: Option<Coarse<S>>,
}

/// The winning keys of `W` rounds, and the rows that hold them.
struct Found<S: Simd, const W: usize> {
    keys: [Ints<S>; W],
    rows: [Ints<S>; W],
}

impl<'a, S: Simd> Ranking<'a, S> {
    pub fn new(simd: S, scenario: &'a Scenario, electorate: &Electorate<S>) -> Self {
        let Electorate { presence, timeouts, width, .. } = electorate;
        let rows = scenario.live_nodes();
        let pool = scenario.election.pool.min(rows);
        // A protocol holds one round at a time, and asks for more of it than the leader.
        let all_stand = !presence.has_outages() && !presence.has_cooldown() && scenario.consensus.is_none();
        let takes_halves = all_stand && timeouts.keys_are_words() && rows <= Halves::<S>::MOST_ROWS;
        let uniform_scales = timeouts.uniform_scales().filter(|_| all_stand && *width == WIDE);
        let is_sure = scenario.election.quorum.is_none() && !presence.turnout_varies();
        Self {
            ballots: BallotLaw::new(simd, scenario),
            pool,
            is_sure,
            is_min_with_cooldown: is_sure && pool == 1 && presence.has_cooldown() && electorate.scores.is_none(),
            halves: takes_halves.then(|| Halves::new(simd, rows, pool, *width)),
            coarse: uniform_scales.and_then(|scales| Coarse::new(simd, scales)),
        }
    }

    /// Begins sixteen new trials.
    pub fn start(&mut self) {
        if let Some(halves) = &mut self.halves {
            halves.start();
        }
        if let Some(coarse) = &mut self.coarse {
            coarse.start();
        }
    }

    /// Holds the batch's rounds.
    #[simd]
    pub fn hold(
        &mut self,
        simd: S,
        batch: &mut Batch<S>,
        electorate: &mut Electorate<S>,
        rng: &mut Rng<S>,
        reporter: &mut Reporter,
    ) {
        let rounds = batch.rounds;
        batch.is_sure = self.is_sure;
        if !self.is_sure && !electorate.presence.turnout_varies() {
            let turnout = electorate.presence.turnout();
            self.ballots.draw(turnout, &mut batch.leaders[..rounds], &mut batch.ballots[..rounds], rng);
        }
        // Rounds are ranked a whole table at a time. Those past the end of a trial are then ignored.
        batch.leaders[rounds..rounds.next_multiple_of(2 * electorate.width)].fill(ints(simd, NOBODY));
        match (&mut self.halves, electorate.width) {
            (Some(halves), WIDE) => halves.rank::<WIDE>(simd, batch, electorate, rng, reporter),
            (Some(halves), _) => halves.rank::<1>(simd, batch, electorate, rng, reporter),
            (None, WIDE) => self.rank::<WIDE>(simd, batch, electorate, rng, reporter),
            (None, _) => self.rank::<1>(simd, batch, electorate, rng, reporter),
        }
        electorate.timeouts.of_draws(simd, &batch.draws[..rounds], &mut batch.timeouts);
    }

    /// Fills in the leaders and their draws, `W` rounds at a time.
    #[simd]
    fn rank<const W: usize>(
        &mut self,
        simd: S,
        batch: &mut Batch<S>,
        electorate: &mut Electorate<S>,
        rng: &mut Rng<S>,
        reporter: &mut Reporter,
    ) {
        for table in 0..batch.rounds.div_ceil(W) {
            let leaders = &mut batch.leaders.as_chunks_mut::<W>().0[table];
            if electorate.presence.turnout_varies() {
                electorate.presence.begin_rounds::<W>(simd, rng);
                let ballots = &mut batch.ballots.as_chunks_mut::<W>().0[table];
                for (column, turnout) in electorate.presence.turnouts[..W].iter().enumerate() {
                    self.ballots.draw(*turnout, &mut leaders[column..=column], &mut ballots[column..=column], rng);
                }
            }
            if self.is_sure || electorate.timeouts.has_memory() || !all_stall(leaders) {
                let found = self.find::<W>(simd, leaders, electorate, rng);
                for (leader, row) in leaders.iter_mut().zip(found.rows) {
                    *leader = if self.is_sure { row } else { leader.simd_ge(0).select(row, *leader) };
                }
                batch.draws.as_chunks_mut::<W>().0[table] = electorate.timeouts.draws_of(found.rows, found.keys);
            }
            let last_leader = leaders[W - 1];
            if let Some(lane) = electorate.traced_lane {
                for (column, place) in (table * W..batch.rounds).take(W).enumerate() {
                    trace::ranked(Cell { lane, column }, batch, place, electorate, reporter);
                }
            }
            electorate.end_rounds(last_leader);
        }
    }

    /// Draws the keys of `W` rounds, and finds a winner wherever `leaders` does not say that the round stalls.
    #[inline(always)]
    fn find<const W: usize>(
        &mut self,
        simd: S,
        leaders: &[Ints<S>; W],
        electorate: &mut Electorate<S>,
        rng: &mut Rng<S>,
    ) -> Found<S, W> {
        let Electorate { presence, timeouts, traced_lane, .. } = electorate;
        let mut ranks = [ints(simd, 0); W];
        if self.pool > 1 {
            for (rank, turnout) in ranks.iter_mut().zip(&presence.turnouts) {
                *rank = rng.below(turnout.pool);
            }
        }
        if let Some(coarse) = &mut self.coarse {
            let table = timeouts.keys.as_chunks_mut::<W>().0;
            coarse.draw(table, rng);
            let keys = nth_of_each(table, ranks, self.pool);
            if let Some(rows) = coarse.unrivalled_rows(table, keys, self.pool == 1) {
                return Found { keys, rows };
            }
            coarse.refine(table, rng);
        } else {
            timeouts.draw::<W>(simd, rng);
            // A trace shows who was barred, so it takes the long way to the same result.
            let takes_one_pass = W == 1 && self.is_min_with_cooldown && traced_lane.is_none();
            if takes_one_pass && let Some(lowest) = presence.lowest_rested(&timeouts.keys) {
                return Found { keys: [lowest.key; W], rows: [lowest.row; W] };
            }
            electorate.finish_keys(Mask::splat(simd, true), rng);
        }
        let mut is_elected = [Mask::splat(simd, true); W];
        if !self.is_sure {
            for (is_elected, leader) in is_elected.iter_mut().zip(leaders) {
                *is_elected = leader.simd_ge(0);
            }
        }
        let table = electorate.timeouts.keys.as_chunks::<W>().0;
        let keys = nth_of_each(table, ranks, self.pool);
        Found { keys, rows: row_of_each(table, keys, is_elected, rng) }
    }
}
