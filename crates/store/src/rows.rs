//! Kept trials as Parquet.

use std::sync::Arc;

use arrow_array::builder::OffsetBufferBuilder;
use arrow_array::{ArrayRef, Float64Array, Int32Array, Int64Array, ListArray, StringArray};
use arrow_schema::{DataType, Field};
use hustings_model::{Metric, TrialResults};
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use crate::error::Error;
use crate::folder::Folder;
use crate::kept::RowsFile;
use crate::plan::Plan;
use crate::ranges::Trials;
use crate::{columns, disk};

impl Folder {
    /// The metrics of the kept trials: the same in every file, so that they read as one table.
    pub fn kept_metrics(&self) -> Vec<Metric> {
        let is_measured =
            |metric: &Metric| self.plan.study.cases.iter().any(|case| metric.is_per_trial_in(&case.scenario));
        Metric::ALL.iter().copied().filter(is_measured).collect()
    }

    /// Writes these trials as a file that waits to be published.
    pub fn write_rows(
        &self,
        case: usize,
        trials: &Trials,
        results: &TrialResults,
        metrics: &[Metric],
    ) -> Result<(), Error> {
        let id = self.plan.scenario(case).id();
        let rows = results.trials();
        let mut table: Vec<(&str, ArrayRef)> = vec![
            ("scenario_id", Arc::new(StringArray::new_repeated(id.to_string(), rows))),
            ("trial", Arc::new(Int64Array::from_iter_values(trials.start as i64..trials.end as i64))),
        ];
        for &metric in metrics {
            let values = results.column(metric);
            let column = if values.is_empty() { Float64Array::new_null(rows) } else { reals(values) };
            table.push((metric.name(), Arc::new(column)));
        }
        if let Some(counts) = &results.counts {
            table.push(("counts", Arc::new(lists(counts, results.wins.len()))));
        }
        let bytes = columns::encode(&columns::batch(table), properties(&self.plan, metrics))
            .map_err(disk::cannot_write(&self.path))?;
        let file = RowsFile::new(&self.path, id, trials.clone(), self.plan.keep, &bytes, self.plan.stream(case));
        disk::write_through(&self.state(), &file.path(), &bytes)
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
    let item = Arc::new(Field::new_list_field(DataType::Int32, false));
    ListArray::new(item, offsets.finish(), Arc::new(Int32Array::from(counts.to_vec())), None)
}

/// Settings that keep up with the kernel.
fn properties(plan: &Plan, metrics: &[Metric]) -> WriterProperties {
    let mut properties = columns::properties(plan)
        .set_compression(Compression::UNCOMPRESSED)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_column_dictionary_enabled("trial".into(), false)
        .set_column_encoding("trial".into(), Encoding::DELTA_BINARY_PACKED);
    // A time seldom repeats, so a dictionary of them would only cost.
    for metric in metrics.iter().filter(|metric| !metric.is_discrete()) {
        properties = properties.set_column_dictionary_enabled(metric.name().into(), false);
    }
    properties.build()
}
