//! The `hustings` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    hustings::cli::main(hustings::Registry::default())
}
