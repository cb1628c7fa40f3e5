//! QBFT and IBFT 2.0 as Besu runs them, IBFT 1.0 as GoQuorum does, and PBFT: propose, prepare, commit.

use hustings_model::protocol::tolerated;

use super::Block;
use super::heights::{CHECK_TIMER, Instance, PROPOSAL_TIMER, Round, VIEW_TIMER};
use super::simulator::Variant;
use super::votes::Votes;

/// A block that a quorum prepared, and the view in which they did.
type Certificate = Option<(u32, Block)>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Step {
    Proposal(u32, Block),
    Prepare(u32, Block),
    Commit(u32, Block),
    RoundChange(u32, Certificate),
}

const PREPARE: u8 = 0;
const COMMIT: u8 = 1;
const ROUND_CHANGE: u8 = 2;

#[derive(Default)]
pub struct ThreePhase {
    view: u32,
    /// IBFT 1.0 takes no proposal in a later view until a quorum has asked for it.
    waiting: bool,
    /// The latest proposal that has not been accepted, with its view and sender.
    offered: Option<(u32, usize, Block)>,
    accepted: Option<Block>,
    sent_commit: bool,
    /// In IBFT 1.0 this is the lock.
    prepared: Certificate,
    votes: Votes,
    /// For each view that others have asked for, the latest certificate among theirs.
    reported: Vec<(u32, (u32, Block))>,
    /// What this node is about to propose.
    proposal: Option<Block>,
}

impl ThreePhase {
    fn enter(&mut self, view: u32, round: &mut Round<Self>) {
        if view != self.view {
            (self.view, self.accepted, self.sent_commit) = (view, None, false);
            self.votes.forget_before(view);
            [PROPOSAL_TIMER, CHECK_TIMER].into_iter().for_each(|slot| round.node.stop_timer(slot));
            round.node.trace(|| format!("enters view {view}"));
        }
        let rules = round.node.rules();
        let time_ms =
            if view < rules.max_views { round.node.now_ms() + rules.consensus.timer_ms(view) } else { f64::INFINITY };
        round.node.set_timer(VIEW_TIMER, time_ms);
    }

    fn ask_for(&mut self, view: u32, round: &mut Round<Self>) {
        self.enter(view, round);
        self.waiting = round.node.rules().protocol == Variant::Ibft1;
        // An equivocator hides what it prepared, and IBFT 1.0 sends no certificate.
        let certificate = self.prepared.filter(|_| !self.waiting && !round.node.is_equivocator(round.node.id));
        round.broadcast(Step::RoundChange(view, certificate));
    }

    fn hear_round_change(&mut self, from: usize, view: u32, certificate: Certificate, round: &mut Round<Self>) {
        self.reported.extend(certificate.map(|certificate| (view, certificate)));
        let (count, rules) = (self.votes.add((view, ROUND_CHANGE, None), from, 1), round.node.rules());
        let joins = rules.protocol == Variant::Pbft || self.waiting;
        if count == rules.quorum && view < rules.max_views {
            if view > self.view || self.waiting {
                self.enter(view, round);
                self.waiting = false;
                self.consider(round);
            }
            let reported = self
                .reported
                .iter()
                .filter(|(asked, _)| *asked == view)
                .map(|(_, certificate)| *certificate)
                .max_by_key(|certificate| certificate.0);
            let old = if round.node.rules().protocol == Variant::Ibft1 { self.prepared } else { reported };
            self.proposal = round.prepare_proposal(view).map(|new| old.map_or(new, |(_, block)| block));
        } else if joins && view > self.view && count > tolerated(rules.nodes as u64) {
            self.ask_for(view, round);
        }
    }

    /// Begins to check the proposal in hand, if it is for this view.
    fn consider(&mut self, round: &mut Round<Self>) {
        if let Some((view, from, _)) = self.offered
            && view == self.view
            && !self.waiting
            && self.accepted.is_none()
            && round.check_proposal(from)
        {
            self.accept(round);
        }
    }

