//! An election as each node takes part in it, by claims and votes that can be late or lost.
//!
//! 1. A node that may stand draws a timeout. When that runs out it sends all a *claim*, unless it has heard enough
//!    better ones to fill the pool.
//! 2. Once it has a claim for each place in the pool, it waits `claim_wait_ms`. The best claims by then are its pool.
//! 3. If the rule has a vote, it sends its own. It stops listening when one candidate has a quorum, when all nodes have
//!    voted, or `claim_wait_ms` after enough have for the protocol's quorum.
//! 4. It follows the winner among what it heard, or goes on to another ballot.

use std::rc::Rc;

use hustings_model::Role;
use hustings_model::trace::ActionKind;
use hustings_reference::{Claims, LocalBallot, Progress};

use super::contests::Ballot;
use super::{Leader, ViewId};
use crate::events::REPLICA_TIMERS;
use crate::message::{Count, Kind, Message};
use crate::quorums::Topic;
use crate::receiving::Entry;
use crate::world::World;

pub const CLAIM_TIMER: usize = REPLICA_TIMERS;
const WAIT_TIMER: usize = REPLICA_TIMERS + 1;
pub const ELECTION_TIMERS: [&str; 2] = ["claim", "election"];

const CLAIM: Kind = Kind::new("claim");
/// A vote is counted among all votes, toward enough of them, and toward its candidate's quorum.
const VOTE: Kind = Kind::new("election-vote");
const ENOUGH_VOTES: Kind = Kind::new("enough-votes");
const WINNING_VOTES: Kind = Kind::new("winning-votes");

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Over,
    Starting,
    Claiming {
        places: usize,
    },
    Voting,
}

/// One node's part in its latest election.
#[derive(Default)]
pub struct Voter {
    view: Option<ViewId>,
    /// The height toward which its messages count.
    height: u32,
    started_ms: f64,
    stage: Stage,
    /// Whether it has heard enough, and is in its last wait.
    is_waiting: bool,
    ballot: Option<Rc<Ballot>>,
    claims: Option<Rc<Claims>>,
    known: LocalBallot,
    /// Whom it follows in two views, since a pipeline elects a view ahead. The later is first.
    followed: [Option<(ViewId, Leader)>; 2],
}

impl Voter {
    fn ballot_number(&self) -> u32 {
        self.ballot.as_ref().map_or(0, |ballot| ballot.number)
    }
}

impl World<'_, '_> {
    pub(crate) fn followed_by(&self, node: usize, view: ViewId) -> Option<Leader> {
        self.leaders.voters[node].followed.iter().flatten().find(|(of, _)| *of == view).map(|(_, leader)| *leader)
    }

    pub(crate) fn start_election(&mut self, node: usize, view: ViewId, height: u32, start_ms: f64) {
        if self.leaders.voters[node].view == Some(view) || self.followed_by(node, view).is_some() {
            return;
        }
        let voter = &mut self.leaders.voters[node];
        let followed = voter.followed;
        *voter = Voter { view: Some(view), height, started_ms: start_ms, followed, ..Voter::default() };
        voter.stage = Stage::Starting;
        self.timers.stop(node, CLAIM_TIMER);
        self.timers.set(node, WAIT_TIMER, start_ms);
    }

    pub(crate) fn forget_elections(&mut self, node: usize) {
        if let Some(voter) = self.leaders.voters.get_mut(node) {
            *voter = Voter::default();
        }
    }

    /// One of the node's election timers has run out. Says whether it now follows a leader.
    pub(crate) fn on_election_timer(&mut self, node: usize, timer: usize) -> bool {
        match self.leaders.voters[node].stage {
            Stage::Over => false,
            Stage::Starting => self.open_contest(node) && self.go_on(node),
            Stage::Claiming { places } if timer == CLAIM_TIMER => {
                self.claim(node, places);
                false
            }
            Stage::Claiming { places } => {
                self.timers.stop(node, CLAIM_TIMER);
                let mut claimants = self.claimants(node);
                claimants.truncate(places);
                self.leaders.voters[node].known.claimants = Some(claimants);
                self.go_on(node)
            }
            Stage::Voting => {
                self.leaders.voters[node].known.votes = Some(self.votes_heard(node));
                self.go_on(node)
            }
        }
    }

