//! Who leads each view. All nodes learn it at once, and an election only delays the proposal.

use std::collections::VecDeque;

use hustings_model::engine::{Reporter, Stopped};
use hustings_model::{Basis, Network, ProtocolInfo, Rotation, Scenario};

use super::wire::Wire;
use crate::elections::Elections;
use crate::{Rng, Rule};

/// Rounds whose leaders stay on record, for the nodes that come to them late.
const MEMORY: usize = 256;

#[derive(Debug, Clone, Copy)]
pub struct Mandate {
    pub leader: usize,
    /// What the election adds before the proposal.
    pub delay_ms: f64,
    pub timeout_ms: f64,
    /// Held so far in this round.
    pub ballots: f64,
}

pub struct Leaders<'a> {
    election: Elections<'a>,
    protocol: &'a ProtocolInfo,
    basis: Basis,
    /// By round from `oldest` on, and by view. The last round is the open one.
    rounds: VecDeque<Vec<Option<Mandate>>>,
    oldest: u32,
    ballots: f64,
    /// PBFT's, who stays until a view fails.
    primary: usize,
    /// Votes sent since they were last counted.
    pub messages: u64,
}

impl<'a> Leaders<'a> {
    pub fn new(
        scenario: &'a Scenario,
        network: &'a Network,
        protocol: &'a ProtocolInfo,
        rule: &Rule,
        rng: Rng,
    ) -> Self {
        let election = Elections::new(scenario, network, rule, rng);
        Self {
            election,
            protocol,
            basis: rule.info.basis,
            rounds: [Vec::new()].into(),
            oldest: 0,
            ballots: 0.0,
            primary: 0,
            messages: 0,
        }
    }

    /// Nothing if the view's election stalled, or its round is long past.
    #[inline]
    pub fn of(
        &mut self,
        (round, view): (u32, u32),
        now_ms: f64,
        wire: &mut Wire,
        reporter: &mut Reporter,
    ) -> Result<Option<Mandate>, Stopped> {
        let place = round.wrapping_sub(self.oldest) as usize;
        while place + 1 == self.rounds.len() && self.rounds[place].len() <= view as usize {
            let mandate = self.elect(self.rounds[place].len(), now_ms, wire, reporter)?;
            self.rounds[place].push(mandate);
        }
        // Nodes that missed a commit go on through views that no one else reached. Those follow in rotation.
        let rotated = |last: Mandate, steps: usize| Mandate {
            leader: (last.leader + steps) % self.election.round.network.nodes(),
            ..last
        };
        Ok(self.rounds.get(place).and_then(|views| {
            views
                .get(view as usize)
                .copied()
                .unwrap_or_else(|| Some(rotated((*views.last()?)?, view as usize + 1 - views.len())))
        }))
    }

    fn elect(
        &mut self,
        view: usize,
        now_ms: f64,
        wire: &mut Wire,
        reporter: &mut Reporter,
    ) -> Result<Option<Mandate>, Stopped> {
        let (nodes, round) = (self.election.round.network.nodes(), &mut self.election.round);
        if self.basis == Basis::Protocol {
            let leader = if self.protocol.rotation() == Some(Rotation::SameLeader) {
                Some((self.primary + view) % nodes)
            } else {
                self.election.ballot(view as u32 + 1)
            };
            return Ok(leader.map(|leader| Mandate { leader, delay_ms: 0.0, timeout_ms: f64::NAN, ballots: f64::NAN }));
        }
        (0..nodes).for_each(|node| round.down[node] = wire.is_down(node, now_ms, &mut round.rng));
        let (votes, races) = (round.scenario.election.has_votes(), self.basis == Basis::Timeouts);
        let leader = if races { self.election.hold(reporter)? } else { self.election.ballot(view as u32 + 1) };
        self.ballots += if races { f64::from(self.election.round.ballot) } else { 1.0 };
        let Some(leader) = leader else { return Ok(None) };
        self.election.draw_for(leader);
        let round = &self.election.round;
        let (mut delay_ms, timeout_ms) =
            (if round.has_drawn && races { round.slowest_in_pool_ms } else { 0.0 }, round.timeout_ms(leader));
        for _ in 0..if votes { round.ballot } else { 0 } {
            delay_ms += self.exchange(wire);
            reporter.add_work(4 * nodes * nodes, 0)?;
        }
        Ok(Some(Mandate { leader, delay_ms, timeout_ms, ballots: self.ballots }))
    }

    /// The time from all nodes voting together until a quorum of them has each heard a quorum.
    fn exchange(&mut self, wire: &Wire) -> f64 {
        let round = &mut self.election.round;
        let (nodes, rng) = (round.down.len(), &mut round.rng);
        let up: Vec<_> = (0..nodes).filter(|node| !round.down[*node]).collect();
        let rank = (self.protocol.quorum.of(nodes as u64) as usize).min(up.len()) - 1;
        let (mut arrivals, mut heard) = (Vec::new(), Vec::new());
        for &to in &up {
            arrivals.clear();
            arrivals.extend(up.iter().map(|from| if *from == to { 0.0 } else { wire.delay_ms(*from, to, rng) }));
            heard.push(*arrivals.select_nth_unstable_by(rank, f64::total_cmp).1);
        }
        self.messages += (up.len() * (nodes - 1)) as u64;
        *heard.select_nth_unstable_by(rank, f64::total_cmp).1
    }

    /// The open round ends with this leader, in this view.
    pub fn end_round(&mut self, leader: Option<usize>, view: u32) {
        self.election.end_round(leader);
        (self.primary, self.ballots) = ((self.primary + view as usize) % self.election.round.network.nodes(), 0.0);
        let mut views = Vec::new();
        if self.rounds.len() > MEMORY {
            views = self.rounds.pop_front().unwrap_or_default();
            views.clear();
            self.oldest += 1;
        }
        self.rounds.push_back(views);
    }
}
