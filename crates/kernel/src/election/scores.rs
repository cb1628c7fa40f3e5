//! Keys from a user's score, in place of those from timeouts.
//!
//! A key has 32 bits and a score has 64, so rounding one to the other could make ties. A key is therefore the score's
//! *place*: 0 for the lowest in its lane, 1 for the next, and so on until the pool is full. Equal scores share a place.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::{Scenario, Score, Variable};
use hustings_simd::lanes::{Ints, LANES, Mask, ints};
use hustings_simd::order::ABSENT;
use hustings_simd::random::Rng;
use hustings_text::Invalid;

use super::program::{Program, Row};

const ZEROS: Row = Row([0.0; LANES]);

pub struct Scores<'a, S: Simd> {
    score: &'a Score,
    /// By row.
    nodes: Vec<usize>,
    program: Program,
    pool: usize,
    /// The ms in one unit of a timeout.
    unit_ms: f64,
    /// The scores of each lane's latest ballot, if the formula needs them in the next round.
    latest: Vec<Row>,
    /// Memory for random words, and for the scores that have no place yet.
    words: Vec<Ints<S>>,
    unplaced: Vec<Row>,
    /// About the first score that was not a number.
    pub fault: Option<Invalid>,
}

impl<'a, S: Simd> Scores<'a, S> {
    /// Nothing if the scenario has no score.
    pub fn new(simd: S, scenario: &'a Scenario, nodes: &[usize], unit_ms: f64) -> Option<Self> {
        let score = scenario.election.score.as_ref()?;
        let rows_for = |variable| if score.uses(variable) { nodes.len() } else { 0 };
        Some(Self {
            score,
            nodes: nodes.to_vec(),
            program: Program::new(score, nodes),
            pool: scenario.election.pool,
            unit_ms,
            latest: vec![ZEROS; rows_for(Variable::Previous)],
            words: vec![ints(simd, 0); rows_for(Variable::Uniform)],
            unplaced: Vec::new(),
            fault: None,
        })
    }

    /// Begins sixteen new trials.
    pub fn start(&mut self) {
        for (_, variable) in Variable::ALL {
            self.program.variable(variable).fill(ZEROS);
        }
    }

    /// Works out every row's score for a ballot that these lanes hold. `timeouts` are the bits of floats.
    #[simd]
    pub fn evaluate(&mut self, simd: S, lanes: Mask<S>, timeouts: &[Ints<S>], rng: &mut Rng<S>) {
        let unit_ms = self.unit_ms;
        for (row, bits) in self.program.variable(Variable::Timeout).iter_mut().zip(timeouts) {
            *row = widened(*bits, |bits| f64::from(f32::from_bits(bits as u32)) * unit_ms);
        }
        if !self.words.is_empty() {
            const STEP: f64 = 1.0 / 4_294_967_296.0;
            rng.fill(&mut self.words);
            for (row, words) in self.program.variable(Variable::Uniform).iter_mut().zip(&self.words) {
                *row = widened(*words, |word| (f64::from(word) + 0.5) * STEP + 0.5);
            }
        }
        self.program.run(simd);

        let holds_ballot = widened(lanes.to_vector(), f64::from).0;
        for (latest, scores) in self.latest.iter_mut().zip(self.program.scores()) {
            for ((latest, score), holds_ballot) in latest.0.iter_mut().zip(scores.0).zip(holds_ballot) {
                *latest = if holds_ballot == 0.0 { *latest } else { score };
            }
        }
    }

