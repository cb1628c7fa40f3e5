//! Every metric, declared once. Tables, checkpoints, help and reports all come from here.

use hustings_text::{Invalid, spelling};
use serde::{Deserialize, Serialize};

use self::Better::{Higher, Lower, Neither};
use self::Range::{Amount, BlockTime, Count, Pooled, Share};
use crate::consensus::ElectionMode;
use crate::costs::Costs;
use crate::scenario::Scenario;
use crate::trial::TrialSums;

/// The values that a metric can take in one trial. None is below zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Range {
    /// A share of rounds or views, from 0 to 1.
    Share,
    /// A count of events, or its average, which moves in steps.
    Count,
    /// Any size, as a timeout is.
    Amount,
    /// The mean of a time that each block, or each transaction, has. The quantiles of those single times are kept too.
    BlockTime,
    /// None, since it is a measure of all trials together.
    Pooled,
}

/// Which way a metric is better.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Better {
    /// Less is better.
    Lower,
    /// More is better.
    Higher,
    /// It depends on what is wanted.
    Neither,
}

struct Declaration {
    name: &'static str,
    meaning: &'static str,
    title: &'static str,
    unit: &'static str,
    range: Range,
    better: Better,
    measured_in: fn(&Scenario) -> bool,
}

const ANY_SCENARIO: fn(&Scenario) -> bool = |_| true;
const A_PROTOCOL: fn(&Scenario) -> bool = |scenario| scenario.consensus.is_some();
const ELECTIONS_BY_MESSAGES: fn(&Scenario) -> bool =
    |scenario| scenario.consensus.as_ref().is_some_and(|consensus| consensus.election != ElectionMode::Instant);
const A_SCHEDULE: fn(&Scenario) -> bool =
    |scenario| scenario.consensus.as_ref().is_some_and(|consensus| !consensus.disruptions.schedule.is_empty());

const COSTS: fn(&Scenario) -> bool = |scenario| has_costs(scenario, Costs::any);
const TRANSACTIONS: fn(&Scenario) -> bool = |scenario| has_costs(scenario, Costs::has_transactions);
const A_LOAD: fn(&Scenario) -> bool = |scenario| has_costs(scenario, |costs| costs.load_tps.is_some());

fn has_costs(scenario: &Scenario, test: fn(&Costs) -> bool) -> bool {
    scenario.consensus.as_ref().is_some_and(|consensus| test(&consensus.costs))
}

