//! A run that has been opened.

use std::collections::HashMap;
use std::path::PathBuf;

use hustings::{Format, Metric, Plot, PlotKind, Query, Results, StoredTable};
use pyo3::prelude::*;

use crate::batches::Batches;
use crate::detached;

#[pyclass(frozen)]
pub struct Loaded(pub Results);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Question {
    filters: Vec<String>,
    by: Vec<String>,
    pivot: Option<String>,
    metrics: Vec<String>,
    sort: Vec<String>,
    table: String,
    paper: Option<String>,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Drawing {
    kind: String,
    x: Option<String>,
    y: Option<String>,
    color: Option<String>,
    facet: Option<String>,
    filters: Vec<String>,
    trial: Option<u64>,
    rounds: Option<(u32, u32)>,
}

#[pyclass(frozen)]
pub struct Drawn(hustings::Figure);

#[pymethods]
impl Drawn {
    fn title(&self) -> &str {
        self.0.title()
    }

    fn svg(&self) -> String {
        self.0.svg()
    }

    fn data(&self, py: Python) -> PyResult<Batches> {
        detached(py, || Batches::of(self.0.data()))
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(&path))
    }
}

#[pymethods]
impl Loaded {
    #[new]
    fn new(py: Python, paths: Vec<PathBuf>) -> PyResult<Self> {
        detached(py, || Results::open_all(&paths).map(Self))
    }

    #[getter]
    fn partial(&self) -> bool {
        self.0.partial
    }

    fn table(&self, py: Python, name: &str) -> PyResult<Batches> {
        detached(py, || Batches::read(&self.0.files_of(name)?))
    }

    /// By name, those that it has.
    fn all_tables(&self, py: Python) -> PyResult<HashMap<&'static str, Batches>> {
        detached(py, || {
            let mut tables = HashMap::new();
            for name in StoredTable::ALL.map(StoredTable::name).into_iter().chain(["trials", "rounds"]) {
                if let Ok(files) = self.0.files_of(name) {
                    tables.insert(name, Batches::read(&files)?);
                }
            }
            Ok(tables)
        })
    }

    fn overview(&self, py: Python) -> PyResult<Batches> {
        detached(py, || Batches::of(hustings::summary(&self.0)))
    }

    fn show(&self, py: Python, question: Question) -> PyResult<Batches> {
        detached(py, || {
            let query = Query {
                filters: question.filters,
                by: question.by.iter().map(|name| self.0.key_named(name)).collect::<Result<_, _>>()?,
                pivot: question.pivot.map(|name| self.0.key_named(&name)).transpose()?,
                metrics: question.metrics.iter().map(|name| Metric::named(name)).collect::<Result<_, _>>()?,
                table: Some(StoredTable::named(&question.table)?),
                sort: question.sort,
                lists_scenarios: true,
                paper: question.paper,
            };
            Batches::of(hustings::show(&self.0, &query, Format::Table)?)
        })
    }

    fn plot(&self, py: Python, drawing: Drawing) -> PyResult<Drawn> {
        detached(py, || {
            let Drawing { kind, x, y, color, facet, filters, trial, rounds } = drawing;
            let kind = PlotKind::named(&kind)?;
            let y = y.as_deref().map(Metric::named).transpose()?;
            let rounds = rounds.map(|(first, last)| first..=last);
            hustings::plot(&self.0, &Plot { kind, x, y, color, facet, filters, trial, rounds }).map(Drawn)
        })
    }

    fn report(&self, py: Python, out: Option<PathBuf>) -> PyResult<PathBuf> {
        detached(py, || match out {
            Some(out) => hustings::write_report_to(&out, &self.0),
            None => hustings::write_report(&self.0),
        })
    }
}
