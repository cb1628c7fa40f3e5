//! What is made from a folder's plan and work: the tables, `run.json`, the report and its figures.
//!
//! They are removed before either changes, so any that is there is current. `state/finished` seals the tables.

use std::path::{Path, PathBuf};

use crate::ranges::size;
use crate::{Control, Error, Folder, Table, Work, disk, record};

pub fn report_path(folder: &Path) -> PathBuf {
    folder.join("report.html")
}

/// Where a figure goes, as the report names it.
pub fn figure_path(name: &str) -> String {
    format!("figures/{name}.svg")
}

/// Removes the report and the figures that it names. Others in `figures/` are the user's.
pub fn remove_report(folder: &Path) -> Result<(), Error> {
    let Ok(page) = std::fs::read_to_string(report_path(folder)) else { return Ok(()) };
    for (name, path) in disk::list(&folder.join("figures"))? {
        if name.strip_suffix(".svg").is_some_and(|name| page.contains(&figure_path(name))) {
            disk::remove(&path)?;
        }
    }
    disk::remove(&report_path(folder))
}

impl Folder {
    fn seal_path(&self) -> PathBuf {
        self.state().join("finished")
    }

    /// The manifest's hash and each table's.
    fn seal(&self) -> Result<String, Error> {
        let mut seal = format!("plan {:016x}\n", self.fingerprint);
        for table in Table::of(&self.plan) {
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

    pub fn remove_products(&self) -> Result<(), Error> {
        disk::remove(&self.seal_path())?;
        remove_report(&self.path)?;
        disk::remove(&self.path.join("run.json"))?;
        Table::ALL.iter().try_for_each(|table| disk::remove(&self.path.join(table.file_name())))
    }
}

impl Work<'_> {
    /// Makes the products of a run with nothing missing, except the report. Says whether it did, or was stopped.
    pub fn finish(&self, control: &Control) -> Result<bool, Error> {
        let folder = self.folder;
        let state = folder.state();
        folder.remove_products()?;
        self.publish_rows()?;
        if !self.write_tables(control)? {
            return Ok(false);
        }
        self.remove_leftovers()?;
        let mut study = folder.plan.study.clone();
        study.settle_at(&folder.plan.cases().map(|case| size(&self.done(case))).collect::<Vec<_>>());
        disk::write_atomically(&folder.path.join("study.toml"), study.toml_for(&folder.plan.engines).as_bytes())?;
        disk::write_through(&state, &folder.path.join("run.json"), record::run_json(self).as_bytes())?;
        // One may have been written from the checkpoints in the meantime.
        remove_report(&folder.path)?;
        disk::write_through(&state, &folder.seal_path(), folder.seal()?.as_bytes())?;
        folder.remove_fragments()?;
        Ok(true)
    }
}
