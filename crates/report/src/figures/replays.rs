//! Figures of one trial, which is replayed for them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use hustings_model::trace::{ActionKind, EventKind};
use hustings_model::{Metric, Scenario};
use hustings_registry::Registry;
use hustings_runner::{Detail, Replay, Trace};
use hustings_store::{Error, Results, ScenarioRow};
use hustings_text::{invalid, require};

use super::spread_over;
use crate::chart::{Figure, GREY, Panel, Series, Style};
use crate::view::View;

const MOST_TIMELINES: usize = 12;
const MOST_STEPS: f64 = 1000.0;
const MOST_NODES: usize = 32;
const MOST_MESSAGES: usize = 5000;

// A report replays only trials that take no time to speak of.
const REPORTED_NODES: usize = 16;
const REPORTED_ROUNDS: u32 = 2000;
const REPORTED_TIMELINES: usize = 6;
const NODES_IN_A_REPORTED_DIAGRAM: usize = 10;

/// Which trial of a run to draw.
pub struct Trial<'a> {
    pub results: &'a Results,
    pub registry: &'a Registry,
    pub number: u64,
    pub rounds: Option<RangeInclusive<u32>>,
}

/// Leaves out what cannot be replayed, such as a run of an earlier release.
pub fn for_report(results: &Results, view: &View) -> Vec<Figure> {
    let trial = Trial { results, registry: &Registry::default(), number: 0, rounds: None };
    let is_small = |row: &&ScenarioRow| {
        row.scenario.nodes() <= REPORTED_NODES
            && row.scenario.rounds <= REPORTED_ROUNDS
            && row.scenario.consensus.is_some()
    };
    let small: Vec<_> = view.rows.iter().copied().filter(is_small).filter(|row| row.trials > 0).collect();
    let scheduled: Vec<_> =
        small.iter().copied().filter(|row| Metric::RecoveryMs.is_measured_in(&row.scenario)).collect();
    let mut figures = Vec::new();
    if !scheduled.is_empty() {
        figures.extend(trial.timeline(view, &spread_over(&scheduled, REPORTED_TIMELINES)));
    }
    // The clearest diagram is one with few nodes and no failed view.
    let clutter =
        |row: &&&ScenarioRow| (row.scenario.nodes(), row.mean(Metric::Views).is_none_or(|views| views > 1.01));
    if let Some(row) =
        small.iter().filter(|row| row.scenario.nodes() <= NODES_IN_A_REPORTED_DIAGRAM).min_by_key(clutter)
    {
        figures.extend(trial.space_time(view, row));
    }
    figures
}

impl Trial<'_> {
    fn replay(&self, row: &ScenarioRow, detail: Detail, usual_rounds: RangeInclusive<u32>) -> Result<Trace, Error> {
        require!(row.scenario.consensus.is_some(), "this figure needs a protocol; pick such scenarios with --where");
        let last = row.scenario.rounds - 1;
        require!(
            self.rounds.as_ref().is_none_or(|rounds| *rounds.end() <= last),
            "--rounds: a trial has the rounds 0 to {last}"
        );
        let scenario = &row.scenario.id().to_string();
        let replay =
            Replay { scenario, trial: self.number, rounds: self.rounds.clone().unwrap_or(usual_rounds), detail };
        replay.of(self.registry, &self.results.path)
    }

    /// The blocks so far against time, in a panel for each scenario, with its scheduled faults.
    pub fn timeline(&self, view: &View, rows: &[&ScenarioRow]) -> Result<Figure, Error> {
        require!(
            rows.len() <= MOST_TIMELINES,
            "{} scenarios are too many; pick up to {MOST_TIMELINES} with --where",
            rows.len()
        );
        let mut panels = Vec::new();
        for row in rows {
            let trace = self.replay(row, Detail::Commits, 0..=u32::MAX)?;
            panels.push(Panel {
                title: view.label(row),
                ..Panel::of(blocks_and_faults(
                    &trace,
                    self.rounds.as_ref().map_or(row.scenario.rounds, |rounds| rounds.end() + 1),
                ))
            });
        }
        Ok(Figure {
            name: "timeline".into(),
            title: format!("Blocks over time, in trial {}", self.number),
            caption:
                "The line rises by one whenever a quorum commits a block, so it is flat while the chain stands still."
                    .into(),
            x_label: "Time (s)".into(),
            y_label: "Blocks committed".into(),
            is_linear: true,
            has_own_x_scales: true,
            panels,
            options: format!("--kind timeline --where scenario={}", ids(rows)),
            ..Figure::default()
        })
    }

    /// Every message of some rounds, as a stroke from its sender's row to its recipient's.
    pub fn space_time(&self, view: &View, row: &ScenarioRow) -> Result<Figure, Error> {
        let nodes = row.scenario.nodes();
        require!(
            nodes <= MOST_NODES,
            "a space-time diagram has room for {MOST_NODES} nodes, and this scenario has {nodes}"
        );
        let trace = self.replay(row, Detail::Messages, 0..=0)?;
        let mut caption =
            "Each stroke is a message, from when and where it was sent to when and where it arrived.".to_owned();
        if trace.engine != row.engine {
            caption +=
                " The kernel that ran this scenario sends no messages, so this is a trial of the reference engine.";
        }
        let (first, last) = self.rounds.clone().unwrap_or(0..=0).into_inner();
        let rounds = if first == last { format!("round {first}") } else { format!("rounds {first} to {last}") };
        let rows = (0..nodes).map(|node| node_name(&row.scenario, node)).collect();
        Ok(Figure {
            name: "space-time".into(),
            title: format!("The messages of {rounds}, in trial {}", self.number),
            caption,
            x_label: "Time (ms)".into(),
            is_linear: true,
            panels: vec![Panel { title: view.label(row), rows, series: messages(&trace)? }],
            options: format!("--kind space-time --where scenario={}", ids(&[row])),
            ..Figure::default()
        })
    }
}

