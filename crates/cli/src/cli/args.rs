//! The command line, as it is typed.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgMatches, Args, FromArgMatches, Parser, Subcommand};
use hustings_model::{Kind, spelling};
use hustings_study::RULES;

use crate::{Draft, Format, Invalid, Keep, Key, Metric, Options, Shard, SimdLevel};

#[derive(Parser)]
#[command(
    name = "hustings",
    bin_name = "hustings",
    version,
    about,
    max_term_width = 120,
    after_help = "\
Examples:
  hustings run paper
  hustings run --nodes 4..64:x2 --selection min,runoff --spread 1.5 --out results/mine
  hustings compare results/mine --by selection

Exit status: 0 complete, 2 bad input, 75 stopped early and resumable, 1 otherwise."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// How tables print: table, csv, json, markdown or latex
    #[arg(long, global = true, default_value = "table", value_parser = Format::named, help_heading = "Output")]
    pub format: Format,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a built-in study, a TOML file, or flags alone
    #[command(after_help = "\
A key takes a list or a range, and each becomes an axis: 4,7,10 or 4..20 or 4..100:3 or 4..4096:x2.

Examples:
  hustings run paper --trials 1e4
  hustings run --selection quorum --pool 20%,30% --crashed 0..2 --precision 0.5%
  hustings run --protocol qbft --nodes 4,10 --view-timeout-ms 250..4000:x2 --trials 1000")]
    Run(Run),
    /// List the built-in studies, or print one to edit
    Studies { name: Option<String> },
    /// Print a run's results
    #[command(
        after_help = "Example:\n  hustings show DIR --where mean_ms=50 --by selection,pool --pivot distribution --metric mse --format latex"
    )]
    Show {
        dir: PathBuf,
        #[command(flatten)]
        filters: Filters,
        /// A row for each level of these keys, averaged over the other axes
        #[arg(long, value_name = "KEYS", value_delimiter = ',', value_parser = Key::named)]
        by: Vec<Key>,
        /// A column for each level of this key
        #[arg(long, value_name = "KEY", value_parser = Key::named)]
        pivot: Option<Key>,
        /// The metrics to print
        #[arg(long, value_name = "METRICS", value_delimiter = ',', value_parser = Metric::named)]
        metric: Vec<Metric>,
        /// summary, nodes, histograms or blocks
        #[arg(long, value_parser = hustings_store::Table::named)]
        table: Option<hustings_store::Table>,
    },
    /// Test the difference between every pair of levels, in one run or several
    #[command(
        after_help = "Examples:\n  hustings compare DIR --by distribution --metric timeout_ms\n  hustings compare KERNEL_DIR REFERENCE_DIR --by engine"
    )]
    Compare {
        #[arg(required = true, value_name = "DIR")]
        dirs: Vec<PathBuf>,
        /// Study keys, engine or seed
        #[arg(long, required = true, value_name = "KEYS", value_delimiter = ',')]
        by: Vec<String>,
        /// By default mse; dispersion where stalls, size or rounds differ; block_ms under a protocol
        #[arg(long, value_parser = Metric::named)]
        metric: Option<Metric>,
        #[command(flatten)]
        filters: Filters,
        /// List each scenario's weight in each pair
        #[arg(long)]
        weights: bool,
    },
    /// Write report.html and figures/*.svg
    Report { dir: PathBuf },
    /// Replay one trial, round by round
    Trace {
        dir: PathBuf,
        /// A scenario's id, or the start of it; not needed if the run has one
        #[arg(long, value_name = "ID", default_value = "", hide_default_value = true)]
        scenario: String,
        /// Counted from 0
        #[arg(long, value_name = "N", default_value = "0")]
        trial: u64,
        /// Print only these rounds, such as 0..9
        #[arg(long, value_parser = rounds)]
        rounds: Option<RangeInclusive<u32>>,
    },
    /// Say what is done and what is missing
    Status {
        #[arg(required = true, value_name = "DIR")]
        dirs: Vec<PathBuf>,
    },
    /// Join shards, and write the tables once nothing is missing
    Merge {
        #[arg(required = true, value_name = "DIR")]
        dirs: Vec<PathBuf>,
        /// Where the whole goes; it may be one of the folders, and with one folder is so by default
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        /// No report
        #[arg(long, short)]
        quiet: bool,
    },
    /// Run on a Slurm cluster, as a job array and a merge
    #[command(
        after_help = "Example:\n  hustings slurm paper --trials 1e9 --shards 200 --out results/big --wait -- --partition=batch"
    )]
    Slurm {
        /// Tasks in the array
        #[arg(long, value_name = "N")]
        shards: u32,
        /// Follow the jobs, and exit with the run's status
        #[arg(long)]
        wait: bool,
        #[command(flatten)]
        run: Run,
        /// Passed on to sbatch
        #[arg(last = true)]
        sbatch_args: Vec<String>,
    },
    /// Test a real chain's proposers against a model: by default, a lottery by stake
    #[command(
        after_help = "Examples:\n  hustings audit blocks.csv --genesis genesis.json\n  hustings audit blocks.csv --roster validators.csv --selection lottery"
    )]
    Audit {
        /// A CSV file with a proposer column, or with validator and count
        log: PathBuf,
        /// Threads to use; by default all that the process may
        #[arg(long, value_name = "N", value_parser = threads)]
        threads: Option<usize>,
        #[command(flatten)]
        keys: Keys,
    },
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Filters {
    /// Keep the scenarios at these levels; may be repeated
    #[arg(long = "where", value_name = "KEY=VALUES")]
    pub filters: Vec<String>,
}

