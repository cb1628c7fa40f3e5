mod second_fastest;
mod simplex;

use std::process::ExitCode;

use hustings::{Invalid, Registry};

fn main() -> Result<ExitCode, Invalid> {
    let registry = Registry::default().with_rule(&second_fastest::RULE)?.with_protocol(&simplex::PROTOCOL)?;
    Ok(hustings::cli::main(registry))
}
