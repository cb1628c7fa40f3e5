//! Whether a protocol's timers are long enough for a live leader.
//!
//! A view is written as a series of waits for messages that together outlast it, and the chance that they outlast the
//! timer is bounded. It takes for granted that every message arrives.

use hustings_model::protocol::{counts_seconds, vote_timer_ms};
use hustings_model::{Basis, Consensus, Law, Network, Scenario};

use crate::election_delay::ElectionDelay;
use crate::waits::{Wait, chance_of_outlasting};

/// A chance per block that may be left out. Each of the kernel's draws has 32 bits, and so leaves out as much.
pub const RESOLUTION: f64 = 1.0 / (1u64 << 32) as f64;

/// Whether no timer runs out in a view whose leader is live, but for a chance below [`RESOLUTION`].
///
/// It is false for a protocol whose views it does not know, and for an election that may stall.
pub fn timers_hold(scenario: &Scenario, consensus: &Consensus, network: &Network) -> bool {
    // Tendermint's later steps have timers of their own, which the election does not run into.
    let steps_ms = if consensus.protocol.name == "tendermint" { vote_timer_ms(0) } else { f64::INFINITY };
    fits(time_for_messages_ms(consensus, network), steps_ms, scenario, consensus, network)
}

/// Whether the election and the messages of a view take less than this time, but for a chance below [`RESOLUTION`].
pub fn view_fits_in(time_ms: f64, scenario: &Scenario, consensus: &Consensus, network: &Network) -> bool {
    fits(time_ms, f64::INFINITY, scenario, consensus, network)
}

/// The same, where the messages alone must also take less than `messages_ms`.
fn fits(view_ms: f64, messages_ms: f64, scenario: &Scenario, consensus: &Consensus, network: &Network) -> bool {
    // The chance is shared out among the election's timeouts, its ballots and the messages.
    let election_chance = if scenario.election.rule.basis == Basis::Timeouts { RESOLUTION / 4.0 } else { 0.0 };
    let Some(election) = ElectionDelay::at_most(scenario, network, election_chance) else { return false };
    let Some(waits) = waits(consensus, network, election.exchanges) else { return false };
    let time_ms = (view_ms - election.timeouts_ms).min(messages_ms);
    // Every link is taken to be as slow as the slowest.
    let longest_ms = consensus.links.means_in_use().into_iter().fold(0.0, f64::max);
    let jitter = consensus.links.jitter();
    let chance_of_delay_above = |ms: f64| if longest_ms > 0.0 { jitter.survival(ms / longest_ms) } else { 0.0 };
    time_ms > 0.0 && chance_of_outlasting(&waits, time_ms, chance_of_delay_above) <= RESOLUTION - 2.0 * election_chance
}

/// The waits from when the first node starts its timer until the last has no more need of it.
///
/// A later view has one wait more, for the requests to change view, and twice the time. So it fits if the first does. A
/// node that lags from before the parent block only catches up, since it checks blocks that the others had to build too.
fn waits(consensus: &Consensus, network: &Network, exchanges_of_votes: u32) -> Option<Vec<Wait>> {
    let live = network.live().count() as u64;
    let others = live.saturating_sub(1);
    let spare_votes = live.saturating_sub(consensus.protocol.quorum.of(network.nodes() as u64));
    let broadcast = Wait { recipients: others, messages: 1, spare: 0 };
    let all_to_all = Wait { recipients: live, messages: others, spare: 0 };
    let quorum_at_leader = Wait { recipients: 1, messages: others, spare: spare_votes };
    let quorum_everywhere = Wait { recipients: live, ..quorum_at_leader };
    let mut waits = match consensus.protocol.name {
        // When one node commits, a quorum of prepares has been sent. So all have the parent two exchanges later.
        "qbft" | "ibft2" | "ibft1" | "pbft" | "tendermint" => {
            vec![all_to_all, all_to_all, broadcast, quorum_everywhere, quorum_everywhere]
        }
        "hotstuff" => {
            // A certificate need not reach all, so it and the votes that answer it each get half the spare nodes.
            let certificate = Wait { spare: spare_votes / 2, ..quorum_at_leader };
            let answers = Wait { spare: spare_votes - spare_votes / 2, ..quorum_at_leader };
            // The parent's decision, the new views, the proposal, three rounds of votes, and this decision.
            let to_first_votes = [broadcast, quorum_at_leader, broadcast, quorum_at_leader];
            [&to_first_votes[..], &[certificate, answers, certificate, answers, broadcast]].concat()
        }
        // The rest of one proposal's broadcast, the votes for it, and the next proposal.
        "chained-hotstuff" | "jolteon" => vec![broadcast, quorum_at_leader, broadcast],
        // The first request for votes, those of the candidates that stood before hearing it, and the replies.
        "raft" => vec![broadcast, all_to_all, all_to_all],
        _ => return None,
    };
    waits.extend((0..exchanges_of_votes).map(|_| quorum_everywhere));
    Some(waits)
}

/// The first view's timer, less all that it spends on other things than messages.
fn time_for_messages_ms(consensus: &Consensus, network: &Network) -> f64 {
    let left_ms = consensus.view_timeout_ms - 2.0 * consensus.processing_ms;
    // A timestamp in whole seconds may be rounded up, which holds the next proposal back.
    let rounding_ms = if counts_seconds(consensus.block_period_ms) { 500.0 } else { 0.0 };
    match consensus.protocol.name {
        // Their timers run through the block period.
        "ibft2" | "ibft1" => left_ms - consensus.block_period_ms - rounding_ms,
        // A leader's timer starts as it proposes, so it also runs while the others check that block.
        "chained-hotstuff" | "jolteon" => left_ms - consensus.processing_ms - rounding_ms,
        "raft" => shortest_timeout_ms(&network.laws),
        _ => left_ms,
    }
}

/// A time that every node's timeout exceeds, but for a chance below the resolution.
fn shortest_timeout_ms(laws: &[Law]) -> f64 {
    // The normal tail beyond z is below exp(−z²/2).
    let normal_score = -(2.0 * libm::log(laws.len() as f64 / RESOLUTION)).sqrt();
    laws.iter().map(|law| law.at_score(normal_score)).fold(f64::INFINITY, f64::min)
}
