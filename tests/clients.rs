//! What Besu, GoQuorum and CometBFT do in odd corners, worked out from their rules.

use hustings::{Engine, EventKind, Key, Metric, Network};
use hustings_model::TrialResults;

use crate::support::*;

fn simulated(keys: &str, trials: u64) -> TrialResults {
    simulate(&scenario(keys), Engine::Reference, trials)
}

/// Four validators under a genesis with this `config`.
fn under_genesis(config: &str, keys: &str) -> TrialResults {
    let desk = Desk::new();
    let validators: String = ["11", "22", "33", "44"].map(|byte| format!("94{}", byte.repeat(20))).concat();
    let extra_data = format!("0xf87aa0{}f854{validators}c080c0", "00".repeat(32));
    desk.write("genesis.json", &format!(r#"{{"config": {{{config}}}, "extraData": "{extra_data}"}}"#));
    simulated(&format!("genesis={} rounds=300 {keys}", desk.path("genesis.json").display()), 10)
}

#[test]
fn besu_rejects_an_ibft2_block_that_comes_before_its_period() {
    // Views end 4 s and 12 s after the parent. The second view's block is too early, and the third's is not.
    let config = r#""ibft2": {"blockperiodseconds": 5, "requesttimeoutseconds": 4}"#;
    let results = under_genesis(config, "link_distribution=constant link_mean_ms=0.25");
    assert_eq!([Metric::Views, Metric::BlockMs].map(|metric| mean(&results, metric)), [3.0, 12_001.0]);
    // Slower links move blocks through the second, here by 0.24 s each. Timestamps are cut to seconds, so for about one
    // block in four, 4.24 s are enough.
    let results = under_genesis(config, "link_distribution=constant link_mean_ms=60");
    assert!((mean(&results, Metric::BlockMs) - (12_240.0 - 0.24 * 8000.0)).abs() < 50.0);
}

#[test]
fn a_goquorum_block_keeps_its_timestamp_through_a_view_change() {
    // One block in three waits for a timer of 10 s. The next is due by then, and makes up 5 s of it.
    let settings = r#"{"blockperiodseconds": 5, "requesttimeoutseconds": 10}"#;
    let block_ms = |section: &str| {
        mean(&under_genesis(&format!(r#""isQuorum": true, "{section}": {settings}"#), "crashed=1"), Metric::BlockMs)
    };
    assert!((block_ms("ibft") - 5000.0).abs() < 20.0, "{}", block_ms("ibft"));
    assert!((block_ms("qbft") - 20_000.0 / 3.0).abs() < 20.0, "{}", block_ms("qbft"));
}

#[test]
fn goquorum_builds_a_block_during_the_period_and_besu_after_it() {
    let keys = "processing_ms=400 link_distribution=constant";
    let commit_ms = |config: &str| mean(&under_genesis(config, keys), Metric::CommitMs);
    assert_eq!(commit_ms(r#""isQuorum": true, "qbft": {"blockperiodseconds": 5, "requesttimeoutseconds": 10}"#), 550.0);
    assert_eq!(commit_ms(r#""qbft": {"blockperiodseconds": 5, "requesttimeoutseconds": 10}"#), 950.0);
    assert!(scenario("protocol=pbft").get(Key::Client).is_null());
}

#[test]
fn a_chain_that_resends_resumes_within_seconds_of_a_long_partition() {
    for protocol in ["tendermint", "jolteon", "clique"] {
        let results = simulated(&format!("protocol={protocol} nodes=4 partition_ms=600000 rounds=1"), 10);
        assert!((600_000.0..612_000.0).contains(&mean(&results, Metric::BlockMs)), "{protocol}");
    }
}

#[test]
fn a_chain_stalls_when_every_node_is_resting() {
    let results = simulated("protocol=qbft nodes=4 selection=lottery cooldown=10", 20);
    assert!(results.counts.iter().flatten().all(|wins| *wins == 1));
    assert_eq!(mean(&results, Metric::StallRate), 196.0 / 200.0);
}

#[test]
fn reputation_marks_a_silent_leader_in_a_pipeline_too() {
    for protocol in ["qbft", "chained-hotstuff", "jolteon"] {
        let views = |rule: &str| {
            let results =
                simulated(&format!("protocol={protocol} selection={rule} byzantine=2 attack=silent rounds=1000"), 20);
            assert_eq!(mean(&results, Metric::StallRate), 0.0, "{protocol} {rule}");
            mean(&results, Metric::Views)
        };
        assert!(views("reputation") - 1.0 < 0.5 * (views("lottery") - 1.0), "{protocol}");
    }
}

#[test]
fn rafts_rounds_share_one_clock_with_its_outages() {
    let scenario = scenario("protocol=raft outage=0.3 outage_ms=10 rounds=50");
    let (events, _) = traced_on(&scenario, &Network::of(&scenario), 0);
    assert!(events.iter().filter_map(|event| event.time_ms).is_sorted());
    assert_eq!(events.iter().filter(|event| matches!(event.kind, EventKind::Committed { .. })).count(), 50);
}
