//! What the model gives without simulation. The engines never use it, so it can check them.

mod binomial;
mod lattice;
mod means;
mod outages;
mod race;
mod solvable;

pub use self::lattice::Lattice;
pub use self::means::{Exact, law_of, ln_ballot_chance};
