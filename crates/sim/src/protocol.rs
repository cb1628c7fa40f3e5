//! What a protocol is.

use hustings_model::ProtocolInfo;
use hustings_model::engine::Stopped;

use crate::message::Message;
use crate::node::Node;
use crate::settings::Settings;
use crate::trials::{self, Trials};

/// One node's part in a protocol.
pub trait Replica {
    /// The names of its timers, for traces. A timer is known by its place in this list, and there are at most four.
    const TIMERS: &[&str];

    /// Before the trial starts.
    fn new(settings: &Settings) -> Self;

    /// The trial starts.
    fn start(&mut self, node: &mut Node);

    /// The node starts again, without its timers and the votes that it had heard. It must forget whatever else its client
    /// does not keep on disk.
    fn restart(&mut self, node: &mut Node);

    /// A message has arrived.
    fn on_message(&mut self, from: usize, message: &Message, node: &mut Node);

    /// Enough votes have arrived.
    fn on_quorum(&mut self, _quorum: &Message, _node: &mut Node) {}

    /// A timer has run out.
    fn on_timer(&mut self, timer: usize, node: &mut Node);

    /// An election by messages has ended for this node, so [`Node::leader`] now has an answer.
    fn on_leader(&mut self, _node: &mut Node) {}
}

/// A consensus protocol: what can be said of it, and how to run it.
#[derive(Debug)]
pub struct Protocol {
    /// Its name, its keys and its properties.
    pub info: ProtocolInfo,
    run: fn(Trials) -> Result<(), Stopped>,
}

impl Protocol {
    /// The protocol in which every node runs this replica.
    pub const fn new<R: Replica>(info: ProtocolInfo) -> Self {
        Self { info, run: trials::run::<R> }
    }

    /// Runs the trials, and adds them to their results.
    pub fn simulate(&self, trials: Trials) -> Result<(), Stopped> {
        (self.run)(trials)
    }
}
