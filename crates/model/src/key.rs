//! Every study key, declared once. Flags, study files, result columns and Python keywords come from here.

use std::sync::LazyLock;

use crate::rule::{self, RuleKind};
use crate::{Distribution, FileKind, Invalid, Metric, Protocol, Value, Values, limits, spelling};

/// What values a key takes.
#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Text,
    /// A whole number between two bounds.
    Count(u64, u64),
    Real(Bounds),
    /// An exact fraction above one half.
    Majority,
    /// At least this many nodes, or a share of them.
    Nodes(u64),
    /// As many nodes, or their names joined with `+`.
    Members,
    Choice(&'static [&'static str]),
    Rule,
    File(FileKind),
}

#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub holds: fn(f64) -> bool,
    pub words: &'static str,
}

const fn real(holds: fn(f64) -> bool, words: &'static str) -> Kind {
    Kind::Real(Bounds { holds, words })
}

// The bounds keep every draw well inside the range of the kernel's 32-bit floats.
const MEAN: Kind = real(|x| (1e-6..=1e9).contains(&x), "between 1e-6 and 1e9 ms");
const TIME: Kind = real(|x| x == 0.0 || (1e-6..=1e9).contains(&x), "0, or between 1e-6 and 1e9 ms");
const SIGMA: Kind = real(|x| (0.0..=100.0).contains(&x), "between 0 and 100");
const SHAPE: Kind = real(|x| (0.1..=1000.0).contains(&x), "between 0.1 and 1,000");
const BELOW_ONE: Kind = real(|x| (0.0..1.0).contains(&x), "at least 0 and below 1, such as 0.1 or 10%");
const INSIDE_ONE: Kind = real(|x| x > 0.0 && x < 1.0, "above 0 and below 1; write a percentage with %");
const SPREAD: Kind = real(|x| (1.0..=1e6).contains(&x), "between 1 and 1e6");
const CORRELATION: Kind = real(|x| (-1.0..=1.0).contains(&x), "between -1 and 1");
const SPELL: Kind = real(|x| (1.0..=1e6).contains(&x), "between 1 and 1e6 rounds");

/// The heading under which a key is listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    /// Holds for the whole study, and is never an axis.
    Study,
    Size,
    Consensus,
    Election,
    Timeouts,
    Memory,
    Faults,
    Links,
}

impl Topic {
    pub fn title(self) -> &'static str {
        match self {
            Self::Study => "Study",
            Self::Size => "Nodes and rounds",
            Self::Election => "Election",
            Self::Timeouts => "Timeouts",
            Self::Memory => "Memory",
            Self::Faults => "Faults",
            Self::Consensus => "Consensus",
            Self::Links => "Links",
        }
    }
}

struct Declaration {
    name: &'static str,
    topic: Topic,
    kind: Kind,
    default: &'static str,
    help: &'static str,
    scope: Scope,
}

