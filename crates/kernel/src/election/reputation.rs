//! Aptos's leader reputation in every lane at once. [`hustings_leaders::reputation`] describes it, for one chain.
//!
//! Each lane has made its own number of blocks in its own number of turns, so each has its own place in a ring of blocks.
//! A block *counts* once it is old enough, and until it leaves the window. Failed turns are rare, and are kept lane by lane.
//!
//! A node is *silent* after a block if it voted for none in the window that ends there. That is known when the block is
//! made, and is kept as one bit until the block counts.

use std::collections::VecDeque;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_leaders::reputation::{FAILURES_PER_BLOCK, Settings};
use hustings_model::limits;
use hustings_simd::lanes::{Ints, LANES, Mask, NOBODY, count, each_lane, ints};
use hustings_simd::table::{add_at, gather};

/// The weight of an active node, which none exceeds.
pub const FULL_WEIGHT: i32 = Settings::aptos(0).active as i32;
/// The turns after which a block counts.
const LAG: i32 = Settings::aptos(0).lag as i32;

/// More blocks than a pipelined protocol begins after a trial's last.
const PAST_THE_END: usize = 8;

/// A block is one number. From the lowest bits up: its proposer, the failures before it, and the turn at which it counts.
const PROPOSER_BITS: u32 = 17;
const FAILURE_BITS: u32 = 4;
const TURN_SHIFT: u32 = PROPOSER_BITS + FAILURE_BITS;
const _: () = assert!(limits::NODES <= 1 << PROPOSER_BITS && FAILURES_PER_BLOCK < 1 << FAILURE_BITS && LAG < 64);

/// The failed proposers of one lane, oldest first.
#[derive(Clone, Default)]
struct Failures {
    /// Those of the blocks that count.
    counted: VecDeque<usize>,
    /// Those of later blocks, and then those since the latest block.
    waiting: VecDeque<usize>,
}

/// A bit for each of the latest 64 blocks. The lowest of `recent` is the latest block's.
#[derive(Clone, Copy)]
struct History<S: Simd> {
    recent: Ints<S>,
    older: Ints<S>,
}

pub struct Reputations<S: Simd> {
    settings: Settings,
    is_crashed: Vec<bool>,
    /// By node: its turns that gave a block and those that failed, in the blocks that count.
    successes: Vec<Ints<S>>,
    failures: Vec<Ints<S>>,
    /// By node: the blocks in a row for which it has not voted, and the two halves of its [`History`] of silence.
    votes_missed: Vec<Ints<S>>,
    recent_silence: Vec<Ints<S>>,
    older_silence: Vec<Ints<S>>,
    /// The ring. Its length is a power of two.
    blocks: Vec<Ints<S>>,
    failed: Vec<Failures>,
    /// The turns so far, the blocks made, those that have come to count, and the failures since the latest block.
    turns: Ints<S>,
    made: Ints<S>,
    counted: Ints<S>,
    new_failures: Ints<S>,
    /// The blocks whose votes are recorded, and the one bit of a history that stands for the latest block that counts.
    voted_on: Ints<S>,
    counting_bit: History<S>,
}

impl<S: Simd> Reputations<S> {
    /// For trials of so many rounds. `rows` is [`NOBODY`] for each node that is crashed.
    pub fn new(simd: S, rows: &[i32], rounds: u32) -> Self {
        let settings = Settings::aptos(rows.len());
        let zero = ints(simd, 0);
        let by_node = vec![zero; rows.len()];
        let blocks_held = (settings.proposer_window + LAG as usize + 1).min(rounds as usize + PAST_THE_END);
        Self {
            settings,
            is_crashed: rows.iter().map(|row| *row == NOBODY).collect(),
            successes: by_node.clone(),
            failures: by_node.clone(),
            votes_missed: by_node.clone(),
            recent_silence: by_node.clone(),
            older_silence: by_node,
            blocks: vec![zero; (blocks_held + 1).next_power_of_two()],
            failed: vec![Failures::default(); LANES],
            turns: zero,
            made: zero,
            counted: zero,
            new_failures: zero,
            voted_on: zero,
            counting_bit: History { recent: zero, older: zero },
        }
    }

    /// Begins sixteen new trials.
    #[inline(always)]
    pub fn start(&mut self, simd: S) {
        let zero = ints(simd, 0);
        for (node, is_crashed) in self.is_crashed.iter().enumerate() {
            self.successes[node] = zero;
            self.failures[node] = zero;
            self.votes_missed[node] = zero;
            self.recent_silence[node] = ints(simd, if *is_crashed { !0 } else { 0 });
            self.older_silence[node] = self.recent_silence[node];
        }
        for failed in &mut self.failed {
            failed.counted.clear();
            failed.waiting.clear();
        }
        self.turns = zero;
        self.made = zero;
        self.counted = zero;
        self.new_failures = zero;
        self.voted_on = zero;
        self.find_counting_bit();
    }

