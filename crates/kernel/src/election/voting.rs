//! Ballots that are cast vote by vote, where stake or a bloc makes it matter who stands.
//!
//! The candidates sit in *seats*, numbered from 0. A candidate votes for itself. The Byzantine *bloc* votes for its
//! best-ranked candidate, its *favourite*. Every other node that is up votes for a seat at random.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::engine::{Reporter, Stopped};
use hustings_model::{Network, Retry, Role, Scenario};
use hustings_odds::ballot::Vote;
use hustings_simd::lanes::{Ints, Mask, NOBODY, floats, ints};
use hustings_simd::order::{ABSENT, lowest, row_of, seat_lowest};
use hustings_simd::random::Rng;
use hustings_simd::table::{add_all, add_at, gather, put_at};

use super::electorate::Electorate;
use super::presence::Presence;
use super::trace::{self, Candidate};
use crate::batch::Batch;
use crate::scope::{total_votes, vote_size};

/// What follows a ballot that has no winner.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    /// New timeouts, and so a new pool.
    Redraw,
    /// A vote on the same pool.
    Revote,
    /// A vote on its most-voted half.
    Runoff,
}

/// The candidates of a ballot.
struct Pool<S: Simd> {
    /// How many each lane has, and the seats in use, which are at least as many.
    size: Ints<S>,
    seats: usize,
    /// By seat: its row, or [`NOBODY`]. The seat after those in use takes the rows that have none, and is never read.
    rows: Vec<Ints<S>>,
    /// By seat: the votes that it gives itself, and its key if it is in the bloc.
    own_votes: Vec<Ints<S>>,
    bloc_keys: Vec<Ints<S>>,
    /// The favourite's seat, or [`NOBODY`].
    favourite: Ints<S>,
}

pub struct Voting<S: Simd> {
    next: Next,
    /// The stake in one vote, and the votes that a winner needs.
    vote_size: u64,
    needed: i32,
    /// By row.
    votes: Vec<i32>,
    is_in_bloc: Vec<bool>,
    /// In this round: the bloc's votes, and by row those of the other nodes that are up.
    bloc_votes: Ints<S>,
    free_votes: Vec<Ints<S>>,
    /// By row, in this ballot: the votes that it casts at random, and its key if it is in the bloc.
    random_votes: Vec<Ints<S>>,
    bloc_keys: Vec<Ints<S>>,
    pool: Pool<S>,
    /// By seat: its votes, negated so that the most-voted ranks first.
    tallies: Vec<Ints<S>>,
    /// Memory for the seat that each row, or each old seat, is given.
    new_seats: Vec<Ints<S>>,
    /// Memory for the seat that each row would vote for at random.
    choices: Vec<Ints<S>>,
}

impl<S: Simd> Voting<S> {
    pub fn new(simd: S, scenario: &Scenario, network: &Network) -> Self {
        let vote_size = vote_size(network);
        let zero = ints(simd, 0);
        let by_row = vec![zero; scenario.live_nodes()];
        let by_seat = vec![zero; scenario.election.pool.min(by_row.len())];
        let next = match Vote::of(scenario.election.rule) {
            Some(Vote::Runoff) => Next::Runoff,
            _ if scenario.election.retry == Some(Retry::Redraw) => Next::Redraw,
            _ => Next::Revote,
        };
        let is_in_bloc = |node: usize| scenario.votes_as_bloc() && network.roles[node] == Role::Byzantine;
        Self {
            next,
            vote_size,
            needed: scenario.election.quorum_of(total_votes(network)) as i32,
            votes: network.live().map(|node| (network.stakes[node] / vote_size) as i32).collect(),
            is_in_bloc: network.live().map(is_in_bloc).collect(),
            bloc_votes: zero,
            free_votes: by_row.clone(),
            random_votes: by_row.clone(),
            bloc_keys: by_row.clone(),
            pool: Pool {
                size: zero,
                seats: 0,
                rows: vec![zero; by_seat.len() + 1],
                own_votes: by_seat.clone(),
                bloc_keys: by_seat.clone(),
                favourite: zero,
            },
            tallies: by_seat,
            new_seats: by_row.clone(),
            choices: by_row,
        }
    }

