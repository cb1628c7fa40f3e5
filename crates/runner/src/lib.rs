//! Runs studies: on this machine's cores, in shards, or on a Slurm cluster.

mod audit;
mod cost;
mod engines;
mod forecast;
mod inputs;
mod merge;
mod monitor;
mod queue;
mod rotation;
mod run;
mod schedule;
mod shard;
pub mod slurm;
mod trace;
mod worker;

use std::path::PathBuf;
use std::time::Duration;

use hustings_model::engine::Engine;
use hustings_store::Keep;

pub use audit::{Audit, Finding, audit};
pub use engines::simulate;
pub use forecast::{Forecast, forecast};
pub use hustings_kernel::SimdLevel;
pub use merge::{Status, merge, status};
pub use rotation::Rotation;
pub use run::{Ending, Outcome, run};
pub use shard::Shard;
pub use trace::{Trace, trace};

/// How to run a study. Only `engine` changes any number.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// By default, `results/<name>-<hash>`.
    pub out: Option<PathBuf>,
    /// By default, all that the process may use.
    pub threads: Option<usize>,
    /// In place of the study's `engine`.
    pub engine: Option<Engine>,
    pub simd: SimdLevel,
    pub keep: Keep,
    pub shard: Option<Shard>,
    pub max_time: Option<Duration>,
    /// Redo the work that the folder holds.
    pub fresh: bool,
}

impl Options {
    /// The threads that a run would use.
    pub fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(hustings_store::threads::available).max(1)
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    /// Of the work in hand, weighted by its expected cost.
    pub share: f64,
    /// Trials that this process has finished.
    pub trials: u64,
}

/// Follows a run, from the thread that started it.
pub trait Observer {
    /// Something that the user should know.
    fn note(&mut self, _text: &str) {}

    fn progress(&mut self, _progress: Progress) {}

    /// Hears once, near the start, how long a run of over a minute is expected to go on.
    fn expect(&mut self, _time_left: Duration) {}

    /// Asked many times a second. Once it says yes, the run saves its work and ends.
    fn should_stop(&mut self) -> bool {
        false
    }
}

/// The observer that ignores everything.
impl Observer for () {}
