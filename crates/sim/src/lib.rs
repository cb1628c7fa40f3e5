//! The message simulator. It knows no protocol.
//!
//! A protocol is a [`Replica`]: one node's part in it. A replica is handed a message, a timer or a quorum, and answers
//! through its [`Node`]: it sends, votes, sets a timer or commits. It sees nothing else. The simulator owns the clock, the
//! network and its faults, the choice of leaders, and a monitor that checks safety and takes the metrics.
//!
//! A vote is not an event, since a replica only cares when a quorum of them has arrived. `quorums/forecast.rs` says how
//! that time is found. [`Delivery::Literal`] delivers every copy instead, and gives the same commits from the same draws.

mod block;
mod catch_up;
mod costs;
mod departures;
mod events;
mod faults;
mod leaders;
mod message;
mod monitor;
mod network;
mod node;
mod protocol;
mod quorums;
mod receiving;
mod sending;
mod settings;
mod tracer;
mod trials;
mod world;

pub use block::{Block, Blueprint};
pub use leaders::Leader;
pub use message::{Certificate, Count, Kind, Message, Size};
pub use node::Node;
pub use protocol::{Protocol, Replica};
pub use quorums::Delivery;
pub use settings::{Settings, retry_after_ms};
pub use trials::Trials;
