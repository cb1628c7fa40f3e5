//! What a run would take: the cost model, corrected by short trial runs on this machine.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use hustings_model::engine::{Stopped, Watcher};
use hustings_model::{Network, Scenario, TrialResults};
use hustings_stats::Totals;
use hustings_store::ranges::size;
use hustings_store::{Error, Keep, Plan, threads};
use hustings_study::Key;
use hustings_study::{KeyedScenario, Study};

use crate::observer::Observer;
use crate::options::Options;
use crate::{cost, engines, inputs};

/// The most scenarios whose trials are timed, and whose tables are.
const TRIAL_PROBES: usize = 64;
const TABLE_PROBES: usize = 16;
/// A probe of trials ends after the first time if it has finished a round, and else after the second.
const PROBE_TIMES: [Duration; 2] = [Duration::from_millis(30), Duration::from_millis(500)];
/// No more probes of tables begin after this many seconds.
const TABLE_PROBING: f64 = 0.3;

/// About how long a round's row takes to write.
const SECONDS_PER_KEPT_ROUND: f64 = 7e-8;

/// What a run would take.
#[derive(Debug)]
pub struct Forecast {
    /// What would be run.
    pub plan: Plan,
    /// By case: the trials to run.
    pub trials: Vec<u64>,
    /// By case: the time that one thread takes over each.
    pub seconds_per_trial: Vec<f64>,
    /// For one thread to build the tables. A shard builds none.
    pub table_seconds: f64,
    /// The size of the run's folder.
    pub disk_bytes: f64,
    /// The most that one thread holds at a time.
    pub memory_bytes: f64,
}

impl Forecast {
    /// The time that one thread takes over so many of a case's trials. A group that is run in part costs a whole one.
    pub fn seconds_for(&self, case: usize, trials: u64) -> f64 {
        trials.next_multiple_of(cost::grain(self.plan.engines[case])) as f64 * self.seconds_per_trial[case]
    }

    /// The time that so many threads take over the whole run.
    pub fn seconds_on(&self, threads: usize) -> f64 {
        let cases = || self.plan.cases().filter(|case| self.trials[*case] > 0);
        let total: f64 = cases().map(|case| self.seconds_for(case, self.trials[case])).sum();
        let longest_trial = cases().map(|case| self.seconds_for(case, 1)).fold(0.0, f64::max);
        (total / threads as f64).max(longest_trial) + self.table_seconds / threads as f64
    }
}

/// Writes nothing. With `precision`, it is the forecast for the cap.
pub fn forecast(study: Study, options: &Options, observer: &mut dyn Observer) -> Result<Forecast, Error> {
    if options.shard.is_some() {
        crate::run::check_shardable(&study)?;
    }
    let plan = threads::in_pool(|| Ok(engines::plan(study, options)?))?;
    inputs::describe(&plan, observer);
    let costs = threads::in_pool(|| Ok(cost::costs(&plan)))?;
    let trials: Vec<_> = match options.shard {
        Some(shard) => shard.trials(&plan, &costs).iter().map(|trials| size(trials)).collect(),
        None => plan.study.cases.iter().map(|case| case.trials).collect(),
    };
    Ok(Forecast {
        seconds_per_trial: seconds_per_trial(&plan, &costs, options)?,
        table_seconds: if options.shard.is_some() { 0.0 } else { table_seconds(&plan) },
        disk_bytes: disk_bytes(&plan, &trials),
        memory_bytes: memory_bytes(&plan),
        trials,
        plan,
    })
}

/// Times every scenario of a small study. Of a large one it times the dearest of each kind, and scales the rest alike.
fn seconds_per_trial(plan: &Plan, costs: &[f64], options: &Options) -> Result<Vec<f64>, Error> {
    let weight = |case: usize| costs[case] * plan.study.cases[case].trials as f64;
    let kind =
        |case: usize| if plan.cases().len() <= TRIAL_PROBES { case.to_string() } else { kind_of(plan.scenario(case)) };
    let mut dearest_first: Vec<_> = plan.cases().collect();
    dearest_first.sort_by(|a, b| weight(*b).total_cmp(&weight(*a)));
    let mut corrections = HashMap::new();
    let mut seconds = vec![0.0; costs.len()];
    let mut sum_of_corrections = 0.0;
    for case in dearest_first {
        let kind = kind(case);
        if corrections.len() < TRIAL_PROBES && !corrections.contains_key(&kind) {
            let correction = correction(plan, case, costs[case], options)?;
            sum_of_corrections += correction;
            corrections.insert(kind.clone(), correction);
        }
        let usual = sum_of_corrections / corrections.len() as f64;
        seconds[case] = 1e-9 * costs[case] * corrections.get(&kind).unwrap_or(&usual);
        if plan.keep.rounds {
            seconds[case] += SECONDS_PER_KEPT_ROUND * f64::from(plan.scenario(case).rounds);
        }
    }
    Ok(seconds)
}

