//! The kernel against the reference engine, and against itself at every SIMD level.

use hustings::{Engine, KeyedScenario, Metric, SimdLevel};
use hustings_model::TrialResults;
use hustings_stats::Series;
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::*;

/// The files that the scenarios of these tests name.
pub fn write_inputs(desk: &Desk) {
    desk.write("stakes.csv", "name,stake,mean_ms\na,9,40\nb,1,45\nc,3,50\nd,3,50\ne,5,80\nf,2,50\ng,4,55\n");
    desk.write("delays.txt", "0\n10\n20\n20\n35.5\n60\n140\n");
    desk.write("faults.csv", "at_ms,event,nodes\n200,crash,leader\n700,isolate,0\n1500,restart,all\n2500,heal,\n");
    desk.write("regions.csv", ",x,y,z\nx,2,80,150\ny,90,4,60\nz,140,70,1\n");
}

/// The keys that apply, out of one choice from each list.
pub fn scenarios(
    choices: &'static [&'static [&'static str]],
    desk: &Desk,
) -> impl Strategy<Value = (String, KeyedScenario)> + use<> {
    write_inputs(desk);
    let folder = desk.path("").display().to_string();
    let picks: Vec<_> = choices.iter().map(|choices| select(*choices)).collect();
    picks.prop_map(move |picks| {
        let resolve = |keys: &str| draft(&keys.replace('@', &folder))?.resolve();
        let keys = picks.iter().fold(String::new(), |keys, pick| {
            Some(format!("{keys} {pick}")).filter(|more| resolve(more).is_ok()).unwrap_or(keys)
        });
        let scenario = resolve(&keys).unwrap().cases.remove(0).scenario;
        (keys, scenario)
    })
}

const ELECTIONS: &[&[&str]] = &[
    &[
        "nodes=1",
        "nodes=4",
        "nodes=7",
        "nodes=10",
        "nodes=10",
        "nodes=23",
        "nodes=70",
        "roster=@stakes.csv",
        "roster=@stakes.csv",
    ],
    &["rounds=1", "rounds=23", "rounds=61"],
    &[
        "",
        "selection=quorum",
        "selection=quorum",
        "selection=plurality",
        "selection=runoff",
        "selection=runoff",
        "selection=round-robin",
        "selection=lottery",
        "selection=priority",
        "selection=reputation",
    ],
    &["pool=1", "pool=2", "pool=2", "pool=3", "pool=50%"],
    &["", "quorum=51%"],
    &["max_ballots=2", "max_ballots=12"],
    &["", "retry=revote"],
    &[
        "",
        "distribution=normal",
        "distribution=lognormal",
        "distribution=weibull",
        "distribution=constant",
        "samples=@delays.txt",
    ],
    &["", "sigma_ratio=0.6", "shape=1.7"],
    &["", "spread=1.8"],
    &["", "", "tick_ms=10"],
    &["", "", "correlation=0.8", "correlation=-0.5"],
    &["", "", "smoothing=0.7"],
    &["", "", "cooldown=1", "cooldown=5"],
    &["", "crashed=1", "crashed=20%"],
    &["", "byzantine=1", "byzantine=30%"],
    &["", "attack=bloc", "attack=rush+bloc"],
    &["", "", "outage=0.15", "outage=0.3 outage_rounds=2"],
];

/// Two samples' means within 5 standard errors, or the grain of a 32-bit float. Thousands are compared, hence not 4.
fn assert_same_mean(what: &str, samples: [Vec<f64>; 2]) {
    let [Some(a), Some(b)] =
        samples.each_ref().map(|values| Series::of(values).estimate().filter(|estimate| estimate.trials >= 30))
    else {
        return;
    };
    // If the engines agree they share one spread, and the pooled one holds where events are rare.
    let pooled = Series::of(&samples.concat()).estimate().unwrap();
    let error = pooled.sd.unwrap() * (1.0 / a.trials as f64 + 1.0 / b.trials as f64).sqrt();
    let one_event = (pooled.max - pooled.min) / a.trials.min(b.trials) as f64;
    assert!(
        (a.mean - b.mean).abs() <= (5.0 * error + 2.0 * one_event).max(1e-6 * pooled.mean),
        "{what}: {} against {}, ± {error}",
        a.mean,
        b.mean
    );
}

/// Every metric's mean, its spread and how often it is defined, and each node's wins. Returns each engine's trials.
pub fn assert_agreement(keys: &str, scenario: &KeyedScenario, trials: u64) -> [TrialResults; 2] {
    let blocks = [simulate(scenario, Engine::Kernel, 4 * trials), simulate(scenario, Engine::Reference, trials)];
    let compare = |what: &str, values: &dyn Fn(&TrialResults) -> Vec<f64>| {
        assert_same_mean(&format!("{keys}: {what}"), blocks.each_ref().map(values))
    };
    for metric in scenario.metrics() {
        compare(metric.name(), &|block| block.column(metric).to_vec());
        compare(&format!("defined {metric}"), &|block| {
            block.column(metric).iter().map(|value| f64::from(!value.is_nan())).collect()
        });
        for cut in estimate(&blocks[0], metric)
            .into_iter()
            .flat_map(|estimate| [estimate.q025, estimate.median, estimate.q975])
        {
            compare(&format!("{metric} above {cut}"), &|block| {
                block.column(metric).iter().map(|value| f64::from(*value > 1.000_617 * cut + 1e-9)).collect()
            });
        }
    }
    for node in 0..scenario.nodes() {
        compare(&format!("wins of {node}"), &|block| {
            block.counts.iter().flatten().skip(node).step_by(scenario.nodes()).map(|count| f64::from(*count)).collect()
        });
    }
    blocks
}

pub fn runs_on_kernel(scenario: &KeyedScenario) -> bool {
    hustings_kernel::obstacle(scenario).is_none()
}

/// A trial is the same at every level, whichever trials are run with it, and past index 2^32 too.
pub fn assert_reproducible(keys: &str, scenario: &KeyedScenario) {
    let first = (1 << 33) - 21;
    let whole = simulate_at(scenario, Engine::Kernel, SimdLevel::default(), 5, first..first + 50);
    for level in SimdLevel::available() {
        let part = simulate_at(scenario, Engine::Kernel, level, 5, first + 9..first + 30);
        assert!(bits(&whole, 9..30) == bits(&part, 0..21), "{keys} at {level:?}");
    }
}

#[test]
fn the_engines_agree_over_every_key() {
    let desk = Desk::new();
    proptest!(seeded(400), |((keys, scenario) in scenarios(ELECTIONS, &desk))| {
        prop_assume!(runs_on_kernel(&scenario));
        assert_agreement(&keys, &scenario, 500);
        assert_reproducible(&keys, &scenario);
    });
}

#[test]
fn the_engines_agree_where_the_past_matters_most() {
    for keys in [
        "selection=reputation nodes=5 crashed=1 rounds=300",
        "selection=reputation nodes=4 outage=0.3 outage_rounds=30 rounds=300 cooldown=1",
        "selection=priority outage=0.6 nodes=3",
        "selection=lottery cooldown=9",
        "selection=quorum byzantine=3 attack=rush+bloc pool=3 correlation=0.9 smoothing=0.5 rounds=50",
        "selection=runoff nodes=40 pool=30 byzantine=12 attack=bloc rounds=20",
    ] {
        assert_agreement(keys, &scenario(keys), 2000);
    }
}

#[test]
fn trials_past_2_to_the_32_are_new_ones() {
    for engine in [Engine::Kernel, Engine::Reference] {
        let [low, high] =
            [0, 1 << 32].map(|first| simulate_at(&scenario(""), engine, SimdLevel::default(), 1, first..first + 500));
        assert!(low.column(Metric::TimeoutMs).iter().all(|value| !high.column(Metric::TimeoutMs).contains(value)));
        assert_mean(&high, Metric::Mse, 18.0, 0.0);
    }
}

#[test]
fn tables_do_not_depend_on_threads_simd_or_the_order_of_axes() {
    let desk = Desk::new();
    desk.ok("run -q --trials 40003 --keep counts --rounds 30 --distribution normal,weibull --selection min,quorum --spread 1,2 --threads 1 --out a");
    for level in
        SimdLevel::available().iter().map(|level| if level.name() == "neon" { "baseline" } else { level.name() })
    {
        desk.ok(&format!("run -q --spread 2,1 --selection quorum,min --distribution weibull,normal --rounds 30 --keep counts --trials 40003 --threads 3 --simd {level} --out {level}"));
        desk.assert_same_tables("a", level);
    }
    // Nor on what else the study holds.
    desk.ok("run -q --trials 40003 --rounds 30 --distribution weibull --out one");
    assert_eq!(
        desk.json("show one")[1]["mean"],
        desk.json("show a --where distribution=weibull --where selection=min --where spread=1")[1]["mean"]
    );
}

/// The row comes from the kept trials, and the totals from the trace's own events.
#[test]
fn a_trace_adds_up_to_its_trials_row() {
    let desk = Desk::new();
    let studies = [
        "selection=quorum pool=4 max_ballots=900",
        "selection=runoff byzantine=2 attack=bloc smoothing=0.5",
        "selection=reputation outage=0.2",
        "tick_ms=5 byzantine=1 selection=plurality",
    ];
    for (run, (keys, engine)) in
        studies.iter().flat_map(|keys| [(keys, Engine::Kernel), (keys, Engine::Reference)]).enumerate()
    {
        let options =
            hustings::Options { out: Some(desk.path(run.to_string())), engine: Some(engine), ..Default::default() };
        let study = study(&format!("{keys} trials=40 rounds=50"));
        let block = simulate(&study.cases[0].scenario, engine, 40);
        hustings::run(study, &options, &mut ()).unwrap();
        let events = desk.json(&format!("trace {run} --trial 37"));
        let with = |outcomes: &[&str]| {
            events
                .as_array()
                .unwrap()
                .iter()
                .filter(|event| outcomes.contains(&event["outcome"].as_str().unwrap()))
                .collect::<Vec<_>>()
        };
        let mean_of = |outcomes: &[&str], field: &str| {
            with(outcomes).iter().map(|event| event[field].as_f64().unwrap()).sum::<f64>() / with(outcomes).len() as f64
        };
        let wins: Vec<_> = (0..10)
            .map(|node| with(&["elected"]).iter().filter(|event| event["leader"] == node).count() as i32)
            .collect();
        assert_eq!(wins, block.counts.as_ref().unwrap()[370..380], "{keys} on {engine:?}");
        for (found, metric) in [
            (mean_of(&["elected"], "timeout_ms"), Metric::TimeoutMs),
            (mean_of(&["elected", "stalled"], "ballots"), Metric::Ballots),
        ] {
            assert!((found / block.column(metric)[37] - 1.0).abs() < 1e-7, "{keys} on {engine:?}: {metric}");
        }
    }
}

/// Each of these gave a wrong dispersion or repeat rate in 32-bit floats.
#[test]
fn timeouts_too_close_for_the_kernel_go_to_the_reference_engine() {
    for keys in [
        "smoothing=0.999 sigma_ratio=1e-5",
        "smoothing=0.9 sigma_ratio=1e-7",
        "spread=1.0000001 sigma_ratio=1e-7",
        "spread=1.00000001 distribution=constant",
    ] {
        assert!(!runs_on_kernel(&scenario(keys)), "{keys}");
    }
    for keys in ["sigma_ratio=1e-7", "smoothing=0.999", "spread=1.5 distribution=constant nodes=100000"] {
        assert!(runs_on_kernel(&scenario(keys)), "{keys}");
    }
}
