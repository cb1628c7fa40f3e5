//! Cuts the missing trials into tasks, sized by how long trials have really taken.
//!
//! Scenarios take turns, so that a run which is stopped early has an estimate for each. Every scenario first gets
//! [`FIRST_TURN`] of work, and each later turn is [`GROWTH`] times all before it. Few turns keep checkpoints small.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use hustings_store::Missing;
use hustings_store::ranges::Trials;

/// In seconds. A task is also no longer than this until its scenario has been timed.
const FIRST_TURN: f64 = 0.002;
const GROWTH: f64 = 16.0;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Task {
    pub case: usize,
    pub trials: Trials,
    /// False if only its kept rows are missing.
    pub needs_totals: bool,
}

/// How a case's tasks are sized.
#[derive(Debug, Clone, Copy)]
pub struct Sizing {
    /// By the cost model.
    pub seconds_per_trial: f64,
    /// The trials that its engine runs together.
    pub grain: u64,
    /// The most that a task may take, and hold.
    pub task_seconds: f64,
    pub task_trials: u64,
    /// The time that earlier processes gave the case.
    pub stored_seconds: f64,
}

struct Backlog {
    sizing: Sizing,
    /// The ranges that no worker has taken yet.
    waiting: VecDeque<Task>,
    /// The time given to it so far, as expected when each task was handed out.
    given_seconds: f64,
    /// In trials, with their fractions.
    total: f64,
    done: f64,
    /// The time that those done have taken.
    seconds: f64,
}

impl Backlog {
    fn seconds_per_trial(&self) -> f64 {
        if self.done > 0.0 { self.seconds / self.done } else { self.sizing.seconds_per_trial }
    }

    /// The turn in which its next trials would end.
    fn turn(&self) -> u32 {
        let seconds = self.given_seconds + self.sizing.grain as f64 * self.seconds_per_trial();
        (seconds / FIRST_TURN).log(GROWTH).ceil().max(0.0) as u32
    }

    fn take(&mut self, turn_ends_at: f64) -> Option<Task> {
        let longest = if self.done > 0.0 { self.sizing.task_seconds } else { FIRST_TURN };
        let seconds = longest.min(turn_ends_at - self.given_seconds);
        let seconds_per_trial = self.seconds_per_trial();
        let count = ((seconds / seconds_per_trial) as u64).clamp(1, self.sizing.task_trials);
        let next = self.waiting.front_mut()?;
        let end = (next.trials.start + count).next_multiple_of(self.sizing.grain).min(next.trials.end);
        let task = Task { trials: next.trials.start..end, ..next.clone() };
        next.trials.start = end;
        if next.trials.is_empty() {
            self.waiting.pop_front();
        }
        self.given_seconds += (end - task.trials.start) as f64 * seconds_per_trial;
        Some(task)
    }
}

pub struct Queue {
    /// By case.
    backlogs: Vec<Backlog>,
    /// The cases that have trials waiting, by turn.
    order: BinaryHeap<Reverse<(u32, usize)>>,
}

impl Queue {
    pub fn new(missing: &[Missing], sizing: impl Fn(usize) -> Sizing) -> Self {
        let mut queue = Self { backlogs: Vec::new(), order: BinaryHeap::new() };
        for (case, missing) in missing.iter().enumerate() {
            let totals = missing.totals.iter().map(|trials| Task { case, trials: trials.clone(), needs_totals: true });
            let rows = missing.rows.iter().map(|trials| Task { case, trials: trials.clone(), needs_totals: false });
            let sizing = sizing(case);
            queue.backlogs.push(Backlog {
                sizing,
                waiting: totals.chain(rows).collect(),
                given_seconds: sizing.stored_seconds,
                total: (missing.trials() + missing.expected_later) as f64,
                done: 0.0,
                seconds: 0.0,
            });
            queue.line_up(case);
        }
        queue
    }

    fn line_up(&mut self, case: usize) {
        let backlog = &self.backlogs[case];
        if !backlog.waiting.is_empty() {
            self.order.push(Reverse((backlog.turn(), case)));
        }
    }

    pub fn next_task(&mut self) -> Option<Task> {
        let Reverse((_, case)) = self.order.pop()?;
        let backlog = &mut self.backlogs[case];
        // The last scenario has no other to give way to.
        let turn_ends_at =
            if self.order.is_empty() { f64::INFINITY } else { FIRST_TURN * GROWTH.powi(backlog.turn() as i32) };
        let task = backlog.take(turn_ends_at);
        self.line_up(case);
        task
    }

    /// Records that so many more of the case's trials took so long.
    pub fn record(&mut self, case: usize, trials: f64, seconds: f64) {
        self.backlogs[case].done += trials;
        self.backlogs[case].seconds += seconds;
    }

    pub fn seconds_spent(&self) -> f64 {
        self.backlogs.iter().map(|backlog| backlog.seconds).sum()
    }

    /// For one thread. Cases not yet timed are taken to be as far from the cost model as the others.
    pub fn seconds_left(&self) -> f64 {
        let modelled_seconds: f64 =
            self.backlogs.iter().map(|backlog| backlog.done * backlog.sizing.seconds_per_trial).sum();
        let correction = if modelled_seconds > 0.0 { self.seconds_spent() / modelled_seconds } else { 1.0 };
        let left = |backlog: &Backlog| {
            let seconds = (backlog.total - backlog.done).max(0.0) * backlog.seconds_per_trial();
            if backlog.done > 0.0 { seconds } else { seconds * correction }
        };
        self.backlogs.iter().map(left).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZING: Sizing =
        Sizing { seconds_per_trial: 1e-6, grain: 16, task_seconds: 1.0, task_trials: 1 << 30, stored_seconds: 0.0 };

    /// The tasks of a million trials for each case, when a trial really takes this long.
    fn tasks(cases: usize, seconds_per_trial: f64) -> Vec<Task> {
        let missing = Missing { totals: std::iter::once(0..1_000_000).collect(), ..Missing::default() };
        let mut queue = Queue::new(&vec![missing; cases], |_| SIZING);
        let mut tasks = Vec::new();
        while let Some(task) = queue.next_task() {
            let trials = (task.trials.end - task.trials.start) as f64;
            queue.record(task.case, trials, trials * seconds_per_trial);
            tasks.push(task);
        }
        tasks
    }

    #[test]
    fn every_case_has_a_turn_before_any_has_many_and_each_trial_is_run_once() {
        let tasks = tasks(3, 1e-6);
        assert_eq!(tasks[..3].iter().map(|task| task.case).collect::<Vec<_>>(), [0, 1, 2]);
        let mut reached = [0; 3];
        for task in tasks {
            assert_eq!(task.trials.start, reached[task.case]);
            reached[task.case] = task.trials.end;
        }
        assert_eq!(reached, [1_000_000; 3]);
    }

    #[test]
    fn tasks_follow_the_measured_time_when_the_model_is_wrong() {
        let sizes: Vec<_> = tasks(1, 1e-3).iter().map(|task| task.trials.end - task.trials.start).collect();
        assert_eq!(sizes[..3], [2000, 1008, 1008]);
    }
}
