//! Quantiles and tails, from statrs inside the range where its incomplete beta function holds.

use hustings_model::normal_cdf;
use statrs::distribution::{ContinuousCDF, Gamma, Normal, StudentsT};

/// Past this many degrees of freedom, an expansion about the normal is right to nine digits.
const MANY: f64 = 1000.0;

/// The normal deviate that is exceeded with this chance.
pub fn normal(tail: f64) -> f64 {
    -Normal::standard().inverse_cdf(tail)
}

/// The value of Student's t that is exceeded with this chance.
pub fn student(tail: f64, freedom: f64) -> f64 {
    if freedom < MANY
        && let Ok(law) = StudentsT::new(0.0, 1.0, freedom)
    {
        return -law.inverse_cdf(tail);
    }
    // Abramowitz and Stegun 26.7.5.
    let z = normal(tail);
    let square = z * z;
    let first = (square + 1.0) / 4.0;
    let second = ((5.0 * square + 16.0) * square + 3.0) / 96.0;
    let third = (((3.0 * square + 19.0) * square + 17.0) * square - 15.0) / 384.0;
    z * (1.0 + (first + (second + third / freedom) / freedom) / freedom)
}

/// The chance that Student's t lies further from zero than this.
pub fn two_sided(t: f64, freedom: f64) -> f64 {
    if !t.is_finite() || !freedom.is_finite() {
        return 2.0 * normal_cdf(-t.abs());
    }
    if freedom < MANY
        && let Ok(law) = StudentsT::new(0.0, 1.0, freedom)
    {
        return 2.0 * law.cdf(-t.abs());
    }
    // Hill's transformation to a normal deviate.
    let z = ((freedom - 0.5) * (t * t / freedom).ln_1p()).sqrt();
    2.0 * normal_cdf(-z - (z.powi(3) + 3.0 * z) / (48.0 * (freedom - 0.5).powi(2)))
}

/// The quantile of the gamma law with this mean and variance, or 0 if there is no such law.
pub fn gamma(chance: f64, mean: f64, variance: f64) -> f64 {
    let shape = mean * mean / variance;
    let scale = variance / mean;
    if (shape - 1.0).abs() < 1e-9 {
        return -scale * (-chance).ln_1p();
    }
    let Ok(law) = Gamma::new(shape, 1.0) else { return 0.0 };
    // Bisection on the distribution function, which is right in both tails.
    let mut low = 0.0;
    let mut high = 2.0 * shape + 100.0;
    for _ in 0..50 {
        let middle = (low + high) / 2.0;
        if law.cdf(middle) < chance {
            low = middle;
        } else {
            high = middle;
        }
    }
    scale * high
}

/// Figures from SciPy 1.17.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn student_holds_on_both_sides_of_the_change_of_method() {
        for (freedom, expected) in [
            (1.0, 12.706204736),
            (29.0, 2.045229642),
            (999.0, 1.962341461),
            (1000.0, 1.962339081),
            (1e6, 1.959966357),
            (1e12, 1.959963985),
        ] {
            assert!((student(0.025, freedom) - expected).abs() < 2e-8, "{freedom}: {}", student(0.025, freedom));
            assert!((two_sided(expected, freedom) - 0.05).abs() < 1e-8, "{freedom}");
        }
    }

    #[test]
    fn gamma_gives_garwoods_limits_for_a_poisson_count() {
        for (chance, shape, expected) in
            [(0.975, 1.0, 3.688879454), (0.025, 10.0, 4.795388696), (0.975, 11.0, 18.390356042)]
        {
            assert!((gamma(chance, shape, shape) - expected).abs() < 1e-7);
        }
    }
}
