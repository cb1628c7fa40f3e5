//! The nodes of a scenario, one by one.

use crate::law::{Distribution, Law};
use crate::per_node::PerNode;
use crate::scenario::{Faults, Placement, Scenario, Timeouts};

/// How a node behaves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It follows the rules.
    Honest,
    /// It never stands or votes.
    Crashed,
    /// It cheats, as the scenario's attack says.
    Byzantine,
}

/// Each node's law, stake and role. It takes time and memory for each node, so a scenario does not hold one.
#[derive(Debug, Clone)]
pub struct Network {
    /// By node: the law of its timeouts. Where none are drawn, it is a constant 0.
    pub laws: Vec<Law>,
    /// By node.
    pub stakes: Vec<u64>,
    /// By node.
    pub roles: Vec<Role>,
}

impl Network {
    /// Lays out the scenario's nodes. Faults that each trial places at random are left out: see [`place_faults`].
    ///
    /// [`place_faults`]: Self::place_faults
    pub fn of(scenario: &Scenario) -> Self {
        let nodes = scenario.nodes();
        let laws = match &scenario.timeouts {
            Some(timeouts) => laws(timeouts, nodes),
            None => vec![Law::new(Distribution::Constant, 0.0, 0.0, 0.0); nodes],
        };
        let stakes = (0..nodes).map(|node| scenario.validators.stakes.of(node)).collect();
        let roles = match scenario.faults.placement {
            Placement::Even => roles(&scenario.faults, nodes, choose_evenly),
            Placement::Adjacent => roles(&scenario.faults, nodes, choose_adjacent),
            Placement::Random => roles(&scenario.faults, nodes, |honest, _| honest.clear()),
        };
        Self { laws, stakes, roles }
    }

    /// Places the faulty nodes for one trial. `below` draws a whole number below its bound.
    pub fn place_faults(&mut self, faults: &Faults, mut below: impl FnMut(usize) -> usize) {
        self.roles = roles(faults, self.nodes(), |honest, count| {
            *honest = (0..count).map(|_| honest.swap_remove(below(honest.len()))).collect();
        });
    }

    /// How many nodes there are.
    pub fn nodes(&self) -> usize {
        self.roles.len()
    }

    /// The nodes that have this role, in order.
    pub fn with_role(&self, role: Role) -> impl Iterator<Item = usize> + '_ {
        (0..self.nodes()).filter(move |node| self.roles[*node] == role)
    }

    /// The nodes that are not crashed, in order.
    pub fn live(&self) -> impl Iterator<Item = usize> + Clone + '_ {
        (0..self.nodes()).filter(|node| self.roles[*node] != Role::Crashed)
    }

    /// The stake of all nodes.
    pub fn total_stake(&self) -> u64 {
        self.stakes.iter().sum()
    }

    /// The stake of the nodes that are not crashed.
    pub fn live_stake(&self) -> u64 {
        self.live().map(|node| self.stakes[node]).sum()
    }

    /// Each node's part of the live stake: 0 for a crashed node.
    pub fn fair_shares(&self) -> Vec<f64> {
        let live_stake = self.live_stake() as f64;
        let mut shares = vec![0.0; self.nodes()];
        for node in self.live() {
            shares[node] = self.stakes[node] as f64 / live_stake;
        }
        shares
    }

    /// Whether all nodes draw their timeouts from the same law.
    pub fn has_one_law(&self) -> bool {
        self.laws.iter().all(|law| *law == self.laws[0])
    }

    /// Whether every node has the same stake.
    pub fn has_equal_stakes(&self) -> bool {
        self.stakes.iter().all(|stake| *stake == self.stakes[0])
    }
}

fn laws(timeouts: &Timeouts, nodes: usize) -> Vec<Law> {
    let law = |node: usize, mean_ms: f64| match &timeouts.samples {
        Some(samples) => Law::empirical(samples, mean_ms),
        None => Law::new(timeouts.distribution, mean_ms, timeouts.sigma_ratio.of(node), timeouts.shape),
    };
    match (&timeouts.mean_ms, &timeouts.sigma_ratio) {
        (PerNode::Same(mean_ms), _) if timeouts.spread > 1.0 && nodes > 1 => {
            let factor = |node: usize| libm::pow(timeouts.spread, node as f64 / (nodes - 1) as f64);
            let factors: Vec<_> = (0..nodes).map(factor).collect();
            let average = factors.iter().sum::<f64>() / nodes as f64;
            (0..nodes).map(|node| law(node, mean_ms * factors[node] / average)).collect()
        }
        (PerNode::Same(mean_ms), PerNode::Same(_)) => vec![law(0, *mean_ms); nodes],
        (means, _) => (0..nodes).map(|node| law(node, means.of(node))).collect(),
    }
}

/// Named nodes get their roles first. Then crashed nodes are placed among the rest, and then Byzantine ones.
///
/// `choose` is given the honest nodes and a count, and leaves that many chosen ones in the list.
fn roles(faults: &Faults, nodes: usize, mut choose: impl FnMut(&mut Vec<usize>, usize)) -> Vec<Role> {
    let mut roles = vec![Role::Honest; nodes];
    let groups = [(&faults.crashed, Role::Crashed), (&faults.byzantine, Role::Byzantine)];
    for (members, role) in groups {
        for &node in members.named.as_deref().unwrap_or_default() {
            roles[node] = role;
        }
    }
    for (members, role) in groups.into_iter().filter(|(members, _)| members.named.is_none()) {
        let mut honest = (0..nodes).filter(|node| roles[*node] == Role::Honest).collect();
        choose(&mut honest, members.count);
        for node in honest {
            roles[node] = role;
        }
    }
    roles
}

fn choose_evenly(nodes: &mut Vec<usize>, count: usize) {
    *nodes = (1..=count).map(|member| nodes[member * nodes.len() / count - 1]).collect();
}

fn choose_adjacent(nodes: &mut Vec<usize>, count: usize) {
    nodes.drain(..nodes.len() - count);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Members;

    #[test]
    fn faulty_nodes_are_evenly_spaced_around_those_that_are_named() {
        let faults = Faults {
            crashed: Members { count: 2, named: None },
            byzantine: Members { count: 1, named: Some([9].into()) },
            ..Faults::default()
        };
        let network = Network { laws: Vec::new(), stakes: Vec::new(), roles: roles(&faults, 10, choose_evenly) };
        assert_eq!(network.with_role(Role::Crashed).collect::<Vec<_>>(), [3, 8]);
        assert_eq!(network.with_role(Role::Byzantine).collect::<Vec<_>>(), [9]);
    }

    #[test]
    fn spread_means_rise_geometrically_and_keep_their_average() {
        let timeouts = Timeouts {
            distribution: Distribution::Constant,
            mean_ms: PerNode::Same(70.0),
            spread: 4.0,
            ..Timeouts::default()
        };
        let means: Vec<_> = laws(&timeouts, 3).iter().filter_map(Law::constant).collect();
        assert_eq!(means.len(), 3);
        for (mean, expected) in means.iter().zip([30.0, 60.0, 120.0]) {
            assert!((mean - expected).abs() < 1e-9, "{means:?}");
        }
    }
}
