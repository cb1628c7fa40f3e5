//! One vote on the pool, which the most-voted wins.

use hustings_model::{Basis, RuleInfo};

use crate::round::Round;
use crate::rule::Rule;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "plurality",
        help: "the pool stands, and the most votes win",
        keys: &["pool", "smoothing", "cooldown"],
        basis: Basis::Timeouts,
        is_memoryless: true,
        always_chooses: true,
    },
    start: |_| Box::new(ballot),
};

fn ballot(round: &mut Round) -> Option<usize> {
    round.draw_pool(round.scenario.election.pool);
    round.vote();
    round.most_voted(1).first().copied()
}
