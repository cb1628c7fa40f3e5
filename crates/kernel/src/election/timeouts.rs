//! Every node's timeout, as a whole number that ranks it: its *key*.
//!
//! Only as much of each timeout is worked out as the ranking needs. The rest is done for the leader alone, from its
//! *draw*. That is its key, except under smoothing or a user's score, where the draws are set aside.
//!
//! `W` rounds in a row are drawn together, as the columns of a wide table.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::{Basis, Law, Network, Role, Scenario};
use hustings_simd::lanes::{Floats, Ints, Mask, floats, in_float_order, ints};
use hustings_simd::random::Rng;
use hustings_simd::sampler::{Draws, Sampler, Scale, Variate, at_least_zero};
use hustings_simd::stock::Stock;
use hustings_simd::table::gather_each;

use crate::batch::BATCH;

/// A chance of a timeout of exactly zero that is too small to matter.
const NEVER_ZERO: f64 = 1e-12;

/// What the keys are made of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum KeyKind {
    /// Random words, where all nodes have one law. Any of them is as likely to come first among equal timeouts.
    Word,
    /// Correlated standard normal draws, where all have one law that never gives equal timeouts.
    Normal,
    /// The sampler's logarithmic scores.
    Logarithm,
    /// The timeouts themselves, or their smoothed scores.
    Timeout,
}

/// A value for each row that carries over from round to round.
struct Carried<S: Simd> {
    /// As the last round left it, and after the latest draw.
    past: Vec<Floats<S>>,
    latest: Vec<Floats<S>>,
    /// The weights of the past and of the new draw.
    past_weight: f32,
    fresh_weight: f32,
}

impl<S: Simd> Carried<S> {
    /// Nothing if the past has no weight.
    fn new(simd: S, rows: usize, past_weight: f64, fresh_weight: f64) -> Option<Self> {
        (past_weight != 0.0).then(|| Self {
            past: vec![floats(simd, 0.0); rows],
            latest: vec![floats(simd, 0.0); rows],
            past_weight: past_weight as f32,
            fresh_weight: fresh_weight as f32,
        })
    }

    /// Turns fresh standard normal draws into the next steps of each row's series.
    #[inline(always)]
    fn correlate<const W: usize>(&mut self, draws: &mut [[Floats<S>; W]]) {
        let Self { past_weight, fresh_weight, .. } = *self;
        for ((draws, past), latest) in draws.iter_mut().zip(&self.past).zip(&mut self.latest) {
            let mut normal = *past;
            for draw in draws {
                normal = *draw * fresh_weight + normal * past_weight;
                *draw = normal;
            }
            *latest = normal;
        }
    }
}

pub struct Timeouts<S: Simd> {
    /// By row and column.
    pub keys: Vec<Ints<S>>,
    kind: KeyKind,
    /// It has a law for each row.
    sampler: Sampler,
    has_one_law: bool,
    /// Whether timeouts are uniform, independent, above zero and not rounded. A word then gives one in a single step.
    is_plain_uniform: bool,
    /// Draws made ahead. Under correlation the variates are normal, whatever the law.
    words: Stock<Ints<S>>,
    variates: Draws<S>,
    /// The rows that claim a timeout of zero.
    rushing: Vec<usize>,
    /// Under correlation: the standard normal draw that lies as far up its law as the timeout does.
    normals: Option<Carried<S>>,
    /// Under smoothing: the scores.
    smoothed: Option<Carried<S>>,
    is_scored: bool,
    /// Under smoothing or a user's score: the bits of the latest timeouts.
    pub set_aside: Vec<Ints<S>>,
    is_first_round: bool,
    /// Memory for the carried values of an earlier ballot.
    earlier: [Vec<Floats<S>>; 2],
}

