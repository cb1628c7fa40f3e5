//! All that a replica can do to the world.

use hustings_model::Role;
use hustings_model::engine::Reporter;
use hustings_model::protocol::timestamp_ms;

use super::leaders::Mandate;
use super::simulator::Rules;
use super::{Block, Message, Simulator};

pub struct Node<'s, 'a, 'p, M> {
    pub id: usize,
    pub world: &'s mut Simulator<'a, M>,
    pub(super) reporter: &'s mut Reporter<'p>,
}

impl<'a, M: Message> Node<'_, 'a, '_, M> {
    #[inline]
    pub fn rules(&self) -> &Rules<'a> {
        &self.world.rules
    }

    #[inline]
    pub fn now_ms(&self) -> f64 {
        self.world.now_ms
    }

    pub fn is_down(&mut self) -> bool {
        self.world.wire.is_down(self.id, self.world.now_ms, &mut self.world.rng)
    }

    #[inline]
    pub fn is_equivocator(&self, node: usize) -> bool {
        self.rules().equivocates && self.rules().network.roles[node] == Role::Byzantine
    }

    pub fn is_silent(&self) -> bool {
        self.rules().silent && self.rules().network.roles[self.id] == Role::Byzantine
    }

    /// Replaces the timer in this slot.
    pub fn set_timer(&mut self, slot: usize, time_ms: f64) {
        self.world.set_timer(self.id, slot, time_ms);
    }

    pub fn stop_timer(&mut self, slot: usize) {
        self.set_timer(slot, f64::INFINITY);
    }

    /// Sends a message, and counts it toward the given height, if any.
    pub fn send(&mut self, to: usize, message: M, height: Option<u32>) {
        let sent = self.world.post(self.id, [to].into_iter(), message);
        height.inspect(|height| self.world.ledger.count_messages(*height, sent));
    }

    /// Sends a message to every node, itself included. An equivocator shows each half of the honest ones a twin.
    pub fn broadcast(&mut self, mut message: M, height: Option<u32>) {
        let (id, network, mut sent) = (self.id, self.rules().network, 0);
        let is_lie = self.is_equivocator(id)
            && message.vote().is_some_and(|(view, block)| block.twin.is_some() && block.view == view);
        if is_lie {
            let (honest, turn) = (
                network.with_role(Role::Honest).collect::<Vec<_>>(),
                height.unwrap_or(0) + message.vote().map_or(0, |vote| vote.0),
            );
            let is_second = |node: &usize| {
                !honest.binary_search(node).is_ok_and(|rank| (rank + turn as usize) % honest.len() < honest.len() / 2)
            };
            for twin in [false, true] {
                message.vote().into_iter().for_each(|(_, block)| block.twin = Some(twin));
                sent +=
                    self.world.post(id, (0..network.nodes()).filter(|node| is_second(node) == twin), message.clone());
            }
        } else {
            sent = self.world.post(id, 0..network.nodes(), message);
        }
        height.inspect(|height| self.world.ledger.count_messages(*height, sent));
    }

    /// The leader of a view. The votes of its election count toward `height`.
    #[inline]
    pub fn mandate(&mut self, round: u32, view: u32, height: u32) -> Option<Mandate> {
        let world = &mut *self.world;
        let mandate = world.leaders.of((round, view), world.now_ms, &mut world.wire, self.reporter);
        world.stopped |= mandate.is_err();
        if world.leaders.messages > 0 {
            world.ledger.count_messages(height, std::mem::take(&mut world.leaders.messages));
        }
        mandate.ok().flatten()
    }

    /// A new block of this node's, begun at this time.
    pub fn build(&self, view: u32, mandate: &Mandate, is_first_view: bool, time_ms: f64) -> Block {
        let timestamp_ms = timestamp_ms(time_ms, self.rules().period_ms, u32::from(!is_first_view));
        Block {
            proposer: self.id as u16,
            view,
            twin: self.is_equivocator(self.id).then_some(true),
            timestamp_ms,
            timeout_ms: mandate.timeout_ms,
            ballots: mandate.ballots,
        }
    }

    /// The first proposal of this height is due from this node at this time.
    pub fn mark_due(&mut self, height: u32, time_ms: f64) {
        if !self.is_down() {
            self.world.ledger.mark_due(height, time_ms);
        }
    }

    /// Says whether it is the first node to commit this height.
    pub fn commit(&mut self, height: u32, block: Block, views: u32) -> bool {
        let Simulator { ledger, rules, now_ms, .. } = &mut *self.world;
        ledger.commit((self.id, rules.weights[self.id]), rules.network, (height, block, views), *now_ms)
    }

    /// Adds a line to the trace, if there is one.
    #[inline]
    pub fn trace(&mut self, words: impl FnOnce() -> String) {
        if self.reporter.watcher.is_tracing() {
            self.world.trace(format!("{} {}", self.id, words()), self.id, self.reporter);
        }
    }
}
