//! Equal slices of a study's work.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;
use std::str::FromStr;

use hustings_store::ranges::Trials;
use hustings_store::{Folder, Plan};
use hustings_text::{Invalid, invalid, require};

use crate::cost::grain;

const PIECES_PER_SHARD: f64 = 8.0;

/// Slice `index` of `count`, from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: u32,
    count: u32,
}

impl Shard {
    /// Refuses a shard that does not exist.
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
        for piece in deal(plan, costs, self.count).into_iter().filter(|piece| piece.shard == self.index) {
            trials[piece.case].push(piece.trials);
        }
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
        let misshapen = || invalid!("`{text}` is not a shard; write it as I/N, such as 0/8");
        let number = |text: &str| text.trim().parse().map_err(|_| misshapen());
        let (index, count) = text.split_once('/').ok_or_else(misshapen)?;
        Self::new(number(index)?, number(count)?)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// Some of a case's trials, and the shard that runs them.
pub(crate) struct Piece {
    pub case: usize,
    pub trials: Trials,
    pub shard: u32,
    cost: f64,
}

/// What a shard has been given so far.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Load {
    cost: u128,
    shard: u32,
}

/// Cuts the work into some pieces for each shard, and gives each piece, dearest first, to the shard with the least.
///
/// A shard then holds bits of several scenarios, so errors of the cost model tend to cancel.
pub(crate) fn deal(plan: &Plan, costs: &[f64], shards: u32) -> Vec<Piece> {
    let mut pieces = cut(plan, costs, PIECES_PER_SHARD * f64::from(shards));
    let mut dearest_first: Vec<_> = pieces.iter_mut().collect();
    dearest_first.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    let mut loads: BinaryHeap<_> = (0..shards).map(|shard| Reverse(Load { cost: 0, shard })).collect();
    for piece in dearest_first {
        if let Some(mut top) = loads.peek_mut() {
            let Reverse(lightest) = &mut *top;
            piece.shard = lightest.shard;
            lightest.cost += piece.cost as u128;
        }
    }
    pieces
}

/// About so many pieces of equal cost, in order. None splits a group of trials that an engine runs together.
fn cut(plan: &Plan, costs: &[f64], wanted: f64) -> Vec<Piece> {
    let cost_of = |case: usize| plan.study.cases[case].trials as f64 * costs[case];
    let total: f64 = plan.cases().map(cost_of).sum();
    let mut pieces = Vec::new();
    for case in plan.cases() {
        let trials = plan.study.cases[case].trials;
        let grain = grain(plan.engines[case]);
        let groups = trials.div_ceil(grain);
        let parts = ((cost_of(case) * wanted / total).ceil() as u64).clamp(1, groups);
        let edge = |part: u64| ((u128::from(groups) * u128::from(part) / u128::from(parts)) as u64 * grain).min(trials);
        for part in 0..parts {
            let trials = edge(part)..edge(part + 1);
            pieces.push(Piece { case, cost: (trials.end - trials.start) as f64 * costs[case], trials, shard: 0 });
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use hustings_registry::Draft;

    use super::*;

    #[test]
    fn shards_cover_each_trial_once_and_cost_the_same() {
        for (study, shards) in [("paper", 7), ("paper", 1000), ("scaling", 5)] {
            let plan = crate::engines::plan(
                Draft::open(study).unwrap().resolve().unwrap(),
                &crate::options::Options::default(),
            )
            .unwrap();
            let mut reached = vec![0; plan.engines.len()];
            let mut loads = vec![0.0; shards];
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
