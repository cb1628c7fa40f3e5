//! Basic HotStuff. Four times a block, a quorum writes to the leader and the leader answers them all.
//!
//! A view fails only if its leader is crashed. Every node then waits out its timer, and writes to the next leader.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::engine::Stopped;
use hustings_simd::lanes::{Floats, count, floats};

use super::chain::{Chain, Commit};
use super::leaders::Leaders;
use super::settings::Settings;
use super::times::{Times, earliest, when};
use super::transport::Transport;

const VOTING_PHASES: usize = 3;

/// Each live node's times at one height.
struct Nodes<S: Simd> {
    /// When it had the parent block.
    started: Times<S>,
    /// When its timer for the view before the live leader's ran out or, in a first view, when its timer started.
    entered: Times<S>,
    accepted: Times<S>,
    /// When it first heard from the leader.
    first_heard: Times<S>,
    /// Of the leader's latest message, and of the votes on their way to the leader.
    arrivals: Times<S>,
    votes: Times<S>,
}

#[simd]
pub fn run<S: Simd>(
    simd: S,
    settings: &Settings,
    transport: &mut Transport<S>,
    leaders: &mut Leaders<S>,
    chain: &mut Chain<S>,
) -> Result<(), Stopped> {
    let [started, entered, accepted, first_heard, arrivals, votes] = [(); 6].map(|()| transport.times(simd, 0.0));
    let nodes = &mut Nodes { started, entered, accepted, first_heard, arrivals, votes };
    while chain.goes_on() {
        let mut block = leaders.begin_block(settings, transport, chain.reporter)?;
        let period_ends = chain.timestamp + settings.period_ms;
        let wait = period_ends.max(0.0);
        chain.due = chain.committed.max(period_ends);
        chain.move_origin(wait);
        for (entered, started) in nodes.entered.iter_mut().zip(&nodes.started) {
            *entered = (*started - wait).max(0.0);
        }
        pass_crashed_leaders(settings, transport, leaders, chain, nodes, &mut block)?;
        let ready = gather_new_views(wait, settings, transport, nodes, &block);
        let is_first_view = block.views.simd_eq(1);
        chain.due = is_first_view.select(ready, chain.due);
        let begun = ready + block.election_ms;
        chain.timestamp = settings.timestamp(chain.timestamp, begun, is_first_view);
        decide(begun + settings.processing_ms, settings, transport, nodes, &mut block);
        chain.add(simd, &block)?;
        chain.move_origin_to_earliest(&mut nodes.started);
        leaders.end_block(block.leader, settings);
    }
    Ok(())
}

/// Moves each lane on to its first live leader, or to the last view allowed.
#[inline(always)]
fn pass_crashed_leaders<S: Simd>(
    settings: &Settings,
    transport: &Transport<S>,
    leaders: &Leaders<S>,
    chain: &mut Chain<S>,
    nodes: &Nodes<S>,
    block: &mut Commit<S>,
) -> Result<(), Stopped> {
    let simd = block.leader.simd;
    chain.begin_view(0, block.leader, earliest(&nodes.entered), transport)?;
    for view in 1..settings.max_views {
        let failing = transport.crashed(block.leader) & chain.running;
        if !failing.any_true() {
            break;
        }
        block.count_messages(failing, transport.live.len());
        // With the origin moved on by the timer, the times at which nodes entered a view are its deadlines.
        chain.move_origin(failing.select(floats(simd, settings.timer_ms(view - 1)), floats(simd, 0.0)));
        block.leader = failing.select(leaders.of_view(view, block.leader, settings), block.leader);
        count(&mut block.views, failing);
        chain.begin_view(view, block.leader, when(failing, earliest(&nodes.entered)), transport)?;
    }
    Ok(())
}

/// When the leader has a quorum of new-view messages, and may begin its block. A crashed one never does.
#[inline(always)]
fn gather_new_views<S: Simd>(
    period_wait: Floats<S>,
    settings: &Settings,
    transport: &mut Transport<S>,
    nodes: &mut Nodes<S>,
    block: &Commit<S>,
) -> Floats<S> {
    // Those of a first view are sent before the period's wait, and so before the origin moved past it.
    let is_first_view = block.views.simd_eq(1);
    for ((sent, started), entered) in nodes.arrivals.iter_mut().zip(&nodes.started).zip(&nodes.entered) {
        *sent = is_first_view.select(*started, *entered);
    }
    let quorum = transport.collect(block.leader, &nodes.arrivals, settings.quorum, &mut nodes.votes);
    let in_first_view = (quorum - period_wait).max(transport.time_of(block.leader, &nodes.entered));
    when(!transport.crashed(block.leader), is_first_view.select(in_first_view, quorum))
}

/// From the proposal to each node's decision, which is left in `nodes.started`.
#[inline(always)]
fn decide<S: Simd>(
    proposal_sent: Floats<S>,
    settings: &Settings,
    transport: &mut Transport<S>,
    nodes: &mut Nodes<S>,
    block: &mut Commit<S>,
) {
    let simd = block.leader.simd;
    let live = transport.live.len();
    let is_first_view = block.views.simd_eq(1);
    // A node takes no message before it has the parent, but a message for a later view needs no timer to run out.
    let able = |entered: Floats<S>| is_first_view.select(entered, floats(simd, 0.0));
    transport.broadcast(block.leader, proposal_sent, &mut nodes.first_heard);
    for node in 0..live {
        let arrival = nodes.first_heard[node].max(able(nodes.entered[node]));
        let is_leader = block.leader.simd_eq(transport.live[node]);
        nodes.accepted[node] = is_leader.select(arrival, arrival + settings.processing_ms);
    }
    nodes.started.copy_from_slice(&nodes.accepted);
    for _ in 0..VOTING_PHASES {
        let certified = transport.collect(block.leader, &nodes.started, settings.quorum, &mut nodes.votes);
        transport.broadcast(block.leader, certified, &mut nodes.arrivals);
        for node in 0..live {
            nodes.first_heard[node] = nodes.first_heard[node].min(nodes.arrivals[node]);
            nodes.started[node] = nodes.arrivals[node].max(nodes.accepted[node]);
        }
    }
    for node in 0..live {
        // A node votes only once it has checked the proposal, but it takes the decision without it.
        nodes.started[node] = nodes.arrivals[node].max(able(nodes.entered[node]));
        // One that hears from a later view's leader before its own timer runs out sends no new-view message.
        let asked = is_first_view | nodes.entered[node].simd_lt(nodes.first_heard[node]);
        block.count_messages(asked & block.leader.simd_ne(transport.live[node]), 1);
    }
    block.messages += ((1 + VOTING_PHASES) * (settings.nodes - 1) + VOTING_PHASES * (live - 1)) as i32;
    block.time = transport.quorum_of(simd, &nodes.started, settings.quorum);
}
