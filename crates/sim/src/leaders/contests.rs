//! What all nodes share in elections by messages: the draws, which are made once, and the record of splits.

use std::cell::{Cell, OnceCell};
use std::collections::VecDeque;
use std::rc::Rc;

use hustings_model::ChainSums;
use hustings_reference::{Claims, Rng};
use rand::RngExt;

use super::ViewId;

/// The elections that stay on record, and the ballots of each, for the nodes that come to them late.
const CONTESTS_KEPT: usize = 128;
const BALLOTS_KEPT: usize = 8;

/// One ballot. A node learns an entry only from the message that would carry it.
pub struct Ballot {
    /// From 1.
    pub number: u32,
    pub coin: u64,
    /// Drawn when the first node needs them.
    pub claims: OnceCell<Rc<Claims>>,
    /// By node: the candidate that it voted for.
    pub choices: Vec<Cell<Option<usize>>>,
}

/// One view's election.
pub struct Contest {
    view: ViewId,
    ballots: VecDeque<Rc<Ballot>>,
    /// Those of the same round's earlier views.
    pub earlier_ballots: u32,
    /// The first leader that any node followed, and the draws from which it came.
    pub winner: Option<usize>,
    claims: Option<Rc<Claims>>,
    /// The first leader that an honest node followed, and how many have followed one.
    honest_choice: Option<usize>,
    honest_followers: u32,
    is_split: bool,
}

impl Contest {
    /// Nothing if that ballot is long past.
    pub fn ballot(&mut self, number: u32, nodes: usize, rng: &mut Rng) -> Option<Rc<Ballot>> {
        if number > self.ballots_held() {
            if self.ballots.len() == BALLOTS_KEPT {
                self.ballots.pop_front();
            }
            let choices = vec![Cell::new(None); nodes];
            self.ballots.push_back(Rc::new(Ballot { number, coin: rng.random(), claims: OnceCell::new(), choices }));
        }
        self.ballots.iter().rev().find(|ballot| ballot.number == number).cloned()
    }

    fn ballots_held(&self) -> u32 {
        self.ballots.back().map_or(0, |ballot| ballot.number)
    }

    pub fn note_winner(&mut self, winner: usize, claims: Option<&Rc<Claims>>) {
        if self.winner.is_none() {
            self.winner = Some(winner);
            self.claims = claims.cloned();
        }
    }

    pub fn note_honest_follower(&mut self, leader: usize, sums: &mut ChainSums) {
        self.honest_followers += 1;
        if self.honest_followers == 2 {
            sums.elections += 1;
        }
        if *self.honest_choice.get_or_insert(leader) != leader && !self.is_split {
            self.is_split = true;
            sums.splits += 1;
        }
    }
}

/// In order of their views.
#[derive(Default)]
pub struct Contests(VecDeque<Contest>);

impl Contests {
    fn place_of(&self, view: ViewId) -> Result<usize, usize> {
        match self.0.back() {
            Some(latest) if latest.view == view => Ok(self.0.len() - 1),
            _ => self.0.binary_search_by_key(&view, |contest| contest.view),
        }
    }

    pub fn get(&mut self, view: ViewId) -> Option<&mut Contest> {
        let place = self.place_of(view).ok()?;
        self.0.get_mut(place)
    }

    pub fn claims_of(&mut self, view: ViewId) -> Option<Rc<Claims>> {
        self.get(view)?.claims.clone()
    }

    /// The latest one's view and winner, if it has one and this view comes after it.
    pub fn won_before(&self, view: ViewId) -> Option<(ViewId, usize)> {
        let latest = self.0.back().filter(|latest| latest.view < view)?;
        Some((latest.view, latest.winner?))
    }

    /// Puts the view on record, unless it is there or long past. `is_same_round` says whether the view before it is.
    pub fn open(&mut self, view: ViewId, is_same_round: bool) {
        let Err(place) = self.place_of(view) else { return };
        let before = place.checked_sub(1).map(|place| &self.0[place]);
        let before = before.filter(|before| is_same_round && before.view.height == view.height);
        let contest = Contest {
            view,
            ballots: VecDeque::new(),
            earlier_ballots: before.map_or(0, |before| before.earlier_ballots.saturating_add(before.ballots_held())),
            winner: None,
            claims: None,
            honest_choice: None,
            honest_followers: 0,
            is_split: false,
        };
        self.0.insert(place, contest);
        if self.0.len() > CONTESTS_KEPT {
            self.0.pop_front();
        }
    }
}
