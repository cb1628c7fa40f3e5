//! What a selection rule can see and do in a round.

use std::cmp::Reverse;

use hustings_model::{Network, Role, Scenario};
use rand::RngExt;

use crate::hearing::Hearing;
use crate::random::Rng;
use crate::timeouts::TimeoutDraws;

/// The round under way, as a [`Selection`](crate::Selection) sees it.
pub struct Round<'a> {
    /// What is being simulated.
    pub scenario: &'a Scenario,
    /// Each node's law, stake and role.
    pub network: &'a Network,
    /// The trial's generator. A rule must take all its randomness from here.
    pub rng: Rng,
    /// The rounds before this one.
    pub number: u32,
    /// The ballot under way, from 1.
    pub ballot: u32,
    /// The leader of the latest round that had one.
    pub previous_leader: Option<usize>,
    /// The candidates, best-ranked first.
    pub pool: Vec<usize>,
    /// The stake that voted for each candidate in the latest vote.
    pub votes: Vec<u64>,
    /// The stake that a winner needs.
    pub quorum: u64,
    /// Under a protocol: the nodes whose votes made the latest quorum for a block. It is kept only for a rule that picks.
    pub signers: Option<Vec<usize>>,
    /// By node.
    pub(crate) down: Vec<bool>,
    /// By node: the first round in which it may stand again.
    pub(crate) rested_at: Vec<u32>,
    pub(crate) timeouts: TimeoutDraws<'a>,
    /// Whether every node has drawn a timeout in this round.
    pub(crate) has_drawn: bool,
    /// In the latest draw, which is how long the pool took to form.
    pub(crate) slowest_in_pool_ms: f64,
    /// Set while a ballot is held as one node hears it.
    pub(crate) hearing: Option<Hearing>,
    votes_as_bloc: bool,
    /// Memory that is used again: the nodes that can stand, and each node's place in the pool.
    ranking: Vec<Ranked>,
    seats: Vec<Option<usize>>,
}

/// A node that can stand.
struct Ranked {
    score: f64,
    /// Orders equal scores.
    lot: u64,
    node: usize,
}

/// What a voter has to choose from. A *seat* is a place in the pool.
struct Choice {
    seats: usize,
    own_seat: Option<usize>,
    favourite: Option<usize>,
}

impl<'a> Round<'a> {
    pub(crate) fn new(scenario: &'a Scenario, network: &'a Network, rng: Rng) -> Self {
        Self {
            scenario,
            network,
            rng,
            number: 0,
            ballot: 0,
            previous_leader: None,
            pool: Vec::new(),
            votes: Vec::new(),
            quorum: scenario.election.quorum_of(network.total_stake()),
            signers: None,
            down: network.roles.iter().map(|role| *role == Role::Crashed).collect(),
            rested_at: vec![0; network.nodes()],
            timeouts: TimeoutDraws::new(scenario, network),
            has_drawn: false,
            slowest_in_pool_ms: 0.0,
            hearing: None,
            votes_as_bloc: scenario.votes_as_bloc(),
            ranking: Vec::new(),
            seats: vec![None; network.nodes()],
        }
    }

    /// Whether the node is crashed or in an outage.
    pub fn is_down(&self, node: usize) -> bool {
        self.down[node]
    }

    /// Whether the node led too lately to stand.
    pub fn is_resting(&self, node: usize) -> bool {
        self.rested_at[node] > self.number
    }

    /// Whether the node is neither down nor resting.
    pub fn can_stand(&self, node: usize) -> bool {
        !self.is_down(node) && !self.is_resting(node)
    }

    /// Whether some node can stand, and enough stake is up to make a quorum.
    pub(crate) fn can_elect(&self) -> bool {
        let nodes = || 0..self.network.nodes();
        let stake_up: u64 = nodes().filter(|node| !self.is_down(*node)).map(|node| self.network.stakes[node]).sum();
        stake_up >= self.quorum && nodes().any(|node| self.can_stand(node))
    }

    /// The node's timeout in the latest draw.
    pub fn timeout_ms(&self, node: usize) -> f64 {
        self.timeouts.latest[node].timeout_ms
    }

    pub(crate) fn draw_timeouts(&mut self) {
        for node in 0..self.network.nodes() {
            self.timeouts.draw(node, &mut self.rng);
        }
        self.has_drawn = true;
    }

