//! How a command takes up a folder.
//!
//! A folder is empty, partial, complete or finished: docs/architecture.md has the states and the steps between them.
//!
//! The plan is the latest command's, raised only to hold what is already there: the trials that are done, the engines
//! that ran them, and the kind of rows that were kept. So no command inherits work that an earlier one left undone.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use hustings_model::engine::STREAM_VERSION;
use hustings_study::input_path;
use hustings_text::number::counted;
use hustings_text::{Invalid, invalid};

use crate::disk::{self, DRAFT_PREFIX};
use crate::error::Error;
use crate::folder::Folder;
use crate::folder::unusable;
use crate::format::read_study_file;
use crate::kept::{self, RowKind};
use crate::manifest::{Manifest, manifest_path};
use crate::plan::{Kept, Plan};

/// Hears what the user should know.
type Note<'a> = &'a mut dyn FnMut(&str);

/// Starts a run, or takes up the one that is there. The plan may add scenarios to that. With `fresh`, its work is removed.
///
/// A folder that holds anything else is refused, and left as it was.
pub fn prepare(path: &Path, plan: Plan, fresh: bool, note: Note) -> Result<Folder, Error> {
    let wanted = Folder::following(path, plan);
    let Some(stored) = begin_or_open(&wanted, note)? else {
        if fresh {
            clear(&wanted)?;
        }
        return keep_plan(wanted);
    };
    let left_behind = left_behind(&wanted.plan, &stored, fresh)?;
    if let Some(difference) = wanted.plan.other_study(&stored.plan, &left_behind) {
        return Err(refused(path, &format!("a run of {difference}")).into());
    }
    let mut plan = wanted.plan;
    let stored_cases = plan.cases_in(&stored.plan);
    let stored_engine = |case: usize| stored_cases[case].map_or(plan.engines[case], |case| stored.plan.engines[case]);
    let stored_engines: Vec<_> = plan.cases().map(stored_engine).collect();
    let demands = plan.study.cases.iter().map(|case| case.engine);
    if demands.zip(&stored_engines).any(|(demand, stored)| demand.is_some_and(|engine| engine != *stored)) {
        return Err(refused(path, "a run of another engine").into());
    }
    if fresh {
        clear(&stored)?;
        return change_plan(stored, plan);
    }
    if plan.engines != stored_engines {
        note(&format!("{} goes on with the engines that it was begun on", path.display()));
        plan.engines = stored_engines;
    }
    plan.stream_version = stored.plan.stream_version;
    let asked: Vec<_> = plan.study.cases.iter().map(|case| case.trials).collect();
    let folder = raised_to_hold(path, plan, &[&stored])?;
    if folder.plan.study.cases.iter().zip(asked).any(|(case, asked)| case.trials > asked) {
        note(&format!(
            "{} holds more trials than were asked for. Its tables count them from trial 0 up to the first gap; --fresh would start over",
            path.display()
        ));
    }
    refuse_new_trials_for_old_streams(&folder)?;
    let added = stored_cases.iter().filter(|case| case.is_none()).count() as u64;
    if added > 0 {
        note(&format!("the study in {} grows by {}", path.display(), counted(added, "scenario")));
    }
    change_plan(stored, folder.plan)
}

/// The stored cases that a plan may leave out: those without a finished trial, such as one whose score failed.
///
/// The plan must go on with some of the folder's work, or be told to start over. Else the folder may be another study's,
/// which has only just begun.
fn left_behind(plan: &Plan, stored: &Folder, fresh: bool) -> Result<Vec<usize>, Error> {
    let in_plan = stored.plan.cases_in(plan);
    if in_plan.iter().all(Option::is_some) {
        return Ok(Vec::new());
    }
    let work = stored.work()?;
    let (idle, begun): (Vec<_>, Vec<_>) = stored.plan.cases().partition(|case| work.done(*case).is_empty());
    let goes_on = begun.iter().any(|case| in_plan[*case].is_some());
    Ok(if goes_on || fresh { idle } else { Vec::new() })
}

/// Readies a folder to take in the work of others. If it holds a run already, that keeps its name and settings.
pub fn prepare_merge(path: &Path, sources: &[Folder], note: Note) -> Result<Folder, Error> {
    let wanted = Folder { path: path.to_owned(), ..joint_at(path, sources)? };
    let Some(stored) = begin_or_open(&wanted, note)? else { return keep_plan(wanted) };
    // A run that is not being merged is joined only if the others cover it, so that a slip in --out changes nothing.
    if let Some(difference) =
        wanted.plan.other_study(&stored.plan, &[]).or_else(|| wanted.plan.difference(&stored.plan))
    {
        return Err(refused(path, &format!("a run of {difference}")).into());
    }
    let all: Vec<_> = [&stored].into_iter().chain(sources).collect();
    let plan = joint_plan(path, &all)?.plan;
    change_plan(stored, plan)
}

