//! What messages and transactions cost.

use crate::per_node::PerNode;

/// What a protocol's messages and transactions cost. By default they are free, and blocks are empty.
///
/// Only the message simulator follows these. Other code asks only whether there are [any](Self::any).
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Costs {
    /// The most transactions in a block.
    pub block_txs: Option<u64>,
    /// The transactions that arrive in a second. Without it, blocks are full.
    pub load_tps: Option<f64>,
    /// The size of each in a proposal.
    pub tx_bytes: u64,
    /// The least time between blocks while no transaction is waiting.
    pub empty_block_period_ms: Option<f64>,
    /// Each node's uplink, in millions of bits a second.
    pub bandwidth_mbps: Option<PerNode<f64>>,
    /// The time to make a signature.
    pub sign_ms: PerNode<f64>,
    /// The time to check one.
    pub verify_ms: PerNode<f64>,
    /// The time to run a transaction.
    pub execute_ms: PerNode<f64>,
    /// Each node's own `processing_ms`, if a roster gives that.
    pub processing_ms: Option<PerNode<f64>>,
    /// How a certificate holds a quorum's signatures.
    pub signatures: Signatures,
    /// Whether a node passes each new message on to all.
    pub relay: bool,
}

/// How a certificate holds a quorum's signatures.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Signatures {
    /// One after another. Each takes room, and a check.
    #[default]
    List,
    /// As one.
    Aggregate,
}

impl Costs {
    /// Whether any is set.
    pub fn any(&self) -> bool {
        *self != Self::default()
    }

    /// Whether blocks hold transactions.
    pub fn has_transactions(&self) -> bool {
        self.block_txs.is_some() || self.load_tps.is_some()
    }

    /// Whether a node's work takes time, so that it must do one thing after another.
    pub fn has_processors(&self) -> bool {
        [&self.sign_ms, &self.verify_ms, &self.execute_ms].iter().any(|ms| ms.common() != Some(0.0))
    }
}
