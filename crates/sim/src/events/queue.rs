//! The queue of arrivals.
//!
//! Events of one moment come in a fixed order. The simulator's own bookkeeping is first. The rest go node by node, and
//! those for one node by lot, so that no sender is favoured. A lot depends only on what was sent, and not on when its
//! event was queued. So both kinds of delivery hand replicas the same events in the same order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hustings_model::limits::PROTOCOL_NODES;

const INDEX_BITS: u32 = 25;
const SOURCE_BITS: u32 = 2;
const LOT_BITS: u32 = 26;
const NODE_BITS: u32 = 10;
const LOT_SHIFT: u32 = INDEX_BITS + SOURCE_BITS;
const NODE_SHIFT: u32 = LOT_SHIFT + LOT_BITS;
/// Set in an event that a replica may see.
const FOR_REPLICA: u64 = 1 << (NODE_SHIFT + NODE_BITS);
const _: () = assert!(PROTOCOL_NODES <= 1 << NODE_BITS);

/// Where an event comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// An envelope in the post arrives.
    Envelope,
    /// A tally expects a quorum at a node.
    Forecast,
    /// A tally has reached the end of its forecast.
    Horizon,
    /// A tally has counted a quorum at a node, copy by copy.
    Counted,
}

/// An event, packed so that the earlier is the lower number: its time, node, lot, source, and place among that source's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event(u128);

impl Event {
    /// Stands for no event.
    pub const NEVER: Self = Self((f64::INFINITY.to_bits() as u128) << 64);

    /// One that a replica may see. `serial` is that of the message or the tally.
    #[inline]
    pub fn at_node(time_ms: f64, node: usize, serial: u64, source: Source, index: usize) -> Self {
        let mixed = (serial ^ node as u64).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let lot = (mixed ^ (mixed >> 32)).wrapping_mul(0x94d0_49bb_1331_11eb) >> (64 - LOT_BITS);
        let order = FOR_REPLICA | (node as u64) << NODE_SHIFT | lot << LOT_SHIFT;
        Self(Self::internal(time_ms, source, index).0 | u128::from(order))
    }

    /// One of the simulator's own.
    #[inline]
    pub fn internal(time_ms: f64, source: Source, index: usize) -> Self {
        debug_assert!(time_ms.is_sign_positive() && index < 1 << INDEX_BITS);
        Self(u128::from(time_ms.to_bits()) << 64 | (source as u128) << INDEX_BITS | index as u128)
    }

    #[inline]
    pub fn time_ms(self) -> f64 {
        f64::from_bits((self.0 >> 64) as u64)
    }

    #[inline]
    pub fn node(self) -> usize {
        self.field(NODE_SHIFT, NODE_BITS)
    }

    #[inline]
    pub fn source(self) -> Source {
        [Source::Envelope, Source::Forecast, Source::Horizon, Source::Counted][self.field(INDEX_BITS, SOURCE_BITS)]
    }

    #[inline]
    pub fn index(self) -> usize {
        self.field(0, INDEX_BITS)
    }

    #[inline]
    fn field(self, shift: u32, bits: u32) -> usize {
        (self.0 as u64 >> shift & ((1 << bits) - 1)) as usize
    }
}

/// The earliest event is kept outside the heap, since the next one mostly comes from the same source.
pub struct Queue {
    first: Event,
    rest: BinaryHeap<Reverse<Event>>,
}

impl Default for Queue {
    fn default() -> Self {
        Self { first: Event::NEVER, rest: BinaryHeap::new() }
    }
}

impl Queue {
    #[inline]
    pub fn first(&self) -> Event {
        self.first
    }

    #[inline]
    pub fn push(&mut self, event: Event) {
        let later = event.max(self.first);
        self.first = event.min(self.first);
        if later != Event::NEVER {
            self.rest.push(Reverse(later));
        }
    }

    /// Takes the first event out, and puts this one in unless it is [`Event::NEVER`].
    #[inline]
    pub fn replace_first(&mut self, event: Event) {
        if event == Event::NEVER {
            self.first = self.rest.pop().map_or(event, |next| next.0);
            return;
        }
        self.first = event;
        if let Some(mut next) = self.rest.peek_mut()
            && next.0 < event
        {
            self.first = std::mem::replace(&mut next.0, event);
        }
    }
}

/// Numbers that look random, for whatever needs a lot.
#[derive(Debug, Clone, Copy, Default)]
pub struct Serials(pub u64);

impl Serials {
    #[inline]
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three messages reach two nodes at one moment. Each of the 6 × 6 pairs of orders should be as likely.
    #[test]
    fn simultaneous_messages_come_in_an_order_that_is_fair_and_each_nodes_own() {
        const DRAWS: usize = 360_000;
        let mut serials = Serials(1);
        let mut seen = std::collections::BTreeMap::new();
        for _ in 0..DRAWS {
            let sent = [serials.next(), serials.next(), serials.next()];
            let order_at = |node: usize| {
                let mut order = [0, 1, 2];
                order.sort_by_key(|index| Event::at_node(5.0, node, sent[*index], Source::Envelope, *index));
                order
            };
            *seen.entry([order_at(2), order_at(3)]).or_insert(0.0f64) += 1.0;
        }
        let expected = DRAWS as f64 / 36.0;
        assert_eq!(seen.len(), 36);
        assert!(seen.values().all(|count| (count - expected).abs() < 4.0 * expected.sqrt()), "{seen:?}");
    }
}
