//! The second lowest timeout leads, so one node gains nothing by claiming zero.

use hustings::{Round, Rule, RuleInfo};

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "second-fastest",
        help: "the second lowest timeout leads",
        keys: &["cooldown"],
        ..RuleInfo::DEFAULT
    },
    start: |_| Box::new(ballot),
};

fn ballot(round: &mut Round) -> Option<usize> {
    round.draw_pool(2);
    round.pool.last().copied()
}