/// Scenarios of a kind have the same names, the same keys at zero, and nodes within a factor of two.
fn kind_of(scenario: &KeyedScenario) -> String {
    let mut kind = scenario.nodes().ilog2().to_string();
    for key in Key::of_scenarios() {
        let value = scenario.get(key);
        kind += value.as_name().unwrap_or(if value.as_f64() > Some(0.0) { "+" } else { "0" });
    }
    kind
}

/// Counts rounds until its time is up.
struct Probe {
    started: Instant,
    rounds: u64,
}

impl Watcher for Probe {
    fn advance(&mut self, rounds: u64) -> Result<(), Stopped> {
        self.rounds += rounds;
        let [soon, at_last] = PROBE_TIMES;
        if self.started.elapsed() < if self.rounds > 0 { soon } else { at_last } { Ok(()) } else { Err(Stopped) }
    }
}

/// The time that the case really takes, over what the model says.
fn correction(plan: &Plan, case: usize, cost: f64, options: &Options) -> Result<f64, Error> {
    let scenario = plan.scenario(case);
    let engine = plan.engines[case];
    let network = Network::of(scenario);
    // About 5 ms of work.
    let trials = ((5e6 / cost) as u64).clamp(1, 1 << 15).next_multiple_of(cost::grain(engine));
    let job = plan.job(case, &network, 0..trials);
    let mut results = TrialResults::new(scenario, &network, false);
    let mut probe = Probe { started: Instant::now(), rounds: 0 };
    let done = match engines::simulate(&job, engine, options, &mut results, &mut probe) {
        Ok(()) => Totals::of(&results).trials as f64,
        // A round that is not over has taken at least this long.
        Err(Stopped) => probe.rounds.max(1) as f64 / f64::from(scenario.rounds),
    };
    let measured = probe.started.elapsed().as_nanos() as f64 / (done * cost);
    if let Some(fault) = results.fault {
        return Err(fault.into());
    }
    Ok(if probe.rounds == 0 && results.trials() == 0 { measured.max(1.0) } else { measured })
}

/// The time that one thread takes to build the tables, from some scenarios spread over the study.
pub fn table_seconds(plan: &Plan) -> f64 {
    const SECONDS_PER_BUCKET: f64 = 2e-7;
    const SECONDS_PER_SCENARIO: f64 = 1e-4;
    let cases = plan.cases().len();
    let mut probed = Vec::new();
    for probe in 0..TABLE_PROBES.min(cases) {
        // Steps of the golden ratio spread evenly however few are taken, and keep in step with no axis.
        let case = ((0.5 + 0.618_034 * probe as f64).fract() * cases as f64) as usize;
        probed.push(hustings_store::table_seconds(plan, case));
        if probed.iter().sum::<f64>() > TABLE_PROBING {
            break;
        }
    }
    let per_scenario = probed.iter().sum::<f64>() / probed.len() as f64 + SECONDS_PER_SCENARIO;
    let buckets: f64 = plan.study.cases.iter().map(|case| buckets(case.trials)).sum();
    cases as f64 * per_scenario + buckets * SECONDS_PER_BUCKET
}

/// About how many buckets of a scenario's histograms so many trials fill.
fn buckets(trials: u64) -> f64 {
    (5.0 * trials as f64).min(3000.0)
}

fn disk_bytes(plan: &Plan, trials: &[u64]) -> f64 {
    let mut bytes = 30e3;
    for (case, &trials) in plan.study.cases.iter().zip(trials) {
        let nodes = case.scenario.nodes() as f64;
        let metrics = if case.scenario.consensus.is_some() { 32.0 } else { 14.0 };
        let per_trial = match plan.keep.trials {
            Keep::Totals => 0.0,
            Keep::Trials => metrics,
            Keep::Counts => metrics + nodes,
        };
        let per_round = if case.scenario.consensus.is_some() { 20.0 } else { 10.0 };
        let rounds = if plan.keep.rounds { f64::from(case.scenario.rounds) } else { 0.0 };
        bytes += per_round * rounds * trials as f64;
        bytes += 1500.0 + 40.0 * nodes + 20.0 * buckets(trials) + per_trial * trials as f64;
    }
    bytes
}

fn memory_bytes(plan: &Plan) -> f64 {
    let of_trial = |scenario: &Scenario| {
        let nodes = scenario.nodes() as f64;
        if scenario.consensus.is_some() { 300.0 * nodes * nodes } else { 2000.0 * nodes }
    };
    let largest_trial = plan.study.cases.iter().map(|case| of_trial(&case.scenario)).fold(0.0, f64::max);
    let files: f64 = plan.study.inputs.iter().map(|input| 5.0 * input.bytes.len() as f64).sum();
    150e6 + largest_trial + 4000.0 * plan.cases().len() as f64 + files
}
