//! All that a replica can do.

use hustings_model::round_up_to_tick;
use hustings_model::trace::ActionKind;
use hustings_reference::Rng;

use crate::block::{Block, Blueprint};
use crate::events::REPLICA_TIMERS;
use crate::leaders::{Leader, ViewId};
use crate::message::{Count, Message};
use crate::settings::Settings;
use crate::world::World;

/// The weight of the latest view in a node's running mean, as in TCP's estimate of a round trip.
const LATEST_VIEW_WEIGHT: f64 = 1.0 / 8.0;

/// What a node has seen of how long views take.
#[derive(Debug, Clone, Copy, Default)]
pub struct Pace {
    view_started_ms: f64,
    mean_view_ms: Option<f64>,
}

/// The node on which a replica runs.
pub struct Node<'a, 'w> {
    pub(crate) id: usize,
    pub(crate) world: World<'a, 'w>,
}

/// What it knows.
impl<'a> Node<'a, '_> {
    /// Its number, from 0.
    #[inline]
    pub fn id(&self) -> usize {
        self.id
    }

    /// The time since the trial began.
    #[inline]
    pub fn now_ms(&self) -> f64 {
        self.world.now_ms
    }

    /// What every node knows from the start.
    #[inline]
    pub fn settings(&self) -> &Settings<'a> {
        &self.world.settings
    }

    /// Whether it is a Byzantine node that lies. The simulator sends its twin blocks, and the replica may add other lies.
    #[inline]
    pub fn is_equivocator(&self) -> bool {
        self.world.is_equivocator(self.id)
    }

    /// Whether it is a Byzantine node that never proposes.
    #[inline]
    pub fn is_silent(&self) -> bool {
        self.world.is_silent(self.id)
    }

    /// Whether it is in an outage, so that it reaches no one.
    #[inline]
    pub fn is_cut_off(&mut self) -> bool {
        self.world.transport.is_out(self.id, self.world.now_ms)
    }

    /// The trial's generator. A replica must take all its randomness from here.
    #[inline]
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.world.rng
    }
}

/// Messages. One to itself takes no time and is not counted.
impl Node<'_, '_> {
    /// Sends a message to one node.
    #[inline]
    pub fn send(&mut self, to: usize, message: Message) {
        self.world.send(self.id, to, message);
    }

    /// Sends a message that would change nothing at its recipient. It is counted and traced, but is no event.
    #[inline]
    pub fn send_unheeded(&mut self, to: usize, message: &Message) {
        self.world.send_unheeded(self.id, to, message);
    }

    /// Sends a message to every node, itself included.
    #[inline]
    pub fn broadcast(&mut self, message: Message) {
        self.world.broadcast(self.id, message);
    }

    /// Broadcasts a block as a view's leader. A silent node's goes nowhere, and an equivocator's goes out as twins.
    #[inline]
    pub fn propose(&mut self, message: Message) {
        self.world.propose(self.id, message);
    }

    /// Sends a vote to every node. Each is told when it has the protocol's quorum of such votes for one block.
    #[inline]
    pub fn vote(&mut self, vote: &Message) {
        self.vote_with(vote, &[Count::new(vote.kind, self.settings().quorum)]);
    }

    /// Sends a vote to every node, where it is counted in each of these ways.
    #[inline]
    pub fn vote_with(&mut self, vote: &Message, counts: &[Count]) {
        self.world.vote(self.id, vote, counts);
    }

    /// Sends a vote to one node, which is told when it has the protocol's quorum of such votes for one block.
    #[inline]
    pub fn vote_to(&mut self, to: usize, vote: &Message) {
        self.world.vote_to(self.id, to, vote);
    }

    /// Asks all peers for the blocks that it lacks. It has given up on so many views of its present height, and gets a
    /// message of [`Kind::CHAIN`](crate::Kind::CHAIN) if one of those decided.
    pub fn ask_for_chain(&mut self, views_given_up: u32) {
        self.world.ask_for_chain(self.id, views_given_up);
    }
}

