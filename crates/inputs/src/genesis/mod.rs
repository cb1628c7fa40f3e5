//! A chain as its genesis says that it runs today: with every transition passed, and its own client's defaults.

mod addresses;
mod besu;
mod format_1;
mod goquorum;
mod section;

use hustings_model::Client;
use hustings_text::{Invalid, invalid, require};
use serde_json::Value;

pub use self::addresses::{is_address, turn_key};
use self::section::Section;
use crate::input::Context;
use crate::json::{at, json, member, plain};

/// The longest empty-block period that a key can hold stands for one without end.
const NEVER_MS: f64 = 1e9;

/// A value, and where it came from.
#[derive(Debug, Clone, PartialEq)]
pub struct Sourced<T> {
    /// The value.
    pub value: T,
    /// A place in the file, or whose default it is.
    pub source: String,
}

impl<T> Sourced<T> {
    fn new(value: T, source: impl ToString) -> Self {
        Self { value, source: source.to_string() }
    }
}

/// What a Besu or GoQuorum genesis says of consensus.
#[derive(Debug, Clone, PartialEq)]
pub struct Genesis {
    /// The program that reads such a file.
    pub client: Sourced<Client>,
    /// The protocol's name.
    pub protocol: Sourced<&'static str>,
    /// Addresses in the order of their turns. Empty if the file does not list them.
    pub validators: Vec<String>,
    /// How many validators there are. Nothing if the file cannot say, as when a contract holds them.
    pub nodes: Option<Sourced<usize>>,
    /// The least time between blocks.
    pub block_period_ms: Sourced<f64>,
    /// Whether that runs from a node's own commit, and not from the block's timestamp.
    pub period_runs_from_commit: bool,
    /// The first view's timer, if the protocol has one.
    pub view_timeout_ms: Option<Sourced<f64>>,
    /// The cap on later ones.
    pub max_timeout_ms: Option<Sourced<f64>>,
    /// The least time between blocks while no transaction is waiting.
    pub empty_block_period_ms: Option<Sourced<f64>>,
    /// What keeps a proposer in place until it fails, if anything does.
    pub sticky_because: Option<String>,
    /// What makes the quorum 2f + 1, and not two thirds, if anything does.
    pub small_quorum_because: Option<String>,
}

impl Genesis {
    fn new(client: Sourced<Client>, protocol: Sourced<&'static str>, block_period_ms: Sourced<f64>) -> Self {
        Self {
            client,
            protocol,
            validators: Vec::new(),
            nodes: None,
            block_period_ms,
            period_runs_from_commit: false,
            view_timeout_ms: None,
            max_timeout_ms: None,
            empty_block_period_ms: None,
            sticky_because: None,
            small_quorum_because: None,
        }
    }

    /// Whether its validators are those of the first block, and not those of some transition.
    pub fn lists_founders(&self) -> bool {
        self.nodes.as_ref().is_some_and(|nodes| !nodes.source.contains("transitions"))
    }

    /// The block period and the first timeout in ms, if this client runs the chain. Under QBFT their defaults differ.
    pub fn times_under(&self, client: Client) -> (f64, Option<f64>) {
        let [period_ms, timeout_ms] = if client == Client::Besu { besu::DEFAULTS_MS } else { goquorum::DEFAULTS_MS };
        let under_client = |time: &Sourced<f64>, default_ms| {
            if self.protocol.value == "qbft" && time.source.ends_with("default") { default_ms } else { time.value }
        };
        (
            under_client(&self.block_period_ms, period_ms),
            self.view_timeout_ms.as_ref().map(|time| under_client(time, timeout_ms)),
        )
    }

    /// Takes the validators from where the last word on them says.
    fn seat(&mut self, validators: Validators, root: &Value) -> Result<(), Invalid> {
        let protocol = self.protocol.value;
        let listed = match validators {
            Validators::InContract => return Ok(()),
            Validators::Listed(list) => Sourced::new(addresses::in_order(list.value, protocol), list.source),
            // The input of Besu's generator has no `extraData` yet.
            Validators::InExtraData if member(root, "extraData").is_none() => return Ok(()),
            Validators::InExtraData => Sourced::new(addresses::in_extra_data(root, protocol)?, "from extraData"),
        };
        self.nodes = (!listed.value.is_empty()).then(|| Sourced::new(listed.value.len(), listed.source));
        self.validators = listed.value;
        Ok(())
    }
}

