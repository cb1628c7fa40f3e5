//! Whether a protocol's timers are long enough for a live leader.
//!
//! A view is written as a series of [`Wait`]s that together outlast it, and the chance that they outlast the timer is
//! bounded.

use crate::protocol::{counts_seconds, vote_timer_ms};
use crate::waits::{Wait, chance_of_outlasting};
use crate::{Key, Law, Links, Network, Protocol, Scenario};

/// A chance per block that may be left out. Each of the kernel's draws has 32 bits, and so leaves out as much.
pub const RESOLUTION: f64 = 1.0 / (1u64 << 32) as f64;

/// What decides how long a view takes.
pub struct Timing<'a> {
    protocol: Protocol,
    links: Links<'a>,
    live: u64,
    quorum: u64,
    timeout_ms: f64,
    period_ms: f64,
    processing_ms: f64,
}

impl<'a> Timing<'a> {
    pub fn new(scenario: &'a Scenario, network: &Network, protocol: Protocol) -> Self {
        Self {
            protocol,
            links: Links::of(scenario).expect("a scenario's links were checked"),
            live: network.live().count() as u64,
            quorum: protocol.quorum(network.nodes() as u64),
            timeout_ms: scenario.real(Key::ViewTimeoutMs),
            period_ms: scenario.real(Key::BlockPeriodMs),
            processing_ms: scenario.real(Key::ProcessingMs),
        }
    }

    /// Whether no timer runs out in a view whose leader is live, but for a chance below [`RESOLUTION`].
    ///
    /// It takes for granted that every message arrives, and that leaders follow the protocol's own rotation.
    pub fn timers_hold(&self, network: &Network) -> bool {
        self.view_fits_in(self.time_for_messages_ms(network))
    }

    /// The waits from when the first node starts its timer until the last has no more need of it.
    ///
    /// A later view has one wait more, for the requests to change view, and twice the time. So it fits if the first
    /// does. A node that lags from before the parent block only catches up, since it checks blocks that the others
    /// had to build as well.
    fn waits(&self) -> Vec<Wait> {
        let others = self.live.saturating_sub(1);
        let spare_votes = self.live.saturating_sub(self.quorum);
        let broadcast = Wait { recipients: others, messages: 1, spare: 0 };
        let all_to_all = Wait { recipients: self.live, messages: others, spare: 0 };
        let quorum_at_leader = Wait { recipients: 1, messages: others, spare: spare_votes };
        let quorum_everywhere = Wait { recipients: self.live, ..quorum_at_leader };
        match self.protocol {
            Protocol::Hotstuff => {
                // A certificate need not reach all, so it and the votes that answer it each get half the spare nodes.
                let certificate = Wait { spare: spare_votes / 2, ..quorum_at_leader };
                let answers = Wait { spare: spare_votes - spare_votes / 2, ..quorum_at_leader };
                // The parent's decision, the new views, the proposal, three rounds of votes, and this decision.
                let to_first_votes = [broadcast, quorum_at_leader, broadcast, quorum_at_leader];
                [&to_first_votes[..], &[certificate, answers, certificate, answers, broadcast]].concat()
            }
            // The rest of one proposal's broadcast, the votes for it, and the next proposal.
            Protocol::ChainedHotstuff => vec![broadcast, quorum_at_leader, broadcast],
            // The first request for votes, those of the candidates that stood before hearing it, and the replies.
            Protocol::Raft => vec![broadcast, all_to_all, all_to_all],
            // When one node commits, a quorum of prepares has been sent. So all have the parent two exchanges later.
            _ => vec![all_to_all, all_to_all, broadcast, quorum_everywhere, quorum_everywhere],
        }
    }

    /// The first view's timer, less all that it spends on other things than messages.
    fn time_for_messages_ms(&self, network: &Network) -> f64 {
        let left_ms = self.timeout_ms - 2.0 * self.processing_ms;
        // A timestamp in whole seconds may be rounded up, which holds the next proposal back.
        let rounding_ms = if counts_seconds(self.period_ms) { 500.0 } else { 0.0 };
        match self.protocol {
            Protocol::Ibft2 | Protocol::Ibft1 => left_ms - self.period_ms - rounding_ms,
            // A leader's timer starts as it proposes, so it also runs while the others check that block.
            Protocol::ChainedHotstuff => left_ms - self.processing_ms - rounding_ms,
            Protocol::Tendermint => left_ms.min(vote_timer_ms(0)),
            Protocol::Raft => shortest_timeout_ms(&network.laws),
            _ => left_ms,
        }
    }

    pub fn view_fits_in(&self, time_ms: f64) -> bool {
        // Every link is taken to be as slow as the slowest.
        let longest_ms = self.links.longest_mean_ms();
        let chance_of_delay_above =
            |ms: f64| if longest_ms > 0.0 { self.links.jitter.survival(ms / longest_ms) } else { 0.0 };
        time_ms > 0.0 && chance_of_outlasting(&self.waits(), time_ms, chance_of_delay_above) <= RESOLUTION
    }
}

/// A time that every node's timeout exceeds, but for a chance below the resolution.
fn shortest_timeout_ms(laws: &[Law]) -> f64 {
    // The normal tail beyond z is below exp(−z²/2).
    let normal_score = -(2.0 * libm::log(laws.len() as f64 / RESOLUTION)).sqrt();
    laws.iter().map(|law| law.at_score(normal_score)).fold(f64::INFINITY, f64::min)
}
