//! Messages on their way.

use hustings_simd::SimdLevel;

use super::queue::{Event, Queue, Serials, Source};
use super::wave::Wave;
use crate::costs::Ticket;
use crate::message::Message;
use crate::receiving::{Checked, Entry};

/// Stands for the time of arrival at a node that has had a relayed message already.
const SEEN: f64 = -1.0;

/// What an envelope holds.
pub enum Content {
    /// A message for a replica.
    Message { from: usize, message: Message },
    /// A request for the chain, and when the answer will reach the node that asked.
    ChainRequest { asker: usize, answer_arrives_ms: f64 },
    /// Under literal delivery: copies of the vote in this row of this tally.
    Vote { tally: usize, row: usize },
    /// A vote that is counted as it arrives, in each of these ways.
    QueuedVote { from: usize, message: Message, entries: Vec<Entry> },
    /// Something that waits for its node's processor.
    Checked { checked: Checked, ticket: Ticket },
}

#[derive(Default)]
struct Envelope {
    /// It is lent out while a copy is delivered.
    content: Option<Box<Content>>,
    /// Copies of votes are the simulator's own events, and take no lot. So all else has the same lots under both kinds
    /// of delivery.
    serial: Option<u64>,
    /// The copies of a broadcast. It is over from the start for a single copy.
    wave: Wave,
    /// If it is relayed, the wave has no order. It holds the time of the first copy that is on its way to each node.
    is_relayed: bool,
}

impl Envelope {
    fn next_relayed_event(&self, index: usize) -> Event {
        // As bits, a negative time comes after infinity.
        let times_ms = &self.wave.times_ms;
        let first =
            times_ms.iter().map(|time_ms| time_ms.to_bits()).min().filter(|bits| *bits < f64::INFINITY.to_bits());
        match times_ms.iter().position(|time_ms| Some(time_ms.to_bits()) == first) {
            Some(node) => Event::at_node(times_ms[node], node, self.serial.unwrap_or(0), Source::Envelope, index),
            None => Event::NEVER,
        }
    }

    #[inline]
    fn next_event(&self, index: usize) -> Event {
        match (self.wave.head(), self.serial) {
            (None, _) => Event::NEVER,
            (Some((_, time_ms)), None) => Event::internal(time_ms, Source::Envelope, index),
            (Some((node, time_ms)), Some(serial)) => Event::at_node(time_ms, node, serial, Source::Envelope, index),
        }
    }
}

/// One copy, as it arrives. It must be handed back.
pub struct Arrival {
    pub node: usize,
    pub content: Box<Content>,
    pub is_relayed: bool,
    index: usize,
    is_last: bool,
}

/// Envelopes are used again, so that a message needs no allocation.
pub struct Post {
    envelopes: Vec<Envelope>,
    free: Vec<usize>,
    serials: Serials,
    level: SimdLevel,
}

impl Post {
    pub fn new(level: SimdLevel) -> Self {
        Self { envelopes: Vec::new(), free: Vec::new(), serials: Serials(0), level }
    }

    /// Between trials, when nothing is on its way.
    pub fn reset(&mut self, seed: u64) {
        self.serials = Serials(seed);
        self.free.clear();
        self.free.extend(0..self.envelopes.len());
    }

    #[inline]
    fn fill(&mut self, content: Content) -> usize {
        let index = self.free.pop().unwrap_or_else(|| {
            self.envelopes.push(Envelope::default());
            self.envelopes.len() - 1
        });
        let envelope = &mut self.envelopes[index];
        envelope.is_relayed = false;
        envelope.serial = (!matches!(content, Content::Vote { .. })).then(|| self.serials.next());
        match &mut envelope.content {
            Some(held) => **held = content,
            None => envelope.content = Some(Box::new(content)),
        }
        index
    }

    /// Sends one copy, which arrives at this time if that is finite.
    #[inline]
    pub fn send(&mut self, content: Content, to: usize, arrival_ms: f64, queue: &mut Queue) {
        if arrival_ms == f64::INFINITY {
            return;
        }
        let index = self.fill(content);
        let envelope = &mut self.envelopes[index];
        envelope.wave.end();
        queue.push(Event::at_node(arrival_ms, to, envelope.serial.unwrap_or(0), Source::Envelope, index));
    }

    /// Sends a copy to each of the first `count` places whose time of arrival is finite.
    pub fn broadcast(&mut self, content: Content, arrivals_ms: &[f64], count: usize, queue: &mut Queue) {
        let index = self.fill(content);
        let envelope = &mut self.envelopes[index];
        envelope.wave.times_ms.clear();
        envelope.wave.times_ms.extend_from_slice(arrivals_ms);
        envelope.wave.sort(count, self.level);
        match envelope.next_event(index) {
            Event::NEVER => self.free.push(index),
            event => queue.push(event),
        }
    }

    /// Sends a message that each node passes on. Only the first copy to reach a node is an event, as in Dijkstra's search.
    pub fn broadcast_relayed(&mut self, content: Content, author: usize, arrivals_ms: &[f64], queue: &mut Queue) {
        let index = self.fill(content);
        let envelope = &mut self.envelopes[index];
        envelope.is_relayed = true;
        envelope.wave.end();
        envelope.wave.times_ms.clear();
        envelope.wave.times_ms.extend_from_slice(arrivals_ms);
        envelope.wave.times_ms[author] = SEEN;
        self.queue_relayed(index, queue);
    }

    /// The node has passed the message on, and its copies arrive at these times.
    pub fn merge_relayed(&mut self, arrival: &Arrival, arrivals_ms: &[f64]) {
        for (first_ms, &arrival_ms) in self.envelopes[arrival.index].wave.times_ms.iter_mut().zip(arrivals_ms) {
            *first_ms = if arrival_ms < *first_ms { arrival_ms } else { *first_ms };
        }
    }

    fn queue_relayed(&mut self, index: usize, queue: &mut Queue) {
        match self.envelopes[index].next_relayed_event(index) {
            Event::NEVER => self.free.push(index),
            event => queue.push(event),
        }
    }

    /// Takes the queue's first event, which is an envelope's.
    #[inline(always)]
    pub fn deliver(&mut self, queue: &mut Queue) -> Option<Arrival> {
        let event = queue.first();
        let envelope = &mut self.envelopes[event.index()];
        let node = envelope.wave.head().map_or(event.node(), |(node, _)| node);
        envelope.wave.advance();
        let next = envelope.next_event(event.index());
        queue.replace_first(next);
        Some(Arrival {
            node,
            content: envelope.content.take()?,
            is_relayed: envelope.is_relayed,
            index: event.index(),
            is_last: next == Event::NEVER,
        })
    }

    #[inline]
    pub fn hand_back(&mut self, arrival: Arrival, queue: &mut Queue) {
        self.envelopes[arrival.index].content = Some(arrival.content);
        if arrival.is_relayed {
            self.envelopes[arrival.index].wave.times_ms[arrival.node] = SEEN;
            self.queue_relayed(arrival.index, queue);
        } else if arrival.is_last {
            self.free.push(arrival.index);
        }
    }
}
