//! The election, in stages: who is present, draw, rank, choose and count.

mod counts;
mod draw;
mod halves;
mod odds;
mod pick;
mod presence;
mod trace;
mod vote;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::engine::{Job, Reporter, Stopped};
use hustings_model::{Network, Scenario, TrialResults};
use hustings_odds::ballot;

pub use self::counts::Counts;
use self::draw::Timeouts;
use self::odds::Shortcut;
use self::pick::Picker;
use self::presence::Presence;
use self::vote::Voting;
use crate::lanes::{Floats, Ints, LANES, Mask, NOBODY, floats, groups, ints};
use crate::order::{Best, Lowest, nth, row_of};
use crate::random::Rng;

/// The rounds that are counted together.
pub const BATCH: usize = 40;

/// How a round ended, in each lane.
#[derive(Clone, Copy)]
pub struct Held<S: Simd> {
    /// [`NOBODY`] where the round stalled.
    pub leader: Ints<S>,
    /// In the sampler's units.
    pub timeout: Floats<S>,
    pub ballots: Floats<S>,
}

impl<S: Simd> Held<S> {
    #[inline(always)]
    pub fn stalled(simd: S) -> Self {
        Self { leader: ints(simd, NOBODY), timeout: floats(simd, 0.0), ballots: floats(simd, 0.0) }
    }

    #[inline(always)]
    pub fn elected(&self) -> Mask<S> {
        self.leader.simd_ge(0)
    }
}

enum Method<'a, S: Simd> {
    Shortcut(Shortcut<'a, S>),
    Vote(Voting<S>),
    Pick(Picker<'a, S>),
}

pub struct Election<'a, S: Simd> {
    presence: Presence<S>,
    pub timeouts: Timeouts<S>,
    method: Method<'a, S>,
    pool: usize,
    max_ballots: u32,
    /// The lane that is being traced.
    traced: Option<usize>,
}

impl<'a, S: Simd> Election<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, scenario: &'a Scenario, network: &'a Network, traced: Option<usize>) -> Self {
        let method = if let Some(pick) = crate::scope::Pick::of(scenario.election.rule) {
            Method::Pick(Picker::new(simd, pick, scenario, network))
        } else if ballot::is_anonymous(scenario) {
            Method::Shortcut(Shortcut::new(simd, scenario))
        } else {
            Method::Vote(Voting::new(simd, scenario, network))
        };
        let presence = Presence::new(simd, scenario, network);
        let timeouts = Timeouts::new(simd, scenario, network, &presence);
        Self {
            presence,
            timeouts,
            method,
            pool: scenario.election.pool,
            max_ballots: scenario.election.max_ballots,
            traced,
        }
    }

    #[inline(always)]
    pub fn start(&mut self, rng: &mut Rng<S>) {
        self.presence.start(rng);
        self.timeouts.start(rng);
        if let Method::Pick(picker) = &mut self.method {
            picker.start();
        }
    }

    /// How many rounds can go through each stage together: one, if each depends on the last.
    #[inline(always)]
    fn batch(&self) -> usize {
        let independent =
            matches!(self.method, Method::Shortcut(_)) && !self.presence.varies() && !self.timeouts.remembers;
        match &self.timeouts.halves {
            _ if !independent => 1,
            Some(halves) => halves.batch,
            None => (BATCH * 1000 / self.timeouts.keys.len()).clamp(1, BATCH),
        }
    }

    /// Holds a round for each entry of `held`, from `first` on.
    #[simd]
    pub fn hold(
        &mut self,
        simd: S,
        first: u32,
        held: &mut [Held<S>],
        rng: &mut Rng<S>,
        reporter: &mut Reporter,
    ) -> Result<(), Stopped> {
        let (batch, mut round) = (self.batch(), first);
        for held in held.chunks_mut(batch) {
            self.presence.begin(round, rng);
            let (presence, timeouts) = (&self.presence, &mut self.timeouts);
            match &mut self.method {
                Method::Shortcut(shortcut) => {
                    shortcut.ballots(simd, held, presence, rng);
                    let traced = self.traced.map(|lane| (lane, round, self.max_ballots, &mut *reporter));
                    rank(simd, held, self.pool, presence, timeouts, rng, traced);
                    timeouts.convert(simd, held);
                }
                Method::Vote(voting) => {
                    held[0] = voting.hold(simd, (round, self.traced), presence, timeouts, rng, reporter)?
                }
                Method::Pick(picker) => {
                    held[0] = picker.hold((round, self.traced), presence, timeouts, rng, reporter)?
                }
            }
            self.timeouts.carry_over();
            self.presence.end(round, held[0].leader);
            reporter.add_work(held.len() * self.timeouts.keys.len(), 0)?;
            round += held.len() as u32;
        }
        Ok(())
    }
}

