//! The totals of one metric over some trials. They merge in any order to the same bits.

use serde::{Deserialize, Serialize};

use crate::dyadic::{Dyadic, Sums};
use crate::estimate::Estimate;
use crate::histogram::{Bucket, Histogram};

/// The totals of one quantity that is never negative.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    count: u64,
    min: f64,
    max: f64,
    sums: Sums,
    /// Of the values.
    pub histogram: Histogram,
}

/// What one pass over some values shows.
struct Extent {
    defined: u64,
    zeros: u64,
    /// The least above zero, and the greatest.
    least: f64,
    most: f64,
}

impl Extent {
    fn of(values: &[f64]) -> Self {
        // Each of these takes its own share of the values, so the loop becomes vector code. NaN fails every comparison.
        const SHARES: usize = 4;
        let mut defined = [0; SHARES];
        let mut zeros = [0; SHARES];
        let mut least = [f64::INFINITY; SHARES];
        let mut most = [0.0; SHARES];
        let (whole, rest) = values.as_chunks::<SHARES>();
        let padded_rest = std::array::from_fn(|share| rest.get(share).copied().unwrap_or(f64::NAN));
        for part in [whole, &[padded_rest]] {
            for values in part {
                for (share, &value) in values.iter().enumerate() {
                    defined[share] += u64::from(value < f64::INFINITY);
                    zeros[share] += u64::from(value == 0.0);
                    let above_zero = if value > 0.0 { value } else { f64::INFINITY };
                    least[share] = if above_zero < least[share] { above_zero } else { least[share] };
                    let finite = if value < f64::INFINITY { value } else { 0.0 };
                    most[share] = if finite > most[share] { finite } else { most[share] };
                }
            }
        }
        Self {
            defined: defined.iter().sum(),
            zeros: zeros.iter().sum(),
            least: least.into_iter().fold(f64::INFINITY, f64::min),
            most: most.into_iter().fold(0.0, f64::max),
        }
    }
}

impl Series {
    /// NaN stands for an undefined value, and is left out.
    pub fn of(values: &[f64]) -> Self {
        let Extent { defined: count, zeros, least, most: max } = Extent::of(values);
        if count == 0 {
            return Self::default();
        }
        let min = if zeros > 0 { 0.0 } else { least };
        if min == max {
            let sum = Dyadic::of(max).times(&Dyadic::whole(count));
            let sums = Sums { squares: sum.times(&Dyadic::of(max)), sum };
            return Self { count, min, max, sums, histogram: Histogram::of_buckets([Bucket { value: max, count }]) };
        }
        Self {
            count,
            min,
            max,
            sums: Sums::of(values, least, max),
            histogram: Histogram::new(values, least, max, zeros),
        }
    }

    /// Adds the other's values to its own.
    pub fn merge(&mut self, other: &Self) {
        if other.count == 0 {
            return;
        }
        self.min = if self.count > 0 { self.min.min(other.min) } else { other.min };
        self.max = self.max.max(other.max);
        self.count += other.count;
        self.sums.add(&other.sums);
        self.histogram.merge(&other.histogram);
    }

    /// Keeps a bucket's value among those that were seen.
    pub fn clamp(&self, value: f64) -> f64 {
        value.clamp(self.min, self.max)
    }

    /// Nothing if it has no value.
    pub fn estimate(&self) -> Option<Estimate> {
        let quantile = |share: f64| self.histogram.quantile(share).map(|value| self.clamp(value));
        Some(Estimate {
            trials: self.count,
            q025: quantile(0.025)?,
            median: quantile(0.5)?,
            q975: quantile(0.975)?,
            mean: self.sums.mean(self.count),
            sd: self.sums.deviation(self.count),
            min: self.min,
            max: self.max,
        })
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

    fn assert_any_split_gives_true_totals(values: Vec<f64>, piece: usize) {
        let whole = Series::of(&values);
        let mut merged = Series::default();
        for part in values.chunks(piece).rev() {
            merged.merge(&Series::of(part));
        }
        assert_eq!(whole, merged);

        let mut sorted: Vec<_> = values.into_iter().filter(|value| !value.is_nan()).collect();
        sorted.sort_by(f64::total_cmp);
        let count = sorted.len();
        let estimate = whole.estimate().unwrap();
        assert_eq!((estimate.trials, estimate.min, estimate.max), (count as u64, sorted[0], sorted[count - 1]));
        assert!((estimate.mean * count as f64 / sorted.iter().sum::<f64>() - 1.0).abs() < 1e-12);
        for (found, fortieths) in [(estimate.q025, 1), (estimate.median, 20), (estimate.q975, 39)] {
            assert!((found - sorted[(fortieths * count).div_ceil(40) - 1]).abs() <= 5e-4 * found);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 40,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn values_of_every_size(values in prop::collection::vec(value(), 20..6000), piece in 1..3000usize) {
            assert_any_split_gives_true_totals(values, piece);
        }

        #[test]
        fn values_of_one_size(values in prop::collection::vec(10.0..90.0, 20..6000), piece in 1..3000usize) {
            assert_any_split_gives_true_totals(values, piece);
        }
    }

    #[test]
    fn equal_values_have_their_own_mean_and_no_spread() {
        let estimate = Series::of(&[0.1; 777]).estimate().unwrap();
        assert_eq!((estimate.mean, estimate.sd, estimate.median), (0.1, Some(0.0), 0.1));
    }
}
