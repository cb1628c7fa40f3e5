//! All tallies of a trial: which are open to votes, and how each one's quorums reach the queue.

use hustings_simd::SimdLevel;

use super::forecast::{Context, Forecast};
use super::tally::{TOLD, Tally, Told, Topic, Vote};
use crate::events::{Content, Event, Post, Queue, Serials, Source, Wave};
use crate::message::{Kind, Message};

/// The oldest tallies are closed once the open ones hold this many votes for each node, or the least number in all.
const VOTES_PER_NODE: usize = 32;
const LEAST_VOTES: usize = 2048;

/// How votes reach their recipients. Both give the same commits from the same draws.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Delivery {
    /// Only a quorum is an event.
    #[default]
    Quorums,
    /// Every copy of every vote is one. It is slower, and is what the other is checked against.
    Literal,
}

/// When a vote is added to its tally.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Counting {
    /// As it is sent, with the times at which all its copies will arrive.
    Ahead(Delivery),
    /// Copy by copy, since what each costs is known only once it arrives.
    OnArrival,
}

struct Slot {
    tally: Tally,
    /// A closed tally takes no more votes, but those that it has still arrive.
    is_open: bool,
    /// Whether another block has votes of the same kind in the same view.
    is_contested: bool,
    forecast: Forecast,
    /// The forecast's event in the queue. Any other of its events there is out of date.
    queued: Event,
    /// Under literal delivery: by lane, the weight that has arrived. And the events that are still to come.
    heard: Vec<i64>,
    pending: usize,
}

/// A quorum, as it is complete at a node.
pub struct Quorum {
    pub node: usize,
    /// The tally's place.
    pub index: usize,
}

pub struct Tallies {
    counting: Counting,
    nodes: usize,
    slots: Vec<Slot>,
    free: Vec<usize>,
    /// Oldest first.
    open: Vec<(Topic, usize)>,
    /// The votes that those hold.
    votes: usize,
    /// Votes for positions before this one are not counted.
    floor: u32,
    serials: Serials,
    context: Context,
    /// The quorums that votes have just completed on arrival.
    counted: Vec<(Quorum, Message)>,
}

impl Tallies {
    pub fn new(counting: Counting, nodes: usize, live_nodes: usize, usual_delay_ms: f64, level: SimdLevel) -> Self {
        Self {
            counting,
            nodes,
            slots: Vec::new(),
            free: Vec::new(),
            open: Vec::new(),
            votes: 0,
            floor: 0,
            serials: Serials(0),
            context: Context { level, usual_delay_ms, live_nodes, column: Wave::default() },
            counted: Vec::new(),
        }
    }

    /// Between trials, when the queue is empty.
    pub fn reset(&mut self, seed: u64) {
        self.close_before(u32::MAX);
        self.floor = 0;
        self.serials = Serials(seed);
    }

    #[inline]
    pub fn tally(&self, index: usize) -> &Tally {
        &self.slots[index].tally
    }

    pub fn name_signers(&mut self, quorum: &Quorum, now_ms: f64, signers: &mut Vec<usize>) {
        self.slots[quorum.index].tally.name_signers(quorum.node, now_ms, signers);
    }

    /// The nodes whose votes on this topic have reached this node.
    pub fn heard(&self, topic: Topic, node: usize, now_ms: f64) -> impl Iterator<Item = usize> {
        self.find(&topic).into_iter().flat_map(move |index| self.tally(index).heard(node, now_ms))
    }

    #[inline]
    fn find(&self, topic: &Topic) -> Option<usize> {
        self.open.iter().rev().find(|(open, _)| open == topic).map(|(_, index)| *index)
    }

    #[inline(always)]
    pub fn add(&mut self, vote: &Vote, queue: &mut Queue, post: &mut Post) {
        if vote.topic.position < self.floor {
            return;
        }
        let index = match self.find(&vote.topic) {
            Some(index) => index,
            None => self.open_for(vote, queue, post),
        };
        self.add_to(index, vote, queue, post);
        if self.slots[index].is_contested
            && let Some(kind) = vote.count.mixed_kind
        {
            self.add_to_mixed(kind, vote, queue, post);
        }
    }

    #[inline(always)]
    fn add_to(&mut self, index: usize, vote: &Vote, queue: &mut Queue, post: &mut Post) {
        if self.counting == Counting::OnArrival {
            return self.add_row_on_arrival(index, vote);
        }
        let slot = &mut self.slots[index];
        if let Some(row) = slot.tally.row_of(vote.voter) {
            return self.repeat(index, row, vote, queue, post);
        }
        slot.tally.push(vote);
        self.votes += 1;
        if self.counting == Counting::Ahead(Delivery::Literal) {
            let row = slot.tally.voters.len() - 1;
            let arrivals_ms = slot.tally.row(row).to_vec();
            slot.post_copies(index, row, &arrivals_ms, queue, post);
        } else if slot.forecast.add_newest(&slot.tally, vote.now_ms, &mut self.context) {
            slot.requeue(index, queue);
        }
    }

