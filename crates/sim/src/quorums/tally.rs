//! The votes on one topic, and when each reaches each recipient.

use crate::events::padded;
use crate::message::{Certificate, Count, Kind, Message};

/// Stands in `needed` for a recipient that has been told of its quorum.
pub const TOLD: i64 = i64::MAX;
const NO_ROW: u16 = u16::MAX;

/// Votes with the same topic add up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Topic {
    /// The id of a block, a candidate, or 0.
    pub subject: u64,
    pub kind: Kind,
    /// The height or, where views are numbered through the whole chain, the view.
    pub position: u32,
    pub view: u32,
    /// From 1 in an election, and 0 in a protocol's own votes.
    pub ballot: u32,
    /// Nothing if the votes go to all.
    pub recipient: Option<u16>,
}

/// A vote as it is sent.
#[derive(Clone, Copy)]
pub struct Vote<'a> {
    pub topic: Topic,
    pub count: Count,
    pub message: &'a Message,
    pub voter: usize,
    pub weight: u64,
    /// By node, in whole vectors. It is one time if the topic has one recipient.
    pub arrivals_ms: &'a [f64],
    pub now_ms: f64,
}

impl Vote<'_> {
    /// The same vote, as it is counted with those for all other blocks.
    pub fn mixed(&self, kind: Kind) -> Self {
        Self {
            topic: Topic { kind, subject: 0, ..self.topic },
            count: Count { mixed_kind: None, ..self.count },
            ..*self
        }
    }
}

/// What a recipient is told of a quorum. The next is mostly told the same, so that is not made again.
pub struct Told {
    pub message: Message,
    /// That of its tally.
    serial: u64,
}

impl Default for Told {
    fn default() -> Self {
        Self { message: Message::new(Kind::CHAIN, 0, 0), serial: 0 }
    }
}

/// A table with a row for each voter and a *lane* for each recipient.
pub struct Tally {
    pub topic: Topic,
    /// What a recipient is told.
    pub message: Message,
    pub serial: u64,
    pub lanes: usize,
    /// The length of a row.
    pub stride: usize,
    pub arrivals_ms: Vec<f64>,
    /// By row.
    pub voters: Vec<usize>,
    pub weights: Vec<i64>,
    pub lightest: i64,
    /// The weight that makes a quorum, and that of all votes so far.
    pub quorum: i64,
    pub sent: i64,
    /// By lane: the quorum, or [`TOLD`].
    pub needed: Vec<i64>,
    /// Whether the selection rule has been told who signed it.
    has_named_signers: bool,
    /// By node.
    rows: Vec<u16>,
    certificates: Vec<(usize, Certificate)>,
}

impl Tally {
    pub fn new(vote: &Vote, nodes: usize) -> Self {
        Self {
            topic: vote.topic,
            message: vote.message.clone(),
            serial: 0,
            lanes: 0,
            stride: 0,
            arrivals_ms: Vec::new(),
            voters: Vec::new(),
            weights: Vec::new(),
            lightest: 0,
            quorum: 0,
            sent: 0,
            needed: Vec::new(),
            has_named_signers: false,
            rows: vec![NO_ROW; nodes],
            certificates: Vec::new(),
        }
    }

    /// Empties it for this vote's topic, in the memory that it has.
    pub fn reset(&mut self, vote: &Vote, serial: u64) {
        let Vote { topic, count, message, .. } = *vote;
        self.topic = topic;
        self.message = Message::new(topic.kind, message.height, message.view);
        if topic.subject != 0 {
            self.message.block = message.block.clone();
        }
        self.serial = serial;
        self.lanes = if topic.recipient.is_some() { 1 } else { self.rows.len() };
        self.stride = if topic.recipient.is_some() { 1 } else { padded(self.lanes) };
        self.arrivals_ms.clear();
        self.voters.clear();
        self.weights.clear();
        self.lightest = i64::MAX;
        self.quorum = count.needed.max(1) as i64;
        self.sent = 0;
        self.needed.clear();
        self.needed.resize(self.stride, self.quorum);
        self.has_named_signers = false;
        self.rows.fill(NO_ROW);
        self.certificates.clear();
    }

    #[inline]
    pub fn node_of(&self, lane: usize) -> usize {
        self.topic.recipient.map_or(lane, usize::from)
    }

    #[inline]
    pub fn lane_of(&self, node: usize) -> Option<usize> {
        match self.topic.recipient {
            Some(recipient) => (usize::from(recipient) == node).then_some(0),
            None => Some(node),
        }
    }