/// Finds the leader of each round that elects one, and leaves its key in place of its timeout.
///
/// Every candidate is as likely to win, so a rank is drawn and only its holder is looked for.
#[simd]
fn rank<S: Simd>(
    simd: S,
    held: &mut [Held<S>],
    pool: usize,
    presence: &Presence<S>,
    timeouts: &mut Timeouts<S>,
    rng: &mut Rng<S>,
    traced: Option<(usize, u32, u32, &mut Reporter)>,
) {
    let mut traced = traced;
    if let Some(halves) = &mut timeouts.halves {
        halves.rank(simd, held, rng);
        if let Some((lane, first, max_ballots, reporter)) = &mut traced {
            for (step, held) in held.iter().enumerate() {
                timeouts.recall(step, held);
                trace::ranked(*lane, (*first + step as u32, *max_ballots), *held, presence, timeouts, reporter);
            }
        }
        return;
    }
    // A copy that no call can reach stays in registers.
    let mut draws = *rng;
    // Ranking while drawing gives the same result, and pays only where sixteen lanes fit one register.
    let plain = S::i32s::LEN == LANES && timeouts.is_plain(presence);
    for (held, step) in held.iter_mut().zip(0..) {
        let elected = held.elected();
        if elected.any_true() || timeouts.remembers {
            let rank = if pool > 1 { draws.below(presence.pool) } else { ints(simd, 0) };
            let (key, row) = if plain && pool == 1 {
                let mut best = Best::new(simd);
                timeouts.draw_plain(
                    &mut draws,
                    #[inline(always)]
                    |key| best.add(key),
                );
                (best.key, best.row())
            } else if plain && pool <= 4 {
                let mut lowest = Lowest::<_, 4>::new(simd);
                timeouts.draw_plain(
                    &mut draws,
                    #[inline(always)]
                    |key| lowest.add(key),
                );
                (lowest.at(rank), None)
            } else {
                timeouts.draw(None, presence, &mut draws);
                (nth(&timeouts.keys, rank, pool), None)
            };
            held.timeout = key.bitcast();
            held.leader = match row {
                Some(row) => elected.select(row, held.leader),
                None => row_of(&timeouts.keys, key, elected, &mut draws),
            };
        }
        if let Some((lane, first, max_ballots, reporter)) = &mut traced {
            trace::ranked(*lane, (*first + step, *max_ballots), *held, presence, timeouts, reporter);
        }
    }
    *rng = draws;
}

#[inline(always)]
pub fn simulate<S: Simd>(simd: S, job: &Job, block: &mut TrialResults, reporter: &mut Reporter) -> Result<(), Stopped> {
    let (rounds, streams) = (job.scenario.rounds, job.streams);
    let traced = reporter.watcher.is_tracing().then_some(job.trials.start as usize % LANES);
    let mut election = Election::new(simd, job.scenario, job.network, traced);
    let (mut counts, mut held) = (Counts::new(simd, job.network.nodes()), [Held::stalled(simd); BATCH]);
    for (first, lanes) in groups(&job.trials) {
        let mut rng = Rng::new(simd, streams, first);
        election.start(&mut rng);
        for round in (0..rounds).step_by(BATCH) {
            let held = &mut held[..BATCH.min((rounds - round) as usize)];
            election.hold(simd, round, held, &mut rng, reporter)?;
            counts.add(simd, held);
            reporter.add_work(0, (held.len() * lanes.len()) as u64)?;
        }
        counts.push_to(simd, block, election.timeouts.sampler.unit_ms, None, lanes);
    }
    Ok(())
}
