//! What the protocols that decide one height at a time share: early messages, late votes and catching up.

use hustings_sim::{Block, Certificate, Kind, Message, Node, Replica, Settings};

use crate::round::{Height, PROPOSAL_TIMER, Round, TIMERS};

/// A node keeps what it has for so many heights before its own. Where messages can go missing, it keeps as many after it.
const HEIGHTS_KEPT: u32 = 64;

/// The agreement on one height.
pub trait Instance {
    fn new(settings: &Settings) -> Self;

    /// Forgets any earlier height, and starts this one.
    fn begin(&mut self, round: &mut Round);

    /// The node starts again in the middle of this height.
    fn restart(&mut self, round: &mut Round);

    fn on_message(&mut self, from: usize, message: &Message, round: &mut Round);

    fn on_quorum(&mut self, quorum: &Message, round: &mut Round);

    fn on_timer(&mut self, timer: usize, round: &mut Round);

    fn on_leader(&mut self, round: &mut Round);

    /// Whether this news of a later height makes it ask for the chain. A node that is only slow waits for its own quorum.
    fn is_left_behind(&self, later: &Message) -> bool;

    /// Whether it has sent all that the others may count on, so that it can be dropped once it has decided.
    fn is_spent(&self) -> bool;
}

/// A message from some node, or a quorum.
#[derive(Clone, Copy)]
enum Origin {
    Node(usize),
    Quorum,
}

struct Agreement<I> {
    height: Height,
    instance: I,
}

impl<I: Instance> Agreement<I> {
    fn new(settings: &Settings) -> Self {
        Self { height: Height::default(), instance: I::new(settings) }
    }

    #[inline]
    fn take(&mut self, origin: Origin, message: &Message, node: &mut Node) {
        let round = &mut Round { node, height: &mut self.height };
        match origin {
            Origin::Node(from) => self.instance.on_message(from, message, round),
            Origin::Quorum => self.instance.on_quorum(message, round),
        }
    }
}

/// A replica that runs one instance after another.
pub struct Heights<I> {
    current: Agreement<I>,
    /// Decided instances that still owe a vote, oldest first.
    lingering: Vec<Agreement<I>>,
    /// What came for later heights, in order of arrival.
    early: Vec<(Origin, Message)>,
    /// The highest height that made this node ask for the chain.
    asked: u32,
}

impl<I: Instance> Heights<I> {
    #[inline]
    fn act(&mut self, node: &mut Node, action: impl FnOnce(&mut I, &mut Round)) {
        let Agreement { height, instance } = &mut self.current;
        action(instance, &mut Round { node, height });
        self.go_on(node);
    }

    #[inline]
    fn take(&mut self, origin: Origin, message: &Message, node: &mut Node) {
        let number = self.current.height.number;
        if number == node.settings().rounds || message.height < number {
            self.take_late(origin, message, node);
        } else if message.height > number {
            self.take_early(origin, message, node);
        } else {
            self.current.take(origin, message, node);
            self.go_on(node);
        }
    }

    fn take_late(&mut self, origin: Origin, message: &Message, node: &mut Node) {
        let Some(place) = self.lingering.iter().rposition(|old| old.height.number == message.height) else { return };
        self.lingering[place].take(origin, message, node);
        if self.lingering[place].instance.is_spent() {
            self.lingering.remove(place);
        }
    }

    fn take_early(&mut self, origin: Origin, message: &Message, node: &mut Node) {
        let may_miss_messages = node.settings().may_miss_messages;
        let is_far_ahead = may_miss_messages && message.height >= self.current.height.number + HEIGHTS_KEPT;
        if !is_far_ahead {
            self.early.push((origin, message.clone()));
        }
        let is_left_behind = is_far_ahead || (may_miss_messages && self.current.instance.is_left_behind(message));
        if is_left_behind && message.height > self.asked {
            self.asked = message.height;
            node.ask_for_chain(u32::MAX);
        }
    }

    /// If the current height is decided, goes on to as many more as the messages in hand allow.
    #[inline]
    fn go_on(&mut self, node: &mut Node) {
        while let Some(decision) = self.current.height.decision.take() {
            node.view_succeeded();
            if !self.current.instance.is_spent() {
                self.linger(decision.clone(), node.settings());
            }
            self.advance(decision, node);
        }
    }

    fn linger(&mut self, decision: Certificate, settings: &Settings) {
        let mut finished = std::mem::replace(&mut self.current, Agreement::new(settings));
        finished.height.decision = Some(decision);
        self.lingering.retain(|old| old.height.number + HEIGHTS_KEPT > finished.height.number);
        self.lingering.push(finished);
    }

    /// Commits the block and starts the next height, which may be decided at once by what came early.
    #[inline]
    fn advance(&mut self, Certificate { view, block }: Certificate, node: &mut Node) {
        node.commit(&block, view);
        node.stop_timers();
        self.begin(Some(block), node);
        let number = self.current.height.number;
        while let Some(place) = self.early.iter().position(|(_, message)| message.height <= number) {
            let (origin, message) = self.early.remove(place);
            if message.height == number && number < node.settings().rounds {
                self.current.take(origin, &message, node);
            }
        }
    }

    #[inline]
    fn begin(&mut self, parent: Option<Block>, node: &mut Node) {
        let Settings { consensus, rounds, .. } = *node.settings();
        let started_ms = node.now_ms();
        let period_starts_ms = match &parent {
            Some(parent) if !consensus.waits_after_commit() => parent.timestamp_ms(),
            _ => started_ms,
        };
        let ready_ms = started_ms.max(node.period_ends_ms(parent.as_ref(), period_starts_ms));
        let idle_ms = ready_ms - started_ms.max(period_starts_ms + consensus.block_period_ms);
        let number = Block::height_after(parent.as_ref());
        let Agreement { height, instance } = &mut self.current;
        *height = Height { number, parent, started_ms, ready_ms, idle_ms, pending: None, decision: None };
        if number < rounds {
            instance.begin(&mut Round { node, height });
        }
    }
}

impl<I: Instance> Replica for Heights<I> {
    const TIMERS: &[&str] = TIMERS;

    fn new(settings: &Settings) -> Self {
        Self { current: Agreement::new(settings), lingering: Vec::new(), early: Vec::new(), asked: 0 }
    }

    fn start(&mut self, node: &mut Node) {
        self.begin(None, node);
    }

    fn restart(&mut self, node: &mut Node) {
        self.lingering.clear();
        self.early.clear();
        let height = &mut self.current.height;
        if height.number < node.settings().rounds {
            height.started_ms = node.now_ms();
            height.ready_ms = height.ready_ms.max(height.started_ms);
            node.ask_for_chain(u32::MAX);
            self.act(node, I::restart);
        }
    }

    #[inline]
    fn on_message(&mut self, from: usize, message: &Message, node: &mut Node) {
        if message.kind != Kind::CHAIN {
            self.take(Origin::Node(from), message, node);
        } else if let Some(block) = message.block.clone().filter(|_| message.height >= self.current.height.number) {
            self.advance(Certificate { view: message.view, block }, node);
            self.go_on(node);
        }
    }

    #[inline]
    fn on_quorum(&mut self, quorum: &Message, node: &mut Node) {
        self.take(Origin::Quorum, quorum, node);
    }

    fn on_timer(&mut self, timer: usize, node: &mut Node) {
        if timer == PROPOSAL_TIMER {
            self.act(node, |_, round| round.on_proposal_timer());
        } else {
            self.act(node, |instance, round| instance.on_timer(timer, round));
        }
    }

    fn on_leader(&mut self, node: &mut Node) {
        self.act(node, I::on_leader);
    }
}
