//! The chances of a vote in which every node counts the same and votes at random.

use libm::{exp, expm1, lgamma, log, log1p};

use crate::rule::RuleKind;
use crate::{Key, Network, Protocol, Role, Scenario};

/// A chance below this would not show once in the largest run: 10^12 trials of 10^9 rounds.
pub const NEGLIGIBLE: f64 = 1e-27;

/// The natural logarithm of the chance that one of `pool` candidates gets `quorum` of the votes of `voters`.
///
/// The candidates are among the voters, and `quorum` is a majority, so at most one can win.
pub fn ln_chance(pool: u64, voters: u64, quorum: u64) -> f64 {
    let (free, needed) = (voters.saturating_sub(pool), quorum.saturating_sub(1));
    if pool == 0 || needed > free {
        return f64::NEG_INFINITY;
    }
    if pool == 1 {
        return 0.0;
    }
    let (k, n, first) = (pool as f64, free as f64, needed as f64);
    let ln_first_term = ln_binomial_term(n, first, 1.0 / k);
    // A majority lies past the mode, so the terms only fall.
    let (mut term, mut sum) = (1.0, 1.0);
    for votes in needed..free {
        term *= (n - votes as f64) / ((votes + 1) as f64 * (k - 1.0));
        sum += term;
        if term < 1e-17 * sum {
            break;
        }
    }
    (log(k) + ln_first_term + log(sum)).min(0.0)
}

/// The logarithm of P(Binomial(n, p) = k), for p strictly between 0 and 1.
pub fn ln_binomial_term(n: f64, k: f64, p: f64) -> f64 {
    lgamma(n + 1.0) - lgamma(k + 1.0) - lgamma(n - k + 1.0) + k * log(p) + (n - k) * log1p(-p)
}

/// How a round's ballots go when their chances do not depend on who stands.
#[derive(Debug, Clone, PartialEq)]
pub struct Odds {
    /// The chance that the round elects a leader.
    pub elect: f64,
    /// The logarithm of the chance that it stalls, which stays exact where `elect` rounds to 1.
    pub ln_stall: f64,
    pub ballots: Ballots,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ballots {
    /// Every ballot has this chance.
    Geometric(f64),
    /// The chance that the first ballot wins, that the second does, and so on.
    Listed(Vec<f64>),
}

impl Odds {
    /// The odds under the scenario's rule, with `pool` standing and `voters` up.
    pub fn new(scenario: &Scenario, pool: u64, voters: u64) -> Self {
        let quorum = scenario.quorum_of(scenario.nodes() as u64);
        let chance = |pool| exp(ln_chance(pool, voters, quorum));
        match scenario.rule().kind {
            RuleKind::Quorum => Self::geometric(chance(pool), scenario.max_ballots()),
            RuleKind::Runoff => {
                let pools = std::iter::successors(Some(pool), |pool| (*pool > 1).then(|| pool.div_ceil(2)));
                let (mut wins, mut ln_stall) = (Vec::new(), 0.0);
                for chance in pools.take(scenario.max_ballots() as usize).map(chance) {
                    wins.push(exp(ln_stall) * chance);
                    ln_stall += log1p(-chance);
                }
                Self { elect: -expm1(ln_stall), ln_stall, ballots: Ballots::Listed(wins) }
            }
            _ => Self::geometric(f64::from(pool > 0), 1),
        }
    }

    pub fn geometric(chance: f64, max_ballots: u32) -> Self {
        let ln_stall = f64::from(max_ballots) * log1p(-chance);
        Self { elect: 0.0 - expm1(ln_stall), ln_stall, ballots: Ballots::Geometric(chance) }
    }
}

/// Whether a ballot's chance is the same whoever stands, so that [`Odds`] describes it.
pub fn is_anonymous(scenario: &Scenario) -> bool {
    scenario.rule().kind == RuleKind::Min || (scenario.has_equal_stakes() && !scenario.votes_as_bloc())
}

/// Whether no run within the limits would see a leader, so that an engine need not try.
pub fn is_hopeless(scenario: &Scenario) -> bool {
    let nodes = scenario.nodes() as u64;
    let live = scenario.live_nodes();
    // Laying out the network takes time for each node, which a study of many scenarios would feel.
    let (live_stake, total_stake) = if scenario.has_equal_stakes() {
        (live, nodes)
    } else {
        let network = Network::of(scenario);
        (network.live_stake(), network.total_stake())
    };
    let lacks_quorum = match scenario.protocol() {
        // Clique's signers each sign once before the rule on recent signers stops them.
        None | Some(Protocol::Clique) => false,
        // Raft's lost leader is down too.
        Some(Protocol::Raft) => live <= Protocol::Raft.quorum(nodes),
        Some(protocol) if protocol.weighs_stake() => live_stake < protocol.quorum(total_stake),
        Some(protocol) => live < protocol.quorum(nodes),
    };
    if lacks_quorum || live == 0 || live_stake < scenario.quorum_of(total_stake) {
        return true;
    }
    scenario.rule().kind == RuleKind::Quorum
        && exp(ln_best_chance(scenario)) * f64::from(scenario.max_ballots()) < NEGLIGIBLE
}

/// The logarithm of a chance that no ballot of the `quorum` rule exceeds.
fn ln_best_chance(scenario: &Scenario) -> f64 {
    // The pool shrinks when few can stand, and a smaller pool wins more easily.
    let live = scenario.live_nodes();
    let standing = live.saturating_sub(scenario.count(Key::Cooldown)).max(1);
    let pool = (scenario.pool_size() as u64).min(standing);
    let has_outages = scenario.real(Key::Outage) > 0.0;
    if has_outages && (standing < live || !is_anonymous(scenario)) {
        return 0.0;
    }
    if !is_anonymous(scenario) {
        let network = Network::of(scenario);
        return ln_chance_bound(scenario, &network, pool, scenario.quorum_of(network.total_stake()));
    }
    // An outage that shrinks the pool further leaves fewer voters than this pool has.
    let quorum = scenario.quorum_of(scenario.nodes() as u64);
    ln_chance(if has_outages { pool.min(quorum) } else { pool }, live, quorum)
}

/// Hoeffding's bound for the best-placed candidate: the largest stake, with the whole bloc behind it.
fn ln_chance_bound(scenario: &Scenario, network: &Network, pool: u64, needed: u64) -> f64 {
    let in_bloc = |node: &usize| scenario.votes_as_bloc() && network.roles[*node] == Role::Byzantine;
    let stake = |node: usize| network.stakes[node] as f64;
    let free = || network.live().filter(|node| !in_bloc(node)).map(stake);
    let certain = network.live().filter(in_bloc).map(stake).sum::<f64>() + free().fold(0.0, f64::max);
    let shortfall = needed as f64 - certain - free().sum::<f64>() / pool as f64;
    if shortfall <= 0.0 {
        return 0.0;
    }
    log(pool as f64) - 2.0 * shortfall * shortfall / free().map(|stake| stake * stake).sum::<f64>()
}
