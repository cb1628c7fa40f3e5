//! Raft's election, where every message of a term arrives before any timer of the next runs out.
//!
//! In a term, candidates are taken in the order of their timers. A node stands if its timer runs out before it hears
//! any request, and otherwise votes for the first that it hears. Either restarts its timer for the next term.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::engine::{Job, Stopped};
use hustings_simd::lanes::{Ints, Mask, NOBODY, count, floats, ints};
use hustings_simd::sampler::{Draws, Sampler};
use hustings_simd::table::look_up;

use super::chain::{Chain, Commit};
use super::settings::Settings;
use super::times::{NEVER, Times, when};
use super::transport::Transport;

/// Each live node's part in a term.
struct Servers<S: Simd> {
    timeouts: Times<S>,
    /// When its timer runs out.
    deadlines: Times<S>,
    /// When it stood or voted, and for whom.
    voted: Times<S>,
    choices: Vec<Ints<S>>,
    /// When it voted for the winner, or never.
    support: Times<S>,
    arrivals: Times<S>,
}

#[simd]
pub fn run<S: Simd>(
    simd: S,
    job: &Job,
    settings: &Settings,
    transport: &mut Transport<S>,
    chain: &mut Chain<S>,
) -> Result<(), Stopped> {
    let live = transport.live.len();
    let [timeouts, deadlines, voted, support, arrivals] = [(); 5].map(|()| transport.times(simd, 0.0));
    let choices = vec![ints(simd, NOBODY); live];
    let servers = &mut Servers { timeouts, deadlines, voted, choices, support, arrivals };
    let laws: Vec<_> = job.network.live().map(|node| job.network.laws[node].clone()).collect();
    let sampler = Sampler::new(&laws, 1.0, 0.0);
    let mut variates = Draws::of_variate(simd, sampler.variate.clone(), live);
    let first_lost = transport.rng.below(ints(simd, live as i32));
    let mut lost = look_up(&transport.live, first_lost, NOBODY);
    while chain.goes_on() {
        let mut block = Commit::led_by(ints(simd, NOBODY));
        chain.move_origin(chain.committed);
        servers.voted.fill(floats(simd, 0.0));
        for term in 0..settings.max_views {
            let open = chain.running & block.leader.simd_eq(NOBODY);
            if !open.any_true() {
                break;
            }
            servers.timeouts.copy_from_slice(variates.take(live, &mut transport.rng));
            sampler.values_of_each(simd, &mut servers.timeouts);
            for (node, id) in transport.live.iter().enumerate() {
                servers.deadlines[node] = when(open & lost.simd_ne(*id), servers.voted[node] + servers.timeouts[node]);
            }
            chain.move_origin_to_earliest(&mut servers.deadlines);
            if term == 0 {
                chain.due = floats(simd, 0.0);
            }
            campaign(term, settings, transport, chain, servers, &mut block)?;
            let winner = majority(&mut servers.choices, lost, settings.quorum, &transport.live);
            let won = open & winner.simd_ne(NOBODY);
            for node in 0..live {
                let support = when(servers.choices[node].simd_eq(winner), servers.voted[node]);
                servers.support[node] = won.select(support, servers.support[node]);
            }
            block.leader = won.select(winner, block.leader);
            block.views = won.select(ints(simd, term as i32 + 1), block.views);
            block.timeout = won.select(transport.time_of(winner, &servers.timeouts), block.timeout);
        }
        let elected = transport.collect(block.leader, &servers.support, settings.quorum, &mut servers.arrivals);
        block.time = when(block.leader.simd_ne(NOBODY), elected);
        chain.add(simd, &block)?;
        lost = block.leader;
    }
    Ok(())
}

/// Lets each candidate of a term ask for votes, and fills in who voted for whom, and when.
#[inline(always)]
fn campaign<S: Simd>(
    term: u32,
    settings: &Settings,
    transport: &mut Transport<S>,
    chain: &mut Chain<S>,
    servers: &mut Servers<S>,
    block: &mut Commit<S>,
) -> Result<(), Stopped> {
    let simd = block.leader.simd;
    let live = transport.live.len();
    servers.voted.fill(floats(simd, NEVER));
    loop {
        let mut candidate = ints(simd, NOBODY);
        let mut stands_at = floats(simd, NEVER);
        for node in 0..live {
            let deadline = when(servers.deadlines[node].simd_lt(servers.voted[node]), servers.deadlines[node]);
            candidate = deadline.simd_lt(stands_at).select(ints(simd, transport.live[node]), candidate);
            stands_at = stands_at.min(deadline);
        }
        let stands = stands_at.simd_lt(NEVER);
        if !stands.any_true() {
            return Ok(());
        }
        chain.begin_view(term, candidate, stands_at, transport)?;
        // A request to every other node, and a reply from each but the lost leader and the crashed.
        block.count_messages(stands, (settings.nodes - 1) + (live - 2));
        transport.broadcast(candidate, stands_at, &mut servers.arrivals);
        for node in 0..live {
            let is_first = servers.arrivals[node].simd_lt(servers.voted[node]);
            servers.choices[node] = is_first.select(candidate, servers.choices[node]);
            servers.voted[node] = servers.voted[node].min(servers.arrivals[node]);
        }
    }
}

/// The candidate with a quorum of the choices, or [`NOBODY`]. Boyer and Moore's vote finds the only one that can have it.
#[inline(always)]
fn majority<S: Simd>(choices: &mut [Ints<S>], lost: Ints<S>, quorum: usize, nodes: &[i32]) -> Ints<S> {
    let nobody = ints(lost.simd, NOBODY);
    let mut leading = nobody;
    let mut margin = ints(lost.simd, 0);
    for (choice, node) in choices.iter_mut().zip(nodes) {
        *choice = lost.simd_eq(*node).select(nobody, *choice);
        leading = margin.simd_eq(0).select(*choice, leading);
        margin = choice.simd_eq(leading).select(margin + 1, margin - 1);
    }
    let mut votes = ints(lost.simd, 0);
    for choice in choices {
        count(&mut votes, choice.simd_eq(leading));
    }
    let has_quorum: Mask<S> = votes.simd_ge(quorum as i32);
    has_quorum.select(leading, nobody)
}
