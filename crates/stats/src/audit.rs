//! A Monte Carlo test of the rounds that each node led in a real chain.
//!
//! The model is simulated many times at the chain's length. A trial's distance from the model is measured from the mean
//! shares of all trials, and the p-value is the share of trials that lie at least as far as the chain. The chain counts as
//! one more trial throughout, which makes the test exact.

/// Distances that differ by less than this are the same but for rounding.
const ROUNDING: f64 = 1e-9;

/// Where the rounds that each node led fall among simulated trials.
#[derive(Debug)]
pub struct CountTest {
    /// The simulated trials.
    pub trials: usize,
    /// The chance of counts at least this far from the model's.
    pub p_value: f64,
    /// The chance of counts at least this near.
    pub p_too_even: f64,
    /// By node: its expected count.
    pub expected: Vec<f64>,
    /// By node: the chance that some node is at least as far from its own expected count.
    pub node_p_values: Vec<f64>,
}

impl CountTest {
    /// From the chain's counts by node, and those of each simulated trial.
    pub fn new(observed: &[u64], simulated: &[&[i32]]) -> Self {
        let observed: Vec<_> = observed.iter().map(|count| *count as i32).collect();
        let simulated_shares = mean_shares(simulated.iter().copied(), observed.len());
        let shares = mean_shares(simulated.iter().copied().chain([&observed[..]]), observed.len());
        let own_distance: f64 = deviances(&observed, &shares).sum();
        let distances: Vec<f64> = simulated.iter().map(|trial| deviances(trial, &shares).sum()).collect();
        let mut worst_nodes: Vec<_> =
            simulated.iter().map(|trial| deviances(trial, &shares).fold(0.0, f64::max)).collect();
        worst_nodes.sort_by(f64::total_cmp);

        let chance = |trials: usize| (trials + 1) as f64 / (simulated.len() + 1) as f64;
        let as_far = |own: f64| worst_nodes.len() - worst_nodes.partition_point(|worst| *worst < own - ROUNDING);
        let blocks = total(&observed);
        Self {
            trials: simulated.len(),
            p_value: chance(distances.iter().filter(|distance| **distance >= own_distance - ROUNDING).count()),
            p_too_even: chance(distances.iter().filter(|distance| **distance <= own_distance + ROUNDING).count()),
            expected: simulated_shares.iter().map(|share| share * blocks).collect(),
            node_p_values: deviances(&observed, &shares).map(|own| chance(as_far(own))).collect(),
        }
    }
}

fn total(trial: &[i32]) -> f64 {
    trial.iter().map(|count| f64::from(*count)).sum()
}

/// By node: its share of a trial's rounds, averaged over the trials.
fn mean_shares<'a>(trials: impl Iterator<Item = &'a [i32]>, nodes: usize) -> Vec<f64> {
    let mut sums = vec![0.0; nodes];
    let mut count = 0.0;
    for trial in trials {
        let rounds = total(trial);
        for (sum, wins) in sums.iter_mut().zip(trial) {
            *sum += f64::from(*wins) / rounds;
        }
        count += 1.0;
    }
    sums.into_iter().map(|sum| sum / count).collect()
}

/// By node: the Poisson deviance of its count. Unlike a squared gap, it does not let one block from a tiny stake outweigh
/// all else.
fn deviances<'a>(trial: &'a [i32], shares: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
    let rounds = total(trial);
    trial.iter().zip(shares).map(move |(count, share)| {
        let count = f64::from(*count);
        let expected = share * rounds;
        let log_term = if count > 0.0 { count * (count / expected).ln() } else { 0.0 };
        2.0 * (expected - count + log_term)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_p_value_is_the_chains_rank_among_the_trials() {
        let simulated: [&[i32]; 4] = [&[5, 5], &[4, 6], &[6, 4], &[5, 5]];
        let test = CountTest::new(&[10, 0], &simulated);
        assert_eq!((test.p_value, test.p_too_even), (0.2, 1.0));
        assert_eq!(test.expected, [5.0, 5.0]);
        assert_eq!(CountTest::new(&[5, 5], &simulated).p_value, 1.0);
    }
}
