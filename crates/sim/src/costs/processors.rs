//! Each node's processor, which does one thing at a time.
//!
//! Messages are checked in the order in which they arrive, so the end of a check is known on arrival. But what a replica
//! does about a message, such as signing its vote, comes before the messages that are still waiting. That puts off all
//! their checks by the same time. A *ticket* notes how much such work there had been when it was given out, and is put
//! off by any more when it comes up.

use super::LONGEST_QUEUE;

#[derive(Debug, Clone, Copy, Default)]
struct Processor {
    /// When all its work ends, and when the replica's own does.
    free_ms: f64,
    acted_ms: f64,
    /// All of the replica's own work so far.
    own_work_ms: f64,
    tickets_out: usize,
    restarts: u32,
}

/// A place in a processor's queue.
#[derive(Debug, Clone, Copy)]
pub struct Ticket {
    pub due_ms: f64,
    own_work_ms: f64,
    restarts: u32,
}

pub struct Processors(Vec<Processor>);

impl Processors {
    pub fn new(nodes: usize) -> Self {
        Self(vec![Processor::default(); nodes])
    }

    pub fn reset(&mut self) {
        self.0.fill(Processor::default());
    }

    /// The node drops all its work.
    pub fn restart(&mut self, node: usize) {
        self.0[node] = Processor { restarts: self.0[node].restarts + 1, ..Processor::default() };
    }

    #[inline]
    pub fn is_full(&self, node: usize) -> bool {
        self.0[node].tickets_out >= LONGEST_QUEUE
    }

    /// Puts work at the back of the queue, and says when it ends.
    #[inline]
    pub fn queue(&mut self, node: usize, now_ms: f64, work_ms: f64) -> f64 {
        let processor = &mut self.0[node];
        processor.free_ms = processor.free_ms.max(now_ms) + work_ms;
        processor.free_ms
    }

    /// Puts the replica's own work at the front, and says when it ends.
    #[inline]
    pub fn act(&mut self, node: usize, now_ms: f64, work_ms: f64) -> f64 {
        let processor = &mut self.0[node];
        processor.acted_ms = processor.acted_ms.max(now_ms) + work_ms;
        processor.free_ms = (processor.free_ms.max(now_ms) + work_ms).max(processor.acted_ms);
        processor.own_work_ms += work_ms;
        processor.acted_ms
    }

    /// For the end of all that is queued now.
    #[inline]
    pub fn ticket(&mut self, node: usize, now_ms: f64) -> Ticket {
        let processor = &mut self.0[node];
        processor.tickets_out += 1;
        Ticket {
            due_ms: processor.free_ms.max(now_ms),
            own_work_ms: processor.own_work_ms,
            restarts: processor.restarts,
        }
    }

    /// Whether the ticket is from after the node's last restart.
    #[inline]
    pub fn honours(&self, node: usize, ticket: &Ticket) -> bool {
        self.0[node].restarts == ticket.restarts
    }

    /// Takes back a ticket whose time has come. Returns a later one if it was put off.
    #[inline]
    pub fn redeem(&mut self, node: usize, ticket: Ticket) -> Option<Ticket> {
        let processor = &mut self.0[node];
        let own_work_ms = processor.own_work_ms;
        if own_work_ms > ticket.own_work_ms {
            return Some(Ticket { due_ms: ticket.due_ms + (own_work_ms - ticket.own_work_ms), own_work_ms, ..ticket });
        }
        processor.tickets_out -= 1;
        None
    }
}
