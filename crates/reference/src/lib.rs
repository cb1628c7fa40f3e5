//! The literal engine for elections: one draw and one vote at a time. It is what the kernel is checked against, and where
//! the rules are.

mod counts;
mod elections;
mod hearing;
mod placement;
mod random;
mod round;
mod rule;
mod rules;
mod timeouts;

pub use counts::Counts;
pub use elections::{Elections, simulate};
pub use hearing::{Claims, LocalBallot, Progress};
pub use placement::place_faults;
pub use random::{Rng, Sampler, rng_of};
pub use round::Round;
pub use rule::{Rule, Selection};
pub use rules::RULES;
