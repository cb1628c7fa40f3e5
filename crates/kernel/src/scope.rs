//! Which scenarios the kernel takes: those on which its results have the same law as the reference engine's.
//!
//! It knows some rules and protocols by name, and turns away all others.
//!
//! Under a protocol it assumes that every message arrives, and that no timer runs out in a view whose leader is live.
//! With those two assumptions it follows the protocol exactly. The first is a matter of keys, and [`timers_hold`] bounds
//! the chance that the second fails.

use hustings_model::protocol::counts_seconds;
use hustings_model::{
    Attack, Basis, Client, Consensus, Election, ElectionMode, Failover, Faults, Law, Links, Memory, Network, Placement,
    RuleInfo, Scenario, Score, Timeouts, Validators, Variable,
};
use hustings_odds::ballot::{Vote, is_anonymous};
use hustings_odds::timing::{RESOLUTION, timers_hold, view_fits_in};
use num_integer::Integer;

/// The rules that pick a node without regard to timeouts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pick {
    RoundRobin,
    Lottery,
    Priority,
    Reputation,
}

impl Pick {
    pub fn of(rule: &RuleInfo) -> Option<Self> {
        match rule.name {
            "round-robin" => Some(Self::RoundRobin),
            "lottery" => Some(Self::Lottery),
            "priority" => Some(Self::Priority),
            "reputation" => Some(Self::Reputation),
            _ => None,
        }
    }
}

/// The protocols that the kernel has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Qbft,
    Ibft2,
    Pbft,
    Hotstuff,
    ChainedHotstuff,
    Tendermint,
    Raft,
}

impl Protocol {
    pub fn of(consensus: &Consensus) -> Option<Self> {
        match consensus.protocol.name {
            "qbft" => Some(Self::Qbft),
            "ibft2" => Some(Self::Ibft2),
            "pbft" => Some(Self::Pbft),
            "hotstuff" => Some(Self::Hotstuff),
            "chained-hotstuff" => Some(Self::ChainedHotstuff),
            "tendermint" => Some(Self::Tendermint),
            "raft" => Some(Self::Raft),
            _ => None,
        }
    }
}

/// Why the kernel cannot run this scenario exactly, if it cannot.
pub fn obstacle(scenario: &Scenario) -> Option<&'static str> {
    // A field that is dropped here is one that the kernel follows whatever its value.
    let Scenario { validators, rounds: _, election, timeouts, memory, faults, consensus } = scenario;
    let Validators { count: _, names: _, stakes: _, priorities: _ } = validators;
    let Election { rule, pool: _, quorum: _, max_ballots: _, retry: _, score } = election;
    let Memory { correlation: _, smoothing, cooldown: _ } = *memory;
    let Faults { crashed: _, byzantine: _, attack, placement, outage: _ } = faults;
    let Attack { rush: _, bloc: _, silent, equivocate } = *attack;
    if let Some(timeouts) = timeouts {
        let Timeouts { distribution: _, samples: _, mean_ms: _, sigma_ratio: _, shape: _, spread: _, tick_ms: _ } =
            timeouts;
    }
    if silent || equivocate {
        return Some("Byzantine proposers need the messages themselves");
    }
    if *placement == Placement::Random {
        return Some("each trial has faulty nodes of its own");
    }
    if Vote::of(rule).is_none() && Pick::of(rule).is_none() && rule.basis != Basis::Protocol {
        return Some("the rule is written for the reference engine");
    }
    let counts_stake = election.has_votes() && !is_anonymous(scenario) && !scenario.has_equal_stakes();
    if counts_stake && total_votes(&Network::of(scenario)) >= 1 << 31 {
        return Some("the stakes need more than 31 bits");
    }
    if needs_finer_timeouts(scenario) || (smoothing > 0.0 && has_coarse_timeouts(scenario)) {
        return Some("timeouts or smoothed scores this close together need more than 32 bits");
    }
    if let Some(score) = score {
        return obstacle_under_score(scenario, score);
    }
    obstacle_under_protocol(scenario, consensus.as_ref()?)
}

