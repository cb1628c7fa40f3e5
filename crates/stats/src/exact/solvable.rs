//! Which scenarios have exact values, and what may be assumed of them.

use hustings_model::{Attack, Election, Faults, Memory, Network, Placement, Scenario, Timeouts, Validators};
use hustings_odds::ballot::{Odds, is_anonymous};

/// How a round chooses its leader.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// By stake, whatever the timeouts.
    Lottery,
    /// Any one of the lowest timeouts. Every ballot has so many candidates and voters, who all count the same.
    Race { pool: usize, voters: usize },
}

/// A scenario whose every round has the same chance of a leader.
#[derive(Debug, Clone, Copy)]
pub struct Solvable {
    pub choice: Choice,
    /// Whether who leads is independent from round to round too.
    pub is_memoryless: bool,
    /// Whether every live node is as likely to lead as any other.
    pub is_symmetric: bool,
}

impl Solvable {
    /// Nothing if the scenario has no exact values.
    pub fn of(scenario: &Scenario, network: &Network) -> Option<Self> {
        // A field that is dropped here has no effect, or has it through the network's laws, stakes and roles.
        let Scenario { validators, rounds: _, election, timeouts, memory, faults, consensus } = scenario;
        let Validators { count: _, names: _, stakes: _, priorities: _ } = validators;
        let Memory { correlation, smoothing, cooldown } = *memory;
        let Faults { crashed, byzantine: _, attack, placement, outage } = faults;
        // `is_anonymous` covers a bloc. The other two need a protocol.
        let Attack { rush, bloc: _, silent: _, equivocate: _ } = *attack;
        // `Odds` covers the quorum and the ballots. A revote has the chance of a redraw, since all nodes count the same.
        let Election { rule, pool, quorum: _, max_ballots: _, retry: _, ref score } = *election;
        // The race covers ticks.
        let Timeouts { distribution: _, samples: _, mean_ms: _, sigma_ratio: _, shape: _, spread: _, tick_ms: _ } =
            timeouts.as_ref()?;
        if consensus.is_some() || outage.is_some() || *placement == Placement::Random {
            return None;
        }
        let has_equal_stakes = network.has_equal_stakes();
        // Without faults, every node has the same reputation.
        if rule.name == "lottery" || (rule.name == "reputation" && crashed.count == 0) {
            let lottery = Self { choice: Choice::Lottery, is_memoryless: true, is_symmetric: has_equal_stakes };
            return (cooldown == 0).then_some(lottery);
        }
        let voters = scenario.live_nodes();
        let pool_is_always_full = cooldown == 0 || cooldown as usize + pool <= voters;
        (pool_is_always_full && is_anonymous(scenario)).then(|| Self {
            choice: Choice::Race { pool: pool.min(voters), voters },
            is_memoryless: cooldown == 0 && correlation == 0.0 && smoothing == 0.0 && score.is_none(),
            is_symmetric: network.has_one_law() && !rush && score.is_none(),
        })
    }

    /// How a round's ballots go.
    pub fn odds(self, scenario: &Scenario, network: &Network) -> Odds {
        match self.choice {
            Choice::Lottery => {
                let picks_a_live_node = network.live_stake() as f64 / network.total_stake() as f64;
                Odds::geometric(picks_a_live_node, scenario.election.max_ballots)
            }
            Choice::Race { pool, voters } => Odds::new(&scenario.election, network.nodes(), pool, voters),
        }
    }
}
