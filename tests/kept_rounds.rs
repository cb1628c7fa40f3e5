//! A row for each round.

use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, RecordBatch};

use crate::support::*;

/// One row's numbers, without its nulls.
type Row = BTreeMap<String, f64>;

fn rows_of(batch: &RecordBatch) -> Vec<Row> {
    let mut rows = vec![Row::new(); batch.num_rows()];
    for (field, column) in batch.schema().fields().iter().zip(batch.columns()) {
        for (place, row) in rows.iter_mut().enumerate().filter(|(place, _)| column.is_valid(*place)) {
            let real = column.as_primitive_opt::<Float64Type>().map(|column| column.value(place));
            let long = column.as_primitive_opt::<Int64Type>().map(|column| column.value(place) as f64);
            let short = column.as_primitive_opt::<Int32Type>().map(|column| column.value(place).into());
            row.extend(real.or(long).or(short).map(|value| (field.name().clone(), value)));
            if let Some(lists) = column.as_list_opt::<i32>() {
                let counts = lists.value(place);
                let counts = counts.as_primitive::<Int32Type>().values().iter().enumerate();
                row.extend(counts.map(|(node, count)| (format!("wins of {node}"), f64::from(*count))));
            }
        }
    }
    rows
}

fn table(desk: &Desk, folder: &str) -> Vec<Row> {
    let batches = desk.files(folder, ".parquet").into_iter().flat_map(|path| hustings::read_table(&path).unwrap());
    batches.flat_map(|batch| rows_of(&batch)).collect()
}

fn assert_rounds_add_up(desk: &Desk, run: &str, rounds: usize) {
    let trials = table(desk, &format!("{run}/trials"));
    let mut all = table(desk, &format!("{run}/rounds"));
    all.sort_by_key(|row| row["trial"] as u64);
    assert_eq!(all.len(), trials.len() * rounds);
    for (trial, rows) in trials.iter().zip(all.chunks(rounds)) {
        assert!(
            rows.iter().zip(0..).all(|(row, round)| row["trial"] == trial["trial"] && row["round"] == f64::from(round))
        );
        let values = |name: &str| rows.iter().filter_map(|row| row.get(name).copied()).collect::<Vec<_>>();
        for name in ["timeout_ms", "ballots", "commit_ms", "block_ms", "views"] {
            let values = values(name);
            assert_eq!(values.is_empty(), !trial.contains_key(name), "{name}");
            if let Some(expected) = trial.get(name) {
                let mean = values.iter().sum::<f64>() / values.len() as f64;
                assert!((mean - expected).abs() <= 1e-6 * expected, "{name}: {mean} against {expected}");
            }
        }
        let leaders = values("leader");
        assert_eq!((rounds - leaders.len()) as f64 / rounds as f64, trial["stall_rate"]);
        for node in 0..7 {
            let wins = leaders.iter().filter(|leader| **leader == f64::from(node)).count();
            assert_eq!(wins as f64, trial[&format!("wins of {node}")]);
        }
    }
}

#[test]
fn kept_rounds_add_up_to_their_trials_row() {
    for flags in [
        "--crashed 1 --spread 2",
        "--selection quorum --pool 3 --max-ballots 3 --outage 0.1",
        "--selection quorum --pool 3 --max-ballots 3 --engine reference",
        "--selection lottery --crashed 2",
        "--selection quorum --pool 5",
        "--score -idle",
        "--protocol qbft --crashed 1",
        "--protocol qbft --selection min --election instant --engine kernel",
        "--protocol qbft --loss 0.2 --max-views 3 --selection min",
        "--protocol chained-hotstuff --block-txs 10",
        "--protocol clique",
        "--protocol raft",
        "--protocol raft --engine reference",
    ] {
        let desk = Desk::new();
        desk.ok(&format!("run --nodes 7 --rounds 45 --trials 37 {flags} --keep counts,rounds --quiet --out run"));
        println!("{flags}");
        assert_rounds_add_up(&desk, "run", 45);
    }
}

#[test]
fn a_long_trial_is_written_in_stretches() {
    let desk = Desk::new();
    desk.ok("run --nodes 7 --rounds 40000 --trials 3 --selection quorum --pool 2 --max-ballots 1 --keep rounds,counts -q --out run");
    assert_rounds_add_up(&desk, "run", 40_000);
}

#[test]
fn rounds_are_added_to_a_run_and_change_no_number() {
    let desk = Desk::new();
    desk.ok("run --nodes 7 --rounds 10 --trials 100 --keep counts --out run");
    let summary = std::fs::read(desk.path("run/summary.parquet")).unwrap();
    desk.ok("run --nodes 7 --rounds 10 --trials 100 --keep rounds --out run");
    assert_eq!(summary, std::fs::read(desk.path("run/summary.parquet")).unwrap());
    std::fs::write(&desk.files("run/rounds", ".parquet")[0], "damaged").unwrap();
    desk.ok("run --nodes 7 --rounds 10 --trials 150 --out run");
    assert_rounds_add_up(&desk, "run", 10);
}
