//! Finding the best scenario: filters, orders, shares of the variance and the pooled unfairness.

use hustings::{Engine, Metric};
use serde_json::Value;

use crate::support::*;

fn column(rows: &Value, name: &str) -> Vec<f64> {
    rows.as_array().unwrap().iter().map(|row| row[name].as_f64().unwrap()).collect()
}

#[test]
fn show_filters_on_metrics_sorts_and_gives_exact_values() {
    let desk = Desk::new();
    desk.ok("run --spread 1,1.02,2 --mean-ms 10,20 --trials 2000 --out run");
    let rows = desk.json("show run --where 'dispersion<=1.2' --sort -timeout_ms --metric timeout_ms");
    assert_eq!(column(&rows, "mean_ms"), [20.0, 20.0, 10.0, 10.0]);
    assert_eq!(column(&rows, "spread"), [1.0, 1.02, 1.0, 1.02]);
    assert_eq!(column(&desk.json("show run --where 'spread>1.02' --metric mse"), "spread"), [2.0, 2.0]);
    assert_eq!(column(&desk.json("show run --by spread --sort -mse --metric mse"), "spread"), [2.0, 1.02, 1.0]);
    assert!(desk.ok("show run").contains("exact_mse"));
    for (flags, words) in [
        ("--where dispersion=1", "test it with <"),
        ("--where 'dispersoin<1'", "did you mean `dispersion`"),
        ("--where 'selection<1'", "not a number"),
        ("--sort block_ms", "has no value"),
    ] {
        assert!(desk.exits(2, &format!("show run {flags}")).1.contains(words), "{flags}");
    }
}

/// The lowest of n uniform timeouts has the mean t × (1/2 + 1/(n + 1)). So the four means here are 10, 7.5, 30 and 22.5.
#[test]
fn shares_are_those_worked_out_by_hand() {
    let desk = Desk::new();
    desk.ok("run --nodes 1,3 --mean-ms 10,30 --trials 20000 --out run");
    let rows = desk.json("compare run --shares --metric timeout_ms");
    assert_eq!([&rows[0]["axis"], &rows[1]["axis"]], ["mean_ms", "nodes"]);
    let found = [column(&rows, "alone"), column(&rows, "in_all")].concat();
    for (found, part) in found.into_iter().zip([306.25, 25.0, 312.5, 31.25]) {
        assert!((found - part / 337.5).abs() < 0.002, "{found}");
    }
}

/// Of two nodes, with timeouts uniform on 1..3 and on 2..6, the slower is first one time in sixteen.
#[test]
fn unfairness_does_not_grow_with_rounds_and_its_interval_holds_the_truth() {
    let desk = Desk::new();
    for row in results(&desk, "two", "nodes=2 spread=2 rounds=20,2000 trials=4000").rows {
        let measure = row.metric(Metric::Unfairness);
        let (low, high) = measure.interval.unwrap();
        assert!(low < 7.0 / 16.0 && 7.0 / 16.0 < high && high - low < 0.005, "{measure:?}");
        assert!((measure.exact.unwrap() - 7.0 / 16.0).abs() < 1e-9);
    }
    for (name, keys) in
        [("many", "nodes=3000 trials=5"), ("sticky", "nodes=100 correlation=1 trials=10"), ("fair", "trials=500")]
    {
        assert_eq!(results(&desk, name, keys).rows[0].metric(Metric::Unfairness).interval.unwrap().0, 0.0, "{keys}");
    }
}

#[test]
fn stalls_and_ballots_are_exact_for_a_runoff_and_under_outages() {
    let desk = Desk::new();
    let exact =
        |name: &str, keys: &str, metric| results(&desk, name, &format!("{keys} trials=1")).rows[0].metric(metric).exact;
    for (place, keys) in [
        "selection=runoff pool=5 max_ballots=3",
        "selection=runoff pool=4 outage=0.2 max_ballots=5",
        "selection=quorum pool=2 outage=0.1 crashed=1 max_ballots=8",
        "selection=plurality nodes=3 pool=2 outage=0.5 score=wins",
        "selection=lottery nodes=4 crashed=1 outage=0.4 max_ballots=3",
    ]
    .into_iter()
    .enumerate()
    {
        let found = simulate(&scenario(keys), Engine::Reference, 1500);
        for metric in [Metric::StallRate, Metric::Ballots] {
            assert_mean(&found, metric, exact(&place.to_string(), keys, metric).unwrap(), 1e-12);
        }
    }
    // A runoff among four stalls if two or more are down.
    let down = 1e-5f64;
    let expected = 6.0 * (down * (1.0 - down)).powi(2) + 4.0 * down.powi(3) * (1.0 - down) + down.powi(4);
    let found = exact("rare", "selection=runoff nodes=4 pool=2 outage=1e-5", Metric::StallRate).unwrap();
    assert!((found / expected - 1.0).abs() < 1e-9);
    assert_eq!(exact("resting", "selection=runoff outage=0.1 cooldown=2", Metric::StallRate), None);
}

#[test]
fn the_error_of_unfairness_is_near_its_spread_over_seeds() {
    let desk = Desk::new();
    let estimates: Vec<_> = (0..20)
        .map(|seed| {
            let keys = format!("score=timeout*(1+0.1*wins) spread=2 trials=200 seed={seed}");
            results(&desk, &seed.to_string(), &keys).rows[0].metric(Metric::Unfairness).estimate.unwrap()
        })
        .collect();
    let means: Vec<_> = estimates.iter().map(|estimate| estimate.mean).collect();
    let spread = hustings_stats::Series::of(&means).estimate().unwrap().sd.unwrap();
    let se = estimates[0].se().unwrap();
    assert!(spread < se && se < 5.0 * spread, "{se} against {spread}");
}
