//! The command line, as it is typed.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory, Parser, Subcommand};
use hustings_model::Metric;
use hustings_registry::Registry;
use hustings_report::{Format, PlotKind};
use hustings_runner::Shard;
use hustings_store::{Kept, StoredTable};
use hustings_study::Key;

use super::keys::{Keys, with_choices};

const EXAMPLES: &str = "\
Examples:
  hustings run paper
  hustings run --nodes 4..64:x2 --selection min,runoff --spread 1.5 --out results/mine
  hustings compare results/mine --by selection

`hustings help keys` and `hustings help metrics` say what each name means.

Exit status: 0 complete, 2 bad input, 75 stopped early and resumable, 1 otherwise.";

const RUN_EXAMPLES: &str = "\
A key takes a list or a range, and each becomes an axis: 4,7,10 or 4..20 or 4..100:3 or 4..4096:x2.

Examples:
  hustings run paper --trials 1e4
  hustings run --selection quorum --pool 20%,30% --crashed 0..2 --precision 0.5%
  hustings run --protocol qbft --nodes 4,10 --view-timeout-ms 250..4000:x2 --trials 1000";

const SHOW_EXAMPLES: &str = "\
Examples:
  hustings show DIR --where 'dispersion<=1.2' --sort timeout_ms
  hustings show DIR --where mean_ms=50 --by selection,pool --pivot distribution --metric mse --format latex";

const COMPARE_EXAMPLES: &str = "\
Examples:
  hustings compare DIR --by distribution --metric timeout_ms
  hustings compare KERNEL_DIR REFERENCE_DIR --by engine";

const PLOT_EXAMPLES: &str = "\
Axes that get no part are given colours or panels, and are averaged over if there are too many.

Examples:
  hustings plot DIR --x nodes --y block_ms --color protocol --out blocks.pdf
  hustings plot DIR --x throughput_tps --y tx_latency_ms --out latency.png
  hustings plot DIR --kind space-time --where nodes=4 --rounds 0..1 --out messages.svg";

const SLURM_EXAMPLES: &str = "\
Example:
  hustings slurm paper --trials 1e9 --shards 200 --out results/big --wait -- --partition=batch";

const AUDIT_EXAMPLES: &str = "\
Examples:
  hustings audit blocks.csv --genesis genesis.json
  hustings audit blocks.csv --roster validators.csv --selection lottery";

#[derive(Parser)]
#[command(name = "hustings", bin_name = "hustings", version, about, max_term_width = 120, after_help = EXAMPLES)]
#[command(disable_help_subcommand = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// How tables print: table, csv, json, markdown or latex [default: table]
    #[arg(long, global = true, value_parser = Format::named, help_heading = "Output")]
    pub format: Option<Format>,
    /// A LaTeX table's caption, in place of its title; an empty one gives a bare tabular
    #[arg(long, global = true, value_name = "TEXT", help_heading = "Output")]
    pub caption: Option<String>,
}

