//! Bandwidth, processors, transactions and relays, against what can be worked out by hand.

use hustings::{Engine, EventKind, Metric, Network, Options, Results};
use hustings_model::TrialResults;
use hustings_model::engine::{Job, Streams};

use crate::protocols::BFT;
use crate::support::*;

const STEADY: &str = "link_distribution=constant link_mean_ms=10";

fn simulated(keys: &str, trials: u64) -> TrialResults {
    simulate(&scenario(keys), Engine::Reference, trials)
}

#[track_caller]
fn assert_close(found: f64, expected: f64, share: f64) {
    assert!((found - expected).abs() <= share * expected, "{found} is not {expected}");
}

#[test]
fn a_fixed_leaders_uplink_caps_throughput() {
    for protocol in
        ["pbft", "hotstuff selection=sticky", "chained-hotstuff selection=sticky", "jolteon selection=sticky"]
    {
        for nodes in [4, 10, 31] {
            let costs = "bandwidth_mbps=100 block_txs=100000 tx_bytes=500 link_mean_ms=0.1 view_timeout_ms=1e7";
            let results = simulated(&format!("protocol={protocol} nodes={nodes} rounds=1000 {costs}"), 1);
            let cap = 100e6 / 8.0 / (f64::from(nodes - 1) * 500.0);
            assert_close(mean(&results, Metric::ThroughputTps), cap, 0.001);
        }
    }
}

/// The leader runs its block and signs it. Each other node checks that and its certificate, runs it, and signs a vote.
/// The leader then checks six of those, which make a quorum with its own.
#[test]
fn a_processor_does_one_thing_at_a_time() {
    let costs = "block_txs=100 execute_ms=0.03 sign_ms=0.2 verify_ms=0.5 processing_ms=1";
    for (signatures, in_certificate) in [("list", 7.0), ("aggregate", 1.0)] {
        let keys = format!("protocol=chained-hotstuff selection=sticky {STEADY} {costs} signatures={signatures}");
        let at_each_end = 3.0 + 1.0 + 0.2;
        let block_ms = 2.0 * (at_each_end + 10.0) + 0.5 * (1.0 + in_certificate) + 0.5 * 6.0;
        // The first of the 199 gaps has no certificate to check.
        let span_ms = 199.0 * block_ms - 0.5 * in_certificate;
        assert_close(mean(&simulated(&keys, 1), Metric::ThroughputTps), 199.0 * 100_000.0 / span_ms, 1e-9);
    }
}

#[test]
fn a_qbft_block_takes_its_known_bytes_and_relaying_multiplies_them() {
    for (relay, senders) in [(false, 1.0), (true, 9.0)] {
        let results = simulated(&format!("protocol=qbft block_txs=10 tx_bytes=100 relay={relay} {STEADY}"), 1);
        assert_eq!(mean(&results, Metric::Messages), senders * 189.0);
        assert_eq!(mean(&results, Metric::Bytes), senders * 9.0 * (1130.0 + 10.0 * 130.0 + 10.0 * 176.0));
    }
}

#[test]
fn a_relayed_message_takes_the_fastest_path_and_is_checked_once() {
    let desk = Desk::new();
    desk.write("far.csv", ",a,b,c\na,1,10,500\nb,10,1,10\nc,500,10,1\n");
    let keys = format!(
        "protocol=tendermint nodes=3 rounds=1 link_distribution=constant delay_matrix={}",
        desk.path("far.csv").display()
    );
    // All three must vote. The proposal takes two hops to c, its prevote two back to a, and a's precommit two to c.
    assert_eq!(mean(&simulated(&format!("{keys} relay=true"), 1), Metric::CommitMs), 60.0);
    // Where no path is faster, duplicates change nothing.
    let commit_ms =
        |relay| mean(&simulated(&format!("protocol=pbft {STEADY} verify_ms=1 relay={relay}"), 1), Metric::CommitMs);
    assert_close(commit_ms(true), commit_ms(false), 0.001);
}

#[test]
fn a_load_below_capacity_is_carried_in_full() {
    for protocol in BFT.into_iter().chain(["clique"]) {
        for keys in ["load_tps=3", "load_tps=800 block_txs=2000 execute_ms=0.01 loss=0.01", "load_tps=1e8"] {
            let results = simulated(&format!("protocol={protocol} view_timeout_ms=1000 rounds=1000 {keys}"), 40);
            let load_tps =
                scenario(&format!("protocol=qbft {keys}")).consensus.as_ref().unwrap().costs.load_tps.unwrap();
            assert_mean(&results, Metric::ThroughputTps, load_tps, 0.002 * load_tps);
            assert_eq!(mean(&results, Metric::Saturated), 0.0, "{protocol} {keys}");
        }
    }
}

