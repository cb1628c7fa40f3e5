//! All that is kept of finished trials. Totals merge in any order to the same bits.

use hustings_model::Block;
use serde::{Deserialize, Serialize};

use crate::dyadic::Dyadic;
use crate::{Estimate, Histogram};

/// The totals of one quantity that is never negative.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    count: u64,
    min: f64,
    max: f64,
    sum: Dyadic,
    squares: Dyadic,
    pub histogram: Histogram,
}

impl Series {
    /// NaN stands for an undefined value, and is left out.
    pub fn of(values: &[f64]) -> Self {
        // The bits of such floats are in the order of their values, with NaN after infinity, and compare faster.
        let (mut count, mut zeros, mut least, mut most) = (0, 0, u64::MAX, 0);
        for bits in values.iter().map(|value| value.to_bits()) {
            let defined = bits < f64::INFINITY.to_bits();
            count += u64::from(defined);
            zeros += u64::from(bits == 0);
            least = least.min(bits.wrapping_sub(1));
            most = most.max(if defined { bits } else { 0 });
        }
        if count == 0 {
            return Self::default();
        }
        let (least, max) = (f64::from_bits(least.wrapping_add(1)), f64::from_bits(most));
        let min = if zeros > 0 { 0.0 } else { least };
        if min == max {
            let value = Dyadic::of(max);
            let sum = value.times(&Dyadic::new(count, 0));
            return Self {
                count,
                min,
                max,
                squares: sum.times(&value),
                sum,
                histogram: Histogram::constant(max, count),
            };
        }
        let (sum, squares) = Dyadic::sums(values, least, max);
        Self { count, min, max, sum, squares, histogram: Histogram::new(values, least, max, zeros) }
    }

    pub fn merge(&mut self, other: &Self) {
        if other.count > 0 {
            self.min = if self.count > 0 { self.min.min(other.min) } else { other.min };
            self.max = self.max.max(other.max);
            self.count += other.count;
            self.sum += &other.sum;
            self.squares += &other.squares;
            self.histogram.merge(&other.histogram);
        }
    }

    pub fn quantile(&self, share: f64) -> Option<f64> {
        self.histogram.quantile(share).map(|value| self.clamp(value))
    }

    /// Keeps a bucket's value among those that were seen.
    pub fn clamp(&self, value: f64) -> f64 {
        value.clamp(self.min, self.max)
    }

    pub fn estimate(&self) -> Option<Estimate> {
        let (mean, sd) = moments(self.count, &self.sum, &self.squares)?;
        let [q025, median, q975] = [0.025, 0.5, 0.975].map(|share| self.quantile(share).unwrap_or(mean));
        Some(Estimate { trials: self.count, mean, sd, min: self.min, q025, median, q975, max: self.max })
    }
}

fn moments(count: u64, sum: &Dyadic, squares: &Dyadic) -> Option<(f64, Option<f64>)> {
    let trials = u128::from(count);
    let spread = || squares.times(&Dyadic::new(count, 0)).distance(&sum.times(sum)).over(trials * (trials - 1)).sqrt();
    (count > 0).then(|| (sum.over(trials), (count > 1).then(spread)))
}

/// The totals of some trials of one scenario.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub trials: u64,
    /// In the order of the scenario's metrics.
    pub metrics: Vec<Series>,
    /// By node: the rounds that it led in each trial, summed, and their squares.
    pub wins: Vec<(u128, u128)>,
    /// Under a protocol: `commit_ms` and `block_ms`, block by block.
    pub blocks: [Series; 2],
}

impl Totals {
    pub fn of(block: &Block) -> Self {
        let metrics = block.columns.iter().map(|column| Series::of(column)).collect();
        Self { trials: block.trials() as u64, metrics, wins: block.wins.clone(), blocks: Default::default() }
    }

    pub fn merge(&mut self, other: &Self) {
        self.trials += other.trials;
        self.metrics.resize(self.metrics.len().max(other.metrics.len()), Series::default());
        self.wins.resize(self.wins.len().max(other.wins.len()), (0, 0));
        let series = self.metrics.iter_mut().zip(&other.metrics).chain(self.blocks.iter_mut().zip(&other.blocks));
        series.for_each(|(own, others)| own.merge(others));
        self.wins.iter_mut().zip(&other.wins).for_each(|(own, others)| *own = (own.0 + others.0, own.1 + others.1));
    }

