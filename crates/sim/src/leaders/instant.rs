//! Leaders whom all nodes learn of at once. An election then only delays the proposal.

use std::collections::VecDeque;

use hustings_model::engine::Stopped;
use hustings_model::{Basis, Rotation};

use super::{Leader, ViewId};
use crate::block::Block;
use crate::world::World;

/// The views whose leaders stay on record, for the nodes that come to them late.
const MEMORY: usize = 1024;

struct Turn {
    view: ViewId,
    /// Nothing if its election stalled.
    leader: Option<Leader>,
    has_proposal: bool,
}

#[derive(Default)]
pub struct Turns {
    /// In order.
    recent: VecDeque<Turn>,
    /// The first view without a leader. Its height is the one whose round is open.
    next: ViewId,
    /// The views and the ballots of the open round so far.
    views: u32,
    ballots: f64,
}

impl Turns {
    /// Nodes that missed a commit go on through views that no one else reached. Those follow in rotation.
    #[inline]
    fn look_up(&self, view: ViewId, nodes: usize) -> Option<Leader> {
        let mut turn = self.recent.back()?;
        if turn.view > view {
            let later = self.recent.partition_point(|turn| turn.view <= view);
            turn = self.recent.get(later.checked_sub(1)?)?;
        }
        let leader = turn.leader.filter(|_| turn.view.height == view.height)?;
        match (view.view - turn.view.view) as usize {
            0 => Some(leader),
            steps => Some(Leader { node: (leader.node + steps) % nodes, ..leader }),
        }
    }

    pub fn note_proposal(&mut self, view: ViewId) {
        if let Some(turn) = self.recent.back_mut().filter(|turn| turn.view == view) {
            turn.has_proposal = true;
        }
    }
}

impl World<'_, '_> {
    /// The messages of an election that this calls for count toward `height`.
    #[inline]
    pub(crate) fn instant_leader(&mut self, view: ViewId, height: u32) -> Option<Leader> {
        while self.leaders.turns.next.height == view.height && self.leaders.turns.next.view <= view.view {
            self.take_turn(height);
        }
        self.leaders.turns.look_up(view, self.settings.nodes)
    }

    fn take_turn(&mut self, height: u32) {
        if self.settings.consensus.protocol.is_pipelined
            && let Some(Turn { leader: Some(leader), has_proposal: true, .. }) = self.leaders.turns.recent.back()
        {
            self.end_round(leader.node);
        }
        let leader = self.elect(height).unwrap_or_else(|Stopped| {
            self.is_stopped = true;
            None
        });
        if let Some(leader) = leader {
            self.leaders.latest = Some(leader.node);
        }
        let turns = &mut self.leaders.turns;
        if turns.recent.len() == MEMORY {
            turns.recent.pop_front();
        }
        turns.recent.push_back(Turn { view: turns.next, leader, has_proposal: false });
        turns.next.view += 1;
    }

    fn end_round(&mut self, leader: usize) {
        self.leaders.elections.end_round(Some(leader));
        self.leaders.turns.views = 0;
        self.leaders.turns.ballots = 0.0;
    }

    /// A node is the first to commit a block, under a protocol that decides one height at a time.
    pub(crate) fn end_height(&mut self, block: &Block, view: u32) {
        let deciding = ViewId { height: block.height(), view };
        if let Some(claims) = self.leaders.contests.claims_of(deciding) {
            self.leaders.elections.keep_draws(&claims);
        }
        // PBFT's primary stays, though it may have proposed another's block.
        let primary = match self.settings.scenario.rotation() {
            Some(Rotation::SameLeader) => self.instant_leader(deciding, deciding.height),
            _ => None,
        };
        self.end_round(primary.map_or(block.proposer(), |primary| primary.node));
        self.leaders.turns.next = ViewId { height: block.height() + 1, view: 0 };
    }

    fn elect(&mut self, height: u32) -> Result<Option<Leader>, Stopped> {
        self.leaders.turns.views += 1;
        let turn = self.leaders.turns.views;
        let election = &self.settings.scenario.election;
        if election.rule.basis == Basis::Protocol {
            return Ok(self.leaders.elections.ballot(turn).map(Leader::unelected));
        }
        self.note_who_is_down();
        let elections = &mut self.leaders.elections;
        let ranks_timeouts = election.rule.basis == Basis::Timeouts;
        let winner = if ranks_timeouts { elections.hold(self.reporter)? } else { elections.ballot(turn) };
        let ballots = if ranks_timeouts { elections.round.ballot } else { 1 };
        self.leaders.turns.ballots += f64::from(ballots);
        let Some(node) = winner else { return Ok(None) };
        elections.draw_for(node);
        let mut leader = Leader {
            delay_ms: if ranks_timeouts { elections.time_to_form_pool_ms() } else { 0.0 },
            timeout_ms: elections.round.timeout_ms(node),
            ballots: self.leaders.turns.ballots,
            ..Leader::unelected(node)
        };
        if election.has_votes() {
            for _ in 0..ballots {
                leader.delay_ms += self.exchange_votes(height);
                self.reporter.add_work(self.settings.nodes.pow(2), 0)?;
            }
        }
        Ok(Some(leader))
    }

    pub(super) fn note_who_is_down(&mut self) {
        let Self { leaders, transport, is_running, now_ms, .. } = self;
        leaders.elections.set_down(|node| !is_running[node] || transport.is_out(node, *now_ms));
    }

    /// The time from all nodes voting together until a quorum of them has each heard a quorum.
    fn exchange_votes(&mut self, height: u32) -> f64 {
        let nodes = self.settings.nodes;
        let up: Vec<_> = (0..nodes).filter(|node| !self.leaders.elections.round.is_down(*node)).collect();
        let rank = (self.settings.consensus.protocol.quorum.of(nodes as u64) as usize).min(up.len()) - 1;
        let mut delays_ms = Vec::with_capacity(up.len());
        let mut quorums_ms = Vec::with_capacity(up.len());
        for &to in &up {
            delays_ms.clear();
            for &from in &up {
                delays_ms.push(if from == to { 0.0 } else { self.transport.sure_delay_ms(from, to) });
            }
            quorums_ms.push(*delays_ms.select_nth_unstable_by(rank, f64::total_cmp).1);
        }
        self.monitor.count_messages(height, (up.len() * (nodes - 1)) as u64, 0);
        *quorums_ms.select_nth_unstable_by(rank, f64::total_cmp).1
    }

    pub(crate) fn note_proposal(&mut self, view: ViewId) {
        self.leaders.turns.note_proposal(view);
    }
}
