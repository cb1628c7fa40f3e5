//! A run from start to finish: find what is missing, run it, and look again until nothing is.

use std::path::PathBuf;
use std::time::SystemTime;

use hustings_store::ranges::{self, Trials};
use hustings_store::{Checkpoints, Error, Folder, Missing, Session, Work, lifecycle, remove_report, threads};
use hustings_study::Study;
use hustings_text::number::counted;
use hustings_text::{Invalid, require};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::monitor::Monitor;
use crate::observer::Observer;
use crate::options::Options;
use crate::outcome::{Ending, Outcome};
use crate::schedule::Scheduler;
use crate::shard::Shard;
use crate::{cost, engines, inputs};

pub(crate) fn check_shardable(study: &Study) -> Result<(), Invalid> {
    require!(
        study.precision.is_none(),
        "precision cannot be used with shards, since no shard sees enough trials to know when to stop. Run a pilot without shards \
         at a looser precision, read its largest `trials`, and give that times (pilot's precision / wanted precision)² as trials"
    );
    Ok(())
}

/// Runs a study, or the part of it that its folder lacks, and writes the tables.
pub fn run(study: Study, options: &Options, observer: &mut dyn Observer) -> Result<Outcome, Error> {
    let monitor = &mut Monitor::new(observer, options.max_time);
    if options.shard.is_some() {
        check_shardable(&study)?;
    }
    threads::with_pool(options.threads, |pool| {
        let plan = pool.install(|| engines::plan(study, options))?;
        let path = options.out.clone().unwrap_or_else(|| plan.default_folder());
        inputs::describe(&plan, monitor.observer);
        // A shard shares its folder, so it redoes its own work without removing any.
        let clears = options.fresh && options.shard.is_none();
        let folder = lifecycle::prepare(&path, plan, clears, &mut |text| monitor.observer.note(text))?;
        let costs = pool.install(|| cost::costs(&folder.plan));
        let label = options.shard.map_or(String::new(), |shard| shard.label(&folder));
        let mut scheduler = Scheduler {
            plan: &folder.plan,
            folder: Some(&folder),
            costs: &costs,
            options,
            pool,
            ledger: Checkpoints::new(&folder, session(options, pool.current_num_threads()), &label),
            trials: 0,
            earlier_seconds: 0.0,
        };
        let ending = match options.shard {
            Some(shard) => run_shard(&folder, shard, options.fresh, &mut scheduler, monitor)?,
            None => run_whole(&folder, &mut scheduler, monitor)?,
        };
        if ending != Ending::Finished {
            leave_unfinished(&folder, scheduler.trials)?;
        }
        let trials = scheduler.trials;
        Ok(Outcome { folder, ending, trials })
    })
}

fn run_whole(folder: &Folder, scheduler: &mut Scheduler<Checkpoints>, monitor: &mut Monitor) -> Result<Ending, Error> {
    let pool = scheduler.pool;
    loop {
        let mut work = folder.work()?;
        let missing = pool.install(|| work.missing())?;
        let is_complete = missing.iter().all(|missing| missing.trials() == 0);
        if is_complete && work.damaged.is_empty() {
            if folder.is_finished() {
                monitor.observer.note(&format!("{} already holds every trial", folder.path.display()));
                return Ok(Ending::Finished);
            }
            pool.install(|| work.verify_rows())?;
        }
        if mend(&work, monitor.observer)? {
            continue;
        }
        if is_complete {
            if work.widen_rows()? {
                continue;
            }
            return monitor.finish(&work, pool);
        }
        if scheduler.trials == 0 {
            folder.check_writable()?;
            folder.remove_products()?;
            let stored = folder.plan.cases().map(|case| ranges::size(&work.done(case))).sum();
            note_stored(stored, folder, monitor.observer);
        }
        if !execute(work, &missing, scheduler, monitor)? {
            return Ok(Ending::Stopped);
        }
    }
}