/// When a key applies, as a test of the keys before it and in words.
#[derive(Clone, Copy)]
struct Scope(fn(&Values) -> bool, &'static str);

const ALWAYS: Scope = Scope(|_| true, "");
const UNDER_PROTOCOL: Scope = Scope(|v| v.protocol().is_some(), "it needs a protocol");
const UNDER_BLOCKS: Scope =
    Scope(|v| v.protocol().is_some_and(|p| p != Protocol::Raft), "it needs a protocol other than raft");
const NO_TIMEOUTS: &str = "a protocol's own rotation draws no timeouts; choose a selection, or see the link keys";
const ATTACKS: &[&str] = &[
    "rush",
    "bloc",
    "rush+bloc",
    "silent",
    "rush+silent",
    "bloc+silent",
    "rush+bloc+silent",
    "equivocate",
    "rush+equivocate",
    "bloc+equivocate",
    "rush+bloc+equivocate",
];

macro_rules! keys {
    ($($key:ident $name:literal $topic:ident $kind:expr, $default:literal, $help:literal, $scope:expr;)*) => {
        /// A study key. Whether one applies depends only on those before it.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Key { $(#[doc = $help] $key),* }

        impl Key {
            pub const ALL: &[Self] = &[$(Self::$key),*];
        }

        static DECLARATIONS: &[Declaration] = &[$(Declaration {
            name: $name, topic: Topic::$topic, kind: $kind, default: $default, help: $help, scope: $scope,
        }),*];
    };
}

keys! {
    Name "name" Study Kind::Text, "", "The study's name; by default the file's stem, or `run`", ALWAYS;
    Seed "seed" Study Kind::Count(0, i64::MAX as u64), "1", "Seed of every random stream", ALWAYS;
    Trials "trials" Study Kind::Count(1, limits::TRIALS), "100000", "Trials per scenario; with precision, their cap", ALWAYS;
    Confidence "confidence" Study INSIDE_ONE, "95%", "Level of every interval", ALWAYS;
    Precision "precision" Study INSIDE_ONE, "", "End a scenario once its interval's half-width is within this share of the mean", ALWAYS;
    PrecisionOf "precision_of" Study Kind::Choice(Metric::NAMES), "mse", "The metric that precision watches", ALWAYS;
    Engine "engine" Study Kind::Choice(&["auto", "kernel", "reference"]), "auto", "What simulates the trials; auto takes the faster kernel wherever it is exact", ALWAYS;

    Genesis "genesis" Size Kind::File(FileKind::Genesis), "", "A Besu or GoQuorum genesis: protocol, validators, block period and timeout", ALWAYS;
    Roster "roster" Size Kind::File(FileKind::Roster), "", "A CSV file with a row per node (name, mean_ms, sigma_ratio, stake, region, role), or CometBFT's validators", ALWAYS;
    Nodes "nodes" Size Kind::Count(1, limits::NODES), "10", "Nodes in the network", Scope(|_| true, "a roster sets it");
    RoundsPerNode "rounds_per_node" Size Kind::Count(1, limits::ROUNDS), "", "Rounds per trial, for each node; stands in for rounds", ALWAYS;
    Rounds "rounds" Size Kind::Count(1, limits::ROUNDS), "200", "Rounds per trial", Scope(|_| true, "rounds_per_node stands in for it");

    Protocol "protocol" Consensus Kind::Choice(Protocol::NAMES), "none", "The consensus protocol; under one, a round is a block", ALWAYS;
    ViewTimeoutMs "view_timeout_ms" Consensus MEAN, "", "The first view's timeout in ms, by default the protocol's own; under clique, the unit of the out-of-turn wait", UNDER_BLOCKS;
    BlockPeriodMs "block_period_ms" Consensus TIME, "0", "Least time between blocks in ms; under tendermint, timeout_commit", UNDER_BLOCKS;
    ProcessingMs "processing_ms" Consensus TIME, "0", "Time to build a block, and again to check it, in ms", UNDER_BLOCKS;
    MaxViews "max_views" Consensus Kind::Count(1, 100), "20", "Views in one round after which the rest of the trial stalls", UNDER_PROTOCOL;

    Selection "selection" Election Kind::Rule, "min", "The rule that chooses the leader; under a protocol, native by default",
        Scope(|_| true, "clique and raft have their own rule");
    Pool "pool" Election Kind::Nodes(1), "20%", "Candidates in a ballot: a count, or a share of the nodes",
        Scope(|v| v.rule_uses(Key::Pool), "it needs a selection with candidates: quorum, plurality or runoff");
    Quorum "quorum" Election Kind::Majority, "2/3", "Share of all votes that a winner needs",
        Scope(|v| v.rule_uses(Key::Quorum), "it needs selection quorum or runoff");
    MaxBallots "max_ballots" Election Kind::Count(1, 1_000_000_000), "10000", "Ballots after which a round stalls",
        Scope(|v| v.rule_uses(Key::MaxBallots), "min and plurality hold one ballot");
    Retry "retry" Election Kind::Choice(&["redraw", "revote"]), "redraw", "After a failed ballot: draw new timeouts, or vote again on the same pool",
        Scope(|v| v.rule_uses(Key::Retry), "it needs selection quorum");

    Distribution "distribution" Timeouts Kind::Choice(Distribution::NAMES), "uniform", "Law of the timeouts",
        Scope(|v| v.rule().kind != RuleKind::Native || v.protocol() == Some(Protocol::Raft), NO_TIMEOUTS);
    Samples "samples" Timeouts Kind::File(FileKind::Samples), "", "Measured timeouts: a column of ms, or the output of ping",
        Scope(|v| v.is(Key::Distribution, "empirical"), "it needs distribution empirical");
    MeanMs "mean_ms" Timeouts MEAN, "50", "Mean timeout, in ms",
        Scope(|v| v.draws_timeouts() && !v.roster_has(|r| &r.mean_ms), "it needs timeouts to be drawn, and no mean_ms column in the roster");
    SigmaRatio "sigma_ratio" Timeouts SIGMA, "0.25", "Sigma over the mean; uniform timeouts span two sigmas either side",
        Scope(|v| v.has_sigma(Key::Distribution) && !v.roster_has(|r| &r.sigma_ratio), "it needs a uniform, normal or lognormal distribution, and no such column in the roster");
    Shape "shape" Timeouts SHAPE, "0.5", "Weibull shape",
        Scope(|v| v.is(Key::Distribution, "weibull"), "it needs distribution weibull");
    Spread "spread" Timeouts SPREAD, "1", "The slowest node's mean timeout over the fastest's",
        Scope(|v| v.draws_timeouts() && !v.roster_has(|r| &r.mean_ms), "it needs timeouts to be drawn, and no mean_ms column in the roster");
    TickMs "tick_ms" Timeouts TIME, "0", "Timeouts round up to whole ticks of this many ms", Scope(Values::draws_timeouts, "it needs timeouts");

    Correlation "correlation" Memory CORRELATION, "0", "Correlation of a node's normal scores from round to round",
        Scope(|v| v.rule().kind != RuleKind::Native && !v.is(Key::Distribution, "constant"), "it needs a selection whose timeouts are not constant");
    Smoothing "smoothing" Memory BELOW_ONE, "0", "Weight of the past in the score on which nodes are ranked",
        Scope(|v| v.rule_uses(Key::Smoothing), "it needs a selection that ranks timeouts: min, quorum, plurality or runoff");
    Cooldown "cooldown" Memory Kind::Count(0, limits::ROUNDS), "0", "Leaders of this many past rounds vote but do not stand",
        Scope(|v| v.rule_uses(Key::Cooldown), "round-robin and priority keep a fixed order");

    Crashed "crashed" Faults Kind::Members, "0", "Nodes that never stand or vote: a count, a share, or names joined with +",
        Scope(|_| true, "the roster's role column stands in for it");
    Byzantine "byzantine" Faults Kind::Members, "0", "Nodes that cheat: a count, a share, or names joined with +",
        Scope(|_| true, "the roster's role column stands in for it");
    Attack "attack" Faults Kind::Choice(ATTACKS), "rush", "How they cheat: rush, bloc, and under a protocol silent or equivocate; join them with +",
        Scope(|v| v.count(Key::Byzantine) > 0, "it needs byzantine nodes");
    Outage "outage" Faults BELOW_ONE, "0", "Share of the time for which each node is down", ALWAYS;
    OutageRounds "outage_rounds" Faults SPELL, "10", "Mean length of an outage, in rounds",
        Scope(|v| v.real(Key::Outage) > 0.0 && v.protocol().is_none(), "it needs an outage above 0 and no protocol");
    OutageMs "outage_ms" Faults real(|x| (1.0..=1e9).contains(&x), "between 1 and 1e9 ms"), "10000", "Mean length of an outage under a protocol, in ms",
        Scope(|v| v.real(Key::Outage) > 0.0 && v.protocol().is_some(), "it needs an outage above 0 and a protocol");
    PartitionMs "partition_ms" Faults TIME, "0", "For this many ms at the start, the two halves of the network hear nothing from each other", UNDER_PROTOCOL;

    RttMatrix "rtt_matrix" Links Kind::File(FileKind::Matrix), "", "Round-trip times between regions, in ms; halved", UNDER_PROTOCOL;
    DelayMatrix "delay_matrix" Links Kind::File(FileKind::Matrix), "", "One-way delays between regions, in ms", UNDER_PROTOCOL;
    LinkDistribution "link_distribution" Links Kind::Choice(Distribution::NAMES), "lognormal", "Law of a message's delay", UNDER_PROTOCOL;
    LinkSamples "link_samples" Links Kind::File(FileKind::Samples), "", "Measured delays: a column of ms, or the output of ping",
        Scope(|v| v.is(Key::LinkDistribution, "empirical"), "it needs a protocol and link_distribution empirical");
    LinkMeanMs "link_mean_ms" Links MEAN, "50", "Mean one-way delay, in ms",
        Scope(|v| v.protocol().is_some() && v.file(Key::RttMatrix).or(v.file(Key::DelayMatrix)).is_none(), "it needs a protocol and no matrix");
    LinkSigmaRatio "link_sigma_ratio" Links SIGMA, "0.25", "Sigma of a delay over its mean",
        Scope(|v| v.has_sigma(Key::LinkDistribution), "it needs a protocol and a uniform, normal or lognormal link_distribution");
    LinkShape "link_shape" Links SHAPE, "0.5", "Weibull shape of a delay",
        Scope(|v| v.is(Key::LinkDistribution, "weibull"), "it needs a protocol and link_distribution weibull");
    Loss "loss" Links BELOW_ONE, "0", "Chance that a message is lost", UNDER_PROTOCOL;
}

impl Key {
    fn declaration(self) -> &'static Declaration {
        &DECLARATIONS[self as usize]
    }

    pub fn named(name: &str) -> Result<Self, Invalid> {
        spelling::choose("key", name, Self::ALL.iter().map(|key| (key.name(), *key)))
    }

    /// The keys that make up a scenario, in column order.
    pub fn of_scenarios() -> impl Iterator<Item = Self> + Clone {
        Self::ALL.iter().copied().filter(|key| key.topic() != Topic::Study)
    }

    pub fn name(self) -> &'static str {
        self.declaration().name
    }

    pub fn topic(self) -> Topic {
        self.declaration().topic
    }

    pub fn kind(self) -> Kind {
        self.declaration().kind
    }

    pub fn help(self) -> &'static str {
        self.declaration().help
    }

    pub fn default_text(self) -> &'static str {
        self.declaration().default
    }

    pub fn default_value(self) -> &'static Value {
        static DEFAULTS: LazyLock<Vec<Value>> = LazyLock::new(|| {
            let read = |key: &Key| key.kind().parse(key.default_text(), &[rule::built_in(RuleKind::Min)]);
            Key::ALL.iter().map(|key| read(key).map_or(Value::Null, |mut values| values.remove(0))).collect()
        });
        &DEFAULTS[self as usize]
    }

    /// Whether the key has a value, given the keys before it.
    pub fn applies(self, earlier: &Values) -> bool {
        (self.declaration().scope.0)(earlier)
    }

    /// Why a value given for the key can go unused.
    pub fn scope_in_words(self) -> &'static str {
        self.declaration().scope.1
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
