//! Arithmetic on vectors of sixteen *lanes*, in which one instruction does the same step in every lane.
//!
//! It is written once over fearless_simd's trait `Simd`, and built for each *level*: a set of vector instructions, such
//! as AVX2. Every level gives the same bits. A function that takes vectors must be `#[inline(always)]` or `#[simd]`, or
//! it is built without its level's instructions.

pub mod doubles;
pub mod keys;
pub mod lanes;
mod level;
pub mod maths;
pub mod order;
pub mod random;
pub mod sampler;
mod search;
pub mod stock;
pub mod table;

pub use level::SimdLevel;
