//! A consensus protocol, its settings and its network.

use crate::links::Links;
use crate::protocol::ProtocolInfo;

/// The part of a scenario that only a protocol has.
#[derive(Debug, Clone)]
pub struct Consensus {
    /// The protocol.
    pub protocol: &'static ProtocolInfo,
    /// The timer of a round's first view. A *view* is one leader's attempt at a block.
    pub view_timeout_ms: f64,
    /// The least time between blocks.
    pub block_period_ms: f64,
    /// The time to build a block, and again to check it.
    pub processing_ms: f64,
    /// The views in one round after which the rest of the trial stalls.
    pub max_views: u32,
    /// How long messages take.
    pub links: Links,
    /// What keeps messages from arriving.
    pub disruptions: Disruptions,
}

impl Default for Consensus {
    fn default() -> Self {
        Self {
            protocol: &ProtocolInfo::DEFAULT,
            view_timeout_ms: 0.0,
            block_period_ms: 0.0,
            processing_ms: 0.0,
            max_views: 0,
            links: Links::default(),
            disruptions: Disruptions::default(),
        }
    }
}

impl Consensus {
    /// A view's timer, after so many views in a row have failed.
    pub fn timer_ms(&self, failed: u32) -> f64 {
        self.protocol.backoff.timer_ms(self.view_timeout_ms, failed)
    }
}

/// What can keep a message from a node that is not crashed. The default is nothing.
///
/// Only the message simulator follows these. Other code asks only whether there are [any](Self::any).
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Disruptions {
    /// The chance that a message is lost.
    pub loss: f64,
    /// For this long at the start, the two halves of the network hear nothing from each other.
    pub partition_ms: f64,
    /// Nodes are cut off now and then.
    pub outage: Option<TimedOutage>,
}

impl Disruptions {
    /// Whether any is set.
    pub fn any(&self) -> bool {
        *self != Self::default()
    }
}

/// Each node is cut off by itself, for spells of exponential length.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TimedOutage {
    /// The share of the time for which it is cut off.
    pub share: f64,
    /// The mean length of a spell.
    pub mean_ms: f64,
}
