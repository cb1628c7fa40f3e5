//! What the protocols that decide one height at a time share: early messages, catching up and checkpoints.

use std::fmt::Debug;

use super::leaders::Mandate;
use super::simulator::Variant;
use super::votes::Votes;
use super::{Block, Message, Node, Replica};

/// Where messages can go missing, those for heights further ahead are dropped, and the node asks for the chain.
const HORIZON: u32 = 64;
/// Castro and Liskov's checkpoint period.
const CHECKPOINT_EVERY: u32 = 128;

/// The timers that every instance has. It may use the remaining slot as it likes.
pub const VIEW_TIMER: usize = 0;
pub const PROPOSAL_TIMER: usize = 1;
pub const CHECK_TIMER: usize = 2;

/// The agreement on one height.
pub trait Instance: Default {
    type Step: Copy + Debug;

    fn begin(&mut self, round: &mut Round<Self>);

    fn receive(&mut self, from: usize, step: Self::Step, round: &mut Round<Self>);

    fn expire(&mut self, slot: usize, round: &mut Round<Self>);

    /// Whether a view has failed, and it has no proposal for the next.
    fn is_stuck(&self) -> bool;

    /// Whether it has sent all that the others may count on, so that it can be dropped once it has decided.
    fn is_spent(&self) -> bool;

    /// If this shows that its sender gave up on views, how many. It needs the block if one of those decided.
    fn views_given_up(step: &Self::Step) -> Option<u32>;

    /// See [`Message::vote`].
    fn vote(step: &mut Self::Step) -> Option<(u32, &mut Block)>;
}

pub enum Envelope<I: Instance> {
    Step(u32, I::Step),
    /// The sender is at this height, and has given up on so many views.
    Behind(u32, u32),
    /// The sender's latest block, its height and its views. It stands for all before it.
    Chain(u32, Block, u32),
    Checkpoint(u32),
}

impl<I: Instance> Clone for Envelope<I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<I: Instance> Copy for Envelope<I> {}

impl<I: Instance> Debug for Envelope<I> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Step(height, step) => write!(f, "{step:?} at height {height}"),
            Self::Behind(height, _) => write!(f, "asks for the chain from height {height}"),
            Self::Chain(height, block, _) => write!(f, "the chain up to {block:?} at height {height}"),
            Self::Checkpoint(height) => write!(f, "checkpoint at height {height}"),
        }
    }
}

impl<I: Instance> Message for Envelope<I> {
    fn vote(&mut self) -> Option<(u32, &mut Block)> {
        if let Self::Step(_, step) = self { I::vote(step) } else { None }
    }
}

/// A node at one height.
pub struct Round<'r, 's, 'a, 'p, I: Instance> {
    pub node: &'r mut Node<'s, 'a, 'p, Envelope<I>>,
    pub height: u32,
    /// When the block period lets this height's first view begin.
    pub ready_ms: f64,
    /// The block that it decided, and the view. From then on it has no timers, and only sends what it still owes.
    pub decided: Option<(Block, u32)>,
}

impl<I: Instance> Round<'_, '_, '_, '_, I> {
    pub fn broadcast(&mut self, step: I::Step) {
        self.node.broadcast(Envelope::Step(self.height, step), Some(self.height));
    }

    pub fn send(&mut self, to: usize, step: I::Step) {
        self.node.send(to, Envelope::Step(self.height, step), Some(self.height));
    }

    pub fn mandate(&mut self, view: u32) -> Option<Mandate> {
        self.node.mandate(self.height, view, self.height)
    }

    /// Starts the timer after which this node's proposal goes out, and returns the new block that it would hold.
    pub fn prepare_proposal(&mut self, view: u32) -> Option<Block> {
        let mandate = self.mandate(view).filter(|mandate| mandate.leader == self.node.id && self.decided.is_none())?;
        let due_ms = self.node.now_ms().max(self.ready_ms);
        if view == 0 {
            self.node.mark_due(self.height, due_ms);
        }
        if !self.node.is_silent() {
            self.node.set_timer(PROPOSAL_TIMER, due_ms + mandate.delay_ms + self.node.rules().processing_ms);
        }
        Some(self.node.build(view, &mandate, view == 0, due_ms + mandate.delay_ms))
    }

    /// Starts the timer after which a proposal counts as checked. Says whether it needs no time.
    pub fn check_proposal(&mut self, from: usize) -> bool {
        let at_once = from == self.node.id || self.node.rules().processing_ms == 0.0;
        if !at_once && self.decided.is_none() {
            self.node.set_timer(CHECK_TIMER, self.node.now_ms() + self.node.rules().processing_ms);
        }
        at_once || self.decided.is_some()
    }

    pub fn decide(&mut self, block: Block, view: u32) {
        self.decided.get_or_insert((block, view));
    }
}

#[derive(Default)]
pub struct Heights<I: Instance> {
    height: u32,
    ready_ms: f64,
    current: I,
    tip: Option<(Block, u32)>,
    /// Decided instances that still owe a vote, with their heights and blocks.
    lingering: Vec<(u32, I, (Block, u32))>,
    early: Vec<(usize, u32, Envelope<I>)>,
    /// By node: the views of this height that it has given up on. Empty until one has.
    given_up: Vec<u32>,
    /// The highest height that made this node ask for the chain.
    asked: u32,
    checkpoints: Votes,
}

