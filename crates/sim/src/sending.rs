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
use crate::receiving::{Checked, Entry};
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

    /// Calls `deliver` for each twin, with `arrivals_ms` set for the nodes that are shown it.
    fn equivocate(
        &mut self,
        from: usize,
        [first, second]: [&Message; 2],
        mut deliver: impl FnMut(&mut Self, &Message),
    ) {
        let sent_ms = self.draw_untraced(from, second);
        let mut first_arrivals_ms = vec![f64::INFINITY; self.arrivals_ms.len()];
        for node in self.halves.shown_the_first(second) {
            std::mem::swap(&mut first_arrivals_ms[node], &mut self.arrivals_ms[node]);
        }
        if let Some(tracer) = &mut self.tracer {
            for to in (0..self.settings.nodes).filter(|to| *to != from) {
                let shown = if self.halves.shown_the_first(second).any(|node| node == to) { first } else { second };
                tracer.add(shown, [from, to], sent_ms, first_arrivals_ms[to].min(self.arrivals_ms[to]));
            }
        }
        deliver(self, second);
        self.arrivals_ms = first_arrivals_ms;
        deliver(self, first);
    }

    #[inline]
    pub(crate) fn send(&mut self, from: usize, to: usize, message: Message) {
        if to == from {
            return self.send_to_itself(from, message);
        }
        let arrival_ms = self.draw_arrival(from, to, &message);
        self.post.send(Content::Message { from, message }, to, arrival_ms, &mut self.queue);
    }

    /// It takes that at once, unless its processor has other work first.
    #[inline]
    fn send_to_itself(&mut self, node: usize, message: Message) {
        if self.has_processors {
            self.hand_on(node, Checked::Message { from: node, message });
        } else {
            self.own_messages.push_back(message);
        }
    }

    /// Where nodes have processors, even this one must be checked.
    #[inline]
    pub(crate) fn send_unheeded(&mut self, from: usize, to: usize, message: &Message) {
        if to == from {
            return;
        }
        let arrival_ms = self.draw_arrival(from, to, message);
        if self.has_queues {
            self.post.send(
                Content::QueuedVote { from, message: message.clone(), entries: Vec::new() },
                to,
                arrival_ms,
                &mut self.queue,
            );
        }
    }

    pub(crate) fn broadcast(&mut self, from: usize, message: Message) {
        self.draw_arrivals(from, &message);
        self.post_to_others(from, Content::Message { from, message: message.clone() });
        self.send_to_itself(from, message);
    }

    fn post_to_others(&mut self, from: usize, content: Content) {
        self.arrivals_ms[from] = f64::INFINITY;
        if self.tariff.costs.relay {
            self.post.broadcast_relayed(content, from, &self.arrivals_ms, &mut self.queue);
        } else {
            self.post.broadcast(content, &self.arrivals_ms, self.settings.nodes, &mut self.queue);
        }
    }

    pub(crate) fn propose(&mut self, from: usize, mut message: Message) {
        if self.is_silent(from) {
            return;
        }
        message.size.has_transactions = true;
        if self.settings.consensus.protocol.is_pipelined && self.transport.can_send(from, self.now_ms) {
            self.note_proposal(ViewId::new(&self.settings, message.height, message.view));
            self.tallies.close_before(message.view.saturating_sub(OPEN_VIEWS));
        }
        let Some(first) = self.lie(from, &message) else { return self.broadcast(from, message) };
        self.equivocate(from, [&first, &message], |world, shown| {
            world.post_to_others(from, Content::Message { from, message: shown.clone() });
        });
        self.send_to_itself(from, message);
    }

    #[inline]
    pub(crate) fn vote(&mut self, from: usize, message: &Message, counts: &[Count]) {
        let weight = self.monitor.weight_of(from);
        let cast = |world: &mut Self, shown: &Message| {
            let topic = world.topic_of(shown, shown.kind);
            let entry = |count: &Count| Entry { topic: Topic { kind: count.kind, ..topic }, count: *count, weight };
            world.cast(from, shown, counts.iter().map(entry));
        };
        match self.lie(from, message) {
            Some(first) => self.equivocate(from, [&first, message], cast),
            None => {
                self.draw_arrivals(from, message);
                cast(self, message);
            }
        }
    }

    /// Has the vote whose arrivals were drawn last counted in each of these ways.
    #[inline(always)]
    pub(crate) fn cast(&mut self, voter: usize, message: &Message, entries: impl Iterator<Item = Entry>) {
        if self.has_queues {
            return self.post_vote(voter, message, entries.collect());
        }
        for Entry { topic, count, weight } in entries {
            let vote =
                Vote { topic, count, message, voter, weight, arrivals_ms: &self.arrivals_ms, now_ms: self.now_ms };
            self.tallies.add(&vote, &mut self.queue, &mut self.post);
        }
    }

    /// Its own copy joins the back of its queue, and needs no check.
    #[inline(never)]
    fn post_vote(&mut self, voter: usize, message: &Message, entries: Vec<Entry>) {
        if self.arrivals_ms[voter] < f64::INFINITY {
            let counted_ms = self.processors.queue(voter, self.now_ms, 0.0);
            self.count_on_arrival(voter, voter, message, &entries, counted_ms);
        }
        self.post_to_others(voter, Content::QueuedVote { from: voter, message: message.clone(), entries });
    }

    /// An equivocator's vote is good for both twins.
    #[inline]
    pub(crate) fn vote_to(&mut self, from: usize, to: usize, message: &Message) {
        let arrival_ms = if to == from { self.sign(from, message) } else { self.draw_arrival(from, to, message) };
        self.count_at(from, to, message, arrival_ms);
        if let Some(first) = self.lie(from, message) {
            self.count_at(from, to, &first, arrival_ms);
        }
    }

    #[inline(always)]
    fn count_at(&mut self, voter: usize, to: usize, message: &Message, arrival_ms: f64) {
        let topic = Topic { recipient: Some(to as u16), ..self.topic_of(message, message.kind) };
        let count = Count::new(message.kind, self.settings.quorum);
        let weight = self.monitor.weight_of(voter);
        if self.has_queues {
            return self.post_vote_to(voter, to, message, Entry { topic, count, weight }, arrival_ms);
        }
        let vote = Vote { topic, count, message, voter, weight, arrivals_ms: &[arrival_ms], now_ms: self.now_ms };
        self.tallies.add(&vote, &mut self.queue, &mut self.post);
    }

    #[inline(never)]
    fn post_vote_to(&mut self, voter: usize, to: usize, message: &Message, entry: Entry, arrival_ms: f64) {
        if to == voter {
            let counted_ms = self.processors.queue(voter, self.now_ms, 0.0);
            return self.count_on_arrival(voter, voter, message, &[entry], counted_ms);
        }
        let vote = Content::QueuedVote { from: voter, message: message.clone(), entries: vec![entry] };
        self.post.send(vote, to, arrival_ms, &mut self.queue);
    }
}
