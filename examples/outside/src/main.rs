mod second_fastest;

use std::process::ExitCode;

use hustings::{Invalid, Registry};

fn main() -> Result<ExitCode, Invalid> {
    let registry = Registry::default().with_rule(&second_fastest::RULE)?;
    Ok(hustings::cli::main(registry))
}
