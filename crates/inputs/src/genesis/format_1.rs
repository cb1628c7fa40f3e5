//! A genesis as runs of format 1 read it: with Besu's defaults, the founders, and no transitions.
//!
//! Such a run's trials are of that chain, so this is how its copy of the file must still be read.

use hustings_model::Client;
use hustings_text::Invalid;
use serde_json::Value;

use super::{Genesis, SECTIONS, Sourced, Validators, no_protocol};
use crate::json::{member, plain};

pub fn read(root: &Value, config: &Value) -> Result<Genesis, Invalid> {
    let (name, section) =
        SECTIONS.into_iter().find_map(|name| Some((name, member(config, name)?))).ok_or_else(no_protocol)?;
    let (protocol, usual_period, usual_timeout) = match name {
        "qbft" | "ibft2" => (name, 1.0, 1.0),
        "clique" => (name, 15.0, 0.0),
        _ => ("ibft1", 5.0, 10.0),
    };
    let number = |key| plain(member(section, key)?).parse::<f64>().ok();
    let period_ms = 1000.0 * number("blockperiodseconds").or(number("period")).unwrap_or(usual_period);
    let period_ms = number("xblockperiodmilliseconds").filter(|ms| *ms > 0.0).unwrap_or(period_ms);
    let timeout_ms = 1000.0 * number("requesttimeoutseconds").unwrap_or(usual_timeout);

    const SOURCE: &str = "as it was read then";
    let mut genesis = Genesis::new(
        Sourced::new(Client::Besu, SOURCE),
        Sourced::new(protocol, SOURCE),
        Sourced::new(period_ms, SOURCE),
    );
    genesis.view_timeout_ms = (timeout_ms > 0.0).then(|| Sourced::new(timeout_ms, SOURCE));
    genesis.seat(Validators::InExtraData, root)?;
    Ok(genesis)
}
