//! Tells the user what was taken from their files, and what was left.

use std::sync::Arc;

use hustings_inputs::{Genesis, Input, Roster, RosterColumn, Sourced};
use hustings_model::{Client, LinkMeans, Scenario};
use hustings_store::Plan;
use hustings_study::{Key, KeyedScenario, Value};
use hustings_text::number::counted;

use crate::observer::Observer;

/// The placements of nodes in regions that are spelt out.
const MOST_PLACEMENTS: usize = 10;
const FILE_KEYS: [Key; 7] =
    [Key::Genesis, Key::Roster, Key::Samples, Key::LinkSamples, Key::RttMatrix, Key::DelayMatrix, Key::Schedule];

/// Says what was taken from each file, and where a matrix put the nodes.
pub fn describe(plan: &Plan, observer: &mut dyn Observer) {
    let all = || plan.study.cases.iter().map(|case| &case.scenario);
    for input in &plan.study.inputs {
        let is_under = |scenario: &KeyedScenario, key: Key| is_same_file(scenario.get(key), input);
        let users: Vec<_> = all().filter(|scenario| FILE_KEYS.iter().any(|key| is_under(scenario, *key))).collect();
        let mut text = format!("{}: {}", input.file_name, input.note);
        if let Some(genesis) = input.genesis() {
            text += &settings_of(genesis, &users);
        } else if let Some(roster) = input.roster() {
            text += &columns_of(roster, &users);
        } else if users.iter().any(|scenario| is_under(scenario, Key::RttMatrix)) {
            text += "; they are round trips, and so are halved";
        }
        observer.note(&text);
    }
    let mut described = Vec::new();
    for scenario in all() {
        let layout = [Key::Nodes, Key::Roster, Key::RttMatrix, Key::DelayMatrix].map(|key| scenario.get(key));
        if described.len() < MOST_PLACEMENTS
            && !described.contains(&layout)
            && let Some(text) = placement(scenario)
        {
            observer.note(&text);
            described.push(layout);
        }
    }
}

fn is_same_file(value: &Value, input: &Arc<Input>) -> bool {
    matches!(value, Value::File(own) if Arc::ptr_eq(own, input) || (own.file_name == input.file_name && own.bytes == input.bytes))
}

/// A line on one value that a file gives for a key, and on whether these scenarios took it.
fn line(key: Key, value: &str, source: &str, scenarios: &[&KeyedScenario]) -> String {
    let own_values = || scenarios.iter().map(|scenario| scenario.get(key)).filter(|own| !own.is_null());
    let fate = if key == Key::Nodes && scenarios.iter().all(|scenario| !scenario.get(Key::Roster).is_null()) {
        "; the roster replaces them"
    } else if own_values().next().is_none() {
        if key == Key::EmptyBlockPeriodMs { "; not used without load_tps" } else { "; not used in this study" }
    } else if own_values().any(|own| own.to_string() != value) {
        "; your own setting replaces it"
    } else {
        ""
    };
    format!("\n  {key} = {value}, {source}{fate}")
}

fn time_line(key: Key, time: &Sourced<f64>, scenarios: &[&KeyedScenario]) -> String {
    line(key, &Value::Real(time.value).to_string(), &time.source, scenarios)
}

fn settings_of(genesis: &Genesis, scenarios: &[&KeyedScenario]) -> String {
    let mut text = line(Key::Protocol, genesis.protocol.value, &genesis.protocol.source, scenarios);
    if scenarios.iter().any(|scenario| !scenario.get(Key::Client).is_null()) {
        let client = if genesis.client.value == Client::Besu { "besu" } else { "goquorum" };
        text += &line(Key::Client, client, &genesis.client.source, scenarios);
    }
    text += &match &genesis.nodes {
        Some(nodes) => line(Key::Nodes, &nodes.value.to_string(), &nodes.source, scenarios),
        None => "\n  It does not list the validators.".into(),
    };
    text += &time_line(Key::BlockPeriodMs, &genesis.block_period_ms, scenarios);
    if genesis.period_runs_from_commit {
        text += &line(Key::BlockPeriodFrom, "commit", "as Besu counts a period in ms", scenarios);
    }
    for (key, time) in [
        (Key::ViewTimeoutMs, &genesis.view_timeout_ms),
        (Key::MaxTimeoutMs, &genesis.max_timeout_ms),
        (Key::EmptyBlockPeriodMs, &genesis.empty_block_period_ms),
    ] {
        text.extend(time.iter().map(|time| time_line(key, time, scenarios)));
    }
    text.extend(genesis.sticky_because.iter().map(|source| line(Key::Selection, "sticky", source, scenarios)));
    text
}

fn columns_of(roster: &Roster, scenarios: &[&KeyedScenario]) -> String {
    let mut text = String::new();
    let is_used = |column: &&RosterColumn| scenarios.iter().any(|scenario| uses(scenario, column));
    let (used, left): (Vec<_>, Vec<_>) = roster.columns.iter().partition(is_used);
    for (words, columns) in [("used", used), ("not used", left)] {
        if !columns.is_empty() {
            let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
            text += &format!("; columns {words}: {}", names.join(", "));
        }
    }
    let waits =
        |scenario: &&KeyedScenario| scenario.consensus.as_ref().is_some_and(|chain| chain.protocol.waits_after_commit);
    let waiting: Vec<_> = scenarios.iter().copied().filter(waits).collect();
    if let Some(time) = roster.timeout_commit_ms.as_ref().filter(|_| !waiting.is_empty()) {
        text += &time_line(Key::BlockPeriodMs, time, &waiting);
    }
    text
}

/// Whether the column has an effect in the scenario.
fn uses(scenario: &KeyedScenario, column: &RosterColumn) -> bool {
    let chain = scenario.consensus.as_ref().filter(|consensus| consensus.protocol.makes_blocks());
    let is_in_score = scenario.election.score.as_ref().is_some_and(|score| score.formula.uses(&column.name));
    is_in_score
        || match column.meaning {
            None => false,
            Some("mean_ms") => scenario.timeouts.is_some(),
            Some("sigma_ratio") => scenario.timeouts.as_ref().is_some_and(|timeouts| timeouts.distribution.has_sigma()),
            Some("region") => !scenario.get(Key::RttMatrix).is_null() || !scenario.get(Key::DelayMatrix).is_null(),
            Some("execute_ms") => chain.is_some_and(|chain| chain.costs.has_transactions()),
            Some("bandwidth_mbps" | "processing_ms" | "sign_ms" | "verify_ms") => chain.is_some(),
            Some(_) => true,
        }
}

fn placement(scenario: &Scenario) -> Option<String> {
    let LinkMeans::ByRegion { matrix, regions, .. } = &scenario.consensus.as_ref()?.links.means else { return None };
    let name = |node: usize| scenario.validators.names.get(node).cloned().unwrap_or_else(|| format!("node {node}"));
    let mut text = format!("{} placed in regions:", counted(regions.len() as u64, "node"));
    for (first, region) in regions.iter().enumerate() {
        if !regions[..first].contains(region) {
            let nodes: Vec<_> = (first..regions.len()).filter(|node| regions[*node] == *region).map(name).collect();
            text += &format!("\n  {}: {}", matrix.labels[*region], nodes.join(", "));
        }
    }
    Some(text)
}
