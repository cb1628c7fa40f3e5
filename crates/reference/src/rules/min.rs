//! The paper's minimum-timeout selection.

use hustings_model::{Basis, RuleInfo};

use crate::round::Round;
use crate::rule::Rule;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "min",
        help: "the lowest timeout leads",
        keys: &["smoothing", "cooldown"],
        basis: Basis::Timeouts,
        is_memoryless: true,
        always_chooses: true,
    },
    start: |_| Box::new(ballot),
};

fn ballot(round: &mut Round) -> Option<usize> {
    round.draw_pool(1);
    round.pool.first().copied()
}
