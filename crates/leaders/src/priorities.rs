//! CometBFT's proposer priorities, as `types/validator_set.go` computes them.
//!
//! At each turn, every node's priority rises by its stake. The highest proposes, and its priority falls by the total
//! stake. So over time each node has turns in proportion to its stake.

use hustings_model::Validators;

/// Each node's stake and priority.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Priorities {
    stakes: Vec<i64>,
    total: i64,
    priorities: Vec<i64>,
}

impl Priorities {
    /// As they are before the first round.
    pub fn of(validators: &Validators) -> Self {
        let stakes: Vec<_> = (0..validators.count).map(|node| validators.stakes.of(node) as i64).collect();
        let priorities = (0..validators.count).map(|node| validators.priorities.of(node)).collect();
        Self { total: stakes.iter().sum(), stakes, priorities }
    }

    /// Moves on by one turn and returns its proposer. Ties go to the lowest index.
    pub fn increment(&mut self) -> usize {
        let mean = self.rescale();
        let mut proposer = 0;
        let mut highest = i64::MIN;
        for (node, (priority, stake)) in self.priorities.iter_mut().zip(&self.stakes).enumerate() {
            *priority = priority.saturating_sub(mean).saturating_add(*stake);
            if *priority > highest {
                proposer = node;
                highest = *priority;
            }
        }
        self.priorities[proposer] = highest.saturating_sub(self.total);
        proposer
    }

    /// Shrinks the priorities until they span at most twice the total stake. Returns their mean, rounded down.
    fn rescale(&mut self) -> i64 {
        let mut lowest = i64::MAX;
        let mut highest = i64::MIN;
        let mut sum = 0;
        for priority in &self.priorities {
            lowest = lowest.min(*priority);
            highest = highest.max(*priority);
            sum += i128::from(*priority);
        }
        let span = highest.abs_diff(lowest);
        let widest = 2 * self.total as u64;
        if widest > 0 && span > widest {
            let divisor = span.div_ceil(widest).min(i64::MAX as u64) as i64;
            sum = 0;
            for priority in &mut self.priorities {
                *priority /= divisor;
                sum += i128::from(*priority);
            }
        }
        // The sum is nearly always 0, and a division of 128 bits is slow.
        if sum == 0 { 0 } else { sum.div_euclid(self.priorities.len() as i128) as i64 }
    }
}

/// Figures from CometBFT's `types/validator_set_test.go` and `spec/consensus/proposer-selection.md` at 5bba72c.
#[cfg(test)]
mod tests {
    use hustings_model::PerNode;

    use super::*;

    fn priorities(stakes: &[u64], start: &[i64]) -> Priorities {
        Priorities::of(&Validators {
            count: stakes.len(),
            stakes: PerNode::Each(stakes.into()),
            priorities: PerNode::column(start).unwrap_or_default(),
            ..Validators::default()
        })
    }

    fn turns(powers: &[u64], count: usize) -> Vec<usize> {
        let mut priorities = priorities(powers, &[]);
        (0..count).map(|_| priorities.increment()).collect()
    }

    #[test]
    fn sequences_match_cometbft() {
        // In address order: bar, baz, foo.
        let found: String = turns(&[300, 330, 1000], 99).iter().map(|node| ['r', 'z', 'o'][*node]).collect();
        assert_eq!(
            found,
            "ozoroozoroozoorozooroozoroozoroozoorozoorozoorozoorozooozrooozoroozoroozoroozoroozoorozoorozoorozoo"
        );
        assert_eq!(turns(&[100, 100, 100], 6), [0, 1, 2, 0, 1, 2]);
        assert_eq!(turns(&[100, 100, 400], 2), [2, 0]);
        assert_eq!(turns(&[100, 100, 401], 3), [2, 2, 0]);
        assert_eq!(turns(&[10, 1, 1], 11), [0, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0]);
        assert_eq!(turns(&[1, 3], 4), [1, 0, 1, 1]);
        let long = turns(&[4, 5, 3], 120);
        assert_eq!([0, 1, 2].map(|node| long.iter().filter(|turn| **turn == node).count()), [40, 50, 30]);
    }

    #[test]
    fn single_steps_match_cometbft() {
        let cases: [(&[u64], &[i64], &[i64]); 5] = [
            (&[4, 3], &[1, -1], &[-2, 2]),
            (&[1, 3], &[1, -3], &[-1, 1]),
            (&[1, 3, 8], &[2, -2, -13], &[-4, 6, 0]),
            (&[0, 0, 0], &[1, 2, 3], &[-1, 0, 1]),
            (&[0, 0, 0], &[100, -10, 1], &[70, -40, -29]),
        ];
        for (powers, before, after) in cases {
            let mut priorities = priorities(powers, before);
            priorities.increment();
            assert_eq!(priorities.priorities, after);
        }
    }
}
