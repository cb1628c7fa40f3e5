//! What the two engines have in common: their inputs, their seeds and how they are watched.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::{Invalid, Network, Scenario, spelling};

/// Raised whenever any draw of either engine changes. Trials of two versions are never mixed.
pub const STREAM_VERSION: u32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Engine {
    Kernel,
    Reference,
}

impl Engine {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Reference => "reference",
        }
    }

    /// Nothing for `auto`.
    pub fn chosen(name: &str) -> Result<Option<Self>, Invalid> {
        spelling::choose(
            "engine",
            name,
            [None, Some(Self::Kernel), Some(Self::Reference)].map(|engine| (engine.map_or("auto", Self::name), engine)),
        )
    }
}

/// A range of one scenario's trials.
#[derive(Debug, Clone)]
pub struct Job<'a> {
    pub scenario: &'a Scenario,
    pub network: &'a Network,
    pub seed: u64,
    pub trials: Range<u64>,
}

impl Job<'_> {
    pub fn streams(&self) -> Streams {
        Streams::new(self.seed, self.scenario.id().0)
    }
}

/// The seeds of one scenario's trials.
#[derive(Debug, Clone, Copy)]
pub struct Streams([u64; 2]);

impl Streams {
    pub fn new(seed: u64, scenario: u64) -> Self {
        let key = xxh3_128_with_seed(&scenario.to_le_bytes(), seed);
        Self([key as u64, (key >> 64) as u64])
    }

    /// 128 bits for one trial: the `trial`th outputs of two SplitMix64 generators, so no two trials share them.
    #[inline]
    pub fn of_trial(self, trial: u64) -> [u64; 2] {
        self.0.map(|key| {
            let mut bits = key.wrapping_add(trial.wrapping_mul(0x9e37_79b9_7f4a_7c15));
            bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
            bits ^ (bits >> 31)
        })
    }
}

/// The watcher asked for a stop. The results hold the first trials of the job, as far as they were finished.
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

    fn observe(&mut self, _event: Event) {}

    /// Takes the times of some blocks of the job's trials, under a protocol.
    fn time_blocks(&mut self, _commit_ms: &[f64], _block_ms: &[f64]) {}

    /// The trials whose blocks it has heard of so far are finished, and their results are in.
    fn end_trials(&mut self) {}
}

/// The watcher that ignores everything.
impl Watcher for () {}

/// One step of a traced trial.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Event {
    pub round: u32,
    /// The round's ballots so far, or its views under a protocol.
    pub ballots: u32,
    /// Every node's timeout, if the rule drew them all; `None` for a node that cannot stand.
    pub timeouts_ms: Vec<Option<f64>>,
    pub pool: Vec<usize>,
    /// The votes of each candidate in the pool, if the engine cast them.
    pub votes: Vec<u64>,
    pub outcome: Outcome,
    /// Simulated time, under a protocol.
    pub time_ms: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Default)]
pub enum Outcome {
    Elected {
        leader: usize,
        timeout_ms: f64,
    },
    /// Another ballot follows.
    #[default]
    Failed,
    Stalled,
    /// A view began, or a message arrived: what happened, in words.
    Step(String),
    Committed {
        leader: usize,
        commit_ms: f64,
        block_ms: f64,
    },
}

/// Calls a watcher after every so much work, however long a round or a trial is.
pub struct Pulse<'a> {
    pub watcher: &'a mut dyn Watcher,
    work: usize,
    rounds: u64,
}

impl<'a> Pulse<'a> {
    pub fn new(watcher: &'a mut dyn Watcher) -> Self {
        Self { watcher, work: 0, rounds: 0 }
    }

    /// Records `work` steps of a few nanoseconds each, and the rounds that they finished.
    #[inline(always)]
    pub fn spend(&mut self, work: usize, rounds: u64) -> Result<(), Stopped> {
        self.work += work;
        self.rounds += rounds;
        if self.work < 1 << 18 { Ok(()) } else { self.report() }
    }

    #[cold]
    fn report(&mut self) -> Result<(), Stopped> {
        self.work = 0;
        self.watcher.advance(std::mem::take(&mut self.rounds))
    }
}
