//! A mean over trials, and its confidence interval.

use crate::quantile;
use crate::support::Support;

/// With fewer events than this, Student's interval covers too seldom.
const RARE: f64 = 100.0;
/// If the events come to this share of the trials, they are the rule and not rare.
const COMMON: f64 = 0.75;
/// With fewer events than this, the largest seen says little of how large one can be.
const FEW: f64 = 5.0;

/// What the trials in which a metric is defined say of it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    /// How many they are.
    pub trials: u64,
    /// Their mean.
    pub mean: f64,
    /// The standard deviation of a single trial. One trial has none.
    pub sd: Option<f64>,
    /// The least value. This and the next four are NaN for a measure of all trials together.
    pub min: f64,
    /// The value that 2.5% of trials do not exceed.
    pub q025: f64,
    /// The value that half of them do not exceed.
    pub median: f64,
    /// The value that 97.5% of them do not exceed.
    pub q975: f64,
    /// The greatest value.
    pub max: f64,
}

impl Estimate {
    /// The standard error of the mean.
    pub fn se(&self) -> Option<f64> {
        self.sd.map(|sd| sd / (self.trials as f64).sqrt())
    }

    /// Student's interval for the mean.
    ///
    /// Where most trials share the lowest or the highest value, the mean rests on the few events that moved a trial
    /// from it. The interval is then widened to Fay and Feuer's gamma interval for those events. That has width even
    /// if there were none.
    pub fn interval(&self, confidence: f64, support: Support) -> Option<(f64, f64)> {
        let is_constant = self.min == self.max;
        if is_constant && support.is_fixed {
            return Some((self.mean, self.mean));
        }
        let tail = (1.0 - confidence) / 2.0;
        let se = self.se()?;
        let half_width = if se > 0.0 { se * quantile::student(tail, self.trials as f64 - 1.0) } else { 0.0 };
        let mut low = self.mean - half_width;
        let mut high = self.mean + half_width;
        if support.is_discrete || is_constant {
            let event = support.event.unwrap_or(self.mean);
            // The median is only known to a thousandth.
            if self.median <= self.min * 1.001
                && let Some((least, most)) = self.rare_events(tail, self.mean - self.min, event)
            {
                low = low.min(self.min + least);
                high = high.max(self.min + most);
            }
            // A round that escapes a stall can fall the whole way from the top of the range.
            let drop = if self.max == support.most { (event * support.most).min(support.most) } else { event };
            if self.median >= self.max * 0.999
                && let Some((least, most)) = self.rare_events(tail, self.max - self.mean, drop)
            {
                low = low.min(self.max - most);
                high = high.max(self.max - least);
            }
        }
        Some((low.max(0.0), high.min(support.most)))
    }

    /// The interval for the trials' mean distance from the value that most of them share, if few left it.
    fn rare_events(&self, tail: f64, distance: f64, unseen_event: f64) -> Option<(f64, f64)> {
        let trials = self.trials as f64;
        let sum = trials * distance;
        let squares = (trials - 1.0) * self.sd?.powi(2) + trials * distance * distance;
        // So many events of equal size would give the same sums.
        let events = if sum > 0.0 { sum * sum / squares } else { 0.0 };
        if events >= RARE || events >= COMMON * trials {
            return None;
        }
        // The upper limit allows for one more event, as large as any.
        let largest_seen = self.max - self.min;
        let next = if events < FEW { largest_seen.max(unseen_event) } else { largest_seen };
        let least = quantile::gamma(tail, sum, squares);
        let most = quantile::gamma(1.0 - tail, sum + next, squares + next * next);
        Some((least / trials, most / trials))
    }
}
