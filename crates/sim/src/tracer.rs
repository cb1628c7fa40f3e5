//! The rows of a trace, in order of time.

use std::collections::BTreeMap;

use hustings_model::engine::Watcher;
use hustings_model::trace::{Action, ActionKind, Event, EventKind, Transmission};

use crate::message::Message;
use crate::world::World;

/// Holds each copy of a message until it arrives, since its recipient may crash before then.
#[derive(Default)]
pub struct Tracer {
    /// By the bits of their times, and then in the order in which they were sent.
    on_their_way: BTreeMap<(u64, u64), (u32, Transmission)>,
    sent: u64,
}

impl Tracer {
    #[cold]
    pub fn add(&mut self, message: &Message, [sender, recipient]: [usize; 2], sent_ms: f64, arrival_ms: f64) {
        let copy = Transmission {
            kind: message.kind.to_string(),
            view: message.view,
            block: message.block.as_ref().map(ToString::to_string),
            certified_view: message.certificate.as_ref().map(|certificate| certificate.view),
            sender,
            recipient,
            sent_ms,
            arrived_ms: arrival_ms.is_finite().then_some(arrival_ms),
        };
        self.sent += 1;
        self.on_their_way.insert((copy.arrived_ms.unwrap_or(sent_ms).to_bits(), self.sent), (message.height, copy));
    }

    /// Reports the copies that have arrived by this time, and those that are known to be lost.
    pub fn flush(&mut self, until_ms: f64, is_running: &[bool], watcher: &mut dyn Watcher) {
        while let Some(entry) = self.on_their_way.first_entry().filter(|entry| entry.key().0 <= until_ms.to_bits()) {
            let ((time, _), (round, mut copy)) = entry.remove_entry();
            if !is_running[copy.recipient] {
                copy.arrived_ms = None;
            }
            let time_ms = Some(f64::from_bits(time));
            watcher.observe(Event { round, time_ms, kind: EventKind::Message(copy), ..Event::default() });
        }
    }
}

impl World<'_, '_> {
    #[inline]
    pub(crate) fn trace_action(
        &mut self,
        node: usize,
        height: u32,
        view: Option<u32>,
        kind: impl FnOnce() -> ActionKind,
    ) {
        if self.tracer.is_some() {
            self.report_action(height, Action { node, view, kind: kind() });
        }
    }

    #[cold]
    fn report_action(&mut self, height: u32, action: Action) {
        self.flush_trace(self.now_ms);
        let kind = EventKind::Action(action);
        self.reporter.watcher.observe(Event { round: height, time_ms: Some(self.now_ms), kind, ..Event::default() });
    }

    pub(crate) fn flush_trace(&mut self, until_ms: f64) {
        if let Some(tracer) = &mut self.tracer {
            tracer.flush(until_ms, &self.is_running, self.reporter.watcher);
        }
    }
}
