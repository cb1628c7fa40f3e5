//! The event loop: messages in flight and timers, in order of simulated time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use hustings_model::engine::{Job, Reporter, Stopped};
use hustings_model::trace::{Event, EventKind};
use hustings_model::{Consensus, Network, Scenario};
use rand::RngExt;

use super::leaders::Leaders;
use super::ledger::Ledger;
use super::wire::Wire;
use super::{Message, Node, Replica};
use crate::Rule;
use crate::random::{Rng, rng_of};

/// The timers that a replica may have running at once.
pub const SLOTS: usize = 4;

/// Which of the protocols that share a replica it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variant {
    Qbft,
    Ibft2,
    Ibft1,
    Pbft,
    Other,
}

/// When the block period starts. CometBFT waits after its commit, and the others from the block's timestamp.
pub fn period_start_ms(waits_after_commit: bool, timestamp_ms: f64, committed_ms: f64) -> f64 {
    if waits_after_commit { committed_ms } else { timestamp_ms }
}

/// The scenario's keys, read once.
pub struct Rules<'a> {
    pub scenario: &'a Scenario,
    pub network: &'a Network,
    pub consensus: &'a Consensus,
    pub protocol: Variant,
    pub nodes: usize,
    pub rounds: u32,
    /// By node: what its vote counts.
    pub weights: Vec<u64>,
    pub quorum: u64,
    pub timeout_ms: f64,
    pub period_ms: f64,
    pub processing_ms: f64,
    pub max_views: u32,
    pub silent: bool,
    pub equivocates: bool,
    /// Whether a node can be left without a message that it needs. If not, one that is merely slow is never helped.
    pub may_miss_messages: bool,
}

/// Events by time. A key holds the time, random bits that order equal times, a node and a place in a table.
#[derive(Default)]
struct Queue(BinaryHeap<Reverse<u128>>);

impl Queue {
    #[inline]
    fn push(&mut self, time_ms: f64, node: usize, place: u32, rng: &mut Rng) {
        let rest = rng.random::<u64>() << 42 | (node as u64) << 32 | u64::from(place);
        self.0.push(Reverse(u128::from(time_ms.to_bits()) << 64 | u128::from(rest)));
    }

    #[inline]
    fn next_ms(&self) -> f64 {
        self.0.peek().map_or(f64::INFINITY, |key| f64::from_bits((key.0 >> 64) as u64))
    }

    #[inline]
    fn pop(&mut self) -> (usize, usize) {
        self.0.pop().map_or((0, 0), |key| ((key.0 >> 32) as usize & 0x3ff, key.0 as u32 as usize))
    }
}

/// A message, and how many of its copies are still on their way.
struct Parcel<M> {
    from: usize,
    message: M,
    copies: u32,
}

pub struct Simulator<'a, M> {
    pub rules: Rules<'a>,
    pub now_ms: f64,
    pub rng: Rng,
    pub wire: Wire<'a>,
    pub ledger: Ledger,
    pub leaders: Leaders<'a>,
    /// Set once no more timers should fire. Messages in flight still arrive.
    pub winding_down: bool,
    pub(super) stopped: bool,
    arrivals: Queue,
    parcels: Vec<Parcel<M>>,
    free: Vec<u32>,
    /// What the acting node takes before all else: its messages to itself, and those that it had put by.
    own: VecDeque<(usize, M)>,
    timers: Queue,
    /// By node and slot: when the timer runs out, and the earliest entry that it has in the queue.
    deadlines: Vec<[(f64, f64); SLOTS]>,
}

impl<'a, M: Message> Simulator<'a, M> {
    pub fn new(job: &'a Job, rule: &Rule, jitter: &'a hustings_model::Law, trial: u64) -> Self {
        let (scenario, network, mut rng) = (job.scenario, job.network, rng_of(job.streams, trial));
        let consensus = scenario.consensus.as_ref().expect("only a scenario with a protocol is sent here");
        let nodes = network.nodes();
        let protocol = match consensus.protocol.name {
            "qbft" => Variant::Qbft,
            "ibft2" => Variant::Ibft2,
            "ibft1" => Variant::Ibft1,
            "pbft" => Variant::Pbft,
            _ => Variant::Other,
        };
        let weights = if consensus.protocol.weighs_stake { network.stakes.clone() } else { vec![1; nodes] };
        let rules = Rules {
            scenario,
            network,
            consensus,
            protocol,
            nodes,
            rounds: scenario.rounds,
            quorum: consensus.protocol.quorum.of(weights.iter().sum()),
            weights,
            timeout_ms: consensus.view_timeout_ms,
            period_ms: consensus.block_period_ms,
            processing_ms: consensus.processing_ms,
            max_views: consensus.max_views,
            silent: scenario.faults.attack.silent,
            equivocates: scenario.faults.attack.equivocate,
            may_miss_messages: scenario.is_disrupted() || scenario.faults.attack.equivocate,
        };
        let mut own_stream = rng.clone();
        own_stream.jump();
        Self {
            wire: Wire::new(consensus, network, jitter, &mut rng),
            ledger: Ledger::new(&rules),
            leaders: Leaders::new(scenario, network, consensus.protocol, rule, own_stream),
            rules,
            now_ms: 0.0,
            rng,
            winding_down: false,
            stopped: false,
            arrivals: Queue::default(),
            parcels: Vec::new(),
            free: Vec::new(),
            own: VecDeque::new(),
            timers: Queue::default(),
            deadlines: vec![[(f64::INFINITY, f64::INFINITY); SLOTS]; nodes],
        }
    }

