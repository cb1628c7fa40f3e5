//! The SIMD engine: one trial in each lane of a vector, and sixteen trials side by side.
//!
//! Trial `t` always runs in lane `t % 16` of the same *group*, whichever trials of that group are asked for. A lane may
//! therefore skip draws when a neighbour takes a rare path: which ones depends on nothing but the seed, the scenario and
//! the trial's index, and the draws that it does use stay independent.

mod batch;
mod consensus;
mod counts;
mod election;
mod group;
mod scope;

use fearless_simd::prelude::*;
use hustings_model::TrialResults;
use hustings_model::engine::{Job, Reporter, Stopped, Watcher};
use hustings_simd::dispatch;
use hustings_simd::lanes::ints;
use hustings_simd::random::Rng;

pub use hustings_simd::SimdLevel;
pub use hustings_simd::lanes::LANES;
pub use scope::obstacle;

/// Adds the job's trials to the results. Its scenario must have no [`obstacle`].
pub fn simulate(
    job: &Job,
    level: SimdLevel,
    results: &mut TrialResults,
    watcher: &mut dyn Watcher,
) -> Result<(), Stopped> {
    let reporter = &mut Reporter::new(watcher);
    match &job.scenario.consensus {
        Some(consensus) => dispatch!(level, simd => consensus::simulate(simd, job, consensus, results, reporter)),
        None => dispatch!(level, simd => election::simulate(simd, job, results, reporter)),
    }
}

/// Seeds each trial, draws so many hundred random words for it, and does nothing else: the floor under every benchmark.
pub fn draw_only(job: &Job, level: SimdLevel, hundreds: u64) {
    dispatch!(level, simd => draw_words(simd, job, hundreds));
}

#[inline(always)]
fn draw_words<S: Simd>(simd: S, job: &Job, hundreds: u64) {
    let mut words = [ints(simd, 0); 100];
    let mut rng = Rng::new(simd, job.streams, 0);
    for group in group::groups(&job.trials) {
        rng.restart(simd, job.streams, group.first_trial);
        for _ in 0..hundreds {
            rng.fill(std::hint::black_box(&mut words));
        }
    }
}
