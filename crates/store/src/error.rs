//! What can go wrong in a command.

use hustings_text::Invalid;

/// What can go wrong in a command.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Bad input, found before any work.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// Something went wrong on the way, such as a full disk.
    #[error("{0}")]
    Failed(String),
}
