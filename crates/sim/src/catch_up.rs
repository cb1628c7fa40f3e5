//! How a node that has fallen behind gets the chain from its peers.
//!
//! A request goes to all. A peer answers once it has the block that was asked for, if the asker has given up on the view
//! that decided it. Most requests are never answered, since their height is decided in a later view. So a request's
//! delay is drawn only for a peer that can answer, and an answer is sent only if it would be the first to arrive.

use crate::events::Content;
use crate::message::{Kind, Message};
use crate::monitor::Decision;
use crate::world::World;

const REQUEST: Kind = Kind::new("chain-request");

/// A node has at most one, which is its latest.
#[derive(Debug, Clone, Copy)]
pub struct Request {
    asker: usize,
    height: u32,
    views_given_up: u32,
    sent_ms: f64,
    /// When the first answer arrives.
    answer_ms: f64,
}

impl World<'_, '_> {
    pub(crate) fn ask_for_chain(&mut self, asker: usize, views_given_up: u32) {
        let height = self.monitor.reached_by(asker);
        self.requests.retain(|request| request.asker != asker);
        self.requests.push(Request { asker, height, views_given_up, sent_ms: self.now_ms, answer_ms: f64::INFINITY });
        self.offer_from_all(self.requests.len() - 1);
        if !self.settings.may_miss_messages {
            return;
        }
        // A node that is still waiting for an earlier height hears that this one is ahead, and asks again.
        for place in 0..self.requests.len() {
            let Request { asker: laggard, height: earlier, sent_ms, answer_ms, .. } = self.requests[place];
            if earlier < height && sent_ms <= self.now_ms && answer_ms == f64::INFINITY {
                let sent_ms = self.transport.arrival_ms(asker, laggard, self.now_ms);
                if sent_ms < f64::INFINITY {
                    self.requests[place] = Request { sent_ms, views_given_up: u32::MAX, ..self.requests[place] };
                    self.offer_from_all(place);
                }
            }
        }
    }

    fn offer_from_all(&mut self, place: usize) {
        let Request { height, views_given_up, .. } = self.requests[place];
        if self.highest_reached <= height {
            return;
        }
        let has_missed_it = self.monitor.deciding_view(height).is_none_or(|view| view < views_given_up);
        for peer in 0..self.settings.nodes {
            let reached = self.monitor.reached_by(peer);
            let is_far_ahead = self.settings.may_miss_messages && reached > height + 1;
            if self.is_running[peer] && ((reached > height && has_missed_it) || is_far_ahead) {
                self.offer(place, peer);
            }
        }
    }

    /// A node that had reached this height has committed one or more blocks.
    pub(crate) fn answer_requests(&mut self, peer: usize, was_at: u32) {
        let monitor = &self.monitor;
        let reached = monitor.reached_by(peer);
        self.requests.retain(|request| {
            let can_still_decide =
                monitor.deciding_view(request.height).is_some_and(|view| view >= request.views_given_up);
            request.asker != peer && !can_still_decide
        });
        for place in 0..self.requests.len() {
            if (was_at..reached).contains(&self.requests[place].height) {
                self.offer(place, peer);
            }
        }
    }

    fn offer(&mut self, place: usize, peer: usize) {
        let Request { asker, height, sent_ms, answer_ms, .. } = self.requests[place];
        let heard_ms = self.transport.arrival_ms(asker, peer, sent_ms);
        if heard_ms == f64::INFINITY {
            return;
        }
        let answers_ms = heard_ms.max(self.now_ms);
        let answer_arrives_ms = self.transport.arrival_ms(peer, asker, answers_ms);
        // An answer that should have come by now was lost in a crash.
        let first_ms = if answer_ms < self.now_ms { f64::INFINITY } else { answer_ms };
        if answer_arrives_ms < first_ms {
            self.requests[place].answer_ms = answer_arrives_ms;
            self.post.send(Content::ChainRequest { asker, answer_arrives_ms }, peer, answers_ms, &mut self.queue);
            if let Some(tracer) = &mut self.tracer {
                tracer.add(&Message::new(REQUEST, height, 0), [asker, peer], sent_ms, heard_ms);
            }
        }
    }

    /// The peer sends the chain as it has it now.
    pub(crate) fn answer(&mut self, peer: usize, asker: usize, arrival_ms: f64) {
        let Some(Decision { block, view }) = self.monitor.tip_of(peer) else { return };
        let message = Message::about(Kind::CHAIN, block, *view).with_transactions().with_proof(true).uncounted();
        let ready_ms = self.sign(peer, &message);
        let arrival_ms = arrival_ms + (self.depart(peer, &message, 1, ready_ms).ends_ms(1) - self.now_ms);
        if let Some(tracer) = &mut self.tracer {
            tracer.add(&message, [peer, asker], ready_ms, arrival_ms);
        }
        self.post.send(Content::Message { from: peer, message }, asker, arrival_ms, &mut self.queue);
    }
}
