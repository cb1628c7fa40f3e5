//! A real chain's proposers beside a model of it.
//!
//! If the model elects at random, the audit is a Monte Carlo test: it simulates many trials as long as the log, and
//! finds where the log falls among them. If the model is a rotation, it replays the turns and counts those missed.

mod members;
mod rotation;

use hustings_inputs::Log;
use hustings_model::{Metric, Network, Placement, Scenario, Tally, TrialResults};
use hustings_registry::Draft;
use hustings_stats::audit::CountTest;
use hustings_store::{Error, Plan, threads};
use hustings_study::{Key, KeyedScenario, Value};
use hustings_text::{Invalid, require};
use rayon::prelude::*;

use self::members::Members;
pub use self::rotation::MissedTurns;
use crate::observer::Observer;
use crate::options::Options;
use crate::{cost, engines};

/// Unless the user sets `trials`, an audit runs as many as fit this modelled time and this many counts of wins.
const DEFAULT_NANOSECONDS: f64 = 5e9;
const DEFAULT_COUNTS: u64 = 20_000_000;
/// The log counts as one more trial, so these bounds give p-values in steps of 1/200 and 1/10,000.
const MIN_DEFAULT_TRIALS: u64 = 199;
const MAX_DEFAULT_TRIALS: u64 = 9999;
/// The most counts of wins, one for each node in each trial, that an audit holds in memory.
const MAX_COUNTS: u64 = 100_000_000;
const TRIALS_PER_JOB: u64 = 16;

/// A real chain beside a model of it.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Audit {
    pub scenario: KeyedScenario,
    pub confidence: f64,
    /// By node.
    pub names: Vec<String>,
    pub counts: Vec<u64>,
    /// Empty if the log has validators that the model lacks.
    pub fair_shares: Vec<f64>,
    /// The log's own fairness metrics.
    pub metrics: Vec<(Metric, f64)>,
    pub finding: Finding,
}

/// What an audit found.
#[derive(Debug)]
pub enum Finding {
    /// Where the log falls among simulated trials of its length: its counts, and each metric's values in order.
    Chance(CountTest, Vec<Vec<f64>>),
    /// A rotation has no randomness to test.
    Rotation(MissedTurns),
}

/// The draft is the model. It is a lottery by stake unless it says otherwise, and the log sets its rounds.
pub fn audit(log: &Log, mut draft: Draft, options: &Options, observer: &mut dyn Observer) -> Result<Audit, Error> {
    if !log.note.is_empty() {
        observer.note(&log.note);
    }
    complete_draft(&mut draft, log, options, observer)?;
    let study = draft.resolve_with(&options.registry)?;
    let plan = threads::in_pool(|| Ok(engines::plan(study, options)?))?;
    require!(
        plan.engines.len() == 1,
        "an audit tests one model, and these keys make {}; give one value for each",
        plan.engines.len()
    );
    crate::inputs::describe(&plan, observer);
    let scenario = plan.scenario(0).clone();
    require!(
        scenario.faults.placement != Placement::Random,
        "placement: a log has one set of faulty nodes; name them, as with --crashed a+b"
    );
    let network = Network::of(&scenario);
    let members = Members::of(log, &scenario)?;
    let names: Vec<_> = members.all.iter().map(|member| member.name.clone()).collect();
    let mut counts = vec![0; names.len()];
    for (node, count) in members.place_of.iter().zip(&log.counts) {
        counts[*node] += count;
    }
    let proposers: Vec<_> =
        log.proposers.iter().map(|validator| members.place_of[*validator as usize] as u32).collect();
    // Once validators have joined or left, no one share is fair for the whole log.
    let has_one_set = names.len() == scenario.nodes();
    let metrics = if has_one_set { measure(&scenario, &network, &counts, &proposers) } else { Vec::new() };

    let finding = if scenario.rotation().is_some() {
        Finding::Rotation(rotation::follow(&scenario, &members, &proposers, log)?)
    } else {
        let nodes = names.len() as u64;
        let trials = if draft.gives(Key::Trials) { plan.study.cases[0].trials } else { default_trials(&plan, nodes) };
        require!(
            trials * nodes <= MAX_COUNTS,
            "trials: an audit holds every count, and is past its limit of 100,000,000; lower trials"
        );
        let batches = simulate(&plan, &network, trials, options)?;
        let test = test_counts(&counts, &batches)?;
        let simulated_metrics = metrics.iter().map(|(metric, _)| sorted_values(*metric, &batches)).collect();
        Finding::Chance(test, simulated_metrics)
    };
    Ok(Audit {
        fair_shares: if has_one_set { network.fair_shares() } else { Vec::new() },
        scenario,
        confidence: plan.study.confidence,
        names,
        counts,
        metrics,
        finding,
    })
}