/// The first folder, with a plan that covers them all. Folders of other runs are refused, and nothing is written.
pub fn joint(folders: &[Folder]) -> Result<Folder, Error> {
    joint_at(folders.first().map_or(Path::new(""), |first| &first.path), folders)
}

fn joint_at(path: &Path, folders: &[Folder]) -> Result<Folder, Error> {
    let first = folders.first().ok_or_else(|| invalid!("give at least one run's folder"))?;
    if folders.len() == 1 {
        return Ok(first.clone());
    }
    joint_plan(path, &folders.iter().collect::<Vec<_>>())
}

/// For a folder at `path`, which may be one of them.
fn joint_plan(path: &Path, folders: &[&Folder]) -> Result<Folder, Error> {
    let mut plan = folders[0].plan.clone();
    for other in &folders[1..] {
        if let Some(difference) = plan.difference(&other.plan) {
            let other = other.path.display();
            return Err(invalid!("{other} holds a run of {difference} than the folders before it; leave it out").into());
        }
        plan.include(&other.plan)?;
    }
    // Under `precision`, `trials` is only a cap, and asks for nothing.
    for other in folders[1..].iter().filter(|other| other.plan.study.precision.is_none()) {
        let asked = plan.numbers_in(&other.plan, |case| case.trials);
        plan.study.hold_at_least(&asked);
    }
    plan.keep = Kept::default();
    raised_to_hold(path, plan, folders)
}

/// The plan, raised so that its tables and rows hold the work in these folders too.
fn raised_to_hold(path: &Path, mut plan: Plan, folders: &[&Folder]) -> Result<Folder, Error> {
    let asks_the_same = folders.iter().all(|folder| folder.plan.study.asks_the_same_as(&plan.study));
    plan.keep = rows_to_keep(path, &plan, folders);
    for folder in folders {
        if asks_the_same {
            let inherited = plan.numbers_in(&folder.plan, |case| case.at_least);
            plan.study.hold_at_least(&inherited);
        }
    }
    let mut folder = Folder::without_manifest(path, plan);
    // Shards of one plan need not read each other's work, and must not let it change how they share out the trials.
    if !asks_the_same {
        let others: Vec<&PathBuf> = folders.iter().map(|folder| &folder.path).filter(|other| *other != path).collect();
        let work = folder.work_across(&others, |_| true)?;
        let held: Vec<_> = folder.plan.cases().map(|case| work.trials_to_hold(case)).collect();
        folder.plan.study.hold_at_least(&held);
    }
    Ok(Folder::following(path, folder.plan))
}

/// Those that the folder has kept so far, and those that the others have for all the trials.
///
/// Rows for a part of the trials would not agree with the tables, so they stay where they are.
fn rows_to_keep(path: &Path, plan: &Plan, folders: &[&Folder]) -> Kept {
    let own = folders.iter().find(|folder| folder.path == path);
    let mut keep = own.map_or(Kept::default(), |folder| plan.keep.with(folder.plan.keep));
    for kind in RowKind::ALL {
        let mut kept = vec![0; plan.cases().len()];
        for folder in folders.iter().filter(|folder| folder.plan.keep.covers(kind)) {
            for (kept, asked) in kept.iter_mut().zip(plan.numbers_in(&folder.plan, |case| case.trials)) {
                *kept = asked.max(*kept);
            }
        }
        if plan.study.cases.iter().zip(kept).all(|(case, kept)| kept >= case.trials) {
            keep = keep.with(kind.into());
        }
    }
    keep
}

fn refuse_new_trials_for_old_streams(folder: &Folder) -> Result<(), Error> {
    let version = folder.plan.stream_version;
    if version != STREAM_VERSION && folder.work()?.missing()?.iter().any(|missing| missing.trials() > 0) {
        return Err(invalid!(
            "{} holds a run of another stream version ({version}, not {STREAM_VERSION}), to which this release cannot add \
             trials; choose another folder with --out, or start over with --fresh",
            folder.path.display()
        )
        .into());
    }
    Ok(())
}

fn refused(path: &Path, what: &str) -> Invalid {
    invalid!("{} holds {what}; choose another folder with --out", path.display())
}

