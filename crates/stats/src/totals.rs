//! All that is kept of finished trials. Totals merge in any order to the same bits.

use std::collections::BTreeMap;

use hustings_model::{Metric, TrialResults, WinSums};
use serde::{Deserialize, Serialize};

use crate::block_times::BlockTimes;
use crate::dyadic::{Dyadic, Sums};
use crate::estimate::Estimate;
use crate::series::Series;

/// The totals of some trials of one scenario.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// How many trials.
    pub trials: u64,
    /// Of each metric, trial by trial.
    pub metrics: BTreeMap<Metric, Series>,
    /// By node: the rounds that it led.
    pub wins: Vec<WinSums>,
    /// Under a protocol: the metrics that are times, block by block.
    pub blocks: BTreeMap<Metric, BlockTimes>,
}

impl Totals {
    /// Without the times of single blocks, which an engine gives to its watcher.
    pub fn of(results: &TrialResults) -> Self {
        Self {
            trials: results.trials() as u64,
            metrics: results.metrics().map(|metric| (metric, Series::of(results.column(metric)))).collect(),
            wins: results.wins.clone(),
            blocks: BTreeMap::new(),
        }
    }

    /// Adds the other's trials to its own.
    pub fn merge(&mut self, other: &Self) {
        self.trials += other.trials;
        for (metric, series) in &other.metrics {
            self.metrics.entry(*metric).or_default().merge(series);
        }
        for (metric, times) in &other.blocks {
            self.blocks.entry(*metric).or_default().merge(times);
        }
        self.wins.resize(self.wins.len().max(other.wins.len()), WinSums::default());
        for (own, others) in self.wins.iter_mut().zip(&other.wins) {
            own.sum += others.sum;
            own.squares += others.squares;
        }
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let series: usize = self.metrics.values().map(|series| 200 + 16 * series.histogram.buckets().len()).sum();
        let blocks: usize = self.blocks.values().map(BlockTimes::bytes).sum();
        size_of_val(&self.wins[..]) + series + blocks
    }

    /// The rounds that a node led in a trial. Only their mean and deviation are kept, so the quantiles are stand-ins.
    pub fn wins_of(&self, node: usize) -> Option<Estimate> {
        let wins = *self.wins.get(node).filter(|_| self.trials > 0)?;
        let mean = wins.sum as f64 / self.trials as f64;
        let sd = deviation(wins, self.trials);
        let constant =
            Estimate { trials: self.trials, mean, sd, min: mean, q025: mean, median: mean, q975: mean, max: mean };
        if sd.is_none_or(|sd| sd == 0.0) {
            return Some(constant);
        }
        // An interval asks only whether most trials had no win, and how many wins a trial can have.
        let median = if mean < 0.5 { 0.0 } else { mean };
        let max = (wins.squares as f64 / wins.sum as f64).max(1.01 * median);
        Some(Estimate { min: 0.0, q025: 0.0, median, q975: max, max, ..constant })
    }
}

fn deviation(wins: WinSums, trials: u64) -> Option<f64> {
    // Whole numbers are far quicker where they fit, and a network may have 100,000 nodes.
    match wins.squares.checked_mul(trials.into()) {
        Some(scaled) if trials > 1 => {
            Some(((scaled - wins.sum * wins.sum) as f64 / (trials as f64 * (trials as f64 - 1.0))).sqrt())
        }
        _ => Sums { sum: Dyadic::whole(wins.sum), squares: Dyadic::whole(wins.squares) }.deviation(trials),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_million_trials_keep_their_mean_and_deviation() {
        for (low, high) in [(1e-7, 3e-7), (1e17, 1e17 + 64.0)] {
            let wins = WinSums { sum: 2_000_000_000 - 2, squares: 1_000_000_000u128.pow(2) + 999_999_998u128.pow(2) };
            let metrics = [(Metric::Mse, Series::of(&[low, high]))].into();
            let mut totals = Totals { trials: 2, metrics, wins: vec![wins], blocks: BTreeMap::new() };
            for _ in 0..39 {
                totals.merge(&totals.clone());
            }
            let estimate = totals.metrics[&Metric::Mse].estimate().unwrap();
            assert_eq!((estimate.trials, estimate.mean), (1 << 40, (low + high) / 2.0));
            assert!((estimate.sd.unwrap() / ((high - low) / 2.0) - 1.0).abs() < 1e-11);
            let wins = totals.wins_of(0).unwrap();
            assert_eq!(wins.mean, 999_999_999.0);
            assert!((wins.sd.unwrap() - 1.0).abs() < 1e-11);
        }
    }
}
