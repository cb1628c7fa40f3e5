//! The steps of one trial, as an engine reports them for a trace.

use crate::schedule::FaultKind;

/// One step of a traced trial.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Event {
    /// From 0.
    pub round: u32,
    /// The round's ballots so far, or its views under a protocol.
    pub ballots: u32,
    /// Every node's timeout, if the rule drew them all. A node that cannot stand has none.
    pub timeouts_ms: Vec<Option<f64>>,
    /// The same nodes' scores, if the scenario has a formula for them.
    pub scores: Vec<Option<f64>>,
    /// The candidates, best-ranked first.
    pub pool: Vec<usize>,
    /// The votes of each candidate, if the engine cast them.
    pub votes: Vec<u64>,
    /// What happened.
    pub kind: EventKind,
    /// Simulated time, under a protocol.
    pub time_ms: Option<f64>,
}

/// What happened in one step.
#[derive(Debug, Clone, PartialEq, Default)]
pub enum EventKind {
    /// A ballot had a winner.
    Elected {
        /// The winner.
        leader: usize,
        /// Its timeout.
        timeout_ms: f64,
    },
    /// A ballot had none, and another follows.
    #[default]
    Failed,
    /// The round ended without a leader.
    Stalled,
    /// One copy of a message arrived, or was lost.
    Message(Transmission),
    /// Something happened at one node.
    Action(Action),
    /// A quorum has the round's block.
    Committed {
        /// Its proposer.
        leader: usize,
        /// The time since it was due.
        commit_ms: f64,
        /// The time since the block before it.
        block_ms: f64,
        /// Its transactions, if blocks hold any.
        txs: Option<u64>,
    },
}

/// One copy of a message. The event's round is the message's height.
#[derive(Debug, Clone, PartialEq)]
pub struct Transmission {
    /// What the protocol calls it, such as `prepare`.
    pub kind: String,
    /// The view that it is about.
    pub view: u32,
    /// The name of the block that it is about, if any.
    pub block: Option<String>,
    /// The view of the certificate that it carries, if any.
    pub certified_view: Option<u32>,
    /// Who sent it.
    pub sender: usize,
    /// Whom it is for.
    pub recipient: usize,
    /// When it was sent.
    pub sent_ms: f64,
    /// When it arrived. Nothing if it was lost.
    pub arrived_ms: Option<f64>,
}

/// Something that happened at one node.
#[derive(Debug, Clone, PartialEq)]
pub struct Action {
    /// The node.
    pub node: usize,
    /// The view that it is about, if any.
    pub view: Option<u32>,
    /// What happened.
    pub kind: ActionKind,
}

/// What can happen at one node.
#[derive(Debug, Clone, PartialEq)]
pub enum ActionKind {
    /// It entered the view.
    View,
    /// The view began, and is this node's to lead. The kernel reports this in place of messages.
    Turn,
    /// Its election ended, and it follows this leader.
    Follow(usize),
    /// Its timer of this name ran out.
    Timer(&'static str),
    /// It committed the block of this name.
    Commit(String),
    /// A scheduled fault struck it.
    Fault(FaultKind),
}
