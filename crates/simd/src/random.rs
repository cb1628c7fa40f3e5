//! Random *words* of 32 bits in each lane, and the exact discrete draws made from them.
//!
//! Words are signed, because every level compares signed numbers in one step.

use fearless_simd::prelude::*;
use fearless_simd::{u8x64, u16x32, u32x16};
use fearless_simd_macros::simd;
use hustings_model::engine::Streams;

use crate::lanes::{Ints, LANES, Mask, Pairs, ints, pair};
use crate::stock::Stock;

/// The generators in each lane. One alone would leave the processor waiting for each of its steps.
const GENERATORS: usize = 4;
/// The 32-bit digits of a [`Chance`].
pub const DIGITS: usize = 4;

/// A vector that a word in each lane fills: [`Ints`] or [`Pairs`].
pub trait Word<S: Simd>: Bytes<Bytes = u8x64<S>> + Copy {}

impl<S: Simd> Word<S> for Ints<S> {}
impl<S: Simd> Word<S> for Pairs<S> {}

/// A xoshiro128++ generator in each lane.
#[derive(Clone, Copy)]
struct Xoshiro<S: Simd>([u32x16<S>; 4]);

impl<S: Simd> Xoshiro<S> {
    /// From 128 bits for each lane.
    #[inline(always)]
    fn new(simd: S, seed_of: impl Fn(u64) -> [u64; 2]) -> Self {
        let mut state = [[0; LANES]; 4];
        for (lane, number) in (0..LANES).zip(0..) {
            let [low, high] = seed_of(number);
            state[0][lane] = low as u32;
            state[1][lane] = (low >> 32) as u32;
            state[2][lane] = high as u32;
            state[3][lane] = (high >> 32) as u32;
        }
        let [a, b, c, d] = state;
        Self([a.simd_into(simd), b.simd_into(simd), c.simd_into(simd), d.simd_into(simd)])
    }

    #[inline(always)]
    fn next<W: Word<S>>(&mut self) -> W {
        let [a, b, c, d] = self.0;
        let word = rotate(a + d, 7) + a;
        self.0 = [a ^ d ^ b, b ^ c ^ a, c ^ a ^ (b << 9), rotate(d ^ b, 11)];
        word.bitcast()
    }
}

#[inline(always)]
fn rotate<S: Simd>(words: u32x16<S>, bits: u32) -> u32x16<S> {
    (words << bits) | (words >> (32 - bits))
}

/// Fills the slots from the generators in turn.
#[simd]
fn generate<S: Simd, W: Word<S>>(_: S, generators: &mut [Xoshiro<S>; GENERATORS], slots: &mut [W]) {
    let (turns, rest) = slots.as_chunks_mut::<GENERATORS>();
    // Copies stay in registers. AVX-512 has enough for all four generators, and other levels for one at a time.
    if S::i32s::LEN == LANES {
        let [mut first, mut second, mut third, mut fourth] = *generators;
        for turn in turns {
            *turn = [first.next(), second.next(), third.next(), fourth.next()];
        }
        *generators = [first, second, third, fourth];
    } else {
        for (place, generator) in generators.iter_mut().enumerate() {
            let mut copy = *generator;
            for turn in &mut *turns {
                turn[place] = copy.next();
            }
            *generator = copy;
        }
    }
    for (slot, generator) in rest.iter_mut().zip(generators) {
        *slot = generator.next();
    }
}

/// The randomness of sixteen trials, one in each lane.
pub struct Rng<S: Simd> {
    simd: S,
    generators: [Xoshiro<S>; GENERATORS],
    /// For words that are wanted one at a time.
    words: Stock<Ints<S>>,
}

impl<S: Simd> Rng<S> {
    /// Lane 0 has this trial, and the other lanes those that follow.
    #[inline(always)]
    pub fn new(simd: S, streams: Streams, first_trial: u64) -> Self {
        let blank = Xoshiro([u32x16::splat(simd, 0); 4]);
        let mut rng = Self { simd, generators: [blank; GENERATORS], words: Stock::new(ints(simd, 0), 1) };
        rng.restart(simd, streams, first_trial);
        rng
    }

    /// The same as a new one, in the memory that it has.
    #[simd]
    pub fn restart(&mut self, simd: S, streams: Streams, first_trial: u64) {
        for (generator, place) in self.generators.iter_mut().zip(0..) {
            *generator = Xoshiro::new(
                simd,
                #[inline(always)]
                |lane| streams.seed((first_trial + lane) * GENERATORS as u64 + place),
            );
        }
        self.words.clear();
    }

