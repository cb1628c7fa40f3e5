//! A study and its options, as Python hands them over.

use std::path::PathBuf;

use hustings::{Draft, Engine, Invalid, Kept, Key, Options, SimdLevel};
use pyo3::prelude::*;

#[derive(FromPyObject)]
enum Levels {
    /// As a flag takes them.
    Flag(String),
    Each(Vec<String>),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request {
    study: Option<String>,
    keys: Vec<(String, Levels)>,
    params: Vec<(String, Levels)>,
    /// The name and the text of each file that was given as data.
    files: Vec<(String, String)>,
}

impl Request {
    pub fn draft(&self) -> Result<Draft, Invalid> {
        let mut draft = self.study.as_deref().map_or(Ok(Draft::default()), Draft::open)?;
        for (name, text) in &self.files {
            draft.hold_file(name, text);
        }
        for (name, levels) in &self.keys {
            levels.set(Key::named(name)?, &mut draft)?;
        }
        for (name, levels) in &self.params {
            levels.set(Key::parameter(name)?, &mut draft)?;
        }
        Ok(draft)
    }
}

impl Levels {
    fn set(&self, key: Key, draft: &mut Draft) -> Result<(), Invalid> {
        match self {
            Self::Flag(text) => draft.set(key, text),
            Self::Each(texts) => draft.set_each(key, &texts.iter().map(String::as_str).collect::<Vec<_>>()),
        }
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    out: Option<PathBuf>,
    threads: Option<usize>,
    engine: String,
    simd: String,
    keep: Option<String>,
    shard: Option<String>,
    max_time: Option<String>,
    fresh: bool,
    pub quiet: bool,
}

impl Settings {
    pub fn options(&self) -> Result<Options, Invalid> {
        let kept = self.keep.as_deref().map(Kept::named).transpose()?.unwrap_or_default();
        Ok(Options {
            out: self.out.clone(),
            threads: self.threads,
            engine: Engine::chosen(&self.engine)?,
            simd: SimdLevel::named(&self.simd)?,
            keep: kept.trials,
            keep_rounds: kept.rounds,
            shard: self.shard.as_deref().map(str::parse).transpose()?,
            max_time: self.max_time.as_deref().map(hustings::cli::duration).transpose().map_err(Invalid)?,
            fresh: self.fresh,
            ..Options::default()
        })
    }
}
