//! From text to scenarios.
//!
//! A study file and flags make an [`Outline`]: some values for some [`Key`]s. Resolving it lays out the grid of all
//! their combinations, and gives a [`Study`], which lists each distinct scenario once.

mod builder;
pub mod built_in;
mod catalog;
mod checks;
mod claim_wait;
mod declaration;
mod grid;
mod keyed;
mod keys;
mod kind;
mod outline;
mod parameter;
mod range;
mod regions;
mod resolve;
mod schedule;
mod score;
mod source;
mod study;
mod study_file;
mod value;

pub use catalog::Catalog;
pub use declaration::Topic;
pub use keyed::{KeyedScenario, axes_of, keys_of};
pub use keys::Key;
pub use kind::Kind;
pub use outline::Outline;
pub use study::{Case, Precision, Study};
pub use study_file::input_path;
pub use value::Value;
