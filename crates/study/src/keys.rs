//! Every study key, declared once. Flags, study files, result columns and Python keywords all come from here.

use std::sync::LazyLock;

use hustings_inputs::{FileKind, Sourced};
use hustings_model::limits::{self, Bounds};
use hustings_model::{
    Basis, Client, Distribution, ElectionMode, LinkMeans, Metric, Outage, PerNode, Placement, Retry, Role, Signatures,
    TimedOutage,
};
use hustings_text::{Invalid, spelling};

use crate::builder::{ATTACKS, Builder};
use crate::declaration::Topic::{Consensus, Costs, Election, Faults, Links, Memory, Size, Timeouts};
use crate::declaration::{Declaration, Topic, key, setting};
use crate::kind::Kind;
use crate::parameter;
use crate::value::Value;

const fn real(hold: fn(f64) -> bool, words: &'static str) -> Kind {
    Kind::Real(Bounds { hold, words })
}

const fn or_none(kind: Kind) -> Kind {
    if let Kind::Real(bounds) = kind { Kind::RealOrNone(bounds) } else { kind }
}

fn time_in_file(time: &Option<Sourced<f64>>) -> Option<Value> {
    time.as_ref().map(|time| Value::Real(time.value))
}

const POSITIVE_MS: Kind = Kind::Real(limits::POSITIVE_MS);
const TIME_MS: Kind = Kind::Real(limits::TIME_MS);
const SIGMA_RATIO: Kind = Kind::Real(limits::SIGMA_RATIO);
const SHAPE: Kind = real(|x| (0.1..=1000.0).contains(&x), "between 0.1 and 1,000");
const BELOW_ONE: Kind = real(|x| (0.0..1.0).contains(&x), "at least 0 and below 1, such as 0.1 or 10%");
const INSIDE_ONE: Kind = real(|x| x > 0.0 && x < 1.0, "above 0 and below 1; write a percentage with %");
const SPREAD: Kind = real(|x| (1.0..=1e6).contains(&x), "between 1 and 1e6");
const CORRELATION: Kind = real(|x| (-1.0..=1.0).contains(&x), "between -1 and 1");
const FACTOR: Kind = real(|x| (1.0..=1e6).contains(&x), "between 1 and 1e6, such as 3");
const LOAD: Kind = real(|x| x == 0.0 || (1e-6..=1e9).contains(&x), "0, or between 1e-6 and 1e9");
const SPELL_ROUNDS: Kind = real(|x| (1.0..=1e6).contains(&x), "between 1 and 1e6 rounds");
const SPELL_MS: Kind = real(|x| (1.0..=1e9).contains(&x), "between 1 and 1e9 ms");
const ROUNDS: Kind = Kind::Count(1, limits::ROUNDS);
const DISTRIBUTION: Kind = Kind::Choice(Distribution::NAMES);

const CLIENTS: &[&str] = &["besu", "goquorum"];

const NEEDS_A_MEAN: &str = "it needs timeouts to be drawn, and no mean_ms column in the roster";
const NEEDS_A_COST: &str = "it needs a protocol other than raft, and a column of that name in the roster replaces it";
const NEEDS_LINKS: &str = "it needs a protocol, or a score with quorum_ms in it";
const ROSTER_HAS_ROLES: &str = "the roster's role column stands in for it";

