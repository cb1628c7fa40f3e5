//! The files of kept trials and rounds. A file's name says which trials it holds and carries its checksum, so it needs no index.
//!
//! A new file waits in `state/rows/`. Only files that hold each counted trial once are moved to `trials/` or `rounds/`, and any
//! that they replace is moved out first. So whoever reads those folders never gets a trial twice, even after a kill.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

use hustings_model::ScenarioId;
use xxhash_rust::xxh3::Xxh3;

use crate::disk;
use crate::error::Error;
use crate::folder::Folder;
use crate::ranges::Trials;

const WAITING: &str = "state/rows";
/// The folders of published files, which are also the names of their tables.
pub const TABLES: [&str; 2] = ["trials", "rounds"];

/// What a file's rows are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    /// A trial's metrics.
    Trials,
    /// Those, and the rounds that each node led.
    Counts,
    /// A round.
    Rounds,
}

impl RowKind {
    pub const ALL: [Self; 3] = [Self::Trials, Self::Counts, Self::Rounds];

    pub fn name(self) -> &'static str {
        match self {
            Self::Trials => "trials",
            Self::Counts => "counts",
            Self::Rounds => "rounds",
        }
    }

    pub fn table(self) -> &'static str {
        if self == Self::Rounds { "rounds" } else { "trials" }
    }
}

/// Of the bytes that are written to it, and of the random stream that made them.
pub struct Checksum {
    hasher: Xxh3,
    length: u64,
}

impl Checksum {
    pub fn new(stream: u64) -> Self {
        Self { hasher: Xxh3::with_seed(stream), length: 0 }
    }

    /// 48 bits of the hash, then 16 of the length.
    fn value(&self) -> u64 {
        self.hasher.digest() << 16 | self.length & 0xffff
    }
}

impl Write for Checksum {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hasher.update(bytes);
        self.length += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Debug, Clone)]
pub struct RowsFile {
    /// The run's folder.
    folder: PathBuf,
    pub is_published: bool,
    pub scenario: ScenarioId,
    pub trials: Trials,
    pub kind: RowKind,
    check: u64,
}

impl RowsFile {
    /// The place for a new file among a folder's waiting ones.
    pub fn new(folder: &Path, scenario: ScenarioId, trials: Trials, kind: RowKind, checksum: &Checksum) -> Self {
        Self { folder: folder.to_owned(), is_published: false, scenario, trials, kind, check: checksum.value() }
    }

    /// Puts a copy of it among another folder's waiting files.
    pub fn copy_to(&self, folder: &Folder) -> Result<(), Error> {
        let path = folder.path.join(WAITING).join(self.name());
        let copy = || {
            let mut draft = disk::draft_in(&folder.state())?;
            io::copy(&mut self.in_either_place(File::open)?, draft.as_file_mut())?;
            disk::publish(draft, &path)
        };
        copy().map_err(disk::cannot_write(&path))
    }

    fn named(name: &str, folder: &Path, is_published: bool) -> Option<Self> {
        let parts: Vec<_> = name.strip_suffix(".parquet")?.split('-').collect();
        let [scenario, start, end, kind, check] = parts[..] else { return None };
        let file = Self {
            folder: folder.to_owned(),
            is_published,
            scenario: ScenarioId(u64::from_str_radix(scenario, 16).ok()?),
            trials: start.parse().ok()?..end.parse().ok()?,
            kind: RowKind::ALL.into_iter().find(|known| known.name() == kind)?,
            check: u64::from_str_radix(check, 16).ok()?,
        };
        (!file.trials.is_empty() && file.name() == name).then_some(file)
    }

    pub fn name(&self) -> String {
        let kind = self.kind.name();
        format!(
            "{}-{:013}-{:013}-{kind}-{:016x}.parquet",
            self.scenario, self.trials.start, self.trials.end, self.check
        )
    }

    pub fn path_in(&self, is_published: bool) -> PathBuf {
        self.folder.join(if is_published { self.kind.table() } else { WAITING }).join(self.name())
    }

    pub fn path(&self) -> PathBuf {
        self.path_in(self.is_published)
    }

    /// Another process may have moved the file since it was listed.
    fn in_either_place<T>(&self, look: impl Fn(PathBuf) -> io::Result<T>) -> io::Result<T> {
        look(self.path()).or_else(|_| look(self.path_in(!self.is_published)))
    }

    /// A test that needs no reading. A file that is gone passes, since it was removed as a repeat.
    pub fn has_its_length(&self) -> bool {
        let Ok(file) = self.in_either_place(std::fs::metadata) else { return true };
        file.len() > 0 && file.len() & 0xffff == self.check & 0xffff
    }

    /// Reads it, and says whether it is whole and of this stream.
    pub fn is_sound(&self, stream: u64) -> Result<bool, Error> {
        let mut checksum = Checksum::new(stream);
        let mut read =
            || io::copy(&mut BufReader::with_capacity(1 << 20, self.in_either_place(File::open)?), &mut checksum);
        read().map_err(disk::cannot_read(&self.path()))?;
        Ok(checksum.value() == self.check)
    }

    /// Removes it, and any copy in the other place.
    pub fn remove(&self) -> Result<(), Error> {
        disk::remove(&self.path_in(true))?;
        disk::remove(&self.path_in(false))
    }

    pub fn move_to(&self, is_published: bool) -> Result<(), Error> {
        let target = self.path_in(is_published);
        let rename = || {
            std::fs::create_dir_all(target.parent().unwrap_or(&self.folder))?;
            std::fs::rename(self.path(), &target)
        };
        match rename() {
            // Another process was quicker.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            moved => moved.map_err(disk::cannot_write(&target)),
        }
    }
}

/// A folder's files, waiting or published, in the order of their names.
pub fn list(folder: &Path) -> Result<Vec<RowsFile>, Error> {
    let mut files = BTreeMap::new();
    for place in [WAITING].into_iter().chain(TABLES) {
        for (name, _) in disk::list(&folder.join(place))? {
            if let Some(file) = RowsFile::named(&name, folder, place != WAITING) {
                files.insert(name, file);
            }
        }
    }
    Ok(files.into_values().collect())
}
