//! Python's arguments in, one call to the library, Arrow out. `python/hustings` holds the signatures users see.
#![cfg(feature = "extension")]

mod batches;
mod loaded;
mod study;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use hustings::cli::{Console, tables};
use hustings::{Comparison, Error, Format, Key, Kind, Log, Metric, Observer, Outcome, Progress, Results};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;

use self::batches::Batches;
use self::loaded::{Drawn, Loaded};
use self::study::{Request, Settings};

/// Runs the work without the GIL.
fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T, Error> + Send) -> PyResult<T> {
    py.detach(work).map_err(|error| match error {
        Error::Invalid(invalid) => PyValueError::new_err(invalid.0),
        Error::Failed(message) => PyOSError::new_err(message),
    })
}

/// The console, and Python's signal handlers as the reason to stop.
struct Interruptible(Console, Option<PyErr>);

impl Observer for Interruptible {
    fn note(&mut self, text: &str) {
        self.0.note(text);
    }

    fn progress(&mut self, progress: Progress) {
        self.0.progress(progress);
    }

    fn expect(&mut self, time_left: std::time::Duration) {
        self.0.expect(time_left);
    }

    fn should_stop(&mut self) -> bool {
        self.1 = self.1.take().or_else(|| Python::attach(|py| py.check_signals().err()));
        self.1.is_some()
    }
}

/// Does the work, or raises what interrupted it.
fn watched<T: Send>(
    py: Python,
    quiet: bool,
    work: impl FnOnce(&mut dyn Observer) -> Result<T, Error> + Send,
) -> PyResult<T> {
    let mut observer = Interruptible(Console::new(quiet), None);
    let outcome = detached(py, || work(&mut observer));
    observer.0.finish();
    observer.1.map_or(outcome, Err)
}

/// Writes the report of a finished run, and gives its folder.
fn conclude(py: Python, outcome: Outcome, quiet: bool) -> PyResult<PathBuf> {
    let path = outcome.folder.path.clone();
    if !quiet && outcome.ending == hustings::Ending::Finished {
        detached(py, || hustings::write_report(&Results::of(outcome.folder)?))?;
    }
    Ok(path)
}

/// Each key's name, and whether it names a file.
#[pyfunction]
fn study_keys() -> Vec<(&'static str, bool)> {
    Key::ALL.iter().map(|key| (key.name(), matches!(key.kind(), Kind::File(_)))).collect()
}

#[pyfunction]
fn run(py: Python, request: Request, settings: Settings) -> PyResult<PathBuf> {
    let work = |observer: &mut dyn Observer| hustings::run(request.draft()?.resolve()?, &settings.options()?, observer);
    conclude(py, watched(py, settings.quiet, work)?, settings.quiet)
}

#[pyfunction]
fn simulate(py: Python, request: Request, settings: Settings) -> PyResult<HashMap<&'static str, Batches>> {
    let tables = watched(py, true, |observer| {
        hustings::run_in_memory(request.draft()?.resolve()?, &settings.options()?, observer)
    })?;
    // Only an interruption leaves no tables, and that has been raised.
    let tables = tables.into_iter().flat_map(|tables| tables.0);
    Ok(tables.map(|(table, batch)| (table.name(), Batches::stored(vec![batch]))).collect())
}

#[pyfunction]
fn dry_run(py: Python, request: Request, settings: Settings) -> PyResult<Batches> {
    watched(py, true, |observer| {
        let options = settings.options()?;
        let forecast = hustings::forecast(request.draft()?.resolve()?, &options, observer)?;
        Batches::of(tables::forecast(&forecast, &options, Format::Table))
    })
}

#[pyfunction]
fn merge(py: Python, folders: Vec<PathBuf>, out: PathBuf, quiet: bool) -> PyResult<PathBuf> {
    conclude(py, watched(py, quiet, |observer| hustings::merge(&folders, &out, observer))?, quiet)
}

#[pyfunction]
fn compare(
    py: Python,
    runs: Vec<Py<Loaded>>,
    by: Vec<String>,
    metric: Option<String>,
    filters: Vec<String>,
    weights: bool,
    shares: bool,
) -> PyResult<Batches> {
    detached(py, || {
        let metric = metric.as_deref().map(Metric::named).transpose()?;
        let runs: Vec<_> = runs.iter().map(|run| &run.get().0).collect();
        Batches::of(hustings::compare(&runs, &Comparison { by, metric, filters, weights, shares })?)
    })
}

#[pyfunction]
fn trace(py: Python, folder: PathBuf, scenario: &str, trial: u64, rounds: Option<(u32, u32)>) -> PyResult<Batches> {
    let (first, last) = rounds.unwrap_or((0, u32::MAX));
    detached(py, || Batches::of(tables::trace(&hustings::trace(&folder, scenario, trial, first..=last)?, trial)))
}

#[pyfunction]
fn audit(py: Python, log: PathBuf, request: Request, settings: Settings) -> PyResult<Vec<Batches>> {
    watched(py, true, |observer| {
        let audit = hustings::audit(&Log::read(&log)?, request.draft()?, &settings.options()?, observer)?;
        tables::audit(&audit, Format::Table).into_iter().map(Batches::of).collect()
    })
}

#[pyfunction]
fn main(py: Python, words: Vec<OsString>, program: Vec<String>) -> u8 {
    py.detach(|| hustings::cli::execute(words, &program, hustings::Registry::default()))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Loaded>()?;
    module.add_class::<Batches>()?;
    module.add_class::<Drawn>()?;
    module.add_function(wrap_pyfunction!(study_keys, module)?)?;
    module.add_function(wrap_pyfunction!(run, module)?)?;
    module.add_function(wrap_pyfunction!(simulate, module)?)?;
    module.add_function(wrap_pyfunction!(dry_run, module)?)?;
    module.add_function(wrap_pyfunction!(trace, module)?)?;
    module.add_function(wrap_pyfunction!(audit, module)?)?;
    module.add_function(wrap_pyfunction!(merge, module)?)?;
    module.add_function(wrap_pyfunction!(compare, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}