    fn accept(&mut self, round: &mut Round<Self>) {
        let Some((view, from, block)) = self.offered.take_if(|offered| offered.0 == self.view) else { return };
        let (protocol, id, lies) =
            (round.node.rules().protocol, round.node.id, round.node.is_equivocator(round.node.id));
        let lock = self.prepared.filter(|_| protocol == Variant::Ibft1 && !lies).map(|(_, locked)| locked);
        if lock.is_some_and(|locked| locked != block) {
            return self.ask_for(view + 1, round);
        }
        self.accepted = Some(block);
        if matches!(protocol, Variant::Ibft2 | Variant::Pbft) {
            // The proposal stands for its sender's prepare, and no other of its prepares counts.
            self.votes.add((view, PREPARE, self.accepted), from, 1);
        }
        if lock.is_none() && (from != id || matches!(protocol, Variant::Qbft | Variant::Ibft1)) {
            round.broadcast(Step::Prepare(view, block));
        }
        if matches!(protocol, Variant::Qbft | Variant::Ibft2) {
            self.votes.add((view, COMMIT, self.accepted), id, 1);
        }
        if lock.is_some() || (lies && block.twin.is_some()) {
            self.sent_commit = true;
            round.broadcast(Step::Commit(view, block));
        }
        self.count(round);
    }

    #[inline]
    fn count(&mut self, round: &mut Round<Self>) {
        let (Some(block), quorum) = (self.accepted, round.node.rules().quorum) else { return };
        if !self.sent_commit && self.votes.weight((self.view, PREPARE, self.accepted)) >= quorum {
            (self.prepared, self.sent_commit) = (Some((self.view, block)), true);
            round.broadcast(Step::Commit(self.view, block));
        }
        // Besu and GoQuorum finalise on the commits alone. PBFT's replica must be prepared too.
        if self.votes.weight((self.view, COMMIT, self.accepted)) >= quorum
            && (self.sent_commit || round.node.rules().protocol != Variant::Pbft)
        {
            round.decide(block, self.view);
        }
    }
}

impl Instance for ThreePhase {
    type Step = Step;

    fn begin(&mut self, round: &mut Round<Self>) {
        let rules = round.node.rules();
        let start_ms =
            if matches!(rules.protocol, Variant::Qbft | Variant::Pbft) { round.ready_ms } else { round.node.now_ms() };
        round.node.set_timer(VIEW_TIMER, start_ms + rules.timeout_ms);
        self.proposal = round.prepare_proposal(0);
    }

    #[inline]
    fn receive(&mut self, from: usize, step: Step, round: &mut Round<Self>) {
        match step {
            Step::Proposal(view, _) | Step::Prepare(view, _) | Step::Commit(view, _) | Step::RoundChange(view, _)
                if view < self.view => {}
            Step::Prepare(view, block) | Step::Commit(view, block) => {
                let is_commit = matches!(step, Step::Commit(..));
                let mut weight = self.votes.add((view, if is_commit { COMMIT } else { PREPARE }, Some(block)), from, 1);
                if is_commit && round.node.rules().protocol == Variant::Ibft1 {
                    weight = weight.max(self.votes.add((view, PREPARE, Some(block)), from, 1));
                }
                if weight >= round.node.rules().quorum {
                    self.count(round);
                }
            }
            _ if round.decided.is_some() => {}
            Step::Proposal(view, block) => {
                // A proposal for a later view comes with the round changes that justify it.
                if view > self.view && round.node.rules().protocol != Variant::Ibft1 {
                    self.enter(view, round);
                }
                self.offered = Some((view, from, block));
                self.consider(round);
            }
            Step::RoundChange(view, certificate) => self.hear_round_change(from, view, certificate, round),
        }
    }

    fn expire(&mut self, slot: usize, round: &mut Round<Self>) {
        match slot {
            VIEW_TIMER => self.ask_for(self.view + 1, round),
            PROPOSAL_TIMER => {
                self.proposal.take().into_iter().for_each(|block| round.broadcast(Step::Proposal(self.view, block)))
            }
            _ => self.accept(round),
        }
    }

    fn is_stuck(&self) -> bool {
        self.view > 0 && self.accepted.is_none() && self.offered.is_none()
    }

    fn is_spent(&self) -> bool {
        self.sent_commit
    }

    fn views_given_up(step: &Step) -> Option<u32> {
        if let Step::RoundChange(view, _) = step { Some(*view) } else { None }
    }

    fn vote(step: &mut Step) -> Option<(u32, &mut Block)> {
        match step {
            Step::Proposal(view, block) | Step::Prepare(view, block) | Step::Commit(view, block) => {
                Some((*view, block))
            }
            Step::RoundChange(..) => None,
        }
    }
}
