//! Names and numbers as people write them, and the error for input that cannot be used.

mod error;
pub mod number;
pub mod spelling;

pub use error::Invalid;
