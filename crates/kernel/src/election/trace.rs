//! One lane of a round, as events for a trace. Rows become nodes again here.

use fearless_simd::prelude::*;
use hustings_model::engine::Reporter;
use hustings_model::trace::{Event, EventKind};
use hustings_simd::lanes::{NOBODY, floats};
use hustings_simd::order::ABSENT;

use super::electorate::Electorate;
use crate::batch::Batch;

/// A member of the pool, and the stake that voted for it.
pub struct Candidate {
    pub row: usize,
    pub votes: u64,
}

/// Where a round is in the wide tables of nodes.
#[derive(Clone, Copy)]
pub struct Cell {
    pub lane: usize,
    pub column: usize,
}

impl Cell {
    fn key<S: Simd>(self, row: usize, electorate: &Electorate<S>) -> i32 {
        electorate.timeouts.keys[row * electorate.width + self.column][self.lane]
    }
}

/// A ballot's event, with every node's timeout and no pool yet. The ballot failed if its leader is [`NOBODY`].
fn ballot<S: Simd>(cell: Cell, leader: i32, ballots: u32, electorate: &Electorate<S>) -> Event {
    let Electorate { presence, timeouts, width, .. } = electorate;
    let simd = presence.turnout().pool.simd;
    let mut table = vec![floats(simd, 0.0); timeouts.keys.len()];
    timeouts.of_draws(simd, timeouts.draws(), &mut table);
    let timeout_ms = |row: usize| f64::from(table[row * width + cell.column][cell.lane]) * timeouts.unit_ms();
    let mut timeouts_ms = vec![None; electorate.network_size];
    let mut scores = vec![None; if electorate.scores.is_some() { electorate.network_size } else { 0 }];
    for (row, node) in presence.live.iter().enumerate().filter(|(row, _)| cell.key(*row, electorate) != ABSENT) {
        timeouts_ms[*node] = Some(timeout_ms(row));
        if let Some(all) = &electorate.scores {
            scores[*node] = Some(all.latest(row, cell.lane));
        }
    }
    let kind = match usize::try_from(leader) {
        Ok(row) => EventKind::Elected { leader: presence.live[row], timeout_ms: timeout_ms(row) },
        Err(_) => EventKind::Failed,
    };
    Event { round: presence.round + cell.column as u32, ballots, timeouts_ms, scores, kind, ..Event::default() }
}

/// What orders the rows: their keys, with the leader first among its equals.
fn standing<S: Simd>(cell: Cell, row: usize, leader: i32, electorate: &Electorate<S>) -> impl Ord + use<S> {
    (cell.key(row, electorate), row as i32 != leader)
}

#[cold]
pub fn stalled(round: u32, max_ballots: u32, reporter: &mut Reporter) {
    reporter.watcher.observe(Event { round, ballots: max_ballots, kind: EventKind::Stalled, ..Event::default() });
}

/// The round at this place in the batch. Its ballots came from their law, so only the winning one has timeouts.
#[cold]
pub fn ranked<S: Simd>(
    cell: Cell,
    batch: &Batch<S>,
    place: usize,
    electorate: &Electorate<S>,
    reporter: &mut Reporter,
) {
    let presence = &electorate.presence;
    let leader = batch.leaders[place][cell.lane];
    let ballots = batch.ballots[place][cell.lane] as u32;
    if leader == NOBODY {
        return stalled(presence.round + cell.column as u32, electorate.max_ballots, reporter);
    }
    let mut rows: Vec<_> = (0..presence.live.len()).collect();
    rows.sort_by_key(|row| standing(cell, *row, leader, electorate));
    let pool =
        rows[..presence.turnouts[cell.column].pool[cell.lane] as usize].iter().map(|row| presence.live[*row]).collect();
    reporter.watcher.observe(Event { pool, ..ballot(cell, leader, ballots, electorate) });
}

/// A ballot whose votes were cast.
#[cold]
pub fn voted<S: Simd>(
    lane: usize,
    leader: i32,
    ballots: u32,
    mut candidates: Vec<Candidate>,
    electorate: &Electorate<S>,
    reporter: &mut Reporter,
) {
    let cell = Cell { lane, column: 0 };
    candidates.sort_by_key(|candidate| standing(cell, candidate.row, leader, electorate));
    let pool = candidates.iter().map(|candidate| electorate.presence.live[candidate.row]).collect();
    let votes = candidates.iter().map(|candidate| candidate.votes).collect();
    reporter.watcher.observe(Event { pool, votes, ..ballot(cell, leader, ballots, electorate) });
}

/// A ballot that picked a node. It has a timeout if the node was up, and so leads.
#[cold]
pub fn picked(round: u32, ballots: u32, node: usize, timeout_ms: Option<f64>, reporter: &mut Reporter) {
    let kind = timeout_ms.map_or(EventKind::Failed, |timeout_ms| EventKind::Elected { leader: node, timeout_ms });
    reporter.watcher.observe(Event { round, ballots, pool: vec![node], kind, ..Event::default() });
}
