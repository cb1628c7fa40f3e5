//! The steps of one trial, as an engine reports them for a trace.

/// One step of a traced trial.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Event {
    /// From 0.
    pub round: u32,
    /// The round's ballots so far, or its views under a protocol.
    pub ballots: u32,
    /// Every node's timeout, if the rule drew them all. A node that cannot stand has none.
    pub timeouts_ms: Vec<Option<f64>>,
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
    /// A view began, or a message arrived: what happened, in words.
    Step(String),
    /// A quorum has the round's block.
    Committed {
        /// Its proposer.
        leader: usize,
        /// The time since it was due.
        commit_ms: f64,
        /// The time since the block before it.
        block_ms: f64,
    },
}
