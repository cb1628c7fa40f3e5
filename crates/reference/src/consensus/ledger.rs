//! The onlooker's record of what was committed, by whom and when. It checks that honest nodes never disagree.

use std::collections::VecDeque;
use std::fmt;

use hustings_model::engine::Reporter;
use hustings_model::trace::{Event, EventKind};
use hustings_model::{ChainSums, Network, Role};

use super::simulator::Rules;
use crate::counts::Counts;

/// Heights stay on record this long after their commit, for the nodes that commit them late.
const MEMORY: usize = 256;

/// A block, as far as consensus cares.
#[derive(Clone, Copy, Default)]
pub struct Block {
    pub proposer: u16,
    /// The view in which it was first proposed.
    pub view: u32,
    /// Which it is of the two that an equivocator made.
    pub twin: Option<bool>,
    pub timestamp_ms: f64,
    /// Of the election that chose its proposer.
    pub timeout_ms: f64,
    pub ballots: f64,
}

impl PartialEq for Block {
    fn eq(&self, other: &Self) -> bool {
        (self.proposer, self.view, self.twin) == (other.proposer, other.view, other.twin)
    }
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}{}", self.proposer, self.view, self.twin.map_or("", |twin| if twin { "b" } else { "a" }))
    }
}

#[derive(Clone, Default)]
struct Height {
    /// The first block that any node committed, and the views that it took.
    first: Option<(Block, u32)>,
    honest: Option<Block>,
    violated: bool,
    /// Of the nodes that have committed.
    weight: u64,
    due_ms: Option<f64>,
    messages: u64,
}

pub struct Ledger {
    rounds: u32,
    quorum: u64,
    waits_after_commit: bool,
    period_ms: f64,
    /// The heights from `oldest` on.
    heights: VecDeque<Height>,
    oldest: u32,
    /// By node: the heights that it has committed.
    pub reached: Vec<u32>,
    last_commit_ms: f64,
    period_start_ms: f64,
    counts: Counts,
    pub chain: ChainSums,
    /// Blocks that the watcher has yet to hear of.
    news: Vec<Event>,
}

impl Ledger {
    pub fn new(rules: &Rules) -> Self {
        let Rules { nodes, rounds, quorum, period_ms, .. } = *rules;
        let (reached, counts) = (vec![0; nodes], Counts::new(nodes));
        Self {
            rounds,
            quorum,
            waits_after_commit: rules.consensus.protocol.waits_after_commit,
            period_ms,
            heights: VecDeque::new(),
            oldest: 0,
            reached,
            last_commit_ms: 0.0,
            period_start_ms: 0.0,
            counts,
            chain: ChainSums::default(),
            news: Vec::new(),
        }
    }

    fn height(&mut self, height: u32) -> Option<&mut Height> {
        let place = height.checked_sub(self.oldest).filter(|_| height < self.rounds)? as usize;
        if place >= self.heights.len() {
            self.heights.resize(place + 1, Height::default());
        }
        self.heights.get_mut(place)
    }

    /// The views that a height took, while it is on record.
    pub fn views_of(&self, height: u32) -> Option<u32> {
        let place = height.checked_sub(self.oldest)?;
        let (_, views) = self.heights.get(place as usize)?.first?;
        Some(views)
    }

    pub fn is_complete(&self) -> bool {
        self.chain.blocks == self.rounds
    }

    /// Messages count once their height has a block.
    pub fn count_messages(&mut self, height: u32, count: u64) {
        if height < self.chain.blocks {
            self.chain.messages += count;
        } else if let Some(record) = self.height(height) {
            record.messages += count;
        }
    }

    pub fn mark_due(&mut self, height: u32, now_ms: f64) {
        self.height(height).map(|record| record.due_ms.get_or_insert(now_ms));
    }

    /// The node has this block at this height, and so all before it. Says whether it is the first to.
    pub fn commit(
        &mut self,
        (node, weight): (usize, u64),
        network: &Network,
        (height, block, views): (u32, Block, u32),
        now_ms: f64,
    ) -> bool {
        let mut is_first = false;
        if let Some(record) = self.height(height) {
            is_first = record.first.is_none();
            record.first.get_or_insert((block, views));
            let disagrees = network.roles[node] == Role::Honest && *record.honest.get_or_insert(block) != block;
            self.chain.safety_violations += u32::from(disagrees && !std::mem::replace(&mut record.violated, true));
        }
        for passed in self.reached[node].max(self.chain.blocks)..=height {
            self.height(passed).into_iter().for_each(|record| record.weight += weight);
        }
        self.reached[node] = self.reached[node].max(height + 1);
        let quorum = self.quorum;
        while let Some((block, views)) =
            self.height(self.chain.blocks).filter(|record| record.weight >= quorum).and_then(|record| record.first)
        {
            self.close(block, views, now_ms);
        }
        is_first
    }

    /// Enters the next block, which a quorum has by this time.
    pub fn close(&mut self, block: Block, views: u32, time_ms: f64) {
        let round = self.chain.blocks;
        let (due_ms, messages) = self.height(round).map_or((None, 0), |record| (record.due_ms, record.messages));
        // A proposer that is down has no moment of its own.
        let due_ms = due_ms.unwrap_or(self.last_commit_ms.max(self.period_start_ms + self.period_ms));
        let (leader, commit_ms, block_ms) =
            (block.proposer.into(), (time_ms - due_ms).max(0.0), time_ms - self.last_commit_ms);
        self.counts.add(leader, block.timeout_ms, block.ballots);
        self.chain.add(commit_ms, block_ms, views);
        self.chain.messages += messages;
        (self.last_commit_ms, self.period_start_ms) =
            (time_ms, super::simulator::period_start_ms(self.waits_after_commit, block.timestamp_ms, time_ms));
        self.news.push(Event {
            round,
            ballots: views,
            kind: EventKind::Committed { leader, commit_ms, block_ms },
            time_ms: Some(time_ms),
            ..Event::default()
        });
        if (self.chain.blocks - self.oldest) as usize > MEMORY {
            self.heights.pop_front();
            self.oldest += 1;
        }
    }

    /// Tells the watcher of new blocks, and returns how many there were.
    #[inline]
    pub fn report(&mut self, reporter: &mut Reporter) -> u64 {
        if self.news.is_empty() {
            return 0;
        }
        let count = self.news.len() as u64;
        for event in self.news.drain(..) {
            if let EventKind::Committed { commit_ms, block_ms, .. } = event.kind {
                reporter.watcher.time_blocks(hustings_model::Metric::CommitMs, &[commit_ms]);
                reporter.watcher.time_blocks(hustings_model::Metric::BlockMs, &[block_ms]);
            }
            reporter.watcher.observe(event);
        }
        count
    }

    pub fn push_to(mut self, block: &mut hustings_model::TrialResults, reporter: &mut Reporter) {
        self.report(reporter);
        if !self.is_complete() {
            reporter.watcher.observe(Event { round: self.chain.blocks, kind: EventKind::Stalled, ..Event::default() });
        }
        self.counts.push_to(block, Some(&self.chain));
        reporter.watcher.end_trials();
    }
}
