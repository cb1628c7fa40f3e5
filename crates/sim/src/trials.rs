//! The event loop: it hands each replica its messages, quorums and timers, in order of simulated time.

use hustings_model::TrialResults;
use hustings_model::engine::{Job, Reporter, Stopped};
use hustings_model::trace::ActionKind;
use hustings_reference::Rule;
use hustings_simd::SimdLevel;

use crate::events::{Content, Source};
use crate::leaders::{CLAIM_TIMER, ELECTION_TIMERS};
use crate::node::Node;
use crate::protocol::Replica;
use crate::quorums::{Delivery, Told};
use crate::receiving::Checked;
use crate::world::World;

/// The events between two reports of work, and about how many nanoseconds that is among few nodes.
const EVENTS_PER_REPORT: usize = 64;
const WORK_PER_REPORT: usize = 16 * EVENTS_PER_REPORT;

/// Some trials to simulate, and where their results go.
pub struct Trials<'a, 'w> {
    /// The scenario, and which of its trials.
    pub job: &'a Job<'a>,
    /// The scenario's selection rule.
    pub rule: &'a Rule,
    /// The vector instructions to use. They change no result.
    pub level: SimdLevel,
    /// How votes reach their recipients. That changes no result either.
    pub delivery: Delivery,
    /// The trials are added to these.
    pub results: &'a mut TrialResults,
    /// Hears how far they are, and can stop them.
    pub reporter: &'a mut Reporter<'w>,
}

pub fn run<R: Replica>(trials: Trials) -> Result<(), Stopped> {
    let Trials { job, rule, level, delivery, results, reporter } = trials;
    let node = Node { id: 0, world: World::new(job, rule, level, delivery, reporter) };
    let mut simulator = Simulator::<R> { replicas: Vec::new(), node, told: Told::default() };
    for trial in job.trials.clone() {
        simulator.node.world.start_trial(trial);
        simulator.run_trial()?;
        let world = &mut simulator.node.world;
        results.stop_at(world.leaders.elections.fault())?;
        world.flush_trace(f64::INFINITY);
        world.monitor.finish(results, world.reporter.watcher);
    }
    Ok(())
}

struct Simulator<'a, 'w, R> {
    /// By node.
    replicas: Vec<R>,
    /// It stands for whichever node is acting.
    node: Node<'a, 'w>,
    told: Told,
}

impl<R: Replica> Simulator<'_, '_, R> {
    fn run_trial(&mut self) -> Result<(), Stopped> {
        if self.node.settings().consensus.protocol.makes_blocks() {
            return self.run_replicas();
        }
        loop {
            self.node.world.lose_leader();
            self.run_replicas()?;
            if !self.node.world.has_another_vacancy() {
                return Ok(());
            }
        }
    }

    /// Runs new replicas until nothing is left to happen.
    fn run_replicas(&mut self) -> Result<(), Stopped> {
        let settings = *self.node.settings();
        self.replicas.clear();
        self.replicas.resize_with(settings.nodes, || R::new(&settings));
        self.node.world.strike_before_start();
        for id in 0..settings.nodes {
            self.act(id, R::start);
        }
        loop {
            let is_over = !(0..EVENTS_PER_REPORT).all(|_| self.step());
            let world = &mut self.node.world;
            world.reporter.add_work(WORK_PER_REPORT + EVENTS_PER_REPORT * settings.nodes, 0)?;
            if world.is_stopped {
                return Err(Stopped);
            }
            if is_over {
                return Ok(());
            }
        }
    }

    /// Handles the next event, if there is one. Of those at one moment, faults come first and timers last.
    #[inline]
    fn step(&mut self) -> bool {
        let world = &self.node.world;
        let event = world.queue.first();
        let arrival_ms = event.time_ms();
        let timer_ms = world.timers.next_ms();
        if arrival_ms <= timer_ms && arrival_ms < world.next_fault_ms {
            if event.source() == Source::Envelope {
                self.deliver_envelope(arrival_ms);
            } else {
                self.deliver_quorum(arrival_ms);
            }
        } else if timer_ms < world.next_fault_ms {
            self.fire_timer(timer_ms);
        } else if world.next_fault_ms < f64::INFINITY {
            self.strike();
        } else {
            return false;
        }
        true
    }

