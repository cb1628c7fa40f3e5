//! QBFT, IBFT 2.0 and PBFT: a proposal to all, then prepares and commits from all to all.
//!
//! A view fails only if its leader is crashed. So a block is the view changes up to the first live leader, and then
//! that leader's three phases.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::engine::Stopped;
use hustings_model::protocol::tolerated;
use hustings_simd::lanes::{Floats, Ints, Mask, count, floats};

use super::chain::{Chain, Commit};
use super::leaders::Leaders;
use super::settings::Settings;
use super::times::{NEVER, Times, earliest, when};
use super::transport::Transport;
use crate::scope::Protocol;

/// Each live node's times at one height.
struct Nodes<S: Simd> {
    /// When it entered its view. Between heights, when it committed.
    entered: Times<S>,
    /// When it could begin to check the proposal, and when it had done so.
    proposed: Times<S>,
    accepted: Times<S>,
    /// When it sent its vote in the phase under way, and when it had heard a quorum of them.
    voted: Times<S>,
    heard: Times<S>,
}

#[simd]
pub fn run<S: Simd>(
    simd: S,
    settings: &Settings,
    transport: &mut Transport<S>,
    leaders: &mut Leaders<S>,
    chain: &mut Chain<S>,
) -> Result<(), Stopped> {
    let [entered, proposed, accepted, voted, heard] = [(); 5].map(|()| transport.times(simd, 0.0));
    let nodes = &mut Nodes { entered, proposed, accepted, voted, heard };
    let mut view_change = ViewChange::new(simd, transport);
    while chain.goes_on() {
        let mut block = leaders.begin_block(settings, transport, chain.reporter)?;
        let mut failing = transport.crashed(block.leader) & chain.running;
        let mut begun = begin_height(&block, failing, settings, transport, chain, nodes);
        chain.begin_view(0, block.leader, chain.due, transport)?;
        for view in 1..settings.max_views {
            if !failing.any_true() {
                break;
            }
            // With the origin moved on by the timer, the times at which nodes entered a view are its deadlines.
            chain.move_origin(failing.select(floats(simd, settings.timer_ms(view - 1)), floats(simd, 0.0)));
            block.leader = failing.select(leaders.of_view(view, block.leader, settings), block.leader);
            count(&mut block.views, failing);
            chain.begin_view(view, block.leader, when(failing, earliest(&nodes.entered)), transport)?;
            let ready = view_change.hold(failing, settings, transport, nodes, &mut block);
            begun = failing.select(ready, begun);
            failing &= transport.crashed(block.leader);
        }
        chain.timestamp = settings.timestamp(chain.timestamp, begun, block.views.simd_eq(1));
        three_phases(settings, transport, nodes, &mut block);
        chain.add(simd, &block)?;
        chain.move_origin_to_earliest(&mut nodes.entered);
        leaders.end_block(block.leader, settings);
    }
    Ok(())
}

/// Waits out the block period, and sends the first view's proposal. Returns when the leader began its block.
#[inline(always)]
fn begin_height<S: Simd>(
    block: &Commit<S>,
    is_crashed: Mask<S>,
    settings: &Settings,
    transport: &mut Transport<S>,
    chain: &mut Chain<S>,
    nodes: &mut Nodes<S>,
) -> Floats<S> {
    let leader = block.leader;
    let period_ends = chain.timestamp + settings.period_ms;
    chain.due = chain.committed.max(period_ends);
    let mut wait = period_ends.max(0.0);
    if settings.protocol == Protocol::Ibft2 {
        // Its timer runs through the period, so a view that fails is timed from the parent's commit.
        wait = is_crashed.select(floats(leader.simd, 0.0), wait);
    }
    chain.move_origin(wait);
    for entered in &mut nodes.entered {
        *entered = (*entered - wait).max(0.0);
    }
    let due = transport.time_of(leader, &nodes.entered);
    chain.due = is_crashed.select(chain.due, due);
    let begun = due + block.election_ms;
    transport.broadcast(leader, begun + settings.processing_ms, &mut nodes.proposed);
    for (proposed, entered) in nodes.proposed.iter_mut().zip(&nodes.entered) {
        *proposed = proposed.max(*entered);
    }
    begun
}

