//! The transactions in each block. They are counted, and are never events.
//!
//! Transactions arrive as a Poisson stream and are taken in order. Such a stream has no memory, so all that a chain needs to
//! know of it is when the first transaction arrived that is in none of its blocks. From there, the time of the one that
//! would overfill a block is a gamma draw. If that is past, the block is full. Otherwise the number that have come by now is
//! a binomial draw. So a block takes the same time and memory at any load, however long the backlog is.
//!
//! Rival blocks for one height draw their transactions apart. Only one of them is committed.

use hustings_model::{Consensus, Costs, limits};
use hustings_reference::Rng;
use rand::RngExt;
use rand_distr::{Binomial, Distribution, Exp1, Gamma};

/// The transactions of one block.
#[derive(Debug, Clone, Copy, Default)]
pub struct Payload {
    pub txs: u64,
    /// When they were taken.
    pub built_ms: f64,
    /// Whether it left some waiting.
    pub is_full: bool,
    /// The first arrived at this time, and the others at uniform times from then until `until_ms`.
    pub first_ms: f64,
    pub until_ms: f64,
    /// When the first transaction arrives that is not in it or in a block before it.
    next_ms: f64,
    /// The empty blocks in a row that end with this one.
    empty_blocks: u32,
}

fn gap_ms(load_tps: f64, rng: &mut Rng) -> f64 {
    if load_tps == 0.0 { f64::INFINITY } else { rng.sample::<f64, _>(Exp1) * 1000.0 / load_tps }
}

impl Payload {
    /// What comes before the first block. No transaction is waiting yet.
    pub fn at_start(costs: &Costs, rng: &mut Rng) -> Self {
        let next_ms = costs.load_tps.map_or(0.0, |load_tps| gap_ms(load_tps, rng));
        Self { next_ms, empty_blocks: u32::MAX, ..Self::default() }
    }

    /// That of a block which is built on this one now.
    #[inline]
    pub fn next(&self, costs: &Costs, now_ms: f64, rng: &mut Rng) -> Self {
        let payload = match costs.load_tps {
            None => Self { txs: costs.block_txs.unwrap_or(0), ..Self::default() },
            Some(_) if self.next_ms > now_ms => {
                Self { next_ms: self.next_ms, empty_blocks: self.empty_blocks.saturating_add(1), ..Self::default() }
            }
            Some(load_tps) => self.take_waiting(costs.block_txs.unwrap_or(limits::BLOCK_TXS), load_tps, now_ms, rng),
        };
        Self { built_ms: now_ms, ..payload }
    }

    fn take_waiting(&self, most: u64, load_tps: f64, now_ms: f64, rng: &mut Rng) -> Self {
        const IN_RANGE: &str = "the limits on keys keep this law's parameters in range";
        let first_ms = self.next_ms;
        let fills_in_ms = Gamma::new(most as f64, 1000.0 / load_tps).expect(IN_RANGE).sample(rng);
        let taken = Self { first_ms, ..Self::default() };
        if fills_in_ms <= now_ms - first_ms {
            let next_ms = first_ms + fills_in_ms;
            return Self { txs: most, is_full: true, until_ms: next_ms, next_ms, ..taken };
        }
        let others = Binomial::new(most - 1, (now_ms - first_ms) / fills_in_ms).expect(IN_RANGE).sample(rng);
        Self { txs: 1 + others, until_ms: now_ms, next_ms: now_ms + gap_ms(load_tps, rng), ..taken }
    }

    /// When the block after this one is due, if its period starts at this time.
    ///
    /// While nothing is waiting, nodes look again after each period, until the empty-block period is over. A pipeline first
    /// makes the empty blocks that commit its last transactions.
    #[inline]
    pub fn period_ends_ms(&self, consensus: &Consensus, starts_ms: f64) -> f64 {
        let period_ms = consensus.block_period_ms;
        let usual_ms = starts_ms + period_ms;
        let Some(empty_period_ms) = consensus.costs.empty_block_period_ms else { return usual_ms };
        if self.next_ms <= usual_ms || self.empty_blocks < consensus.protocol.leaders_to_commit.saturating_sub(1) {
            return usual_ms;
        }
        let mut noticed_ms = self.next_ms;
        if period_ms > 0.0 {
            noticed_ms = noticed_ms.max(starts_ms + period_ms * ((self.next_ms - starts_ms) / period_ms).ceil());
        }
        noticed_ms.min(starts_ms + empty_period_ms).max(usual_ms)
    }
}
