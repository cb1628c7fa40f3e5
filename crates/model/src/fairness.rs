//! The fairness metrics, for `W` trials side by side.
//!
//! A node's *gap* is the rounds that it led less its fair share of them. Gaps are kept multiplied by the live stake, as
//! `wins × live stake − elected × its stake`. That is exact, so a perfect rotation scores exactly 0.
//!
//! The loops over trials have a fixed length and are inlined into the kernel, where they become vector code.

use crate::network::Network;

/// Up to this many nodes, comparing all pairs in vectors beats sorting each trial.
const PAIRWISE_NODES: usize = 40;
/// Up to this many wins for any node, a pass in vectors for each number of wins beats sorting.
const MOST_THRESHOLDS: usize = 500;

/// A node that is not crashed.
#[derive(Debug, Clone, Copy)]
struct LiveNode {
    node: usize,
    stake: f64,
}

/// One node, or several taken together.
#[derive(Clone, Copy)]
struct Group {
    wins: f64,
    stake: f64,
}

/// Each measure in each trial.
pub struct FairnessColumns<const W: usize> {
    pub mae: [f64; W],
    pub mse: [f64; W],
    pub dispersion: [f64; W],
    pub gini: [f64; W],
}

#[derive(Debug, Default)]
pub struct FairnessMeter {
    live: Vec<LiveNode>,
    live_stake: f64,
    has_equal_stakes: bool,
}

impl FairnessMeter {
    pub fn new(network: &Network) -> Self {
        Self {
            live: network.live().map(|node| LiveNode { node, stake: network.stakes[node] as f64 }).collect(),
            live_stake: network.live_stake() as f64,
            has_equal_stakes: network.has_equal_stakes(),
        }
    }

    /// From the rounds led by node and trial, and their sum in each trial.
    #[inline(always)]
    pub fn measure<const W: usize>(&self, wins: &[[u32; W]], elected: &[f64; W]) -> FairnessColumns<W> {
        let mut absolute_gaps = [0.0; W];
        let mut squared_gaps = [0.0; W];
        let mut squared_gaps_per_stake = [0.0; W];
        for &LiveNode { node, stake } in &self.live {
            let wins = floats(&wins[node]);
            let per_stake = 1.0 / stake;
            for trial in 0..W {
                let gap = wins[trial] * self.live_stake - elected[trial] * stake;
                absolute_gaps[trial] += gap.abs();
                squared_gaps[trial] += gap * gap;
                squared_gaps_per_stake[trial] += gap * gap * per_stake;
            }
        }
        let most_wins = most(wins);
        let pair_gaps = if self.has_equal_stakes && most_wins as usize <= (2 * self.live.len()).min(MOST_THRESHOLDS) {
            self.pair_gaps_by_thresholds(wins, most_wins)
        } else if self.live.len() <= PAIRWISE_NODES {
            self.pair_gaps_directly(wins)
        } else {
            self.pair_gaps_by_sorting(wins)
        };
        let nodes = self.live.len() as f64;
        let mut columns = FairnessColumns { mae: [0.0; W], mse: [0.0; W], dispersion: [0.0; W], gini: [0.0; W] };
        for trial in 0..W {
            let scaled_rounds = self.live_stake * elected[trial];
            columns.mae[trial] = absolute_gaps[trial] / (self.live_stake * nodes);
            columns.mse[trial] = squared_gaps[trial] / (self.live_stake * self.live_stake * nodes);
            columns.dispersion[trial] = squared_gaps_per_stake[trial] / (scaled_rounds * (nodes - 1.0));
            columns.gini[trial] = pair_gaps[trial] / scaled_rounds;
        }
        columns
    }

    /// The sum over pairs of nodes of |one's wins × the other's stake − the other's wins × the one's stake|.
    #[inline(always)]
    fn pair_gaps_directly<const W: usize>(&self, wins: &[[u32; W]]) -> [f64; W] {
        let mut sums = [0.0; W];
        for (place, one) in self.live.iter().enumerate() {
            let own_wins = floats(&wins[one.node]);
            for other in &self.live[..place] {
                let other_wins = floats(&wins[other.node]);
                for trial in 0..W {
                    sums[trial] += (own_wins[trial] * other.stake - other_wins[trial] * one.stake).abs();
                }
            }
        }
        sums
    }

