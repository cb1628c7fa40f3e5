//! Consensus without an event queue. A phase ends for a node when a quorum of messages has arrived, which is an order
//! statistic of their arrival times. [`scope`](crate::scope) says where that is the whole story.

mod chain;
mod chained_hotstuff;
mod hotstuff;
mod leaders;
mod raft;
mod settings;
mod tendermint;
mod three_phase;
mod times;
mod transport;

use fearless_simd::prelude::*;
use hustings_model::engine::{Job, Reporter, Stopped};
use hustings_model::{Consensus, TrialResults};

use self::chain::Chain;
use self::leaders::Leaders;
use self::settings::Settings;
use self::transport::Transport;
use crate::group::{groups, traced_lane};
use crate::scope::Protocol;

#[inline(always)]
pub fn simulate<S: Simd>(
    simd: S,
    job: &Job,
    consensus: &Consensus,
    results: &mut TrialResults,
    reporter: &mut Reporter,
) -> Result<(), Stopped> {
    let settings = &Settings::new(consensus, job.scenario.nodes(), job.scenario.rounds);
    let traced_lane = traced_lane(job, reporter);
    let transport = &mut Transport::new(simd, job, &consensus.links);
    let leaders = &mut Leaders::new(simd, job, transport, traced_lane);
    let chain = &mut Chain::new(simd, settings, leaders.unit_ms(), traced_lane, reporter);
    for group in groups(&job.trials) {
        transport.start(simd, job.streams, group.first_trial);
        leaders.start(simd, &mut transport.rng);
        chain.start(group);
        match settings.protocol {
            Protocol::Qbft | Protocol::Ibft2 | Protocol::Pbft => {
                three_phase::run(simd, settings, transport, leaders, chain)
            }
            Protocol::Hotstuff => hotstuff::run(simd, settings, transport, leaders, chain),
            Protocol::ChainedHotstuff => chained_hotstuff::run(simd, settings, transport, leaders, chain),
            Protocol::Tendermint => tendermint::run(simd, settings, transport, leaders, chain),
            Protocol::Raft => raft::run(simd, job, settings, transport, chain),
        }?;
        chain.push_to(simd, results);
    }
    Ok(())
}
