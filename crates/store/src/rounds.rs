//! Kept rounds as Parquet, written as the engine makes them.
//!
//! The kernel runs a *group* of sixteen trials side by side, so their rounds come mixed. Each trial's rounds wait in a list of
//! their own until the group is over, and are then written in order. A very long trial is written in stretches, so that memory
//! stays small. Engines say nothing of rounds that stall: those are the gaps, which are filled in here.

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, Float64Builder, Int32Builder, Int64Builder};
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, SchemaRef};
use hustings_model::{Basis, BlockResult, RoundResult};

use crate::columns;
use crate::error::Error;
use crate::folder::Folder;
use crate::kept::RowKind;
use crate::plan::Plan;
use crate::rows_writer::{RowSchemas, RowsWriter};

const GROUP: u64 = 16;
/// The rounds of one trial that may wait.
const MOST_WAITING: usize = 1 << 14;
/// The rows that are encoded at a time.
const BATCH_ROWS: usize = 1 << 14;

/// Those of every file in a run of this plan.
pub(crate) fn schema(plan: &Plan) -> SchemaRef {
    let mut fields = vec![
        ("scenario_id", DataType::Utf8),
        ("trial", DataType::Int64),
        ("round", DataType::Int32),
        ("leader", DataType::Int32),
        ("timeout_ms", DataType::Float64),
        ("ballots", DataType::Int64),
    ];
    if plan.has_protocol() {
        let times = [("commit_ms", DataType::Float64), ("block_ms", DataType::Float64)];
        fields.extend(times.into_iter().chain([("views", DataType::Int32), ("txs", DataType::Int64)]));
    }
    columns::schema(fields)
}

/// Rows that are not yet encoded.
#[derive(Default)]
struct Columns {
    trial: Int64Builder,
    round: Int32Builder,
    leader: Int32Builder,
    timeout_ms: Float64Builder,
    ballots: Int64Builder,
    commit_ms: Float64Builder,
    block_ms: Float64Builder,
    views: Int32Builder,
    txs: Int64Builder,
}

/// One trial of the present group.
#[derive(Clone, Default)]
struct Lane {
    waiting: Vec<RoundResult>,
    /// The rounds that have their rows.
    written: u32,
}

/// Writes the rounds of a range of one scenario's trials.
pub struct RoundsWriter<'a> {
    scenario_id: String,
    first_trial: u64,
    /// The first trial that is not known to be over.
    open_trial: u64,
    /// By trial, modulo the group.
    lanes: Vec<Lane>,
    rounds: u32,
    has_protocol: bool,
    holds_ballots: bool,
    /// Those that a stalled round counts as. A chain that has stalled holds none.
    stalled_ballots: Option<i64>,
    columns: Columns,
    file: RowsWriter<'a>,
}

impl<'a> RoundsWriter<'a> {
    /// For a case's trials from this one on.
    pub fn new(folder: &'a Folder, case: usize, first_trial: u64, schemas: &RowSchemas) -> Result<Self, Error> {
        let scenario = folder.plan.scenario(case);
        let has_protocol = scenario.consensus.is_some();
        Ok(Self {
            scenario_id: scenario.id().to_string(),
            first_trial,
            open_trial: first_trial,
            lanes: vec![Lane::default(); GROUP as usize],
            rounds: scenario.rounds,
            has_protocol,
            holds_ballots: scenario.election.rule.basis != Basis::Protocol,
            stalled_ballots: (!has_protocol).then_some(scenario.election.max_ballots.into()),
            columns: Columns::default(),
            file: RowsWriter::new(folder, case, RowKind::Rounds, schemas)?,
        })
    }

    /// A trial's rounds must come in order, and so must the groups.
    #[inline]
    pub fn add(&mut self, round: RoundResult) -> Result<(), Error> {
        let group_start = round.trial - round.trial % GROUP;
        if group_start > self.open_trial {
            self.end_trials_before(group_start)?;
        }
        let waiting = &mut self.lanes[(round.trial % GROUP) as usize].waiting;
        waiting.push(round);
        if waiting.len() == MOST_WAITING {
            for trial in self.open_trial..=round.trial {
                self.write_waiting(trial)?;
            }
        }
        Ok(())
    }

