//! A rough model of a trial's cost. It balances shards, so every machine must get the same answer.
//! It also sizes a scenario's first task, before its trials have been timed.

use hustings_kernel::LANES;
use hustings_model::ballot::{self, Ballots, Odds};
use hustings_model::engine::Engine;
use hustings_model::{Key, Protocol, Scenario};
use hustings_store::{Keep, Plan};
use rayon::prelude::*;

use crate::queue::Sizing;

/// By case: nanoseconds per trial on one core with AVX-512.
pub fn costs(plan: &Plan) -> Vec<f64> {
    plan.study.cases.par_iter().zip(&plan.engines).map(|(case, engine)| trial_cost(&case.scenario, *engine)).collect()
}

pub fn trial_cost(scenario: &Scenario, engine: Engine) -> f64 {
    let nodes = scenario.nodes() as f64;
    if ballot::is_hopeless(scenario) {
        return 15.0;
    }
    let (ballots, elect) = ballots(scenario);
    let election = match engine {
        Engine::Kernel => kernel_round(scenario, ballots, elect),
        Engine::Reference => 20.0 + nodes * ballots * if scenario.rule().kind.ranks_timeouts() { 20.0 } else { 2.0 },
    };
    let consensus = scenario.protocol().map_or(0.0, |protocol| {
        let linear =
            matches!(protocol, Protocol::Hotstuff | Protocol::ChainedHotstuff | Protocol::Raft | Protocol::Clique);
        let voting = if scenario.get(Key::Pool).is_null() { 0.0 } else { ballots * nodes };
        let messages = nodes * (voting + if linear { 6.0 } else { 2.0 * nodes });
        (10.0 + messages) * if engine == Engine::Kernel { 0.5 } else { 50.0 }
    });
    30.0 + 3.0 * nodes + f64::from(scenario.rounds()) * (election + consensus)
}

/// The ballots in a round, and its chance of a leader, as if every vote counted the same.
fn ballots(scenario: &Scenario) -> (f64, f64) {
    let voters = (scenario.live_nodes() as f64 * (1.0 - scenario.real(Key::Outage))).ceil() as u64;
    let odds = Odds::new(scenario, voters.min(scenario.pool_size() as u64), voters);
    match odds.ballots {
        Ballots::Geometric(chance) if chance > 1e-100 => (odds.elect / chance, odds.elect),
        Ballots::Geometric(_) => (1.0, 0.0),
        Ballots::Listed(wins) => (wins.len() as f64, odds.elect),
    }
}

fn kernel_round(scenario: &Scenario, ballots: f64, elect: f64) -> f64 {
    let (nodes, varies) =
        (scenario.nodes() as f64, scenario.real(Key::Outage) > 0.0 || scenario.count(Key::Cooldown) > 0);
    let presence = if varies { 3.0 + 0.15 * nodes } else { 0.0 };
    let draw = match () {
        () if scenario.remembers_timeouts() => 0.8,
        () if !scenario.rule().kind.ranks_timeouts() => 0.0,
        () if !scenario.has_unlike_nodes() || scenario.is(Key::Distribution, "uniform") => 0.07,
        () => 0.35,
    };
    let ranking =
        nodes * (draw + if scenario.pool_size() > 1 { 0.02 * scenario.pool_size().min(10) as f64 } else { 0.0 });
    if !scenario.rule().kind.ranks_timeouts() {
        1.0 + presence + ranking
    } else if ballot::is_anonymous(scenario) {
        0.3 + presence + (0.4 + ranking) * (LANES as f64 * elect).min(1.0)
    } else {
        // Sixteen lanes wait for the slowest.
        presence + (3.0 + ranking + 0.5 * nodes) * (3.0 * ballots).min(f64::from(scenario.max_ballots()))
    }
}

/// The trials that an engine runs together, which it is wasteful to split.
pub fn grain(engine: Engine) -> u64 {
    if engine == Engine::Kernel { LANES as u64 } else { 1 }
}

/// How to cut a case into tasks, given the modelled nanoseconds per trial and the time that it has had already.
pub fn sizing(plan: &Plan, case: usize, cost: f64, stored_seconds: f64) -> Sizing {
    // A task that keeps its trials writes a file, so it is made as long as a checkpoint and memory allow.
    let (task_seconds, task_trials) = match plan.keep {
        Keep::Totals => (0.02, 1 << 15),
        Keep::Trials => (2.0, 1 << 17),
        Keep::Counts => (2.0, ((1 << 22) / plan.scenario(case).nodes() as u64).min(1 << 17)),
    };
    Sizing {
        seconds_per_trial: 1e-9 * cost,
        grain: grain(plan.engines[case]),
        task_seconds,
        task_trials,
        stored_seconds,
    }
}
