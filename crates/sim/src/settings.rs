//! What every node knows from the start.

use hustings_model::protocol::tolerated;
use hustings_model::{Consensus, Network, Scenario};

/// The first wait before something that may have been lost is sent again.
const FIRST_RETRY_MS: f64 = 1000.0;
/// A node stops sending again once it has waited twice the longest time that a key can give.
const LONGEST_WAIT_MS: f64 = 2e9;

/// What every node knows from the start.
#[derive(Debug, Clone, Copy)]
pub struct Settings<'a> {
    /// What is being simulated.
    pub scenario: &'a Scenario,
    /// Its protocol and timers.
    pub consensus: &'a Consensus,
    /// How many nodes there are.
    pub nodes: usize,
    /// The blocks after which the trial is over.
    pub rounds: u32,
    /// The votes that decide a phase, or their stake under a protocol that weighs it.
    pub quorum: u64,
    /// The most of those that may be Byzantine: f.
    pub tolerated: u64,
    /// Whether a node can be left without a message that it needs. If not, nothing needs to be sent again.
    pub may_miss_messages: bool,
}

impl<'a> Settings<'a> {
    pub(crate) fn new(scenario: &'a Scenario, network: &Network) -> Self {
        let consensus = scenario.consensus.as_ref().expect("only a scenario with a protocol is sent here");
        let total = if consensus.protocol.weighs_stake { network.total_stake() } else { network.nodes() as u64 };
        Self {
            scenario,
            consensus,
            nodes: network.nodes(),
            rounds: scenario.rounds,
            quorum: consensus.protocol.quorum.of(total),
            tolerated: tolerated(total),
            may_miss_messages: scenario.is_disrupted() || scenario.faults.attack.equivocate,
        }
    }
}

/// How long a node that has been stuck for `waited_ms` waits before it sends its messages again. Infinity means never.
///
/// Real clients try again every second or less, for ever. Here the gap grows to a hundredth of the wait so far. So a
/// chain resumes at most 1% late, and a trial that can never resume still ends.
pub fn retry_after_ms(waited_ms: f64) -> f64 {
    if waited_ms > LONGEST_WAIT_MS { f64::INFINITY } else { FIRST_RETRY_MS.max(waited_ms / 100.0) }
}
