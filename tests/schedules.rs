//! Faults at set times, and the keys for timers, clients and lost messages.

use hustings::{Engine, Metric};
use hustings_model::TrialResults;

use crate::protocols::BFT;
use crate::support::*;

const STEADY: &str = "link_distribution=constant link_mean_ms=10";

fn simulated(keys: &str, trials: u64) -> TrialResults {
    simulate(&scenario(keys), Engine::Reference, trials)
}

fn scheduled(rows: &str, keys: &str, trials: u64) -> TrialResults {
    let desk = Desk::new();
    desk.write("faults.csv", &format!("at_ms,event,nodes\n{}\n", rows.replace(' ', "\n")));
    simulated(&format!("{keys} schedule={}", desk.path("faults.csv").display()), trials)
}

/// Of four nodes, two are down from the start until 100 s. View v starts 2^v − 1 s after a node does.
#[test]
fn qbft_comes_back_when_the_restarted_nodes_timers_have_doubled_their_way_to_the_others() {
    let recovery_ms = |rows: &str, keys: &str| {
        let results = scheduled(rows, &format!("protocol=qbft nodes=4 rounds=3 max_views=100 {STEADY} {keys}"), 2);
        estimate(&results, Metric::RecoveryMs).map(|estimate| estimate.mean)
    };
    let outage = "0,crash,2+3 100000,restart,2+3";
    // The others are in view 7 from 127 s to 255 s. The restarted reach it at 227 s. Its leader, node 3, then has a
    // quorum of round changes with its own, and its block takes three hops.
    assert_eq!(recovery_ms(outage, ""), Some(127_000.0 + 30.0));
    // All start again in view 0.
    assert_eq!(recovery_ms("0,crash,2+3 100000,restart,all", ""), Some(30.0));
    // Under a cap the restarted never catch up, unless they join f + 1 nodes that are ahead, as GoQuorum's do.
    assert_eq!(recovery_ms(outage, "max_timeout_ms=8000"), None);
    assert_eq!(recovery_ms(outage, "max_timeout_ms=8000 client=goquorum"), Some(3000.0 + 50.0));
}

#[test]
fn every_protocol_waits_out_a_lost_quorum() {
    for protocol in BFT.into_iter().chain(["clique", "raft"]) {
        let keys = format!("protocol={protocol} nodes=4 rounds=40");
        for rows in
            ["300,crash,0+1+2 20000,restart,0+1+2", "300,isolate,0+1 20000,heal,", "300,crash,all 20000,restart,all"]
        {
            let results = scheduled(rows, &keys, 50);
            assert_eq!(mean(&results, Metric::SafetyViolations), 0.0, "{protocol} {rows}");
            assert!(mean(&results, Metric::BlockMs) > 19_000.0 / 40.0, "{protocol} {rows}");
            // IBFT 1.0's locks never lift, so it can stall.
            assert!(protocol == "ibft1" || mean(&results, Metric::StallRate) == 0.0, "{protocol} {rows}");
        }
        let lost = scheduled("300,crash,0+1+2", &keys, 20);
        assert!(mean(&lost, Metric::StallRate) > 0.7, "{protocol}");
    }
}

#[test]
fn the_leader_is_whoever_leads_at_that_time() {
    // Blocks are due each second, and node 2 is to make the third. It costs one view timer of 1 s and a round change.
    let keys = format!("protocol=qbft nodes=4 rounds=4 block_period_ms=1000 {STEADY}");
    let results = scheduled("2500,crash,leader", &keys, 2);
    assert_eq!(results.counts.as_ref().unwrap()[..4], [2, 1, 0, 1]);
    assert_eq!(mean(&results, Metric::RecoveryMs), 500.0 + 1000.0 + 40.0);
    assert!(estimate(&scheduled("1e6,crash,0", &keys, 2), Metric::RecoveryMs).is_none());
}

