//! The laws of timeouts and delays. What a draw depends on uses `libm`, which gives the same bits on every platform.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::sync::Arc;

/// A family of laws.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Distribution {
    /// From two sigmas below the mean to two above, as the paper has it.
    Uniform,
    /// Normal.
    Normal,
    /// Lognormal, with the given mean and deviation.
    Lognormal,
    /// Weibull, with the given mean and shape.
    Weibull,
    /// Always the mean.
    #[default]
    Constant,
    /// One of some measured values.
    Empirical,
}

impl Distribution {
    /// In the order of tables.
    pub const ALL: [Self; 6] =
        [Self::Uniform, Self::Normal, Self::Lognormal, Self::Weibull, Self::Constant, Self::Empirical];
    /// Their names, in the same order.
    pub const NAMES: &[&str] = &["uniform", "normal", "lognormal", "weibull", "constant", "empirical"];

    /// Whether its width is set by a sigma.
    pub fn has_sigma(self) -> bool {
        matches!(self, Self::Uniform | Self::Normal | Self::Lognormal)
    }
}

/// Measured times.
#[derive(Debug)]
pub struct Samples {
    /// In ms, in rising order.
    pub sorted: Vec<f64>,
    /// Their mean.
    pub mean: f64,
}

impl Samples {
    /// From times in any order. None is negative.
    pub fn new(mut times_ms: Vec<f64>) -> Self {
        // The bits of such floats are in the order of their values, and sort faster.
        times_ms.sort_unstable_by_key(|ms| ms.to_bits());
        Self { mean: times_ms.iter().sum::<f64>() / times_ms.len() as f64, sorted: times_ms }
    }
}

/// Every node of a scenario shares one set, so there is no need to compare millions of values.
impl PartialEq for Samples {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// One law, in ms, before a draw below zero is raised to zero. A law with no width always gives its centre.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "each formula explains its fields")]
pub enum Law {
    /// `low + width × U`, with U uniform on 0 to 1.
    Uniform { low: f64, width: f64 },
    /// `mean + sigma × Z`, with Z standard normal.
    Normal { mean: f64, sigma: f64 },
    /// `median × exp(sigma × Z)`.
    Lognormal { median: f64, sigma: f64 },
    /// `scale × E^(1/shape)`, with E a unit exponential.
    Weibull { scale: f64, shape: f64 },
    /// `scale ×` one of the samples.
    Empirical { samples: Arc<Samples>, scale: f64 },
}

/// One value of a law that is rounded to ticks.
#[derive(Debug, Clone, Copy)]
pub struct Tick {
    /// The value.
    pub ms: f64,
    /// The chance of drawing it.
    pub chance: f64,
}

impl Law {
    /// The paper's equations 1 to 7. For measured values, use [`Law::empirical`].
    pub fn new(distribution: Distribution, mean: f64, sigma_ratio: f64, shape: f64) -> Self {
        let sigma = sigma_ratio * mean;
        match distribution {
            Distribution::Uniform => Self::Uniform { low: mean - 2.0 * sigma, width: 4.0 * sigma },
            Distribution::Normal => Self::Normal { mean, sigma },
            Distribution::Lognormal => Self::Lognormal {
                median: mean / (1.0 + sigma_ratio * sigma_ratio).sqrt(),
                sigma: libm::log1p(sigma_ratio * sigma_ratio).sqrt(),
            },
            Distribution::Weibull => Self::Weibull { scale: mean / libm::tgamma(1.0 + 1.0 / shape), shape },
            Distribution::Constant | Distribution::Empirical => Self::Uniform { low: mean, width: 0.0 },
        }
    }

    /// The samples, scaled to have this mean.
    pub fn empirical(samples: &Arc<Samples>, mean: f64) -> Self {
        Self::Empirical { samples: samples.clone(), scale: mean / samples.mean }
    }

    /// The only value that the law takes, if it has no width.
    pub fn constant(&self) -> Option<f64> {
        match *self {
            Self::Empirical { ref samples, scale } if samples.sorted.first() == samples.sorted.last() => {
                Some(samples.sorted[0] * scale)
            }
            Self::Uniform { low: centre, width: 0.0 }
            | Self::Normal { mean: centre, sigma: 0.0 }
            | Self::Lognormal { median: centre, sigma: 0.0 } => Some(centre),
            _ => None,
        }
    }

    /// The chance of a draw at or below `ms`.
    pub fn cdf(&self, ms: f64) -> f64 {
        if let Some(constant) = self.constant() {
            return f64::from(ms >= constant);
        }
        match *self {
            Self::Empirical { ref samples, scale } => {
                samples.sorted.partition_point(|sample| sample * scale <= ms) as f64 / samples.sorted.len() as f64
            }
            Self::Uniform { low, width } => ((ms - low) / width).clamp(0.0, 1.0),
            Self::Normal { mean, sigma } => normal_cdf((ms - mean) / sigma),
            Self::Lognormal { median, sigma } => normal_cdf(libm::log(ms.max(0.0) / median) / sigma),
            Self::Weibull { scale, shape } => -libm::expm1(-libm::pow(ms.max(0.0) / scale, shape)),
        }
    }

