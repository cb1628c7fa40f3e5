//! Under a protocol, the choice of engine changes no answer.

use hustings::{Engine, KeyedScenario, Metric, SimdLevel};
use hustings_stats::Totals;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use rayon::prelude::*;

use crate::engines::{assert_agreement, assert_reproducible, runs_on_kernel, scenarios};
use crate::support::*;

const NETWORKS: &[&[&str]] = &[
    &[
        "protocol=qbft",
        "protocol=qbft",
        "protocol=ibft2",
        "protocol=pbft",
        "protocol=hotstuff",
        "protocol=chained-hotstuff",
        "protocol=tendermint",
        "protocol=raft",
    ],
    &["nodes=1", "nodes=2", "nodes=3", "nodes=4", "nodes=5", "nodes=6", "nodes=7", "nodes=10", "roster=@stakes.csv"],
    &["rounds=1", "rounds=30", "rounds=30", "rounds=60"],
    &["", "", "crashed=1", "crashed=1", "crashed=30%", "crashed=c+d"],
    &["", "", "block_period_ms=70", "block_period_ms=1000"],
    &["", "", "processing_ms=20", "processing_ms=400"],
    &["", "", "rtt_matrix=@regions.csv"],
    &[
        "",
        "",
        "link_distribution=normal",
        "link_distribution=uniform",
        "link_distribution=weibull",
        "link_distribution=constant",
        "link_samples=@delays.txt",
    ],
    &["", "link_sigma_ratio=0.5", "link_sigma_ratio=1.5", "link_shape=2"],
    &["", "", "link_mean_ms=3", "link_mean_ms=333.3"],
    &["", "", "max_views=1", "max_views=2"],
    &[
        "",
        "",
        "",
        "",
        "selection=min election=instant",
        "selection=min election=instant",
        "selection=plurality pool=3 election=instant",
        "selection=runoff pool=3 election=instant",
        "selection=quorum pool=2 quorum=51% election=instant",
        "selection=round-robin",
        "selection=lottery",
        "selection=priority",
        "selection=reputation",
    ],
    &["", "spread=1.3"],
    &["", "", "distribution=weibull", "distribution=lognormal mean_ms=400", "tick_ms=10"],
    &["", "", "", "cooldown=1", "correlation=0.8", "smoothing=0.5", "byzantine=1 attack=rush"],
];

/// The scenario with the shortest timer, to a thousandth, for which `auto` takes the kernel. Nothing if it never does.
fn at_the_kernels_edge(keys: &str) -> Option<(String, KeyedScenario)> {
    let timer = if keys.contains("raft") { "mean_ms" } else { "view_timeout_ms" };
    let with_timer = |ms: f64| format!("{keys} {timer}={ms}");
    let is_taken =
        |ms: f64| draft(&with_timer(ms)).unwrap().resolve().is_ok_and(|study| runs_on_kernel(&study.cases[0].scenario));
    let (mut refused, mut taken) = (1.0f64, 1e7);
    if !is_taken(taken) {
        return None;
    }
    while taken > 1.001 * refused {
        let middle = (refused * taken).sqrt();
        if is_taken(middle) {
            taken = middle;
        } else {
            refused = middle;
        }
    }
    Some((with_timer(taken), scenario(&with_timer(taken))))
}

fn edge_scenarios(desk: &Desk, count: usize) -> Vec<(String, KeyedScenario)> {
    let strategy = scenarios(NETWORKS, desk);
    let mut runner = TestRunner::new(seeded(1));
    let folder = desk.path("").display().to_string();
    std::iter::repeat_with(|| strategy.new_tree(&mut runner).unwrap().current())
        .filter_map(|(keys, _)| at_the_kernels_edge(&keys.replace('@', &folder)))
        .take(count)
        .collect()
}

#[test]
fn the_engines_agree_at_the_edge_of_what_the_kernel_takes() {
    let desk = Desk::new();
    edge_scenarios(&desk, 400).par_iter().for_each(|(keys, scenario)| {
        assert_agreement(keys, scenario, 200);
        assert_reproducible(keys, scenario);
    });
}

