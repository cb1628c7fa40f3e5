//! All that a replica cannot see: the clock, the network, the other nodes' doings and the monitor.

use std::collections::VecDeque;

use hustings_model::engine::{Job, Reporter};
use hustings_model::trace::ActionKind;
use hustings_model::{Network, Role};
use hustings_reference::{Rng, Rule, Sampler, rng_of};
use hustings_simd::SimdLevel;
use rand::RngExt;

use crate::block::{Block, Blueprint};
use crate::catch_up::Request;
use crate::costs::{Payload, Processors, Tariff, Uplinks};
use crate::events::{Post, Queue, Timers, padded};
use crate::faults::Vacancy;
use crate::leaders::Leaders;
use crate::message::Message;
use crate::monitor::{Decision, Monitor};
use crate::network::Transport;
use crate::node::Pace;
use crate::quorums::{Counting, Delivery, Quorum, Tallies};
use crate::sending::Halves;
use crate::settings::Settings;
use crate::tracer::Tracer;

/// Where messages can go missing, votes count until the chain is this many blocks ahead. A node may never catch up by
/// itself there, and its tallies must not be kept for it.
const OPEN_HEIGHTS: u32 = 3;

/// It serves all trials of a job, so that its memory is used again.
pub struct World<'a, 'w> {
    job: &'a Job<'a>,
    rule: &'a Rule,
    pub settings: Settings<'a>,
    pub network: &'a Network,
    pub reporter: &'a mut Reporter<'w>,
    /// Set once the watcher has asked for a stop.
    pub is_stopped: bool,
    pub now_ms: f64,
    pub rng: Rng,
    /// By node: the law of its timeouts.
    pub samplers: Vec<Sampler<'a>>,

    pub queue: Queue,
    pub timers: Timers,
    pub post: Post,
    pub tallies: Tallies,
    /// The acting node's messages to itself, which it takes before all else.
    pub own_messages: VecDeque<Message>,
    pub transport: Transport,
    /// When the latest broadcast reaches each node.
    pub arrivals_ms: Vec<f64>,
    pub halves: Halves,
    pub requests: Vec<Request>,

    pub tariff: Tariff<'a>,
    pub has_costs: bool,
    /// Whether work takes time, and whether that or relaying makes every copy of a vote an event.
    pub has_processors: bool,
    pub has_queues: bool,
    pub processors: Processors,
    pub uplinks: Option<Uplinks>,
    /// Stands for the parent of the first block.
    pub genesis: Payload,

    /// By node.
    pub is_running: Vec<bool>,
    pub paces: Vec<Pace>,
    pub restarted_ms: Vec<f64>,
    /// The nodes that a schedule crashed as its `leader`, and that are still down.
    pub fallen_leaders: Vec<usize>,
    /// The rows of the schedule that have struck, and when the next does.
    pub faults_done: usize,
    pub next_fault_ms: f64,
    pub vacancy: Vacancy,

    pub leaders: Leaders<'a>,
    pub monitor: Monitor<'a>,
    /// The most heights that any node has committed.
    pub highest_reached: u32,
    next_block_id: u64,
    pub tracer: Option<Tracer>,
}

impl<'a, 'w> World<'a, 'w> {
    pub fn new(
        job: &'a Job<'a>,
        rule: &'a Rule,
        level: SimdLevel,
        delivery: Delivery,
        reporter: &'a mut Reporter<'w>,
    ) -> Self {
        let network = job.network;
        let settings = Settings::new(job.scenario, network);
        let nodes = settings.nodes;
        let transport = Transport::new(job, settings.consensus, level);
        let costs = &settings.consensus.costs;
        let has_queues = costs.has_processors() || costs.relay;
        let counting = if has_queues { Counting::OnArrival } else { Counting::Ahead(delivery) };
        Self {
            job,
            rule,
            settings,
            network,
            reporter,
            is_stopped: false,
            now_ms: 0.0,
            rng: rng_of(job.streams, 0),
            samplers: network.laws.iter().map(Sampler::new).collect(),
            queue: Queue::default(),
            timers: Timers::new(nodes),
            post: Post::new(level),
            tallies: Tallies::new(counting, nodes, network.live().count(), transport.usual_delay_ms, level),
            own_messages: VecDeque::new(),
            transport,
            arrivals_ms: vec![0.0; padded(nodes)],
            halves: Halves::new(network),
            requests: Vec::new(),
            tariff: Tariff::new(&settings),
            has_costs: costs.any(),
            has_processors: costs.has_processors(),
            has_queues,
            processors: Processors::new(nodes),
            uplinks: None,
            genesis: Payload::default(),
            is_running: vec![false; nodes],
            paces: vec![Pace::default(); nodes],
            restarted_ms: vec![0.0; nodes],
            fallen_leaders: Vec::new(),
            faults_done: 0,
            next_fault_ms: f64::INFINITY,
            vacancy: Vacancy::default(),
            leaders: Leaders::new(job, &settings, rule, 0),
            monitor: Monitor::new(settings, network, &Payload::default(), false),
            highest_reached: 0,
            next_block_id: 0,
            tracer: None,
        }
    }

