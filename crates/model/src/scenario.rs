use std::fmt::{self, Write};
use std::ops::Deref;

use xxhash_rust::xxh3::xxh3_64;

use crate::number::grouped;
use crate::rule::RuleKind;
use crate::{Invalid, Key, Links, Metric, Outage, Protocol, Value, Values, limits, require};

/// A hash of a scenario's meaning, written as 16 hexadecimal digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScenarioId(pub u64);

impl fmt::Display for ScenarioId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// One point of a study's grid, known to make sense.
#[derive(Debug, Clone)]
pub struct Scenario {
    values: Values,
    id: ScenarioId,
}

impl Deref for Scenario {
    type Target = Values;

    fn deref(&self) -> &Values {
        &self.values
    }
}

impl Scenario {
    pub fn new(values: Values) -> Result<Self, Invalid> {
        let scenario = Self { id: identify(&values), values };
        scenario.check()?;
        Ok(scenario)
    }

    fn check(&self) -> Result<(), Invalid> {
        let nodes = self.count(Key::Nodes);
        let rounds = self.count(Key::Rounds);
        require!(
            rounds <= limits::ROUNDS,
            "rounds_per_node: {} rounds is past the limit of {}",
            grouped(rounds),
            grouped(limits::ROUNDS)
        );
        for key in [Key::Pool, Key::Crashed, Key::Byzantine] {
            let count = self.count(key);
            require!(
                count <= nodes,
                "{key}: {count} is more than the {nodes} nodes; give at most {nodes}, or a share such as 20%"
            );
        }
        let (crashed, byzantine) = (self.count(Key::Crashed), self.count(Key::Byzantine));
        require!(
            crashed + byzantine <= nodes,
            "crashed and byzantine: {crashed} and {byzantine} are more than the {nodes} nodes; lower one"
        );
        let named = self.named_nodes(Key::Crashed)?;
        if let Some(both) = self.named_nodes(Key::Byzantine)?.into_iter().find(|node| named.contains(node)) {
            return Err(crate::invalid!("crashed and byzantine both name `{}`; give it one role", self.names()[both]));
        }
        for (distribution, samples) in [(Key::Distribution, Key::Samples), (Key::LinkDistribution, Key::LinkSamples)] {
            require!(
                !self.is(distribution, "empirical") || self.file(samples).is_some(),
                "{distribution}: empirical needs a file of delays; give {samples}"
            );
        }
        match self.protocol() {
            Some(protocol) => self.check_protocol(protocol)?,
            None => {
                require!(
                    self.rule().kind != RuleKind::Native,
                    "selection: native is a protocol's own rule; give a protocol, or choose another selection"
                );
                for attack in ["silent", "equivocate"] {
                    require!(
                        !self.is(Key::Attack, attack),
                        "attack: {attack} is an attack on proposals; give a protocol, or choose rush or bloc"
                    );
                }
            }
        }
        if let Some(outage) = Outage::of(self) {
            require!(
                outage.fail <= 1.0 + 1e-12,
                "outage: nodes cannot be down {} of the time in spells this short; raise outage_rounds to at least {:.4}",
                self.get(Key::Outage),
                outage.share / (1.0 - outage.share)
            );
        }
        Ok(())
    }

    fn check_protocol(&self, protocol: Protocol) -> Result<(), Invalid> {
        let nodes = self.count(Key::Nodes);
        require!(
            nodes <= limits::PROTOCOL_NODES,
            "nodes: {} is past the limit of {} under a protocol",
            grouped(nodes),
            grouped(limits::PROTOCOL_NODES)
        );
        require!(
            protocol != Protocol::Raft || self.count(Key::Byzantine) == 0,
            "byzantine: raft tolerates crashes only, and takes every message at its word; use crashed, or another protocol"
        );
        require!(
            protocol != Protocol::Clique || !self.is(Key::Attack, "equivocate"),
            "attack: clique has no votes to split, so equivocate has no meaning; choose silent"
        );
        require!(
            self.file(Key::RttMatrix).and(self.file(Key::DelayMatrix)).is_none(),
            "rtt_matrix and delay_matrix both set the links; give one"
        );
        Links::of(self).map(drop)
    }

    pub fn id(&self) -> ScenarioId {
        self.id
    }

