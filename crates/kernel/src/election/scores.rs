//! Keys from a user's score, in place of those from timeouts.
//!
//! A key has 32 bits and a score has 64, so rounding one to the other could make ties. A key is therefore the score's
//! *place*: 0 for the lowest in its lane, 1 for the next, and so on until the pool is full. Equal scores share a place.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::{Scenario, Score, Variable};
use hustings_simd::doubles::Doubles;
use hustings_simd::lanes::{Ints, Mask, ints};
use hustings_simd::order::ABSENT;
use hustings_simd::random::Rng;
use hustings_text::Invalid;

use super::program::Program;

pub struct Scores<'a, S: Simd> {
    score: &'a Score,
    /// By row.
    nodes: Vec<usize>,
    program: Program<S>,
    pool: usize,
    /// The ms in one unit of a timeout.
    unit_ms: f64,
    /// By row: the scores of each lane's latest ballot.
    latest: Vec<Doubles<S>>,
    /// Memory for random words, and for a copy of the scores.
    words: Vec<Ints<S>>,
    copy: Vec<Doubles<S>>,
    /// About the first score that was not a number.
    pub fault: Option<Invalid>,
}

/// Who takes part in a ballot.
#[derive(Clone, Copy)]
pub struct Ballot<S: Simd> {
    /// The lanes that hold it.
    pub lanes: Mask<S>,
    /// Whether some keys may be [`ABSENT`].
    pub has_absent_rows: bool,
}

impl<'a, S: Simd> Scores<'a, S> {
    /// Nothing if the scenario has no score.
    pub fn new(simd: S, scenario: &'a Scenario, nodes: &[usize], unit_ms: f64) -> Option<Self> {
        let score = scenario.election.score.as_ref()?;
        Some(Self {
            score,
            nodes: nodes.to_vec(),
            program: Program::new(simd, score, nodes),
            pool: scenario.election.pool,
            unit_ms,
            latest: vec![Doubles::splat(simd, 0.0); nodes.len()],
            words: vec![ints(simd, 0); if score.uses(Variable::Uniform) { nodes.len() } else { 0 }],
            copy: Vec::new(),
            fault: None,
        })
    }

    /// Begins sixteen new trials.
    #[inline(always)]
    pub fn start(&mut self, simd: S) {
        for (_, variable) in Variable::ALL {
            self.program.variable(variable).fill(Doubles::splat(simd, 0.0));
        }
    }

    /// Replaces each key that is not [`ABSENT`] by its score's place. `timeouts` are the bits of floats.
    #[simd]
    pub fn rank(&mut self, simd: S, ballot: Ballot<S>, timeouts: &[Ints<S>], keys: &mut [Ints<S>], rng: &mut Rng<S>) {
        self.take_draws(simd, timeouts, rng);
        let some_lanes_rest = !ballot.lanes.all_true();
        if some_lanes_rest {
            self.copy.clone_from(&self.latest);
        }
        let Some(lowest) = self.program.run(simd, &mut self.latest) else {
            // The job stops after this batch. Until then all rows tie.
            self.note_fault();
            for key in keys {
                *key = key.simd_eq(ABSENT).select(*key, ints(simd, 0));
            }
            return;
        };
        if some_lanes_rest {
            for (latest, earlier) in self.latest.iter_mut().zip(&self.copy) {
                *latest = choose(ballot.lanes, *latest, *earlier);
            }
        }
        if self.pool == 1 && !ballot.has_absent_rows && !some_lanes_rest {
            for (key, score) in keys.iter_mut().zip(&self.latest) {
                *key = score.is_equal(lowest).to_vector() + 1;
            }
        } else {
            self.fill_pool(simd, keys);
        }
    }

    #[inline(always)]
    fn take_draws(&mut self, simd: S, timeouts: &[Ints<S>], rng: &mut Rng<S>) {
        let unit_ms = Doubles::splat(simd, self.unit_ms);
        for (timeout, bits) in self.program.variable(Variable::Timeout).iter_mut().zip(timeouts) {
            *timeout = Doubles::of_floats(bits.bitcast()) * unit_ms;
        }
        if !self.words.is_empty() {
            // Each word stands for the middle of its step, so a draw is never 0 or 1.
            const STEP: f64 = 1.0 / 4_294_967_296.0;
            rng.fill(&mut self.words);
            for (uniform, word) in self.program.variable(Variable::Uniform).iter_mut().zip(&self.words) {
                *uniform =
                    Doubles::of_ints(*word) * Doubles::splat(simd, STEP) + Doubles::splat(simd, 0.5 + STEP / 2.0);
            }
        }
    }

    /// Gives out one place at a time. A score that is absent, or has its place, becomes NaN and so is never the lowest.
    #[inline(always)]
    fn fill_pool(&mut self, simd: S, keys: &mut [Ints<S>]) {
        let gone = Doubles::splat(simd, f64::NAN);
        let mut lowest = Doubles::splat(simd, f64::INFINITY);
        self.copy.resize(keys.len(), gone);
        for ((key, score), unplaced) in keys.iter_mut().zip(&self.latest).zip(&mut self.copy) {
            let is_absent = key.simd_eq(ABSENT);
            *key = is_absent.select(*key, ints(simd, self.pool as i32));
            *unplaced = choose(is_absent, gone, *score);
            lowest = lowest.lowered_to(*unplaced);
        }
        for place in 0..self.pool as i32 {
            let mut next_lowest = Doubles::splat(simd, f64::INFINITY);
            for (key, unplaced) in keys.iter_mut().zip(&mut self.copy) {
                *key = unplaced.is_equal(lowest).select(ints(simd, place), *key);
                *unplaced = unplaced.if_equal(lowest, gone, *unplaced);
                next_lowest = next_lowest.lowered_to(*unplaced);
            }
            lowest = next_lowest;
        }
    }

    /// A row's score in one lane's latest ballot. It holds until the round ends.
    pub fn latest(&self, row: usize, lane: usize) -> f64 {
        self.latest[row].to_array()[lane]
    }

    #[cold]
    fn note_fault(&mut self) {
        for (row, scores) in self.latest.iter().enumerate() {
            if let Some(lane) = scores.to_array().iter().position(|score| score.is_nan()) {
                let variables = |variable| self.program.value_of(variable, row, lane);
                self.fault.get_or_insert_with(|| self.score.not_a_number(self.nodes[row], &variables));
                return;
            }
        }
    }

    /// Ends a round that this row led, or none.
    #[simd]
    pub fn end_round(&mut self, leader: Ints<S>) {
        let simd = leader.simd;
        let zero = Doubles::splat(simd, 0.0);
        let one = Doubles::splat(simd, 1.0);
        // A row's number is exact as a 32-bit float.
        let leader = Doubles::of_floats(leader.to_float());
        let mut row = zero;
        for wins in self.program.variable(Variable::Wins) {
            *wins = *wins + leader.if_equal(row, one, zero);
            row = row + one;
        }
        let mut row = zero;
        for idle in self.program.variable(Variable::Idle) {
            *idle = leader.if_equal(row, zero, *idle + one);
            row = row + one;
        }
        for round in self.program.variable(Variable::Round) {
            *round = *round + one;
        }
        let previous = self.program.variable(Variable::Previous);
        if !previous.is_empty() {
            std::mem::swap(previous, &mut self.latest);
        }
    }
}

#[inline(always)]
fn choose<S: Simd>(lanes: Mask<S>, inside: Doubles<S>, outside: Doubles<S>) -> Doubles<S> {
    Doubles::of_floats(lanes.to_vector().to_float()).if_equal(Doubles::splat(lanes.token(), 0.0), outside, inside)
}
