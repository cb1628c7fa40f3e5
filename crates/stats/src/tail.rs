//! Means of times with a long tail, where Student's interval falls short.

use crate::block_times::BlockTimes;
use crate::estimate::Estimate;
use crate::histogram::{Bucket, Histogram};
use crate::quantile;

/// Each failed view doubles a timer, and so its square four times. If more than this share of views fail again, the
/// squares outgrow their rarity, and the variance has no bound. In Pareto's terms, the shape k is then above ½.
const CRITICAL_SHARE: f64 = 0.25;
/// The chance with which a light tail may pass for a heavy one at one depth, or the reverse.
const DOUBT: f64 = 0.001;

/// Whether the times of single blocks have no bound on their variance, as far as they show.
///
/// It counts the blocks that outlasted the period and one view's timer, then two views' timers, and so on. The share of
/// the counts that goes on one view deeper estimates how often a later view fails. Shallow counts can mislead: timers
/// that are too short always fail, until they have doubled enough. So the deepest counts that settle the matter decide,
/// and if none does, the share over all depths. A crashed leader's turn raises the share at one depth alone, so a high
/// share settles it only at two depths in a row.
pub fn has_heavy_tail(block_ms: &BlockTimes, period_ms: f64, first_timer_ms: f64) -> bool {
    let mut outlasting: Vec<f64> = Vec::new();
    for Bucket { value: ms, count } in block_ms.buckets() {
        let timers = (ms - period_ms) / first_timer_ms;
        if timers >= 1.0 {
            // The first j timers add up to 2^j − 1 first ones.
            let depths = (timers + 1.0).log2() as usize;
            outlasting.resize(outlasting.len().max(depths), 0.0);
            outlasting[..depths].iter_mut().for_each(|blocks| *blocks += count as f64);
        }
    }
    // From the deepest up: the later views that were tried at this depth or below, and those of them that failed.
    let mut failed = 0.0;
    let mut share = 0.0;
    let mut deeper_was_decisive = false;
    for blocks in outlasting.into_iter().rev() {
        let tried = failed + blocks;
        share = failed / tried;
        // Chernoff's bound on the chance of a share this far from the critical one.
        let is_decisive = (-tried * divergence(share, CRITICAL_SHARE)).exp() < DOUBT;
        if is_decisive && (share < CRITICAL_SHARE || deeper_was_decisive) {
            return share > CRITICAL_SHARE;
        }
        deeper_was_decisive = is_decisive;
        // Each view that was tried here follows one that failed a step higher.
        failed = tried;
    }
    // Just past the critical share an interval still covers well, so a share within chance of it passes.
    let error = (CRITICAL_SHARE * (1.0 - CRITICAL_SHARE) / failed).sqrt();
    share > CRITICAL_SHARE + 2.0 * error
}

/// Kullback and Leibler's divergence between two coins.
fn divergence(found: f64, expected: f64) -> f64 {
    let term = |found: f64, expected: f64| if found > 0.0 { found * (found / expected).ln() } else { 0.0 };
    term(found, expected) + term(1.0 - found, 1.0 - expected)
}

/// Cochran's rule: the mean of values of this skewness is near enough to normal from so many on.
pub fn values_needed(skewness: f64) -> f64 {
    25.0 * skewness * skewness
}

/// The mean, deviation and skewness of some values.
struct Moments {
    mean: f64,
    sd: f64,
    skewness: f64,
}

/// Those of a histogram's values, with any above the cap lowered to it.
fn moments(histogram: &Histogram, cap: f64) -> Moments {
    let sum_of = |term: &dyn Fn(f64) -> f64| -> f64 {
        histogram.buckets().map(|Bucket { value, count }| count as f64 * term(value.min(cap))).sum()
    };
    let count = sum_of(&|_| 1.0);
    let mean = sum_of(&|value| value) / count;
    let squares = sum_of(&|value| (value - mean).powi(2));
    let cubes = sum_of(&|value| (value - mean).powi(3));
    Moments { mean, sd: (squares / (count - 1.0)).sqrt(), skewness: cubes / count / (squares / count).powf(1.5) }
}

/// The skewness of the trials, or 0 if they lie too close together for the histogram to show it.
pub fn skewness(estimate: &Estimate, trials: &Histogram) -> f64 {
    if estimate.max - estimate.min < 10.0 * Histogram::step_at(estimate.max) {
        return 0.0;
    }
    moments(trials, f64::INFINITY).skewness
}

/// The upper end of the mean's interval by Hall's transformation, which takes the skew out of Student's statistic.
///
/// A sample that missed the tail has both a low mean and a low deviation, so Student's upper end is too low.
pub fn upper_end(estimate: &Estimate, skewness: f64, confidence: f64) -> f64 {
    let trials = estimate.trials as f64;
    let t = quantile::student((1.0 - confidence) / 2.0, trials - 1.0);
    let bend = skewness / (3.0 * trials.sqrt());
    let errors = if bend > 1e-9 { (1.0 - (1.0 - 3.0 * bend * (t + bend / 2.0)).cbrt()) / bend } else { t };
    estimate.mean + errors * estimate.se().unwrap_or(0.0)
}

/// A lower end that holds however heavy the tail is: that of the mean with the highest tenth of the trials cut down.
pub fn lower_end(estimate: &Estimate, trials: &Histogram, confidence: f64) -> f64 {
    let capped = moments(trials, trials.quantile(0.9).unwrap_or(0.0));
    let count = estimate.trials as f64;
    let t = quantile::student((1.0 - confidence) / 2.0, count - 1.0);
    (capped.mean - t * capped.sd / count.sqrt() - Histogram::step_at(capped.mean)).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Blocks of 150 ms, of which so many needed one more view, two more, and so on, from a timer of 1,000 ms.
    fn is_heavy(by_failures: &[usize]) -> bool {
        let time = |failures: usize| 150.0 + 1000.0 * (2f64.powi(failures as i32) - 1.0);
        let times: Vec<_> =
            by_failures.iter().enumerate().flat_map(|(failures, blocks)| vec![time(failures); *blocks]).collect();
        let mut block_ms = BlockTimes::default();
        block_ms.record(&times);
        has_heavy_tail(&block_ms, 0.0, 1000.0)
    }

    #[test]
    fn a_tail_is_heavy_once_over_a_quarter_of_later_views_fail() {
        assert!(!is_heavy(&[5000]));
        assert!(!is_heavy(&[5000, 800, 160, 32, 6, 1]));
        assert!(is_heavy(&[5000, 600, 240, 96, 38, 15, 6, 2, 1]));
    }

    #[test]
    fn views_that_fail_only_until_the_timer_is_long_enough_make_no_tail() {
        assert!(!is_heavy(&[0, 0, 10, 3000, 40]));
    }

    #[test]
    fn a_crashed_leader_at_one_depth_makes_no_tail() {
        assert!(!is_heavy(&[2400, 1340, 160, 118, 14, 6, 1]));
    }

    #[test]
    fn a_heavy_tail_shows_behind_many_views_that_fail_once() {
        assert!(is_heavy(&[5000, 4000, 50, 25, 12, 6, 3, 2, 1]));
    }
}