    /// Holds the batch's rounds.
    #[simd]
    pub fn hold(
        &mut self,
        simd: S,
        batch: &mut Batch<S>,
        electorate: &mut Electorate<S>,
        rng: &mut Rng<S>,
        reporter: &mut Reporter,
    ) -> Result<(), Stopped> {
        for round in 0..batch.rounds {
            electorate.presence.begin_rounds::<1>(simd, rng);
            let mut is_open = self.count_voters(simd, &electorate.presence);
            electorate.timeouts.draw::<1>(simd, rng);
            electorate.finish_keys(Mask::splat(simd, true), rng);
            self.seat_best_ranked(simd, electorate, rng);
            if self.next == Next::Revote {
                is_open &= self.most_for_one(simd).simd_ge(self.needed);
            }
            batch.leaders[round] = ints(simd, NOBODY);
            for ballot in 1..=electorate.max_ballots {
                let winner = self.cast(is_open, rng);
                let has_won = winner.simd_ge(0);
                batch.leaders[round] = has_won.select(winner, batch.leaders[round]);
                batch.draws[round] = has_won.select(gather(electorate.timeouts.draws(), winner), batch.draws[round]);
                batch.ballots[round] = has_won.select(floats(simd, ballot as f32), batch.ballots[round]);
                if let Some(lane) = electorate.traced_lane.filter(|lane| is_open.test(*lane)) {
                    trace::voted(lane, winner[lane], ballot, self.candidates(lane), electorate, reporter);
                }
                // A lone candidate that fails would fail in the same way again.
                is_open &= !has_won & (self.pool.size.simd_gt(1) | Mask::splat(simd, self.next == Next::Redraw));
                if !is_open.any_true() || ballot == electorate.max_ballots {
                    break;
                }
                self.prepare_next_ballot(is_open, electorate, rng);
                reporter.add_work(4 * self.votes.len(), 0)?;
            }
            if electorate.traced_lane.is_some_and(|lane| batch.leaders[round][lane] == NOBODY) {
                trace::stalled(electorate.presence.round, electorate.max_ballots, reporter);
            }
            electorate.end_rounds(batch.leaders[round]);
        }
        electorate.timeouts.of_draws(simd, &batch.draws[..batch.rounds], &mut batch.timeouts);
        Ok(())
    }

    /// Finds the votes of the nodes that are up. Returns the lanes in which a leader can be elected.
    #[inline(always)]
    fn count_voters(&mut self, simd: S, presence: &Presence<S>) -> Mask<S> {
        let mut all_votes = ints(simd, 0);
        self.bloc_votes = ints(simd, 0);
        for (row, down) in presence.down.iter().enumerate() {
            let votes = !*down & self.votes[row];
            all_votes += votes;
            if self.is_in_bloc[row] {
                self.bloc_votes += votes;
            } else {
                self.free_votes[row] = votes;
            }
        }
        all_votes.simd_ge(self.needed) & presence.turnout().pool.simd_gt(0)
    }

    #[inline(always)]
    fn prepare_next_ballot(&mut self, lanes: Mask<S>, electorate: &mut Electorate<S>, rng: &mut Rng<S>) {
        match self.next {
            Next::Redraw => {
                electorate.timeouts.redraw(lanes, rng);
                electorate.finish_keys(lanes, rng);
                self.seat_best_ranked(lanes.token(), electorate, rng);
            }
            Next::Revote => {}
            Next::Runoff => self.seat_most_voted(lanes.token(), rng),
        }
    }

    /// Makes a pool of the rows with the lowest keys.
    #[simd]
    fn seat_best_ranked(&mut self, simd: S, electorate: &Electorate<S>, rng: &mut Rng<S>) {
        let keys = &electorate.timeouts.keys;
        let pool = &mut self.pool;
        pool.size = electorate.presence.turnout().pool;
        pool.seats = self.tallies.len();
        seat_lowest(pool.size, pool.seats, keys, &mut self.new_seats, rng);
        pool.rows.fill(ints(simd, NOBODY));
        let spare_seat = ints(simd, pool.seats as i32);
        for (row, seat) in self.new_seats.iter().enumerate() {
            put_at(&mut pool.rows, seat.simd_ge(0).select(*seat, spare_seat), ints(simd, row as i32));
            self.bloc_keys[row] = if self.is_in_bloc[row] { keys[row].min(ABSENT - 1) } else { ints(simd, ABSENT) };
        }
        pool.favourite = ints(simd, NOBODY);
        self.prepare_votes(simd, rng);
    }

