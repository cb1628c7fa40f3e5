//! Votes, and the times at which they add up to quorums.

mod forecast;
mod select;
mod tallies;
mod tally;

pub use tallies::{Counting, Delivery, Quorum, Tallies};
pub use tally::{Told, Topic, Vote};
