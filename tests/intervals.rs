//! Intervals keep the promises that their levels make.

use hustings::{Engine, KeyedScenario, Metric, Results, SimdLevel};
use hustings_model::Network;
use hustings_stats::exact::Exact;
use hustings_stats::{Series, Support};
use rayon::prelude::*;

use crate::support::*;

/// The share of 10,000 seeds whose 95% interval holds the exact mean.
fn coverage(scenario: &KeyedScenario, metric: Metric, trials: u64) -> f64 {
    let exact = Exact::of(scenario, &Network::of(scenario)).mean(metric).unwrap();
    let covers = |seed: &u64| {
        let block = simulate_at(scenario, Engine::Kernel, SimdLevel::default(), *seed, 0..trials);
        let (low, high) = Series::of(block.column(metric))
            .estimate()
            .unwrap()
            .interval(0.95, Support::of(scenario, &Network::of(scenario), metric))
            .unwrap();
        (low..=high).contains(&exact)
    };
    (0..10_000u64).into_par_iter().filter(covers).count() as f64 / 10_000.0
}

#[test]
fn intervals_cover_the_exact_mean() {
    let (plain, stalling) = (scenario(""), scenario("selection=quorum pool=4 max_ballots=11800"));
    let found = [
        (&plain, Metric::Mse, 1000),
        (&plain, Metric::Mse, 30),
        (&stalling, Metric::StallRate, 1000),
        (&stalling, Metric::StallRate, 30),
    ]
    .map(|(scenario, metric, trials)| coverage(scenario, metric, trials));
    println!("coverage: {found:?}");
    assert!((0.94..=0.96).contains(&found[0]) && found[1] >= 0.93 && found[2] >= 0.94 && found[3] >= 0.93, "{found:?}");
}

/// Scenarios that differ only in their mean timeout have unrelated streams and the same law, so they serve as seeds.
#[test]
fn intervals_still_cover_when_precision_ends_a_scenario() {
    let results = results(&Desk::new(), "run", "mean_ms=1..10000 precision=4%");
    let found: Vec<_> = results
        .rows
        .iter()
        .map(|row| (row.metric(Metric::Mse).interval.unwrap(), row.mean(Metric::Mse).unwrap()))
        .collect();
    let covered = found.iter().filter(|((low, high), _)| (*low..=*high).contains(&18.0)).count();
    println!("coverage with precision: {covered} of 10,000");
    assert!(covered >= 9400 && found.iter().all(|((low, high), mean)| high - low <= 0.08 * mean), "{covered}");
}

#[test]
fn precision_is_reproducible_ends_on_constants_and_names_the_cap() {
    let desk = Desk::new();
    let flags = "--selection min,quorum,round-robin --pool 2,5 --spread 1,1.5 --precision 0.5% --trials 20000";
    let summary = desk.ok(&format!("run -q {flags} --threads 1 --out a"));
    desk.ok(&format!("run -q {} --threads 3 --out b", flags.replace("0.5%", "2%")));
    desk.ok(&format!("run -q {flags} --threads 3 --out b"));
    desk.assert_same_tables("a", "b");
    assert!(
        summary.contains("hit the cap on trials before a precision of 0.5% in mse: selection=min spread=1;"),
        "{summary}"
    );
    for filter in ["selection=round-robin", "pool=5"] {
        assert_eq!(desk.json(&format!("show a --where {filter} --metric stall_rate"))[0]["trials"], 256);
    }
}

#[test]
fn one_trial_has_no_interval_and_an_unseen_stall_has_a_bound() {
    let desk = Desk::new();
    assert!(results(&desk, "one", "trials=1").rows[0].metric(Metric::Mse).interval.is_none());
    let (low, high) =
        results(&desk, "unseen", "trials=100 selection=quorum").rows[0].metric(Metric::StallRate).interval.unwrap();
    assert!(low == 0.0 && (high * 20_000.0 - 3.6889).abs() < 1e-3, "{high}");
}

/// The share of 200 seeds whose interval for `block_ms` holds the mean, and the share that have an upper end.
fn lossy_coverage(loss: f64, true_mean: f64) -> (f64, f64) {
    let desk = Desk::new();
    let interval = |seed: u32| {
        let keys = format!("protocol=qbft nodes=4 crashed=1 loss={loss} rounds=20 trials=200 seed={seed}");
        results(&desk, &seed.to_string(), &keys).rows[0].metric(Metric::BlockMs).interval.unwrap()
    };
    let intervals: Vec<_> = (0..200).map(interval).collect();
    let share = |holds: &dyn Fn(f64, f64) -> bool| {
        intervals.iter().filter(|(low, high)| holds(*low, *high)).count() as f64 / 200.0
    };
    let found = (share(&|low, high| low <= true_mean && true_mean <= high), share(&|_, high| high.is_finite()));
    println!("loss {loss}: coverage and share with both ends {found:?}");
    found
}

