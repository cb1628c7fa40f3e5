//! A run's folder: what it is a run of, the work done so far, and the Parquet tables.
//!
//! Nothing is locked. Every file appears whole or not at all, no two processes write the same checkpoint, and
//! whoever reads picks from the checkpoints a set that counts no trial twice. [`lifecycle`] has the states that a folder
//! goes through.

mod columns;
mod disk;
mod folder;
mod fragments;
mod kept;
pub mod lifecycle;
mod manifest;
mod part;
mod plan;
mod products;
pub mod ranges;
mod record;
mod results;
mod rows;
mod tables;
pub mod threads;
mod work;

use hustings_model::Invalid;

pub use disk::write_atomically;
pub use folder::Folder;
pub use fragments::{Control, table_seconds};
pub use part::{Checkpoints, Session};
pub use plan::{Keep, Plan};
pub use products::{figure_path, remove_report, report_path};
pub use results::{NodeRow, Results, ScenarioRow, read_table};
pub use tables::Table;
pub use work::{Missing, Work};

/// Raised whenever a stored file changes in a way that an earlier release could not read.
pub const FORMAT_VERSION: u32 = 2;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Bad input, found before any work.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// Something went wrong on the way, such as a full disk.
    #[error("{0}")]
    Failed(String),
}