    /// Replaces each key that is not [`ABSENT`] by its score's place.
    #[simd]
    pub fn rank(&mut self, simd: S, keys: &mut [Ints<S>], may_be_absent: bool) {
        let scores = self.program.scores();
        let Lowest { scores: lowest, has_nan } = Lowest::of(scores);
        if has_nan {
            self.note_fault();
        }
        let scores = self.program.scores();
        if self.pool == 1 && !may_be_absent {
            for (key, scores) in keys.iter_mut().zip(scores) {
                *key = equal_lanes(simd, scores, &lowest).to_vector() + 1;
            }
            return;
        }
        // A score that is absent, or has its place, becomes NaN. That is neither below any other nor equal to it.
        self.unplaced.clear();
        for (key, scores) in keys.iter_mut().zip(scores) {
            let is_absent = key.simd_eq(ABSENT);
            self.unplaced.push(without(scores, is_absent));
            *key = is_absent.select(*key, ints(simd, self.pool as i32));
        }
        for place in 0..self.pool as i32 {
            let lowest = Lowest::of(&self.unplaced).scores;
            for (key, scores) in keys.iter_mut().zip(&mut self.unplaced) {
                let is_lowest = equal_lanes(simd, scores, &lowest);
                *key = is_lowest.select(ints(simd, place), *key);
                *scores = without(scores, is_lowest);
            }
        }
    }

    #[cold]
    fn note_fault(&mut self) {
        for (row, scores) in self.program.scores().iter().enumerate() {
            if let Some(lane) = scores.0.iter().position(|score| score.is_nan()) {
                let variables = |variable| self.program.value_of(variable, row, lane);
                self.fault.get_or_insert_with(|| self.score.not_a_number(self.nodes[row], &variables));
                return;
            }
        }
    }

    /// Ends a round that this row led, or none.
    #[simd]
    pub fn end_round(&mut self, leader: Ints<S>) {
        let leader = widened(leader, f64::from).0;
        for (row, wins) in self.program.variable(Variable::Wins).iter_mut().enumerate() {
            for (wins, leader) in wins.0.iter_mut().zip(leader) {
                *wins += if leader == f64::from(row as i32) { 1.0 } else { 0.0 };
            }
        }
        for (row, idle) in self.program.variable(Variable::Idle).iter_mut().enumerate() {
            for (idle, leader) in idle.0.iter_mut().zip(leader) {
                *idle = if leader == f64::from(row as i32) { 0.0 } else { *idle + 1.0 };
            }
        }
        for rounds in self.program.variable(Variable::Round) {
            for round in &mut rounds.0 {
                *round += 1.0;
            }
        }
        self.program.variable(Variable::Previous).copy_from_slice(&self.latest);
    }
}

/// Each lane's lowest score that is a number, and whether any is not.
struct Lowest {
    scores: Row,
    has_nan: bool,
}

impl Lowest {
    #[inline(always)]
    fn of(table: &[Row]) -> Self {
        let mut lowest = [f64::INFINITY; LANES];
        let mut nan_bits = [0u64; LANES / 2];
        for Row(scores) in table {
            for lane in 0..LANES {
                lowest[lane] = if scores[lane] < lowest[lane] { scores[lane] } else { lowest[lane] };
            }
            // One instruction tests two vectors.
            for lane in 0..LANES / 2 {
                nan_bits[lane] |= if scores[lane].is_nan() | scores[lane + LANES / 2].is_nan() { u64::MAX } else { 0 };
            }
        }
        Self { scores: Row(lowest), has_nan: nan_bits.iter().fold(0, |all, bits| all | bits) != 0 }
    }
}

#[inline(always)]
fn widened<S: Simd>(values: Ints<S>, convert: impl Fn(i32) -> f64) -> Row {
    let mut row = ZEROS;
    for (wide, value) in row.0.iter_mut().zip(values.to_array()) {
        *wide = convert(value);
    }
    row
}

#[inline(always)]
fn equal_lanes<S: Simd>(simd: S, a: &Row, b: &Row) -> Mask<S> {
    let half = |row: &Row, first: usize| fearless_simd::f64x8::from_slice(simd, &row.0[first..first + LANES / 2]);
    simd.narrow_mask64x8(half(a, 0).simd_eq(half(b, 0)), half(a, LANES / 2).simd_eq(half(b, LANES / 2)))
}

/// The scores, with NaN in these lanes.
#[inline(always)]
fn without<S: Simd>(scores: &Row, lanes: Mask<S>) -> Row {
    let mut row = *scores;
    for (score, mask) in row.0.iter_mut().zip(lanes.to_vector().to_array()) {
        *score = f64::from_bits(score.to_bits() | i64::from(mask) as u64);
    }
    row
}
