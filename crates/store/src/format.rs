//! The version of the stored files, and how the studies and totals of format 1 are read.
//!
//! Format 1 stored each metric's totals by position. Format 2 stores them by name. A folder of format 1 is never rewritten:
//! its checkpoints are converted as they are read.

use std::collections::BTreeMap;
use std::path::Path;

use hustings_model::{Metric, WinSums};
use hustings_registry::Draft;
use hustings_stats::{BlockTimes, Series, Totals};
use hustings_study::Study;
use hustings_text::Invalid;
use serde::Deserialize;

use crate::reader::format_of;
use crate::tables::StoredTable;

/// Raised whenever a stored file changes in a way that an earlier release could not read.
pub const FORMAT_VERSION: u32 = 2;

/// The study that a run of this format stored.
pub fn resolve_stored(mut draft: Draft, format_version: u32) -> Result<Study, Invalid> {
    if format_version == 1 {
        draft.mark_as_format_1();
    }
    draft.resolve()
}

/// The study in a folder whose manifest is lost. Its summary, if it has one, says which format it is in.
pub fn read_study_file(folder: &Path) -> Result<Study, Invalid> {
    let draft = Draft::read(&folder.join("study.toml"))?;
    let format_version = format_of(&folder.join(StoredTable::Summary.file_name()));
    resolve_stored(draft, format_version.unwrap_or(FORMAT_VERSION))
}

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
