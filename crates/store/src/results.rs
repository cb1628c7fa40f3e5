//! A run's tables, read back.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use hustings_model::Metric;
use hustings_model::engine::Engine;
use hustings_stats::{Bucket, Measure, Statistic};
use hustings_study::{Key, KeyedScenario, Study, keys_of};
use hustings_text::{Invalid, require};
use tempfile::TempDir;

use crate::error::Error;
use crate::folder::Folder;
use crate::format::read_study_file;
use crate::kept::RowsFile;
use crate::manifest::manifest_path;
use crate::reader::{Field, scan};
use crate::summary::Column;
use crate::tables::{StoredTable, single_times};
use crate::{disk, kept, lifecycle, threads};

/// The results of one scenario.
#[derive(Debug, Clone)]
pub struct ScenarioRow {
    /// The scenario, and the values of its keys.
    pub scenario: KeyedScenario,
    /// The engine that ran it.
    pub engine: Engine,
    /// Its study's seed.
    pub seed: u64,
    /// The level of its intervals.
    pub confidence: f64,
    /// The trials that were run.
    pub trials: u64,
    /// The trials that the study asks for.
    pub planned: u64,
    measures: BTreeMap<Metric, Measure>,
}

impl ScenarioRow {
    /// What the trials say of a metric. It is empty if the scenario does not measure it.
    pub fn metric(&self, metric: Metric) -> Measure {
        self.measures.get(&metric).copied().unwrap_or_default()
    }

    /// The metric's mean, if it is defined in any trial.
    pub fn mean(&self, metric: Metric) -> Option<f64> {
        Some(self.measures.get(&metric)?.estimate?.mean)
    }
}

/// A row of the table of nodes.
#[derive(Debug, Clone)]
pub struct NodeRow {
    /// From 0.
    pub node: usize,
    /// Its part of all the rounds that had a leader.
    pub share: Option<f64>,
    /// Its part of the live stake.
    pub fair_share: f64,
    /// The mean of the rounds that it led in a trial.
    pub mean: Option<f64>,
    /// That mean's standard error.
    pub se: Option<f64>,
    /// That mean's interval.
    pub interval: Option<(f64, f64)>,
    /// That mean, by theory.
    pub exact: Option<f64>,
}

/// A row of the table of blocks.
#[derive(Debug, Clone)]
pub struct BlockRow<'a> {
    /// The name of a time.
    pub metric: &'a str,
    /// Its p50, p99, p999 and maximum over single blocks.
    pub quantiles: [Option<f64>; 4],
}

/// The results of a run, finished or not.
#[derive(Debug)]
pub struct Results {
    /// The run's folder.
    pub path: PathBuf,
    /// The folders of all the runs that it is made of.
    pub sources: Vec<PathBuf>,
    /// Its study. The scenarios are in `rows`.
    pub study: Study,
    /// The text of the study file that repeats the run.
    pub study_file: String,
    /// By scenario.
    pub rows: Vec<ScenarioRow>,
    /// Whether trials are missing.
    pub partial: bool,
    /// The files that failed their checksum.
    pub damaged: Vec<PathBuf>,
    unfinished: Option<Unfinished>,
}

/// What stands in for the products of a run that has none yet.
#[derive(Debug)]
struct Unfinished {
    tables: TempDir,
    kept: Vec<RowsFile>,
}

impl Results {
    /// Of the run in a folder. It may use rules and protocols that this program lacks.
    pub fn open(path: &Path) -> Result<Self, Error> {
        // The tables and the study file are enough, as in a copy that was published.
        if !manifest_path(path).exists() && path.join(StoredTable::Summary.file_name()).exists() {
            return Self::read(path, read_study_file(path)?, None);
        }
        Self::of(Folder::open(path)?)
    }

    /// Of a folder that is open already. If it has no tables yet, they are made from its checkpoints.
    pub fn of(folder: Folder) -> Result<Self, Error> {
        if folder.is_finished() {
            return Self::read(&folder.path, folder.plan.study, None);
        }
        Self::of_work(folder, &[])
    }

    /// Of several runs together, as if they had been merged. Their grids may differ. The path is that of the first.
    pub fn open_all(paths: &[PathBuf]) -> Result<Self, Error> {
        if let [path] = paths {
            return Self::open(path);
        }
        let folders = paths.iter().map(|path| Folder::open(path)).collect::<Result<Vec<_>, _>>()?;
        Self::of_work(lifecycle::joint(&folders)?, &paths[1..].iter().collect::<Vec<_>>())
    }