    /// Puts a fresh word in every slot.
    #[inline(always)]
    pub fn fill<W: Word<S>>(&mut self, slots: &mut [W]) {
        generate(self.simd, &mut self.generators, slots);
    }

    /// A fresh word.
    #[inline(always)]
    pub fn word(&mut self) -> Ints<S> {
        self.words.take(1, |slots| generate(self.simd, &mut self.generators, slots))[0]
    }

    /// A whole number below each lane's bound. A bound of 0 gives 0.
    ///
    /// This is Lemire's method: the high half of `word × bound`, drawn again for the few words that would bias it.
    #[inline(always)]
    pub fn below(&mut self, bound: Ints<S>) -> Ints<S> {
        let word = self.word();
        self.scaled_below(word, bound)
    }

    /// Puts such a number in every slot.
    #[inline(always)]
    pub fn fill_below(&mut self, bound: Ints<S>, slots: &mut [Ints<S>]) {
        self.fill(slots);
        for slot in slots {
            *slot = self.scaled_below(*slot, bound);
        }
    }

    #[inline(always)]
    fn scaled_below(&mut self, word: Ints<S>, bound: Ints<S>) -> Ints<S> {
        let low_half: u32x16<S> = (word * bound).bitcast();
        if low_half.simd_lt(bound.cast_unsigned()).any_true() {
            return self.below_without_bias(word, bound);
        }
        high_half(word, bound)
    }

    #[cold]
    #[simd]
    fn below_without_bias(&mut self, first_word: Ints<S>, bound: Ints<S>) -> Ints<S> {
        let bounds = bound.cast_unsigned();
        let surplus = u32x16::from_fn(self.simd, |lane| bounds[lane].wrapping_neg() % bounds[lane].max(1));
        let mut word = first_word;
        loop {
            let is_biased = (word * bound).cast_unsigned().simd_lt(surplus);
            if !is_biased.any_true() {
                return high_half(word, bound);
            }
            word = is_biased.select(self.word(), word);
        }
    }

    /// Two such numbers in each lane, from the two halves of one word.
    #[inline(always)]
    pub fn pairs_below(&mut self, bound: ShortBound) -> Pairs<S> {
        let mut halves: u16x32<S> = self.word().bitcast();
        loop {
            let is_biased = (halves * bound.bound).simd_lt(bound.surplus);
            if !is_biased.any_true() {
                break;
            }
            halves = is_biased.select(self.word().bitcast(), halves);
        }
        let both: Ints<S> = halves.bitcast();
        let first = (both & 0xffff) * i32::from(bound.bound);
        let second = ((both >> 16) & 0xffff) * i32::from(bound.bound);
        pair(first >> 16, second >> 16)
    }

    /// The lanes in which an event happens. `digit` gives each lane's [`Chance`], place by place.
    ///
    /// It happens if a uniform draw is below the chance. `word` is that draw's first digit, and a later one is drawn only
    /// if all before it are tied.
    #[inline(always)]
    pub fn happens(&mut self, word: Ints<S>, digit: impl Fn(usize) -> Ints<S>) -> Mask<S> {
        let is_below = word.simd_lt(digit(0));
        let is_tied = word.simd_eq(digit(0));
        if is_tied.any_true() {
            return is_below | self.happens_by_later_digits(self.simd, is_tied, &[digit(1), digit(2), digit(3)]);
        }
        is_below
    }

    #[cold]
    #[simd]
    fn happens_by_later_digits(&mut self, simd: S, lanes: Mask<S>, digits: &[Ints<S>; DIGITS - 1]) -> Mask<S> {
        let mut is_tied = lanes;
        let mut is_below = Mask::splat(simd, false);
        for digit in digits {
            let word = self.word();
            is_below |= is_tied & word.simd_lt(*digit);
            is_tied &= word.simd_eq(*digit);
        }
        is_below
    }
}

/// The high half of `word × bound`, both read as unsigned.
#[inline(always)]
pub fn high_half<S: Simd>(word: Ints<S>, bound: Ints<S>) -> Ints<S> {
    let words = word.to_array();
    let bounds = bound.to_array();
    let mut high = [0; LANES];
    for lane in 0..LANES {
        high[lane] = ((u64::from(words[lane] as u32) * u64::from(bounds[lane] as u32)) >> 32) as i32;
    }
    high.simd_into(word.simd)
}

