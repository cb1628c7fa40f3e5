//! Consensus without an event queue. A phase ends for a node when a quorum of messages has arrived, which is an order
//! statistic of their arrival times. [`scope`](crate::scope) says where that is the whole story.

mod chain;
mod chained_hotstuff;
mod hotstuff;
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
use self::settings::Settings;
use self::transport::Transport;
use crate::lanes::{LANES, groups};
use crate::random::Rng;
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
    let traced_lane = reporter.watcher.is_tracing().then_some(job.trials.start as usize % LANES);
    let transport = &mut Transport::new(simd, job.network, &consensus.links);
    let chain = &mut Chain::new(simd, settings, traced_lane, reporter);
    for (first, lanes) in groups(&job.trials) {
        transport.start(Rng::new(simd, job.streams, first));
        chain.start(lanes);
        match settings.protocol {
            Protocol::Qbft | Protocol::Ibft2 | Protocol::Pbft => three_phase::run(simd, settings, transport, chain),
            Protocol::Hotstuff => hotstuff::run(simd, settings, transport, chain),
            Protocol::ChainedHotstuff => chained_hotstuff::run(simd, settings, transport, chain),
            Protocol::Tendermint => tendermint::run(simd, job, settings, transport, chain),
            Protocol::Raft => raft::run(simd, job, settings, transport, chain),
        }?;
        chain.push_to(simd, results);
    }
    Ok(())
}
