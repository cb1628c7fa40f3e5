//! The laws of timeouts. All maths goes through `libm`, which gives the same bits on every platform.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use std::sync::Arc;

use crate::{Key, Samples, Value, Values};

/// The laws that need no file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Distribution {
    Uniform,
    Normal,
    Lognormal,
    Weibull,
    Constant,
}

impl Distribution {
    pub const NAMES: &[&str] = &["uniform", "normal", "lognormal", "weibull", "constant", "empirical"];

    pub fn of(values: &Values, key: Key) -> Self {
        match values.get(key) {
            Value::Choice(place @ ..4, _) => {
                [Self::Uniform, Self::Normal, Self::Lognormal, Self::Weibull][*place as usize]
            }
            _ => Self::Constant,
        }
    }
}

/// One node's law, in ms, before a draw below zero is raised to zero.
///
/// A law with no width always gives its centre.
#[derive(Debug, Clone, PartialEq)]
pub enum Law {
    Uniform {
        low: f64,
        width: f64,
    },
    Normal {
        mean: f64,
        sigma: f64,
    },
    /// `median × exp(sigma × Z)`.
    Lognormal {
        median: f64,
        sigma: f64,
    },
    Weibull {
        scale: f64,
        shape: f64,
    },
    Empirical {
        samples: Arc<Samples>,
        scale: f64,
    },
}

impl Law {
    /// The paper's equations 1 to 7.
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
            Distribution::Constant => Self::Uniform { low: mean, width: 0.0 },
        }
    }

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

    /// The timeout whose normal score is `z`.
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

    /// A timeout that is as likely as any once rounded up to ticks, and its chance.
    pub fn usual_tick(&self, tick_ms: f64) -> (f64, f64) {
        let with_chance = |ms: f64| {
            (ms, self.cdf(ms) - if ms > 0.0 { self.cdf((ms - tick_ms).min(ms * (1.0 - 1e-15))) } else { 0.0 })
        };
        let candidates = [0.0, tick_ms, round_up_to_tick(self.at_score(0.0), tick_ms)].map(with_chance);
        candidates.into_iter().fold((0.0, 0.0), |best, next| if next.1 > best.1 { next } else { best })
    }
}

pub fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z * FRAC_1_SQRT_2)
}

/// Rounds up to whole ticks. A multiple such as 0.3 of 0.1 stays, though its quotient is a hair above 3.
pub fn round_up_to_tick(ms: f64, tick_ms: f64) -> f64 {
    if tick_ms == 0.0 { ms } else { (ms / tick_ms * (1.0 - 1e-14)).ceil() * tick_ms }
}
