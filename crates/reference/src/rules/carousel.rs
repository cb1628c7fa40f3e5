//! Carousel (Cohen and others, 2022): the next leader is one who signed the latest block, and has not led lately.
//!
//! Nodes agree on the signers only once a block is committed. So after a failed turn they take turns in order, until
//! enough turns in a row have succeeded to commit one.

use std::collections::VecDeque;

use hustings_model::protocol::tolerated;
use hustings_model::{Basis, RuleInfo};
use rand::seq::IndexedRandom;

use crate::round::Round;
use crate::rule::{Rule, Selection};

pub const RULE: Rule = Rule {
    info: RuleInfo {
        name: "carousel",
        help: "a draw among the last block's signers, without recent leaders",
        keys: &["max_ballots"],
        basis: Basis::Pick,
        is_memoryless: false,
        always_chooses: true,
    },
    start,
};

struct Carousel {
    /// The turns in a row that must succeed for a block to be committed.
    turns_to_commit: usize,
    /// The turns so far, and how many of the latest succeeded.
    turns: usize,
    streak: usize,
    /// The latest leaders, newest first.
    leaders: VecDeque<usize>,
    candidates: Vec<usize>,
}

fn start(round: &Round) -> Box<dyn Selection> {
    let consensus = round.scenario.consensus.as_ref();
    Box::new(Carousel {
        turns_to_commit: consensus.map_or(1, |consensus| consensus.protocol.leaders_to_commit.max(1) as usize),
        turns: 0,
        streak: 0,
        leaders: VecDeque::new(),
        candidates: Vec::new(),
    })
}

impl Selection for Carousel {
    fn ballot(&mut self, round: &mut Round) -> Option<usize> {
        if round.ballot > 1 {
            self.streak = 0;
        }
        let in_order = self.turns % round.network.nodes();
        self.turns += 1;
        if self.streak < self.turns_to_commit {
            return Some(in_order);
        }
        Some(self.candidates.choose(&mut round.rng).copied().unwrap_or(in_order))
    }

    fn end(&mut self, round: &Round, leader: Option<usize>) {
        let Some(leader) = leader else {
            self.streak = 0;
            return;
        };
        self.streak += 1;
        let nodes = round.network.nodes();
        let uncommitted = self.turns_to_commit - 1;
        self.leaders.push_front(leader);
        self.leaders.truncate(uncommitted + tolerated(nodes as u64) as usize);

        let mut has_led = vec![false; nodes];
        for leader in self.leaders.iter().skip(uncommitted) {
            has_led[*leader] = true;
        }
        self.candidates = match &round.signers {
            Some(signers) => signers.clone(),
            None => (0..nodes).filter(|node| !round.is_down(*node)).collect(),
        };
        self.candidates.retain(|node| !has_led[*node]);
    }
}
