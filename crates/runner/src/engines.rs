//! Which engine runs a scenario.

use hustings_model::TrialResults;
use hustings_model::engine::{Engine, Job, Stopped, Watcher};
use hustings_store::Plan;
use hustings_study::{Case, Key, Study};
use hustings_text::{Invalid, invalid};
use rayon::prelude::*;

use crate::options::Options;

/// Gives each scenario its engine: the one that is asked for, or else the kernel if that is exact.
pub fn plan(mut study: Study, options: &Options) -> Result<Plan, Invalid> {
    for case in &mut study.cases {
        options.registry.check_can_run(&case.scenario)?;
        case.engine = options.engine.or(case.engine);
    }
    let obstacle = |case: &Case| match case.engine {
        Some(Engine::Reference) => None,
        _ => hustings_kernel::obstacle(&case.scenario),
    };
    let obstacles: Vec<_> = study.cases.par_iter().map(obstacle).collect();
    let mut engines = Vec::new();
    for (case, obstacle) in study.cases.iter().zip(obstacles) {
        engines.push(match (case.engine, obstacle) {
            (Some(Engine::Kernel), Some(obstacle)) => {
                let mut keys = study.axes();
                if !keys.contains(&Key::Protocol) {
                    keys.push(Key::Protocol);
                }
                let scenario = case.scenario.describe(&keys);
                return Err(invalid!("the kernel cannot run {scenario}: {obstacle}. Use --engine auto or reference"));
            }
            (Some(Engine::Reference), _) | (None, Some(_)) => Engine::Reference,
            (_, None) => Engine::Kernel,
        });
    }
    Ok(Plan::new(study, engines, options.kept()))
}

/// Adds the job's trials to the results, on an engine that can run its scenario.
pub fn simulate(
    job: &Job,
    engine: Engine,
    options: &Options,
    results: &mut TrialResults,
    watcher: &mut dyn Watcher,
) -> Result<(), Stopped> {
    if hustings_odds::is_hopeless(job.scenario) {
        results.push_stalled((job.trials.end - job.trials.start) as usize);
        return Ok(());
    }
    match engine {
        Engine::Kernel => hustings_kernel::simulate(job, options.simd, results, watcher),
        Engine::Reference => options.registry.simulate(job, options.simd, results, watcher),
    }
}
