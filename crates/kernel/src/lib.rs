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

use fearless_simd::dispatch;
use hustings_model::engine::{Job, Pulse, Stopped, Watcher};
use hustings_model::{Block, Network, Scenario};

pub use lanes::LANES;
pub use level::SimdLevel;

/// Why the kernel cannot run this scenario exactly, if it cannot.
pub fn obstacle(scenario: &Scenario) -> Option<&'static str> {
    match scenario.protocol() {
        Some(protocol) => consensus::obstacle(scenario, &Network::of(scenario), protocol),
        None => election::obstacle(scenario),
    }
}

/// Appends the job's trials to the block.
pub fn simulate(job: &Job, level: SimdLevel, block: &mut Block, watcher: &mut dyn Watcher) -> Result<(), Stopped> {
    let pulse = &mut Pulse::new(watcher);
    match job.scenario.protocol() {
        Some(protocol) => dispatch!(level.0, simd => consensus::simulate(simd, job, protocol, block, pulse)),
        None => dispatch!(level.0, simd => election::simulate(simd, job, block, pulse)),
    }
}

/// Draws `words` random words in each lane and nothing else: the floor under every benchmark.
pub fn draw_only(job: &Job, level: SimdLevel, words: u64) -> i32 {
    dispatch!(level.0, simd => random::draw_only(simd, job, words))
}
