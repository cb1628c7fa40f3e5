//! A run's tables, read back.

use std::collections::HashMap;
use std::fs::File;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use hustings_model::engine::Engine;
use hustings_model::{Metric, Scenario, require};
use hustings_stats::{Measure, Statistic};
use hustings_study::{Draft, Study};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use tempfile::TempDir;

use crate::manifest::manifest_path;
use crate::{Error, Folder, Table, disk, kept, threads};

/// The results of one scenario.
#[derive(Debug, Clone)]
pub struct ScenarioRow {
    pub scenario: Scenario,
    pub engine: Engine,
    pub seed: u64,
    /// The level of its intervals.
    pub confidence: f64,
    /// The trials that were run, and those that the study asks for.
    pub trials: u64,
    pub planned: u64,
    measures: Vec<Measure>,
}

impl ScenarioRow {
    pub fn metric(&self, metric: Metric) -> Measure {
        self.measures.get(metric as usize).copied().unwrap_or_default()
    }

    pub fn mean(&self, metric: Metric) -> Option<f64> {
        self.metric(metric).estimate.map(|estimate| estimate.mean)
    }
}

#[derive(Debug, Clone)]
pub struct NodeRow {
    pub node: usize,
    pub share: Option<f64>,
    pub fair_share: f64,
    /// Of the rounds that it led per trial.
    pub mean: Option<f64>,
    pub se: Option<f64>,
    pub interval: Option<(f64, f64)>,
    pub exact: Option<f64>,
}

/// The results of a run, finished or not.
#[derive(Debug)]
pub struct Results {
    pub path: PathBuf,
    /// Its scenarios are in `rows`.
    pub study: Study,
    /// The text of the study file that repeats the run.
    pub study_file: String,
    pub rows: Vec<ScenarioRow>,
    /// Whether trials are missing.
    pub partial: bool,
    pub damaged: Vec<PathBuf>,
    unfinished: Option<Unfinished>,
}

/// What stands in for the products of a run that has none yet.
#[derive(Debug)]
struct Unfinished {
    tables: TempDir,
    kept_trials: Vec<PathBuf>,
}

impl Results {
    pub fn open(path: &Path) -> Result<Self, Error> {
        // The tables and the study file are enough, as in a copy that was published.
        if !manifest_path(path).exists() && path.join(Table::Summary.file_name()).exists() {
            return Self::read(path, Draft::read(&path.join("study.toml"))?.resolve()?, None);
        }
        Self::of(Folder::open(path)?)
    }

    pub fn of(folder: Folder) -> Result<Self, Error> {
        if folder.is_finished() {
            return Self::read(&folder.path, folder.plan.study, None);
        }
        let work = folder.work()?;
        let tables = TempDir::new().map_err(disk::cannot_write(&std::env::temp_dir()))?;
        threads::in_pool(|| work.write_tables_to(tables.path()))?;
        let kept_trials = work.rows_to_publish().iter().map(|file| file.path()).collect();
        let partial = work.missing()?.iter().any(|missing| missing.trials() > 0);
        let damaged = work.damaged;
        let results = Self::read(&folder.path, folder.plan.study, Some(Unfinished { tables, kept_trials }))?;
        Ok(Self { partial, damaged, ..results })
    }

    fn read(path: &Path, study: Study, unfinished: Option<Unfinished>) -> Result<Self, Error> {
        let mut results = Self {
            path: path.to_owned(),
            study,
            study_file: String::new(),
            rows: Vec::new(),
            partial: false,
            damaged: Vec::new(),
            unfinished,
        };
        let found = results.read_summary()?;
        let study = &mut results.study;
        if results.unfinished.is_none() {
            study.settle_at(&found.iter().map(Found::trials).collect::<Vec<_>>());
        }
        results.study_file = study.toml_for(&found.iter().map(|found| found.engine).collect::<Vec<_>>());
        for (case, found) in std::mem::take(&mut study.cases).into_iter().zip(found) {
            results.rows.push(ScenarioRow {
                scenario: case.scenario,
                engine: found.engine,
                seed: study.seed,
                confidence: study.confidence,
                trials: found.trials(),
                planned: case.trials,
                measures: found.measures,
            });
        }
        Ok(results)
    }

