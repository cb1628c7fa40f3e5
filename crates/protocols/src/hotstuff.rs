//! Basic HotStuff: three phases of votes through the leader, and a view change of one message a node.

use hustings_sim::{Block, Certificate, Kind, Message, Settings};

use crate::heights::Instance;
use crate::round::{Offer, PROPOSAL, Round, Turn, VIEW_TIMER};

const NEW_VIEW: Kind = Kind::new("new-view");
/// By phase: its votes, and the leader's word that a quorum has cast them.
const VOTES: [Kind; 3] = [Kind::new("prepare-vote"), Kind::new("pre-commit-vote"), Kind::new("commit-vote")];
const CERTIFIED: [Kind; 3] = [Kind::new("pre-commit"), Kind::new("commit"), Kind::new("decide")];
const LAST_PHASE: usize = 2;

/// What a node does in one view.
#[derive(Default)]
struct Progress {
    /// Whether it has yet to tell the leader that it is here.
    owes_new_view: bool,
    /// Whether a quorum has told it so, and it has yet to propose.
    may_propose: bool,
    /// The proposal that it is checking, and then the one that it votes for.
    checking: Option<Offer>,
    accepted: Option<Offer>,
    /// By phase: the id of the block that was certified, and whether it has voted.
    certified: [Option<u64>; LAST_PHASE],
    voted: [bool; LAST_PHASE + 1],
    /// Whether it leads as an equivocator, and so goes on counting votes for the other twin.
    has_twins: bool,
}

#[derive(Default)]
pub struct Hotstuff {
    view: u32,
    progress: Progress,
    /// This view's proposals from nodes that it does not follow, or not yet.
    offers: Vec<Offer>,
    prepared: Option<Certificate>,
    locked: Option<Certificate>,
    /// As a leader: the latest certificate that came with a quorum of new views.
    reported: Option<Certificate>,
}

impl Hotstuff {
    #[inline]
    fn enter(&mut self, view: u32, round: &mut Round) {
        self.view = view;
        self.progress = Progress::default();
        self.offers.clear();
        round.enter_view(view);
        round.start_view_timer(view, round.earliest_ms());
    }

    #[inline]
    fn ask_for(&mut self, view: u32, round: &mut Round) {
        self.enter(view, round);
        self.progress.owes_new_view = view < round.consensus().max_views;
        self.send_new_view(round);
    }

    #[inline]
    fn send_new_view(&mut self, round: &mut Round) {
        if self.progress.owes_new_view
            && let Some(leader) = round.leader(self.view)
        {
            self.progress.owes_new_view = false;
            let certificate = self.prepared.clone().filter(|_| !round.node.is_equivocator());
            let new_view = Message::new(NEW_VIEW, round.height.number, self.view).with_certificate(certificate);
            round.node.vote_to(leader.node, &new_view);
        }
    }

    fn propose(&mut self, round: &mut Round) {
        if self.progress.may_propose
            && let Some(turn) = round.take_turn(self.view)
        {
            self.progress.may_propose = false;
            // Without a certified block, it shows the certificate that decided the one before.
            let has_proof = self.reported.is_none() && round.height.number > 0;
            round.propose(Turn { has_proof, ..turn }, self.reported.clone());
        }
    }

    #[inline]
    fn on_offer(&mut self, offer: Offer, round: &mut Round) {
        let frees = |lock: &Certificate| lock.block == offer.block || offer.certified_view > Some(lock.view);
        let has_one = self.progress.accepted.is_some() || self.progress.checking.is_some();
        if has_one || !self.locked.as_ref().is_none_or(frees) {
            return;
        }
        if !round.follows(&offer) {
            self.offers.push(offer);
        } else if round.check(offer.proposer) {
            self.progress.accepted = Some(offer);
            self.cast(round);
        } else {
            self.progress.checking = Some(offer);
        }
    }

    #[inline]
    fn on_certified(&mut self, phase: usize, block: &Block, round: &mut Round) {
        let accepted = self.progress.accepted.as_ref().map(|offer| offer.block.id());
        let certified = &mut self.progress.certified[phase];
        // An equivocator may get both twins certified.
        if certified.is_none() || *certified != accepted {
            *certified = Some(block.id());
        }
        self.cast(round);
    }

