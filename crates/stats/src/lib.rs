//! Totals that merge exactly, and what can be said from them.

pub mod audit;
pub mod contrast;
mod dyadic;
mod estimate;
pub mod exact;
mod histogram;
mod measure;
pub mod quantile;
pub mod stopping;
mod support;
mod tail;
mod totals;

pub use estimate::Estimate;
pub use histogram::Histogram;
pub use measure::{Measure, Statistic};
pub use support::{Support, never_leads};
pub use totals::{Series, Totals};