/// The parser, with help that lists the registry's rules and protocols.
pub fn command(registry: &Registry) -> clap::Command {
    let takes_keys =
        |command: &clap::Command| command.get_arguments().any(|flag| flag.get_id() == Key::Selection.name());
    Cli::command()
        .mut_subcommands(|command| if takes_keys(&command) { with_choices(command, registry) } else { command })
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a built-in study, a TOML file, or flags alone
    #[command(after_help = RUN_EXAMPLES)]
    Run(Run),
    /// List the built-in studies, or print one to edit
    Studies { name: Option<String> },
    /// Print a run's results
    #[command(after_help = SHOW_EXAMPLES)]
    Show(Show),
    /// Test the difference between every pair of levels, in one run or several
    #[command(after_help = COMPARE_EXAMPLES)]
    Compare(Compare),
    /// Draw a figure, as SVG, PDF or PNG
    #[command(after_help = PLOT_EXAMPLES)]
    Plot(Plot),
    /// Write report.html, and its figures with their data
    Report {
        #[arg(required = true, value_name = "DIR")]
        dirs: Vec<PathBuf>,
        /// The folder for the report; needed if there are several runs
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Replay one trial, round by round
    Trace(Trace),
    /// Say what is done and what is missing
    Status {
        #[arg(required = true, value_name = "DIR")]
        dirs: Vec<PathBuf>,
    },
    /// Join shards or runs of different grids, and write the tables once nothing is missing
    Merge(Merge),
    /// Run on a Slurm cluster, as a job array and a merge
    #[command(after_help = SLURM_EXAMPLES)]
    Slurm(Slurm),
    /// Test a real chain's proposers against a model: by default, a lottery by stake
    #[command(after_help = AUDIT_EXAMPLES)]
    Audit(Audit),
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
    /// Explain a command, a key or a metric; or list all `keys`, all `metrics`, or both as the `reference`
    Help { topic: Option<String> },
}

impl Command {
    /// Whether it can print a table, so that `--format` has an effect.
    pub fn prints_tables(&self) -> bool {
        match self {
            Self::Studies { name } => name.is_none(),
            Self::Slurm(slurm) => slurm.wait && !slurm.run.dry_run,
            Self::Plot(_) | Self::Report { .. } | Self::Completions { .. } => false,
            _ => true,
        }
    }
}

#[derive(Args)]
pub struct Run {
    /// A built-in study or a TOML file
    pub study: Option<String>,
    /// The run's folder, which is continued if it holds this study or a part of it [default: results/NAME-HASH]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Threads to use; by default all that the process may
    #[arg(long, value_name = "N", value_parser = threads)]
    pub threads: Option<usize>,
    /// auto, avx512, avx2 or baseline; all give the same results
    #[arg(long, default_value = "auto")]
    pub simd: String,
    /// Also write rows: trials, counts (trials with each node's wins) or rounds; join them as counts,rounds
    #[arg(long, value_name = "ROWS", value_parser = Kept::named)]
    pub keep: Option<Kept>,
    /// Run slice I of N, from 0
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Save the work and exit 75 after this long, such as 50m
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub max_time: Option<Duration>,
    /// Print what would be run, and its time and disk
    #[arg(long)]
    pub dry_run: bool,
    /// Redo a stored run
    #[arg(long)]
    pub fresh: bool,
    /// No progress and no report
    #[arg(long, short)]
    pub quiet: bool,
    /// Make this file if any trial was saved, which is how a Slurm task knows whether to requeue itself
    #[arg(long, value_name = "FILE", hide = true)]
    pub touch_if_saved: Option<PathBuf>,
    #[command(flatten)]
    pub keys: Keys,
}

#[derive(Args)]
pub struct Filters {
    /// Keep some scenarios, as with nodes=4,10 or "dispersion<=1.2"; may be repeated
    #[arg(long = "where", value_name = "TEST")]
    pub filters: Vec<String>,
}

#[derive(Args)]
pub struct Show {
    /// Several runs are shown as if they had been merged
    #[arg(required = true, value_name = "DIR")]
    pub dirs: Vec<PathBuf>,
    #[command(flatten)]
    pub filters: Filters,
    /// A row for each level of these keys, averaged over the other axes
    #[arg(long, value_name = "KEYS", value_delimiter = ',')]
    pub by: Vec<String>,
    /// A column for each level of this key
    #[arg(long, value_name = "KEY")]
    pub pivot: Option<String>,
    /// The metrics to print
    #[arg(long, value_name = "METRICS", value_delimiter = ',', value_parser = Metric::named)]
    pub metric: Vec<Metric>,
    /// summary, nodes, histograms or blocks
    #[arg(long, value_parser = StoredTable::named)]
    pub table: Option<StoredTable>,
    /// Order the rows by these keys or metrics, lowest first; with - before a name, highest first
    #[arg(long, value_name = "NAMES", value_delimiter = ',', allow_hyphen_values = true)]
    pub sort: Vec<String>,
    /// One of the paper's tables beside this run: 4 to 14, or claims
    #[arg(long, value_name = "TABLE")]
    pub paper: Option<String>,
}

#[derive(Args)]
pub struct Plot {
    /// Several runs are drawn as if they had been merged
    #[arg(required = true, value_name = "DIR")]
    pub dirs: Vec<PathBuf>,
    /// The key or the metric along the x axis
    #[arg(long, value_name = "NAME")]
    pub x: Option<String>,
    /// The metric along the y axis; for block-times, the time to draw [default there: block_ms]
    #[arg(long, value_name = "METRIC", value_parser = Metric::named)]
    pub y: Option<Metric>,
    /// A colour for each level of this key
    #[arg(long, alias = "colour", value_name = "KEY")]
    pub color: Option<String>,
    /// A panel for each level of this key
    #[arg(long, value_name = "KEY")]
    pub facet: Option<String>,
    #[command(flatten)]
    pub filters: Filters,
    /// means, block-times (of single blocks), timeline (one trial's blocks) or space-time (its messages)
    #[arg(long, default_value = "means", value_parser = PlotKind::named)]
    pub kind: PlotKind,
    /// The trial that a timeline or a space-time diagram shows [default: 0]
    #[arg(long, value_name = "N")]
    pub trial: Option<u64>,
    /// The rounds of it, such as 0..2 [default: all in a timeline, and 0 in a diagram]
    #[arg(long, value_parser = rounds)]
    pub rounds: Option<RangeInclusive<u32>>,
    /// It ends in .svg, .pdf or .png, or in .csv for the points
    #[arg(long, value_name = "FILE")]
    pub out: PathBuf,
}

#[derive(Args)]
pub struct Compare {
    #[arg(required = true, value_name = "DIR")]
    pub dirs: Vec<PathBuf>,
    /// Study keys, engine or seed
    #[arg(long, required_unless_present = "shares", value_name = "KEYS", value_delimiter = ',')]
    pub by: Vec<String>,
    /// By default mse; dispersion where stalls, size or rounds differ; block_ms under a protocol
    #[arg(long, value_parser = Metric::named)]
    pub metric: Option<Metric>,
    #[command(flatten)]
    pub filters: Filters,
    /// List each scenario's weight in each pair
    #[arg(long)]
    pub weights: bool,
    /// Say how much of the metric's variance each axis explains
    #[arg(long)]
    pub shares: bool,
}

#[derive(Args)]
pub struct Trace {
    pub dir: PathBuf,
    /// A scenario's id, or the start of it; not needed if the run has one
    #[arg(long, value_name = "ID", default_value = "", hide_default_value = true)]
    pub scenario: String,
    /// Counted from 0
    #[arg(long, value_name = "N", default_value = "0")]
    pub trial: u64,
    /// Print only these rounds, such as 0..9
    #[arg(long, value_parser = rounds)]
    pub rounds: Option<RangeInclusive<u32>>,
}

#[derive(Args)]
pub struct Merge {
    #[arg(required = true, value_name = "DIR")]
    pub dirs: Vec<PathBuf>,
    /// Where the whole goes; it may be one of the folders, and with one folder is so by default
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// No report
    #[arg(long, short)]
    pub quiet: bool,
}

#[derive(Args)]
pub struct Slurm {
    /// Tasks in the array
    #[arg(long, value_name = "N")]
    pub shards: u32,
    /// Follow the jobs, and exit with the run's status
    #[arg(long)]
    pub wait: bool,
    #[command(flatten)]
    pub run: Run,
    /// Passed on to sbatch
    #[arg(last = true)]
    pub sbatch_args: Vec<String>,
}

#[derive(Args)]
pub struct Audit {
    /// A table of blocks or of each validator's count, or a client's replies
    pub log: PathBuf,
    /// Threads to use; by default all that the process may
    #[arg(long, value_name = "N", value_parser = threads)]
    pub threads: Option<usize>,
    #[command(flatten)]
    pub keys: Keys,
}

fn threads(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|count| (1..=4096).contains(count)).ok_or("give a whole number from 1 to 4,096")
}

/// Reads a time as `--max-time` takes it, such as `50m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text).map_err(|error| format!("{error}; write it like 90s, 50m or 2h"))
}

fn rounds(text: &str) -> Result<RangeInclusive<u32>, &'static str> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("write a round, or a range such as 0..9"),
    }
}
