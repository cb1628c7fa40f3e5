//! The exact stall rate and ballots where nodes go down and come up again.
//!
//! Each node starts a trial down with the chance `outage`, and keeps that chance in every round. Nodes fail apart from each
//! other, so the number that are up is binomial. Given that number, a round's ballots go as they do without outages. How long
//! an outage lasts changes how stalls bunch together, but not their mean.

use hustings_model::{Network, Scenario};
use hustings_odds::ballot::{Odds, ln_binomial_term};

use super::solvable::{Choice, Solvable};

/// Means over rounds.
pub struct RoundMeans {
    pub stall_rate: f64,
    pub ballots: f64,
}

/// Nothing if the scenario has no outages, or its ballots depend on more than how many nodes are up.
pub fn under_outages(scenario: &Scenario, network: &Network) -> Option<RoundMeans> {
    let share_down = scenario.faults.outage?.share;
    let mut steady = scenario.clone();
    steady.faults.outage = None;
    let choice = Solvable::of(&steady, network)?.choice;
    let is_plain_lottery = scenario.election.rule.name == "lottery" && scenario.has_equal_stakes();
    if scenario.memory.cooldown > 0 || (choice == Choice::Lottery && !is_plain_lottery) {
        return None;
    }
    let election = &scenario.election;
    let live = scenario.live_nodes();
    let mut means = RoundMeans { stall_rate: 0.0, ballots: 0.0 };
    for down in 0..=live {
        let chance = ln_binomial_term(live as f64, down as f64, share_down).exp();
        if chance == 0.0 {
            continue;
        }
        let up = live - down;
        let odds = match choice {
            Choice::Lottery => Odds::geometric(up as f64 / network.nodes() as f64, election.max_ballots),
            Choice::Race { pool, .. } => Odds::new(election, network.nodes(), pool.min(up), up),
        };
        means.stall_rate += chance * odds.ln_stall.exp();
        means.ballots += chance * odds.mean_ballots(election.max_ballots);
    }
    Some(RoundMeans { stall_rate: means.stall_rate.min(1.0), ..means })
}
