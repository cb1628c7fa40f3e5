//! A Monte Carlo harness for leader election in BFT consensus.
//!
//! A [`Draft`] takes the same keys as the command line, and resolves to a [`Study`]. [`run`] runs that into a folder,
//! and [`Results`] reads it back.
//!
//! ```
//! use hustings::{Draft, Key, Metric, Options, Results};
//!
//! # let folder = tempfile::tempdir()?;
//! let mut draft = Draft::default();
//! draft.set(Key::Nodes, "10,100")?;
//! draft.set(Key::Trials, "10_000")?;
//! let options = Options { out: Some(folder.path().join("run")), ..Options::default() };
//! let outcome = hustings::run(draft.resolve()?, &options, &mut ())?;
//!
//! for row in &Results::of(outcome.folder)?.rows {
//!     let mse = row.metric(Metric::Mse);
//!     let (estimate, exact) = (mse.estimate.unwrap(), mse.exact.unwrap());
//!     assert!((estimate.mean - exact).abs() < 4.0 * estimate.se().unwrap());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`compare`], [`show`] and [`summary`] give a [`Table`], which prints in any [`Format`]. [`plot`] gives a [`Figure`].
//!
//! ```
//! use hustings::{Comparison, Draft, Format, Key, Metric, Options, Plot, Results};
//!
//! # let folder = tempfile::tempdir()?;
//! let mut draft = Draft::open("paper")?;
//! draft.set(Key::Trials, "100")?;
//! let options = Options { out: Some(folder.path().join("run")), ..Options::default() };
//! let results = Results::of(hustings::run(draft.resolve()?, &options, &mut ())?.folder)?;
//!
//! let by_rule = Comparison { by: vec!["selection".into()], metric: Some(Metric::TimeoutMs), ..Comparison::default() };
//! assert!(hustings::compare(&[&results], &by_rule)?.render(Format::Markdown).contains("first is lower"));
//! assert!(hustings::write_report(&results)?.exists());
//!
//! let against_mean = Plot { x: Some("mean_ms".into()), y: Some(Metric::TimeoutMs), ..Plot::default() };
//! hustings::plot(&results, &against_mean)?.save(&folder.path().join("timeouts.svg"))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Registry`] holds the selection rules and protocols that a program offers. Add one of your own, and give the
//! registry to [`cli::main`] to get the whole command line with it. docs/extending.md has an example.

#[cfg(feature = "cli")]
pub mod cli;

/// What a protocol of your own is written with. docs/extending.md has an example.
pub mod protocol {
    pub use hustings_model::protocol::{Backoff, Leaders, Quorum, Tolerance};
    pub use hustings_sim::{
        Block, Blueprint, Certificate, Count, Kind, Leader, Message, Node, Replica, Settings, Size, retry_after_ms,
    };
}

pub use hustings_formula::{Formula, Name, Operation, Term};
pub use hustings_inputs::{FileKind, Genesis, Input, Log, Roster, RosterColumn, Sourced};
pub use hustings_model::engine::Engine;
pub use hustings_model::limits::Bounds;
pub use hustings_model::trace::{Action, ActionKind, Event, EventKind, Transmission};
pub use hustings_model::{
    Attack, Basis, Better, Client, Consensus, Costs, Disruptions, Distribution, Election, ElectionMode, Failover,
    Fault, FaultKind, Faults, Fraction, Law, LinkMeans, Links, Matrix, Meaning, Members, Memory, Metric, Network,
    Outage, PerNode, Placement, ProtocolInfo, Range, Retry, Role, Rotation, RuleInfo, Samples, Scenario, ScenarioId,
    Score, Signatures, Target, TimedOutage, Timeouts, Validators, Variable,
};
pub use hustings_reference::{Rng, Round, Rule, Selection};
pub use hustings_registry::{Draft, Registry};
pub use hustings_report::{
    Cell, Comparison, Figure, Format, Heading, Plot, PlotKind, Query, Table, compare, plot, plot_with, show, summary,
    write_report, write_report_to,
};
pub use hustings_runner::{
    Audit, Ending, Finding, Forecast, MissedTurns, Observer, Options, Outcome, Progress, Shard, SimdLevel, Status,
    Trace, audit, forecast, merge, run, run_in_memory, status, trace, trace_with,
};
pub use hustings_sim::{Delivery, Protocol};
pub use hustings_stats::audit::CountTest;
pub use hustings_stats::{Bucket, Estimate, Measure};
pub use hustings_store::{
    BlockRow, Error, Folder, Keep, Kept, NodeRow, Plan, Results, ScenarioRow, StoredTable, Tables, read_table,
};
pub use hustings_study::{Case, Catalog, Key, KeyedScenario, Kind, Outline, Precision, Study, Topic, Value};
pub use hustings_text::Invalid;