/// The first hundred of them, each with trials enough that a gap of 0.2% in a time would be five standard errors.
///
/// A few have times so scattered that this would take hours. They stop at [`MOST_BLOCKS`], and are counted.
#[test]
#[ignore = "takes minutes"]
fn the_engines_agree_to_a_fifth_of_a_percent() {
    let desk = Desk::new();
    let gaps: Vec<_> =
        edge_scenarios(&desk, 100).par_iter().map(|(keys, scenario)| closest_look(keys, scenario)).collect();
    let largest = |pick: fn(&Gap) -> f64| gaps.iter().flatten().map(pick).fold(0.0, f64::max);
    let resolved = gaps.iter().filter(|gaps| gaps.iter().all(|gap| gap.is_resolved)).count();
    println!("{resolved} of {} scenarios resolved 0.2%", gaps.len());
    println!(
        "{} means: the largest gap was {:.1} standard errors, and in a resolved time {:.3}%",
        gaps.iter().flatten().count(),
        largest(|gap| gap.errors),
        100.0 * largest(|gap| gap.share_of_time)
    );
}

/// Of one scenario, message by message.
const MOST_BLOCKS: u64 = 4_000_000;

struct Gap {
    is_resolved: bool,
    errors: f64,
    share_of_time: f64,
}

/// Adds batches of trials until the times are known closely enough, and then compares every mean.
fn closest_look(keys: &str, scenario: &KeyedScenario) -> Vec<Gap> {
    let times = [Metric::CommitMs, Metric::BlockMs];
    let mut totals = [Totals::default(), Totals::default()];
    let estimates = |totals: &[Totals; 2], metric: Metric| {
        let [kernel, reference] = totals.each_ref().map(|totals| totals.metrics[&metric].estimate());
        let (kernel, reference) = kernel.zip(reference)?;
        Some((kernel.mean - reference.mean, reference.mean, kernel.se()?.hypot(reference.se()?)))
    };
    let mut is_resolved = false;
    for seed in 0.. {
        for (totals, (engine, trials)) in totals.iter_mut().zip([(Engine::Kernel, 20_000), (Engine::Reference, 2000)]) {
            totals.merge(&Totals::of(&simulate_at(scenario, engine, SimdLevel::default(), seed, 0..trials)));
        }
        is_resolved = times
            .iter()
            .filter_map(|metric| estimates(&totals, *metric))
            .all(|(_, mean, error)| 5.0 * error <= (0.002 * mean).max(1e-6));
        if is_resolved || totals[1].trials * u64::from(scenario.rounds) >= MOST_BLOCKS {
            break;
        }
    }
    println!("{keys}: {} trials by messages", totals[1].trials);
    let mut gaps = Vec::new();
    for metric in scenario.metrics() {
        let Some((gap, mean, error)) = estimates(&totals, metric) else { continue };
        // An event too rare for the reference engine to have seen has no standard error there.
        let error = error.max(2e-7 * mean).max(if metric.is_rate() { 1.0 / totals[1].trials as f64 } else { 0.0 });
        assert!(gap.abs() <= 5.0 * error, "{keys}: {metric} is {mean} by messages, and {gap} more on the kernel");
        if error > 0.0 {
            let share_of_time = if is_resolved && times.contains(&metric) { gap.abs() / mean } else { 0.0 };
            gaps.push(Gap { is_resolved, errors: gap.abs() / error, share_of_time });
        }
    }
    gaps
}

#[test]
fn timers_that_a_live_leader_could_miss_go_message_by_message() {
    let desk = Desk::new();
    desk.write("far.csv", ",a,b,c\na,1,10,300\nb,10,1,300\nc,300,300,1\n");
    let far = desk.path("far.csv");
    for keys in [
        "protocol=pbft nodes=5 view_timeout_ms=176",
        "protocol=ibft2 nodes=2 view_timeout_ms=151 rounds=50",
        &format!("protocol=qbft nodes=5 crashed=1 delay_matrix={} view_timeout_ms=1400", far.display()),
    ] {
        assert!(!runs_on_kernel(&scenario(keys)), "{keys}");
    }
}

#[test]
fn the_defaults_run_on_the_kernel() {
    for nodes in [4, 10, 100] {
        for protocol in ["qbft", "ibft2", "pbft", "hotstuff", "raft"] {
            for crashed in ["0", "25%"] {
                let keys = format!("protocol={protocol} nodes={nodes} crashed={crashed}");
                assert!(runs_on_kernel(&scenario(&keys)), "{keys}");
            }
        }
        for selection in ["lottery", "reputation crashed=1", "min election=instant", "plurality election=instant"] {
            let keys = format!("protocol=qbft nodes={nodes} selection={selection}");
            assert!(runs_on_kernel(&scenario(&keys)), "{keys}");
        }
        for protocol in ["chained-hotstuff", "tendermint"] {
            assert!(runs_on_kernel(&scenario(&format!("protocol={protocol} nodes={nodes}"))), "{protocol}");
        }
    }
}
