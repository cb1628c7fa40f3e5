//! One trial of a run, replayed on the engine that ran it.

use std::ops::RangeInclusive;
use std::path::Path;

use hustings_model::engine::{Engine, Event, Job, Outcome, STREAM_VERSION, Stopped, Watcher};
use hustings_model::number::grouped;
use hustings_model::{Block, Metric, Network, Scenario, ballot, invalid, require};
use hustings_store::{Error, Folder};

use crate::{SimdLevel, engines};

/// The events and timeouts past which a trace is too long to hold.
const ROOM: usize = 5_000_000;

#[derive(Debug)]
pub struct Trace {
    pub scenario: Scenario,
    pub engine: Engine,
    pub events: Vec<Event>,
    /// The trial's row.
    pub metrics: Vec<(Metric, Option<f64>)>,
    /// By node: the rounds that it led.
    pub counts: Vec<i32>,
}

struct Recorder {
    rounds: RangeInclusive<u32>,
    events: Vec<Event>,
    size: usize,
}

impl Watcher for Recorder {
    fn advance(&mut self, _rounds: u64) -> Result<(), Stopped> {
        if self.size > ROOM { Err(Stopped) } else { Ok(()) }
    }

    fn is_tracing(&self) -> bool {
        true
    }

    fn observe(&mut self, event: Event) {
        if self.rounds.contains(&event.round) && self.size <= ROOM {
            self.size += 5 + event.timeouts_ms.len();
            self.events.push(event);
        }
    }
}

/// `scenario` is an id or the start of one, and may be empty if the run has one. Events outside `rounds` are dropped.
pub fn trace(path: &Path, scenario: &str, trial: u64, rounds: RangeInclusive<u32>) -> Result<Trace, Error> {
    let folder = Folder::open(path)?;
    let plan = &folder.plan;
    require!(
        plan.stream_version == STREAM_VERSION,
        "{} was run with stream version {}; replay it with the release that ran it",
        path.display(),
        plan.stream_version
    );
    let found: Vec<_> = (0..plan.engines.len())
        .filter(|case| plan.scenario(*case).id().to_string().starts_with(&scenario.to_lowercase()))
        .collect();
    let [case] = found[..] else {
        return Err(invalid!(
            "--scenario: {} scenarios have an id that starts with `{scenario}`; `hustings show {}` lists the ids",
            found.len(),
            path.display()
        )
        .into());
    };
    let scenario = plan.scenario(case).clone();
    let engine = plan.engines[case];
    let trials = plan.study.cases[case].trials;
    require!(trial < trials, "--trial: the run has {} trials of this scenario, counted from 0", grouped(trials));
    let (network, mut block, mut recorder) =
        (Network::of(&scenario), Block::default(), Recorder { rounds, events: Vec::new(), size: 0 });
    block.reset(&scenario, &network, true);
    let job = Job { scenario: &scenario, network: &network, seed: plan.study.seed, trials: trial..trial + 1 };
    if ballot::is_hopeless(&scenario) {
        let stalled = recorder.rounds.clone().take_while(|round| *round < scenario.rounds()).take(ROOM);
        stalled.for_each(|round| {
            recorder.observe(Event {
                round,
                ballots: scenario.max_ballots(),
                outcome: Outcome::Stalled,
                ..Event::default()
            })
        });
    }
    let replayed = engines::simulate(&job, engine, SimdLevel::default(), &mut block, &mut recorder);
    require!(
        replayed.is_ok() && recorder.size <= ROOM,
        "the trace is too long to print; choose some rounds, as with --rounds 0..9"
    );
    let metrics = scenario
        .metrics()
        .iter()
        .map(|metric| (*metric, Some(block.column(*metric)[0]).filter(|value| !value.is_nan())))
        .collect();
    Ok(Trace { scenario, engine, events: recorder.events, metrics, counts: block.counts.unwrap_or_default() })
}
