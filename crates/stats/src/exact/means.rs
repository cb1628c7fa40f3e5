//! The exact mean of each metric, from a round's chance of a leader and each node's chance of being that leader.

use hustings_model::{Metric, Network, Role, Scenario};
use hustings_odds::NEGLIGIBLE;
use hustings_odds::ballot::{self, Odds};
use serde::{Deserialize, Serialize};

use super::binomial;
use super::lattice::Lattice;
use super::outages::under_outages;
use super::race::race;
use super::solvable::{Choice, Solvable};

/// The most unlike nodes whose timeouts are averaged one by one under a lottery.
const MOST_AVERAGED: usize = 1000;
/// The steps of arithmetic that the MAE may take.
const MAE_BUDGET: f64 = 2e7;

/// The exact means of one scenario, where they are known.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Exact {
    means: Vec<(Metric, f64)>,
    /// By node: the rounds that it leads per trial. Empty if unknown.
    pub wins: Vec<f64>,
}

/// Who leads a round that has a leader.
struct Leader {
    /// By node: its chance.
    shares: Vec<f64>,
    mean_timeout_ms: Option<f64>,
}

/// One live node's chance of leading, and its fair share.
#[derive(Clone, Copy, PartialEq)]
struct Share {
    actual: f64,
    fair: f64,
}

impl Exact {
    /// Nothing if it is not known.
    pub fn mean(&self, metric: Metric) -> Option<f64> {
        self.means.iter().find(|(known, _)| *known == metric).map(|(_, mean)| *mean)
    }

    fn set(&mut self, metric: Metric, mean: f64) {
        if mean.is_finite() {
            self.means.push((metric, mean));
        }
    }

    /// Works them out, which can take up to a second.
    pub fn of(scenario: &Scenario, network: &Network) -> Self {
        let mut exact = Self::default();
        if let Some(means) = under_outages(scenario, network) {
            exact.set(Metric::Ballots, means.ballots);
            exact.set(Metric::StallRate, means.stall_rate);
        }
        let Some(solvable) = Solvable::of(scenario, network) else { return exact };
        let odds = solvable.odds(scenario, network);
        exact.set(Metric::Ballots, odds.mean_ballots(scenario.election.max_ballots));
        exact.set(Metric::StallRate, odds.ln_stall.exp());
        if odds.elect < NEGLIGIBLE {
            exact.wins = vec![0.0; network.nodes()];
            return exact;
        }
        let Some(leader) = leader(scenario, network, solvable) else { return exact };
        exact.wins = leader.shares.iter().map(|share| share * odds.elect * f64::from(scenario.rounds)).collect();
        exact.set(Metric::Unfairness, crate::unfairness::of_shares(&leader.shares, &network.fair_shares()));
        if solvable.is_memoryless {
            exact.set(Metric::TimeoutMs, leader.mean_timeout_ms.unwrap_or(f64::NAN));
            let byzantine = network.with_role(Role::Byzantine).fold(0.0, |sum, node| sum + leader.shares[node]);
            exact.set(Metric::ByzantineShare, byzantine);
            let fair = network.fair_shares();
            let shares: Vec<_> =
                network.live().map(|node| Share { actual: leader.shares[node], fair: fair[node] }).collect();
            exact.add_fairness(&shares, scenario.rounds.into(), &odds);
        }
        exact
    }

