//! The blocks of sixteen trials as they commit, and the origin from which their times are counted.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::engine::{Reporter, Stopped};
use hustings_model::trace::{Action, ActionKind, Event, EventKind};
use hustings_model::{BlockResult, ChainSums, Metric, RoundResult, TrialResults};
use hustings_simd::lanes::{Floats, Ints, LANES, Mask, NOBODY, Sums, count, each_lane, floats, ints};

use super::settings::Settings;
use super::times::{NEVER, earliest};
use super::transport::Transport;
use crate::batch::{BATCH, Batch};
use crate::counts::Counts;
use crate::group::Group;

/// One block in each lane.
#[derive(Clone, Copy)]
pub struct Commit<S: Simd> {
    pub leader: Ints<S>,
    pub views: Ints<S>,
    /// When a quorum had it. If never, the rest of the trial stalls.
    pub time: Floats<S>,
    pub messages: Ints<S>,
    /// The timeout that the leader drew, if it drew one.
    pub timeout: Floats<S>,
    /// The ballots that chose the leader, and how long its proposal waits for them.
    pub ballots: Floats<S>,
    pub election_ms: Floats<S>,
}

impl<S: Simd> Commit<S> {
    /// A block in its first view, for which nothing has been sent yet.
    #[inline(always)]
    pub fn led_by(leader: Ints<S>) -> Self {
        let simd = leader.simd;
        Self {
            leader,
            views: ints(simd, 1),
            time: floats(simd, NEVER),
            messages: ints(simd, 0),
            timeout: floats(simd, f32::NAN),
            ballots: floats(simd, 0.0),
            election_ms: floats(simd, 0.0),
        }
    }

    /// Counts so many messages in these lanes.
    #[inline(always)]
    pub fn count_messages(&mut self, lanes: Mask<S>, messages: usize) {
        self.messages += lanes.to_vector() & messages as i32;
    }
}

/// What each trial's blocks add up to.
#[derive(Clone, Copy)]
struct BlockSums<S: Simd> {
    blocks: Ints<S>,
    view_changes: Ints<S>,
    commit_ms: Sums<S>,
    block_ms: Sums<S>,
    views: Sums<S>,
    messages: Sums<S>,
}

impl<S: Simd> BlockSums<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let zero = Sums::new(simd);
        Self {
            blocks: ints(simd, 0),
            view_changes: ints(simd, 0),
            commit_ms: zero,
            block_ms: zero,
            views: zero,
            messages: zero,
        }
    }
}

pub struct Chain<'a, 'p, S: Simd> {
    /// The lanes that have not stalled.
    pub running: Mask<S>,
    /// When a quorum had the latest block, and that block's timestamp.
    pub committed: Floats<S>,
    pub timestamp: Floats<S>,
    /// When the next block's first proposal is due, from which its `commit_ms` runs.
    pub due: Floats<S>,
    pub reporter: &'a mut Reporter<'p>,
    round: u32,
    rounds: u32,
    /// The lanes whose trials are asked for.
    wanted: Range<usize>,
    /// The trial in lane 0.
    first_trial: u64,
    keeps_rounds: bool,
    timeout_unit_ms: f64,
    traced_lane: Option<usize>,
    /// The simulated time at the traced lane's origin.
    origin_ms: f64,
    counts: Counts<S>,
    uncounted: Batch<S>,
    sums: BlockSums<S>,
}

impl<'a, 'p, S: Simd> Chain<'a, 'p, S> {
    #[inline(always)]
    pub fn new(
        simd: S,
        settings: &Settings,
        timeout_unit_ms: f64,
        traced_lane: Option<usize>,
        reporter: &'a mut Reporter<'p>,
    ) -> Self {
        Self {
            running: Mask::splat(simd, true),
            committed: floats(simd, 0.0),
            timestamp: floats(simd, 0.0),
            due: floats(simd, 0.0),
            round: 0,
            rounds: settings.rounds,
            keeps_rounds: reporter.watcher.keeps_rounds(),
            reporter,
            wanted: 0..0,
            first_trial: 0,
            timeout_unit_ms,
            traced_lane,
            origin_ms: 0.0,
            counts: Counts::new(simd, (0..settings.nodes).collect(), settings.nodes, timeout_unit_ms),
            uncounted: Batch::new(simd),
            sums: BlockSums::new(simd),
        }
    }

    /// Begins sixteen new trials.
    #[inline(always)]
    pub fn start(&mut self, group: Group) {
        let simd = self.due.simd;
        self.running = Mask::splat(simd, true);
        self.committed = floats(simd, 0.0);
        self.timestamp = floats(simd, 0.0);
        self.round = 0;
        self.wanted = group.wanted;
        self.first_trial = group.first_trial;
        self.origin_ms = 0.0;
        self.sums = BlockSums::new(simd);
    }

    #[inline(always)]
    pub fn goes_on(&self) -> bool {
        self.round < self.rounds && self.running.any_true()
    }

    /// Moves the origin forward. A time that the caller leaves as it is now stands for one that much later.
    #[inline(always)]
    pub fn move_origin(&mut self, by: Floats<S>) {
        self.committed -= by;
        self.timestamp -= by;
        self.due -= by;
        if let Some(lane) = self.traced_lane {
            self.origin_ms += f64::from(by[lane]);
        }
    }

    /// Moves the origin to the earliest of these times, and counts them from there.
    #[inline(always)]
    pub fn move_origin_to_earliest(&mut self, times: &mut [Floats<S>]) {
        let first = earliest(times);
        let by = first.simd_lt(NEVER).select(first, floats(first.simd, 0.0));
        for time in times {
            *time -= by;
        }
        self.move_origin(by);
    }