fn obstacle_under_score(scenario: &Scenario, score: &Score) -> Option<&'static str> {
    /// Each place in a pool takes a pass over all scores. Past this many, the reference engine is faster.
    const LARGEST_POOL: usize = 64;
    /// The kernel's timeouts reach down to about this share of their median.
    const LEAST_SHARE: f64 = 1e-37;
    if scenario.consensus.is_some() {
        return Some("under a protocol a score is also a wait, which could outlast a timer");
    }
    if scenario.election.pool > LARGEST_POOL {
        return Some("it ranks scores only for a pool of up to 64");
    }
    // A formula can turn the last digit of a round number into a tie or a comparison, and it can magnify the smallest draws.
    let is_inexact = |law: &Law| {
        let least = law.at_score(-6.0);
        let is_too_wide = least > 0.0 && least < LEAST_SHARE * law.at_score(0.0);
        scenario.tick_ms() > 0.0 || repeats_values(law) || is_too_wide
    };
    let needs_exact_timeouts = score.uses(Variable::Timeout) && Network::of(scenario).laws.iter().any(is_inexact);
    needs_exact_timeouts.then_some("a score of timeouts like these needs more than 32 bits of them")
}

/// The largest stake that divides every node's: one vote.
pub fn vote_size(network: &Network) -> u64 {
    network.stakes.iter().fold(0, |size, stake| stake.gcd(&size))
}

pub fn total_votes(network: &Network) -> u64 {
    network.total_stake() / vote_size(network)
}

/// Whether rounding timeouts to 32-bit floats could change who leads, or which tick a timeout falls on.
fn needs_finer_timeouts(scenario: &Scenario) -> bool {
    let Some(timeouts) = &scenario.timeouts else { return false };
    let smoothing = scenario.memory.smoothing;
    if timeouts.are_alike(scenario.nodes()) && smoothing == 0.0 && timeouts.tick_ms == 0.0 {
        // Such nodes are ranked on their raw draws, and any of them is as likely to gain from a tie.
        return false;
    }
    let laws = Network::of(scenario).laws;
    // In a round, a smoothed score moves by only a share of its timeout's deviation.
    let moves_too_little = |law: &Law| match law {
        Law::Empirical { samples, .. } => {
            let range = samples.sorted[samples.sorted.len() - 1] - samples.sorted[0];
            range > 0.0 && is_lost_in_rounding((1.0 - smoothing) * range, samples.mean)
        }
        _ => law.constant().is_none() && is_narrow(law, 1.0 - smoothing),
    };
    let mut constants: Vec<_> = laws.iter().filter_map(Law::constant).collect();
    constants.sort_by(f64::total_cmp);
    let may_merge = |pair: &[f64]| pair[0] < pair[1] && pair[1] - pair[0] <= 4.0 * f64::from(f32::EPSILON) * pair[1];
    laws.iter().any(moves_too_little) || constants.windows(2).any(may_merge)
}

/// Whether this share of the law's deviation is lost in rounding.
fn is_narrow(law: &Law, share: f64) -> bool {
    let median = law.at_score(0.0);
    is_lost_in_rounding(share * (law.at_score(1.0) - median), median)
}

/// Whether a difference is fewer than a thousand steps of a 32-bit float of this size.
fn is_lost_in_rounding(difference: f64, size: f64) -> bool {
    difference <= 1000.0 * f64::from(f32::EPSILON) * size
}

/// Whether a node may well draw the same timeout for longer than a smoothed 32-bit score remembers.
fn has_coarse_timeouts(scenario: &Scenario) -> bool {
    let remembered_rounds = 20.0 / -libm::log2(scenario.memory.smoothing);
    let repeats = |law: &Law| {
        let chance = law.usual_tick(scenario.tick_ms()).chance;
        law.constant().is_none() && libm::pow(chance, remembered_rounds) > 1e-4
    };
    Network::of(scenario).laws.iter().any(repeats)
}

