//! When `precision` ends a scenario.

use hustings_model::{Metric, Network, Scenario};

use crate::exact::Exact;
use crate::measure::Measure;
use crate::support::unseen_delay_ms;
use crate::totals::Totals;

/// No scenario ends before this many trials.
const FIRST_CHECK: u64 = 256;
/// With fewer trials in which the metric is defined, its deviation is too unsure to go by.
const FEWEST_VALUES: u64 = 30;

/// The first number of trials, from this one on, at which a scenario is judged: 256, 320, 384, 448, 512, 640…
///
/// It is judged only there, so that where it ends does not depend on threads or interruptions.
fn next_check(trials: u64) -> u64 {
    let trials = trials.max(FIRST_CHECK);
    trials.next_multiple_of(1 << (trials.ilog2() - 2))
}

/// The trials that a scenario should have next, given those it has, the least it must have, and whether it is precise.
pub fn next_target(done: u64, at_least: u64, is_precise: bool) -> u64 {
    if done < at_least {
        return at_least;
    }
    let is_check = done >= FIRST_CHECK && (done == at_least || done == next_check(done));
    if !is_check {
        return next_check(done);
    }
    if is_precise { done } else { next_check(done + 1) }
}

/// Whether more trials are of no use: the metric is known closely enough, or is undefined.
pub fn is_precise(share: f64, measure: &Measure) -> bool {
    let Some(estimate) = measure.estimate else { return true };
    // A value that never varied may rest on an event that is yet to be seen, unless theory confirms it.
    let is_confirmed = |exact: f64| (exact - estimate.mean).abs() <= (share * exact).max(1e-15);
    if estimate.min == estimate.max && measure.exact.is_some_and(is_confirmed) {
        return true;
    }
    estimate.trials >= FEWEST_VALUES && excess(share, measure) <= 1.0
}

/// How many times wider the interval is than it should be. Its half-width should be this share of the mean.
pub fn excess(share: f64, measure: &Measure) -> f64 {
    let (Some(estimate), Some((low, high))) = (measure.estimate, measure.interval) else { return f64::INFINITY };
    if high == low { 0.0 } else { (high - low) / (2.0 * share * estimate.mean) }
}

/// The watched metric. Its exact value takes long to find, so it is there only if the trials did not vary.
pub fn watched(metric: Metric, scenario: &Scenario, totals: &Totals, confidence: f64) -> Measure {
    let network = Network::of(scenario);
    let mut measure = Measure::of(metric, scenario, &network, totals, confidence);
    if let Some(estimate) = measure.estimate.filter(|estimate| estimate.min == estimate.max) {
        // In a rotation whose timers hold, nothing rare is left to happen.
        let rotates = scenario.consensus.as_ref().is_some_and(|consensus| consensus.protocol.has_views());
        let is_settled = rotates && unseen_delay_ms(scenario, &network) == 0.0;
        measure.exact = if is_settled { Some(estimate.mean) } else { Exact::of(scenario, &network).mean(metric) };
    }
    measure
}

#[cfg(test)]
mod tests {
    use super::next_target as target;

    #[test]
    fn a_scenario_is_judged_only_at_the_checks_and_at_what_it_inherited() {
        assert_eq!([target(0, 0, true), target(300, 0, true), target(320, 0, true)], [256, 320, 320]);
        assert_eq!([target(256, 0, false), target(512, 0, false)], [320, 640]);
        assert_eq!([target(0, 1000, true), target(1000, 1000, true), target(1000, 1000, false)], [1000, 1000, 1024]);
        assert_eq!(target(10, 10, true), 256);
    }
}
