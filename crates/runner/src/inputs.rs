//! Tells the user what was taken from their files.

use hustings_model::{LinkMeans, Scenario};
use hustings_store::Plan;
use hustings_study::Key;
use hustings_text::number::counted;

use crate::observer::Observer;

/// The placements of nodes in regions that are spelt out.
const MOST_PLACEMENTS: usize = 10;

/// Says what was taken from each file, and where a matrix put the nodes.
pub fn describe(plan: &Plan, observer: &mut dyn Observer) {
    for input in &plan.study.inputs {
        observer.note(&format!("{}: {}", input.file_name, input.note));
    }
    let mut described = Vec::new();
    for scenario in plan.study.cases.iter().map(|case| &case.scenario) {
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