    #[inline]
    pub fn row_of(&self, voter: usize) -> Option<usize> {
        Some(self.rows[voter]).filter(|row| *row != NO_ROW).map(usize::from)
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.arrivals_ms[row * self.stride..][..self.stride]
    }

    /// Adds a row for a node that had not voted.
    #[inline(always)]
    pub fn push(&mut self, vote: &Vote) {
        let row = self.add_voter(vote);
        match *vote.arrivals_ms {
            [arrival_ms] => self.arrivals_ms.push(arrival_ms),
            _ => self.arrivals_ms.extend_from_slice(vote.arrivals_ms),
        }
        if !vote.count.includes_own
            && let Some(lane) = self.lane_of(vote.voter)
        {
            self.arrivals_ms[row * self.stride + lane] = f64::INFINITY;
        }
    }

    /// The same for a vote that has reached no one yet. Returns the row.
    pub fn push_unheard(&mut self, vote: &Vote) -> usize {
        self.arrivals_ms.resize(self.arrivals_ms.len() + self.stride, f64::INFINITY);
        self.add_voter(vote)
    }

    #[inline(always)]
    fn add_voter(&mut self, vote: &Vote) -> usize {
        let row = self.voters.len();
        let weight = vote.weight as i64;
        self.rows[vote.voter] = row as u16;
        self.voters.push(vote.voter);
        self.weights.push(weight);
        self.lightest = self.lightest.min(weight);
        self.sent += weight;
        if let Some(certificate) = &vote.message.certificate {
            self.certificates.push((row, certificate.clone()));
        }
        row
    }

    /// Takes a vote that was sent again. Returns its copies that arrive sooner than the first ones, if any does.
    pub fn repeat(&mut self, row: usize, vote: &Vote) -> Option<Vec<f64>> {
        let own_lane = self.lane_of(vote.voter).filter(|_| !vote.count.includes_own);
        let row = &mut self.arrivals_ms[row * self.stride..][..self.stride];
        let mut sooner_ms = Vec::new();
        for (lane, (held_ms, &arrival_ms)) in row.iter_mut().zip(vote.arrivals_ms).enumerate() {
            if arrival_ms < *held_ms && own_lane != Some(lane) {
                *held_ms = arrival_ms;
                sooner_ms.resize(self.stride, f64::INFINITY);
                sooner_ms[lane] = arrival_ms;
            }
        }
        Some(sooner_ms).filter(|sooner_ms| !sooner_ms.is_empty())
    }

    /// The recipient forgets the votes that reached it before now.
    pub fn forget(&mut self, lane: usize, now_ms: f64) {
        self.needed[lane] = self.quorum;
        for arrival_ms in self.arrivals_ms.iter_mut().skip(lane).step_by(self.stride) {
            if *arrival_ms < now_ms {
                *arrival_ms = f64::INFINITY;
            }
        }
    }

    /// The nodes whose votes have reached this recipient.
    pub fn heard(&self, lane: usize, now_ms: f64) -> impl Iterator<Item = usize> + '_ {
        let column = self.arrivals_ms.iter().skip(lane).step_by(self.stride);
        self.voters.iter().zip(column).filter(move |(_, ms)| **ms <= now_ms).map(|(voter, _)| *voter)
    }

    /// Lists the nodes whose votes made this node's quorum, if it is the first for a block.
    pub fn name_signers(&mut self, node: usize, now_ms: f64, signers: &mut Vec<usize>) {
        if self.message.block.is_none() || std::mem::replace(&mut self.has_named_signers, true) {
            return;
        }
        signers.clear();
        signers.extend(self.heard(self.lane_of(node).unwrap_or(0), now_ms).filter(|voter| *voter != node));
        // A count may have left out its own vote.
        signers.push(node);
    }

    /// Marks the recipient as told, and writes what it is told over what another was.
    #[inline(always)]
    pub fn tell(&mut self, lane: usize, now_ms: f64, told: &mut Told) {
        self.needed[lane] = TOLD;
        if told.serial != self.serial {
            told.serial = self.serial;
            told.message = self.message.clone();
        }
        if !self.certificates.is_empty() {
            told.message.certificate = self.latest_certificate(lane, now_ms);
        }
    }

    fn latest_certificate(&self, lane: usize, now_ms: f64) -> Option<Certificate> {
        let mut latest: Option<&Certificate> = None;
        for (row, certificate) in &self.certificates {
            let is_later = latest.is_none_or(|latest| certificate.view > latest.view);
            if is_later && self.arrivals_ms[row * self.stride + lane] <= now_ms {
                latest = Some(certificate);
            }
        }
        latest.cloned()
    }
}
