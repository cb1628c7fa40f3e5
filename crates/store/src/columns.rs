//! Plain Arrow columns, and the Parquet settings that every table shares.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};

use crate::format::FORMAT_VERSION;
use crate::plan::Plan;
use crate::summary::Datum;

pub fn texts<T: AsRef<str>>(values: impl Iterator<Item = Option<T>>) -> ArrayRef {
    Arc::new(values.collect::<StringArray>())
}

pub fn counts(values: impl Iterator<Item = Option<u64>>) -> ArrayRef {
    Arc::new(values.map(|value| value.and_then(|value| i64::try_from(value).ok())).collect::<Int64Array>())
}

pub fn reals(values: impl Iterator<Item = Option<f64>>) -> ArrayRef {
    Arc::new(values.map(|value| value.filter(|value| value.is_finite())).collect::<Float64Array>())
}

/// A column of the type that its cells have.
pub fn of_data(data: &[Datum]) -> ArrayRef {
    match data.first() {
        Some(Datum::Count(_)) => {
            counts(data.iter().map(|datum| if let Datum::Count(count) = datum { *count } else { None }))
        }
        Some(Datum::Real(_)) => {
            reals(data.iter().map(|datum| if let Datum::Real(real) = datum { *real } else { None }))
        }
        _ => texts(data.iter().map(|datum| if let Datum::Text(text) = datum { text.as_ref() } else { None })),
    }
}

/// Every column may hold nulls, so that all batches and files of a table have one schema.
pub fn batch(columns: Vec<(impl AsRef<str>, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, column)| (name, column, true)))
        .expect("the columns are of one length")
}

/// The schema of such a batch.
pub fn schema(columns: Vec<(&str, DataType)>) -> SchemaRef {
    Arc::new(Schema::new(columns.into_iter().map(|(name, kind)| Field::new(name, kind, true)).collect::<Vec<_>>()))
}

/// The batch as a whole Parquet file.
pub fn encode(batch: &RecordBatch, properties: WriterProperties) -> Result<Vec<u8>, ParquetError> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties))?;
    writer.write(batch)?;
    writer.into_inner()
}

pub fn properties(plan: &Plan) -> WriterPropertiesBuilder {
    let metadata = [
        ("format_version", FORMAT_VERSION.to_string()),
        ("stream_version", plan.stream_version.to_string()),
        ("hustings_version", env!("CARGO_PKG_VERSION").to_owned()),
        ("seed", plan.study.seed.to_string()),
    ];
    let metadata = metadata.map(|(key, value)| KeyValue::new(key.into(), value)).to_vec();
    WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(1 << 18))
        .set_key_value_metadata(Some(metadata))
}
