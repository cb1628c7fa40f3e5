//! From random words to timeouts and delays.
//!
//! A draw takes three steps. A word gives a *variate*, whose law is the same for a whole family, such as the standard
//! normal. One law's `offset + slope × variate` is the *score*, which already ranks the nodes. The *value* is the score,
//! or 2 to that power, raised to zero and rounded up to ticks.
//!
//! Steps work on slices, since the processor overlaps many short chains of instructions better than a few long ones.

use std::f64::consts::LOG2_E;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::{Law, Samples, round_up_to_tick};

use crate::lanes::{Floats, Ints, LANES, ints};
use crate::maths::{Tails, exp2, fused, ln, normal};
use crate::random::{Rng, high_half};
use crate::stock::Stock;

/// The values of a uniform variate: 2^31.
const STEPS: f64 = 2_147_483_648.0;
/// The highest 32-bit float below that.
const LAST_STEP: f32 = 2_147_483_520.0;

/// The law that a family's draws start from.
#[derive(Debug, Clone)]
pub enum Variate {
    /// Uniform on the whole numbers below 2^31.
    Uniform,
    /// Standard normal.
    Normal,
    /// The logarithm of a unit exponential.
    Gumbel,
    /// The square of a unit exponential: the paper's Weibull law, without its two logarithms.
    Squared,
    /// A measured value over the mean of them all.
    Measured(Arc<Samples>),
}

impl Variate {
    /// Gives each word its variate. A higher word never has a lower one.
    #[simd]
    pub fn of_words<S: Simd>(&self, _: S, words: &[Ints<S>], variates: &mut [Floats<S>]) {
        match self {
            Self::Uniform => {
                for (word, variate) in words.iter().zip(variates) {
                    *variate = ((*word >> 1) + (1 << 30)).to_float();
                }
            }
            Self::Normal => normal(words, variates),
            Self::Gumbel | Self::Squared => {
                for (word, variate) in words.iter().zip(&mut *variates) {
                    *variate = Tails::of_word(*word).exponential();
                }
                self.of_exponentials(variates);
            }
            Self::Measured(samples) => {
                for (word, variate) in words.iter().zip(variates) {
                    *variate = measured(samples, *word ^ i32::MIN);
                }
            }
        }
    }

    /// Turns standard normal draws into the variates that lie as far up their own law.
    #[simd]
    pub fn of_normals<S: Simd>(&self, _: S, draws: &mut [Floats<S>]) {
        match self {
            Self::Uniform => {
                for draw in draws {
                    *draw = Tails::of_normal(*draw).below * STEPS as f32;
                }
            }
            Self::Normal => {}
            Self::Gumbel | Self::Squared => {
                for draw in &mut *draws {
                    *draw = Tails::of_normal(*draw).exponential();
                }
                self.of_exponentials(draws);
            }
            Self::Measured(samples) => {
                for draw in draws {
                    let steps = (Tails::of_normal(*draw).below * STEPS as f32).min(LAST_STEP);
                    *draw = measured(samples, steps.to_int::<Ints<S>>() << 1);
                }
            }
        }
    }

    #[inline(always)]
    fn of_exponentials<S: Simd>(&self, draws: &mut [Floats<S>]) {
        for draw in draws {
            *draw = if matches!(self, Self::Gumbel) { ln(*draw) } else { *draw * *draw };
        }
    }
}

/// The sample that lies as far up their list as the unsigned word does in its range.
#[inline(always)]
fn measured<S: Simd>(samples: &Samples, word: Ints<S>) -> Floats<S> {
    let index = high_half(word, ints(word.simd, samples.sorted.len() as i32));
    let per_mean = 1.0 / samples.mean;
    let mut values = [0.0; LANES];
    for lane in 0..LANES {
        values[lane] = (samples.sorted[index[lane] as usize] * per_mean) as f32;
    }
    values.simd_into(word.simd)
}

