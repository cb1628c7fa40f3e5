//! Votes on a pool that halves until one candidate has a quorum.

use hustings_model::{Basis, RuleInfo};

use crate::round::Round;
use crate::rule::Rule;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "runoff",
        help: "the pool halves until one has a quorum",
        keys: &["pool", "quorum", "max_ballots", "smoothing", "cooldown"],
        basis: Basis::Timeouts,
        is_memoryless: true,
        always_chooses: false,
    },
    start: |_| Box::new(ballot),
};

fn ballot(round: &mut Round) -> Option<usize> {
    if round.ballot == 1 {
        round.draw_pool(round.scenario.election.pool);
    } else {
        round.pool = round.most_voted(round.pool.len().div_ceil(2));
    }
    round.vote();
    round.quorum_winner()
}
