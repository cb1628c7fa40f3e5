//! Chains without finality, as Clique's.
//!
//! A block counts once it is too deep to be undone. It is then taken as committed when a majority first had it in their
//! chains.

use super::{Decision, Monitor};
use crate::block::Block;

impl Monitor<'_> {
    /// A minority can make at most ⌊n/2⌋ blocks in a row, of weight 2 at most, so no rival chain undoes more than this.
    fn depth(&self) -> u32 {
        self.settings.nodes as u32 + 8
    }

    /// A node leaves one head for another.
    #[inline]
    pub fn adopt(&mut self, old_head: Option<&Block>, new_head: &Block, now_ms: f64) {
        if new_head.follows(old_head) {
            return self.gain(new_head, now_ms);
        }
        let mut old = old_head.cloned();
        let mut new = Some(new_head.clone());
        let mut gained = Vec::new();
        while old != new {
            if Block::height_after(old.as_ref()) > Block::height_after(new.as_ref()) {
                old = old.and_then(|lost| {
                    lost.adoption().holders.update(|holders| holders.saturating_sub(1));
                    lost.parent()
                });
            } else {
                gained.extend(new.clone());
                new = new.and_then(|block| block.parent());
            }
        }
        for block in gained.iter().rev() {
            self.gain(block, now_ms);
        }
    }

    #[inline]
    fn gain(&mut self, block: &Block, now_ms: f64) {
        let adoption = block.adoption();
        adoption.holders.update(|holders| holders + 1);
        if adoption.holders.get() == self.settings.quorum {
            adoption.majority_ms.update(|majority_ms| majority_ms.min(now_ms));
            self.majority_head = Some(block.clone());
            // Blocks are settled many at a time, since that takes a walk down the chain.
            let settleable = (block.height() + 1).saturating_sub(self.depth());
            if settleable >= self.settings.rounds.min(self.sums.blocks + self.depth()) {
                self.settle(self.depth());
            }
        }
    }

    /// Counts the blocks that have at least this many after them in the majority's chain.
    pub(super) fn settle(&mut self, depth: u32) {
        let settled = self.sums.blocks;
        let chain = std::iter::successors(self.majority_head.clone(), Block::parent);
        let deep: Vec<_> = chain.take_while(|block| block.height() >= settled).skip(depth as usize).collect();
        for block in deep.into_iter().rev().take((self.settings.rounds - settled) as usize) {
            self.mark_due(block.height(), block.adoption().due_ms.get());
            let time_ms = block.adoption().majority_ms.get().max(self.last_commit_ms);
            self.close_with(&Decision { view: block.view(), block }, time_ms);
        }
    }

    /// Whether more blocks would change nothing: the trial is over, or this one is far beyond any that a majority has.
    pub fn needs_no_more_after(&self, block: &Block) -> bool {
        self.is_complete() || block.height() > self.sums.blocks + 5 * self.depth()
    }
}
