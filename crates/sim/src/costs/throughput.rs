//! The transactions that a trial commits: how many a second, how long each took, and whether the chain kept up.

use hustings_model::ChainSums;
use hustings_model::engine::Watcher;

use super::Payload;

/// For the percentiles, a block's transactions are put in so many groups by their time of arrival.
const GROUPS: u64 = 8;
/// A trial of fewer blocks is too short to show that they grow.
const BLOCKS_TO_SEE_GROWTH: u32 = 20;
/// Blocks of a few transactions can grow by this many through chance alone.
const CHANCE_GROWTH: u64 = 8;

pub struct Throughput {
    rounds: u32,
    blocks: u32,
    txs: f64,
    /// The first block's transactions, when it and the latest were built, and when that was committed.
    first_txs: f64,
    first_built_ms: f64,
    last_built_ms: f64,
    last_commit_ms: f64,
    latency_ms: f64,
    /// The full blocks in a row that end with the latest.
    full_blocks: u32,
    /// The largest block in the first quarter of the trial, and the smallest in the last.
    largest_early: u64,
    smallest_late: Option<u64>,
    /// What the watcher has yet to hear of: a latency, and the transactions that it stands for.
    groups: Vec<(f64, u64)>,
}

impl Throughput {
    pub fn new(rounds: u32) -> Self {
        Self {
            rounds,
            blocks: 0,
            txs: 0.0,
            first_txs: 0.0,
            first_built_ms: 0.0,
            last_built_ms: 0.0,
            last_commit_ms: 0.0,
            latency_ms: 0.0,
            full_blocks: 0,
            largest_early: 0,
            smallest_late: None,
            groups: Vec::new(),
        }
    }

    /// A quorum commits a block at this time.
    pub fn add(&mut self, payload: &Payload, time_ms: f64, has_load: bool) {
        if self.blocks == 0 {
            self.first_txs = payload.txs as f64;
            self.first_built_ms = payload.built_ms;
        }
        if self.blocks < self.rounds / 4 {
            self.largest_early = self.largest_early.max(payload.txs);
        } else if self.blocks >= self.rounds - self.rounds / 4 {
            self.smallest_late = Some(payload.txs.min(self.smallest_late.unwrap_or(u64::MAX)));
        }
        self.blocks += 1;
        self.txs += payload.txs as f64;
        self.last_built_ms = payload.built_ms;
        self.last_commit_ms = time_ms;
        self.full_blocks = if payload.is_full { self.full_blocks + 1 } else { 0 };
        if has_load && payload.txs > 0 {
            self.add_latencies(payload, time_ms);
        }
    }

    fn add_latencies(&mut self, payload: &Payload, time_ms: f64) {
        let longest_ms = (time_ms - payload.first_ms).max(0.0);
        let span_ms = payload.until_ms - payload.first_ms;
        let others = payload.txs - 1;
        self.latency_ms += longest_ms + others as f64 * (longest_ms - 0.5 * span_ms);
        self.groups.push((longest_ms, 1));
        // One time stands for each group. The bits of the span put it at a place in the group that is as good as random.
        let place = (span_ms.to_bits().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11) as f64 / (1u64 << 53) as f64;
        let groups = others.min(GROUPS);
        for group in 0..groups {
            let before = others * group / groups;
            let size = others * (group + 1) / groups - before;
            let share = (before as f64 + place * size as f64) / others as f64;
            self.groups.push(((longest_ms - share * span_ms).max(0.0), size));
        }
    }

    pub fn report(&mut self, watcher: &mut dyn Watcher) {
        if !self.groups.is_empty() {
            watcher.time_transactions(&self.groups);
            self.groups.clear();
        }
    }

    /// Whether the backlog never cleared in the second half of the blocks, blocks grew to twice their size, or the chain
    /// stalled.
    fn is_saturated(&self, load_tps: f64) -> bool {
        if self.blocks < self.rounds {
            return load_tps > 0.0;
        }
        let stays_full = 2 * self.full_blocks >= self.blocks;
        let grows =
            self.rounds >= BLOCKS_TO_SEE_GROWTH && self.smallest_late > Some(2 * self.largest_early + CHANCE_GROWTH);
        stays_full || grows
    }

    pub fn finish(&self, load_tps: Option<f64>, sums: &mut ChainSums) {
        sums.is_saturated = load_tps.is_some_and(|load_tps| self.is_saturated(load_tps));
        sums.txs = self.txs;
        sums.tx_latency_ms = self.latency_ms;
        // Later blocks hold what arrived between these times, however long each took to commit.
        let span_ms = self.last_built_ms - self.first_built_ms;
        sums.throughput_tps = match self.blocks {
            blocks if blocks < self.rounds => 0.0,
            _ if span_ms > 0.0 => 1000.0 * (self.txs - self.first_txs) / span_ms,
            _ if self.last_commit_ms > 0.0 => 1000.0 * self.txs / self.last_commit_ms,
            _ => f64::NAN,
        };
    }
}
