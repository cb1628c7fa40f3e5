//! Every node's timeout, as a key that ranks it. Only as much of the timeout is computed as the ranking needs.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::{Network, Role, Scenario};

use super::Held;
use super::halves::Halves;
use super::presence::Presence;
use crate::lanes::{Floats, Ints, Mask, floats, gather, ints};
use crate::maths::normal;
use crate::random::Rng;
use crate::sampler::{Sampler, specialise};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Keys {
    /// Alike nodes are ranked on their random words.
    Words,
    /// Unlike nodes are ranked on the sampler's scores.
    Scores,
    /// Ticks and memory need the timeouts themselves, and rank on their smoothed score.
    Timeouts,
}

/// What a node carries from round to round.
#[derive(Clone, Copy)]
struct Memory<S: Simd> {
    normal_score: Floats<S>,
    smoothed: Floats<S>,
}

pub struct Timeouts<S: Simd> {
    pub keys: Vec<Ints<S>>,
    /// A faster way to rank, where all nodes are alike and all stand.
    pub halves: Option<Halves<S>>,
    pub sampler: Sampler,
    pub remembers: bool,
    kind: Keys,
    one_law: bool,
    rushing: Vec<usize>,
    /// The key of a claimed zero, which ties with a drawn one.
    rushed_key: i32,
    correlation: f32,
    /// The weight of the new draw in a normal score, and of the new timeout in a smoothed score.
    fresh: (f32, f32),
    first_round: bool,
    /// The bits of each node's timeout, when it remembers.
    latest: Vec<Ints<S>>,
    past: Vec<Memory<S>>,
    next: Vec<Memory<S>>,
}

impl<S: Simd> Timeouts<S> {
    #[inline(always)]
    pub fn new(simd: S, scenario: &Scenario, network: &Network, presence: &Presence<S>) -> Self {
        let (nodes, one_law, remembers) = (network.nodes(), network.has_one_law(), scenario.memory.keeps_timeouts());
        let sampler = Sampler::new(&network.laws, unit_ms(scenario, network), scenario.tick_ms());
        let rushing: Vec<_> = network.with_role(Role::Byzantine).filter(|_| scenario.faults.attack.rush).collect();
        let kind = if one_law && !remembers && (rushing.is_empty() || network.laws[0].cdf(0.0) < 1e-12) {
            Keys::Words
        } else if remembers || scenario.tick_ms() > 0.0 {
            Keys::Timeouts
        } else {
            Keys::Scores
        };
        let correlation = scenario.memory.correlation;
        let memory = vec![
            Memory { normal_score: floats(simd, 0.0), smoothed: floats(simd, 0.0) };
            if remembers { nodes } else { 0 }
        ];
        Self {
            keys: vec![ints(simd, 0); nodes],
            halves: (kind == Keys::Words && rushing.is_empty() && !presence.bars()).then_some(Halves::new(
                simd,
                nodes,
                scenario.election.pool,
            )),
            rushed_key: if kind == Keys::Words || (kind == Keys::Scores && sampler.logarithmic) { i32::MIN } else { 0 },
            sampler,
            remembers,
            kind,
            one_law,
            rushing,
            correlation: correlation as f32,
            fresh: ((1.0 - correlation * correlation).sqrt() as f32, (1.0 - scenario.memory.smoothing) as f32),
            first_round: true,
            latest: vec![ints(simd, 0); memory.len()],
            past: memory.clone(),
            next: memory,
        }
    }

    #[inline(always)]
    pub fn start(&mut self, rng: &mut Rng<S>) {
        self.first_round = true;
        for memory in &mut self.past {
            memory.normal_score = normal(rng.next());
        }
    }

    /// Whether keys are final as they are drawn, so that they can be ranked on the way.
    #[inline(always)]
    pub fn is_plain(&self, presence: &Presence<S>) -> bool {
        self.kind != Keys::Timeouts && self.rushing.is_empty() && !presence.bars()
    }

    /// Draws each node's key, and shows it to `visit`, whose work then fits in the generator's idle cycles.
    #[inline(always)]
    pub fn draw_plain(&mut self, rng: &mut Rng<S>, mut visit: impl FnMut(Ints<S>)) {
        let (sampler, mut draws) = (&self.sampler, *rng);
        if self.kind == Keys::Words {
            for slot in &mut self.keys {
                *slot = draws.next();
                visit(*slot);
            }
        } else if sampler.is_uniform_above_zero {
            for (slot, terms) in self.keys.iter_mut().zip(&sampler.terms) {
                // Any 31 bits will do, since these keys need not rise with their words.
                *slot = Sampler::score(terms, (draws.next() & i32::MAX).to_float::<Floats<S>>()).bitcast();
                visit(*slot);
            }
        } else {
            draws = self.draw_scores(self.keys[0].simd, draws);
            for key in &self.keys {
                visit(*key);
            }
        }
        *rng = draws;
    }

    #[simd]
    fn draw_scores(&mut self, _: S, rng: Rng<S>) -> Rng<S> {
        let sampler = &self.sampler;
        sampler.fill(
            rng,
            &mut self.keys,
            #[inline(always)]
            |node, variate| {
                let bits: Ints<S> = Sampler::score(&sampler.terms[node], variate).bitcast();
                // As whole numbers, negative floats lie below zero, in reverse order.
                if sampler.logarithmic { reflect(bits) } else { bits.max(0) }
            },
        )
    }

