//! Where an engine's raw counts become metrics.

use std::ops::Range;

use hustings_text::Invalid;
use serde::{Deserialize, Serialize};

use crate::engine::Stopped;
use crate::fairness::{FairnessMeter, floats};
use crate::metric::{self, Metric};
use crate::network::{Network, Role};
use crate::rule::Basis;
use crate::scenario::Scenario;
use crate::trial::{ChainSums, Fairness, TrialSums};

/// What an engine counted in `W` trials that it ran side by side.
#[derive(Debug)]
pub struct Tally<'a, const W: usize> {
    /// The rounds led, by node and trial.
    pub wins: &'a [[u32; W]],
    /// The elected rounds whose leader also led the elected round before.
    pub repeats: [u32; W],
    /// The leaders' timeouts, added up.
    pub timeout_ms: [f64; W],
    /// The ballots held in the elected rounds.
    pub ballots: [f64; W],
    /// Under a protocol, what each trial's blocks add up to.
    pub chains: Option<&'a [ChainSums; W]>,
}

/// The rounds that one node led in each of some trials, added up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WinSums {
    /// Their sum.
    pub sum: u128,
    /// The sum of their squares.
    pub squares: u128,
}

/// The results of a range of trials, which an engine adds to in order.
#[derive(Debug, Default)]
pub struct TrialResults {
    /// By node.
    pub wins: Vec<WinSums>,
    /// The rounds led, trial by trial and node by node, if they are kept.
    pub counts: Option<Vec<i32>>,
    /// Why the scenario cannot be simulated, if that came to light in a trial.
    pub fault: Option<Invalid>,
    trials: usize,
    /// By metric: whether the scenario measures it, and its value in each trial.
    is_measured: Vec<bool>,
    columns: Vec<Vec<f64>>,
    fairness: FairnessMeter,
    live: Vec<usize>,
    byzantine: Vec<usize>,
    rounds: f64,
    /// What a stalled round counts as. It is NaN under a rule that holds no ballots, so that they are undefined.
    max_ballots: f64,
    has_protocol: bool,
}

impl TrialResults {
    /// With no trials yet.
    pub fn new(scenario: &Scenario, network: &Network, keep_counts: bool) -> Self {
        let mut results = Self::default();
        results.reset(scenario, network, keep_counts);
        results
    }

    /// Empties it for trials of this scenario. The columns keep their memory.
    pub fn reset(&mut self, scenario: &Scenario, network: &Network, keep_counts: bool) {
        self.wins = vec![WinSums::default(); network.nodes()];
        self.counts = keep_counts.then(Vec::new);
        self.fault = None;
        self.trials = 0;
        self.is_measured = Metric::ALL.iter().map(|metric| metric.is_per_trial_in(scenario)).collect();
        self.columns.resize(Metric::ALL.len(), Vec::new());
        self.columns.iter_mut().for_each(Vec::clear);
        self.set_roles(network);
        self.rounds = f64::from(scenario.rounds);
        let holds_ballots = scenario.election.rule.basis != Basis::Protocol;
        self.max_ballots = if holds_ballots { f64::from(scenario.election.max_ballots) } else { f64::NAN };
        self.has_protocol = scenario.consensus.is_some();
    }

    /// The trials that are added from now on have this network's crashed and Byzantine nodes.
    pub fn set_roles(&mut self, network: &Network) {
        self.fairness = FairnessMeter::new(network);
        self.live = network.live().collect();
        self.byzantine = network.with_role(Role::Byzantine).collect();
    }

    /// Stops the job if there is a fault, and records that.
    pub fn stop_at(&mut self, fault: Option<&Invalid>) -> Result<(), Stopped> {
        let Some(fault) = fault else { return Ok(()) };
        self.fault = Some(fault.clone());
        Err(Stopped)
    }

    /// How many trials it holds.
    pub fn trials(&self) -> usize {
        self.trials
    }

