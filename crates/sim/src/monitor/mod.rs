//! The onlooker's record of what was committed, by whom and when. It checks that honest nodes never disagree.

mod forks;

use std::collections::VecDeque;

use hustings_model::engine::Watcher;
use hustings_model::trace::{Event, EventKind};
use hustings_model::{BlockResult, ChainSums, Metric, Network, Role, RoundResult, TrialResults};
use hustings_reference::Counts;

use crate::block::Block;
use crate::costs::{Payload, Throughput};
use crate::leaders::Leader;
use crate::settings::Settings;

/// Heights stay on record this long after their commit, for the nodes that commit them late.
const MEMORY: u32 = 256;
/// The watcher is given the times of so many blocks at once.
const TIMES_PER_REPORT: usize = 256;

/// A block, and the view in which it was decided.
#[derive(Clone)]
pub struct Decision {
    pub block: Block,
    pub view: u32,
}

/// What is known of one height.
#[derive(Clone, Default)]
struct Record {
    /// What the first node committed, and the id of what the first honest one did.
    first: Option<Decision>,
    honest: Option<u64>,
    /// Whether a node committed it before the schedule was over. It then shows no recovery, though the others fetch it.
    precedes_last_fault: bool,
    is_violated: bool,
    /// Of the nodes that have committed.
    weight: u64,
    due_ms: Option<f64>,
    messages: u64,
    bytes: f64,
    /// The blocks that were made for it.
    made: u64,
}

/// Messages about one height that were sent in a row, and are not in its record yet.
#[derive(Clone, Copy, Default)]
struct Sent {
    height: u32,
    messages: u64,
    bytes: f64,
}

/// What is known of one node.
#[derive(Clone)]
struct Follower {
    weight: u64,
    is_honest: bool,
    /// The heights that it has committed, and the last of them.
    reached: u32,
    tip: Option<Decision>,
}

pub struct Monitor<'a> {
    settings: Settings<'a>,
    /// The heights from `oldest` on.
    records: VecDeque<Record>,
    oldest: u32,
    latest_sent: Sent,
    followers: Vec<Follower>,
    /// Those whose links to their parents are still whole, oldest first.
    blocks: VecDeque<Block>,
    /// Where blocks can be undone: the latest that a majority has.
    majority_head: Option<Block>,
    /// What `block_ms` runs from, and when the block period lets the next block be due.
    pub last_commit_ms: f64,
    period_ends_ms: f64,
    /// Set once the whole schedule has struck.
    pub last_fault_ms: Option<f64>,
    counts: Counts,
    pub sums: ChainSums,
    /// Nothing unless blocks hold transactions.
    throughput: Option<Throughput>,
    /// What the watcher has yet to hear of.
    commit_times_ms: Vec<f64>,
    block_times_ms: Vec<f64>,
    trace: Option<Vec<Event>>,
    rounds: Vec<RoundResult>,
    /// The trial, if the watcher keeps its rounds.
    pub kept_trial: Option<u64>,
}

impl<'a> Monitor<'a> {
    pub fn new(settings: Settings<'a>, network: &Network, genesis: &Payload, is_tracing: bool) -> Self {
        let follower = |node: usize| Follower {
            weight: if settings.consensus.protocol.weighs_stake { network.stakes[node] } else { 1 },
            is_honest: network.roles[node] == Role::Honest,
            reached: 0,
            tip: None,
        };
        let capacity = (settings.rounds as usize).min(TIMES_PER_REPORT);
        Self {
            settings,
            records: VecDeque::with_capacity(capacity),
            oldest: 0,
            latest_sent: Sent::default(),
            followers: (0..settings.nodes).map(follower).collect(),
            blocks: VecDeque::with_capacity(capacity),
            majority_head: None,
            last_commit_ms: 0.0,
            period_ends_ms: genesis.period_ends_ms(settings.consensus, 0.0),
            last_fault_ms: None,
            counts: Counts::new(settings.nodes),
            sums: ChainSums::default(),
            throughput: settings.consensus.costs.has_transactions().then(|| Throughput::new(settings.rounds)),
            commit_times_ms: Vec::with_capacity(capacity),
            block_times_ms: Vec::with_capacity(capacity),
            trace: is_tracing.then(Vec::new),
            rounds: Vec::new(),
            kept_trial: None,
        }
    }