    /// By case.
    fn read_summary(&self) -> Result<Vec<Found>, Error> {
        let cases = &self.study.cases;
        let ids: Vec<_> = cases.iter().map(|case| case.scenario.id().to_string()).collect();
        let cases_by_id: HashMap<_, _> = ids.iter().map(String::as_str).zip(0..).collect::<HashMap<_, usize>>();
        let blank = |case: &hustings_study::Case| Found {
            engine: Engine::Kernel,
            measures: vec![Measure::default(); case.scenario.metrics().len()],
        };
        let mut found: Vec<_> = cases.iter().map(blank).collect();
        let columns =
            [&["scenario_id", "engine", "metric", "trials"][..], &Statistic::ALL.map(Statistic::name)].concat();
        let [id, engine, metric, trials, first_statistic] = [0, 1, 2, 3, 4];
        let mut is_foreign = false;
        self.scan(Table::Summary, &columns, |row| {
            let case = cases_by_id.get(row.text(id)).map(|case| &mut found[*case]);
            let metric = Metric::NAMES.iter().position(|name| *name == row.text(metric));
            let Some((case, metric)) = case.zip(metric).filter(|(case, metric)| *metric < case.measures.len()) else {
                is_foreign = true;
                return ControlFlow::Break(());
            };
            case.engine = if row.text(engine) == Engine::Kernel.name() { Engine::Kernel } else { Engine::Reference };
            case.measures[metric] =
                Measure::from_statistics(row.count(trials), |statistic| row.real(first_statistic + statistic as usize));
            ControlFlow::Continue(())
        })?;
        if is_foreign {
            return Err(disk::cannot_read(&self.path_of(Table::Summary))(
                "it does not belong to the study.toml beside it",
            ));
        }
        Ok(found)
    }

    fn existing(&self, table: Table) -> Result<PathBuf, Error> {
        let has_no_protocol = self.rows.iter().all(|row| row.scenario.protocol().is_none());
        let remedy = if table == Table::Blocks && has_no_protocol {
            "only a run under a protocol writes it"
        } else {
            "run its study.toml to get every table"
        };
        require!(self.path_of(table).exists(), "{} has no {}; {remedy}", self.path.display(), table.file_name());
        Ok(self.path_of(table))
    }

    fn path_of(&self, table: Table) -> PathBuf {
        let folder = self.unfinished.as_ref().map_or(self.path.as_path(), |unfinished| unfinished.tables.path());
        folder.join(table.file_name())
    }

    /// The files of a table or of `trials`, in order.
    pub fn files_of(&self, name: &str) -> Result<Vec<PathBuf>, Error> {
        if name != "trials" {
            return Ok(vec![self.existing(Table::named(name)?)?]);
        }
        let files = match &self.unfinished {
            Some(unfinished) => unfinished.kept_trials.clone(),
            None => kept::published(&self.path)?,
        };
        require!(
            !files.is_empty(),
            "{} kept no trials; run it again with keep set to trials or counts",
            self.path.display()
        );
        Ok(files)
    }

