//! The random part of each delay, drawn ahead in vectors.

use fearless_simd::prelude::*;
use hustings_model::Law;
use hustings_model::engine::Streams;
use hustings_simd::lanes::{LANES, floats, ints};
use hustings_simd::random::{Chance, Rng};
use hustings_simd::sampler::{Draws, Sampler};
use hustings_simd::{SimdLevel, dispatch};

use crate::events::padded;

/// The vectors that are drawn in one step.
const BATCH: usize = 32;
/// Lanes are seeded as if they were trials, from this one on. No run gets that far.
const FIRST_STREAM: u64 = 1 << 56;

/// Factors by which to multiply a link's mean. That of a lost message is infinite.
pub struct Delays {
    source: Box<dyn Source>,
    factors: Vec<f64>,
    used: usize,
}

impl Delays {
    pub fn new(jitter: Law, loss: f64, nodes: usize, streams: Streams, level: SimdLevel) -> Self {
        let sampler = Sampler::new(&[jitter], 1.0, 0.0);
        let loss = (loss > 0.0).then(|| Chance::of(loss));
        let source = dispatch!(level, simd => {
            let rng = Rng::new(simd, streams, FIRST_STREAM);
            let draws = Draws::of_first_law(simd, sampler, BATCH);
            Box::new(Vectors { simd, streams, rng, draws, loss }) as Box<dyn Source>
        });
        // What is left over when a row no longer fits is thrown away, so there is room for many rows.
        let length = (16 * padded(nodes)).next_multiple_of(BATCH * LANES);
        Self { source, factors: vec![0.0; length], used: length }
    }

    pub fn start(&mut self, trial: u64) {
        self.source.start(trial);
        self.used = self.factors.len();
    }

    #[inline]
    pub fn one(&mut self) -> f64 {
        self.take(1, 1)[0]
    }

    /// So many fresh factors, and then any others up to a whole number of vectors.
    #[inline]
    pub fn row(&mut self, count: usize) -> &[f64] {
        self.take(count, padded(count))
    }

    #[inline]
    fn take(&mut self, count: usize, length: usize) -> &[f64] {
        if self.used + length > self.factors.len() {
            self.source.fill(&mut self.factors);
            self.used = 0;
        }
        self.used += count;
        &self.factors[self.used - count..][..length]
    }
}

/// Hides the SIMD level, so that nothing else has to be built for each.
trait Source {
    fn start(&mut self, trial: u64);
    fn fill(&mut self, factors: &mut [f64]);
}

struct Vectors<S: Simd> {
    simd: S,
    streams: Streams,
    rng: Rng<S>,
    draws: Draws<S>,
    loss: Option<Chance>,
}

impl<S: Simd> Source for Vectors<S> {
    fn start(&mut self, trial: u64) {
        self.rng.restart(self.simd, self.streams, FIRST_STREAM + trial * LANES as u64);
        self.draws.clear();
    }

    fn fill(&mut self, factors: &mut [f64]) {
        let Self { simd, rng, draws, loss, .. } = self;
        let simd = *simd;
        simd.vectorize(
            #[inline(always)]
            || {
                for batch in factors.as_chunks_mut::<{ BATCH * LANES }>().0 {
                    let drawn = draws.take(BATCH, rng);
                    if let Some(loss) = loss {
                        let mut words = [ints(simd, 0); BATCH];
                        rng.fill(&mut words);
                        for (factor, word) in drawn.iter_mut().zip(words) {
                            let is_lost = rng.happens(word, |place| ints(simd, loss.0[place]));
                            *factor = is_lost.select(floats(simd, f32::INFINITY), *factor);
                        }
                    }
                    for (factor, wide) in drawn.iter().zip(batch.as_chunks_mut::<LANES>().0) {
                        let (low, high) = simd.widen_f32x16(*factor);
                        low.store_slice(&mut wide[..LANES / 2]);
                        high.store_slice(&mut wide[LANES / 2..]);
                    }
                }
            },
        );
    }
}
