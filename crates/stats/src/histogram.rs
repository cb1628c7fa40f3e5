//! Counts in buckets that are a thousandth of their value wide, at any scale.
//!
//! A value's bucket is the nearest float that has only ten bits of fraction. So the bucket is within 0.05% of the value,
//! and small whole numbers are buckets themselves. Only the occupied buckets are held, since a study may have a million
//! of these histograms.

use serde::{Deserialize, Serialize};

/// The bits of fraction that a bucket keeps, and those of a 64-bit float that it drops.
pub const KEPT_BITS: u32 = 10;
const DROPPED_BITS: u32 = 52 - KEPT_BITS;

/// How many values fell nearest to one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bucket {
    /// The bucket's centre.
    pub value: f64,
    /// How many.
    pub count: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Entry {
    /// The top bits of the bucket's value, which rise with it.
    index: u32,
    count: u64,
}

/// The occupied buckets of some values that are not negative, in rising order.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram(Vec<Entry>);

fn index_of(value: f64) -> u32 {
    ((value.to_bits() + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS) as u32
}

fn value_at(index: u32) -> f64 {
    f64::from_bits(u64::from(index) << DROPPED_BITS)
}

/// The centre of the value's bucket.
#[inline]
pub fn nearest_bucket(value: f64) -> f64 {
    value_at(index_of(value))
}

/// How many of so many values lie at or below the quantile at this share.
pub fn rank_of(share: f64, total: u128) -> u128 {
    // The product may be a hair above a whole number that it should equal.
    (share * total as f64 * (1.0 - 1e-15)).ceil() as u128
}

impl Histogram {
    /// From buckets in rising order.
    pub(crate) fn of_buckets(buckets: impl IntoIterator<Item = Bucket>) -> Self {
        Self(buckets.into_iter().map(|bucket| Entry { index: index_of(bucket.value), count: bucket.count }).collect())
    }

    /// Counts the values in `least..=most`, which are above zero, and so many zeros.
    pub(crate) fn new(values: &[f64], least: f64, most: f64, zeros: u64) -> Self {
        let mut entries = Vec::new();
        if zeros > 0 {
            entries.push(Entry { index: 0, count: zeros });
        }
        let first = index_of(least);
        let span = (index_of(most) - first + 1) as usize;
        let indices = values.iter().filter(|value| **value >= least).map(|value| index_of(*value));
        // A counter for each bucket is fastest, unless most of them would stay empty.
        if span <= 8 * values.len() {
            let mut counts = vec![0; span];
            for index in indices {
                counts[(index - first) as usize] += 1;
            }
            let all = counts.into_iter().zip(first..).map(|(count, index)| Entry { index, count });
            entries.extend(all.filter(|entry| entry.count > 0));
        } else {
            let mut indices: Vec<_> = indices.collect();
            indices.sort_unstable();
            entries.extend(indices.chunk_by(u32::eq).map(|run| Entry { index: run[0], count: run.len() as u64 }));
        }
        Self(entries)
    }

    /// The width of the buckets near a value.
    pub fn step_at(value: f64) -> f64 {
        value_at(index_of(value) + 1) - nearest_bucket(value)
    }

    /// Adds the other's counts to its own.
    pub fn merge(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
        // The stable sort finds the two runs and merges them in one pass.
        self.0.sort_by_key(|entry| entry.index);
        self.0.dedup_by(|next, kept| {
            let is_same = next.index == kept.index;
            if is_same {
                kept.count += next.count;
            }
            is_same
        });
    }

    /// The occupied buckets, in rising order.
    pub fn buckets(&self) -> impl ExactSizeIterator<Item = Bucket> + '_ {
        self.0.iter().map(|entry| Bucket { value: value_at(entry.index), count: entry.count })
    }

    /// The least bucket that at least this share of the values does not exceed.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let rank = rank_of(share, self.0.iter().map(|entry| u128::from(entry.count)).sum());
        let mut passed = 0;
        for bucket in self.buckets() {
            passed += u128::from(bucket.count);
            if passed >= rank {
                return Some(bucket.value);
            }
        }
        None
    }
}
