//! Weighted sums of independent estimates: averages over scenarios, and differences between them.

use crate::measure::Measure;
use crate::quantile;

/// Two means are called equal only if the interval rules out a difference of this share of them.
pub const EQUALITY_MARGIN: f64 = 0.05;

/// One scenario's mean, as a part of a [`Contrast`].
#[derive(Debug, Clone, Copy)]
pub struct Term {
    mean: f64,
    /// The variance that each side of its interval stands for. The upper one is infinite if it has no upper end.
    variance_below: f64,
    variance_above: f64,
    trials: f64,
    /// Of a single trial.
    trial_variance: f64,
}

impl Term {
    /// The errors are read back from the interval, which knows of rare events and long tails. Nothing if it is undefined.
    pub fn new(measure: &Measure, confidence: f64) -> Option<Self> {
        let estimate = measure.estimate?;
        let trials = estimate.trials as f64;
        let (low, high) = measure.interval.unwrap_or((f64::NAN, f64::NAN));
        let t = quantile::student((1.0 - confidence) / 2.0, (trials - 1.0).max(1.0));
        Some(Self {
            mean: estimate.mean,
            variance_below: ((estimate.mean - low) / t).powi(2),
            variance_above: ((high - estimate.mean) / t).powi(2),
            trials,
            trial_variance: estimate.sd.unwrap_or(0.0).powi(2),
        })
    }
}

/// A sum of means, each times a weight. Weights that add up to one give an average, and to zero a difference.
#[derive(Debug, Clone, Copy, Default)]
pub struct Contrast {
    /// The sum.
    pub mean: f64,
    /// The variance that each side of its interval stands for. NaN if a scenario has too few trials for an interval.
    variance_below: f64,
    variance_above: f64,
    /// The two sums behind Welch and Satterthwaite's degrees of freedom.
    variance: f64,
    squared_variances: f64,
    /// Of a single trial, summed with the sizes of the weights, and the sum of those sizes.
    trial_variance: f64,
    total_weight: f64,
    /// What the variance would be with one trial per scenario.
    unit_variance: f64,
    /// Its variance by the trials alone, with no allowance for what they may have missed.
    scatter: f64,
    /// The most trials that any of its scenarios has had.
    trials: f64,
    /// The sum of the terms' sizes, beside which rounding errors are judged.
    magnitude: f64,
}

/// What a difference between two means shows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    /// The first is lower.
    Lower,
    /// The first is higher.
    Higher,
    /// Neither can vary, and they are the same.
    Identical,
    /// They differ by less than this share of their size.
    EqualWithin(f64),
    /// So many trials per scenario would tell, if any number can be given.
    Inconclusive(Option<f64>),
}

impl Contrast {
    /// From each term and its weight.
    pub fn of(terms: impl IntoIterator<Item = (f64, Term)>) -> Self {
        let mut sum = Self::default();
        for (weight, term) in terms {
            if weight != 0.0 {
                sum.add(weight, &term);
            }
        }
        // Constants that went through different 32-bit arithmetic are still equal.
        let grain = 1e-6 * sum.magnitude;
        if sum.mean.abs() < grain / 2.0 && sum.variance < (grain / 10.0).powi(2) {
            sum.mean = 0.0;
        }
        sum
    }

    fn add(&mut self, weight: f64, term: &Term) {
        let square = weight * weight;
        let (downward, upward) = if weight > 0.0 {
            (term.variance_below, term.variance_above)
        } else {
            (term.variance_above, term.variance_below)
        };
        self.mean += weight * term.mean;
        self.variance_below += square * downward;
        self.variance_above += square * upward;
        let bounded = if term.variance_above.is_finite() { downward.max(upward) } else { term.variance_below };
        self.variance += square * bounded;
        self.squared_variances += (square * bounded).powi(2) / (term.trials - 1.0).max(1.0);
        self.trial_variance += weight.abs() * term.trial_variance;
        self.total_weight += weight.abs();
        self.unit_variance += square * bounded * term.trials;
        self.scatter += square * term.trial_variance / term.trials;
        self.trials = self.trials.max(term.trials);
        self.magnitude += (weight * term.mean).abs();
    }

    /// Nothing if any scenario has too few trials for an interval.
    pub fn se(&self) -> Option<f64> {
        (!self.variance.is_nan()).then(|| self.variance.sqrt())
    }

    fn freedom(&self) -> f64 {
        if self.squared_variances > 0.0 { self.variance.powi(2) / self.squared_variances } else { f64::INFINITY }
    }

    /// An end is infinite if a mean that pulls that way has no upper end.
    pub fn interval(&self, confidence: f64) -> Option<(f64, f64)> {
        self.se()?;
        let t = quantile::student((1.0 - confidence) / 2.0, self.freedom());
        Some((self.mean - t * self.variance_below.sqrt(), self.mean + t * self.variance_above.sqrt()))
    }

    /// Whether any of its means has no upper end.
    pub fn is_open_ended(&self) -> bool {
        self.variance_below == f64::INFINITY || self.variance_above == f64::INFINITY
    }

