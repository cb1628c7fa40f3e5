//! A trial's rounds, each of ballots, under any selection rule.

use hustings_model::engine::{Job, Reporter, Stopped};
use hustings_model::trace::{Event, EventKind};
use hustings_model::{Network, Role, RoundResult, Scenario, TrialResults};
use hustings_text::Invalid;
use rand::RngExt;

use crate::counts::Counts;
use crate::random::{Rng, rng_of};
use crate::round::Round;
use crate::rule::{Rule, Selection};

/// Adds the job's trials to the results. Its scenario has this rule, and no protocol.
pub fn simulate(job: &Job, rule: &Rule, results: &mut TrialResults, reporter: &mut Reporter) -> Result<(), Stopped> {
    let keeps_rounds = reporter.watcher.keeps_rounds();
    for trial in job.trials.clone() {
        let mut elections = Elections::new(job.scenario, job.network, rule, rng_of(job.streams, trial));
        let mut counts = Counts::new(job.network.nodes());
        for round in 0..job.scenario.rounds {
            let leader = elections.hold(reporter)?;
            if let Some(leader) = leader {
                let timeout_ms = elections.round.timeout_ms(leader);
                let ballots = f64::from(elections.round.ballot);
                counts.add(leader, timeout_ms, ballots);
                if keeps_rounds {
                    let leader = leader as u32;
                    reporter.watcher.keep_round(RoundResult { trial, round, leader, timeout_ms, ballots, block: None });
                }
            }
            elections.end_round(leader);
            results.stop_at(elections.fault())?;
            reporter.add_work(job.network.nodes(), 1)?;
        }
        counts.push_to(results, None);
    }
    Ok(())
}

/// The elections of one trial.
pub struct Elections<'a> {
    /// The round under way.
    pub round: Round<'a>,
    pub(crate) selection: Box<dyn Selection>,
}

impl<'a> Elections<'a> {
    /// Before the first round.
    pub fn new(scenario: &'a Scenario, network: &'a Network, rule: &Rule, rng: Rng) -> Self {
        let mut round = Round::new(scenario, network, rng);
        if let Some(outage) = scenario.faults.outage {
            for node in network.live() {
                round.down[node] = round.rng.random_bool(outage.share);
            }
        }
        round.timeouts.start(&mut round.rng);
        Self { selection: (rule.start)(&round), round }
    }

    /// About the first score that was not a number, if any was. The trial then means nothing.
    pub fn fault(&self) -> Option<&Invalid> {
        self.round.timeouts.fault.as_ref()
    }

    /// Says which nodes are down, where time decides that and not rounds.
    pub fn set_down(&mut self, mut is_down: impl FnMut(usize) -> bool) {
        for (node, down) in self.round.down.iter_mut().enumerate() {
            *down = is_down(node);
        }
    }

    /// How long the latest pool took to form: its slowest timeout. It is 0 if the rule drew none.
    pub fn time_to_form_pool_ms(&self) -> f64 {
        if self.round.has_drawn { self.round.slowest_in_pool_ms } else { 0.0 }
    }

    /// Holds ballots until one chooses a node that is up. Nothing if the round stalls.
    pub fn hold(&mut self, reporter: &mut Reporter) -> Result<Option<usize>, Stopped> {
        let max_ballots = self.round.scenario.election.max_ballots;
        if self.round.can_elect() {
            for ballot in 1..=max_ballots {
                let leader = self.ballot(ballot).filter(|node| !self.round.is_down(*node));
                if let Some(leader) = leader {
                    self.draw_for(leader);
                }
                if reporter.watcher.is_tracing() {
                    reporter.watcher.observe(self.event(leader));
                }
                reporter.add_work(4 * self.round.network.nodes(), 0)?;
                if leader.is_some() {
                    return Ok(leader);
                }
            }
        }
        self.round.ballot = max_ballots;
        if reporter.watcher.is_tracing() {
            let round = self.round.number;
            reporter.watcher.observe(Event {
                round,
                ballots: max_ballots,
                kind: EventKind::Stalled,
                ..Event::default()
            });
        }
        Ok(None)
    }

    /// Holds one ballot, and returns its winner even if that is down.
    pub fn ballot(&mut self, ballot: u32) -> Option<usize> {
        self.round.ballot = ballot;
        if ballot == 1 {
            self.round.votes.clear();
        }
        let winner = self.selection.ballot(&mut self.round);
        if !self.round.has_drawn {
            self.round.pool.clear();
            self.round.pool.extend(winner);
        }
        winner
    }

    /// A leader that was chosen without timeouts still draws one, to show what ignoring them costs.
    pub fn draw_for(&mut self, leader: usize) {
        let round = &mut self.round;
        if round.has_drawn {
            return;
        }
        if round.scenario.keeps_draws() {
            round.draw_timeouts();
        } else {
            round.timeouts.draw(leader, &mut round.rng);
        }
    }

    /// Moves every node's state on by one round, whether or not it had a leader.
    pub fn end_round(&mut self, leader: Option<usize>) {
        let round = &mut self.round;
        self.selection.end(round, leader);
        if round.scenario.keeps_draws() {
            if !round.has_drawn {
                round.draw_timeouts();
            }
            round.timeouts.carry_over(leader);
        }
        round.number += 1;
        round.has_drawn = false;
        if let Some(leader) = leader {
            round.previous_leader = Some(leader);
            round.rested_at[leader] = round.number + round.scenario.memory.cooldown;
        }
        if let Some(outage) = round.scenario.faults.outage {
            let to_recover = outage.chance_to_recover();
            let to_fail = outage.chance_to_fail().min(1.0);
            for node in round.network.with_role(Role::Honest).chain(round.network.with_role(Role::Byzantine)) {
                if round.rng.random_bool(if round.down[node] { to_recover } else { to_fail }) {
                    round.down[node] = !round.down[node];
                }
            }
        }
    }

    /// The latest ballot, for a trace.
    fn event(&self, leader: Option<usize>) -> Event {
        let round = &self.round;
        let timeout_ms = |node: usize| round.can_stand(node).then(|| round.timeout_ms(node));
        let score = |node: usize| round.can_stand(node).then(|| round.timeouts.latest[node].score);
        let has_scores = round.has_drawn && round.scenario.election.score.is_some();
        Event {
            round: round.number,
            ballots: round.ballot,
            timeouts_ms: if round.has_drawn {
                (0..round.network.nodes()).map(timeout_ms).collect()
            } else {
                Vec::new()
            },
            scores: if has_scores { (0..round.network.nodes()).map(score).collect() } else { Vec::new() },
            pool: round.pool.clone(),
            votes: round.votes.clone(),
            kind: match leader {
                Some(leader) => EventKind::Elected { leader, timeout_ms: round.timeout_ms(leader) },
                None => EventKind::Failed,
            },
            time_ms: None,
        }
    }
}