impl<S: Simd> Timeouts<S> {
    pub fn new(simd: S, scenario: &Scenario, network: &Network, width: usize) -> Self {
        let laws: Vec<_> = network.live().map(|node| network.laws[node].clone()).collect();
        let rows = laws.len();
        let has_one_law = laws.iter().all(|law| *law == laws[0]);
        let sampler =
            Sampler::new(&laws, unit_ms(scenario, if has_one_law { &laws[..1] } else { &laws }), scenario.tick_ms());
        let rushes = |node: usize| scenario.faults.attack.rush && network.roles[node] == Role::Byzantine;
        let rushing: Vec<_> =
            network.live().enumerate().filter(|(_, node)| rushes(*node)).map(|(row, _)| row).collect();

        let correlation = scenario.memory.correlation;
        let smoothing = scenario.memory.smoothing;
        let is_never_zero = laws[0].cdf(0.0) < NEVER_ZERO;
        let is_continuous = is_never_zero && laws[0].constant().is_none() && !matches!(laws[0], Law::Empirical { .. });
        let is_scored = scenario.election.score.is_some();
        let kind = if has_one_law && !scenario.keeps_draws() && (rushing.is_empty() || is_never_zero) {
            KeyKind::Word
        } else if smoothing > 0.0 || is_scored || scenario.tick_ms() > 0.0 {
            KeyKind::Timeout
        } else if has_one_law && correlation != 0.0 && is_continuous {
            KeyKind::Normal
        } else if sampler.is_logarithmic {
            KeyKind::Logarithm
        } else {
            KeyKind::Timeout
        };
        let variate = if correlation == 0.0 { sampler.variate.clone() } else { Variate::Normal };
        let is_plain_uniform = kind == KeyKind::Timeout
            && matches!(variate, Variate::Uniform)
            && sampler.scores_are_values()
            && sampler.scales.iter().all(|scale| scale.offset > 0.0);
        let draws_words = kind == KeyKind::Word || is_plain_uniform;
        Self {
            is_plain_uniform,
            keys: vec![ints(simd, 0); rows * width],
            kind,
            sampler,
            has_one_law,
            words: Stock::new(ints(simd, 0), if is_plain_uniform { rows * width } else { 1 }),
            variates: Draws::of_variate(simd, variate, if draws_words { 1 } else { rows * width }),
            rushing,
            normals: Carried::new(simd, rows, correlation, (1.0 - correlation * correlation).sqrt()),
            smoothed: Carried::new(simd, rows, smoothing, 1.0 - smoothing),
            is_scored,
            set_aside: vec![ints(simd, 0); if smoothing > 0.0 || is_scored { rows * width } else { 0 }],
            is_first_round: true,
            earlier: [Vec::new(), Vec::new()],
        }
    }

    /// The ms in one unit of a timeout.
    pub fn unit_ms(&self) -> f64 {
        self.sampler.unit_ms
    }

    /// Whether every row's key is a fresh random word.
    pub fn keys_are_words(&self) -> bool {
        self.kind == KeyKind::Word && self.rushing.is_empty()
    }

    /// Each row's scale, if its key is a fresh uniform timeout.
    pub fn uniform_scales(&self) -> Option<&[Scale]> {
        (self.is_plain_uniform && self.rushing.is_empty() && !self.has_memory()).then_some(&self.sampler.scales)
    }

    /// Whether a round's draws matter to the next.
    #[inline(always)]
    pub fn has_memory(&self) -> bool {
        self.normals.is_some() || self.smoothed.is_some() || self.is_scored
    }

    /// Begins sixteen new trials, with each node in a state drawn from its long-run law.
    #[inline(always)]
    pub fn start(&mut self, rng: &mut Rng<S>) {
        self.words.clear();
        self.variates.clear();
        self.is_first_round = true;
        if let Some(normals) = &mut self.normals {
            normals.past.copy_from_slice(self.variates.take(self.sampler.scales.len(), rng));
        }
    }

    /// Draws every row's key afresh, from where the last round left it.
    #[inline(always)]
    pub fn draw<const W: usize>(&mut self, simd: S, rng: &mut Rng<S>) {
        if self.kind == KeyKind::Word {
            rng.fill(&mut self.keys);
        } else if self.is_plain_uniform {
            let words = self.words.take(self.keys.len(), |words| rng.fill(words));
            fill::<S, _, W>(
                &mut self.keys,
                words,
                &self.sampler,
                #[inline(always)]
                |scale, word| scale.score((word & i32::MAX).to_float::<Floats<S>>()).bitcast(),
            );
        } else {
            self.draw_from_variates::<W>(simd, rng);
        }
        self.smooth::<W>(simd);
        let rushed_key = self.rushed_key();
        for &row in &self.rushing {
            self.keys.as_chunks_mut::<W>().0[row] = [ints(simd, rushed_key); W];
        }
        if self.is_scored {
            // The new keys come from the scores. Until then they only say who is absent, which barring writes afresh.
            std::mem::swap(&mut self.keys, &mut self.set_aside);
        }
    }