    /// Adds the one copy that has reached this node. Any quorum that it completes is then to be [taken](Self::take_counted).
    #[inline]
    pub fn add_arrived(&mut self, vote: &Vote, node: usize, queue: &mut Queue, post: &mut Post) {
        if vote.topic.position < self.floor {
            return;
        }
        let index = match self.find(&vote.topic) {
            Some(index) => index,
            None => self.open_for(vote, queue, post),
        };
        self.add_copy(index, vote, node, vote.arrivals_ms[0]);
        if let Some(kind) = vote.count.mixed_kind.filter(|_| self.slots[index].is_contested) {
            self.add_arrived(&vote.mixed(kind), node, queue, post);
        }
    }

    #[inline(never)]
    fn add_row_on_arrival(&mut self, index: usize, vote: &Vote) {
        for (node, &time_ms) in vote.arrivals_ms.iter().enumerate().filter(|(_, time_ms)| time_ms.is_finite()) {
            self.add_copy(index, vote, node, time_ms);
        }
    }

    #[inline(always)]
    fn add_copy(&mut self, index: usize, vote: &Vote, node: usize, time_ms: f64) {
        let Slot { tally, heard, .. } = &mut self.slots[index];
        let row = tally.row_of(vote.voter).unwrap_or_else(|| {
            self.votes += 1;
            heard.resize(tally.lanes, 0);
            tally.push_unheard(vote)
        });
        let lane = tally.lane_of(node).unwrap_or(0);
        let cell_ms = &mut tally.arrivals_ms[row * tally.stride + lane];
        if *cell_ms < f64::INFINITY || (node == vote.voter && !vote.count.includes_own) {
            return;
        }
        *cell_ms = time_ms;
        heard[lane] += vote.weight as i64;
        if heard[lane] >= tally.needed[lane] {
            let mut told = Told::default();
            tally.tell(lane, f64::MAX, &mut told);
            self.counted.push((Quorum { node, index }, told.message));
        }
    }

    #[inline]
    pub fn take_counted(&mut self) -> Option<(Quorum, Message)> {
        self.counted.pop()
    }

    #[inline(never)]
    fn repeat(&mut self, index: usize, row: usize, vote: &Vote, queue: &mut Queue, post: &mut Post) {
        let slot = &mut self.slots[index];
        let Some(sooner_ms) = slot.tally.repeat(row, vote) else { return };
        if self.counting == Counting::Ahead(Delivery::Literal) {
            slot.post_copies(index, row, &sooner_ms, queue, post);
        } else if slot.forecast.is_upset_by(&slot.tally, &sooner_ms) {
            slot.forecast.revise(&slot.tally, vote.now_ms, &mut self.context);
            slot.requeue(index, queue);
        }
    }

    #[inline(never)]
    fn add_to_mixed(&mut self, kind: Kind, vote: &Vote, queue: &mut Queue, post: &mut Post) {
        self.add(&vote.mixed(kind), queue, post);
    }

    #[inline(never)]
    fn open_for(&mut self, vote: &Vote, queue: &mut Queue, post: &mut Post) -> usize {
        while self.votes > LEAST_VOTES.max(VOTES_PER_NODE * self.nodes) {
            let (_, oldest) = self.open.remove(0);
            self.close(oldest);
        }
        let is_contested = vote.count.mixed_kind.is_some_and(|kind| self.contest(kind, vote, queue, post));
        let index = self.free.pop().unwrap_or_else(|| {
            self.slots.push(Slot::new(Tally::new(vote, self.nodes)));
            self.slots.len() - 1
        });
        let slot = &mut self.slots[index];
        slot.tally.reset(vote, self.serials.next());
        slot.is_open = true;
        slot.is_contested = is_contested;
        slot.forecast.reset();
        slot.heard.clear();
        self.open.push((vote.topic, index));
        index
    }

    /// Says whether another block has votes like this one. If this is the first rival, those start the mixed tally.
    fn contest(&mut self, kind: Kind, vote: &Vote, queue: &mut Queue, post: &mut Post) -> bool {
        let is_rival = |topic: &Topic| Topic { subject: vote.topic.subject, ..*topic } == vote.topic;
        let Some(&(_, rival)) = self.open.iter().rev().find(|(topic, _)| is_rival(topic)) else { return false };
        if std::mem::replace(&mut self.slots[rival].is_contested, true) {
            return true;
        }
        let tally = self.tally(rival);
        let voters: Vec<_> = tally.voters.iter().copied().zip(tally.weights.iter().copied()).collect();
        let table: Vec<_> = tally.arrivals_ms.iter().map(|arrival_ms| arrival_ms.max(vote.now_ms)).collect();
        for ((voter, weight), arrivals_ms) in voters.into_iter().zip(table.chunks(tally.stride)) {
            self.add_to_mixed(kind, &Vote { voter, weight: weight as u64, arrivals_ms, ..*vote }, queue, post);
        }
        true
    }

