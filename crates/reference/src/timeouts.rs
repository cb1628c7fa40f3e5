//! Each node's timeout, and what it remembers of earlier ones.

use hustings_model::{Network, Role, Scenario, round_up_to_tick};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::random::{Rng, Sampler};

#[derive(Debug, Clone, Copy, Default)]
pub struct Draw {
    pub timeout_ms: f64,
    /// What the node is ranked on.
    pub score: f64,
    /// Under `correlation`: the standard normal draw that lies as far up its law as the timeout does.
    normal_score: f64,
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
    first_round: bool,
    /// By node: what the last round left, and the latest draw.
    past: Vec<Draw>,
    pub latest: Vec<Draw>,
}

impl<'a> TimeoutDraws<'a> {
    pub fn new(scenario: &Scenario, network: &'a Network) -> Self {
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
            first_round: true,
            past: vec![Draw::default(); network.nodes()],
            latest: vec![Draw::default(); network.nodes()],
        }
    }

    /// Puts each node in a state drawn from its long-run law.
    pub fn start(&mut self, rng: &mut Rng) {
        self.first_round = true;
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
        let smoothing = if self.first_round { 0.0 } else { self.smoothing };
        latest.score = smoothing * past.score + (1.0 - smoothing) * (latest.timeout_ms - self.origin);
    }

    /// The time that a score stands for. It is the timeout itself, unless scores are smoothed.
    pub fn score_ms(&self, draw: &Draw) -> f64 {
        (draw.score + self.origin).max(0.0)
    }

    /// Ends a round: the last ballot's draws become the past.
    pub fn carry_over(&mut self) {
        self.past.copy_from_slice(&self.latest);
        self.first_round = false;
    }
}