    fn finish_check(&mut self, round: &mut Round) {
        if let Some(offer) = self.progress.checking.take() {
            self.progress.accepted = Some(offer);
            self.cast(round);
        }
    }

    /// Sends each vote that is now called for.
    #[inline]
    fn cast(&mut self, round: &mut Round) {
        let Progress { accepted: Some(offer), certified, voted, .. } = &mut self.progress else { return };
        let lies = round.node.is_equivocator();
        for phase in 0..=LAST_PHASE {
            let is_called = phase == 0 || certified[phase - 1].is_some_and(|id| id == offer.block.id() || lies);
            if voted[phase] || !is_called {
                continue;
            }
            voted[phase] = true;
            if phase > 0 && !lies {
                self.prepared = Some(Certificate { view: self.view, block: offer.block.clone() });
                if phase == LAST_PHASE {
                    self.locked.clone_from(&self.prepared);
                }
            }
            round.node.vote_to(offer.proposer, &Message::about(VOTES[phase], &offer.block, self.view));
        }
    }

    /// Follows the others to a later view. Says whether it is now in the message's.
    #[inline]
    fn keep_up_with(&mut self, message: &Message, round: &mut Round) -> bool {
        if message.view > self.view && !round.has_decided() {
            self.enter(message.view, round);
        }
        message.view == self.view
    }
}

impl Instance for Hotstuff {
    fn new(_: &Settings) -> Self {
        Self::default()
    }

    #[inline]
    fn begin(&mut self, round: &mut Round) {
        self.prepared = None;
        self.locked = None;
        self.reported = None;
        self.ask_for(0, round);
    }

    /// Its view, its votes and its lock are on disk.
    fn restart(&mut self, round: &mut Round) {
        self.progress.checking = None;
        round.enter_view(self.view);
        round.start_view_timer(self.view, round.earliest_ms());
    }

    #[inline]
    fn on_message(&mut self, from: usize, message: &Message, round: &mut Round) {
        let Some(block) = &message.block else { return };
        let is_current = self.keep_up_with(message, round);
        match CERTIFIED.iter().position(|kind| *kind == message.kind) {
            Some(LAST_PHASE) => {
                // A node that has decided has no timers, so it stops checking the proposal and votes.
                round.decide(block, message.view);
                self.finish_check(round);
            }
            _ if !is_current => {}
            Some(phase) => self.on_certified(phase, block, round),
            None => {
                debug_assert_eq!(message.kind, PROPOSAL);
                if let Some(offer) = Offer::of(from, message) {
                    self.on_offer(offer, round);
                }
            }
        }
    }

    #[inline]
    fn on_quorum(&mut self, quorum: &Message, round: &mut Round) {
        if !self.keep_up_with(quorum, round) {
            return;
        }
        if let Some(phase) = VOTES.iter().position(|kind| *kind == quorum.kind) {
            self.progress.has_twins |= quorum.block.as_ref().is_some_and(Block::has_twin);
            return round.node.broadcast(Message { kind: CERTIFIED[phase], ..quorum.clone() }.with_proof(true));
        }
        let view_of = |certificate: &Option<Certificate>| certificate.as_ref().map(|certificate| certificate.view);
        if view_of(&quorum.certificate) > view_of(&self.reported) {
            self.reported.clone_from(&quorum.certificate);
        }
        self.progress.may_propose = self.progress.accepted.is_none();
        self.propose(round);
    }

    fn on_timer(&mut self, timer: usize, round: &mut Round) {
        if timer != VIEW_TIMER {
            return self.finish_check(round);
        }
        // Its new view goes to one leader, who may be down, so it also asks whether it has been left behind.
        round.node.ask_for_chain(self.view + 1);
        self.ask_for(self.view + 1, round);
    }

    fn on_leader(&mut self, round: &mut Round) {
        self.send_new_view(round);
        self.propose(round);
        for offer in std::mem::take(&mut self.offers) {
            self.on_offer(offer, round);
        }
    }

    fn is_left_behind(&self, _: &Message) -> bool {
        self.view > 0 && self.progress.accepted.is_none() && self.progress.checking.is_none()
    }

    #[inline]
    fn is_spent(&self) -> bool {
        self.progress.voted == [true; LAST_PHASE + 1] && !self.progress.has_twins
    }
}
