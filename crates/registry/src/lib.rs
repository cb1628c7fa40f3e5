//! The rules and protocols that a program offers, and studies that are resolved against them.

mod draft;
mod registry;

pub use draft::Draft;
pub use registry::Registry;
