//! What can be said of a selection rule without running it. Its logic is in an engine.

use serde::{Deserialize, Serialize};

use crate::leaked::{self, Text};

/// A value of the `selection` key.
///
/// It is plain data, so a run can record it, and a program that lacks the rule can still open that run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RuleInfo {
    /// As users type it: small letters, digits and `-`.
    #[serde(deserialize_with = "leaked::text")]
    pub name: Text,
    /// Who leads, in a few words.
    #[serde(deserialize_with = "leaked::text")]
    pub help: Text,
    /// Those that it uses, of the keys that only some rules have: `pool`, `quorum`, `max_ballots`, `retry`, `smoothing`
    /// and `cooldown`. Without `max_ballots`, a round has one ballot.
    #[serde(deserialize_with = "leaked::list")]
    pub keys: &'static [Text],
    /// What it goes by.
    pub basis: Basis,
    /// Whether it keeps nothing from one round to the next.
    pub is_memoryless: bool,
    /// Whether every ballot names a node.
    pub always_chooses: bool,
}

impl RuleInfo {
    /// Claims nothing that could narrow an interval, so it is a safe start for any rule.
    pub const DEFAULT: Self =
        Self { name: "", help: "", keys: &[], basis: Basis::Timeouts, is_memoryless: false, always_chooses: false };

    /// Whether the key of this name applies under it.
    pub fn uses(&self, key: &str) -> bool {
        self.keys.contains(&key)
    }
}

impl Default for RuleInfo {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// What a rule goes by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// Nodes draw timeouts, and the lowest stand. Under a protocol, the proposal waits for them.
    Timeouts,
    /// A node is picked whatever its timeout, and may be down. Under a protocol, one is picked for each view.
    Pick,
    /// Nodes are picked in a fixed order.
    Rotation(Rotation),
    /// The protocol chooses in its own way.
    Protocol,
}

/// A fixed order of turns. Within a round, a failed turn passes to the next node in the same order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rotation {
    /// The node after the previous leader, as in Besu.
    AfterLeader,
    /// The previous leader again, as in PBFT.
    SameLeader,
    /// The block's height modulo the nodes, as in Clique. The first block has height 1.
    ByHeight,
    /// CometBFT's proposer priorities.
    ByPriority,
}