    /// Of Welch's test that it is zero.
    pub fn p_value(&self) -> Option<f64> {
        self.se()?;
        if self.mean == 0.0 {
            return Some(1.0);
        }
        let toward_zero = if self.mean > 0.0 { self.variance_below } else { self.variance_above };
        Some(quantile::two_sided(self.mean / toward_zero.sqrt(), self.freedom()))
    }

    /// Its size in standard deviations of a single trial: Cohen's d, for a difference.
    pub fn effect_size(&self) -> Option<f64> {
        let size = self.mean / (self.trial_variance / self.total_weight).sqrt();
        (size.is_finite() && !self.is_open_ended()).then_some(size)
    }

    /// The trials per scenario at which a test of this level finds a difference of this size four times in five.
    pub fn trials_to_see(&self, size: f64, confidence: f64) -> Option<f64> {
        let errors = quantile::normal((1.0 - confidence) / 2.0) + quantile::normal(0.2);
        let trials = (self.unit_variance * (errors / size).powi(2)).ceil();
        (trials.is_finite() && !self.is_open_ended()).then(|| trials.max(2.0))
    }

    /// What this difference shows between two means of about the size `level`, once a test has or has not found it.
    pub fn verdict(&self, is_significant: bool, level: f64, confidence: f64) -> Verdict {
        if is_significant {
            return if self.mean < 0.0 { Verdict::Lower } else { Verdict::Higher };
        }
        let Some((low, high)) = self.interval(confidence) else { return Verdict::Inconclusive(None) };
        let largest = low.abs().max(high.abs());
        let margin = EQUALITY_MARGIN * level;
        if largest == 0.0 {
            return Verdict::Identical;
        }
        if largest <= margin {
            return Verdict::EqualWithin(largest / level);
        }
        // With enough trials to see the margin, a difference is found or ruled out. One that already stands clear of the
        // trials' own scatter needs only enough to see itself.
        let stands_clear = self.mean.abs() > 2.0 * self.scatter.sqrt();
        let size = if stands_clear { self.mean.abs().max(margin) } else { margin };
        Verdict::Inconclusive(self.trials_to_see(size, confidence).map(|trials| trials.max(2.0 * self.trials)))
    }
}

/// Holm's adjustment, which holds the chance of any false finding among them all.
pub fn holm(p_values: &[Option<f64>]) -> Vec<Option<f64>> {
    let mut order: Vec<_> = p_values.iter().enumerate().filter_map(|(place, p)| Some((place, (*p)?))).collect();
    order.sort_by(|a, b| a.1.total_cmp(&b.1));
    let mut adjusted = vec![None; p_values.len()];
    let mut highest = 0.0f64;
    for (step, (place, p)) in order.iter().enumerate() {
        highest = highest.max((order.len() - step) as f64 * p).min(1.0);
        adjusted[*place] = Some(highest);
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Series, Support};

    fn measure(values: &[f64]) -> Measure {
        let estimate = Series::of(values).estimate().unwrap();
        Measure { estimate: Some(estimate), interval: estimate.interval(0.95, Support::default()), exact: None }
    }

    fn difference(first: &Measure, second: &Measure) -> Contrast {
        Contrast::of([(1.0, Term::new(first, 0.95).unwrap()), (-1.0, Term::new(second, 0.95).unwrap())])
    }

    #[test]
    fn holm_steps_down_and_never_falls() {
        let adjusted = holm(&[Some(0.04), None, Some(0.01), Some(0.03), Some(0.5)]);
        assert_eq!(adjusted, [Some(0.09), None, Some(0.04), Some(0.09), Some(0.5)]);
    }

    /// Figures from SciPy's `ttest_ind` with `equal_var=False`.
    #[test]
    fn two_samples_give_welchs_test() {
        let found =
            difference(&measure(&[19.8, 20.4, 19.6, 17.8, 18.5, 18.9]), &measure(&[28.2, 26.6, 20.1, 23.3, 25.2]));
        let (low, high) = found.interval(0.95).unwrap();
        assert!((found.p_value().unwrap() - 0.014757644).abs() < 1e-8);
        assert!((low + 9.3446851).abs() < 1e-6 && (high + 1.6819815).abs() < 1e-6);
    }

    #[test]
    fn equal_needs_a_margin_that_is_small_beside_the_means() {
        let verdict = |level: f64| {
            let values = [level - 1.0, level, level + 1.0, level + 0.5];
            difference(&measure(&values), &measure(&values)).verdict(false, level, 0.95)
        };
        assert!(matches!(verdict(100.0), Verdict::EqualWithin(share) if share < 0.02));
        assert!(matches!(verdict(2.0), Verdict::Inconclusive(Some(trials)) if trials > 1000.0));
    }

    #[test]
    fn a_mean_without_an_upper_end_can_be_found_higher_and_never_lower() {
        let open = Measure { interval: Some((9.0, f64::INFINITY)), ..measure(&[9.9, 10.0, 10.1]) };
        assert!(difference(&open, &measure(&[0.9, 1.0, 1.1])).p_value().unwrap() < 0.01);
        let against_higher = difference(&open, &measure(&[99.9, 100.0, 100.1]));
        assert_eq!(against_higher.p_value(), Some(1.0));
        assert_eq!(against_higher.verdict(false, 55.0, 0.95), Verdict::Inconclusive(None));
    }
}
