//! One thread's part in a run: take a task, simulate it, and hand over its totals.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hustings_model::engine::{Stopped, Watcher};
use hustings_model::{Metric, Network, RoundResult, TrialResults};
use hustings_stats::{BlockTimes, Totals};
use hustings_store::{Error, Folder, Keep, Plan, RoundsWriter, RowSchemas};

use crate::engines;
use crate::options::Options;
use crate::queue::{Queue, Task};

/// How often a long task tells the queue how far it is.
const REPORT_EVERY: Duration = Duration::from_millis(50);
/// The times of single blocks are totalled once there are this many.
const TIMES_HELD: usize = 1 << 15;

/// What the workers share with the thread that watches them.
pub struct Shared {
    pub stop: AtomicBool,
    queue: Mutex<Queue>,
}

impl Shared {
    pub fn new(queue: Queue) -> Self {
        Self { stop: AtomicBool::new(false), queue: Mutex::new(queue) }
    }

    pub fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The part of a task that was finished: all of it, unless the run was stopped.
pub struct Finished {
    pub task: Task,
    pub totals: Totals,
    pub seconds: f64,
}

pub struct Worker<'a> {
    plan: &'a Plan,
    /// Where kept rows go.
    folder: Option<&'a Folder>,
    shared: &'a Shared,
    options: &'a Options,
    schemas: &'a RowSchemas,
    results: TrialResults,
    /// That of the latest case.
    network: Option<(usize, Network)>,
}

impl<'a> Worker<'a> {
    pub fn new(
        plan: &'a Plan,
        folder: Option<&'a Folder>,
        shared: &'a Shared,
        options: &'a Options,
        schemas: &'a RowSchemas,
    ) -> Self {
        Self { plan, folder, shared, options, schemas, results: TrialResults::default(), network: None }
    }

    /// Runs the next task. Nothing once there is none, or the run is stopped before any trial of it is finished.
    pub fn run_next(&mut self) -> Option<Result<Finished, Error>> {
        if self.shared.stop.load(Relaxed) {
            return None;
        }
        let task = self.shared.queue().next_task()?;
        self.run(task).transpose()
    }

    fn run(&mut self, mut task: Task) -> Result<Option<Finished>, Error> {
        let plan = self.plan;
        let scenario = plan.scenario(task.case);
        let mut meter = Meter::new(self.shared, task.case, scenario.rounds);
        if let Some(folder) = self.folder
            && plan.keep.rounds
        {
            meter.rounds_writer = Some(RoundsWriter::new(folder, task.case, task.trials.start, self.schemas)?);
        }
        self.network.take_if(|(case, _)| *case != task.case);
        let (_, network) = self.network.get_or_insert_with(|| (task.case, Network::of(scenario)));
        self.results.reset(scenario, network, plan.keep.trials == Keep::Counts);
        let job = plan.job(task.case, network, task.trials.clone());
        let outcome = engines::simulate(&job, plan.engines[task.case], self.options, &mut self.results, &mut meter);
        if let Some(error) = self.results.fault.take().map(Error::from).or(meter.failure.take()) {
            return Err(error);
        }
        task.trials.end = task.trials.start + self.results.trials() as u64;
        if outcome == Err(Stopped) && task.trials.is_empty() {
            return Ok(None);
        }
        if let Some(writer) = meter.rounds_writer.take() {
            writer.finish(task.trials.end)?;
        }
        let totals = Totals { blocks: meter.take_block_times(), ..Totals::of(&self.results) };
        meter.report(totals.trials as f64);
        if let Some(folder) = self.folder
            && plan.keep.trials != Keep::Totals
        {
            folder.write_trials(task.case, &task.trials, &self.results, self.schemas)?;
        }
        Ok(Some(Finished { task, totals, seconds: meter.started.elapsed().as_secs_f64() }))
    }
}

/// Follows one task: passes on its progress and a stop, and totals the times of its blocks.
struct Meter<'a> {
    shared: &'a Shared,
    case: usize,
    rounds_per_trial: f64,
    started: Instant,
    rounds: u64,
    /// How far it was at the last report, in trials, and when that was.
    reported_trials: f64,
    reported_at: Instant,
    /// Nothing unless rounds are kept.
    rounds_writer: Option<RoundsWriter<'a>>,
    /// Why they could not be written.
    failure: Option<Error>,
    times: BTreeMap<Metric, PendingTimes>,
}

impl<'a> Meter<'a> {
    fn new(shared: &'a Shared, case: usize, rounds_per_trial: u32) -> Self {
        let started = Instant::now();
        Self {
            shared,
            case,
            rounds_per_trial: f64::from(rounds_per_trial),
            started,
            rounds: 0,
            reported_trials: 0.0,
            reported_at: started,
            rounds_writer: None,
            failure: None,
            times: BTreeMap::new(),
        }
    }

    fn report(&mut self, trials: f64) {
        let now = Instant::now();
        self.shared.queue().record(self.case, trials - self.reported_trials, (now - self.reported_at).as_secs_f64());
        self.reported_trials = trials;
        self.reported_at = now;
    }

    fn take_block_times(&mut self) -> BTreeMap<Metric, BlockTimes> {
        self.times.iter_mut().map(|(metric, times)| (*metric, times.take_finished())).collect()
    }
}

impl Watcher for Meter<'_> {
    fn advance(&mut self, rounds: u64) -> Result<(), Stopped> {
        self.rounds += rounds;
        if self.rounds > 0 && self.reported_at.elapsed() >= REPORT_EVERY {
            self.report(self.rounds as f64 / self.rounds_per_trial);
        }
        if self.shared.stop.load(Relaxed) || self.failure.is_some() { Err(Stopped) } else { Ok(()) }
    }

    fn keeps_rounds(&self) -> bool {
        self.rounds_writer.is_some()
    }

    fn keep_round(&mut self, round: RoundResult) {
        if let Some(Err(error)) = self.rounds_writer.as_mut().map(|writer| writer.add(round)) {
            self.rounds_writer = None;
            self.failure = Some(error);
        }
    }

    fn time_blocks(&mut self, metric: Metric, times_ms: &[f64]) {
        self.times.entry(metric).or_default().add(times_ms);
    }

    fn time_transactions(&mut self, groups: &[(f64, u64)]) {
        let times = self.times.entry(Metric::TxLatencyMs).or_default();
        for &(time_ms, count) in groups {
            times.unfinished.record_many(time_ms, count);
        }
    }

    fn end_trials(&mut self) {
        self.times.values_mut().for_each(PendingTimes::end_trials);
    }
}

/// One time of each block. Those of unfinished trials are kept apart, so that a stop can drop them.
#[derive(Default)]
struct PendingTimes {
    /// Not yet totalled. The first `finished_count` are of finished trials.
    latest: Vec<f64>,
    finished_count: usize,
    finished: BlockTimes,
    unfinished: BlockTimes,
}

impl PendingTimes {
    fn add(&mut self, times_ms: &[f64]) {
        self.latest.extend_from_slice(times_ms);
        if self.latest.len() >= TIMES_HELD {
            self.total();
        }
    }

    fn total(&mut self) {
        let (finished, unfinished) = self.latest.split_at(self.finished_count);
        self.finished.record(finished);
        self.unfinished.record(unfinished);
        self.latest.clear();
        self.finished_count = 0;
    }

    fn end_trials(&mut self) {
        self.finished.merge(&std::mem::take(&mut self.unfinished));
        self.finished_count = self.latest.len();
    }

    fn take_finished(&mut self) -> BlockTimes {
        self.total();
        std::mem::take(&mut self.finished)
    }
}
