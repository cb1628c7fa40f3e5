//! Raft's election. A round is one election after the leader is lost.

use hustings_sim::{Kind, Message, Node, Replica, Settings};

const HEARTBEAT: Kind = Kind::new("heartbeat");
/// Its number is the length of its sender's log.
const REQUEST_VOTE: Kind = Kind::new("request-vote");
const GRANT: Kind = Kind::new("grant");
const REFUSAL: Kind = Kind::new("refusal");

const ELECTION_TIMER: usize = 0;

/// A message's view is its term.
#[derive(Default)]
pub struct Server {
    term: u32,
    voted_for: Option<usize>,
    timeout_ms: f64,
    /// The timeout that made it a candidate.
    stood_after_ms: f64,
    /// A new leader adds an entry to its log.
    has_won: bool,
}

impl Server {
    fn log_length(&self, node: &Node) -> u32 {
        u32::from(!node.is_behind()) + u32::from(self.has_won)
    }

    #[inline]
    fn enter(&mut self, term: u32) {
        self.term = term;
        self.voted_for = None;
    }

    /// As in the paper, only its own vote or a heartbeat restarts the timer. A candidate that it refuses does not.
    #[inline]
    fn wait(&mut self, node: &mut Node) {
        self.timeout_ms = node.draw_timeout_ms();
        node.set_timer(ELECTION_TIMER, node.now_ms() + self.timeout_ms);
    }

    #[inline]
    fn answer(&mut self, candidate: usize, request: &Message, node: &mut Node) {
        let is_up_to_date = request.number >= self.log_length(node);
        if is_up_to_date && *self.voted_for.get_or_insert(candidate) == candidate {
            self.wait(node);
            node.vote_to(candidate, &Message::new(GRANT, node.round(), self.term));
        } else {
            node.send_unheeded(candidate, &Message::new(REFUSAL, node.round(), self.term));
        }
    }
}

impl Replica for Server {
    const TIMERS: &[&str] = &["election"];

    fn new(_: &Settings) -> Self {
        Self::default()
    }

    #[inline]
    fn start(&mut self, node: &mut Node) {
        if !node.is_lost_leader() {
            self.wait(node);
        } else if node.settings().consensus.failover.heartbeat_ms > 0.0 {
            node.broadcast(Message::new(HEARTBEAT, node.round(), 0).uncounted());
        }
    }

    /// Its term and its vote are on disk.
    fn restart(&mut self, node: &mut Node) {
        if !node.is_lost_leader() {
            self.wait(node);
        }
    }

    #[inline]
    fn on_message(&mut self, from: usize, message: &Message, node: &mut Node) {
        if node.is_lost_leader() {
            return;
        }
        if message.view > self.term {
            self.enter(message.view);
        }
        match message.kind {
            REQUEST_VOTE if message.view == self.term => self.answer(from, message, node),
            HEARTBEAT if self.term == 0 => self.wait(node),
            _ => {}
        }
    }

    fn on_quorum(&mut self, grants: &Message, node: &mut Node) {
        if grants.view == self.term {
            self.has_won = true;
            node.win_term(self.term, self.stood_after_ms);
        }
    }

    fn on_timer(&mut self, _: usize, node: &mut Node) {
        if self.term >= node.settings().consensus.max_views {
            return;
        }
        node.mark_due(node.round(), node.now_ms());
        self.stood_after_ms = self.timeout_ms;
        self.enter(self.term + 1);
        self.voted_for = Some(node.id());
        node.enter_view(node.round(), self.term, node.now_ms());
        node.broadcast(Message {
            number: self.log_length(node),
            ..Message::new(REQUEST_VOTE, node.round(), self.term)
        });
    }
}
