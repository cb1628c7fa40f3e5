//! The work that a folder holds, and what is missing from it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use hustings_stats::Totals;
use rayon::prelude::*;

use crate::checkpoints::write_frames;
use crate::error::Error;
use crate::folder::Folder;
use crate::frames::{self, Contents, FINAL_BYTES, Head, Label, Session};
use crate::kept::{self, RowKind, RowsFile};
use crate::ranges::{self, Trials};
use crate::{disk, threads};

/// A merge writes a checkpoint file once it has gathered this much.
const MERGED_FILE_BYTES: usize = 16 << 20;

/// A checkpoint file.
struct Part {
    path: PathBuf,
    /// Held if its writer may yet replace it.
    bytes: Option<Vec<u8>>,
    /// Each sound frame's place and hash.
    frames: Vec<(Range<usize>, u64)>,
}

/// A range of one case's trials, and the frame that holds their totals.
struct Piece {
    trials: Trials,
    seconds: f64,
    part: usize,
    span: Range<usize>,
}

/// The trials of one case that are still to be run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Missing {
    /// Those that have no totals.
    pub totals: Vec<Trials>,
    /// Those whose totals are stored and whose kept rows are not.
    pub rows: Vec<Trials>,
    /// Under `precision`: about how many more will follow these.
    pub expected_later: u64,
}

impl Missing {
    /// How many there are.
    pub fn trials(&self) -> u64 {
        ranges::size(&self.totals) + ranges::size(&self.rows)
    }

    /// Those among these trials.
    pub fn within(&self, trials: &[Trials]) -> Self {
        Self { totals: ranges::common(&self.totals, trials), rows: ranges::common(&self.rows, trials), ..*self }
    }
}

/// An index of a folder's checkpoints and kept trials, as they stood when it was made.
pub struct Work<'a> {
    /// The folder.
    pub folder: &'a Folder,
    parts: Vec<Part>,
    /// By case, in order and without overlaps.
    pieces: Vec<Vec<Piece>>,
    /// By case. They may overlap.
    pub(crate) rows: Vec<Vec<RowsFile>>,
    pub(crate) sessions: BTreeMap<u64, Session>,
    /// Files that failed their checksum. What is sound in them still counts.
    pub damaged: Vec<PathBuf>,
}

impl Folder {
    /// Reads the checkpoints whose names pass the test, here and in other folders of the same run.
    ///
    /// Kept trials are listed, not read.
    pub fn work_across(&self, others: &[&PathBuf], is_wanted: impl Fn(&str) -> bool) -> Result<Work<'_>, Error> {
        let plan = &self.plan;
        let mut work = Work {
            folder: self,
            parts: Vec::new(),
            pieces: plan.cases().map(|_| Vec::new()).collect(),
            rows: vec![Vec::new(); plan.cases().len()],
            sessions: BTreeMap::new(),
            damaged: Vec::new(),
        };
        let cases_by_id = plan.cases_by_id();
        let cases_by_stream: HashMap<_, _> = plan.cases().map(|case| (plan.stream(case), case)).collect();
        for path in others.iter().copied().chain([&self.path]) {
            // Rows are listed first. Their totals are saved before they are published, so those are then found too.
            for file in kept::list(path)? {
                match cases_by_id.get(&file.scenario) {
                    Some(case) if file.has_its_length() => work.rows[*case].push(file),
                    _ => work.damaged.push(file.path()),
                }
            }
            for (name, file) in disk::list(&path.join("state"))? {
                if name.ends_with(".part") && is_wanted(&name) {
                    work.add_part(file, &cases_by_stream)?;
                }
            }
        }
        for pieces in &mut work.pieces {
            *pieces = ranges::best_cover(std::mem::take(pieces), |piece| &piece.trials);
        }
        Ok(work)
    }

    /// Reads all its checkpoints.
    pub fn work(&self) -> Result<Work<'_>, Error> {
        self.work_across(&[], |_| true)
    }
}

