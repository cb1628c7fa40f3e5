//! Turns a folder's work into what users see: the kept rows, and the tables.

use std::collections::HashSet;
use std::time::Duration;

use crate::error::Error;
use crate::fragments::Control;
use crate::kept::{RowKind, RowsFile};
use crate::products::remove_report;
use crate::ranges::size;
use crate::work::Work;
use crate::{disk, record};

/// A draft this old was left by a process that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

fn trials_in(files: &[&RowsFile]) -> u64 {
    files.iter().map(|file| file.trials.end - file.trials.start).sum()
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

    /// The files that are to be published. Those of trials are of one kind, so the plainer stay until the fuller have caught up.
    pub(crate) fn rows_to_publish(&self) -> Vec<&RowsFile> {
        let of_kind = |kind| self.folder.plan.cases().flat_map(|case| self.rows_of(case, kind)).collect::<Vec<_>>();
        let plain = of_kind(RowKind::Trials);
        let full = of_kind(RowKind::Counts);
        let of_trials = if trials_in(&plain) > trials_in(&full) { plain } else { full };
        [of_trials, of_kind(RowKind::Rounds)].concat()
    }

    /// Makes `trials/` and `rounds/` hold the counted trials. Says whether it moved any file.
    pub fn publish_rows(&self) -> Result<bool, Error> {
        let chosen = self.rows_to_publish();
        let names: HashSet<_> = chosen.iter().map(|file| file.name()).collect();
        let mut moved = false;
        for file in self.rows.iter().flatten().filter(|file| file.is_published && !names.contains(&file.name())) {
            file.move_to(false)?;
            moved = true;
        }
        for file in chosen.into_iter().filter(|file| !file.is_published) {
            file.move_to(true)?;
            moved = true;
        }
        Ok(moved)
    }

    /// Removes the waiting files that repeat published trials. Those of later trials stay, for a larger run.
    fn remove_repeated_rows(&self) -> Result<(), Error> {
        for case in self.folder.plan.cases() {
            let end = self.done(case).last().map_or(0, |trials| trials.end);
            for file in self.rows[case].iter().filter(|file| file.trials.start < end) {
                disk::remove(&file.path_in(false))?;
            }
        }
        Ok(())
    }

    /// Removes the kept files that repeat others, and the drafts that killed processes left long ago.
    fn remove_leftovers(&self) -> Result<(), Error> {
        self.remove_repeated_rows()?;
        for (name, path) in disk::list(&self.folder.state())? {
            let age = path.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
            if name.starts_with(disk::DRAFT_PREFIX) && age > Some(ABANDONED_AFTER) {
                disk::remove(&path)?;
            }
        }
        Ok(())
    }
}
