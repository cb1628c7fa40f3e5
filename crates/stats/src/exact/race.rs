//! Who gets into the pool of the lowest timeouts, and with what timeout, by quadrature.
//!
//! A node that draws time t is in a pool of k if fewer than k others drew less. So its chance of a place is the integral,
//! over t, of its density at t times the chance of that. Time is swept upward, from one landmark to the next, with
//! Gauss–Legendre points between them.
//!
//! Where many nodes can draw the very same time, they are ordered by lot. That is the same as raising all their
//! distribution functions through their jumps in step, which is one more integral of the same kind.

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use gauss_quad::GaussLegendre;
use hustings_model::{Law, Network, Role, Scenario, round_up_to_tick};

use super::binomial;

/// A point between 0 and 1 at which an integrand is taken, and its weight.
struct Point {
    at: f64,
    weight: f64,
}

static GAUSS: LazyLock<Vec<Point>> = LazyLock::new(|| {
    let rule = GaussLegendre::new(NonZeroUsize::new(8).expect("eight is not zero"));
    rule.as_node_weight_pairs()
        .iter()
        .map(|(at, weight)| Point { at: (at + 1.0) / 2.0, weight: weight / 2.0 })
        .collect()
});

/// The steps of arithmetic after which no value is given, so that a large grid still ends promptly.
const BUDGET: usize = 100_000_000;
/// The most unlike nodes times places in the pool, and the most measured values over all laws.
const MOST_CELLS: usize = 50_000;
const MOST_SAMPLES: usize = 100_000;
/// Landmarks run from this many normal deviations below each law's median to as many above it.
const REACH: f64 = 8.5;
/// Unlike laws lie close together, so about this many of them give landmarks enough.
const LAWS_WITH_LANDMARKS: usize = 12;
const RUSHED: Law = Law::Uniform { low: 0.0, width: 0.0 };

/// A race in which the leader is any one of the lowest timeouts.
pub struct Race {
    /// By runner: its chance of leading.
    pub shares: Vec<f64>,
    pub mean_timeout_ms: f64,
}

/// Among these nodes. Nothing if it would take too long, or not be right to seven digits.
pub fn race(scenario: &Scenario, network: &Network, runners: &[usize], pool: usize) -> Option<Race> {
    let rushes = |node: usize| scenario.faults.attack.rush && network.roles[node] == Role::Byzantine;
    let mut laws: Vec<_> =
        runners.iter().map(|&node| if rushes(node) { &RUSHED } else { &network.laws[node] }).collect();
    if laws.iter().all(|law| *law == laws[0]) {
        laws.truncate(1);
    } else if laws.len() * pool > MOST_CELLS {
        return None;
    }
    let mut sweep = Sweep::new(laws, runners.len(), pool);
    sweep.run(scenario.tick_ms())?;

    let places: f64 = sweep.places.iter().sum();
    let all_places = places * sweep.runners_per_law();
    // The places must add up to the pool, which shows that the grid was fine enough.
    if !(0.0..1e-7).contains(&(all_places / pool as f64 - 1.0).abs()) {
        return None;
    }
    let shares = (0..runners.len()).map(|runner| sweep.places[runner % sweep.laws.len()] / all_places).collect();
    Some(Race { shares, mean_timeout_ms: sweep.timeout_ms / places })
}

/// The integrals so far.
struct Sweep<'a> {
    /// One for each runner, or one for them all.
    laws: Vec<&'a Law>,
    runners: usize,
    pool: usize,
    /// By law: the chance of a place in the pool. And the timeouts, weighted by those chances.
    places: Vec<f64>,
    timeout_ms: f64,
    /// Whether the pool is all but surely full.
    is_full: bool,
    steps: usize,
    /// By law, at the present point: the chance of having drawn less, and the chance that the point stands for.
    below: Vec<f64>,
    mass: Vec<f64>,
    /// By runner and count: the chance that so many of the runners before it drew less.
    before: Vec<f64>,
}

impl<'a> Sweep<'a> {
    fn new(laws: Vec<&'a Law>, runners: usize, pool: usize) -> Self {
        Self {
            runners,
            pool,
            places: vec![0.0; laws.len()],
            timeout_ms: 0.0,
            is_full: false,
            steps: 0,
            below: vec![0.0; laws.len()],
            mass: vec![0.0; laws.len()],
            before: vec![0.0; (laws.len() + 1) * pool],
            laws,
        }
    }

    fn runners_per_law(&self) -> f64 {
        (self.runners / self.laws.len()) as f64
    }

    fn run(&mut self, tick_ms: f64) -> Option<()> {
        let times: Box<dyn Iterator<Item = f64>> = if tick_ms > 0.0 {
            let first = self.laws.iter().map(|law| law.at_score(-REACH)).fold(f64::INFINITY, f64::min) / tick_ms;
            Box::new((first as u64..).map(|ticks| ticks as f64 * tick_ms))
        } else {
            Box::new(self.landmarks()?.into_iter())
        };
        let is_continuous = tick_ms == 0.0 && !self.laws.iter().any(|law| matches!(law, Law::Empirical { .. }));
        // By law: the chance of the times that are dealt with.
        let mut reached = vec![0.0; self.laws.len()];
        let mut previous_ms = 0.0;
        for ms in times {
            // A time that rounds to this tick may be a hair above it.
            let edge = if tick_ms > 0.0 { ms * (1.0 + 1e-14) } else { ms };
            let through: Vec<_> = self.laws.iter().map(|law| law.cdf(edge)).collect();
            if is_continuous && ms > 0.0 {
                self.integrate_between(previous_ms, ms);
                for place in (0..self.laws.len()).filter(|place| self.laws[*place].constant().is_none()) {
                    reached[place] = through[place];
                }
            }
            self.integrate_ties(round_up_to_tick(ms, tick_ms), &reached, &through);
            if self.is_full || through.iter().all(|chance| *chance >= 1.0) {
                break;
            }
            reached = through;
            previous_ms = ms;
            self.steps += 100 * self.laws.len();
            if self.steps > BUDGET {
                return None;
            }
        }
        Some(())
    }