impl Work<'_> {
    fn add_part(&mut self, path: PathBuf, cases_by_stream: &HashMap<u64, usize>) -> Result<(), Error> {
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            bytes => bytes.map_err(disk::cannot_read(&path))?,
        };
        let Contents { frames, is_whole } = frames::contents_of(&bytes);
        if !is_whole {
            self.damaged.push(path.clone());
        }
        for frame in &frames {
            match frame.head.clone() {
                Head::Totals(label) | Head::Format1Totals(label) => {
                    let Label { stream, trials, seconds } = label;
                    let case = *cases_by_stream.get(&stream).ok_or_else(|| foreign(&path))?;
                    self.pieces[case].push(Piece { trials, seconds, part: self.parts.len(), span: frame.span.clone() });
                }
                Head::Session(id, session) => {
                    if self.sessions.get(&id).is_none_or(|earlier| earlier.seconds < session.seconds) {
                        self.sessions.insert(id, session);
                    }
                }
                Head::End(_) => {}
            }
        }
        let frames = frames.into_iter().map(|frame| (frame.span, frame.hash)).collect();
        let may_change = bytes.len() < FINAL_BYTES || !is_whole;
        self.parts.push(Part { path, bytes: may_change.then_some(bytes), frames });
        Ok(())
    }

    fn frame(&self, part: usize, span: &Range<usize>) -> Result<Vec<u8>, Error> {
        let Part { path, bytes, .. } = &self.parts[part];
        if let Some(bytes) = bytes {
            return Ok(bytes[span.clone()].to_vec());
        }
        let read = || {
            let mut file = File::open(path)?;
            let mut frame = vec![0; span.len()];
            file.seek(SeekFrom::Start(span.start as u64))?;
            file.read_exact(&mut frame).map(|()| frame)
        };
        read().map_err(disk::cannot_read(path))
    }

    /// Where the stored trials end that follow on from the first so many without a gap.
    fn unbroken_from(&self, case: usize, trials: u64) -> u64 {
        let mut end = trials;
        for piece in &self.pieces[case] {
            if piece.trials.start <= end {
                end = end.max(piece.trials.end);
            }
        }
        end
    }

    /// The trials that the tables will hold, at the least, once what the plan asks for is run.
    pub(crate) fn trials_to_hold(&self, case: usize) -> u64 {
        self.unbroken_from(case, self.assured(case))
    }

    /// The trials that the plan asks for whatever they show.
    fn assured(&self, case: usize) -> u64 {
        let study = &self.folder.plan.study;
        if study.precision.is_some() { study.cases[case].at_least } else { study.cases[case].trials }
    }

    /// The pieces that the tables count.
    ///
    /// Once the plan has all that it asks for, those are the trials from 0 up to the first gap. Later ones, such as a
    /// shard of a larger plan left, wait until the gap is filled.
    fn counted(&self, case: usize) -> &[Piece] {
        let pieces = &self.pieces[case];
        let unbroken = self.unbroken_from(case, 0);
        if unbroken < self.assured(case) {
            return pieces;
        }
        &pieces[..pieces.partition_point(|piece| piece.trials.end <= unbroken)]
    }

    /// The totals of the case's trials that the tables count.
    pub fn totals(&self, case: usize) -> Result<Totals, Error> {
        let mut totals: Option<Totals> = None;
        for piece in self.counted(case) {
            let more = frames::totals_in(&self.frame(piece.part, &piece.span)?).ok_or_else(|| {
                disk::cannot_read(&self.parts[piece.part].path)("it changed while it was being read; try again")
            })?;
            match &mut totals {
                Some(totals) => totals.merge(&more),
                None => totals = Some(more),
            }
        }
        Ok(totals.unwrap_or_default())
    }

    /// The trials that the tables count.
    pub fn done(&self, case: usize) -> Vec<Trials> {
        self.counted(case).iter().map(|piece| piece.trials.clone()).collect()
    }

    /// The time that one thread took over them.
    pub fn seconds(&self, case: usize) -> f64 {
        self.counted(case).iter().map(|piece| piece.seconds).sum()
    }

    /// The shard, as `I/N`, of the latest process that ran one.
    pub fn latest_shard(&self) -> Option<&str> {
        let of_shards = self.sessions.values().filter(|session| session.shard.is_some());
        of_shards.max_by_key(|session| &session.started)?.shard.as_deref()
    }

    /// By case: what to run next. Under `precision` that is the way to the next check, and more may follow.
    pub fn missing(&self) -> Result<Vec<Missing>, Error> {
        let cases = self.folder.plan.cases();
        if self.folder.plan.study.precision.is_none() {
            return cases.map(|case| self.missing_of(case)).collect();
        }
        threads::in_pool(|| cases.into_par_iter().map(|case| self.missing_of(case)).collect())
    }

    fn missing_of(&self, case: usize) -> Result<Missing, Error> {
        let plan = &self.folder.plan;
        let unbroken = self.unbroken_from(case, 0);
        let target = plan.target(case, unbroken, || self.totals(case))?;
        let wanted = 0..target.next.max(unbroken);
        let wanted = std::slice::from_ref(&wanted);
        let stored: Vec<_> = self.pieces[case].iter().map(|piece| piece.trials.clone()).collect();
        let mut missing = Missing {
            totals: ranges::without(wanted, &stored),
            rows: Vec::new(),
            expected_later: target.expected.saturating_sub(target.next),
        };
        if plan.keep.any() {
            let counted = ranges::common(wanted, &self.done(case));
            let mut with_all_rows = counted.clone();
            for kind in plan.keep.kinds() {
                let kept: Vec<_> = self.rows_of(case, kind).iter().map(|file| file.trials.clone()).collect();
                with_all_rows = ranges::common(&with_all_rows, &kept);
            }
            missing.rows = ranges::without(&counted, &with_all_rows);
        }
        Ok(missing)
    }

    /// Reads every kept file, and counts those that fail their checksum as damaged.
    pub fn verify_rows(&mut self) -> Result<(), Error> {
        let plan = &self.folder.plan;
        let files: Vec<_> =
            plan.cases().flat_map(|case| self.rows[case].iter().map(move |file| (case, file))).collect();
        let damaged_path =
            |(case, file): &(usize, &RowsFile)| Ok((!file.is_sound(plan.stream(*case))?).then(|| file.path()));
        let damaged: Vec<_> = threads::in_pool(|| files.par_iter().map(damaged_path).collect::<Result<_, Error>>())?;
        self.damaged.extend(damaged.into_iter().flatten());
        Ok(())
    }

    /// Saves what is sound in the damaged files, and removes them.
    pub fn mend(&self) -> Result<(), Error> {
        for (place, part) in self.parts.iter().enumerate().filter(|(_, part)| self.damaged.contains(&part.path)) {
            let frames = part.frames.iter().map(|(span, _)| self.frame(place, span)).collect::<Result<Vec<_>, _>>()?;
            write_frames(&self.folder.state(), &frames)?;
        }
        self.damaged.iter().try_for_each(|path| disk::remove(path))
    }

    /// The files of one kind that hold the most of a case's counted trials, with none twice.
    pub(crate) fn rows_of(&self, case: usize, kind: RowKind) -> Vec<&RowsFile> {
        let done = self.done(case);
        let is_counted = |file: &RowsFile| ranges::without(std::slice::from_ref(&file.trials), &done).is_empty();
        let files = self.rows[case].iter().filter(|file| file.kind == kind && is_counted(file));
        ranges::best_cover(files.collect(), |file| &file.trials)
    }

    /// Copies in the sound work of other folders of the same run, and returns their damaged files.
    pub fn absorb<'b>(&self, sources: impl Iterator<Item = &'b PathBuf>) -> Result<Vec<PathBuf>, Error> {
        let mut known_frames: HashSet<_> =
            self.parts.iter().flat_map(|part| &part.frames).map(|(_, check)| *check).collect();
        let mut known_rows: HashSet<_> = self.rows.iter().flatten().map(RowsFile::name).collect();
        let mut source = self.folder.clone();
        let mut frames = Vec::new();
        let mut bytes = 0;
        let mut damaged = Vec::new();
        for path in sources {
            source.path.clone_from(path);
            let work = source.work()?;
            for (place, part) in work.parts.iter().enumerate() {
                for (span, _) in part.frames.iter().filter(|(_, check)| known_frames.insert(*check)) {
                    frames.push(work.frame(place, span)?);
                    bytes += span.len();
                }
                if bytes > MERGED_FILE_BYTES {
                    self.add_frames(&std::mem::take(&mut frames))?;
                    bytes = 0;
                }
            }
            for case in source.plan.cases() {
                let keep = self.folder.plan.keep;
                let is_wanted = |file: &&RowsFile| keep.covers(file.kind) && !known_rows.contains(&file.name());
                for file in work.rows[case].iter().filter(is_wanted) {
                    if file.is_sound(source.plan.stream(case))? {
                        file.copy_to(self.folder)?;
                    } else {
                        damaged.push(file.path());
                    }
                }
                let sound = work.rows[case].iter().filter(|file| !damaged.contains(&file.path()));
                known_rows.extend(sound.map(RowsFile::name));
            }
            damaged.extend(work.damaged);
        }
        self.add_frames(&frames)?;
        Ok(damaged)
    }

    fn add_frames(&self, frames: &[Vec<u8>]) -> Result<(), Error> {
        if frames.is_empty() {
            return Ok(());
        }
        self.folder.remove_products()?;
        write_frames(&self.folder.state(), frames)
    }
}

fn foreign(path: &Path) -> Error {
    Error::Failed(format!(
        "{} is from another study, seed, engine or stream version; move it out of this folder",
        path.display()
    ))
}
