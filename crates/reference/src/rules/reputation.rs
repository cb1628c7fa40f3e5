//! A draw weighted by stake and by Aptos's leader reputation.

use hustings_leaders::reputation::{Reputation, Settings};
use hustings_model::{Basis, Role, RuleInfo};

use crate::round::Round;
use crate::rule::{Rule, Selection};

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "reputation",
        help: "a draw weighted by stake and Aptos's reputation",
        keys: &["max_ballots", "cooldown"],
        basis: Basis::Pick,
        is_memoryless: false,
        always_chooses: true,
    },
    start,
};

struct ByReputation {
    reputation: Reputation,
    /// The latest pick, until it is known to have led or failed.
    picked: Option<usize>,
}

fn start(round: &Round) -> Box<dyn Selection> {
    let nodes = round.network.nodes();
    let mut reputation = Reputation::new(Settings::aptos(nodes), nodes);
    for node in round.network.with_role(Role::Crashed) {
        reputation.never_votes(node);
    }
    Box::new(ByReputation { reputation, picked: None })
}

impl Selection for ByReputation {
    fn ballot(&mut self, round: &mut Round) -> Option<usize> {
        if let Some(failed) = self.picked {
            self.reputation.fail(failed);
        }
        self.picked = round.draw_weighted(|node| self.reputation.weight(node));
        self.picked
    }

    fn end(&mut self, round: &Round, leader: Option<usize>) {
        let picked = self.picked.take();
        if let Some(leader) = leader {
            self.reputation.commit(leader, round.network.live().filter(|node| round.is_down(*node)));
        } else if let Some(failed) = picked {
            self.reputation.fail(failed);
        }
    }
}
