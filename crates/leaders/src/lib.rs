//! The arithmetic of choosing leaders that the engines and the audit share. It is tested against the clients' own figures.

mod priorities;
pub mod reputation;
mod turns;

pub use priorities::Priorities;
pub use turns::Turns;
