//! Totals that merge exactly, and what can be said from them: intervals, comparisons and exact values.

pub mod audit;
mod block_times;
pub mod contrast;
mod dyadic;
mod estimate;
pub mod exact;
mod histogram;
mod measure;
pub mod quantile;
mod series;
pub mod stopping;
mod support;
mod tail;
mod totals;
mod unfairness;

pub use block_times::BlockTimes;
pub use estimate::Estimate;
pub use histogram::{Bucket, Histogram};
pub use measure::{Measure, Statistic};
pub use series::Series;
pub use support::{Support, never_leads};
pub use totals::Totals;
