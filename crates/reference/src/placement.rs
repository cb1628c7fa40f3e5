//! Faulty nodes that are drawn anew for each trial.

use hustings_model::Network;
use hustings_model::engine::Job;
use rand::RngExt;

use crate::random::rng_of;

/// Added to a trial's number, it names a stream that no trial has.
const PLACEMENT_STREAM: u64 = 1 << 60;

/// Gives the network the faulty nodes of this trial.
pub fn place_faults(network: &mut Network, job: &Job, trial: u64) {
    let mut rng = rng_of(job.streams, PLACEMENT_STREAM + trial);
    network.place_faults(&job.scenario.faults, |bound| rng.random_range(0..bound));
}
