//! Rounds per second on one core. `cargo bench -- laws` runs one group.
//!
//! A benchmark is named "ROW on COLUMN", for the tables of docs/performance.md.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use hustings::{
    Draft, Engine, Format, Keep, Kept, Key, KeyedScenario, Metric, Options, Plot, Query, Registry, Results, SimdLevel,
    Study,
};
use hustings_model::engine::{Job, Streams};
use hustings_model::{Network, TrialResults};
use hustings_stats::Totals;
use hustings_store::{Plan, lifecycle};

/// One run of a benchmark takes about this long, so that setting up its job does not show.
const RUN_SECONDS: f64 = 2e-3;

/// From keys written as `nodes=10 pool=20%`.
fn study(keys: &str) -> Study {
    let mut draft = Draft::default();
    for (key, text) in keys.split_whitespace().map(|word| word.split_once('=').unwrap()) {
        draft.set(Key::named(key).unwrap(), text).unwrap();
    }
    draft.resolve().unwrap()
}

/// A scenario that is ready to run.
struct Workload {
    scenario: KeyedScenario,
    network: Network,
    engine: Engine,
    options: Options,
}

impl Workload {
    fn new(keys: &str, engine: Engine, simd: SimdLevel) -> Self {
        let scenario = study(keys).cases.remove(0).scenario;
        Self { network: Network::of(&scenario), scenario, engine, options: Options { simd, ..Options::default() } }
    }

    fn on_kernel(keys: &str) -> Self {
        Self::new(keys, Engine::Kernel, SimdLevel::default())
    }

    fn job(&self, trials: u64) -> Job<'_> {
        let streams = Streams::new(1, self.scenario.id());
        Job { scenario: &self.scenario, network: &self.network, streams, trials: 0..trials }
    }

    fn run(&self, trials: u64, results: &mut TrialResults) {
        results.reset(&self.scenario, &self.network, false);
        hustings_runner::simulate(&self.job(trials), self.engine, &self.options, results, &mut ()).unwrap();
    }
}

/// A table of benchmarks.
struct Group<'a> {
    criterion: &'a mut Criterion,
    name: &'a str,
}

impl Group<'_> {
    /// Times work that stands for so many rounds.
    fn time(&mut self, row: &str, column: &str, rounds: u64, mut work: impl FnMut()) {
        let mut group = self.criterion.benchmark_group(self.name);
        group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(rounds));
        group.bench_function(format!("{row} on {column}"), |bencher| bencher.iter(&mut work));
    }

    /// Leaves the cell empty if the engine does not take the scenario.
    fn time_engine(&mut self, row: &str, column: &str, workload: &Workload) {
        let is_kernel = workload.engine == Engine::Kernel;
        if is_kernel && hustings_kernel::obstacle(&workload.scenario).is_some() {
            return;
        }
        let fewest_trials = if is_kernel { hustings_kernel::LANES as u64 } else { 1 };
        let mut results = TrialResults::default();
        // The first run pays for cold caches, so the second is the one that sizes the benchmark.
        workload.run(fewest_trials, &mut results);
        let started = Instant::now();
        workload.run(fewest_trials, &mut results);
        let trials = fewest_trials * (RUN_SECONDS / started.elapsed().as_secs_f64()).ceil() as u64;
        self.time(row, column, trials * u64::from(workload.scenario.rounds), || workload.run(trials, &mut results));
    }

    fn time_both_engines(&mut self, keys: &str) {
        for engine in [Engine::Kernel, Engine::Reference] {
            self.time_engine(keys, engine.name(), &Workload::new(keys, engine, SimdLevel::default()));
        }
    }
}

fn levels(criterion: &mut Criterion) {
    const TRIALS: u64 = 1024;
    // In 200 rounds, ten alike nodes draw 1,000 words, and the leaders' low halves another 100.
    const HUNDREDS_OF_WORDS: u64 = 11;
    let mut group = Group { criterion, name: "levels" };
    let default = Workload::on_kernel("");
    for level in SimdLevel::available() {
        group.time("the generators alone", level.name(), TRIALS * 200, || {
            hustings_kernel::draw_only(&default.job(TRIALS), level, HUNDREDS_OF_WORDS);
        });
        for keys in [
            "selection=min",
            "selection=quorum pool=3 distribution=weibull",
            "spread=1.5",
            "spread=1.5 distribution=lognormal",
            "protocol=qbft",
        ] {
            group.time_engine(keys, level.name(), &Workload::new(keys, Engine::Kernel, level));
        }
    }
}