    /// Ends the file with these trials, which are over. It then waits to be published.
    ///
    /// If a stop cut off a later trial of which some rounds are in the file, the file is dropped. The next run makes it again.
    pub fn finish(mut self, end: u64) -> Result<(), Error> {
        self.end_trials_before(end)?;
        if self.open_trial != end || self.lanes.iter().any(|lane| lane.written > 0) {
            return Ok(());
        }
        self.encode()?;
        self.file.save(self.first_trial..end).map(drop)
    }

    fn end_trials_before(&mut self, end: u64) -> Result<(), Error> {
        while self.open_trial < end {
            let trial = self.open_trial;
            self.write_waiting(trial)?;
            let lane = &mut self.lanes[(trial % GROUP) as usize];
            let written = std::mem::take(&mut lane.written);
            self.write_stalled(trial, written..self.rounds)?;
            self.open_trial += 1;
        }
        Ok(())
    }

    fn write_waiting(&mut self, trial: u64) -> Result<(), Error> {
        let place = (trial % GROUP) as usize;
        let Lane { mut waiting, mut written } = std::mem::take(&mut self.lanes[place]);
        for round in waiting.drain(..) {
            self.write_stalled(trial, written..round.round)?;
            written = round.round + 1;
            let columns = &mut self.columns;
            columns.leader.append_value(round.leader as i32);
            columns.timeout_ms.append_option(Some(round.timeout_ms).filter(|ms| !ms.is_nan()));
            columns.ballots.append_option(self.holds_ballots.then_some(round.ballots as i64));
            self.end_row(trial, round.round, round.block)?;
        }
        self.lanes[place] = Lane { waiting, written };
        Ok(())
    }

    #[inline]
    fn write_stalled(&mut self, trial: u64, rounds: std::ops::Range<u32>) -> Result<(), Error> {
        for round in rounds {
            self.columns.leader.append_null();
            self.columns.timeout_ms.append_null();
            self.columns.ballots.append_option(self.stalled_ballots);
            self.end_row(trial, round, None)?;
        }
        Ok(())
    }

    #[inline]
    fn end_row(&mut self, trial: u64, round: u32, block: Option<BlockResult>) -> Result<(), Error> {
        let columns = &mut self.columns;
        columns.trial.append_value(trial as i64);
        columns.round.append_value(round as i32);
        if self.has_protocol {
            columns.commit_ms.append_option(block.map(|block| block.commit_ms));
            columns.block_ms.append_option(block.map(|block| block.block_ms));
            columns.views.append_option(block.map(|block| block.views as i32));
            columns.txs.append_option(block.and_then(|block| block.txs).map(|txs| txs as i64));
        }
        if columns.trial.len() == BATCH_ROWS { self.encode() } else { Ok(()) }
    }

    fn encode(&mut self) -> Result<(), Error> {
        self.file.write(&self.columns.take(&self.scenario_id))
    }
}

impl Columns {
    /// Without the columns of blocks, if it has none.
    fn take(&mut self, scenario_id: &str) -> RecordBatch {
        let rows = self.trial.len();
        let mut table: Vec<(&str, ArrayRef)> = vec![
            ("scenario_id", Arc::new(StringArray::new_repeated(scenario_id, rows))),
            ("trial", Arc::new(self.trial.finish())),
            ("round", Arc::new(self.round.finish())),
            ("leader", Arc::new(self.leader.finish())),
            ("timeout_ms", Arc::new(self.timeout_ms.finish())),
            ("ballots", Arc::new(self.ballots.finish())),
            ("commit_ms", Arc::new(self.commit_ms.finish())),
            ("block_ms", Arc::new(self.block_ms.finish())),
            ("views", Arc::new(self.views.finish())),
            ("txs", Arc::new(self.txs.finish())),
        ];
        table.retain(|(_, column)| column.len() == rows);
        columns::batch(table)
    }
}
