//! Runs the missing trials on worker threads, and takes their totals to the checkpoints.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use hustings_store::{Checkpoints, Error, Folder, Keep, Missing, Plan};

use crate::monitor::{LOOK_EVERY, Monitor};
use crate::observer::Progress;
use crate::options::Options;
use crate::queue::{Queue, Sizing};
use crate::worker::{Finished, Shared, Worker};
use crate::{cost, forecast};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(5);
/// The finished tasks that may wait for a checkpoint to be written, before workers do.
const WAITING_TASKS: usize = 64;

pub struct Scheduler<'a> {
    pub folder: &'a Folder,
    /// By case: the modelled nanoseconds per trial.
    pub costs: &'a [f64],
    pub options: &'a Options,
    pub pool: &'a rayon::ThreadPool,
    pub checkpoints: Checkpoints<'a>,
    /// The trials finished so far.
    pub trials: u64,
    /// The time that its threads took over earlier passes. Under `precision` there is one for each check.
    pub earlier_seconds: f64,
}

impl Scheduler<'_> {
    /// Runs the missing trials and saves them. Says whether it got through them before it was stopped.
    ///
    /// `stored_seconds` is the time that each case has had already.
    pub fn execute(
        &mut self,
        missing: &[Missing],
        stored_seconds: &[f64],
        monitor: &mut Monitor,
    ) -> Result<bool, Error> {
        let Self { folder, options, pool, .. } = *self;
        let sizing_of = |case: usize| sizing(&folder.plan, case, self.costs[case], stored_seconds[case]);
        let shared = &Shared::new(Queue::new(missing, sizing_of));
        let kept_metrics = &folder.kept_metrics();
        let (sender, receiver) = mpsc::sync_channel(WAITING_TASKS);
        let collected = pool.in_place_scope(|scope| {
            for sender in vec![sender; pool.current_num_threads()] {
                scope.spawn(move |_| {
                    let mut worker = Worker::new(folder, shared, options, kept_metrics);
                    while let Some(finished) = worker.run_next() {
                        if sender.send(finished).is_err() {
                            return;
                        }
                    }
                });
            }
            let collected = self.collect(receiver, shared, monitor);
            shared.stop.store(true, Relaxed);
            collected
        });
        self.earlier_seconds += shared.queue().seconds_spent();
        // Whatever went wrong, what was finished is saved if it can be.
        let saved = self.checkpoints.save();
        self.checkpoints.start_file();
        collected.and_then(|got_through| saved.map(|()| got_through))
    }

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
                        self.checkpoints.add(task.case, task.trials, totals, seconds);
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(!shared.stop.load(Relaxed)),
            }
            if looked_at.elapsed() >= LOOK_EVERY {
                shared.stop.fetch_or(monitor.should_stop(), Relaxed);
                self.report(shared, monitor);
                looked_at = Instant::now();
            }
            if saved_at.elapsed() >= CHECKPOINT_EVERY || self.checkpoints.is_heavy() {
                saved_at = Instant::now();
                self.checkpoints.save()?;
            }
        }
    }

    fn report(&self, shared: &Shared, monitor: &mut Monitor) {
        let queue = shared.queue();
        let spent = self.earlier_seconds + queue.seconds_spent();
        let left = queue.seconds_left();
        drop(queue);
        monitor
            .observer
            .progress(Progress { share: spent / (spent + left).max(f64::MIN_POSITIVE), trials: self.trials });
        if monitor.wants_estimate() && !shared.stop.load(Relaxed) {
            let builds_tables = self.options.shard.is_none();
            let tables = if builds_tables { forecast::table_seconds(&self.folder.plan) } else { 0.0 };
            monitor.estimate((left + tables) / self.pool.current_num_threads() as f64);
        }
    }
}

/// How to cut a case into tasks, given the modelled nanoseconds per trial and the time that it has had already.
fn sizing(plan: &Plan, case: usize, cost: f64, stored_seconds: f64) -> Sizing {
    const MOST_ROWS: u64 = 1 << 17;
    const MOST_COUNTS: u64 = 1 << 22;
    Sizing {
        seconds_per_trial: 1e-9 * cost,
        grain: cost::grain(plan.engines[case]),
        // A task that keeps its trials writes a file, so it is made as long as a checkpoint and memory allow.
        task_seconds: if plan.keep == Keep::Totals { 0.02 } else { 2.0 },
        task_trials: match plan.keep {
            Keep::Totals => 1 << 15,
            Keep::Trials => MOST_ROWS,
            Keep::Counts => MOST_ROWS.min(MOST_COUNTS / plan.scenario(case).nodes() as u64),
        },
        stored_seconds,
    }
}
