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
mod workbook;

pub use cache::FileCache;
pub use file::read_text;
pub use genesis::{Genesis, Sourced, is_address, turn_key};
pub use input::{Context, FileKind, Input, Roster, RosterColumn, ScheduleRow};
pub use log::Log;
