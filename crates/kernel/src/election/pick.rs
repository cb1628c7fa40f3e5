//! The rules that pick a node without regard to timeouts, and pick again if it is down.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_leaders::Priorities;
use hustings_leaders::reputation::{Reputation, Settings};
use hustings_model::engine::{Reporter, Stopped};
use hustings_model::{Network, Role, Scenario};

use super::draw::Timeouts;
use super::presence::Presence;
use super::{Held, trace};
use crate::lanes::{Ints, LANES, Mask, NOBODY, each_lane, floats, gather, ints};
use crate::random::Rng;
use crate::scope::Pick;

/// Rejected draws after which a lane weighs every node instead.
const PATIENCE: usize = 12;

pub struct Picker<'a, S: Simd> {
    scenario: &'a Scenario,
    network: &'a Network,
    kind: Pick,
    max_ballots: u32,
    previous: Ints<S>,
    /// The same in every lane, since a failed pick changes only a copy.
    priorities: Priorities,
    /// Walker's table, if stakes differ: by node, the word below which it keeps a draw, and who gets the rest.
    alias: Vec<(i32, i32)>,
    /// By lane. Without faults every node has the same reputation throughout, and none is kept.
    reputations: Vec<Reputation>,
}

impl<'a, S: Simd> Picker<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, kind: Pick, scenario: &'a Scenario, network: &'a Network) -> Self {
        Self {
            scenario,
            network,
            kind,
            max_ballots: scenario.election.max_ballots,
            previous: ints(simd, NOBODY),
            priorities: Priorities::of(&scenario.validators),
            alias: if network.has_equal_stakes() { Vec::new() } else { alias_table(&network.stakes) },
            reputations: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn start(&mut self) {
        self.previous = ints(self.previous.simd, NOBODY);
        let faulty = self.scenario.faults.crashed.count > 0 || self.scenario.is_disrupted();
        if self.kind == Pick::Priority {
            self.priorities = Priorities::of(&self.scenario.validators);
        } else if self.kind == Pick::Reputation && faulty {
            let mut blank = Reputation::new(Settings::aptos(self.network.nodes()), self.network.nodes());
            self.network.with_role(Role::Crashed).for_each(|node| blank.never_votes(node));
            self.reputations = vec![blank; LANES];
        }
    }

    #[inline(always)]
    pub fn hold(
        &mut self,
        (round, traced): (u32, Option<usize>),
        presence: &Presence<S>,
        timeouts: &mut Timeouts<S>,
        rng: &mut Rng<S>,
        reporter: &mut Reporter,
    ) -> Result<Held<S>, Stopped> {
        let (simd, nodes) = (self.previous.simd, self.network.nodes() as i32);
        let (mut held, mut open, mut pick) = (Held::stalled(simd), presence.pool.simd_gt(0), self.previous);
        let mut copy = None;
        for ballot in 1..=self.max_ballots {
            pick = match self.kind {
                Pick::RoundRobin => pick.simd_eq(nodes - 1).select(ints(simd, 0), pick + 1),
                Pick::Priority if ballot == 1 => ints(simd, self.priorities.increment() as i32),
                Pick::Priority => ints(simd, copy.get_or_insert_with(|| self.priorities.clone()).increment() as i32),
                _ if self.reputations.is_empty() && !presence.has_cooldown() => self.by_stake(rng),
                _ => self.by_weight(open, presence, rng),
            };
            let won = if presence.has_faults() { open & gather(&presence.down, pick).simd_eq(0) } else { open };
            held.leader = won.select(pick, held.leader);
            held.ballots = won.select(floats(simd, ballot as f32), held.ballots);
            if !self.reputations.is_empty() {
                self.record(open, pick, presence);
            }
            open &= !won;
            if !open.any_true() {
                break;
            }
            if let Some(lane) = traced.filter(|lane| open.test(*lane)) {
                trace::missed(round, ballot, pick[lane] as usize, reporter);
            }
            reporter.add_work(nodes as usize, 0)?;
        }
        self.previous = held.elected().select(held.leader, self.previous);
        held.timeout = timeouts.of_picked(held.leader, presence, rng);
        if let Some(lane) = traced {
            trace::picked(lane, (round, self.max_ballots), held, timeouts, reporter);
        }
        Ok(held)
    }

    #[inline(always)]
    fn by_stake(&self, rng: &mut Rng<S>) -> Ints<S> {
        let mut pick = rng.below(ints(self.previous.simd, self.network.nodes() as i32));
        if !self.alias.is_empty() {
            let word = rng.next();
            for lane in 0..LANES {
                let (threshold, other) = self.alias[pick[lane] as usize];
                pick[lane] = if word[lane] < threshold { pick[lane] } else { other };
            }
        }
        pick
    }

    /// Draws by stake, and keeps the draw with a chance in proportion to the node's weight.
    #[simd]
    fn by_weight(&self, lanes: Mask<S>, presence: &Presence<S>, rng: &mut Rng<S>) -> Ints<S> {
        let full = Settings::aptos(0).active;
        let weight = |node: usize, lane: usize| match self.reputations.get(lane) {
            _ if presence.is_resting_in(node, lane) => 0,
            Some(reputation) if reputation.has_history() => reputation.weight(node),
            _ => full,
        };
        let (mut open, mut picks) = (lanes.to_bitmask(), [0; LANES]);
        for _ in 0..PATIENCE {
            let (pick, luck) = (self.by_stake(rng), rng.below(ints(lanes.token(), full as i32)));
            for lane in each_lane(Mask::from_bitmask(lanes.token(), open)) {
                picks[lane] = pick[lane];
                open ^= u64::from((luck[lane] as u64) < weight(pick[lane] as usize, lane)) << lane;
            }
            if open == 0 {
                return picks.simd_into(lanes.token());
            }
        }
        let (high, low) = (rng.next(), rng.next());
        for lane in each_lane(Mask::from_bitmask(lanes.token(), open)) {
            let weights = || {
                self.network.stakes.iter().enumerate().map(|(node, stake)| *stake as f64 * weight(node, lane) as f64)
            };
            let bits = u64::from(high[lane] as u32) << 21 | u64::from(low[lane] as u32) >> 11;
            let mut rest = weights().sum::<f64>() * (bits as f64 / (1u64 << 53) as f64);
            for (node, weight) in weights().enumerate().filter(|(_, weight)| *weight > 0.0) {
                (picks[lane], rest) = (node as i32, rest - weight);
                if rest < 0.0 {
                    break;
                }
            }
        }
        picks.simd_into(lanes.token())
    }

    #[simd]
    fn record(&mut self, lanes: Mask<S>, pick: Ints<S>, presence: &Presence<S>) {
        for lane in each_lane(lanes) {
            let (node, reputation) = (pick[lane] as usize, &mut self.reputations[lane]);
            let is_down = |node: &usize| presence.down[*node][lane] != 0;
            if is_down(&node) {
                reputation.fail(node);
            } else {
                let absent = presence.live.len() - presence.voters[lane] as usize;
                reputation.commit(node, presence.live.iter().copied().filter(is_down).take(absent));
            }
        }
    }
}

/// Vose's construction, in whole numbers.
fn alias_table(stakes: &[u64]) -> Vec<(i32, i32)> {
    let total = u128::from(stakes.iter().sum::<u64>());
    let mut left: Vec<_> = stakes.iter().map(|stake| u128::from(*stake) * stakes.len() as u128).collect();
    let mut table: Vec<_> = (0..stakes.len() as i32).map(|node| (0, node)).collect();
    let (mut small, mut large): (Vec<_>, Vec<_>) = (0..stakes.len()).partition(|node| left[*node] < total);
    while let (Some(poor), Some(&rich)) = (small.pop(), large.last()) {
        table[poor] = (((left[poor] << 32) / total) as i32 ^ i32::MIN, rich as i32);
        left[rich] -= total - left[poor];
        if left[rich] < total {
            small.extend(large.pop());
        }
    }
    table
}
