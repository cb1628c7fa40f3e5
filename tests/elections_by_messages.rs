//! Elections in which each node goes by the claims and votes that reach it.

use hustings::{ActionKind, Engine, EventKind, Key, Metric, Network};
use hustings_model::TrialResults;
use hustings_stats::Series;
use hustings_stats::exact::Exact;

use crate::engines::write_inputs;
use crate::protocols::BFT;
use crate::support::*;

fn simulated(keys: &str, trials: u64) -> TrialResults {
    simulate(&scenario(keys), Engine::Reference, trials)
}

#[test]
fn with_a_long_wait_leaders_have_the_exact_law_of_the_election_alone() {
    for election in [
        "selection=min spread=1.5",
        "selection=min spread=3 distribution=weibull crashed=1",
        "selection=plurality pool=3 spread=1.5",
        "selection=quorum pool=2 spread=1.5",
        "selection=runoff pool=3 spread=1.5",
    ] {
        let alone = scenario(&format!("{election} rounds=100"));
        let exact = Exact::of(&alone, &Network::of(&alone));
        for protocol in ["qbft", "chained-hotstuff"] {
            let keys = format!("{election} rounds=100 protocol={protocol} claim_wait_ms=2000 view_timeout_ms=1e7");
            let results = simulated(&keys, 200);
            assert_eq!(mean(&results, Metric::SplitRate), 0.0, "{keys}");
            for (node, expected) in exact.wins.iter().enumerate() {
                let wins = results.counts.iter().flatten().skip(node).step_by(10).map(|wins| f64::from(*wins));
                let found = Series::of(&wins.collect::<Vec<_>>()).estimate().unwrap().mean;
                let error = (expected * (1.0 - expected / 100.0) / 200.0).sqrt();
                assert!((found - expected).abs() <= 4.0 * error, "{keys}: node {node} led {found}, not {expected}");
            }
            assert_eq!(exact.wins.len(), 10);
            assert_mean(&results, Metric::Ballots, exact.mean(Metric::Ballots).unwrap(), 1e-9);
        }
    }
}

/// Two nodes start together, with timeouts that are uniform over 50 ms, and links of 30 ms. The later one follows itself if
/// the other's claim comes after its wait: if their timeouts are within 30 ms less the wait of each other.
#[test]
fn two_nodes_split_as_often_as_their_timeouts_are_close() {
    for wait_ms in [0.0, 10.0, 25.0, 31.0] {
        let keys =
            "protocol=qbft nodes=2 rounds=1 max_views=1 selection=min link_distribution=constant link_mean_ms=30";
        let results = simulated(&format!("{keys} claim_wait_ms={wait_ms}"), 20_000);
        let apart = 1.0 - f64::max(30.0 - wait_ms, 0.0) / 50.0;
        assert_mean(&results, Metric::SplitRate, 1.0 - apart * apart, 0.0);
    }
}

#[test]
fn without_a_wait_the_papers_settings_split_most_views() {
    for distribution in ["uniform", "normal", "lognormal", "weibull"] {
        let results =
            simulated(&format!("protocol=qbft selection=min distribution={distribution} claim_wait_ms=0"), 100);
        assert!(mean(&results, Metric::SplitRate) > 0.9, "{distribution}");
    }
}

#[test]
fn the_default_wait_splits_under_one_view_in_a_hundred() {
    let desk = Desk::new();
    write_inputs(&desk);
    let matrix = format!("rtt_matrix={}", desk.path("regions.csv").display());
    assert_eq!(scenario("protocol=qbft selection=min").get(Key::ClaimWaitMs).as_f64(), Some(160.0));
    for protocol in BFT {
        for keys in [
            "selection=min",
            "selection=min nodes=4 distribution=weibull",
            "selection=min nodes=31 link_sigma_ratio=0.6",
            "selection=min link_distribution=constant processing_ms=100",
            "selection=plurality pool=3",
            &format!("selection=runoff pool=3 {matrix}"),
        ] {
            let results = simulated(&format!("protocol={protocol} view_timeout_ms=10000 rounds=100 {keys}"), 30);
            let splits = estimate(&results, Metric::SplitRate).unwrap();
            assert!(splits.mean + 2.0 * splits.se().unwrap() < 0.01, "{protocol} {keys}: {splits:?}");
            assert_eq!(mean(&results, Metric::StallRate), 0.0, "{protocol} {keys}");
        }
    }
}

#[test]
fn votes_do_not_cross_a_partition() {
    let scenario = scenario("protocol=qbft nodes=4 selection=runoff pool=2 partition_ms=1500 rounds=2");
    for trial in 0..20 {
        let (events, results) = traced_on(&scenario, &Network::of(&scenario), trial);
        assert_eq!(results.column(Metric::StallRate), [0.0]);
        for event in events {
            match event.kind {
                EventKind::Message(copy) if copy.sent_ms < 1500.0 => {
                    assert_eq!(copy.arrived_ms.is_some(), (copy.sender < 2) == (copy.recipient < 2), "{copy:?}");
                }
                EventKind::Action(action) if matches!(action.kind, ActionKind::Follow(_)) => {
                    assert!(event.time_ms > Some(1500.0), "{action:?}");
                }
                _ => {}
            }
        }
    }
}

#[test]
fn both_pipelines_elect_while_they_vote() {
    // An election takes the lowest timeout, a hop and the wait. A view takes two hops, which is less.
    for protocol in ["chained-hotstuff", "jolteon"] {
        let keys = "selection=min distribution=constant link_distribution=constant claim_wait_ms=200 rounds=1000";
        let block_ms = mean(&simulated(&format!("protocol={protocol} {keys}"), 2), Metric::BlockMs);
        assert!((250.0..252.0).contains(&block_ms), "{protocol}: {block_ms}");
    }
}
