//! The times of single blocks, of which a run has billions.
//!
//! hdrhistogram holds them, merges them and gives their quantiles. It counts whole numbers, and doubling timers make times
//! that span more than 64 bits. So each *band* of four powers of two has a histogram of its own, in a unit that suits it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::histogram::{Bucket, Histogram, KEPT_BITS, nearest_bucket, rank_of};

/// The powers of two in a band.
const BAND_WIDTH: u64 = 4;

type Counts = hdrhistogram::Histogram<u64>;

/// A band's number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Band(u64);

impl Band {
    fn of(ms: f64) -> Self {
        Self((ms.to_bits() >> 52) / BAND_WIDTH)
    }

    /// The width of its lowest buckets. The band of zero has no other time in it, so any unit will do there.
    fn unit_ms(self) -> f64 {
        f64::from_bits((BAND_WIDTH * self.0).saturating_sub(KEPT_BITS.into()).max(1) << 52)
    }

    fn empty_counts() -> Counts {
        let highest = (1 << (u64::from(KEPT_BITS) + BAND_WIDTH)) - 1;
        // Three digits of precision give buckets of ten bits.
        Counts::new_with_max(highest, 3).expect("the range is valid")
    }
}

/// One time of each of many blocks, to within 0.05%.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct BlockTimes {
    min: f64,
    max: f64,
    bands: BTreeMap<Band, Counts>,
}

/// On disk, only the occupied buckets are kept.
#[derive(Serialize, Deserialize)]
struct Stored {
    min: f64,
    max: f64,
    histogram: Histogram,
}

impl Default for BlockTimes {
    fn default() -> Self {
        Self { min: f64::INFINITY, max: 0.0, bands: BTreeMap::new() }
    }
}

impl BlockTimes {
    /// From times that were counted in buckets, and the least and the greatest of them.
    pub fn of_histogram(histogram: &Histogram, min: f64, max: f64) -> Self {
        let mut times = Self::default();
        for bucket in histogram.buckets() {
            times.record_many(bucket.value, bucket.count);
        }
        if times.bands.is_empty() { times } else { Self { min, max, ..times } }
    }

    /// Adds some times.
    pub fn record(&mut self, times_ms: &[f64]) {
        let band_of = |ms: &f64| Band::of(nearest_bucket(*ms));
        for run in times_ms.chunk_by(|a, b| band_of(a) == band_of(b)) {
            let band = band_of(&run[0]);
            let per_ms = 1.0 / band.unit_ms();
            let counts = self.bands.entry(band).or_insert_with(Band::empty_counts);
            for &ms in run {
                // hdrhistogram rounds down. Rounding first lets it answer 5,000 for 5,000, and not 5,002.
                counts.saturating_record((nearest_bucket(ms) * per_ms) as u64);
                self.min = self.min.min(ms);
                self.max = self.max.max(ms);
            }
        }
    }

    /// Adds one time, so many times over.
    pub fn record_many(&mut self, ms: f64, count: u64) {
        let rounded = nearest_bucket(ms);
        let band = Band::of(rounded);
        let counts = self.bands.entry(band).or_insert_with(Band::empty_counts);
        counts.saturating_record_n((rounded / band.unit_ms()) as u64, count);
        self.min = self.min.min(ms);
        self.max = self.max.max(ms);
    }

    /// Adds the other's times to its own.
    pub fn merge(&mut self, other: &Self) {
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        for (band, others) in &other.bands {
            let own = self.bands.entry(*band).or_insert_with(Band::empty_counts);
            own.add(others).expect("all bands have the same range");
        }
    }

    /// The longest time, exactly.
    pub fn max(&self) -> Option<f64> {
        (!self.bands.is_empty()).then_some(self.max)
    }

    /// The least time that at least this share of the blocks does not exceed.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let mut rank = rank_of(share, self.bands.values().map(|counts| u128::from(counts.len())).sum());
        for (band, counts) in &self.bands {
            if rank <= u128::from(counts.len()) {
                let units = counts.value_at_quantile((rank as f64 - 0.5).max(0.0) / counts.len() as f64);
                return Some((counts.lowest_equivalent(units) as f64 * band.unit_ms()).clamp(self.min, self.max));
            }
            rank -= u128::from(counts.len());
        }
        None
    }

    /// The occupied buckets, in rising order.
    pub fn buckets(&self) -> impl Iterator<Item = Bucket> + '_ {
        self.bands.iter().flat_map(|(band, counts)| {
            counts.iter_recorded().map(move |step| Bucket {
                value: counts.lowest_equivalent(step.value_iterated_to()) as f64 * band.unit_ms(),
                count: step.count_at_value(),
            })
        })
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.bands.values().map(|counts| size_of::<u64>() * counts.distinct_values()).sum()
    }
}

impl From<Stored> for BlockTimes {
    fn from(stored: Stored) -> Self {
        Self::of_histogram(&stored.histogram, stored.min, stored.max)
    }
}

impl From<BlockTimes> for Stored {
    fn from(times: BlockTimes) -> Self {
        Self { min: times.min, max: times.max, histogram: Histogram::of_buckets(times.buckets()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_hold_at_every_scale_however_the_times_are_split() {
        let times: Vec<_> = [0.0, 0.0].into_iter().chain((0..998).map(|step| 1e-9 * 1.1f64.powi(step))).collect();
        let mut merged = BlockTimes::default();
        for part in times.chunks(77).rev() {
            let mut own = BlockTimes::default();
            own.record(part);
            merged.merge(&BlockTimes::from(Stored::from(own)));
        }
        for rank in 1..=1000 {
            let found = merged.quantile(rank as f64 / 1000.0).unwrap();
            assert!((found - times[rank - 1]).abs() <= 5e-4 * found, "{rank}: {found}");
        }
        assert_eq!(merged.max(), times.last().copied());
    }

    #[test]
    fn a_round_number_stays_round() {
        let mut times = BlockTimes::default();
        times.record(&[120.0, 5000.0, 5000.0, 9000.0]);
        assert_eq!(times.quantile(0.5), Some(5000.0));
    }
}
