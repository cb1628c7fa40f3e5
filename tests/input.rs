//! Bad input is refused by name, before any work or file.

use crate::support::*;

#[test]
fn mistakes_exit_2_and_leave_nothing_behind() {
    let desk = Desk::new();
    desk.write("typo.toml", "nodes = 4\nmean_mss = 3\n");
    desk.write("empty.toml", "nodes = []\n");
    desk.write("gap.csv", ",a,b\na,0,\nb,,0\n");
    for (flags, cause) in [
        ("typo.toml", "typo.toml, line 2: unknown key `mean_mss`; did you mean `mean_ms`?"),
        ("empty.toml", "nodes: the list is empty"),
        ("papr", "did you mean `paper`?"),
        ("--nodse 4", "--nodes"),
        ("--distribution weibul", "did you mean `weibull`?"),
        ("--mean-ms -5", "is negative"),
        ("--mean-ms inf", "not a finite number"),
        ("--sigma-ratio NaN", "not a finite number"),
        ("--nodes ''", "empty"),
        ("--selection quorum --pool 11", "more than the 10 nodes"),
        ("--pool 3", "pool, or a value of it, applies to no scenario"),
        ("--nodes 100001", "limit of 100,000"),
        ("--nodes 1001 --protocol qbft", "limit of 1,000"),
        ("--rounds 2e9", "limit of 1,000,000,000"),
        ("--trials 1e13", "limit of 1,000,000,000,000"),
        ("--nodes 1..1e5 --rounds 1..1e5", "limit of 100,000 scenarios"),
        ("--out typo.toml/run", "cannot write to typo.toml/run"),
        ("--out .", "holds files that are not a run's"),
        ("--byzantine 1 --attack silent", "give a protocol"),
        ("--selection round-robin --cooldown 2", "cooldown, or a value of it, applies to no scenario"),
        ("--protocol raft --byzantine 1", "raft tolerates crashes only"),
        ("--protocol qbft --rtt-matrix gap.csv", "no delay from `a` to `b`"),
        ("--crashed alice", "no roster or genesis names the nodes"),
        ("--precision 1% --shard 0/2", "Run a pilot"),
        ("--shard 2/2", "count from 0"),
    ] {
        let (_, message) = desk.exits(2, &format!("run {flags}"));
        assert!(message.contains(cause), "{flags}: {message}");
        assert_eq!(desk.files("", "").len(), 3, "{flags}");
    }
}

#[test]
fn a_folder_of_another_run_is_left_as_it_was() {
    let desk = Desk::new();
    for run in ["a", "copy"] {
        desk.ok(&format!("run -q --trials 100 --out {run}"));
    }
    for (flags, cause) in
        [("--nodes 4", "another study"), ("--seed 2 --fresh", "another seed"), ("--engine reference", "another engine")]
    {
        assert!(desk.exits(2, &format!("run --trials 100 --out a {flags}")).1.contains(cause));
    }
    desk.assert_same_tables("a", "copy");
}

#[test]
fn a_dry_run_writes_nothing_and_a_stall_is_put_in_words() {
    let desk = Desk::new();
    assert!(desk.ok("run paper --dry-run").contains("150 scenarios, 150,000,000 trials. Estimated time"));
    assert!(desk.files("", "").is_empty());
    let summary = desk.ok("run -q --nodes 1000 --selection quorum");
    assert!(summary.contains("stalls in every round: its chance per ballot is 10^−1375"), "{summary}");
    assert!(desk.ok("run -q paper --trials 20").lines().count() <= 24);
}

#[test]
fn a_run_repeats_from_its_own_copies_of_its_files() {
    let desk = Desk::new();
    desk.write("nodes.csv", "name;stake;mean_ms\r\nana;3;40,5\r\nbo;1;50\r\ncy;2;60\r\ndi;2;55\r\n");
    desk.ok("run -q --roster nodes.csv --crashed bo --selection runoff --pool 2 --trials 500 --out first");
    std::fs::remove_file(desk.path("nodes.csv")).unwrap();
    std::fs::rename(desk.path("first"), desk.path("moved")).unwrap();
    desk.ok("run -q moved/study.toml --out again");
    desk.assert_same_tables("moved", "again");
    let nodes = desk.json("show again --table nodes");
    assert_eq!(
        (&nodes[1]["name"], nodes[1]["share"].as_f64(), nodes[2]["fair_share"].as_f64()),
        (&"bo".into(), Some(0.0), Some(0.2857143))
    );
}
