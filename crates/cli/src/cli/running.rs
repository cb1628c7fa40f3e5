//! The commands that run trials or join them: `run`, `slurm` and `merge`.

use hustings_registry::{Draft, Registry};
use hustings_report::Query;
use hustings_runner::slurm::{Batch, Request};
use hustings_runner::{Ending, Options, Outcome, SimdLevel};
use hustings_store::{Error, Results, threads};
use hustings_study::Study;
use hustings_text::number::counted;
use hustings_text::{Invalid, invalid};

use super::args::{Merge, Run, Slurm};
use super::console::{Console, say};
use super::output::{Output, write};
use super::tables;

/// The exit status of a command that is complete, and of one that stopped early and can go on.
pub const COMPLETE: u8 = 0;
const STOPPED: u8 = 75;

/// What every command has beside its own arguments.
pub struct Context<'a> {
    pub output: Output,
    /// The command that starts this program again.
    pub program: &'a [String],
    pub registry: Registry,
}

impl Context<'_> {
    fn study(&self, run: &Run) -> Result<Study, Invalid> {
        let draft = match &run.study {
            Some(name_or_path) => Draft::open(name_or_path)?,
            None => Draft::default(),
        };
        run.keys.over(draft)?.resolve_with(&self.registry)
    }

    /// With the best SIMD level of this machine.
    fn options(&self, run: &Run) -> Options {
        let kept = run.keep.unwrap_or_default();
        Options {
            out: run.out.clone(),
            threads: run.threads,
            keep: kept.trials,
            keep_rounds: kept.rounds,
            shard: run.shard,
            max_time: run.max_time,
            fresh: run.fresh,
            registry: self.registry.clone(),
            ..Options::default()
        }
    }
}

pub fn run(run: &Run, context: &Context) -> Result<u8, Error> {
    let options = Options { simd: SimdLevel::named(&run.simd)?, ..context.options(run) };
    if run.dry_run {
        let forecast = hustings_runner::forecast(context.study(run)?, &options, &mut Console::new(true))?;
        context.output.print(tables::forecast(&forecast, &options, context.output.format))?;
        return Ok(COMPLETE);
    }
    let mut console = Console::new(run.quiet).catching_signals();
    let outcome = hustings_runner::run(context.study(run)?, &options, &mut console);
    let time = console.finish();
    let outcome = outcome?;
    if outcome.trials > 0 {
        if !run.quiet {
            say(&format!("ran {} in {:.2} s", counted(outcome.trials, "trial"), time.as_secs_f64()));
        }
        if let Some(file) = &run.touch_if_saved {
            hustings_store::write_atomically(file, &[])?;
        }
    }
    let conclude = || conclude(outcome, "The same command goes on from there", run.quiet, &context.output);
    threads::with_pool(options.threads, |pool| pool.install(conclude))
}

pub fn slurm(slurm: Slurm, context: &Context) -> Result<u8, Error> {
    let Slurm { shards, wait, run, sbatch_args } = slurm;
    let request = Request { shards, program: context.program.to_vec(), simd: run.simd.clone(), sbatch_args };
    let mut console = Console::new(run.quiet);
    let batch = Batch::new(context.study(&run)?, &context.options(&run), request, &mut console)?;
    if run.dry_run {
        write(&batch.describe()?)?;
        return Ok(COMPLETE);
    }
    let submitted = batch.submit(&mut console)?;
    if !wait {
        for job in submitted.ids() {
            write(&format!("{job}\n"))?;
        }
        return Ok(COMPLETE);
    }
    let mut console = console.catching_signals();
    let outcome = submitted.wait(&mut console);
    console.finish();
    conclude(outcome?, "Once its jobs have left the queue, submit it again to run the rest", run.quiet, &context.output)
}

pub fn merge(merge: &Merge, context: &Context) -> Result<u8, Error> {
    let out = match (&merge.out, &merge.dirs[..]) {
        (Some(out), _) | (None, [out]) => out,
        _ => return Err(invalid!("give the folder for the whole with --out").into()),
    };
    let outcome = hustings_runner::merge(&merge.dirs, out, &mut Console::new(merge.quiet).catching_signals())?;
    conclude(outcome, "Run what is missing, then merge again", merge.quiet, &context.output)
}

/// Prints how a run ended, and gives the exit status. `advice` says how to go on if it was stopped.
fn conclude(outcome: Outcome, advice: &str, quiet: bool, output: &Output) -> Result<u8, Error> {
    let format = output.format;
    let path = outcome.folder.path.display().to_string();
    match outcome.ending {
        Ending::Stopped => {
            say(&format!("the run is partial, and its finished trials are saved in {path}. {advice}"));
            return Ok(STOPPED);
        }
        Ending::ShardFinished if quiet => {}
        Ending::ShardFinished => {
            say(&format!("this shard is complete in {path}. `hustings merge` writes the tables once all are"));
        }
        Ending::Finished => {
            let results = Results::of(outcome.folder)?;
            let table = if format.is_data() {
                hustings_report::show(&results, &Query::default(), format)?
            } else {
                hustings_report::summary(&results)
            };
            output.print(table)?;
            if !quiet {
                let report = hustings_report::write_report(&results)?;
                say(&format!("results: {path}\nreport: {}", report.display()));
            }
        }
    }
    Ok(COMPLETE)
}