/// Sets the rounds from the log, and the nodes and the selection rule if the user gave none.
fn complete_draft(draft: &mut Draft, log: &Log, options: &Options, observer: &mut dyn Observer) -> Result<(), Error> {
    require!(
        !draft.gives(Key::Rounds) && !draft.gives(Key::RoundsPerNode),
        "the log sets the number of rounds; leave rounds out"
    );
    draft.set(Key::Rounds, &log.counts.iter().sum::<u64>().to_string())?;
    if !draft.gives(Key::Nodes) && !draft.gives(Key::Roster) {
        let mut from_log = draft.clone();
        from_log.set(Key::Nodes, &log.names.len().to_string())?;
        if !draft.gives(Key::Genesis) || genesis_lacks_validators(&from_log, options) {
            *draft = from_log;
            observer.note("the validators are those in the log, so one that never proposed is not counted; give a roster to count it");
        }
    }
    if ![Key::Selection, Key::Protocol, Key::Genesis].iter().any(|key| draft.gives(*key)) {
        draft.set(Key::Selection, "lottery")?;
    }
    Ok(())
}

fn genesis_lacks_validators(draft: &Draft, options: &Options) -> bool {
    let Ok(study) = draft.resolve_with(&options.registry) else { return false };
    let Value::File(input) = study.cases[0].scenario.get(Key::Genesis) else { return false };
    input.genesis().is_some_and(|genesis| genesis.nodes.is_none())
}

fn default_trials(plan: &Plan, nodes: u64) -> u64 {
    let fit_in_time = (DEFAULT_NANOSECONDS / cost::trial_cost(plan.scenario(0), plan.engines[0])) as u64;
    let fit_in_memory = DEFAULT_COUNTS / nodes;
    fit_in_time.min(fit_in_memory).clamp(MIN_DEFAULT_TRIALS, MAX_DEFAULT_TRIALS)
}

/// Runs the plan's one scenario, and keeps every trial's counts.
fn simulate(plan: &Plan, network: &Network, trials: u64, options: &Options) -> Result<Vec<TrialResults>, Error> {
    let run_job = |index: u64| {
        let first = index * TRIALS_PER_JOB;
        let job = plan.job(0, network, first..(first + TRIALS_PER_JOB).min(trials));
        let mut results = TrialResults::new(plan.scenario(0), network, true);
        // With no watcher, only a fault can stop a job.
        let _ = engines::simulate(&job, plan.engines[0], options, &mut results, &mut ());
        results.fault.take().map_or(Ok(results), |fault| Err(fault.into()))
    };
    let run_all = || (0..trials.div_ceil(TRIALS_PER_JOB)).into_par_iter().map(run_job).collect();
    threads::with_pool(options.threads, |pool| pool.install(run_all))
}

/// Tests the log's counts against those of the trials in which any round had a leader.
fn test_counts(counts: &[u64], batches: &[TrialResults]) -> Result<CountTest, Invalid> {
    let simulated: Vec<_> = batches
        .iter()
        .flat_map(|batch| batch.counts.iter().flat_map(|all| all.chunks(counts.len())))
        .filter(|trial| trial.iter().any(|count| *count > 0))
        .collect();
    require!(
        !simulated.is_empty(),
        "under this model every round stalls, so it cannot have made the log; choose another"
    );
    Ok(CountTest::new(counts, &simulated))
}

fn sorted_values(metric: Metric, batches: &[TrialResults]) -> Vec<f64> {
    let mut values: Vec<_> = batches.iter().flat_map(|batch| batch.column(metric)).copied().collect();
    values.retain(|value| !value.is_nan());
    values.sort_by(f64::total_cmp);
    values
}

/// The log's fairness metrics. It is tallied as a single trial, so that they are computed as the model's are.
fn measure(scenario: &Scenario, network: &Network, counts: &[u64], proposers: &[u32]) -> Vec<(Metric, f64)> {
    let wins: Vec<_> = counts.iter().map(|count| [*count as u32]).collect();
    let repeats = proposers.windows(2).filter(|pair| pair[0] == pair[1]).count() as u32;
    let mut results = TrialResults::default();
    results.reset(scenario, network, false);
    results.push(&Tally { wins: &wins, repeats: [repeats], timeout_ms: [0.0], ballots: [0.0], chains: None }, 0..1);
    let mut metrics = vec![Metric::Mae, Metric::Mse, Metric::Dispersion, Metric::Gini];
    // A file of counts has no order, and so no repeats.
    if !proposers.is_empty() {
        metrics.push(Metric::RepeatRate);
    }
    metrics.into_iter().map(|metric| (metric, results.column(metric)[0])).filter(|(_, value)| !value.is_nan()).collect()
}
