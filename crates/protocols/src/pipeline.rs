//! What chained HotStuff and Jolteon share. Each view has one proposal and one vote, which goes to the next view's leader.
//! That leader's block then follows the block that the votes certified.

use hustings_model::protocol::timestamp_ms;
use hustings_sim::{Block, Blueprint, Certificate, Kind, Message, Node, Replica, Settings};

use crate::checks::Checks;
use crate::round::{CHECK_TIMER, PROPOSAL, PROPOSAL_TIMER, TIMERS};

const VOTE: Kind = Kind::new("vote");
/// A chain can certify blocks for ever and commit none, if it never has enough live leaders in a row.
const MOST_VIEWS_WITHOUT_COMMIT: u32 = 1000;

/// The rules in which the two differ.
pub trait Rules: Default {
    /// Whether a proposal after a failed view holds the quorum of timeouts that ended it.
    const SHOWS_TIMEOUTS: bool;

    /// The block that is committed once a proposal shows this one to be certified.
    fn committed_by(certified: &Block) -> Option<Block>;

    /// It has entered `pipeline.view`, or started again there. It sets its timers.
    fn on_view(&mut self, pipeline: &mut Pipeline, node: &mut Node);

    /// A block has been checked. It locks, or moves on, as that calls for. Says whether the block is safe to vote for.
    fn on_block(&mut self, block: &Block, pipeline: &mut Pipeline, node: &mut Node) -> bool;

    /// It is about to vote for this block.
    fn on_vote(&mut self, _block: &Block, _pipeline: &mut Pipeline, _node: &mut Node) {}

    /// A quorum of its own kind has arrived.
    fn on_quorum(&mut self, quorum: &Message, pipeline: &mut Pipeline, node: &mut Node);

    fn on_timer(&mut self, timer: usize, pipeline: &mut Pipeline, node: &mut Node);
}

#[derive(Default)]
pub struct Pipeline {
    pub view: u32,
    /// The first view in which it may still vote.
    pub next_vote: u32,
    /// The certified block of the latest view. Nothing stands for the start of the chain.
    pub highest: Option<Block>,
    /// Its twin, if that is certified too.
    rival: Option<Block>,
    committed: Option<Block>,
    /// The latest view in which a quorum has called on it to propose, and the first in which it has yet to.
    called_view: Option<u32>,
    next_proposal: u32,
    shows_timeouts: bool,
    /// What it builds when its timer runs out, or else what it sends.
    blueprint: Option<Blueprint>,
    proposal: Option<Message>,
    /// When the period after the latest proposal ends.
    pub period_ends_ms: f64,
    /// Votes that wait for its election to name their recipient, who is the leader of this view.
    owed: Vec<(u32, Message)>,
}

/// The view after this block's, or the first.
#[inline]
pub fn view_after(block: Option<&Block>) -> u32 {
    block.map_or(0, |block| block.view() + 1)
}

impl Pipeline {
    /// The height of the next block.
    #[inline]
    pub fn height(&self) -> u32 {
        Block::height_after(self.highest.as_ref())
    }

    pub fn certificate(&self) -> Option<Certificate> {
        self.highest.clone().map(Certificate::of)
    }

    /// Whether its trial is over, or has stalled.
    #[inline]
    pub fn has_given_up(&self, node: &Node) -> bool {
        let Settings { rounds, consensus, .. } = *node.settings();
        Block::height_after(self.committed.as_ref()) >= rounds
            || self.view > view_after(self.highest.as_ref()) + consensus.max_views
            || self.view > view_after(self.committed.as_ref()) + MOST_VIEWS_WITHOUT_COMMIT
    }

    #[inline]
    pub fn learn(&mut self, certified: Option<&Block>) {
        if view_after(certified) > view_after(self.highest.as_ref()) {
            self.highest = certified.cloned();
        }
    }

    #[inline]
    pub fn enter(&mut self, view: u32, node: &mut Node) {
        self.view = view;
        if !self.has_given_up(node) {
            node.enter_view(self.height(), view, node.now_ms());
            self.elect_ahead(node);
        }
    }

    /// A vote goes to the next view's leader. So once it knows the leader whom it will vote for next, it elects another.
    #[inline]
    fn elect_ahead(&mut self, node: &mut Node) {
        let view = self.view.max(self.next_vote);
        if node.elects_by_messages() && node.leader(self.height(), view).is_some() && !self.has_given_up(node) {
            node.start_election(self.height() + 1, view + 1, node.now_ms());
        }
    }

