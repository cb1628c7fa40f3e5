//! Times in each lane.
//!
//! They are 32-bit floats, counted from an origin that moves forward past every timer and block period. So they stay near
//! the size of a message's delay, and keep their digits.

use fearless_simd::prelude::*;
use hustings_simd::lanes::{Floats, Mask, floats};

pub const NEVER: f32 = f32::INFINITY;

/// A time for each live node.
pub type Times<S> = Vec<Floats<S>>;

/// The time, in the lanes where it happens.
#[inline(always)]
pub fn when<S: Simd>(happens: Mask<S>, time: Floats<S>) -> Floats<S> {
    happens.select(time, floats(time.simd, NEVER))
}

#[inline(always)]
pub fn earliest<S: Simd>(times: &[Floats<S>]) -> Floats<S> {
    let mut earliest = times[0];
    for time in times {
        earliest = earliest.min(*time);
    }
    earliest
}
