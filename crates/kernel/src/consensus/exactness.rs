//! Where the kernel has the same law as the message simulator, and so may stand in for it.
//!
//! The kernel assumes that every message arrives, and that no timer runs out in a view whose leader is live. Under
//! those two assumptions it follows the protocol exactly. The first is a matter of keys. [`Timing`] bounds the second.

use hustings_model::protocol::counts_seconds;
use hustings_model::rule::RuleKind;
use hustings_model::timing::{RESOLUTION, Timing};
use hustings_model::{Key, Law, Links, Network, Protocol, Role, Scenario};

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
    if !Timing::new(scenario, network, protocol).timers_hold(network) {
        return Some("a timer could run out while messages of a live leader's view are still on their way");
    }
    if ties_matter(scenario, network, protocol, has_crashes) {
        return Some("events that fall at the same moment need the messages to order them");
    }
    None
}

/// Whether two times that decide a race can be equal. Rounding would then settle it, differently in each engine.
fn ties_matter(scenario: &Scenario, network: &Network, protocol: Protocol, has_crashes: bool) -> bool {
    if protocol == Protocol::Raft {
        let timers_tie = network.laws.iter().any(repeats_values);
        return timers_tie || scenario.real(Key::TickMs) > 0.0;
    }
    let links = Links::of(scenario).expect("a scenario's links were checked");
    let period_ms = scenario.real(Key::BlockPeriodMs);
    // Delays cut off at zero make a tie only if a quorum of them is zero at once.
    let chance_of_zeros = libm::pow(links.jitter.cdf(0.0), (protocol.quorum(network.nodes() as u64) - 1).max(1) as f64);
    let delays_tie = repeats_values(&links.jitter) || links.has_instant_link() || chance_of_zeros > RESOLUTION;
    // A timestamp races the next whole second, unless every block waits for its period.
    let timestamps_race = counts_seconds(period_ms)
        && protocol != Protocol::Tendermint
        && !Timing::new(scenario, network, protocol).view_fits_in(period_ms - 2.0 * scenario.real(Key::ProcessingMs));
    // Messages race the timers after a crash, and a chained proposal races the one before it.
    delays_tie && (has_crashes || timestamps_race || protocol == Protocol::ChainedHotstuff)
}

/// Whether the law has few values: measured ones, or a deviation of fewer than a thousand steps of a 32-bit float.
fn repeats_values(law: &Law) -> bool {
    let median = law.at_score(0.0);
    matches!(law, Law::Empirical { .. }) || law.at_score(1.0) - median <= 1000.0 * f64::from(f32::EPSILON) * median
}
