//! Users' files, once read.

use std::collections::BTreeMap;
use std::sync::Arc;

use hustings_model::{FaultKind, Matrix, Role, Samples};
use hustings_text::Invalid;
use xxhash_rust::xxh3::Xxh3;

use crate::file::decode;
use crate::genesis::{Genesis, Sourced};
use crate::sheet::line_at;

/// The kinds of file that a key can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum FileKind {
    /// A row for each node.
    Roster,
    /// Measured times.
    Samples,
    /// Times between regions.
    Matrix,
    /// A chain's genesis.
    Genesis,
    /// Faults at set times.
    Schedule,
}

/// What decides how a file is read, besides its own text.
#[derive(Debug, Clone, Copy, Default)]
pub struct Context<'a> {
    /// The genesis that a roster joins.
    pub genesis: Option<&'a Genesis>,
    /// Whether a matrix is to hold round trips, and not one-way delays.
    pub wants_round_trips: bool,
    /// Whether a run of format 1 stored it. It is then read as it was for that run.
    pub is_of_format_1: bool,
}

/// A file that a scenario depends on.
#[derive(Debug)]
pub struct Input {
    /// Without its folder.
    pub file_name: String,
    /// The file as it was, for the copy that a run keeps.
    pub bytes: Vec<u8>,
    /// A hash of the content, so that how the file was saved changes no number.
    pub digest: u64,
    /// The same for the columns that change a number only if a score names them.
    pub spare_digest: u64,
    /// What was taken from the file and what was left, in words.
    pub note: String,
    /// Whether it is read as in format 1, and would give something else if it were read anew.
    pub needs_format_1: bool,
    content: Content,
}

/// What was read from a file, for each `FileKind`.
#[derive(Debug)]
pub enum Content {
    Roster(Box<Roster>),
    Samples(Arc<Samples>),
    Matrix(Arc<Matrix>),
    Genesis(Box<Genesis>),
    Schedule(Vec<ScheduleRow>),
}

impl Content {
    pub fn digest(&self) -> u64 {
        let mut digest = Digest::default();
        match self {
            Content::Roster(roster) => {
                digest.add_texts("names", &roster.names);
                digest.add_numbers("mean_ms", &roster.mean_ms, |x| x.to_bits());
                digest.add_numbers("sigma_ratio", &roster.sigma_ratio, |x| x.to_bits());
                digest.add_numbers("stakes", &roster.stakes, |x| *x);
                digest.add_texts("regions", &roster.regions);
                digest.add_numbers("roles", &roster.roles, |x| *x as u64);
                digest.add_numbers("priorities", &roster.priorities, |x| *x as u64);
                for (name, column) in &roster.costs {
                    digest.add_numbers(name, column, |x| x.to_bits());
                }
            }
            Content::Samples(samples) => digest.add_numbers("samples", &samples.sorted, |x| x.to_bits()),
            Content::Matrix(matrix) => {
                digest.add_texts("labels", &matrix.labels);
                // NaN marks a gap, and has many bit patterns.
                digest.add_numbers("ms", &matrix.ms, |x| if x.is_nan() { u64::MAX } else { x.to_bits() });
            }
            // Its other settings reach the scenario as keys.
            Content::Genesis(genesis) => digest.add_texts("validators", &genesis.validators),
            Content::Schedule(rows) => {
                for row in rows {
                    digest.add_numbers(row.kind.name(), &[row.at_ms], |x| x.to_bits());
                    digest.add_texts("nodes", &row.nodes);
                }
            }
        }
        digest.hasher.digest()
    }
}

/// A fault as a schedule gives it.
#[derive(Debug, Clone, PartialEq)]
pub struct ScheduleRow {
    /// When it strikes.
    pub at_ms: f64,
    /// What happens.
    pub kind: FaultKind,
    /// To whom, as the file names them.
    pub nodes: Vec<String>,
    /// Where the row starts in the file's text.
    pub(crate) offset: usize,
}

