//! Ranking unlike nodes with uniform timeouts, on half a random word each.
//!
//! Sixteen bits cut a node's range into 65,536 *steps*: 25 to 75 ms, say, into steps of 0.00076 ms. The node's *coarse* key
//! is the middle of the step that its bits name. If no rival lies within a step of the winner, the other sixteen bits could
//! not change who wins, and are not drawn. The winner's key is then taken as its timeout, which is right on average.
//! Otherwise every key of the table gets the other bits.
//!
//! A *half* here is a signed 16-bit number times 65,536, so it runs from −2^31 to 2^31 − 65,536.

use fearless_simd::prelude::*;
use hustings_simd::lanes::{Floats, Ints};
use hustings_simd::order::only_rows;
use hustings_simd::random::Rng;
use hustings_simd::sampler::Scale;
use hustings_simd::stock::Stock;

use crate::batch::WIDE;

const STEPS: f32 = 65_536.0;
/// The values of a uniform variate, which a scale's slope is for.
const VARIATES: f32 = 2_147_483_648.0;
/// A step is at most this share of any timeout, which is well inside a bucket of the histograms.
const WIDEST_STEP: f32 = 1.0 / 4096.0;
/// Where the chance of a rival in a lane may be above this, too many tables would need the other bits.
const MOST_RIVALRY: f32 = 1.0 / 128.0;

pub struct Coarse<S: Simd> {
    /// By row: from the high half of a word to its coarse key.
    scales: Vec<Scale>,
    /// A little over the widest step, so that rounding cannot hide a rival.
    margin: f32,
    words: Stock<Ints<S>>,
}

impl<S: Simd> Coarse<S> {
    /// From each row's scale for a uniform variate. Nothing if steps would be too wide.
    pub fn new(simd: S, uniform: &[Scale]) -> Option<Self> {
        let step_of = |scale: &Scale| scale.slope * (VARIATES / STEPS);
        let highest = uniform.iter().map(|scale| scale.offset + scale.slope * VARIATES).fold(0.0, f32::max);
        let margin = uniform.iter().map(step_of).fold(0.0, f32::max) + 4.0 * f32::EPSILON * highest;
        let rivalry: f32 = uniform.iter().map(|scale| margin / (scale.slope * VARIATES)).sum();
        let steps_are_fine = uniform.iter().all(|scale| step_of(scale) <= WIDEST_STEP * scale.offset);
        let coarse_scale = |scale: &Scale| {
            let step = f64::from(step_of(scale));
            // A half of 0 names step 32,768, whose middle is 32,768.5 steps up.
            Scale {
                offset: (f64::from(scale.offset) + step * (f64::from(STEPS) + 1.0) / 2.0) as f32,
                slope: (step / f64::from(STEPS)) as f32,
            }
        };
        (steps_are_fine && rivalry <= MOST_RIVALRY).then(|| Self {
            scales: uniform.iter().map(coarse_scale).collect(),
            margin,
            words: Stock::new(Ints::splat(simd, 0), uniform.len() * WIDE / 2),
        })
    }

    /// Begins sixteen new trials.
    pub fn start(&mut self) {
        self.words.clear();
    }

    /// Fills a table of [`WIDE`] columns with coarse keys.
    #[inline(always)]
    pub fn draw<const W: usize>(&mut self, table: &mut [[Ints<S>; W]], rng: &mut Rng<S>) {
        self.change_keys(
            table,
            rng,
            #[inline(always)]
            |_, scale, half| scale.score(half),
        );
    }

    /// Moves each coarse key to the middle of one of 65,536 parts of its step.
    #[inline(always)]
    pub fn refine<const W: usize>(&mut self, table: &mut [[Ints<S>; W]], rng: &mut Rng<S>) {
        self.change_keys(
            table,
            rng,
            #[inline(always)]
            |key, scale, half| key + (half + 0.5 * STEPS) * (scale.slope / STEPS),
        );
    }

