//! A genesis as GoQuorum reads it, or Geth if it is for Clique. docs/files.md names the version.
//!
//! To GoQuorum, a period or a timeout of 0 means that it is not set.

use hustings_model::Client;
use hustings_text::{Invalid, require};
use serde_json::Value;

use super::section::Section;
use super::{Genesis, NEVER_MS, Sourced, Validators, no_protocol};

/// The block period and the request timeout of a file that sets neither.
pub const DEFAULTS_MS: [f64; 2] = [5000.0, 10_000.0];

/// The chain, and the sections from which it was read.
pub fn read<'a>(
    root: &Value,
    config: &Section<'a>,
    client: Sourced<Client>,
) -> Result<(Genesis, Vec<Section<'a>>), Invalid> {
    if let Some(section) = config.inner("clique")? {
        return Ok((clique(root, &section, client)?, vec![section]));
    }
    // The first of these that the file has is the one that counts.
    let mut found = None;
    for name in ["istanbul", "ibft", "qbft"] {
        if let Some(section) = config.inner(name)? {
            found = Some((name, section));
            break;
        }
    }
    let transitions = config.transitions("transitions")?;
    let default = |ms| Sourced::new(ms, "GoQuorum's default");
    let mut chain = Chain {
        genesis: Genesis::new(client, Sourced::new("", ""), default(DEFAULTS_MS[0])),
        has_contract: false,
        is_in_contract_mode: false,
        listed: None,
    };
    chain.genesis.view_timeout_ms = Some(default(DEFAULTS_MS[1]));
    if let Some((name, section)) = &found {
        chain.begin(name, section)?;
    }
    for (place, transition) in transitions.iter().enumerate() {
        chain.pass(transition)?;
        // GoQuorum looks for a list of validators in the first transition only.
        if place == 0 {
            chain.listed = transition.validators()?.or(chain.listed);
        }
    }

    let Chain { mut genesis, has_contract, is_in_contract_mode, listed } = chain;
    if genesis.protocol.value.is_empty() {
        return Err(no_protocol());
    }
    // Its IBFT 1.0 has neither a cap nor an empty-block period.
    let is_qbft = genesis.protocol.value == "qbft";
    genesis.max_timeout_ms.take_if(|cap| cap.value == 0.0 || !is_qbft);
    genesis.empty_block_period_ms.take_if(|period| period.value <= genesis.block_period_ms.value || !is_qbft);
    if has_contract && is_in_contract_mode {
        genesis.seat(Validators::InContract, root)?;
    } else {
        genesis.seat(listed.map_or(Validators::InExtraData, Validators::Listed), root)?;
    }
    Ok((genesis, found.map(|(_, section)| section).into_iter().chain(transitions).collect()))
}

fn clique(root: &Value, section: &Section, client: Sourced<Client>) -> Result<Genesis, Invalid> {
    let period = section.seconds("period")?.unwrap_or(Sourced::new(0.0, "Geth's default"));
    let mut genesis = Genesis::new(client, Sourced::new("clique", "from config.clique"), period);
    // With no period, it makes a block only for a transaction.
    if genesis.block_period_ms.value == 0.0 {
        genesis.empty_block_period_ms = Some(Sourced::new(NEVER_MS, "since the period is 0"));
    }
    genesis.seat(Validators::InExtraData, root)?;
    Ok(genesis)
}

/// The settings so far.
struct Chain {
    genesis: Genesis,
    has_contract: bool,
    is_in_contract_mode: bool,
    listed: Option<Sourced<Vec<String>>>,
}

impl Chain {
    /// Takes the section with which the chain began.
    fn begin(&mut self, name: &str, section: &Section) -> Result<(), Invalid> {
        let genesis = &mut self.genesis;
        genesis.protocol =
            Sourced::new(if name == "qbft" { "qbft" } else { "ibft1" }, format!("from {}", section.path));
        if let Some(policy) = section.whole("policy")? {
            require!(policy.value <= 1, "{}.policy must be 0 to take turns, or 1 to keep a proposer", section.path);
            genesis.sticky_because = (policy.value == 1).then_some(policy.source);
        }
        let has_two_thirds = section.whole("ceil2Nby3Block")?.is_some();
        if name == "istanbul" {
            // This section has no period and no timeout. Only a node's own flags can change them.
            if let Some(block) = section.whole("testQBFTBlock")? {
                genesis.protocol = Sourced::new("qbft", block.source);
            }
            genesis.small_quorum_because = (!has_two_thirds).then(|| "config.istanbul has no ceil2Nby3Block".into());
            return Ok(());
        }
        self.take_times(section)?;
        if name == "qbft" {
            self.take_what_only_qbft_has(section)?;
            self.listed = section.validators()?;
        }
        Ok(())
    }

    fn pass(&mut self, transition: &Section) -> Result<(), Invalid> {
        let genesis = &mut self.genesis;
        match transition.word("algorithm")? {
            Some(algorithm) if algorithm.value == "qbft" => genesis.protocol = Sourced::new("qbft", algorithm.source),
            // No transition leads back from QBFT.
            Some(algorithm) if algorithm.value == "ibft" && genesis.protocol.value.is_empty() => {
                genesis.protocol = Sourced::new("ibft1", algorithm.source);
            }
            _ => {}
        }
        if transition.flag("2FPlus1Enabled")?.is_some_and(|flag| flag.value) {
            genesis.small_quorum_because = Some(format!("{} has 2FPlus1Enabled", transition.path));
        } else if transition.flag("2FPlus1Enabled")?.is_some() {
            genesis.small_quorum_because.take_if(|reason| reason.ends_with("2FPlus1Enabled"));
        }
        self.take_times(transition)?;
        self.take_what_only_qbft_has(transition)
    }

    fn take_times(&mut self, section: &Section) -> Result<(), Invalid> {
        let genesis = &mut self.genesis;
        if let Some(period) = section.seconds("blockperiodseconds")?.filter(|period| period.value > 0.0) {
            genesis.block_period_ms = period;
        }
        if let Some(timeout) = section.seconds("requesttimeoutseconds")?.filter(|timeout| timeout.value > 0.0) {
            genesis.view_timeout_ms = Some(timeout);
        }
        if let Some(period) = section.seconds("emptyblockperiodseconds")? {
            genesis.empty_block_period_ms = Some(period);
        }
        self.has_contract |= section.has_contract()?;
        Ok(())
    }

    fn take_what_only_qbft_has(&mut self, section: &Section) -> Result<(), Invalid> {
        if let Some(cap) = section.seconds("maxRequestTimeoutSeconds")? {
            self.genesis.max_timeout_ms = Some(cap);
        }
        if let Some(mode) = section.word("validatorselectionmode")? {
            self.is_in_contract_mode = mode.value == "contract";
        }
        Ok(())
    }
}
