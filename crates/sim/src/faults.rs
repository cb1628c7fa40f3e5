//! Faults that strike while a trial runs: those of a schedule, and the loss of Raft's leader.

use hustings_model::trace::ActionKind;
use hustings_model::{Fault, FaultKind, Role};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::leaders::{Leader, ViewId};
use crate::world::World;

/// One round of a protocol that is an election alone.
#[derive(Default)]
pub struct Vacancy {
    /// The rounds before it.
    pub round: u32,
    /// The leader that was lost. It stays down through the round.
    pub lost: usize,
    /// The survivors whose logs are shorter.
    pub behind: Vec<usize>,
    /// The term and the node of each win so far.
    wins: Vec<(u32, usize)>,
}

impl World<'_, '_> {
    /// When the schedule next strikes. It waits while a round winds down, and ends with the trial.
    pub(crate) fn find_next_fault(&mut self) {
        let next = self.settings.consensus.disruptions.schedule.get(self.faults_done);
        let next = next.filter(|_| !self.timers.is_frozen() && !self.monitor.is_complete());
        self.next_fault_ms = next.map_or(f64::INFINITY, |fault| fault.at_ms.max(self.now_ms));
    }

    /// When the schedule next crashes or restarts this node by name, if that is before this time. Otherwise infinity.
    #[inline]
    pub(crate) fn stops_ms(&self, node: usize, before_ms: f64) -> f64 {
        if before_ms <= self.next_fault_ms {
            return f64::INFINITY;
        }
        let faults = self.settings.consensus.disruptions.schedule[self.faults_done..].iter();
        let stops_it = |fault: &&Fault| {
            matches!(fault.kind, FaultKind::Crash | FaultKind::Restart) && fault.target.nodes.contains(&node)
        };
        faults.take_while(|fault| fault.at_ms < before_ms).find(stops_it).map_or(f64::INFINITY, |fault| fault.at_ms)
    }

    /// Faults that are due as the replicas start come before anything that those do.
    pub(crate) fn strike_before_start(&mut self) {
        while self.next_fault_ms <= self.now_ms {
            if self.settings.consensus.protocol.has_views() && self.leaders.claim_wait_ms.is_none() {
                self.instant_leader(ViewId::default(), 0);
            }
            self.strike();
        }
    }

    /// Returns the nodes that start again.
    pub(crate) fn strike(&mut self) -> Vec<usize> {
        let schedule = &self.settings.consensus.disruptions.schedule;
        let Fault { at_ms, kind, target } = &schedule[self.faults_done];
        self.faults_done += 1;
        if self.faults_done == schedule.len() {
            self.monitor.last_fault_ms = Some(*at_ms);
        }
        self.find_next_fault();

        let mut nodes = target.nodes.to_vec();
        if target.includes_leader {
            nodes.extend(self.leaders_struck_by(*kind));
            nodes.sort_unstable();
            nodes.dedup();
        }
        nodes.retain(|node| self.network.roles[*node] != Role::Crashed);
        for &node in &nodes {
            self.trace_action(node, self.monitor.reached_by(node), None, || ActionKind::Fault(*kind));
        }
        match kind {
            FaultKind::Crash | FaultKind::Restart => {
                for &node in &nodes {
                    self.stop_or_start(node, *kind == FaultKind::Restart);
                }
            }
            FaultKind::Isolate => {
                let heal = schedule[self.faults_done..].iter().find(|fault| fault.kind == FaultKind::Heal);
                self.transport.partitions.isolate(&nodes, heal.map_or(f64::INFINITY, |heal| heal.at_ms));
            }
            FaultKind::Heal => {
                self.transport.partitions.heal();
                // Their delays are yet to be drawn, which would let them cross an isolation that has ended.
                self.requests.clear();
            }
        }
        if *kind == FaultKind::Restart { nodes } else { Vec::new() }
    }

    /// Whoever leads now. But `crash,leader` and then `restart,leader` mean the same node.
    fn leaders_struck_by(&mut self, kind: FaultKind) -> Vec<usize> {
        if kind == FaultKind::Restart && !self.fallen_leaders.is_empty() {
            return self.fallen_leaders.clone();
        }
        if kind == FaultKind::Crash {
            self.fallen_leaders.extend(self.leaders.latest);
        }
        self.leaders.latest.into_iter().collect()
    }

    fn stop_or_start(&mut self, node: usize, starts: bool) {
        self.is_running[node] = starts;
        self.timers.stop_all(node);
        self.forget_elections(node);
        self.processors.restart(node);
        if let Some(uplinks) = &mut self.uplinks {
            uplinks.clear(node);
        }
        self.paces[node] = Default::default();
        if starts {
            self.restarted_ms[node] = self.now_ms;
            self.fallen_leaders.retain(|fallen| *fallen != node);
            self.tallies.forget(node, self.now_ms, &mut self.queue);
        }
    }

    /// Starts a round in which the latest leader is lost. In the first, that is any live node.
    pub(crate) fn lose_leader(&mut self) {
        let failover = self.settings.consensus.failover;
        self.vacancy.lost = match self.vacancy.wins.first() {
            Some((_, leader)) => *leader,
            None => self.network.live().collect::<Vec<_>>().choose(&mut self.rng).copied().unwrap_or(0),
        };
        self.leaders.latest = Some(self.vacancy.lost);
        self.vacancy.wins.clear();
        self.vacancy.round = self.monitor.sums.blocks;
        if failover.behind > 0 {
            let survivors: Vec<_> = self.network.live().filter(|node| *node != self.vacancy.lost).collect();
            self.vacancy.behind = survivors.sample(&mut self.rng, failover.behind).copied().collect();
        }
        self.timers.reset(self.rng.random());
        self.tallies.close_before(self.monitor.sums.blocks);
        self.find_next_fault();
        self.monitor.start_round_at(self.now_ms + failover.heartbeat_ms * self.rng.random::<f64>());
    }

    /// The first win ends the round. Its heartbeats hold back all timers, while the messages on their way still arrive.
    pub(crate) fn win_term(&mut self, leader: Leader, term: u32) {
        if self.vacancy.wins.iter().any(|(won, winner)| *won == term && *winner != leader.node) {
            self.monitor.sums.safety_violations += 1;
        }
        self.vacancy.wins.push((term, leader.node));
        if self.vacancy.wins.len() == 1 {
            let blocks_before = self.monitor.sums.blocks;
            self.monitor.close(leader, term, None, self.now_ms);
            self.timers.freeze();
            self.find_next_fault();
            self.report_blocks(blocks_before);
        }
    }

    pub(crate) fn has_another_vacancy(&self) -> bool {
        !self.vacancy.wins.is_empty() && !self.monitor.is_complete()
    }
}