    /// Nothing if the height is long past, or beyond the trial's end.
    #[inline]
    fn record(&mut self, height: u32) -> Option<&mut Record> {
        let place = height.wrapping_sub(self.oldest) as usize;
        if place >= self.records.len() {
            if height < self.oldest || height >= self.settings.rounds {
                return None;
            }
            self.records.resize_with(place + 1, Record::default);
        }
        self.records.get_mut(place)
    }

    /// What a node's vote weighs.
    #[inline]
    pub fn weight_of(&self, node: usize) -> u64 {
        self.followers[node].weight
    }

    /// The heights that a node has committed.
    #[inline]
    pub fn reached_by(&self, node: usize) -> u32 {
        self.followers[node].reached
    }

    pub fn tip_of(&self, node: usize) -> Option<&Decision> {
        self.followers[node].tip.as_ref()
    }

    /// The view that decided a height, while that is on record.
    pub fn deciding_view(&self, height: u32) -> Option<u32> {
        let place = height.checked_sub(self.oldest)?;
        Some(self.records.get(place as usize)?.first.as_ref()?.view)
    }

    pub fn is_complete(&self) -> bool {
        self.sums.blocks == self.settings.rounds
    }

    pub fn note_block(&mut self, block: &Block) {
        self.blocks.push_back(block.clone());
        if !self.settings.consensus.protocol.can_fork() {
            return;
        }
        if block.height() < self.sums.blocks {
            self.sums.forks += 1;
        } else if let Some(record) = self.record(block.height()) {
            record.made += 1;
        }
    }

    /// Messages count once their height has a block.
    #[inline(always)]
    pub fn count_messages(&mut self, height: u32, count: u64, bytes_each: u64) {
        if height != self.latest_sent.height {
            self.book_latest_sent();
            self.latest_sent.height = height;
        }
        self.latest_sent.messages += count;
        if bytes_each > 0 {
            self.latest_sent.bytes += count as f64 * bytes_each as f64;
        }
    }

    #[inline(never)]
    fn book_latest_sent(&mut self) {
        let Sent { height, messages, bytes } = self.latest_sent;
        self.latest_sent = Sent { height, ..Sent::default() };
        if height < self.sums.blocks {
            self.sums.messages += messages;
            self.sums.bytes += bytes;
        } else if let Some(record) = self.record(height) {
            record.messages += messages;
            record.bytes += bytes;
        }
    }

    pub fn mark_due(&mut self, height: u32, time_ms: f64) {
        if let Some(record) = self.record(height) {
            record.due_ms.get_or_insert(time_ms);
        }
    }

    /// The node has this block, and so all before it. Says whether it is the first to have one at that height.
    #[inline]
    pub fn commit(&mut self, node: usize, decision: Decision, now_ms: f64) -> bool {
        let reached = self.reached_by(node);
        let height = decision.block.height();
        if height < reached {
            return false;
        }
        let is_first = self.enter(node, &decision);
        if height > reached {
            let ancestors = std::iter::successors(decision.block.parent(), Block::parent);
            for block in ancestors.take((height - reached) as usize) {
                self.enter(node, &Decision { view: block.view(), block });
            }
        }
        self.followers[node].reached = height + 1;
        self.followers[node].tip = Some(decision);
        while let Some(record) = self.records.get((self.sums.blocks - self.oldest) as usize)
            && record.weight >= self.settings.quorum
            && let Some(decision) = record.first.clone()
        {
            self.close_with(&decision, now_ms);
        }
        is_first
    }

    #[inline]
    fn enter(&mut self, node: usize, decision: &Decision) -> bool {
        let Follower { weight, is_honest, .. } = self.followers[node];
        let id = decision.block.id();
        let precedes_last_fault = self.last_fault_ms.is_none();
        let Some(record) = self.record(decision.block.height()) else { return false };
        record.weight += weight;
        let is_first = record.first.is_none();
        if is_first {
            record.first = Some(decision.clone());
            record.precedes_last_fault = precedes_last_fault;
        }
        if is_honest && *record.honest.get_or_insert(id) != id && !record.is_violated {
            record.is_violated = true;
            self.sums.safety_violations += 1;
        }
        is_first
    }

    fn close_with(&mut self, Decision { block, view }: &Decision, time_ms: f64) {
        let consensus = self.settings.consensus;
        let views = if consensus.protocol.is_pipelined { block.views_since_parent() } else { view + 1 };
        if let Some(throughput) = &mut self.throughput {
            throughput.add(block.payload(), time_ms, consensus.costs.load_tps.is_some());
        }
        self.close(block.leader(), views, self.throughput.is_some().then(|| block.txs()), time_ms);
        let period_starts_ms = if consensus.waits_after_commit() { time_ms } else { block.timestamp_ms() };
        self.period_ends_ms = block.payload().period_ends_ms(consensus, period_starts_ms);
    }

