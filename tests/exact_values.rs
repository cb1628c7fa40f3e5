//! The kernel and the exact laws against figures computed apart, by SciPy quadrature and rational arithmetic.

use hustings::{Engine, KeyedScenario, Metric};
use hustings_model::{Network, TrialResults};
use hustings_stats::exact::{Exact, ln_ballot_chance};
use hustings_stats::{Support, Totals};

use crate::support::*;

fn exact(scenario: &KeyedScenario) -> Exact {
    Exact::of(scenario, &Network::of(scenario))
}

#[track_caller]
fn check(scenario: &KeyedScenario, block: &TrialResults, metric: Metric, expected: f64, digits: i32) {
    let slack = expected * 10f64.powi(1 - digits);
    assert_mean(block, metric, expected, slack);
    let found = exact(scenario).mean(metric).unwrap();
    assert!((found - expected).abs() <= slack, "exact {metric} is {found}, not {expected}");
}

#[test]
fn alike_nodes_are_as_fair_as_a_lottery() {
    for (nodes, rounds, mae, mse) in [
        (4, 200, 4.877211, 37.5),
        (7, 200, 3.956478, 24.4898),
        (10, 200, 3.370907, 18.0),
        (100, 200, 1.077251, 1.98),
        (100, 2000, 3.5356, 19.8),
        (1000, 200, 0.3274595, 0.1998),
    ] {
        let scenario = scenario(&format!("nodes={nodes} rounds={rounds}"));
        let block = simulate(&scenario, Engine::Kernel, 200_000_000 / (nodes * rounds));
        [(Metric::Mae, mae), (Metric::Mse, mse), (Metric::Dispersion, 1.0)]
            .into_iter()
            .for_each(|(metric, expected)| check(&scenario, &block, metric, expected, 7));
    }
}

#[test]
fn ballots_and_stalls_follow_their_laws() {
    for (nodes, pool, crashed, log10_chance, ballots, stall_rate) in [
        (10, 2, 0, -0.5390082, 3.459459, 0.0),
        (10, 3, 0, -1.686636, 48.6, 5.091369e-91),
        (10, 4, 0, -3.0103, 1023.942, 5.71177e-05),
        (10, 5, 0, f64::NEG_INFINITY, 10000.0, 1.0),
        (10, 2, 1, -0.90309, 8.0, 0.0),
        (10, 3, 1, -2.385606, 243.0, 1.232889e-18),
        (10, 2, 3, f64::NEG_INFINITY, 10000.0, 1.0),
        (4, 2, 0, -(2f64.log10()), 2.0, 0.0),
        (16, 3, 0, -2.305995, 202.2996, 3.012149e-22),
        (20, 4, 0, -4.820073, 9280.179, 0.8595625),
        (31, 6, 0, -10.4345, 9999.998, 0.9999996),
        (100, 2, 0, -3.113575, 1298.312, 0.0004520167),
        (100, 20, 0, -69.69558, 10000.0, 1.0),
        (1000, 200, 0, -1374.893, 10000.0, 1.0),
    ] {
        let scenario = scenario(&format!("nodes={nodes} selection=quorum pool={pool} crashed={crashed}"));
        let (block, exact) = (simulate(&scenario, Engine::Kernel, 50_000), exact(&scenario));
        let found = ln_ballot_chance(&scenario, &Network::of(&scenario)).unwrap() / std::f64::consts::LN_10;
        assert!(
            found == log10_chance || (found / log10_chance - 1.0).abs() < 1e-6,
            "{nodes} nodes, pool {pool}: {found}"
        );
        assert!((exact.mean(Metric::StallRate).unwrap() - stall_rate).abs() <= 1e-6 * stall_rate);
        assert!((exact.mean(Metric::Ballots).unwrap() - ballots).abs() <= 1e-6 * ballots);
        // Rounds are independent, so the stalled ones are binomial. Three more allows for its skew where they are few.
        let (stalled, expected) = (1e7 * mean(&block, Metric::StallRate), 1e7 * stall_rate);
        assert!(
            (stalled - expected).abs() <= 4.0 * (expected * (1.0 - stall_rate)).sqrt() + 3.0,
            "{nodes} nodes, pool {pool}: {stalled} stalls"
        );
        assert_mean(&block, Metric::Ballots, ballots, 1e-6 * ballots);
        assert_eq!(estimate(&block, Metric::Mse).is_none(), stall_rate == 1.0);
    }
}