    /// The node may have heard enough claims or votes. If so, its wait starts, or ends.
    pub(crate) fn on_election_news(&mut self, node: usize) {
        let voter = &self.leaders.voters[node];
        let has_enough = match voter.stage {
            Stage::Over | Stage::Starting => false,
            Stage::Claiming { places } => !voter.is_waiting && self.heard(node, CLAIM).count() >= places,
            Stage::Voting if self.is_vote_decided(node) => return self.timers.set(node, WAIT_TIMER, self.now_ms),
            Stage::Voting => {
                let weight: u64 = self.heard(node, VOTE).map(|voter| self.monitor.weight_of(voter)).sum();
                !voter.is_waiting && weight >= self.settings.quorum
            }
        };
        if has_enough {
            self.leaders.voters[node].is_waiting = true;
            self.timers.set(node, WAIT_TIMER, self.now_ms + self.leaders.claim_wait_ms.unwrap_or(0.0));
        }
    }

    /// Says whether the node has a first ballot to take part in.
    fn open_contest(&mut self, node: usize) -> bool {
        let view = self.leaders.voters[node].view.unwrap_or_default();
        let leaders = &mut self.leaders;
        let mut is_same_round = true;
        if self.settings.consensus.protocol.is_pipelined
            && let Some((earlier, winner)) = leaders.contests.won_before(view)
        {
            if let Some(claims) = leaders.contests.claims_of(earlier) {
                leaders.elections.keep_draws(&claims);
            }
            leaders.elections.end_round(Some(winner));
            is_same_round = false;
        }
        leaders.contests.open(view, is_same_round);
        self.next_ballot(node)
    }

    fn next_ballot(&mut self, node: usize) -> bool {
        let voter = &mut self.leaders.voters[node];
        let number = voter.ballot_number() + 1;
        let contest = self.leaders.contests.get(voter.view.unwrap_or_default());
        let contest = contest.filter(|_| number <= self.settings.scenario.election.max_ballots);
        voter.ballot = contest.and_then(|contest| contest.ballot(number, self.settings.nodes, &mut self.rng));
        voter.stage = Stage::Over;
        voter.ballot.is_some()
    }

    /// Runs the rule on what the node knows, until it has to wait. Says whether it follows a leader.
    fn go_on(&mut self, node: usize) -> bool {
        loop {
            let voter = &mut self.leaders.voters[node];
            voter.stage = Stage::Over;
            voter.is_waiting = false;
            let Some(ballot) = voter.ballot.clone() else { return false };
            match self.leaders.elections.hear(ballot.number, &mut voter.known, voter.claims.as_deref(), ballot.coin) {
                Progress::NeedsClaims(size) => self.stand(node, &ballot, size),
                Progress::NeedsVotes(pool) => self.cast_vote(node, &ballot, &pool),
                Progress::Over(Some(winner)) => {
                    self.follow(node, winner);
                    return true;
                }
                Progress::Over(None) if self.next_ballot(node) => continue,
                Progress::Over(None) => {}
            }
            self.on_election_news(node);
            return false;
        }
    }

    fn stand(&mut self, node: usize, ballot: &Ballot, size: usize) {
        let claims = ballot.claims.get_or_init(|| {
            self.note_who_is_down();
            Rc::new(self.leaders.elections.draw_claims())
        });
        if let Some(wait_ms) = claims.waits_ms[node] {
            self.timers.set(node, CLAIM_TIMER, self.now_ms + wait_ms);
        }
        let voter = &mut self.leaders.voters[node];
        // It does not wait for claims that cannot come.
        voter.stage = Stage::Claiming { places: size.min(claims.standing).max(1) };
        voter.claims = Some(claims.clone());
    }

    fn claim(&mut self, node: usize, places: usize) {
        let Some(claims) = &self.leaders.voters[node].claims else { return };
        let better = self.heard(node, CLAIM).filter(|rival| claims.ranks[*rival] < claims.ranks[node]).count();
        if better < places {
            self.send_in_election(node, CLAIM, &[self.entry(node, Count::new(CLAIM, places as u64), 0, 1)]);
        }
    }