/// Writes the plan if the folder is empty. Returns the run that is there, unless it follows this very plan.
fn begin_or_open(wanted: &Folder, note: Note) -> Result<Option<Folder>, Error> {
    let path = &wanted.path;
    // Listed before the manifest is looked for, since another shard may be starting the run just now.
    let entries = disk::list(path).map_err(|error| unusable(path, &error))?;
    let in_state = disk::list(&wanted.state()).map_err(|error| unusable(path, &error))?;
    let manifest = manifest_path(path);
    if !manifest.exists() {
        let was_begun = entries.iter().any(|(name, _)| name == "state")
            && in_state.iter().all(|(name, _)| name.starts_with(DRAFT_PREFIX));
        if entries.iter().all(|(name, _)| was_begun && (name == "state" || name == "inputs")) {
            begin(wanted).map_err(|error| unusable(path, &error))?;
        }
    }
    let bytes = std::fs::read(&manifest).unwrap_or_default();
    if xxhash_rust::xxh3::xxh3_64(&bytes) == wanted.fingerprint {
        return Ok(None);
    }
    // A stored copy of one of this study's files may be what is damaged.
    let stored = Folder::from_manifest(path, &bytes).or_else(|error| {
        if wanted.plan.study.inputs.iter().any(|input| path.join(input_path(input)).exists()) {
            copy_inputs(wanted)?;
        }
        Folder::from_manifest(path, &bytes).map_err(|_| error)
    })?;
    if stored.is_some() {
        return Ok(stored);
    }
    if in_state.is_empty() {
        return Err(refused(path, "files that are not a run's").into());
    }
    let stand_in = from_study_file(wanted).ok_or_else(|| refused(path, "files that are not a run's"))?;
    note(&format!("{} is damaged; study.toml stands in for it", manifest.display()));
    Ok(Some(stand_in))
}

/// The run in a folder whose manifest is damaged. Each checkpoint names its streams, so a wrong guess is caught.
fn from_study_file(wanted: &Folder) -> Option<Folder> {
    let study = read_study_file(&wanted.path).ok()?;
    let wanted_cases = wanted.plan.cases_by_id();
    let engine_of = |case: &hustings_study::Case| {
        let wanted_case = wanted_cases.get(&case.scenario.id()).copied().unwrap_or(0);
        case.engine.unwrap_or(wanted.plan.engines[wanted_case])
    };
    let engines = study.cases.iter().map(engine_of).collect();
    let keep = kept::list(&wanted.path).ok()?.iter().fold(Kept::default(), |keep, file| keep.with(file.kind.into()));
    let plan = Plan { study, engines, keep, stream_version: wanted.plan.stream_version };
    Some(Folder::without_manifest(&wanted.path, plan))
}

/// Of several processes that begin at once, one writes the manifest and the others are held to it.
fn begin(folder: &Folder) -> std::io::Result<()> {
    std::fs::create_dir_all(folder.state())?;
    copy_inputs(folder).map_err(std::io::Error::other)?;
    let mut draft = disk::draft_in(&folder.state())?;
    draft.write_all(Manifest::text_of(&folder.plan).as_bytes())?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(manifest_path(&folder.path)) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

/// Makes the folder follow a new plan. What was made from the old one goes first, so a kill leaves nothing stale.
fn change_plan(stored: Folder, plan: Plan) -> Result<Folder, Error> {
    let manifest = Manifest::text_of(&plan);
    if stored.has_manifest() && manifest == Manifest::text_of(&stored.plan) {
        return keep_plan(Folder { plan, ..stored });
    }
    let folder = Folder::following(&stored.path, plan);
    folder.check_writable()?;
    folder.remove_products()?;
    copy_inputs(&folder)?;
    disk::write_atomically(&manifest_path(&folder.path), manifest.as_bytes())?;
    keep_plan(folder)
}

/// Makes sure that the files which go with the plan are there.
fn keep_plan(folder: Folder) -> Result<Folder, Error> {
    copy_inputs(&folder)?;
    // A finished run's file also has the trials that it ended with.
    let study_file = folder.path.join("study.toml");
    if !study_file.exists() || !folder.is_finished() {
        disk::write_atomically(&study_file, folder.plan.study_file().as_bytes())
            .map_err(|error| unusable(&folder.path, &error))?;
    }
    Ok(folder)
}

fn copy_inputs(folder: &Folder) -> Result<(), Error> {
    for input in &folder.plan.study.inputs {
        disk::write_atomically(&folder.path.join(input_path(input)), &input.bytes)?;
    }
    Ok(())
}

/// Removes what runs wrote, and nothing that the user put here.
fn clear(folder: &Folder) -> Result<(), Error> {
    folder.remove_products()?;
    for file in kept::list(&folder.path)? {
        file.remove()?;
    }
    for (name, path) in disk::list(&folder.state())? {
        if name != "manifest" && path.is_file() {
            disk::remove(&path)?;
        }
    }
    folder.remove_fragments()
}