    /// One node's weight. Until a block counts all nodes have the same, which is then given as the full one.
    #[inline(always)]
    pub fn weight_of(&self, node: usize) -> Ints<S> {
        let silence = History { recent: self.recent_silence[node], older: self.older_silence[node] };
        self.weight(self.successes[node], self.failures[node], silence)
    }

    /// The same for each lane's own node.
    #[inline(always)]
    pub fn weight_of_each(&self, nodes: Ints<S>) -> Ints<S> {
        let silence =
            History { recent: gather(&self.recent_silence, nodes), older: gather(&self.older_silence, nodes) };
        self.weight(gather(&self.successes, nodes), gather(&self.failures, nodes), silence)
    }

    #[inline(always)]
    fn weight(&self, successes: Ints<S>, failures: Ints<S>, silence: History<S>) -> Ints<S> {
        let simd = successes.simd;
        let Settings { inactive, failed, failure_percent, .. } = self.settings;
        let has_voted =
            ((silence.recent & self.counting_bit.recent) | (silence.older & self.counting_bit.older)).simd_eq(0);
        let fails_often = (failures * 100).simd_gt((successes + failures) * failure_percent as i32);
        let weight = (has_voted | successes.simd_gt(0)).select(ints(simd, FULL_WEIGHT), ints(simd, inactive as i32));
        fails_often.select(ints(simd, failed as i32), weight)
    }

    /// In `lanes`, a turn went to the picked node. In `succeeded` it gave a block, and in the rest it failed.
    #[simd]
    pub fn end_turn(&mut self, pick: Ints<S>, lanes: Mask<S>, succeeded: Mask<S>) {
        let simd = pick.simd;
        let has_failed = lanes & !succeeded;
        for lane in each_lane(has_failed) {
            let waiting = &mut self.failed[lane].waiting;
            if self.new_failures[lane] == FAILURES_PER_BLOCK as i32 {
                waiting.remove(waiting.len() - FAILURES_PER_BLOCK);
            }
            waiting.push_back(pick[lane] as usize);
        }
        // A lane that made no block writes in a free place, and does not move on.
        let block = pick | (self.new_failures << PROPOSER_BITS) | ((self.turns + LAG) << TURN_SHIFT);
        let last_place = self.blocks.len() - 1;
        for lane in 0..LANES {
            self.blocks[self.made[lane] as usize & last_place][lane] = block[lane];
        }
        count(&mut self.made, succeeded);
        count(&mut self.new_failures, has_failed);
        self.new_failures = succeeded.select(ints(simd, 0), self.new_failures.min(FAILURES_PER_BLOCK as i32));
        count(&mut self.turns, lanes);
        self.count_next_block(lanes);
    }

    /// In those of the lanes where the oldest waiting block is now old enough, it counts, and one may leave the window.
    #[inline(always)]
    fn count_next_block(&mut self, lanes: Mask<S>) {
        let simd = lanes.token();
        let block = self.block_at(self.counted);
        // A block keeps only the low 11 bits of its turn, which is enough since it waits for fewer than 64.
        let is_its_turn = (block >> TURN_SHIFT).simd_eq((self.turns << TURN_SHIFT) >> TURN_SHIFT);
        let counts = lanes & self.counted.simd_lt(self.made) & is_its_turn;
        add_at(&mut self.successes, proposer_of(block), -counts.to_vector());
        for lane in each_lane(counts & failures_of(block).simd_gt(0)) {
            let Failures { counted, waiting } = &mut self.failed[lane];
            for node in (0..failures_of(block)[lane]).filter_map(|_| waiting.pop_front()) {
                self.failures[node][lane] += 1;
                counted.push_back(node);
            }
        }
        let leaving = self.counted - self.settings.proposer_window as i32;
        let leaves = counts & leaving.simd_ge(0);
        if leaves.any_true() {
            let block = self.block_at(leaving);
            add_at(&mut self.successes, proposer_of(block), leaves.to_vector());
            for lane in each_lane(leaves & failures_of(block).simd_gt(0)) {
                let counted = &mut self.failed[lane].counted;
                for node in (0..failures_of(block)[lane]).filter_map(|_| counted.pop_front()) {
                    self.failures[node][lane] -= 1;
                }
            }
        }
        self.counted += counts.select(ints(simd, 1), ints(simd, 0));
        self.find_counting_bit();
    }

    #[inline(always)]
    fn block_at(&self, number: Ints<S>) -> Ints<S> {
        let last_place = self.blocks.len() - 1;
        let mut block = number;
        for lane in 0..LANES {
            block[lane] = self.blocks[number[lane] as usize & last_place][lane];
        }
        block
    }