    pub fn nodes(&self) -> usize {
        self.count(Key::Nodes) as usize
    }

    /// The nodes that are not crashed.
    pub fn live_nodes(&self) -> u64 {
        self.count(Key::Nodes) - self.count(Key::Crashed)
    }

    pub fn has_equal_stakes(&self) -> bool {
        self.roster().is_none_or(|roster| roster.stakes.iter().all(|stake| *stake == roster.stakes[0]))
    }

    /// Whether `spread` or a roster gives nodes timeouts of their own.
    pub fn has_unlike_nodes(&self) -> bool {
        let differ = |column: &[f64]| column.iter().any(|value| *value != column[0]);
        let in_roster = self.roster().is_some_and(|roster| differ(&roster.mean_ms) || differ(&roster.sigma_ratio));
        in_roster || (self.real(Key::Spread) > 1.0 && self.nodes() > 1)
    }

    pub fn rounds(&self) -> u32 {
        self.count(Key::Rounds) as u32
    }

    /// Candidates in a ballot: 1 under a rule that has no pool.
    pub fn pool_size(&self) -> usize {
        self.count(Key::Pool).max(1) as usize
    }

    /// What a stalled round counts as: 1 under a rule that holds a single ballot.
    pub fn max_ballots(&self) -> u32 {
        self.count(Key::MaxBallots).max(1) as u32
    }

    /// The part of `total` votes or stake that a winner needs: 0 under a rule without a quorum.
    pub fn quorum_of(&self, total: u64) -> u64 {
        match self.get(Key::Quorum) {
            Value::Ratio(quorum) => {
                (u128::from(total) * u128::from(*quorum.numer())).div_ceil(u128::from(*quorum.denom())) as u64
            }
            _ => 0,
        }
    }

    pub fn rushes(&self) -> bool {
        self.is(Key::Attack, "rush")
    }

    pub fn votes_as_bloc(&self) -> bool {
        self.is(Key::Attack, "bloc") && self.rule_uses(Key::Pool)
    }

    /// Whether loss, outages or a partition can keep a message from a live node.
    pub fn drops_messages(&self) -> bool {
        [Key::Loss, Key::Outage, Key::PartitionMs].iter().any(|key| self.real(*key) > 0.0)
    }

    /// Whether timeouts or scores carry over from round to round.
    pub fn remembers_timeouts(&self) -> bool {
        self.real(Key::Correlation) != 0.0 || self.real(Key::Smoothing) != 0.0
    }

    /// Whether every round is a fresh copy of the first.
    pub fn rounds_are_independent(&self) -> bool {
        let kind = self.rule().kind;
        (kind.ranks_timeouts() || kind == RuleKind::Lottery)
            && !self.remembers_timeouts()
            && self.protocol().is_none()
            && self.count(Key::Cooldown) == 0
            && self.real(Key::Outage) == 0.0
    }

    pub fn metrics(&self) -> &'static [Metric] {
        if self.protocol().is_some() { Metric::ALL } else { &Metric::ALL[..Metric::CommitMs as usize] }
    }

    /// The given keys as `nodes=10 pool=20%`, without those that do not apply.
    pub fn describe(&self, keys: &[Key]) -> String {
        let set = keys.iter().filter(|key| !self.get(**key).is_null());
        set.map(|key| format!("{key}={}", self.get(*key))).collect::<Vec<_>>().join(" ")
    }
}

/// Keys at their defaults are left out, so an id outlives the addition of a key.
fn identify(values: &Values) -> ScenarioId {
    let mut words = Vec::new();
    for key in Key::of_scenarios().filter(|key| *key != Key::RoundsPerNode) {
        let meaning = values.meaning(key);
        if !meaning.is_null() && meaning != *key.default_value() {
            let mut word = format!("{key}=");
            let _ = match &meaning {
                Value::File(input) => write!(word, "{:016x}", input.digest),
                Value::Text(_) => write!(word, "{:?}", values.named_nodes(key).unwrap_or_default()),
                Value::Real(real) => write!(word, "{:016x}", real.to_bits()),
                other => write!(word, "{other}"),
            };
            words.push(word);
        }
    }
    words.sort();
    ScenarioId(xxh3_64(words.join(" ").as_bytes()))
}