/// Variates, or the values of one law, that are drawn ahead.
pub struct Draws<S: Simd> {
    variate: Variate,
    /// If there is one, its first law turns the variates into values.
    sampler: Option<Sampler>,
    stock: Stock<Floats<S>>,
    /// Memory for the words from which they are made.
    words: Vec<Ints<S>>,
}

impl<S: Simd> Draws<S> {
    /// The words that go through each step together.
    const WORDS: usize = 128;

    /// Variates, for takes of at most `portion`.
    pub fn of_variate(simd: S, variate: Variate, portion: usize) -> Self {
        let zero = ints(simd, 0);
        Self { variate, sampler: None, stock: Stock::new(zero.bitcast(), portion), words: vec![zero; Self::WORDS] }
    }

    /// Values of the sampler's first law, for takes of at most `portion`.
    pub fn of_first_law(simd: S, sampler: Sampler, portion: usize) -> Self {
        let variates = Self::of_variate(simd, sampler.variate.clone(), portion);
        Self { sampler: Some(sampler), ..variates }
    }

    /// Forgets those that are left, before another trial.
    pub fn clear(&mut self) {
        self.stock.clear();
    }

    /// So many fresh draws, which the caller may overwrite.
    #[inline(always)]
    pub fn take(&mut self, count: usize, rng: &mut Rng<S>) -> &mut [Floats<S>] {
        self.stock.take(count, |draws| {
            for draws in draws.chunks_mut(Self::WORDS) {
                let simd = draws[0].simd;
                let words = &mut self.words[..draws.len()];
                rng.fill(words);
                self.variate.of_words(simd, words, draws);
                if let Some(sampler) = &self.sampler {
                    sampler.values_of_first(simd, draws);
                }
            }
        })
    }
}

/// What one law makes of a variate.
#[derive(Debug, Clone, Copy)]
pub struct Scale {
    /// The score of a variate of 0.
    pub offset: f32,
    /// How much the score rises with the variate.
    pub slope: f32,
}

impl Scale {
    /// The variate's score.
    #[inline(always)]
    pub fn score<S: Simd>(self, variate: Floats<S>) -> Floats<S> {
        fused(variate, self.slope, self.offset)
    }
}

/// Some laws of one family.
pub struct Sampler {
    /// The family's.
    pub variate: Variate,
    /// Whether scores are logarithms.
    pub is_logarithmic: bool,
    /// By law.
    pub scales: Vec<Scale>,
    /// The ms in one unit of a value.
    pub unit_ms: f64,
    /// Whether values are rounded up to ticks, which are then the unit.
    has_ticks: bool,
}

impl Sampler {
    /// Values near `unit_ms` are furthest from the ends of a float's range. A `tick_ms` of 0 rounds nothing.
    pub fn new(laws: &[Law], unit_ms: f64, tick_ms: f64) -> Self {
        let unit_ms = if tick_ms > 0.0 { tick_ms } else { unit_ms };
        let family = laws.iter().find(|law| law.constant().is_none());
        let variate = match family {
            Some(Law::Uniform { .. }) | None => Variate::Uniform,
            Some(Law::Normal { .. } | Law::Lognormal { .. }) => Variate::Normal,
            Some(Law::Weibull { shape: 0.5, .. }) => Variate::Squared,
            Some(Law::Weibull { .. }) => Variate::Gumbel,
            Some(Law::Empirical { samples, .. }) => Variate::Measured(samples.clone()),
        };
        let is_logarithmic = matches!(family, Some(Law::Lognormal { .. })) || matches!(variate, Variate::Gumbel);
        let score_of = |ms: f64| if is_logarithmic { libm::log2(ms / unit_ms) } else { ms / unit_ms };
        let scale = |offset: f64, slope: f64| Scale { offset: offset as f32, slope: slope as f32 };
        let scale_of = |law: &Law| match (law.constant(), law) {
            // Half a tick below its own, a constant rounds up to it whatever a float loses.
            (Some(ms), _) => scale(score_of(round_up_to_tick(ms, tick_ms) - 0.5 * tick_ms), 0.0),
            (_, Law::Uniform { low, width }) => scale(score_of(low + 0.5 * width / STEPS), score_of(width / STEPS)),
            (_, Law::Normal { mean, sigma }) => scale(score_of(*mean), score_of(*sigma)),
            (_, Law::Lognormal { median, sigma }) => scale(score_of(*median), sigma * LOG2_E),
            (_, Law::Weibull { scale: ms, .. }) if !is_logarithmic => scale(0.0, score_of(*ms)),
            (_, Law::Weibull { scale: ms, shape }) => scale(score_of(*ms), LOG2_E / shape),
            (_, Law::Empirical { samples, scale: factor }) => scale(0.0, score_of(factor * samples.mean)),
        };
        let scales = laws.iter().map(scale_of).collect();
        Self { variate, is_logarithmic, scales, unit_ms, has_ticks: tick_ms > 0.0 }
    }