    #[inline(always)]
    fn draw_from_variates<const W: usize>(&mut self, simd: S, rng: &mut Rng<S>) {
        let sampler = &self.sampler;
        let variates = self.variates.take(self.keys.len(), rng);
        if let Some(normals) = &mut self.normals {
            normals.correlate(variates.as_chunks_mut::<W>().0);
            if self.kind != KeyKind::Normal {
                sampler.variate.of_normals(simd, variates);
            }
        }
        let keys = &mut self.keys;
        if self.kind == KeyKind::Normal {
            fill::<S, _, W>(
                keys,
                variates,
                sampler,
                #[inline(always)]
                |_, normal| in_float_order(normal.bitcast()),
            );
        } else if self.kind == KeyKind::Logarithm {
            fill::<S, _, W>(
                keys,
                variates,
                sampler,
                #[inline(always)]
                |scale, variate| in_float_order(scale.score(variate).bitcast()),
            );
        } else if sampler.scores_are_values() {
            // The bits of floats that are not negative are in their order as they are.
            fill::<S, _, W>(
                keys,
                variates,
                sampler,
                #[inline(always)]
                |scale, variate| at_least_zero(scale.score(variate)).bitcast(),
            );
        } else {
            fill::<S, _, W>(
                keys,
                variates,
                sampler,
                #[inline(always)]
                |scale, variate| sampler.value(scale.score(variate)).bitcast(),
            );
        }
    }

    /// Under smoothing, turns the keys from timeouts into scores.
    #[inline(always)]
    fn smooth<const W: usize>(&mut self, simd: S) {
        let Some(Carried { past, latest, fresh_weight, .. }) = &mut self.smoothed else { return };
        std::mem::swap(&mut self.keys, &mut self.set_aside);
        let keys = self.keys.as_chunks_mut::<W>().0;
        let timeouts = self.set_aside.as_chunks_mut::<W>().0;
        for &row in &self.rushing {
            timeouts[row] = [ints(simd, 0); W];
        }
        if self.is_first_round {
            for (past, timeouts) in past.iter_mut().zip(&*timeouts) {
                *past = timeouts[0].bitcast();
            }
        }
        let fresh_weight = *fresh_weight;
        for (((keys, timeouts), past), latest) in keys.iter_mut().zip(timeouts).zip(past).zip(latest) {
            let mut score = *past;
            for column in 0..W {
                score += (timeouts[column].bitcast::<Floats<S>>() - score) * fresh_weight;
                keys[column] = score.bitcast();
            }
            *latest = score;
        }
    }

    /// Draws for a later ballot. Lanes that hold none keep what their last ballot would carry over.
    #[simd]
    pub fn redraw(&mut self, lanes: Mask<S>, rng: &mut Rng<S>) {
        for (carried, earlier) in [&self.normals, &self.smoothed].into_iter().flatten().zip(&mut self.earlier) {
            earlier.clone_from(&carried.latest);
        }
        self.draw::<1>(lanes.token(), rng);
        for (carried, earlier) in [&mut self.normals, &mut self.smoothed].into_iter().flatten().zip(&self.earlier) {
            for (latest, earlier) in carried.latest.iter_mut().zip(earlier) {
                *latest = lanes.select(*latest, *earlier);
            }
        }
    }

    /// Ends a round: the last ballot's draws become the past.
    #[inline(always)]
    pub fn carry_over(&mut self) {
        if let Some(normals) = &mut self.normals {
            std::mem::swap(&mut normals.past, &mut normals.latest);
        }
        if let Some(smoothed) = &mut self.smoothed {
            std::mem::swap(&mut smoothed.past, &mut smoothed.latest);
        }
        self.is_first_round = false;
    }

    /// The key of a claimed timeout of zero. Where a timeout of zero can be drawn too, the two tie.
    #[inline(always)]
    fn rushed_key(&self) -> i32 {
        if self.kind == KeyKind::Timeout { 0 } else { i32::MIN }
    }

    /// By row and column: the latest draws.
    #[inline(always)]
    pub fn draws(&self) -> &[Ints<S>] {
        if self.set_aside.is_empty() { &self.keys } else { &self.set_aside }
    }

