//! Each node's timeout, and what it remembers of earlier ones.

use hustings_model::{Network, Role, Scenario, Score, Variable, round_up_to_tick};
use hustings_text::Invalid;
use rand::RngExt;
use rand_distr::{Open01, StandardNormal};

use crate::random::{Rng, Sampler};

/// A higher score waits this long before its claim, as the longest timeout would.
const LONGEST_WAIT_MS: f64 = 1e9;

#[derive(Debug, Clone, Copy, Default)]
pub struct Draw {
    pub timeout_ms: f64,
    /// What the node is ranked on.
    pub score: f64,
    /// Under `correlation`: the standard normal draw that lies as far up its law as the timeout does.
    normal_score: f64,
}

/// The rounds that one node has led.
#[derive(Clone, Copy, Default)]
struct Record {
    wins: u32,
    /// The round after the last of them.
    idle_since: u32,
}

pub struct TimeoutDraws<'a> {
    network: &'a Network,
    samplers: Vec<Sampler<'a>>,
    rushes: bool,
    tick_ms: f64,
    correlation: f64,
    smoothing: f64,
    /// Scores are kept as distances from the usual timeout, so that old differences fade without being rounded off.
    origin: f64,
    /// The rounds that are over.
    round: u32,
    /// The user's formula, each node's record for it, and the first of its values that was not a number.
    formula: Option<&'a Score>,
    records: Vec<Record>,
    pub fault: Option<Invalid>,
    /// By node: what the last round left, and the latest draw.
    past: Vec<Draw>,
    pub latest: Vec<Draw>,
}

impl<'a> TimeoutDraws<'a> {
    pub fn new(scenario: &'a Scenario, network: &'a Network) -> Self {
        let smoothing = scenario.memory.smoothing;
        let usual = network.laws[0].usual_tick(scenario.tick_ms());
        Self {
            network,
            samplers: network.laws.iter().map(Sampler::new).collect(),
            rushes: scenario.faults.attack.rush,
            tick_ms: scenario.tick_ms(),
            correlation: scenario.memory.correlation,
            smoothing,
            origin: if smoothing > 0.0 && usual.chance > 0.1 { usual.ms } else { 0.0 },
            round: 0,
            formula: scenario.election.score.as_ref(),
            records: vec![Record::default(); if scenario.election.score.is_some() { network.nodes() } else { 0 }],
            fault: None,
            past: vec![Draw::default(); network.nodes()],
            latest: vec![Draw::default(); network.nodes()],
        }
    }

    /// Puts each node in a state drawn from its long-run law.
    pub fn start(&mut self, rng: &mut Rng) {
        if self.correlation != 0.0 {
            for past in &mut self.past {
                past.normal_score = rng.sample(StandardNormal);
            }
        }
    }

    /// Draws the node's timeout afresh from where the last round left it.
    pub fn draw(&mut self, node: usize, rng: &mut Rng) {
        let past = self.past[node];
        let latest = &mut self.latest[node];
        let ms = if self.correlation == 0.0 {
            self.samplers[node].draw(rng)
        } else {
            let fresh = (1.0 - self.correlation.powi(2)).sqrt() * rng.sample::<f64, _>(StandardNormal);
            latest.normal_score = self.correlation * past.normal_score + fresh;
            self.network.laws[node].at_score(latest.normal_score)
        };
        let rushed = self.rushes && self.network.roles[node] == Role::Byzantine;
        latest.timeout_ms = if rushed { 0.0 } else { round_up_to_tick(ms, self.tick_ms) };
        if let Some(formula) = self.formula {
            self.latest[node].score = self.evaluate(formula, node, rng);
            return;
        }
        let smoothing = if self.round == 0 { 0.0 } else { self.smoothing };
        latest.score = smoothing * past.score + (1.0 - smoothing) * (latest.timeout_ms - self.origin);
    }

    fn evaluate(&mut self, formula: &Score, node: usize, rng: &mut Rng) -> f64 {
        let uniform = if formula.uses(Variable::Uniform) { rng.sample(Open01) } else { f64::NAN };
        let variables = |variable| match variable {
            Variable::Timeout => self.latest[node].timeout_ms,
            Variable::Uniform => uniform,
            Variable::Round => self.round.into(),
            Variable::Wins => self.records[node].wins.into(),
            Variable::Idle => (self.round - self.records[node].idle_since).into(),
            Variable::Previous => self.past[node].score,
        };
        let score = formula.of(node, &variables);
        if score.is_nan() && self.fault.is_none() && self.network.roles[node] != Role::Crashed {
            self.fault = Some(formula.not_a_number(node, &variables));
        }
        // Adding 0 turns −0 into 0, so that the two tie.
        if score.is_nan() { 0.0 } else { score + 0.0 }
    }

    /// The time that a score stands for. It is the timeout itself, unless scores are smoothed or have a formula.
    pub fn score_ms(&self, draw: &Draw) -> f64 {
        let ms = (draw.score + self.origin).max(0.0);
        if self.formula.is_some() { ms.min(LONGEST_WAIT_MS) } else { ms }
    }

    /// How long a node waits before it stands in an instant election.
    pub fn instant_wait_ms(&self, node: usize) -> f64 {
        let draw = &self.latest[node];
        if self.formula.is_some() { self.score_ms(draw) } else { draw.timeout_ms }
    }

    /// Ends a round: the last ballot's draws become the past.
    pub fn carry_over(&mut self, leader: Option<usize>) {
        self.past.copy_from_slice(&self.latest);
        self.round += 1;
        if let Some(record) = leader.and_then(|leader| self.records.get_mut(leader)) {
            record.wins += 1;
            record.idle_since = self.round;
        }
    }
}