/// Where a chain's validators are.
enum Validators {
    InExtraData,
    Listed(Sourced<Vec<String>>),
    InContract,
}

/// The settings, and a note for the user on what was left.
pub fn read(text: &str, context: Context) -> Result<(Genesis, String), Invalid> {
    let file = json(text)?;
    let root = member(&file, "genesis").unwrap_or(&file);
    let config = member(root, "config").ok_or_else(|| {
        invalid!("it has no `config`; give a Besu or GoQuorum genesis (one from CometBFT goes under `roster`)")
    })?;
    if context.is_of_format_1 {
        return Ok((format_1::read(root, config)?, "read as the first release read it".into()));
    }
    require!(
        member(config, "terminalTotalDifficulty").is_none(),
        "config.terminalTotalDifficulty moves the chain to proof of stake, which is not modelled; to model the time before, \
         take it out of a copy"
    );
    let config = Section::new("config", config)?;
    let client = client_of(config.settings);
    let client_name = if client.value == Client::Besu { "Besu" } else { "GoQuorum or Geth" };
    let (mut genesis, sections) = if client.value == Client::Besu {
        besu::read(root, &config, client)?
    } else {
        goquorum::read(root, &config, client)?
    };
    if let Some(nodes) = generated_nodes(&file)? {
        genesis.nodes = Some(nodes);
        genesis.validators.clear();
    }

    let mut note = format!("a genesis for {client_name}");
    let mut unused: Vec<_> = sections.iter().flat_map(Section::unused).collect();
    let is_consensus =
        |place: &String| SECTIONS.iter().any(|name| place.eq_ignore_ascii_case(&format!("config.{name}")));
    unused.extend(config.unused().into_iter().filter(is_consensus));
    if !unused.is_empty() {
        note += &format!("; not used: {}", unused.join(", "));
    }
    Ok((genesis, note))
}

/// The sections of `config` that choose a protocol.
const SECTIONS: [&str; 5] = ["qbft", "ibft2", "ibft", "istanbul", "clique"];

fn no_protocol() -> Invalid {
    invalid!("`config` has no qbft, ibft2, ibft, istanbul or clique section; give the genesis of such a chain")
}

/// By the first thing in the file that only one of the clients reads.
fn client_of(config: &Value) -> Sourced<Client> {
    let has = |path: &str| at(config, path).is_some_and(|value| plain(value) != "false");
    let because = |client, path: &str| Sourced::new(client, format!("since the file has config.{path}"));
    let besu_only = ["ibft2", "qbft.startblock", "clique.blockperiodseconds", "transitions.qbft", "transitions.clique"];
    let goquorum_only = [
        "isQuorum",
        "istanbul",
        "clique.period",
        "qbft.policy",
        "qbft.ceil2Nby3Block",
        "qbft.validators",
        "qbft.maxRequestTimeoutSeconds",
    ];
    if let Some(path) = besu_only.into_iter().find(|path| has(path)) {
        because(Client::Besu, path)
    } else if let Some(path) = goquorum_only.into_iter().find(|path| has(path)) {
        because(Client::GoQuorum, path)
    } else if member(config, "transitions").is_some_and(Value::is_array) {
        because(Client::GoQuorum, "transitions as a list")
    } else if has("ibft") && !has("qbft") {
        because(Client::GoQuorum, "ibft alone")
    } else {
        Sourced::new(Client::Besu, "the default, since nothing in the file is GoQuorum's alone")
    }
}

/// The validators that `besu operator generate-blockchain-config` would make from this file.
fn generated_nodes(file: &Value) -> Result<Option<Sourced<usize>>, Invalid> {
    let Some(nodes) = member(file, "blockchain").and_then(|blockchain| member(blockchain, "nodes")) else {
        return Ok(None);
    };
    let nodes = Section::new("blockchain.nodes", nodes)?;
    let count = if nodes.flag("generate")?.is_some_and(|generate| generate.value) {
        nodes.whole("count")?.map(|count| Sourced::new(count.value as usize, count.source))
    } else {
        let keys = member(nodes.settings, "keys").and_then(Value::as_array);
        keys.map(|keys| Sourced::new(keys.len(), "from blockchain.nodes.keys"))
    };
    Ok(count.filter(|count| count.value > 0))
}