    /// Keeps the most-voted half of the pool.
    #[simd]
    fn seat_most_voted(&mut self, simd: S, rng: &mut Rng<S>) {
        let pool = &mut self.pool;
        let new_seats = &mut self.new_seats[..pool.seats];
        let tallies = &self.tallies[..pool.seats];
        let spare_seat = ints(simd, pool.seats as i32);
        pool.size = (pool.size + 1) >> 1;
        seat_lowest(pool.size, pool.seats.div_ceil(2), tallies, new_seats, rng);
        // No candidate moves to a later seat, so none is overwritten before it has moved.
        for (old_seat, seat) in new_seats.iter().enumerate() {
            let row = std::mem::replace(&mut pool.rows[old_seat], ints(simd, NOBODY));
            put_at(&mut pool.rows[..=pool.seats], seat.simd_ge(0).select(*seat, spare_seat), row);
        }
        pool.seats = pool.seats.div_ceil(2);
        pool.favourite = pool.favourite.simd_ge(0).select(gather(new_seats, pool.favourite), pool.favourite);
        self.prepare_votes(simd, rng);
    }

    /// Works out who votes how, once the pool's rows are known. A favourite that is still seated stays.
    #[simd]
    fn prepare_votes(&mut self, simd: S, rng: &mut Rng<S>) {
        let pool = &mut self.pool;
        self.random_votes.copy_from_slice(&self.free_votes);
        for (seat, row) in pool.rows[..pool.seats].iter().enumerate() {
            pool.own_votes[seat] = gather(&self.free_votes, *row);
            pool.bloc_keys[seat] = row.simd_ge(0).select(gather(&self.bloc_keys, *row), ints(simd, ABSENT));
            put_at(&mut self.random_votes, *row, ints(simd, 0));
        }
        let bloc_keys = &pool.bloc_keys[..pool.seats];
        let best_key = lowest(simd, bloc_keys);
        let needs_one = pool.favourite.simd_eq(NOBODY) & best_key.simd_ne(ABSENT);
        pool.favourite = needs_one.select(row_of(bloc_keys, best_key, needs_one, rng), pool.favourite);
    }

    /// The most votes that any member of this pool could get.
    #[inline(always)]
    fn most_for_one(&self, simd: S) -> Ints<S> {
        let mut most = self.pool.favourite.simd_ge(0).select(self.bloc_votes, ints(simd, 0));
        for own_votes in &self.pool.own_votes[..self.pool.seats] {
            most = most.max(*own_votes);
        }
        for random_votes in &self.random_votes {
            most += *random_votes;
        }
        most
    }

    /// Holds a ballot. Returns the winner's row in these lanes, or [`NOBODY`].
    #[simd]
    fn cast(&mut self, lanes: Mask<S>, rng: &mut Rng<S>) -> Ints<S> {
        let simd = lanes.token();
        let pool = &self.pool;
        let tallies = &mut self.tallies[..pool.seats];
        tallies.copy_from_slice(&pool.own_votes[..pool.seats]);
        rng.fill_below(pool.size, &mut self.choices);
        add_all(tallies, &self.choices, &self.random_votes);
        add_at(tallies, pool.favourite, self.bloc_votes);
        for (tally, row) in tallies.iter_mut().zip(&pool.rows) {
            *tally = row.simd_ge(0).select(-*tally, ints(simd, ABSENT));
        }
        let best = lowest(simd, tallies);
        let has_winner = lanes & best.simd_le(-self.needed);
        let seat = row_of(tallies, best, has_winner, rng);
        has_winner.select(gather(&pool.rows[..pool.seats], seat), seat)
    }

    /// One lane's pool and its latest votes.
    fn candidates(&self, lane: usize) -> Vec<Candidate> {
        let candidate = |seat: usize| Candidate {
            row: self.pool.rows[seat][lane] as usize,
            votes: -self.tallies[seat][lane] as u64 * self.vote_size,
        };
        (0..self.pool.size[lane] as usize).map(candidate).collect()
    }
}
