//! A run's folder: what it is a run of, the work done so far, and the Parquet tables.
//!
//! Nothing is locked. Every file appears whole or not at all, no two processes write the same checkpoint, and
//! whoever reads picks from the checkpoints a set that counts no trial twice. [`lifecycle`] says how a command takes up a
//! folder.

mod checkpoints;
mod columns;
mod disk;
mod error;
mod finish;
mod folder;
mod format;
mod fragments;
mod frames;
mod kept;
pub mod lifecycle;
mod manifest;
mod plan;
mod products;
pub mod ranges;
mod reader;
mod record;
mod results;
mod rounds;
mod rows;
mod rows_writer;
pub mod summary;
mod tables;
mod target;
pub mod threads;
mod work;

pub use checkpoints::Checkpoints;
pub use disk::write_atomically;
pub use error::Error;
pub use folder::Folder;
pub use format::FORMAT_VERSION;
pub use fragments::{Control, table_seconds};
pub use frames::Session;
pub use plan::{Keep, Kept, Plan};
pub use products::{figure_paths, remove_report, report_path};
pub use reader::read_table;
pub use results::{BlockRow, NodeRow, Results, ScenarioRow};
pub use rounds::RoundsWriter;
pub use rows_writer::RowSchemas;
pub use tables::{StoredTable, Tables};
pub use target::Target;
pub use work::{Missing, Work};