/// Timers.
impl Node<'_, '_> {
    /// Makes a timer run out at this time, in place of any earlier setting. At infinity it never does.
    #[inline]
    pub fn set_timer(&mut self, timer: usize, time_ms: f64) {
        assert!(timer < REPLICA_TIMERS, "a replica has at most {REPLICA_TIMERS} timers");
        let now_ms = self.world.now_ms;
        self.world.timers.set(self.id, timer, if time_ms > now_ms { time_ms } else { now_ms });
    }

    /// Stops a timer.
    #[inline]
    pub fn stop_timer(&mut self, timer: usize) {
        self.set_timer(timer, f64::INFINITY);
    }

    /// Stops all its timers, and any election that it is in.
    #[inline]
    pub fn stop_timers(&mut self) {
        self.world.timers.stop_all(self.id);
    }

    /// The length of the timer for a view that starts at this time, after so many views in a row have failed.
    ///
    /// It follows the protocol's backoff, `max_timeout_ms` and `adaptive_timeout`.
    #[inline]
    pub fn time_view(&mut self, start_ms: f64, failed: u32) -> f64 {
        let consensus = self.world.settings.consensus;
        let Some(factor) = consensus.adaptive_timeout else { return consensus.timer_ms(failed) };
        let pace = &mut self.world.paces[self.id];
        pace.view_started_ms = start_ms;
        consensus.timer_from_ms(pace.mean_view_ms.map_or(consensus.view_timeout_ms, |mean_ms| factor * mean_ms), failed)
    }

    /// The view that it timed last has succeeded, so `adaptive_timeout` learns how long that took.
    #[inline]
    pub fn view_succeeded(&mut self) {
        if self.world.settings.consensus.adaptive_timeout.is_none() {
            return;
        }
        let pace = &mut self.world.paces[self.id];
        let took_ms = self.world.now_ms - pace.view_started_ms;
        // A view that it only replayed from waiting messages says nothing of the network.
        if took_ms > 0.0 {
            let mean_ms = pace.mean_view_ms.unwrap_or(took_ms);
            pace.mean_view_ms = Some(mean_ms + LATEST_VIEW_WEIGHT * (took_ms - mean_ms));
        }
    }
}

/// Views and their leaders.
impl Node<'_, '_> {
    /// Says that it enters a view, which begins at this time. Under `election = "messages"` that starts the election.
    #[inline]
    pub fn enter_view(&mut self, height: u32, view: u32, start_ms: f64) {
        self.world.trace_action(self.id, height, Some(view), || ActionKind::View);
        self.start_election(height, view, start_ms);
    }

    /// Starts a view's election by messages, unless it has. It leaves any other that it is in.
    #[inline]
    pub fn start_election(&mut self, height: u32, view: u32, start_ms: f64) {
        if self.elects_by_messages() {
            let view = ViewId::new(self.settings(), height, view);
            self.world.start_election(self.id, view, height, start_ms.max(self.now_ms()));
        }
    }

    /// Whether each node finds out its leader for itself, so that two may disagree.
    #[inline]
    pub fn elects_by_messages(&self) -> bool {
        self.world.leaders.claim_wait_ms.is_some()
    }

    /// The leader that it follows in a view. Nothing if its election has not ended, or has stalled.
    #[inline]
    pub fn leader(&mut self, height: u32, view: u32) -> Option<Leader> {
        let view = ViewId::new(self.settings(), height, view);
        if self.elects_by_messages() {
            self.world.followed_by(self.id, view)
        } else {
            self.world.instant_leader(view, height)
        }
    }

    /// Whether it may take a view's proposal from this node: only if that is the leader that it follows.
    #[inline]
    pub fn follows(&mut self, proposer: usize, height: u32, view: u32) -> bool {
        // Where all know the leader, no one else proposes.
        !self.elects_by_messages() || self.leader(height, view).is_some_and(|leader| leader.node == proposer)
    }
}

