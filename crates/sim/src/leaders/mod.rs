//! Who leads each view: by a choice that all nodes learn at once, or by an election that each follows for itself.

mod by_messages;
mod contests;
mod instant;

use hustings_model::engine::Job;
use hustings_model::{Basis, ElectionMode};
use hustings_reference::{Elections, Rule, rng_of};

use self::by_messages::Voter;
pub use self::by_messages::{CLAIM_TIMER, ELECTION_TIMERS};
use self::contests::Contests;
use self::instant::Turns;
use crate::settings::Settings;

/// Added to a trial's number, it names a stream that no trial has.
const ELECTION_STREAM: u64 = 1 << 59;

/// The leader of a view, and what its election took.
#[derive(Debug, Clone, Copy)]
pub struct Leader {
    /// Who it is.
    pub node: usize,
    /// How long its proposal must still wait, in place of an election that nodes learnt of at once.
    pub delay_ms: f64,
    /// How long an election by messages took at the node that asks.
    pub elected_after_ms: f64,
    /// The timeout that it drew, or NaN if it drew none.
    pub timeout_ms: f64,
    /// The ballots held for this block so far, or NaN if there are none.
    pub ballots: f64,
}

impl Leader {
    /// A node that leads without an election.
    pub fn unelected(node: usize) -> Self {
        Self { node, delay_ms: 0.0, elected_after_ms: 0.0, timeout_ms: f64::NAN, ballots: f64::NAN }
    }
}

/// Names a view. Where views are numbered through the whole chain, its height is 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ViewId {
    pub height: u32,
    pub view: u32,
}

impl ViewId {
    #[inline]
    pub fn new(settings: &Settings, height: u32, view: u32) -> Self {
        Self { height: if settings.consensus.protocol.is_pipelined { 0 } else { height }, view }
    }
}

/// The choice of leaders in one trial.
///
/// The rule sees *rounds*. One ends when a block is committed or, in a pipeline, with each view that had a proposal.
pub struct Leaders<'a> {
    pub elections: Elections<'a>,
    /// Nothing unless elections are by messages.
    pub claim_wait_ms: Option<f64>,
    turns: Turns,
    contests: Contests,
    /// By node.
    voters: Vec<Voter>,
    /// Whoever was last named as a leader.
    pub latest: Option<usize>,
}

impl<'a> Leaders<'a> {
    pub fn new(job: &Job<'a>, settings: &Settings, rule: &Rule, trial: u64) -> Self {
        let rng = rng_of(job.streams, ELECTION_STREAM + trial);
        let mut elections = Elections::new(job.scenario, job.network, rule, rng);
        if rule.info.basis == Basis::Pick {
            elections.round.signers = Some(job.network.live().collect());
        }
        let mut leaders = Self {
            elections,
            claim_wait_ms: None,
            turns: Turns::default(),
            contests: Contests::default(),
            voters: Vec::new(),
            latest: None,
        };
        if let ElectionMode::Messages { claim_wait_ms } = settings.consensus.election {
            leaders.claim_wait_ms = Some(claim_wait_ms);
            leaders.voters.resize_with(settings.nodes, Voter::default);
        }
        leaders
    }

    /// Where the signers of the latest quorum go, if the rule may look at them.
    #[inline]
    pub fn signers(&mut self) -> Option<&mut Vec<usize>> {
        self.elections.round.signers.as_mut()
    }
}
