//! What messages cost: their size, their time on an uplink and a processor, and the transactions that blocks hold.

mod load;
mod processors;
mod throughput;
mod uplinks;

use hustings_model::{Costs, Signatures};

pub use self::load::Payload;
pub use self::processors::{Processors, Ticket};
pub use self::throughput::Throughput;
pub use self::uplinks::{Departure, Uplinks};
use crate::block::Block;
use crate::message::Message;
use crate::settings::Settings;

/// The size of a secp256k1 signature. Ed25519's is 64, and an aggregate BLS signature's 48 or 96.
const SIGNATURE_BYTES: u64 = 65;
/// A node drops messages while so many wait for its processor or its uplink, as a client's full queue would.
const LONGEST_QUEUE: usize = 10_000;

/// Works out what one message costs.
#[derive(Clone, Copy)]
pub struct Tariff<'a> {
    pub costs: &'a Costs,
    /// The signatures in a certificate.
    per_certificate: u64,
}

impl<'a> Tariff<'a> {
    pub fn new(settings: &Settings<'a>) -> Self {
        let costs = &settings.consensus.costs;
        let per_certificate = match costs.signatures {
            Signatures::List => settings.consensus.protocol.quorum.of(settings.nodes as u64),
            Signatures::Aggregate => 1,
        };
        Self { costs, per_certificate }
    }

    #[inline]
    fn signatures(&self, message: &Message) -> u64 {
        let certificates = u64::from(message.size.proofs) + u64::from(message.certificate.is_some());
        u64::from(message.size.signatures) + certificates * self.per_certificate
    }

    pub fn bytes(&self, message: &Message) -> u64 {
        let block = message.block.as_ref().or(message.certificate.as_ref().map(|certificate| &certificate.block));
        let txs = block.filter(|_| message.size.has_transactions).map_or(0, Block::txs);
        u64::from(message.size.bytes) + SIGNATURE_BYTES * self.signatures(message) + txs * self.costs.tx_bytes
    }

    pub fn sign_ms(&self, node: usize, message: &Message) -> f64 {
        f64::from(message.size.signatures) * self.costs.sign_ms.of(node)
    }

    /// The time to check its signatures, and to run its block's transactions.
    #[inline]
    pub fn check_ms(&self, node: usize, message: &Message) -> f64 {
        let verify_ms = self.signatures(message) as f64 * self.costs.verify_ms.of(node);
        match &message.block {
            Some(block) if message.size.has_transactions => verify_ms + self.execute_ms(node, block),
            _ => verify_ms,
        }
    }

    #[inline]
    pub fn execute_ms(&self, node: usize, block: &Block) -> f64 {
        block.txs() as f64 * self.costs.execute_ms.of(node)
    }
}
