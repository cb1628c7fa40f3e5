//! Raft's election. A round is one election after the leader is lost, among nodes whose logs are equal.

use std::cell::RefCell;

use hustings_model::engine::{Reporter, Stopped};
use hustings_model::{Role, round_up_to_tick};
use rand::RngExt;

use super::ledger::Ledger;
use super::{Block, Message, Node, Replica, Simulator};
use crate::random::Sampler;

#[derive(Debug, Clone, Copy)]
pub enum Step {
    RequestVote(u32),
    Reply(u32, bool),
}

impl Message for Step {}

/// The leaders of one round, by term, and when the first was elected.
#[derive(Default)]
struct Outcome {
    leaders: Vec<(u32, Block)>,
    time_ms: f64,
}

struct Server<'a> {
    outcome: &'a RefCell<Outcome>,
    sampler: &'a Sampler<'a>,
    tick_ms: f64,
    is_lost: bool,
    term: u32,
    voted_for: Option<usize>,
    votes: u64,
    timeout_ms: f64,
    /// The timeout that made it a candidate.
    stood_after_ms: f64,
}

pub fn run(mut world: Simulator<Step>, reporter: &mut Reporter) -> Result<Ledger, Stopped> {
    let (network, tick_ms) = (world.rules.network, world.rules.scenario.tick_ms());
    let (samplers, live): (Vec<_>, Vec<_>) =
        (network.laws.iter().map(Sampler::new).collect(), network.with_role(Role::Honest).collect());
    let mut lost = live[world.rng.random_range(0..live.len())];
    while !world.ledger.is_complete() {
        let outcome = RefCell::default();
        let server = |(id, sampler)| Server {
            outcome: &outcome,
            sampler,
            tick_ms,
            is_lost: id == lost,
            term: 0,
            voted_for: None,
            votes: 0,
            timeout_ms: 0.0,
            stood_after_ms: 0.0,
        };
        world.play(&mut samplers.iter().enumerate().map(server).collect::<Vec<_>>(), reporter)?;
        let Outcome { leaders, time_ms } = outcome.into_inner();
        let Some(&(term, block)) = leaders.first() else { break };
        world.ledger.chain.safety_violations +=
            u32::from((1..leaders.len()).any(|place| leaders[..place].iter().any(|other| other.0 == leaders[place].0)));
        world.ledger.close(block, term, time_ms);
        let blocks = world.ledger.report(reporter);
        reporter.add_work(0, blocks)?;
        // The next round starts from this election, though its last replies came later.
        (lost, world.now_ms) = (block.proposer.into(), time_ms);
    }
    Ok(world.ledger)
}

impl Server<'_> {
    /// As in etcd, a new term draws a new timeout, and a vote only restarts the wait.
    fn enter(&mut self, term: u32, node: &mut Node<Step>) {
        (self.term, self.voted_for, self.votes) = (term, None, 0);
        self.timeout_ms = round_up_to_tick(self.sampler.draw(&mut node.world.rng), self.tick_ms);
        self.restart(node);
    }

    fn restart(&self, node: &mut Node<Step>) {
        node.set_timer(
            0,
            if self.term < node.rules().max_views { node.now_ms() + self.timeout_ms } else { f64::INFINITY },
        );
    }
}

impl Replica for Server<'_> {
    type Message = Step;

    fn start(&mut self, node: &mut Node<Step>) {
        if !self.is_lost {
            self.enter(0, node);
        }
    }

    fn receive(&mut self, from: usize, step: &Step, node: &mut Node<Step>) {
        let (Step::RequestVote(term) | Step::Reply(term, _), round) = (*step, node.world.ledger.chain.blocks);
        if self.is_lost {
            return;
        } else if term > self.term {
            self.enter(term, node);
        }
        match *step {
            Step::RequestVote(_) => {
                let grants = term == self.term && *self.voted_for.get_or_insert(from) == from;
                if grants {
                    self.restart(node);
                }
                node.send(from, Step::Reply(self.term, grants), Some(round));
            }
            Step::Reply(_, grants) if grants && term == self.term => {
                self.votes += 1;
                if self.votes == node.rules().quorum {
                    let mut outcome = self.outcome.borrow_mut();
                    outcome.time_ms = if outcome.leaders.is_empty() { node.now_ms() } else { outcome.time_ms };
                    outcome.leaders.push((
                        term,
                        Block {
                            proposer: node.id as u16,
                            timeout_ms: self.stood_after_ms,
                            ballots: f64::NAN,
                            ..Block::default()
                        },
                    ));
                }
            }
            Step::Reply(..) => {}
        }
    }

    fn expire(&mut self, _: usize, node: &mut Node<Step>) {
        // The new leader's heartbeats hold back every node that has reached its term.
        if self.outcome.borrow().leaders.first().is_some_and(|(term, _)| *term <= self.term) {
            return;
        }
        let (round, now_ms) = (node.world.ledger.chain.blocks, node.now_ms());
        node.mark_due(round, now_ms);
        self.stood_after_ms = self.timeout_ms;
        self.enter(self.term + 1, node);
        self.voted_for = Some(node.id);
        node.trace(|| format!("stands in term {}", self.term));
        node.broadcast(Step::RequestVote(self.term), Some(round));
    }
}