    /// Every node draws a timeout, and the `size` lowest that can stand become the pool. Ties go by lot.
    pub fn draw_pool(&mut self, size: usize) {
        if let Some(hearing) = &mut self.hearing {
            return hearing.fill_pool(size.min(self.network.nodes()), &mut self.pool);
        }
        self.draw_timeouts();
        self.ranking.clear();
        for node in 0..self.network.nodes() {
            if self.can_stand(node) {
                self.ranking.push(Ranked { score: self.timeouts.latest[node].score, lot: self.rng.random(), node });
            }
        }
        let order = |a: &Ranked, b: &Ranked| a.score.total_cmp(&b.score).then(a.lot.cmp(&b.lot));
        if size < self.ranking.len() {
            self.ranking.select_nth_unstable_by(size.saturating_sub(1), order);
            self.ranking.truncate(size);
        }
        self.ranking.sort_unstable_by(order);
        self.pool.clear();
        self.pool.extend(self.ranking.iter().map(|ranked| ranked.node));
        self.slowest_in_pool_ms = self.pool.iter().map(|node| self.timeouts.instant_wait_ms(*node)).fold(0.0, f64::max);
    }

    /// Candidates vote for themselves, a bloc for its best-ranked candidate, and the rest at random.
    pub fn vote(&mut self) {
        if let Some(hearing) = &mut self.hearing {
            return hearing.count_votes(&mut self.pool, &mut self.votes);
        }
        let favourite = self.favourite(&self.pool);
        for (seat, candidate) in self.pool.iter().enumerate() {
            self.seats[*candidate] = Some(seat);
        }
        self.votes.clear();
        self.votes.resize(self.pool.len(), 0);
        for node in 0..self.network.nodes() {
            let own_seat = self.seats[node].take();
            if !self.down[node]
                && let Some(seat) = self.choose_seat(node, Choice { own_seat, favourite, seats: self.pool.len() })
            {
                self.votes[seat] += self.network.stakes[node];
            }
        }
    }

    /// Whom one node votes for in this pool. Nothing if it abstains.
    pub(crate) fn vote_of(&mut self, node: usize, pool: &[usize]) -> Option<usize> {
        let own_seat = pool.iter().position(|candidate| *candidate == node);
        let seat = self.choose_seat(node, Choice { own_seat, favourite: self.favourite(pool), seats: pool.len() })?;
        Some(pool[seat])
    }

    #[inline]
    fn choose_seat(&mut self, node: usize, choice: Choice) -> Option<usize> {
        if self.is_in_bloc(node) {
            return choice.favourite;
        }
        choice.own_seat.or_else(|| Some(self.rng.random_range(0..choice.seats)))
    }

    fn is_in_bloc(&self, node: usize) -> bool {
        self.votes_as_bloc && self.network.roles[node] == Role::Byzantine
    }

    /// The seat of the bloc's best-ranked candidate.
    fn favourite(&self, pool: &[usize]) -> Option<usize> {
        pool.iter().position(|candidate| self.is_in_bloc(*candidate))
    }

    /// The candidate with a quorum in the latest vote.
    pub fn quorum_winner(&self) -> Option<usize> {
        self.votes.iter().position(|votes| *votes >= self.quorum).map(|seat| self.pool[seat])
    }

    /// The `count` most-voted candidates, best-ranked first. Ties go by lot.
    pub fn most_voted(&mut self, count: usize) -> Vec<usize> {
        let mut seats: Vec<_> = (0..self.pool.len()).collect();
        seats.sort_by_cached_key(|seat| (Reverse(self.votes[*seat]), self.rng.random::<u64>()));
        seats.truncate(count);
        seats.sort_unstable();
        seats.into_iter().map(|seat| self.pool[seat]).collect()
    }

    /// A node that is not resting, drawn in proportion to its stake times `weight`. Nothing if none has any weight.
    pub fn draw_weighted(&mut self, weight: impl Fn(usize) -> u64) -> Option<usize> {
        let tickets_of = |round: &Self, node: usize| {
            if round.is_resting(node) { 0 } else { u128::from(round.network.stakes[node]) * u128::from(weight(node)) }
        };
        let total: u128 = (0..self.network.nodes()).map(|node| tickets_of(self, node)).sum();
        let ticket = self.rng.random_range(0..total.max(1));
        let mut passed = 0;
        (0..self.network.nodes()).find(|node| {
            passed += tickets_of(self, *node);
            ticket < passed
        })
    }
}