    /// Given the elected rounds, the counts are multinomial. The elected rounds are binomial, and at least one.
    fn add_fairness(&mut self, shares: &[Share], rounds: f64, odds: &Odds) {
        let live = shares.len() as f64;
        let chance_of_any = -(rounds * odds.ln_stall).exp_m1();
        let mean_elected = rounds * odds.elect / chance_of_any;
        let mean_square_elected = rounds * odds.elect * (odds.ln_stall.exp() + rounds * odds.elect) / chance_of_any;
        let mut mse = 0.0;
        let mut dispersion = 0.0;
        let mut repeat_rate = 0.0;
        for &Share { actual, fair } in shares {
            let squared_bias = (actual - fair).powi(2);
            mse += mean_elected * actual * (1.0 - actual) + mean_square_elected * squared_bias;
            dispersion += (actual * (1.0 - actual) + mean_elected * squared_bias) / fair;
            repeat_rate += actual * actual;
        }
        self.set(Metric::Mse, mse / live);
        self.set(Metric::Dispersion, dispersion / (live - 1.0));
        if rounds > 1.0 {
            self.set(Metric::RepeatRate, repeat_rate);
        }
        self.set(Metric::Mae, mae(shares, rounds, odds).unwrap_or(f64::NAN));
    }
}

/// Nothing if it would take too long.
fn mae(shares: &[Share], rounds: f64, odds: &Odds) -> Option<f64> {
    let groups: Vec<_> = shares.chunk_by(|a, b| a == b).collect();
    let elected = binomial::above_zero(rounds, odds.elect, odds.ln_stall);
    let steps_for_each = if groups.len() > 1 { rounds.sqrt() } else { 1.0 };
    if (groups.len() * elected.len()) as f64 * steps_for_each >= MAE_BUDGET {
        return None;
    }
    let gaps_among = |elected: f64| -> f64 {
        let gap = |share: Share| binomial::mean_distance(elected, share.actual, elected * share.fair);
        groups.iter().map(|group| group.len() as f64 * gap(group[0])).sum()
    };
    Some(elected.iter().map(|mass| mass.chance * gaps_among(mass.count)).sum::<f64>() / shares.len() as f64)
}

fn leader(scenario: &Scenario, network: &Network, solvable: Solvable) -> Option<Leader> {
    let live: Vec<_> = network.live().collect();
    let Choice::Race { pool, .. } = solvable.choice else { return Some(lottery_leader(scenario, network, &live)) };
    let race = if solvable.is_memoryless { race(scenario, network, &live, pool) } else { None };
    let mut shares = vec![0.0; network.nodes()];
    for (place, &node) in live.iter().enumerate() {
        shares[node] = if solvable.is_symmetric { 1.0 / live.len() as f64 } else { race.as_ref()?.shares[place] };
    }
    Some(Leader { shares, mean_timeout_ms: race.map(|race| race.mean_timeout_ms) })
}

fn lottery_leader(scenario: &Scenario, network: &Network, live: &[usize]) -> Leader {
    let shares = network.fair_shares();
    let mean_of = |node: usize| Some(race(scenario, network, &[node], 1)?.mean_timeout_ms);
    let mean_timeout_ms = if network.has_one_law() && !scenario.faults.attack.rush {
        mean_of(live[0])
    } else if live.len() <= MOST_AVERAGED {
        live.iter().map(|&node| Some(shares[node] * mean_of(node)?)).sum()
    } else {
        None
    };
    Leader { shares, mean_timeout_ms }
}

/// The natural logarithm of the chance that a round's first ballot reaches a quorum, where every round has the same.
pub fn ln_ballot_chance(scenario: &Scenario, network: &Network) -> Option<f64> {
    scenario.election.quorum?;
    let Choice::Race { pool, voters } = Solvable::of(scenario, network)?.choice else { return None };
    Some(ballot::ln_chance(pool as u64, voters as u64, scenario.election.quorum_of(network.nodes() as u64)))
}

/// The exact law of one trial's MAE or MSE, where the counts are those of a fair lottery without stalls.
pub fn law_of(metric: Metric, scenario: &Scenario, network: &Network) -> Option<Lattice> {
    let solvable = Solvable::of(scenario, network)?;
    let never_stalls = solvable.odds(scenario, network).ln_stall.exp() * f64::from(scenario.rounds) < 1e-12;
    let is_fair = solvable.is_memoryless && solvable.is_symmetric && network.has_equal_stakes();
    if !never_stalls || !is_fair {
        return None;
    }
    Lattice::of_lottery(metric, scenario.live_nodes() as u32, scenario.rounds)
}
