//! The built-in selection rules, one to a file.

mod carousel;
mod lottery;
mod min;
mod plurality;
mod quorum;
mod reputation;
mod rotations;
mod runoff;

use crate::rule::Rule;

/// The built-in values of `selection`, in the order of tables.
pub static RULES: &[&Rule] = &[
    &min::RULE,
    &quorum::RULE,
    &plurality::RULE,
    &runoff::RULE,
    &rotations::ROUND_ROBIN,
    &lottery::RULE,
    &rotations::PRIORITY,
    &reputation::RULE,
    &carousel::RULE,
    &rotations::STICKY,
    &rotations::NATIVE,
];
