//! The command line: arguments in, one call to the library, text out.

mod args;
mod commands;
mod console;
mod help;
mod keys;
mod output;
mod running;
pub mod tables;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::FromArgMatches;
use hustings_registry::Registry;
use hustings_store::Error;

pub use self::args::duration;
pub use self::console::Console;

/// Runs this process's command line, with the rules and protocols of the registry.
pub fn main(registry: Registry) -> ExitCode {
    let program = std::env::current_exe().map_or("hustings".into(), |path| path.display().to_string());
    ExitCode::from(execute(std::env::args_os(), &[program], registry))
}

/// Runs a command line, and returns its exit status. `program` is the command that starts this program on a cluster.
pub fn execute(
    words: impl IntoIterator<Item = impl Into<OsString> + Clone>,
    program: &[String],
    registry: Registry,
) -> u8 {
    let matches = args::command(&registry).try_get_matches_from(words);
    let cli = match matches.and_then(|matches| args::Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        // This is also how help and the version are printed.
        Err(error) => return error.print().map_or(1, |()| error.exit_code() as u8),
    };
    let outcome = output::Output::of(&cli)
        .map_err(Error::from)
        .and_then(|output| commands::execute(cli.command, &running::Context { output, program, registry }));
    outcome.unwrap_or_else(|error| {
        console::say(&format!("error: {error}"));
        match error {
            Error::Invalid(_) => 2,
            Error::Failed(_) => 1,
        }
    })
}
