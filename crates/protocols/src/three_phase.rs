//! QBFT, IBFT 2.0, IBFT 1.0 and PBFT: a leader proposes, all prepare, all commit. A view that fails ends in a round change.

use hustings_model::protocol::timestamp_ms;
use hustings_sim::{Block, Certificate, Count, Kind, Message, Settings};

use crate::dialect::{Building, Dialect, Joining};
use crate::heights::Instance;
use crate::round::{Offer, PROPOSAL, Round, VIEW_TIMER};

const PREPARE: Kind = Kind::new("prepare");
const COMMIT: Kind = Kind::new("commit");
const ROUND_CHANGE: Kind = Kind::new("round-change");
/// Round changes from f + 1 nodes, of which one must be honest.
const SOME_CHANGES: Kind = Kind::new("some-changes");
const CHECKPOINT: Kind = Kind::new("checkpoint");
/// Castro and Liskov's checkpoint period.
const CHECKPOINT_EVERY: u32 = 128;

/// A quorum of prepares or commits, for the block with this id.
#[derive(Clone, Copy, PartialEq)]
struct Phase {
    is_commit: bool,
    view: u32,
    block: u64,
}

/// What a node does in one view.
#[derive(Default)]
struct Progress {
    /// Under locks it takes no proposal in a later view until a quorum has asked for that view.
    is_waiting: bool,
    /// Whether it has yet to propose, should it lead. In a later view that takes a quorum of round changes.
    may_propose: bool,
    /// The latest certificate among those.
    reported: Option<Certificate>,
    /// The proposal that it is checking, and then the block that it accepted.
    checking: Option<Offer>,
    accepted: Option<Block>,
    has_sent_commit: bool,
}

pub struct ThreePhase {
    dialect: Dialect,
    view: u32,
    progress: Progress,
    /// Under locks, this is the lock.
    prepared: Option<Certificate>,
    /// The proposals and the quorums that it cannot act on yet.
    offers: Vec<Offer>,
    phases: Vec<Phase>,
    /// The latest view that f + 1 nodes have asked for.
    wanted_view: u32,
    /// When its own block is ready to go, where every node builds one as the height starts.
    built_ms: f64,
}

impl ThreePhase {
    fn enter(&mut self, view: u32, round: &mut Round) {
        if view != self.view {
            self.view = view;
            self.progress = Progress::default();
            self.offers.retain(|offer| offer.view >= view);
            self.phases.retain(|phase| phase.view >= view);
            round.enter_view(view);
        }
        round.start_view_timer(view, round.node.now_ms());
    }

    fn ask_for(&mut self, view: u32, round: &mut Round) {
        self.enter(view, round);
        self.progress.is_waiting = self.dialect.locks;
        let shows_certificate = !self.dialect.locks && !round.node.is_equivocator();
        let certificate = self.prepared.clone().filter(|_| shows_certificate);
        let change =
            Message::new(ROUND_CHANGE, round.height.number, view).with_certificate(certificate).with_transactions();
        let Settings { quorum, tolerated, .. } = *round.node.settings();
        if self.dialect.joining == Joining::Never {
            round.node.vote(&change);
        } else {
            round.node.vote_with(&change, &[Count::new(ROUND_CHANGE, quorum), Count::new(SOME_CHANGES, tolerated + 1)]);
        }
        round.node.ask_for_chain(view);
        self.consider(round);
    }

    fn on_round_changes(&mut self, changes: &Message, round: &mut Round) {
        if changes.view >= round.consensus().max_views {
            return;
        }
        if changes.view > self.view || self.progress.is_waiting {
            self.enter(changes.view, round);
            self.progress.is_waiting = false;
            self.consider(round);
        }
        self.progress.may_propose = true;
        self.progress.reported = if self.dialect.locks { self.prepared.clone() } else { changes.certificate.clone() };
        self.propose(round);
    }

    fn on_some_changes(&mut self, view: u32, round: &mut Round) {
        self.wanted_view = self.wanted_view.max(view);
        if view > self.view && (self.dialect.joining == Joining::Always || self.progress.is_waiting) {
            self.ask_for(view, round);
        }
    }

