//! Aptos's leader reputation: weights from recent proposals, votes and failures.
//!
//! A block records its proposer, the nodes that did not vote for it, and the proposers that failed just before it. Once
//! it is old enough for all nodes to have it, it *counts*, until it leaves a sliding window. A node's weight comes from
//! the blocks that count: lowest if it failed too often, highest if it proposed or voted, and in between otherwise.

use std::collections::VecDeque;
use std::ops::Range;

/// A block records at most this many of the failed proposers before it.
pub const FAILURES_PER_BLOCK: usize = 10;

/// The weights, and the windows from which they come.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// The weight of a node that proposed or voted lately.
    pub active: u64,
    /// The weight of a node that did neither.
    pub inactive: u64,
    /// The weight of a node that failed too often.
    pub failed: u64,
    /// Too often is more than this share of its turns, in percent.
    pub failure_percent: u32,
    /// The blocks over which proposals and failures count.
    pub proposer_window: usize,
    /// The blocks over which votes count.
    pub voter_window: usize,
    /// A block counts only once this many turns have followed it.
    pub lag: u64,
}

impl Settings {
    /// The defaults in Aptos's source, for so many nodes.
    pub const fn aptos(nodes: usize) -> Self {
        Self {
            active: 1000,
            inactive: 10,
            failed: 1,
            failure_percent: 10,
            proposer_window: 10 * nodes,
            voter_window: nodes,
            lag: 40,
        }
    }
}

/// What a block records. The nodes that failed or were absent wait in queues, in the order of the blocks.
#[derive(Debug, Clone, Copy)]
struct Entry {
    turn: u64,
    proposer: u32,
    failures: u32,
    absences: u32,
}

/// What the blocks that count say of one node.
#[derive(Debug, Clone, Default)]
struct Record {
    successes: u32,
    failures: u32,
    /// The latest unbroken run of blocks for which it did not vote, numbered as they came to count.
    absent: Range<u64>,
}

/// The history of one chain.
#[derive(Debug, Clone)]
pub struct Reputation {
    settings: Settings,
    /// By node.
    records: Vec<Record>,
    /// The `in_window` blocks that count, then those still too recent.
    blocks: VecDeque<Entry>,
    in_window: usize,
    /// The blocks that have ever counted, and the turns so far.
    counted: u64,
    turns: u64,
    /// The failed proposers of the blocks that count, and of those after them.
    counted_failures: VecDeque<u32>,
    waiting_failures: VecDeque<u32>,
    /// How many of the latter came after the latest block.
    new_failures: usize,
    waiting_absences: VecDeque<u32>,
}

impl Reputation {
    /// With no history yet.
    pub fn new(settings: Settings, nodes: usize) -> Self {
        Self {
            settings,
            records: vec![Record::default(); nodes],
            blocks: VecDeque::new(),
            in_window: 0,
            counted: 0,
            turns: 0,
            counted_failures: VecDeque::new(),
            waiting_failures: VecDeque::new(),
            new_failures: 0,
            waiting_absences: VecDeque::new(),
        }
    }

    /// Marks a node that never votes, which saves naming it with every block.
    pub fn never_votes(&mut self, node: usize) {
        self.records[node].absent = 0..u64::MAX;
    }

    /// The node's weight, before it is multiplied by its stake.
    #[inline]
    pub fn weight(&self, node: usize) -> u64 {
        let Record { successes, failures, ref absent } = self.records[node];
        let window_start = self.counted.saturating_sub(self.settings.voter_window as u64);
        let voted = absent.start > window_start || absent.end < self.counted;
        if 100 * failures > self.settings.failure_percent * (successes + failures) {
            self.settings.failed
        } else if successes > 0 || voted {
            self.settings.active
        } else {
            self.settings.inactive
        }
    }

    /// Whether any block counts yet. Until one does, every node is inactive.
    pub fn has_history(&self) -> bool {
        self.counted > 0
    }