impl<I: Instance> Heights<I> {
    /// Lets the current instance act, then goes on to as many heights as the messages in hand allow.
    #[inline]
    fn act(&mut self, node: &mut Node<Envelope<I>>, action: impl FnOnce(&mut I, &mut Round<I>)) {
        let mut round = Round { node, height: self.height, ready_ms: self.ready_ms, decided: None };
        action(&mut self.current, &mut round);
        if let Some((block, view)) = round.decided {
            let finished = std::mem::take(&mut self.current);
            self.lingering.extend((!finished.is_spent()).then_some((self.height, finished, (block, view))));
            self.advance(self.height, block, view + 1, node);
        }
    }

    fn advance(&mut self, height: u32, block: Block, views: u32, node: &mut Node<Envelope<I>>) {
        if node.commit(height, block, views) {
            node.world.leaders.end_round(Some(block.proposer.into()), views - 1);
        }
        (self.height, self.tip) = (height + 1, Some((block, views)));
        for (peer, _) in self.given_up.drain(..).enumerate().filter(|(_, given_up)| *given_up >= views) {
            node.send(peer, Envelope::Chain(height, block, views), None);
        }
        if node.rules().may_miss_messages {
            self.lingering.retain(|(old, ..)| old + HORIZON > height);
        }
        if node.rules().protocol == Variant::Pbft && self.height.is_multiple_of(CHECKPOINT_EVERY) {
            node.broadcast(Envelope::Checkpoint(self.height), None);
        }
        (0..super::simulator::SLOTS).for_each(|slot| node.stop_timer(slot));
        self.begin(
            super::simulator::period_start_ms(
                node.rules().consensus.protocol.waits_after_commit,
                block.timestamp_ms,
                node.now_ms(),
            ),
            node,
        );
    }

    fn begin(&mut self, since_ms: f64, node: &mut Node<Envelope<I>>) {
        if self.height < node.rules().rounds {
            self.ready_ms = node.now_ms().max(since_ms + node.rules().period_ms);
            self.act(node, I::begin);
            // Through the node's own queue, so that a long catch-up does not recurse.
            for (from, _, message) in self.early.extract_if(.., |(_, height, _)| *height <= self.height) {
                node.world.replay(from, message);
            }
        }
    }

    /// Sends the chain to a peer that cannot get on by itself, now or once this node has the block.
    fn help(&mut self, peer: usize, height: u32, given_up: u32, node: &mut Node<Envelope<I>>) {
        if peer == node.id || height > self.height {
            return;
        }
        if height == self.height {
            self.given_up.resize(node.rules().nodes, 0);
            self.given_up[peer] = self.given_up[peer].max(given_up);
            return;
        }
        let Some((tip, tip_views)) = self.tip else { return };
        let needs_chain = if height + 1 == self.height {
            given_up >= tip_views
        } else {
            let views = node.world.ledger.views_of(height).unwrap_or(node.rules().max_views);
            node.rules().may_miss_messages || given_up >= views
        };
        if needs_chain {
            node.send(peer, Envelope::Chain(self.height - 1, tip, tip_views), None);
        }
    }

    fn ask(&mut self, peer: usize, seen: u32, node: &mut Node<Envelope<I>>) {
        if node.rules().may_miss_messages && seen > self.asked {
            self.asked = seen;
            node.send(peer, Envelope::Behind(self.height, u32::MAX), None);
        }
    }
}

impl<I: Instance> Replica for Heights<I> {
    type Message = Envelope<I>;

    fn start(&mut self, node: &mut Node<Self::Message>) {
        self.begin(0.0, node);
    }

    #[inline]
    fn receive(&mut self, from: usize, message: &Self::Message, node: &mut Node<Self::Message>) {
        match *message {
            Envelope::Step(height, step) => {
                if let Some(given_up) = I::views_given_up(&step) {
                    self.help(from, height, given_up, node);
                }
                if height == self.height {
                    self.act(node, |instance, round| instance.receive(from, step, round));
                } else if height > self.height {
                    if height < self.height + HORIZON || !node.rules().may_miss_messages {
                        self.early.push((from, height, *message));
                    }
                    // A node that is only a little slow waits for its own quorum.
                    if self.current.is_stuck() || height >= self.height + HORIZON {
                        self.ask(from, height, node);
                    }
                } else if let Some(place) = self.lingering.iter().position(|(old, ..)| *old == height) {
                    let (_, instance, decided) = &mut self.lingering[place];
                    instance.receive(from, step, &mut Round { node, height, ready_ms: 0.0, decided: Some(*decided) });
                    if instance.is_spent() {
                        self.lingering.swap_remove(place);
                    }
                }
            }
            Envelope::Behind(height, given_up) => self.help(from, height, given_up, node),
            Envelope::Chain(height, block, views) if height >= self.height => {
                self.current = I::default();
                self.advance(height, block, views, node);
            }
            // A stable checkpoint ends the log before it, and a replica that is far short of it fetches the state.
            Envelope::Checkpoint(height) if self.checkpoints.add((height, 0, None), from, 1) == node.rules().quorum => {
                self.checkpoints.forget_before(height);
                if height > self.height + 1 {
                    self.ask(from, height, node);
                }
            }
            _ => {}
        }
    }

    fn expire(&mut self, slot: usize, node: &mut Node<Self::Message>) {
        self.act(node, |instance, round| instance.expire(slot, round));
    }
}
