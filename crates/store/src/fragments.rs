//! Builds the tables a batch of scenarios at a time, so that memory stays small and a stop loses little.
//!
//! A batch's rows of each table are encoded as a small Parquet file: a *fragment*. Fragments are joined by copying their
//! row groups. They are also saved in `state/tables/` until the run is sealed, as are the exact values of a batch that
//! was stopped, which can take a second each. The next attempt goes on from there, to the same bytes.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use bytes::Bytes;
use hustings_model::Network;
use hustings_stats::Totals;
use hustings_stats::exact::Exact;
use parquet::arrow::ArrowWriter;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::Error;
use crate::folder::Folder;
use crate::plan::Plan;
use crate::tables::Analysis;
use crate::tables::StoredTable;
use crate::work::Work;
use crate::{columns, disk};

/// Lets another thread follow the building of the tables, and stop it.
#[derive(Debug, Default)]
pub struct Control {
    /// Set it to stop.
    pub stop: AtomicBool,
    /// The scenarios that are done.
    pub done: AtomicUsize,
    /// Those of them that an earlier attempt did.
    pub resumed: AtomicUsize,
}

/// How far a batch has got.
#[derive(Serialize, Deserialize)]
enum Stage {
    /// By scenario, where known.
    ExactValues(Vec<Option<Exact>>),
    /// By table.
    Fragments(Vec<Vec<u8>>),
}

/// About a hundred small scenarios at a time, or one that has many nodes.
fn batches(plan: &Plan) -> Vec<Range<usize>> {
    let mut batches = Vec::new();
    let mut start = 0;
    let mut load = 0;
    for case in plan.cases() {
        load += 1000 + plan.scenario(case).nodes();
        if load >= 100_000 || case + 1 == plan.cases().end {
            batches.push(start..case + 1);
            start = case + 1;
            load = 0;
        }
    }
    batches
}

impl Folder {
    fn fragments(&self) -> PathBuf {
        self.state().join("tables")
    }

    pub(crate) fn remove_fragments(&self) -> Result<(), Error> {
        disk::list(&self.fragments())?.iter().try_for_each(|(_, path)| disk::remove(path))?;
        let _ = std::fs::remove_dir(self.fragments());
        Ok(())
    }
}

impl Work<'_> {
    /// Writes the run's tables. Says whether it did, or was stopped.
    pub(crate) fn write_tables(&self, control: &Control) -> Result<bool, Error> {
        let plan = &self.folder.plan;
        let mut joiner = Joiner::new(plan, &self.folder.path, &self.folder.state())?;
        let batches = batches(plan);
        for cases in &batches {
            let file = self.stage_file(cases);
            let stage = match load(&file) {
                Some(Stage::Fragments(fragments)) => {
                    control.done.fetch_add(cases.len(), Relaxed);
                    control.resumed.fetch_add(cases.len(), Relaxed);
                    joiner.append(fragments)?;
                    continue;
                }
                Some(Stage::ExactValues(known)) => self.advance(cases, known, control)?,
                None => self.advance(cases, vec![None; cases.len()], control)?,
            };
            if cases.end < plan.cases().end || matches!(stage, Stage::ExactValues(_)) {
                save(&file, &stage)?;
            }
            match stage {
                Stage::Fragments(fragments) => joiner.append(fragments)?,
                Stage::ExactValues(_) => return Ok(false),
            }
        }
        joiner.finish().map(|()| true)
    }

    /// Writes the tables of the trials so far into another folder, and leaves the run's own alone.
    pub(crate) fn write_tables_to(&self, scratch: &Path) -> Result<(), Error> {
        let mut joiner = Joiner::new(&self.folder.plan, scratch, scratch)?;
        for cases in batches(&self.folder.plan) {
            let stage = match load(&self.stage_file(&cases)) {
                Some(Stage::ExactValues(known)) => self.advance(&cases, known, &Control::default())?,
                Some(fragments) => fragments,
                None => self.advance(&cases, vec![None; cases.len()], &Control::default())?,
            };
            if let Stage::Fragments(fragments) = stage {
                joiner.append(fragments)?;
            }
        }
        joiner.finish()
    }

    /// Its name is a hash of all that the batch's rows depend on, so one from another plan is never taken for it.
    fn stage_file(&self, cases: &Range<usize>) -> PathBuf {
        let done: Vec<_> = cases.clone().map(|case| self.done(case)).collect();
        let identity = format!("{} {} {cases:?} {done:?}", env!("CARGO_PKG_VERSION"), self.folder.fingerprint);
        self.folder.fragments().join(format!("{:016x}", xxh3_64(identity.as_bytes())))
    }

    /// Takes a batch to its fragments, unless it is stopped before it has every exact value.
    fn advance(&self, cases: &Range<usize>, mut known: Vec<Option<Exact>>, control: &Control) -> Result<Stage, Error> {
        let plan = &self.folder.plan;
        let resumed = known.iter().flatten().count();
        control.done.fetch_add(resumed, Relaxed);
        control.resumed.fetch_add(resumed, Relaxed);
        let networks: Vec<_> = cases.clone().into_par_iter().map(|case| Network::of(plan.scenario(case))).collect();
        known.par_iter_mut().zip(cases.clone()).zip(&networks).with_max_len(1).for_each(|((exact, case), network)| {
            // However soon it is stopped, an attempt gets one scenario further.
            let has_got_on = control.done.load(Relaxed) > control.resumed.load(Relaxed);
            if exact.is_none() && !(has_got_on && control.stop.load(Relaxed)) {
                *exact = Some(Exact::of(plan.scenario(case), network));
                control.done.fetch_add(1, Relaxed);
            }
        });
        if known.iter().any(Option::is_none) {
            return Ok(Stage::ExactValues(known));
        }
        let exact_values: Vec<_> = known.into_iter().flatten().collect();
        let analyse = |((case, network), exact)| Ok(Analysis::new(plan, case, network, self.totals(case)?, exact));
        let analyses: Vec<_> = cases
            .clone()
            .into_par_iter()
            .zip(&networks)
            .zip(&exact_values)
            .map(analyse)
            .collect::<Result<_, Error>>()?;
        let fragments = StoredTable::of(plan).into_par_iter().map(|table| encode(table, plan, &analyses));
        Ok(Stage::Fragments(fragments.collect::<Result<_, _>>().map_err(disk::cannot_write(&self.folder.path))?))
    }
}

