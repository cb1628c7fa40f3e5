//! What replicas send each other. Signatures are assumed: no one can send in another's name, or forge a certificate.

use std::fmt;

use crate::block::Block;

/// The kind of a message, such as `prepare`. A constant of this type can be matched on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kind(u128);

impl Kind {
    /// The answer to [`Node::ask_for_chain`](crate::Node::ask_for_chain). It has the sender's latest block, which stands for
    /// all before it, and the view that decided that block.
    pub const CHAIN: Self = Self::new("chain");

    /// The kind of this name, which traces show. It has at most 16 bytes.
    pub const fn new(name: &str) -> Self {
        let mut bytes = [0; 16];
        bytes.split_at_mut(name.len()).0.copy_from_slice(name.as_bytes());
        Self(u128::from_le_bytes(bytes))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(String::from_utf8_lossy(&self.0.to_le_bytes()).trim_end_matches('\0'))
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Proof that a quorum voted for a block.
#[derive(Debug, Clone, PartialEq)]
pub struct Certificate {
    /// The view in which they did.
    pub view: u32,
    /// The block.
    pub block: Block,
}

impl Certificate {
    /// For a block that was voted on in the view in which it was made.
    #[inline]
    pub fn of(block: Block) -> Self {
        Self { view: block.view(), block }
    }
}

/// A message or a vote. A replica is told of a quorum in the same form.
#[derive(Debug, Clone)]
pub struct Message {
    /// What it is.
    pub kind: Kind,
    /// The height that it is about, toward whose `messages` it counts.
    pub height: u32,
    /// The view that it is about.
    pub view: u32,
    /// The block that it proposes or votes for.
    pub block: Option<Block>,
    /// What its sender can prove. A quorum has the certificate of the latest view among those of its votes.
    pub certificate: Option<Certificate>,
    /// Any other number that the protocol needs.
    pub number: u32,
    /// Whether it counts toward `messages`.
    pub is_counted: bool,
    /// What it costs to send and to check, besides its certificate.
    pub size: Size,
}

/// What a message holds. The simulator works out its bytes, and the time to sign and to check it.
#[derive(Debug, Clone, Copy)]
pub struct Size {
    /// Without its signatures and transactions.
    pub bytes: u16,
    /// Those that its sender makes.
    pub signatures: u8,
    /// The quorums whose signatures it holds, other than that of its certificate.
    pub proofs: u8,
    /// Whether it holds its block's transactions, and not only a hash. A proposal does.
    pub has_transactions: bool,
}

impl Size {
    /// That of a vote: one signature, and 130 bytes in all.
    pub const VOTE: Self = Self { bytes: 65, signatures: 1, proofs: 0, has_transactions: false };
}

impl Message {
    /// With no block and no certificate.
    #[inline]
    pub fn new(kind: Kind, height: u32, view: u32) -> Self {
        Self { kind, height, view, block: None, certificate: None, number: 0, is_counted: true, size: Size::VOTE }
    }

    /// About this block, at its height.
    #[inline]
    pub fn about(kind: Kind, block: &Block, view: u32) -> Self {
        Self { block: Some(block.clone()), ..Self::new(kind, block.height(), view) }
    }

    /// The same with this certificate.
    #[inline]
    pub fn with_certificate(mut self, certificate: Option<Certificate>) -> Self {
        self.certificate = certificate;
        self
    }

    /// The same with the signatures of one more quorum, if `is_needed`.
    #[inline]
    pub fn with_proof(mut self, is_needed: bool) -> Self {
        self.size.proofs += u8::from(is_needed);
        self
    }

    /// The same with its block's transactions, or those of its certificate's block.
    #[inline]
    pub fn with_transactions(mut self) -> Self {
        self.size.has_transactions = true;
        self
    }

    /// The same, left out of `messages`. That is for one which is sent again, or only keeps nodes in step.
    #[inline]
    pub fn uncounted(mut self) -> Self {
        self.is_counted = false;
        self
    }
}

/// One way in which a vote is counted: with all others of the same height, view and block that are counted so.
///
/// A node's vote counts once, however often it is sent. A recipient is told once, when enough have arrived.
#[derive(Debug, Clone, Copy)]
pub struct Count {
    /// The kind under which the recipient is told.
    pub kind: Kind,
    /// The votes that are enough, or their stake under a protocol that weighs it.
    pub needed: u64,
    /// Whether the recipient's own vote is among them.
    pub includes_own: bool,
    /// If set, votes for different blocks are also counted together, under this kind. That starts once two differ.
    pub mixed_kind: Option<Kind>,
}

impl Count {
    /// So many votes for one block, the recipient's own included.
    #[inline]
    pub fn new(kind: Kind, needed: u64) -> Self {
        Self { kind, needed, includes_own: true, mixed_kind: None }
    }
}
