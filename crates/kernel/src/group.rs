//! The groups of sixteen trials that run side by side.

use std::ops::Range;

use hustings_model::engine::{Job, Reporter};
use hustings_simd::lanes::LANES;

pub struct Group {
    /// The trial in lane 0.
    pub first_trial: u64,
    /// The lanes whose trials are asked for.
    pub wanted: Range<usize>,
}

/// The groups that hold a range of trials.
pub fn groups(trials: &Range<u64>) -> impl Iterator<Item = Group> + use<> {
    let Range { start, end } = *trials;
    let first_trials = (start - start % LANES as u64..end).step_by(LANES);
    first_trials.map(move |first_trial| Group {
        first_trial,
        wanted: start.saturating_sub(first_trial) as usize..(end - first_trial).min(LANES as u64) as usize,
    })
}

/// The lane of the job's first trial, if the watcher wants its events.
pub fn traced_lane(job: &Job, reporter: &Reporter) -> Option<usize> {
    reporter.watcher.is_tracing().then_some(job.trials.start as usize % LANES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_keeps_its_lane_wherever_the_range_starts() {
        let found: Vec<_> = groups(&(21..50)).map(|group| (group.first_trial, group.wanted)).collect();
        assert_eq!(found, [(16, 5..16), (32, 0..16), (48, 0..2)]);
    }
}