fn encode(table: StoredTable, plan: &Plan, analyses: &[Analysis]) -> Result<Vec<u8>, ParquetError> {
    columns::encode(&table.rows(&plan.study, analyses), columns::properties(plan).build())
}

/// The time that one thread takes over a scenario's exact values and its nodes' rows, measured by making them.
pub fn table_seconds(plan: &Plan, case: usize) -> f64 {
    let started = Instant::now();
    let network = Network::of(plan.scenario(case));
    let exact = Exact::of(plan.scenario(case), &network);
    let _ = encode(StoredTable::Nodes, plan, &[Analysis::new(plan, case, &network, Totals::default(), &exact)]);
    started.elapsed().as_secs_f64()
}

/// A stage is not synced, since it can be made again. Its hash comes first, in case the disk lost part of it.
fn save(file: &Path, stage: &Stage) -> Result<(), Error> {
    let payload = postcard::to_vec(stage).expect("plain data always serialises");
    let write = || {
        std::fs::create_dir_all(file.parent().unwrap_or(file))?;
        std::fs::write(file, [&xxh3_64(&payload).to_le_bytes()[..], &payload].concat())
    };
    write().map_err(disk::cannot_write(file))
}

fn load(file: &Path) -> Option<Stage> {
    let bytes = std::fs::read(file).ok()?;
    let (hash, payload) = bytes.split_first_chunk()?;
    if u64::from_le_bytes(*hash) != xxh3_64(payload) {
        return None;
    }
    postcard::from_bytes(payload).ok()
}

/// Joins fragments into whole tables.
struct Joiner {
    /// By table: its draft, and where that will go.
    tables: Vec<(SerializedFileWriter<NamedTempFile>, PathBuf)>,
}

impl Joiner {
    fn new(plan: &Plan, folder: &Path, drafts: &Path) -> Result<Self, Error> {
        // The rows of a scenario that has no trials give each table's schema.
        let blank = [Analysis::new(plan, 0, &Network::of(plan.scenario(0)), Totals::default(), &Exact::default())];
        let mut tables = Vec::new();
        for table in StoredTable::of(plan) {
            let path = folder.join(table.file_name());
            let schema = table.rows(&plan.study, &blank).schema();
            let start =
                || ArrowWriter::try_new(disk::draft_in(drafts)?, schema, Some(columns::properties(plan).build()));
            let (writer, _) =
                start().and_then(ArrowWriter::into_serialized_writer).map_err(disk::cannot_write(&path))?;
            tables.push((writer, path));
        }
        Ok(Self { tables })
    }

    fn append(&mut self, fragments: Vec<Vec<u8>>) -> Result<(), Error> {
        for ((writer, path), fragment) in self.tables.iter_mut().zip(fragments) {
            copy_row_groups(&Bytes::from(fragment), writer).map_err(disk::cannot_write(path))?;
        }
        Ok(())
    }

    fn finish(self) -> Result<(), Error> {
        self.tables.into_par_iter().try_for_each(|(writer, path)| {
            let draft = writer.into_inner().map_err(disk::cannot_write(&path))?;
            disk::publish(draft, &path).map_err(disk::cannot_write(&path))
        })
    }
}

fn copy_row_groups(fragment: &Bytes, writer: &mut SerializedFileWriter<NamedTempFile>) -> Result<(), ParquetError> {
    for group in ParquetMetaDataReader::new().parse_and_finish(fragment)?.row_groups() {
        let mut copy = writer.next_row_group()?;
        for column in group.columns() {
            let chunk = ColumnCloseResult {
                bytes_written: column.compressed_size() as u64,
                rows_written: group.num_rows() as u64,
                metadata: column.clone(),
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            };
            copy.append_column(fragment, chunk)?;
        }
        copy.close()?;
    }
    Ok(())
}