    /// Times between which every law is smooth and nearly a polynomial.
    fn landmarks(&self) -> Option<Vec<f64>> {
        let mut times = vec![0.0];
        // Half a deviation apart, and closer for a large pool, whose edge is sharper.
        let steps = (4.0 * REACH * (self.pool as f64 / 4.0).sqrt().max(1.0)) as u32;
        let stride = self.laws.len().div_ceil(LAWS_WITH_LANDMARKS);
        for (place, law) in self.laws.iter().enumerate() {
            match law {
                Law::Empirical { samples, .. } if samples.sorted.len() * self.laws.len() > MOST_SAMPLES => return None,
                Law::Empirical { samples, scale } => times.extend(samples.sorted.iter().map(|sample| sample * scale)),
                Law::Uniform { low, width } => times.extend([low.max(0.0), low + width]),
                _ => times.extend(law.constant()),
            }
            if law.constant().is_none() && (place % stride == 0 || place + 1 == self.laws.len()) {
                times.extend(
                    (0..=steps).map(|step| law.at_score(2.0 * REACH * f64::from(step) / f64::from(steps) - REACH)),
                );
                // A law that is cut off at zero starts with a slope, on which a large network's winners all lie.
                if law.cdf(0.0) > 0.0 {
                    times.extend((1..20).map(|halvings| law.at_score(0.0) * 0.5f64.powi(halvings)));
                }
            }
        }
        times.sort_by(f64::total_cmp);
        times.dedup();
        Some(times)
    }

    /// Over the times between two landmarks. Once past zero it is over their logarithm, since they may be far apart.
    fn integrate_between(&mut self, from: f64, to: f64) {
        let parts = if from > 0.0 { ((to / from).ln() / 2.0).ceil().max(1.0) } else { 1.0 };
        for part in 0..parts as u32 {
            for point in GAUSS.iter() {
                let along = (f64::from(part) + point.at) / parts;
                let ms = if from > 0.0 { from * (to / from).powf(along) } else { to * along };
                let width_ms = point.weight / parts * if from > 0.0 { ms * (to / from).ln() } else { to };
                for (place, law) in self.laws.iter().enumerate() {
                    self.below[place] = law.cdf(ms);
                    self.mass[place] = width_ms * law.density(ms);
                }
                self.add_point(ms);
            }
        }
    }

    /// Over the lots among the runners that drew exactly this time, at which each law jumps `from` one chance `to` another.
    fn integrate_ties(&mut self, ms: f64, from: &[f64], to: &[f64]) {
        let mean_tied = from.iter().zip(to).map(|(from, to)| to - from).sum::<f64>() * self.runners_per_law();
        let parts = (mean_tied / (self.pool as f64).sqrt()).ceil();
        for part in 0..parts as u32 {
            for point in GAUSS.iter() {
                for (place, (from, to)) in from.iter().zip(to).enumerate() {
                    self.below[place] = from + (to - from) * (f64::from(part) + point.at) / parts;
                    self.mass[place] = (to - from) * point.weight / parts;
                }
                self.add_point(ms);
            }
            if self.is_full {
                break;
            }
        }
    }

    fn add_point(&mut self, ms: f64) {
        self.steps += self.laws.len() * (100 + 3 * self.pool);
        let openings = match self.below[..] {
            [below] => vec![binomial::cdf(self.runners as f64 - 1.0, below, self.pool as f64 - 1.0)],
            _ => self.openings_among_unlike(),
        };
        for ((place, opening), mass) in self.places.iter_mut().zip(&openings).zip(&self.mass) {
            *place += opening * mass;
            self.timeout_ms += opening * mass * ms;
        }
        self.is_full = openings.iter().all(|opening| *opening < 1e-30);
    }

    /// By runner: the chance that fewer others than the pool has places drew less.
    ///
    /// One pass forward counts the runners before each, and one pass back those after it.
    fn openings_among_unlike(&mut self) -> Vec<f64> {
        let pool = self.pool;
        let with_one_more = |chances: &[f64], count: usize, below: f64| {
            chances[count] * (1.0 - below) + if count > 0 { chances[count - 1] * below } else { 0.0 }
        };
        self.before[0] = 1.0;
        for (runner, below) in self.below.iter().enumerate() {
            let (done, next) = self.before.split_at_mut((runner + 1) * pool);
            for (count, chance) in next[..pool].iter_mut().enumerate() {
                *chance = with_one_more(&done[runner * pool..], count, *below);
            }
        }
        // By count: the chance that at most so many of the later runners drew less.
        let mut after = vec![1.0; pool];
        let mut openings = vec![0.0; self.below.len()];
        for (runner, below) in self.below.iter().enumerate().rev() {
            let before = &self.before[runner * pool..];
            openings[runner] = before.iter().zip(after.iter().rev()).map(|(before, after)| before * after).sum();
            for count in (0..pool).rev() {
                after[count] = with_one_more(&after, count, *below);
            }
        }
        openings
    }
}
