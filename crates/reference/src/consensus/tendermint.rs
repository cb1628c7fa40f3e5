//! Tendermint as CometBFT runs it: propose, prevote and precommit, with locks and three timeouts.

use hustings_model::protocol::vote_timer_ms;

use super::Block;
use super::heights::{CHECK_TIMER, Envelope, Instance, PROPOSAL_TIMER, Round, VIEW_TIMER};
use super::votes::Votes;

#[derive(Debug, Clone, Copy)]
pub enum Step {
    /// With the view in which a quorum prevoted for it before, if any.
    Proposal(u32, Block, Option<u32>),
    Prevote(u32, Option<Block>),
    Precommit(u32, Option<Block>),
}

const PREVOTE: u8 = 0;
const PRECOMMIT: u8 = 1;
/// Added to a kind, for the votes of that kind whatever their block.
const ANY: u8 = 2;
/// Stands in for CometBFT's gossip, which sends a peer whatever it lacks.
const GOSSIP_TIMER: usize = 3;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    #[default]
    Propose,
    Prevote,
    PrevoteWait,
    Precommit,
}

#[derive(Default)]
pub struct Tendermint {
    view: u32,
    stage: Stage,
    /// Whether the view timer is now the wait after a quorum of precommits.
    closing: bool,
    /// The proposals in hand, and whether that of this view has been checked.
    proposals: Vec<(u32, usize, Block, Option<u32>)>,
    checked: bool,
    locked: Option<(u32, Block)>,
    valid: Option<(u32, Block)>,
    votes: Votes,
    proposal: Option<Step>,
    sent: Vec<Step>,
    repeats: u32,
}

impl Tendermint {
    fn enter(&mut self, view: u32, round: &mut Round<Self>) {
        (self.view, self.stage, self.closing, self.checked, self.repeats) = (view, Stage::Propose, false, false, 0);
        (0..=GOSSIP_TIMER).for_each(|slot| round.node.stop_timer(slot));
        let (rules, start_ms) = (round.node.rules(), round.node.now_ms().max(round.ready_ms));
        if view >= rules.max_views {
            return self.stage = Stage::Precommit;
        }
        let timer_ms = rules.consensus.timer_ms(view);
        round.node.set_timer(VIEW_TIMER, start_ms + timer_ms);
        round.node.set_timer(GOSSIP_TIMER, start_ms + timer_ms + 3.0 * vote_timer_ms(view));
        self.proposal = round.prepare_proposal(view).map(|new| {
            self.valid
                .map_or(Step::Proposal(view, new, None), |(old_view, old)| Step::Proposal(view, old, Some(old_view)))
        });
        if view > 0 {
            round.node.trace(|| format!("enters view {view}"));
        }
        self.consider(round);
    }

    fn current(&self) -> Option<(u32, usize, Block, Option<u32>)> {
        self.proposals.iter().copied().find(|proposal| proposal.0 == self.view)
    }

    /// A proposal that comes during `timeout_commit` waits for the view to begin.
    fn consider(&mut self, round: &mut Round<Self>) {
        if let Some((_, from, ..)) = self.current() {
            if round.node.now_ms() < round.ready_ms {
                round.node.set_timer(CHECK_TIMER, round.ready_ms + round.node.rules().processing_ms);
            } else {
                self.checked = round.check_proposal(from);
            }
        }
        self.proceed(round);
    }

    fn cast(&mut self, step: Step, stage: Stage, round: &mut Round<Self>) {
        self.stage = stage;
        if !self.closing && round.decided.is_none() {
            round.node.stop_timer(VIEW_TIMER);
        }
        self.sent.push(step);
        round.broadcast(step);
    }

