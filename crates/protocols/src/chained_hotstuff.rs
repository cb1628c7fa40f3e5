//! Chained HotStuff: a lock on the second certified block back, and a commit of the third.

use hustings_sim::{Block, Count, Kind, Message, Node};

use crate::pipeline::{Pipeline, Rules, view_after};
use crate::round::VIEW_TIMER;

const NEW_VIEW: Kind = Kind::new("new-view");
/// The pacemaker's, once views keep failing. Without it, nodes that drift a view apart would stay so.
const WISH: Kind = Kind::new("wish");

/// A node moves on as it votes, so its view is the first in which it may still vote.
#[derive(Default)]
pub struct ChainedHotstuff {
    locked: Option<Block>,
    /// The views in a row that have timed out.
    failed: u32,
}

impl ChainedHotstuff {
    fn ask_for(&mut self, view: u32, pipeline: &mut Pipeline, node: &mut Node) {
        self.failed += 1;
        pipeline.enter(view, node);
        self.on_view(pipeline, node);
        pipeline.ask_for_chain(node);
        let new_view = Message::new(NEW_VIEW, pipeline.height(), view).with_certificate(pipeline.certificate());
        pipeline.vote_to_leader(view, new_view, node);
        if self.failed > 1 && !pipeline.has_given_up(node) {
            let wish = Message::new(WISH, pipeline.height(), view).uncounted();
            node.vote_with(&wish, &[Count::new(WISH, node.settings().tolerated + 1)]);
        }
    }
}

impl Rules for ChainedHotstuff {
    const SHOWS_TIMEOUTS: bool = false;

    #[inline]
    fn committed_by(certified: &Block) -> Option<Block> {
        let second = certified.parent().filter(|_| certified.views_since_parent() == 1)?;
        second.parent().filter(|_| second.views_since_parent() == 1)
    }

    #[inline]
    fn on_view(&mut self, pipeline: &mut Pipeline, node: &mut Node) {
        let deadline_ms = pipeline.deadline_ms(self.failed, node);
        node.set_timer(VIEW_TIMER, deadline_ms);
    }

    #[inline]
    fn on_block(&mut self, block: &Block, _: &mut Pipeline, node: &mut Node) -> bool {
        let certified = block.parent();
        let is_past_lock = block.parent_view() > self.locked.as_ref().map(Block::view);
        let is_safe = is_past_lock || block.follows(self.locked.as_ref()) || node.is_equivocator();
        let second = certified.and_then(|certified| certified.parent());
        if view_after(second.as_ref()) > view_after(self.locked.as_ref()) {
            self.locked = second;
        }
        is_safe
    }

    #[inline]
    fn on_vote(&mut self, block: &Block, pipeline: &mut Pipeline, node: &mut Node) {
        node.view_succeeded();
        self.failed = 0;
        pipeline.enter(block.view() + 1, node);
        self.on_view(pipeline, node);
    }

    fn on_quorum(&mut self, quorum: &Message, pipeline: &mut Pipeline, node: &mut Node) {
        if quorum.kind == NEW_VIEW {
            pipeline.call_on_leader(quorum.view, node);
        } else if quorum.view > pipeline.view {
            self.ask_for(quorum.view, pipeline, node);
        }
    }

    fn on_timer(&mut self, _: usize, pipeline: &mut Pipeline, node: &mut Node) {
        self.ask_for(pipeline.view + 1, pipeline, node);
    }
}