/// Makes the enum, its table of declarations and the code that measures trials, all from one list.
macro_rules! metrics {
    ($($(#[doc = $meaning:literal])+ $metric:ident {
        name: $name:literal, title: $title:literal, unit: $unit:literal, range: $range:expr, better: $better:expr,
        measured_in: $measured_in:expr,
        value: $value:expr,
    })*) => {
        /// What is measured in each trial. It is stored by its name.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(into = "&str", try_from = "String")]
        pub enum Metric { $($(#[doc = $meaning])+ $metric),* }

        const DECLARATIONS: &[Declaration] = &[$(Declaration {
            name: $name, meaning: concat!($($meaning),+), title: $title, unit: $unit, range: $range, better: $better,
            measured_in: $measured_in,
        }),*];

        impl Metric {
            /// In the order of tables.
            pub const ALL: &[Self] = &[$(Self::$metric),*];
            /// Their names, in the same order.
            pub const NAMES: &[&str] = &[$($name),*];
        }

        /// Hands over each wanted metric's values in `W` trials. Once inlined, each formula becomes vector code.
        #[inline(always)]
        pub(crate) fn measure<const W: usize>(
            is_wanted: &[bool],
            sums_of: impl Fn(usize) -> TrialSums,
            mut take: impl FnMut(Metric, &[f64; W]),
        ) {
            $(if is_wanted[Metric::$metric as usize] {
                let formula: fn(&TrialSums) -> f64 = $value;
                let mut values = [0.0; W];
                for (trial, value) in values.iter_mut().enumerate() {
                    *value = formula(&sums_of(trial));
                }
                take(Metric::$metric, &values);
            })*
        }
    };
}

// A value of NaN means that the metric is undefined in that trial.
metrics! {
    /// How unevenly nodes led: the gap between the rounds that a node led and its fair share of them, averaged over the nodes.
    Mae {
        name: "mae", title: "Mean absolute error", unit: "rounds", range: Count, better: Lower,
        measured_in: ANY_SCENARIO,
        value: |trial| trial.if_elected(trial.fairness.mae),
    }
    /// How unevenly nodes led: the square of the gap between the rounds that a node led and its fair share, averaged over the nodes.
    Mse {
        name: "mse", title: "Mean squared error", unit: "rounds²", range: Count, better: Lower,
        measured_in: ANY_SCENARIO,
        value: |trial| trial.if_elected(trial.fairness.mse),
    }
    /// How unevenly nodes led, on a scale where a fair lottery gives 1 and taking turns gives about 0.
    Dispersion {
        name: "dispersion", title: "Dispersion", unit: "1 = fair lottery", range: Count, better: Lower,
        measured_in: ANY_SCENARIO,
        value: |trial| trial.fairness.dispersion,
    }
    /// The Gini coefficient of the rounds led: 0 if each node led its fair share, and near 1 if one led them all.
    Gini {
        name: "gini", title: "Gini coefficient", unit: "", range: Count, better: Lower,
        measured_in: ANY_SCENARIO,
        value: |trial| trial.fairness.gini,
    }
    /// The share of all trials' rounds that would have to change hands for each node to have its fair share.
    Unfairness {
        name: "unfairness", title: "Unfairness of the shares", unit: "", range: Pooled, better: Lower,
        measured_in: ANY_SCENARIO,
        value: |_| f64::NAN,
    }
    /// The share of leaders who also led the round before.
    RepeatRate {
        name: "repeat_rate", title: "Repeat rate", unit: "", range: Share, better: Neither,
        measured_in: ANY_SCENARIO,
        value: |trial| trial.repeats / (trial.elected - 1.0).max(0.0),
    }
    /// The mean timeout that the leaders drew: how soon a leader steps forward.
    TimeoutMs {
        name: "timeout_ms", title: "Leader's timeout", unit: "ms", range: Amount, better: Lower,
        measured_in: ANY_SCENARIO,
        value: |trial| trial.timeout_ms / trial.elected,
    }
    /// The ballots held in a round. A ballot is one attempt to elect a leader.
    Ballots {
        name: "ballots", title: "Ballots per round", unit: "", range: Count, better: Lower,
        measured_in: ANY_SCENARIO,
        value: |trial| trial.ballots / trial.balloted_rounds,
    }
    /// The share of rounds that ended without a leader or, under a protocol, without a block.
    StallRate {
        name: "stall_rate", title: "Stall rate", unit: "", range: Share, better: Lower,
        measured_in: ANY_SCENARIO,
        value: |trial| (trial.rounds - trial.elected) / trial.rounds,
    }
    /// The share of leaders who were Byzantine, which is to say cheats.
    ByzantineShare {
        name: "byzantine_share", title: "Byzantine share of rounds", unit: "", range: Share, better: Lower,
        measured_in: ANY_SCENARIO,
        value: |trial| trial.byzantine_wins / trial.elected,
    }
    /// The time from when a block's first proposal is due until a quorum of nodes has committed it.
    CommitMs {
        name: "commit_ms", title: "Time to commit", unit: "ms", range: BlockTime, better: Lower,
        measured_in: A_PROTOCOL,
        value: |trial| trial.per_block(trial.chain.commit_ms),
    }
    /// The time from one block's commit to the next.
    BlockMs {
        name: "block_ms", title: "Time per block", unit: "ms", range: BlockTime, better: Lower,
        measured_in: A_PROTOCOL,
        value: |trial| trial.per_block(trial.chain.block_ms),
    }
    /// The views that a block took. A view is one leader's attempt at it.
    Views {
        name: "views", title: "Views per block", unit: "", range: Count, better: Lower,
        measured_in: A_PROTOCOL,
        value: |trial| trial.per_block(trial.chain.views as f64),
    }
    /// The share of blocks that took more than one view.
    ViewChangeRate {
        name: "view_change_rate", title: "Share of blocks with a view change", unit: "", range: Share, better: Lower,
        measured_in: A_PROTOCOL,
        value: |trial| trial.per_block(trial.chain.view_changes.into()),
    }
    /// The consensus messages sent for a block.
    Messages {
        name: "messages", title: "Messages per block", unit: "", range: Count, better: Lower,
        measured_in: A_PROTOCOL,
        value: |trial| trial.per_block(trial.chain.messages as f64),
    }
    /// The blocks that competed for a height and lost, for each block that stayed.
    ForkRate {
        name: "fork_rate", title: "Competing blocks per block", unit: "", range: Count, better: Lower,
        measured_in: A_PROTOCOL,
        value: |trial| trial.per_block(trial.chain.forks as f64),
    }
    /// The rounds of a trial in which two honest nodes committed different blocks.
    SafetyViolations {
        name: "safety_violations", title: "Safety violations per trial", unit: "", range: Count, better: Lower,
        measured_in: A_PROTOCOL,
        value: |trial| trial.chain.safety_violations.into(),
    }
    /// The share of views in which two honest nodes followed different leaders.
    SplitRate {
        name: "split_rate", title: "Share of views with a split election", unit: "", range: Share, better: Lower,
        measured_in: ELECTIONS_BY_MESSAGES,
        value: |trial| trial.chain.splits as f64 / trial.chain.elections as f64,
    }
    /// The time from the last event of the schedule until a quorum of nodes next commits a block.
    RecoveryMs {
        name: "recovery_ms", title: "Time to recover", unit: "ms", range: Amount, better: Lower,
        measured_in: A_SCHEDULE,
        value: |trial| trial.chain.recovery_ms.unwrap_or(f64::NAN),
    }
    /// The transactions committed in a second. It is 0 if the chain stalled.
    ThroughputTps {
        name: "throughput_tps", title: "Throughput", unit: "transactions a second", range: Amount, better: Higher,
        measured_in: TRANSACTIONS,
        value: |trial| trial.chain.throughput_tps,
    }
    /// The time from a transaction's arrival until a quorum of nodes has committed it. A saturated trial has none.
    TxLatencyMs {
        name: "tx_latency_ms", title: "Latency of a transaction", unit: "ms", range: BlockTime, better: Lower,
        measured_in: A_LOAD,
        value: |trial| if trial.chain.is_saturated { f64::NAN } else { trial.chain.tx_latency_ms / trial.chain.txs },
    }
    /// The share of trials in which transactions arrived faster than the chain could commit them.
    Saturated {
        name: "saturated", title: "Share of trials that were saturated", unit: "", range: Share, better: Lower,
        measured_in: A_LOAD,
        value: |trial| trial.chain.is_saturated.into(),
    }
    /// The size of all consensus messages sent for a block.
    Bytes {
        name: "bytes", title: "Bytes sent per block", unit: "", range: Count, better: Lower,
        measured_in: COSTS,
        value: |trial| trial.per_block(trial.chain.bytes),
    }
}

impl Metric {
    fn declaration(self) -> &'static Declaration {
        &DECLARATIONS[self as usize]
    }

    /// The metric of this name, in any letter case.
    pub fn named(name: &str) -> Result<Self, Invalid> {
        spelling::choose("metric", name, Self::ALL.iter().map(|metric| (metric.name(), *metric)))
    }

    /// As in tables and flags.
    pub fn name(self) -> &'static str {
        self.declaration().name
    }

    /// What it measures, in a sentence or two.
    pub fn meaning(self) -> &'static str {
        self.declaration().meaning.trim_start()
    }

    /// In words.
    pub fn title(self) -> &'static str {
        self.declaration().title
    }

    /// Empty if it has none.
    pub fn unit(self) -> &'static str {
        self.declaration().unit
    }

    /// In words and with its unit, for an axis.
    pub fn label(self) -> String {
        match self.declaration() {
            Declaration { title, unit: "", .. } => (*title).to_owned(),
            Declaration { title, unit, .. } => format!("{title} ({unit})"),
        }
    }

    /// The values that it can take in one trial.
    pub fn range(self) -> Range {
        self.declaration().range
    }

    /// Which way it is better.
    pub fn better(self) -> Better {
        self.declaration().better
    }

    /// Whether trials of this scenario measure it.
    pub fn is_measured_in(self, scenario: &Scenario) -> bool {
        (self.declaration().measured_in)(scenario)
    }

    /// Whether each trial of this scenario has a value of its own.
    pub fn is_per_trial_in(self, scenario: &Scenario) -> bool {
        self.is_measured_in(scenario) && self.range() != Pooled
    }

    /// Whether it is a share, between 0 and 1.
    pub fn is_rate(self) -> bool {
        self.range() == Share
    }

    /// Whether each block has a value of its own.
    pub fn is_timed_by_block(self) -> bool {
        self.range() == BlockTime
    }

    /// Whether it moves in steps, so that many trials can share one value.
    pub fn is_discrete(self) -> bool {
        matches!(self.range(), Share | Count)
    }

    /// Whether it counts things that may be impossible, so that a table for people has no use for its zero.
    pub fn counts_events(self) -> bool {
        self.is_rate() || matches!(self, Self::ForkRate | Self::SafetyViolations)
    }

    /// Whether it shrinks with the elected rounds and depends on the number of nodes.
    pub fn depends_on_size(self) -> bool {
        matches!(self, Self::Mae | Self::Mse | Self::Gini)
    }
}

impl Scenario {
    /// The metrics that its trials measure, in the order of tables.
    pub fn metrics(&self) -> Vec<Metric> {
        Metric::ALL.iter().copied().filter(|metric| metric.is_measured_in(self)).collect()
    }
}

impl std::fmt::Display for Metric {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl From<Metric> for &str {
    fn from(metric: Metric) -> Self {
        metric.name()
    }
}

impl TryFrom<String> for Metric {
    type Error = Invalid;

    fn try_from(name: String) -> Result<Self, Invalid> {
        match Self::NAMES.iter().position(|known| *known == name) {
            Some(place) => Ok(Self::ALL[place]),
            None => Self::named(&name),
        }
    }
}
