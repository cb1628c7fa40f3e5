//! One trial of a run, replayed on the engine that ran it.

use std::ops::RangeInclusive;
use std::path::Path;

use hustings_model::engine::{Engine, STREAM_VERSION, Stopped, Watcher};
use hustings_model::trace::{Event, EventKind};
use hustings_model::{Metric, Network, Scenario, TrialResults};
use hustings_registry::Registry;
use hustings_store::{Error, Folder};
use hustings_study::KeyedScenario;
use hustings_text::number::grouped;
use hustings_text::{Invalid, invalid, require};

use crate::engines;
use crate::options::Options;

/// The numbers past which a trace is too long to hold.
const MOST_NUMBERS: usize = 5_000_000;

/// One trial, step by step.
#[derive(Debug)]
pub struct Trace {
    /// What it is a trial of.
    pub scenario: KeyedScenario,
    /// The engine that ran it.
    pub engine: Engine,
    /// In order.
    pub events: Vec<Event>,
    /// The trial's row: each metric, and its value if it is defined.
    pub metrics: Vec<(Metric, Option<f64>)>,
    /// By node: the rounds that it led.
    pub counts: Vec<i32>,
}

/// Which trial of a run to replay, and what to keep of it.
pub struct Replay<'a> {
    /// An id, or the start of one. It may be empty if the run has one scenario.
    pub scenario: &'a str,
    /// From 0.
    pub trial: u64,
    /// The rounds whose events are kept.
    pub rounds: RangeInclusive<u32>,
    /// Which of their events.
    pub detail: Detail,
}

/// What a replay keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// All that the run's engine reports, and the trial's row.
    AsRun,
    /// Only the blocks.
    Commits,
    /// Every message, which takes the reference engine. So it is another trial than the run's, if that was on the kernel.
    Messages,
}

/// Keeps the events of some rounds.
struct Recorder {
    detail: Detail,
    /// Whether the rest of the trial is of no use.
    is_done: bool,
    rounds: RangeInclusive<u32>,
    events: Vec<Event>,
    numbers: usize,
}

impl Recorder {
    fn is_full(&self) -> bool {
        self.numbers > MOST_NUMBERS
    }

    /// No engine runs a hopeless scenario, so none reports its rounds.
    fn stall_every_round(&mut self, scenario: &Scenario) {
        let ballots = scenario.election.max_ballots;
        for round in self.rounds.clone().take_while(|round| *round < scenario.rounds).take(MOST_NUMBERS) {
            self.observe(Event { round, ballots, kind: EventKind::Stalled, ..Event::default() });
        }
    }
}

impl Watcher for Recorder {
    fn advance(&mut self, _rounds: u64) -> Result<(), Stopped> {
        if self.is_full() || self.is_done { Err(Stopped) } else { Ok(()) }
    }

    fn is_tracing(&self) -> bool {
        true
    }

    fn observe(&mut self, event: Event) {
        let is_commit = matches!(event.kind, EventKind::Committed { .. });
        // A round's last messages may come after its commit, so one more is let pass.
        self.is_done |= self.detail != Detail::AsRun && is_commit && event.round > self.rounds.end().saturating_add(1);
        let is_wanted = is_commit || self.detail != Detail::Commits;
        if is_wanted && self.rounds.contains(&event.round) && !self.is_full() {
            self.numbers += 5 + event.timeouts_ms.len() + event.scores.len();
            self.events.push(event);
        }
    }
}

/// Replays one trial of the run in a folder, and keeps the events of these rounds.
///
/// `scenario` is an id or the start of one. It may be empty if the run has one scenario.
pub fn trace(path: &Path, scenario: &str, trial: u64, rounds: RangeInclusive<u32>) -> Result<Trace, Error> {
    trace_with(&Registry::default(), path, scenario, trial, rounds)
}

/// The same, for a run that may use the rules and protocols of this registry.
pub fn trace_with(
    registry: &Registry,
    path: &Path,
    scenario: &str,
    trial: u64,
    rounds: RangeInclusive<u32>,
) -> Result<Trace, Error> {
    Replay { scenario, trial, rounds, detail: Detail::AsRun }.of(registry, path)
}

impl Replay<'_> {
    /// Replays it from the run in a folder. Unless the detail is [`Detail::AsRun`], the trace has only events.
    pub fn of(self, registry: &Registry, path: &Path) -> Result<Trace, Error> {
        let Self { scenario, trial, rounds, detail } = self;
        let folder = Folder::open(path)?;
        let plan = &folder.plan;
        require!(
            plan.stream_version == STREAM_VERSION,
            "{} was run with stream version {}; replay it with the release that ran it",
            path.display(),
            plan.stream_version
        );
        let case = find_case(&folder, scenario)?;
        let scenario = plan.scenario(case);
        registry.check_can_run(scenario)?;
        let trials = plan.study.cases[case].trials;
        require!(trial < trials, "--trial: the run has {} trials of this scenario, counted from 0", grouped(trials));

        let mut recorder = Recorder { detail, is_done: false, rounds, events: Vec::new(), numbers: 0 };
        if hustings_odds::is_hopeless(scenario) {
            recorder.stall_every_round(scenario);
        }
        let engine = if detail == Detail::Messages { Engine::Reference } else { plan.engines[case] };
        let network = Network::of(scenario);
        let mut results = TrialResults::new(scenario, &network, true);
        let options = Options { registry: registry.clone(), ..Options::default() };
        let job = plan.job(case, &network, trial..trial + 1);
        let replayed = engines::simulate(&job, engine, &options, &mut results, &mut recorder);
        if let Some(fault) = results.fault {
            return Err(fault.into());
        }
        require!(
            (replayed.is_ok() || recorder.is_done) && !recorder.is_full(),
            "the trace is too long to print; choose some rounds, as with --rounds 0..9"
        );
        let mut trace = Trace {
            scenario: scenario.clone(),
            engine,
            events: recorder.events,
            metrics: Vec::new(),
            counts: Vec::new(),
        };
        if detail == Detail::AsRun {
            let value = |metric: Metric| Some(results.column(metric)[0]).filter(|value| !value.is_nan());
            trace.metrics = results.metrics().map(|metric| (metric, value(metric))).collect();
            trace.counts = results.counts.unwrap_or_default();
        }
        Ok(trace)
    }
}

fn find_case(folder: &Folder, id_start: &str) -> Result<usize, Invalid> {
    let has_id = |case: &usize| folder.plan.scenario(*case).id().to_string().starts_with(&id_start.to_lowercase());
    match folder.plan.cases().filter(has_id).collect::<Vec<_>>()[..] {
        [case] => Ok(case),
        ref found => Err(invalid!(
            "--scenario: {} scenarios have an id that starts with `{id_start}`; `hustings show {}` lists the ids",
            found.len(),
            folder.path.display()
        )),
    }
}