    /// No vote for an earlier position is counted from now on.
    pub fn close_before(&mut self, position: u32) {
        if position <= self.floor {
            return;
        }
        self.floor = position;
        let mut open = std::mem::take(&mut self.open);
        for (_, index) in open.extract_if(.., |(topic, _)| topic.position < position) {
            self.close(index);
        }
        self.open = open;
    }

    fn close(&mut self, index: usize) {
        self.votes -= self.tally(index).voters.len();
        self.slots[index].is_open = false;
        self.free_if_spent(index);
    }

    #[inline]
    fn free_if_spent(&mut self, index: usize) {
        if self.slots[index].is_spent() {
            self.free.push(index);
        }
    }

    /// The node has started again, and forgets the votes that it had heard.
    pub fn forget(&mut self, node: usize, now_ms: f64, queue: &mut Queue) {
        for index in 0..self.slots.len() {
            let slot = &mut self.slots[index];
            let Some(lane) = slot.tally.lane_of(node).filter(|_| !slot.is_spent()) else { continue };
            if slot.is_open {
                // What has arrived and still waits for its check is lost too.
                slot.tally.forget(lane, if self.counting == Counting::OnArrival { f64::INFINITY } else { now_ms });
            } else {
                slot.tally.needed[lane] = TOLD;
            }
            if self.counting != Counting::Ahead(Delivery::Quorums) {
                slot.heard[lane] = 0;
            } else {
                slot.forecast.revise(&slot.tally, now_ms, &mut self.context);
                slot.requeue(index, queue);
                self.free_if_spent(index);
            }
        }
    }

    /// Takes the queue's first event, which is a tally's.
    #[inline(always)]
    pub fn take_event(&mut self, queue: &mut Queue, told: &mut Told) -> Option<Quorum> {
        let event = queue.first();
        let index = event.index();
        let slot = &mut self.slots[index];
        let source = event.source();
        if source != Source::Counted && event != slot.queued {
            queue.replace_first(Event::NEVER);
            return None;
        }
        let node = event.node();
        let lane = slot.tally.lane_of(node).unwrap_or(0);
        let mut quorum = None;
        if source == Source::Horizon {
            slot.forecast.extend(&slot.tally, event.time_ms(), &mut self.context);
        } else {
            slot.tally.tell(lane, event.time_ms(), told);
            quorum = Some(Quorum { node, index });
        }
        match source {
            Source::Forecast => slot.forecast.advance(lane),
            Source::Counted => slot.pending -= 1,
            Source::Horizon | Source::Envelope => {}
        }
        slot.queued = slot.forecast.next_event(&slot.tally, index);
        queue.replace_first(slot.queued);
        self.free_if_spent(index);
        quorum
    }

    /// Under literal delivery: one copy of a vote arrives.
    pub fn count_copy(&mut self, index: usize, row: usize, lane: usize, time_ms: f64, queue: &mut Queue) {
        let Slot { tally, heard, pending, .. } = &mut self.slots[index];
        *pending -= 1;
        // A vote that was sent twice counts by its earlier copy.
        if tally.row(row)[lane] == time_ms {
            let lacked = heard[lane] < tally.needed[lane];
            heard[lane] += tally.weights[row];
            if lacked && heard[lane] >= tally.needed[lane] {
                *pending += 1;
                queue.push(Event::at_node(time_ms, tally.node_of(lane), tally.serial, Source::Counted, index));
            }
        }
        self.free_if_spent(index);
    }
}

impl Slot {
    fn new(tally: Tally) -> Self {
        let forecast = Forecast::default();
        Self {
            tally,
            is_open: true,
            is_contested: false,
            forecast,
            queued: Event::NEVER,
            heard: Vec::new(),
            pending: 0,
        }
    }

    #[inline]
    fn is_spent(&self) -> bool {
        !self.is_open && self.queued == Event::NEVER && self.pending == 0
    }

    fn requeue(&mut self, index: usize, queue: &mut Queue) {
        let event = self.forecast.next_event(&self.tally, index);
        if event != self.queued {
            self.queued = event;
            queue.push(event);
        }
    }

    fn post_copies(&mut self, index: usize, row: usize, arrivals_ms: &[f64], queue: &mut Queue, post: &mut Post) {
        self.heard.resize(self.tally.lanes, 0);
        self.pending += arrivals_ms.iter().filter(|arrival_ms| arrival_ms.is_finite()).count();
        post.broadcast(Content::Vote { tally: index, row }, arrivals_ms, self.tally.lanes, queue);
    }
}