    /// The next round is over at this time.
    pub fn close(&mut self, leader: Leader, views: u32, txs: Option<u64>, time_ms: f64) {
        let round = self.sums.blocks;
        let record = self.record(round).cloned().unwrap_or_default();
        // A proposer that is down has no moment of its own.
        let due_ms = record.due_ms.unwrap_or(self.last_commit_ms.max(self.period_ends_ms));
        let commit_ms = (time_ms - due_ms).max(0.0);
        let block_ms = (time_ms - self.last_commit_ms).max(0.0);
        self.last_commit_ms = time_ms;

        self.counts.add(leader.node, leader.timeout_ms, leader.ballots);
        self.sums.add(commit_ms, block_ms, views);
        self.sums.messages += record.messages;
        self.sums.bytes += record.bytes;
        self.sums.forks += record.made.saturating_sub(1);
        if let Some(fault_ms) =
            self.last_fault_ms.filter(|fault_ms| *fault_ms <= time_ms && !record.precedes_last_fault)
        {
            self.sums.recovery_ms.get_or_insert(time_ms - fault_ms);
        }
        self.commit_times_ms.push(commit_ms);
        self.block_times_ms.push(block_ms);
        if let Some(trial) = self.kept_trial {
            let Leader { node, timeout_ms, ballots, .. } = leader;
            let block = Some(BlockResult { commit_ms, block_ms, views, txs });
            self.rounds.push(RoundResult { trial, round, leader: node as u32, timeout_ms, ballots, block });
        }
        if let Some(trace) = &mut self.trace {
            let kind = EventKind::Committed { leader: leader.node, commit_ms, block_ms, txs };
            trace.push(Event { round, ballots: views, kind, time_ms: Some(time_ms), ..Event::default() });
        }

        if self.sums.blocks - self.oldest > MEMORY {
            self.records.pop_front();
            self.oldest += 1;
            self.forget_blocks_before(self.oldest);
        }
    }

    /// The next round's `block_ms` runs from this time.
    pub fn start_round_at(&mut self, time_ms: f64) {
        self.last_commit_ms = time_ms;
    }

    fn forget_blocks_before(&mut self, height: u32) {
        while let Some(block) = self.blocks.front().filter(|block| block.height() < height) {
            block.forget_parent();
            self.blocks.pop_front();
        }
    }

    /// Tells the watcher of new blocks.
    pub fn report(&mut self, watcher: &mut dyn Watcher) {
        for event in self.trace.iter_mut().flat_map(|trace| trace.drain(..)) {
            watcher.observe(event);
        }
        if self.block_times_ms.len() >= TIMES_PER_REPORT {
            self.report_times(watcher);
        }
    }

    fn report_times(&mut self, watcher: &mut dyn Watcher) {
        watcher.time_blocks(Metric::CommitMs, &self.commit_times_ms);
        watcher.time_blocks(Metric::BlockMs, &self.block_times_ms);
        for round in self.rounds.drain(..) {
            watcher.keep_round(round);
        }
        self.commit_times_ms.clear();
        self.block_times_ms.clear();
        if let Some(throughput) = &mut self.throughput {
            throughput.report(watcher);
        }
    }

    /// Ends the trial, and adds it to the results.
    pub fn finish(&mut self, results: &mut TrialResults, watcher: &mut dyn Watcher) {
        self.settle(0);
        self.book_latest_sent();
        self.report(watcher);
        if !self.block_times_ms.is_empty() {
            self.report_times(watcher);
        }
        if !self.is_complete() {
            watcher.observe(Event { round: self.sums.blocks, kind: EventKind::Stalled, ..Event::default() });
        }
        if let Some(throughput) = &self.throughput {
            throughput.finish(self.settings.consensus.costs.load_tps, &mut self.sums);
        }
        self.counts.push_to(results, Some(&self.sums));
        watcher.end_trials();
    }
}

/// Oldest first, since dropping the newest block of a whole chain would recurse as deep as that is long.
impl Drop for Monitor<'_> {
    fn drop(&mut self) {
        self.forget_blocks_before(u32::MAX);
    }
}