    /// When a view that starts now times out, after so many in a row have failed.
    #[inline]
    pub fn deadline_ms(&self, failed: u32, node: &mut Node) -> f64 {
        if self.has_given_up(node) {
            return f64::INFINITY;
        }
        let start_ms = self.period_ends_ms.max(node.now_ms() + node.settings().consensus.block_period_ms);
        start_ms + node.time_view(start_ms, failed)
    }

    /// Sends a vote to this view's leader, once it knows who that is.
    #[inline]
    pub fn vote_to_leader(&mut self, view: u32, vote: Message, node: &mut Node) {
        if self.has_given_up(node) {
            return;
        }
        let height = vote.height + u32::from(vote.block.is_some());
        match node.leader(height, view) {
            Some(leader) => node.vote_to(leader.node, &vote),
            None if view >= self.view => self.owed.push((view, vote)),
            None => {}
        }
    }

    /// A quorum has ended the view before this one.
    pub fn call_on_leader(&mut self, view: u32, node: &mut Node) {
        self.called_view = self.called_view.max(Some(view));
        self.plan_proposal(node);
    }

    fn plan_proposal(&mut self, node: &mut Node) {
        let first_open = view_after(self.highest.as_ref());
        let is_due = |view: &u32| *view >= self.next_proposal.max(self.view).max(first_open);
        let Some(view) = self.called_view.filter(is_due) else { return };
        let Some(leader) = node.leader(self.height(), view).filter(|leader| leader.node == node.id()) else { return };
        let Settings { consensus, scenario, tolerated, .. } = *node.settings();
        let parent_ms = self.highest.as_ref().map_or(0.0, Block::timestamp_ms);
        let due_ms = node.now_ms().max(node.period_ends_ms(self.highest.as_ref(), parent_ms));
        if view == first_open {
            node.mark_due(self.height(), due_ms);
        }
        self.next_proposal = view + 1;
        let mut builds_ms = due_ms + leader.delay_ms;
        let stamp_ms = timestamp_ms(builds_ms, consensus.block_period_ms, view - first_open);
        self.blueprint = Some(Blueprint::new(self.highest.clone(), view, stamp_ms, leader));
        // More than f equivocators can get both twins certified, so they wait a little for the second.
        if node.is_equivocator() && scenario.faults.byzantine.count as u64 > tolerated {
            builds_ms += consensus.view_timeout_ms / 3.0;
        }
        self.go_on_proposing(builds_ms, node);
    }

    /// Takes the next step toward its proposal at this time: it builds the block, or sends it.
    fn go_on_proposing(&mut self, time_ms: f64, node: &mut Node) {
        if time_ms > node.now_ms() {
            node.set_timer(PROPOSAL_TIMER, time_ms);
        } else if let Some(blueprint) = self.blueprint.take() {
            self.proposal = Some(self.build(blueprint, node));
            self.go_on_proposing(node.process(), node);
        } else if let Some(proposal) = self.proposal.take() {
            node.propose(proposal);
        }
    }

    fn build(&mut self, mut blueprint: Blueprint, node: &mut Node) -> Message {
        if node.is_equivocator() {
            let parent_view = blueprint.parent.as_ref().map(Block::view);
            blueprint.other_parent = self.rival.take().filter(|rival| Some(rival.view()) == parent_view);
        }
        let block = node.build(&blueprint);
        let certificate = blueprint.parent.map(Certificate::of);
        let shows_timeouts = self.shows_timeouts && block.views_since_parent() > 1;
        Message::about(PROPOSAL, &block, block.view()).with_certificate(certificate).with_proof(shows_timeouts)
    }

    #[inline]
    fn commit(&mut self, block: Block, node: &mut Node) {
        if block.height() >= Block::height_after(self.committed.as_ref()) {
            node.commit(&block, block.view());
            self.committed = Some(block);
        }
    }

    /// A node that timed out may have missed the last proposals, which the others do not send again.
    pub fn ask_for_chain(&self, node: &mut Node) {
        if node.settings().may_miss_messages {
            node.ask_for_chain(u32::MAX);
        }
    }
}