#[test]
fn a_schedule_with_a_slip_is_refused_at_its_line() {
    let desk = Desk::new();
    desk.write("names.csv", "name\nana\nbo\n0\ndi\n");
    for (row, flags, words) in [
        ("5,crash,4", "--nodes 4", "there is no node 4"),
        ("5,crash,ana", "--nodes 4", "`ana` is not a node"),
        ("5,crash,anna", "--roster names.csv", "did you mean `ana`"),
        ("5,crash,0", "--roster names.csv", "also the name of node 2"),
        ("5,crush,1", "", "did you mean `crash`"),
        ("-5,crash,1", "", "out of range"),
        ("5,crash,", "", "a node is missing"),
        ("5,crash,1,2", "", "join nodes with +"),
        ("5,heal,1", "", "heal ends all isolation"),
    ] {
        desk.write("faults.csv", &format!("at_ms,event,nodes\n9,heal\n\n{row}\n"));
        let error = desk.exits(2, &format!("run --protocol qbft --schedule faults.csv {flags}")).1;
        assert!(error.contains("faults.csv: line 4") && error.contains(words), "{error}");
    }
}

#[test]
fn a_schedule_means_the_same_however_it_was_saved() {
    let desk = Desk::new();
    desk.write("clean.csv", "at_ms,event,nodes\n1000.5,isolate,leader+1\n9000,heal,\n");
    desk.write(
        "typed.csv",
        "\u{feff}Drill;;\r\nNodes;Event;AT_MS\r\nall;Heal;9000\r\n;;\r\n1 + Leader;ISOLATE;1000,5\r\n",
    );
    let id = |file: &str| scenario(&format!("protocol=qbft schedule={}", desk.path(file).display())).id();
    assert_eq!(id("clean.csv"), id("typed.csv"));
}

#[test]
fn a_lost_message_is_sent_again_until_it_arrives() {
    let keys = format!("protocol=raft nodes=3 rounds=1 mean_ms=1e6 {STEADY} loss=0.3 resend_ms=200");
    // A request and its answer are each lost 3/7 of a time on average.
    assert_mean(&simulated(&keys, 20_000), Metric::CommitMs, 20.0 + 2.0 * 200.0 * 3.0 / 7.0, 1.0);
    let across = simulated(&format!("protocol=qbft rounds=1 {STEADY} partition_ms=450 resend_ms=200"), 2);
    assert_eq!(mean(&across, Metric::BlockMs), 600.0 + 30.0);
}

#[test]
fn an_adaptive_timer_is_a_multiple_of_the_views_that_succeeded() {
    // Three blocks take 30 ms each. The fourth waits for a timer, and then takes 40 ms.
    let total_ms = |keys: &str| {
        4.0 * mean(&simulated(&format!("protocol=qbft nodes=4 crashed=1 rounds=4 {STEADY} {keys}"), 2), Metric::BlockMs)
    };
    assert_eq!(total_ms(""), 90.0 + 1000.0 + 40.0);
    assert_eq!(total_ms("adaptive_timeout=3"), 90.0 + 90.0 + 40.0);
    assert_eq!(total_ms("max_timeout_ms=200"), 90.0 + 200.0 + 40.0);
}

#[test]
fn raft_counts_from_a_loss_between_heartbeats_and_a_short_log_cannot_win() {
    // Two survivors time out between 1 and 2 s after the last heartbeat reaches them. The first does so after 4/3 s.
    let keys = "protocol=raft nodes=3 link_distribution=constant link_mean_ms=0.001 rounds=50";
    assert_mean(&simulated(&format!("{keys} heartbeat_ms=100"), 1000), Metric::BlockMs, 4000.0 / 3.0 - 50.0, 0.1);
    // A node that is behind may stand first, and is refused. The other wins when its own timer runs out.
    let behind = simulated(&format!("{keys} behind=1"), 1000);
    assert_mean(&behind, Metric::ViewChangeRate, 0.5, 0.0);
    assert_mean(&behind, Metric::BlockMs, 1500.0, 0.1);
}

