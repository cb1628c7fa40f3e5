//! The rules under which nodes take turns in a fixed order. A failed ballot passes the turn on.

use hustings_leaders::Turns;
use hustings_model::{Basis, Rotation, RuleInfo};

use crate::round::Round;
use crate::rule::{Rule, Selection};

pub const ROUND_ROBIN: Rule = Rule {
    info: RuleInfo {
        name: "round-robin",
        help: "the node after the previous leader",
        keys: &["max_ballots"],
        basis: Basis::Rotation(Rotation::AfterLeader),
        is_memoryless: false,
        always_chooses: true,
    },
    start,
};

pub const PRIORITY: Rule = Rule {
    info: RuleInfo {
        name: "priority",
        help: "CometBFT's proposer priorities",
        basis: Basis::Rotation(Rotation::ByPriority),
        ..ROUND_ROBIN.info
    },
    start,
};

pub const STICKY: Rule = Rule {
    info: RuleInfo {
        name: "sticky",
        help: "the same node until it fails, and then the next",
        basis: Basis::Rotation(Rotation::SameLeader),
        ..ROUND_ROBIN.info
    },
    start,
};

pub const NATIVE: Rule = Rule {
    info: RuleInfo { name: "native", help: "the protocol's own rule", basis: Basis::Protocol, ..RuleInfo::DEFAULT },
    start,
};

fn start(round: &Round) -> Box<dyn Selection> {
    // A protocol that has no order of its own never asks for a turn.
    let rotation = round.scenario.rotation().unwrap_or(Rotation::AfterLeader);
    Box::new(Turns::new(rotation, &round.scenario.validators))
}

impl Selection for Turns {
    fn ballot(&mut self, _: &mut Round) -> Option<usize> {
        Some(self.next_turn())
    }

    fn end(&mut self, _: &Round, leader: Option<usize>) {
        self.end_round(leader);
    }
}