    /// The rounds that a node led per trial. Only its mean and deviation are kept, and the rest follows from them.
    pub fn wins_of(&self, node: usize) -> Option<Estimate> {
        let (sum, squares) = *self.wins.get(node)?;
        let (mean, sd) = match squares.checked_mul(self.trials.into()) {
            Some(scaled) if self.trials > 1 => {
                let trials = self.trials as f64;
                (sum as f64 / trials, Some(((scaled - sum * sum) as f64 / (trials * (trials - 1.0))).sqrt()))
            }
            _ => moments(self.trials, &Dyadic::new(sum, 0), &Dyadic::new(squares, 0))?,
        };
        if sd == Some(0.0) || self.trials == 1 {
            return Some(Estimate {
                trials: self.trials,
                mean,
                sd,
                min: mean,
                q025: mean,
                median: mean,
                q975: mean,
                max: mean,
            });
        }
        let median = if mean < 0.5 { 0.0 } else { mean };
        // A trial's wins, weighted by themselves, stand in for the most. They must not pass for the median.
        let max = (squares as f64 / sum as f64).max(1.01 * median);
        Some(Estimate { trials: self.trials, mean, sd, min: 0.0, q025: 0.0, median, q975: max, max })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn value() -> impl Strategy<Value = f64> {
        prop_oneof![Just(0.0), Just(f64::NAN), 0.0..100.0, (-60.0..20.0f64).prop_map(|power| 10f64.powf(power))]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_split_gives_the_same_totals_and_true_quantiles(values in prop::collection::vec(value(), 20..6000), piece in 1..3000usize) {
            let (whole, mut merged) = (Series::of(&values), Series::default());
            values.chunks(piece).rev().for_each(|values| merged.merge(&Series::of(values)));
            prop_assert_eq!(&whole, &merged);
            let mut sorted: Vec<_> = values.into_iter().filter(|value| !value.is_nan()).collect();
            sorted.sort_by(f64::total_cmp);
            let (estimate, count) = (whole.estimate().unwrap(), sorted.len());
            prop_assert_eq!((estimate.trials, estimate.min, estimate.max), (count as u64, sorted[0], sorted[count - 1]));
            prop_assert!((estimate.mean * count as f64 / sorted.iter().sum::<f64>() - 1.0).abs() < 1e-12);
            for (found, rank) in [(estimate.q025, count.div_ceil(40)), (estimate.median, count.div_ceil(2)), (estimate.q975, (39 * count).div_ceil(40))] {
                prop_assert!((found - sorted[rank - 1]).abs() <= 5e-4 * found);
            }
        }
    }

    #[test]
    fn a_million_million_trials_keep_their_mean_and_deviation() {
        for (low, high) in [(1e-7, 3e-7), (1e17, 1e17 + 64.0)] {
            let wins = vec![(2_000_000_000 - 2, 1_000_000_000u128.pow(2) + 999_999_998u128.pow(2))];
            let mut totals =
                Totals { trials: 2, metrics: vec![Series::of(&[low, high])], wins, blocks: Default::default() };
            (0..39).for_each(|_| totals.merge(&totals.clone()));
            let (estimate, wins) = (totals.metrics[0].estimate().unwrap(), totals.wins_of(0).unwrap());
            assert_eq!((estimate.trials, estimate.mean, wins.mean), (1 << 40, (low + high) / 2.0, 999_999_999.0));
            assert!(
                (estimate.sd.unwrap() / ((high - low) / 2.0) - 1.0).abs() < 1e-11
                    && (wins.sd.unwrap() - 1.0).abs() < 1e-11
            );
        }
    }

    #[test]
    fn equal_values_have_their_own_mean_and_no_spread() {
        let estimate = Series::of(&[0.1; 777]).estimate().unwrap();
        assert_eq!((estimate.mean, estimate.sd, estimate.median), (0.1, Some(0.0), 0.1));
    }
}