    /// Traces the start of a view in these lanes, and accounts for its work.
    #[inline(always)]
    pub fn begin_view(
        &mut self,
        view: u32,
        leader: Ints<S>,
        start: Floats<S>,
        transport: &Transport<S>,
    ) -> Result<(), Stopped> {
        if let Some(lane) = self.traced_lane
            && start[lane] < NEVER
            && self.running.test(lane)
        {
            let turn = Action { node: leader[lane] as usize, view: Some(view), kind: ActionKind::Turn };
            self.trace(0, start[lane], EventKind::Action(turn));
        }
        self.reporter.add_work(4 * transport.live.len() * transport.live.len(), 0)
    }

    #[simd]
    pub fn add(&mut self, simd: S, block: &Commit<S>) -> Result<(), Stopped> {
        self.running &= block.time.simd_lt(NEVER);
        let running = self.running;
        let zero = floats(simd, 0.0);
        let commit_ms = running.select((block.time - self.due).max(0.0), zero);
        let block_ms = running.select(block.time - self.committed, zero);
        self.sums.commit_ms.add(commit_ms);
        self.sums.block_ms.add(block_ms);
        self.sums.views.add(running.select(block.views.to_float(), zero));
        self.sums.messages.add(running.select(block.messages.to_float(), zero));
        count(&mut self.sums.blocks, running);
        count(&mut self.sums.view_changes, running & block.views.simd_gt(1));
        let place = self.uncounted.rounds;
        self.uncounted.leaders[place] = running.select(block.leader, ints(simd, NOBODY));
        self.uncounted.timeouts[place] = block.timeout;
        self.uncounted.ballots[place] = block.ballots;
        self.uncounted.rounds += 1;
        if self.uncounted.rounds == BATCH {
            self.count_leaders(simd);
        }
        self.report(block, commit_ms.to_array().map(f64::from), block_ms.to_array().map(f64::from));
        self.committed = running.select(block.time, zero);
        self.round += 1;
        self.reporter.add_work(100, self.wanted.len() as u64)
    }

    #[inline(always)]
    fn count_leaders(&mut self, simd: S) {
        self.counts.add(simd, &self.uncounted);
        self.uncounted.rounds = 0;
    }

    /// Tells the watcher of the block in each wanted lane.
    #[inline(always)]
    fn report(&mut self, block: &Commit<S>, commit_ms: [f64; LANES], block_ms: [f64; LANES]) {
        if self.running.all_true() {
            self.reporter.watcher.time_blocks(Metric::CommitMs, &commit_ms[self.wanted.clone()]);
            self.reporter.watcher.time_blocks(Metric::BlockMs, &block_ms[self.wanted.clone()]);
        } else {
            for lane in each_lane(self.running).filter(|lane| self.wanted.contains(lane)) {
                self.reporter.watcher.time_blocks(Metric::CommitMs, &[commit_ms[lane]]);
                self.reporter.watcher.time_blocks(Metric::BlockMs, &[block_ms[lane]]);
            }
        }
        if self.keeps_rounds {
            self.keep_rounds(block, commit_ms, block_ms);
        }
        if let Some(lane) = self.traced_lane
            && self.running.test(lane)
        {
            let leader = block.leader[lane] as usize;
            let kind = EventKind::Committed { leader, commit_ms: commit_ms[lane], block_ms: block_ms[lane], txs: None };
            self.trace(block.views[lane] as u32, block.time[lane], kind);
        }
    }

    #[inline(never)]
    fn keep_rounds(&mut self, block: &Commit<S>, commit_ms: [f64; LANES], block_ms: [f64; LANES]) {
        for lane in each_lane(self.running).filter(|lane| self.wanted.contains(lane)) {
            let views = block.views[lane] as u32;
            self.reporter.watcher.keep_round(RoundResult {
                trial: self.first_trial + lane as u64,
                round: self.round,
                leader: block.leader[lane] as u32,
                timeout_ms: f64::from(block.timeout[lane]) * self.timeout_unit_ms,
                ballots: block.ballots[lane].into(),
                block: Some(BlockResult { commit_ms: commit_ms[lane], block_ms: block_ms[lane], views, txs: None }),
            });
        }
    }

    #[cold]
    fn trace(&mut self, views: u32, time: f32, kind: EventKind) {
        self.reporter.watcher.observe(Event {
            round: self.round,
            ballots: views,
            kind,
            time_ms: Some(self.origin_ms + f64::from(time)),
            ..Event::default()
        });
    }

    /// Hands over the wanted trials.
    #[simd]
    pub fn push_to(&mut self, simd: S, results: &mut TrialResults) {
        self.count_leaders(simd);
        let commit_ms = self.sums.commit_ms.times(1.0);
        let block_ms = self.sums.block_ms.times(1.0);
        let views = self.sums.views.times(1.0);
        let messages = self.sums.messages.times(1.0);
        let chains = std::array::from_fn(|lane| ChainSums {
            blocks: self.sums.blocks[lane] as u32,
            commit_ms: commit_ms[lane],
            block_ms: block_ms[lane],
            views: views[lane] as u64,
            view_changes: self.sums.view_changes[lane] as u32,
            messages: messages[lane] as u64,
            ..ChainSums::default()
        });
        self.counts.push_to(simd, results, Some(&chains), self.wanted.clone());
        if let Some(lane) = self.traced_lane
            && chains[lane].blocks < self.rounds
        {
            let round = chains[lane].blocks;
            self.reporter.watcher.observe(Event { round, kind: EventKind::Stalled, ..Event::default() });
        }
        self.reporter.watcher.end_trials();
    }
}