/// A bound for [`Rng::pairs_below`].
#[derive(Debug, Clone, Copy)]
pub struct ShortBound {
    bound: u16,
    /// The 16-bit draws that are left over, once each number below the bound has an equal share.
    surplus: u16,
}

impl ShortBound {
    /// It is from 1 to 32,767.
    pub fn new(bound: usize) -> Self {
        Self { bound: bound as u16, surplus: ((1 << 16) % bound) as u16 }
    }
}

/// A probability in 128 bits, so that one near 0 or 1 is not rounded away. Its digits are signed, as words are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Chance(pub [i32; DIGITS]);

impl Chance {
    /// A probability of 1.
    pub const CERTAIN: Self = Self([i32::MAX; DIGITS]);

    /// From a probability and its complement. The smaller is the more exact.
    pub fn new(chance: f64, complement: f64) -> Self {
        let fixed_point = |chance: f64| (chance * u128::MAX as f64) as u128;
        let bits = if chance < complement { fixed_point(chance) } else { !fixed_point(complement) };
        Self([96, 64, 32, 0].map(|shift| (bits >> shift) as i32 ^ i32::MIN))
    }

    /// From a probability that is not close to 1.
    pub fn of(chance: f64) -> Self {
        Self::new(chance, 1.0 - chance)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use hustings_model::ScenarioId;
    use rand::{Rng as _, SeedableRng};
    use rand_xoshiro::Xoshiro128PlusPlus;

    use super::*;
    use crate::{SimdLevel, dispatch};

    pub fn seeded<S: Simd>(simd: S, seed: u64) -> Rng<S> {
        Rng::new(simd, Streams::new(seed, ScenarioId(0)), 0)
    }

    #[test]
    fn each_generator_is_a_stream_of_rand_xoshiro() {
        let streams = Streams::new(7, ScenarioId(11));
        let first_trial = (1 << 40) + 16;
        for level in SimdLevel::available() {
            let words: Vec<_> = dispatch!(level, simd => {
                let mut slots = vec![ints(simd, 0); 1003];
                let mut rng = Rng::new(simd, streams, first_trial);
                rng.fill(&mut slots[..400]);
                rng.fill(&mut slots[400..]);
                slots.iter().map(|slot| slot.to_array()).collect()
            });
            for lane in 0..LANES {
                for place in 0..GENERATORS {
                    let [low, high] = streams.seed(4 * (first_trial + lane as u64) + place as u64).map(u128::from);
                    let mut expected = Xoshiro128PlusPlus::from_seed((high << 64 | low).to_le_bytes());
                    let mut found = words[place..].iter().step_by(GENERATORS);
                    assert!(found.all(|word| word[lane] as u32 == expected.next_u32()), "{level:?}, lane {lane}");
                }
            }
        }
    }

    /// Without the second draws, one remainder on division by three would come up less often than the others.
    #[test]
    fn bounded_draws_have_no_bias() {
        let mut counts = [[0.0f64; 3]; 2];
        dispatch!(SimdLevel::default(), simd => {
            let mut rng = seeded(simd, 1);
            for _ in 0..1500 {
                for value in [rng.below(ints(simd, 3 << 29)), rng.below(ints(simd, 3 << 29))].iter().flat_map(|draw| draw.to_array()) {
                    counts[0][value as usize % 3] += 1.0;
                }
                for value in rng.pairs_below(ShortBound::new(3 << 13)).to_array() {
                    counts[1][value as usize % 3] += 1.0;
                }
            }
        });
        let error = (48_000.0f64 * 2.0 / 9.0).sqrt();
        assert!(counts.as_flattened().iter().all(|count| (count - 16_000.0).abs() < 4.0 * error), "{counts:?}");
    }

    #[test]
    fn a_tied_digit_is_settled_by_the_next() {
        dispatch!(SimdLevel::default(), simd => {
            let second_digit = seeded(simd, 1).word();
            let found = seeded(simd, 1).happens(ints(simd, 5), |place| ints(simd, if place == 0 { 5 } else { 0 }));
            assert_eq!(found.to_bitmask(), second_digit.simd_lt(0).to_bitmask());
        });
        assert_eq!(Chance::of(0.5f64.powi(64)).0, [i32::MIN, i32::MIN + 1, i32::MIN, i32::MIN]);
        assert_eq!(Chance::of(1.0), Chance::CERTAIN);
    }
}