    /// Visits a table's rows, with these columns in this order, until `visit` breaks off.
    fn scan(&self, table: Table, names: &[&str], mut visit: impl FnMut(Row) -> ControlFlow<()>) -> Result<(), Error> {
        let path = self.path_of(table);
        for batch in batches(&path, Some(names)).map_err(disk::cannot_read(&path))? {
            let batch = batch.map_err(disk::cannot_read(&path))?;
            let column = |name: &&str| {
                batch.column_by_name(name).ok_or_else(|| disk::cannot_read(&path)(format!("it has no column `{name}`")))
            };
            let columns = names.iter().map(column).collect::<Result<Vec<_>, _>>()?;
            if (0..batch.num_rows()).try_for_each(|index| visit(Row { columns: &columns, index })).is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Visits the rows of some scenarios, each with the scenario's place among them. `scenario_id` is added last.
    fn scan_of(
        &self,
        table: Table,
        scenarios: &[&ScenarioRow],
        names: &[&str],
        mut visit: impl FnMut(usize, Row) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.existing(table)?;
        let mut unseen: HashMap<_, usize> =
            scenarios.iter().map(|row| row.scenario.id().to_string()).zip(0..).collect();
        let mut current_id = String::new();
        let mut current_place = None;
        self.scan(table, &[names, &["scenario_id"]].concat(), |row| {
            let id = row.text(names.len());
            if id != current_id {
                if unseen.is_empty() {
                    return ControlFlow::Break(());
                }
                current_id = id.to_owned();
                current_place = unseen.remove(id);
            }
            current_place.map_or(ControlFlow::Continue(()), |place| visit(place, row))
        })
    }

    /// Visits the nodes of these scenarios.
    pub fn each_node(
        &self,
        scenarios: &[&ScenarioRow],
        mut visit: impl FnMut(usize, NodeRow) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let names = ["node", "share", "fair_share", "mean", "se", "ci_low", "ci_high", "exact"];
        self.scan_of(Table::Nodes, scenarios, &names, |place, row| {
            let [share, fair_share, mean, se, low, high, exact] = [1, 2, 3, 4, 5, 6, 7].map(|column| row.real(column));
            let fair_share = fair_share.unwrap_or(0.0);
            visit(
                place,
                NodeRow { node: row.count(0) as usize, share, fair_share, mean, se, interval: low.zip(high), exact },
            )
        })
    }

    /// Visits the value and the count of each bucket of one metric in these scenarios.
    pub fn each_bucket(
        &self,
        scenarios: &[&ScenarioRow],
        metric: Metric,
        mut visit: impl FnMut(usize, f64, u64) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.scan_of(Table::Histograms, scenarios, &["metric", "value", "count"], |place, row| match row.real(1) {
            Some(value) if row.text(0) == metric.name() => visit(place, value, row.count(2)),
            _ => ControlFlow::Continue(()),
        })
    }

    /// Visits the name, and then p50, p99, p999 and the maximum, of each time of single blocks in these scenarios.
    pub fn each_block_time(
        &self,
        scenarios: &[&ScenarioRow],
        mut visit: impl FnMut(usize, &str, [Option<f64>; 4]) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.scan_of(Table::Blocks, scenarios, &["metric", "p50", "p99", "p999", "max"], |place, row| {
            visit(place, row.text(0), [1, 2, 3, 4].map(|column| row.real(column)))
        })
    }
}

/// What the summary holds of one scenario.
struct Found {
    engine: Engine,
    measures: Vec<Measure>,
}

impl Found {
    /// Some metric is defined in every trial.
    fn trials(&self) -> u64 {
        self.measures.iter().filter_map(|measure| measure.estimate).map(|estimate| estimate.trials).max().unwrap_or(0)
    }
}

/// One row of a table. A cell that is null, or of another type, reads as empty.
#[derive(Clone, Copy)]
struct Row<'a> {
    columns: &'a [&'a ArrayRef],
    index: usize,
}

impl<'a> Row<'a> {
    fn text(self, column: usize) -> &'a str {
        self.columns[column].as_string_opt::<i32>().map_or("", |texts| texts.value(self.index))
    }

    fn count(self, column: usize) -> u64 {
        self.columns[column].as_primitive_opt::<Int64Type>().map_or(0, |counts| counts.value(self.index) as u64)
    }

    fn real(self, column: usize) -> Option<f64> {
        let reals = self.columns[column].as_primitive_opt::<Float64Type>()?;
        reals.is_valid(self.index).then(|| reals.value(self.index))
    }
}

fn batches(path: &Path, columns: Option<&[&str]>) -> Result<ParquetRecordBatchReader, ParquetError> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?;
    let projection = match columns {
        Some(columns) => ProjectionMask::columns(builder.parquet_schema(), columns.iter().copied()),
        None => ProjectionMask::all(),
    };
    builder.with_projection(projection).with_batch_size(1 << 16).build()
}

/// A whole Parquet file as Arrow.
pub fn read_table(path: &Path) -> Result<Vec<RecordBatch>, Error> {
    batches(path, None).map_err(disk::cannot_read(path))?.collect::<Result<_, _>>().map_err(disk::cannot_read(path))
}