    #[inline]
    fn propose(&mut self, round: &mut Round) {
        if !self.progress.may_propose || self.progress.accepted.is_some() {
            return;
        }
        let Some(mut turn) = round.take_turn(self.view) else { return };
        match self.dialect.building {
            Building::AtOnceInLaterViews if self.view > 0 => {
                turn = round.turn_from(self.view, turn.leader, round.node.now_ms());
            }
            Building::Ahead => {
                turn.sends_ms = Some(turn.builds_ms.max(self.built_ms));
                turn.timestamp_ms = stamp_ahead_ms(round);
                // An idle chain has nothing to build its block from until its period ends.
                if round.height.idle_ms == 0.0 {
                    turn.builds_ms = round.node.now_ms();
                }
            }
            Building::AfterPeriod | Building::AtOnceInLaterViews => {}
        }
        self.progress.may_propose = false;
        // In a later view it shows the round changes that called for it.
        turn.has_proof = self.view > 0 && !self.dialect.locks;
        round.propose(turn, self.progress.reported.take());
    }

    /// Whether it has yet to take a proposal in this view, and may.
    #[inline]
    fn is_open(&self) -> bool {
        !self.progress.is_waiting && self.progress.accepted.is_none() && self.progress.checking.is_none()
    }

    #[inline]
    fn on_offer(&mut self, offer: Offer, round: &mut Round) {
        if self.dialect.building == Building::AtOnceInLaterViews && is_too_soon(&offer.block, round) {
            return;
        }
        // A proposal for a later view comes with the round changes that justify it.
        if offer.view > self.view && self.dialect.follows_later_proposals {
            self.enter(offer.view, round);
        }
        if offer.view == self.view && self.is_open() && round.follows(&offer) {
            self.check(offer, round);
        } else {
            self.offers.push(offer);
        }
    }

    /// Takes up a proposal that had to wait, if it now can.
    fn consider(&mut self, round: &mut Round) {
        if self.is_open()
            && let Some(place) = self.offers.iter().position(|offer| offer.view == self.view && round.follows(offer))
        {
            let offer = self.offers.swap_remove(place);
            self.check(offer, round);
        }
    }

    #[inline]
    fn check(&mut self, offer: Offer, round: &mut Round) {
        if round.check(offer.proposer) {
            self.accept(offer, round);
        } else {
            self.progress.checking = Some(offer);
        }
    }

    #[inline]
    fn accept(&mut self, Offer { proposer, view, block, .. }: Offer, round: &mut Round) {
        let lies = round.node.is_equivocator();
        let lock = self.prepared.as_ref().filter(|_| self.dialect.locks && !lies);
        if lock.is_some_and(|lock| lock.block != block) {
            return self.ask_for(view + 1, round);
        }
        let is_locked = lock.is_some();
        if self.dialect.proposal_restarts_timer {
            round.start_view_timer(view, round.node.now_ms());
        }
        if !is_locked && (self.dialect.leader_prepares || proposer != round.node.id()) {
            let needed = round.node.settings().quorum - u64::from(!self.dialect.leader_prepares);
            round.node.vote_with(&Message::about(PREPARE, &block, view), &[Count::new(PREPARE, needed)]);
        }
        if is_locked || (lies && block.has_twin()) {
            self.send_commit(&block, round);
        }
        self.progress.accepted = Some(block);
        if !self.phases.is_empty() {
            self.count(round);
        }
    }

    #[inline]
    fn send_commit(&mut self, block: &Block, round: &mut Round) {
        self.progress.has_sent_commit = true;
        let commit = Message { size: self.dialect.commit_size, ..Message::about(COMMIT, block, self.view) };
        let quorum = round.node.settings().quorum;
        if self.dialect.locks {
            round.node.vote_with(&commit, &[Count::new(COMMIT, quorum), Count::new(PREPARE, quorum)]);
        } else if self.dialect.presumes_own_commit {
            round.node.vote_with(&commit, &[Count { includes_own: false, ..Count::new(COMMIT, quorum - 1) }]);
        } else {
            round.node.vote(&commit);
        }
    }

