//! A trial's generator, and draws from a law.

use hustings_model::Law;
use hustings_model::engine::Streams;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, LogNormal, Normal, Weibull};

/// The generator behind every draw of one trial.
pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// The generator of one trial. It takes 256 bits: those of the trial, and those of a trial that no run reaches.
pub fn rng_of(streams: Streams, trial: u64) -> Rng {
    let words = [streams.seed(trial), streams.seed(!trial)];
    Rng::from_seed(std::array::from_fn(|byte| words.as_flattened()[byte / 8].to_le_bytes()[byte % 8]))
}

/// A law with its rand_distr sampler set up.
pub struct Sampler<'a>(Family<'a>);

enum Family<'a> {
    Uniform { low: f64, width: f64 },
    Normal(Normal<f64>),
    Lognormal { median: f64, factor: LogNormal<f64> },
    Weibull(Weibull<f64>),
    Empirical { samples: &'a [f64], scale: f64 },
}

impl<'a> Sampler<'a> {
    /// Sets it up for this law.
    pub fn new(law: &'a Law) -> Self {
        const CHECKED: &str = "the keys' bounds keep every parameter finite";
        Self(match *law {
            Law::Uniform { low, width } => Family::Uniform { low, width },
            Law::Normal { mean, sigma } => Family::Normal(Normal::new(mean, sigma).expect(CHECKED)),
            Law::Lognormal { median, sigma } => {
                Family::Lognormal { median, factor: LogNormal::new(0.0, sigma).expect(CHECKED) }
            }
            Law::Weibull { scale, shape } => Family::Weibull(Weibull::new(scale, shape).expect(CHECKED)),
            Law::Empirical { ref samples, scale } => Family::Empirical { samples: &samples.sorted, scale },
        })
    }

    /// A draw below zero counts as zero.
    #[inline]
    pub fn draw(&self, rng: &mut Rng) -> f64 {
        let ms = match &self.0 {
            Family::Uniform { low, width } => low + width * rng.random::<f64>(),
            Family::Normal(normal) => normal.sample(rng),
            Family::Lognormal { median, factor } => median * factor.sample(rng),
            Family::Weibull(weibull) => weibull.sample(rng),
            Family::Empirical { samples, scale } => scale * samples[rng.random_range(0..samples.len())],
        };
        if ms > 0.0 { ms } else { 0.0 }
    }
}
