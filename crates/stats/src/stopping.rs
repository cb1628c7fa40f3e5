//! When `precision` ends a scenario.

use hustings_model::{Metric, Network, Scenario};

use crate::exact::Exact;
use crate::{Measure, Totals};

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
pub fn next_target<E>(done: u64, at_least: u64, is_precise: impl FnOnce() -> Result<bool, E>) -> Result<u64, E> {
    if done < at_least {
        return Ok(at_least);
    }
    let is_check = done >= FIRST_CHECK && (done == at_least || done == next_check(done));
    if !is_check {
        return Ok(next_check(done));
    }
    Ok(if is_precise()? { done } else { next_check(done + 1) })
}

/// Whether the interval reaches no further from the mean than this share of it, on average over its two ends.
pub fn is_within(share: f64, measure: &Measure) -> bool {
    let (Some(estimate), Some((low, high))) = (measure.estimate, measure.interval) else { return false };
    high - low <= 2.0 * share * estimate.mean
}

/// Whether more trials are of no use: the metric is known closely enough, is undefined, or does not vary.
pub fn is_precise(share: f64, metric: Metric, scenario: &Scenario, totals: &Totals, confidence: f64) -> bool {
    let network = Network::of(scenario);
    let measure = Measure::of(metric, scenario, &network, totals, confidence);
    let Some(estimate) = measure.estimate else { return true };
    if estimate.trials < FEWEST_VALUES {
        return false;
    }
    if estimate.min == estimate.max && !measure.is_open_ended() {
        // It counts as constant, unless theory knows of an event that is yet to be seen.
        let is_off = |exact: f64| (exact - estimate.mean).abs() > (share * exact).max(1e-15);
        return !Exact::of(scenario, &network).mean(metric).is_some_and(is_off);
    }
    is_within(share, &measure)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(done: u64, at_least: u64, is_precise: bool) -> u64 {
        next_target::<()>(done, at_least, || Ok(is_precise)).unwrap()
    }

    #[test]
    fn a_scenario_is_judged_only_at_the_checks_and_at_what_it_inherited() {
        assert_eq!([target(0, 0, true), target(300, 0, true), target(320, 0, true)], [256, 320, 320]);
        assert_eq!([target(256, 0, false), target(512, 0, false)], [320, 640]);
        assert_eq!([target(0, 1000, true), target(1000, 1000, true), target(1000, 1000, false)], [1000, 1000, 1024]);
        assert_eq!(target(10, 10, true), 256);
    }
}