/// Makes the enum and its table of declarations from one list. A key's comment is its help.
macro_rules! keys {
    ($($(#[doc = $help:literal])+ $key:ident: $declaration:expr;)*) => {
        /// A study key. Whether one applies depends only on those before it.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Key {
            $($(#[doc = $help])+ $key,)*
            /// A parameter of a score, from [`Key::parameter`].
            Parameter(&'static str),
        }

        /// Numbers the declared keys.
        enum Place { $($key),* }

        impl Key {
            /// All but the parameters, in the order of columns.
            pub const ALL: &[Self] = &[$(Self::$key),*];

            /// Its place among those. A parameter has none.
            pub(crate) fn place(self) -> Option<usize> {
                match self {
                    $(Self::$key => Some(Place::$key as usize),)*
                    Self::Parameter(_) => None,
                }
            }
        }

        static DECLARATIONS: &[Declaration] = &[$($declaration),*];
        static HELP: &[&str] = &[$(concat!($($help),+)),*];
    };
}

keys! {
    /// The study's name; by default that of its file, or "run"
    Name: setting("name", Kind::Text);
    /// The number from which all random draws follow; the same seed gives the same results
    Seed: setting("seed", Kind::Count(0, i64::MAX as u64)).default("1");
    /// How often each scenario is simulated; with precision, the most that it may be
    Trials: setting("trials", Kind::Count(1, limits::TRIALS)).default("100000");
    /// How sure each interval is to hold the true mean
    Confidence: setting("confidence", INSIDE_ONE).default("95%");
    /// Stop a scenario once its mean is known to within this share, such as 1%
    Precision: setting("precision", INSIDE_ONE);
    /// The metric that precision watches
    PrecisionOf: setting("precision_of", Kind::Choice(Metric::NAMES)).default("mse");
    /// What simulates the trials; auto takes the kernel, which is faster, wherever its means are the same up to chance
    Engine: setting("engine", Kind::Choice(&["auto", "kernel", "reference"])).default("auto");

    /// A Besu or GoQuorum genesis: protocol, validators, block period and timeout
    Genesis: key("genesis", Size, Kind::File(FileKind::Genesis), Builder::take_genesis);
    /// A table with a row per node (name, mean_ms, sigma_ratio, stake, region, role, costs), or a client's list of validators
    Roster: key("roster", Size, Kind::File(FileKind::Roster), Builder::take_roster);
    /// Nodes in the network
    Nodes: key("nodes", Size, Kind::Count(1, limits::NODES), |to, value| to.set_nodes(value.count()))
        .default("10")
        .default_from(|so_far| so_far.validators_in_genesis().map(Value::Count))
        .needed_because(|so_far| {
            so_far.genesis()?.nodes.is_none().then_some(
                "genesis: it does not say who the validators are, as when a contract holds them; give a roster, or nodes",
            )
        })
        .forced_by(|so_far| Some(Value::Count(so_far.roster()?.names.len() as u64)), "a roster sets it");
    /// Sets rounds to this many for each node, so that larger networks get longer trials
    RoundsPerNode: key("rounds_per_node", Size, ROUNDS, |to, value| to.rounds_per_node = Some(value.count()));
    /// Rounds in a trial; each round chooses one leader or, under a protocol, makes one block
    Rounds: key("rounds", Size, ROUNDS, |to, value| to.rounds = value.count())
        .default("200")
        .forced_by(|so_far| Some(Value::Count(so_far.rounds_per_node? * so_far.nodes())), "rounds_per_node stands in for it");

    /// The consensus protocol; under one, a round is a block
    Protocol: key("protocol", Consensus, Kind::Protocol, Builder::set_protocol)
        .default("none")
        .default_from(|so_far| Some(Value::Text(so_far.genesis()?.protocol.value.into())));
    /// The program whose behaviour qbft or clique follows; by default that of the genesis
    Client: key("client", Consensus, Kind::Choice(CLIENTS), |to, value| to.consensus().client = [Client::Besu, Client::GoQuorum][value.place()])
        .default("besu")
        .in_format_1("besu")
        .default_from(|so_far| (so_far.genesis()?.client.value == Client::GoQuorum).then_some(Value::Choice(1, CLIENTS[1])))
        .only_if(|so_far| so_far.protocol_uses("client"), "it needs protocol qbft or clique");
    /// How long nodes wait for a leader's block before they try the next leader, in ms; by default the protocol's own, such as 1000 under qbft
    ViewTimeoutMs: key("view_timeout_ms", Consensus, POSITIVE_MS, |to, value| to.consensus().view_timeout_ms = value.real())
        .default_from(|so_far| so_far.genesis()?.times_under(so_far.client()).1.map(Value::Real).filter(|_| so_far.has_views()))
        .only_with_blocks();
    /// The longest that a view's timeout gets, in ms
    MaxTimeoutMs: key("max_timeout_ms", Consensus, or_none(POSITIVE_MS), |to, value| to.consensus().max_timeout_ms = Some(value.real()))
        .default("none")
        .default_from(|so_far| time_in_file(&so_far.genesis()?.max_timeout_ms))
        .only_with_views();
    /// Sets a node's view timeout to this many times the recent mean length of a view that succeeded
    AdaptiveTimeout: key("adaptive_timeout", Consensus, or_none(FACTOR), |to, value| to.consensus().adaptive_timeout = Some(value.real()))
        .default("none")
        .only_with_views();
    /// Least time between blocks in ms; under tendermint, timeout_commit
    BlockPeriodMs: key("block_period_ms", Consensus, TIME_MS, |to, value| to.consensus().block_period_ms = value.real())
        .default("0")
        .default_from(|so_far| match so_far.genesis() {
            Some(genesis) => Some(Value::Real(genesis.times_under(so_far.client()).0)),
            None => time_in_file(&so_far.roster()?.timeout_commit_ms).filter(|_| so_far.protocol_waits_after_commit()),
        })
        .only_with_blocks();
    /// What that period runs from: the parent's timestamp, or a node's own commit of it
    BlockPeriodFrom: key("block_period_from", Consensus, Kind::Choice(&["timestamp", "commit"]), |to, value| {
            to.consensus().period_runs_from_commit = value.place() == 1
        })
        .default("timestamp")
        .default_from(|so_far| so_far.genesis()?.period_runs_from_commit.then_some(Value::Choice(1, "commit")))
        .only_if(Builder::may_count_period_from_commit, "it needs a block period, under Besu's qbft or ibft2");
    /// Time to build a block, and again to check it, in ms
    ProcessingMs: key("processing_ms", Consensus, TIME_MS, |to, value| to.consensus().processing_ms = value.real())
        .default("0")
        .only_if(|so_far| so_far.needs_cost("processing_ms"), NEEDS_A_COST);
    /// The most views that one block may take before the chain counts as stalled; with max_timeout_ms, views during a partition or a schedule do not count
    MaxViews: key("max_views", Consensus, Kind::Count(1, 100), |to, value| to.consensus().max_views = value.count() as u32)
        .default("20")
        .only_under_a_protocol();
    /// Under raft, the time between the leader's heartbeats in ms; the leader crashes at a random moment between two heartbeats
    HeartbeatMs: key("heartbeat_ms", Consensus, TIME_MS, |to, value| to.consensus().failover.heartbeat_ms = value.real())
        .default("0")
        .only_if(|so_far| so_far.protocol_uses("heartbeat_ms"), "it needs protocol raft");
    /// Under raft, how many nodes have a log too short to be elected: a count, or a share of the nodes
    Behind: key("behind", Consensus, Kind::Nodes(0), |to, value| to.consensus().failover.behind = value.count() as usize)
        .default("0")
        .only_if(|so_far| so_far.protocol_uses("behind"), "it needs protocol raft");

    /// The rule that chooses the leader; under a protocol, native by default
    Selection: key("selection", Election, Kind::Rule, Builder::set_rule)
        .default("min")
        .default_from(|so_far| {
            let is_sticky = so_far.genesis().is_some_and(|genesis| genesis.sticky_because.is_some());
            so_far.protocol().map(|_| Value::Text(if is_sticky { "sticky" } else { "native" }.into()))
        })
        .forced_by(
            |so_far| (!so_far.protocol()?.has_views()).then(|| Value::Text("native".into())),
            "clique and raft have their own rule",
        );
    /// Under a protocol, how nodes learn who won: from the claims and votes that reach them, or all at once
    Election: key("election", Election, Kind::Choice(&["instant", "messages"]), |to, value| to.elects_by_messages = value.place() == 1)
        .default("messages")
        .in_format_1("instant")
        .only_if(
            |so_far| so_far.protocol().is_some() && so_far.basis() == Basis::Timeouts,
            "it needs a protocol, and a selection that ranks timeouts: min, quorum, plurality or runoff",
        );
    /// Candidates in a ballot: a count, or a share of the nodes
    Pool: key("pool", Election, Kind::Nodes(1), |to, value| to.scenario.election.pool = value.count() as usize)
        .default("20%")
        .only_if(|so_far| so_far.rule_uses("pool"), "it needs a selection with candidates: quorum, plurality or runoff");
    /// Share of all votes that a winner needs
    Quorum: key("quorum", Election, Kind::Majority, Builder::set_quorum)
        .default("2/3")
        .only_if(|so_far| so_far.rule_uses("quorum"), "it needs selection quorum or runoff");
    /// The most ballots in a round; if none has a winner, the round stalls
    MaxBallots: key("max_ballots", Election, ROUNDS, |to, value| to.scenario.election.max_ballots = value.count() as u32)
        .default("10000")
        .only_if(Builder::repeats_ballots, "min and plurality hold one ballot");
    /// After a failed ballot: draw new timeouts, or vote again on the same pool
    Retry: key("retry", Election, Kind::Choice(&["redraw", "revote"]), |to, value| {
            to.scenario.election.retry = Some([Retry::Redraw, Retry::Revote][value.place()])
        })
        .default("redraw")
        .only_if(|so_far| so_far.rule_uses("retry"), "it needs selection quorum");
    /// A formula on which nodes are ranked in place of their timeouts, such as "timeout * (1 + w * wins)"
    Score: key("score", Election, Kind::Formula, Builder::set_score)
        .default("none")
        .only_if(|so_far| so_far.basis() == Basis::Timeouts, "it needs a selection that ranks timeouts: min, quorum, plurality or runoff");

    /// The distribution from which each node draws its timeout
    Distribution: key("distribution", Timeouts, DISTRIBUTION, |to, value| to.draw_timeouts(Distribution::ALL[value.place()]))
        .default("uniform")
        .only_if(
            |so_far| so_far.basis() != Basis::Protocol || so_far.protocol_uses("distribution"),
            "a protocol's own rotation draws no timeouts; choose a selection, or see the link keys",
        );
    /// Measured timeouts: a column of ms, or the output of ping
    Samples: key("samples", Timeouts, Kind::File(FileKind::Samples), |to, value| to.timeouts().samples = Builder::samples(value))
        .only_if(|so_far| so_far.distribution() == Some(Distribution::Empirical), "it needs distribution empirical");
    /// Mean timeout, in ms
    MeanMs: key("mean_ms", Timeouts, POSITIVE_MS, |to, value| to.timeouts().mean_ms = PerNode::Same(value.real()))
        .default("50")
        .default_from(|so_far| Some(Value::Real(so_far.scenario.timeouts.as_ref()?.samples.as_ref()?.mean)))
        .only_if(Builder::needs_a_mean, NEEDS_A_MEAN);
    /// How widely a node's timeouts vary, as their standard deviation (sigma) divided by their mean; 0.25 around 50 ms gives uniform timeouts from 25 to 75 ms
    SigmaRatio: key("sigma_ratio", Timeouts, SIGMA_RATIO, |to, value| to.timeouts().sigma_ratio = PerNode::Same(value.real()))
        .default("0.25")
        .only_if(Builder::needs_a_sigma, "it needs a uniform, normal or lognormal distribution, and no such column in the roster");
    /// The shape of Weibull timeouts; the lower it is, the more they vary
    Shape: key("shape", Timeouts, SHAPE, |to, value| to.timeouts().shape = value.real())
        .default("0.5")
        .only_if(|so_far| so_far.distribution() == Some(Distribution::Weibull), "it needs distribution weibull");
    /// How unlike the nodes are: the slowest one's mean timeout divided by the fastest one's
    Spread: key("spread", Timeouts, SPREAD, |to, value| to.timeouts().spread = value.real())
        .default("1")
        .only_if(Builder::needs_a_mean, NEEDS_A_MEAN);
    /// Timeouts round up to whole ticks of this many ms
    TickMs: key("tick_ms", Timeouts, TIME_MS, |to, value| to.timeouts().tick_ms = value.real())
        .default("0")
        .only_if(|so_far| so_far.distribution().is_some(), "it needs timeouts");

    /// How much a node's timeout resembles its last one, from 0 for not at all up to nearly 1
    Correlation: key("correlation", Memory, CORRELATION, |to, value| to.scenario.memory.correlation = value.real())
        .default("0")
        .only_if(
            |so_far| so_far.basis() != Basis::Protocol && so_far.distribution() != Some(Distribution::Constant),
            "it needs a selection whose timeouts are not constant",
        );
    /// Ranks nodes on a running mean of their timeouts, in which the past has this weight
    Smoothing: key("smoothing", Memory, BELOW_ONE, |to, value| to.scenario.memory.smoothing = value.real())
        .default("0")
        .only_if(
            |so_far| so_far.rule_uses("smoothing") && so_far.formula.is_none(),
            "it needs selection min, quorum, plurality or runoff, and no score; a score can smooth itself with `previous`",
        );
    /// A leader cannot be a candidate again for this many rounds, but still votes
    Cooldown: key("cooldown", Memory, Kind::Count(0, limits::ROUNDS), |to, value| to.scenario.memory.cooldown = value.count() as u32)
        .default("0")
        .only_if(|so_far| so_far.rule_uses("cooldown"), "round-robin and priority keep a fixed order");

    /// Nodes that are down for the whole trial: a count, a share, or names joined with +
    Crashed: key("crashed", Faults, Kind::Members, |to, value| to.crashed = value.clone())
        .default("0")
        .forced_by(|so_far| so_far.count_in_roster(Role::Crashed), ROSTER_HAS_ROLES);
    /// Nodes that cheat: a count, a share, or names joined with +
    Byzantine: key("byzantine", Faults, Kind::Members, |to, value| to.byzantine = value.clone())
        .default("0")
        .forced_by(|so_far| so_far.count_in_roster(Role::Byzantine), ROSTER_HAS_ROLES);
    /// Where the crashed and cheating nodes sit in the order of turns; random is drawn anew for each trial
    Placement: key("placement", Faults, Kind::Choice(&["even", "adjacent", "random"]), |to, value| {
            to.scenario.faults.placement = [Placement::Even, Placement::Adjacent, Placement::Random][value.place()]
        })
        .default("even")
        .only_if(Builder::has_faults_to_place, "it needs a count of crashed or byzantine nodes, and not their names");
    /// How nodes cheat: rush claims a timeout of 0, bloc votes as one, silent proposes nothing, equivocate proposes two blocks; join them with +
    Attack: key("attack", Faults, Kind::Choice(ATTACKS), Builder::set_attack)
        .default("rush")
        .only_if(|so_far| so_far.byzantine.count() > 0, "it needs byzantine nodes");
    /// Share of the time for which each node is down
    Outage: key("outage", Faults, BELOW_ONE, |to, value| to.outage = value.real())
        .default("0");
    /// Mean length of an outage, in rounds
    OutageRounds: key("outage_rounds", Faults, SPELL_ROUNDS, |to, value| {
            to.scenario.faults.outage = Some(Outage { share: to.outage, mean_rounds: value.real() })
        })
        .default("10")
        .only_if(|so_far| so_far.outage > 0.0 && so_far.protocol().is_none(), "it needs an outage above 0 and no protocol");
    /// Mean length of an outage under a protocol, in ms
    OutageMs: key("outage_ms", Faults, SPELL_MS, |to, value| {
            to.consensus().disruptions.outage = Some(TimedOutage { share: to.outage, mean_ms: value.real() })
        })
        .default("10000")
        .only_if(|so_far| so_far.outage > 0.0 && so_far.protocol().is_some(), "it needs an outage above 0 and a protocol");
    /// For this many ms at the start, the two halves of the network hear nothing from each other
    PartitionMs: key("partition_ms", Faults, TIME_MS, |to, value| to.consensus().disruptions.partition_ms = value.real())
        .default("0")
        .only_under_a_protocol();
    /// A CSV file of faults at set times (at_ms, event, nodes); an event is crash, restart, isolate or heal
    Schedule: key("schedule", Faults, Kind::File(FileKind::Schedule), Builder::take_schedule)
        .default("none")
        .only_under_a_protocol();

    /// Round-trip times between regions, in ms; halved
    RttMatrix: key("rtt_matrix", Links, Kind::File(FileKind::Matrix), |to, value| to.take_matrix(value, 0.5))
        .only_if(Builder::has_links, NEEDS_LINKS);
    /// One-way delays between regions, in ms
    DelayMatrix: key("delay_matrix", Links, Kind::File(FileKind::Matrix), |to, value| to.take_matrix(value, 1.0))
        .only_if(Builder::has_links, NEEDS_LINKS);
    /// The distribution from which each message draws its delay
    LinkDistribution: key("link_distribution", Links, DISTRIBUTION, |to, value| to.links.distribution = Distribution::ALL[value.place()])
        .default("lognormal")
        .only_under_a_protocol();
    /// Measured delays: a column of ms, or the output of ping
    LinkSamples: key("link_samples", Links, Kind::File(FileKind::Samples), |to, value| to.links.samples = Builder::samples(value))
        .only_if(
            |so_far| so_far.link_distribution() == Some(Distribution::Empirical),
            "it needs a protocol and link_distribution empirical",
        );
    /// Mean one-way delay, in ms
    LinkMeanMs: key("link_mean_ms", Links, POSITIVE_MS, |to, value| to.links.means = LinkMeans::Common(value.real()))
        .default("50")
        .default_from(|so_far| Some(Value::Real(so_far.links.samples.as_ref()?.mean)))
        .only_if(|so_far| so_far.has_links() && so_far.matrices.is_empty(), "it needs a protocol or a score with quorum_ms, and no matrix");
    /// How widely delays vary, as their standard deviation divided by their mean
    LinkSigmaRatio: key("link_sigma_ratio", Links, SIGMA_RATIO, |to, value| to.links.sigma_ratio = value.real())
        .default("0.25")
        .only_if(
            |so_far| so_far.link_distribution().is_some_and(Distribution::has_sigma),
            "it needs a protocol and a uniform, normal or lognormal link_distribution",
        );
    /// The shape of Weibull delays; the lower it is, the more they vary
    LinkShape: key("link_shape", Links, SHAPE, |to, value| to.links.shape = value.real())
        .default("0.5")
        .only_if(
            |so_far| so_far.link_distribution() == Some(Distribution::Weibull),
            "it needs a protocol and link_distribution weibull",
        );
    /// Chance that a message is lost
    Loss: key("loss", Links, BELOW_ONE, |to, value| to.consensus().disruptions.loss = value.real())
        .default("0")
        .only_under_a_protocol();
    /// A lost message is sent again after this many ms, as TCP would
    ResendMs: key("resend_ms", Links, or_none(SPELL_MS), |to, value| to.consensus().disruptions.resend_ms = Some(value.real()))
        .default("none")
        .only_if(Builder::loses_messages, "it needs a protocol, and loss, an outage, a partition or a schedule");
    /// How long a node waits to hear of a better candidate, in ms; by default so long that nodes disagree in under 1% of views
    ClaimWaitMs: key("claim_wait_ms", Election, TIME_MS, |to, value| {
            to.consensus().election = ElectionMode::Messages { claim_wait_ms: value.real() }
        })
        .default_from(Builder::usual_claim_wait)
        .only_if(|so_far| so_far.elects_by_messages, "it needs an election by messages");

    /// The most transactions in a block
    BlockTxs: key("block_txs", Costs, Kind::CountOrNone(1, limits::BLOCK_TXS), |to, value| to.costs().block_txs = Some(value.count()))
        .default("none")
        .only_with_blocks();
    /// Transactions that arrive in a second, at random times; without it, blocks are full
    LoadTps: key("load_tps", Costs, or_none(LOAD), |to, value| to.costs().load_tps = Some(value.real()))
        .default("none")
        .only_with_blocks();
    /// Least time between blocks while no transaction is waiting, in ms
    EmptyBlockPeriodMs: key("empty_block_period_ms", Costs, or_none(POSITIVE_MS), |to, value| to.costs().empty_block_period_ms = Some(value.real()))
        .default("none")
        .default_from(|so_far| time_in_file(&so_far.genesis()?.empty_block_period_ms))
        .only_if(|so_far| so_far.has_costs(|costs| costs.load_tps.is_some()), "it needs load_tps");
    /// Size of each transaction in a proposal, in bytes
    TxBytes: key("tx_bytes", Costs, Kind::Count(0, 1_000_000_000), |to, value| to.costs().tx_bytes = value.count())
        .default("0")
        .only_if(|so_far| so_far.has_costs(|costs| costs.has_transactions()), "it needs block_txs or load_tps");
    /// Time to run a transaction, in ms
    ExecuteMs: key("execute_ms", Costs, TIME_MS, |to, value| to.costs().execute_ms = PerNode::Same(value.real()))
        .default("0")
        .only_if(
            |so_far| so_far.needs_cost("execute_ms") && so_far.has_costs(|costs| costs.has_transactions()),
            "it needs block_txs or load_tps, and no such column in the roster",
        );
    /// A node's uplink, in millions of bits a second
    BandwidthMbps: key("bandwidth_mbps", Costs, Kind::RealOrNone(limits::BANDWIDTH_MBPS), |to, value| {
            to.costs().bandwidth_mbps = Some(PerNode::Same(value.real()))
        })
        .default("none")
        .only_if(|so_far| so_far.needs_cost("bandwidth_mbps"), NEEDS_A_COST);
    /// Time to make a signature, in ms
    SignMs: key("sign_ms", Costs, TIME_MS, |to, value| to.costs().sign_ms = PerNode::Same(value.real()))
        .default("0")
        .only_if(|so_far| so_far.needs_cost("sign_ms"), NEEDS_A_COST);
    /// Time to check a signature, in ms
    VerifyMs: key("verify_ms", Costs, TIME_MS, |to, value| to.costs().verify_ms = PerNode::Same(value.real()))
        .default("0")
        .only_if(|so_far| so_far.needs_cost("verify_ms"), NEEDS_A_COST);
    /// Whether a node passes each new message on to all, as Besu does
    Relay: key("relay", Costs, Kind::Choice(&["false", "true"]), |to, value| to.costs().relay = value.place() == 1)
        .default("false")
        .only_with_blocks();
    /// Whether the proof that a quorum voted lists every signature, or has one that stands for all
    Signatures: key("signatures", Costs, Kind::Choice(&["list", "aggregate"]), |to, value| {
            to.costs().signatures = [Signatures::List, Signatures::Aggregate][value.place()]
        })
        .default("list")
        .only_if(|so_far| so_far.has_costs(|costs| costs.any()), "it needs another cost, such as verify_ms or bandwidth_mbps");
}

impl Key {
    pub(crate) fn declaration(self) -> &'static Declaration {
        self.place().map_or(&parameter::DECLARATION, |place| &DECLARATIONS[place])
    }

    /// Whether it has a use, given the keys before it.
    pub(crate) fn applies(self, so_far: &Builder) -> bool {
        match self {
            Self::Parameter(name) => so_far.score_uses(name),
            _ => (self.declaration().applies)(so_far),
        }
    }

    /// Puts a value in its place in the scenario.
    pub(crate) fn store(self, builder: &mut Builder, value: &Value) {
        match self {
            Self::Parameter(name) => builder.parameters.push((name, value.real())),
            _ => (self.declaration().store)(builder, value),
        }
    }

    /// The key of this name, in any letter case and with `-` or `_`.
    pub fn named(name: &str) -> Result<Self, Invalid> {
        Self::named_among(name, &[])
    }

    /// The same, where these keys exist too. They may be parameters.
    pub fn named_among(name: &str, others: &[Self]) -> Result<Self, Invalid> {
        let parameters = others.iter().filter(|key| key.place().is_none());
        spelling::choose("key", name, Self::ALL.iter().chain(parameters).map(|key| (key.name(), *key)))
    }

    /// The keys that make up a scenario, apart from parameters, in the order of columns.
    pub fn of_scenarios() -> impl Iterator<Item = Self> + Clone {
        Self::ALL.iter().copied().filter(|key| key.topic() != Topic::Study)
    }

    /// As in study files and tables. A flag has `-` for `_`.
    pub fn name(self) -> &'static str {
        if let Self::Parameter(name) = self { name } else { self.declaration().name }
    }

    /// The heading under which it is listed.
    pub fn topic(self) -> Topic {
        self.declaration().topic
    }

    /// What values it takes.
    pub fn kind(self) -> Kind {
        self.declaration().kind
    }

    /// What it means, in a line.
    pub fn help(self) -> &'static str {
        self.place().map_or("A parameter of the score", |place| HELP[place].trim_start())
    }

    /// Why a scenario may have no use for it, as in "it needs a protocol". Empty if every scenario has.
    pub fn condition(self) -> &'static str {
        self.declaration().unused_because
    }

    /// Its default as a flag would give it, unless a file or a protocol calls for another. Empty if it has none.
    pub fn default_text(self) -> &'static str {
        self.declaration().default
    }

    /// The same as a value.
    pub fn default_value(self) -> &'static Value {
        static DEFAULTS: LazyLock<Vec<Value>> = LazyLock::new(|| read_each(|declaration| declaration.default));
        self.place().map_or(&Value::Null, |place| &DEFAULTS[place])
    }

    /// The default that it was released with.
    pub(crate) fn first_default(self) -> &'static Value {
        static DEFAULTS: LazyLock<Vec<Value>> = LazyLock::new(|| read_each(|declaration| declaration.first_default));
        self.place().map_or(&Value::Null, |place| &DEFAULTS[place])
    }
}

/// By key: the value of some text in its declaration, or null if that is empty.
fn read_each(text_of: fn(&Declaration) -> &str) -> Vec<Value> {
    let read = |declaration: &Declaration| declaration.kind.parse(text_of(declaration)).ok()?.pop();
    DECLARATIONS.iter().map(|declaration| read(declaration).unwrap_or_default()).collect()
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
