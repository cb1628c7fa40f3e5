//! Quorums as events, against the literal delivery of every copy of every vote.

use hustings::{Delivery, Engine, KeyedScenario, Metric, Network, Options, Registry, SimdLevel};
use hustings_model::TrialResults;
use hustings_model::engine::{Job, Streams};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use rayon::prelude::*;

use crate::engines::scenarios;
use crate::support::*;

const NETWORKS: &[&[&str]] = &[
    &[
        "protocol=qbft",
        "protocol=qbft client=goquorum",
        "protocol=ibft2",
        "protocol=ibft1 view_timeout_ms=1000",
        "protocol=pbft",
        "protocol=hotstuff",
        "protocol=chained-hotstuff",
        "protocol=jolteon",
        "protocol=tendermint",
        "protocol=clique",
        "protocol=clique client=goquorum",
        "protocol=raft",
    ],
    &["nodes=1", "nodes=2", "nodes=4", "nodes=4", "nodes=7", "nodes=10", "nodes=19", "nodes=33", "roster=@stakes.csv"],
    &["rounds=1", "rounds=12", "rounds=25"],
    &["max_views=6", "max_views=12"],
    &["", "", "view_timeout_ms=160", "view_timeout_ms=400", "mean_ms=150"],
    &["", "", "", "max_timeout_ms=700", "adaptive_timeout=1.5", "heartbeat_ms=100", "behind=1"],
    &["", "", "block_period_ms=70", "block_period_ms=1000"],
    &["", "", "processing_ms=20"],
    &["", "", "crashed=1", "crashed=25% placement=random"],
    &["", "", "byzantine=1 attack=silent", "byzantine=30% attack=equivocate", "byzantine=50% attack=equivocate"],
    &["", "", "loss=0.02", "loss=0.2"],
    &["", "", "", "outage=0.1 outage_ms=300", "partition_ms=1500", "schedule=@faults.csv"],
    &["", "", "", "resend_ms=200"],
    &[
        "",
        "",
        "",
        "",
        "bandwidth_mbps=1 load_tps=50 tx_bytes=99",
        "verify_ms=2 sign_ms=1",
        "relay=true block_txs=3 execute_ms=5",
    ],
    &["", "", "rtt_matrix=@regions.csv"],
    &[
        "",
        "",
        "link_distribution=weibull",
        "link_distribution=constant",
        "link_samples=@delays.txt",
        "link_sigma_ratio=1",
    ],
    &[
        "",
        "",
        "",
        "selection=min",
        "selection=min claim_wait_ms=30",
        "selection=plurality pool=3",
        "selection=runoff pool=3 claim_wait_ms=60",
        "selection=quorum pool=2 quorum=51% max_ballots=5",
        "selection=runoff pool=2 election=instant",
        "selection=reputation",
        "selection=carousel",
    ],
];

fn simulate_with(scenario: &KeyedScenario, delivery: Delivery, simd: SimdLevel, trials: &[u64]) -> TrialResults {
    let network = Network::of(scenario);
    let mut results = TrialResults::new(scenario, &network, true);
    let options = Options { simd, registry: Registry::default().with_delivery(delivery), ..Options::default() };
    for range in trials.windows(2) {
        let job =
            Job { scenario, network: &network, streams: Streams::new(1, scenario.id()), trials: range[0]..range[1] };
        hustings_runner::simulate(&job, Engine::Reference, &options, &mut results, &mut ()).unwrap();
    }
    results
}

/// The times of commits go into `commit_ms` and `block_ms`, so every bit of every metric is compared.
#[test]
fn both_kinds_of_delivery_give_the_same_commits() {
    let desk = Desk::new();
    let strategy = scenarios(NETWORKS, &desk);
    let mut runner = TestRunner::new(seeded(1));
    let drawn: Vec<_> = (0..1000).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect();
    let commits_blocks = |(keys, scenario): &(String, KeyedScenario)| {
        let by_quorums = simulate_with(scenario, Delivery::Quorums, SimdLevel::default(), &[0, 4]);
        let literally = simulate_with(scenario, Delivery::Literal, SimdLevel::default(), &[0, 4]);
        assert!(bits(&by_quorums, 0..4) == bits(&literally, 0..4) && by_quorums.counts == literally.counts, "{keys}");
        // Nor does it matter how trials are split up, or which vectors work them out.
        let in_parts = simulate_with(scenario, Delivery::Quorums, SimdLevel::available()[0], &[0, 1, 3, 4]);
        assert!(bits(&by_quorums, 0..4) == bits(&in_parts, 0..4), "{keys}");
        mean(&by_quorums, Metric::StallRate) < 1.0
    };
    let live = drawn.par_iter().filter(|drawn| commits_blocks(drawn)).count();
    assert!(live > 700, "only {live} scenarios committed a block");
}
