//! Blocks that a node is checking, where another may arrive before the last is done.

use std::collections::VecDeque;

use hustings_sim::{Message, Node};

/// Each takes `processing_ms`.
#[derive(Default)]
pub struct Checks(VecDeque<Check>);

pub struct Check {
    pub from: usize,
    pub message: Message,
    ends_ms: f64,
}

impl Checks {
    /// Says whether the message needs no check. If it does, this timer runs out when that is done.
    #[inline]
    pub fn passes_at_once(&mut self, from: usize, message: &Message, timer: usize, node: &mut Node) -> bool {
        if node.processing_ms() == 0.0 || from == node.id() {
            return true;
        }
        self.begin(Check { from, message: message.clone(), ends_ms: node.process() }, timer, node);
        false
    }

    #[inline(never)]
    fn begin(&mut self, check: Check, timer: usize, node: &mut Node) {
        self.0.push_back(check);
        node.set_timer(timer, self.0[0].ends_ms);
    }

    /// The timer has run out, so the oldest is done.
    pub fn finish(&mut self, timer: usize, node: &mut Node) -> Option<Check> {
        let done = self.0.pop_front();
        if let Some(next) = self.0.front() {
            node.set_timer(timer, next.ends_ms);
        }
        done
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