    fn cast_vote(&mut self, node: usize, ballot: &Ballot, pool: &[usize]) {
        self.leaders.voters[node].stage = Stage::Voting;
        // A node that has started again may have voted already.
        let choice = ballot.choices[node].get().or_else(|| self.leaders.elections.vote_of(node, pool));
        ballot.choices[node].set(choice);
        let all = self.entry(node, Count::new(VOTE, self.settings.nodes as u64), 0, 1);
        let enough = self.entry(node, Count::new(ENOUGH_VOTES, self.settings.quorum), 0, self.monitor.weight_of(node));
        let to_win = self.leaders.elections.round.quorum;
        let Some(candidate) = choice.filter(|_| to_win > 0) else {
            return self.send_in_election(node, VOTE, &[all, enough]);
        };
        let winning =
            self.entry(node, Count::new(WINNING_VOTES, to_win), candidate as u64 + 1, self.network.stakes[node]);
        self.send_in_election(node, VOTE, &[all, enough, winning]);
    }

    fn follow(&mut self, node: usize, winner: usize) {
        let voter = &mut self.leaders.voters[node];
        let view = voter.view.unwrap_or_default();
        let mut leader = Leader {
            elected_after_ms: self.now_ms - voter.started_ms,
            timeout_ms: voter.claims.as_ref().map_or(f64::NAN, |claims| claims.timeout_ms(winner)),
            ballots: f64::from(voter.ballot_number()),
            ..Leader::unelected(winner)
        };
        if let Some(contest) = self.leaders.contests.get(view) {
            leader.ballots += f64::from(contest.earlier_ballots);
            contest.note_winner(winner, voter.claims.as_ref());
            if self.network.roles[node] == Role::Honest {
                contest.note_honest_follower(winner, &mut self.monitor.sums);
            }
        }
        voter.followed = [Some((view, leader)), voter.followed[0]];
        let height = voter.height;
        self.leaders.latest = Some(winner);
        self.trace_action(node, height, Some(view.view), || ActionKind::Follow(winner));
    }

    /// The nodes whose claims it has heard, best first.
    fn claimants(&self, node: usize) -> Vec<usize> {
        let mut claimants: Vec<_> = self.heard(node, CLAIM).collect();
        if let Some(claims) = &self.leaders.voters[node].claims {
            claimants.sort_unstable_by_key(|claimant| claims.ranks[*claimant]);
        }
        claimants
    }

    /// The candidate and the stake of each vote that it has heard.
    fn votes_heard(&self, node: usize) -> Vec<(usize, u64)> {
        let Some(ballot) = &self.leaders.voters[node].ballot else { return Vec::new() };
        let vote_of = |voter: usize| Some((ballot.choices[voter].get()?, self.network.stakes[voter]));
        self.heard(node, VOTE).filter_map(vote_of).collect()
    }

    /// Whether it has heard every node's vote, or a quorum for one candidate.
    fn is_vote_decided(&self, node: usize) -> bool {
        if self.heard(node, VOTE).count() == self.settings.nodes {
            return true;
        }
        let to_win = self.leaders.elections.round.quorum;
        if to_win == 0 {
            return false;
        }
        let mut stakes = vec![0; self.settings.nodes];
        for (candidate, stake) in self.votes_heard(node) {
            stakes[candidate] += stake;
        }
        stakes.iter().any(|stake| *stake >= to_win)
    }

    fn heard(&self, node: usize, kind: Kind) -> impl Iterator<Item = usize> {
        self.tallies.heard(self.election_topic(node, kind), node, self.now_ms)
    }

    fn election_message(&self, node: usize, kind: Kind) -> Message {
        let voter = &self.leaders.voters[node];
        Message::new(kind, voter.height, voter.view.unwrap_or_default().view)
    }

    fn election_topic(&self, node: usize, kind: Kind) -> Topic {
        let topic = self.topic_of(&self.election_message(node, kind), kind);
        Topic { ballot: self.leaders.voters[node].ballot_number(), ..topic }
    }

    fn entry(&self, node: usize, count: Count, subject: u64, weight: u64) -> Entry {
        Entry { topic: Topic { subject, ..self.election_topic(node, count.kind) }, count, weight }
    }

    fn send_in_election(&mut self, node: usize, kind: Kind, entries: &[Entry]) {
        let message = self.election_message(node, kind);
        self.draw_arrivals(node, &message);
        self.cast(node, &message, entries.iter().copied());
    }
}