fn run_shard(
    folder: &Folder,
    shard: Shard,
    fresh: bool,
    scheduler: &mut Scheduler<Checkpoints>,
    monitor: &mut Monitor,
) -> Result<Ending, Error> {
    let own_trials = shard.trials(&folder.plan, scheduler.costs);
    // The other shards of this layout hold none of this one's trials.
    let layout = shard.layout(folder);
    let label = shard.label(folder);
    loop {
        let work = folder.work_across(&[], |name| !name.starts_with(&layout) || name.starts_with(&label))?;
        if mend(&work, monitor.observer)? {
            continue;
        }
        let missing: Vec<_> = if fresh && scheduler.trials == 0 {
            own_trials.iter().map(|trials| Missing { totals: trials.clone(), ..Missing::default() }).collect()
        } else {
            work.missing()?.iter().zip(&own_trials).map(|(missing, own)| missing.within(own)).collect()
        };
        if missing.iter().all(|missing| missing.trials() == 0) {
            return Ok(Ending::ShardFinished);
        }
        if scheduler.trials == 0 {
            folder.check_writable()?;
            if !folder.is_finished() {
                folder.remove_products()?;
            }
            let stored_of = |(case, own): (usize, &Vec<Trials>)| ranges::size(&ranges::common(own, &work.done(case)));
            note_stored(own_trials.iter().enumerate().map(stored_of).sum(), folder, monitor.observer);
        }
        if !execute(work, &missing, scheduler, monitor)? {
            return Ok(Ending::Stopped);
        }
    }
}

/// Lets go of the index, which may be large, and runs the missing trials. Says whether it got through them.
fn execute(
    work: Work,
    missing: &[Missing],
    scheduler: &mut Scheduler<Checkpoints>,
    monitor: &mut Monitor,
) -> Result<bool, Error> {
    let stored_seconds: Vec<_> = work.folder.plan.cases().map(|case| work.seconds(case)).collect();
    drop(work);
    // A first pass always begins, so that a run gets on even if getting ready took all its time.
    if scheduler.trials > 0 && monitor.should_stop() {
        return Ok(false);
    }
    scheduler.execute(missing, &stored_seconds, monitor)
}

/// Brings what users see of an unfinished run up to date with its checkpoints.
pub(crate) fn leave_unfinished(folder: &Folder, new_trials: u64) -> Result<(), Error> {
    if new_trials > 0 && !folder.is_finished() {
        remove_report(&folder.path)?;
    }
    // Looking again catches a twin of this process that published the same trials, cut differently, at the same time.
    while folder.plan.keep.any() && folder.work()?.publish_rows()? {}
    Ok(())
}

/// Names the damaged files, and saves what is sound in them. Says whether there were any.
fn mend(work: &Work, observer: &mut dyn Observer) -> Result<bool, Error> {
    note_damage(&work.damaged, "What is sound in it is kept, and the rest is run again", observer);
    work.mend()?;
    Ok(!work.damaged.is_empty())
}

pub(crate) fn note_damage(files: &[PathBuf], consequence: &str, observer: &mut dyn Observer) {
    for file in files {
        observer.note(&format!("{} is damaged: it fails its checksum. {consequence}", file.display()));
    }
}

fn note_stored(trials: u64, folder: &Folder, observer: &mut dyn Observer) {
    if trials > 0 {
        let path = folder.path.display();
        observer.note(&format!("continuing, with {} of this work already in {path}", counted(trials, "trial")));
    }
}

fn session(options: &Options, threads: usize) -> Session {
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let cpu = system.ok().and_then(|system| Some(system.cpus().first()?.brand().to_owned()));
    Session {
        version: env!("CARGO_PKG_VERSION").into(),
        cpu: cpu.unwrap_or_else(|| "unknown".into()),
        simd: options.simd.name().into(),
        threads,
        shard: options.shard.map(|shard| shard.to_string()),
        started: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
        seconds: 0.0,
    }
}
