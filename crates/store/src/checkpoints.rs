//! The totals that one process has finished, on their way to disk.
//!
//! A process writes only files of its own. It rewrites its latest one at each save, with neighbouring ranges of trials
//! joined, until that is large or old. So a long run leaves few files and few frames.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hustings_stats::Totals;

use crate::disk;
use crate::error::Error;
use crate::folder::Folder;
use crate::frames::{FINAL_BYTES, Head, Label, Session, push_frame};
use crate::ranges::Trials;

/// A file is final after this long, which bounds what one damaged frame can cost.
const FINAL_AGE: Duration = Duration::from_secs(600);
/// Totals that take this much memory are saved before their time.
const HEAVY_BYTES: usize = 32 << 20;

/// The totals of a range of one case's trials.
struct Piece {
    trials: Trials,
    totals: Totals,
    seconds: f64,
}

/// The totals that one process has finished, on their way to disk.
pub struct Checkpoints<'a> {
    folder: &'a Folder,
    session: Session,
    session_id: u64,
    started: Instant,
    /// What the names of its files start with.
    label: String,
    file: PathBuf,
    file_begun: Instant,
    /// Those of the present file, by case and first trial.
    pieces: BTreeMap<(usize, u64), Piece>,
    has_unsaved: bool,
    new_bytes: usize,
}

impl<'a> Checkpoints<'a> {
    /// The names of its files start with `label`.
    pub fn new(folder: &'a Folder, session: Session, label: &str) -> Self {
        Self {
            folder,
            session,
            session_id: random_id(),
            started: Instant::now(),
            label: label.into(),
            file: new_file(&folder.state(), label),
            file_begun: Instant::now(),
            pieces: BTreeMap::new(),
            has_unsaved: false,
            new_bytes: 0,
        }
    }

    /// Takes the totals of some of a case's trials, and the time that they took.
    pub fn add(&mut self, case: usize, trials: Trials, totals: Totals, seconds: f64) {
        self.has_unsaved = true;
        let mut piece = Piece { trials, totals, seconds };
        if let Some(next) = self.pieces.remove(&(case, piece.trials.end)) {
            piece.append(&next);
        }
        match self.pieces.range_mut((case, 0)..(case, piece.trials.start)).next_back() {
            Some((_, previous)) if previous.trials.end == piece.trials.start => previous.append(&piece),
            _ => {
                self.new_bytes += piece.totals.bytes();
                self.pieces.insert((case, piece.trials.start), piece);
            }
        }
    }

    /// Whether enough is waiting that it should be saved before its time.
    pub fn is_heavy(&self) -> bool {
        self.new_bytes > HEAVY_BYTES
    }

    /// Writes and syncs all that it has taken.
    pub fn save(&mut self) -> Result<(), Error> {
        if !self.has_unsaved {
            return Ok(());
        }
        let mut file = Vec::new();
        for (&(case, _), piece) in &self.pieces {
            let label =
                Label { stream: self.folder.plan.stream(case), trials: piece.trials.clone(), seconds: piece.seconds };
            push_frame(&mut file, &Head::Totals(label), &piece.totals);
        }
        self.session.seconds = self.started.elapsed().as_secs_f64();
        push_frame(&mut file, &Head::Session(self.session_id, self.session.clone()), &());
        push_frame(&mut file, &Head::End(self.pieces.len() + 1), &());
        disk::write_through(&self.folder.state(), &self.file, &file)?;
        if file.len() >= FINAL_BYTES || self.is_heavy() || self.file_begun.elapsed() > FINAL_AGE {
            self.start_file();
        }
        self.has_unsaved = false;
        self.new_bytes = 0;
        Ok(())
    }

    /// Leaves the present file as it is from now on. It must have been saved.
    pub fn start_file(&mut self) {
        self.file = new_file(&self.folder.state(), &self.label);
        self.file_begun = Instant::now();
        self.pieces.clear();
    }
}

impl Piece {
    /// Takes in the piece that follows it.
    fn append(&mut self, next: &Self) {
        self.trials.end = next.trials.end;
        self.totals.merge(&next.totals);
        self.seconds += next.seconds;
    }
}

/// Writes frames that are already encoded as a new file.
pub fn write_frames(state: &Path, frames: &[Vec<u8>]) -> Result<(), Error> {
    let mut file = frames.concat();
    push_frame(&mut file, &Head::End(frames.len()), &());
    disk::write_through(state, &new_file(state, ""), &file)
}

fn new_file(state: &Path, label: &str) -> PathBuf {
    state.join(format!("{label}{:016x}.part", random_id()))
}

/// Differs between calls, processes and machines.
fn random_id() -> u64 {
    RandomState::new().hash_one(std::process::id())
}