    /// The metrics that the scenario measures.
    pub fn metrics(&self) -> impl Iterator<Item = Metric> + '_ {
        Metric::ALL.iter().copied().filter(|metric| self.is_measured[*metric as usize])
    }

    /// The metric in each trial, or NaN where it is undefined. Empty if the scenario does not measure it.
    pub fn column(&self, metric: Metric) -> &[f64] {
        &self.columns[metric as usize]
    }

    /// Adds the wanted ones of the tally's trials.
    ///
    /// Its loops over trials have a fixed length. So they become vector code, where they are inlined into the kernel.
    #[inline(always)]
    pub fn push<const W: usize>(&mut self, tally: &Tally<W>, wanted: Range<usize>) {
        self.trials += wanted.len();
        self.add_wins(tally.wins, &wanted);
        let elected = floats(&sum_by_trial(tally.wins, &self.live));
        let byzantine_wins = floats(&sum_by_trial(tally.wins, &self.byzantine));
        let repeats = floats(&tally.repeats);
        let fairness = self.fairness.measure(tally.wins, &elected);
        let Self { rounds, max_ballots, has_protocol, .. } = *self;
        metric::measure::<W>(
            &self.is_measured,
            #[inline(always)]
            |trial| {
                // A chain that has stalled holds no more ballots, so under a protocol only its blocks count.
                let balloted_rounds = if has_protocol { elected[trial] } else { rounds };
                TrialSums {
                    rounds,
                    elected: elected[trial],
                    repeats: repeats[trial],
                    byzantine_wins: byzantine_wins[trial],
                    timeout_ms: tally.timeout_ms[trial],
                    ballots: tally.ballots[trial] + (balloted_rounds - elected[trial]) * max_ballots,
                    balloted_rounds,
                    fairness: Fairness {
                        mae: fairness.mae[trial],
                        mse: fairness.mse[trial],
                        dispersion: fairness.dispersion[trial],
                        gini: fairness.gini[trial],
                    },
                    chain: tally.chains.map_or_else(ChainSums::default, |chains| chains[trial]),
                }
            },
            #[inline(always)]
            |metric, values| {
                let column = &mut self.columns[metric as usize];
                // A copy of known length needs no call.
                if wanted.len() == W {
                    column.extend_from_slice(values);
                } else {
                    column.extend_from_slice(&values[wanted.clone()]);
                }
            },
        );
    }

    #[inline(always)]
    fn add_wins<const W: usize>(&mut self, wins: &[[u32; W]], wanted: &Range<usize>) {
        for (wins, totals) in wins.iter().zip(&mut self.wins) {
            // A count is at most 10^9, so sixteen squares fit in 64 bits.
            const { assert!(W <= 16) };
            let mut sum = 0;
            let mut squares = 0;
            for (trial, count) in wins.iter().enumerate() {
                let count = u64::from(if wanted.contains(&trial) { *count } else { 0 });
                sum += count;
                squares += count * count;
            }
            totals.sum += u128::from(sum);
            totals.squares += u128::from(squares);
        }
        if let Some(counts) = &mut self.counts {
            for trial in wanted.clone() {
                counts.extend(wins.iter().map(|wins| wins[trial] as i32));
            }
        }
    }

    /// Adds so many trials in which every round stalled.
    pub fn push_stalled(&mut self, trials: usize) {
        if trials == 0 {
            return;
        }
        let wins = vec![[0]; self.wins.len()];
        self.push(&Tally { wins: &wins, repeats: [0], timeout_ms: [0.0], ballots: [0.0], chains: None }, 0..1);
        // The rest are copies of that one.
        self.trials += trials - 1;
        for column in &mut self.columns {
            if let Some(&value) = column.last() {
                column.resize(self.trials, value);
            }
        }
        if let Some(counts) = &mut self.counts {
            counts.resize(self.trials * self.wins.len(), 0);
        }
    }
}

/// The wins of these nodes together.
#[inline(always)]
fn sum_by_trial<const W: usize>(wins: &[[u32; W]], nodes: &[usize]) -> [u32; W] {
    let mut sums = [0; W];
    for node in nodes {
        for (sum, count) in sums.iter_mut().zip(&wins[*node]) {
            *sum += count;
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::{Election, Faults, Members, Validators};

    /// Three nodes of which the last is Byzantine, and ten rounds of at most five ballots.
    fn results() -> TrialResults {
        let scenario = Scenario {
            validators: Validators { count: 3, ..Validators::default() },
            rounds: 10,
            election: Election { max_ballots: 5, ..Election::default() },
            faults: Faults { byzantine: Members { count: 1, named: None }, ..Faults::default() },
            ..Scenario::default()
        };
        TrialResults::new(&scenario, &Network::of(&scenario), true)
    }

    #[test]
    fn a_tally_gives_the_metrics_worked_out_by_hand() {
        let mut results = results();
        let wins = [[9, 1], [9, 2], [9, 6]];
        let tally = Tally { wins: &wins, repeats: [9, 4], timeout_ms: [9.0, 90.0], ballots: [9.0, 15.0], chains: None };
        results.push(&tally, 1..2);
        for (metric, expected) in [
            (Metric::Mae, 2.0),
            (Metric::Mse, 14.0 / 3.0),
            (Metric::RepeatRate, 0.5),
            (Metric::TimeoutMs, 10.0),
            (Metric::Ballots, 2.0),
            (Metric::StallRate, 0.1),
            (Metric::ByzantineShare, 6.0 / 9.0),
        ] {
            assert_eq!(results.column(metric), [expected], "{metric}");
        }
        assert!(results.column(Metric::BlockMs).is_empty());
        assert_eq!(results.wins[2], WinSums { sum: 6, squares: 36 });
    }

    #[test]
    fn a_stalled_trial_has_only_its_ballots_and_stalls() {
        let mut results = results();
        results.push_stalled(2);
        let defined: Vec<_> = results.metrics().filter(|metric| !results.column(*metric)[1].is_nan()).collect();
        assert_eq!(defined, [Metric::Ballots, Metric::StallRate]);
        assert_eq!(results.column(Metric::Ballots), [5.0, 5.0]);
        assert_eq!(results.counts, Some(vec![0; 6]));
    }
}
