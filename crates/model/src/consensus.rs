//! A consensus protocol, its settings and its network.

use std::sync::Arc;

use crate::costs::Costs;
use crate::links::Links;
use crate::protocol::ProtocolInfo;
use crate::schedule::Fault;

/// The part of a scenario that only a protocol has.
#[derive(Debug, Clone)]
pub struct Consensus {
    /// The protocol.
    pub protocol: &'static ProtocolInfo,
    /// Whose behaviour it follows, where the programs that run it differ.
    pub client: Client,
    /// The timer of a round's first view. A *view* is one leader's attempt at a block.
    pub view_timeout_ms: f64,
    /// The longest that a view's timer gets.
    pub max_timeout_ms: Option<f64>,
    /// If set, a node's first timer is so many times its running mean of the views that succeeded.
    pub adaptive_timeout: Option<f64>,
    /// The least time between blocks.
    pub block_period_ms: f64,
    /// Whether that runs from a node's own commit, under a protocol in which it usually runs from the block's timestamp.
    pub period_runs_from_commit: bool,
    /// The time to build a block, and again to check it. Where nodes differ in that, it is the longest.
    pub processing_ms: f64,
    /// The views in one round after which the rest of the trial stalls.
    pub max_views: u32,
    /// How nodes learn who won an election.
    pub election: ElectionMode,
    /// How a leader is lost, under a protocol that is an election alone.
    pub failover: Failover,
    /// How long messages take.
    pub links: Links,
    /// What keeps messages from arriving.
    pub disruptions: Disruptions,
    /// What messages and transactions cost.
    pub costs: Costs,
}

impl Default for Consensus {
    fn default() -> Self {
        Self {
            protocol: &ProtocolInfo::DEFAULT,
            client: Client::default(),
            view_timeout_ms: 0.0,
            max_timeout_ms: None,
            adaptive_timeout: None,
            block_period_ms: 0.0,
            period_runs_from_commit: false,
            processing_ms: 0.0,
            max_views: 0,
            election: ElectionMode::Instant,
            failover: Failover::default(),
            links: Links::default(),
            disruptions: Disruptions::default(),
            costs: Costs::default(),
        }
    }
}

impl Consensus {
    /// Whether the block period runs from a node's own commit, and not from the block's timestamp.
    pub fn waits_after_commit(&self) -> bool {
        self.protocol.waits_after_commit || self.period_runs_from_commit
    }

    /// The views that a capped timer gets through while a partition or a schedule lasts, up to 10,000.
    ///
    /// They are allowed on top of `max_views`, since they say nothing of whether the chain can go on afterwards.
    pub fn capped_views_during_faults(&self) -> u32 {
        let last_event_ms = self.disruptions.schedule.last().map_or(0.0, |fault| fault.at_ms);
        let faults_end_ms = last_event_ms.max(self.disruptions.partition_ms);
        self.max_timeout_ms.map_or(0, |cap_ms| (faults_end_ms / cap_ms).ceil().min(10_000.0) as u32)
    }

    /// A view's timer, after so many views in a row have failed.
    pub fn timer_ms(&self, failed: u32) -> f64 {
        self.timer_from_ms(self.view_timeout_ms, failed)
    }

    /// The same, for a node whose first view has this timer.
    #[inline]
    pub fn timer_from_ms(&self, first_ms: f64, failed: u32) -> f64 {
        let timer_ms = if failed == 0 { first_ms } else { self.protocol.backoff.timer_ms(first_ms, failed) };
        self.max_timeout_ms.map_or(timer_ms, |most_ms| timer_ms.min(most_ms))
    }
}

/// A program that runs QBFT or Clique.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Client {
    /// Besu.
    #[default]
    Besu,
    /// GoQuorum.
    GoQuorum,
}

/// How nodes learn who won an election.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ElectionMode {
    /// All learn it at once. So do they under a rule that needs no election, such as a rotation.
    Instant,
    /// Each goes by the claims and votes that reach it.
    Messages {
        /// How long a node waits for more claims, or more votes, once it has enough to go on.
        claim_wait_ms: f64,
    },
}

/// How Raft's leader is lost.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Failover {
    /// The time between its heartbeats. At 0, all timers start as it is lost.
    pub heartbeat_ms: f64,
    /// The survivors whose logs are shorter than the others'.
    pub behind: usize,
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
    /// Faults at set times, in order.
    pub schedule: Arc<[Fault]>,
    /// If set, a lost message is sent again after this long.
    pub resend_ms: Option<f64>,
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
