//! Job arrays on a real Slurm, which `scripts/with-slurm` starts.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use crate::support::*;

fn slurm(line: &str) -> String {
    let words = shlex::split(line).unwrap();
    String::from_utf8(Command::new(&words[0]).args(&words[1..]).output().unwrap().stdout).unwrap()
}

fn until(what: &str, holds: impl Fn() -> bool) {
    let waited = || {
        sleep(Duration::from_millis(200));
        holds()
    };
    assert!((0..1500).any(|_| waited()), "never saw {what}: {}", slurm("squeue"));
}

#[test]
fn a_dry_run_prints_the_scripts_and_writes_nothing() {
    let desk = Desk::new();
    let scripts =
        desk.ok("slurm paper --shards 1500 --out 'a b' --keep trials --dry-run -- --partition=long --mem-per-cpu=1G");
    for part in ["--keep=trials", "shards=1500", "--partition=long", "afterany:", "--signal=B:USR1@30"] {
        assert!(scripts.contains(part), "{part}\n{scripts}");
    }
    assert!(scripts.matches("--array=").count() >= 2 && !scripts.contains("--mem=") && desk.files("", "").is_empty());
    assert!(desk.exits(2, "slurm --shards 2 --precision 1%").1.contains("Run a pilot"));
}

/// The words of the first `sbatch` command of a dry run.
fn task_command(desk: &Desk, flags: &str) -> Vec<String> {
    let scripts = desk.ok(&format!("slurm --dry-run {flags}"));
    shlex::split(scripts.lines().find(|line| line.starts_with("sbatch")).unwrap()).unwrap()
}

fn request(words: &[String], option: &str) -> Option<f64> {
    words.iter().find_map(|word| word.strip_prefix(option)?.trim_end_matches('M').parse().ok())
}

#[test]
fn the_users_arguments_win_and_requests_follow_them() {
    let desk = Desk::new();
    let with = |arguments: &str| task_command(&desk, &format!("--shards 2 -- {arguments}"));
    let words = with("--no-requeue --mem-bind=local");
    let place = |option: &str| words.iter().position(|word| word == option).unwrap();
    assert!(place("--requeue") < place("--no-requeue"));
    assert!(request(&with("-c 32"), "--mem=").unwrap() > 10.0 * request(&words, "--mem=").unwrap());
}

#[test]
fn the_time_asked_for_fits_a_trial_that_cannot_be_split() {
    let desk = Desk::new();
    let study = "--protocol qbft --nodes 100 --rounds 1e8 --trials 16";
    let seconds = desk.json(&format!("run {study} --dry-run"))[0]["thread_seconds"].as_f64().unwrap();
    let words = task_command(&desk, &format!("{study} --shards 200"));
    // A share of 1/200 would be far below this, even if the two forecasts differ on a busy machine.
    assert!(60.0 * request(&words, "--time=").unwrap() > seconds / 4.0, "{words:?} for {seconds} s");
    assert!(words.contains(&"--array=0".to_owned()));
}

fn has_cluster() -> bool {
    let found = std::env::var_os("HUSTINGS_TEST_CLUSTER").is_some();
    if !found {
        leave_out("the tests on a Slurm cluster");
    }
    found
}

#[test]
fn queued_shards_are_not_submitted_again_and_a_wait_says_why_they_are_pending() {
    if !has_cluster() {
        return;
    }
    let desk = Desk::new();
    // The cluster's limit is an hour.
    let submit = "slurm --trials 1000 --shards 3 --out run";
    let jobs = desk.ok(&format!("{submit} -- --time=2:00:00"));
    assert_eq!(desk.ok(submit), jobs);
    assert!(desk.exits(2, &submit.replace("1000", "2000")).1.contains("still at work"));

    let mut wait = desk.command(&format!("{submit} --wait"));
    let mut child = wait.env("SQUEUE_STATES", "RUNNING").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(notes.any(|note| note.unwrap().contains("gives the reason PartitionTimeLimit")));
    for job in jobs.lines() {
        slurm(&format!("scontrol update JobId={job} TimeLimit=5"));
    }
    assert!(child.wait().unwrap().success());
    assert_eq!(desk.json("status run")["trials_done"], 1000);
}

#[test]
fn a_task_that_saved_nothing_is_not_requeued() {
    if !has_cluster() {
        return;
    }
    let desk = Desk::new();
    let (_, notes) =
        desk.exits(75, "slurm --nodes 1000 --rounds 1e9 --trials 1 --shards 1 --out run --wait -- --time=1");
    let logs: String =
        desk.files("run/slurm", ".log").iter().map(|log| std::fs::read_to_string(log).unwrap()).collect();
    assert!(notes.contains("missing: 1 trial") && logs.contains("is not requeued"), "{notes}\n{logs}");
}

#[test]
fn an_array_outlives_a_cancelled_task_and_a_time_limit() {
    if !has_cluster() {
        return;
    }
    let desk = Desk::new();
    // A shard must run for some seconds, so that it can be found and frozen.
    let study = "--nodes 10,20 --trials 5e7";
    let out = "it's 100%j \"$HOME\" `x`";
    let submit = format!("slurm {study} --shards 5 --out {}", shlex::try_quote(out).unwrap());
    desk.ok(&format!("run -q {study} --out whole"));

    // Held, so that a task can be cancelled before it starts. The cluster's arrays hold at most four tasks.
    let jobs = desk.ok(&format!("{submit} -- --hold --time=1"));
    let [first, second, merge] = jobs.lines().collect::<Vec<_>>()[..] else { panic!("{jobs}") };
    slurm(&format!("scancel {first}_2"));
    slurm(&format!("scontrol release {first}_0"));
    // Task 0 is frozen while its minute passes, so that it meets its limit on any machine.
    let logs = || {
        desk.files(&format!("{out}/slurm"), ".log")
            .iter()
            .map(|log| std::fs::read_to_string(log).unwrap())
            .collect::<String>()
    };
    // The other tests' tasks are on the same cluster.
    let is_ours = |pid: &u32| {
        let read = |file: &str| std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
        read("comm") == "hustings\n" && read("cmdline").contains(out)
    };
    let run_of_task = || {
        let pids = slurm(&format!("scontrol listpids {first}")) + &slurm("scontrol listpids");
        pids.lines().filter_map(|line| line.split_whitespace().next()?.parse().ok()).find(is_ours)
    };
    until("task 0 run", || run_of_task().is_some());
    let pid = run_of_task().unwrap();
    slurm(&format!("sh -c 'kill -STOP {pid}'"));
    until("its warning", || {
        std::fs::read_to_string(format!("/proc/{pid}/status"))
            .unwrap()
            .lines()
            .any(|line| line.starts_with("ShdPnd") && line.ends_with("200"))
    });
    slurm(&format!("sh -c 'kill -CONT {pid}'"));
    until("it stop", || logs().contains("the run is partial"));
    slurm(&format!("scontrol release {first},{second},{merge}"));
    until("the queue empty", || slurm(&format!("squeue --noheader --jobs {first},{second},{merge}")).is_empty());
    assert!(logs().contains("from shard 2 of 5"), "{}", logs());

    let again = desk.command(&format!("{submit} --wait")).stdout(Stdio::null()).output().unwrap();
    assert!(
        again.status.success() && String::from_utf8_lossy(&again.stderr).contains("submitted 1 shard of 5"),
        "{again:?}\n{}",
        logs()
    );
    desk.assert_same_tables("whole", out);
}
