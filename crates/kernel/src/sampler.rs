//! From random words to timeouts and delays.
//!
//! Every law is `offset + slope × variate`, or 2 to that power. That sum, the score, already ranks the nodes.

use std::f64::consts::LOG2_E;
use std::sync::Arc;

use fearless_simd::prelude::*;
use hustings_model::{Law, Samples, round_up_to_tick};

use crate::lanes::{Floats, Ints, LANES, floats, ints};
use crate::maths::{Split, exp2, fused, lean, ln, normal, room, slope};
use crate::random::{Rng, scale};

/// The draws that go through each stage together.
const RUN: usize = 16;
const STEPS: f64 = 2_147_483_648.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Variate {
    /// Uniform on the whole numbers below 2^31.
    Uniform,
    Normal,
    /// The logarithm of a unit exponential.
    Gumbel,
    /// The square of a unit exponential: the paper's Weibull law, without its two logarithms.
    Squared,
    /// A measured value over the mean of them all.
    Measured,
}

/// Runs a loop with the variate as a constant, so that each gets code of its own.
macro_rules! specialise {
    ($sampler:expr, $variate:ident => $body:expr) => {
        $crate::sampler::specialise!($sampler, $variate => $body, Uniform Normal Gumbel Squared Measured)
    };
    ($sampler:expr, $variate:ident => $body:expr, $($name:ident)*) => {
        match $sampler.variate {
            $($crate::sampler::Variate::$name => {
                let $variate = $crate::sampler::Variate::$name;
                $body
            })*
        }
    };
}
pub(crate) use specialise;

pub struct Sampler {
    pub variate: Variate,
    /// Whether scores are logarithms.
    pub logarithmic: bool,
    /// Whether scores are uniform and never below zero, so that their bits are in order as they are.
    pub is_uniform_above_zero: bool,
    /// Each law's offset and slope.
    pub terms: Vec<[f32; 2]>,
    /// The ms in one unit of a value.
    pub unit_ms: f64,
    ticks: bool,
    samples: Option<Arc<Samples>>,
}

impl Sampler {
    /// The laws are of one family. Values near `unit_ms` are furthest from the ends of a float's range.
    pub fn new(laws: &[Law], unit_ms: f64, tick_ms: f64) -> Self {
        let unit_ms = if tick_ms > 0.0 { tick_ms } else { unit_ms };
        let (variate, logarithmic) = match laws.iter().find(|law| law.constant().is_none()) {
            Some(Law::Uniform { .. }) | None => (Variate::Uniform, false),
            Some(Law::Normal { .. }) => (Variate::Normal, false),
            Some(Law::Lognormal { .. }) => (Variate::Normal, true),
            Some(Law::Weibull { shape: 0.5, .. }) => (Variate::Squared, false),
            Some(Law::Weibull { .. }) => (Variate::Gumbel, true),
            Some(Law::Empirical { .. }) => (Variate::Measured, false),
        };
        let place = |ms: f64| if logarithmic { libm::log2(ms / unit_ms) } else { ms / unit_ms };
        let terms = |law: &Law| match (law.constant(), law) {
            // Half a tick below its own, a constant rounds up to it whatever a float loses.
            (Some(ms), _) => [place(round_up_to_tick(ms, tick_ms) - 0.5 * tick_ms), 0.0],
            (_, Law::Uniform { low, width }) => [place(low + 0.5 * width / STEPS), place(width / STEPS)],
            (_, Law::Normal { mean, sigma }) => [place(*mean), place(*sigma)],
            (_, Law::Lognormal { median, sigma }) => [place(*median), sigma * LOG2_E],
            (_, Law::Weibull { scale, .. }) if !logarithmic => [0.0, place(*scale)],
            (_, Law::Weibull { scale, shape }) => [place(*scale), LOG2_E / shape],
            (_, Law::Empirical { samples, scale }) => [0.0, place(scale * samples.mean)],
        };
        let samples = if let Law::Empirical { samples, .. } = &laws[0] { Some(samples.clone()) } else { None };
        let terms: Vec<_> = laws.iter().map(|law| terms(law).map(|term| term as f32)).collect();
        let is_uniform_above_zero = variate == Variate::Uniform && terms.iter().all(|[offset, _]| *offset > 0.0);
        Self { variate, logarithmic, is_uniform_above_zero, terms, unit_ms, ticks: tick_ms > 0.0, samples }
    }

    /// The variate that rises with the word.
    #[inline(always)]
    pub fn variate_of<S: Simd>(&self, variate: Variate, word: Ints<S>) -> Floats<S> {
        match variate {
            Variate::Uniform => ((word ^ i32::MIN).cast_unsigned() >> 1).cast_signed().to_float(),
            Variate::Normal => normal(word),
            Variate::Gumbel => ln(Split::of_word(word).exponential()),
            Variate::Squared => square(Split::of_word(word).exponential()),
            Variate::Measured => self.measured(word),
        }
    }

