//! Shards, in one folder or many, merge to the tables of a single run.

use std::process::Stdio;

use hustings::{Metric, Results};

use crate::support::*;

const STUDY: &str =
    "run -q --nodes 4,30 --selection min,quorum,lottery --outage 0,0.1 --rounds 50 --trials 3001 --keep trials";

#[test]
fn seven_shards_merge_in_any_order() {
    let desk = Desk::new();
    desk.ok(&format!("{STUDY} --out whole"));
    (0..7).for_each(|shard| drop(desk.ok(&format!("{STUDY} --shard {shard}/7 --out s{shard}"))));
    let notes = desk.exits(75, "merge s6 s0 s1 s2 s4 s4 --out late").1;
    assert!(notes.contains("from shards 3,5 of 7"), "{notes}");
    assert_eq!(desk.json("status s6 s0 s1 s2 s4")["missing_shards"], serde_json::json!([3, 5]));
    assert!(desk.ok("show late").contains("partial"));
    desk.ok("merge -q s5 s3 s0 --out late");
    desk.ok("merge -q s3 s1 s6 s0 s5 s2 s4 ./s1 late --out shuffled");
    ["late", "shuffled"].into_iter().for_each(|merged| desk.assert_same_tables("whole", merged));
}

#[test]
fn shards_share_a_folder_even_when_each_is_run_twice_at_once() {
    let desk = Desk::new();
    desk.ok(&format!("{STUDY} --out whole"));
    let children: Vec<_> = (0..6)
        .map(|task| {
            desk.command(&format!("{STUDY} --shard {}/3 --out shared", task % 3)).stderr(Stdio::null()).spawn().unwrap()
        })
        .collect();
    children.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
    assert_eq!(desk.json("status shared")["complete"], true);
    desk.ok("merge -q shared --out shared");
    desk.assert_same_tables("whole", "shared");
}

#[test]
fn other_runs_and_damaged_files_are_never_merged_in_silence() {
    let desk = Desk::new();
    let shard = |shard: u32, flags: &str, out: &str| {
        desk.ok(&format!("run -q --trials 640 --keep trials --shard {shard}/2 {flags} --out {out}"))
    };
    shard(0, "", "a");
    for (flags, cause) in [("--seed 2", "another seed"), ("--engine reference", "another engine")] {
        shard(1, flags, &flags[2..6]);
        assert!(desk.exits(2, &format!("merge a {} --out merged", &flags[2..6])).1.contains(cause));
        assert!(!desk.path("merged").exists());
    }
    shard(1, "", "b");
    let file = desk.files("b/trials", "").remove(0);
    let mut bytes = std::fs::read(&file).unwrap();
    bytes[100] ^= 4;
    std::fs::write(&file, bytes).unwrap();
    let notes = desk.exits(75, "merge a b --out merged").1;
    assert!(notes.contains(file.file_name().unwrap().to_str().unwrap()) && notes.contains("shard 1 of 2"), "{notes}");
    // A checkpoint that was copied in by hand is caught too.
    std::fs::copy(&desk.files("seed/state", ".part")[0], desk.path("a/state/stray.part")).unwrap();
    assert!(desk.exits(1, "status a").1.contains("stray.part is from another study, seed"));
}

/// A run under `tests/stored`. Each was written once, in its own format, and is never written again.
fn stored(format: u32) -> String {
    format!("{}/tests/stored/format-{format}", env!("CARGO_MANIFEST_DIR"))
}

/// Leaves a copy of it in the folder `copy`.
fn assert_opens_whole(desk: &Desk, stored: &str) {
    let status = desk.json(&format!("status '{stored}'"));
    assert_eq!(
        (&status["complete"], &status["trials_done"], &status["damaged"]),
        (&true.into(), &80.into(), &serde_json::json!([]))
    );
    // The merge reads every checkpoint and kept file, and builds the tables anew.
    desk.ok(&format!("merge '{stored}' --out copy"));
    let expected = std::fs::read_to_string(format!("{stored}.csv")).unwrap();
    assert_eq!(
        desk.ok(&format!("show '{stored}' --by protocol,crashed --metric mse,ballots,commit_ms --format csv")),
        expected
    );
    // Intervals are worked out anew, but all that the trials themselves gave is the same.
    let [old, new] = [stored, "copy"].map(|run| Results::open(&desk.path(run)).unwrap());
    for (old, new) in old.rows.iter().zip(&new.rows) {
        for &metric in Metric::ALL.iter().filter(|metric| **metric != Metric::Unfairness) {
            assert_eq!(old.metric(metric).estimate, new.metric(metric).estimate);
        }
    }
    assert_eq!(desk.files("copy/trials", "").len(), 4);
}

#[test]
fn a_run_of_format_2_opens_whole() {
    assert_opens_whole(&Desk::new(), &stored(2));
}

/// The first release gave the folder of this study that name.
#[test]
fn a_command_without_out_runs_beside_its_folder_of_an_older_stream() {
    let desk = Desk::new();
    desk.ok(&format!("merge '{}' --out results/stored-bf56350c", stored(1)));
    desk.ok(&format!("run -q '{}/study.toml' --trials 30", stored(1)));
    assert_eq!(std::fs::read_dir(desk.path("results")).unwrap().count(), 2);
    assert_eq!(desk.json("status results/stored-bf56350c")["trials_done"], 80);
}

#[test]
fn a_run_of_format_1_opens_whole() {
    let desk = Desk::new();
    assert_opens_whole(&desk, &stored(1));
    // Its own command still finds it complete. Its draws are no longer made, so it takes no more trials.
    desk.ok("run -q copy/study.toml --trials 10 --out copy");
    assert!(desk.exits(2, "run copy/study.toml --trials 21 --out copy").1.contains("another stream version (1, not"));
    assert_eq!(desk.json("status copy")["trials_done"], 80);
    desk.ok("run -q copy/study.toml --trials 21 --fresh --out copy");
}
