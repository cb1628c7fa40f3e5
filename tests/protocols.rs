//! The protocols against published figures, their known behaviour, and each other's engine.

use hustings::{Engine, Metric};
use hustings_model::TrialResults;

use crate::engines::runs_on_kernel;
use crate::support::*;

pub const BFT: [&str; 8] = ["qbft", "ibft2", "ibft1", "pbft", "hotstuff", "chained-hotstuff", "jolteon", "tendermint"];

/// A block from each engine that can run the scenario.
fn blocks(keys: &str, trials: u64) -> Vec<TrialResults> {
    let scenario = scenario(keys);
    [Engine::Reference]
        .into_iter()
        .chain(runs_on_kernel(&scenario).then_some(Engine::Kernel))
        .map(|engine| simulate(&scenario, engine, trials))
        .collect()
}

fn steady(keys: &str) -> Vec<TrialResults> {
    blocks(&format!("link_distribution=constant link_mean_ms=10 {keys}"), 2)
}

fn wins(block: &TrialResults) -> &[i32] {
    &block.counts.as_ref().unwrap()[..block.wins.len()]
}

#[test]
fn a_fault_free_block_takes_its_known_hops_and_messages() {
    for n in [4.0, 10.0, 31.0] {
        let (all, linear) = ((n - 1.0) * (2.0 * n + 1.0), n - 1.0);
        let known = [
            (3.0, all),
            (3.0, 2.0 * n * linear),
            (3.0, all),
            (3.0, 2.0 * n * linear),
            (7.0, 8.0 * linear),
            (7.0, 2.0 * linear),
            (5.0, 2.0 * linear),
            (3.0, all),
        ];
        for (protocol, (hops, messages)) in BFT.into_iter().zip(known) {
            for block in steady(&format!("protocol={protocol} nodes={n}")) {
                assert_eq!(
                    [Metric::CommitMs, Metric::Messages, Metric::Views].map(|metric| mean(&block, metric)),
                    [10.0 * hops, messages, 1.0],
                    "{protocol} among {n}"
                );
            }
            for block in blocks(&format!("protocol={protocol} nodes={n} rounds=30"), 4) {
                assert_mean(&block, Metric::Messages, messages, 0.002 * messages);
            }
        }
    }
}

/// Figures from csienslab/BFT-Simulator at a848a1d. It also relays decisions, which is worth up to 0.5%.
#[test]
fn one_pbft_decision_takes_as_long_as_in_another_simulator() {
    for (nodes, expected, deviation) in [(4, 733.8, 43.3), (10, 784.5, 20.8)] {
        for block in blocks(
            &format!(
                "protocol=pbft nodes={nodes} rounds=1 link_distribution=normal link_mean_ms=250 link_sigma_ratio=0.2 view_timeout_ms=10000"
            ),
            20_000,
        ) {
            assert_mean(&block, Metric::CommitMs, expected, 0.005 * expected);
            assert!((estimate(&block, Metric::CommitMs).unwrap().sd.unwrap() / deviation - 1.0).abs() < 0.05);
        }
    }
}

#[test]
fn one_of_five_down_makes_every_fourth_block_wait() {
    // The wait comes on top of QBFT's period, and takes the place of IBFT 2.0's.
    for (protocol, late_ms) in [("qbft", 15_000.0), ("ibft2", 10_000.0)] {
        for block in steady(&format!(
            "protocol={protocol} nodes=5 crashed=1 rounds=401 block_period_ms=5000 view_timeout_ms=10000"
        )) {
            assert_eq!(
                (wins(&block), mean(&block, Metric::ViewChangeRate)),
                (&[101, 100, 100, 100, 0][..], 100.0 / 401.0)
            );
            assert!(
                (mean(&block, Metric::BlockMs) - (301.0 * 5000.0 + 100.0 * late_ms) / 401.0).abs() < 1.0,
                "{protocol}"
            );
        }
    }
}

#[test]
fn each_protocol_leaves_a_crashed_leader_in_its_own_way() {
    // Of 4 blocks among 4 nodes, the last is the crashed node's turn. Its extra time is what that costs.
    for (protocol, extra_ms) in [
        ("qbft", 1000.0 + 10.0),
        ("ibft1", 10_000.0 + 10.0),
        ("hotstuff", 1000.0),
        ("tendermint", 3000.0 + 1000.0 + 20.0),
        ("pbft", 0.0),
    ] {
        let [whole, short] =
            [0, 1].map(|crashed| steady(&format!("protocol={protocol} nodes=4 rounds=4 crashed={crashed}")));
        for (whole, short) in whole.iter().zip(&short) {
            assert_eq!(4.0 * (mean(short, Metric::BlockMs) - mean(whole, Metric::BlockMs)), extra_ms, "{protocol}");
        }
    }
    steady("protocol=chained-hotstuff nodes=4 crashed=1")
        .iter()
        .for_each(|block| assert_eq!(mean(block, Metric::StallRate), 1.0));
    steady("protocol=chained-hotstuff nodes=5 crashed=1")
        .iter()
        .for_each(|block| assert_eq!(mean(block, Metric::StallRate), 0.0));
}

#[test]
fn tendermint_follows_its_priorities() {
    let desk = Desk::new();
    desk.write("stakes.csv", "name,stake\na,4\nb,5\nc,3\n");
    assert_eq!(
        wins(&blocks(&format!("protocol=tendermint rounds=120 roster={}", desk.path("stakes.csv").display()), 1)[0]),
        [40, 50, 30]
    );
    // A stand-in keeps its own turn too.
    steady("protocol=tendermint nodes=4 crashed=1").iter().for_each(|block| assert_eq!(wins(block), [100, 50, 50, 0]));
}

