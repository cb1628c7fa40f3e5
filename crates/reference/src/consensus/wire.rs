//! What becomes of a message between two nodes: its delay, loss, a partition, outages.

use hustings_model::{Consensus, Law, Links, Network, Role};
use rand::RngExt;
use rand_distr::Exp1;

use crate::Rng;
use crate::random::Sampler;

pub struct Wire<'a> {
    links: &'a Links,
    jitter: Sampler<'a>,
    loss: f64,
    partition_ms: f64,
    /// The share of time that a node is down, and the mean length of a spell.
    outage: (f64, f64),
    /// By node: whether it is down, and until when.
    states: Vec<(bool, f64)>,
}

impl<'a> Wire<'a> {
    pub fn new(consensus: &'a Consensus, network: &Network, jitter: &'a Law, rng: &mut Rng) -> Self {
        let outage = consensus.disruptions.outage.map_or((0.0, 0.0), |outage| (outage.share, outage.mean_ms));
        let states = network.roles.iter().map(|role| (*role == Role::Crashed, f64::INFINITY)).collect();
        let mut wire = Self {
            links: &consensus.links,
            jitter: Sampler::new(jitter),
            loss: consensus.disruptions.loss,
            partition_ms: consensus.disruptions.partition_ms,
            outage,
            states,
        };
        network.live().filter(|_| outage.0 > 0.0).for_each(|node| wire.draw_state(node, outage.0, 0.0, rng));
        wire
    }

    fn draw_state(&mut self, node: usize, chance_down: f64, now_ms: f64, rng: &mut Rng) {
        let (down, (share, spell_ms)) = (rng.random::<f64>() < chance_down, self.outage);
        self.states[node] = (
            down,
            now_ms + rng.sample::<f64, _>(Exp1) * if down { spell_ms } else { spell_ms * (1.0 - share) / share },
        );
    }

    /// A node that is down sends and hears nothing, while its timers run on.
    #[inline]
    pub fn is_down(&mut self, node: usize, now_ms: f64, rng: &mut Rng) -> bool {
        let ((was_down, until_ms), (share, spell_ms)) = (self.states[node], self.outage);
        if now_ms > until_ms {
            // The chain's own law takes it over any number of spells at once.
            let memory = ((until_ms - now_ms) / (spell_ms * (1.0 - share))).exp();
            self.draw_state(node, share + (f64::from(!was_down) - share) * memory, now_ms, rng);
        }
        self.states[node].0
    }

    #[inline]
    pub fn delay_ms(&self, from: usize, to: usize, rng: &mut Rng) -> f64 {
        self.links.mean_ms(from, to) * self.jitter.draw(rng)
    }

    /// When a message that is sent now arrives, if it does.
    #[inline]
    pub fn arrival_ms(&self, from: usize, to: usize, now_ms: f64, rng: &mut Rng) -> Option<f64> {
        let half = self.states.len() / 2;
        let lost = self.states[to] == (true, f64::INFINITY)
            || (now_ms < self.partition_ms && (from < half) != (to < half))
            || (self.loss > 0.0 && rng.random::<f64>() < self.loss);
        (!lost).then(|| now_ms + self.delay_ms(from, to, rng))
    }
}
