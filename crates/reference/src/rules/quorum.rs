//! The paper's quorum-based selection: the lowest timeouts stand, and one needs a quorum of the votes.

use hustings_model::{Basis, Retry, RuleInfo};

use crate::round::Round;
use crate::rule::Rule;

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "quorum",
        help: "the pool stands until one has a quorum",
        keys: &["pool", "quorum", "max_ballots", "retry", "smoothing", "cooldown"],
        basis: Basis::Timeouts,
        is_memoryless: true,
        always_chooses: false,
    },
    start: |_| Box::new(ballot),
};

fn ballot(round: &mut Round) -> Option<usize> {
    let election = &round.scenario.election;
    if round.ballot == 1 || election.retry == Some(Retry::Redraw) {
        round.draw_pool(election.pool);
    }
    round.vote();
    round.quorum_winner()
}