    /// Makes each key anew from itself, its row's scale and a fresh half of a word.
    #[inline(always)]
    fn change_keys<const W: usize>(
        &mut self,
        table: &mut [[Ints<S>; W]],
        rng: &mut Rng<S>,
        new_key: impl Fn(Floats<S>, Scale, Floats<S>) -> Floats<S>,
    ) {
        let words = self.words.take(table.len() * WIDE / 2, |words| rng.fill(words)).as_chunks::<{ WIDE / 2 }>().0;
        for ((keys, words), &scale) in table.iter_mut().zip(words).zip(&self.scales) {
            for column in 0..W {
                let word = words[column / 2];
                // A half stays at the top of its word, which saves a shift, and the scales allow for that.
                let half = if column % 2 == 0 { word << 16 } else { word & !0xffff };
                keys[column] = new_key(keys[column].bitcast(), scale, half.to_float()).bitcast();
            }
        }
    }

    /// The rows that hold these keys, unless one has a rival. `are_lowest` says that none can have a rival below it.
    #[inline(always)]
    pub fn unrivalled_rows<const W: usize>(
        &self,
        table: &[[Ints<S>; W]],
        keys: [Ints<S>; W],
        are_lowest: bool,
    ) -> Option<[Ints<S>; W]> {
        let mut too_low = keys;
        let mut too_high = keys;
        for column in 0..W {
            too_low[column] = (keys[column].bitcast::<Floats<S>>() - self.margin).bitcast();
            too_high[column] = (keys[column].bitcast::<Floats<S>>() + self.margin).bitcast();
        }
        let simd = keys[0].simd;
        let rows = if are_lowest {
            only_rows(
                simd,
                table,
                #[inline(always)]
                |column, key| key.simd_lt(too_high[column]),
            )
        } else {
            only_rows(
                simd,
                table,
                #[inline(always)]
                |column, key| key.simd_lt(too_high[column]) & key.simd_gt(too_low[column]),
            )
        };
        let mut last_row = rows[0];
        for row in rows {
            last_row = last_row.max(row);
        }
        last_row.simd_lt(table.len() as i32).all_true().then_some(rows)
    }
}

#[cfg(test)]
mod tests {
    use hustings_model::ScenarioId;
    use hustings_model::engine::Streams;
    use hustings_simd::lanes::{LANES, ints};
    use hustings_simd::order::nth_of_each;
    use hustings_simd::{SimdLevel, dispatch};

    use super::*;

    /// How many tables had no rival, and how many had.
    fn check_winners<S: Simd>(simd: S, rank: usize) -> [u32; 2] {
        let scale =
            |row: u16| Scale { offset: 1.0 + f32::from(row) / 400.0, slope: (2.0 + f32::from(row) / 50.0) / VARIATES };
        let mut coarse = Coarse::new(simd, &(0..100).map(scale).collect::<Vec<_>>()).unwrap();
        let mut rng = Rng::new(simd, Streams::new(1, ScenarioId(0)), 0);
        let mut table = vec![[ints(simd, 0); WIDE]; 100];
        let ranks = [ints(simd, rank as i32); WIDE];
        let mut tables = [0; 2];
        for _ in 0..3000 {
            coarse.draw(&mut table, &mut rng);
            let rows = coarse.unrivalled_rows(&table, nth_of_each(&table, ranks, rank + 1), rank == 0);
            tables[usize::from(rows.is_none())] += 1;
            coarse.refine(&mut table, &mut rng);
            let fine_keys = nth_of_each(&table, ranks, rank + 1);
            for (column, row) in rows.iter().flatten().enumerate() {
                assert!((0..LANES).all(|lane| table[row[lane] as usize][column][lane] == fine_keys[column][lane]));
            }
        }
        tables
    }

    #[test]
    fn the_other_bits_never_change_an_unrivalled_winner() {
        for rank in [0, 2] {
            let tables = dispatch!(SimdLevel::default(), simd => check_winners(simd, rank));
            assert!(tables.iter().all(|count| *count > 50), "{tables:?}");
        }
    }
}
