//! Runs the missing trials on worker threads, and takes their totals to the checkpoints.
//!
//! A case is one scenario of the study, and a task is a range of one case's trials. Each worker takes tasks from a
//! shared queue and sends their totals down a bounded channel. The calling thread receives them, saves checkpoints,
//! reports progress and passes on a request to stop. The channel closes when the last worker returns.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use hustings_stats::Totals;
use hustings_store::ranges::Trials;
use hustings_store::{Checkpoints, Error, Folder, Keep, Missing, Plan, RowSchemas};

use crate::monitor::{LOOK_EVERY, Monitor};
use crate::observer::Progress;
use crate::options::Options;
use crate::queue::{Queue, Sizing};
use crate::worker::{Finished, Shared, Worker};
use crate::{cost, forecast};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(5);
/// The channel's capacity. Workers block once this many tasks have finished while a checkpoint is being written.
const WAITING_TASKS: usize = 64;

/// How long a task should take if it keeps only totals.
const TOTALS_TASK_SECONDS: f64 = 0.02;
/// A task that keeps its trials writes a file, so it is made as long as a checkpoint and memory allow.
const FILE_TASK_SECONDS: f64 = 2.0;
/// The most trials in a task that keeps only totals.
const MOST_TRIALS: u64 = 1 << 15;
/// The most trials in a task that holds a row for each in memory.
const MOST_ROWS: u64 = 1 << 17;
/// The most counts of wins, one for each node in each trial, that a task holds in memory.
const MOST_COUNTS: u64 = 1 << 22;

/// The most rounds in one file, unless its trials cannot be parted.
const MOST_ROUNDS: u64 = 1 << 22;

/// Takes the totals of finished tasks.
pub trait Ledger {
    fn add(&mut self, case: usize, trials: Trials, totals: Totals, seconds: f64);

    /// Saves them if that is due, or if they take much memory.
    fn save(&mut self, _is_due: bool) -> Result<(), Error> {
        Ok(())
    }

    fn end_pass(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

impl Ledger for Checkpoints<'_> {
    fn add(&mut self, case: usize, trials: Trials, totals: Totals, seconds: f64) {
        Checkpoints::add(self, case, trials, totals, seconds);
    }

    fn save(&mut self, is_due: bool) -> Result<(), Error> {
        if is_due || self.is_heavy() { Checkpoints::save(self) } else { Ok(()) }
    }

    fn end_pass(&mut self) -> Result<(), Error> {
        let saved = Checkpoints::save(self);
        self.start_file();
        saved
    }
}

/// Runs one or more passes over a run's missing trials.
pub struct Scheduler<'a, L> {
    pub plan: &'a Plan,
    /// Where kept rows go.
    pub folder: Option<&'a Folder>,
    /// By case: the modelled nanoseconds per trial.
    pub costs: &'a [f64],
    pub options: &'a Options,
    pub pool: &'a rayon::ThreadPool,
    pub ledger: L,
    /// The trials finished so far.
    pub trials: u64,
    /// The time that its threads took over earlier passes. A study that sets `precision` makes a pass for each
    /// check of whether it has enough trials.
    pub earlier_seconds: f64,
}

impl<L: Ledger> Scheduler<'_, L> {
    /// Runs the missing trials and saves them. Says whether it got through them before it was stopped.
    ///
    /// `stored_seconds` is the time that each case has had already.
    pub fn execute(
        &mut self,
        missing: &[Missing],
        stored_seconds: &[f64],
        monitor: &mut Monitor,
    ) -> Result<bool, Error> {
        let Self { plan, folder, options, pool, .. } = *self;
        let sizing_of = |case: usize| sizing(plan, case, self.costs[case], stored_seconds[case]);
        let shared = &Shared::new(Queue::new(missing, sizing_of));
        let schemas = &RowSchemas::of(plan);
        let (sender, receiver) = mpsc::sync_channel(WAITING_TASKS);
        let collected = pool.in_place_scope(|scope| {
            // This consumes the original sender too, which would otherwise keep the channel open.
            for sender in vec![sender; pool.current_num_threads()] {
                scope.spawn(move |_| run_tasks(Worker::new(plan, folder, shared, options, schemas), sender));
            }
            let collected = self.collect(receiver, shared, monitor);
            // The scope waits for the workers, which are still running if collecting failed.
            shared.stop.store(true, Relaxed);
            collected
        });
        self.earlier_seconds += shared.queue().seconds_spent();
        // Whatever went wrong, what was finished is saved if it can be.
        let saved = self.ledger.end_pass();
        let got_through = collected?;
        saved?;
        Ok(got_through)
    }

    /// Receives finished tasks until every worker has returned. Says whether they did so without being stopped.
    fn collect(
        &mut self,
        receiver: Receiver<Result<Finished, Error>>,
        shared: &Shared,
        monitor: &mut Monitor,
    ) -> Result<bool, Error> {
        let mut saved_at = Instant::now();
        let mut looked_at = Instant::now();
        loop {
            match receiver.recv_timeout(LOOK_EVERY) {
                Ok(finished) => {
                    let Finished { task, totals, seconds } = finished?;
                    self.trials += totals.trials;
                    if task.needs_totals {
                        self.ledger.add(task.case, task.trials, totals, seconds);
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(!shared.stop.load(Relaxed)),
            }
            if looked_at.elapsed() >= LOOK_EVERY {
                if monitor.should_stop() {
                    shared.stop.store(true, Relaxed);
                }
                self.report(shared, monitor);
                looked_at = Instant::now();
            }
            let is_due = saved_at.elapsed() >= CHECKPOINT_EVERY;
            if is_due {
                saved_at = Instant::now();
            }
            self.ledger.save(is_due)?;
        }
    }

    fn report(&self, shared: &Shared, monitor: &mut Monitor) {
        let queue = shared.queue();
        let spent = self.earlier_seconds + queue.seconds_spent();
        let left = queue.seconds_left();
        drop(queue);
        let share = spent / (spent + left).max(f64::MIN_POSITIVE);
        monitor.observer.progress(Progress { share, trials: self.trials });
        if monitor.wants_estimate() && !shared.stop.load(Relaxed) {
            let builds_tables = self.options.shard.is_none();
            let tables = if builds_tables { forecast::table_seconds(self.plan) } else { 0.0 };
            monitor.estimate((left + tables) / self.pool.current_num_threads() as f64);
        }
    }
}

/// Runs tasks until there are none left, or nobody is receiving them.
fn run_tasks(mut worker: Worker, sender: SyncSender<Result<Finished, Error>>) {
    while let Some(finished) = worker.run_next() {
        if sender.send(finished).is_err() {
            return;
        }
    }
}

/// How to cut a case into tasks, given the modelled nanoseconds per trial and the time that it has had already.
fn sizing(plan: &Plan, case: usize, cost: f64, stored_seconds: f64) -> Sizing {
    let scenario = plan.scenario(case);
    let mut task_trials = match plan.keep.trials {
        Keep::Totals => MOST_TRIALS,
        Keep::Trials => MOST_ROWS,
        Keep::Counts => MOST_ROWS.min(MOST_COUNTS / scenario.nodes() as u64),
    };
    if plan.keep.rounds {
        task_trials = task_trials.min(MOST_ROUNDS / u64::from(scenario.rounds)).max(1);
    }
    Sizing {
        seconds_per_trial: 1e-9 * cost,
        grain: cost::grain(plan.engines[case]),
        task_seconds: if plan.keep.any() { FILE_TASK_SECONDS } else { TOTALS_TASK_SECONDS },
        task_trials,
        stored_seconds,
    }
}
