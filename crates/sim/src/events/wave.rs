//! Something that reaches each node at a time of its own. Only the next of those times has to be in the queue.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i64x8};
use hustings_simd::{SimdLevel, dispatch};

/// The times in a vector.
pub const WIDTH: usize = 8;
/// Up to so many times are put in order by comparing all pairs, which has no branch to mispredict.
const MOST_RANKED: usize = 128;

/// The length of a row that holds so many times in whole vectors.
pub fn padded(count: usize) -> usize {
    count.next_multiple_of(WIDTH)
}

#[derive(Default)]
pub struct Wave {
    /// By node, in whole vectors. Infinity stands for never.
    pub times_ms: Vec<f64>,
    /// The nodes, earliest first, and the place of the next one.
    order: Vec<u16>,
    next: usize,
}

impl Wave {
    /// Puts the first `count` times in order, and starts from the earliest. Of equal times, the lower node's is first.
    pub fn sort(&mut self, count: usize, level: SimdLevel) {
        self.next = 0;
        self.order.resize(count, 0);
        let Self { times_ms, order, .. } = self;
        if count == 1 {
            order[0] = 0;
        } else if count <= MOST_RANKED {
            dispatch!(level, simd => rank(simd, times_ms, order));
        } else {
            let key = |node: usize| u128::from(times_ms[node].to_bits()) << 64 | node as u128;
            let mut keys: Vec<_> = (0..count).map(key).collect();
            keys.sort_unstable();
            for (place, key) in order.iter_mut().zip(keys) {
                *place = key as u16;
            }
        }
    }

    /// Skips whatever is left.
    pub fn end(&mut self) {
        self.next = self.order.len();
    }

    /// The next node and its time.
    #[inline]
    pub fn head(&self) -> Option<(usize, f64)> {
        let node = usize::from(*self.order.get(self.next)?);
        let time_ms = self.times_ms[node];
        (time_ms < f64::INFINITY).then_some((node, time_ms))
    }

    #[inline]
    pub fn advance(&mut self) {
        self.next += 1;
    }
}

/// A node's place is the count of those before it. Times are not negative, so their bits are in the same order.
#[inline(always)]
fn rank<S: Simd>(simd: S, times_ms: &[f64], order: &mut [u16]) {
    let count = order.len();
    for (vector, first) in times_ms[..padded(count)].as_chunks::<WIDTH>().0.iter().zip((0..).step_by(WIDTH)) {
        let keys: i64x8<S> = f64x8::simd_from(simd, *vector).bitcast();
        let nodes = i64x8::simd_from(simd, [0, 1, 2, 3, 4, 5, 6, 7]) + first as i64;
        let mut places = i64x8::splat(simd, 0);
        for (other, time_ms) in times_ms[..count].iter().enumerate() {
            let bounds = nodes.simd_gt(other as i64).select(keys + 1, keys);
            places = bounds.simd_gt(time_ms.to_bits() as i64).select(places + 1, places);
        }
        for (node, place) in (first..count).zip(places.to_array()) {
            order[place as usize] = node as u16;
        }
    }
}
