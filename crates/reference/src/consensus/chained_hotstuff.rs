//! Chained HotStuff: one proposal and one vote a view, each certifying the last, and the three-chain commit.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;

use hustings_model::protocol::tolerated;

use super::leaders::Mandate;
use super::votes::Votes;
use super::{Block, Message, Node, Replica};

const VIEW_TIMER: usize = 0;
const PROPOSAL_TIMER: usize = 1;
const CHECK_TIMER: usize = 2;
/// A block is committed by the proposal this many views after its own.
const PIPELINE: u32 = 3;

/// A block and the certified block that it follows. That link is cut well after it is committed.
pub struct Link {
    block: Block,
    height: u32,
    /// The views since its parent's.
    views: u32,
    parent: RefCell<Option<Rc<Link>>>,
}

/// Nothing stands for the genesis block.
type Certificate = Option<Rc<Link>>;

fn parent(link: &Certificate) -> Certificate {
    link.as_ref()?.parent.borrow().clone()
}

fn view_of(link: &Certificate) -> Option<u32> {
    link.as_ref().map(|link| link.block.view)
}

fn side(block: &Block) -> usize {
    usize::from(block.twin == Some(true))
}

fn next_height(link: &Certificate) -> u32 {
    link.as_ref().map_or(0, |link| link.height + 1)
}

#[derive(Clone)]
pub enum Step {
    /// With the certificate that each twin follows. They differ only if equivocators keep up two chains.
    Proposal(Block, [Certificate; 2]),
    Vote(Block, Certificate),
    NewView(u32, Certificate),
    /// The pacemaker's, once views keep failing. Without it, nodes that drift a view apart would stay so.
    Wish(u32),
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let block = |link: &Certificate| link.as_ref().map_or("genesis".into(), |link| format!("{:?}", link.block));
        match self {
            Self::Proposal(new, after) => write!(f, "Proposal({new:?}) after {}", block(&after[side(new)])),
            Self::Wish(view) => write!(f, "Wish({view})"),
            Self::Vote(new, _) => write!(f, "Vote({new:?})"),
            Self::NewView(view, highest) => write!(f, "NewView({view}) after {}", block(highest)),
        }
    }
}

impl Message for Step {
    fn vote(&mut self) -> Option<(u32, &mut Block)> {
        if let Self::Proposal(block, _) = self { Some((block.view, block)) } else { None }
    }
}

/// The leader of each view, for all nodes. A view whose leader is down is a failed ballot of the selection rule.
#[derive(Default)]
pub struct Schedule {
    recent: VecDeque<Option<Mandate>>,
    next_view: u32,
    ballot: (u32, u32),
}

impl Schedule {
    fn of(&mut self, view: u32, height: u32, node: &mut Node<Step>) -> Option<Mandate> {
        while self.next_view <= view {
            let (mandate, world) = (node.mandate(self.ballot.0, self.ballot.1, height), &mut *node.world);
            if let Some(leader) = mandate
                .map(|mandate| mandate.leader)
                .filter(|leader| !world.wire.is_down(*leader, world.now_ms, &mut world.rng))
            {
                world.leaders.end_round(Some(leader), 0);
                self.ballot = (self.ballot.0 + 1, 0);
            } else {
                self.ballot.1 += 1;
            }
            self.recent.push_front(mandate);
            self.recent.truncate(1024);
            self.next_view += 1;
        }
        *self.recent.get((self.next_view - 1 - view) as usize)?
    }
}

#[derive(Default)]
pub struct Chained {
    schedule: Rc<RefCell<Schedule>>,
    /// The first view in which it may still vote, and the views in a row that have timed out.
    view: u32,
    failed: u32,
    highest: Certificate,
    locked: Certificate,
    committed: Certificate,
    votes: Votes,
    /// The first view in which it may still propose.
    next_proposal: u32,
    proposal: Option<(Block, Certificate)>,
    /// For each twin of the latest view: what its honest voters follow, and its own certificate.
    twins: [(Certificate, Certificate); 2],
    /// Proposals that are being checked, each with the time at which that ends.
    offered: VecDeque<(f64, Block, Certificate)>,
}

