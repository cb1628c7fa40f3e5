//! Reads Parquet tables, whole or row by row.

use std::fs::File;
use std::ops::ControlFlow;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;

use crate::disk::cannot_read;
use crate::error::Error;

const ROWS_AT_A_TIME: usize = 1 << 16;

/// One cell. If it is null, or of another type than is asked for, it reads as empty.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    column: &'a ArrayRef,
    row: usize,
}

impl<'a> Field<'a> {
    pub fn text(self) -> &'a str {
        self.column.as_string_opt::<i32>().map_or("", |texts| texts.value(self.row))
    }

    pub fn count(self) -> u64 {
        self.column.as_primitive_opt::<Int64Type>().map_or(0, |counts| counts.value(self.row) as u64)
    }

    pub fn real(self) -> Option<f64> {
        let reals = self.column.as_primitive_opt::<Float64Type>()?;
        reals.is_valid(self.row).then(|| reals.value(self.row))
    }
}

/// Visits each row's cells in these columns, until `visit` breaks off.
pub fn scan(path: &Path, names: &[&str], mut visit: impl FnMut(&[Field]) -> ControlFlow<()>) -> Result<(), Error> {
    for batch in batches(path, Some(names)).map_err(cannot_read(path))? {
        let batch = batch.map_err(cannot_read(path))?;
        let mut fields = Vec::new();
        for name in names {
            let column = batch.column_by_name(name).ok_or_else(|| format!("it has no column `{name}`"));
            fields.push(Field { column: column.map_err(cannot_read(path))?, row: 0 });
        }
        for row in 0..batch.num_rows() {
            fields.iter_mut().for_each(|field| field.row = row);
            if visit(&fields).is_break() {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// The format version in a table's metadata. Nothing if the table cannot be read.
pub fn format_of(path: &Path) -> Option<u32> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path).ok()?).ok()?;
    let entries = builder.metadata().file_metadata().key_value_metadata()?;
    entries.iter().find(|entry| entry.key == "format_version")?.value.as_ref()?.parse().ok()
}

/// A whole Parquet file as Arrow.
pub fn read_table(path: &Path) -> Result<Vec<RecordBatch>, Error> {
    batches(path, None).map_err(cannot_read(path))?.collect::<Result<_, _>>().map_err(cannot_read(path))
}

pub fn batches(path: &Path, columns: Option<&[&str]>) -> Result<ParquetRecordBatchReader, ParquetError> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?;
    let projection = match columns {
        Some(columns) => ProjectionMask::columns(builder.parquet_schema(), columns.iter().copied()),
        None => ProjectionMask::all(),
    };
    builder.with_projection(projection).with_batch_size(ROWS_AT_A_TIME).build()
}
