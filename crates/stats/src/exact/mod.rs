//! What the model gives without simulation. The engines never use it, so it can check them.

mod binomial;
mod pool;
mod spread;

use hustings_model::ballot::{self, Ballots, Odds};
use hustings_model::rule::RuleKind;
use hustings_model::{Key, Metric, Network, Role, Scenario};
use serde::{Deserialize, Serialize};

pub use self::spread::Lattice;

/// The exact means of one scenario, where they are known.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Exact {
    /// By the metric's name.
    means: Vec<(String, f64)>,
    /// By node: the rounds that it leads per trial. Empty if unknown.
    pub wins: Vec<f64>,
}

impl Exact {
    pub fn mean(&self, metric: Metric) -> Option<f64> {
        self.means.iter().find(|(name, _)| name == metric.name()).map(|(_, mean)| *mean)
    }

    fn set(&mut self, metric: Metric, mean: f64) {
        if mean.is_finite() {
            self.means.push((metric.name().into(), mean));
        }
    }

    pub fn of(scenario: &Scenario, network: &Network) -> Self {
        let mut exact = Self::default();
        let Some(odds) = odds(scenario, network) else { return exact };
        let (stall, rounds) = (odds.ln_stall.exp(), f64::from(scenario.rounds()));
        let ballots = match &odds.ballots {
            Ballots::Geometric(chance) if odds.elect > 1e-200 => odds.elect / chance,
            Ballots::Geometric(_) => f64::from(scenario.max_ballots()),
            Ballots::Listed(wins) => {
                wins.iter().zip(1..).map(|(chance, ballot)| chance * f64::from(ballot)).sum::<f64>()
                    + stall * f64::from(scenario.max_ballots())
            }
        };
        exact.set(Metric::Ballots, ballots);
        exact.set(Metric::StallRate, stall);
        if odds.elect < ballot::NEGLIGIBLE {
            exact.wins = vec![0.0; network.nodes()];
            return exact;
        }
        let Some((shares, timeout_ms)) = leaders(scenario, network) else { return exact };
        exact.wins = shares.iter().map(|share| share * odds.elect * rounds).collect();
        if is_memoryless(scenario) {
            exact.set(Metric::TimeoutMs, timeout_ms.unwrap_or(f64::NAN));
            exact.add_fairness(&shares, network, scenario.rounds(), (odds.elect, odds.ln_stall));
        }
        exact
    }

    /// The counts are multinomial, given the elected rounds, and those are binomial.
    fn add_fairness(&mut self, shares: &[f64], network: &Network, rounds: u32, (elect, ln_stall): (f64, f64)) {
        let (fair, trial) = (network.fair_shares(), f64::from(rounds));
        let nodes: Vec<_> = network.live().map(|node| (shares[node], fair[node])).collect();
        let sum = |term: &dyn Fn(f64, f64) -> f64| nodes.iter().map(|(share, fair)| term(*share, *fair)).sum::<f64>();
        let (live, any) = (nodes.len() as f64, -(trial * ln_stall).exp_m1());
        let (elected, squared) = (trial * elect / any, trial * elect * (ln_stall.exp() + trial * elect) / any);
        let mse = sum(&|p, s| elected * p * (1.0 - p) + squared * (p - s).powi(2)) / live;
        let dispersion = sum(&|p, s| (p * (1.0 - p) + elected * (p - s).powi(2)) / s) / (live - 1.0);
        let byzantine = network.with_role(Role::Byzantine).fold(0.0, |sum, node| sum + shares[node]);
        self.set(Metric::Mse, mse);
        self.set(Metric::Dispersion, dispersion);
        self.set(Metric::ByzantineShare, byzantine);
        if rounds > 1 {
            self.set(Metric::RepeatRate, sum(&|p, _| p * p));
        }
        let (kinds, counts): (Vec<_>, _) =
            (nodes.chunk_by(|a, b| a == b).collect(), binomial::above_zero(trial, elect, ln_stall));
        if (kinds.len() * counts.len()) as f64 * if kinds.len() > 1 { trial.sqrt() } else { 1.0 } < 2e7 {
            let gap = |elected: f64| {
                kinds
                    .iter()
                    .map(|kind| kind.len() as f64 * binomial::mean_distance(elected, kind[0].0, elected * kind[0].1))
                    .sum::<f64>()
            };
            self.set(Metric::Mae, counts.iter().map(|(elected, chance)| chance * gap(*elected)).sum::<f64>() / live);
        }
    }
}