    /// Whether a score that is not negative is its own value.
    #[inline(always)]
    pub fn scores_are_values(&self) -> bool {
        !self.is_logarithmic && !self.has_ticks
    }

    /// The value that a score stands for, in units.
    #[inline(always)]
    pub fn value<S: Simd>(&self, score: Floats<S>) -> Floats<S> {
        let value = if self.is_logarithmic { exp2(score) } else { at_least_zero(score) };
        // A measured multiple of the tick stays, though it may arrive a few bits too high.
        if self.has_ticks { (value * (1.0 - 4.0 * f32::EPSILON)).ceil() } else { value }
    }

    /// Turns variates into values of the first law.
    #[simd]
    pub fn values_of_first<S: Simd>(&self, _: S, variates: &mut [Floats<S>]) {
        let scale = self.scales[0];
        for variate in variates {
            *variate = self.value(scale.score(*variate));
        }
    }

    /// Turns a variate for each law into its value.
    #[simd]
    pub fn values_of_each<S: Simd>(&self, _: S, variates: &mut [Floats<S>]) {
        for (variate, scale) in variates.iter_mut().zip(&self.scales) {
            *variate = self.value(scale.score(*variate));
        }
    }

    /// The variate's value under the law that each lane names.
    #[inline(always)]
    pub fn value_by_lane<S: Simd>(&self, laws: Ints<S>, variate: Floats<S>) -> Floats<S> {
        let mut offsets = variate;
        let mut slopes = variate;
        for lane in 0..LANES {
            let scale = self.scales[laws[lane].max(0) as usize];
            offsets[lane] = scale.offset;
            slopes[lane] = scale.slope;
        }
        self.value(fused(variate, slopes, offsets))
    }
}

/// Negative floats become +0 at every level, since their bits lie below zero as whole numbers.
#[inline(always)]
pub fn at_least_zero<S: Simd>(score: Floats<S>) -> Floats<S> {
    score.bitcast::<Ints<S>>().max(0).bitcast()
}

#[cfg(test)]
mod tests {
    use hustings_model::Distribution;
    use statrs::distribution::{ChiSquared, ContinuousCDF, LogNormal, Normal, Uniform, Weibull};

    use super::*;
    use crate::lanes::floats;
    use crate::random::tests::seeded;
    use crate::{SimdLevel, dispatch};

    type Oracle = Box<dyn ContinuousCDF<f64, f64>>;

