//! The SIMD engine: one trial per lane, sixteen trials side by side.
//!
//! Trial `t` always runs in lane `t % 16` beside the same fifteen others, whichever of them are asked for. A lane
//! may therefore skip draws when a neighbour takes a rare path: which ones depends on nothing but the seed, the
//! scenario and the index, and the draws that it does use stay independent.

mod consensus;
mod election;
mod lanes;
mod level;
mod maths;
mod order;
mod random;
mod sampler;
mod scope;

use fearless_simd::dispatch;
use hustings_model::TrialResults;
use hustings_model::engine::{Job, Reporter, Stopped, Watcher};

pub use lanes::LANES;
pub use level::SimdLevel;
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
        Some(consensus) => dispatch!(level.0, simd => consensus::simulate(simd, job, consensus, results, reporter)),
        None => dispatch!(level.0, simd => election::simulate(simd, job, results, reporter)),
    }
}

/// Draws `words` random words in each lane and nothing else: the floor under every benchmark.
pub fn draw_only(job: &Job, level: SimdLevel, words: u64) -> i32 {
    dispatch!(level.0, simd => random::draw_only(simd, job, words))
}
