//! A run that is killed, stopped or damaged ends with the tables of one that was not.

use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::*;

#[test]
fn a_run_killed_at_a_hundred_moments_is_unharmed() {
    let desk = Desk::new();
    // The short stops between the kills save work often, so that kills fall on every stage of a run.
    let run = |keep: &str, out: &str| {
        format!("run -q --nodes 4..13 --rounds 300..309 --trials 4000 --threads 2 {keep} --out {out}")
    };
    for (keep, out) in [("", "totals"), ("--keep trials", "rows")] {
        let started = Instant::now();
        desk.ok(&run(keep, &format!("calm-{out}")));
        let whole = started.elapsed();
        for moment in 0..100u32 {
            let limit = if moment % 4 == 0 { "--max-time 10ms" } else { "" };
            let mut child = desk
                .command(&format!("{} {limit}", run(keep, out)))
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            sleep(whole.mul_f64((f64::from(moment) * 0.618_034).fract() * f64::from(moment + 10) / 200.0));
            child.kill().unwrap();
            assert!(matches!(child.wait().unwrap().code(), None | Some(0 | 75)));
        }
        desk.ok(&run(keep, out));
        desk.assert_same_tables(&format!("calm-{out}"), out);
    }
}

#[test]
fn a_signal_inside_a_long_trial_saves_the_rest_and_exits_75() {
    let desk = Desk::new();
    for (signal, engine) in [("INT", "kernel"), ("TERM", "reference"), ("USR1", "kernel")] {
        let line = format!("run --rounds 10,1e9 --trials 1000 --engine {engine} --threads 1 --out {signal}");
        let mut child = desk.command(&line).stderr(Stdio::piped()).spawn().unwrap();
        // The first line of progress comes well into the long scenario.
        std::io::Read::read_exact(child.stderr.as_mut().unwrap(), &mut [0]).unwrap();
        assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().code(), Some(75));
        assert_eq!(desk.json(&format!("status {signal}"))["trials_done"], 1000);
    }
    assert!(desk.ok("show INT").contains("This run is partial: 1,000 of 2,000 trials"));
    assert_eq!(desk.json("show INT --metric mse")[1]["trials"], 0);
    desk.ok("report INT");
    assert!(fs::read_to_string(desk.path("INT/report.html")).unwrap().contains("This run is partial"));
    desk.exits(75, "run -q --rounds 1e9 --max-time 100ms --out timed");
}

#[test]
fn finished_trials_are_saved_while_the_run_goes_on() {
    let desk = Desk::new();
    let mut child = desk.command("run -q --trials 1e12 --threads 1 --out run").spawn().unwrap();
    let saved = (0..600).any(|_| {
        sleep(Duration::from_millis(100));
        !desk.files("run/state", ".part").is_empty()
    });
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(saved && desk.json("status run")["trials_done"].as_u64() > Some(0));
}

#[test]
fn more_trials_or_rows_are_added_and_fewer_discard_nothing() {
    let desk = Desk::new();
    desk.ok("run -q --nodes 4,10 --trials 100000 --keep counts --out whole");
    desk.ok("run -q --nodes 4,10 --trials 1000 --keep trials --out raised");
    assert!(desk.exits(0, "run --nodes 4,10 --trials 100000 --out raised").1.contains("ran 198,000 trials"));
    desk.ok("run -q --nodes 4,10 --trials 100000 --keep counts --out raised");
    let notes = desk.exits(0, "run --nodes 4,10 --trials 10 --out raised").1;
    assert!(notes.contains("holds more trials than were asked for") && !notes.contains("ran "), "{notes}");
    desk.assert_same_tables("whole", "raised");
    assert!(desk.exits(0, "run --nodes 4,10 --trials 10 --fresh --out raised").1.contains("ran 20 trials"));
}

#[test]
fn damage_is_named_and_costs_only_what_it_hit() {
    let desk = Desk::new();
    let run = |out: &str| format!("run --nodes 4..13 --trials 1000 --keep trials --out {out}");
    desk.ok(&run("calm"));
    type Harm = fn(&mut Vec<u8>);
    let (flip, cut): (Harm, Harm) =
        (|bytes| *bytes.iter_mut().nth_back(400).unwrap() ^= 1, |bytes| bytes.truncate(bytes.len() - 400));
    for (out, folder, ending, harm, redone) in [
        ("a", "state", ".part", flip, 1),
        ("b", "state", ".part", cut, 1),
        ("c", "trials", "", cut, 1),
        ("d", "state", "manifest", flip, 0),
    ] {
        desk.ok(&run(out));
        let file = desk.files(&format!("{out}/{folder}"), ending).remove(0);
        let mut bytes = fs::read(&file).unwrap();
        harm(&mut bytes);
        fs::write(&file, bytes).unwrap();
        let notes = desk.exits(0, &run(out)).1;
        assert!(notes.contains(file.file_name().unwrap().to_str().unwrap()) && notes.contains("damaged"), "{notes}");
        assert_eq!(notes.matches("ran 1,000 trials").count(), redone, "{notes}");
        desk.assert_same_tables("calm", out);
    }
    // A table is only ever a copy of what the checkpoints hold.
    fs::write(desk.path("a/summary.parquet"), "spoilt").unwrap();
    assert_eq!(desk.ok("show a"), desk.ok("show calm"));
    desk.ok(&run("a"));
    desk.assert_same_tables("calm", "a");
}

/// A limit on file size fails a write as a full disk does.
#[test]
fn a_full_disk_is_reported_and_loses_nothing() {
    let desk = Desk::new();
    desk.ok("run -q --nodes 4..13 --trials 2000 --out calm");
    desk.ok("run -q --nodes 4..13 --trials 1000 --out full");
    let script = format!("ulimit -f 8; exec '{PROGRAM}' run --nodes 4..13 --trials 2000 --out full");
    let output = Command::new("sh").args(["-c", &script]).current_dir(desk.path("")).output().unwrap();
    assert!(
        output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("Saved work is safe"),
        "{output:?}"
    );
    assert!(desk.exits(0, "run --nodes 4..13 --trials 2000 --out full").1.contains("ran 10,000 trials"));
    desk.assert_same_tables("calm", "full");
}
