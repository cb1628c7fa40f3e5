//! Arguments in, one call to the library, text out.

mod args;
mod audit;
mod console;
mod tables;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::ops::ControlFlow;

use clap::{CommandFactory, Parser};
use hustings_model::invalid;
use hustings_model::number::counted;
use hustings_report::Printer;
use hustings_runner::slurm::{Batch, Request};
use hustings_store::threads;

pub use self::args::duration;
use self::args::{Cli, Command, Run};
pub use self::console::Console;
use self::console::say;
use crate::{Comparison, Draft, Ending, Error, Format, Log, Options, Outcome, Query, Results, SimdLevel, Table};

const STOPPED: u8 = 75;

/// Runs a command line and returns its exit status. `program` is the command that starts hustings again.
pub fn main(words: impl IntoIterator<Item = impl Into<OsString> + Clone>, program: &[String]) -> u8 {
    let outcome = match Cli::try_parse_from(words) {
        Ok(cli) => execute(cli.command, cli.format, program),
        Err(error) => error.print().map_or(Ok(1), |()| Ok(error.exit_code() as u8)),
    };
    outcome.unwrap_or_else(|error| {
        say(&format!("error: {error}"));
        if matches!(error, Error::Invalid(_)) { 2 } else { 1 }
    })
}

fn execute(command: Command, format: Format, program: &[String]) -> Result<u8, Error> {
    match command {
        Command::Run(run) => return self::run(&run, format),
        Command::Studies { name: Some(name) } => write(args::built_in_study(&name)?)?,
        Command::Studies { name: None } => print(&tables::studies()?, format)?,
        Command::Show { dir, filters, by, pivot, metric, table } => {
            let query = Query { filters: filters.filters, by, pivot, metrics: metric, table };
            show(&Results::open(&dir)?, &query, format)?;
        }
        Command::Compare { dirs, by, metric, filters, weights } => {
            let runs = dirs.iter().map(|dir| Results::open(dir)).collect::<Result<Vec<_>, _>>()?;
            print(
                &crate::compare(
                    &runs.iter().collect::<Vec<_>>(),
                    &Comparison { by, metric, filters: filters.filters, weights },
                )?,
                format,
            )?;
        }
        Command::Report { dir } => {
            let results = Results::open(&dir)?;
            write(&format!("{}\n", crate::write_report(&results)?.display()))?;
            if results.partial {
                say("the run is partial, and its report says so");
            }
        }
        Command::Trace { dir, scenario, trial, rounds } => print(
            &tables::trace(&crate::trace(&dir, &scenario, trial, rounds.unwrap_or(0..=u32::MAX))?, trial),
            format,
        )?,
        Command::Status { dirs } => {
            let status = crate::status(&dirs)?;
            if format == Format::Json {
                write(&tables::status_json(&status))?
            } else {
                print(&tables::status(&status, format), format)?
            }
        }
        Command::Merge { dirs, out, quiet } => {
            let out = out
                .or_else(|| (dirs.len() == 1).then(|| dirs[0].clone()))
                .ok_or_else(|| invalid!("give the folder for the whole with --out"))?;
            return conclude(
                crate::merge(&dirs, &out, &mut Console::new(quiet).catching_signals())?,
                "Run what is missing, then merge again",
                quiet,
                format,
            );
        }
        Command::Slurm { shards, wait, run, sbatch_args } => {
            return slurm(
                &run,
                Request { shards, program: program.to_vec(), simd: run.simd.clone(), sbatch_args },
                wait,
                format,
            );
        }
        Command::Audit { log, threads, keys } => {
            let (draft, options) = (keys.over(Draft::default())?, Options { threads, ..Options::default() });
            let audit = crate::audit(&Log::read(&log)?, draft, &options, &mut Console::new(true))?;
            for (place, table) in audit::tables(&audit, format).iter().enumerate() {
                write(if place > 0 { "\n" } else { "" })?;
                print(table, format)?;
            }
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "hustings", &mut script);
            write(&String::from_utf8_lossy(&script))?;
        }
    }
    Ok(0)
}

