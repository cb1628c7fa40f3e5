//! A ballot as one node hears it, in an election by messages.
//!
//! A rule is written as if it saw everything: it draws a pool, holds a vote and names the winner. The same rule serves a
//! node that knows only what has reached it. Its ballot is run with that node's knowledge in place of the draws. If it
//! asks for a pool or for votes that the node has yet to hear, it gets a stand-in, its answer is thrown away, and the node
//! is told what to wait for. Then the ballot is run again from the start.
//!
//! Any other draw that the rule makes, such as a lot between tied candidates, comes from a coin that all nodes share. So
//! nodes that heard the same reach the same result.

use rand::{RngExt, SeedableRng};

use crate::elections::Elections;
use crate::random::Rng;
use crate::timeouts::Draw;

/// The timeouts that the nodes drew for one ballot.
#[derive(Debug)]
pub struct Claims {
    /// By node: how long it waits before it claims. Nothing if it may not stand.
    pub waits_ms: Vec<Option<f64>>,
    /// By node: its place among all claims, from 0 for the best.
    pub ranks: Vec<usize>,
    /// How many nodes may stand and are up.
    pub standing: usize,
    draws: Vec<Draw>,
}

impl Claims {
    /// The timeout that the node drew.
    pub fn timeout_ms(&self, node: usize) -> f64 {
        self.draws[node].timeout_ms
    }
}

/// What one node knows of a ballot.
#[derive(Debug, Clone, Default)]
pub struct LocalBallot {
    /// The best claims that it heard, once it has stopped waiting for more.
    pub claimants: Option<Vec<usize>>,
    /// The candidate and the stake of each vote that it heard, once it has stopped waiting for more.
    pub votes: Option<Vec<(usize, u64)>>,
    /// The pool and its votes, as the ballot before left them.
    earlier_pool: Vec<usize>,
    earlier_votes: Vec<u64>,
}

/// How far a ballot gets on what a node knows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Progress {
    /// It needs claims for a pool of this size.
    NeedsClaims(usize),
    /// It needs the votes on this pool.
    NeedsVotes(Vec<usize>),
    /// It is over, with this winner or none. The node's knowledge is now that for the next ballot.
    Over(Option<usize>),
}

/// A node's knowledge while its ballot is run, and the first thing that was found to be missing.
pub struct Hearing {
    ballot: LocalBallot,
    missing: Option<Progress>,
}

impl Hearing {
    pub fn fill_pool(&mut self, size: usize, pool: &mut Vec<usize>) {
        pool.clear();
        match &self.ballot.claimants {
            Some(claimants) => pool.extend(claimants.iter().take(size)),
            None => {
                self.missing.get_or_insert(Progress::NeedsClaims(size));
                pool.extend(0..size);
            }
        }
    }

    /// A candidate whom others voted for joins the pool, though this node did not have it there.
    pub fn count_votes(&mut self, pool: &mut Vec<usize>, totals: &mut Vec<u64>) {
        totals.clear();
        totals.resize(pool.len(), 0);
        let Some(votes) = &self.ballot.votes else {
            self.missing.get_or_insert_with(|| Progress::NeedsVotes(pool.clone()));
            return;
        };
        for &(candidate, stake) in votes {
            match pool.iter().position(|member| *member == candidate) {
                Some(seat) => totals[seat] += stake,
                None => {
                    pool.push(candidate);
                    totals.push(stake);
                }
            }
        }
    }
}

impl Elections<'_> {
    /// Every node draws a timeout. Equal ones are ranked by lot.
    pub fn draw_claims(&mut self) -> Claims {
        let round = &mut self.round;
        let nodes = round.network.nodes();
        round.draw_timeouts();
        let draws = round.timeouts.latest.clone();
        let mut order: Vec<(usize, u64)> = (0..nodes).map(|node| (node, round.rng.random())).collect();
        order.sort_unstable_by(|a, b| draws[a.0].score.total_cmp(&draws[b.0].score).then(a.1.cmp(&b.1)));
        let mut ranks = vec![0; nodes];
        for (rank, (node, _)) in order.into_iter().enumerate() {
            ranks[node] = rank;
        }
        let wait_ms = |node: usize| (!round.is_resting(node)).then(|| round.timeouts.score_ms(&draws[node]));
        let waits_ms = (0..nodes).map(wait_ms).collect();
        let standing = (0..nodes).filter(|node| round.can_stand(*node)).count();
        Claims { waits_ms, ranks, standing, draws }
    }

    /// These are the draws that decided the round, so they are the ones that nodes remember.
    pub fn keep_draws(&mut self, claims: &Claims) {
        self.round.timeouts.latest.copy_from_slice(&claims.draws);
        self.round.has_drawn = true;
    }

    /// Whom this node votes for in its pool. Nothing if it abstains.
    pub fn vote_of(&mut self, node: usize, pool: &[usize]) -> Option<usize> {
        self.round.vote_of(node, pool)
    }

    /// Runs a ballot on what one node knows. `coin` is the same for all nodes in that ballot.
    pub fn hear(&mut self, number: u32, known: &mut LocalBallot, claims: Option<&Claims>, coin: u64) -> Progress {
        let round = &mut self.round;
        round.ballot = number;
        round.pool.clone_from(&known.earlier_pool);
        round.votes.clone_from(&known.earlier_votes);
        if let Some(claims) = claims {
            for &node in known.claimants.iter().flatten().chain(&known.earlier_pool) {
                round.timeouts.latest[node] = claims.draws[node];
            }
        }
        round.hearing = Some(Hearing { ballot: std::mem::take(known), missing: None });
        let own_rng = std::mem::replace(&mut round.rng, Rng::seed_from_u64(coin));
        let winner = self.selection.ballot(round);
        round.rng = own_rng;

        let hearing = round.hearing.take().expect("a rule cannot end a hearing");
        *known = hearing.ballot;
        if let Some(missing) = hearing.missing {
            return missing;
        }
        known.claimants = None;
        known.votes = None;
        known.earlier_pool.clone_from(&round.pool);
        known.earlier_votes.clone_from(&round.votes);
        Progress::Over(winner)
    }
}
