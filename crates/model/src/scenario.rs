//! One thing to simulate: nodes, a rule that chooses their leader, their faults and, perhaps, a protocol.
//!
//! Code that takes a shortcut on some scenarios destructures these structs whole. So a new field does not compile until
//! each shortcut says whether it still holds.

use std::fmt;
use std::sync::Arc;

use num_rational::Ratio;

use crate::consensus::Consensus;
use crate::law::{Distribution, Samples};
use crate::per_node::PerNode;
use crate::rule::{Basis, Rotation, RuleInfo};
use crate::score::Score;

/// A share that is compared exactly, such as 2/3.
pub type Fraction = Ratio<u64>;

/// A hash of a scenario's meaning, written as 16 hexadecimal digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScenarioId(pub u64);

impl fmt::Display for ScenarioId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// What a trial simulates.
#[derive(Debug, Clone, Default)]
pub struct Scenario {
    /// The nodes.
    pub validators: Validators,
    /// The leaders to choose in one trial. Under a protocol, a round is a block.
    pub rounds: u32,
    /// How each is chosen.
    pub election: Election,
    /// Nothing under a protocol's own rotation, which draws none.
    pub timeouts: Option<Timeouts>,
    /// What carries over from round to round.
    pub memory: Memory,
    /// The nodes that fail or cheat.
    pub faults: Faults,
    /// Nothing for an election alone.
    pub consensus: Option<Consensus>,
}

/// The nodes. They are numbered from 0.
#[derive(Debug, Clone)]
pub struct Validators {
    /// How many there are.
    pub count: usize,
    /// By node. Empty if no file names them.
    pub names: Arc<[String]>,
    /// What each one's vote weighs.
    pub stakes: PerNode<u64>,
    /// CometBFT's proposer priorities before the first round.
    pub priorities: PerNode<i64>,
}

impl Default for Validators {
    fn default() -> Self {
        Self { count: 0, names: Arc::default(), stakes: PerNode::Same(1), priorities: PerNode::Same(0) }
    }
}

/// A selection rule and its settings. A round holds *ballots* until one has a winner.
#[derive(Debug, Clone)]
pub struct Election {
    /// The rule.
    pub rule: &'static RuleInfo,
    /// The candidates in a ballot: 1 under a rule that has no pool.
    pub pool: usize,
    /// The share of all stake that a winner needs, under a rule that asks for one.
    pub quorum: Option<Fraction>,
    /// The ballots after which a round stalls: 1 under a rule that holds a single ballot.
    pub max_ballots: u32,
    /// What follows a failed ballot, under a rule that gives the choice.
    pub retry: Option<Retry>,
    /// What nodes are ranked on, if not their timeouts.
    pub score: Option<Score>,
}

impl Default for Election {
    fn default() -> Self {
        Self { rule: &RuleInfo::DEFAULT, pool: 1, quorum: None, max_ballots: 1, retry: None, score: None }
    }
}

impl Election {
    /// The part of `total` votes or stake that a winner needs: 0 under a rule without a quorum.
    pub fn quorum_of(&self, total: u64) -> u64 {
        let Some(share) = self.quorum else { return 0 };
        (u128::from(total) * u128::from(*share.numer())).div_ceil(u128::from(*share.denom())) as u64
    }

    /// Whether nodes vote on a pool of candidates.
    pub fn has_votes(&self) -> bool {
        self.rule.uses("pool")
    }
}

/// What follows a failed ballot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    /// Nodes draw new timeouts, which make a new pool.
    Redraw,
    /// They vote again on the same pool.
    Revote,
}

/// The law from which each node draws a timeout.
#[derive(Debug, Clone, Default)]
pub struct Timeouts {
    /// The family of the law.
    pub distribution: Distribution,
    /// The values of an empirical one.
    pub samples: Option<Arc<Samples>>,
    /// Its mean.
    pub mean_ms: PerNode<f64>,
    /// Its sigma over its mean, where the family has a sigma.
    pub sigma_ratio: PerNode<f64>,
    /// Its shape, if it is a Weibull law.
    pub shape: f64,
    /// If above 1, means rise geometrically from node 0, and the last is so many times the first.
    pub spread: f64,
    /// If above 0, timeouts round up to whole ticks of this length.
    pub tick_ms: f64,
}

impl Timeouts {
    /// Whether so many nodes would all draw from one law.
    pub fn are_alike(&self, nodes: usize) -> bool {
        let is_spread = self.spread > 1.0 && nodes > 1;
        !is_spread && self.mean_ms.common().is_some() && self.sigma_ratio.common().is_some()
    }
}

/// What carries over from round to round. The default is nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Memory {
    /// Of a node's normal scores in one round and the next.
    pub correlation: f64,
    /// The weight of the past in the score on which a node is ranked.
    pub smoothing: f64,
    /// The leaders of so many past rounds vote, but do not stand.
    pub cooldown: u32,
}