    /// In each column, the draw of the row that holds this key.
    #[inline(always)]
    pub fn draws_of<const W: usize>(&self, rows: [Ints<S>; W], keys: [Ints<S>; W]) -> [Ints<S>; W] {
        if self.set_aside.is_empty() { keys } else { gather_each(self.set_aside.as_chunks().0, rows) }
    }

    /// Works out the timeout of each draw.
    #[simd]
    pub fn of_draws(&self, simd: S, draws: &[Ints<S>], timeouts: &mut [Floats<S>]) {
        let sampler = &self.sampler;
        let timeouts = &mut timeouts[..draws.len()];
        match self.kind {
            KeyKind::Word => {
                sampler.variate.of_words(simd, draws, timeouts);
                sampler.values_of_first(simd, timeouts);
            }
            KeyKind::Normal => {
                for (timeout, draw) in timeouts.iter_mut().zip(draws) {
                    *timeout = in_float_order(*draw).bitcast();
                }
                sampler.variate.of_normals(simd, timeouts);
                sampler.values_of_first(simd, timeouts);
            }
            KeyKind::Logarithm => {
                for (timeout, draw) in timeouts.iter_mut().zip(draws) {
                    *timeout = sampler.value(in_float_order(*draw).bitcast());
                }
            }
            KeyKind::Timeout => {
                for (timeout, draw) in timeouts.iter_mut().zip(draws) {
                    *timeout = draw.bitcast();
                }
            }
        }
        if !self.rushing.is_empty() {
            for (timeout, draw) in timeouts.iter_mut().zip(draws) {
                *timeout = draw.simd_eq(self.rushed_key()).select(floats(simd, 0.0), *timeout);
            }
        }
    }

    /// Draws the timeouts of at most a batch of leaders that were chosen without them, where nodes have no memory.
    #[simd]
    pub fn draw_for(&self, simd: S, leaders: &[Ints<S>], timeouts: &mut [Floats<S>], rng: &mut Rng<S>) {
        let timeouts = &mut timeouts[..leaders.len()];
        let words = &mut [ints(simd, 0); BATCH][..leaders.len()];
        rng.fill(words);
        self.sampler.variate.of_words(simd, words, timeouts);
        if self.has_one_law {
            self.sampler.values_of_first(simd, timeouts);
        } else {
            for (timeout, leader) in timeouts.iter_mut().zip(leaders) {
                *timeout = self.sampler.value_by_lane(*leader, *timeout);
            }
        }
        for &row in &self.rushing {
            for (timeout, leader) in timeouts.iter_mut().zip(leaders) {
                *timeout = leader.simd_eq(row as i32).select(floats(simd, 0.0), *timeout);
            }
        }
    }
}

/// Makes each key of a wide table from its row's scale and its own word or variate.
#[inline(always)]
fn fill<S: Simd, T: Copy, const W: usize>(
    keys: &mut [Ints<S>],
    draws: &[T],
    sampler: &Sampler,
    key_of: impl Fn(Scale, T) -> Ints<S>,
) {
    let rows = keys.as_chunks_mut::<W>().0.iter_mut().zip(draws.as_chunks::<W>().0);
    for ((keys, draws), &scale) in rows.zip(&sampler.scales) {
        for column in 0..W {
            keys[column] = key_of(scale, draws[column]);
        }
    }
}

/// A time near the winners' timeouts, which can be 10^−50 of the mean among many nodes with a small Weibull shape.
fn unit_ms(scenario: &Scenario, laws: &[Law]) -> f64 {
    let share_up = 1.0 - scenario.faults.outage.map_or(0.0, |outage| outage.share);
    let standing = (scenario.live_nodes() as f64 - f64::from(scenario.memory.cooldown)) * share_up;
    let lowest_wins = scenario.election.rule.basis == Basis::Timeouts && !scenario.keeps_draws();
    let rivals = if lowest_wins { (standing / scenario.election.pool as f64).max(1.0) } else { 1.0 };
    // The lowest of n standard normal draws is near −√(2 ln n). This stops short of it, to leave range on both sides.
    let normal_score = -libm::log(rivals).sqrt();
    laws.iter().map(|law| law.at_score(normal_score)).filter(|ms| *ms > 0.0).reduce(f64::min).unwrap_or(1.0)
}