#[test]
fn an_election_delays_the_proposal_by_its_timeout_and_its_votes() {
    for (selection, ballots) in [("min", 0.0), ("lottery", 0.0), ("plurality", 1.0), ("quorum", 3.459459)] {
        let election = if selection == "lottery" { "" } else { "election=instant" };
        let block = &blocks(
            &format!(
                "protocol=qbft selection={selection} {election} distribution=constant link_distribution=constant link_mean_ms=10 view_timeout_ms=1e5"
            ),
            50,
        )[0];
        assert_mean(block, Metric::CommitMs, if selection == "lottery" { 30.0 } else { 80.0 + 10.0 * ballots }, 1e-5);
        assert_mean(block, Metric::Messages, 189.0 + 90.0 * ballots, 1e-4);
        assert_mean(block, Metric::Mse, 18.0, 0.0);
    }
    for protocol in BFT {
        assert_eq!(
            mean(
                &blocks(&format!("protocol={protocol} selection=min election=instant byzantine=1 rounds=20"), 2)[0],
                Metric::ByzantineShare
            ),
            1.0,
            "{protocol}"
        );
    }
}

/// Figures from Ongaro's dissertation: five servers, of which the lost leader is down.
#[test]
fn raft_splits_its_votes_as_often_as_ongaro_found() {
    for (delay_ms, expected) in [(10, 0.0006), (100, 0.052), (200, 0.181)] {
        let blocks = blocks(&format!("protocol=raft nodes=5 link_distribution=constant link_mean_ms={delay_ms}"), 1000);
        assert_eq!(blocks.len(), 2);
        blocks.iter().for_each(|block| assert_mean(block, Metric::ViewChangeRate, expected, expected / 100.0));
    }
}

#[test]
fn clique_forks_more_as_delays_near_its_wait() {
    let forks = [5, 50, 500, 2000].map(|delay_ms| {
        mean(
            &blocks(&format!("protocol=clique block_period_ms=15000 link_mean_ms={delay_ms}"), 20)[0],
            Metric::ForkRate,
        )
    });
    assert!(forks.is_sorted_by(|a, b| 1.5 * a < *b), "{forks:?}");
    // Four others may sign each block, each within 10 ms of the in-turn signer with a chance of 10 in 3,000.
    let block = &blocks("protocol=clique block_period_ms=15000 link_distribution=constant link_mean_ms=10", 300)[0];
    assert_mean(block, Metric::ForkRate, 4.0 / 300.0, 0.0);
    assert_eq!((wins(block), mean(block, Metric::CommitMs)), (&[20; 10][..], 10.0));
    // Two halves of four each seal two blocks, and only the last tie-breaks can choose between their chains.
    assert_eq!(
        mean(&blocks("protocol=clique nodes=4 partition_ms=60000 block_period_ms=5000", 50)[0], Metric::StallRate),
        0.0
    );
}

#[test]
fn a_chain_without_a_quorum_stalls_and_one_that_heals_resumes() {
    for protocol in BFT.into_iter().chain(["clique", "raft"]) {
        let rate = |keys: &str| mean(&blocks(&format!("protocol={protocol} {keys}"), 20)[0], Metric::StallRate);
        // Clique needs no quorum at one time, so a chain that goes on announcing itself gets there in the end.
        let views = if protocol == "clique" { 1 } else { 5 };
        assert!(rate("crashed=5") > 0.97 && rate(&format!("loss=0.99 max_views={views}")) > 0.97, "{protocol}");
        for faults in ["partition_ms=20000", "outage=0.1 outage_ms=2000", "loss=0.05"] {
            assert_eq!(rate(faults), 0.0, "{protocol} with {faults}");
        }
        let healed = &blocks(&format!("protocol={protocol} partition_ms=20000 rounds=10"), 20)[0];
        assert!(mean(healed, Metric::BlockMs) > 2000.0, "{protocol}");
    }
}

#[test]
fn a_protocol_run_names_its_engines_and_shards_like_any_other() {
    let desk = Desk::new();
    let study = "run -q --protocol none,qbft,raft --nodes 4 --outage 0,0.1 --trials 100 --rounds 20 --keep trials";
    desk.ok(&format!("{study} --threads 1 --out whole"));
    (0..3).for_each(|shard| drop(desk.ok(&format!("{study} --shard {shard}/3 --out shards"))));
    desk.ok("merge -q shards");
    desk.assert_same_tables("whole", "shards");
    let engines = desk.json("show whole --where protocol=qbft --metric views");
    assert_eq!([&engines[0]["engine"], &engines[1]["engine"]], ["kernel", "reference"]);
    assert!(desk.exits(2, "run --protocol clique --engine kernel").1.contains("depends on the order of its messages"));
    for (place, row) in engines.as_array().unwrap().iter().enumerate() {
        let trace = desk.ok(&format!("trace whole --scenario {} --trial 3", row["scenario_id"].as_str().unwrap()));
        assert_eq!((trace.matches("committed").count(), trace.contains("prepare")), (20, place == 1));
    }
    let times = &desk.json("show whole --where protocol=qbft --table blocks")[0];
    assert!(
        ["p50", "p99", "p999", "max"].map(|column| times[column].as_f64()).is_sorted()
            && times["p50"].as_f64() > Some(100.0)
    );
}
