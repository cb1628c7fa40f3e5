//! The thread that started a run keeps in touch with its observer, while the pool does the work.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use hustings_store::{Control, Error, Work};
use rayon::ThreadPool;

use crate::observer::Observer;
use crate::outcome::Ending;

/// How often the observer hears of progress, and is asked whether to stop.
pub const LOOK_EVERY: Duration = Duration::from_millis(50);
/// A run's pace is known well enough after this long.
const ESTIMATE_AFTER: Duration = Duration::from_secs(1);
/// A run that takes less is not worth an estimate.
const LONG_RUN: Duration = Duration::from_secs(60);

pub struct Monitor<'a> {
    pub observer: &'a mut dyn Observer,
    started: Instant,
    deadline: Option<Instant>,
    has_estimated: bool,
}

impl<'a> Monitor<'a> {
    pub fn new(observer: &'a mut dyn Observer, max_time: Option<Duration>) -> Self {
        let started = Instant::now();
        Self { observer, started, deadline: max_time.and_then(|time| started.checked_add(time)), has_estimated: false }
    }

    pub fn should_stop(&mut self) -> bool {
        self.observer.should_stop() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Whether it is time for the one estimate of how long the run will take.
    pub fn wants_estimate(&self) -> bool {
        !self.has_estimated && self.started.elapsed() >= ESTIMATE_AFTER
    }

    pub fn estimate(&mut self, seconds_left: f64) {
        self.has_estimated = true;
        let left = Duration::try_from_secs_f64(seconds_left).unwrap_or(Duration::MAX);
        if left >= LONG_RUN {
            self.observer.expect(left);
        }
    }

    /// Builds and seals the tables of complete work.
    pub fn finish(&mut self, work: &Work, pool: &ThreadPool) -> Result<Ending, Error> {
        let control = &Control::default();
        let started = Instant::now();
        let (sender, receiver) = mpsc::channel();
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work.finish(control))));
            loop {
                match receiver.recv_timeout(LOOK_EVERY) {
                    Ok(finished) => return Ok(if finished? { Ending::Finished } else { Ending::Stopped }),
                    Err(RecvTimeoutError::Timeout) => control.stop.fetch_or(self.should_stop(), Relaxed),
                    // The work panicked, which the scope passes on.
                    Err(RecvTimeoutError::Disconnected) => return Ok(Ending::Stopped),
                };
                let done = control.done.load(Relaxed);
                let done_now = done.saturating_sub(control.resumed.load(Relaxed));
                if self.wants_estimate() && started.elapsed() >= ESTIMATE_AFTER && done_now > 0 {
                    let left = work.folder.plan.cases().len() - done;
                    self.estimate(started.elapsed().as_secs_f64() * left as f64 / done_now as f64);
                }
            }
        })
    }
}