/// A block of one transaction each second makes a slotted M/D/1 queue, whose mean wait is 1 / (2 (1 − ρ)) slots.
#[test]
fn transactions_wait_as_in_a_queue_with_a_known_mean() {
    for load_tps in [0.1, 0.5, 0.8] {
        let keys =
            format!("protocol=qbft nodes=4 {STEADY} block_period_ms=1000 block_txs=1 load_tps={load_tps} rounds=20000");
        assert_mean(&simulated(&keys, 20), Metric::TxLatencyMs, 30.0 + 500.0 / (1.0 - load_tps), 1.0);
    }
}

/// The mean number in the system is the load times the mean latency. That number is taken from the trace, as the arrivals
/// that are expected by each moment less the transactions committed by then.
#[test]
fn littles_law_holds() {
    for keys in ["qbft crashed=2 block_txs=6e8", "jolteon loss=0.02", "tendermint block_period_ms=700 execute_ms=1e-6"]
    {
        let scenario = scenario(&format!("protocol={keys} load_tps=1e8 rounds=1500"));
        let (events, results) = traced_on(&scenario, &Network::of(&scenario), 0);
        let (mut committed, mut end_ms, mut committed_ms) = (0.0, 0.0, 0.0);
        for event in events {
            if let (EventKind::Committed { txs: Some(txs), .. }, Some(time_ms)) = (event.kind, event.time_ms) {
                committed_ms += committed * (time_ms - end_ms);
                committed += txs as f64;
                end_ms = time_ms;
            }
        }
        let in_system = (1e5 * end_ms * end_ms / 2.0 - committed_ms) / end_ms;
        assert_close(1e5 * results.column(Metric::TxLatencyMs)[0], in_system, 0.01);
    }
}

#[test]
fn an_overload_is_reported_as_saturated() {
    let desk = Desk::new();
    let steady = "--protocol qbft --link-distribution constant --link-mean-ms 10 --block-period-ms 1000";
    let printed = desk.ok(&format!("run {steady} --block-txs 1000 --load-tps 500,1100 --trials 200 --out run"));
    assert!(printed.contains("saturated in the scenario with load_tps=1100"), "{printed}");
    let results = Results::open(&desk.path("run")).unwrap();
    let [below, above] = [0, 1].map(|row| &results.rows[row]);
    assert_eq!([below.mean(Metric::Saturated), above.mean(Metric::Saturated)], [Some(0.0), Some(1.0)]);
    assert_eq!(above.mean(Metric::TxLatencyMs), None);
    assert_close(above.mean(Metric::ThroughputTps).unwrap(), 1000.0, 1e-4);
    // Below capacity, a transaction waits a uniform part of the period, and then three hops.
    let times = desk.json("show run --table blocks");
    let latencies: Vec<_> = times.as_array().unwrap().iter().filter(|row| row["metric"] == "tx_latency_ms").collect();
    assert_close(latencies[0]["p50"].as_f64().unwrap(), 530.0, 0.003);
    assert_close(latencies[0]["p99"].as_f64().unwrap(), 1020.0, 0.003);
    assert!(latencies[1]["p50"].is_null());
    // Blocks without a limit grow and grow, once running them takes longer than they took to arrive.
    let saturated = |load_tps| {
        let keys = format!("protocol=qbft view_timeout_ms=1e9 execute_ms=0.5 load_tps={load_tps}");
        mean(&simulated(&keys, 50), Metric::Saturated)
    };
    assert_eq!([saturated(800), saturated(1050)], [0.0, 1.0]);
    // With a timer, they outgrow that too, and the chain stalls.
    assert_eq!(mean(&simulated("protocol=qbft execute_ms=0.5 load_tps=5000", 5), Metric::Saturated), 1.0);
}

#[test]
fn an_idle_chain_waits_out_its_empty_block_period() {
    for protocol in BFT.into_iter().chain(["clique", "qbft client=goquorum"]) {
        let keys = format!(
            "protocol={protocol} {STEADY} block_period_ms=2000 empty_block_period_ms=60000 view_timeout_ms=4000"
        );
        let idle = simulated(&format!("{keys} load_tps=0 rounds=1000"), 1);
        assert_close(mean(&idle, Metric::BlockMs), 60_000.0, 0.004);
        let busy = simulated(&format!("protocol={protocol} {STEADY}"), 1);
        assert_eq!(mean(&idle, Metric::Views), 1.0, "{protocol}");
        assert!(protocol == "clique" || mean(&idle, Metric::Messages) == mean(&busy, Metric::Messages), "{protocol}");
        // A transaction ends the wait at the next period.
        let rare = simulated(&format!("{keys} load_tps=0.01"), 20);
        assert!(mean(&rare, Metric::TxLatencyMs) < 8000.0 && mean(&rare, Metric::BlockMs) > 10_000.0, "{protocol}");
    }
}

