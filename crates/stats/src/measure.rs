//! All that is said of one metric in one scenario: its estimate, its interval and its exact value.

use hustings_model::{Metric, Network, Scenario};

use crate::estimate::Estimate;
use crate::series::Series;
use crate::support::{Support, unseen_delay_ms};
use crate::totals::Totals;
use crate::{tail, unfairness};

/// One row of the summary.
#[derive(Debug, Clone, Copy, Default)]
pub struct Measure {
    /// Nothing if the metric is defined in no trial.
    pub estimate: Option<Estimate>,
    /// Of the mean. Its upper end is infinite if the tail is too heavy for the trials to give one.
    pub interval: Option<(f64, f64)>,
    /// The mean that theory gives, if it gives one.
    pub exact: Option<f64>,
}

impl Measure {
    /// From the trials alone, so without the exact value.
    pub fn of(metric: Metric, scenario: &Scenario, network: &Network, totals: &Totals, confidence: f64) -> Self {
        if metric == Metric::Unfairness {
            return unfairness::measure(scenario, network, totals, confidence);
        }
        let Some(series) = totals.metrics.get(&metric) else { return Self::default() };
        let Some(estimate) = series.estimate() else { return Self::default() };
        let support = Support::of(scenario, network, metric);
        let mut interval = estimate.interval(confidence, support);
        if let Some((low, high)) = &mut interval
            && !support.is_fixed
        {
            if is_unbounded(metric, scenario, network, totals, series) {
                *low = low.max(tail::lower_end(&estimate, &series.histogram, confidence));
                *high = f64::INFINITY;
            } else if metric.is_timed_by_block() {
                let skewness = tail::skewness(&estimate, &series.histogram);
                let seen = high.max(tail::upper_end(&estimate, skewness, confidence)) - estimate.mean;
                let unseen = unseen_delay_ms(scenario, network) * unseen_events(confidence) / estimate.trials as f64;
                *high = estimate.mean + seen.hypot(unseen);
            }
        }
        Self { estimate: Some(estimate), interval, exact: None }
    }

    /// Whether only a lower end is known for the mean.
    pub fn is_open_ended(&self) -> bool {
        self.interval.is_some_and(|(_, high)| high == f64::INFINITY)
    }

    /// Whether it is 0 by construction, and not merely in the trials so far.
    pub fn is_exactly_zero(&self) -> bool {
        self.interval == Some((0.0, 0.0))
    }

    /// Puts it together again from the summary's columns.
    pub fn from_statistics(trials: u64, read: impl Fn(Statistic) -> Option<f64>) -> Self {
        let of_single_trials = |statistic| read(statistic).unwrap_or(f64::NAN);
        let estimate = || {
            Some(Estimate {
                trials,
                mean: read(Statistic::Mean)?,
                sd: read(Statistic::Sd),
                min: of_single_trials(Statistic::Min),
                q025: of_single_trials(Statistic::Q025),
                median: of_single_trials(Statistic::Median),
                q975: of_single_trials(Statistic::Q975),
                max: of_single_trials(Statistic::Max),
            })
        };
        let interval = read(Statistic::CiLow).map(|low| (low, read(Statistic::CiHigh).unwrap_or(f64::INFINITY)));
        Self { estimate: estimate(), interval, exact: read(Statistic::Exact) }
    }
}

/// The events that a run may be expected to have, though it had none: 3.69 at 95%.
fn unseen_events(confidence: f64) -> f64 {
    -((1.0 - confidence) / 2.0).ln()
}

/// Whether the metric's mean may well rest on values that no trial has shown.
fn is_unbounded(metric: Metric, scenario: &Scenario, network: &Network, totals: &Totals, series: &Series) -> bool {
    if metric == Metric::TimeoutMs {
        // The leaders' timeouts are at most as skewed as their law. The trials show whether they are that skewed.
        let Some(estimate) = series.estimate() else { return false };
        let trials = estimate.trials as f64;
        return trials * f64::from(scenario.rounds) < tail::values_needed(network.laws[0].skewness())
            && trials < tail::values_needed(tail::skewness(&estimate, &series.histogram));
    }
    // A time that is taken block by block has the tail of the blocks.
    let (Some(consensus), Some(block_ms)) = (&scenario.consensus, totals.blocks.get(&Metric::BlockMs)) else {
        return false;
    };
    metric.is_timed_by_block()
        && consensus.protocol.makes_blocks()
        && tail::has_heavy_tail(block_ms, consensus.block_period_ms, consensus.view_timeout_ms)
}

/// A column of numbers in the summary.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the field of a measure that it is named for")]
pub enum Statistic {
    Mean,
    Sd,
    Se,
    CiLow,
    CiHigh,
    Min,
    Q025,
    Median,
    Q975,
    Max,
    Exact,
}

impl Statistic {
    /// In the order of the columns.
    pub const ALL: [Self; 11] = [
        Self::Mean,
        Self::Sd,
        Self::Se,
        Self::CiLow,
        Self::CiHigh,
        Self::Min,
        Self::Q025,
        Self::Median,
        Self::Q975,
        Self::Max,
        Self::Exact,
    ];

    /// The column's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Sd => "sd",
            Self::Se => "se",
            Self::CiLow => "ci_low",
            Self::CiHigh => "ci_high",
            Self::Min => "min",
            Self::Q025 => "q025",
            Self::Median => "median",
            Self::Q975 => "q975",
            Self::Max => "max",
            Self::Exact => "exact",
        }
    }

    /// Nothing where the tables hold a null.
    pub fn of(self, measure: &Measure) -> Option<f64> {
        let value = match self {
            Self::Mean => measure.estimate?.mean,
            Self::Sd => measure.estimate?.sd?,
            Self::Se => measure.estimate?.se()?,
            Self::CiLow => measure.interval?.0,
            Self::CiHigh => measure.interval?.1,
            Self::Min => measure.estimate?.min,
            Self::Q025 => measure.estimate?.q025,
            Self::Median => measure.estimate?.median,
            Self::Q975 => measure.estimate?.q975,
            Self::Max => measure.estimate?.max,
            Self::Exact => measure.exact?,
        };
        value.is_finite().then_some(value)
    }
}
