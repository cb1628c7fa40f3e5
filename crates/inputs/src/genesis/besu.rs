//! A genesis as Besu reads it. docs/files.md names the version.

use hustings_model::Client;
use hustings_text::Invalid;
use serde_json::Value;

use super::section::Section;
use super::{Genesis, NEVER_MS, Sourced, Validators, no_protocol};

/// The block period and the request timeout of a file that sets neither, except under Clique.
pub const DEFAULTS_MS: [f64; 2] = [1000.0, 1000.0];

/// The chain, and the sections from which it was read.
pub fn read<'a>(
    root: &Value,
    config: &Section<'a>,
    client: Sourced<Client>,
) -> Result<(Genesis, Vec<Section<'a>>), Invalid> {
    // A chain that has migrated keeps its old section beside `qbft`.
    let mut found = None;
    for name in ["qbft", "ibft2", "clique"] {
        if let Some(section) = config.inner(name)? {
            found = Some((name, section));
            break;
        }
    }
    let (protocol, first) = found.ok_or_else(no_protocol)?;
    let default = |ms| Sourced::new(ms, "Besu's default");
    let period_ms = default(if protocol == "clique" { 15_000.0 } else { DEFAULTS_MS[0] });
    let mut genesis = Genesis::new(client, Sourced::new(protocol, format!("from {}", first.path)), period_ms);
    let mut validators = Validators::InExtraData;
    if protocol != "clique" {
        // No transition can change it.
        genesis.view_timeout_ms =
            Some(first.positive_seconds("requesttimeoutseconds")?.unwrap_or(default(DEFAULTS_MS[1])));
    }
    if protocol == "qbft" && first.has_contract()? {
        validators = Validators::InContract;
    }

    let mut sections = vec![first];
    if let Some(transitions) = config.inner("transitions")? {
        sections.extend(transitions.transitions(protocol)?);
    }
    let mut period_in_ms = None;
    for (place, section) in sections.iter().enumerate() {
        if let Some(period) = section.positive_seconds("blockperiodseconds")? {
            genesis.block_period_ms = period;
        }
        if protocol == "clique" {
            if let Some(creates) = section.flag("createemptyblocks")? {
                genesis.empty_block_period_ms = (!creates.value).then(|| Sourced::new(NEVER_MS, creates.source));
            }
            continue;
        }
        period_in_ms = section.milliseconds("xblockperiodmilliseconds")?.or(period_in_ms);
        if protocol == "qbft" {
            // Besu spelt it with an x while it was experimental.
            let empty = section.seconds("emptyblockperiodseconds")?.or(section.seconds("xemptyblockperiodseconds")?);
            genesis.empty_block_period_ms = empty.or(genesis.empty_block_period_ms);
        }
        if place > 0 {
            validators = after_transition(section, validators)?;
        }
    }
    genesis.empty_block_period_ms.take_if(|period| period.value == 0.0);
    if let Some(period) = period_in_ms.filter(|period| period.value > 0.0) {
        genesis.block_period_ms = period;
        genesis.period_runs_from_commit = true;
    }
    genesis.seat(validators, root)?;
    Ok((genesis, sections))
}

fn after_transition(transition: &Section, before: Validators) -> Result<Validators, Invalid> {
    let mode = transition.word("validatorselectionmode")?.map(|mode| mode.value);
    let names_contract = transition.has_contract()? && mode.as_deref() == Some("contract");
    let stays_in_contract = mode.is_none() && matches!(before, Validators::InContract);
    if names_contract || stays_in_contract {
        return Ok(Validators::InContract);
    }
    Ok(transition.validators()?.map_or(before, Validators::Listed))
}