/// The means are those of 400,000 trials: 1,034 ± 2, 4,290 ± 210 and 52,000 ± 3,500.
#[test]
fn intervals_hold_where_timers_double() {
    let (coverage, closed) = lossy_coverage(0.01, 1034.0);
    assert!((0.93..=0.97).contains(&coverage) && closed >= 0.97);
    for (loss, mean) in [(0.03, 4290.0), (0.05, 52_000.0)] {
        assert!(lossy_coverage(loss, mean).0 >= 0.9);
    }
}

/// The mean is that of 200,000 trials: 144.08 ± 0.08. Most runs of 200 trials see no outage at all.
#[test]
fn intervals_of_times_allow_for_a_delay_that_was_not_seen() {
    let desk = Desk::new();
    let covers = |seed: &u32| {
        let keys = format!("protocol=qbft nodes=4 outage=0.001 rounds=20 trials=200 seed={seed}");
        let (low, high) = results(&desk, &seed.to_string(), &keys).rows[0].metric(Metric::BlockMs).interval.unwrap();
        (low..high).contains(&144.08)
    };
    assert!((0..100).filter(covers).count() >= 90);
}

#[test]
fn an_event_that_was_never_seen_reaches_no_precision() {
    let summary = Desk::new().ok(
        "run -q --protocol qbft --nodes 4 --loss 1e-7 --rounds 20 --precision 1% --precision-of view_change_rate --trials 1000",
    );
    assert!(summary.contains("1,000 trials") && summary.contains("hit the cap"), "{summary}");
    assert_eq!(results(&Desk::new(), "rotation", "protocol=qbft precision=1%").rows[0].trials, 256);
}

#[test]
fn a_mean_without_an_upper_end_is_never_settled() {
    let desk = Desk::new();
    let study = "--protocol qbft --nodes 4 --crashed 1 --rounds 20";
    let summary =
        desk.ok(&format!("run -q {study} --loss 0.03 --precision 10% --precision-of block_ms --trials 5000 --out a"));
    assert!(
        summary.contains("hit the cap") && summary.contains("at least") && summary.contains("(median "),
        "{summary}"
    );
    let row = &desk.json("show a --metric block_ms")[0];
    assert!(row["trials"] == 5000 && row["ci_low"].as_f64() > Some(1000.0) && row["ci_high"].is_null(), "{row}");
    desk.ok(&format!("run -q {study} --loss 0.04,0.05 --trials 200 --out b"));
    assert_eq!(desk.json("compare b --by loss")[0]["verdict"], "inconclusive: a mean has no upper end");
}

#[test]
fn timeouts_too_skewed_for_the_trials_get_no_upper_end() {
    let desk = Desk::new();
    let is_open = |name, keys| results(&desk, name, keys).rows[0].metric(Metric::TimeoutMs).is_open_ended();
    assert!(is_open("wild", "selection=lottery distribution=weibull shape=0.1 trials=1000"));
    assert!(!is_open("the paper's", "selection=lottery distribution=weibull trials=10"));
}

#[test]
fn what_is_impossible_is_zero_and_what_is_unseen_has_a_bound() {
    let desk = Desk::new();
    let table = desk.ok("run -q --protocol qbft --trials 20 --out qbft");
    let row = &Results::open(&desk.path("qbft")).unwrap().rows[0];
    for &metric in Metric::ALL {
        let Some((low, high)) = row.metric(metric).interval else { continue };
        let is_impossible = matches!(metric, Metric::ByzantineShare | Metric::ForkRate | Metric::SafetyViolations);
        assert_eq!((high == 0.0, high > low), (is_impossible, !is_impossible), "{metric}");
        assert_eq!(table.contains(metric.name()), !is_impossible, "{metric}");
    }
    // Three different nodes lead in nearly every trial. One repeat, with a chance of 1 in 499, adds 2/500 to the MSE.
    let (low, high) = results(&desk, "raft", "protocol=raft nodes=500 rounds=3 trials=20").rows[0]
        .metric(Metric::Mse)
        .interval
        .unwrap();
    let exact = (3.0 - 9.0 / 500.0) / 500.0 + 2.0 / 500.0 / 499.0;
    assert!(low < exact && exact < high, "{low} to {high}");
    for (keys, metric) in
        [("", Metric::StallRate), ("cooldown=1", Metric::RepeatRate), ("selection=round-robin", Metric::Mse)]
    {
        assert!(
            results(&desk, metric.name(), &format!("trials=10 {keys}")).rows[0].metric(metric).is_exactly_zero(),
            "{metric}"
        );
    }
}
