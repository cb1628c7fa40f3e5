//! The version of the stored files, and how the totals of format 1 are read.
//!
//! Format 1 stored each metric's totals by position. Format 2 stores them by name. A folder of format 1 is never rewritten:
//! its checkpoints are converted as they are read.

use std::collections::BTreeMap;

use hustings_model::{Metric, WinSums};
use hustings_stats::{BlockTimes, Series, Totals};
use serde::Deserialize;

/// Raised whenever a stored file changes in a way that an earlier release could not read.
pub const FORMAT_VERSION: u32 = 2;

/// The metrics of format 1, by position. An election alone has the first nine.
const FORMAT_1_METRICS: [Metric; 16] = [
    Metric::Mae,
    Metric::Mse,
    Metric::Dispersion,
    Metric::Gini,
    Metric::RepeatRate,
    Metric::TimeoutMs,
    Metric::Ballots,
    Metric::StallRate,
    Metric::ByzantineShare,
    Metric::CommitMs,
    Metric::BlockMs,
    Metric::Views,
    Metric::ViewChangeRate,
    Metric::Messages,
    Metric::ForkRate,
    Metric::SafetyViolations,
];

/// [`Totals`] as format 1 stored them.
#[derive(Deserialize)]
pub struct Format1Totals {
    trials: u64,
    metrics: Vec<Series>,
    wins: Vec<WinSums>,
    /// Of `commit_ms` and `block_ms`.
    blocks: [Series; 2],
}

impl From<Format1Totals> for Totals {
    fn from(old: Format1Totals) -> Self {
        let mut blocks = BTreeMap::new();
        for (metric, series) in [Metric::CommitMs, Metric::BlockMs].into_iter().zip(&old.blocks) {
            if let Some(estimate) = series.estimate() {
                blocks.insert(metric, BlockTimes::of_histogram(&series.histogram, estimate.min, estimate.max));
            }
        }
        Self {
            trials: old.trials,
            metrics: FORMAT_1_METRICS.into_iter().zip(old.metrics).collect(),
            wins: old.wins,
            blocks,
        }
    }
}