/// From the proposal's arrival to each node's commit, which is left in `nodes.entered`.
#[inline(always)]
fn three_phases<S: Simd>(
    settings: &Settings,
    transport: &mut Transport<S>,
    nodes: &mut Nodes<S>,
    block: &mut Commit<S>,
) {
    let simd = block.leader.simd;
    let live = transport.live.len();
    // Under IBFT 2.0 and PBFT, the proposal stands for the leader's prepare.
    let leader_prepares = settings.protocol == Protocol::Qbft;
    for node in 0..live {
        let is_leader = block.leader.simd_eq(transport.live[node]);
        let accepted = is_leader.select(nodes.proposed[node], nodes.proposed[node] + settings.processing_ms);
        nodes.accepted[node] = accepted;
        nodes.voted[node] = if leader_prepares { accepted } else { when(!is_leader, accepted) };
    }
    let prepares_needed = settings.quorum - usize::from(!leader_prepares);
    if prepares_needed > 0 {
        transport.exchange(simd, &nodes.voted, &nodes.voted, prepares_needed, &mut nodes.heard);
    } else {
        nodes.heard.copy_from_slice(&nodes.accepted);
    }
    for node in 0..live {
        nodes.voted[node] = nodes.heard[node].max(nodes.accepted[node]);
    }
    // Besu counts a node's own commit from the moment that it accepts the proposal. PBFT's must be prepared first.
    let able = if settings.protocol == Protocol::Pbft { &nodes.voted } else { &nodes.accepted };
    transport.exchange(simd, &nodes.voted, able, settings.quorum, &mut nodes.heard);
    for (node, able_at) in able.iter().enumerate().take(live) {
        nodes.entered[node] = nodes.heard[node].max(*able_at);
    }
    block.time = transport.quorum_of(simd, &nodes.entered, settings.quorum);
    block.messages += ((settings.nodes - 1) * (2 * live + usize::from(leader_prepares))) as i32;
}

/// The requests to leave a crashed leader's view.
///
/// A node asks for the next view when its timer runs out, unless it is there already: it follows a quorum of requests,
/// or the new leader's proposal. Under PBFT it also asks as soon as f + 1 others have. So who asks, and when, depends on
/// who else does. The delays are drawn once, and the requests are worked out again from the last guess until nothing
/// changes. A request depends only on earlier ones, so each pass gets at least the next one right.
struct ViewChange<S: Simd> {
    /// Of the requests, by recipient and sender. Empty until a view fails.
    delays: Times<S>,
    proposal_delays: Times<S>,
    /// When each node asks, or never.
    asked: Times<S>,
    /// When each node has heard enough others to move on.
    persuaded: Times<S>,
    arrivals: Times<S>,
}

impl<S: Simd> ViewChange<S> {
    #[inline(always)]
    fn new(simd: S, transport: &Transport<S>) -> Self {
        let [proposal_delays, asked, persuaded, arrivals] = [(); 4].map(|()| transport.times(simd, 0.0));
        Self { delays: Vec::new(), proposal_delays, asked, persuaded, arrivals }
    }

    /// Takes these lanes from the deadlines in `nodes.entered` into the next view. Returns when its leader has a quorum.
    #[simd]
    fn hold(
        &mut self,
        lanes: Mask<S>,
        settings: &Settings,
        transport: &mut Transport<S>,
        nodes: &mut Nodes<S>,
        block: &mut Commit<S>,
    ) -> Floats<S> {
        let simd = block.leader.simd;
        let joins_others = settings.protocol == Protocol::Pbft;
        transport.draw_all_pairs(simd, &mut self.delays);
        transport.broadcast(block.leader, floats(simd, 0.0), &mut self.proposal_delays);
        self.asked.copy_from_slice(&nodes.entered);
        loop {
            let ready = self.deliver(block.leader, settings, transport);
            let proposal_sent = ready + settings.processing_ms;
            let mut changed = Mask::splat(simd, false);
            for (node, asked) in self.asked.iter_mut().enumerate() {
                let deadline = nodes.entered[node];
                let persuaded = self.persuaded[node];
                let would_ask =
                    if joins_others { deadline.min(persuaded) } else { when(deadline.simd_lt(persuaded), deadline) };
                // The two are equal for a leader whose own request completes its quorum.
                let asks = when(would_ask.simd_le(proposal_sent + self.proposal_delays[node]), would_ask);
                changed |= asks.simd_ne(*asked);
                *asked = asks;
            }
            if (changed & lanes).any_true() {
                continue;
            }
            for (node, asked) in self.asked.iter().enumerate() {
                block.count_messages(lanes & asked.simd_lt(NEVER), settings.nodes - 1);
                nodes.entered[node] = lanes.select(nodes.entered[node].min(self.persuaded[node]), nodes.entered[node]);
                nodes.proposed[node] = lanes.select(proposal_sent + self.proposal_delays[node], nodes.proposed[node]);
            }
            return ready;
        }
    }

    /// Fills in `persuaded` from `asked`. Returns when the leader has a quorum, its own request included.
    #[inline(always)]
    fn deliver(&mut self, leader: Ints<S>, settings: &Settings, transport: &mut Transport<S>) -> Floats<S> {
        let simd = leader.simd;
        let enough = match settings.protocol {
            Protocol::Pbft => tolerated(settings.nodes as u64) as usize + 1,
            _ => settings.quorum,
        };
        let mut ready = floats(simd, NEVER);
        for (recipient, delays) in self.delays.chunks_exact(self.asked.len()).enumerate() {
            for ((arrival, asked), delay) in self.arrivals.iter_mut().zip(&self.asked).zip(delays) {
                *arrival = *asked + *delay;
            }
            let is_leader = leader.simd_eq(transport.live[recipient]);
            if is_leader.any_true() {
                ready = is_leader.select(transport.quorum_of(simd, &self.arrivals, settings.quorum), ready);
            }
            self.arrivals[recipient] = floats(simd, NEVER);
            self.persuaded[recipient] = transport.quorum_of(simd, &self.arrivals, enough);
        }
        ready
    }
}
