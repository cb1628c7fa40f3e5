//! Each node's uplink, on which its messages leave one after another.

use std::collections::VecDeque;

use hustings_model::PerNode;

use super::LONGEST_QUEUE;

/// When the copies of one message leave their sender.
#[derive(Debug, Clone, Copy)]
pub struct Departure {
    /// When it is signed and ready.
    pub ready_ms: f64,
    /// When the first copy starts to leave. Infinity if the message is dropped.
    pub starts_ms: f64,
    /// How long each copy takes.
    pub copy_ms: f64,
}

impl Departure {
    /// All copies at this time.
    #[inline]
    pub fn at(time_ms: f64) -> Self {
        Self { ready_ms: time_ms, starts_ms: time_ms, copy_ms: 0.0 }
    }

    /// When so many copies have left.
    #[inline]
    pub fn ends_ms(self, copies: usize) -> f64 {
        self.starts_ms + self.copy_ms * copies as f64
    }
}

struct Uplink {
    ms_per_byte: f64,
    /// When each of the messages that it holds has left.
    ends_ms: VecDeque<f64>,
}

pub struct Uplinks(Vec<Uplink>);

impl Uplinks {
    pub fn new(bandwidth_mbps: &PerNode<f64>, nodes: usize) -> Self {
        let uplink = |node| Uplink { ms_per_byte: 8.0 / (1000.0 * bandwidth_mbps.of(node)), ends_ms: VecDeque::new() };
        Self((0..nodes).map(uplink).collect())
    }

    /// The node starts again with nothing to wait for.
    pub fn clear(&mut self, node: usize) {
        self.0[node].ends_ms.clear();
    }

    /// Queues so many copies of a message that is ready at this time.
    #[inline]
    pub fn send(&mut self, node: usize, ready_ms: f64, bytes: u64, copies: usize) -> Departure {
        let Uplink { ms_per_byte, ends_ms } = &mut self.0[node];
        while ends_ms.front().is_some_and(|end_ms| *end_ms <= ready_ms) {
            ends_ms.pop_front();
        }
        let copy_ms = bytes as f64 * *ms_per_byte;
        if ends_ms.len() >= LONGEST_QUEUE {
            return Departure { ready_ms, starts_ms: f64::INFINITY, copy_ms };
        }
        let starts_ms = ends_ms.back().copied().unwrap_or(ready_ms);
        ends_ms.push_back(starts_ms + copy_ms * copies as f64);
        Departure { ready_ms, starts_ms, copy_ms }
    }
}
