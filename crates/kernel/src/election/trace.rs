//! One lane of a round, as events.

use fearless_simd::prelude::*;
use hustings_model::engine::Reporter;
use hustings_model::trace::{Event, EventKind};

use super::Held;
use super::draw::Timeouts;
use super::presence::Presence;
use crate::lanes::{NOBODY, ints};
use crate::order::ABSENT;

fn outcome<S: Simd>(lane: usize, held: Held<S>, timeouts: &Timeouts<S>) -> EventKind {
    match held.leader[lane] {
        NOBODY => EventKind::Failed,
        leader => EventKind::Elected {
            leader: leader as usize,
            timeout_ms: f64::from(held.timeout[lane]) * timeouts.sampler.unit_ms,
        },
    }
}

/// Every node's timeout, and the nodes from the best-ranked on, with the leader first among its equals.
fn ranking<S: Simd>(lane: usize, held: Held<S>, timeouts: &Timeouts<S>) -> (Vec<Option<f64>>, Vec<usize>) {
    let timeout = |(node, key): (usize, &crate::lanes::Ints<S>)| {
        (key[lane] != ABSENT)
            .then(|| f64::from(timeouts.of_key(*key, ints(key.simd, node as i32))[lane]) * timeouts.sampler.unit_ms)
    };
    let mut order: Vec<_> = (0..timeouts.keys.len()).collect();
    order.sort_by_key(|node| (timeouts.keys[*node][lane], *node as i32 != held.leader[lane]));
    (timeouts.keys.iter().enumerate().map(timeout).collect(), order)
}

#[cold]
pub fn stalled(round: u32, ballots: u32, reporter: &mut Reporter) {
    reporter.watcher.observe(Event { round, ballots, kind: EventKind::Stalled, ..Event::default() });
}

/// A round whose ballots came from their law. Only the winning one has timeouts, and its leader's is still a key.
#[cold]
pub fn ranked<S: Simd>(
    lane: usize,
    (round, max_ballots): (u32, u32),
    held: Held<S>,
    presence: &Presence<S>,
    timeouts: &Timeouts<S>,
    reporter: &mut Reporter,
) {
    if held.leader[lane] == NOBODY {
        return stalled(round, max_ballots, reporter);
    }
    let held = Held { timeout: timeouts.of_key(held.timeout.bitcast(), held.leader), ..held };
    let (timeouts_ms, mut pool) = ranking(lane, held, timeouts);
    pool.truncate(presence.pool[lane] as usize);
    let (ballots, outcome) = (held.ballots[lane] as u32, outcome(lane, held, timeouts));
    reporter.watcher.observe(Event { round, ballots, timeouts_ms, pool, kind: outcome, ..Event::default() });
}

#[cold]
pub fn voted<S: Simd>(
    lane: usize,
    (round, ballots): (u32, u32),
    held: Held<S>,
    votes: impl Fn(usize) -> Option<u64>,
    timeouts: &Timeouts<S>,
    reporter: &mut Reporter,
) {
    let (timeouts_ms, order) = ranking(lane, held, timeouts);
    let (pool, votes) = order.into_iter().filter_map(|node| Some((node, votes(node)?))).unzip();
    reporter.watcher.observe(Event {
        round,
        ballots,
        timeouts_ms,
        pool,
        votes,
        kind: outcome(lane, held, timeouts),
        time_ms: None,
    });
}

/// The rule picked a node that was down.
#[cold]
pub fn missed(round: u32, ballots: u32, node: usize, reporter: &mut Reporter) {
    reporter.watcher.observe(Event { round, ballots, pool: vec![node], ..Event::default() });
}

#[cold]
pub fn picked<S: Simd>(
    lane: usize,
    (round, max_ballots): (u32, u32),
    held: Held<S>,
    timeouts: &Timeouts<S>,
    reporter: &mut Reporter,
) {
    if held.leader[lane] == NOBODY {
        return stalled(round, max_ballots, reporter);
    }
    let (ballots, pool) = (held.ballots[lane] as u32, vec![held.leader[lane] as usize]);
    reporter.watcher.observe(Event { round, ballots, pool, kind: outcome(lane, held, timeouts), ..Event::default() });
}
