//! Chained HotStuff among live nodes. Each view's proposal certifies the last, and commits the one three views back.

use std::collections::VecDeque;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::engine::Stopped;
use hustings_simd::lanes::{Floats, Ints, Mask, count, floats, ints};

use super::chain::{Chain, Commit};
use super::leaders::Leaders;
use super::settings::Settings;
use super::times::Times;
use super::transport::Transport;

/// A block is committed by the proposal this many views after its own.
const PIPELINE: usize = 3;

/// A block that is proposed and not yet committed.
struct Pending<S: Simd> {
    block: Commit<S>,
    due: Floats<S>,
}

#[simd]
pub fn run<S: Simd>(
    simd: S,
    settings: &Settings,
    transport: &mut Transport<S>,
    leaders: &mut Leaders<S>,
    chain: &mut Chain<S>,
) -> Result<(), Stopped> {
    let mut accepted = transport.times(simd, 0.0);
    let mut arrivals = transport.times(simd, 0.0);
    let mut pending = VecDeque::<Pending<S>>::new();
    let mut late_votes = LateVotes::default();
    let mut votes_skipped = ints(simd, 0);
    let mut next_block = leaders.begin_block(settings, transport, chain.reporter)?;
    for view in 0..settings.rounds + PIPELINE as u32 {
        let block = next_block;
        let leader = block.leader;
        let mut due = chain.timestamp + settings.period_ms;
        if view > 0 {
            due = due.max(transport.collect(leader, &accepted, settings.quorum, &mut arrivals));
        }
        let begun = due + block.election_ms;
        chain.timestamp = settings.timestamp(chain.timestamp, begun, Mask::splat(simd, true));
        chain.begin_view(view, leader, due, transport)?;
        pending.push_back(Pending { block, due });

        // The origin moves to the moment at which the proposal is sent.
        let sent = begun + settings.processing_ms;
        chain.move_origin(sent);
        for waiting in &mut pending {
            waiting.due -= sent;
        }
        transport.broadcast(leader, floats(simd, 0.0), &mut accepted);
        for (accepted, node) in accepted.iter_mut().zip(&transport.live) {
            *accepted = leader.simd_eq(*node).select(*accepted, *accepted + settings.processing_ms);
        }
        votes_skipped += late_votes.overtake(sent, &accepted);
        leaders.end_block(leader, settings);
        next_block = leaders.begin_block(settings, transport, chain.reporter)?;
        if view < settings.rounds {
            late_votes.add(&accepted, next_block.leader, &transport.live);
        }

        if pending.len() > PIPELINE
            && let Some(oldest) = pending.pop_front()
        {
            let mut block = oldest.block;
            block.time = transport.quorum_of(simd, &accepted, settings.quorum);
            block.messages += ints(simd, 2 * (settings.nodes as i32 - 1)) - votes_skipped;
            votes_skipped = ints(simd, 0);
            chain.due = oldest.due;
            chain.add(simd, &block)?;
        }
    }
    Ok(())
}

/// The votes that a later proposal may yet overtake. A node that accepts that one first never sends them.
///
/// A later proposal is made only once a quorum has voted, so this changes the count of messages and no time.
struct LateVotes<S: Simd> {
    /// By view and node: when the vote would be sent, or 0 if it is out of the race.
    views: VecDeque<Times<S>>,
    /// Memory to use again.
    unused: Vec<Times<S>>,
}

impl<S: Simd> Default for LateVotes<S> {
    fn default() -> Self {
        Self { views: VecDeque::new(), unused: Vec::new() }
    }
}

impl<S: Simd> LateVotes<S> {
    /// The next leader's vote goes to itself, and is no message.
    #[inline(always)]
    fn add(&mut self, accepted: &[Floats<S>], next_leader: Ints<S>, nodes: &[i32]) {
        let mut votes = self.unused.pop().unwrap_or_default();
        votes.clear();
        for (accepted, node) in accepted.iter().zip(nodes) {
            votes.push(next_leader.simd_eq(*node).select(floats(accepted.simd, 0.0), *accepted));
        }
        self.views.push_back(votes);
    }

    /// Moves the origin on to a new proposal, and counts the votes that it overtakes.
    #[inline(always)]
    fn overtake(&mut self, origin_moved_by: Floats<S>, accepted: &[Floats<S>]) -> Ints<S> {
        let zero = floats(origin_moved_by.simd, 0.0);
        let mut overtaken = ints(zero.simd, 0);
        let mut oldest_is_settled = true;
        let mut settled_views = 0;
        for votes in &mut self.views {
            let mut latest = zero;
            for (vote, accepted) in votes.iter_mut().zip(accepted) {
                let time = *vote - origin_moved_by;
                let is_overtaken = accepted.simd_lt(time);
                count(&mut overtaken, is_overtaken);
                *vote = is_overtaken.select(zero, time);
                latest = latest.max(*vote);
            }
            oldest_is_settled &= !latest.simd_gt(0.0).any_true();
            settled_views += usize::from(oldest_is_settled);
        }
        self.unused.extend(self.views.drain(..settled_views));
        overtaken
    }
}
