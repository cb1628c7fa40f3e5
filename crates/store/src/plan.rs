//! A study, and how it is run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use hustings_model::engine::{Engine, Job, STREAM_VERSION, Streams};
use hustings_model::{Network, ScenarioId};
use hustings_study::{Case, KeyedScenario, Study, axes_of};
use hustings_text::{Invalid, spelling};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::kept::RowKind;
use crate::ranges::Trials;

/// How much of each trial a run keeps, beside the totals.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Keep {
    /// Nothing.
    #[default]
    Totals,
    /// A row of metrics.
    Trials,
    /// That row, and the rounds that each node led.
    Counts,
}

impl Keep {
    /// As `--keep` takes it.
    pub fn named(name: &str) -> Result<Self, Invalid> {
        spelling::choose("thing to keep", name, [("trials", Self::Trials), ("counts", Self::Counts)])
    }
}

/// All the rows that a run keeps.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Kept {
    /// Of each trial.
    pub trials: Keep,
    /// Whether each round has a row.
    pub rounds: bool,
}

impl Kept {
    /// As `--keep` takes it, such as `counts,rounds`.
    pub fn named(names: &str) -> Result<Self, Invalid> {
        let kinds = RowKind::ALL.map(|kind| (kind.name(), kind));
        let mut kept = Self::default();
        for name in names.split(',') {
            kept = kept.with(spelling::choose("thing to keep", name, kinds)?.into());
        }
        Ok(kept)
    }

    /// The other way round. It is empty if nothing is kept.
    pub fn names(self) -> String {
        self.kinds().map(RowKind::name).collect::<Vec<_>>().join(",")
    }

    /// Whether any rows are kept.
    pub fn any(self) -> bool {
        self != Self::default()
    }

    /// All that either keeps.
    pub(crate) fn with(self, other: Self) -> Self {
        Self { trials: self.trials.max(other.trials), rounds: self.rounds || other.rounds }
    }

    /// Whether it keeps all that a file of this kind holds.
    pub(crate) fn covers(self, kind: RowKind) -> bool {
        self.with(kind.into()) == self
    }

    /// The files that are written.
    pub(crate) fn kinds(self) -> impl Iterator<Item = RowKind> {
        let of_trials = match self.trials {
            Keep::Totals => None,
            Keep::Trials => Some(RowKind::Trials),
            Keep::Counts => Some(RowKind::Counts),
        };
        of_trials.into_iter().chain(self.rounds.then_some(RowKind::Rounds))
    }
}

impl From<RowKind> for Kept {
    fn from(kind: RowKind) -> Self {
        match kind {
            RowKind::Trials => Self { trials: Keep::Trials, rounds: false },
            RowKind::Counts => Self { trials: Keep::Counts, rounds: false },
            RowKind::Rounds => Self { trials: Keep::Totals, rounds: true },
        }
    }
}

/// A study, and how it is run. A *case* is a scenario's place in the study.
#[derive(Debug, Clone)]
pub struct Plan {
    /// What to run.
    pub study: Study,
    /// By case.
    pub engines: Vec<Engine>,
    /// The rows to keep.
    pub keep: Kept,
    /// That of the trials. It is the present one, unless an earlier release began the run.
    pub stream_version: u32,
}

impl Plan {
    /// With an engine for each case.
    pub fn new(study: Study, engines: Vec<Engine>, keep: Kept) -> Self {
        Self { study, engines, keep, stream_version: STREAM_VERSION }
    }

    /// The number of each case.
    pub fn cases(&self) -> std::ops::Range<usize> {
        0..self.study.cases.len()
    }

    /// A case's scenario.
    pub fn scenario(&self, case: usize) -> &KeyedScenario {
        &self.study.cases[case].scenario
    }

    /// Some of a case's trials, for an engine. `network` is that of its scenario.
    pub fn job<'a>(&'a self, case: usize, network: &'a Network, trials: Trials) -> Job<'a> {
        let scenario = self.scenario(case);
        Job { scenario, network, streams: Streams::new(self.study.seed, scenario.id()), trials }
    }