impl Chained {
    pub fn maker() -> impl Fn() -> Self {
        let schedule = Rc::default();
        move || Self { schedule: Rc::clone(&schedule), ..Self::default() }
    }

    fn has_given_up(&self, node: &Node<Step>) -> bool {
        next_height(&self.committed) >= node.rules().rounds
            || self.view >= view_of(&self.committed).map_or(0, |view| view + 1) + node.rules().max_views + PIPELINE
    }

    fn enter(&mut self, view: u32, node: &mut Node<Step>) {
        self.view = view;
        self.votes.forget_before(view.saturating_sub(1));
        let rules = node.rules();
        let time_ms = node.now_ms() + rules.period_ms + rules.consensus.timer_ms(self.failed);
        node.set_timer(VIEW_TIMER, if self.has_given_up(node) { f64::INFINITY } else { time_ms });
    }

    fn ask_for(&mut self, view: u32, node: &mut Node<Step>) {
        self.failed += 1;
        self.enter(view, node);
        if !self.has_given_up(node) {
            node.trace(|| format!("enters view {view}"));
            let height = next_height(&self.highest);
            if let Some(mandate) = self.schedule.borrow_mut().of(view, height, node) {
                node.send(mandate.leader, Step::NewView(view, self.highest.clone()), Some(height));
            }
            if self.failed > 1 {
                node.broadcast(Step::Wish(view), None);
            }
        }
    }

    fn learn(&mut self, certificate: &Certificate) {
        if view_of(certificate) > view_of(&self.highest) {
            self.highest.clone_from(certificate);
        }
    }

    fn prepare_proposal(&mut self, view: u32, node: &mut Node<Step>) {
        let height = next_height(&self.highest);
        let mandate = self.schedule.borrow_mut().of(view, height, node);
        let Some(mandate) = mandate.filter(|mandate| {
            mandate.leader == node.id
                && view >= self.next_proposal.max(self.view)
                && view_of(&self.highest) < Some(view)
        }) else {
            return;
        };
        let due_ms = node
            .now_ms()
            .max(self.highest.as_ref().map_or(0.0, |link| link.block.timestamp_ms) + node.rules().period_ms);
        let is_first_view = view == view_of(&self.highest).map_or(0, |view| view + 1);
        if is_first_view {
            node.mark_due(height, due_ms);
        }
        self.next_proposal = view + 1;
        self.proposal =
            Some((node.build(view, &mandate, is_first_view, due_ms + mandate.delay_ms), self.highest.clone()));
        // More than f equivocators can get both twins certified, so they wait a little for the second.
        let liars =
            (0..node.rules().nodes).filter(|other| node.is_equivocator(node.id) && node.is_equivocator(*other)).count();
        let wait_ms =
            if liars as u64 > tolerated(node.rules().nodes as u64) { node.rules().timeout_ms / 3.0 } else { 0.0 };
        if !node.is_silent() {
            node.set_timer(PROPOSAL_TIMER, due_ms + mandate.delay_ms + node.rules().processing_ms + wait_ms);
        }
    }

    fn propose(&mut self, node: &mut Node<Step>) {
        if let Some((block, after)) = self.proposal.take() {
            let has_two_chains =
                block.twin.is_some() && self.twins.iter().all(|(_, twin)| view_of(twin) == view_of(&after));
            let parents = [0, 1].map(|side| if has_two_chains { &self.twins[side].1 } else { &after }.clone());
            node.broadcast(Step::Proposal(block, parents), Some(next_height(&after)));
        }
    }

