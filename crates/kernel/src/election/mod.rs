//! The election of a leader in each round.
//!
//! Tables here have a *row* for each node that is not crashed, and a leader is named by its row. A round finds who is
//! [present](presence), and draws their [timeouts]. One of three methods then chooses: [ranking], [voting] or [picking].
//!
//! | the rule | method | rounds in one table |
//! | --- | --- | --- |
//! | ignores timeouts | [picking] | 1 |
//! | has votes, with unequal stakes or a bloc | [voting] | 1 |
//! | otherwise, with alike nodes that all stand | [ranking] by [halves] | 8 |
//! | otherwise, with uniform timeouts and nodes that all stand | [ranking] by [coarse] keys | 4 |
//! | otherwise | [ranking] by whole keys | 4 |
//!
//! [`Electorate::new`] says when tables are narrower than that. A user's formula ranks nodes through [scores].

mod ballots;
mod coarse;
mod electorate;
mod halves;
mod lottery;
mod picking;
mod presence;
mod program;
mod ranking;
mod reputation;
mod scores;
mod timeouts;
mod trace;
mod voting;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::engine::{Job, Reporter, Stopped};
use hustings_model::{RoundResult, TrialResults};
use hustings_odds::ballot;
use hustings_simd::lanes::{Floats, Ints, floats};
use hustings_simd::order::nth;
use hustings_simd::random::Rng;

use self::electorate::Electorate;
use self::picking::Picking;
use self::ranking::Ranking;
use self::voting::Voting;
use crate::batch::{BATCH, Batch};
use crate::counts::Counts;
use crate::group::{Group, groups, traced_lane};
use crate::scope::Pick;

enum Method<'a, S: Simd> {
    Ranking(Box<Ranking<'a, S>>),
    Voting(Box<Voting<S>>),
    Picking(Box<Picking<'a, S>>),
}

/// The elections of sixteen trials.
pub struct Election<'a, S: Simd> {
    electorate: Electorate<'a, S>,
    method: Method<'a, S>,
    /// The candidates in a full pool.
    pool: usize,
}

impl<'a, S: Simd> Election<'a, S> {
    pub fn new(simd: S, job: &Job<'a>, traced_lane: Option<usize>) -> Self {
        let Job { scenario, network, .. } = *job;
        let electorate = Electorate::new(simd, scenario, network, traced_lane);
        let method = if let Some(pick) = Pick::of(scenario.election.rule) {
            Method::Picking(Box::new(Picking::new(simd, pick, scenario, network, traced_lane.is_some())))
        } else if ballot::is_anonymous(scenario) {
            Method::Ranking(Box::new(Ranking::new(simd, scenario, &electorate)))
        } else {
            Method::Voting(Box::new(Voting::new(simd, scenario, network)))
        };
        Self { electorate, method, pool: scenario.election.pool }
    }

    /// The ms in one unit of a timeout.
    pub fn unit_ms(&self) -> f64 {
        self.electorate.timeouts.unit_ms()
    }

    /// Begins sixteen new trials.
    #[simd]
    pub fn start(&mut self, simd: S, rng: &mut Rng<S>) {
        self.electorate.presence.start(simd, rng);
        self.electorate.timeouts.start(rng);
        if let Some(scores) = &mut self.electorate.scores {
            scores.start(simd);
        }
        match &mut self.method {
            Method::Ranking(ranking) => ranking.start(),
            Method::Voting(_) => {}
            Method::Picking(picking) => picking.start(simd),
        }
    }

    /// Holds the next `batch.rounds` rounds, and fills in the rest of the batch.
    #[inline(always)]
    pub fn hold(
        &mut self,
        simd: S,
        batch: &mut Batch<S>,
        rng: &mut Rng<S>,
        reporter: &mut Reporter,
    ) -> Result<(), Stopped> {
        let electorate = &mut self.electorate;
        match &mut self.method {
            Method::Ranking(ranking) => ranking.hold(simd, batch, electorate, rng, reporter),
            Method::Voting(voting) => voting.hold(simd, batch, electorate, rng, reporter)?,
            Method::Picking(picking) => picking.hold(simd, batch, electorate, rng, reporter)?,
        }
        reporter.add_work(batch.rounds * electorate.presence.live.len(), 0)
    }

    /// The node that each ballot of the latest round picked. Empty under a rule that ranks timeouts.
    pub fn picks(&self) -> &[Ints<S>] {
        match &self.method {
            Method::Picking(picking) => &picking.picks,
            Method::Ranking(_) | Method::Voting(_) => &[],
        }
    }

    /// The longest timeout in the latest round's pool, under a protocol and without smoothing.
    #[simd]
    pub fn slowest_in_pool(&self, simd: S) -> Floats<S> {
        let Electorate { presence, timeouts, .. } = &self.electorate;
        let mut slowest = [floats(simd, 0.0)];
        timeouts.of_draws(simd, &[nth(&timeouts.keys, presence.turnout().pool - 1, self.pool)], &mut slowest);
        slowest[0]
    }
}

/// Runs a job that has no protocol.
#[inline(always)]
pub fn simulate<S: Simd>(
    simd: S,
    job: &Job,
    results: &mut TrialResults,
    reporter: &mut Reporter,
) -> Result<(), Stopped> {
    let rounds = job.scenario.rounds as usize;
    let mut election = Election::new(simd, job, traced_lane(job, reporter));
    let mut counts = Counts::new(simd, job.network.live().collect(), job.network.nodes(), election.unit_ms());
    let mut batch = Batch::new(simd);
    let mut rng = Rng::new(simd, job.streams, 0);
    for group in groups(&job.trials) {
        rng.restart(simd, job.streams, group.first_trial);
        election.start(simd, &mut rng);
        for first_round in (0..rounds).step_by(BATCH) {
            batch.rounds = BATCH.min(rounds - first_round);
            election.hold(simd, &mut batch, &mut rng, reporter)?;
            results.stop_at(election.electorate.scores.as_ref().and_then(|scores| scores.fault.as_ref()))?;
            counts.add(simd, &batch);
            if reporter.watcher.keeps_rounds() {
                keep_rounds(&batch, first_round, &group, &election, reporter);
            }
            reporter.add_work(0, (batch.rounds * group.wanted.len()) as u64)?;
        }
        counts.push_to(simd, results, None, group.wanted);
    }
    Ok(())
}

#[inline(never)]
fn keep_rounds<S: Simd>(
    batch: &Batch<S>,
    first_round: usize,
    group: &Group,
    election: &Election<S>,
    reporter: &mut Reporter,
) {
    for lane in group.wanted.clone() {
        for place in 0..batch.rounds {
            let Ok(row) = usize::try_from(batch.leaders[place][lane]) else { continue };
            reporter.watcher.keep_round(RoundResult {
                trial: group.first_trial + lane as u64,
                round: (first_round + place) as u32,
                leader: election.electorate.presence.live[row] as u32,
                timeout_ms: f64::from(batch.timeouts[place][lane]) * election.unit_ms(),
                ballots: batch.ballots[place][lane].into(),
                block: None,
            });
        }
    }
}
