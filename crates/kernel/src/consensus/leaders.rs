//! Who leads each view: the protocol's own rotation, or an election whose result all nodes learn at once.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_leaders::Priorities;
use hustings_model::engine::{Job, Reporter, Stopped};
use hustings_model::{Basis, Rotation, Scenario};
use hustings_simd::lanes::{Floats, Ints, NOBODY, floats, ints};
use hustings_simd::random::Rng;
use hustings_simd::table::look_up;

use super::chain::Commit;
use super::settings::Settings;
use super::times::Times;
use super::transport::Transport;
use crate::batch::Batch;
use crate::election::Election;

/// An election, with room for its one round.
struct Elections<'a, S: Simd> {
    election: Election<'a, S>,
    batch: Batch<S>,
    /// For each live node: when it votes, which is at 0, and when it has heard a quorum of votes.
    voted: Times<S>,
    heard: Times<S>,
}

pub struct Leaders<'a, S: Simd> {
    scenario: &'a Scenario,
    /// Nothing under the protocol's own rotation.
    elections: Option<Box<Elections<'a, S>>>,
    /// Under that rotation: who leads the next block's first view, unless it goes by priorities.
    next: Ints<S>,
    priorities: Option<Priorities>,
}

impl<'a, S: Simd> Leaders<'a, S> {
    pub fn new(simd: S, job: &Job<'a>, transport: &Transport<S>, traced_lane: Option<usize>) -> Self {
        let scenario = job.scenario;
        // A pick shows in the trace as the leader of a view, and a pipeline holds elections past the trial's end.
        let is_pipelined = scenario.consensus.as_ref().is_some_and(|consensus| consensus.protocol.is_pipelined);
        let traced_lane = traced_lane.filter(|_| scenario.election.rule.basis == Basis::Timeouts && !is_pipelined);
        let elections = (scenario.election.rule.basis != Basis::Protocol).then(|| {
            Box::new(Elections {
                election: Election::new(simd, job, traced_lane),
                batch: Batch { rounds: 1, ..Batch::new(simd) },
                voted: transport.times(simd, 0.0),
                heard: transport.times(simd, 0.0),
            })
        });
        Self { scenario, elections, next: ints(simd, 0), priorities: None }
    }

    /// The ms in one unit of a leader's timeout.
    pub fn unit_ms(&self) -> f64 {
        self.elections.as_ref().map_or(1.0, |elections| elections.election.unit_ms())
    }

    /// Begins sixteen new trials.
    #[inline(always)]
    pub fn start(&mut self, simd: S, rng: &mut Rng<S>) {
        self.next = ints(simd, 0);
        if let Some(elections) = &mut self.elections {
            elections.election.start(simd, rng);
        } else if self.scenario.rotation() == Some(Rotation::ByPriority) {
            self.priorities = Some(Priorities::of(&self.scenario.validators));
        }
    }

    /// The next block, with the leader of its first view and what it took to choose that one.
    #[inline(always)]
    pub fn begin_block(
        &mut self,
        settings: &Settings,
        transport: &mut Transport<S>,
        reporter: &mut Reporter,
    ) -> Result<Commit<S>, Stopped> {
        let simd = self.next.simd;
        if let Some(elections) = &mut self.elections {
            return elections.hold(simd, self.scenario, settings, transport, reporter);
        }
        if let Some(priorities) = &mut self.priorities {
            self.next = ints(simd, priorities.increment() as i32);
        }
        Ok(Commit::led_by(self.next))
    }

    /// Who leads a later view, in the lanes where the one before it had this crashed leader.
    #[inline(always)]
    pub fn of_view(&self, view: u32, crashed_leader: Ints<S>, settings: &Settings) -> Ints<S> {
        match &self.elections {
            Some(elections) => elections.election.picks()[view as usize],
            None => settings.next_node(crashed_leader),
        }
    }

    /// Ends a block that had this leader.
    #[inline(always)]
    pub fn end_block(&mut self, leader: Ints<S>, settings: &Settings) {
        self.next = if settings.keeps_its_leader { leader } else { settings.next_node(leader) };
    }
}

impl<S: Simd> Elections<'_, S> {
    #[simd]
    fn hold(
        &mut self,
        simd: S,
        scenario: &Scenario,
        settings: &Settings,
        transport: &mut Transport<S>,
        reporter: &mut Reporter,
    ) -> Result<Commit<S>, Stopped> {
        self.election.hold(simd, &mut self.batch, &mut transport.rng, reporter)?;
        let timeout = self.batch.timeouts[0];
        let ballots = self.batch.ballots[0];
        if let Some(first_pick) = self.election.picks().first() {
            return Ok(Commit { timeout, ballots, ..Commit::led_by(*first_pick) });
        }
        let leader = look_up(&transport.live, self.batch.leaders[0], NOBODY);
        let mut block = Commit { timeout, ballots, ..Commit::led_by(leader) };
        // The proposal waits for the pool's slowest timeout, and then for each ballot's votes.
        let slowest = if scenario.election.pool > 1 { self.election.slowest_in_pool(simd) } else { timeout };
        block.election_ms = slowest * self.election.unit_ms() as f32;
        if scenario.election.has_votes() {
            for ballot in 0..ballots.reduce_max() as u32 {
                let is_held = ballots.simd_gt(ballot as f32);
                block.election_ms += is_held.select(self.exchange_votes(simd, settings, transport), floats(simd, 0.0));
                block.count_messages(is_held, transport.live.len() * (settings.nodes - 1));
                reporter.add_work(4 * settings.nodes * settings.nodes, 0)?;
            }
        }
        Ok(block)
    }

    /// The time from all nodes voting together until a quorum of them has each heard a quorum.
    #[inline(always)]
    fn exchange_votes(&mut self, simd: S, settings: &Settings, transport: &mut Transport<S>) -> Floats<S> {
        transport.exchange(simd, &self.voted, &self.voted, settings.quorum, &mut self.heard);
        transport.quorum_of(simd, &self.heard, settings.quorum)
    }
}
