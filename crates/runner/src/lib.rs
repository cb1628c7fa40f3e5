//! Runs studies: on this machine's cores, in shards, or on a Slurm cluster.

mod audit;
mod cost;
mod engines;
mod forecast;
mod in_memory;
mod inputs;
mod merge;
mod monitor;
mod observer;
mod options;
mod outcome;
mod queue;
mod run;
mod schedule;
mod shard;
pub mod slurm;
mod trace;
mod worker;

pub use audit::{Audit, Finding, MissedTurns, audit};
pub use engines::simulate;
pub use forecast::{Forecast, forecast};
pub use hustings_kernel::SimdLevel;
pub use in_memory::run_in_memory;
pub use merge::{Status, merge, status};
pub use observer::{Observer, Progress};
pub use options::Options;
pub use outcome::{Ending, Outcome};
pub use run::run;
pub use shard::Shard;
pub use trace::{Detail, Replay, Trace, trace, trace_with};
