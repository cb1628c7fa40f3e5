//! How many ballots a round takes, drawn from their law, where a ballot's chance does not depend on who stands.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::Scenario;
use hustings_odds::ballot::{Ballots, Odds};
use hustings_simd::lanes::{Floats, Ints, LANES, NOBODY, floats, ints};
use hustings_simd::maths::Tails;
use hustings_simd::random::{Chance, DIGITS, Rng};

use super::presence::Turnout;
use crate::batch::BATCH;

/// A chance of electing below this is too small for a 32-bit float, and for any run to see.
const NEVER_ELECTS: f64 = 1e-37;

/// The [`Odds`] of one pool and one number of voters, in the form that a lane draws from.
#[derive(Clone)]
struct LaneOdds {
    pool: i32,
    /// That the round elects a leader: in full, and then as a float beside its complement.
    chance: Chance,
    elect: f32,
    stall: f32,
    /// If all ballots have one chance: the failed ballots for each unit of an exponential draw.
    failures_per_unit: f32,
    /// Otherwise: the chance that a round which elects goes past its first ballot, past its second, and so on.
    goes_past: Vec<f32>,
}

impl LaneOdds {
    fn new(scenario: &Scenario, pool: i32, voters: i32) -> Self {
        let Odds { elect, ln_stall, ballots } =
            Odds::new(&scenario.election, scenario.nodes(), pool as usize, voters as usize);
        let stall = libm::exp(ln_stall);
        let mut odds = Self {
            pool,
            chance: Chance::new(elect, stall),
            elect: elect as f32,
            stall: stall as f32,
            failures_per_unit: 0.0,
            goes_past: Vec::new(),
        };
        match ballots {
            _ if elect < NEVER_ELECTS => {}
            Ballots::Geometric(chance) => odds.failures_per_unit = (-1.0 / libm::log1p(-chance)).min(1e38) as f32,
            Ballots::Listed(wins) => {
                let goes_past = |ballots: usize| (wins[ballots..].iter().sum::<f64>() / elect) as f32;
                odds.goes_past = (1..wins.len()).map(goes_past).collect();
            }
        }
        odds
    }
}

pub struct BallotLaw<'a, S: Simd> {
    scenario: &'a Scenario,
    /// By the number of voters: the odds that were last worked out.
    known: Vec<Option<LaneOdds>>,
    /// The pool and voters in each lane for which the fields below are set, each as in [`LaneOdds`].
    pool: Ints<S>,
    voters: Ints<S>,
    chance: [Ints<S>; DIGITS],
    elect: Floats<S>,
    stall: Floats<S>,
    failures_per_unit: Floats<S>,
    goes_past: Vec<Floats<S>>,
    /// Whether every lane is certain to elect.
    is_certain: bool,
    /// Memory for a random word for each round.
    words: [Ints<S>; BATCH],
}

impl<'a, S: Simd> BallotLaw<'a, S> {
    pub fn new(simd: S, scenario: &'a Scenario) -> Self {
        let zero = floats(simd, 0.0);
        Self {
            scenario,
            known: vec![None; if scenario.election.quorum.is_some() { scenario.nodes() + 1 } else { 0 }],
            pool: ints(simd, NOBODY),
            voters: ints(simd, NOBODY),
            chance: [ints(simd, 0); DIGITS],
            elect: zero,
            stall: zero,
            failures_per_unit: zero,
            goes_past: Vec::new(),
            is_certain: false,
            words: [ints(simd, 0); BATCH],
        }
    }

    /// Gives each round its ballots. Its leader becomes [`NOBODY`] in the lanes where it stalls, and 0 in the others.
    #[inline(always)]
    pub fn draw(&mut self, turnout: Turnout<S>, leaders: &mut [Ints<S>], ballots: &mut [Floats<S>], rng: &mut Rng<S>) {
        let simd = turnout.pool.simd;
        if self.scenario.election.quorum.is_none() {
            leaders.fill(turnout.pool.simd_eq(0).to_vector());
            ballots.fill(floats(simd, 1.0));
        } else {
            self.draw_to_quorum(simd, turnout, leaders, ballots, rng);
        }
    }

    #[simd]
    fn draw_to_quorum(
        &mut self,
        simd: S,
        turnout: Turnout<S>,
        leaders: &mut [Ints<S>],
        ballots: &mut [Floats<S>],
        rng: &mut Rng<S>,
    ) {
        if (self.pool.simd_ne(turnout.pool) | self.voters.simd_ne(turnout.voters)).any_true() {
            self.set_lanes(turnout.pool, turnout.voters);
        }
        rng.fill(&mut self.words[..leaders.len()]);
        for (ballots, word) in ballots.iter_mut().zip(&self.words) {
            *ballots = self.winning_ballot(Tails::of_word(*word));
        }
        if self.is_certain {
            leaders.fill(ints(simd, 0));
            return;
        }
        rng.fill(&mut self.words[..leaders.len()]);
        for (leader, word) in leaders.iter_mut().zip(&self.words) {
            let is_elected = rng.happens(
                *word,
                #[inline(always)]
                |place| self.chance[place],
            );
            *leader = (!is_elected).to_vector();
        }
    }

    /// The ballot that wins a round which elects, from a uniform draw.
    #[inline(always)]
    fn winning_ballot(&self, draw: Tails<S>) -> Floats<S> {
        if self.goes_past.is_empty() {
            // The geometric law, cut off at the last ballot.
            let cut_off = Tails { below: draw.below * self.elect, above: draw.above * self.elect + self.stall };
            let failures = (cut_off.exponential() * self.failures_per_unit).floor();
            return (failures + 1.0).min(self.scenario.election.max_ballots as f32);
        }
        let mut ballot = floats(draw.below.simd, 1.0);
        for chance in &self.goes_past {
            ballot = draw.below.simd_le(*chance).select(ballot + 1.0, ballot);
        }
        ballot
    }

    #[simd]
    fn set_lanes(&mut self, pool: Ints<S>, voters: Ints<S>) {
        let zero = floats(pool.simd, 0.0);
        self.pool = pool;
        self.voters = voters;
        self.is_certain = true;
        self.goes_past.fill(zero);
        for lane in 0..LANES {
            let odds = match &mut self.known[voters[lane] as usize] {
                Some(odds) if odds.pool == pool[lane] => odds,
                slot => slot.insert(LaneOdds::new(self.scenario, pool[lane], voters[lane])),
            };
            self.is_certain &= odds.chance == Chance::CERTAIN;
            for (digits, digit) in self.chance.iter_mut().zip(odds.chance.0) {
                digits[lane] = digit;
            }
            self.elect[lane] = odds.elect;
            self.stall[lane] = odds.stall;
            self.failures_per_unit[lane] = odds.failures_per_unit;
            if self.goes_past.len() < odds.goes_past.len() {
                self.goes_past.resize(odds.goes_past.len(), zero);
            }
            for (chances, chance) in self.goes_past.iter_mut().zip(&odds.goes_past) {
                chances[lane] = *chance;
            }
        }
    }
}