    /// The trial before it has run until nothing was left to happen.
    pub fn start_trial(&mut self, trial: u64) {
        let is_tracing = self.reporter.watcher.is_tracing() && trial == self.job.trials.start;
        self.now_ms = 0.0;
        self.rng = rng_of(self.job.streams, trial);
        self.timers.reset(self.rng.random());
        self.post.reset(self.rng.random());
        self.tallies.reset(self.rng.random());
        self.transport.start(trial, self.rng.random());
        self.requests.clear();
        let costs = self.tariff.costs;
        self.processors.reset();
        self.uplinks = costs.bandwidth_mbps.as_ref().map(|mbps| Uplinks::new(mbps, self.settings.nodes));
        self.genesis = Payload::at_start(costs, &mut self.rng);
        for (is_running, role) in self.is_running.iter_mut().zip(&self.network.roles) {
            *is_running = *role != Role::Crashed;
        }
        self.paces.fill(Pace::default());
        self.restarted_ms.fill(f64::NEG_INFINITY);
        self.fallen_leaders.clear();
        self.faults_done = 0;
        self.vacancy = Vacancy::default();
        self.leaders = Leaders::new(self.job, &self.settings, self.rule, trial);
        self.monitor = Monitor::new(self.settings, self.network, &self.genesis, is_tracing);
        self.monitor.kept_trial = self.reporter.watcher.keeps_rounds().then_some(trial);
        self.highest_reached = 0;
        self.next_block_id = 1;
        self.tracer = is_tracing.then(Tracer::default);
        self.find_next_fault();
    }

    pub fn build(&mut self, node: usize, blueprint: &Blueprint) -> Block {
        let before = blueprint.parent.as_ref().map_or(&self.genesis, Block::payload);
        let payload = before.next(self.tariff.costs, self.now_ms, &mut self.rng);
        let block = Block::new(self.next_block_id, blueprint, payload, self.is_equivocator(node));
        self.work(node, self.tariff.execute_ms(node, &block));
        self.next_block_id += 2;
        self.monitor.note_block(&block);
        block
    }

    #[inline]
    pub fn commit(&mut self, node: usize, block: &Block, view: u32) {
        let was_at = self.monitor.reached_by(node);
        if block.height() < was_at {
            return;
        }
        self.trace_action(node, block.height(), Some(view), || ActionKind::Commit(block.to_string()));
        let blocks_before = self.monitor.sums.blocks;
        let is_first = self.monitor.commit(node, Decision { block: block.clone(), view }, self.now_ms);
        self.highest_reached = self.highest_reached.max(block.height() + 1);
        let is_pipelined = self.settings.consensus.protocol.is_pipelined;
        if is_first && !is_pipelined {
            self.end_height(block, view);
        }
        if !self.requests.is_empty() {
            self.answer_requests(node, was_at);
        }
        if self.monitor.sums.blocks > blocks_before {
            self.report_blocks(blocks_before);
            if !is_pipelined {
                self.close_old_heights();
            }
        }
    }

    /// Tells the selection rule whose votes made this quorum, if it asks.
    #[inline]
    pub fn name_signers(&mut self, quorum: &Quorum, time_ms: f64) {
        if let Some(signers) = self.leaders.signers()
            && self.is_running[quorum.node]
        {
            self.tallies.name_signers(quorum, time_ms, signers);
        }
    }

    fn close_old_heights(&mut self) {
        let mut floor = self.network.live().map(|node| self.monitor.reached_by(node)).min().unwrap_or(0);
        if self.settings.may_miss_messages {
            floor = floor.max(self.monitor.sums.blocks.saturating_sub(OPEN_HEIGHTS));
        }
        self.tallies.close_before(floor);
    }

    pub fn report_blocks(&mut self, blocks_before: u32) {
        self.flush_trace(self.now_ms);
        self.monitor.report(self.reporter.watcher);
        let new_blocks = self.monitor.sums.blocks - blocks_before;
        self.is_stopped |= self.reporter.add_work(0, new_blocks.into()).is_err();
        if self.monitor.is_complete() {
            self.find_next_fault();
        }
    }
}
