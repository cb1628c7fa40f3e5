//! The rules that pick a node without regard to timeouts, and pick again if it is down or crashed.
//!
//! A crashed node has no row, but can be picked. So a pick is a node's own number, and only a leader is a row.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_leaders::Priorities;
use hustings_model::engine::{Reporter, Stopped};
use hustings_model::{Network, Scenario};
use hustings_simd::lanes::{Ints, Mask, NOBODY, floats, ints};
use hustings_simd::random::Rng;
use hustings_simd::table::{gather, look_up};

use super::electorate::Electorate;
use super::lottery::{Lottery, Weights};
use super::presence::Presence;
use super::reputation::Reputations;
use super::trace;
use crate::batch::Batch;
use crate::scope::Pick;

pub struct Picking<'a, S: Simd> {
    /// By ballot: the latest round's picks. A round may hold 10^9, so they are kept only for a protocol or a trace.
    pub picks: Vec<Ints<S>>,
    keeps_picks: bool,
    scenario: &'a Scenario,
    rule: Pick,
    /// Under a protocol, each ballot is a view.
    max_ballots: u32,
    /// By node: its row, or [`NOBODY`] if it is crashed.
    rows: Vec<i32>,
    /// The node that led last.
    previous: Ints<S>,
    /// They are the same in every lane, since a failed pick changes only the copy.
    priorities: Priorities,
    priorities_after_failures: Priorities,
    lottery: Lottery<'a, S>,
    /// Without faults every node has the same reputation throughout, and none is kept.
    reputations: Option<Reputations<S>>,
}

impl<'a, S: Simd> Picking<'a, S> {
    pub fn new(simd: S, rule: Pick, scenario: &'a Scenario, network: &'a Network, is_traced: bool) -> Self {
        let mut rows = vec![NOBODY; network.nodes()];
        for (node, row) in network.live().zip(0..) {
            rows[node] = row;
        }
        let has_faults = scenario.faults.crashed.count > 0 || scenario.faults.outage.is_some();
        let priorities = Priorities::of(&scenario.validators);
        Self {
            picks: Vec::new(),
            keeps_picks: is_traced || scenario.consensus.is_some(),
            scenario,
            rule,
            max_ballots: scenario
                .consensus
                .as_ref()
                .map_or(scenario.election.max_ballots, |consensus| consensus.max_views),
            previous: ints(simd, NOBODY),
            priorities_after_failures: priorities.clone(),
            priorities,
            lottery: Lottery::new(network),
            reputations: (rule == Pick::Reputation && has_faults)
                .then(|| Reputations::new(simd, &rows, scenario.rounds)),
            rows,
        }
    }