/// A replica with one of the two sets of rules.
#[derive(Default)]
pub struct Pipelined<R> {
    rules: R,
    pipeline: Pipeline,
    checks: Checks,
    /// Checked proposals that wait for its election to end.
    held: Vec<(usize, Block)>,
}

impl<R: Rules> Pipelined<R> {
    #[inline]
    fn on_proposal(&mut self, proposer: usize, block: &Block, node: &mut Node) {
        let Self { rules, pipeline, .. } = self;
        let certified = block.parent();
        pipeline.learn(certified.as_ref());
        pipeline.period_ends_ms = node.period_ends_ms(Some(block), block.timestamp_ms());
        if let Some(committed) = certified.as_ref().and_then(R::committed_by) {
            pipeline.commit(committed, node);
        }
        if !rules.on_block(block, pipeline, node) || block.view() < pipeline.view.max(pipeline.next_vote) {
            return;
        }
        if node.follows(proposer, block.height(), block.view()) {
            pipeline.next_vote = block.view() + 1;
            rules.on_vote(block, pipeline, node);
            pipeline.elect_ahead(node);
            pipeline.vote_to_leader(block.view() + 1, Message::about(VOTE, block, block.view()), node);
        } else if node.leader(block.height(), block.view()).is_none() {
            if block.view() > pipeline.view {
                pipeline.enter(block.view(), node);
                rules.on_view(pipeline, node);
            }
            self.held.retain(|(_, held)| held.view() >= pipeline.view);
            self.held.push((proposer, block.clone()));
        }
    }
}

impl<R: Rules> Replica for Pipelined<R> {
    const TIMERS: &[&str] = TIMERS;

    fn new(_: &Settings) -> Self {
        Self::default()
    }

    fn start(&mut self, node: &mut Node) {
        self.pipeline.shows_timeouts = R::SHOWS_TIMEOUTS;
        self.pipeline.period_ends_ms = node.period_ends_ms(None, 0.0);
        self.pipeline.enter(0, node);
        self.rules.on_view(&mut self.pipeline, node);
        self.pipeline.call_on_leader(0, node);
    }

    /// Its view, its last vote and its certificates are on disk.
    fn restart(&mut self, node: &mut Node) {
        self.checks.clear();
        self.held.clear();
        self.pipeline.owed.clear();
        self.pipeline.enter(self.pipeline.view, node);
        self.rules.on_view(&mut self.pipeline, node);
        self.pipeline.ask_for_chain(node);
    }

    #[inline]
    fn on_message(&mut self, from: usize, message: &Message, node: &mut Node) {
        let Some(block) = &message.block else { return };
        if message.kind == Kind::CHAIN {
            self.pipeline.learn(Some(block));
            self.pipeline.commit(block.clone(), node);
        } else if self.checks.passes_at_once(from, message, CHECK_TIMER, node) {
            self.on_proposal(from, block, node);
        }
    }

    #[inline]
    fn on_quorum(&mut self, quorum: &Message, node: &mut Node) {
        let pipeline = &mut self.pipeline;
        let Some(block) = &quorum.block else {
            pipeline.learn(quorum.certificate.as_ref().map(|certificate| &certificate.block));
            return self.rules.on_quorum(quorum, pipeline, node);
        };
        if pipeline.highest.as_ref().is_some_and(|highest| highest.view() == block.view() && highest != block) {
            pipeline.rival = Some(block.clone());
        }
        pipeline.learn(Some(block));
        pipeline.call_on_leader(block.view() + 1, node);
    }

    fn on_timer(&mut self, timer: usize, node: &mut Node) {
        match timer {
            PROPOSAL_TIMER => self.pipeline.go_on_proposing(node.now_ms(), node),
            CHECK_TIMER => {
                if let Some(check) = self.checks.finish(CHECK_TIMER, node)
                    && let Some(block) = &check.message.block
                {
                    self.on_proposal(check.from, block, node);
                }
            }
            _ => self.rules.on_timer(timer, &mut self.pipeline, node),
        }
    }

    fn on_leader(&mut self, node: &mut Node) {
        self.pipeline.elect_ahead(node);
        for (view, vote) in std::mem::take(&mut self.pipeline.owed) {
            self.pipeline.vote_to_leader(view, vote, node);
        }
        self.pipeline.plan_proposal(node);
        for (proposer, block) in std::mem::take(&mut self.held) {
            self.on_proposal(proposer, &block, node);
        }
    }
}
