//! Basic HotStuff: three phases of votes through the leader, and a view change of one message a node.

use super::Block;
use super::heights::{CHECK_TIMER, Envelope, Instance, PROPOSAL_TIMER, Round, VIEW_TIMER};
use super::votes::Votes;

/// A block that a quorum voted for, and the view in which they did.
type Certificate = Option<(u32, Block)>;

#[derive(Debug, Clone, Copy)]
pub enum Step {
    NewView(u32, Certificate),
    /// With the view of the certificate that it follows.
    Proposal(u32, Block, Option<u32>),
    /// In phase 0 (prepare), 1 (pre-commit) or 2 (commit).
    Vote(u32, u8, Block),
    /// A quorum has voted in this phase. That of the last decides.
    Certified(u32, u8, Block),
}

const NEW_VIEW: u8 = 3;
const LAST_PHASE: u8 = 2;

#[derive(Default)]
pub struct Hotstuff {
    view: u32,
    offered: Option<(usize, Block)>,
    /// The leader and the block that this node votes for in this view.
    accepted: Option<(usize, Block)>,
    /// The certificates of this view's first two phases, and the votes sent in all three.
    certified: [Option<Block>; 2],
    voted: [bool; 3],
    prepared: Certificate,
    locked: Certificate,
    votes: Votes,
    reported: Certificate,
    proposal: Option<(Block, Option<u32>)>,
}

impl Hotstuff {
    fn enter(&mut self, view: u32, round: &mut Round<Self>) {
        (self.view, self.offered, self.accepted, self.certified, self.voted) =
            (view, None, None, [None; 2], [false; 3]);
        [PROPOSAL_TIMER, CHECK_TIMER].into_iter().for_each(|slot| round.node.stop_timer(slot));
        let (rules, start_ms) = (round.node.rules(), round.node.now_ms().max(round.ready_ms));
        round.node.set_timer(
            VIEW_TIMER,
            if view < rules.max_views { start_ms + rules.consensus.timer_ms(view) } else { f64::INFINITY },
        );
        if view > 0 {
            round.node.trace(|| format!("enters view {view}"));
        }
    }

    fn ask_for(&mut self, view: u32, round: &mut Round<Self>) {
        self.enter(view, round);
        if let Some(mandate) = round.mandate(view).filter(|_| view < round.node.rules().max_views) {
            round.send(
                mandate.leader,
                Step::NewView(view, self.prepared.filter(|_| !round.node.is_equivocator(round.node.id))),
            );
        }
    }

    /// Sends each vote that is now called for.
    fn cast(&mut self, round: &mut Round<Self>) {
        let Some((leader, block)) = self.accepted else { return };
        let lies = round.node.is_equivocator(round.node.id);
        for phase in 0..=LAST_PHASE {
            let called = phase == 0
                || self.certified[usize::from(phase) - 1].is_some_and(|certified| certified == block || lies);
            if called && !std::mem::replace(&mut self.voted[usize::from(phase)], true) {
                if phase > 0 && !lies {
                    self.prepared = Some((self.view, block));
                    self.locked = if phase == LAST_PHASE { self.prepared } else { self.locked };
                }
                round.send(leader, Step::Vote(self.view, phase, block));
            }
        }
    }

    fn hear_new_view(&mut self, from: usize, view: u32, certificate: Certificate, round: &mut Round<Self>) {
        self.reported = [self.reported, certificate].into_iter().flatten().max_by_key(|certificate| certificate.0);
        if self.votes.add((view, NEW_VIEW, None), from, 1) == round.node.rules().quorum {
            if view > self.view {
                self.enter(view, round);
            }
            self.proposal = round
                .prepare_proposal(view)
                .map(|new| self.reported.map_or((new, None), |(old_view, old)| (old, Some(old_view))));
        }
    }

    fn hear_vote(&mut self, from: usize, (view, phase, block): (u32, u8, Block), round: &mut Round<Self>) {
        // An equivocator's vote is good for both twins.
        let other = block
            .twin
            .filter(|_| round.node.is_equivocator(from) && block.view == view)
            .map(|twin| Block { twin: Some(!twin), ..block });
        for block in [block].into_iter().chain(other) {
            if self.votes.add((view, phase, Some(block)), from, 1) == round.node.rules().quorum {
                round.broadcast(Step::Certified(view, phase, block));
            }
        }
    }
}

impl Instance for Hotstuff {
    type Step = Step;

    fn begin(&mut self, round: &mut Round<Self>) {
        self.ask_for(0, round);
    }

    fn receive(&mut self, from: usize, step: Step, round: &mut Round<Self>) {
        match step {
            Step::Certified(view, LAST_PHASE, block) => {
                if round.decided.is_none() {
                    if view > self.view {
                        self.enter(view, round);
                    }
                    // A node that has decided has no timers, so it stops checking the proposal and votes.
                    round.decide(block, view);
                    self.accepted = self.accepted.or(self.offered);
                    self.cast(round);
                }
            }
            Step::NewView(view, _) | Step::Proposal(view, ..) | Step::Vote(view, ..) | Step::Certified(view, ..)
                if view < self.view => {}
            Step::Proposal(view, ..) | Step::Certified(view, ..) | Step::NewView(view, _)
                if view > self.view && round.decided.is_some() => {}
            Step::NewView(view, certificate) => self.hear_new_view(from, view, certificate, round),
            Step::Vote(view, phase, block) => self.hear_vote(from, (view, phase, block), round),
            Step::Proposal(view, block, follows) => {
                if view > self.view {
                    self.enter(view, round);
                }
                let is_safe =
                    self.locked.is_none_or(|(locked_view, locked)| locked == block || follows > Some(locked_view));
                self.offered = is_safe.then_some((from, block));
                if round.check_proposal(from) {
                    self.expire(CHECK_TIMER, round);
                }
            }
            Step::Certified(view, phase, block) => {
                if view > self.view {
                    self.enter(view, round);
                }
                let held = &mut self.certified[usize::from(phase)];
                *held =
                    held.filter(|held| self.accepted.is_some_and(|(_, accepted)| accepted == *held)).or(Some(block));
                self.cast(round);
            }
        }
    }

    fn expire(&mut self, slot: usize, round: &mut Round<Self>) {
        match slot {
            VIEW_TIMER => {
                // Its new view goes to one leader, who may be down, so it also asks whether it has been left behind.
                round.node.broadcast(Envelope::Behind(round.height, self.view + 1), None);
                self.ask_for(self.view + 1, round);
            }
            PROPOSAL_TIMER => self
                .proposal
                .take()
                .into_iter()
                .for_each(|(block, follows)| round.broadcast(Step::Proposal(self.view, block, follows))),
            _ => {
                self.accepted = self.offered.take();
                self.cast(round);
            }
        }
    }

    fn is_stuck(&self) -> bool {
        self.view > 0 && self.accepted.is_none() && self.offered.is_none()
    }

    fn is_spent(&self) -> bool {
        self.voted == [true; 3]
    }

    fn views_given_up(_: &Step) -> Option<u32> {
        None
    }

    fn vote(step: &mut Step) -> Option<(u32, &mut Block)> {
        if let Step::Proposal(view, block, _) = step { Some((*view, block)) } else { None }
    }
}