    fn proceed(&mut self, round: &mut Round<Self>) {
        let (view, quorum, lies) = (self.view, round.node.rules().quorum, round.node.is_equivocator(round.node.id));
        let block = self.current().filter(|_| self.checked).map(|proposal| proposal.2);
        if let (Stage::Propose, Some(block)) = (self.stage, block) {
            // A quorum of prevotes for something else in a later view releases a lock.
            let released = |(since, _): (u32, Block)| self.current().and_then(|proposal| proposal.3) > Some(since);
            let choice = self.locked.filter(|lock| !released(*lock) && !lies).map_or(block, |(_, locked)| locked);
            self.cast(Step::Prevote(view, Some(choice)), Stage::Prevote, round);
            if lies && block.twin.is_some() {
                self.cast(Step::Precommit(view, Some(block)), Stage::Precommit, round);
            }
        }
        let has_quorum = |votes: &Votes, kind, block| votes.weight((view, kind, block)) >= quorum;
        let polka = block.filter(|_| has_quorum(&self.votes, PREVOTE, block));
        self.valid = polka.map(|block| (view, block)).or(self.valid);
        if matches!(self.stage, Stage::Prevote | Stage::PrevoteWait) {
            if polka.is_some() || has_quorum(&self.votes, PREVOTE, None) {
                self.locked = polka.map(|block| (view, block));
                self.cast(Step::Precommit(view, polka), Stage::Precommit, round);
            } else if self.stage == Stage::Prevote
                && has_quorum(&self.votes, PREVOTE + ANY, None)
                && !self.closing
                && round.decided.is_none()
            {
                self.stage = Stage::PrevoteWait;
                round.node.set_timer(VIEW_TIMER, round.node.now_ms() + vote_timer_ms(view));
            }
        }
        if let Some(block) = block.filter(|_| has_quorum(&self.votes, PRECOMMIT, block)) {
            round.decide(block, view);
        } else if !self.closing
            && round.decided.is_none()
            && view < round.node.rules().max_views
            && has_quorum(&self.votes, PRECOMMIT + ANY, None)
        {
            self.closing = true;
            round.node.set_timer(VIEW_TIMER, round.node.now_ms() + vote_timer_ms(view));
        }
    }

    fn hear_vote(&mut self, from: usize, (view, kind, block): (u32, u8, Option<Block>), round: &mut Round<Self>) {
        let (weight, quorum) = (round.node.rules().weights[from], round.node.rules().quorum);
        let (behind_block, in_all) =
            (self.votes.add((view, kind, block), from, weight), self.votes.add((view, kind + ANY, None), from, weight));
        match block {
            _ if in_all < quorum => {}
            // Precommits decide in any view, once the block is at hand.
            Some(block)
                if kind == PRECOMMIT
                    && view < self.view
                    && behind_block >= quorum
                    && self.proposals.iter().any(|proposal| proposal.2 == block) =>
            {
                round.decide(block, view)
            }
            _ if view > self.view && round.decided.is_none() => self.enter(view, round),
            _ => self.proceed(round),
        }
    }
}

impl Instance for Tendermint {
    type Step = Step;

    fn begin(&mut self, round: &mut Round<Self>) {
        self.enter(0, round);
    }

    fn receive(&mut self, from: usize, step: Step, round: &mut Round<Self>) {
        match step {
            Step::Proposal(view, ..) if self.proposals.iter().any(|proposal| proposal.0 == view) => {}
            Step::Proposal(view, block, earlier) => {
                self.proposals.push((view, from, block, earlier));
                if view == self.view {
                    self.consider(round);
                }
            }
            Step::Prevote(view, block) => self.hear_vote(from, (view, PREVOTE, block), round),
            Step::Precommit(view, block) => self.hear_vote(from, (view, PRECOMMIT, block), round),
        }
    }

    fn expire(&mut self, slot: usize, round: &mut Round<Self>) {
        match (slot, self.stage) {
            (VIEW_TIMER, _) if self.closing => return self.enter(self.view + 1, round),
            (VIEW_TIMER, Stage::Propose) => self.cast(Step::Prevote(self.view, None), Stage::Prevote, round),
            (VIEW_TIMER, _) => self.cast(Step::Precommit(self.view, None), Stage::Precommit, round),
            (PROPOSAL_TIMER, _) => self.proposal.take().into_iter().for_each(|step| round.broadcast(step)),
            (CHECK_TIMER, _) => self.checked = true,
            _ => {
                round.node.broadcast(Envelope::Behind(round.height, u32::MAX), None);
                self.sent
                    .iter()
                    .rev()
                    .take(4)
                    .for_each(|step| round.node.broadcast(Envelope::Step(round.height, *step), None));
                self.repeats += 1;
                if self.repeats < round.node.rules().max_views {
                    round.node.set_timer(
                        GOSSIP_TIMER,
                        round.node.now_ms() + vote_timer_ms(0) * 1.5f64.powi(self.repeats as i32),
                    );
                }
            }
        }
        self.proceed(round);
    }

    fn is_stuck(&self) -> bool {
        self.view > 0 && self.current().is_none()
    }

    fn is_spent(&self) -> bool {
        self.stage == Stage::Precommit
    }

    fn views_given_up(step: &Step) -> Option<u32> {
        if let Step::Prevote(view, None) = step { Some(view + 1) } else { None }
    }

    fn vote(step: &mut Step) -> Option<(u32, &mut Block)> {
        match step {
            Step::Proposal(view, block, _) | Step::Prevote(view, Some(block)) | Step::Precommit(view, Some(block)) => {
                Some((*view, block))
            }
            _ => None,
        }
    }
}
