//! Tables for Arrow's C stream interface, which shares their buffers and copies none.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, RecordBatchIterator, StringArray};
use arrow_schema::{DataType, Schema};
use hustings::{Cell, Error, Format, Metric, Table};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// The rows of a stored table that people are shown.
const ROWS_SHOWN: usize = 20;

#[pyclass(frozen)]
pub struct Batches {
    batches: Vec<RecordBatch>,
    /// The table as people read it, if it was made for them.
    for_people: Option<Table>,
}

impl Batches {
    pub fn stored(batches: Vec<RecordBatch>) -> Self {
        Self { batches, for_people: None }
    }

    pub fn read(files: &[PathBuf]) -> Result<Self, Error> {
        Ok(Self::stored(files.iter().map(|path| hustings::read_table(path)).collect::<Result<Vec<_>, _>>()?.concat()))
    }

    /// Of a stored table, the first rows and the columns that have values in them.
    fn shown(&self) -> Table {
        if let Some(table) = &self.for_people {
            return table.clone();
        }
        let Some(first) = self.batches.first() else { return Table::default() };
        let mut table = Table::new("", first.schema_ref().fields().iter().map(|field| field.name()));
        let rows = self.batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)));
        for (batch, row) in rows.take(ROWS_SHOWN) {
            table.rows.push(batch.columns().iter().map(|column| cell(column, row)).collect());
        }
        table.title = format!("{} rows of {} columns", self.__len__(), table.columns.len());
        if self.__len__() > ROWS_SHOWN {
            table.title += &format!(", of which these are the first {ROWS_SHOWN}");
        }
        table.without_empty_columns()
    }

    /// With every digit of its numbers.
    pub fn of(table: Table) -> Result<Self, Error> {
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
        Ok(Self { batches: vec![batch], for_people: Some(table) })
    }
}

fn cell(column: &ArrayRef, row: usize) -> Cell {
    match column.data_type() {
        _ if column.is_null(row) => Cell::Empty,
        DataType::Utf8 => Cell::text(column.as_string::<i32>().value(row)),
        DataType::Int32 => Cell::Count(column.as_primitive::<Int32Type>().value(row) as u64),
        DataType::Int64 => Cell::Count(column.as_primitive::<Int64Type>().value(row) as u64),
        DataType::Float64 => Cell::digits(Some(column.as_primitive::<Float64Type>().value(row)), 6),
        _ => Cell::text("[…]"),
    }
}

#[pymethods]
impl Batches {
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = self.batches.first().map_or_else(|| Arc::new(Schema::empty()), RecordBatch::schema);
        let reader = RecordBatchIterator::new(self.batches.clone().into_iter().map(Ok), schema);
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), c"arrow_array_stream")
    }

    fn text(&self) -> String {
        self.shown().render(Format::Table)
    }

    fn html(&self) -> String {
        self.shown().to_html()
    }

    /// From a summary: the metric's mean in each scenario that measures it, or NaN where it is undefined.
    fn means(&self, metric: &str) -> PyResult<Vec<f64>> {
        let metric = Metric::named(metric).map_err(|error| PyValueError::new_err(error.0))?;
        let mut found = Vec::new();
        for batch in &self.batches {
            let names = batch["metric"].as_string::<i32>();
            for (name, mean) in names.iter().zip(batch["mean"].as_primitive::<Float64Type>()) {
                if name == Some(metric.name()) {
                    found.push(mean.unwrap_or(f64::NAN));
                }
            }
        }
        Ok(found)
    }

    fn __len__(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }
}
