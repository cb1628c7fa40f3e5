//! One round of one trial, for a run that keeps them.

/// A round that had a leader or, under a protocol, a block.
#[derive(Debug, Clone, Copy)]
pub struct RoundResult {
    /// Which trial, from 0.
    pub trial: u64,
    /// Which of its rounds, from 0.
    pub round: u32,
    /// The node that led it.
    pub leader: u32,
    /// The timeout that the leader drew, or NaN if it drew none.
    pub timeout_ms: f64,
    /// The ballots that it took.
    pub ballots: f64,
    /// Nothing for an election alone.
    pub block: Option<BlockResult>,
}

/// A round under a protocol. Each field is one block's part in the metric of that name.
#[derive(Debug, Clone, Copy)]
pub struct BlockResult {
    /// From when it was due until a quorum had it.
    pub commit_ms: f64,
    /// From the commit before it until its own.
    pub block_ms: f64,
    /// The views that it took.
    pub views: u32,
    /// Its transactions, if blocks hold any.
    pub txs: Option<u64>,
}
