//! A node at one height, under a protocol that decides one height at a time. It times, makes and checks proposals.

use hustings_model::Consensus;
use hustings_model::protocol::timestamp_ms;
use hustings_sim::{Block, Blueprint, Certificate, Kind, Leader, Message, Node};

pub const TIMERS: &[&str] = &["view", "proposal", "check", "resend"];
pub const VIEW_TIMER: usize = 0;
pub const PROPOSAL_TIMER: usize = 1;
pub const CHECK_TIMER: usize = 2;
pub const RESEND_TIMER: usize = 3;

pub const PROPOSAL: Kind = Kind::new("proposal");

/// What a node knows of a height under any such protocol.
#[derive(Default)]
pub struct Height {
    pub number: u32,
    pub parent: Option<Block>,
    /// When the node came to it, and when the block period lets its first view begin.
    pub started_ms: f64,
    pub ready_ms: f64,
    /// How much longer that period is, because no transaction was waiting.
    pub idle_ms: f64,
    /// What the node does when its proposal timer runs out.
    pub pending: Option<Pending>,
    /// Once this is set the node has no timers for it, and only sends the votes that it still owes.
    pub decision: Option<Certificate>,
}

/// A proposal of the node's own that has yet to go out.
pub enum Pending {
    /// It has yet to build its block, or to take up this certified one.
    Build(Turn, Option<Certificate>),
    Send(Message),
}

/// A proposal that has arrived.
#[derive(Clone)]
pub struct Offer {
    pub proposer: usize,
    pub view: u32,
    pub block: Block,
    /// The view of the certificate that it came with.
    pub certified_view: Option<u32>,
}

impl Offer {
    #[inline]
    pub fn of(proposer: usize, proposal: &Message) -> Option<Self> {
        let certified_view = proposal.certificate.as_ref().map(|certificate| certificate.view);
        Some(Self { proposer, view: proposal.view, block: proposal.block.clone()?, certified_view })
    }
}

/// When a leader makes its proposal, and the timestamp of its block if that is new.
#[derive(Clone, Copy)]
pub struct Turn {
    pub view: u32,
    pub leader: Leader,
    pub timestamp_ms: f64,
    pub builds_ms: f64,
    /// When it goes out, if that is not as soon as it is built.
    pub sends_ms: Option<f64>,
    /// Whether it holds a quorum's signatures, other than those of a certified block.
    pub has_proof: bool,
}

pub struct Round<'r, 'a, 'w> {
    pub node: &'r mut Node<'a, 'w>,
    pub height: &'r mut Height,
}

impl<'a> Round<'_, 'a, '_> {
    #[inline]
    pub fn consensus(&self) -> &'a Consensus {
        self.node.settings().consensus
    }

    #[inline]
    pub fn has_decided(&self) -> bool {
        self.height.decision.is_some()
    }

    #[inline]
    pub fn decide(&mut self, block: &Block, view: u32) {
        if !self.has_decided() {
            self.height.decision = Some(Certificate { view, block: block.clone() });
        }
    }

    /// Now, or when the block period ends if that is later.
    #[inline]
    pub fn earliest_ms(&self) -> f64 {
        self.node.now_ms().max(self.height.ready_ms)
    }

    /// Drops the work of the view before, and starts this one's election if it has one.
    #[inline]
    pub fn enter_view(&mut self, view: u32) {
        self.node.stop_timer(PROPOSAL_TIMER);
        self.node.stop_timer(CHECK_TIMER);
        if view < self.consensus().max_views {
            self.node.enter_view(self.height.number, view, self.height.ready_ms);
        }
    }

    /// Past `max_views` the timer never runs out, so the trial stalls.
    #[inline]
    pub fn start_view_timer(&mut self, view: u32, start_ms: f64) {
        if view < self.consensus().max_views {
            let length_ms = self.node.time_view(start_ms, view);
            self.node.set_timer(VIEW_TIMER, start_ms + length_ms);
        } else {
            self.node.stop_timer(VIEW_TIMER);
        }
    }

    #[inline]
    pub fn leader(&mut self, view: u32) -> Option<Leader> {
        self.node.leader(self.height.number, view)
    }

    #[inline]
    pub fn follows(&mut self, offer: &Offer) -> bool {
        self.node.follows(offer.proposer, self.height.number, offer.view)
    }

    /// The node's turn, if it leads this view. It builds its block once the period and its election are over.
    #[inline]
    pub fn take_turn(&mut self, view: u32) -> Option<Turn> {
        let leader = self.leader(view).filter(|leader| leader.node == self.node.id() && !self.has_decided())?;
        if view == 0 {
            let due_ms = self.height.ready_ms.max(self.node.now_ms() - leader.elected_after_ms);
            self.node.mark_due(self.height.number, due_ms);
        }
        Some(self.turn_from(view, leader, self.earliest_ms()))
    }

    /// The turn of a leader that sets to work at this time.
    pub fn turn_from(&self, view: u32, leader: Leader, start_ms: f64) -> Turn {
        let builds_ms = start_ms + leader.delay_ms;
        let timestamp_ms = timestamp_ms(builds_ms, self.consensus().block_period_ms, view);
        Turn { view, leader, timestamp_ms, builds_ms, sends_ms: None, has_proof: false }
    }

    /// Proposes the certified block, or a new one if there is none.
    pub fn propose(&mut self, turn: Turn, certificate: Option<Certificate>) {
        if turn.builds_ms > self.node.now_ms() {
            return self.put_off(Pending::Build(turn, certificate), turn.builds_ms);
        }
        let block = match &certificate {
            Some(certificate) => certificate.block.clone(),
            None => {
                self.node.build(&Blueprint::new(self.height.parent.clone(), turn.view, turn.timestamp_ms, turn.leader))
            }
        };
        let proposal =
            Message::about(PROPOSAL, &block, turn.view).with_certificate(certificate).with_proof(turn.has_proof);
        let sends_ms = turn.sends_ms.unwrap_or_else(|| self.node.process());
        if sends_ms > self.node.now_ms() {
            self.put_off(Pending::Send(proposal), sends_ms);
        } else {
            self.node.propose(proposal);
        }
    }

    fn put_off(&mut self, pending: Pending, until_ms: f64) {
        self.height.pending = Some(pending);
        self.node.set_timer(PROPOSAL_TIMER, until_ms);
    }

    pub fn on_proposal_timer(&mut self) {
        match self.height.pending.take() {
            Some(Pending::Build(turn, certificate)) => self.propose(turn, certificate),
            Some(Pending::Send(proposal)) => self.node.propose(proposal),
            None => {}
        }
    }

    /// Starts the timer after which a proposal counts as checked. Says whether it needs no time.
    #[inline]
    pub fn check(&mut self, proposer: usize) -> bool {
        let is_instant = self.node.processing_ms() == 0.0 || proposer == self.node.id() || self.has_decided();
        if !is_instant {
            let done_ms = self.node.process();
            self.node.set_timer(CHECK_TIMER, done_ms);
        }
        is_instant
    }
}
