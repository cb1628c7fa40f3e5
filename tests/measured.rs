//! The studies of measured systems stay as close to the measurements as docs/validation.md says.

use hustings::{Draft, Engine, Key, KeyedScenario, Metric, Value};

use crate::support::*;

fn scenarios(study: &str) -> Vec<KeyedScenario> {
    Draft::open(study).unwrap().resolve().unwrap().cases.into_iter().map(|case| case.scenario).collect()
}

fn predicted(scenario: &KeyedScenario, metric: Metric, trials: u64) -> f64 {
    mean(&simulate(scenario, Engine::Reference, trials), metric)
}

#[track_caller]
fn assert_within(share: f64, predicted: impl Iterator<Item = f64>, measured: &[f64]) {
    let predicted: Vec<_> = predicted.collect();
    assert_eq!(predicted.len(), measured.len());
    assert!(predicted.iter().zip(measured).all(|(ours, theirs)| (ours / theirs - 1.0).abs() < share), "{predicted:?}");
}

/// Yin and others, PODC 2019.
#[test]
fn chained_hotstuff_is_within_four_percent_of_libhotstuff() {
    let ours =
        scenarios("measured-hotstuff").into_iter().map(|scenario| predicted(&scenario, Metric::ThroughputTps, 1));
    assert_within(0.04, ours, &[19_174.0, 18_781.0, 18_617.0, 18_190.0, 17_499.0, 15_114.0]);
}

/// Fan and others, CaixiangFan/besu-benchmark at 9eb259a.
#[test]
fn qbft_is_within_fourteen_percent_of_besu() {
    let ours = scenarios("measured-besu").into_iter().map(|scenario| predicted(&scenario, Metric::CommitMs, 1));
    assert_within(0.14, ours, &[250.0, 310.0, 310.0, 370.0, 430.0, 450.0, 620.0, 820.0, 910.0, 910.0, 1110.0]);
}

/// Ongaro's dissertation. The two narrower ranges are missed.
#[test]
fn raft_is_within_a_quarter_of_logcabin_for_wide_ranges_of_timeouts() {
    let is_wide = |scenario: &KeyedScenario| {
        scenario.get(Key::MeanMs).as_f64() > Some(160.0) && *scenario.get(Key::LinkSigmaRatio) == Value::Real(0.25)
    };
    let median_ms =
        |scenario| estimate(&simulate(&scenario, Engine::Reference, 20_000), Metric::BlockMs).unwrap().median;
    assert_within(0.25, scenarios("measured-raft").into_iter().filter(is_wide).map(median_ms), &[141.0, 146.0, 171.0]);
}

/// asonnino/hotstuff, whose ratios were 1.56 and 12.
#[test]
fn a_third_chain_and_carousel_matter_as_much_as_was_measured() {
    let times_ms: Vec<_> =
        scenarios("measured-chains").iter().map(|each| predicted(each, Metric::CommitMs, 50)).collect();
    let [carousel_ms, rotation_ms, three_chains_ms, two_chains_ms] = times_ms[..] else { panic!("{times_ms:?}") };
    assert!((1.3..1.8).contains(&(three_chains_ms / two_chains_ms)) && rotation_ms > 5.0 * carousel_ms, "{times_ms:?}");
}