    /// Begins sixteen new trials.
    #[inline(always)]
    pub fn start(&mut self, simd: S) {
        self.previous = ints(simd, NOBODY);
        if self.rule == Pick::Priority {
            self.priorities = Priorities::of(&self.scenario.validators);
        }
        if let Some(reputations) = &mut self.reputations {
            reputations.start(simd);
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
    ) -> Result<(), Stopped> {
        let first_round = electorate.presence.round;
        // For a trace: by round, the lane's picks.
        let mut traced_picks = Vec::new();
        for round in 0..batch.rounds {
            electorate.presence.begin_rounds::<1>(simd, rng);
            self.pick_leader(simd, batch, round, &electorate.presence, rng, reporter)?;
            if electorate.timeouts.has_memory() {
                electorate.timeouts.draw::<1>(simd, rng);
                batch.draws[round] = gather(electorate.timeouts.draws(), batch.leaders[round]);
            }
            if let Some(lane) = electorate.traced_lane {
                let ballots = batch.ballots[round][lane] as usize;
                traced_picks.push(self.picks.iter().take(ballots).map(|pick| pick[lane] as usize).collect());
            }
            electorate.end_rounds(batch.leaders[round]);
        }
        if electorate.timeouts.has_memory() {
            electorate.timeouts.of_draws(simd, &batch.draws[..batch.rounds], &mut batch.timeouts);
        } else {
            electorate.timeouts.draw_for(simd, &batch.leaders[..batch.rounds], &mut batch.timeouts, rng);
        }
        if let Some(lane) = electorate.traced_lane {
            trace_batch(lane, first_round, &traced_picks, batch, electorate, reporter);
        }
        Ok(())
    }

    /// Picks until every lane has a node that is up, and fills in the round's leader and ballots.
    #[inline(always)]
    fn pick_leader(
        &mut self,
        simd: S,
        batch: &mut Batch<S>,
        round: usize,
        presence: &Presence<S>,
        rng: &mut Rng<S>,
        reporter: &mut Reporter,
    ) -> Result<(), Stopped> {
        let has_crashes = presence.live.len() < self.rows.len();
        let mut is_open = presence.turnout().pool.simd_gt(0);
        let mut leader = ints(simd, NOBODY);
        let mut ballots = floats(simd, 0.0);
        self.picks.clear();
        let mut pick = self.previous;
        for ballot in 1..=self.max_ballots {
            pick = self.next_pick(ballot, pick, is_open, presence, rng);
            if self.keeps_picks {
                self.picks.push(pick);
            }
            let row = if has_crashes { look_up(&self.rows, pick, NOBODY) } else { pick };
            let mut has_won = is_open & row.simd_ge(0);
            if presence.has_outages() {
                has_won &= gather(&presence.down, row).simd_eq(0);
            }
            leader = has_won.select(row, leader);
            ballots = is_open.select(floats(simd, ballot as f32), ballots);
            self.previous = has_won.select(pick, self.previous);
            if let Some(reputations) = &mut self.reputations {
                reputations.end_turn(pick, is_open, has_won);
            }
            is_open &= !has_won;
            if !is_open.any_true() {
                break;
            }
            reporter.add_work(self.rows.len(), 0)?;
        }
        if let Some(reputations) = self.reputations.as_mut().filter(|_| presence.has_outages()) {
            reputations.record_votes(leader.simd_ge(0), &presence.live, &presence.down);
        }
        batch.leaders[round] = leader;
        batch.ballots[round] = ballots;
        Ok(())
    }

    /// This ballot's pick. `latest` is that of the ballot before it, or else the previous leader.
    #[inline(always)]
    fn next_pick(
        &mut self,
        ballot: u32,
        latest: Ints<S>,
        lanes: Mask<S>,
        presence: &Presence<S>,
        rng: &mut Rng<S>,
    ) -> Ints<S> {
        let simd = lanes.token();
        match self.rule {
            Pick::RoundRobin => {
                let next = latest + 1;
                next.simd_eq(self.rows.len() as i32).select(ints(simd, 0), next)
            }
            Pick::Priority if ballot == 1 => ints(simd, self.priorities.increment() as i32),
            Pick::Priority => {
                if ballot == 2 {
                    self.priorities_after_failures.clone_from(&self.priorities);
                }
                ints(simd, self.priorities_after_failures.increment() as i32)
            }
            Pick::Lottery | Pick::Reputation if self.reputations.is_none() && !presence.has_cooldown() => {
                self.lottery.draw_by_stake(simd, rng)
            }
            Pick::Lottery | Pick::Reputation => {
                let weights = Weights { rows: &self.rows, presence, reputations: self.reputations.as_ref() };
                self.lottery.draw_by_weight(lanes, &weights, rng)
            }
        }
    }
}

/// Reports a batch's picks in one lane, once its leaders have their timeouts.
#[cold]
fn trace_batch<S: Simd>(
    lane: usize,
    first_round: u32,
    picks: &[Vec<usize>],
    batch: &Batch<S>,
    electorate: &Electorate<S>,
    reporter: &mut Reporter,
) {
    for ((place, picks), round) in picks.iter().enumerate().zip(first_round..) {
        let is_elected = batch.leaders[place][lane] != NOBODY;
        let timeout_ms = f64::from(batch.timeouts[place][lane]) * electorate.timeouts.unit_ms();
        for (node, ballot) in picks.iter().zip(1..) {
            let has_won = is_elected && ballot as usize == picks.len();
            trace::picked(round, ballot, *node, has_won.then_some(timeout_ms), reporter);
        }
        if !is_elected {
            trace::stalled(round, electorate.max_ballots, reporter);
        }
    }
}
