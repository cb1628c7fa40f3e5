//! Ballots cast vote by vote, where stake or a bloc makes it matter who stands.

use crate::scope::{total_votes, vote_size};
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::engine::{Reporter, Stopped};
use hustings_model::{Network, Role, Scenario};
use hustings_odds::ballot::Vote;

use super::draw::Timeouts;
use super::presence::Presence;
use super::{Held, trace};
use crate::lanes::{Ints, Mask, NOBODY, add_at, floats, gather, ints};
use crate::order::{ABSENT, nth, row_of, seat_lowest};
use crate::random::Rng;

pub struct Voting<S: Simd> {
    kind: Option<Vote>,
    redraws: bool,
    max_ballots: u32,
    vote_size: u64,
    votes: Vec<i32>,
    needed: i32,
    /// The live nodes that vote at random, and those that vote as one.
    free: Vec<usize>,
    bloc: Vec<usize>,
    /// By node: its place in the pool.
    pub seats: Vec<Ints<S>>,
    /// By seat: its votes, negated so that the most-voted ranks first.
    tallies: Vec<Ints<S>>,
    scratch: Vec<Ints<S>>,
}

impl<S: Simd> Voting<S> {
    #[inline(always)]
    pub fn new(simd: S, scenario: &Scenario, network: &Network) -> Self {
        let (vote_size, zero) = (vote_size(network), ints(simd, 0));
        let (bloc, free): (Vec<_>, Vec<_>) =
            network.live().partition(|node| scenario.votes_as_bloc() && network.roles[*node] == Role::Byzantine);
        Self {
            kind: Vote::of(scenario.election.rule),
            redraws: scenario.election.retry == Some(hustings_model::Retry::Redraw),
            max_ballots: scenario.election.max_ballots,
            vote_size,
            votes: network.stakes.iter().map(|stake| (stake / vote_size) as i32).collect(),
            needed: scenario.election.quorum_of(total_votes(network)) as i32,
            scratch: vec![zero; bloc.len().max(scenario.election.pool)],
            free,
            bloc,
            seats: vec![zero; network.nodes()],
            tallies: vec![zero; scenario.election.pool],
        }
    }

    #[simd]
    pub fn hold(
        &mut self,
        simd: S,
        (round, traced): (u32, Option<usize>),
        presence: &Presence<S>,
        timeouts: &mut Timeouts<S>,
        rng: &mut Rng<S>,
        reporter: &mut Reporter,
    ) -> Result<Held<S>, Stopped> {
        let mut held = Held::stalled(simd);
        let mut present = ints(simd, 0);
        for &node in &presence.live {
            present += !presence.down[node] & self.votes[node];
        }
        let mut open = present.simd_ge(self.needed) & presence.pool.simd_gt(0);
        let (mut pool, mut most, mut favourite) = (presence.pool, self.tallies.len(), ints(simd, NOBODY));
        for ballot in 1..=self.max_ballots {
            if ballot == 1 || self.redraws {
                timeouts.draw((ballot > 1).then_some(open), presence, rng);
                seat_lowest(pool, most, &timeouts.keys, &mut self.seats, rng);
                favourite = self.favourite(&timeouts.keys, rng);
                if !self.redraws && self.kind == Some(Vote::Quorum) {
                    open &= self.best_case(presence, favourite).simd_ge(self.needed);
                }
            }
            self.cast(pool, most, favourite, presence, rng);
            let best = nth(&self.tallies[..most], ints(simd, 0), 1);
            let won = open & best.simd_le(-self.needed);
            if won.any_true() {
                let seat = row_of(&self.tallies[..most], best, won, rng);
                let leader = row_of(&self.seats, seat, won, rng);
                let timeout = timeouts.of_key(gather(&timeouts.keys, leader), leader);
                held.leader = won.select(leader, held.leader);
                held.timeout = won.select(timeout, held.timeout);
                held.ballots = won.select(floats(simd, ballot as f32), held.ballots);
            }
            if let Some(lane) = traced.filter(|lane| open.test(*lane)) {
                let votes = |node: usize| {
                    self.tallies.get(self.seats[node][lane] as usize).map(|tally| -tally[lane] as u64 * self.vote_size)
                };
                trace::voted(lane, (round, ballot), held, votes, timeouts, reporter);
            }
            // A lone candidate that fails would fail in the same way again.
            open &= !won & (pool.simd_gt(1) | Mask::splat(simd, self.redraws));
            if !open.any_true() {
                break;
            }
            if self.kind == Some(Vote::Runoff) {
                pool = (pool + 1) >> 1;
                seat_lowest(pool, most.div_ceil(2), &self.tallies[..most], &mut self.scratch[..most], rng);
                for seat in &mut self.seats {
                    *seat = seat.simd_ge(0).select(gather(&self.scratch[..most], *seat), *seat);
                }
                most = most.div_ceil(2);
                favourite =
                    gather(&self.seats, favourite).simd_ge(0).select(favourite, self.favourite(&timeouts.keys, rng));
            }
            reporter.add_work(4 * self.seats.len(), 0)?;
        }
        if traced.is_some_and(|lane| held.leader[lane] == NOBODY) {
            trace::stalled(round, self.max_ballots, reporter);
        }
        Ok(held)
    }

    /// The best-ranked Byzantine candidate.
    #[inline(always)]
    fn favourite(&mut self, keys: &[Ints<S>], rng: &mut Rng<S>) -> Ints<S> {
        let simd = keys[0].simd;
        let candidates = &mut self.scratch[..self.bloc.len()];
        for (key, &node) in candidates.iter_mut().zip(&self.bloc) {
            *key = self.seats[node].simd_ge(0).select(keys[node], ints(simd, ABSENT));
        }
        let best = nth(candidates, ints(simd, 0), 1);
        let place = row_of(candidates, best, best.simd_ne(ABSENT), rng);
        Ints::from_fn(simd, |lane| self.bloc.get(place[lane] as usize).map_or(NOBODY, |node| *node as i32))
    }

    /// The most votes that any member of this pool could get.
    #[inline(always)]
    fn best_case(&self, presence: &Presence<S>, favourite: Ints<S>) -> Ints<S> {
        let zero = ints(favourite.simd, 0);
        let (mut undecided, mut head_start) = (zero, zero);
        for &node in &self.bloc {
            head_start += favourite.simd_ge(0).select(!presence.down[node] & self.votes[node], zero);
        }
        for &node in &self.free {
            let (votes, stands) = (!presence.down[node] & self.votes[node], self.seats[node].simd_ge(0));
            undecided += stands.select(zero, votes);
            head_start = head_start.max(stands.select(votes, zero));
        }
        undecided + head_start
    }

    #[inline(always)]
    fn cast(&mut self, pool: Ints<S>, most: usize, favourite: Ints<S>, presence: &Presence<S>, rng: &mut Rng<S>) {
        let (simd, tallies) = (pool.simd, &mut self.tallies[..most]);
        for (seat, tally) in tallies.iter_mut().enumerate() {
            *tally = pool.simd_gt(seat as i32).select(ints(simd, 0), ints(simd, ABSENT));
        }
        let mut draws = *rng;
        for &node in &self.free {
            let choice = self.seats[node].simd_ge(0).select(self.seats[node], draws.below(pool));
            add_at(tallies, choice, !presence.down[node] & -self.votes[node]);
        }
        *rng = draws;
        let mut against = ints(simd, 0);
        for &node in &self.bloc {
            against -= !presence.down[node] & self.votes[node];
        }
        add_at(tallies, favourite.simd_ge(0).select(gather(&self.seats, favourite), favourite), against);
    }
}