fn obstacle_under_protocol(scenario: &Scenario, consensus: &Consensus) -> Option<&'static str> {
    let Consensus {
        protocol,
        client,
        view_timeout_ms: _,
        max_timeout_ms,
        adaptive_timeout,
        block_period_ms: _,
        period_runs_from_commit,
        processing_ms: _,
        max_views: _,
        election,
        failover,
        links,
        disruptions,
        costs,
    } = consensus;
    let Links { distribution: _, samples: _, sigma_ratio: _, shape: _, means: _ } = links;
    let Some(known) = Protocol::of(consensus) else {
        return Some("this protocol depends on the order of its messages");
    };
    if costs.any() {
        return Some("costs and transactions need the messages themselves");
    }
    if *election != ElectionMode::Instant {
        return Some("an election by messages can split, which needs those messages; see the key `election`");
    }
    if *client != Client::Besu
        || max_timeout_ms.is_some()
        || adaptive_timeout.is_some()
        || *period_runs_from_commit
        || *failover != Failover::default()
    {
        return Some("it has only the usual client, timers and logs");
    }
    let has_crashes = scenario.faults.crashed.count > 0;
    if has_crashes && matches!(known, Protocol::Tendermint | Protocol::ChainedHotstuff) {
        return Some("this protocol's way past a crashed leader depends on the order of messages");
    }
    if scenario.election.pool > 1 && scenario.memory.smoothing > 0.0 {
        return Some("the slowest in a pool of smoothed scores is not an order statistic");
    }
    if disruptions.any() {
        return Some("loss, outages, partitions and scheduled faults make nodes catch up, which needs their messages");
    }
    if protocol.weighs_stake && !scenario.has_equal_stakes() {
        return Some("a quorum of unequal stakes is not an order statistic");
    }
    let network = Network::of(scenario);
    if !timers_hold(scenario, consensus, &network) {
        return Some("a timer could run out in a live leader's view, before its election or its messages are over");
    }
    let has_few_timeouts = scenario.tick_ms() > 0.0 || network.laws.iter().any(repeats_values);
    let ties_matter = match known {
        Protocol::Raft => has_few_timeouts,
        // A proposal races the one before it.
        Protocol::ChainedHotstuff => delays_tie(consensus, &network),
        Protocol::Tendermint => false,
        // After a crash, messages race the timers.
        Protocol::Qbft | Protocol::Ibft2 | Protocol::Pbft | Protocol::Hotstuff => {
            delays_tie(consensus, &network) && (has_crashes || timestamps_race(scenario, consensus, &network))
        }
    };
    // A timestamp is rounded to the nearest second, and a timeout may end just halfway.
    let timeouts_end_halfway = scenario.election.rule.basis == Basis::Timeouts
        && counts_seconds(consensus.block_period_ms)
        && has_few_timeouts;
    // Rounding would settle a tie, differently in each engine.
    (ties_matter || timeouts_end_halfway)
        .then_some("events that fall at the same moment need the messages to order them")
}

/// Whether two times that are sums of delays can be equal.
fn delays_tie(consensus: &Consensus, network: &Network) -> bool {
    let jitter = consensus.links.jitter();
    // Delays cut off at zero make a tie only if a quorum of them is zero at once.
    let others_in_quorum = consensus.protocol.quorum.of(network.nodes() as u64) - 1;
    let chance_of_zeros = libm::pow(jitter.cdf(0.0), others_in_quorum.max(1) as f64);
    repeats_values(&jitter) || consensus.links.means_in_use().contains(&0.0) || chance_of_zeros > RESOLUTION
}

/// Whether a timestamp races the next whole second. It does not if every block waits for its period.
fn timestamps_race(scenario: &Scenario, consensus: &Consensus, network: &Network) -> bool {
    let time_for_messages_ms = consensus.block_period_ms - 2.0 * consensus.processing_ms;
    counts_seconds(consensus.block_period_ms) && !view_fits_in(time_for_messages_ms, scenario, consensus, network)
}

/// Whether the law has few values: measured ones, or those of a 32-bit float within a narrow range.
fn repeats_values(law: &Law) -> bool {
    matches!(law, Law::Empirical { .. }) || is_narrow(law, 1.0)
}
