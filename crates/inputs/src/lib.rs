//! Readers for the files that users already have.

mod cache;
mod file;
mod genesis;
mod input;
mod json;
mod log;
mod matrix;
mod roster;
mod samples;
mod schedule;
mod sheet;
#[cfg(test)]
mod tests;
mod validators;

pub use cache::FileCache;
pub use file::read_text;
pub use genesis::turn_key;
pub use input::{Context, FileKind, Genesis, Input, Roster, ScheduleRow};
pub use log::Log;
