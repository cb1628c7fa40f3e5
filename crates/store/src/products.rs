//! What is made from a folder's plan and work: the tables, `run.json`, the report and its figures.
//!
//! They are removed before either changes, so any that is there is current. `state/finished` seals the tables.

use std::path::{Path, PathBuf};

use crate::disk;
use crate::error::Error;
use crate::folder::Folder;
use crate::tables::StoredTable;

/// Where a run's report goes.
pub fn report_path(folder: &Path) -> PathBuf {
    folder.join("report.html")
}

/// Where a figure and its data go, as the report names them.
pub fn figure_paths(name: &str) -> [String; 2] {
    ["svg", "csv"].map(|ending| format!("figures/{name}.{ending}"))
}

/// Removes the report and the figures that it names. Others in `figures/` are the user's.
pub fn remove_report(folder: &Path) -> Result<(), Error> {
    let Ok(page) = std::fs::read_to_string(report_path(folder)) else { return Ok(()) };
    for (name, path) in disk::list(&folder.join("figures"))? {
        let own = format!("figures/{name}");
        let is_a_figure = name.rsplit_once('.').is_some_and(|(stem, _)| figure_paths(stem).contains(&own));
        if is_a_figure && page.contains(&own) {
            disk::remove(&path)?;
        }
    }
    disk::remove(&report_path(folder))
}

impl Folder {
    pub(crate) fn seal_path(&self) -> PathBuf {
        self.state().join("finished")
    }

    /// The manifest's hash and each table's.
    pub(crate) fn seal(&self) -> Result<String, Error> {
        let mut seal = format!("plan {:016x}\n", self.fingerprint);
        for table in StoredTable::of(&self.plan) {
            let path = self.path.join(table.file_name());
            let hash = disk::hash_file(&path).map_err(disk::cannot_read(&path))?;
            seal += &format!("{} {hash:016x}\n", table.file_name());
        }
        Ok(seal)
    }

    /// Whether the tables are whole, and hold all that the plan asks for.
    pub fn is_finished(&self) -> bool {
        std::fs::read_to_string(self.seal_path()).is_ok_and(|stored| self.seal().is_ok_and(|seal| seal == stored))
    }

    /// Removes them all, the seal first.
    pub fn remove_products(&self) -> Result<(), Error> {
        disk::remove(&self.seal_path())?;
        remove_report(&self.path)?;
        disk::remove(&self.path.join("run.json"))?;
        StoredTable::ALL.iter().try_for_each(|table| disk::remove(&self.path.join(table.file_name())))
    }
}