impl Memory {
    /// Whether timeouts or scores carry over.
    pub fn keeps_timeouts(&self) -> bool {
        self.correlation != 0.0 || self.smoothing != 0.0
    }
}

/// The nodes that fail or cheat.
#[derive(Debug, Clone, Default)]
pub struct Faults {
    /// Those that never stand or vote.
    pub crashed: Members,
    /// Those that cheat.
    pub byzantine: Members,
    /// How they cheat.
    pub attack: Attack,
    /// Where the faulty nodes are, unless they are named.
    pub placement: Placement,
    /// Outages that last for rounds. Under a protocol they last for a time, and are among its disruptions.
    pub outage: Option<Outage>,
}

/// Some of the nodes.
#[derive(Debug, Clone, Default)]
pub struct Members {
    /// How many.
    pub count: usize,
    /// Which, in order, if the user said. Otherwise their placement decides.
    pub named: Option<Arc<[usize]>>,
}

/// Where the faulty nodes are in the order of turns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Placement {
    /// Evenly spaced.
    #[default]
    Even,
    /// Next to each other, at the end.
    Adjacent,
    /// Drawn anew for each trial.
    Random,
}

/// How Byzantine nodes cheat.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Attack {
    /// They claim a timeout of zero.
    pub rush: bool,
    /// They vote as one for their best-ranked candidate, or abstain.
    pub bloc: bool,
    /// Under a protocol, they vote and never propose.
    pub silent: bool,
    /// Under a protocol, they propose two blocks and vote for both.
    pub equivocate: bool,
}

/// Each node goes down and comes up again by itself, with the same chances in every round.
#[derive(Debug, Clone, Copy)]
pub struct Outage {
    /// The share of rounds for which it is down.
    pub share: f64,
    /// The mean length of a spell.
    pub mean_rounds: f64,
}

impl Outage {
    /// The chance that a node which is up goes down for the next round.
    pub fn chance_to_fail(self) -> f64 {
        self.share / ((1.0 - self.share) * self.mean_rounds)
    }

    /// The chance that a node which is down comes up for the next round.
    pub fn chance_to_recover(self) -> f64 {
        1.0 / self.mean_rounds
    }
}

impl Scenario {
    /// How many nodes there are.
    pub fn nodes(&self) -> usize {
        self.validators.count
    }

    /// How many are not crashed.
    pub fn live_nodes(&self) -> usize {
        self.validators.count - self.faults.crashed.count
    }

    /// Whether every node has the same stake.
    pub fn has_equal_stakes(&self) -> bool {
        self.validators.stakes.common().is_some()
    }

    /// The length of a tick, or 0 if timeouts are not rounded.
    pub fn tick_ms(&self) -> f64 {
        self.timeouts.as_ref().map_or(0.0, |timeouts| timeouts.tick_ms)
    }

    /// Whether Byzantine nodes vote as one. That needs a rule with votes.
    pub fn votes_as_bloc(&self) -> bool {
        self.faults.attack.bloc && self.election.has_votes()
    }

    /// Whether a node that is not crashed can be cut off, or miss a message.
    pub fn is_disrupted(&self) -> bool {
        self.faults.outage.is_some() || self.consensus.as_ref().is_some_and(|consensus| consensus.disruptions.any())
    }

    /// The fixed order in which nodes lead, if the rule or the protocol has one.
    pub fn rotation(&self) -> Option<Rotation> {
        match self.election.rule.basis {
            Basis::Rotation(rotation) => Some(rotation),
            Basis::Protocol => self.consensus.as_ref()?.protocol.rotation(),
            Basis::Timeouts | Basis::Pick => None,
        }
    }

    /// Whether every node must draw in every round, since later rounds may depend on its draw.
    pub fn keeps_draws(&self) -> bool {
        self.memory.keeps_timeouts() || self.election.score.is_some()
    }

    /// Whether every round is a fresh copy of the first.
    pub fn rounds_are_independent(&self) -> bool {
        let Self { validators, rounds: _, election, timeouts, memory, faults, consensus } = self;
        // These are the same in every round.
        let Validators { count: _, names: _, stakes: _, priorities: _ } = validators;
        let Election { rule, pool: _, quorum: _, max_ballots: _, retry: _, score } = election;
        let Faults { crashed: _, byzantine: _, attack: _, placement, outage } = faults;
        if let Some(timeouts) = timeouts {
            let Timeouts { distribution: _, samples: _, mean_ms: _, sigma_ratio: _, shape: _, spread: _, tick_ms: _ } =
                timeouts;
        }
        // Rounds that share a drawn placement are alike in that.
        let has_fixed_faults = outage.is_none() && *placement != Placement::Random;
        let has_history = *memory != Memory::default() || score.as_ref().is_some_and(Score::has_history);
        rule.is_memoryless && !has_history && has_fixed_faults && consensus.is_none()
    }
}
