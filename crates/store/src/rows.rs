//! Kept trials as Parquet.

use std::sync::Arc;

use arrow_array::builder::OffsetBufferBuilder;
use arrow_array::{ArrayRef, Float64Array, Int32Array, Int64Array, ListArray, StringArray};
use arrow_schema::{DataType, Field, FieldRef, SchemaRef};
use hustings_model::{Metric, TrialResults};

use crate::columns;
use crate::error::Error;
use crate::folder::Folder;
use crate::kept::RowKind;
use crate::plan::Plan;
use crate::ranges::Trials;
use crate::rows_writer::{RowSchemas, RowsWriter};

/// The columns of every file in a run of this plan, with or without the counts.
pub(crate) fn schema(plan: &Plan, has_counts: bool) -> SchemaRef {
    let is_measured = |metric: &&Metric| plan.study.cases.iter().any(|case| metric.is_per_trial_in(&case.scenario));
    let mut fields = vec![("scenario_id", DataType::Utf8), ("trial", DataType::Int64)];
    fields.extend(Metric::ALL.iter().filter(is_measured).map(|metric| (metric.name(), DataType::Float64)));
    if has_counts {
        fields.push(("counts", DataType::List(count_field())));
    }
    columns::schema(fields)
}

fn count_field() -> FieldRef {
    Arc::new(Field::new_list_field(DataType::Int32, false))
}

impl Folder {
    /// Writes these trials as a file that waits to be published.
    pub fn write_trials(
        &self,
        case: usize,
        trials: &Trials,
        results: &TrialResults,
        schemas: &RowSchemas,
    ) -> Result<(), Error> {
        let id = self.plan.scenario(case).id();
        let mut table: Vec<(&str, ArrayRef)> = vec![
            ("scenario_id", Arc::new(StringArray::new_repeated(id.to_string(), results.trials()))),
            ("trial", Arc::new(Int64Array::from_iter_values(trials.start as i64..trials.end as i64))),
        ];
        for metric in results.metrics() {
            table.push((metric.name(), Arc::new(reals(results.column(metric)))));
        }
        let mut kind = RowKind::Trials;
        if let Some(counts) = &results.counts {
            table.push(("counts", Arc::new(lists(counts, results.wins.len()))));
            kind = RowKind::Counts;
        }
        let mut file = RowsWriter::new(self, case, kind, schemas)?;
        file.write(&columns::batch(table))?;
        file.save(trials.clone()).map(drop)
    }
}

/// NaN becomes null.
fn reals(values: &[f64]) -> Float64Array {
    // Unlike `any`, a fold has no early exit, and so is vectorised.
    let has_nulls = values.iter().fold(false, |any, value| any | value.is_nan());
    if has_nulls {
        values.iter().map(|value| (!value.is_nan()).then_some(*value)).collect()
    } else {
        Float64Array::from(values.to_vec())
    }
}

fn lists(counts: &[i32], nodes: usize) -> ListArray {
    let rows = counts.len() / nodes;
    let mut offsets = OffsetBufferBuilder::new(rows);
    for _ in 0..rows {
        offsets.push_length(nodes);
    }
    ListArray::new(count_field(), offsets.finish(), Arc::new(Int32Array::from(counts.to_vec())), None)
}
