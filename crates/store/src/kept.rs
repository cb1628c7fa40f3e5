//! The files of kept trials. A file's name says which trials it holds and carries its checksum, so it needs no index.
//!
//! A new file waits in `state/rows/`. Only files that hold each counted trial once are moved to `trials/`, and any that
//! they replace is moved out first. So whoever reads `trials/*.parquet` never gets a trial twice, even after a kill.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use hustings_model::ScenarioId;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::disk;
use crate::error::Error;
use crate::plan::Keep;
use crate::ranges::Trials;

const PUBLISHED: &str = "trials";
const WAITING: &str = "state/rows";

#[derive(Debug, Clone)]
pub struct RowsFile {
    /// The run's folder.
    folder: PathBuf,
    pub is_published: bool,
    pub scenario: ScenarioId,
    pub trials: Trials,
    pub keep: Keep,
    /// 48 bits of the content's hash, then 16 of its length.
    check: u64,
}

fn check(bytes: &[u8], stream: u64) -> u64 {
    xxh3_64_with_seed(bytes, stream) << 16 | bytes.len() as u64 & 0xffff
}

impl RowsFile {
    /// The place for these bytes among a folder's waiting files.
    pub fn new(folder: &Path, scenario: ScenarioId, trials: Trials, keep: Keep, bytes: &[u8], stream: u64) -> Self {
        Self { folder: folder.to_owned(), is_published: false, scenario, trials, keep, check: check(bytes, stream) }
    }

    /// The place for a copy of it among another folder's waiting files.
    pub fn copied_to(&self, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), is_published: false, ..self.clone() }
    }

    fn named(name: &str, folder: &Path, is_published: bool) -> Option<Self> {
        let parts: Vec<_> = name.strip_suffix(".parquet")?.split('-').collect();
        let [scenario, start, end, keep, check] = parts[..] else { return None };
        let file = Self {
            folder: folder.to_owned(),
            is_published,
            scenario: ScenarioId(u64::from_str_radix(scenario, 16).ok()?),
            trials: start.parse().ok()?..end.parse().ok()?,
            keep: Keep::named(keep).ok()?,
            check: u64::from_str_radix(check, 16).ok()?,
        };
        (!file.trials.is_empty() && file.name() == name).then_some(file)
    }

    pub fn name(&self) -> String {
        let keep = if self.keep == Keep::Counts { "counts" } else { "trials" };
        format!(
            "{}-{:013}-{:013}-{keep}-{:016x}.parquet",
            self.scenario, self.trials.start, self.trials.end, self.check
        )
    }

    pub fn path_in(&self, is_published: bool) -> PathBuf {
        self.folder.join(if is_published { PUBLISHED } else { WAITING }).join(self.name())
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

    /// Its bytes, unless they are damaged or another stream's.
    pub fn read(&self, stream: u64) -> Result<Option<Vec<u8>>, Error> {
        let bytes = self.in_either_place(std::fs::read).map_err(disk::cannot_read(&self.path()))?;
        Ok((check(&bytes, stream) == self.check).then_some(bytes))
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
    for (place, is_published) in [(WAITING, false), (PUBLISHED, true)] {
        for (name, _) in disk::list(&folder.join(place))? {
            if let Some(file) = RowsFile::named(&name, folder, is_published) {
                files.insert(name, file);
            }
        }
    }
    Ok(files.into_values().collect())
}

/// The files in `trials/`, in order.
pub fn published(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    Ok(list(folder)?.iter().filter(|file| file.is_published).map(RowsFile::path).collect())
}
