//! The chances of a vote in which every node counts the same and votes at random.

use hustings_model::{Election, RuleInfo, Scenario};
use libm::{exp, expm1, lgamma, log, log1p};

/// The rules that rank timeouts and whose ballots have a known law.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vote {
    /// `min`: the lowest timeout wins, with no vote.
    Unopposed,
    /// `plurality`: one vote, which the most-voted wins.
    Plurality,
    /// `quorum`: votes until a candidate has a quorum.
    Quorum,
    /// `runoff`: the same, on a pool that halves each time.
    Runoff,
}

impl Vote {
    /// Nothing for any other rule.
    pub fn of(rule: &RuleInfo) -> Option<Self> {
        match rule.name {
            "min" => Some(Self::Unopposed),
            "plurality" => Some(Self::Plurality),
            "quorum" => Some(Self::Quorum),
            "runoff" => Some(Self::Runoff),
            _ => None,
        }
    }
}

/// Whether a ballot's chance is the same whoever stands, so that [`Odds`] describes it.
pub fn is_anonymous(scenario: &Scenario) -> bool {
    match Vote::of(scenario.election.rule) {
        None => false,
        Some(Vote::Unopposed) => true,
        Some(_) => scenario.has_equal_stakes() && !scenario.votes_as_bloc(),
    }
}

/// The natural logarithm of the chance that one of `pool` candidates gets `quorum` of the votes of `voters`.
///
/// The candidates are among the voters, and vote for themselves. So one wins if it gets `quorum − 1` of the other votes,
/// which is a binomial tail. `quorum` is a majority, so at most one can win, and their chances add up.
pub fn ln_chance(pool: u64, voters: u64, quorum: u64) -> f64 {
    let free_votes = voters.saturating_sub(pool);
    let needed = quorum.saturating_sub(1);
    if pool == 0 || needed > free_votes {
        return f64::NEG_INFINITY;
    }
    if pool == 1 {
        return 0.0;
    }
    let candidates = pool as f64;
    let ln_first_term = ln_binomial_term(free_votes as f64, needed as f64, 1.0 / candidates);
    // The later terms, as multiples of the first. A majority lies past the mode, so they only fall.
    let mut term = 1.0;
    let mut sum = 1.0;
    for votes in needed..free_votes {
        term *= (free_votes - votes) as f64 / ((votes + 1) as f64 * (candidates - 1.0));
        sum += term;
        if term < 1e-17 * sum {
            break;
        }
    }
    (log(candidates) + ln_first_term + log(sum)).min(0.0)
}

/// The logarithm of P(Binomial(n, p) = k), for p strictly between 0 and 1.
pub fn ln_binomial_term(n: f64, k: f64, p: f64) -> f64 {
    lgamma(n + 1.0) - lgamma(k + 1.0) - lgamma(n - k + 1.0) + k * log(p) + (n - k) * log1p(-p)
}

/// How a round's ballots go when their chances do not depend on who stands.
#[derive(Debug, Clone, PartialEq)]
pub struct Odds {
    /// The chance that the round elects a leader.
    pub elect: f64,
    /// The logarithm of the chance that it stalls, which stays exact where `elect` rounds to 1.
    pub ln_stall: f64,
    /// Which ballot wins.
    pub ballots: Ballots,
}

/// The law of the ballot that wins.
#[derive(Debug, Clone, PartialEq)]
pub enum Ballots {
    /// Every ballot has this chance.
    Geometric(f64),
    /// The chance that the first ballot wins, that the second does, and so on.
    Listed(Vec<f64>),
}

impl Odds {
    /// With `pool` standing and `voters` up, out of so many nodes. Under a rule without a quorum, the first ballot wins.
    pub fn new(election: &Election, nodes: usize, pool: usize, voters: usize) -> Self {
        let quorum = election.quorum_of(nodes as u64);
        let chance = |pool: usize| exp(ln_chance(pool as u64, voters as u64, quorum));
        match Vote::of(election.rule) {
            Some(Vote::Quorum) => Self::geometric(chance(pool), election.max_ballots),
            Some(Vote::Runoff) => {
                let pools = std::iter::successors(Some(pool), |pool| (*pool > 1).then(|| pool.div_ceil(2)));
                Self::listed(pools.take(election.max_ballots as usize).map(chance))
            }
            Some(Vote::Unopposed | Vote::Plurality) | None => Self::geometric(f64::from(pool > 0), 1),
        }
    }

    /// Of at most so many ballots that each have this chance.
    pub fn geometric(chance: f64, max_ballots: u32) -> Self {
        let ln_stall = f64::from(max_ballots) * log1p(-chance);
        Self { elect: 0.0 - expm1(ln_stall), ln_stall, ballots: Ballots::Geometric(chance) }
    }

    /// Of ballots that have these chances, if they are held.
    fn listed(chances: impl Iterator<Item = f64>) -> Self {
        let mut wins = Vec::new();
        let mut ln_stall = 0.0;
        for chance in chances {
            wins.push(exp(ln_stall) * chance);
            ln_stall += log1p(-chance);
        }
        Self { elect: -expm1(ln_stall), ln_stall, ballots: Ballots::Listed(wins) }
    }

    /// The mean ballots in a round, where one that stalls counts as `max_ballots`.
    pub fn mean_ballots(&self, max_ballots: u32) -> f64 {
        match &self.ballots {
            Ballots::Geometric(chance) if self.elect > 1e-200 => self.elect / chance,
            Ballots::Geometric(_) => f64::from(max_ballots),
            Ballots::Listed(wins) => {
                let elected: f64 = wins.iter().zip(1..).map(|(chance, ballot)| chance * f64::from(ballot)).sum();
                elected + self.ln_stall.exp() * f64::from(max_ballots)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ballots_chance_is_that_of_every_way_to_vote_listed() {
        for (pool, voters, quorum) in [(2u64, 10u64, 7), (3, 10, 7), (3, 8, 5), (4, 6, 4)] {
            let free_votes = (voters - pool) as u32;
            let has_winner = |way: &u64| {
                let votes_for = |seat| (0..free_votes).filter(|vote| way / pool.pow(*vote) % pool == seat).count();
                (0..pool).any(|seat| 1 + votes_for(seat) as u64 >= quorum)
            };
            let ways = pool.pow(free_votes);
            let expected = (0..ways).filter(has_winner).count() as f64 / ways as f64;
            assert!((ln_chance(pool, voters, quorum).exp() - expected).abs() < 1e-12, "{pool} of {voters}");
        }
    }
}