    /// The variate whose normal score is `z`.
    #[inline(always)]
    pub fn variate_at<S: Simd>(&self, variate: Variate, z: Floats<S>) -> Floats<S> {
        match variate {
            Variate::Uniform => Split::of_score(z).below * STEPS as f32,
            Variate::Normal => z,
            Variate::Gumbel => ln(Split::of_score(z).exponential()),
            Variate::Squared => square(Split::of_score(z).exponential()),
            Variate::Measured => {
                let steps = (Split::of_score(z).below * STEPS as f32).min(2_147_483_520.0);
                self.measured((steps.to_int::<Ints<S>>() << 1) ^ i32::MIN)
            }
        }
    }

    #[inline(always)]
    fn measured<S: Simd>(&self, word: Ints<S>) -> Floats<S> {
        let mut values = [0.0; LANES];
        if let Some(samples) = &self.samples {
            let (index, _) = scale(word ^ i32::MIN, ints(word.simd, samples.sorted.len() as i32));
            let per_mean = 1.0 / samples.mean;
            for lane in 0..LANES {
                values[lane] = (samples.sorted[index[lane] as usize] * per_mean) as f32;
            }
        }
        values.simd_into(word.simd)
    }

    #[inline(always)]
    pub fn score<S: Simd>(terms: &[f32; 2], variate: Floats<S>) -> Floats<S> {
        fused(variate, terms[1], terms[0])
    }

    /// The value that a score stands for, in units: at least zero, and rounded up to ticks.
    #[inline(always)]
    pub fn value<S: Simd>(&self, score: Floats<S>) -> Floats<S> {
        // As whole numbers, the bits of negative floats lie below zero.
        let value = if self.logarithmic { exp2(score) } else { score.bitcast::<Ints<S>>().max(0).bitcast() };
        // A measured multiple of the tick stays, though it may arrive a few bits too high.
        if self.ticks { (value * (1.0 - 4.0 * f32::EPSILON)).ceil() } else { value }
    }

    /// A value from one law.
    #[inline(always)]
    pub fn draw<S: Simd>(&self, variate: Variate, law: usize, word: Ints<S>) -> Floats<S> {
        self.value(Self::score(&self.terms[law], self.variate_of(variate, word)))
    }

    /// Fills the slots with what `finish` makes of each one's place and a fresh variate.
    ///
    /// The processor overlaps short chains of steps better than long ones, so each stage has its own loop.
    #[inline(always)]
    pub fn fill<S: Simd>(
        &self,
        mut rng: Rng<S>,
        slots: &mut [Ints<S>],
        finish: impl Fn(usize, Floats<S>) -> Ints<S>,
    ) -> Rng<S> {
        let mut between = [floats(slots[0].simd, 0.0); RUN];
        for (slots, first) in slots.chunks_mut(RUN).zip((0..).step_by(RUN)) {
            specialise!(self, variate => {
                for (word, between) in slots.iter_mut().zip(&mut between) {
                    *word = rng.next();
                    if variate == Variate::Normal {
                        *between = room(*word);
                    }
                }
                for (word, between) in slots.iter().zip(&mut between) {
                    *between = if variate == Variate::Normal { slope(*word, *between) } else { self.variate_of(variate, *word) };
                }
                for (place, (slot, between)) in slots.iter_mut().zip(&between).enumerate() {
                    *slot = finish(first + place, if variate == Variate::Normal { lean(*slot) * *between } else { *between });
                }
            });
        }
        rng
    }

    /// A value from the law that each lane names.
    #[inline(always)]
    pub fn draw_each<S: Simd>(&self, laws: Ints<S>, word: Ints<S>) -> Floats<S> {
        let (mut offsets, mut slopes) = ([0.0; LANES], [0.0; LANES]);
        for lane in 0..LANES {
            [offsets[lane], slopes[lane]] = self.terms[laws[lane].max(0) as usize];
        }
        self.value(
            self.variate_of(self.variate, word) * Floats::simd_from(word.simd, slopes)
                + Floats::simd_from(word.simd, offsets),
        )
    }
}

#[inline(always)]
fn square<S: Simd>(x: Floats<S>) -> Floats<S> {
    x * x
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use hustings_model::Distribution;
    use hustings_model::engine::Streams;
    use statrs::distribution::{ChiSquared, ContinuousCDF, LogNormal, Normal, Uniform, Weibull};

    use super::*;
    use crate::SimdLevel;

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
                        let values = dispatch!(level.0, simd => {
                            let scored = sampler.variate_at(sampler.variate, floats(simd, z as f32));
                            [sampler.draw(sampler.variate, 0, ints(simd, word))[3], sampler.value(Sampler::score(&sampler.terms[0], scored))[3]]
                        });
                        for value in values.map(f64::from) {
                            let found = if upper { oracle.sf(value) } else { oracle.cdf(value) };
                            let grain = if sampler.variate == Variate::Uniform { 2e-7 } else { 0.0 };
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
            dispatch!(SimdLevel::default().0, simd => {
                let mut rng = Rng::new(simd, Streams::new(seed as u64, hustings_model::ScenarioId(0)), 0);
                for _ in 0..1 << 20 {
                    for value in sampler.draw(sampler.variate, 0, rng.next()).to_array() {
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
