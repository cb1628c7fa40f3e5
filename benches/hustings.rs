//! Rounds per second on one core. `cargo bench -- laws` runs one group.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use hustings::{Draft, Engine, Keep, Key, KeyedScenario, Options, Registry, SimdLevel, Study};
use hustings_model::engine::{Job, Streams};
use hustings_model::{Network, TrialResults};
use hustings_stats::Totals;
use hustings_store::{Plan, lifecycle};

/// From keys written as `nodes=10 pool=20%`.
fn study(keys: &str) -> Study {
    let mut draft = Draft::default();
    for (key, text) in keys.split_whitespace().map(|word| word.split_once('=').unwrap()) {
        draft.set(Key::named(key).unwrap(), text).unwrap();
    }
    draft.resolve().unwrap()
}

fn job<'a>(scenario: &'a KeyedScenario, network: &'a Network, trials: u64) -> Job<'a> {
    Job { scenario, network, streams: Streams::new(1, scenario.id()), trials: 0..trials }
}

fn simulate(
    scenario: &KeyedScenario,
    network: &Network,
    engine: Engine,
    simd: SimdLevel,
    trials: u64,
    block: &mut TrialResults,
) {
    block.reset(scenario, network, false);
    let options = Options { simd, ..Options::default() };
    hustings_runner::simulate(&job(scenario, network, trials), engine, &options, block, &mut ()).unwrap();
}

fn measure(criterion: &mut Criterion, group: &str, name: &str, rounds: u64, mut work: impl FnMut()) {
    let mut group = criterion.benchmark_group(group);
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(rounds));
    group.bench_function(name, |bencher| bencher.iter(&mut work));
}

fn engine(criterion: &mut Criterion, (group, name): (&str, &str), keys: &str, engine: Engine, simd: SimdLevel) {
    let (scenario, mut block) = (study(keys).cases.remove(0).scenario, TrialResults::default());
    let network = Network::of(&scenario);
    if engine == Engine::Kernel && hustings_kernel::obstacle(&scenario).is_some() {
        return;
    }
    // Enough trials for about a millisecond, so that setting up a job does not show.
    let (least, started) = (if engine == Engine::Kernel { 16 } else { 1 }, Instant::now());
    simulate(&scenario, &network, engine, simd, least, &mut block);
    let trials = least * (1e-3 / started.elapsed().as_secs_f64()).ceil() as u64;
    measure(criterion, group, name, trials * u64::from(scenario.rounds), || {
        simulate(&scenario, &network, engine, simd, trials, &mut block)
    });
}

fn both(criterion: &mut Criterion, group: &str, keys: &str, shorter: &str) {
    for chosen in [Engine::Kernel, Engine::Reference] {
        engine(
            criterion,
            (group, &format!("{keys} on {}", chosen.name())),
            &format!("{keys} {shorter}"),
            chosen,
            SimdLevel::default(),
        );
    }
}

fn levels(criterion: &mut Criterion) {
    let scenario = study("").cases.remove(0).scenario;
    let network = Network::of(&scenario);
    let job = job(&scenario, &network, 1024);
    for level in SimdLevel::available() {
        measure(criterion, "levels", &format!("the generator alone on {}", level.name()), 1024 * 200, || {
            hustings_kernel::draw_only(&job, level, 11);
        });
        for keys in [
            "selection=min",
            "selection=quorum pool=3 distribution=weibull",
            "spread=1.5 distribution=lognormal",
            "protocol=qbft",
        ] {
            engine(criterion, ("levels", &format!("{keys} on {}", level.name())), keys, Engine::Kernel, level);
        }
    }
}

fn laws(criterion: &mut Criterion) {
    for law in ["uniform", "normal", "lognormal", "weibull", "constant"] {
        both(criterion, "laws", &format!("distribution={law}"), "");
    }
}

fn sizes(criterion: &mut Criterion) {
    for (rule, keys) in
        [("min", ""), ("a pool of 3", "selection=plurality pool=3"), ("a pool of 20%", "selection=plurality")]
    {
        for nodes in [4, 10, 100, 1000, 10_000] {
            engine(
                criterion,
                ("sizes", &format!("{nodes} nodes on {rule}")),
                &format!("nodes={nodes} {keys}"),
                Engine::Kernel,
                SimdLevel::default(),
            );
        }
    }
}

fn keys(criterion: &mut Criterion) {
    let rules =
        ["min", "quorum pool=2 quorum=51%", "plurality", "runoff", "round-robin", "lottery", "priority", "reputation"]
            .map(|rule| format!("selection={rule}"));
    let others = [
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
    ];
    for keys in rules.iter().map(String::as_str).chain(others) {
        [10, 1000].into_iter().for_each(|nodes| both(criterion, "keys", &format!("{keys} nodes={nodes}"), ""));
    }
}

fn protocols(criterion: &mut Criterion) {
    for protocol in Registry::default().protocols() {
        for (nodes, shorter) in [(10, ""), (100, "rounds=20")] {
            both(criterion, "protocols", &format!("protocol={} nodes={nodes}", protocol.info.name), shorter);
        }
    }
}

fn output(criterion: &mut Criterion) {
    let (study, mut block, trials) = (study(""), TrialResults::default(), 1 << 15);
    let scenario = study.cases[0].scenario.clone();
    simulate(&scenario, &Network::of(&scenario), Engine::Kernel, SimdLevel::default(), trials, &mut block);
    measure(criterion, "output", "totals on one core", 200 * trials, || drop(black_box(Totals::of(&block))));
    let place = tempfile::tempdir().unwrap();
    let folder =
        lifecycle::prepare(place.path(), Plan::new(study, vec![Engine::Kernel], Keep::Trials), false, &mut |_| ())
            .unwrap();
    measure(criterion, "output", "kept trials as Parquet on one core", 200 * trials, || {
        folder.write_rows(0, &(0..trials), &block, &scenario.metrics()).unwrap()
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).nresamples(2000).warm_up_time(Duration::from_millis(50)).measurement_time(Duration::from_millis(250));
    targets = levels, laws, sizes, keys, protocols, output
}
criterion_main!(benches);
