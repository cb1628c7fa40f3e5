use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use hustings::{
    Draft, Engine, Event, Invalid, Key, KeyedScenario, Metric, Options, Registry, Results, SimdLevel, Study,
};
use hustings_model::engine::{Job, Streams, Watcher};
use hustings_model::{Network, TrialResults};
use hustings_stats::{Estimate, Series};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_hustings");

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..Config::default() }
}

/// From keys written as `nodes=10 pool=20%`.
pub fn draft(keys: &str) -> Result<Draft, Invalid> {
    let mut draft = Draft::default();
    keys.split_whitespace()
        .map(|word| word.split_once('=').unwrap())
        .try_for_each(|(key, text)| draft.set(Key::named(key)?, text))?;
    Ok(draft)
}

pub fn study(keys: &str) -> Study {
    draft(keys).and_then(|draft| draft.resolve()).unwrap_or_else(|error| panic!("{keys}: {error}"))
}

pub fn scenario(keys: &str) -> KeyedScenario {
    study(keys).cases.remove(0).scenario
}

pub fn simulate_at(
    scenario: &KeyedScenario,
    engine: Engine,
    simd: SimdLevel,
    seed: u64,
    trials: std::ops::Range<u64>,
) -> TrialResults {
    let network = Network::of(scenario);
    let mut results = TrialResults::new(scenario, &network, true);
    let job = Job { scenario, network: &network, streams: Streams::new(seed, scenario.id()), trials };
    hustings_runner::simulate(&job, engine, &Options { simd, ..Options::default() }, &mut results, &mut ()).unwrap();
    results
}

pub fn simulate(scenario: &KeyedScenario, engine: Engine, trials: u64) -> TrialResults {
    simulate_at(scenario, engine, SimdLevel::default(), 1, 0..trials)
}

struct Recorder(Vec<Event>);

impl Watcher for Recorder {
    fn is_tracing(&self) -> bool {
        true
    }

    fn observe(&mut self, event: Event) {
        self.0.push(event);
    }
}

/// The events and the results of one trial on the reference engine.
pub fn traced_on(scenario: &KeyedScenario, network: &Network, trial: u64) -> (Vec<Event>, TrialResults) {
    let mut results = TrialResults::new(scenario, network, true);
    let mut recorder = Recorder(Vec::new());
    let job = Job { scenario, network, streams: Streams::new(1, scenario.id()), trials: trial..trial + 1 };
    Registry::default().simulate(&job, SimdLevel::default(), &mut results, &mut recorder).unwrap();
    (recorder.0, results)
}

pub fn estimate(block: &TrialResults, metric: Metric) -> Option<Estimate> {
    Series::of(block.column(metric)).estimate()
}

pub fn mean(block: &TrialResults, metric: Metric) -> f64 {
    estimate(block, metric).unwrap().mean
}

/// Within four standard errors, and the `slack` of the expected value's last digit.
#[track_caller]
pub fn assert_mean(block: &TrialResults, metric: Metric, expected: f64, slack: f64) {
    let found = estimate(block, metric).unwrap();
    assert!(
        (found.mean - expected).abs() <= 4.0 * found.se().unwrap() + slack,
        "{metric} is {} ± {:?}, not {expected}",
        found.mean,
        found.se()
    );
}

/// Every bit of some trials.
pub fn bits(block: &TrialResults, trials: std::ops::Range<usize>) -> Vec<u64> {
    block
        .metrics()
        .flat_map(|metric| &block.column(metric)[trials.clone()])
        .map(|value| if value.is_nan() { 0 } else { value.to_bits() + 1 })
        .collect()
}

/// Says that a test was left out, past the harness's capture of output.
pub fn leave_out(what: &str) {
    let line = format!("left out: {what}. `.ci/run` installs what it needs and runs it\n");
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Whether a program is there. Under `.ci/run`, it must be.
pub fn has_program(name: &str) -> bool {
    let found = Command::new(name).arg("--version").output().is_ok();
    assert!(found || std::env::var_os("HUSTINGS_CI").is_none(), "{name} is missing");
    if !found {
        leave_out(&format!("a test that needs {name}"));
    }
    found
}

/// A folder in which to run the program.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path());
        command
    }

    /// Standard output and standard error, after checking the exit status.
    #[track_caller]
    pub fn exits(&self, status: i32, line: &str) -> (String, String) {
        let Output { status: found, stdout, stderr } = self.command(line).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "{line}\n{stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.exits(0, line).0
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --format json"))).unwrap()
    }

    pub fn files(&self, folder: &str, ending: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = entries.filter(|path| path.to_string_lossy().ends_with(ending)).collect();
        files.sort();
        files
    }

    /// The same bytes in each table, and the same kept rows however they are split into files.
    #[track_caller]
    pub fn assert_same_tables(&self, first: &str, second: &str) {
        let tables = |run| self.files(run, ".parquet").iter().map(|path| fs::read(path).unwrap()).collect::<Vec<_>>();
        assert!(tables(first).len() >= 3 && tables(first) == tables(second), "{first} and {second} differ");
        for table in ["trials", "rounds"] {
            self.assert_same_rows(&format!("{first}/{table}"), &format!("{second}/{table}"));
        }
    }

    #[track_caller]
    fn assert_same_rows(&self, first: &str, second: &str) {
        let rows = |folder: &str| {
            self.files(folder, "").iter().flat_map(|path| hustings_store::read_table(path).unwrap()).collect::<Vec<_>>()
        };
        let (mut ours, mut theirs) = (rows(first), rows(second));
        assert_eq!(ours.is_empty(), theirs.is_empty(), "{first} and {second}");
        while let (Some(a), Some(b)) = (ours.pop(), theirs.pop()) {
            let shared = a.num_rows().min(b.num_rows());
            assert!(
                a.slice(a.num_rows() - shared, shared) == b.slice(b.num_rows() - shared, shared),
                "the rows in {first} and {second} differ"
            );
            ours.extend((a.num_rows() > shared).then(|| a.slice(0, a.num_rows() - shared)));
            theirs.extend((b.num_rows() > shared).then(|| b.slice(0, b.num_rows() - shared)));
            assert_eq!(ours.is_empty(), theirs.is_empty());
        }
    }
}

/// Runs a study through the library, in a folder of this name.
pub fn results(desk: &Desk, name: &str, keys: &str) -> Results {
    let options = Options { out: Some(desk.path(name)), ..Options::default() };
    Results::of(hustings::run(study(keys), &options, &mut ()).unwrap().folder).unwrap()
}
