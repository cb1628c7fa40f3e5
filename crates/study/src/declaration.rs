//! What is declared of a key: its name, its values, its default, where it applies, and where its value goes.

use crate::builder::Builder;
use crate::kind::Kind;
use crate::value::Value;

/// The heading under which a key is listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    /// Holds for the whole study, and is never an axis.
    Study,
    /// The nodes and the rounds.
    Size,
    /// The protocol.
    Consensus,
    /// The selection rule.
    Election,
    /// The law of the timeouts.
    Timeouts,
    /// What carries over from round to round.
    Memory,
    /// Nodes that fail or cheat.
    Faults,
    /// The delays of messages.
    Links,
    /// What messages and transactions cost.
    Costs,
}

impl Topic {
    /// The heading in words.
    pub fn title(self) -> &'static str {
        match self {
            Self::Study => "Study",
            Self::Size => "Nodes and rounds",
            Self::Consensus => "Consensus",
            Self::Election => "Election",
            Self::Timeouts => "Timeouts",
            Self::Memory => "Memory",
            Self::Faults => "Faults",
            Self::Links => "Links",
            Self::Costs => "Costs",
        }
    }
}

/// Keys are settled in order, so each of these functions sees the scenario as the keys before this one left it.
pub struct Declaration {
    pub name: &'static str,
    pub topic: Topic,
    pub kind: Kind,
    /// Puts a value in its place in the scenario.
    pub store: fn(&mut Builder, &Value),
    /// Empty if there is none.
    pub default: &'static str,
    /// The default that the key was released with. A `scenario_id` leaves this value out, so it must never change.
    pub first_default: &'static str,
    /// Whether runs of format 1 lack the key, and so have that first default whatever the default is now.
    pub came_after_format_1: bool,
    /// Another default that the earlier keys call for, if they do.
    pub default_from: fn(&Builder) -> Option<Value>,
    /// The value that they force on it, if they do.
    pub forced_by: fn(&Builder) -> Option<Value>,
    /// Why it must be given, if they leave it with no default.
    pub needed_because: fn(&Builder) -> Option<&'static str>,
    pub applies: fn(&Builder) -> bool,
    /// Why a value that is given can go unused.
    pub unused_because: &'static str,
}

/// A key of the scenario that always applies, and has no default.
pub const fn key(name: &'static str, topic: Topic, kind: Kind, store: fn(&mut Builder, &Value)) -> Declaration {
    Declaration {
        name,
        topic,
        kind,
        store,
        default: "",
        first_default: "",
        came_after_format_1: false,
        default_from: |_| None,
        forced_by: |_| None,
        needed_because: |_| None,
        applies: |_| true,
        unused_because: "",
    }
}

/// A key of the whole study, which is no part of a scenario.
pub const fn setting(name: &'static str, kind: Kind) -> Declaration {
    key(name, Topic::Study, kind, |_, _| {})
}

impl Declaration {
    pub const fn default(self, default: &'static str) -> Self {
        Self { default, first_default: default, ..self }
    }

    pub const fn in_format_1(self, first_default: &'static str) -> Self {
        Self { first_default, came_after_format_1: true, ..self }
    }

    pub const fn default_from(self, default_from: fn(&Builder) -> Option<Value>) -> Self {
        Self { default_from, ..self }
    }

    pub const fn needed_because(self, needed_because: fn(&Builder) -> Option<&'static str>) -> Self {
        Self { needed_because, ..self }
    }

    pub const fn forced_by(self, forced_by: fn(&Builder) -> Option<Value>, unused_because: &'static str) -> Self {
        Self { forced_by, unused_because, ..self }
    }

    pub const fn only_if(self, applies: fn(&Builder) -> bool, unused_because: &'static str) -> Self {
        Self { applies, unused_because, ..self }
    }

    pub const fn only_under_a_protocol(self) -> Self {
        self.only_if(|so_far| so_far.protocol().is_some(), "it needs a protocol")
    }

    pub const fn only_with_views(self) -> Self {
        self.only_if(Builder::has_views, "it needs a protocol other than clique and raft")
    }

    pub const fn only_with_blocks(self) -> Self {
        let makes_blocks = |so_far: &Builder| so_far.protocol().is_some_and(|protocol| protocol.makes_blocks());
        self.only_if(makes_blocks, "it needs a protocol other than raft")
    }
}
