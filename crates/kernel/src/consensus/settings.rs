//! What the protocols' kernels read from a scenario.

use fearless_simd::prelude::*;
use hustings_model::protocol::counts_seconds;
use hustings_model::{Consensus, Rotation};
use hustings_simd::lanes::{Floats, Ints, Mask, floats};

use crate::scope::Protocol;

/// The scenario's keys, in the types that the kernel works with.
pub struct Settings<'a> {
    pub protocol: Protocol,
    pub nodes: usize,
    pub rounds: u32,
    pub quorum: usize,
    pub period_ms: f32,
    pub processing_ms: f32,
    pub max_views: u32,
    /// Whether, under its own rotation, a leader stays until a view fails.
    pub keeps_its_leader: bool,
    consensus: &'a Consensus,
}

impl<'a> Settings<'a> {
    pub fn new(consensus: &'a Consensus, nodes: usize, rounds: u32) -> Self {
        Self {
            protocol: Protocol::of(consensus).expect("other protocols are out of the kernel's scope"),
            nodes,
            rounds,
            quorum: consensus.protocol.quorum.of(nodes as u64) as usize,
            period_ms: consensus.block_period_ms as f32,
            processing_ms: consensus.processing_ms as f32,
            max_views: consensus.max_views,
            keeps_its_leader: consensus.protocol.rotation() == Some(Rotation::SameLeader),
            consensus,
        }
    }

    pub fn timer_ms(&self, view: u32) -> f32 {
        self.consensus.timer_ms(view) as f32
    }

    /// The timestamp of a block that is begun at `time`. Where timestamps are whole seconds, so is the parent's.
    #[inline(always)]
    pub fn timestamp<S: Simd>(&self, parent: Floats<S>, time: Floats<S>, is_first_view: Mask<S>) -> Floats<S> {
        if !counts_seconds(self.period_ms.into()) {
            return time;
        }
        let rounding = is_first_view.select(floats(time.simd, 0.5), floats(time.simd, 0.0));
        parent + ((time - parent) / 1000.0 + rounding).floor() * 1000.0
    }

    /// The node after each lane's.
    #[inline(always)]
    pub fn next_node<S: Simd>(&self, node: Ints<S>) -> Ints<S> {
        let next = node + 1;
        next.simd_eq(self.nodes as i32).select(next - self.nodes as i32, next)
    }
}
