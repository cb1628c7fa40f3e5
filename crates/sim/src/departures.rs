//! From a message to the times at which its copies arrive. On the way it is signed, queued, counted and traced.

use crate::costs::Departure;
use crate::message::Message;
use crate::world::World;

impl World<'_, '_> {
    /// When the node has signed the message.
    #[inline(always)]
    pub(crate) fn sign(&mut self, node: usize, message: &Message) -> f64 {
        if self.has_costs { self.work(node, self.tariff.sign_ms(node, message)) } else { self.now_ms }
    }

    /// When some work of a replica's own ends, if it begins now.
    #[inline]
    pub(crate) fn work(&mut self, node: usize, work_ms: f64) -> f64 {
        if self.has_processors { self.processors.act(node, self.now_ms, work_ms) } else { self.now_ms + work_ms }
    }

    /// Counts so many copies of a message that is ready at this time, and says when they leave.
    #[inline]
    pub(crate) fn depart(&mut self, from: usize, message: &Message, copies: usize, ready_ms: f64) -> Departure {
        let mut departure = Departure::at(ready_ms);
        if !self.transport.can_send(from, ready_ms) {
            return departure;
        }
        let bytes = if self.has_costs { self.tariff.bytes(message) } else { 0 };
        if let Some(uplinks) = &mut self.uplinks {
            departure = uplinks.send(from, ready_ms, bytes, copies);
        }
        if message.is_counted && departure.starts_ms < f64::INFINITY {
            self.monitor.count_messages(message.height, copies as u64, bytes);
        }
        departure
    }

    /// Counts copies that cost nothing. They are ready and leave now.
    #[inline(always)]
    fn send_free(&mut self, from: usize, message: &Message, copies: usize) -> (f64, f64) {
        if message.is_counted && self.transport.can_send(from, self.now_ms) {
            self.monitor.count_messages(message.height, copies as u64, 0);
        }
        (self.now_ms, self.now_ms)
    }

    /// When one copy is ready, and when it has left.
    #[inline(never)]
    fn pay_for_one(&mut self, from: usize, message: &Message) -> (f64, f64) {
        let ready_ms = self.sign(from, message);
        let left_ms = self.depart(from, message, 1, ready_ms).ends_ms(1);
        (ready_ms, if left_ms <= self.stops_ms(from, left_ms) { left_ms } else { f64::INFINITY })
    }

    /// When one message arrives.
    #[inline(always)]
    pub(crate) fn draw_arrival(&mut self, from: usize, to: usize, message: &Message) -> f64 {
        let (ready_ms, left_ms) =
            if self.has_costs { self.pay_for_one(from, message) } else { self.send_free(from, message, 1) };
        let arrival_ms = if left_ms < f64::INFINITY { self.transport.arrival_ms(from, to, left_ms) } else { left_ms };
        if let Some(tracer) = &mut self.tracer {
            tracer.add(message, [from, to], ready_ms, arrival_ms);
        }
        arrival_ms
    }

    /// Fills `arrivals_ms` with when a message reaches each node.
    #[inline]
    pub(crate) fn draw_arrivals(&mut self, from: usize, message: &Message) {
        let sent_ms = self.draw_untraced(from, message);
        self.trace_copies(message, [from, from], sent_ms);
    }

    /// The same without a trace. Returns when it was sent.
    #[inline]
    pub(crate) fn draw_untraced(&mut self, from: usize, message: &Message) -> f64 {
        if self.has_costs {
            return self.pay_for_all(from, message);
        }
        self.send_free(from, message, self.settings.nodes - 1);
        self.transport.arrivals_ms(from, None, Departure::at(self.now_ms), &mut self.arrivals_ms);
        self.now_ms
    }

    #[inline(never)]
    fn pay_for_all(&mut self, from: usize, message: &Message) -> f64 {
        let ready_ms = self.sign(from, message);
        let departure = self.depart(from, message, self.settings.nodes - 1, ready_ms);
        self.transport.arrivals_ms(from, None, departure, &mut self.arrivals_ms);
        self.lose_unsent(from, departure);
        ready_ms
    }

    /// The same for a message that the node passes on, to all but its author.
    pub(crate) fn relay(&mut self, node: usize, author: usize, message: &Message) {
        let ready_ms = self.work(node, 0.0);
        let departure = self.depart(node, message, self.settings.nodes - 2, ready_ms);
        self.transport.arrivals_ms(node, Some(author), departure, &mut self.arrivals_ms);
        self.lose_unsent(node, departure);
        self.trace_copies(message, [node, author], ready_ms);
    }

    /// Loses the copies that have not left when a schedule stops their sender.
    #[inline]
    fn lose_unsent(&mut self, from: usize, departure: Departure) {
        let nodes = self.settings.nodes;
        let stops_ms = self.stops_ms(from, departure.ends_ms(nodes));
        if stops_ms < f64::INFINITY {
            for place in (1..nodes).filter(|place| departure.ends_ms(*place) > stops_ms) {
                self.arrivals_ms[(from + place) % nodes] = f64::INFINITY;
            }
        }
    }

    #[inline]
    fn trace_copies(&mut self, message: &Message, [from, author]: [usize; 2], sent_ms: f64) {
        if let Some(tracer) = &mut self.tracer {
            for to in (0..self.settings.nodes).filter(|to| *to != from && *to != author) {
                tracer.add(message, [from, to], sent_ms, self.arrivals_ms[to]);
            }
        }
    }
}
