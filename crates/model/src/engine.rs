//! What the engines have in common: what they are asked for, how they are seeded and how they are watched.
//!
//! An engine takes a [`Job`], and adds its trials to [`TrialResults`](crate::TrialResults). It knows nothing of threads
//! or files.

use std::ops::Range;

use hustings_text::{Invalid, spelling};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::metric::Metric;
use crate::network::Network;
use crate::round::RoundResult;
use crate::scenario::{Scenario, ScenarioId};
use crate::trace::Event;

/// Raised whenever any draw of either engine changes. Trials of two versions are never mixed.
pub const STREAM_VERSION: u32 = 3;
/// An engine reports to its watcher after this many steps of a few nanoseconds each.
const STEPS_PER_REPORT: usize = 1 << 18;

/// What simulates the trials. Both give the same law of results.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Engine {
    /// Runs many trials side by side in vectors, where that is exact.
    Kernel,
    /// Makes every draw, vote and message as the model describes it.
    Reference,
}

impl Engine {
    /// As in tables and flags.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Reference => "reference",
        }
    }

    /// The engine of this name. Nothing for `auto`.
    pub fn chosen(name: &str) -> Result<Option<Self>, Invalid> {
        let choices = [("auto", None), ("kernel", Some(Self::Kernel)), ("reference", Some(Self::Reference))];
        spelling::choose("engine", name, choices)
    }
}

/// A range of one scenario's trials.
#[derive(Debug, Clone)]
pub struct Job<'a> {
    /// What to simulate.
    pub scenario: &'a Scenario,
    /// Its nodes, laid out.
    pub network: &'a Network,
    /// Where its random numbers start.
    pub streams: Streams,
    /// Which trials, counted from 0.
    pub trials: Range<u64>,
}

/// The seeds of one scenario's trials.
#[derive(Debug, Clone, Copy)]
pub struct Streams([u64; 2]);

impl Streams {
    /// From the study's seed, so that each scenario has streams of its own.
    pub fn new(seed: u64, scenario: ScenarioId) -> Self {
        let key = xxh3_128_with_seed(&scenario.0.to_le_bytes(), seed);
        Self([key as u64, (key >> 64) as u64])
    }

    /// 128 bits for the stream of this number: those outputs of two SplitMix64 generators, so no two streams share them.
    #[inline(always)]
    pub fn seed(self, stream: u64) -> [u64; 2] {
        [split_mix(self.0[0], stream), split_mix(self.0[1], stream)]
    }
}

#[inline(always)]
fn split_mix(key: u64, position: u64) -> u64 {
    let mut bits = key.wrapping_add(position.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// The watcher asked for a stop, or the results have a [`fault`](crate::TrialResults::fault). They hold the first trials of
/// the job, as far as those were finished.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stopped;

/// Follows an engine at work.
pub trait Watcher {
    /// Called every few milliseconds, with the rounds finished since the last call.
    fn advance(&mut self, _rounds: u64) -> Result<(), Stopped> {
        Ok(())
    }

    /// Whether to report the events of the job's first trial.
    fn is_tracing(&self) -> bool {
        false
    }

    /// Takes one such event.
    fn observe(&mut self, _event: Event) {}

    /// Whether to report every round that has a leader.
    fn keeps_rounds(&self) -> bool {
        false
    }

    /// Takes one such round.
    fn keep_round(&mut self, _round: RoundResult) {}

    /// Takes a time of each of some blocks, such as their `commit_ms`.
    fn time_blocks(&mut self, _metric: Metric, _times_ms: &[f64]) {}

    /// Takes the latencies of some transactions, each with the number that it stands for.
    fn time_transactions(&mut self, _groups: &[(f64, u64)]) {}

    /// The trials whose blocks it has heard of so far are finished, and their results are in.
    fn end_trials(&mut self) {}
}

/// The watcher that ignores everything.
impl Watcher for () {}

/// Calls a watcher after every so much work, however long a round or a trial is.
pub struct Reporter<'a> {
    /// Who is told.
    pub watcher: &'a mut dyn Watcher,
    steps: usize,
    rounds: u64,
}

impl<'a> Reporter<'a> {
    /// With no work done yet.
    pub fn new(watcher: &'a mut dyn Watcher) -> Self {
        Self { watcher, steps: 0, rounds: 0 }
    }

    /// Records steps of a few nanoseconds each, and the rounds that they finished.
    #[inline(always)]
    pub fn add_work(&mut self, steps: usize, rounds: u64) -> Result<(), Stopped> {
        self.steps += steps;
        self.rounds += rounds;
        if self.steps < STEPS_PER_REPORT { Ok(()) } else { self.report() }
    }

    #[cold]
    fn report(&mut self) -> Result<(), Stopped> {
        self.steps = 0;
        self.watcher.advance(std::mem::take(&mut self.rounds))
    }
}