/// The natural logarithm of the chance that a round's first ballot elects, where every round has the same.
pub fn ln_ballot_chance(scenario: &Scenario, network: &Network) -> Option<f64> {
    let (pool, voters) = steady_pool(scenario, network).filter(|_| !scenario.get(Key::Quorum).is_null())?;
    Some(ballot::ln_chance(pool, voters, scenario.quorum_of(network.nodes() as u64)))
}

/// The exact law of one trial's MAE or MSE, where the counts are those of a fair lottery without stalls.
pub fn law_of(metric: Metric, scenario: &Scenario, network: &Network) -> Option<Lattice> {
    let no_stalls = odds(scenario, network)?.ln_stall.exp() * f64::from(scenario.rounds()) < 1e-12;
    let fair = no_stalls && is_memoryless(scenario) && is_symmetric(scenario, network);
    fair.then(|| Lattice::of_lottery(metric, network.live().count() as u32, scenario.rounds()))?
}

fn is_lottery(scenario: &Scenario) -> bool {
    let kind = scenario.rule().kind;
    // Without faults, every node has the same reputation.
    kind == RuleKind::Lottery || (kind == RuleKind::Reputation && scenario.count(Key::Crashed) == 0)
}

fn is_memoryless(scenario: &Scenario) -> bool {
    scenario.count(Key::Cooldown) == 0 && (is_lottery(scenario) || !scenario.remembers_timeouts())
}

fn is_symmetric(scenario: &Scenario, network: &Network) -> bool {
    network.has_equal_stakes() && (is_lottery(scenario) || (network.has_one_law() && !scenario.rushes()))
}

/// The candidates and voters of every ballot, if they are always as many and all count the same.
fn steady_pool(scenario: &Scenario, network: &Network) -> Option<(u64, u64)> {
    let (live, pool, cooldown) =
        (network.live().count() as u64, scenario.pool_size() as u64, scenario.count(Key::Cooldown));
    let steady = scenario.protocol().is_none()
        && scenario.real(Key::Outage) == 0.0
        && (cooldown == 0 || cooldown + pool <= live);
    (steady && scenario.rule().kind.ranks_timeouts() && ballot::is_anonymous(scenario))
        .then_some((pool.min(live), live))
}

fn odds(scenario: &Scenario, network: &Network) -> Option<Odds> {
    if is_lottery(scenario)
        && is_memoryless(scenario)
        && scenario.protocol().is_none()
        && scenario.real(Key::Outage) == 0.0
    {
        return Some(Odds::geometric(
            network.live_stake() as f64 / network.total_stake() as f64,
            scenario.max_ballots(),
        ));
    }
    steady_pool(scenario, network).map(|(pool, voters)| Odds::new(scenario, pool, voters))
}

/// Each node's chance of leading a round that elects, and the leader's mean timeout.
fn leaders(scenario: &Scenario, network: &Network) -> Option<(Vec<f64>, Option<f64>)> {
    let live: Vec<_> = network.live().collect();
    let race = |nodes: &[usize], pool| pool::race(scenario, network, nodes, pool);
    if is_lottery(scenario) {
        let shares = network.fair_shares();
        let alike = network.has_one_law() && !scenario.rushes();
        let weighted = |node: &usize| Some(shares[*node] * race(&[*node], 1)?.1);
        let timeout_ms = if alike {
            race(&live[..1], 1).map(|race| race.1)
        } else if live.len() <= 1000 {
            live.iter().map(weighted).sum()
        } else {
            None
        };
        return Some((shares, timeout_ms));
    }
    let raced = is_memoryless(scenario).then(|| race(&live, scenario.pool_size().min(live.len()))).flatten();
    let mut shares = vec![0.0; network.nodes()];
    if network.has_one_law() && !scenario.rushes() {
        live.iter().for_each(|node| shares[*node] = 1.0 / live.len() as f64);
    } else {
        live.iter().zip(&raced.as_ref()?.0).for_each(|(node, share)| shares[*node] = *share);
    }
    Some((shares, raced.map(|race| race.1)))
}
