//! Votes on a pool that halves until one candidate has a quorum.

use hustings_model::{Basis, RuleInfo};

use crate::round::Round;
use crate::rule::{Rule, Selection};

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "runoff",
        help: "the pool halves until one has a quorum",
        keys: &["pool", "quorum", "max_ballots", "smoothing", "cooldown"],
        basis: Basis::Timeouts,
        is_memoryless: true,
        always_chooses: false,
    },
    start: |_| Box::new(Runoff::default()),
};

#[derive(Default)]
struct Runoff {
    /// The most-voted half of the latest ballot's pool.
    survivors: Vec<usize>,
}

impl Selection for Runoff {
    fn ballot(&mut self, round: &mut Round) -> Option<usize> {
        if round.ballot == 1 {
            round.draw_pool(round.scenario.election.pool);
        } else {
            round.pool.clone_from(&self.survivors);
        }
        round.vote();
        self.survivors = round.most_voted(round.pool.len().div_ceil(2));
        round.quorum_winner()
    }
}