fn ids(rows: &[&ScenarioRow]) -> String {
    rows.iter().map(|row| row.scenario.id().to_string()[..8].to_owned()).collect::<Vec<_>>().join(",")
}

/// An address is cut to its start, so that it fits beside its row.
fn node_name(scenario: &Scenario, node: usize) -> String {
    match scenario.validators.names.get(node) {
        Some(name) if name.chars().count() > 12 => name.chars().take(11).chain(['…']).collect(),
        Some(name) => name.clone(),
        None => format!("node {node}"),
    }
}

/// `full_count` is the blocks that there are in the end, unless the chain stalls.
fn blocks_and_faults(trace: &Trace, full_count: u32) -> Vec<Series> {
    let commits = trace.events.iter().filter(|event| matches!(event.kind, EventKind::Committed { .. }));
    let blocks: Vec<_> =
        commits.filter_map(|event| Some((event.time_ms? / 1000.0, f64::from(event.round) + 1.0))).collect();
    let schedule = trace.scenario.consensus.as_ref().map_or(&[][..], |consensus| &consensus.disruptions.schedule);
    let (start, floor) =
        blocks.first().filter(|(_, count)| *count > 1.0).map_or((0.0, 0.0), |(time, count)| (*time, count - 1.0));
    let (last_time, top) = blocks.last().copied().unwrap_or((0.0, 0.0));
    let stalls = top < f64::from(full_count);
    // A chain that stalls is shown standing still, until well after its last fault.
    let end = if stalls {
        1.5 * schedule.last().map_or(0.0, |fault| fault.at_ms / 1000.0).max(last_time).max(1.0)
    } else {
        last_time
    };

    let mut steps = vec![(start, floor)];
    for &(time, count) in &blocks {
        let (drawn_time, drawn_count) = steps[steps.len() - 1];
        // Blocks that come too close together to see make one step.
        if steps.len() > 1 && time - drawn_time < (end - start) / MOST_STEPS {
            *steps.last_mut().expect("there is a first step") = (drawn_time, count);
        } else {
            steps.extend([(time, drawn_count), (time, count)]);
        }
    }
    steps.extend(stalls.then_some((end, top)));

    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    for fault in schedule.iter().filter(|fault| (start..=end).contains(&(fault.at_ms / 1000.0))) {
        let time = fault.at_ms / 1000.0;
        by_kind
            .entry((fault.kind as usize, fault.kind.name()))
            .or_default()
            .extend([(time, floor), (time, top.max(1.0))]);
    }
    let faults = by_kind.into_iter().map(|((kind, name), ends)| Series::through(name, Style::Strokes, 1 + kind, ends));
    let label = if stalls { "blocks, until the chain stalls for good" } else { "blocks" };
    [Series::through(label, Style::Curve, 0, steps)].into_iter().chain(faults).collect()
}

/// A series for each kind of message, in the order in which they were first sent, and then marks for losses and commits.
fn messages(trace: &Trace) -> Result<Vec<Series>, Error> {
    let mut kinds: Vec<(&str, Vec<(f64, f64)>)> = Vec::new();
    let mut lost = Vec::new();
    let mut commits = Vec::new();
    for event in &trace.events {
        match &event.kind {
            EventKind::Message(copy) => {
                let start = (copy.sent_ms, copy.sender as f64);
                let Some(arrived_ms) = copy.arrived_ms else {
                    lost.push(start);
                    continue;
                };
                let place = kinds.iter().position(|(kind, _)| *kind == copy.kind).unwrap_or(kinds.len());
                if place == kinds.len() {
                    kinds.push((&copy.kind, Vec::new()));
                }
                kinds[place].1.extend([start, (arrived_ms, copy.recipient as f64)]);
            }
            EventKind::Action(action) if matches!(action.kind, ActionKind::Commit(_)) => {
                commits.extend(event.time_ms.map(|ms| (ms, action.node as f64)));
            }
            _ => {}
        }
    }
    let first_sent_ms = |ends: &[(f64, f64)]| ends.iter().map(|(ms, _)| *ms).fold(f64::INFINITY, f64::min);
    kinds.sort_by(|a, b| first_sent_ms(&a.1).total_cmp(&first_sent_ms(&b.1)).then(a.1.len().cmp(&b.1.len())));
    let count = lost.len() + kinds.iter().map(|(_, ends)| ends.len() / 2).sum::<usize>();
    if count == 0 || count > MOST_MESSAGES {
        return Err(invalid!(
            "these rounds have {count} messages, and 1 to {MOST_MESSAGES} can be drawn; change --rounds"
        )
        .into());
    }
    let mut series: Vec<_> = kinds
        .into_iter()
        .enumerate()
        .map(|(look, (kind, ends))| Series::through(kind, Style::Strokes, look, ends))
        .collect();
    series.push(Series::through("sends a message that is lost", Style::Marks, GREY, lost));
    series.push(Series::through("commits the block", Style::Marks, 6, commits));
    series.retain(|series| !series.points.is_empty());
    Ok(series)
}
