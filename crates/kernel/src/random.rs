//! A xoshiro128++ generator in each lane, and the exact discrete draws made from it.

use fearless_simd::prelude::*;
use fearless_simd::u32x16;
use hustings_model::engine::{Job, Streams};

use crate::lanes::{Ints, LANES, Mask, groups, ints};

#[derive(Clone, Copy)]
pub struct Rng<S: Simd>([u32x16<S>; 4]);

impl<S: Simd> Rng<S> {
    #[inline(always)]
    pub fn new(simd: S, streams: Streams, first_trial: u64) -> Self {
        let mut state = [[0; LANES]; 4];
        for (lane, trial) in (0..LANES).zip(first_trial..) {
            let [low, high] = streams.of_trial(trial);
            (state[0][lane], state[1][lane]) = (low as u32, (low >> 32) as u32);
            (state[2][lane], state[3][lane]) = (high as u32, (high >> 32) as u32);
        }
        let [a, b, c, d] = state;
        Self([a.simd_into(simd), b.simd_into(simd), c.simd_into(simd), d.simd_into(simd)])
    }

    /// Thirty-two random bits. They are signed because every level compares signed numbers in one step.
    #[inline(always)]
    pub fn next(&mut self) -> Ints<S> {
        let [a, b, c, d] = self.0;
        let word = rotate(a + d, 7) + a;
        let (c, d) = (c ^ a, d ^ b);
        self.0 = [a ^ d, b ^ c, c ^ (b << 9), rotate(d, 11)];
        word.bitcast()
    }

    /// A whole number below each lane's bound, by Lemire's method. A bound of 0 gives 0.
    #[inline(always)]
    pub fn below(&mut self, bound: Ints<S>) -> Ints<S> {
        let (mut drawn, mut rest) = scale(self.next(), bound);
        let limit: u32x16<S> = bound.bitcast();
        while rest.simd_lt(limit).any_true() {
            let biased =
                rest.simd_lt(u32x16::from_fn(bound.simd, |lane| limit[lane].wrapping_neg() % limit[lane].max(1)));
            if !biased.any_true() {
                break;
            }
            let again = scale(self.next(), bound);
            (drawn, rest) = (biased.select(again.0, drawn), biased.select(again.1, rest));
        }
        drawn
    }

    /// The same from sixteen bits that are to spare, which nearly always do for a small bound.
    #[inline(always)]
    pub fn below_from_short(&mut self, short: Ints<S>, bound: i32) -> Ints<S> {
        let scaled = short * bound;
        let (drawn, biased) = ((scaled >> 16) & 0xffff, (scaled & 0xffff).simd_lt(0x10000 % bound));
        if biased.any_true() { biased.select(self.below(ints(short.simd, bound)), drawn) } else { drawn }
    }

    /// Whether events happen, given each lane's [`Chance`] digit by digit. Later digits are seldom needed.
    #[inline(always)]
    pub fn happens(&mut self, digits: impl Fn(usize) -> Ints<S>) -> Mask<S> {
        let (word, digit) = (self.next(), digits(0));
        let (mut below, mut level) = (word.simd_lt(digit), word.simd_eq(digit));
        let mut place = 1;
        while level.any_true() && place < 4 {
            let (word, digit) = (self.next(), digits(place));
            below |= level & word.simd_lt(digit);
            level &= word.simd_eq(digit);
            place += 1;
        }
        below
    }
}

#[inline(always)]
fn rotate<S: Simd>(words: u32x16<S>, bits: u32) -> u32x16<S> {
    (words << bits) | (words >> (32 - bits))
}

/// The high and low halves of `word × bound`, both read as unsigned.
#[inline(always)]
pub fn scale<S: Simd>(word: Ints<S>, bound: Ints<S>) -> (Ints<S>, u32x16<S>) {
    let (words, bounds) = (word.to_array(), bound.to_array());
    let mut high = [0; LANES];
    for lane in 0..LANES {
        high[lane] = ((u64::from(words[lane] as u32) * u64::from(bounds[lane] as u32)) >> 32) as i32;
    }
    (high.simd_into(word.simd), (word * bound).bitcast())
}

/// A probability in four digits of 32 bits, so that one near 0 or 1 is not rounded away.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Chance(pub [i32; 4]);

impl Chance {
    pub const CERTAIN: Self = Self([i32::MAX; 4]);

    /// From a probability and its complement. The smaller is the more exact.
    pub fn new(chance: f64, complement: f64) -> Self {
        let fixed = |chance: f64| (chance * u128::MAX as f64) as u128;
        let bits = if chance < complement { fixed(chance) } else { !fixed(complement) };
        Self([96, 64, 32, 0].map(|shift| (bits >> shift) as i32 ^ i32::MIN))
    }

    pub fn of(chance: f64) -> Self {
        Self::new(chance, 1.0 - chance)
    }
}

#[inline(always)]
pub fn draw_only<S: Simd>(simd: S, job: &Job, words: u64) -> i32 {
    let mut mixed = ints(simd, 0);
    for (first, _) in groups(&job.trials) {
        let mut rng = Rng::new(simd, job.streams, first);
        for _ in 0..words {
            mixed ^= rng.next();
        }
    }
    mixed.reduce_sum()
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use rand::{Rng as _, SeedableRng};
    use rand_xoshiro::Xoshiro128PlusPlus;

    use super::*;
    use crate::SimdLevel;

    #[test]
    fn each_lane_is_the_stream_of_rand_xoshiro() {
        let (streams, first) = (Streams::new(7, hustings_model::ScenarioId(11)), (1 << 40) + 16);
        for level in SimdLevel::available() {
            let words: Vec<_> = dispatch!(level.0, simd => {
                let mut rng = Rng::new(simd, streams, first);
                (0..1000).map(|_| rng.next().to_array()).collect()
            });
            for lane in 0..LANES {
                let [low, high] = streams.of_trial(first + lane as u64).map(u128::from);
                let mut expected = Xoshiro128PlusPlus::from_seed((high << 64 | low).to_le_bytes());
                assert!(words.iter().all(|word| word[lane] as u32 == expected.next_u32()), "{level:?}, lane {lane}");
            }
        }
    }

    /// Without the rejection step, a third of the values below 3 × 2^29 would have a quarter of the draws.
    #[test]
    fn bounded_draws_have_no_bias() {
        let mut counts = [0.0f64; 3];
        dispatch!(SimdLevel::default().0, simd => {
            let mut rng = Rng::new(simd, Streams::new(1, hustings_model::ScenarioId(1)), 0);
            (0..3000).flat_map(|_| rng.below(ints(simd, 3 << 29)).to_array()).for_each(|value| counts[value as usize % 3] += 1.0);
        });
        let error = (48_000.0f64 * 2.0 / 9.0).sqrt();
        assert!(counts.iter().all(|count| (count - 16_000.0).abs() < 4.0 * error), "{counts:?}");
    }

    #[test]
    fn a_tied_digit_is_settled_by_the_next() {
        dispatch!(SimdLevel::default().0, simd => {
            let mut rng = Rng::new(simd, Streams::new(1, hustings_model::ScenarioId(1)), 0);
            let mut copy = rng;
            let (first, second) = (copy.next(), copy.next());
            let found = rng.happens(|place| if place == 0 { first } else { ints(simd, 0) });
            assert_eq!(found.to_bitmask(), second.simd_lt(0).to_bitmask());
        });
        assert_eq!(Chance::of(0.5f64.powi(64)).0, [i32::MIN, i32::MIN + 1, i32::MIN, i32::MIN]);
        assert_eq!(Chance::of(1.0), Chance::CERTAIN);
    }
}
