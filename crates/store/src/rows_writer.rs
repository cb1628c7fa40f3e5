//! Writes a file of kept trials or rounds. All of a run's files of one kind have the same columns, so they read as one table.

use std::io::{self, Write};

use arrow_array::{RecordBatch, RecordBatchReader, new_null_array};
use arrow_schema::SchemaRef;
use hustings_model::Metric;
use hustings_model::engine::STREAM_VERSION;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use tempfile::NamedTempFile;

use crate::error::Error;
use crate::folder::Folder;
use crate::kept::{Checksum, RowKind, RowsFile};
use crate::plan::Plan;
use crate::ranges::Trials;
use crate::work::Work;
use crate::{columns, disk, reader, rounds, rows};

/// The columns of each kind of file, in a run of one plan.
pub struct RowSchemas {
    trials: SchemaRef,
    counts: SchemaRef,
    rounds: SchemaRef,
}

impl RowSchemas {
    /// They cover every scenario of the plan.
    pub fn of(plan: &Plan) -> Self {
        Self { trials: rows::schema(plan, false), counts: rows::schema(plan, true), rounds: rounds::schema(plan) }
    }

    fn get(&self, kind: RowKind) -> &SchemaRef {
        match kind {
            RowKind::Trials => &self.trials,
            RowKind::Counts => &self.counts,
            RowKind::Rounds => &self.rounds,
        }
    }
}

/// A draft, and the checksum of what has gone into it.
struct Draft {
    file: NamedTempFile,
    checksum: Checksum,
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.checksum.write(&bytes[..written])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

pub(crate) struct RowsWriter<'a> {
    folder: &'a Folder,
    case: usize,
    kind: RowKind,
    schema: SchemaRef,
    writer: ArrowWriter<Draft>,
}

impl<'a> RowsWriter<'a> {
    pub fn new(folder: &'a Folder, case: usize, kind: RowKind, schemas: &RowSchemas) -> Result<Self, Error> {
        let schema = schemas.get(kind).clone();
        let file = disk::draft_in(&folder.state()).map_err(disk::cannot_write(&folder.path))?;
        let draft = Draft { file, checksum: Checksum::new(folder.plan.stream(case)) };
        let writer = ArrowWriter::try_new(draft, schema.clone(), Some(properties(&folder.plan)))
            .map_err(disk::cannot_write(&folder.path))?;
        Ok(Self { folder, case, kind, schema, writer })
    }

    /// A column that the batch lacks is filled with nulls.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<(), Error> {
        let mut table = Vec::new();
        for field in self.schema.fields() {
            let column = batch.column_by_name(field.name()).cloned();
            table.push((field.name(), column.unwrap_or_else(|| new_null_array(field.data_type(), batch.num_rows()))));
        }
        self.writer.write(&columns::batch(table)).map_err(disk::cannot_write(&self.folder.path))
    }

    /// Ends the file, which holds these trials. It then waits to be published.
    pub fn save(self, trials: Trials) -> Result<RowsFile, Error> {
        let Self { folder, case, kind, writer, .. } = self;
        let Draft { file, checksum } = writer.into_inner().map_err(disk::cannot_write(&folder.path))?;
        let saved = RowsFile::new(&folder.path, folder.plan.scenario(case).id(), trials, kind, &checksum);
        disk::publish(file, &saved.path()).map_err(disk::cannot_write(&saved.path()))?;
        Ok(saved)
    }
}

/// Settings that keep up with the kernel.
fn properties(plan: &Plan) -> WriterProperties {
    let mut properties = columns::properties(plan)
        .set_compression(Compression::UNCOMPRESSED)
        .set_statistics_enabled(EnabledStatistics::None);
    for counter in ["trial", "round"] {
        properties = properties
            .set_column_dictionary_enabled(counter.into(), false)
            .set_column_encoding(counter.into(), Encoding::DELTA_BINARY_PACKED);
    }
    // A time seldom repeats, so a dictionary of them would only cost.
    for metric in Metric::ALL.iter().filter(|metric| !metric.is_discrete()) {
        properties = properties.set_column_dictionary_enabled(metric.name().into(), false);
    }
    properties.build()
}

impl Work<'_> {
    /// Rewrites the kept files that lack a column, as they do once a study has grown to measure more. Says whether any did.
    pub fn widen_rows(&self) -> Result<bool, Error> {
        let plan = &self.folder.plan;
        let mut has_widened = false;
        // What an earlier release stored stays as it is. Such a run cannot grow.
        if plan.stream_version != STREAM_VERSION {
            return Ok(has_widened);
        }
        let schemas = RowSchemas::of(plan);
        for case in plan.cases() {
            for file in &self.rows[case] {
                let path = file.path();
                // Another process may have moved it, or removed it as a repeat.
                let Ok(batches) = reader::batches(&path, None) else { continue };
                if batches.schema().fields() == schemas.get(file.kind).fields() {
                    continue;
                }
                let mut wider = RowsWriter::new(self.folder, case, file.kind, &schemas)?;
                for batch in batches {
                    wider.write(&batch.map_err(disk::cannot_read(&path))?)?;
                }
                if wider.save(file.trials.clone())?.name() != file.name() {
                    file.remove()?;
                    has_widened = true;
                }
            }
        }
        Ok(has_widened)
    }
}