    /// Draws a ballot's timeouts. Lanes outside `lanes`, if given, keep the memory of their last ballot.
    #[inline(always)]
    pub fn draw(&mut self, lanes: Option<Mask<S>>, presence: &Presence<S>, rng: &mut Rng<S>) {
        let simd = presence.pool.simd;
        match self.kind {
            Keys::Timeouts => *rng = self.draw_whole(lanes.unwrap_or(Mask::splat(simd, true)), *rng),
            _ => self.draw_plain(rng, drop),
        }
        for &node in &self.rushing {
            self.keys[node] = ints(simd, self.rushed_key);
        }
        presence.bar(&mut self.keys);
    }

    #[simd]
    fn draw_whole(&mut self, lanes: Mask<S>, rng: Rng<S>) -> Rng<S> {
        let (mut rng, sampler) = (rng, &self.sampler);
        specialise!(sampler, variate => {
            for (node, key) in self.keys.iter_mut().enumerate() {
                let Some(past) = self.past.get(node) else {
                    *key = sampler.draw(variate, node, rng.next()).bitcast();
                    continue;
                };
                let next = &mut self.next[node];
                let timeout = if self.correlation == 0.0 {
                    sampler.draw(variate, node, rng.next())
                } else {
                    let z = normal(rng.next()) * self.fresh.0 + past.normal_score * self.correlation;
                    next.normal_score = lanes.select(z, next.normal_score);
                    sampler.value(Sampler::score(&sampler.terms[node], sampler.variate_at(variate, z)))
                };
                let anew = self.first_round || self.fresh.1 == 1.0;
                let smoothed = if anew { timeout } else { (timeout - past.smoothed) * self.fresh.1 + past.smoothed };
                next.smoothed = lanes.select(smoothed, next.smoothed);
                (*key, self.latest[node]) = (smoothed.bitcast(), timeout.bitcast());
            }
        });
        if self.remembers {
            for &node in &self.rushing {
                self.latest[node] = ints(lanes.token(), 0);
            }
        }
        rng
    }

    /// Puts the words of one of the rounds that were ranked by halves in `keys`, for a trace.
    pub fn recall(&mut self, round: usize, held: &Held<S>) {
        if let Some(halves) = &self.halves {
            halves.words(round, held.timeout.bitcast(), &mut self.keys);
        }
    }

    /// Ends a round: the last ballot's draws become the past.
    #[inline(always)]
    pub fn carry_over(&mut self) {
        if self.remembers {
            std::mem::swap(&mut self.past, &mut self.next);
            self.first_round = false;
        }
    }

    /// Turns each leader's key, which stands in place of its timeout, into that timeout.
    #[simd]
    pub fn convert(&self, simd: S, rounds: &mut [Held<S>]) {
        let (sampler, rushes) = (&self.sampler, !self.rushing.is_empty());
        if (self.kind == Keys::Scores && !sampler.logarithmic) || (self.kind == Keys::Timeouts && !self.remembers) {
            // The key is the timeout.
            return;
        }
        specialise!(sampler, variate => {
            for held in rounds {
                let key: Ints<S> = held.timeout.bitcast();
                held.timeout = match self.kind {
                    Keys::Words => sampler.draw(variate, 0, key),
                    Keys::Scores => sampler.value(reflect(key).bitcast()),
                    Keys::Timeouts => gather(&self.latest, held.leader).bitcast(),
                };
                if rushes && !self.remembers {
                    held.timeout = key.simd_eq(self.rushed_key).select(floats(simd, 0.0), held.timeout);
                }
            }
        })
    }

    /// The timeout of the node that holds this key.
    #[inline(always)]
    pub fn of_key(&self, key: Ints<S>, node: Ints<S>) -> Floats<S> {
        let mut held = [Held { leader: node, timeout: key.bitcast(), ballots: key.bitcast() }];
        self.convert(key.simd, &mut held);
        held[0].timeout
    }

    /// The timeout of a leader that was chosen without regard to it.
    #[inline(always)]
    pub fn of_picked(&mut self, leader: Ints<S>, presence: &Presence<S>, rng: &mut Rng<S>) -> Floats<S> {
        if self.remembers {
            self.draw(None, presence, rng);
            return gather(&self.latest, leader).bitcast();
        }
        let word = rng.next();
        let mut timeout = if self.one_law {
            self.sampler.draw(self.sampler.variate, 0, word)
        } else {
            self.sampler.draw_each(leader, word)
        };
        for &node in &self.rushing {
            timeout = leader.simd_eq(node as i32).select(floats(word.simd, 0.0), timeout);
        }
        timeout
    }
}

/// Swaps the bits of a float with a whole number in the same order, both ways.
#[inline(always)]
fn reflect<S: Simd>(bits: Ints<S>) -> Ints<S> {
    bits ^ ((bits >> 31) & i32::MAX)
}

/// A time near the winners' timeouts, which can be 10^−50 of the mean among many nodes with a small Weibull shape.
fn unit_ms(scenario: &Scenario, network: &Network) -> f64 {
    let standing = (network.live().count() as f64 - f64::from(scenario.memory.cooldown))
        * (1.0 - scenario.faults.outage.map_or(0.0, |outage| outage.share));
    let lowest_wins =
        scenario.election.rule.basis == hustings_model::Basis::Timeouts && !scenario.memory.keeps_timeouts();
    let rivals = if lowest_wins { (standing / scenario.election.pool as f64).max(1.0) } else { 1.0 };
    let z = -libm::log(rivals).sqrt();
    let laws = if network.has_one_law() { &network.laws[..1] } else { &network.laws };
    laws.iter().map(|law| law.at_score(z)).filter(|ms| *ms > 0.0).reduce(f64::min).unwrap_or(1.0)
}
