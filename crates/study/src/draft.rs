//! A study as it was written: a file, and flags on top of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hustings_model::engine::Engine;
use hustings_model::{Invalid, Key, Kind, Topic, Value, invalid, require, spelling};
use toml::de::{DeTable, DeValue};

use crate::{RULES, built_in, files};

/// The values given for a key, and where.
#[derive(Debug, Clone)]
pub struct Axis {
    pub values: Vec<Value>,
    pub place: String,
}

pub type Grid = BTreeMap<Key, Axis>;

/// A study that can still be changed. [`Draft::resolve`] checks it and lays out its scenarios.
#[derive(Debug, Clone, Default)]
pub struct Draft {
    pub(crate) stem: Option<String>,
    pub(crate) top: Grid,
    pub(crate) sweeps: Vec<Grid>,
    pub(crate) flags: Grid,
    /// By scenario id.
    pub(crate) records: BTreeMap<String, Record>,
}

/// What a run's own study file says of one scenario, in its `[scenarios]` table.
#[derive(Debug, Clone, Copy, Default)]
pub struct Record {
    pub engine: Option<Engine>,
    pub trials: u64,
}

impl Draft {
    /// A built-in study, or else a study file.
    pub fn open(source: &str) -> Result<Self, Invalid> {
        let path = Path::new(source);
        match spelling::choose("study", source, built_in::STUDIES.iter().copied()) {
            Ok(text) => Self::parse(text, source, Path::new("")),
            Err(error) if !path.exists() && path.extension().is_none() && path.components().count() == 1 => {
                Err(invalid!("{error}, or the path of a TOML file"))
            }
            Err(_) => Self::read(path),
        }
    }

    pub fn read(path: &Path) -> Result<Self, Invalid> {
        let bytes = files::read_bytes(path)?;
        let text = files::decode(&bytes).map_err(|error| error.at(path.display()))?;
        let draft = Self::parse(&text, &path.display().to_string(), path.parent().unwrap_or(Path::new("")))?;
        Ok(Self { stem: path.file_stem().map(|stem| stem.to_string_lossy().into_owned()), ..draft })
    }

    /// Reads a study's text. Messages call it `label`, and its paths start from `folder`.
    pub fn parse(text: &str, label: &str, folder: &Path) -> Result<Self, Invalid> {
        let source =
            Source { text, label, folder, line_ends: text.match_indices('\n').map(|(offset, _)| offset).collect() };
        let table = DeTable::parse(text).map_err(|error| {
            let place = source.place(error.span().map_or(0, |span| span.start));
            invalid!("{place}: {}. A line reads `key = value` or `key = [a, b]`, with a point in numbers and quotes around the rest, as in pool = \"20%\"", error.message().trim())
        })?;
        let mut draft = Self::default();
        for (name, value) in table.get_ref() {
            if name.get_ref() == "scenarios" {
                draft.records = source.records(value)?;
                continue;
            }
            if spelling::fold(name.get_ref()) != "sweep" {
                source.add(&mut draft.top, name, value)?;
                continue;
            }
            let misshapen =
                || invalid!("{}: start each sweep with a line that reads [[sweep]]", source.place(name.span().start));
            for sweep in value.get_ref().as_array().ok_or_else(misshapen)? {
                let mut grid = Grid::new();
                for (name, value) in sweep.get_ref().as_table().ok_or_else(misshapen)? {
                    let key = source.add(&mut grid, name, value)?;
                    require!(
                        key.topic() != Topic::Study || key == Key::Trials,
                        "{}: {key} holds for the whole study; move it above the first [[sweep]]",
                        grid[&key].place
                    );
                }
                draft.sweeps.push(grid);
            }
        }
        Ok(draft)
    }

    /// Sets a key as a flag does, from text such as `4,7,10`, in place of the file's value.
    pub fn set(&mut self, key: Key, text: &str) -> Result<(), Invalid> {
        let whole =
            matches!(key.kind(), Kind::Text) || (matches!(key.kind(), Kind::File(_)) && Path::new(text).exists());
        if whole { self.set_each(key, &[text]) } else { self.set_each(key, &text.split(',').collect::<Vec<_>>()) }
    }

