//! Whatever commands a folder has seen, all that it says of itself agrees.

use std::collections::BTreeMap;
use std::fs;
use std::process::Stdio;
use std::time::Duration;

use hustings::Results;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::support::*;

/// By scenario id: the numbers of the trials in `trials/*.parquet`, in order.
fn kept_trials(desk: &Desk, run: &str) -> BTreeMap<String, Vec<i64>> {
    use arrow_array::cast::AsArray;
    let mut kept = BTreeMap::<_, Vec<_>>::new();
    let mut schemas = Vec::new();
    for batch in
        desk.files(&format!("{run}/trials"), "").iter().flat_map(|file| hustings_store::read_table(file).unwrap())
    {
        let trials = batch["trial"].as_primitive::<arrow_array::types::Int64Type>().values();
        kept.entry(batch["scenario_id"].as_string::<i32>().value(0).to_owned()).or_default().extend(trials);
        schemas.push(batch.num_columns());
    }
    assert!(schemas.windows(2).all(|pair| pair[0] == pair[1]), "{run} keeps rows of two kinds");
    for trials in kept.values_mut() {
        trials.sort_unstable();
        assert!(trials.windows(2).all(|pair| pair[0] < pair[1]), "{run} keeps a trial twice");
    }
    kept
}

/// Each scenario's trials, from `summary.parquet` and `study.toml` alone.
fn trials_in_summary(desk: &Desk, run: &str) -> Vec<u64> {
    let copy = Desk::new();
    for file in ["summary.parquet", "study.toml"] {
        fs::copy(desk.path(run).join(file), copy.path(file)).unwrap();
    }
    Results::open(&copy.path("")).unwrap().rows.iter().map(|row| row.trials).collect()
}

/// What must hold at any moment, even after a kill. Returns each scenario's trials.
fn assert_nothing_stale(desk: &Desk, run: &str) -> Vec<u64> {
    let results = Results::open(&desk.path(run)).unwrap();
    let trials: Vec<_> = results.rows.iter().map(|row| row.trials).collect();
    let status = hustings::status(&[desk.path(run)]).unwrap();
    assert_eq!((&status.done, status.is_complete()), (&trials, !results.partial));
    kept_trials(desk, run);
    if desk.path(run).join("summary.parquet").exists() {
        assert!(!results.partial && trials_in_summary(desk, run) == trials);
    }
    if let Ok(page) = fs::read_to_string(desk.path(run).join("report.html")) {
        assert!(page.contains(&hustings::summary(&results).title), "{run} has a stale report");
    } else {
        assert!(desk.files(&format!("{run}/figures"), "").is_empty(), "{run} has figures and no report");
    }
    trials
}

/// What must hold once a run or a merge has exited with 0.
fn assert_finished(desk: &Desk, run: &str, asked: u64) -> Vec<u64> {
    let trials = assert_nothing_stale(desk, run);
    assert!(trials_in_summary(desk, run) == trials && trials.iter().all(|trials| *trials >= asked), "{trials:?}");
    let kept = kept_trials(desk, run);
    for row in Results::open(&desk.path(run)).unwrap().rows.iter().filter(|_| !kept.is_empty()) {
        assert!(kept[&row.scenario.id().to_string()].iter().copied().eq(0..row.trials as i64));
    }
    trials
}

fn assert_repeats_from_its_study_file(desk: &Desk, run: &str) {
    desk.ok(&format!("run -q {run}/study.toml --fresh --out repeat"));
    assert_eq!(
        fs::read(desk.path(run).join("summary.parquet")).unwrap(),
        fs::read(desk.path("repeat/summary.parquet")).unwrap()
    );
}

#[test]
fn a_command_gets_the_trials_that_it_asks_for_and_not_an_earlier_cap() {
    let desk = Desk::new();
    desk.ok("run -q --precision 5% --out a");
    desk.ok("run --trials 1000 --out a");
    assert_eq!(assert_finished(&desk, "a", 1000), [1000]);

    desk.ok("run -q --trials 5000 --shard 0/2 --out b");
    desk.ok("run --trials 1000 --out b");
    assert!(assert_finished(&desk, "b", 1000)[0] < 2000);
    // The shard's later trials were not thrown away.
    desk.ok("run -q --trials 5000 --shard 1/2 --out b");
    desk.ok("merge b");
    assert_eq!(assert_finished(&desk, "b", 5000), [5000]);

    desk.ok("run -q --precision 2% --trials 1e9 --out c");
    for shard in 0..4 {
        desk.ok(&format!("run -q --trials 50000 --shard {shard}/4 --out c"));
    }
    desk.ok("merge c");
    assert_eq!(assert_finished(&desk, "c", 50_000), [50_000]);
}

#[test]
fn fuller_rows_replace_the_plainer_only_once_they_have_caught_up() {
    let desk = Desk::new();
    desk.ok("run -q --trials 70000 --keep trials --out run");
    desk.ok("run -q --trials 100 --keep counts --shard 0/2 --out run");
    assert_eq!(kept_trials(&desk, "run").into_values().next().unwrap().len(), 70_000);
    desk.ok("run -q --trials 100 --keep counts --out run");
    assert_eq!(assert_finished(&desk, "run", 100), [70_000]);
    assert!(desk.files("run/trials", "").iter().all(|file| file.to_string_lossy().contains("-counts-")));
}

