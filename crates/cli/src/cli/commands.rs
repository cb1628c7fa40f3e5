//! What each command does.

use std::path::{Path, PathBuf};

use hustings_inputs::Log;
use hustings_registry::Draft;
use hustings_report::{Comparison, Format, Plot, Query};
use hustings_runner::Options;
use hustings_store::{Error, Results};
use hustings_study::built_in::BuiltIn;
use hustings_text::require;

use super::args::{self, Audit, Command, Compare, Show, Trace};
use super::console::{Console, say};
use super::output::{Output, write};
use super::running::{self, COMPLETE, Context};
use super::{help, tables};

/// Gives the exit status.
pub fn execute(command: Command, context: &Context) -> Result<u8, Error> {
    let output = &context.output;
    match command {
        Command::Run(run) => return running::run(&run, context),
        Command::Slurm(slurm) => return running::slurm(slurm, context),
        Command::Merge(merge) => return running::merge(&merge, context),
        Command::Studies { name: Some(name) } => write(BuiltIn::named(&name)?.text)?,
        Command::Studies { name: None } => output.print(tables::studies()?)?,
        Command::Show(arguments) => show(arguments, output)?,
        Command::Compare(arguments) => compare(arguments, output)?,
        Command::Plot(arguments) => plot(arguments, context)?,
        Command::Help { topic } => help::help(topic.as_deref(), context)?,
        Command::Report { dirs, out } => report(&dirs, out.as_deref())?,
        Command::Trace(arguments) => trace(arguments, context)?,
        Command::Status { dirs } => status(&dirs, output)?,
        Command::Audit(arguments) => audit(&arguments, context)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut args::command(&context.registry), "hustings", &mut script);
            write(&String::from_utf8_lossy(&script))?;
        }
    }
    Ok(COMPLETE)
}

fn show(show: Show, output: &Output) -> Result<(), Error> {
    let Show { dirs, filters, by, pivot, metric, table, sort, paper } = show;
    let results = Results::open_all(&dirs)?;
    let by =
        by.iter().map(|name| results.key_named(name).map_err(|error| error.at("--by"))).collect::<Result<_, _>>()?;
    let pivot = pivot.map(|name| results.key_named(&name).map_err(|error| error.at("--pivot"))).transpose()?;
    output.show(
        &results,
        &Query { filters: filters.filters, by, pivot, metrics: metric, table, sort, paper, lists_scenarios: false },
    )
}

fn plot(plot: args::Plot, context: &Context) -> Result<(), Error> {
    let args::Plot { dirs, x, y, color, facet, filters, kind, trial, rounds, out } = plot;
    let request = Plot { kind, x, y, color, facet, filters: filters.filters, trial, rounds };
    let figure = hustings_report::plot_with(&context.registry, &Results::open_all(&dirs)?, &request)?;
    figure.save(&out)?;
    say(&format!("{}. {}", figure.title(), figure.caption()));
    write(&format!("{}\n", out.display()))
}

fn compare(compare: Compare, output: &Output) -> Result<(), Error> {
    let Compare { dirs, by, metric, filters, weights, shares } = compare;
    let runs = dirs.iter().map(|dir| Results::open(dir)).collect::<Result<Vec<_>, _>>()?;
    let comparison = Comparison { by, metric, filters: filters.filters, weights, shares };
    output.print(hustings_report::compare(&runs.iter().collect::<Vec<_>>(), &comparison)?)
}

fn report(dirs: &[PathBuf], out: Option<&Path>) -> Result<(), Error> {
    require!(dirs.len() == 1 || out.is_some(), "give a folder for the report of these runs with --out");
    let results = Results::open_all(dirs)?;
    let page = match out {
        Some(out) => hustings_report::write_report_to(out, &results)?,
        None => hustings_report::write_report(&results)?,
    };
    write(&format!("{}\n", page.display()))?;
    if results.partial {
        say("the run is partial, and its report says so");
    }
    Ok(())
}

fn trace(trace: Trace, context: &Context) -> Result<(), Error> {
    let Trace { dir, scenario, trial, rounds } = trace;
    let trace = hustings_runner::trace_with(&context.registry, &dir, &scenario, trial, rounds.unwrap_or(0..=u32::MAX))?;
    context.output.print(tables::trace(&trace, trial))
}

fn status(dirs: &[PathBuf], output: &Output) -> Result<(), Error> {
    let status = hustings_runner::status(dirs)?;
    if output.format == Format::Json {
        write(&tables::status_json(&status))
    } else {
        output.print(tables::status(&status, output.format))
    }
}

fn audit(audit: &Audit, context: &Context) -> Result<(), Error> {
    let draft = audit.keys.over(Draft::default())?;
    let options = Options { threads: audit.threads, registry: context.registry.clone(), ..Options::default() };
    let audit = hustings_runner::audit(&Log::read(&audit.log)?, draft, &options, &mut Console::new(true))?;
    for (place, table) in tables::audit(&audit, context.output.format).into_iter().enumerate() {
        if place > 0 {
            write("\n")?;
        }
        context.output.print(table)?;
    }
    Ok(())
}
