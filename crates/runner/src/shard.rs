//! Equal slices of a study's work.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;
use std::str::FromStr;

use hustings_model::{Invalid, invalid, require};
use hustings_store::ranges::Trials;
use hustings_store::{Folder, Plan};

use crate::cost::grain;

/// Slice `index` of `count`, from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: u32,
    count: u32,
}

impl Shard {
    pub fn new(index: u32, count: u32) -> Result<Self, Invalid> {
        require!((1..=100_000).contains(&count), "{count} shards is out of range; give from 1 to the limit of 100,000");
        require!(
            index < count,
            "shard {index}/{count} does not exist; shards count from 0, so the last is {}/{count}",
            count - 1
        );
        Ok(Self { index, count })
    }

    /// By case: this shard's trials.
    pub(crate) fn trials(self, plan: &Plan, costs: &[f64]) -> Vec<Vec<Trials>> {
        let mut trials = vec![Vec::new(); costs.len()];
        deal(plan, costs, self.count)
            .into_iter()
            .filter(|piece| piece.shard == self.index)
            .for_each(|piece| trials[piece.case].push(piece.trials));
        trials
    }

    /// What the names of checkpoints start with, for all shards that cut this plan into as many.
    pub(crate) fn layout(self, folder: &Folder) -> String {
        format!("shard-{:08x}-{}-", folder.fingerprint >> 32, self.count)
    }

    /// What the names of its own checkpoints start with.
    pub(crate) fn label(self, folder: &Folder) -> String {
        format!("{}{}-", self.layout(folder), self.index)
    }

    pub(crate) fn count(self) -> u32 {
        self.count
    }
}

impl FromStr for Shard {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parts =
            text.split_once('/').and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        let (index, count) = parts.ok_or_else(|| invalid!("`{text}` is not a shard; write it as I/N, such as 0/8"))?;
        Self::new(index, count)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

pub(crate) struct Piece {
    pub case: usize,
    pub trials: Trials,
    pub shard: u32,
    cost: f64,
}

/// Cuts the work into about eight pieces a shard, and gives each, dearest first, to the shard with the least.
///
/// A shard then holds bits of several scenarios, so errors of the cost model tend to cancel.
pub(crate) fn deal(plan: &Plan, costs: &[f64], shards: u32) -> Vec<Piece> {
    let total: f64 = plan.study.cases.iter().zip(costs).map(|(case, cost)| case.trials as f64 * cost).sum();
    let mut pieces = Vec::new();
    for (case, cost) in costs.iter().enumerate() {
        let (trials, grain) = (plan.study.cases[case].trials, grain(plan.engines[case]));
        let (grains, parts) =
            (trials.div_ceil(grain), (trials as f64 * cost * 8.0 * f64::from(shards) / total).ceil() as u64);
        let parts = parts.clamp(1, grains);
        let edge = |part: u64| ((u128::from(grains) * u128::from(part) / u128::from(parts)) as u64 * grain).min(trials);
        pieces.extend((0..parts).map(|part| Piece {
            case,
            trials: edge(part)..edge(part + 1),
            shard: 0,
            cost: (edge(part + 1) - edge(part)) as f64 * cost,
        }));
    }
    let mut order: Vec<_> = (0..pieces.len()).collect();
    order.sort_by(|a, b| pieces[*b].cost.total_cmp(&pieces[*a].cost));
    let mut loads: BinaryHeap<_> = (0..shards).map(|shard| Reverse((0u128, shard))).collect();
    for place in order {
        if let Some(mut lightest) = loads.peek_mut() {
            pieces[place].shard = lightest.0.1;
            lightest.0.0 += pieces[place].cost as u128;
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use hustings_study::Draft;

    use super::*;

    #[test]
    fn shards_cover_each_trial_once_and_cost_the_same() {
        for (study, shards) in [("paper", 7), ("paper", 1000), ("scaling", 5)] {
            let plan = crate::engines::plan(Draft::open(study).unwrap().resolve().unwrap(), &crate::Options::default())
                .unwrap();
            let (mut reached, mut loads) = (vec![0; plan.engines.len()], vec![0.0; shards]);
            for piece in deal(&plan, &crate::cost::costs(&plan), shards as u32) {
                assert_eq!(std::mem::replace(&mut reached[piece.case], piece.trials.end), piece.trials.start);
                loads[piece.shard as usize] += piece.cost;
            }
            assert!(plan.study.cases.iter().zip(reached).all(|(case, reached)| case.trials == reached));
            let mean = loads.iter().sum::<f64>() / shards as f64;
            assert!(loads.iter().all(|load| *load < 1.13 * mean), "{study} in {shards}");
        }
    }
}
