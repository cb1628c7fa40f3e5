//! Combinations of keys that make no sense, though each value is sound by itself.

use hustings_inputs::Genesis;
use hustings_model::protocol::{Tolerance, tolerated};
use hustings_model::{Basis, Consensus, Distribution, Network, Scenario, limits};
use hustings_text::number::grouped;
use hustings_text::{Invalid, invalid, require};

pub fn check(scenario: &Scenario) -> Result<(), Invalid> {
    check_counts(scenario)?;
    if let Some(timeouts) = &scenario.timeouts {
        let lacks_samples = timeouts.distribution == Distribution::Empirical && timeouts.samples.is_none();
        require!(!lacks_samples, "distribution: empirical needs a file of delays; give samples");
    }
    match &scenario.consensus {
        Some(consensus) => check_consensus(scenario, consensus),
        None => check_election_alone(scenario),
    }
}

/// What a genesis asks for that the model cannot follow.
pub fn check_against(genesis: &Genesis, scenario: &Scenario) -> Result<(), Invalid> {
    let nodes = scenario.nodes() as u64;
    require!(nodes <= limits::NODES, "genesis: it is past the limit of {} nodes", grouped(limits::NODES));
    let Some(consensus) = scenario.consensus.as_ref().filter(|chain| chain.protocol.name == genesis.protocol.value)
    else {
        return Ok(());
    };
    if let Some(reason) = &genesis.small_quorum_because {
        let small = 2 * tolerated(nodes) + 1;
        let usual = consensus.protocol.quorum.of(nodes);
        require!(
            small == usual,
            "genesis: {reason}, so {small} of these {nodes} validators make a quorum. That is unsafe, and is not modelled. To model \
             the usual {usual}, change that in a copy"
        );
    }
    Ok(())
}

fn check_counts(scenario: &Scenario) -> Result<(), Invalid> {
    let nodes = scenario.nodes();
    let crashed = &scenario.faults.crashed;
    let byzantine = &scenario.faults.byzantine;
    for (key, count) in [("pool", scenario.election.pool), ("crashed", crashed.count), ("byzantine", byzantine.count)] {
        require!(
            count <= nodes,
            "{key}: {count} is more than the {nodes} nodes; give at most {nodes}, or a share such as 20%"
        );
    }
    require!(
        crashed.count + byzantine.count <= nodes,
        "crashed and byzantine: {} and {} are more than the {nodes} nodes; lower one",
        crashed.count,
        byzantine.count
    );
    if let (Some(crashed), Some(byzantine)) = (&crashed.named, &byzantine.named)
        && let Some(both) = byzantine.iter().find(|node| crashed.binary_search(node).is_ok())
    {
        return Err(invalid!(
            "crashed and byzantine both name `{}`; give it one role",
            scenario.validators.names[*both]
        ));
    }
    Ok(())
}

fn check_election_alone(scenario: &Scenario) -> Result<(), Invalid> {
    require!(
        scenario.election.rule.basis != Basis::Protocol,
        "selection: native is a protocol's own rule; give a protocol, or choose another selection"
    );
    let attack = scenario.faults.attack;
    for (name, is_chosen) in [("silent", attack.silent), ("equivocate", attack.equivocate)] {
        require!(!is_chosen, "attack: {name} is an attack on proposals; give a protocol, or choose rush or bloc");
    }
    if let Some(outage) = scenario.faults.outage {
        require!(
            outage.chance_to_fail() <= 1.0 + 1e-12,
            "outage: nodes cannot be down {} of the time in spells this short; raise outage_rounds to at least {:.4}",
            outage.share,
            outage.share / (1.0 - outage.share)
        );
    }
    Ok(())
}

fn check_consensus(scenario: &Scenario, consensus: &Consensus) -> Result<(), Invalid> {
    let name = consensus.protocol.name;
    let tolerance = consensus.protocol.tolerance;
    let lacks_samples = consensus.links.distribution == Distribution::Empirical && consensus.links.samples.is_none();
    require!(!lacks_samples, "link_distribution: empirical needs a file of delays; give link_samples");
    require!(
        scenario.nodes() as u64 <= limits::PROTOCOL_NODES,
        "nodes: {} is past the limit of {} under a protocol",
        grouped(scenario.nodes() as u64),
        grouped(limits::PROTOCOL_NODES)
    );
    require!(
        !consensus.costs.relay || scenario.nodes() as u64 <= limits::RELAYING_NODES,
        "relay: {} nodes is past the limit of {}, since a block can then take 2n³ messages; use fewer, or no relay",
        scenario.nodes(),
        limits::RELAYING_NODES
    );
    require!(
        tolerance != Tolerance::Crashes || scenario.faults.byzantine.count == 0,
        "byzantine: {name} tolerates crashes only, and takes every message at its word; use crashed, or another protocol"
    );
    require!(
        tolerance == Tolerance::Lies || !scenario.faults.attack.equivocate,
        "attack: {name} has no votes to split, so equivocate has no meaning; choose silent"
    );
    if consensus.failover.heartbeat_ms > 0.0 {
        let shortest_ms = Network::of(scenario).laws.iter().map(|law| law.at_score(-3.0)).fold(f64::INFINITY, f64::min);
        require!(
            consensus.failover.heartbeat_ms < shortest_ms,
            "heartbeat_ms: nodes would time out between two heartbeats; give less than their shortest timeout, {shortest_ms:.3} ms"
        );
    }
    let survivors = scenario.live_nodes().saturating_sub(1);
    let most_behind = (consensus.protocol.quorum.of(scenario.nodes() as u64) as usize).min(survivors).saturating_sub(1);
    require!(
        consensus.failover.behind <= most_behind,
        "behind: a majority has the log, and so must one survivor; among these nodes give at most {most_behind}"
    );
    Ok(())
}