#[derive(Args)]
pub struct Run {
    /// A built-in study or a TOML file
    study: Option<String>,
    /// The run's folder, which is continued if it holds this study [default: results/<name>-<hash>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Threads to use; by default all that the process may
    #[arg(long, value_name = "N", value_parser = threads)]
    threads: Option<usize>,
    /// auto, avx512, avx2 or baseline; all give the same results
    #[arg(long, default_value = "auto")]
    pub simd: String,
    /// Also write a row per trial: trials, or counts for the rounds that each node led too
    #[arg(long, value_parser = Keep::named)]
    keep: Option<Keep>,
    /// Run slice I of N, from 0
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Save the work and exit 75 after this long, such as 50m
    #[arg(long, value_name = "TIME", value_parser = duration)]
    max_time: Option<Duration>,
    /// Print what would be run, and its time and disk
    #[arg(long)]
    pub dry_run: bool,
    /// Redo a stored run
    #[arg(long)]
    fresh: bool,
    /// No progress and no report
    #[arg(long, short)]
    pub quiet: bool,
    /// Make this file if any trial was saved, which is how a Slurm task knows whether to requeue itself
    #[arg(long, value_name = "FILE", hide = true)]
    pub touch_if_saved: Option<PathBuf>,
    #[command(flatten)]
    keys: Keys,
}

impl Run {
    pub fn draft(&self) -> Result<Draft, Invalid> {
        self.keys.over(self.study.as_deref().map_or(Ok(Draft::default()), Draft::open)?)
    }

    /// `simd` is left to the caller, since on a cluster it is for another machine.
    pub fn options(&self, simd: SimdLevel) -> Options {
        Options {
            out: self.out.clone(),
            threads: self.threads,
            engine: None,
            simd,
            keep: self.keep.unwrap_or_default(),
            shard: self.shard,
            max_time: self.max_time,
            fresh: self.fresh,
        }
    }
}

/// A flag for every study key.
pub struct Keys(Vec<(Key, String)>);

impl Keys {
    pub fn over(&self, mut draft: Draft) -> Result<Draft, Invalid> {
        self.0.iter().try_for_each(|(key, text)| draft.set(*key, text))?;
        Ok(draft)
    }
}

fn flag(key: Key) -> Arg {
    let (value, choices) = match key.kind() {
        Kind::File(_) => ("FILE", String::new()),
        Kind::Text => ("TEXT", String::new()),
        Kind::Rule => ("RULE", format!(": {}", RULES.iter().map(|rule| rule.name).collect::<Vec<_>>().join(", "))),
        Kind::Choice(names) if names.len() <= 10 => ("NAME", format!(": {}", names.join(", "))),
        Kind::Choice(_) => ("NAME", String::new()),
        _ => ("N", String::new()),
    };
    let default =
        if key.default_text().is_empty() { String::new() } else { format!(" [default: {}]", key.default_text()) };
    let flag = Arg::new(key.name())
        .long(key.name().replace('_', "-"))
        .value_name(value)
        .help(format!("{}{choices}{default}", key.help()))
        .help_heading(key.topic().title());
    // So that a negative number or range reaches the key's own check.
    flag.allow_hyphen_values(value == "N").aliases(key.name().contains('_').then_some(key.name()))
}

impl Args for Keys {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(Key::ALL.iter().copied().map(flag))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Keys {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(
            Key::ALL.iter().filter_map(|key| Some((*key, matches.get_one::<String>(key.name())?.clone()))).collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|keys| *self = keys)
    }
}

fn threads(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|count| (1..=4096).contains(count)).ok_or("give a whole number from 1 to 4,096")
}

pub fn duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text).map_err(|error| format!("{error}; write it like 90s, 50m or 2h"))
}

fn rounds(text: &str) -> Result<RangeInclusive<u32>, &'static str> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    first
        .parse()
        .ok()
        .zip(last.parse().ok())
        .map(|(first, last)| first..=last)
        .filter(|rounds| !rounds.is_empty())
        .ok_or("write a round, or a range such as 0..9")
}

pub fn built_in_study(name: &str) -> Result<&'static str, Invalid> {
    spelling::choose("study", name, hustings_study::built_in::STUDIES.iter().copied())
}
