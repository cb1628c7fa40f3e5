//! How a message reaches a replica where nodes have processors, or relay what they hear.
//!
//! Every copy of a vote is then an event, since it takes its recipient's time. It is counted as it arrives. A quorum, like a
//! message, reaches the replica once the processor has got that far.

use crate::costs::Ticket;
use crate::events::{Arrival, Content};
use crate::message::{Count, Message};
use crate::quorums::{Topic, Vote};
use crate::world::World;

/// One of the ways in which a vote is counted.
#[derive(Clone, Copy)]
pub struct Entry {
    pub topic: Topic,
    pub count: Count,
    pub weight: u64,
}

/// What a processor hands on.
#[derive(Clone)]
pub enum Checked {
    Message {
        from: usize,
        message: Message,
    },
    Quorum(Message),
    /// An election may have enough claims or votes.
    ElectionNews,
}

impl World<'_, '_> {
    /// A message or a vote has come to a node, which may be down.
    #[inline(never)]
    pub(crate) fn receive(&mut self, arrival: &Arrival) {
        let node = arrival.node;
        let (Content::Message { from, message } | Content::QueuedVote { from, message, .. }) = &*arrival.content else {
            return;
        };
        if !self.is_running[node] || self.processors.is_full(node) {
            return;
        }
        if arrival.is_relayed {
            self.relay(node, *from, message);
            self.post.merge_relayed(arrival, &self.arrivals_ms);
        }
        let checked_ms = self.processors.queue(node, self.now_ms, self.tariff.check_ms(node, message));
        match &*arrival.content {
            Content::QueuedVote { entries, .. } => self.count_on_arrival(node, *from, message, entries, checked_ms),
            _ => self.hand_on(node, Checked::Message { from: *from, message: message.clone() }),
        }
    }

    /// Counts a vote whose check ends at this time.
    #[inline]
    pub(crate) fn count_on_arrival(
        &mut self,
        node: usize,
        voter: usize,
        message: &Message,
        entries: &[Entry],
        time_ms: f64,
    ) {
        for &Entry { topic, count, weight } in entries {
            let vote = Vote { topic, count, message, voter, weight, arrivals_ms: &[time_ms], now_ms: self.now_ms };
            self.tallies.add_arrived(&vote, node, &mut self.queue, &mut self.post);
            while let Some((quorum, message)) = self.tallies.take_counted() {
                if self.tallies.tally(quorum.index).topic.ballot > 0 {
                    self.hand_on(quorum.node, Checked::ElectionNews);
                } else {
                    self.name_signers(&quorum, f64::MAX);
                    self.hand_on(quorum.node, Checked::Quorum(message));
                }
            }
        }
    }

    pub(crate) fn hand_on(&mut self, node: usize, checked: Checked) {
        let ticket = self.processors.ticket(node, self.now_ms);
        self.post.send(Content::Checked { checked, ticket }, node, ticket.due_ms, &mut self.queue);
    }

    /// Says whether the processor has got as far as this. If not, it comes up again.
    #[inline]
    pub(crate) fn is_done_with(&mut self, node: usize, checked: &Checked, ticket: Ticket) -> bool {
        if !self.processors.honours(node, &ticket) {
            return false;
        }
        let Some(ticket) = self.processors.redeem(node, ticket) else { return true };
        self.post.send(Content::Checked { checked: checked.clone(), ticket }, node, ticket.due_ms, &mut self.queue);
        false
    }
}
