//! Draws of a node in proportion to its stake, or to its stake times a weight.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::Network;
use hustings_simd::lanes::{Floats, Ints, Mask, NOBODY, Sums, count, ints};
use hustings_simd::random::Rng;
use hustings_simd::table::look_up;

use super::presence::Presence;
use super::reputation::{FULL_WEIGHT, Reputations};

/// A draw by stake that is then kept or turned down costs about as much as weighing this many nodes.
const NODES_PER_ATTEMPT: usize = 24;
/// After so many attempts, most of the stake must have little weight.
const MOST_ATTEMPTS: usize = 12;

/// Each node's weight in each lane: 0 if it is resting, and otherwise that of its reputation.
pub struct Weights<'w, S: Simd> {
    /// By node: its row, or [`NOBODY`] if it is crashed.
    pub rows: &'w [i32],
    pub presence: &'w Presence<S>,
    pub reputations: Option<&'w Reputations<S>>,
}

impl<S: Simd> Weights<'_, S> {
    /// Of one node.
    #[inline(always)]
    fn of(&self, simd: S, node: usize) -> Ints<S> {
        let weight = match self.reputations {
            Some(reputations) => reputations.weight_of(node),
            None => ints(simd, FULL_WEIGHT),
        };
        self.presence.is_resting(self.rows[node] as usize).select(ints(simd, 0), weight)
    }

    /// Of each lane's own node.
    #[inline(always)]
    fn of_each(&self, nodes: Ints<S>) -> Ints<S> {
        let weight = match self.reputations {
            Some(reputations) => reputations.weight_of_each(nodes),
            None => ints(nodes.simd, FULL_WEIGHT),
        };
        if !self.presence.has_cooldown() {
            return weight;
        }
        self.presence.are_resting(look_up(self.rows, nodes, NOBODY)).select(ints(nodes.simd, 0), weight)
    }
}

/// Walker's alias table. A node is drawn evenly, and then a word says whether it keeps the draw or its alias gets it.
struct AliasTable {
    /// By node.
    keeps_below: Vec<i32>,
    aliases: Vec<i32>,
}

impl AliasTable {
    /// Vose's construction, in whole numbers: each node with less than an even share is topped up by one with more.
    fn new(stakes: &[u64]) -> Self {
        let even_share = u128::from(stakes.iter().sum::<u64>());
        let mut left: Vec<_> = stakes.iter().map(|stake| u128::from(*stake) * stakes.len() as u128).collect();
        let mut table = Self { keeps_below: vec![0; stakes.len()], aliases: (0..stakes.len() as i32).collect() };
        let (mut small, mut large): (Vec<_>, Vec<_>) = (0..stakes.len()).partition(|node| left[*node] < even_share);
        while let (Some(poor), Some(&rich)) = (small.pop(), large.last()) {
            table.keeps_below[poor] = ((left[poor] << 32) / even_share) as i32 ^ i32::MIN;
            table.aliases[poor] = rich as i32;
            left[rich] -= even_share - left[poor];
            if left[rich] < even_share {
                large.pop();
                small.push(rich);
            }
        }
        table
    }
}

pub struct Lottery<'a, S: Simd> {
    stakes: &'a [u64],
    /// Nothing if stakes are equal.
    alias_table: Option<AliasTable>,
    /// Memory for the running sum over nodes of stake times weight.
    running_sums: Vec<Sums<S>>,
}

impl<'a, S: Simd> Lottery<'a, S> {
    pub fn new(network: &'a Network) -> Self {
        let alias_table = (!network.has_equal_stakes()).then(|| AliasTable::new(&network.stakes));
        Self { stakes: &network.stakes, alias_table, running_sums: Vec::new() }
    }

    #[inline(always)]
    pub fn draw_by_stake(&self, simd: S, rng: &mut Rng<S>) -> Ints<S> {
        let node = rng.below(ints(simd, self.stakes.len() as i32));
        let Some(table) = &self.alias_table else { return node };
        rng.word().simd_lt(look_up(&table.keeps_below, node, 0)).select(node, look_up(&table.aliases, node, 0))
    }

    /// Draws in these lanes, in each of which some node has weight.
    ///
    /// Among many nodes it first draws by stake, and keeps the node with a chance in proportion to its weight.
    #[simd]
    pub fn draw_by_weight(&mut self, lanes: Mask<S>, weights: &Weights<S>, rng: &mut Rng<S>) -> Ints<S> {
        let simd = lanes.token();
        let mut is_open = lanes;
        let mut drawn = ints(simd, 0);
        for _ in 0..(self.stakes.len() / NODES_PER_ATTEMPT).min(MOST_ATTEMPTS) {
            drawn = is_open.select(self.draw_by_stake(simd, rng), drawn);
            is_open &= rng.below(ints(simd, FULL_WEIGHT)).simd_ge(weights.of_each(drawn));
            if !is_open.any_true() {
                return drawn;
            }
        }
        is_open.select(self.weigh_every_node(simd, weights, rng), drawn)
    }

    /// Lays all nodes' tickets end to end, and finds who holds one that is drawn evenly.
    #[inline(always)]
    fn weigh_every_node(&mut self, simd: S, weights: &Weights<S>, rng: &mut Rng<S>) -> Ints<S> {
        let mut total = Sums::new(simd);
        self.running_sums.resize(self.stakes.len(), total);
        for (node, (running_sum, stake)) in self.running_sums.iter_mut().zip(self.stakes).enumerate() {
            total.add_multiple(weights.of(simd, node).to_float(), *stake as i64 as f64);
            *running_sum = total;
        }
        // A share of 48 bits, from two words of which a float holds 24 each.
        let mut share = Sums::new(simd);
        for scale in [1.0 / (1u64 << 24) as f64, 1.0 / (1u64 << 48) as f64] {
            share.add_multiple((rng.word() & 0xff_ffff).to_float::<Floats<S>>(), scale);
        }
        let ticket = total.product(share);
        let mut nodes_before = ints(simd, 0);
        for running_sum in &self.running_sums {
            count(&mut nodes_before, running_sum.is_at_most(ticket));
        }
        nodes_before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_alias_table_gives_each_node_its_share_of_the_stake() {
        let stakes = [9, 1, 3, 3, 5, 2, 4000];
        let table = AliasTable::new(&stakes);
        let mut shares = [0.0; 7];
        for (node, (word, alias)) in table.keeps_below.iter().zip(&table.aliases).enumerate() {
            let kept = f64::from(*word) / 2f64.powi(32) + 0.5;
            shares[node] += kept / 7.0;
            shares[*alias as usize] += (1.0 - kept) / 7.0;
        }
        assert!(
            shares.iter().zip(stakes).all(|(share, stake)| (share - stake as f64 / 4023.0).abs() < 1e-9),
            "{shares:?}"
        );
    }
}