    /// The same sum among equal stakes. Two nodes differ by as many wins as there are thresholds that only one exceeds.
    #[inline(always)]
    fn pair_gaps_by_thresholds<const W: usize>(&self, wins: &[[u32; W]], most_wins: u32) -> [f64; W] {
        let nodes = self.live.len() as f64;
        let mut sums = [0.0; W];
        for threshold in 0..most_wins as i32 {
            let mut exceeding = [0; W];
            for live in &self.live {
                for trial in 0..W {
                    exceeding[trial] += u32::from(wins[live.node][trial] as i32 > threshold);
                }
            }
            for (sum, exceeding) in sums.iter_mut().zip(floats(&exceeding)) {
                *sum += exceeding * (nodes - exceeding) * self.live[0].stake;
            }
        }
        sums
    }

    /// The same sum. In order of wins per stake, a node's gaps with all before it have one sign, and so add up at once.
    fn pair_gaps_by_sorting<const W: usize>(&self, wins: &[[u32; W]]) -> [f64; W] {
        let mut groups = Vec::new();
        std::array::from_fn(|trial| {
            groups.clear();
            groups
                .extend(self.live.iter().map(|live| Group { wins: wins[live.node][trial].into(), stake: live.stake }));
            groups.sort_by_cached_key(|group| (group.wins / group.stake).to_bits());
            let mut sum = 0.0;
            let mut before = Group { wins: 0.0, stake: 0.0 };
            for group in &groups {
                sum += (group.wins * before.stake - group.stake * before.wins).max(0.0);
                before.wins += group.wins;
                before.stake += group.stake;
            }
            sum
        })
    }
}

/// The highest count of any node in any trial.
#[inline(always)]
fn most<const W: usize>(wins: &[[u32; W]]) -> u32 {
    wins.as_flattened().iter().fold(0, |most, count| most.max(*count))
}

/// Counts stay below 2^31, and vector units convert signed numbers faster.
#[inline(always)]
pub fn floats<const W: usize>(counts: &[u32; W]) -> [f64; W] {
    let mut floats = [0.0; W];
    for trial in 0..W {
        floats[trial] = f64::from(counts[trial] as i32);
    }
    floats
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::Role;

    /// The definitions as written, on both sides of every change of method.
    #[test]
    fn measures_match_their_definitions() {
        for (nodes, stake_step, most) in [(5, 0, 30), (5, 3, 30), (60, 0, 30), (60, 0, 9000), (60, 7, 30)] {
            let stakes: Vec<u64> = (0..nodes).map(|node| 2 + node * stake_step % 11).collect();
            let mut roles = vec![Role::Honest; nodes as usize];
            roles[1] = Role::Crashed;
            let network = Network { laws: Vec::new(), stakes, roles };
            let mut wins: Vec<[u32; 1]> = (0..nodes as u32).map(|node| [(node * node * 7919 + 3) % most]).collect();
            wins[1] = [0];
            let elected = f64::from(wins.iter().map(|count| count[0]).sum::<u32>());
            let shares = network.fair_shares();
            // Over the live nodes, each with its count c and its fair share s.
            let sum = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
                network.live().map(|node| term(wins[node][0].into(), shares[node])).sum()
            };
            let live = network.live().count() as f64;
            let found = FairnessMeter::new(&network).measure(&wins, &[elected]);
            for ([found], expected) in [
                (found.mae, sum(&|c, s| (c - elected * s).abs()) / live),
                (found.mse, sum(&|c, s| (c - elected * s).powi(2)) / live),
                (found.dispersion, sum(&|c, s| (c - elected * s).powi(2) / (elected * s)) / (live - 1.0)),
                (found.gini, sum(&|c, s| sum(&|d, t| s * t * (c / s - d / t).abs())) / (2.0 * elected)),
            ] {
                assert!((found / expected - 1.0).abs() < 1e-12, "{nodes} nodes: {found} against {expected}");
            }
        }
    }
}