#[test]
fn winners_timeouts_are_the_order_statistics() {
    for (keys, expected) in [
        ("distribution=uniform sigma_ratio=0.5", 9.090909),
        ("distribution=uniform sigma_ratio=0.125", 39.77273),
        ("distribution=normal sigma_ratio=0.5", 13.54381),
        ("distribution=normal sigma_ratio=0.125", 40.3828),
        ("distribution=lognormal sigma_ratio=0.5", 22.43486),
        ("distribution=lognormal sigma_ratio=0.125", 41.07152),
        ("distribution=weibull", 0.5),
        ("distribution=uniform sigma_ratio=0.5 selection=quorum pool=2", 13.63636),
        ("distribution=uniform sigma_ratio=0.125 selection=quorum pool=2", 40.90909),
        ("distribution=normal sigma_ratio=0.5 selection=quorum pool=2", 19.30774),
        ("distribution=normal sigma_ratio=0.125 selection=quorum pool=2", 42.06216),
        ("distribution=lognormal sigma_ratio=0.5 selection=quorum pool=2", 25.48314),
        ("distribution=lognormal sigma_ratio=0.125 selection=quorum pool=2", 42.47102),
        ("distribution=weibull selection=quorum pool=2", 1.08642),
        ("distribution=uniform sigma_ratio=0.5 selection=quorum pool=3", 18.18182),
        ("distribution=uniform sigma_ratio=0.125 selection=quorum pool=3", 42.04545),
        ("distribution=normal sigma_ratio=0.5 selection=quorum pool=3", 24.07277),
        ("distribution=normal sigma_ratio=0.125 selection=quorum pool=3", 43.34131),
        ("distribution=lognormal sigma_ratio=0.5 selection=quorum pool=3", 28.13724),
        ("distribution=lognormal sigma_ratio=0.125 selection=quorum pool=3", 43.57535),
        ("distribution=weibull selection=quorum pool=3", 1.982124),
    ] {
        let scenario = scenario(keys);
        check(&scenario, &simulate(&scenario, Engine::Kernel, 50_000), Metric::TimeoutMs, expected, 7);
    }
}

#[test]
fn unlike_nodes_get_their_exact_shares() {
    for (keys, [fastest, slowest, mae, mse]) in [
        ("distribution=uniform sigma_ratio=0.25", [0.2273, 0.01853, 12.036, 200.48]),
        ("distribution=normal sigma_ratio=0.125", [0.3896, 0.002188, 19.922, 616.21]),
        ("distribution=lognormal sigma_ratio=0.25", [0.2666, 0.01365, 14.027, 279.94]),
        ("distribution=weibull", [0.1104, 0.09017, 3.5254, 19.665]),
        ("distribution=uniform sigma_ratio=0.25 selection=quorum pool=3", [0.1644, 0.04529, 7.2669, 75.732]),
        ("distribution=normal sigma_ratio=0.125 selection=quorum pool=3", [0.2677, 0.005485, 16.019, 341.67]),
        ("distribution=lognormal sigma_ratio=0.25 selection=quorum pool=3", [0.1994, 0.02588, 10.375, 147.51]),
        ("distribution=weibull selection=quorum pool=3", [0.109, 0.09136, 3.4886, 19.263]),
    ] {
        let scenario = scenario(&format!("spread=1.5 {keys}"));
        let block = simulate(&scenario, Engine::Kernel, 50_000);
        check(&scenario, &block, Metric::Mae, mae, 5);
        check(&scenario, &block, Metric::Mse, mse, 5);
        for (node, share) in [(0, fastest), (9, slowest)] {
            let (found, exact) = (Totals::of(&block).wins_of(node).unwrap(), exact(&scenario).wins[node]);
            assert!(
                (exact / 200.0 / share - 1.0).abs() < 5e-4 && (found.mean - exact).abs() < 4.0 * found.se().unwrap(),
                "{keys}: {found:?}"
            );
        }
    }
}

