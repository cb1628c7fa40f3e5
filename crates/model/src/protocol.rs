//! What can be said of a consensus protocol without running it. Its logic is in an engine.

use serde::{Deserialize, Serialize};

use crate::leaked::{self, Text};
use crate::rule::Rotation;

/// A value of the `protocol` key.
///
/// It is plain data, so a run can record it, and a program that lacks the protocol can still open that run.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProtocolInfo {
    /// As users type it: small letters, digits and `-`.
    #[serde(deserialize_with = "leaked::text")]
    pub name: Text,
    /// What it is, in a few words.
    #[serde(deserialize_with = "leaked::text")]
    pub help: Text,
    /// Those that it uses, of the keys that only some protocols have.
    #[serde(deserialize_with = "leaked::list")]
    pub keys: &'static [Text],
    /// Keys and the defaults that they have under it, written as in a flag.
    #[serde(deserialize_with = "leaked::pairs")]
    pub defaults: &'static [(Text, Text)],
    /// How it chooses who leads.
    pub leaders: Leaders,
    /// The worst fault that has a meaning under it.
    pub tolerance: Tolerance,
    /// The votes that decide a phase.
    pub quorum: Quorum,
    /// Whether votes count by stake, and not one for each node.
    pub weighs_stake: bool,
    /// How its timer grows as views fail.
    pub backoff: Backoff,
    /// Whether `block_period_ms` runs from a node's own commit, and not from the block's timestamp.
    pub waits_after_commit: bool,
    /// Whether every node sends its votes to every other, and not to a leader alone.
    pub is_all_to_all: bool,
    /// Whether views are numbered through the whole chain, so that a block may be committed in a later view.
    pub is_pipelined: bool,
    /// The leaders in a row that must be live for a block to be committed.
    pub leaders_to_commit: u32,
}

impl ProtocolInfo {
    /// A Byzantine protocol with one proposer in a view, votes from all to all, and a timer of 1 s that doubles.
    pub const DEFAULT: Self = Self {
        name: "",
        help: "",
        keys: &[],
        defaults: &[("view_timeout_ms", "1000")],
        leaders: Leaders::OnePerView(Rotation::AfterLeader),
        tolerance: Tolerance::Lies,
        quorum: Quorum::TwoThirds,
        weighs_stake: false,
        backoff: Backoff::Doubling,
        waits_after_commit: false,
        is_all_to_all: true,
        is_pipelined: false,
        leaders_to_commit: 1,
    };

    /// Whether a view has one proposer, whom any selection rule can choose.
    pub fn has_views(&self) -> bool {
        matches!(self.leaders, Leaders::OnePerView(_))
    }

    /// Whether a round is a block, and not an election alone.
    pub fn makes_blocks(&self) -> bool {
        self.leaders != Leaders::Elected
    }

    /// Whether two blocks can compete for one height though every node is honest.
    pub fn can_fork(&self) -> bool {
        matches!(self.leaders, Leaders::AnySigner(_))
    }

    /// Its own order of turns, if it has one.
    pub fn rotation(&self) -> Option<Rotation> {
        match self.leaders {
            Leaders::OnePerView(rotation) | Leaders::AnySigner(rotation) => Some(rotation),
            Leaders::Elected => None,
        }
    }
}

impl Default for ProtocolInfo {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// How a protocol chooses who leads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Leaders {
    /// Each view has one proposer: in this order, unless a selection rule stands in for it.
    OnePerView(Rotation),
    /// One node is in turn, and others may make the block if it is late, as in Clique.
    AnySigner(Rotation),
    /// The protocol is itself an election on random timeouts, as Raft's is. It makes no blocks.
    Elected,
}

/// The worst fault that has a meaning under a protocol.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tolerance {
    /// Nodes only crash.
    Crashes,
    /// Byzantine nodes may also hold back their blocks.
    Silence,
    /// They may also tell different nodes different things.
    Lies,
}