#[test]
fn where_crashed_nodes_stand_decides_whether_a_pipeline_commits() {
    // Chained HotStuff needs four live leaders in a row, and Jolteon three.
    let stall_rate = |keys: &str, trials| simulated(&format!("rounds=5 {STEADY} {keys}"), trials);
    assert_eq!(mean(&stall_rate("protocol=chained-hotstuff nodes=7 crashed=2", 2), Metric::StallRate), 1.0);
    assert_eq!(
        mean(&stall_rate("protocol=chained-hotstuff nodes=7 crashed=2 placement=adjacent", 2), Metric::StallRate),
        0.0
    );
    assert_eq!(mean(&stall_rate("protocol=jolteon nodes=7 crashed=2", 2), Metric::StallRate), 0.0);
    // Of the 21 pairs among 7 nodes in a ring, 7 leave runs of two and three live nodes.
    let random = stall_rate("protocol=chained-hotstuff nodes=7 crashed=2 placement=random", 600);
    assert_mean(&random, Metric::StallRate, 1.0 / 3.0, 0.0);
}

#[test]
fn carousel_stops_choosing_crashed_nodes() {
    for protocol in ["qbft", "jolteon"] {
        let views = |rule: &str| {
            mean(&simulated(&format!("protocol={protocol} crashed=2 selection={rule}"), 20), Metric::Views)
        };
        assert!(views("carousel") < 1.01 && views("round-robin") > 1.2, "{protocol}");
    }
    // The last f leaders sit out.
    assert_eq!(mean(&simulated("selection=carousel", 50), Metric::RepeatRate), 0.0);
}

#[test]
fn a_key_that_is_switched_off_is_a_level_like_any_other() {
    let desk = Desk::new();
    desk.write("faults.csv", "at_ms,event,nodes\n100,crash,1\n");
    let flags = "--protocol qbft --rounds 20 --max-timeout-ms none,500 --schedule None,faults.csv --trials 20";
    desk.ok(&format!("run {flags} --out run"));
    let levels = desk.ok("show run --by schedule --pivot max_timeout_ms --metric block_ms");
    assert_eq!(levels.matches("none").count(), 2, "{levels}");
    assert!(desk.ok("compare run --by max_timeout_ms --where schedule=faults.csv --metric block_ms").contains("lower"));
    assert_eq!(scenario("protocol=qbft max_timeout_ms=none schedule=none").id(), scenario("protocol=qbft").id());
}

#[test]
fn a_block_from_before_the_outage_is_no_recovery() {
    // The crash often falls between the first commit of a block and a quorum's.
    let results = scheduled("5000,crash,2+3 65000,restart,2+3", "protocol=qbft nodes=4", 300);
    assert!(estimate(&results, Metric::RecoveryMs).unwrap().min > 30_000.0);
}

#[test]
fn a_proposer_that_was_down_does_not_move_the_time_at_which_its_block_was_due() {
    let keys = format!("protocol=qbft nodes=4 rounds=2 {STEADY}");
    for rows in ["5,crash,1", "5,crash,1 1025,restart,1"] {
        assert!(2.0 * mean(&scheduled(rows, &keys, 2), Metric::CommitMs) > 1000.0, "{rows}");
    }
}

#[test]
fn a_fault_at_zero_comes_before_the_first_proposal() {
    for rows in ["0,crash,0", "0,isolate,0", "0,crash,leader"] {
        let results = scheduled(rows, &format!("protocol=qbft nodes=4 rounds=1 {STEADY}"), 2);
        assert_eq!(mean(&results, Metric::BlockMs), 1040.0, "{rows}");
    }
}

#[test]
fn a_leader_that_crashed_is_the_one_that_restarts() {
    let results = scheduled("200,crash,leader 700,restart,leader", &format!("protocol=qbft nodes=4 {STEADY}"), 2);
    assert!(mean(&results, Metric::ViewChangeRate) < 0.011);
}

#[test]
fn carousel_drops_a_node_that_crashes_later() {
    let results = scheduled("1000,crash,3", "protocol=qbft nodes=4 selection=carousel", 30);
    assert!(mean(&results, Metric::Views) < 1.01);
}
