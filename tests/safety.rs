//! Honest nodes never commit different blocks, over many schedules of messages, unless too many nodes are faulty.

use hustings::{Engine, Metric, SimdLevel};
use rayon::prelude::*;

use crate::protocols::BFT;
use crate::support::*;

/// Timers are so short, and delays so scattered, that most schedules have a view change.
const ROUGH: &str = "rounds=4 link_distribution=weibull max_views=40";
/// Most schedules have one of these elections split.
const SPLITS: &str = "selection=min mean_ms=10 claim_wait_ms=100";

#[derive(Debug, Default)]
struct Campaign {
    /// The trials in which honest nodes disagreed, had a view change, or had a split election.
    violations: f64,
    view_changes: f64,
    splits: f64,
    blocks: f64,
}

fn campaign(keys: &str, schedules: u64) -> Campaign {
    let scenario = scenario(&format!("{ROUGH} {keys}"));
    let simulate_part = |seed| simulate_at(&scenario, Engine::Reference, SimdLevel::default(), seed, 0..schedules / 10);
    let parts: Vec<_> = (0..10u64).into_par_iter().map(simulate_part).collect();
    let values = |metric| parts.iter().flat_map(move |part| part.column(metric));
    let trials_with = |metric| values(metric).filter(|value| **value > 0.0).count() as f64;
    let campaign = Campaign {
        violations: trials_with(Metric::SafetyViolations),
        view_changes: trials_with(Metric::ViewChangeRate),
        splits: trials_with(Metric::SplitRate),
        blocks: values(Metric::StallRate).map(|rate| 4.0 * (1.0 - rate)).sum(),
    };
    println!("{keys}: {campaign:?}");
    campaign
}

/// A schedule that restarts these nodes 60 times in the first seconds.
fn restarts(desk: &Desk, nodes: &[&str]) -> String {
    let rows: String = (1..=60).map(|row| format!("{},restart,{}\n", 47 * row, nodes[row % nodes.len()])).collect();
    let name = format!("{}.csv", nodes.concat());
    desk.write(&name, &format!("at_ms,event,nodes\n{rows}"));
    format!("schedule={}", desk.path(name).display())
}

fn protocols() -> impl Iterator<Item = String> {
    BFT.into_iter().chain(["qbft client=goquorum"]).map(|protocol| format!("protocol={protocol} view_timeout_ms=150"))
}

#[test]
fn up_to_f_faulty_nodes_never_split_the_honest() {
    let desk = Desk::new();
    for protocol in protocols() {
        // A node that forgets its votes may vote twice, so under QBFT and IBFT it is one of the f.
        let forgets = protocol.contains("=qbft") || protocol.contains("=ibft");
        let restarted =
            if forgets { restarts(&desk, &["0"]) } else { restarts(&desk, &["0", "1", "leader", "2", "all"]) };
        let liars = |count: u32| format!("byzantine={count} attack=equivocate");
        let beside_restarts = if forgets { format!("nodes=7 {}", liars(1)) } else { format!("nodes=4 {}", liars(1)) };
        for (keys, schedules) in [
            (format!("nodes=4 {}", liars(1)), 40_000),
            (format!("nodes=7 {}", liars(2)), 5000),
            (format!("{beside_restarts} {restarted} relay=true verify_ms=8 bandwidth_mbps=1"), 5000),
            (format!("nodes=6 {}", liars(1)), 10_000),
            (format!("nodes=4 {} {SPLITS}", liars(1)), 20_000),
            (format!("{beside_restarts} {restarted}"), 10_000),
            (format!("{beside_restarts} {restarted} {SPLITS}"), 10_000),
        ] {
            // All 100,000 would take CI past its time limit. It runs the first of them.
            let schedules = if std::env::var_os("HUSTINGS_CI").is_some() { schedules / 4 } else { schedules };
            let found = campaign(&format!("{protocol} loss=0.1 {keys}"), schedules);
            assert_eq!(found.violations, 0.0, "{protocol} {keys}");
            assert!(found.blocks > schedules as f64 && found.view_changes > found.blocks / 100.0, "{protocol} {keys}");
            assert_eq!(found.splits > schedules as f64 / 2.0, keys.contains(SPLITS), "{protocol} {keys}");
        }
    }
    let restarted = restarts(&desk, &["0", "1", "leader", "2", "all"]);
    for keys in ["", &restarted] {
        let found = campaign(&format!("protocol=raft nodes=5 mean_ms=150 loss=0.1 {keys}"), 50_000);
        assert!(found.violations == 0.0 && found.blocks > 50_000.0);
    }
}

#[test]
fn one_more_liar_can() {
    for protocol in protocols() {
        // Two chains need lying leaders in a row, which a rotation never gives them.
        let is_pipelined = protocol.contains("chained") || protocol.contains("jolteon");
        let attack = if is_pipelined { "rush+equivocate selection=min election=instant" } else { "equivocate" };
        assert!(
            campaign(&format!("{protocol} nodes=4 byzantine=2 attack={attack}"), 2000).violations > 0.0,
            "{protocol}"
        );
    }
}

#[test]
fn so_can_nodes_that_forget_their_votes() {
    let desk = Desk::new();
    let keys = format!("protocol=qbft view_timeout_ms=150 nodes=4 loss=0.1 {}", restarts(&desk, &["0+1+2"]));
    assert!(campaign(&keys, 5000).violations > 0.0);
}
