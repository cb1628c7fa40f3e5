//! Jolteon, which is DiemBFT's fourth version: a commit after two certified blocks, and timeouts that go from all to all.
//!
//! A node leaves a view only on proof that it is over: a certified block, or a quorum of timeouts. Each timeout carries its
//! sender's latest certificate, and the next leader builds on the latest of those. That takes the place of a lock.

use hustings_sim::{Block, Count, Kind, Message, Node, retry_after_ms};

use crate::pipeline::{Pipeline, Rules, view_after};
use crate::round::{RESEND_TIMER, VIEW_TIMER};

const TIMEOUT: Kind = Kind::new("timeout");
/// The first timeout that a node hears for a view. It comes with the proof that took its sender there.
const FIRST_TIMEOUT: Kind = Kind::new("first-timeout");

#[derive(Default)]
pub struct Jolteon {
    /// When it timed out in this view, if it has.
    timed_out_ms: Option<f64>,
    deadline_ms: f64,
}

impl Jolteon {
    #[inline]
    fn advance(&mut self, view: u32, pipeline: &mut Pipeline, node: &mut Node) {
        if view > pipeline.view {
            pipeline.enter(view, node);
            self.on_view(pipeline, node);
        }
    }
}

impl Rules for Jolteon {
    const SHOWS_TIMEOUTS: bool = true;

    #[inline]
    fn committed_by(certified: &Block) -> Option<Block> {
        certified.parent().filter(|_| certified.views_since_parent() == 1)
    }

    #[inline]
    fn on_view(&mut self, pipeline: &mut Pipeline, node: &mut Node) {
        self.timed_out_ms = None;
        node.stop_timer(RESEND_TIMER);
        let failed = pipeline.view.saturating_sub(view_after(pipeline.highest.as_ref()));
        self.deadline_ms = pipeline.deadline_ms(failed, node);
        node.set_timer(VIEW_TIMER, self.deadline_ms);
    }

    /// A proposal comes with the certificate or the timeouts that ended the view before, and no leader can forge those.
    #[inline]
    fn on_block(&mut self, block: &Block, pipeline: &mut Pipeline, node: &mut Node) -> bool {
        if block.view() == pipeline.view + 1 && block.views_since_parent() == 1 {
            node.view_succeeded();
        }
        // A view that began before its proposal has another block period to wait out, until the next one.
        if block.view() == pipeline.view && block.view() >= pipeline.next_vote {
            let period_left_ms = (pipeline.period_ends_ms - node.now_ms()).max(0.0);
            node.set_timer(VIEW_TIMER, self.deadline_ms + period_left_ms);
        }
        self.advance(block.view(), pipeline, node);
        true
    }

    fn on_quorum(&mut self, quorum: &Message, pipeline: &mut Pipeline, node: &mut Node) {
        if quorum.kind == FIRST_TIMEOUT {
            return self.advance(quorum.view, pipeline, node);
        }
        self.advance(quorum.view + 1, pipeline, node);
        if !pipeline.has_given_up(node) {
            pipeline.call_on_leader(quorum.view + 1, node);
        }
    }

    fn on_timer(&mut self, timer: usize, pipeline: &mut Pipeline, node: &mut Node) {
        if pipeline.has_given_up(node) {
            return;
        }
        pipeline.next_vote = pipeline.view + 1;
        let certificate = pipeline.certificate().filter(|_| !node.is_equivocator());
        let mut timeout = Message::new(TIMEOUT, pipeline.height(), pipeline.view).with_certificate(certificate);
        timeout.is_counted = timer == VIEW_TIMER;
        node.vote_with(&timeout, &[Count::new(TIMEOUT, node.settings().quorum), Count::new(FIRST_TIMEOUT, 1)]);
        pipeline.ask_for_chain(node);
        if node.settings().may_miss_messages {
            let now_ms = node.now_ms();
            let waited_ms = now_ms - *self.timed_out_ms.get_or_insert(now_ms);
            node.set_timer(RESEND_TIMER, now_ms + retry_after_ms(waited_ms));
        }
    }
}
