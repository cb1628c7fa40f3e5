//! How messages and votes leave a node, and what Byzantine nodes make of them.
//!
//! A silent node's proposals go nowhere. An equivocator makes two blocks in place of one. Each half of the honest nodes
//! is shown one of them, in its proposal and in all equivocators' votes.

use hustings_model::{Network, Role};

use crate::block::Block;
use crate::events::Content;
use crate::leaders::ViewId;
use crate::message::{Count, Kind, Message};
use crate::quorums::{Topic, Vote};
use crate::world::World;

/// Where views are numbered through the whole chain, votes count until a proposal is this many views ahead.
const OPEN_VIEWS: u32 = 8;

/// Who is shown which twin. The halves move on by one node with each height and view.
pub struct Halves {
    honest: Vec<usize>,
}

impl Halves {
    pub fn new(network: &Network) -> Self {
        Self { honest: network.with_role(Role::Honest).collect() }
    }

    fn shown_the_first(&self, message: &Message) -> impl Iterator<Item = usize> {
        let count = self.honest.len();
        let start = count - (message.height + message.view) as usize % count.max(1);
        self.honest.iter().copied().cycle().skip(start).take(count / 2)
    }
}

impl World<'_, '_> {
    #[inline]
    pub(crate) fn is_equivocator(&self, node: usize) -> bool {
        self.settings.scenario.faults.attack.equivocate && self.network.roles[node] == Role::Byzantine
    }

    #[inline]
    pub(crate) fn is_silent(&self, node: usize) -> bool {
        self.settings.scenario.faults.attack.silent && self.network.roles[node] == Role::Byzantine
    }

    /// The same message about the first twin, if this node lies about its block.
    #[inline]
    fn lie(&self, from: usize, message: &Message) -> Option<Message> {
        let block = message.block.as_ref()?;
        let first = block.first_twin().filter(|_| block.view() == message.view && self.is_equivocator(from))?;
        Some(Message { block: Some(first.clone()), ..message.clone() })
    }

    #[inline]
    pub(crate) fn topic_of(&self, message: &Message, kind: Kind) -> Topic {
        let is_pipelined = self.settings.consensus.protocol.is_pipelined;
        Topic {
            subject: message.block.as_ref().map_or(0, Block::id),
            kind,
            position: if is_pipelined { message.view } else { message.height },
            view: message.view,
            ballot: 0,
            recipient: None,
        }
    }

    #[inline(always)]
    fn count_sent(&mut self, from: usize, message: &Message, copies: usize) {
        if message.is_counted && self.transport.can_send(from, self.now_ms) {
            self.monitor.count_messages(message.height, copies as u64);
        }
    }

    /// When one message arrives.
    #[inline(always)]
    fn draw_arrival(&mut self, from: usize, to: usize, message: &Message) -> f64 {
        self.count_sent(from, message, 1);
        self.transport.arrival_ms(from, to, self.now_ms)
    }

    #[inline]
    fn trace_copy(&mut self, from: usize, to: usize, message: &Message, arrival_ms: f64) {
        if let Some(tracer) = &mut self.tracer {
            tracer.add(message, [from, to], self.now_ms, arrival_ms);
        }
    }

    /// Fills `arrivals_ms` with when a message reaches each node.
    #[inline]
    pub(crate) fn draw_arrivals(&mut self, from: usize, message: &Message) {
        self.draw_untraced(from, message);
        if self.tracer.is_some() {
            for to in (0..self.settings.nodes).filter(|to| *to != from) {
                self.trace_copy(from, to, message, self.arrivals_ms[to]);
            }
        }
    }

    #[inline]
    fn draw_untraced(&mut self, from: usize, message: &Message) {
        self.count_sent(from, message, self.settings.nodes - 1);
        self.transport.arrivals_ms(from, self.now_ms, &mut self.arrivals_ms);
    }

    /// Calls `deliver` for each twin, with `arrivals_ms` set for the nodes that are shown it.
    fn equivocate(
        &mut self,
        from: usize,
        [first, second]: [&Message; 2],
        mut deliver: impl FnMut(&mut Self, &Message),
    ) {
        self.draw_untraced(from, second);
        let mut first_arrivals_ms = vec![f64::INFINITY; self.arrivals_ms.len()];
        for node in self.halves.shown_the_first(second) {
            std::mem::swap(&mut first_arrivals_ms[node], &mut self.arrivals_ms[node]);
        }
        if self.tracer.is_some() {
            for to in (0..self.settings.nodes).filter(|to| *to != from) {
                let shown = if self.halves.shown_the_first(second).any(|node| node == to) { first } else { second };
                self.trace_copy(from, to, shown, first_arrivals_ms[to].min(self.arrivals_ms[to]));
            }
        }
        deliver(self, second);
        self.arrivals_ms = first_arrivals_ms;
        deliver(self, first);
    }

