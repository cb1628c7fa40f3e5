//! A rough model of a trial's cost, in nanoseconds on one core with AVX-512.
//!
//! It balances shards, so every machine must get the same answer. It also sizes a scenario's first task, before its
//! trials have been timed.

use hustings_kernel::LANES;
use hustings_model::engine::Engine;
use hustings_model::{
    Basis, Consensus, Distribution, Election, ElectionMode, Faults, Links, Memory, Scenario, Timeouts, Validators,
};
use hustings_odds::ballot::{Ballots, Odds, is_anonymous};
use hustings_store::Plan;
use rayon::prelude::*;

/// What a trial's cost depends on.
struct Workload {
    nodes: f64,
    pool: f64,
    ranks_timeouts: bool,
    has_votes: bool,
    /// The ballots in a round and its chance of a leader, as if every vote counted the same.
    ballots: f64,
    max_ballots: f64,
    chance_to_elect: f64,
    /// Whether the nodes that can stand change from round to round.
    presence_varies: bool,
    /// The kernel's time to draw one node's timeout.
    draw_cost: f64,
}

impl Workload {
    fn of(scenario: &Scenario) -> Self {
        // A field that is dropped here makes little difference to the cost.
        let Scenario { validators, rounds: _, election, timeouts, memory, faults, consensus: _ } = scenario;
        let Validators { count: nodes, names: _, stakes: _, priorities: _ } = *validators;
        let Election { rule, pool, quorum: _, max_ballots, retry: _, ref score } = *election;
        let Memory { correlation: _, smoothing: _, cooldown } = *memory;
        let Faults { crashed: _, byzantine: _, attack: _, placement: _, outage } = *faults;

        let share_up = 1.0 - outage.map_or(0.0, |outage| outage.share);
        let voters = (scenario.live_nodes() as f64 * share_up).ceil() as usize;
        let odds = Odds::new(election, nodes, pool.min(voters), voters);
        let ranks_timeouts = rule.basis == Basis::Timeouts;
        Self {
            nodes: nodes as f64,
            pool: pool as f64,
            ranks_timeouts,
            has_votes: election.has_votes(),
            ballots: match &odds.ballots {
                Ballots::Geometric(chance) if *chance > 1e-100 => odds.elect / chance,
                Ballots::Geometric(_) => 1.0,
                Ballots::Listed(wins) => wins.len() as f64,
            },
            max_ballots: max_ballots.into(),
            chance_to_elect: odds.elect,
            presence_varies: outage.is_some() || cooldown > 0,
            draw_cost: match timeouts {
                _ if score.is_some() => 1.0 + 0.3 * pool as f64,
                _ if memory.keeps_timeouts() => 0.25,
                Some(timeouts) if ranks_timeouts => draw_cost(timeouts, nodes),
                _ => 0.0,
            },
        }
    }
}

fn draw_cost(timeouts: &Timeouts, nodes: usize) -> f64 {
    let Timeouts { distribution, samples: _, mean_ms: _, sigma_ratio: _, shape: _, spread: _, tick_ms: _ } = timeouts;
    if timeouts.are_alike(nodes) || *distribution == Distribution::Uniform { 0.05 } else { 0.3 }
}

/// By case: the cost of a trial.
pub fn costs(plan: &Plan) -> Vec<f64> {
    plan.study.cases.par_iter().zip(&plan.engines).map(|(case, engine)| trial_cost(&case.scenario, *engine)).collect()
}

pub fn trial_cost(scenario: &Scenario, engine: Engine) -> f64 {
    if hustings_odds::is_hopeless(scenario) {
        return 15.0;
    }
    let work = Workload::of(scenario);
    let election = match engine {
        Engine::Kernel => kernel_election(&work, is_anonymous(scenario)),
        Engine::Reference => 20.0 + work.nodes * work.ballots * if work.ranks_timeouts { 20.0 } else { 2.0 },
    };
    let consensus = scenario.consensus.as_ref().map_or(0.0, |consensus| block_cost(consensus, &work, engine));
    20.0 + 1.5 * work.nodes + f64::from(scenario.rounds) * (election + consensus)
}

fn kernel_election(work: &Workload, is_anonymous: bool) -> f64 {
    let presence = if work.presence_varies { 0.5 + 0.1 * work.nodes } else { 0.0 };
    let sorting = if work.pool > 1.0 { 0.02 * work.pool.min(10.0) } else { 0.0 };
    let ranking = work.nodes * (work.draw_cost + sorting);
    if !work.ranks_timeouts {
        1.0 + presence + ranking
    } else if is_anonymous {
        // A round is ranked only if some lane elects in it.
        0.1 + presence + (0.2 + ranking) * (LANES as f64 * work.chance_to_elect).min(1.0)
    } else {
        // All lanes wait for the slowest.
        presence + (3.0 + ranking + 0.3 * work.nodes) * (3.0 * work.ballots).min(work.max_ballots)
    }
}

fn block_cost(consensus: &Consensus, work: &Workload, engine: Engine) -> f64 {
    let Consensus {
        protocol,
        client: _,
        view_timeout_ms: _,
        max_timeout_ms: _,
        adaptive_timeout: _,
        block_period_ms: _,
        period_runs_from_commit: _,
        processing_ms: _,
        max_views: _,
        election,
        failover: _,
        links,
        disruptions,
        costs,
    } = consensus;
    let Links { distribution: _, samples: _, sigma_ratio: _, shape: _, means: _ } = links;
    let election_votes = if work.has_votes { work.ballots * work.nodes } else { 0.0 };
    let messages_per_node = election_votes + if protocol.is_all_to_all { 2.0 * work.nodes } else { 6.0 };
    let views = if disruptions.any() { 1.5 } else { 1.0 };
    if engine == Engine::Kernel {
        return 0.5 * (10.0 + work.nodes * messages_per_node);
    }
    // The simulator's time goes on a few events for each node, and far less on each copy of a vote.
    let events_per_node = if *election == ElectionMode::Instant { 3.0 } else { 3.0 + 8.0 * work.ballots };
    // With processors each copy is an event, and with relays each event sends as many copies again.
    let per_message = match (costs.relay, costs.has_processors()) {
        (true, _) => 80.0 + 3.0 * work.nodes,
        (false, true) => 40.0,
        (false, false) => 2.0,
    };
    work.nodes * (80.0 * events_per_node + per_message * messages_per_node) * views
}

/// The trials that an engine runs together, which it is wasteful to split.
pub fn grain(engine: Engine) -> u64 {
    if engine == Engine::Kernel { LANES as u64 } else { 1 }
}
