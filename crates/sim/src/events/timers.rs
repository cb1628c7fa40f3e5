//! The nodes' timers.
//!
//! Most are put off or stopped long before they would run out. That only changes a deadline. The timer's entry stays in
//! the heap, and is queued again if it comes up too early.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::queue::Serials;

/// The timers that a replica may have. Two more serve its elections.
pub const REPLICA_TIMERS: usize = 4;
const PER_NODE: usize = REPLICA_TIMERS + 2;
/// An entry holds a time, a lot that orders equal times, and the timer's place in these last bits.
const PLACE_MASK: u64 = (1 << 16) - 1;

#[derive(Clone, Copy)]
struct Timer {
    deadline_ms: f64,
    /// The earliest entry that it has in the heap.
    queued_ms: f64,
}

const STOPPED: Timer = Timer { deadline_ms: f64::INFINITY, queued_ms: f64::INFINITY };

pub struct Timers {
    timers: Vec<Timer>,
    heap: BinaryHeap<Reverse<u128>>,
    lots: Serials,
    /// No timer runs out before this.
    next_ms: f64,
    is_frozen: bool,
}

/// A timer that has run out.
pub struct Expired {
    pub node: usize,
    pub timer: usize,
}

impl Timers {
    pub fn new(nodes: usize) -> Self {
        let timers = vec![STOPPED; nodes * PER_NODE];
        Self { timers, heap: BinaryHeap::new(), lots: Serials(0), next_ms: f64::INFINITY, is_frozen: false }
    }

    /// With none running.
    pub fn reset(&mut self, seed: u64) {
        self.freeze();
        self.timers.fill(STOPPED);
        self.lots = Serials(seed);
        self.is_frozen = false;
    }

    /// No timer runs out from now on.
    pub fn freeze(&mut self) {
        self.heap.clear();
        self.next_ms = f64::INFINITY;
        self.is_frozen = true;
    }

    pub fn is_frozen(&self) -> bool {
        self.is_frozen
    }

    #[inline]
    pub fn next_ms(&self) -> f64 {
        self.next_ms
    }

    #[inline]
    pub fn set(&mut self, node: usize, timer: usize, deadline_ms: f64) {
        let place = node * PER_NODE + timer;
        let timer = &mut self.timers[place];
        timer.deadline_ms = deadline_ms;
        if deadline_ms < timer.queued_ms {
            self.queue(place, deadline_ms);
        }
    }

    #[inline]
    pub fn stop(&mut self, node: usize, timer: usize) {
        self.timers[node * PER_NODE + timer].deadline_ms = f64::INFINITY;
    }

    /// Stops all of the replica's timers, and those of its election.
    #[inline]
    pub fn stop_all(&mut self, node: usize) {
        for timer in &mut self.timers[node * PER_NODE..][..PER_NODE] {
            timer.deadline_ms = f64::INFINITY;
        }
    }

    fn queue(&mut self, place: usize, time_ms: f64) {
        if self.is_frozen {
            return;
        }
        self.timers[place].queued_ms = time_ms;
        self.next_ms = self.next_ms.min(time_ms);
        let serial = self.lots.next();
        let mixed = (serial ^ (serial >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let lot = (mixed ^ (mixed >> 29)).wrapping_mul(0x94d0_49bb_1331_11eb) & !PLACE_MASK;
        self.heap.push(Reverse(u128::from(time_ms.to_bits()) << 64 | u128::from(lot | place as u64)));
    }

    /// Takes the earliest entry. Nothing if its timer was stopped or put off.
    pub fn pop(&mut self) -> Option<Expired> {
        let Reverse(entry) = self.heap.pop()?;
        let time_ms = self.next_ms;
        self.next_ms = self.heap.peek().map_or(f64::INFINITY, |next| f64::from_bits((next.0 >> 64) as u64));
        let place = (entry as u64 & PLACE_MASK) as usize;
        let Timer { deadline_ms, queued_ms } = self.timers[place];
        if queued_ms != time_ms {
            return None;
        }
        self.timers[place] = STOPPED;
        let expired = Expired { node: place / PER_NODE, timer: place % PER_NODE };
        if deadline_ms > time_ms {
            self.set(expired.node, expired.timer, deadline_ms);
            return None;
        }
        Some(expired)
    }
}