    #[inline]
    pub(crate) fn send(&mut self, from: usize, to: usize, message: Message) {
        if to == from {
            return self.own_messages.push_back(message);
        }
        let arrival_ms = self.draw_arrival(from, to, &message);
        self.send_at(from, to, message, arrival_ms);
    }

    #[inline]
    pub(crate) fn send_unheeded(&mut self, from: usize, to: usize, message: &Message) {
        if to != from {
            let arrival_ms = self.draw_arrival(from, to, message);
            self.trace_copy(from, to, message, arrival_ms);
        }
    }

    #[inline]
    pub(crate) fn send_at(&mut self, from: usize, to: usize, message: Message, arrival_ms: f64) {
        self.trace_copy(from, to, &message, arrival_ms);
        if arrival_ms < f64::INFINITY {
            self.post.send(Content::Message { from, message }, to, arrival_ms, &mut self.queue);
        }
    }

    pub(crate) fn broadcast(&mut self, from: usize, message: Message) {
        self.draw_arrivals(from, &message);
        self.post_to_others(from, &message);
        self.own_messages.push_back(message);
    }

    fn post_to_others(&mut self, from: usize, message: &Message) {
        self.arrivals_ms[from] = f64::INFINITY;
        let content = Content::Message { from, message: message.clone() };
        self.post.broadcast(content, &self.arrivals_ms, self.settings.nodes, &mut self.queue);
    }

    pub(crate) fn propose(&mut self, from: usize, message: Message) {
        if self.is_silent(from) {
            return;
        }
        if self.settings.consensus.protocol.is_pipelined && self.transport.can_send(from, self.now_ms) {
            self.note_proposal(ViewId::new(&self.settings, message.height, message.view));
            self.tallies.close_before(message.view.saturating_sub(OPEN_VIEWS));
        }
        match self.lie(from, &message) {
            Some(first) => {
                self.equivocate(from, [&first, &message], |world, shown| world.post_to_others(from, shown));
                self.own_messages.push_back(message);
            }
            None => self.broadcast(from, message),
        }
    }

    pub(crate) fn vote(&mut self, from: usize, message: &Message, counts: &[Count]) {
        let weight = self.monitor.weight_of(from);
        let count_all = |world: &mut Self, shown: &Message| {
            for count in counts {
                world.count_vote(from, shown, world.topic_of(shown, count.kind), *count, weight);
            }
        };
        match self.lie(from, message) {
            Some(first) => self.equivocate(from, [&first, message], count_all),
            None => {
                self.draw_arrivals(from, message);
                count_all(self, message);
            }
        }
    }

    /// Counts the vote whose arrivals were drawn last.
    #[inline]
    pub(crate) fn count_vote(&mut self, voter: usize, message: &Message, topic: Topic, count: Count, weight: u64) {
        let vote = Vote { topic, count, message, voter, weight, arrivals_ms: &self.arrivals_ms, now_ms: self.now_ms };
        self.tallies.add(&vote, &mut self.queue, &mut self.post);
    }

    /// An equivocator's vote is good for both twins.
    #[inline]
    pub(crate) fn vote_to(&mut self, from: usize, to: usize, message: &Message) {
        let mut arrival_ms = self.now_ms;
        if to != from {
            arrival_ms = self.draw_arrival(from, to, message);
            self.trace_copy(from, to, message, arrival_ms);
        }
        self.count_at(from, to, message, arrival_ms);
        if let Some(first) = self.lie(from, message) {
            self.count_at(from, to, &first, arrival_ms);
        }
    }

    #[inline(always)]
    fn count_at(&mut self, voter: usize, to: usize, message: &Message, arrival_ms: f64) {
        let vote = Vote {
            topic: Topic { recipient: Some(to as u16), ..self.topic_of(message, message.kind) },
            count: Count::new(message.kind, self.settings.quorum),
            message,
            voter,
            weight: self.monitor.weight_of(voter),
            arrivals_ms: &[arrival_ms],
            now_ms: self.now_ms,
        };
        self.tallies.add(&vote, &mut self.queue, &mut self.post);
    }
}
