//! A bound on how long an election holds a proposal back, if all nodes learn its result at once.

use hustings_model::{Basis, Network, Scenario};

use crate::ballot::{Ballots, Odds, is_anonymous};
use crate::waits::Wait;

/// More ballots than this would outlast any timer that is set for a few messages.
const MOST_BALLOTS: u32 = 200;

/// The proposal waits for the slowest timeout in the pool, and then for an exchange of votes in each ballot.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ElectionDelay {
    pub timeouts_ms: f64,
    pub exchanges: u32,
}

impl ElectionDelay {
    /// Each part is exceeded with at most this chance. Nothing if an election is more likely to stall, or its law is unknown.
    pub fn at_most(scenario: &Scenario, network: &Network, chance: f64) -> Option<Self> {
        let election = &scenario.election;
        let live = scenario.live_nodes();
        let standing = live.checked_sub(scenario.memory.cooldown as usize).filter(|standing| *standing > 0)?;
        if election.rule.basis != Basis::Timeouts {
            return Some(Self::default());
        }
        if !is_anonymous(scenario) {
            return None;
        }
        // Fewer stand once the cooldown has filled up.
        let mut ballots = 0;
        for pool in election.pool.min(standing)..=election.pool.min(live) {
            ballots = ballots.max(most_ballots(&Odds::new(election, scenario.nodes(), pool, live), chance)?);
        }
        // Each node's timeout is like a message that must arrive. At worst the resting nodes' come first, and then the pool's.
        // The rest can be spared, unless a smoothed score chooses the slowest of all.
        let spare = if scenario.memory.smoothing > 0.0 { 0 } else { standing.saturating_sub(election.pool) };
        let pool_fills = Wait { recipients: 1, messages: live as u64, spare: spare as u64 };
        Some(Self {
            timeouts_ms: longest_wait_ms(pool_fills, network, chance) + scenario.tick_ms(),
            exchanges: if election.has_votes() { ballots } else { 0 },
        })
    }
}

/// The ballots within which a round has its leader, but for this chance.
fn most_ballots(odds: &Odds, chance: f64) -> Option<u32> {
    let ballots = match &odds.ballots {
        Ballots::Geometric(chance_to_win) => (libm::log(chance) / libm::log1p(-chance_to_win)).ceil().max(1.0) as u32,
        Ballots::Listed(wins) => wins.len() as u32,
    };
    (odds.ln_stall <= libm::log(chance) && ballots <= MOST_BALLOTS).then_some(ballots)
}

/// A time that a wait for the nodes' timeouts exceeds with at most this chance. Every node is taken to be the slowest.
fn longest_wait_ms(wait: Wait, network: &Network, chance: f64) -> f64 {
    let laws = if network.has_one_law() { &network.laws[..1] } else { &network.laws };
    let is_enough = |ms: f64| wait.tail(&[laws.iter().map(|law| law.survival(ms)).fold(0.0, f64::max)])[0] <= chance;
    let mut too_short = 1e-9f64;
    let mut enough = 1e30;
    while enough > 1.001 * too_short {
        let middle = (too_short * enough).sqrt();
        if is_enough(middle) {
            enough = middle;
        } else {
            too_short = middle;
        }
    }
    enough
}

#[cfg(test)]
mod tests {
    use hustings_model::{Distribution, Law, Role};

    use super::*;

    /// The lowest of ten exponential timeouts with a mean of 50 is exponential with a mean of 5.
    #[test]
    fn the_wait_for_the_first_timeout_is_its_quantile() {
        let law = Law::new(Distribution::Weibull, 50.0, 0.0, 1.0);
        let network = Network { laws: vec![law; 10], stakes: vec![1; 10], roles: vec![Role::Honest; 10] };
        let found = longest_wait_ms(Wait { recipients: 1, messages: 10, spare: 9 }, &network, 1e-9);
        assert!((1.0..1.002).contains(&(found / (5.0 * 1e9f64.ln()))), "{found}");
    }

    #[test]
    fn a_round_that_may_stall_has_no_bound() {
        assert_eq!(most_ballots(&Odds::geometric(0.5, 1000), 0.001), Some(10));
        assert_eq!(most_ballots(&Odds::geometric(0.5, 9), 0.001), None);
    }
}
