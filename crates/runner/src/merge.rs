//! What several folders of one run hold between them, and joining them.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use hustings_store::ranges::{self, Trials};
use hustings_store::{Error, Folder, Missing, Plan, lifecycle, threads};
use hustings_text::number::counted;

use crate::monitor::Monitor;
use crate::observer::Observer;
use crate::outcome::{Ending, Outcome};
use crate::run::{leave_unfinished, note_damage};
use crate::shard::Shard;
use crate::{cost, shard};

/// What is done and what is missing.
#[derive(Debug)]
pub struct Status {
    /// What is asked for.
    pub plan: Plan,
    /// By case: the trials that are stored.
    pub done: Vec<u64>,
    /// By case: those that are missing.
    pub missing: Vec<Vec<Trials>>,
    /// Whether the first folder's tables are written, and hold them all.
    pub has_tables: bool,
    /// If it was run in shards: how many, and which lack trials.
    pub shards: Option<(u32, Vec<u32>)>,
    /// The files that failed their checksum.
    pub damaged: Vec<PathBuf>,
}

impl Status {
    /// Whether no trial is missing.
    pub fn is_complete(&self) -> bool {
        self.missing.iter().all(Vec::is_empty)
    }

    /// What is missing, in a sentence.
    pub fn shortfall(&self) -> String {
        if self.is_complete() {
            return "every trial is done, and the tables are still to be built".into();
        }
        let trials = counted(self.missing.iter().map(|ranges| ranges::size(ranges)).sum(), "trial");
        let scenarios = counted(self.missing.iter().filter(|ranges| !ranges.is_empty()).count() as u64, "scenario");
        match &self.shards {
            Some((count, missing)) => {
                let noun = if missing.len() > 1 { "shards" } else { "shard" };
                format!("missing: {trials} in {scenarios}, from {noun} {} of {count}", spans(missing))
            }
            None => format!("missing: {trials} in {scenarios}"),
        }
    }

    /// The shards, out of `count`, that lack trials.
    pub(crate) fn missing_shards(&self, count: u32) -> Result<Vec<u32>, Error> {
        let costs = threads::in_pool(|| Ok(cost::costs(&self.plan)))?;
        let mut lacking = BTreeSet::new();
        for piece in shard::deal(&self.plan, &costs, count) {
            if !ranges::common(std::slice::from_ref(&piece.trials), &self.missing[piece.case]).is_empty() {
                lacking.insert(piece.shard);
            }
        }
        Ok(lacking.into_iter().collect())
    }
}

/// Rising numbers as `0-3,7`.
pub(crate) fn spans(numbers: &[u32]) -> String {
    let span = |run: &[u32]| if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() };
    numbers.chunk_by(|a, b| a + 1 == *b).map(span).collect::<Vec<_>>().join(",")
}

/// Opens each folder once, however often and by whatever path it is given.
fn open_all(paths: &[PathBuf]) -> Result<Vec<Folder>, Error> {
    let mut seen = HashSet::new();
    let distinct = paths.iter().filter(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| (*path).clone())));
    distinct.map(|path| Folder::open(path)).collect()
}

/// What is done and missing in these folders together. Kept trials are listed, not read.
pub fn status(paths: &[PathBuf]) -> Result<Status, Error> {
    let folders = open_all(paths)?;
    let joint = lifecycle::joint(&folders)?;
    status_of(joint, &folders[1..].iter().map(|folder| &folder.path).collect::<Vec<_>>())
}

pub(crate) fn status_of(folder: Folder, others: &[&PathBuf]) -> Result<Status, Error> {
    let work = folder.work_across(others, |_| true)?;
    let join = |missing: Missing| ranges::best_cover([missing.totals, missing.rows].concat(), |range| range);
    let missing = work.missing()?.into_iter().map(join).collect();
    let done = folder.plan.cases().map(|case| ranges::size(&work.done(case))).collect();
    let shard_count = work.latest_shard().and_then(|shard| shard.parse::<Shard>().ok()).map(Shard::count);
    let damaged = work.damaged;
    let mut status =
        Status { done, missing, has_tables: folder.is_finished(), shards: None, damaged, plan: folder.plan };
    if let Some(count) = shard_count {
        status.shards = Some((count, status.missing_shards(count)?));
    }
    Ok(status)
}

/// Joins the folders' work in `out`, which may be one of them, and writes the tables if nothing is missing.
pub fn merge(paths: &[PathBuf], out: &Path, observer: &mut dyn Observer) -> Result<Outcome, Error> {
    const CONSEQUENCE: &str = "Only what is sound in it is merged";
    let sources = open_all(paths)?;
    let folder = lifecycle::prepare_merge(out, &sources, &mut |text| observer.note(text))?;
    let others =
        sources.iter().map(|source| &source.path).filter(|path| path.canonicalize().ok() != out.canonicalize().ok());
    note_damage(&folder.work()?.absorb(others)?, CONSEQUENCE, observer);
    drop(sources);
    let mut work = folder.work()?;
    work.verify_rows()?;
    if !work.damaged.is_empty() {
        note_damage(&work.damaged, CONSEQUENCE, observer);
        folder.remove_products()?;
        work.mend()?;
        work = folder.work()?;
    }
    if !folder.is_finished() && work.widen_rows()? {
        work = folder.work()?;
    }
    let ending = if work.missing()?.iter().any(|missing| missing.trials() > 0) {
        observer.note(&status_of(folder.clone(), &[])?.shortfall());
        leave_unfinished(&folder, 0)?;
        Ending::Stopped
    } else if folder.is_finished() {
        Ending::Finished
    } else {
        threads::with_pool(None, |pool| Monitor::new(observer, None).finish(&work, pool))?
    };
    Ok(Outcome { folder, ending, trials: 0 })
}
