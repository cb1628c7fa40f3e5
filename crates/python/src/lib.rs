//! Python's arguments in, one call to the library, Arrow out. `python/hustings` holds the signatures users see.
#![cfg(feature = "extension")]

mod batches;

use std::ffi::OsString;
use std::path::PathBuf;

use hustings::cli::Console;
use hustings::{
    Comparison, Draft, Engine, Error, Format, Kept, Key, Metric, Observer, Options, Outcome, Progress, Results,
    SimdLevel,
};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;

use self::batches::Batches;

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

/// Does the work and writes its report, or raises what interrupted it once its trials are saved.
fn watched(
    py: Python,
    quiet: bool,
    work: impl FnOnce(&mut dyn Observer) -> Result<Outcome, Error> + Send,
) -> PyResult<PathBuf> {
    let mut observer = Interruptible(Console::new(quiet), None);
    let outcome = detached(py, || work(&mut observer));
    observer.0.finish();
    observer.1.map_or(Ok(()), Err)?;
    let Outcome { folder, ending, .. } = outcome?;
    let path = folder.path.clone();
    if !quiet && ending == hustings::Ending::Finished {
        detached(py, || hustings::write_report(&Results::of(folder)?))?;
    }
    Ok(path)
}

#[derive(FromPyObject)]
enum Levels {
    /// As a flag takes them.
    Flag(String),
    Each(Vec<String>),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    out: Option<PathBuf>,
    threads: Option<usize>,
    engine: String,
    simd: String,
    keep: Option<String>,
    shard: Option<String>,
    max_time: Option<String>,
    fresh: bool,
    quiet: bool,
}

#[pyfunction]
fn run(py: Python, study: Option<String>, keys: Vec<(String, Levels)>, settings: Settings) -> PyResult<PathBuf> {
    watched(py, settings.quiet, |observer| {
        let mut draft = study.as_deref().map_or(Ok(Draft::default()), Draft::open)?;
        for (name, levels) in &keys {
            match levels {
                Levels::Flag(text) => draft.set(Key::named(name)?, text)?,
                Levels::Each(texts) => {
                    draft.set_each(Key::named(name)?, &texts.iter().map(String::as_str).collect::<Vec<_>>())?
                }
            }
        }
        let kept = settings.keep.as_deref().map(Kept::named).transpose()?.unwrap_or_default();
        let options = Options {
            out: settings.out,
            threads: settings.threads,
            engine: Engine::chosen(&settings.engine)?,
            simd: SimdLevel::named(&settings.simd)?,
            keep: kept.trials,
            keep_rounds: kept.rounds,
            shard: settings.shard.as_deref().map(str::parse).transpose()?,
            max_time: settings
                .max_time
                .as_deref()
                .map(hustings::cli::duration)
                .transpose()
                .map_err(hustings::Invalid)?,
            fresh: settings.fresh,
            ..Options::default()
        };
        hustings::run(draft.resolve()?, &options, observer)
    })
}

#[pyfunction]
fn merge(py: Python, folders: Vec<PathBuf>, out: PathBuf, quiet: bool) -> PyResult<PathBuf> {
    watched(py, quiet, |observer| hustings::merge(&folders, &out, observer))
}

#[pyclass(frozen)]
struct Loaded(Results);

#[pymethods]
impl Loaded {
    #[new]
    fn new(py: Python, path: PathBuf) -> PyResult<Self> {
        detached(py, || Results::open(&path).map(Self))
    }

    #[getter]
    fn partial(&self) -> bool {
        self.0.partial
    }

    fn table(&self, py: Python, name: &str) -> PyResult<Batches> {
        detached(py, || Batches::read(&self.0.files_of(name)?))
    }

    fn summary(&self, py: Python) -> String {
        py.detach(|| hustings::summary(&self.0).render(Format::Table))
    }

    fn report(&self, py: Python) -> PyResult<PathBuf> {
        detached(py, || hustings::write_report(&self.0))
    }
}

#[pyfunction]
fn compare(
    py: Python,
    runs: Vec<Py<Loaded>>,
    by: Vec<String>,
    metric: Option<String>,
    filters: Vec<String>,
    weights: bool,
) -> PyResult<Batches> {
    detached(py, || {
        let comparison = Comparison {
            by,
            metric: metric.as_deref().map(Metric::named).transpose()?,
            filters,
            weights,
            shares: false,
        };
        Batches::of(&hustings::compare(&runs.iter().map(|run| &run.get().0).collect::<Vec<_>>(), &comparison)?)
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
    module.add_function(wrap_pyfunction!(run, module)?)?;
    module.add_function(wrap_pyfunction!(merge, module)?)?;
    module.add_function(wrap_pyfunction!(compare, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}
