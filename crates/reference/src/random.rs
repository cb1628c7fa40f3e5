//! A trial's generator, and draws from a law.

use hustings_model::Law;
use hustings_model::engine::Streams;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, LogNormal, Normal, Weibull};

/// The generator behind every draw of one trial.
pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// It takes 256 bits: those of the trial, and those of a trial that no run reaches.
pub fn rng_of(streams: Streams, trial: u64) -> Rng {
    let words = [streams.seed(trial), streams.seed(!trial)];
    Rng::from_seed(std::array::from_fn(|byte| words.as_flattened()[byte / 8].to_le_bytes()[byte % 8]))
}

/// A law with its rand_distr sampler set up.
pub enum Sampler<'a> {
    Uniform { low: f64, width: f64 },
    Normal(Normal<f64>),
    Lognormal { median: f64, factor: LogNormal<f64> },
    Weibull(Weibull<f64>),
    Empirical { samples: &'a [f64], scale: f64 },
}

impl<'a> Sampler<'a> {
    pub fn new(law: &'a Law) -> Self {
        const CHECKED: &str = "the keys' bounds keep every parameter finite";
        match *law {
            Law::Uniform { low, width } => Self::Uniform { low, width },
            Law::Normal { mean, sigma } => Self::Normal(Normal::new(mean, sigma).expect(CHECKED)),
            Law::Lognormal { median, sigma } => {
                Self::Lognormal { median, factor: LogNormal::new(0.0, sigma).expect(CHECKED) }
            }
            Law::Weibull { scale, shape } => Self::Weibull(Weibull::new(scale, shape).expect(CHECKED)),
            Law::Empirical { ref samples, scale } => Self::Empirical { samples: &samples.sorted, scale },
        }
    }

    /// A draw below zero counts as zero.
    #[inline]
    pub fn draw(&self, rng: &mut Rng) -> f64 {
        let ms = match self {
            Self::Uniform { low, width } => low + width * rng.random::<f64>(),
            Self::Normal(normal) => normal.sample(rng),
            Self::Lognormal { median, factor } => median * factor.sample(rng),
            Self::Weibull(weibull) => weibull.sample(rng),
            Self::Empirical { samples, scale } => scale * samples[rng.random_range(0..samples.len())],
        };
        if ms > 0.0 { ms } else { 0.0 }
    }
}
