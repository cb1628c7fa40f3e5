//! Finds the nodes that a schedule names.

use std::sync::Arc;

use hustings_inputs::{Input, ScheduleRow};
use hustings_model::{Fault, Target};
use hustings_text::{Invalid, require};

use crate::builder::Builder;

/// The faults of a schedule among the scenario's nodes.
pub fn faults_of(input: &Input, builder: &Builder) -> Result<Arc<[Fault]>, Invalid> {
    let fault_of = |row: &ScheduleRow| {
        let place = || format!("{}: line {}", input.file_name, input.line_of(row));
        let target = target_of(&row.nodes, builder).map_err(|error| error.at(place()))?;
        Ok(Fault { at_ms: row.at_ms, kind: row.kind, target })
    };
    input.schedule().unwrap_or_default().iter().map(fault_of).collect()
}

fn target_of(names: &[String], builder: &Builder) -> Result<Target, Invalid> {
    let count = builder.scenario.nodes();
    let mut nodes = Vec::new();
    let mut includes_leader = false;
    for name in names {
        let word = name.to_lowercase();
        let number = name.parse::<usize>().ok();
        if word != "leader" && word != "all" && number.is_none() {
            require!(
                !builder.scenario.validators.names.is_empty(),
                "`{name}` is not a node; give a number from 0 to {}, `leader` or `all`, or name the nodes in a roster",
                count - 1
            );
            nodes.push(builder.node_named(name)?);
            continue;
        }
        let namesake = builder.node_named(name).ok();
        require!(
            namesake.is_none() || namesake == number || number.is_some_and(|number| number >= count),
            "`{name}` is also the name of node {}; rename that node in the roster",
            namesake.unwrap_or_default()
        );
        match namesake.or(number) {
            Some(node) => {
                require!(node < count, "there is no node {node}; among {count} nodes, give 0 to {}", count - 1);
                nodes.push(node);
            }
            None if word == "all" => nodes.extend(0..count),
            None => includes_leader = true,
        }
    }
    nodes.sort_unstable();
    nodes.dedup();
    Ok(Target { nodes: nodes.into(), includes_leader })
}
