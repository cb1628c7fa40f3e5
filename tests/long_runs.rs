//! A run gets on however it is cut short, and says what it will take.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use hustings::Results;

use crate::support::*;

#[test]
fn a_run_stopped_early_has_an_estimate_for_every_scenario_and_its_rows() {
    let desk = Desk::new();
    desk.exits(75, "run -q --nodes 4,8,16 --trials 1e9 --max-time 1s --out elections");
    assert!(Results::open(&desk.path("elections")).unwrap().rows.iter().all(|row| row.trials > 1));

    // The cost model takes these trials for far shorter than they are.
    desk.exits(75, "run -q --protocol tendermint --loss 0.2 --keep trials --max-time 2s --out lossy");
    let rows = desk.files("lossy/trials", "").into_iter().flat_map(|file| hustings_store::read_table(&file).unwrap());
    let rows: usize = rows.map(|batch| batch.num_rows()).sum();
    assert!(rows > 0 && desk.json("status lossy")["trials_done"] == rows);
}

#[test]
fn trials_that_were_cut_short_leave_no_trace_in_the_times_of_blocks() {
    let desk = Desk::new();
    let study = "run -q --protocol qbft --loss 0,0.01 --nodes 4 --rounds 100 --trials 3000 --keep trials";
    desk.ok(&format!("{study} --out calm"));
    while desk.command(&format!("{study} --max-time 100ms --out stopped")).output().unwrap().status.code() == Some(75) {
    }
    desk.assert_same_tables("calm", "stopped");
}

#[test]
fn the_tables_go_on_from_where_they_were_stopped() {
    let desk = Desk::new();
    let study = "run -q --nodes 100..220 --spread 2 --trials 16 --rounds 10";
    desk.ok(&format!("{study} --out calm"));
    desk.ok(&format!("{study} --shard 0/1 --out stopped"));
    let is_stopped = |_: &u32| {
        desk.command(&format!("{study} --max-time 1ms --out stopped")).output().unwrap().status.code() == Some(75)
    };
    // Each attempt gets at least one of the 121 scenarios further.
    let stops = (0..200).take_while(is_stopped).count();
    assert!((1..=121).contains(&stops), "{stops}");
    desk.assert_same_tables("calm", "stopped");
}

#[test]
fn the_forecast_includes_the_tables() {
    let forecast = |keys| hustings_runner::forecast(study(keys), &Default::default(), &mut ()).unwrap();
    let forecast = forecast("nodes=4..1000 spread=2 trials=16 rounds=10");
    let trials: f64 = forecast.plan.cases().map(|case| forecast.seconds_for(case, 16)).sum();
    assert!(forecast.table_seconds > 2.0 * trials && forecast.seconds_on(1) > forecast.table_seconds);
}

#[test]
fn a_long_run_says_how_long_and_a_hang_up_saves_it() {
    let desk = Desk::new();
    let mut child = desk.command("run --trials 1e12 --threads 1 --out run").stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(notes.next().unwrap().unwrap().starts_with("this will take about"));
    // Under `nohup`, the tests inherit an order to ignore it, which the program must keep.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let hears_hang_ups = status.lines().any(|line| line.starts_with("SigIgn:") && line.ends_with(['0', '2', '4', '6']));
    let signal = if hears_hang_ups { "HUP" } else { "TERM" };
    assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(75));
    assert!(desk.json("status run")["trials_done"].as_u64() > Some(0));
}

/// The whole table would take over 500 MB.
#[test]
fn the_time_of_a_precision_run_covers_all_its_checks() {
    let (_, notes) = Desk::new().exits(75, "run --nodes 4..40 --precision 0.001% --trials 1e12 --max-time 3s");
    assert!(notes.contains("this will take about"), "{notes}");
}

#[test]
fn a_long_table_is_printed_as_it_is_read() {
    let desk = Desk::new();
    desk.ok("run -q --nodes 100000 --mean-ms 1..5 --trials 16 --rounds 2 --out run");
    let script = format!("ulimit -d 200000; exec '{PROGRAM}' show run --table nodes --format csv");
    let output = Command::new("sh").args(["-c", &script]).current_dir(desk.path("")).output().unwrap();
    assert!(output.status.success() && output.stdout.iter().filter(|byte| **byte == b'\n').count() == 500_001);
}

/// A limit on memory refuses a thread its stack, as one on processes refuses the thread, and binds root too.
#[test]
fn a_command_that_cannot_start_threads_says_so() {
    let desk = Desk::new();
    desk.ok("run -q --nodes 4,5 --trials 100 --shard 0/2 --out partial");
    desk.ok("run -q --nodes 4,5 --trials 100 --out whole");
    for (command, works) in [
        ("show whole", true),
        ("compare whole --by nodes", true),
        ("status whole", true),
        ("run --out other", false),
        ("run --dry-run", false),
        ("report whole", false),
        ("show partial", false),
        ("status partial", false),
        ("merge partial", false),
    ] {
        let script = format!("ulimit -v 4000000; RUST_MIN_STACK=8000000000 exec '{PROGRAM}' {command}");
        let output = Command::new("sh").args(["-c", &script]).current_dir(desk.path("")).output().unwrap();
        let notes = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(if works { 0 } else { 1 }), "{command}: {notes}");
        assert!(works || notes.contains("cannot start threads"), "{command}: {notes}");
    }
}
