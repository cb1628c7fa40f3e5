//! Who can vote and who can stand in a round: crashes, outages and cooldowns.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::{Network, Outage, Role, Scenario};

use crate::lanes::{Ints, LANES, Mask, count, ints};
use crate::order::ABSENT;
use crate::random::{Chance, Rng};

pub struct Presence<S: Simd> {
    /// By node: −1 in the lanes where it is down, else 0.
    pub down: Vec<Ints<S>>,
    /// By node: the first round in which it may stand again.
    rested_at: Vec<Ints<S>>,
    /// The nodes that are up, and the candidates: the pool, or all who can stand if they are fewer.
    pub voters: Ints<S>,
    pub pool: Ints<S>,
    pub live: Vec<usize>,
    pub crashed: Vec<usize>,
    /// The chances of being down at the start, of failing, and of staying down.
    outage: Option<[Chance; 3]>,
    cooldown: i32,
    pool_size: i32,
    round: i32,
}

impl<S: Simd> Presence<S> {
    #[inline(always)]
    pub fn new(simd: S, scenario: &Scenario, network: &Network) -> Self {
        let (live, crashed): (Vec<_>, Vec<_>) = (network.live().collect(), network.with_role(Role::Crashed).collect());
        let cooldown = scenario.memory.cooldown as i32;
        let mut down = vec![ints(simd, 0); network.nodes()];
        for &node in &crashed {
            down[node] = ints(simd, -1);
        }
        let chances = |outage: Outage| {
            [
                Chance::of(outage.share),
                Chance::of(outage.chance_to_fail().min(1.0)),
                Chance::new(1.0 - outage.chance_to_recover(), outage.chance_to_recover()),
            ]
        };
        Self {
            down,
            rested_at: vec![ints(simd, 0); if cooldown > 0 { network.nodes() } else { 0 }],
            voters: ints(simd, live.len() as i32),
            pool: ints(simd, live.len().min(scenario.election.pool) as i32),
            live,
            crashed,
            outage: scenario.faults.outage.map(chances),
            cooldown,
            pool_size: scenario.election.pool as i32,
            round: 0,
        }
    }

    /// Whether it differs between rounds or lanes.
    #[inline(always)]
    pub fn varies(&self) -> bool {
        self.outage.is_some() || self.has_cooldown()
    }

    #[inline(always)]
    pub fn has_cooldown(&self) -> bool {
        self.cooldown > 0
    }

    #[inline(always)]
    pub fn has_faults(&self) -> bool {
        self.outage.is_some() || !self.crashed.is_empty()
    }

    #[inline(always)]
    pub fn start(&mut self, rng: &mut Rng<S>) {
        let simd = self.pool.simd;
        self.rested_at.fill(ints(simd, 0));
        if let Some([at_start, ..]) = self.outage {
            for &node in &self.live {
                self.down[node] = rng
                    .happens(
                        #[inline(always)]
                        |place| ints(simd, at_start.0[place]),
                    )
                    .to_vector();
            }
        }
    }

    #[inline(always)]
    pub fn begin(&mut self, round: u32, rng: &mut Rng<S>) {
        if self.varies() {
            self.round = round as i32;
            *rng = self.advance(self.pool.simd, *rng);
        }
    }

    #[simd]
    fn advance(&mut self, simd: S, rng: Rng<S>) -> Rng<S> {
        let mut rng = rng;
        let (mut voters, mut standing) = (ints(simd, 0), ints(simd, 0));
        for &node in &self.live {
            let mut down = Mask::from_vector(self.down[node]);
            if let Some([_, fail, stay]) = &self.outage {
                down = rng.happens(
                    #[inline(always)]
                    |place| down.select(ints(simd, stay.0[place]), ints(simd, fail.0[place])),
                );
                self.down[node] = down.to_vector();
            }
            count(&mut voters, !down);
            count(&mut standing, !(down | self.is_resting(node)));
        }
        (self.voters, self.pool) = (voters, standing.min(self.pool_size));
        rng
    }

    /// The lanes in which the node led too lately to stand.
    #[inline(always)]
    pub fn is_resting(&self, node: usize) -> Mask<S> {
        match self.rested_at.get(node) {
            Some(rested_at) => rested_at.simd_gt(self.round),
            None => Mask::splat(self.pool.simd, false),
        }
    }

    #[inline(always)]
    pub fn is_resting_in(&self, node: usize, lane: usize) -> bool {
        self.rested_at.get(node).is_some_and(|rested_at| rested_at[lane] > self.round)
    }

    /// Whether any node is ever kept from standing.
    #[inline(always)]
    pub fn bars(&self) -> bool {
        self.has_faults() || self.has_cooldown()
    }

    /// Takes the nodes that cannot stand out of the ranking.
    #[inline(always)]
    pub fn bar(&self, keys: &mut [Ints<S>]) {
        if self.bars() {
            for (node, (key, down)) in keys.iter_mut().zip(&self.down).enumerate() {
                let barred = Mask::from_vector(*down) | self.is_resting(node);
                *key = barred.select(ints(key.simd, ABSENT), (*key).min(ABSENT - 1));
            }
        }
    }

    #[inline(always)]
    pub fn end(&mut self, round: u32, leader: Ints<S>) {
        if self.has_cooldown() {
            for lane in 0..LANES {
                if let Some(rested_at) = self.rested_at.get_mut(leader[lane] as usize) {
                    rested_at[lane] = round as i32 + 1 + self.cooldown;
                }
            }
        }
    }
}
