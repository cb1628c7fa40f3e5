//! The literal engine: one draw and one vote at a time. It is what the kernel is checked against, and where the rules are.

mod consensus;
mod counts;
mod elections;
mod random;
mod round;
mod rule;
mod rules;
mod timeouts;

pub use consensus::{PROTOCOLS, Protocol};
pub use elections::simulate;
pub use random::Rng;
pub use round::Round;
pub use rule::{Rule, Selection};
pub use rules::RULES;