    /// Sets a key from one text per value or range.
    pub fn set_each(&mut self, key: Key, texts: &[&str]) -> Result<(), Invalid> {
        let place = format!("--{}", key.name().replace('_', "-"));
        let values = values_of(key, texts, Path::new("")).map_err(|error| error.at(&place))?;
        self.flags.insert(key, Axis { values, place });
        Ok(())
    }

    /// Whether the file or a flag gives the key.
    pub fn gives(&self, key: Key) -> bool {
        [&self.flags, &self.top].into_iter().chain(&self.sweeps).any(|grid| grid.contains_key(&key))
    }
}

struct Source<'a> {
    text: &'a str,
    label: &'a str,
    folder: &'a Path,
    line_ends: Vec<usize>,
}

impl Source<'_> {
    fn place(&self, offset: usize) -> String {
        format!("{}, line {}", self.label, self.line_ends.partition_point(|end| *end < offset) + 1)
    }

    fn records(&self, table: &toml::Spanned<DeValue>) -> Result<BTreeMap<String, Record>, Invalid> {
        let misshapen = |offset| {
            invalid!(
                "{}: a line of [scenarios] reads like 39caaf1574add975 = {{ engine = \"reference\", trials = 500 }}. Put other keys above that table",
                self.place(offset)
            )
        };
        let mut records = BTreeMap::new();
        for (id, entry) in table.get_ref().as_table().ok_or_else(|| misshapen(table.span().start))? {
            let mut keys = Grid::new();
            for (name, value) in entry.get_ref().as_table().ok_or_else(|| misshapen(id.span().start))? {
                if !matches!(self.add(&mut keys, name, value)?, Key::Engine | Key::Trials) {
                    return Err(misshapen(name.span().start));
                }
            }
            let given = |key| keys.get(&key).map_or(Key::default_value(key), |axis| &axis.values[0]);
            let engine = Engine::chosen(&given(Key::Engine).to_string())?;
            let trials = if keys.contains_key(&Key::Trials) { given(Key::Trials).of_nodes(0) } else { 0 };
            records.insert(id.get_ref().to_string(), Record { engine, trials });
        }
        Ok(records)
    }

    fn add(
        &self,
        grid: &mut Grid,
        name: &toml::Spanned<std::borrow::Cow<str>>,
        value: &toml::Spanned<DeValue>,
    ) -> Result<Key, Invalid> {
        let place = self.place(name.span().start);
        let key = Key::named(name.get_ref()).map_err(|error| error.at(&place))?;
        let entries = value.get_ref().as_array().map_or(std::slice::from_ref(value), |array| array);
        let texts = entries.iter().map(|entry| match entry.get_ref() {
            DeValue::String(text) => Ok(text.as_ref()),
            DeValue::Integer(_) | DeValue::Float(_) => Ok(&self.text[entry.span()]),
            _ => Err(invalid!("give a number, a text in quotes, or one list of them")),
        });
        let values = texts.collect::<Result<Vec<_>, _>>().and_then(|texts| values_of(key, &texts, self.folder));
        let values = values.map_err(|error| error.at(format!("{place}: {key}")))?;
        require!(!grid.contains_key(&key), "{place}: {key} is given twice; keep one");
        grid.insert(key, Axis { values, place });
        Ok(key)
    }
}

fn values_of(key: Key, texts: &[&str], folder: &Path) -> Result<Vec<Value>, Invalid> {
    require!(!texts.is_empty(), "the list is empty; give at least one value, or leave the key out");
    let mut values = Vec::new();
    for text in texts {
        let path: PathBuf = folder.join(text);
        let text =
            if matches!(key.kind(), Kind::File(_)) && !text.is_empty() { &path.to_string_lossy() } else { *text };
        values.extend(key.kind().parse(text, RULES)?);
        crate::grid::within_limit(values.len())?;
    }
    require!(
        key.topic() != Topic::Study || values.len() == 1,
        "it takes one value and is never an axis; write a large number as 1000000, 1_000_000 or 1e6"
    );
    values.sort();
    values.dedup();
    Ok(values)
}
