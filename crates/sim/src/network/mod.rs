//! What becomes of a message between two nodes: its delay, loss, partitions and outages.
//!
//! All of it is known when the message is sent. A copy that is lost arrives at infinity.

mod delays;
mod outages;
mod partitions;
mod transport;

pub use transport::Transport;
