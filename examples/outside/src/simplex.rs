//! Simplex (Chan and Pass, 2023). Each view ends with a quorum of votes: for its leader's block or, after a timeout, for no
//! block. That *notarises* it. A node that saw the block notarised before it timed out sends `finalize`, and a quorum of
//! those commits the block. It has no use for `processing_ms` or `block_period_ms`.

use hustings::protocol::{Backoff, Block, Blueprint, Certificate, Count, Kind, Message, Node, Replica, Settings};
use hustings::{Protocol, ProtocolInfo};

pub const PROTOCOL: Protocol = Protocol::new::<Simplex>(ProtocolInfo {
    name: "simplex",
    help: "a vote on each block, and a vote to finalize it",
    backoff: Backoff::Constant,
    is_pipelined: true,
    ..ProtocolInfo::DEFAULT
});

const PROPOSAL: Kind = Kind::new("proposal");
const VOTE: Kind = Kind::new("vote");
/// Passes on a quorum of votes, so one is enough.
const NOTARISED: Kind = Kind::new("notarised");
const FINALIZE: Kind = Kind::new("finalize");

const VIEW_TIMER: usize = 0;
const PROPOSAL_TIMER: usize = 1;

#[derive(Default)]
struct Simplex {
    view: u32,
    /// The latest notarised block. The views since have ended without one.
    tip: Option<Block>,
    committed: u32,
    has_proposed: bool,
    has_voted: bool,
    /// When it first timed out in this view.
    timed_out_ms: Option<f64>,
    /// This view's proposals, until it knows whose to take.
    offers: Vec<Block>,
}

impl Simplex {
    fn height(&self) -> u32 {
        Block::height_after(self.tip.as_ref())
    }

    fn is_done(&self, node: &Node) -> bool {
        let failed_views = self.view - self.tip.as_ref().map_or(0, |tip| tip.view() + 1);
        self.committed >= node.settings().rounds || failed_views >= node.settings().consensus.max_views
    }

    fn enter(&mut self, view: u32, node: &mut Node) {
        *self = Self { view, tip: self.tip.take(), committed: self.committed, ..Self::default() };
        self.start_timers(node);
    }

    fn start_timers(&mut self, node: &mut Node) {
        node.stop_timers();
        if !self.is_done(node) {
            node.enter_view(self.height(), self.view, node.now_ms());
            let length_ms = node.time_view(node.now_ms(), 0);
            node.set_timer(VIEW_TIMER, node.now_ms() + length_ms);
            self.on_leader(node);
        }
    }

    /// This view is over, and this block is the latest in a notarised chain up to it.
    fn leave(&mut self, view: u32, tip: Option<&Block>, node: &mut Node) {
        if view < self.view {
            return;
        }
        if tip.map(Block::view) > self.tip.as_ref().map(Block::view) {
            self.tip = tip.cloned();
        }
        if let Some(block) = tip.filter(|tip| tip.view() == self.view && self.timed_out_ms.is_none()) {
            node.view_succeeded();
            node.vote(&Message::about(FINALIZE, block, block.view()));
        }
        self.pass_on(view, node);
        self.enter(view + 1, node);
    }

    /// Shows all that this view is over.
    fn pass_on(&self, view: u32, node: &mut Node) {
        node.vote_with(&self.with_tip(NOTARISED, view), &[Count::new(NOTARISED, 1)]);
    }

    /// A message about no block, with proof of the node's chain.
    fn with_tip(&self, kind: Kind, view: u32) -> Message {
        Message::new(kind, self.height(), view).with_certificate(self.tip.clone().map(Certificate::of))
    }

    fn commit(&mut self, block: &Block, node: &mut Node) {
        node.commit(block, block.view());
        self.committed = self.committed.max(block.height() + 1);
    }

    fn propose(&mut self, node: &mut Node) {
        if let Some(leader) = node.leader(self.height(), self.view) {
            let block = node.build(&Blueprint::new(self.tip.clone(), self.view, node.now_ms(), leader));
            node.propose(Message::about(PROPOSAL, &block, self.view));
        }
    }

    /// Its vote is for no block. Where messages can be lost, it sends that and its last proof again until the view ends.
    fn time_out(&mut self, node: &mut Node) {
        node.vote(&self.with_tip(VOTE, self.view));
        let waited_ms = node.now_ms() - *self.timed_out_ms.get_or_insert(node.now_ms());
        if node.settings().may_miss_messages {
            if self.view > 0 {
                self.pass_on(self.view - 1, node);
            }
            node.ask_for_chain(u32::MAX);
            node.set_timer(VIEW_TIMER, node.now_ms() + hustings::protocol::retry_after_ms(waited_ms));
        }
    }
}

impl Replica for Simplex {
    const TIMERS: &[&str] = &["view", "proposal"];

    fn new(_: &Settings) -> Self {
        Self::default()
    }

    fn start(&mut self, node: &mut Node) {
        self.enter(0, node);
    }

    /// All its state is on disk, so it forgets nothing.
    fn restart(&mut self, node: &mut Node) {
        self.start_timers(node);
    }

    fn on_message(&mut self, _: usize, message: &Message, node: &mut Node) {
        let Some(block) = &message.block else { return };
        if message.kind == Kind::CHAIN {
            self.commit(block, node);
            return self.leave(block.view(), Some(block), node);
        }
        // A proposal comes with the notarised chain before it.
        if message.view > self.view {
            self.leave(message.view - 1, block.parent().as_ref(), node);
        }
        if message.view == self.view && !self.is_done(node) {
            self.offers.push(block.clone());
            self.on_leader(node);
        }
    }

    fn on_quorum(&mut self, quorum: &Message, node: &mut Node) {
        let proven = quorum.certificate.as_ref().map(|certificate| &certificate.block);
        match (quorum.kind, &quorum.block) {
            (FINALIZE, Some(block)) => self.commit(block, node),
            (_, block) => self.leave(quorum.view, block.as_ref().or(proven), node),
        }
    }

    fn on_timer(&mut self, timer: usize, node: &mut Node) {
        match timer {
            _ if self.is_done(node) => {}
            VIEW_TIMER => self.time_out(node),
            _ => self.propose(node),
        }
    }

    fn on_leader(&mut self, node: &mut Node) {
        let Some(leader) = node.leader(self.height(), self.view) else { return };
        if leader.node == node.id() && !self.has_proposed {
            self.has_proposed = true;
            node.mark_due(self.height(), node.now_ms() - leader.elected_after_ms);
            node.set_timer(PROPOSAL_TIMER, node.now_ms() + leader.delay_ms);
        }
        if !self.has_voted
            && let Some(block) = self.offers.iter().find(|block| block.proposer() == leader.node)
        {
            self.has_voted = true;
            node.vote(&Message::about(VOTE, block, self.view));
        }
    }
}
