//! Consensus without an event queue. A phase ends for a node when a quorum of messages has arrived, which is an order
//! statistic of their arrival times. [`exactness`] says where that is the whole story.
//!
//! Times are 32-bit floats, counted from an origin that moves forward past every timer and block period. So they stay
//! near the size of a message's delay, and keep their digits. Infinity stands for "never".

mod chain;
mod chained_hotstuff;
mod exactness;
mod hotstuff;
mod raft;
mod tendermint;
mod three_phase;
mod transport;

use fearless_simd::prelude::*;
use hustings_model::engine::{Job, Pulse, Stopped};
use hustings_model::{Block, Key, Links, Protocol};

use self::chain::Chain;
pub use self::exactness::obstacle;
use self::transport::Transport;
use crate::lanes::{Floats, Ints, LANES, Mask, floats, groups};
use crate::random::Rng;

const NEVER: f32 = f32::INFINITY;

/// The scenario's keys, read once.
struct Settings {
    protocol: Protocol,
    nodes: usize,
    rounds: u32,
    quorum: usize,
    timeout_ms: f64,
    period_ms: f32,
    processing_ms: f32,
    max_views: u32,
}

impl Settings {
    fn timer_ms(&self, view: u32) -> f32 {
        self.protocol.timer_ms(self.timeout_ms, view) as f32
    }

    /// The timestamp of a block that is begun at `time`. Where timestamps are whole seconds, so is the parent's.
    #[inline(always)]
    fn timestamp<S: Simd>(&self, parent: Floats<S>, time: Floats<S>, is_first_view: Mask<S>) -> Floats<S> {
        if !hustings_model::protocol::counts_seconds(self.period_ms.into()) {
            return time;
        }
        let rounding = is_first_view.select(floats(time.simd, 0.5), floats(time.simd, 0.0));
        parent + ((time - parent) / 1000.0 + rounding).floor() * 1000.0
    }

    /// The node after each lane's.
    #[inline(always)]
    fn next_node<S: Simd>(&self, node: Ints<S>) -> Ints<S> {
        let next = node + 1;
        next.simd_eq(self.nodes as i32).select(next - self.nodes as i32, next)
    }
}

/// The time, in the lanes where it happens.
#[inline(always)]
fn when<S: Simd>(happens: Mask<S>, time: Floats<S>) -> Floats<S> {
    happens.select(time, floats(time.simd, NEVER))
}

#[inline(always)]
fn earliest<S: Simd>(times: &[Floats<S>]) -> Floats<S> {
    let mut earliest = times[0];
    for time in times {
        earliest = earliest.min(*time);
    }
    earliest
}

#[inline(always)]
pub fn simulate<S: Simd>(
    simd: S,
    job: &Job,
    protocol: Protocol,
    block: &mut Block,
    pulse: &mut Pulse,
) -> Result<(), Stopped> {
    let scenario = job.scenario;
    let links = Links::of(scenario).expect("a scenario's links were checked");
    let settings = &Settings {
        protocol,
        nodes: scenario.nodes(),
        rounds: scenario.rounds(),
        quorum: protocol.quorum(scenario.nodes() as u64) as usize,
        timeout_ms: scenario.real(Key::ViewTimeoutMs),
        period_ms: scenario.real(Key::BlockPeriodMs) as f32,
        processing_ms: scenario.real(Key::ProcessingMs) as f32,
        max_views: scenario.count(Key::MaxViews) as u32,
    };
    let traced_lane = pulse.watcher.is_tracing().then_some(job.trials.start as usize % LANES);
    let transport = &mut Transport::new(simd, job.network, &links);
    let chain = &mut Chain::new(simd, settings, traced_lane, pulse);
    for (first, lanes) in groups(&job.trials) {
        transport.start(Rng::new(simd, job.streams(), first));
        chain.start(lanes);
        match protocol {
            Protocol::Qbft | Protocol::Ibft2 | Protocol::Pbft => three_phase::run(simd, settings, transport, chain),
            Protocol::Hotstuff => hotstuff::run(simd, settings, transport, chain),
            Protocol::ChainedHotstuff => chained_hotstuff::run(simd, settings, transport, chain),
            Protocol::Tendermint => tendermint::run(simd, job, settings, transport, chain),
            Protocol::Raft => raft::run(simd, job, settings, transport, chain),
            Protocol::Ibft1 | Protocol::Clique => unreachable!("`obstacle` turns these away"),
        }?;
        chain.push_to(simd, block);
    }
    Ok(())
}