    #[inline(always)]
    fn act(&mut self, id: usize, action: impl FnOnce(&mut R, &mut Node)) {
        act(&mut self.replicas, &mut self.node, id, action);
    }

    #[inline]
    fn deliver_envelope(&mut self, time_ms: f64) {
        let world = &mut self.node.world;
        let Some(arrival) = world.post.deliver(&mut world.queue) else { return };
        match &*arrival.content {
            Content::Message { from, message } if !world.has_queues => {
                world.now_ms = time_ms;
                self.act(arrival.node, |replica, node| replica.on_message(*from, message, node));
            }
            Content::Message { .. } | Content::QueuedVote { .. } => {
                world.now_ms = time_ms;
                world.receive(&arrival);
            }
            Content::Checked { checked, ticket } => {
                world.now_ms = time_ms;
                if world.is_done_with(arrival.node, checked, *ticket) {
                    self.take_checked(arrival.node, checked);
                }
            }
            Content::ChainRequest { asker, answer_arrives_ms } => {
                world.now_ms = time_ms;
                if world.is_running[arrival.node] {
                    world.answer(arrival.node, *asker, *answer_arrives_ms);
                }
            }
            Content::Vote { tally, row } => {
                world.tallies.count_copy(*tally, *row, arrival.node, time_ms, &mut world.queue)
            }
        }
        let world = &mut self.node.world;
        world.post.hand_back(arrival, &mut world.queue);
    }

    #[inline(never)]
    fn take_checked(&mut self, id: usize, checked: &Checked) {
        match checked {
            Checked::Message { from, message } => {
                self.act(id, |replica, node| replica.on_message(*from, message, node))
            }
            Checked::Quorum(quorum) => self.act(id, |replica, node| replica.on_quorum(quorum, node)),
            Checked::ElectionNews => self.node.world.on_election_news(id),
        }
    }

    #[inline]
    fn deliver_quorum(&mut self, time_ms: f64) {
        let world = &mut self.node.world;
        let Some(quorum) = world.tallies.take_event(&mut world.queue, &mut self.told) else { return };
        world.now_ms = time_ms;
        let tally = world.tallies.tally(quorum.index);
        if tally.topic.ballot > 0 {
            return world.on_election_news(quorum.node);
        }
        world.name_signers(&quorum, time_ms);
        let told = &self.told.message;
        act(&mut self.replicas, &mut self.node, quorum.node, |replica, node| replica.on_quorum(told, node));
    }

    #[inline(never)]
    fn fire_timer(&mut self, time_ms: f64) {
        let world = &mut self.node.world;
        let Some(expired) = world.timers.pop() else { return };
        world.now_ms = time_ms;
        let election_timer = expired.timer.checked_sub(CLAIM_TIMER);
        let height = world.monitor.reached_by(expired.node).max(world.vacancy.round);
        world.trace_action(expired.node, height, None, || {
            let name = election_timer.map_or(R::TIMERS.get(expired.timer), |timer| ELECTION_TIMERS.get(timer));
            ActionKind::Timer(name.copied().unwrap_or_default())
        });
        if election_timer.is_none() {
            self.act(expired.node, |replica, node| replica.on_timer(expired.timer, node));
        } else if world.on_election_timer(expired.node, expired.timer) {
            self.act(expired.node, R::on_leader);
        }
    }

    #[inline(never)]
    fn strike(&mut self) {
        let world = &mut self.node.world;
        world.now_ms = world.next_fault_ms;
        world.flush_trace(world.now_ms.next_down().max(0.0));
        for id in world.strike() {
            self.act(id, R::restart);
        }
    }
}

/// Lets a replica act, and then take its messages to itself. A node that is stopped does nothing.
#[inline(always)]
fn act<R: Replica>(replicas: &mut [R], node: &mut Node, id: usize, action: impl FnOnce(&mut R, &mut Node)) {
    if !node.world.is_running[id] {
        return;
    }
    node.id = id;
    action(&mut replicas[id], node);
    if !node.world.own_messages.is_empty() {
        take_own_messages(&mut replicas[id], node);
    }
}

#[inline(never)]
fn take_own_messages<R: Replica>(replica: &mut R, node: &mut Node) {
    while let Some(message) = node.world.own_messages.pop_front() {
        replica.on_message(node.id, &message, node);
    }
}