    /// The chance of a draw above `ms`. Unlike 1 − [`Law::cdf`], it keeps its digits far into the tail.
    pub fn survival(&self, ms: f64) -> f64 {
        match *self {
            _ if self.constant().is_some() => 1.0 - self.cdf(ms),
            Self::Normal { mean, sigma } => normal_cdf((mean - ms) / sigma),
            Self::Lognormal { median, sigma } => normal_cdf(-libm::log(ms.max(0.0) / median) / sigma),
            Self::Weibull { scale, shape } => libm::exp(-libm::pow(ms.max(0.0) / scale, shape)),
            Self::Uniform { .. } | Self::Empirical { .. } => 1.0 - self.cdf(ms),
        }
    }

    /// The density above zero, per ms, or 0 for a law that has none. No draw depends on it.
    pub fn density(&self, ms: f64) -> f64 {
        let bell = |z: f64| (-z * z / 2.0).exp() / TAU.sqrt();
        match *self {
            _ if self.constant().is_some() => 0.0,
            Self::Uniform { low, width } => f64::from((low..low + width).contains(&ms)) / width,
            Self::Normal { mean, sigma } => bell((ms - mean) / sigma) / sigma,
            Self::Lognormal { median, sigma } => bell((ms / median).ln() / sigma) / (sigma * ms),
            Self::Weibull { scale, shape } => {
                let power = shape * (ms / scale).ln();
                shape / ms * (power - power.exp()).exp()
            }
            Self::Empirical { .. } => 0.0,
        }
    }

    /// The third moment about the mean, in deviations. It is 0 for the laws that have no long tail.
    pub fn skewness(&self) -> f64 {
        match *self {
            Self::Lognormal { sigma, .. } => {
                let relative_variance = libm::expm1(sigma * sigma);
                (relative_variance + 3.0) * relative_variance.sqrt()
            }
            Self::Weibull { shape, .. } => {
                let [first, second, third] = [1.0, 2.0, 3.0].map(|power| libm::tgamma(1.0 + power / shape));
                (third - 3.0 * first * second + 2.0 * first.powi(3)) / (second - first * first).powf(1.5)
            }
            Self::Uniform { .. } | Self::Normal { .. } | Self::Empirical { .. } => 0.0,
        }
    }

    /// The value whose normal score is `z`: as many draws lie below it as standard normal ones lie below `z`.
    pub fn at_score(&self, z: f64) -> f64 {
        let ms = match *self {
            Self::Empirical { ref samples, scale } => {
                let count = samples.sorted.len();
                scale * samples.sorted[((normal_cdf(z) * count as f64) as usize).min(count - 1)]
            }
            Self::Uniform { low, width } => low + width * normal_cdf(z),
            Self::Normal { mean, sigma } => mean + sigma * z,
            Self::Lognormal { median, sigma } => median * libm::exp(sigma * z),
            Self::Weibull { scale, shape } => {
                let exponential = if z < 0.0 { -libm::log1p(-normal_cdf(z)) } else { -libm::log(normal_cdf(-z)) };
                scale * libm::pow(exponential, 1.0 / shape)
            }
        };
        ms.max(0.0)
    }

    /// A value that is about as likely as any once rounded up to ticks: zero, one tick or the median.
    pub fn usual_tick(&self, tick_ms: f64) -> Tick {
        let mut usual = Tick { ms: 0.0, chance: self.cdf(0.0) };
        for ms in [tick_ms, round_up_to_tick(self.at_score(0.0), tick_ms)] {
            // Without ticks, this is the chance of that very value.
            let just_below = (ms - tick_ms).min(ms * (1.0 - 1e-15));
            let chance = self.cdf(ms) - self.cdf(just_below);
            if chance > usual.chance {
                usual = Tick { ms, chance };
            }
        }
        usual
    }
}

/// The chance that a standard normal draw is at or below `z`.
pub fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z * FRAC_1_SQRT_2)
}

/// Rounds up to whole ticks. A multiple such as 0.3 of 0.1 stays, though its quotient is a hair above 3.
pub fn round_up_to_tick(ms: f64, tick_ms: f64) -> f64 {
    if tick_ms == 0.0 { ms } else { (ms / tick_ms * (1.0 - 1e-14)).ceil() * tick_ms }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_law_has_the_mean_that_was_asked_for_and_inverts_its_own_distribution_function() {
        for distribution in
            [Distribution::Uniform, Distribution::Normal, Distribution::Lognormal, Distribution::Weibull]
        {
            let law = Law::new(distribution, 50.0, 0.125, 0.5);
            let scores = (-8000..8000).map(|step| f64::from(step) / 1000.0);
            let mean: f64 = scores.map(|z| law.at_score(z + 0.0005) * (normal_cdf(z + 0.001) - normal_cdf(z))).sum();
            assert!((mean - 50.0).abs() < 1e-4, "{distribution:?}: {mean}");
            for z in [-3.0, 0.5, 3.0] {
                assert!((law.cdf(law.at_score(z)) - normal_cdf(z)).abs() < 1e-12, "{distribution:?}");
                assert!((law.survival(law.at_score(z)) - normal_cdf(-z)).abs() < 1e-12, "{distribution:?}");
            }
        }
    }

    #[test]
    fn a_multiple_of_the_tick_stays() {
        assert_eq!([0.0, 0.3, 0.31].map(|ms| (round_up_to_tick(ms, 0.1) / 0.1).round()), [0.0, 3.0, 4.0]);
    }
}
