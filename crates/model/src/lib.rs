//! What is simulated and what a trial measures, as types. There is no I/O and no randomness here.
//!
//! A [`Scenario`] says what to simulate. An engine takes it as a [`Job`](engine::Job), and fills [`TrialResults`] with a
//! value of each [`Metric`] for each trial.

mod consensus;
mod costs;
pub mod engine;
mod fairness;
mod law;
mod leaked;
pub mod limits;
mod links;
mod metric;
mod network;
mod per_node;
pub mod protocol;
mod results;
mod round;
mod rule;
mod scenario;
mod schedule;
mod score;
pub mod trace;
mod trial;

pub use consensus::{Client, Consensus, Disruptions, ElectionMode, Failover, TimedOutage};
pub use costs::{Costs, Signatures};
pub use law::{Distribution, Law, Samples, Tick, normal_cdf, round_up_to_tick};
pub use links::{LinkMeans, Links, Matrix};
pub use metric::{Better, Metric, Range};
pub use network::{Network, Role};
pub use per_node::PerNode;
pub use protocol::ProtocolInfo;
pub use results::{Tally, TrialResults, WinSums};
pub use round::{BlockResult, RoundResult};
pub use rule::{Basis, Rotation, RuleInfo};
pub use scenario::{
    Attack, Election, Faults, Fraction, Members, Memory, Outage, Placement, Retry, Scenario, ScenarioId, Timeouts,
    Validators,
};
pub use schedule::{Fault, FaultKind, Target};
pub use score::{Meaning, Score, Variable};
pub use trial::ChainSums;