    /// Laws with a mean of 50, beside statrs's.
    fn laws() -> Vec<(Sampler, Oracle)> {
        let ours = |distribution, sigma_ratio, shape| {
            Sampler::new(&[Law::new(distribution, 50.0, sigma_ratio, shape)], 1.0, 0.0)
        };
        let variance = 1.25f64.ln();
        vec![
            (ours(Distribution::Uniform, 0.5, 0.0), Box::new(Uniform::new(0.0, 100.0).unwrap())),
            (ours(Distribution::Normal, 0.125, 0.0), Box::new(Normal::new(50.0, 6.25).unwrap())),
            (
                ours(Distribution::Lognormal, 0.5, 0.0),
                Box::new(LogNormal::new(50f64.ln() - variance / 2.0, variance.sqrt()).unwrap()),
            ),
            (ours(Distribution::Weibull, 0.0, 0.5), Box::new(Weibull::new(0.5, 25.0).unwrap())),
            (
                ours(Distribution::Weibull, 0.0, 2.0),
                Box::new(Weibull::new(2.0, 100.0 / std::f64::consts::PI.sqrt()).unwrap()),
            ),
        ]
    }

    #[test]
    fn words_map_to_quantiles_out_to_the_last_word() {
        for level in SimdLevel::available() {
            for (sampler, oracle) in laws() {
                for steps in (0..310).map(|tenths| 2f64.powf(f64::from(tenths) / 10.0) as i32) {
                    for (word, upper) in [(i32::MIN + steps, false), (i32::MAX - steps, true)] {
                        let tail = (f64::from(steps) + 0.5) / (2.0 * STEPS);
                        let z = Normal::standard().inverse_cdf(tail) * if upper { -1.0 } else { 1.0 };
                        let values = dispatch!(level, simd => {
                            let mut draws = [floats(simd, z as f32); 2];
                            sampler.variate.of_words(simd, &[ints(simd, word)], &mut draws[..1]);
                            sampler.variate.of_normals(simd, &mut draws[1..]);
                            sampler.values_of_first(simd, &mut draws);
                            draws.map(|draw| draw[3])
                        });
                        for value in values.map(f64::from) {
                            let found = if upper { oracle.sf(value) } else { oracle.cdf(value) };
                            let grain = if matches!(sampler.variate, Variate::Uniform) { 2e-7 } else { 0.0 };
                            assert!(
                                (found - tail).abs() < 4e-5 * tail + grain,
                                "{:?} at {tail}: {found}",
                                sampler.variate
                            );
                        }
                    }
                }
            }
        }
    }

    /// Pearson's test on 2^24 draws, in bins that halve toward each tail, down to one draw in 2^20.
    #[test]
    fn draws_fit_their_laws_in_the_tails_too() {
        let lower: Vec<_> =
            (5..=20).rev().map(|power| 0.5f64.powi(power)).chain((1..8).map(|step| f64::from(step) / 16.0)).collect();
        let chances: Vec<_> =
            lower.iter().copied().chain([0.5]).chain(lower.iter().rev().map(|chance| 1.0 - chance)).collect();
        for (seed, (sampler, oracle)) in laws().into_iter().enumerate() {
            let edges: Vec<_> = chances.iter().map(|chance| oracle.inverse_cdf(*chance) as f32).collect();
            let mut counts = vec![0.0; edges.len() + 1];
            dispatch!(SimdLevel::default(), simd => {
                let mut rng = seeded(simd, seed as u64);
                let mut variates = Draws::of_variate(simd, sampler.variate.clone(), 1 << 10);
                for _ in 0..1 << 10 {
                    let draws = variates.take(1 << 10, &mut rng);
                    sampler.values_of_first(simd, draws);
                    for value in draws.iter().flat_map(|draw| draw.to_array()) {
                        counts[edges.partition_point(|edge| *edge < value)] += 1.0;
                    }
                }
            });
            let bounds: Vec<_> = [0.0].into_iter().chain(chances.iter().copied()).chain([1.0]).collect();
            let expected = bounds.windows(2).map(|pair| (pair[1] - pair[0]) * f64::from(1 << 24));
            let statistic: f64 =
                counts.iter().zip(expected).map(|(count, expected)| (count - expected).powi(2) / expected).sum();
            assert!(
                ChiSquared::new(edges.len() as f64).unwrap().sf(statistic) > 6e-5,
                "{:?}: {statistic}",
                sampler.variate
            );
        }
    }
}
