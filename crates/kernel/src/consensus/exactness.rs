//! Where the kernel has the same law as the message simulator, and so may stand in for it.
//!
//! The kernel assumes that every message arrives, and that no timer runs out in a view whose leader is live. Under
//! those two assumptions it follows the protocol exactly. The first is a matter of keys. For the second, a view is
//! written as a series of [`Wait`]s that together outlast it, and the chance that they outlast the timer is bounded.

use hustings_model::protocol::{counts_seconds, vote_timer_ms};
use hustings_model::rule::RuleKind;
use hustings_model::{Key, Law, Links, Network, Protocol, Role, Scenario};

use super::waits::{Wait, chance_of_outlasting};

/// The chance per block that the kernel may leave out. Each of its draws has 32 bits, and so leaves out as much.
const RESOLUTION: f64 = 1.0 / (1u64 << 32) as f64;

/// Why the kernel cannot run this scenario, if it cannot.
pub fn obstacle(scenario: &Scenario, network: &Network, protocol: Protocol) -> Option<&'static str> {
    let has_crashes = network.with_role(Role::Crashed).next().is_some();
    match protocol {
        Protocol::Clique => return Some("Clique's forks need its messages"),
        Protocol::Ibft1 => return Some("IBFT 1.0 counts a commit as a prepare, so the order of messages matters"),
        Protocol::Tendermint | Protocol::ChainedHotstuff if has_crashes => {
            return Some("this protocol's way past a crashed leader depends on the order of messages");
        }
        _ => {}
    }
    if scenario.rule().kind != RuleKind::Native {
        return Some("only a protocol's own rotation runs on the kernel");
    }
    if scenario.is(Key::Attack, "silent") || scenario.is(Key::Attack, "equivocate") {
        return Some("Byzantine proposers need the messages themselves");
    }
    if scenario.drops_messages() {
        return Some("loss, outages and partitions make nodes catch up, which needs their messages");
    }
    if protocol.weighs_stake() && !network.has_equal_stakes() {
        return Some("a quorum of unequal stakes is not an order statistic");
    }
    let timing = Timing::new(scenario, network, protocol);
    if !timing.view_fits_in(timing.time_for_messages_ms(network)) {
        return Some("a timer could run out while messages of a live leader's view are still on their way");
    }
    if timing.ties_matter(scenario, network, has_crashes) {
        return Some("events that fall at the same moment need the messages to order them");
    }
    None
}

/// What decides how long a view takes.
struct Timing<'a> {
    protocol: Protocol,
    links: Links<'a>,
    live: u64,
    quorum: u64,
    timeout_ms: f64,
    period_ms: f64,
    processing_ms: f64,
}

impl<'a> Timing<'a> {
    fn new(scenario: &'a Scenario, network: &Network, protocol: Protocol) -> Self {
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
            Protocol::Ibft2 => left_ms - self.period_ms - rounding_ms,
            // A leader's timer starts as it proposes, so it also runs while the others check that block.
            Protocol::ChainedHotstuff => left_ms - self.processing_ms - rounding_ms,
            Protocol::Tendermint => left_ms.min(vote_timer_ms(0)),
            Protocol::Raft => shortest_timeout_ms(&network.laws),
            _ => left_ms,
        }
    }

    fn view_fits_in(&self, time_ms: f64) -> bool {
        // Every link is taken to be as slow as the slowest.
        let longest_ms = self.links.longest_mean_ms();
        let chance_of_delay_above =
            |ms: f64| if longest_ms > 0.0 { self.links.jitter.survival(ms / longest_ms) } else { 0.0 };
        time_ms > 0.0 && chance_of_outlasting(&self.waits(), time_ms, chance_of_delay_above) <= RESOLUTION
    }

    /// Whether two times that decide a race can be equal. Rounding would then settle it, differently in each engine.
    fn ties_matter(&self, scenario: &Scenario, network: &Network, has_crashes: bool) -> bool {
        if self.protocol == Protocol::Raft {
            let timers_tie = network.laws.iter().any(repeats_values);
            return timers_tie || scenario.real(Key::TickMs) > 0.0;
        }
        // Delays cut off at zero make a tie only if a quorum of them is zero at once.
        let chance_of_zeros = libm::pow(self.links.jitter.cdf(0.0), (self.quorum - 1).max(1) as f64);
        let delays_tie =
            repeats_values(&self.links.jitter) || self.links.has_instant_link() || chance_of_zeros > RESOLUTION;
        // A timestamp races the next whole second, unless every block waits for its period.
        let timestamps_race = counts_seconds(self.period_ms)
            && self.protocol != Protocol::Tendermint
            && !self.view_fits_in(self.period_ms - 2.0 * self.processing_ms);
        // Messages race the timers after a crash, and a chained proposal races the one before it.
        delays_tie && (has_crashes || timestamps_race || self.protocol == Protocol::ChainedHotstuff)
    }
}

/// A time that every node's timeout exceeds, but for a chance below the resolution.
fn shortest_timeout_ms(laws: &[Law]) -> f64 {
    // The normal tail beyond z is below exp(−z²/2).
    let normal_score = -(2.0 * libm::log(laws.len() as f64 / RESOLUTION)).sqrt();
    laws.iter().map(|law| law.at_score(normal_score)).fold(f64::INFINITY, f64::min)
}

/// Whether the law has few values: measured ones, or a deviation of fewer than a thousand steps of a 32-bit float.
fn repeats_values(law: &Law) -> bool {
    let median = law.at_score(0.0);
    matches!(law, Law::Empirical { .. }) || law.at_score(1.0) - median <= 1000.0 * f64::from(f32::EPSILON) * median
}