    /// These lanes made a block in this round, and the `live` nodes voted for it unless they were `down`.
    ///
    /// Without outages this need not be called, since no node's silence ever changes.
    #[simd]
    pub fn record_votes(&mut self, lanes: Mask<S>, live: &[usize], down: &[Ints<S>]) {
        count(&mut self.voted_on, lanes);
        let window = self.voted_on.min(self.settings.voter_window as i32);
        let made_a_block = lanes.to_vector();
        for (node, down) in live.iter().zip(down) {
            // Where a block was made, the count rises by one if the node was down, and otherwise becomes 0.
            let missed = (self.votes_missed[*node] - made_a_block) & (*down | !made_a_block);
            self.votes_missed[*node] = missed;
            // Adding a history to itself moves its bits up, and subtracting −1 sets the lowest.
            let recent = self.recent_silence[*node];
            let older = self.older_silence[*node];
            self.older_silence[*node] = older + (made_a_block & (older - (recent >> 31)));
            self.recent_silence[*node] = recent + (made_a_block & (recent - missed.simd_ge(window).to_vector()));
        }
        self.find_counting_bit();
    }

    #[inline(always)]
    fn find_counting_bit(&mut self) {
        let simd = self.counted.simd;
        let zero = ints(simd, 0);
        let age = (self.voted_on - self.counted).max(0);
        let bit = self.counted.simd_gt(0).select(ints(simd, 1) << (age & 31), zero);
        self.counting_bit =
            History { recent: age.simd_lt(32).select(bit, zero), older: age.simd_lt(32).select(zero, bit) };
    }
}

#[inline(always)]
fn proposer_of<S: Simd>(block: Ints<S>) -> Ints<S> {
    block & ((1 << PROPOSER_BITS) - 1)
}

#[inline(always)]
fn failures_of<S: Simd>(block: Ints<S>) -> Ints<S> {
    (block >> PROPOSER_BITS) & ((1 << FAILURE_BITS) - 1)
}

#[cfg(test)]
mod tests {
    use hustings_leaders::reputation::Reputation;
    use hustings_model::ScenarioId;
    use hustings_model::engine::Streams;
    use hustings_simd::random::Rng;
    use hustings_simd::{SimdLevel, dispatch};

    use super::*;

    /// Node 0 is crashed. The others go down and come up at random, and a round stalls after `max_turns`.
    fn follow_one_chain_in_each_lane<S: Simd>(simd: S, nodes: usize, max_turns: usize) {
        let rounds = 1200;
        let live: Vec<_> = (1..nodes).collect();
        let mut rng = Rng::new(simd, Streams::new(1, ScenarioId(nodes as u64)), 0);
        let mut found = Reputations::new(simd, &(-1..nodes as i32 - 1).collect::<Vec<_>>(), rounds);
        found.start(simd);
        let mut chains = vec![Reputation::new(Settings::aptos(nodes), nodes); LANES];
        let mut down = vec![ints(simd, -1); nodes];
        for _ in 0..rounds {
            for down in &mut down[1..] {
                *down ^= rng.below(ints(simd, 3 * nodes as i32)).simd_eq(0).to_vector();
            }
            let mut is_open = Mask::splat(simd, true);
            for _ in 0..max_turns {
                let pick = rng.below(ints(simd, nodes as i32));
                for (lane, chain) in chains.iter().enumerate() {
                    let expected =
                        |node: usize| if chain.has_history() { chain.weight(node) as i32 } else { FULL_WEIGHT };
                    assert!((0..nodes).all(|node| found.weight_of(node)[lane] == expected(node)), "{nodes} nodes");
                    assert_eq!(found.weight_of_each(pick)[lane], expected(pick[lane] as usize));
                }
                let succeeded = is_open & gather(&down, pick).simd_eq(0);
                found.end_turn(pick, is_open, succeeded);
                for lane in each_lane(is_open) {
                    if succeeded.test(lane) {
                        chains[lane].commit(pick[lane] as usize, (0..nodes).filter(|node| down[*node][lane] != 0));
                    } else {
                        chains[lane].fail(pick[lane] as usize);
                    }
                }
                is_open &= !succeeded;
            }
            found.record_votes(!is_open, &live, &down[1..]);
        }
    }

    #[test]
    fn weights_are_those_of_the_arithmetic_for_one_chain() {
        for (nodes, max_turns) in [(2, 3), (3, 14), (5, 1), (23, 4)] {
            dispatch!(SimdLevel::default(), simd => follow_one_chain_in_each_lane(simd, nodes, max_turns));
        }
    }
}
