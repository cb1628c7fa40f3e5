//! How far the nodes' shares of all rounds, over all trials together, are from their fair shares.
//!
//! It is half the sum of the gaps, which is the share of rounds that would have to change hands. Chance alone opens small
//! gaps, so the estimate lies a little above the truth. The interval allows for that: it lets every node's share move as far
//! as its own interval goes, at a level that makes all of those hold at once.
//!
//! Its standard error is half the sum of the shares' standard errors. However the shares move together, the estimate's root
//! mean square error is no more than that, so it covers the bias too.

use hustings_model::{Network, Placement, Scenario};

use crate::estimate::Estimate;
use crate::measure::Measure;
use crate::quantile;
use crate::support::Support;
use crate::totals::Totals;

/// Of shares that are known exactly.
pub fn of_shares(shares: &[f64], fair_shares: &[f64]) -> f64 {
    shares.iter().zip(fair_shares).map(|(share, fair)| (share - fair).abs()).sum::<f64>() / 2.0
}

/// It is undefined if no round had a leader, or each trial has fair shares of its own.
pub fn measure(scenario: &Scenario, network: &Network, totals: &Totals, confidence: f64) -> Measure {
    let elected = totals.wins.iter().map(|wins| wins.sum).sum::<u128>() as f64;
    if elected == 0.0 || scenario.faults.placement == Placement::Random {
        return Measure::default();
    }
    let shares: Vec<_> = totals.wins.iter().map(|wins| wins.sum as f64 / elected).collect();
    let fair_shares = network.fair_shares();
    let mean = of_shares(&shares, &fair_shares);
    let unknown = f64::NAN;
    let trials = totals.trials;
    let mut estimate =
        Estimate { trials, mean, sd: None, min: unknown, q025: unknown, median: unknown, q975: unknown, max: unknown };
    let support = Support::of_wins(scenario, network);
    if support.is_fixed || scenario.live_nodes() == 1 {
        return Measure {
            estimate: Some(Estimate { sd: Some(0.0), ..estimate }),
            interval: Some((mean, mean)),
            exact: None,
        };
    }
    if trials < 2 {
        return Measure { estimate: Some(estimate), interval: None, exact: None };
    }

    let trials = trials as f64;
    let tail = (1.0 - confidence) / 2.0;
    let tail_of_each = tail / scenario.live_nodes() as f64;
    let errors = quantile::student(tail_of_each, trials - 1.0);
    // A node that seldom leads has a deviation that is too small, or none. So allow for wins that no trial has shown.
    let unseen_wins = -tail_of_each.ln() * support.event.unwrap_or(support.most);
    let mut low = 0.0;
    let mut high = 0.0;
    let mut error = 0.0;
    for node in network.live() {
        let se = totals.wins_of(node).and_then(|wins| wins.se()).unwrap_or(0.0);
        let slack = (errors * se * trials + unseen_wins) / elected;
        let gap = (shares[node] - fair_shares[node]).abs();
        low += (gap - slack).max(0.0) / 2.0;
        high += (gap + slack) / 2.0;
        error += se * trials / elected / 2.0;
    }
    estimate.sd = Some(error * trials.sqrt());
    Measure { estimate: Some(estimate), interval: Some((low, high.min(1.0))), exact: None }
}
