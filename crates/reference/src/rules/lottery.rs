//! A draw weighted by stake.

use hustings_model::{Basis, RuleInfo};

use crate::round::Round;
use crate::rule::Rule;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "lottery",
        help: "a draw weighted by stake",
        keys: &["max_ballots", "cooldown"],
        basis: Basis::Pick,
        is_memoryless: true,
        always_chooses: true,
    },
    start: |_| Box::new(ballot),
};

fn ballot(round: &mut Round) -> Option<usize> {
    round.draw_weighted(|_| 1)
}
