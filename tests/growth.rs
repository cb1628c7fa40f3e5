//! Studies that grow, and runs of different grids.

use crate::support::*;

#[test]
fn a_grown_study_runs_only_its_new_scenarios_and_equals_one_run_whole() {
    let desk = Desk::new();
    let common = "--trials 300 --rounds 20 --keep counts,rounds";
    desk.ok(&format!("run --nodes 7 {common} --out grown"));
    let (_, notes) = desk.exits(0, &format!("run --nodes 4,7 --protocol none,qbft {common} --out grown"));
    assert!(notes.contains("grows by 3 scenarios") && notes.contains("ran 900 trials"), "{notes}");
    desk.ok(&format!("run --nodes 4,7 --protocol none,qbft {common} --out whole"));
    desk.assert_same_tables("grown", "whole");

    let (_, message) = desk.exits(2, &format!("run --nodes 4,10 --protocol none,qbft {common} --out grown"));
    assert!(message.contains("such as nodes=7"), "{message}");
    desk.assert_same_tables("grown", "whole");
}

#[test]
fn a_study_grows_by_shards() {
    let desk = Desk::new();
    desk.ok("run --nodes 7 --trials 500 --out grown");
    for shard in 0..3 {
        desk.ok(&format!("run --nodes 4,7,10 --trials 500 --shard {shard}/3 --out grown"));
    }
    desk.ok("merge grown");
    desk.ok("run --nodes 4,7,10 --trials 500 --out whole");
    desk.assert_same_tables("grown", "whole");
}

#[test]
fn runs_of_different_grids_are_merged_shown_and_reported_as_one() {
    let desk = Desk::new();
    desk.write("roster.csv", "name,stake\na,1\nb,2\nc,3\nd,4\n");
    let common = "--trials 100 --rounds 20 --keep trials,rounds";
    desk.ok(&format!("run --nodes 4,7 {common} --out first"));
    desk.ok(&format!("run --nodes 7,10 --protocol none,ibft1 {common} --out second"));
    desk.ok(&format!("run --roster roster.csv --score 'timeout * stake^w' --param w=-1,1 {common} --out third"));
    desk.write(
        "run.toml",
        "[[sweep]]\nnodes = [4, 7]\n[[sweep]]\nnodes = [7, 10]\nprotocol = ['none', 'ibft1']\n\
         [[sweep]]\nroster = 'roster.csv'\nscore = 'timeout * stake^w'\nparams.w = [-1, 1]\n",
    );
    desk.ok(&format!("run run.toml {common} --out whole"));

    desk.ok("merge first second third --out merged");
    desk.assert_same_tables("merged", "whole");
    desk.ok("run merged/study.toml --keep trials,rounds --out repeated");
    desk.assert_same_tables("repeated", "whole");
    assert_eq!(desk.ok("show first second third --format csv"), desk.ok("show whole --format csv"));
    desk.exits(2, "report first second");
    desk.exits(2, "report first second --out first");
    desk.ok("report first second third --out page");
    assert!(std::fs::read_to_string(desk.path("page/report.html")).unwrap().contains("7 scenarios"));

    desk.ok("merge first second third --out first");
    desk.assert_same_tables("first", "whole");
}

#[test]
fn a_merge_asks_for_no_trials_or_rows_that_no_run_asked_for() {
    let desk = Desk::new();
    desk.ok("run --nodes 4 --trials 100 --keep trials --out kept");
    desk.ok("run --nodes 7 --trials 1e9 --precision 5% --out precise");
    desk.ok("run --nodes 10 --trials 3000 --out plain");
    for (sources, out) in [("kept precise plain", "a"), ("precise plain kept", "b")] {
        desk.ok(&format!("merge {sources} --out {out}"));
        let trials = |run: &str| desk.json(&format!("show {run} --metric mse"))[0]["trials"].clone();
        let expected = ["kept", "precise", "plain"].map(trials);
        assert_eq!([4, 7, 10].map(|nodes| trials(&format!("{out} --where nodes={nodes}"))), expected);
    }
}

#[test]
fn a_scenario_that_never_ran_can_be_taken_out_again() {
    let desk = Desk::new();
    desk.ok("run --score timeout --trials 100 --out grown");
    desk.exits(2, "run --score timeout --score wins/round --trials 100 --out grown");
    let mended = "run --score timeout --score 'wins/max(round, 1)' --trials 100";
    assert!(desk.exits(0, &format!("{mended} --out grown")).1.contains("ran 100 trials"));
    desk.ok(&format!("{mended} --out whole"));
    desk.assert_same_tables("grown", "whole");
    assert_eq!(desk.json("show grown --where 'score=timeout,wins/max(round, 1)'"), desk.json("show grown"));

    desk.exits(2, "run --score wins/round --trials 100 --out failed");
    desk.ok(&format!("{mended} --out failed --fresh"));
}
