//! The number of ballots, from its law, where a ballot's chance does not depend on who stands.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::Scenario;
use hustings_odds::ballot::{Ballots, Odds};

use super::Held;
use super::presence::Presence;
use crate::lanes::{Floats, Ints, LANES, Mask, floats, ints};
use crate::maths::Split;
use crate::random::{Chance, Rng};

/// [`Odds`] in the form that a lane draws from.
#[derive(Clone)]
struct Entry {
    pool: i32,
    chance: Chance,
    elect: f32,
    stall: f32,
    /// Failed ballots per unit of an exponential draw.
    pace: f32,
    /// The chance that a round that elects goes past its first ballot, its second, and so on.
    ladder: Vec<f32>,
}

impl Entry {
    fn new(scenario: &Scenario, pool: i32, voters: i32) -> Self {
        let Odds { elect, ln_stall, ballots } =
            Odds::new(&scenario.election, scenario.nodes(), pool as usize, voters as usize);
        let (pace, ladder) = match ballots {
            _ if elect < 1e-37 => (0.0, Vec::new()),
            Ballots::Geometric(chance) => (-1.0 / libm::log1p(-chance), Vec::new()),
            Ballots::Listed(wins) => {
                (0.0, (1..wins.len()).map(|past| (wins[past..].iter().sum::<f64>() / elect) as f32).collect())
            }
        };
        let stall = libm::exp(ln_stall);
        Self {
            pool,
            chance: Chance::new(elect, stall),
            elect: elect as f32,
            stall: stall as f32,
            pace: pace.min(1e38) as f32,
            ladder,
        }
    }
}

pub struct Shortcut<'a, S: Simd> {
    scenario: &'a Scenario,
    /// By the number of voters.
    entries: Vec<Option<Entry>>,
    /// The pool and voters that the lanes below are set for.
    loaded: Option<(Ints<S>, Ints<S>)>,
    certain: bool,
    single_ballot: bool,
    digits: [Ints<S>; 4],
    elect: Floats<S>,
    stall: Floats<S>,
    pace: Floats<S>,
    ladder: Vec<Floats<S>>,
    max_ballots: f32,
}

impl<'a, S: Simd> Shortcut<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, scenario: &'a Scenario) -> Self {
        let zero = floats(simd, 0.0);
        Self {
            scenario,
            entries: vec![None; scenario.nodes() + 1],
            loaded: None,
            certain: false,
            single_ballot: scenario.election.max_ballots == 1,
            digits: [ints(simd, 0); 4],
            elect: zero,
            stall: zero,
            pace: zero,
            ladder: Vec::new(),
            max_ballots: scenario.election.max_ballots as f32,
        }
    }

    /// Gives each round its ballots, and leaves it without a leader in the lanes where it stalls.
    #[simd]
    pub fn ballots(&mut self, simd: S, rounds: &mut [Held<S>], presence: &Presence<S>, rng: &mut Rng<S>) {
        if self.loaded.is_none() || presence.varies() {
            self.load(presence.pool, presence.voters);
        }
        if self.certain && self.single_ballot {
            for held in rounds {
                (held.leader, held.ballots) = (ints(simd, 0), floats(simd, 1.0));
            }
            return;
        }
        let mut draws = *rng;
        for held in rounds {
            let elected = if self.certain {
                Mask::splat(simd, true)
            } else {
                draws.happens(
                    #[inline(always)]
                    |place| self.digits[place],
                )
            };
            (held.leader, held.ballots) = ((!elected).to_vector(), floats(simd, 1.0));
            if self.single_ballot || !elected.any_true() {
                continue;
            }
            let draw = Split::of_word(draws.next());
            if self.ladder.is_empty() {
                // The geometric law, cut off at the last ballot.
                let cut = Split { below: draw.below * self.elect, above: draw.above * self.elect + self.stall };
                held.ballots = ((cut.exponential() * self.pace).floor() + 1.0).min(self.max_ballots);
            }
            for rung in &self.ladder {
                held.ballots = draw.below.simd_le(*rung).select(held.ballots + 1.0, held.ballots);
            }
        }
        *rng = draws;
    }

    #[simd]
    fn load(&mut self, pool: Ints<S>, voters: Ints<S>) {
        if let Some(loaded) = self.loaded
            && (loaded.0.simd_eq(pool) & loaded.1.simd_eq(voters)).all_true()
        {
            return;
        }
        self.loaded = Some((pool, voters));
        self.certain = true;
        self.ladder.fill(floats(pool.simd, 0.0));
        for lane in 0..LANES {
            let entry = match &mut self.entries[voters[lane] as usize] {
                Some(entry) if entry.pool == pool[lane] => entry,
                slot => slot.insert(Entry::new(self.scenario, pool[lane], voters[lane])),
            };
            self.certain &= entry.chance == Chance::CERTAIN;
            (0..4).for_each(|place| self.digits[place][lane] = entry.chance.0[place]);
            (self.elect[lane], self.stall[lane], self.pace[lane]) = (entry.elect, entry.stall, entry.pace);
            if self.ladder.len() < entry.ladder.len() {
                self.ladder.resize(entry.ladder.len(), floats(pool.simd, 0.0));
            }
            self.ladder.iter_mut().zip(&entry.ladder).for_each(|(rung, chance)| rung[lane] = *chance);
        }
    }
}
