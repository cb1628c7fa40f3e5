//! A real chain's proposers beside a model of it.

use std::collections::HashMap;

use hustings_inputs::{Log, turn_key};
use hustings_model::{Metric, Network, Scenario, Tally, TrialResults};
use hustings_registry::Draft;
use hustings_stats::audit::CountTest;
use hustings_store::{Error, threads};
use hustings_study::Key;
use hustings_study::KeyedScenario;
use hustings_text::spelling::fold_address;
use hustings_text::{Invalid, invalid, require};
use rayon::prelude::*;

use crate::observer::Observer;
use crate::options::Options;
use crate::rotation::{self, MissedTurns};
use crate::{cost, engines};

/// A real chain beside a model of it.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Audit {
    pub scenario: KeyedScenario,
    pub confidence: f64,
    /// By node.
    pub names: Vec<String>,
    pub counts: Vec<u64>,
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
    require!(
        !draft.gives(Key::Rounds) && !draft.gives(Key::RoundsPerNode),
        "the log sets the number of rounds; leave rounds out"
    );
    draft.set(Key::Rounds, &log.counts.iter().sum::<u64>().to_string())?;
    if ![Key::Nodes, Key::Roster, Key::Genesis].iter().any(|key| draft.gives(*key)) {
        draft.set(Key::Nodes, &log.names.len().to_string())?;
        observer.note("the validators are those in the log, so one that never proposed is not counted; give a roster or genesis to count it");
    }
    if ![Key::Selection, Key::Protocol, Key::Genesis].iter().any(|key| draft.gives(*key)) {
        draft.set(Key::Selection, "lottery")?;
    }
    let study = draft.resolve_with(&options.registry)?;
    let plan = threads::in_pool(|| Ok(engines::plan(study, options)?))?;
    require!(
        plan.engines.len() == 1,
        "an audit tests one model, and these keys make {}; give one value for each",
        plan.engines.len()
    );
    crate::inputs::describe(&plan, observer);
    let (scenario, engine) = (plan.scenario(0).clone(), plan.engines[0]);
    let (network, (names, nodes)) = (Network::of(&scenario), identify(log, &scenario)?);
    let mut counts = vec![0; names.len()];
    nodes.iter().zip(&log.counts).for_each(|(node, count)| counts[*node] += count);
    let proposers: Vec<_> = log.proposers.iter().map(|validator| nodes[*validator as usize] as u32).collect();
    let metrics = measure(&scenario, &network, &counts, &proposers);

    let finding = if scenario.rotation().is_some() {
        Finding::Rotation(rotation::follow(&scenario, &network, &proposers, log)?)
    } else {
        // By default, as many as take a few seconds.
        let affordable =
            ((5e9 / cost::trial_cost(&scenario, engine)) as u64).min(20_000_000 / names.len() as u64).clamp(199, 9999);
        let trials = if draft.gives(Key::Trials) { plan.study.cases[0].trials } else { affordable };
        require!(
            trials * names.len() as u64 <= 100_000_000,
            "trials: an audit holds every count, and is past its limit of 100,000,000; lower trials"
        );
        let simulate = |first: u64| {
            let job = plan.job(0, &network, first..(first + 16).min(trials));
            let mut block = TrialResults::new(&scenario, &network, true);
            engines::simulate(&job, engine, options, &mut block, &mut ()).map(|()| block).unwrap_or_default()
        };
        let simulate_all = || (0..trials.div_ceil(16)).into_par_iter().map(|group| simulate(16 * group)).collect();
        let blocks: Vec<_> = threads::with_pool(options.threads, |pool| Ok(pool.install(simulate_all)))?;
        let sorted = |(metric, _): &(Metric, f64)| {
            let mut values: Vec<_> = blocks
                .iter()
                .flat_map(|block| block.column(*metric))
                .copied()
                .filter(|value| !value.is_nan())
                .collect();
            values.sort_by(f64::total_cmp);
            values
        };
        let simulated: Vec<_> = blocks
            .iter()
            .flat_map(|block| block.counts.iter().flat_map(|counts| counts.chunks(names.len())))
            .filter(|trial| trial.iter().any(|count| *count > 0))
            .collect();
        require!(
            !simulated.is_empty(),
            "under this model every round stalls, so it cannot have made the log; choose another"
        );
        Finding::Chance(CountTest::new(&counts, &simulated), metrics.iter().map(sorted).collect())
    };
    Ok(Audit {
        fair_shares: network.fair_shares(),
        scenario,
        confidence: plan.study.confidence,
        names,
        counts,
        metrics,
        finding,
    })
}

/// The nodes' names, and the node of each validator in the log.
fn identify(log: &Log, scenario: &KeyedScenario) -> Result<(Vec<String>, Vec<usize>), Invalid> {
    let mut names = scenario.validators.names.to_vec();
    if names.is_empty() {
        require!(
            log.names.len() <= scenario.nodes(),
            "nodes: the log has {} validators; give at least that many",
            log.names.len()
        );
        // Chains take turns in the order of their addresses. Other names say nothing of it, and stay as they came.
        names.clone_from(&log.names);
        if names.iter().all(|name| {
            name.parse::<u64>().is_ok()
                || (name.len() >= 40 && fold_address(name).bytes().all(|byte| byte.is_ascii_hexdigit()))
        }) {
            names.sort_by_cached_key(|name| {
                (name.parse::<u64>().ok(), turn_key(name, scenario.get(Key::Protocol).as_name()))
            });
        }
        names.extend((names.len()..scenario.nodes()).map(|node| format!("unnamed {node}")));
    }
    let aliases = match scenario.get(Key::Roster) {
        hustings_study::Value::File(input) => input.roster().map_or(&[][..], |roster| &roster.addresses),
        _ => &[],
    };
    let nodes: HashMap<_, _> =
        aliases.iter().zip(0..).chain(names.iter().zip(0..)).map(|(name, node)| (fold_address(name), node)).collect();
    let node = |name: &String| {
        nodes.get(&fold_address(name)).copied().ok_or_else(|| invalid!("the log's proposer `{name}` is not in the roster or genesis; add it, or audit only the blocks of one validator set"))
    };
    Ok((names, log.names.iter().map(node).collect::<Result<_, _>>()?))
}

fn measure(scenario: &Scenario, network: &Network, counts: &[u64], proposers: &[u32]) -> Vec<(Metric, f64)> {
    let (mut block, wins): (_, Vec<_>) =
        (TrialResults::default(), counts.iter().map(|count| [*count as u32]).collect());
    let repeats = proposers.windows(2).filter(|pair| pair[0] == pair[1]).count() as u32;
    block.reset(scenario, network, false);
    block.push(&Tally { wins: &wins, repeats: [repeats], timeout_ms: [0.0], ballots: [0.0], chains: None }, 0..1);
    let metrics = [Metric::Mae, Metric::Mse, Metric::Dispersion, Metric::Gini]
        .into_iter()
        .chain((!proposers.is_empty()).then_some(Metric::RepeatRate));
    metrics.map(|metric| (metric, block.column(metric)[0])).filter(|(_, value)| !value.is_nan()).collect()
}