/// The votes that decide a phase, among n nodes of which f = ⌊(n − 1)/3⌋ may be Byzantine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quorum {
    /// ⌈2n/3⌉.
    TwoThirds,
    /// ⌊2n/3⌋ + 1.
    OverTwoThirds,
    /// n − f.
    AllButFaulty,
    /// ⌊(n + f)/2⌋ + 1: the least for which two quorums share an honest node.
    Overlapping,
    /// ⌊n/2⌋ + 1.
    Majority,
}

impl Quorum {
    /// Out of so many votes, or so much stake.
    pub fn of(self, total: u64) -> u64 {
        match self {
            Self::TwoThirds => (2 * total).div_ceil(3),
            Self::OverTwoThirds => 2 * total / 3 + 1,
            Self::AllButFaulty => total - tolerated(total),
            Self::Overlapping => (total + tolerated(total)) / 2 + 1,
            Self::Majority => total / 2 + 1,
        }
    }
}

/// How a view's timer grows as views fail.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backoff {
    /// It does not.
    Constant,
    /// It doubles with each.
    Doubling,
    /// Each adds this many ms.
    AddingMs(f64),
    /// The first adds 2 s, and that addition doubles with each.
    DoublingSeconds,
}

impl Backoff {
    /// The timer after so many views in a row have failed.
    pub fn timer_ms(self, first_ms: f64, failed: u32) -> f64 {
        let doubled = libm::exp2(f64::from(failed));
        match self {
            Self::Doubling => first_ms * doubled,
            Self::AddingMs(step_ms) => first_ms + step_ms * f64::from(failed),
            Self::DoublingSeconds if failed > 0 => first_ms + 1000.0 * doubled,
            Self::Constant | Self::DoublingSeconds => first_ms,
        }
    }
}

/// The Byzantine nodes that so many nodes can tolerate: f.
pub fn tolerated(nodes: u64) -> u64 {
    (nodes - 1) / 3
}

/// CometBFT's `timeout_prevote` and `timeout_precommit` in a view.
pub fn vote_timer_ms(view: u32) -> f64 {
    1000.0 + 500.0 * f64::from(view)
}

/// Whether timestamps are whole seconds, as they are under a block period of whole seconds.
pub fn counts_seconds(period_ms: f64) -> bool {
    period_ms > 0.0 && period_ms % 1000.0 == 0.0
}

/// The timestamp of a block made at `now_ms`. Besu rounds that of a first view, and cuts that of a later one.
pub fn timestamp_ms(now_ms: f64, period_ms: f64, view: u32) -> f64 {
    if !counts_seconds(period_ms) {
        return now_ms;
    }
    let rounding = if view == 0 { 0.5 } else { 0.0 };
    1000.0 * (now_ms / 1000.0 + rounding).floor()
}

/// Figures from Besu's `BftHelpersTest` and `BftRoundExpiryTimeCalculatorTest` at 3fd224e.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quorums_match_besu() {
        for (nodes, quorum) in [(1, 1), (2, 2), (3, 2), (4, 3), (5, 4), (7, 5), (10, 7), (15, 10), (20, 14)] {
            assert_eq!(Quorum::TwoThirds.of(nodes), quorum);
        }
        for (nodes, enough) in [(4, 2), (6, 2), (7, 3), (9, 3), (10, 4), (13, 5), (15, 5)] {
            assert_eq!(tolerated(nodes) + 1, enough);
        }
    }

    #[test]
    fn two_byzantine_quorums_share_an_honest_node() {
        for kind in [Quorum::TwoThirds, Quorum::OverTwoThirds, Quorum::AllButFaulty, Quorum::Overlapping] {
            for nodes in 1..200 {
                let quorum = kind.of(nodes);
                let faulty = tolerated(nodes);
                assert!(2 * quorum > nodes + faulty && quorum <= nodes - faulty, "{kind:?} among {nodes}");
            }
        }
    }

    #[test]
    fn timers_match_besu() {
        for (view, ms) in [(0, 2000.0), (1, 4000.0), (2, 8000.0), (3, 16000.0), (5, 64000.0)] {
            assert_eq!(Backoff::Doubling.timer_ms(2000.0, view), ms);
        }
    }
}