#[test]
fn a_report_goes_with_its_tables_and_the_users_files_stay() {
    let desk = Desk::new();
    for later in ["--trials 5000", "--trials 1000 --fresh"] {
        desk.ok("run --trials 1000 --fresh --out run");
        desk.write("run/figures/mine.svg", "<svg/>");
        desk.ok(&format!("run -q {later} --out run"));
        assert!(!desk.path("run/report.html").exists());
        assert_eq!(desk.files("run/figures", ""), [desk.path("run/figures/mine.svg")]);
    }
}

#[test]
fn a_merge_keeps_the_settings_of_the_folder_that_it_goes_into() {
    let desk = Desk::new();
    desk.ok("run -q --name big --confidence 99% --trials 5000 --out big");
    desk.ok("run -q --name small --trials 100 --out small");
    assert!(desk.ok("merge small --out big").starts_with("big: 1 scenario × 5,000 trials. Means, with their 99%"));
}

#[test]
fn a_smaller_run_that_kept_rows_leaves_a_finished_one_finished() {
    let desk = Desk::new();
    desk.ok("run -q --trials 1000 --keep trials --out small");
    desk.ok("run -q --trials 3000 --out big");
    desk.ok("merge -q small --out big");
    assert_eq!(assert_finished(&desk, "big", 3000), [3000]);
}

#[test]
fn a_run_resumes_and_repeats_on_the_engines_that_it_recorded() {
    let desk = Desk::new();
    desk.ok("run -q --engine reference --trials 50 --out run");
    desk.ok("run -q --trials 100 --out run");
    assert_eq!(desk.json("show run")[0]["engine"], "reference");
    assert_repeats_from_its_study_file(&desk, "run");
}

#[test]
fn a_level_with_no_end_to_its_digits_is_stored_whole() {
    let desk = Desk::new();
    desk.ok("run -q --nodes 100 --crashed 3%..10%:x4/3 --trials 16 --out run");
    assert!(desk.ok("show run").contains("16/3%"));
}

#[test]
fn random_commands_leave_one_truth_in_a_folder() {
    const STUDY: &str = "run --nodes 4,9 --spread 1,2 --rounds 400";
    for seed in 0..6 {
        let desk = Desk::new();
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut pick = |choices: &[&'static str]| choices[rng.random_range(0..choices.len())];
        desk.ok(&format!("{STUDY} --trials 16 --out run"));
        for step in 0..30 {
            let trials = pick(&["100", "700", "3001", "9000"]);
            let asked = trials.parse().unwrap();
            let flags = [
                pick(&["", "-q"]),
                pick(&["", "", "--keep trials", "--keep counts"]),
                pick(&["", "", "", "", "--fresh"]),
            ];
            let run = format!("{STUDY} --trials {trials} {}", flags.join(" "));
            let shard = pick(&["0/2", "1/2", "0/3", "2/3"]);
            let action =
                pick(&["run", "run", "precision", "shard", "shard", "merge", "absorb", "kill", "kill", "report"]);
            println!("seed {seed}, step {step}: {action} ({run}, shard {shard})");
            let before = assert_nothing_stale(&desk, "run");
            let was_finished = desk.path("run/summary.parquet").exists();
            match action {
                "run" | "precision" => {
                    let precision = if action == "run" { "" } else { pick(&["--precision 2%", "--precision 5%"]) };
                    desk.ok(&format!("{run} {precision} --out run"));
                    let after = assert_finished(&desk, "run", if action == "run" { asked } else { 100 });
                    let keeps_all = was_finished && !run.contains("--fresh");
                    assert!(!keeps_all || before.iter().zip(&after).all(|(before, after)| before <= after));
                    assert!(!run.contains("--keep") || !kept_trials(&desk, "run").is_empty());
                    assert_repeats_from_its_study_file(&desk, "run");
                }
                "shard" => drop(desk.ok(&format!("{run} --shard {shard} --out run"))),
                "merge" | "absorb" => {
                    let other = format!("other-{step}");
                    desk.ok(&format!("{run} --shard {shard} --out {other}"));
                    let source = if action == "merge" { "run" } else { &other };
                    match desk.command(&format!("merge {source} --out run")).output().unwrap().status.code() {
                        Some(0) => drop(assert_finished(&desk, "run", if action == "merge" { 1 } else { asked })),
                        status => assert_eq!(status, Some(75)),
                    }
                }
                "kill" => {
                    let mut command = desk.command(&format!("{run} --out run"));
                    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
                    std::thread::sleep(Duration::from_millis(pick(&["5", "15", "40", "90"]).parse().unwrap()));
                    child.kill().unwrap();
                    child.wait().unwrap();
                }
                _ => drop(desk.ok("report run")),
            }
        }
        assert_nothing_stale(&desk, "run");
    }
}