    /// A turn went to a node that made no block.
    pub fn fail(&mut self, node: usize) {
        if self.new_failures == FAILURES_PER_BLOCK {
            self.waiting_failures.remove(self.waiting_failures.len() - FAILURES_PER_BLOCK);
            self.new_failures -= 1;
        }
        self.waiting_failures.push_back(node as u32);
        self.new_failures += 1;
        self.end_turn();
    }

    /// A turn gave a block, for which all voted but the `absent`.
    #[inline]
    pub fn commit(&mut self, proposer: usize, absent: impl IntoIterator<Item = usize>) {
        let mut absences = 0;
        for node in absent {
            self.waiting_absences.push_back(node as u32);
            absences += 1;
        }
        let failures = std::mem::take(&mut self.new_failures) as u32;
        self.blocks.push_back(Entry { turn: self.turns, proposer: proposer as u32, failures, absences });
        self.end_turn();
    }

    #[inline]
    fn end_turn(&mut self) {
        self.turns += 1;
        let Some(&block) = self.blocks.get(self.in_window) else { return };
        if block.turn + self.settings.lag > self.turns {
            return;
        }
        self.count(block);
        if self.in_window < self.settings.proposer_window {
            self.in_window += 1;
        } else {
            self.forget_oldest();
        }
    }

    #[inline]
    fn count(&mut self, block: Entry) {
        self.records[block.proposer as usize].successes += 1;
        for node in (0..block.failures).filter_map(|_| self.waiting_failures.pop_front()) {
            self.records[node as usize].failures += 1;
            self.counted_failures.push_back(node);
        }
        for node in (0..block.absences).filter_map(|_| self.waiting_absences.pop_front()) {
            let absent = &mut self.records[node as usize].absent;
            if absent.end < self.counted {
                absent.start = self.counted;
            }
            absent.end = absent.end.max(self.counted + 1);
        }
        self.counted += 1;
    }

    #[inline]
    fn forget_oldest(&mut self) {
        let Some(oldest) = self.blocks.pop_front() else { return };
        self.records[oldest.proposer as usize].successes -= 1;
        for node in (0..oldest.failures).filter_map(|_| self.counted_failures.pop_front()) {
            self.records[node as usize].failures -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Proposer, voters and failed proposers.
    type History = [(usize, [usize; 2], &'static [usize])];

    /// Figures from `test_proposer_and_voter_heuristic` in aptos-core at 00ca844.
    #[test]
    fn weights_match_aptos() {
        let weights = |history: &History| {
            let settings = Settings {
                active: 100,
                inactive: 10,
                failed: 1,
                failure_percent: 49,
                proposer_window: 5,
                voter_window: 2,
                lag: 0,
            };
            let mut reputation = Reputation::new(settings, 4);
            for (proposer, voters, failed) in history {
                failed.iter().for_each(|node| reputation.fail(*node));
                reputation.commit(*proposer, (0..4).filter(|node| !voters.contains(node)));
            }
            [0, 1, 2, 3].map(|node| reputation.weight(node))
        };
        let history: &History = &[
            (0, [1, 2], &[3]),
            (0, [1, 2], &[]),
            (1, [0, 2], &[2]),
            (2, [0, 1], &[]),
            (3, [0, 1], &[1]),
            (3, [0, 1], &[1]),
        ];
        assert_eq!(weights(&history[..4]), [100, 100, 1, 1]);
        assert_eq!(weights(history), [100, 1, 1, 100]);
        assert_eq!(weights(&[(3, [0, 1], &[0])]), [1, 100, 10, 100]);
    }

    #[test]
    fn a_block_counts_forty_ballots_later() {
        let mut reputation = Reputation::new(Settings::aptos(2), 2);
        (0..39).for_each(|_| reputation.commit(0, []));
        assert_eq!(reputation.weight(1), 10);
        reputation.commit(0, []);
        assert_eq!(reputation.weight(1), 1000);
    }
}
