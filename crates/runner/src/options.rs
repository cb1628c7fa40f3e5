//! How to run a study.

use std::path::PathBuf;
use std::time::Duration;

use hustings_kernel::SimdLevel;
use hustings_model::engine::Engine;
use hustings_registry::Registry;
use hustings_store::{Keep, Kept};

use crate::shard::Shard;

/// How to run a study. Only `engine` changes any number.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The run's folder. By default, `results/<name>-<hash>`.
    pub out: Option<PathBuf>,
    /// By default, all that the process may use.
    pub threads: Option<usize>,
    /// In place of the study's `engine`.
    pub engine: Option<Engine>,
    /// The vector instructions to use.
    pub simd: SimdLevel,
    /// The row to write for each trial, beside the totals.
    pub keep: Keep,
    /// Also write a row for each round.
    pub keep_rounds: bool,
    /// Run only this slice of the work.
    pub shard: Option<Shard>,
    /// Save the work and stop after this long.
    pub max_time: Option<Duration>,
    /// Redo the work that the folder holds.
    pub fresh: bool,
    /// The rules and protocols that the study was resolved with.
    pub registry: Registry,
}

impl Options {
    /// All the rows to write.
    pub fn kept(&self) -> Kept {
        Kept { trials: self.keep, rounds: self.keep_rounds }
    }

    /// The threads that a run would use.
    pub fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(hustings_store::threads::available).max(1)
    }
}