/// Blocks.
impl Node<'_, '_> {
    /// When the block period after this block ends, if it starts at this time. It is longer while no transaction waits.
    #[inline]
    pub fn period_ends_ms(&self, block: Option<&Block>, starts_ms: f64) -> f64 {
        block.map_or(&self.world.genesis, Block::payload).period_ends_ms(self.settings().consensus, starts_ms)
    }

    /// Its own time to build a block, and again to check one.
    #[inline]
    pub fn processing_ms(&self) -> f64 {
        let consensus = self.settings().consensus;
        consensus.costs.processing_ms.as_ref().map_or(consensus.processing_ms, |by_node| by_node.of(self.id))
    }

    /// Sets its processor to that work, and says when it will be done.
    #[inline]
    pub fn process(&mut self) -> f64 {
        self.world.work(self.id, self.processing_ms())
    }

    /// Makes a block of the transactions that are waiting now. What it sends next waits until it has run them.
    pub fn build(&mut self, blueprint: &Blueprint) -> Block {
        self.world.build(self.id, blueprint)
    }

    /// Says that a height's first proposal is due from it at this time. `commit_ms` runs from there.
    pub fn mark_due(&mut self, height: u32, time_ms: f64) {
        let was_down = self.world.restarted_ms[self.id] > self.world.monitor.last_commit_ms;
        if !was_down && !self.is_cut_off() {
            self.world.monitor.mark_due(height, time_ms);
        }
    }

    /// Commits a block that this view decided, and so all blocks before it.
    #[inline]
    pub fn commit(&mut self, block: &Block, view: u32) {
        self.world.commit(self.id, block, view);
    }
}

/// For a protocol in which any signer may make a block, and none is final.
impl Node<'_, '_> {
    /// Says that it is in turn for the next block, so that it is the `leader` of a schedule.
    pub fn take_turn(&mut self) {
        self.world.leaders.latest = Some(self.id);
    }

    /// Makes a block that was due at this time. One of view 0 is in turn, and one of view 1 stands in.
    pub fn seal(&mut self, blueprint: &Blueprint, due_ms: f64) -> Block {
        let block = self.build(blueprint);
        block.adoption().due_ms.set(due_ms);
        if self.world.monitor.needs_no_more_after(&block) {
            self.world.timers.freeze();
            self.world.find_next_fault();
        }
        block
    }

    /// Leaves the head of its chain for another.
    #[inline]
    pub fn adopt(&mut self, old_head: Option<&Block>, new_head: &Block) {
        let world = &mut self.world;
        world.trace_action(self.id, new_head.height(), None, || ActionKind::Commit(new_head.to_string()));
        let blocks_before = world.monitor.sums.blocks;
        world.monitor.adopt(old_head, new_head, world.now_ms);
        if world.monitor.sums.blocks > blocks_before {
            world.report_blocks(blocks_before);
        }
    }
}

/// For a protocol that is an election alone. Each round starts new replicas.
impl Node<'_, '_> {
    /// The rounds before this one. It is the height of the round's messages.
    #[inline]
    pub fn round(&self) -> u32 {
        self.world.vacancy.round
    }

    /// Whether it is the leader that was lost.
    #[inline]
    pub fn is_lost_leader(&self) -> bool {
        self.world.vacancy.lost == self.id
    }

    /// Whether its log is shorter than the others'.
    #[inline]
    pub fn is_behind(&self) -> bool {
        self.world.vacancy.behind.contains(&self.id)
    }

    /// Draws a timeout from its own law.
    #[inline]
    pub fn draw_timeout_ms(&mut self) -> f64 {
        let timeout_ms = self.world.samplers[self.id].draw(&mut self.world.rng);
        round_up_to_tick(timeout_ms, self.settings().scenario.tick_ms())
    }

    /// Says that it has won this term, having stood after this timeout.
    pub fn win_term(&mut self, term: u32, timeout_ms: f64) {
        self.world.trace_action(self.id, self.round(), Some(term), || ActionKind::Follow(self.id));
        self.world.win_term(Leader { timeout_ms, ..Leader::unelected(self.id) }, term);
    }
}
