//! Chances that can be worked out before a run: that a ballot has a winner, and that a timer runs out.
//!
//! The kernel draws from them and the statistics lean on them. Each knows some rules and protocols by name, and claims
//! nothing of the others.

pub mod ballot;
mod election_delay;
mod hopeless;
pub mod timing;
mod waits;

pub use hopeless::{NEGLIGIBLE, is_hopeless};