fn run(run: &Run, format: Format) -> Result<u8, Error> {
    let options = run.options(SimdLevel::named(&run.simd)?);
    if run.dry_run {
        let forecast = hustings_runner::forecast(run.draft()?.resolve()?, &options, &mut Console::new(true))?;
        return print(&tables::forecast(&forecast, &options, format), format).map(|()| 0);
    }
    let mut console = Console::new(run.quiet).catching_signals();
    let outcome = crate::run(run.draft()?.resolve()?, &options, &mut console);
    let (time, outcome) = (console.finish(), outcome?);
    if !run.quiet && outcome.trials > 0 {
        say(&format!("ran {} in {:.2} s", counted(outcome.trials, "trial"), time.as_secs_f64()));
    }
    if let Some(file) = run.touch_if_saved.as_ref().filter(|_| outcome.trials > 0) {
        hustings_store::write_atomically(file, &[])?;
    }
    let conclude = || conclude(outcome, "The same command goes on from there", run.quiet, format);
    threads::with_pool(options.threads, |pool| pool.install(conclude))
}

fn slurm(run: &Run, request: Request, wait: bool, format: Format) -> Result<u8, Error> {
    let (options, mut console) = (run.options(SimdLevel::default()), Console::new(run.quiet));
    let batch = Batch::new(run.draft()?.resolve()?, &options, request, &mut console)?;
    if run.dry_run {
        return write(&batch.describe()?).map(|()| 0);
    }
    let submitted = batch.submit(&mut console)?;
    if !wait {
        return write(&submitted.ids().iter().map(|job| format!("{job}\n")).collect::<String>()).map(|()| 0);
    }
    let mut console = console.catching_signals();
    let outcome = submitted.wait(&mut console);
    console.finish();
    conclude(outcome?, "Once its jobs have left the queue, submit it again to run the rest", run.quiet, format)
}

/// Prints how a run ended, and gives the exit status.
fn conclude(outcome: Outcome, advice: &str, quiet: bool, format: Format) -> Result<u8, Error> {
    let path = outcome.folder.path.clone();
    match outcome.ending {
        Ending::Stopped => {
            say(&format!("the run is partial, and its finished trials are saved in {}. {advice}", path.display()));
            return Ok(STOPPED);
        }
        Ending::ShardFinished if quiet => {}
        Ending::ShardFinished => say(&format!(
            "this shard is complete in {}. `hustings merge` writes the tables once all are",
            path.display()
        )),
        Ending::Finished => {
            let results = Results::of(outcome.folder)?;
            print(
                &if format.is_data() {
                    crate::show(&results, &Query::default(), format)?
                } else {
                    crate::summary(&results)
                },
                format,
            )?;
            if !quiet {
                let report = crate::write_report(&results)?;
                say(&format!("results: {}\nreport: {}", path.display(), report.display()));
            }
        }
    }
    Ok(0)
}

/// Prints the table as it is read, so that a long one needs little memory.
fn show(results: &Results, query: &Query, format: Format) -> Result<(), Error> {
    let mut printer = Printer::new(format);
    let mut notes = Vec::new();
    let mut written = Ok(true);
    hustings_report::show_in_parts(results, query, format, &mut |part| {
        written = write_while_read(&printer.part(&part));
        notes = part.notes;
        if matches!(written, Ok(true)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    written?;
    if format.is_data() {
        notes.iter().for_each(|note| say(note));
    }
    write(&printer.end())
}

/// A format for programs has no room for notes, so they go to standard error.
fn print(table: &Table, format: Format) -> Result<(), Error> {
    table.notes.iter().filter(|_| format.is_data()).for_each(|note| say(note));
    write(&table.render(format))
}

fn write(text: &str) -> Result<(), Error> {
    write_while_read(text).map(drop)
}

/// Says whether anyone is still reading. One such as `head` leaves once it has all that it wants.
fn write_while_read(text: &str) -> Result<bool, Error> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Error::Failed(format!("cannot write to standard output: {error}"))),
    }
}
