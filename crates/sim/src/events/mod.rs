//! What is yet to happen, in order of time.

mod post;
mod queue;
mod timers;
mod wave;

pub use post::{Arrival, Content, Post};
pub use queue::{Event, Queue, Serials, Source};
pub use timers::{REPLICA_TIMERS, Timers};
pub use wave::{WIDTH, Wave, padded};
