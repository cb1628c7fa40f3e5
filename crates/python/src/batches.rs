//! Tables for Arrow's C stream interface, which shares their buffers and copies none.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, RecordBatchIterator, StringArray};
use arrow_schema::Schema;
use hustings::{Cell, Error, Format, Table};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

#[pyclass(frozen)]
pub struct Batches {
    batches: Vec<RecordBatch>,
    /// The table as people read it.
    #[pyo3(get)]
    text: String,
}

impl Batches {
    pub fn read(files: &[PathBuf]) -> Result<Self, Error> {
        let batches = files.iter().map(|path| hustings::read_table(path)).collect::<Result<Vec<_>, _>>()?.concat();
        let columns = batches
            .first()
            .map(|batch| batch.schema().fields().iter().map(|field| field.name().clone()).collect::<Vec<_>>());
        let text = format!(
            "{} rows of {}",
            batches.iter().map(RecordBatch::num_rows).sum::<usize>(),
            columns.unwrap_or_default().join(", ")
        );
        Ok(Self { batches, text })
    }

    /// With every digit of its numbers.
    pub fn of(table: &Table) -> Result<Self, Error> {
        let data = table.as_data();
        let column = |place: usize| -> ArrayRef {
            let cells = || data.rows.iter().map(|row| &row[place]);
            match cells().find(|cell| **cell != Cell::Empty) {
                Some(Cell::Text(_)) => Arc::new(
                    cells()
                        .map(|cell| if let Cell::Text(text) = cell { Some(text) } else { None })
                        .collect::<StringArray>(),
                ),
                Some(Cell::Count(_)) => Arc::new(
                    cells()
                        .map(|cell| if let Cell::Count(count) = cell { i64::try_from(*count).ok() } else { None })
                        .collect::<Int64Array>(),
                ),
                _ => Arc::new(
                    cells()
                        .map(|cell| if let Cell::Number(value, _) = cell { Some(*value) } else { None })
                        .collect::<Float64Array>(),
                ),
            }
        };
        let batch = RecordBatch::try_from_iter(data.columns.iter().zip((0..).map(column)))
            .map_err(|error| Error::Failed(error.to_string()))?;
        Ok(Self { batches: vec![batch], text: table.render(Format::Table) })
    }
}

#[pymethods]
impl Batches {
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = self.batches.first().map_or_else(|| Arc::new(Schema::empty()), RecordBatch::schema);
        let reader = RecordBatchIterator::new(self.batches.clone().into_iter().map(Ok), schema);
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), c"arrow_array_stream")
    }

    fn __len__(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }
}
