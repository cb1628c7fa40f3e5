//! Scenarios in which no run would ever see a leader, so that an engine need not try.

use hustings_model::protocol::Leaders;
use hustings_model::{Network, Placement, Role, Scenario};
use libm::{exp, log};

use crate::ballot::{Vote, is_anonymous, ln_chance};

/// A chance below this would not show once in the largest run: 10^12 trials of 10^9 rounds.
pub const NEGLIGIBLE: f64 = 1e-27;

/// Whether every round stalls, but for a negligible chance.
pub fn is_hopeless(scenario: &Scenario) -> bool {
    let election = &scenario.election;
    let stake = Stake::of(scenario);
    if scenario.live_nodes() == 0
        || stake.live < election.quorum_of(stake.total)
        || protocol_lacks_a_quorum(scenario, &stake)
    {
        return true;
    }
    Vote::of(election.rule) == Some(Vote::Quorum)
        && exp(ln_best_chance(scenario)) * f64::from(election.max_ballots) < NEGLIGIBLE
}

/// The stake of all nodes, and of those that are not crashed.
struct Stake {
    total: u64,
    live: u64,
}

impl Stake {
    fn of(scenario: &Scenario) -> Self {
        // Laying out the network takes time for each node, which a study of many scenarios would feel.
        if scenario.has_equal_stakes() {
            return Self { total: scenario.nodes() as u64, live: scenario.live_nodes() as u64 };
        }
        let network = Network::of(scenario);
        Self { total: network.total_stake(), live: network.live_stake() }
    }
}

fn protocol_lacks_a_quorum(scenario: &Scenario, stake: &Stake) -> bool {
    let Some(consensus) = &scenario.consensus else { return false };
    let protocol = consensus.protocol;
    let live = scenario.live_nodes() as u64;
    let quorum = protocol.quorum.of(scenario.nodes() as u64);
    match protocol.leaders {
        // Each signer makes one block before the rule on recent signers stops it.
        Leaders::AnySigner(_) => false,
        // The leader that was lost is down too.
        Leaders::Elected => live <= quorum,
        Leaders::OnePerView(_) if protocol.weighs_stake => stake.live < protocol.quorum.of(stake.total),
        Leaders::OnePerView(_) => live < quorum,
    }
}

/// The logarithm of a chance that no ballot of the `quorum` rule exceeds.
fn ln_best_chance(scenario: &Scenario) -> f64 {
    // The pool shrinks when few can stand, and a smaller pool wins more easily.
    let live = scenario.live_nodes() as u64;
    let standing = live.saturating_sub(scenario.memory.cooldown.into()).max(1);
    let pool = (scenario.election.pool as u64).min(standing);
    let has_outages = scenario.is_disrupted();
    let voters_vary = has_outages || scenario.faults.placement == Placement::Random;
    if voters_vary && (standing < live || !is_anonymous(scenario)) {
        return 0.0;
    }
    if !is_anonymous(scenario) {
        return ln_chance_by_stake(scenario, pool);
    }
    // An outage that shrinks the pool further leaves fewer voters than this pool has.
    let quorum = scenario.election.quorum_of(scenario.nodes() as u64);
    ln_chance(if has_outages { pool.min(quorum) } else { pool }, live, quorum)
}

/// Hoeffding's bound for the best-placed candidate: the largest stake, with the whole bloc behind it.
fn ln_chance_by_stake(scenario: &Scenario, pool: u64) -> f64 {
    let network = Network::of(scenario);
    let in_bloc = |node: &usize| scenario.votes_as_bloc() && network.roles[*node] == Role::Byzantine;
    let stake = |node: usize| network.stakes[node] as f64;
    let free_stakes = || network.live().filter(|node| !in_bloc(node)).map(stake);
    let certain = network.live().filter(in_bloc).map(stake).sum::<f64>() + free_stakes().fold(0.0, f64::max);
    let needed = scenario.election.quorum_of(network.total_stake()) as f64;
    let shortfall = needed - certain - free_stakes().sum::<f64>() / pool as f64;
    if shortfall <= 0.0 {
        return 0.0;
    }
    log(pool as f64) - 2.0 * shortfall * shortfall / free_stakes().map(|stake| stake * stake).sum::<f64>()
}