    /// From the checkpoints of a folder and of some others.
    fn of_work(folder: Folder, others: &[&PathBuf]) -> Result<Self, Error> {
        let work = folder.work_across(others, |_| true)?;
        let tables = TempDir::new().map_err(disk::cannot_write(&std::env::temp_dir()))?;
        threads::in_pool(|| work.write_tables_to(tables.path()))?;
        let kept = work.rows_to_publish().into_iter().cloned().collect();
        let partial = work
            .missing()?
            .iter()
            .any(|missing| !missing.totals.is_empty() || (others.is_empty() && !missing.rows.is_empty()));
        let damaged = work.damaged;
        let results = Self::read(&folder.path, folder.plan.study, Some(Unfinished { tables, kept }))?;
        let sources = [&folder.path].into_iter().chain(others.iter().copied()).cloned().collect();
        Ok(Self { sources, partial, damaged, ..results })
    }

    fn read(path: &Path, mut study: Study, unfinished: Option<Unfinished>) -> Result<Self, Error> {
        let tables = unfinished.as_ref().map_or(path, |unfinished| unfinished.tables.path());
        let mut rows = read_summary(&tables.join(StoredTable::Summary.file_name()), &study)?;
        if unfinished.is_none() {
            study.settle_at(&rows.iter().map(|row| row.trials).collect::<Vec<_>>());
        }
        let study_file = study.toml_for(&rows.iter().map(|row| row.engine).collect::<Vec<_>>());
        for (row, case) in rows.iter_mut().zip(std::mem::take(&mut study.cases)) {
            row.planned = case.trials;
        }
        let (path, sources) = (path.to_owned(), vec![path.to_owned()]);
        Ok(Self { path, sources, study, study_file, rows, partial: false, damaged: Vec::new(), unfinished })
    }

    /// The key of this name, which may be a parameter of its scenarios.
    pub fn key_named(&self, name: &str) -> Result<Key, Invalid> {
        Key::named_among(name, &keys_of(self.rows.iter().map(|row| &row.scenario)))
    }

    fn path_of(&self, table: StoredTable) -> Result<PathBuf, Error> {
        let folder = self.unfinished.as_ref().map_or(self.path.as_path(), |unfinished| unfinished.tables.path());
        let path = folder.join(table.file_name());
        let has_no_protocol = || self.rows.iter().all(|row| row.scenario.consensus.is_none());
        let remedy = if table == StoredTable::Blocks && has_no_protocol() {
            "only a run under a protocol writes it"
        } else {
            "run its study.toml to get every table"
        };
        require!(path.exists(), "{} has no {}; {remedy}", self.path.display(), table.file_name());
        Ok(path)
    }

    /// The files of a table, or of `trials` or `rounds`, in order.
    pub fn files_of(&self, name: &str) -> Result<Vec<PathBuf>, Error> {
        if !kept::TABLES.contains(&name) {
            return Ok(vec![self.path_of(StoredTable::named(name)?)?]);
        }
        let mut files = match &self.unfinished {
            Some(unfinished) => unfinished.kept.clone(),
            None => kept::list(&self.path)?.into_iter().filter(|file| file.is_published).collect(),
        };
        files.retain(|file| file.kind.table() == name);
        require!(!files.is_empty(), "{} kept no {name}; run it again with keep set to {name}", self.path.display());
        Ok(files.iter().map(RowsFile::path).collect())
    }

    /// Visits the rows of some scenarios, each with the scenario's place among them and its cells in these columns.
    fn scan<const N: usize>(
        &self,
        table: StoredTable,
        scenarios: &[&ScenarioRow],
        names: [&str; N],
        mut visit: impl FnMut(usize, [Field; N]) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let mut unseen: HashMap<_, usize> =
            scenarios.iter().map(|row| row.scenario.id().to_string()).zip(0..).collect();
        // A scenario's rows lie together.
        let mut current_id = String::new();
        let mut current_place = None;
        scan(&self.path_of(table)?, &[&names[..], &["scenario_id"]].concat(), |fields| {
            let id = fields[N].text();
            if id != current_id {
                if unseen.is_empty() {
                    return ControlFlow::Break(());
                }
                current_id = id.to_owned();
                current_place = unseen.remove(id);
            }
            match current_place {
                Some(place) => visit(place, std::array::from_fn(|column| fields[column])),
                None => ControlFlow::Continue(()),
            }
        })
    }