/// Here the quadrature and the kernel have only each other, at the ends of what the keys allow.
#[test]
fn theory_and_kernel_agree_in_the_corners() {
    for keys in [
        "nodes=3000 rounds=20 distribution=weibull shape=0.25",
        "nodes=3000 rounds=20 distribution=normal sigma_ratio=0.3",
        "nodes=300 selection=runoff distribution=lognormal sigma_ratio=3",
        "distribution=weibull shape=200 spread=1.02 mean_ms=1e9",
        "distribution=normal sigma_ratio=0.5 byzantine=2 selection=plurality pool=3 mean_ms=1e-6",
        "tick_ms=10 spread=2 crashed=2",
        "tick_ms=0.1 distribution=constant mean_ms=0.3",
        "selection=lottery crashed=3 spread=3 max_ballots=2",
        "nodes=20 selection=quorum pool=4 spread=1.2",
        "selection=runoff pool=5 max_ballots=3",
    ] {
        let scenario = scenario(keys);
        let (block, exact) = (simulate(&scenario, Engine::Kernel, 3000), exact(&scenario));
        assert!(exact.mean(Metric::TimeoutMs).is_some(), "{keys}");
        for (metric, expected) in block.metrics().filter_map(|metric| Some((metric, exact.mean(metric)?))) {
            let (low, high) = estimate(&block, metric)
                .unwrap()
                .interval(0.99994, Support::of(&scenario, &Network::of(&scenario), metric))
                .unwrap();
            assert!(
                low - 1e-6 * expected - 1e-12 <= expected && expected <= high + 1e-6 * expected + 1e-12,
                "{keys}: {metric} is {expected}, not in {low}..{high}"
            );
        }
    }
}

#[test]
fn one_rushing_node_takes_its_part_of_the_pool() {
    for (keys, share) in [("", 1.0), ("selection=quorum pool=20%", 0.5), ("selection=quorum pool=30%", 1.0 / 3.0)] {
        for (engine, trials) in [(Engine::Kernel, 10_000), (Engine::Reference, 100)] {
            assert_mean(
                &simulate(&scenario(&format!("byzantine=1 {keys}")), engine, trials),
                Metric::ByzantineShare,
                share,
                0.0,
            );
        }
    }
}

#[test]
fn a_runoff_among_a_thousand_never_stalls() {
    for (engine, trials) in [(Engine::Kernel, 2000), (Engine::Reference, 200)] {
        let block = simulate(&scenario("nodes=1000 selection=runoff rounds=1"), engine, trials);
        assert_eq!((mean(&block, Metric::StallRate), estimate(&block, Metric::Ballots).unwrap().max), (0.0, 9.0));
    }
}

/// The winners' mean index, and Pearson's statistic, against those of an even draw.
#[test]
fn no_node_is_favoured_for_its_index() {
    for (keys, trials) in [
        ("nodes=10000", 480),
        ("nodes=10000 rounds=20 selection=plurality", 480),
        ("distribution=constant", 20_000),
        ("distribution=normal sigma_ratio=0.5", 20_000),
        ("distribution=normal sigma_ratio=2 correlation=0.001 selection=quorum", 5000),
        ("tick_ms=25 correlation=0.001", 5000),
        ("byzantine=100%", 20_000),
        ("byzantine=100% attack=rush+bloc selection=runoff pool=4", 5000),
    ] {
        for (engine, trials) in [(Engine::Kernel, trials), (Engine::Reference, trials / 20)] {
            let wins: Vec<_> =
                simulate(&scenario(keys), engine, trials).wins.iter().map(|wins| wins.sum as f64).collect();
            let (nodes, rounds) = (wins.len() as f64, wins.iter().sum::<f64>());
            let drift = wins.iter().zip(0..).map(|(wins, node)| wins * f64::from(node)).sum::<f64>() / rounds
                - (nodes - 1.0) / 2.0;
            let pearson = wins.iter().map(|wins| (wins - rounds / nodes).powi(2) * nodes / rounds).sum::<f64>();
            assert!(drift.abs() < 4.0 * (nodes * nodes / 12.0 / rounds).sqrt(), "{keys} on {engine:?}: {drift}");
            assert!(pearson < nodes + 5.0 * (2.0 * nodes).sqrt(), "{keys} on {engine:?}: {pearson}");
        }
    }
}