    pub(crate) fn has_protocol(&self) -> bool {
        self.study.cases.iter().any(|case| case.scenario.consensus.is_some())
    }

    pub(crate) fn cases_by_id(&self) -> HashMap<ScenarioId, usize> {
        self.cases().map(|case| (self.scenario(case).id(), case)).collect()
    }

    /// For each of its cases, that of the same scenario in another plan, if that has it.
    pub(crate) fn cases_in(&self, other: &Self) -> Vec<Option<usize>> {
        let by_id = other.cases_by_id();
        self.cases().map(|case| by_id.get(&self.scenario(case).id()).copied()).collect()
    }

    /// By case: some number that another plan has for the same scenario, or 0 if it lacks the scenario.
    pub(crate) fn numbers_in(&self, other: &Self, number_of: impl Fn(&Case) -> u64) -> Vec<u64> {
        self.cases_in(other)
            .into_iter()
            .map(|case| case.map_or(0, |case| number_of(&other.study.cases[case])))
            .collect()
    }

    /// Takes in the scenarios of another plan that it lacks, with their engines.
    pub(crate) fn include(&mut self, other: &Self) -> Result<(), Invalid> {
        let mut engines = HashMap::new();
        for plan in [other, self] {
            engines.extend(plan.cases().map(|case| (plan.scenario(case).id(), plan.engines[case])));
        }
        self.study.include(&other.study)?;
        self.engines = self.study.cases.iter().map(|case| engines[&case.scenario.id()]).collect();
        Ok(())
    }

    /// A hash of the set of scenarios.
    pub(crate) fn scenarios_hash(&self) -> u64 {
        self.cases().fold(0, |sum, case| sum.wrapping_add(self.scenario(case).id().0))
    }

    /// A hash of all that a case's draws depend on.
    pub(crate) fn stream(&self, case: usize) -> u64 {
        let id = self.scenario(case).id();
        xxh3_64(format!("{} {} {id} {}", self.stream_version, self.study.seed, self.engines[case].name()).as_bytes())
    }

    /// The study as a file that repeats the run, engines included.
    pub fn study_file(&self) -> String {
        self.study.toml_for(&self.engines)
    }

    /// Where the run goes unless it is told otherwise.
    pub fn default_folder(&self) -> PathBuf {
        let identity = self.cases().fold(0u64, |sum, case| sum.wrapping_add(self.stream(case)));
        let plain = |c: char| if c.is_alphanumeric() || "-_".contains(c) { c } else { '_' };
        let name: String = self.study.name.chars().take(50).map(plain).collect();
        Path::new("results").join(format!("{name}-{:08x}", identity >> 32))
    }

    /// How another plan differs in what it is a run of, unless this one is the same or has grown from it.
    ///
    /// This one may lack the other's `spare` cases, which are in order.
    pub(crate) fn other_study(&self, other: &Self, spare: &[usize]) -> Option<String> {
        let in_this = other.cases_in(self);
        if let Some(case) = other.cases().find(|case| in_this[*case].is_none() && spare.binary_search(case).is_err()) {
            let scenario = other.scenario(case);
            let keys = axes_of(self.study.cases.iter().map(|case| &case.scenario).chain([scenario]));
            return Some(format!(
                "another study, with scenarios that this one lacks, such as {}",
                scenario.describe(&keys)
            ));
        }
        self.other_seed(other)
    }

    fn other_seed(&self, other: &Self) -> Option<String> {
        (self.study.seed != other.study.seed)
            .then(|| format!("another seed ({}, not {})", other.study.seed, self.study.seed))
    }

    /// How another plan differs from this one, if their trials cannot be in one run.
    pub fn difference(&self, other: &Self) -> Option<String> {
        if let Some(difference) = self.other_seed(other) {
            return Some(difference);
        }
        if self.stream_version != other.stream_version {
            return Some(format!("another stream version ({}, not {})", other.stream_version, self.stream_version));
        }
        let differs = |(case, own): (Option<usize>, &Engine)| case.is_some_and(|case| other.engines[case] != *own);
        self.cases_in(other).into_iter().zip(&self.engines).any(differs).then(|| "another engine".into())
    }
}