    /// Visits the nodes of these scenarios, each with its scenario's place among them.
    pub fn each_node(
        &self,
        scenarios: &[&ScenarioRow],
        mut visit: impl FnMut(usize, NodeRow) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let names = ["node", "share", "fair_share", "mean", "se", "ci_low", "ci_high", "exact"];
        self.scan(
            StoredTable::Nodes,
            scenarios,
            names,
            |place, [node, share, fair_share, mean, se, low, high, exact]| {
                let row = NodeRow {
                    node: node.count() as usize,
                    share: share.real(),
                    fair_share: fair_share.real().unwrap_or(0.0),
                    mean: mean.real(),
                    se: se.real(),
                    interval: low.real().zip(high.real()),
                    exact: exact.real(),
                };
                visit(place, row)
            },
        )
    }

    /// Visits the buckets of one metric in these scenarios.
    pub fn each_bucket(
        &self,
        scenarios: &[&ScenarioRow],
        metric: Metric,
        mut visit: impl FnMut(usize, Bucket) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.scan(StoredTable::Histograms, scenarios, ["metric", "value", "count"], |place, [name, value, count]| {
            match value.real() {
                Some(value) if name.text() == metric.name() => visit(place, Bucket { value, count: count.count() }),
                _ => ControlFlow::Continue(()),
            }
        })
    }

    /// By scenario: the times below which these shares of its single blocks lie. It needs the checkpoints.
    pub fn block_quantiles(
        &self,
        scenarios: &[&ScenarioRow],
        metric: Metric,
        shares: &[f64],
    ) -> Result<Vec<Vec<f64>>, Error> {
        let folders = self.sources.iter().map(|path| Folder::open(path)).collect::<Result<Vec<_>, _>>()?;
        let folder = lifecycle::joint(&folders)?;
        let work = folder.work_across(&self.sources[1..].iter().collect::<Vec<_>>(), |_| true)?;
        let cases = folder.plan.cases_by_id();
        let mut all = Vec::new();
        for row in scenarios {
            let totals = cases.get(&row.scenario.id()).map(|case| work.totals(*case)).transpose()?;
            let times = totals.as_ref().and_then(|totals| single_times(totals, metric));
            all.push(shares.iter().filter_map(|share| times?.quantile(*share)).collect());
        }
        Ok(all)
    }

    /// Visits the times of single blocks in these scenarios.
    pub fn each_block_time(
        &self,
        scenarios: &[&ScenarioRow],
        mut visit: impl FnMut(usize, BlockRow) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let names = ["metric", "p50", "p99", "p999", "max"];
        self.scan(StoredTable::Blocks, scenarios, names, |place, [metric, quantiles @ ..]| {
            visit(place, BlockRow { metric: metric.text(), quantiles: quantiles.map(Field::real) })
        })
    }
}

/// By case.
fn read_summary(path: &Path, study: &Study) -> Result<Vec<ScenarioRow>, Error> {
    let mut rows = Vec::new();
    let mut places = HashMap::new();
    for case in &study.cases {
        places.insert(case.scenario.id().to_string(), rows.len());
        rows.push(ScenarioRow {
            scenario: case.scenario.clone(),
            engine: Engine::Kernel,
            seed: study.seed,
            confidence: study.confidence,
            trials: 0,
            planned: case.trials,
            measures: BTreeMap::new(),
        });
    }
    let labels = [Column::ScenarioId, Column::Engine, Column::Metric, Column::Trials];
    let names: Vec<_> = labels.into_iter().chain(Statistic::ALL.map(Column::Statistic)).map(Column::name).collect();
    let mut is_foreign = false;
    scan(path, &names.iter().map(AsRef::as_ref).collect::<Vec<_>>(), |fields| {
        let [id, engine, metric, trials, statistics @ ..] = fields else { unreachable!("each name gives a field") };
        let metric = Metric::ALL.iter().find(|known| known.name() == metric.text());
        let (Some(&place), Some(&metric)) = (places.get(id.text()), metric) else {
            is_foreign = true;
            return ControlFlow::Break(());
        };
        let row = &mut rows[place];
        row.engine = if engine.text() == Engine::Kernel.name() { Engine::Kernel } else { Engine::Reference };
        // Some metric is defined in every trial.
        row.trials = row.trials.max(trials.count());
        let measure = Measure::from_statistics(trials.count(), |statistic| statistics[statistic as usize].real());
        row.measures.insert(metric, measure);
        ControlFlow::Continue(())
    })?;
    if is_foreign {
        return Err(disk::cannot_read(path)("it does not belong to the study.toml beside it"));
    }
    Ok(rows)
}
