//! A scenario that is being put together, key by key.

use std::sync::Arc;

use hustings_formula::Formula;
use hustings_inputs::{Genesis, Input, Roster};
use hustings_model::{
    Attack, Basis, Client, Consensus, Costs, Distribution, LinkMeans, Links, Members, PerNode, ProtocolInfo, Role,
    Samples, Scenario, Timeouts, limits,
};
use hustings_text::number::grouped;
use hustings_text::{Invalid, require, spelling};

use crate::value::Value;
use crate::{checks, claim_wait, regions, schedule, score};

/// The values of `attack`.
pub const ATTACKS: &[&str] = &[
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

/// A file of times between regions, and what they are multiplied by to give one-way delays.
#[derive(Clone)]
pub struct MatrixFile {
    input: Arc<Input>,
    scale: f64,
}

/// The scenario so far, and the values that find their place in it only when it is finished.
#[derive(Clone, Default)]
pub struct Builder {
    pub scenario: Scenario,
    pub rounds_per_node: Option<u64>,
    pub rounds: u64,
    /// Each is a count or some names.
    pub crashed: Value,
    pub byzantine: Value,
    pub outage: f64,
    pub elects_by_messages: bool,
    /// A score can use them without a protocol.
    pub links: Links,
    pub matrices: Vec<MatrixFile>,
    pub formula: Option<Arc<Formula>>,
    /// The parameters that it uses, and the names of all that were given.
    pub parameters: Vec<(&'static str, f64)>,
    pub parameter_names: Vec<&'static str>,
    schedule: Option<Arc<Input>>,
    genesis: Option<Arc<Input>>,
    roster: Option<Arc<Input>>,
}

fn input(value: &Value) -> Option<&Arc<Input>> {
    if let Value::File(input) = value { Some(input) } else { None }
}

/// What the keys so far say.
impl Builder {
    pub fn genesis(&self) -> Option<&Genesis> {
        self.genesis.as_ref()?.genesis()
    }

    pub fn roster(&self) -> Option<&Roster> {
        self.roster.as_ref()?.roster()
    }

    pub fn validators_in_genesis(&self) -> Option<u64> {
        Some(self.genesis()?.nodes.as_ref()?.value as u64)
    }

    /// The nodes that have this role, if the roster gives roles.
    fn with_role_in_roster(&self, role: Role) -> Option<impl Iterator<Item = usize>> {
        let roles = &self.roster()?.roles;
        (!roles.is_empty()).then(|| (0..roles.len()).filter(move |node| roles[*node] == role))
    }

    pub fn count_in_roster(&self, role: Role) -> Option<Value> {
        Some(Value::Count(self.with_role_in_roster(role)?.count() as u64))
    }

    pub fn nodes(&self) -> u64 {
        self.scenario.nodes() as u64
    }

    pub fn protocol(&self) -> Option<&'static ProtocolInfo> {
        Some(self.scenario.consensus.as_ref()?.protocol)
    }

    pub fn client(&self) -> Client {
        self.scenario.consensus.as_ref().map_or(Client::default(), |consensus| consensus.client)
    }

    pub fn protocol_uses(&self, key: &str) -> bool {
        self.protocol().is_some_and(|protocol| protocol.keys.contains(&key))
    }

    pub fn protocol_waits_after_commit(&self) -> bool {
        self.protocol().is_some_and(|protocol| protocol.waits_after_commit)
    }

    pub fn may_count_period_from_commit(&self) -> bool {
        let is_besu = |consensus: &Consensus| consensus.client == Client::Besu && consensus.block_period_ms > 0.0;
        self.protocol_uses("block_period_from") && self.scenario.consensus.as_ref().is_some_and(is_besu)
    }

    pub fn has_views(&self) -> bool {
        self.protocol().is_some_and(ProtocolInfo::has_views)
    }

    pub fn basis(&self) -> Basis {
        self.scenario.election.rule.basis
    }

    pub fn rule_uses(&self, key: &str) -> bool {
        self.scenario.election.rule.uses(key)
    }

    /// Under a protocol, a picked node that is down costs a view and not a ballot.
    pub fn repeats_ballots(&self) -> bool {
        self.rule_uses("max_ballots") && (self.protocol().is_none() || self.scenario.election.has_votes())
    }

    pub fn distribution(&self) -> Option<Distribution> {
        Some(self.scenario.timeouts.as_ref()?.distribution)
    }

    pub fn link_distribution(&self) -> Option<Distribution> {
        self.protocol().map(|_| self.links.distribution)
    }

    pub fn score_uses(&self, name: &str) -> bool {
        self.formula.as_ref().is_some_and(|formula| formula.uses(name))
    }

    /// Whether the mean delays between nodes matter.
    pub fn has_links(&self) -> bool {
        self.protocol().is_some() || self.score_uses("quorum_ms")
    }

    pub fn has_faults_to_place(&self) -> bool {
        let is_counted = |members: &Value| matches!(members, Value::Count(1..));
        self.roster().is_none_or(|roster| roster.roles.is_empty())
            && (is_counted(&self.crashed) || is_counted(&self.byzantine))
    }

    pub fn has_costs(&self, test: fn(&Costs) -> bool) -> bool {
        self.scenario.consensus.as_ref().is_some_and(|consensus| test(&consensus.costs))
    }

    /// Whether this cost has a use, and the roster does not give it.
    pub fn needs_cost(&self, key: &str) -> bool {
        self.protocol().is_some_and(ProtocolInfo::makes_blocks) && self.cost_in_roster(key).is_none()
    }

    fn cost_in_roster(&self, key: &str) -> Option<&[f64]> {
        Some(self.roster()?.costs.get(key)?)
    }

    pub fn loses_messages(&self) -> bool {
        self.schedule.is_some() || self.scenario.consensus.as_ref().is_some_and(|consensus| consensus.disruptions.any())
    }

    /// Nothing if the links make no sense, which [`finish`](Self::finish) reports.
    pub fn usual_claim_wait(&self) -> Option<Value> {
        let consensus = self.scenario.consensus.as_ref()?;
        let lacks_samples = self.links.distribution == Distribution::Empirical && self.links.samples.is_none();
        if lacks_samples {
            return None;
        }
        let mut links = self.links.clone();
        links.means = self.means_from_matrix().ok()?.unwrap_or(links.means);
        Some(Value::Real(claim_wait::default_ms(&self.scenario, consensus, &links)))
    }

    pub fn needs_a_mean(&self) -> bool {
        self.distribution().is_some() && self.roster().is_none_or(|roster| roster.mean_ms.is_empty())
    }

    pub fn needs_a_sigma(&self) -> bool {
        let has_sigma = self.distribution().is_some_and(Distribution::has_sigma);
        has_sigma && self.roster().is_none_or(|roster| roster.sigma_ratio.is_empty())
    }
}

/// Where values go.
impl Builder {
    pub fn consensus(&mut self) -> &mut Consensus {
        self.scenario.consensus.get_or_insert_default()
    }

    pub fn costs(&mut self) -> &mut Costs {
        &mut self.consensus().costs
    }

    pub fn timeouts(&mut self) -> &mut Timeouts {
        self.scenario.timeouts.get_or_insert_default()
    }

    pub fn samples(value: &Value) -> Option<Arc<Samples>> {
        input(value)?.samples().cloned()
    }

    pub fn take_genesis(&mut self, value: &Value) {
        self.genesis = input(value).cloned();
        if let Some(genesis) = self.genesis() {
            self.scenario.validators.names = genesis.validators[..].into();
        }
    }

    pub fn take_roster(&mut self, value: &Value) {
        self.roster = input(value).cloned();
        if let Some(roster) = input(value).and_then(|input| input.roster()) {
            let validators = &mut self.scenario.validators;
            validators.names = roster.names[..].into();
            validators.stakes = PerNode::column(&roster.stakes).unwrap_or(PerNode::Same(1));
            validators.priorities = PerNode::column(&roster.priorities).unwrap_or_default();
        }
    }

    pub fn take_matrix(&mut self, value: &Value, scale: f64) {
        if let Some(input) = input(value) {
            self.matrices.push(MatrixFile { input: input.clone(), scale });
        }
    }

    pub fn take_schedule(&mut self, value: &Value) {
        self.schedule = input(value).cloned();
    }

    /// A genesis names the nodes only if they are as many as its validators.
    pub fn set_nodes(&mut self, count: u64) {
        let validators = &mut self.scenario.validators;
        validators.count = count as usize;
        if validators.names.len() != validators.count {
            validators.names = Arc::default();
        }
    }

    pub fn set_protocol(&mut self, value: &Value) {
        if let Value::Protocol(_, protocol) = value {
            self.consensus().protocol = protocol;
            if protocol.makes_blocks() {
                self.take_costs_from_roster();
            }
        }
    }

    fn take_costs_from_roster(&mut self) {
        let column = |key| self.cost_in_roster(key).and_then(PerNode::column);
        let costs = Costs {
            bandwidth_mbps: column("bandwidth_mbps"),
            sign_ms: column("sign_ms").unwrap_or_default(),
            verify_ms: column("verify_ms").unwrap_or_default(),
            execute_ms: column("execute_ms").unwrap_or_default(),
            processing_ms: column("processing_ms"),
            ..Costs::default()
        };
        let longest_ms = self.cost_in_roster("processing_ms").into_iter().flatten().copied().fold(0.0, f64::max);
        self.consensus().processing_ms = longest_ms;
        self.consensus().costs = costs;
    }

    pub fn set_rule(&mut self, value: &Value) {
        if let Value::Rule(_, rule) = value {
            self.scenario.election.rule = rule;
        }
    }

    pub fn set_score(&mut self, value: &Value) {
        if let Value::Formula(formula) = value {
            self.formula = Some(formula.clone());
        }
    }

    pub fn set_quorum(&mut self, value: &Value) {
        if let Value::Ratio(share) = value {
            self.scenario.election.quorum = Some(*share);
        }
    }

    pub fn draw_timeouts(&mut self, distribution: Distribution) {
        let column = |of: fn(&Roster) -> &[f64]| self.roster().and_then(|roster| PerNode::column(of(roster)));
        self.scenario.timeouts = Some(Timeouts {
            distribution,
            mean_ms: column(|roster| &roster.mean_ms).unwrap_or_default(),
            sigma_ratio: column(|roster| &roster.sigma_ratio).unwrap_or_default(),
            ..Timeouts::default()
        });
    }

    pub fn set_attack(&mut self, value: &Value) {
        let has = |name: &str| ATTACKS[value.place()].split('+').any(|part| part == name);
        self.scenario.faults.attack =
            Attack { rush: has("rush"), bloc: has("bloc"), silent: has("silent"), equivocate: has("equivocate") };
    }
}

impl Builder {
    /// The scenario, once it is known to make sense.
    pub fn finish(mut self) -> Result<Scenario, Invalid> {
        require!(
            self.rounds <= limits::ROUNDS,
            "rounds_per_node: {} rounds is past the limit of {}",
            grouped(self.rounds),
            grouped(limits::ROUNDS)
        );
        self.scenario.rounds = self.rounds as u32;
        self.scenario.faults.crashed =
            self.members(&self.crashed, Role::Crashed).map_err(|error| error.at("crashed"))?;
        self.scenario.faults.byzantine =
            self.members(&self.byzantine, Role::Byzantine).map_err(|error| error.at("byzantine"))?;
        if let Some(means) = self.means_from_matrix()? {
            self.links.means = means;
        }
        if let Some(consensus) = &mut self.scenario.consensus {
            consensus.links = self.links.clone();
        }
        checks::check(&self.scenario)?;
        if let Some(genesis) = self.genesis() {
            checks::check_against(genesis, &self.scenario)?;
        }
        if let Some(formula) = &self.formula {
            self.scenario.election.score = Some(score::bind(formula, &self).map_err(|error| error.at("score"))?);
        }
        if let Some(input) = self.schedule.take() {
            self.consensus().disruptions.schedule = schedule::faults_of(&input, &self)?;
        }
        if let Some(consensus) = &mut self.scenario.consensus {
            consensus.max_views += consensus.capped_views_during_faults();
        }
        Ok(self.scenario)
    }

    fn means_from_matrix(&self) -> Result<Option<LinkMeans>, Invalid> {
        require!(self.matrices.len() <= 1, "rtt_matrix and delay_matrix both set the links; give one");
        let Some(MatrixFile { input, scale }) = self.matrices.first() else { return Ok(None) };
        let named = self.roster().map_or(&[][..], |roster| &roster.regions);
        let means = input.matrix().map(|matrix| regions::place(matrix, *scale, named, self.scenario.nodes()));
        means.transpose().map_err(|error| error.at(&input.file_name))
    }

    fn members(&self, value: &Value, role: Role) -> Result<Members, Invalid> {
        let named = match value {
            Value::Text(names) => Some(self.nodes_named(names)?.into()),
            _ => self.with_role_in_roster(role).map(Iterator::collect),
        };
        Ok(Members { count: value.count() as usize, named })
    }

    /// The node with this name or address.
    pub fn node_named(&self, name: &str) -> Result<usize, Invalid> {
        let names = self.scenario.validators.names.iter().zip(0..);
        let addresses = self.roster().map_or(&[][..], |roster| &roster.addresses);
        spelling::choose("node", name, names.chain(addresses.iter().zip(0..)))
    }

    /// The nodes whose names or addresses are joined with `+`, in order.
    fn nodes_named(&self, text: &str) -> Result<Vec<usize>, Invalid> {
        let names = &self.scenario.validators.names;
        require!(!names.is_empty(), "`{text}` is not a count or a share, and no roster or genesis names the nodes");
        let mut nodes = text.split('+').map(|name| self.node_named(name)).collect::<Result<Vec<usize>, _>>()?;
        nodes.sort_unstable();
        require!(nodes.windows(2).all(|pair| pair[0] != pair[1]), "`{text}` names a node twice; name each once");
        Ok(nodes)
    }
}