    /// Runs a replica on each node until nothing is left to happen.
    pub fn run<R: Replica<Message = M>>(
        mut self,
        replica: impl Fn() -> R,
        reporter: &mut Reporter,
    ) -> Result<Ledger, Stopped> {
        self.play(&mut (0..self.rules.nodes).map(|_| replica()).collect::<Vec<_>>(), reporter)?;
        Ok(self.ledger)
    }

    pub fn play<R: Replica<Message = M>>(
        &mut self,
        replicas: &mut [R],
        reporter: &mut Reporter,
    ) -> Result<(), Stopped> {
        for id in self.rules.network.live() {
            self.step(id, &mut replicas[id], reporter, |replica, node| replica.start(node))?;
        }
        let tracing = reporter.watcher.is_tracing();
        loop {
            let (arrival_ms, timer_ms) =
                (self.arrivals.next_ms(), if self.winding_down { f64::INFINITY } else { self.timers.next_ms() });
            // A message that comes just as a timer runs out is in time.
            if arrival_ms <= timer_ms && arrival_ms.is_finite() {
                let (id, place) = self.arrivals.pop();
                let parcel = &mut self.parcels[place];
                let (from, message) = (parcel.from, parcel.message.clone());
                (parcel.copies, self.now_ms) = (parcel.copies - 1, arrival_ms);
                self.free.extend((parcel.copies == 0).then_some(place as u32));
                if !self.wire.is_down(id, arrival_ms, &mut self.rng) {
                    if tracing {
                        self.trace(format!("{from} to {id}: {message:?}"), id, reporter);
                    }
                    self.step(id, &mut replicas[id], reporter, |replica, node| replica.receive(from, &message, node))?;
                }
            } else if timer_ms.is_finite() {
                let (id, slot) = self.timers.pop();
                let (deadline_ms, queued_ms) = self.deadlines[id][slot];
                if queued_ms == timer_ms {
                    self.deadlines[id][slot] = (f64::INFINITY, f64::INFINITY);
                    if deadline_ms > timer_ms {
                        self.set_timer(id, slot, deadline_ms);
                    } else {
                        self.now_ms = timer_ms;
                        self.step(id, &mut replicas[id], reporter, |replica, node| replica.expire(slot, node))?;
                    }
                }
            } else {
                self.timers.0.clear();
                self.deadlines.fill([(f64::INFINITY, f64::INFINITY); SLOTS]);
                return Ok(());
            }
        }
    }

    #[inline]
    fn step<R: Replica<Message = M>>(
        &mut self,
        id: usize,
        replica: &mut R,
        reporter: &mut Reporter,
        act: impl FnOnce(&mut R, &mut Node<M>),
    ) -> Result<(), Stopped> {
        let mut node = Node { id, world: self, reporter };
        act(replica, &mut node);
        while let Some((from, message)) = node.world.own.pop_front() {
            replica.receive(from, &message, &mut node);
        }
        let blocks = self.ledger.report(reporter);
        if self.stopped { Err(Stopped) } else { reporter.add_work(10, blocks) }
    }

    #[cold]
    pub fn trace(&self, words: String, node: usize, reporter: &mut Reporter) {
        reporter.watcher.observe(Event {
            round: self.ledger.reached[node].max(self.ledger.chain.blocks).min(self.rules.rounds - 1),
            kind: EventKind::Step(words),
            time_ms: Some(self.now_ms),
            ..Event::default()
        });
    }

    /// A timer that is put off keeps its entry, and is queued again when that comes up. Most never run out.
    #[inline]
    pub fn set_timer(&mut self, node: usize, slot: usize, time_ms: f64) {
        let (deadline_ms, queued_ms) = &mut self.deadlines[node][slot];
        *deadline_ms = time_ms.max(self.now_ms);
        if deadline_ms < queued_ms {
            *queued_ms = *deadline_ms;
            self.timers.push(*deadline_ms, node, slot as u32, &mut self.rng);
        }
    }

    /// Hands the acting node a message as soon as it has finished with this one.
    pub fn replay(&mut self, from: usize, message: M) {
        self.own.push_back((from, message));
    }

    /// Sends a copy to each of these nodes, and returns how many left the sender.
    #[inline]
    pub fn post(&mut self, from: usize, recipients: impl Iterator<Item = usize>, message: M) -> u64 {
        let (is_up, place) = (
            !self.wire.is_down(from, self.now_ms, &mut self.rng),
            self.free.last().map_or(self.parcels.len() as u32, |place| *place),
        );
        let (mut sent, mut copies) = (0, 0);
        for to in recipients {
            if to == from {
                self.replay(from, message.clone());
            } else if is_up {
                sent += 1;
                if let Some(arrival_ms) = self.wire.arrival_ms(from, to, self.now_ms, &mut self.rng) {
                    self.arrivals.push(arrival_ms, to, place, &mut self.rng);
                    copies += 1;
                }
            }
        }
        let parcel = Parcel { from, message, copies };
        if copies > 0 && self.free.pop().is_some() {
            self.parcels[place as usize] = parcel;
        } else if copies > 0 {
            self.parcels.push(parcel);
        }
        sent
    }
}