    fn hear_vote(&mut self, from: usize, block: Block, after: Certificate, node: &mut Node<Step>) {
        self.twins[side(&block)].0 = after.clone();
        // An equivocator's vote is good for both twins.
        let other = block.twin.filter(|_| node.is_equivocator(from)).map(|twin| Block { twin: Some(!twin), ..block });
        let others_parent = Some(self.twins[1 - side(&block)].0.clone())
            .filter(|parent| view_of(parent) == view_of(&after))
            .unwrap_or_else(|| after.clone());
        for (block, after) in [(block, after)].into_iter().chain(other.map(|other| (other, others_parent))) {
            if self.votes.add((block.view, 0, Some(block)), from, 1) == node.rules().quorum {
                let views = block.view + 1 - view_of(&after).map_or(0, |view| view + 1);
                let certificate =
                    Some(Rc::new(Link { block, height: next_height(&after), views, parent: after.into() }));
                self.learn(&certificate);
                self.twins[side(&block)].1 = certificate;
                self.prepare_proposal(block.view + 1, node);
            }
        }
    }

    fn accept(&mut self, block: Block, after: Certificate, node: &mut Node<Step>) {
        self.learn(&after);
        let (second, is_direct) =
            (parent(&after), |link: &Certificate| link.as_ref().is_some_and(|link| link.views == 1));
        let locked = self.locked.as_ref().map(|link| link.block);
        let is_safe = view_of(&after) > view_of(&self.locked)
            || after.as_ref().map(|link| link.block) == locked
            || node.is_equivocator(node.id);
        if view_of(&second) > view_of(&self.locked) {
            self.locked.clone_from(&second);
        }
        if is_direct(&after) && is_direct(&second) {
            self.commit(parent(&second), node);
        }
        if block.view >= self.view && is_safe {
            self.failed = 0;
            self.enter(block.view + 1, node);
            let (height, mut schedule) = (next_height(&after), self.schedule.borrow_mut());
            if !self.has_given_up(node)
                && let Some(next) = schedule.of(block.view + 1, height + 1, node)
            {
                node.send(next.leader, Step::Vote(block, after), Some(height));
            }
        }
    }

    fn commit(&mut self, newest: Certificate, node: &mut Node<Step>) {
        let from = next_height(&self.committed);
        let chain: Vec<_> = std::iter::successors(newest, |link| link.parent.borrow().clone())
            .take_while(|link| link.height >= from)
            .collect();
        for link in chain.into_iter().rev() {
            node.commit(link.height, link.block, link.views);
            // A node that is further behind than this skips to the blocks that are still linked.
            link.parent.borrow().iter().for_each(|parent| drop(parent.parent.take()));
            self.committed = Some(link);
        }
    }
}

impl Replica for Chained {
    type Message = Step;

    fn start(&mut self, node: &mut Node<Step>) {
        self.enter(0, node);
        self.prepare_proposal(0, node);
    }

    fn receive(&mut self, from: usize, step: &Step, node: &mut Node<Step>) {
        let quorum = node.rules().quorum;
        match step.clone() {
            Step::Proposal(block, parents) => {
                let after = parents[side(&block)].clone();
                if from == node.id || node.rules().processing_ms == 0.0 {
                    return self.accept(block, after, node);
                }
                self.offered.push_back((node.now_ms() + node.rules().processing_ms, block, after));
                node.set_timer(CHECK_TIMER, self.offered[0].0);
            }
            Step::Vote(block, after) => self.hear_vote(from, block, after, node),
            Step::Wish(view) => {
                if view > self.view && self.votes.add((view, 2, None), from, 1) > tolerated(node.rules().nodes as u64) {
                    self.ask_for(view, node);
                }
            }
            Step::NewView(view, highest) => {
                self.learn(&highest);
                if self.votes.add((view, 1, None), from, 1) == quorum {
                    self.prepare_proposal(view, node);
                }
            }
        }
    }

    fn expire(&mut self, slot: usize, node: &mut Node<Step>) {
        match slot {
            VIEW_TIMER => self.ask_for(self.view + 1, node),
            PROPOSAL_TIMER => self.propose(node),
            _ => {
                self.offered.pop_front().into_iter().for_each(|(_, block, after)| self.accept(block, after, node));
                self.offered.front().inspect(|next| node.set_timer(CHECK_TIMER, next.0));
            }
        }
    }
}