#[test]
fn a_roster_gives_each_node_its_own_costs() {
    let desk = Desk::new();
    desk.write("nodes.csv", "name,Processing_MS,bandwidth_mbps\na,1,1e9\nb,2,1e9\nc,40,1e9\nd,800,1e9\n");
    let roster = format!("protocol=qbft rounds=1 {STEADY} roster={}", desk.path("nodes.csv").display());
    // Node a builds the block, and c is the last of the quorum to check it.
    assert_close(mean(&simulated(&roster, 1), Metric::CommitMs), 1.0 + 40.0 + 30.0, 1e-6);
    assert!(
        draft(&format!("{roster} processing_ms=5"))
            .unwrap()
            .resolve()
            .unwrap_err()
            .0
            .contains("in the roster replaces it")
    );
}

/// Processors make each copy of a vote an event, on a path of its own. With costs too small to matter, and the same draws,
/// that path must give the same times. A few trials differ, where two events fall within those costs of each other.
#[test]
fn tiny_costs_change_nothing() {
    for protocol in BFT.into_iter().chain(["clique"]) {
        for keys in
            ["crashed=2 block_period_ms=100", "loss=0.05", "selection=runoff pool=3", "byzantine=2 attack=equivocate"]
        {
            let keys = format!("protocol={protocol} rounds=10 {keys}");
            let Ok(free) = draft(&keys).unwrap().resolve().map(|mut study| study.cases.remove(0).scenario) else {
                continue;
            };
            let [free_ms, costly_ms] =
                [&free, &scenario(&format!("{keys} verify_ms=1e-6 bandwidth_mbps=1e9"))].map(|scenario| {
                    let network = Network::of(scenario);
                    let mut results = TrialResults::new(scenario, &network, false);
                    let job = Job { scenario, network: &network, streams: Streams::new(1, free.id()), trials: 0..40 };
                    hustings_runner::simulate(&job, Engine::Reference, &Options::default(), &mut results, &mut ())
                        .unwrap();
                    results.column(Metric::BlockMs).to_vec()
                });
            let alike = free_ms.iter().zip(&costly_ms).filter(|(free, costly)| (*free - *costly).abs() < 1e-3).count();
            assert!(alike >= 36, "{keys}: {alike} of 40");
        }
    }
}

#[test]
fn relaying_is_in_the_estimate_and_has_a_limit() {
    let desk = Desk::new();
    assert!(desk.exits(2, "run --protocol qbft --relay true --nodes 257").1.contains("past the limit of 256"));
    let seconds = |relay| {
        let study = study(&format!("protocol=qbft nodes=64 rounds=5 block_txs=1 relay={relay}"));
        hustings_runner::forecast(study, &Options::default(), &mut ()).unwrap().seconds_for(0, 1000)
    };
    assert!(seconds(true) > 10.0 * seconds(false));
}

#[test]
fn a_node_that_crashes_loses_what_has_not_left_its_uplink() {
    let desk = Desk::new();
    desk.write("faults.csv", "at_ms,event,nodes\n3000,crash,0\n");
    // Each copy of its proposal takes 2 s.
    let keys = "protocol=qbft nodes=4 rounds=1 block_txs=1000 tx_bytes=250 bandwidth_mbps=1 view_timeout_ms=20000";
    let scenario = scenario(&format!("{keys} schedule={}", desk.path("faults.csv").display()));
    let mut arrived = Vec::new();
    for event in traced_on(&scenario, &Network::of(&scenario), 0).0 {
        if let EventKind::Message(copy) = event.kind
            && copy.sender == 0
            && copy.arrived_ms.is_some()
        {
            arrived.push((copy.kind, copy.recipient));
        }
    }
    assert_eq!(arrived, [("proposal".to_owned(), 1)]);
}

#[test]
fn a_chain_that_stalls_has_no_throughput() {
    let desk = Desk::new();
    desk.write("faults.csv", "at_ms,event,nodes\n2000,crash,2+3\n");
    let keys = format!("protocol=qbft nodes=4 block_txs=1000 schedule={}", desk.path("faults.csv").display());
    assert_eq!(mean(&simulated(&keys, 5), Metric::ThroughputTps), 0.0);
}

#[test]
fn a_short_trial_of_a_pipeline_carries_its_load_too() {
    for protocol in ["chained-hotstuff", "jolteon"] {
        let results = simulated(&format!("protocol={protocol} nodes=7 crashed=1 load_tps=500 rounds=10"), 300);
        assert_mean(&results, Metric::ThroughputTps, 500.0, 0.0);
    }
}

#[test]
fn a_lone_node_waits_for_its_own_work() {
    for protocol in BFT.into_iter().chain(["clique"]) {
        let results =
            simulated(&format!("protocol={protocol} nodes=1 block_txs=100 execute_ms=5 view_timeout_ms=1e4"), 1);
        assert_close(mean(&results, Metric::ThroughputTps), 200.0, 1e-9);
    }
}