    /// Acts on the quorums for the block that it accepted.
    #[inline]
    fn count(&mut self, round: &mut Round) {
        let Some(block) = self.progress.accepted.clone() else { return };
        let prepares = Phase { is_commit: false, view: self.view, block: block.id() };
        if !self.progress.has_sent_commit && self.phases.contains(&prepares) {
            self.prepared = Some(Certificate { view: self.view, block: block.clone() });
            self.send_commit(&block, round);
        }
        let may_decide = self.progress.has_sent_commit || !self.dialect.decides_only_if_prepared;
        if may_decide && self.phases.contains(&Phase { is_commit: true, ..prepares }) {
            round.decide(&block, self.view);
        }
    }
}

/// The timestamp of a block that was begun as the height started. GoQuorum cuts it to whole seconds, as Besu does in a later view.
fn stamp_ahead_ms(round: &Round) -> f64 {
    timestamp_ms(round.height.ready_ms, round.consensus().block_period_ms, 1)
}

fn is_too_soon(block: &Block, round: &Round) -> bool {
    let parent_ms = round.height.parent.as_ref().map_or(0.0, Block::timestamp_ms);
    !round.consensus().period_runs_from_commit && block.timestamp_ms() < parent_ms + round.consensus().block_period_ms
}

impl Instance for ThreePhase {
    fn new(settings: &Settings) -> Self {
        Self {
            dialect: Dialect::of(settings),
            view: 0,
            progress: Progress::default(),
            prepared: None,
            offers: Vec::new(),
            phases: Vec::new(),
            wanted_view: 0,
            built_ms: 0.0,
        }
    }

    #[inline]
    fn begin(&mut self, round: &mut Round) {
        self.view = 0;
        self.progress = Progress { may_propose: true, ..Progress::default() };
        self.prepared = None;
        self.offers.clear();
        self.phases.clear();
        self.wanted_view = 0;
        let height = round.height.number;
        if self.dialect.has_checkpoints && height > 0 && height.is_multiple_of(CHECKPOINT_EVERY) {
            round.node.vote(&Message::new(CHECKPOINT, height, 0).uncounted());
        }
        if self.dialect.building == Building::Ahead {
            self.built_ms = round.height.ready_ms.max(round.node.process());
        }
        let start_ms = match self.dialect.building {
            _ if self.dialect.times_the_period => round.node.now_ms() + round.height.idle_ms,
            Building::Ahead => self.built_ms,
            Building::AfterPeriod | Building::AtOnceInLaterViews => round.height.ready_ms,
        };
        round.enter_view(0);
        round.start_view_timer(0, start_ms);
        self.propose(round);
    }

    fn restart(&mut self, round: &mut Round) {
        if !self.dialect.keeps_a_log {
            return self.begin(round);
        }
        self.progress.checking = None;
        round.enter_view(self.view);
        round.start_view_timer(self.view, round.earliest_ms());
    }

    #[inline]
    fn on_message(&mut self, from: usize, message: &Message, round: &mut Round) {
        if message.kind == PROPOSAL
            && message.view >= self.view
            && !round.has_decided()
            && let Some(offer) = Offer::of(from, message)
        {
            self.on_offer(offer, round);
        }
    }

    #[inline]
    fn on_quorum(&mut self, quorum: &Message, round: &mut Round) {
        if quorum.view < self.view {
            return;
        }
        // Only prepares and commits are for a block.
        if let Some(block) = &quorum.block {
            self.phases.push(Phase { is_commit: quorum.kind == COMMIT, view: quorum.view, block: block.id() });
            return self.count(round);
        }
        match quorum.kind {
            _ if round.has_decided() => {}
            ROUND_CHANGE => self.on_round_changes(quorum, round),
            SOME_CHANGES => self.on_some_changes(quorum.view, round),
            _ => {}
        }
    }

    fn on_timer(&mut self, timer: usize, round: &mut Round) {
        if timer == VIEW_TIMER {
            self.ask_for(self.wanted_view.max(self.view + 1), round);
        } else if let Some(offer) = self.progress.checking.take() {
            self.accept(offer, round);
        }
    }

    fn on_leader(&mut self, round: &mut Round) {
        self.propose(round);
        self.consider(round);
    }

    fn is_left_behind(&self, later: &Message) -> bool {
        let has_no_proposal = self.progress.accepted.is_none() && self.progress.checking.is_none();
        later.kind == CHECKPOINT || (self.view > 0 && has_no_proposal)
    }

    #[inline]
    fn is_spent(&self) -> bool {
        self.progress.has_sent_commit
    }
}
