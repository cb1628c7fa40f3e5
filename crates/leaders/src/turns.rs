//! Whose turn it is under a rotation.

use hustings_model::{Rotation, Validators};

use crate::priorities::Priorities;

/// A rotation under way. A round offers turns until one succeeds, and is then ended.
#[derive(Debug, Clone)]
pub struct Turns {
    rotation: Rotation,
    nodes: usize,
    /// Who has the round's first turn, and how many turns it has had.
    first: usize,
    taken: usize,
    /// Under `ByPriority`: as the next round will find them, and a copy that this round's later turns move on.
    priorities: Option<[Priorities; 2]>,
}

impl Turns {
    /// At the start of the first round.
    pub fn new(rotation: Rotation, validators: &Validators) -> Self {
        let mut turns = Self { rotation, nodes: validators.count, first: 0, taken: 0, priorities: None };
        match rotation {
            Rotation::AfterLeader | Rotation::SameLeader => {}
            Rotation::ByHeight => turns.first = 1 % turns.nodes,
            Rotation::ByPriority => {
                let mut priorities = Priorities::of(validators);
                turns.first = priorities.increment();
                turns.priorities = Some([priorities.clone(), priorities]);
            }
        }
        turns
    }

    /// Who has the round's next turn.
    pub fn next_turn(&mut self) -> usize {
        let failed = self.taken;
        self.taken += 1;
        match &mut self.priorities {
            Some([stored, copy]) if failed > 0 => {
                if failed == 1 {
                    copy.clone_from(stored);
                }
                copy.increment()
            }
            _ => (self.first + failed) % self.nodes,
        }
    }

    /// Moves on to the next round, after one that had this leader or none.
    pub fn end_round(&mut self, leader: Option<usize>) {
        self.taken = 0;
        if let Some([stored, _]) = &mut self.priorities {
            self.first = stored.increment();
            return;
        }
        self.first = match (self.rotation, leader) {
            (Rotation::AfterLeader, Some(leader)) => (leader + 1) % self.nodes,
            (Rotation::SameLeader, Some(leader)) => leader,
            (Rotation::ByHeight, _) => (self.first + 1) % self.nodes,
            _ => self.first,
        };
    }
}

#[cfg(test)]
mod tests {
    use hustings_model::PerNode;

    use super::*;

    fn turns(rotation: Rotation, count: usize) -> Turns {
        Turns::new(rotation, &Validators { count, ..Validators::default() })
    }

    /// Figures from Besu's `ProposerSelectorTest` at 3fd224e and GoQuorum's `testNormalValSet` at 0d4a719.
    #[test]
    fn proposers_match_besu_and_goquorum() {
        for (previous, failed, nodes, expected) in
            [(Some(0), 0, 5, 1), (Some(4), 0, 5, 0), (Some(0), 0, 2, 1), (Some(0), 3, 2, 0), (None, 3, 2, 1)]
        {
            let mut turns = turns(Rotation::AfterLeader, nodes);
            turns.end_round(previous);
            assert_eq!((0..=failed).map(|_| turns.next_turn()).last(), Some(expected));
        }
    }

    #[test]
    fn a_stand_in_changes_the_next_round_only_where_the_order_follows_the_leader() {
        for (rotation, expected) in
            [(Rotation::AfterLeader, 3), (Rotation::SameLeader, 2), (Rotation::ByHeight, 2), (Rotation::ByPriority, 1)]
        {
            let mut turns = turns(rotation, 5);
            while turns.next_turn() != 2 {}
            turns.end_round(Some(2));
            assert_eq!(turns.next_turn(), expected, "{rotation:?}");
        }
    }

    #[test]
    fn later_turns_by_priority_are_those_of_later_rounds() {
        let validators = Validators { count: 2, stakes: PerNode::Each([1, 3].into()), ..Validators::default() };
        let mut turns = Turns::new(Rotation::ByPriority, &validators);
        assert_eq!([(); 4].map(|()| turns.next_turn()), [1, 0, 1, 1]);
    }
}