fn laws(criterion: &mut Criterion) {
    let mut group = Group { criterion, name: "laws" };
    for law in ["uniform", "normal", "lognormal", "weibull", "constant"] {
        group.time_both_engines(&format!("distribution={law}"));
    }
}

fn sizes(criterion: &mut Criterion) {
    let mut group = Group { criterion, name: "sizes" };
    let rules = [("min", ""), ("a pool of 3", "selection=plurality pool=3"), ("a pool of 20%", "selection=plurality")];
    for (rule, keys) in rules {
        for nodes in [4, 10, 100, 1000, 10_000] {
            group.time_engine(&format!("{nodes} nodes"), rule, &Workload::on_kernel(&format!("nodes={nodes} {keys}")));
        }
    }
}

fn keys(criterion: &mut Criterion) {
    let mut group = Group { criterion, name: "keys" };
    for keys in [
        "selection=min",
        "selection=quorum pool=2 quorum=51%",
        "selection=plurality",
        "selection=runoff",
        "selection=round-robin",
        "selection=lottery",
        "selection=priority",
        "selection=reputation",
        "spread=1.5",
        "spread=1.5 tick_ms=5",
        "correlation=0.5",
        "smoothing=0.5",
        "cooldown=3",
        "crashed=10%",
        "outage=0.1",
        "byzantine=10%",
        "selection=quorum pool=2 quorum=51% retry=revote",
        "selection=runoff byzantine=10% attack=bloc",
        "selection=reputation outage=0.1",
    ] {
        for nodes in [10, 1000] {
            group.time_both_engines(&format!("{keys} nodes={nodes}"));
        }
    }
}

fn protocols(criterion: &mut Criterion) {
    let mut group = Group { criterion, name: "protocols" };
    for protocol in Registry::default().protocols() {
        for size in ["nodes=10", "nodes=100 rounds=20"] {
            group.time_both_engines(&format!("protocol={} {size}", protocol.info.name));
        }
    }
    for selection in ["lottery", "min", "min election=instant", "plurality", "plurality election=instant"] {
        group.time_both_engines(&format!("protocol=qbft nodes=10 selection={selection}"));
    }
}

fn output(criterion: &mut Criterion) {
    const TRIALS: u64 = 1 << 15;
    let mut group = Group { criterion, name: "output" };
    let workload = Workload::on_kernel("");
    let mut results = TrialResults::default();
    workload.run(TRIALS, &mut results);
    group.time("totals", "one core", 200 * TRIALS, || drop(black_box(Totals::of(&results))));

    let place = tempfile::tempdir().unwrap();
    let plan = Plan::new(study(""), vec![Engine::Kernel], Kept { trials: Keep::Trials, rounds: false });
    let folder = lifecycle::prepare(place.path(), plan, false, &mut |_| ()).unwrap();
    let schemas = hustings_store::RowSchemas::of(&folder.plan);
    group.time("kept trials as Parquet", "one core", 200 * TRIALS, || {
        folder.write_trials(0, &(0..TRIALS), &results, &schemas).unwrap();
    });
}

/// Whole calls on all cores, as a program of the user's makes them.
fn library(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("library");
    group.sampling_mode(SamplingMode::Flat);
    for (size, most_nodes) in [("100 scenarios", 4), ("1,000 scenarios", 13)] {
        let mut time = |row: &str, work: &dyn Fn()| {
            group.bench_function(format!("{row} on {size}"), |bencher| bencher.iter(work));
        };
        let grid = || study(&format!("nodes=4..{most_nodes} spread=1..10 tick_ms=0..9 trials=32"));
        let place = tempfile::tempdir().unwrap();
        let options = Options { out: Some(place.path().join("run")), ..Options::default() };
        let results = Results::of(hustings::run(grid(), &options, &mut ()).unwrap().folder).unwrap();
        let plot = Plot { x: Some("spread".into()), y: Some(Metric::Dispersion), ..Plot::default() };
        time("`run_in_memory`, with 32 trials each", &|| {
            drop(hustings::run_in_memory(grid(), &Options::default(), &mut ()).unwrap())
        });
        time("`Results::open`", &|| drop(Results::open(&results.path).unwrap()));
        time("`show`", &|| drop(hustings::show(&results, &Query::default(), Format::Table).unwrap()));
        time("`plot`, as SVG", &|| drop(hustings::plot(&results, &plot).unwrap().svg()));
        time("`write_report`", &|| drop(hustings::write_report(&results).unwrap()));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(50))
        .measurement_time(Duration::from_millis(250));
    targets = levels, laws, sizes, keys, protocols, output, library
}
criterion_main!(benches);
