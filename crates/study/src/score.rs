//! What the names in a score stand for in one scenario.

use std::sync::Arc;

use hustings_formula::{Formula, Name, Operation};
use hustings_model::{LinkMeans, Meaning, PerNode, Scenario, Score, Variable};
use hustings_text::{Invalid, spelling};

use crate::builder::Builder;

/// The names that every scenario gives a fixed value.
const FIXED: [&str; 4] = ["node", "nodes", "stake", "quorum_ms"];

fn built_in_names() -> impl Iterator<Item = &'static str> {
    Variable::ALL.into_iter().map(|(name, _)| name).chain(FIXED)
}

/// Whether a formula has a meaning of its own for this name.
pub fn is_built_in(name: &str) -> bool {
    built_in_names().chain(Operation::FUNCTIONS.map(Operation::symbol)).any(|own| own == name)
}

pub fn bind(formula: &Arc<Formula>, builder: &Builder) -> Result<Score, Invalid> {
    let meaning =
        |name: &Name| meaning_of(&name.text, builder).map_err(|error| formula.fault_at(name.offset, &error.0));
    let meanings = formula.names.iter().map(meaning).collect::<Result<_, _>>()?;
    Ok(Score { formula: formula.clone(), meanings })
}

fn meaning_of(name: &str, builder: &Builder) -> Result<Meaning, Invalid> {
    if let Some((_, variable)) = Variable::ALL.iter().find(|(own, _)| *own == name) {
        return Ok(Meaning::Varying(*variable));
    }
    let scenario = &builder.scenario;
    let by_node = |value_of: &dyn Fn(usize) -> f64| PerNode::Each((0..scenario.nodes()).map(value_of).collect());
    let column = builder.roster().and_then(|roster| roster.numbers.get(name));
    let parameter = builder.parameters.iter().find(|(own, _)| *own == name);
    let values = match (name, column, parameter) {
        ("node", ..) => by_node(&|node| node as f64),
        ("nodes", ..) => PerNode::Same(scenario.nodes() as f64),
        ("quorum_ms", ..) => quorum_ms(scenario, &builder.links.means),
        ("stake", None, _) => match &scenario.validators.stakes {
            PerNode::Same(stake) => PerNode::Same(*stake as f64),
            PerNode::Each(stakes) => by_node(&|node| stakes[node] as f64),
        },
        (_, Some(_), Some(_)) => {
            return Err(Invalid(format!("`{name}` is both a parameter and a column of the roster; rename one")));
        }
        (_, Some(column), None) => PerNode::Each(column.as_ref().map_err(Invalid::clone)?[..].into()),
        (_, None, Some((_, value))) => PerNode::Same(*value),
        (_, None, None) => return Err(unknown(name, builder)),
    };
    Ok(Meaning::Fixed(values))
}

fn unknown(name: &str, builder: &Builder) -> Invalid {
    let mut known: Vec<&str> = built_in_names().collect();
    known.extend(&builder.parameter_names);
    for (column, numbers) in builder.roster().iter().flat_map(|roster| &roster.numbers) {
        if numbers.is_ok() && !known.contains(&column.as_str()) {
            known.push(column);
        }
    }
    Invalid(match spelling::nearest(name, known.iter().copied()) {
        Some(near) => format!("unknown name `{name}`; did you mean `{near}`?"),
        None if crate::Key::parameter(name).is_err() => {
            format!("`{name}` is a key or a column, which a score cannot use. The known names are {}", known.join(", "))
        }
        None => format!(
            "unknown name `{name}`. If it is a parameter, give it a value, as with --param {name}=1. The known names are {}",
            known.join(", ")
        ),
    })
}

/// By node: how long its message takes to reach a quorum, itself included, if each link takes its mean time.
fn quorum_ms(scenario: &Scenario, means: &LinkMeans) -> PerNode<f64> {
    let consensus = scenario.consensus.as_ref();
    let weighs_stake = consensus.is_none_or(|consensus| consensus.protocol.weighs_stake);
    let weight_of = |node: usize| if weighs_stake { scenario.validators.stakes.of(node) } else { 1 };
    let total: u64 = (0..scenario.nodes()).map(weight_of).sum();
    let quorum = match consensus {
        Some(consensus) => consensus.protocol.quorum.of(total),
        None if scenario.election.quorum.is_some() => scenario.election.quorum_of(total),
        None => (2 * total).div_ceil(3),
    };
    let (matrix, scale, regions) = match means {
        LinkMeans::ByRegion { matrix, scale, regions } => (matrix, scale, regions),
        LinkMeans::Common(ms) => {
            let ms_of = |node: usize| if weight_of(node) >= quorum { 0.0 } else { *ms };
            return PerNode::Each((0..scenario.nodes()).map(ms_of).collect());
        }
    };
    let mut weights = vec![0; matrix.labels.len()];
    for (node, region) in regions.iter().enumerate() {
        weights[*region] += weight_of(node);
    }
    let mut nearest_first = vec![Vec::new(); weights.len()];
    let mut times = Vec::new();
    for (node, &from) in regions.iter().enumerate() {
        let order = &mut nearest_first[from];
        if order.is_empty() {
            order.extend((0..weights.len()).filter(|to| weights[*to] > 0));
            order.sort_by(|a, b| matrix.at(from, *a).total_cmp(&matrix.at(from, *b)));
        }
        let mut reached = weight_of(node);
        let mut ms = 0.0;
        for &to in &*order {
            let others = if to == from { weights[to] - weight_of(node) } else { weights[to] };
            if reached < quorum && others > 0 {
                reached += others;
                ms = scale * matrix.at(from, to);
            }
        }
        times.push(ms);
    }
    PerNode::Each(times.into())
}
