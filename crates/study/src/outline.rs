//! A study as it was written: a file, and flags on top of it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use hustings_model::engine::Engine;
use hustings_text::{Invalid, invalid, require, spelling};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::built_in::BuiltIn;
use crate::catalog::Additions;
use crate::declaration::Topic;
use crate::keys::Key;
use crate::kind::Kind;
use crate::source::{Given, Layer, Source};

/// A study that can still be changed. [`Outline::resolve`] checks it and lays out its scenarios.
#[derive(Debug, Clone, Default)]
pub struct Outline {
    /// The name of its file, without the extension.
    pub(crate) stem: Option<String>,
    pub(crate) top: Layer,
    pub(crate) sweeps: Vec<Layer>,
    pub(crate) flags: Layer,
    /// By scenario id.
    pub(crate) records: BTreeMap<String, Record>,
    pub(crate) additions: Additions,
    /// By path: the text of the files in its `[files]` table.
    pub(crate) files: HashMap<String, String>,
    pub(crate) is_of_format_1: bool,
}

/// What a run's own study file says of one scenario, in its `[scenarios]` table.
#[derive(Debug, Clone, Copy, Default)]
pub struct Record {
    pub engine: Option<Engine>,
    pub trials: u64,
}

impl Outline {
    /// A built-in study, or else a study file.
    pub fn open(name_or_path: &str) -> Result<Self, Invalid> {
        let path = Path::new(name_or_path);
        let looks_like_a_name = !path.exists() && path.extension().is_none() && path.components().count() == 1;
        match BuiltIn::named(name_or_path) {
            Ok(study) => Self::parse(study.text, name_or_path, Path::new("")),
            Err(error) if looks_like_a_name => Err(invalid!("{error}, or the path of a TOML file")),
            Err(_) => Self::read(path),
        }
    }

    /// A study file.
    pub fn read(path: &Path) -> Result<Self, Invalid> {
        let text = hustings_inputs::read_text(path)?;
        let outline = Self::parse(&text, &path.display().to_string(), path.parent().unwrap_or(Path::new("")))?;
        Ok(Self { stem: path.file_stem().map(|stem| stem.to_string_lossy().into_owned()), ..outline })
    }

    /// The text of a study file. Messages call it `name`, and its paths start from `folder`.
    pub fn parse(text: &str, name: &str, folder: &Path) -> Result<Self, Invalid> {
        let file = File { text, name, folder, line_ends: text.match_indices('\n').map(|(end, _)| end).collect() };
        let table = DeTable::parse(text).map_err(|error| {
            invalid!(
                "{}. A line reads `key = value` or `key = [a, b]`, with a point in numbers and quotes around the rest, \
                 as in pool = \"20%\"",
                file.located(&error)
            )
        })?;
        require!(
            !table.get_ref().is_empty(),
            "{name} has no keys; write some such as nodes = 10, or leave the file out"
        );
        let mut outline = Self::default();
        for (name, value) in table.get_ref() {
            match spelling::fold(name.get_ref()).as_str() {
                "sweep" => outline.sweeps.extend(file.sweeps(name, value)?),
                "format" if &text[value.span()] == "1" => outline.mark_as_format_1(),
                "params" => file.add_parameters(&mut outline.top, value)?,
                "files" => outline.files = file.files(value)?,
                "scenarios" => outline.records = file.records(value)?,
                table if Additions::TABLES.contains(&table) => {
                    outline.additions = toml::from_str(text).map_err(|error| file.located(&error))?;
                }
                _ => {
                    file.add(&mut outline.top, name, value)?;
                }
            }
        }
        Ok(outline)
    }

    /// Says that a run of format 1 stored it. The keys that came later then have the values that such runs had.
    pub fn mark_as_format_1(&mut self) {
        self.is_of_format_1 = true;
    }

    /// Sets a key as a flag does, from text such as `4,7,10`, in place of the file's value.
    pub fn set(&mut self, key: Key, text: &str) -> Result<(), Invalid> {
        let is_one_value = match key.kind() {
            Kind::Text | Kind::Formula => true,
            Kind::File(_) => Path::new(text).exists(),
            _ => false,
        };
        let texts = if is_one_value { vec![text] } else { text.split(',').collect() };
        self.set_each(key, &texts)
    }

    /// Sets a key from one text for each value or range.
    pub fn set_each(&mut self, key: Key, texts: &[&str]) -> Result<(), Invalid> {
        self.flags.insert(key, Given::read(key, texts, Path::new(""), Source::Flag(key))?);
        Ok(())
    }

    /// Gives the text of a file, so that a key can name it though it is not on disk.
    pub fn hold_file(&mut self, name: &str, text: &str) {
        self.files.insert(name.to_owned(), text.to_owned());
    }

    /// Whether the file or a flag gives the key.
    pub fn gives(&self, key: Key) -> bool {
        [&self.flags, &self.top].into_iter().chain(&self.sweeps).any(|layer| layer.contains_key(&key))
    }
}

/// A study file that is being read.
struct File<'a> {
    text: &'a str,
    name: &'a str,
    folder: &'a Path,
    /// The offset of each line's end.
    line_ends: Vec<usize>,
}

type Name<'a> = Spanned<Cow<'a, str>>;

