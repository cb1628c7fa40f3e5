//! The additions get the whole program, and what they make opens without them.

use std::path::Path;
use std::process::Command;

use hustings::{Comparison, Draft, Format, Key, Metric, Options, Query, Results};

/// Runs this crate's program in a folder, and returns what it printed.
fn run(folder: &Path, line: &str) -> String {
    let output =
        Command::new(env!("CARGO_BIN_EXE_my-hustings")).args(line.split(' ')).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_rule_runs_everywhere_that_a_built_in_one_does() {
    let place = tempfile::tempdir().unwrap();
    let folder = place.path();
    assert!(run(folder, "run --help").contains("second-fastest"));
    run(folder, "run --selection second-fastest --trials 100 --out alone");
    // The second lowest of ten uniform draws on 25 to 75 ms averages 25 + 50 × 2/11.
    let timeout = Results::open(&folder.join("alone")).unwrap().rows[0].metric(Metric::TimeoutMs).estimate.unwrap();
    assert!((timeout.mean - (25.0 + 100.0 / 11.0)).abs() < 4.0 * timeout.se().unwrap(), "{timeout:?}");
    assert!(run(folder, "trace alone --rounds 0").contains("elected"));
    assert!(run(folder, "run --selection second-fastest --protocol qbft --trials 4").contains("commit_ms"));
    assert!(run(folder, "slurm --selection second-fastest --shards 2 --dry-run").contains("my-hustings run"));
}

/// The library's own registry lacks the rule, as the stock program's does.
#[test]
fn a_run_of_the_rule_opens_in_the_stock_program() {
    let place = tempfile::tempdir().unwrap();
    let study = "run --selection min,second-fastest --cooldown 0,2 --trials 100";
    run(place.path(), &format!("{study} --out whole"));
    run(place.path(), &format!("{study} --shard 0/2 --out partial"));
    assert!(Results::open(&place.path().join("partial")).unwrap().partial);

    let results = Results::open(&place.path().join("whole")).unwrap();
    let query = Query { filters: vec!["selection=second-fastest".into()], ..Query::default() };
    assert_eq!(hustings::show(&results, &query, Format::Table).unwrap().rows.len(), 2);
    let by_rule =
        Comparison { by: vec![Key::Selection.to_string()], metric: Some(Metric::TimeoutMs), ..Default::default() };
    assert!(hustings::compare(&[&results], &by_rule).unwrap().render(Format::Table).contains("first is lower"));
    assert!(std::fs::read_to_string(hustings::write_report(&results).unwrap()).unwrap().contains("second-fastest"));

    let again = Draft::read(&results.path.join("study.toml")).unwrap().resolve().unwrap();
    let options = Options { out: Some(place.path().join("again")), ..Options::default() };
    let refusal = hustings::run(again, &options, &mut ()).unwrap_err().to_string();
    assert!(refusal.contains("`second-fastest` was added by another program"), "{refusal}");
}

/// The mean of a metric in a run of Simplex with these flags.
fn simplex(flags: &str, metric: Metric) -> f64 {
    let place = tempfile::tempdir().unwrap();
    run(place.path(), &format!("run -q --protocol simplex --out run {flags}"));
    Results::open(&place.path().join("run")).unwrap().rows[0].metric(metric).estimate.unwrap().mean
}

/// Chan and Pass give a block every two delays, which is final after three. A crashed leader costs its timer and one delay.
#[test]
fn simplex_takes_the_times_that_its_paper_gives() {
    let steady = "--nodes 4 --link-distribution constant --link-mean-ms 10 --trials 2 --rounds 4";
    assert_eq!(simplex(steady, Metric::CommitMs), 30.0);
    assert_eq!(4.0 * simplex(steady, Metric::BlockMs), 3.0 * 20.0 + 30.0);
    assert_eq!(4.0 * simplex(&format!("{steady} --crashed 1"), Metric::BlockMs), 3.0 * 20.0 + 30.0 + 1010.0);
}

#[test]
fn simplex_is_safe_with_one_liar_in_four_and_not_with_two() {
    let rough = "--nodes 4 --rounds 4 --link-distribution weibull --view-timeout-ms 150 --attack equivocate";
    for more in ["--loss 0.1", "--selection min --mean-ms 10 --claim-wait-ms 20"] {
        assert_eq!(simplex(&format!("{rough} {more} --byzantine 1 --trials 50000"), Metric::SafetyViolations), 0.0);
    }
    assert!(simplex(&format!("{rough} --byzantine 2 --trials 1000"), Metric::SafetyViolations) > 0.0);
}

#[test]
fn simplex_gets_faults_traces_and_reports() {
    let place = tempfile::tempdir().unwrap();
    let folder = place.path();
    std::fs::write(folder.join("faults.csv"), "at_ms,event,nodes\n500,crash,0+1\n9000,restart,0+1\n").unwrap();
    run(folder, "run --protocol simplex --nodes 4 --loss 0.05 --schedule faults.csv --trials 50 --out run");
    let trace = run(folder, "trace run --format csv");
    assert!(["finalize", "notarised", "crash", "timer", "committed"].iter().all(|word| trace.contains(word)));
    let results = Results::open(&folder.join("run")).unwrap();
    assert_eq!(results.rows[0].metric(Metric::StallRate).estimate.unwrap().mean, 0.0);
    assert!(results.rows[0].metric(Metric::RecoveryMs).estimate.unwrap().mean < 5000.0);
    assert!(std::fs::read_to_string(hustings::write_report(&results).unwrap()).unwrap().contains("simplex"));
}
