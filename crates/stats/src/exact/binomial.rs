//! The binomial law, summed term by term, which holds at sizes where the incomplete beta function does not.

use hustings_odds::ballot::ln_binomial_term;

/// A count and its chance.
#[derive(Debug, Clone, Copy)]
pub struct Mass {
    pub count: f64,
    pub chance: f64,
}

/// P(X ≤ `at_most`) for X of `n` draws with chance `p`.
pub fn cdf(n: f64, p: f64, at_most: f64) -> f64 {
    if at_most >= n || p <= 0.0 {
        return 1.0;
    }
    if p >= 1.0 {
        return 0.0;
    }
    // Terms fall away from the mean, so the sum runs into the nearer tail. The upper tail of the successes is the lower
    // tail of the failures.
    if at_most >= n * p {
        1.0 - lower_tail(n, n - at_most - 1.0, (1.0 - p) / p, ln_binomial_term(n, at_most + 1.0, p))
    } else {
        lower_tail(n, at_most, p / (1.0 - p), ln_binomial_term(n, at_most, p))
    }
}

/// The sum of the terms from `count` down to 0, given the odds of one draw and the logarithm of the first term.
fn lower_tail(n: f64, mut count: f64, odds: f64, ln_first_term: f64) -> f64 {
    let mut term = ln_first_term.exp();
    let mut sum = term;
    while count > 0.0 && term > 1e-17 * sum {
        term *= count / ((n - count + 1.0) * odds);
        sum += term;
        count -= 1.0;
    }
    sum
}

/// The mean of |X − `centre`|, by de Moivre's identity.
pub fn mean_distance(n: f64, p: f64, centre: f64) -> f64 {
    if p <= 0.0 || p >= 1.0 {
        return (n * p - centre).abs();
    }
    let floor = centre.floor();
    let bias = n * p - centre;
    let from_bias = if bias == 0.0 { 0.0 } else { bias * (1.0 - 2.0 * cdf(n, p, floor)) };
    from_bias + 2.0 * (n - floor) * p * ln_binomial_term(n, floor, p).exp()
}

/// The law of X, given that it is above zero. `ln_q` is ln(1 − `p`), which keeps its digits where `p` rounds to 1.
pub fn above_zero(n: f64, p: f64, ln_q: f64) -> Vec<Mass> {
    if n * ln_q.exp() < 1e-14 {
        return vec![Mass { count: n, chance: 1.0 }];
    }
    // Counts further than this from the mean have no chance to speak of.
    let reach = 8.0 * (n * p * ln_q.exp()).sqrt() + 12.0;
    let counts = (n * p - reach).max(1.0) as u64..=(n * p + reach).min(n) as u64;
    let mass = |count: f64| {
        let ln_ways = libm::lgamma(n + 1.0) - libm::lgamma(count + 1.0) - libm::lgamma(n - count + 1.0);
        Mass { count, chance: (ln_ways + count * p.ln() + (n - count) * ln_q).exp() }
    };
    let masses: Vec<_> = counts.map(|count| mass(count as f64)).collect();
    let total: f64 = masses.iter().map(|mass| mass.chance).sum();
    masses.into_iter().map(|mass| Mass { chance: mass.chance / total, ..mass }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_match_those_of_every_term() {
        let term = |count: u32| ln_binomial_term(20.0, count.into(), 0.3).exp();
        for at_most in [0, 3, 6, 15] {
            assert!((cdf(20.0, 0.3, at_most.into()) - (0..=at_most).map(term).sum::<f64>()).abs() < 1e-13);
        }
        let expected: f64 = (0..=20).map(|count| term(count) * (f64::from(count) - 4.5).abs()).sum();
        assert!((mean_distance(20.0, 0.3, 4.5) - expected).abs() < 1e-12);
    }
}