impl File<'_> {
    fn source(&self, offset: usize) -> Source {
        Source::File { name: self.name.to_owned(), line: self.line_ends.partition_point(|end| *end < offset) + 1 }
    }

    fn located(&self, error: &toml::de::Error) -> Invalid {
        invalid!("{}", error.message().trim()).at(self.source(error.span().map_or(0, |span| span.start)))
    }

    /// Reads a line `key = values` into the layer.
    fn add(&self, layer: &mut Layer, name: &Name, value: &Spanned<DeValue>) -> Result<Key, Invalid> {
        let source = self.source(name.span().start);
        let key = Key::named(name.get_ref()).map_err(|error| error.at(&source))?;
        self.add_values(layer, key, value, source)?;
        Ok(key)
    }

    /// Reads a `[params]` table into the layer.
    fn add_parameters(&self, layer: &mut Layer, table: &Spanned<DeValue>) -> Result<(), Invalid> {
        let Some(lines) = table.get_ref().as_table() else {
            let source = self.source(table.span().start);
            return Err(invalid!(
                "{source}: write [params] on a line of its own, and below it lines such as w = [0, 0.1]"
            ));
        };
        for (name, value) in lines {
            let source = self.source(name.span().start);
            require!(
                Key::named(name.get_ref()).is_err(),
                "{source}: {} is a key, so it cannot be a parameter; move it above [params], or rename it",
                name.get_ref()
            );
            let key = Key::parameter(name.get_ref()).map_err(|error| error.at(&source))?;
            self.add_values(layer, key, value, source)?;
        }
        Ok(())
    }

    fn add_values(&self, layer: &mut Layer, key: Key, value: &Spanned<DeValue>, source: Source) -> Result<(), Invalid> {
        require!(!layer.contains_key(&key), "{source}: {key} is given twice; keep one");
        let mut texts = Vec::new();
        for entry in value.get_ref().as_array().map_or(std::slice::from_ref(value), |array| array) {
            texts.push(match entry.get_ref() {
                DeValue::String(text) => text.as_ref(),
                DeValue::Integer(_) | DeValue::Float(_) | DeValue::Boolean(_) => &self.text[entry.span()],
                _ => return Err(invalid!("{source}: {key}: give a number, a text in quotes, or one list of them")),
            });
        }
        layer.insert(key, Given::read(key, &texts, self.folder, source)?);
        Ok(())
    }

    fn sweeps(&self, name: &Name, value: &Spanned<DeValue>) -> Result<Vec<Layer>, Invalid> {
        let misshapen =
            || invalid!("{}: start each sweep with a line that reads [[sweep]]", self.source(name.span().start));
        let mut sweeps = Vec::new();
        for table in value.get_ref().as_array().ok_or_else(misshapen)? {
            let mut sweep = Layer::new();
            for (name, value) in table.get_ref().as_table().ok_or_else(misshapen)? {
                if spelling::fold(name.get_ref()) == "params" {
                    self.add_parameters(&mut sweep, value)?;
                    continue;
                }
                let key = self.add(&mut sweep, name, value)?;
                require!(
                    key.topic() != Topic::Study || key == Key::Trials,
                    "{}: {key} holds for the whole study; move it above the first [[sweep]]",
                    sweep[&key].source
                );
            }
            sweeps.push(sweep);
        }
        Ok(sweeps)
    }

    fn files(&self, table: &Spanned<DeValue>) -> Result<HashMap<String, String>, Invalid> {
        let misshapen = |offset| {
            invalid!(
                "{}: a line of [files] gives a file's name and its text, both in quotes. Put other keys above that table",
                self.source(offset)
            )
        };
        let mut files = HashMap::new();
        for (name, text) in table.get_ref().as_table().ok_or_else(|| misshapen(table.span().start))? {
            let is_key = Key::named(name.get_ref()).is_ok();
            let text = text.get_ref().as_str().filter(|_| !is_key).ok_or_else(|| misshapen(name.span().start))?;
            files.insert(self.folder.join(name.get_ref().as_ref()).to_string_lossy().into_owned(), text.to_owned());
        }
        Ok(files)
    }

    fn records(&self, table: &Spanned<DeValue>) -> Result<BTreeMap<String, Record>, Invalid> {
        let misshapen = |offset| {
            invalid!(
                "{}: a line of [scenarios] reads like 39caaf1574add975 = {{ engine = \"reference\", trials = 500 }}. \
                 Put other keys above that table",
                self.source(offset)
            )
        };
        let mut records = BTreeMap::new();
        for (id, entry) in table.get_ref().as_table().ok_or_else(|| misshapen(table.span().start))? {
            let mut keys = Layer::new();
            let mut record = Record::default();
            for (name, value) in entry.get_ref().as_table().ok_or_else(|| misshapen(id.span().start))? {
                let key = self.add(&mut keys, name, value)?;
                let value = &keys[&key].values[0];
                match key {
                    Key::Engine => record.engine = Engine::chosen(&value.to_string())?,
                    Key::Trials => record.trials = value.count(),
                    _ => return Err(misshapen(name.span().start)),
                }
            }
            records.insert(id.get_ref().to_string(), record);
        }
        Ok(records)
    }
}