/// A column per property and an entry per node. A column that the file lacks is empty.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Roster {
    /// What the nodes are called.
    pub names: Vec<String>,
    /// Other names for the same nodes, which change no number.
    pub addresses: Vec<String>,
    /// The means of their timeouts.
    pub mean_ms: Vec<f64>,
    /// The sigmas of their timeouts, over the means.
    pub sigma_ratio: Vec<f64>,
    /// What their votes weigh.
    pub stakes: Vec<u64>,
    /// Their places in a matrix of delays.
    pub regions: Vec<String>,
    /// Empty if all are honest.
    pub roles: Vec<Role>,
    /// CometBFT's proposer priorities before the first round.
    pub priorities: Vec<i64>,
    /// What each node's work costs, by the name of the key that the column stands in for.
    pub costs: BTreeMap<&'static str, Vec<f64>>,
    /// For a score, every column as it is written: its numbers, or why it is not all numbers.
    pub numbers: BTreeMap<String, Result<Vec<f64>, Invalid>>,
    /// The height after whose first pick the priorities stood so, if the file says.
    pub priorities_at: Option<u64>,
    /// The wait after each block that the file's client has by default.
    pub timeout_commit_ms: Option<Sourced<f64>>,
    /// Those of a table.
    pub columns: Vec<RosterColumn>,
}

/// A column of a roster.
#[derive(Debug, Clone, PartialEq)]
pub struct RosterColumn {
    /// As in the header.
    pub name: String,
    /// The usual name of what it gives. Nothing if only a score could use it.
    pub meaning: Option<&'static str>,
}

impl Roster {
    /// Moves the row `order[i]` to place `i`. Empty columns stay empty.
    pub(crate) fn reorder(&mut self, order: &[usize]) {
        fn reorder<T: Clone>(column: &mut Vec<T>, order: &[usize]) {
            *column = order.iter().filter_map(|row| column.get(*row).cloned()).collect();
        }
        let Self { names, addresses, mean_ms, sigma_ratio, stakes, regions, roles, priorities, costs, numbers, .. } =
            self;
        reorder(names, order);
        reorder(addresses, order);
        reorder(mean_ms, order);
        reorder(sigma_ratio, order);
        reorder(stakes, order);
        reorder(regions, order);
        reorder(roles, order);
        reorder(priorities, order);
        costs.values_mut().for_each(|column| reorder(column, order));
        numbers.values_mut().flatten().for_each(|column| reorder(column, order));
    }
}

impl Input {
    pub(crate) fn new(file_name: String, bytes: Vec<u8>, content: Content, note: String) -> Self {
        let digest = content.digest();
        let mut spare = Digest::default();
        if let Content::Roster(roster) = &content {
            for (name, column) in &roster.numbers {
                spare.add_numbers(name, column.as_deref().unwrap_or_default(), |x| x.to_bits());
            }
        }
        Self { file_name, bytes, content, digest, spare_digest: spare.hasher.digest(), note, needs_format_1: false }
    }

    /// What it holds, if it is a roster.
    pub fn roster(&self) -> Option<&Roster> {
        if let Content::Roster(roster) = &self.content { Some(roster) } else { None }
    }

    /// What it holds, if it is a genesis.
    pub fn genesis(&self) -> Option<&Genesis> {
        if let Content::Genesis(genesis) = &self.content { Some(genesis) } else { None }
    }

    /// What it holds, if it is of measured times.
    pub fn samples(&self) -> Option<&Arc<Samples>> {
        if let Content::Samples(samples) = &self.content { Some(samples) } else { None }
    }

    /// What it holds, if it is a schedule.
    pub fn schedule(&self) -> Option<&[ScheduleRow]> {
        if let Content::Schedule(rows) = &self.content { Some(rows) } else { None }
    }

    /// The line of one of those rows, from 1.
    pub fn line_of(&self, row: &ScheduleRow) -> usize {
        decode(&self.bytes).map_or(1, |text| line_at(&text, row.offset))
    }

    /// What it holds, if it is a matrix.
    pub fn matrix(&self) -> Option<&Arc<Matrix>> {
        if let Content::Matrix(matrix) = &self.content { Some(matrix) } else { None }
    }
}

/// A hash of labelled columns. Empty columns leave no trace, so adding a column later keeps every digest.
#[derive(Default)]
struct Digest {
    hasher: Xxh3,
}

impl Digest {
    fn add_numbers<T>(&mut self, label: &str, column: &[T], to_bits: impl Fn(&T) -> u64) {
        if column.is_empty() {
            return;
        }
        self.hasher.update(label.as_bytes());
        for entry in column {
            self.hasher.update(&to_bits(entry).to_le_bytes());
        }
    }

    fn add_texts(&mut self, label: &str, column: &[String]) {
        self.add_numbers(label, column, |text| xxhash_rust::xxh3::xxh3_64(text.to_lowercase().as_bytes()));
    }
}
