//! Tendermint as CometBFT runs it: propose, prevote and precommit, with locks and three timeouts.

use hustings_model::protocol::vote_timer_ms;
use hustings_sim::{Block, Certificate, Count, Kind, Message, Settings, retry_after_ms};

use crate::heights::Instance;
use crate::round::{CHECK_TIMER, Offer, RESEND_TIMER, Round, Turn, VIEW_TIMER};

const PREVOTE: Kind = Kind::new("prevote");
const PRECOMMIT: Kind = Kind::new("precommit");
/// Quorums of those that are not all for one block.
const MIXED_PREVOTES: Kind = Kind::new("mixed-prevotes");
const MIXED_PRECOMMITS: Kind = Kind::new("mixed-precommits");
/// A node that is stuck sends its votes of this view and the one before again. That stands in for CometBFT's gossip.
const VOTES_RESENT: usize = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Step {
    #[default]
    Propose,
    Prevote,
    /// It has a quorum of prevotes, and waits for them to agree.
    PrevoteWait,
    Precommit,
}

/// What a quorum voted for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Choice {
    Block(u64),
    Nil,
    Mixed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Quorum {
    is_precommit: bool,
    view: u32,
    choice: Choice,
}

/// What a node does in one view.
#[derive(Default)]
struct Progress {
    started_ms: f64,
    step: Step,
    has_proposed: bool,
    /// Its leader's proposal, whether that came before the view began, and whether it has checked it.
    offer: Option<Offer>,
    is_early: bool,
    is_checked: bool,
    /// Whether the view's timer is now the wait after a quorum of precommits.
    is_closing: bool,
}

#[derive(Default)]
pub struct Tendermint {
    view: u32,
    progress: Progress,
    /// The other proposals and all the quorums that it has heard at this height.
    offers: Vec<Offer>,
    quorums: Vec<Quorum>,
    locked: Option<Certificate>,
    /// The latest block that it saw a quorum prevote for, which it proposes again.
    valid: Option<Certificate>,
    /// Its votes, where they may have to be sent again.
    sent: Vec<Message>,
}

impl Tendermint {
    fn enter(&mut self, view: u32, round: &mut Round) {
        self.offers.extend(self.progress.offer.take());
        self.view = view;
        self.progress = Progress { started_ms: round.earliest_ms(), ..Progress::default() };
        if view >= round.consensus().max_views {
            self.progress.step = Step::Precommit;
            return round.node.stop_timers();
        }
        round.enter_view(view);
        round.start_view_timer(view, self.progress.started_ms);
        if round.node.settings().may_miss_messages {
            let patience_ms = round.consensus().timer_ms(view) + 3.0 * vote_timer_ms(view);
            round.node.set_timer(RESEND_TIMER, self.progress.started_ms + patience_ms);
        }
        self.on_leader(round);
    }

    /// A proposal that comes during `timeout_commit` waits for the view to begin.
    #[inline]
    fn take_up(&mut self, offer: Offer, round: &mut Round) {
        self.progress.is_early = round.node.now_ms() < round.height.ready_ms && !round.has_decided();
        if self.progress.is_early {
            round.node.set_timer(CHECK_TIMER, round.height.ready_ms);
        } else {
            self.progress.is_checked = round.check(offer.proposer);
        }
        self.progress.offer = Some(offer);
    }

    #[inline]
    fn cast(&mut self, kind: Kind, block: Option<Block>, round: &mut Round) {
        self.progress.step = if kind == PREVOTE { Step::Prevote } else { Step::Precommit };
        if !self.progress.is_closing && !round.has_decided() {
            round.node.stop_timer(VIEW_TIMER);
        }
        let vote = Message { block, ..Message::new(kind, round.height.number, self.view) };
        send(&vote, round);
        if round.node.settings().may_miss_messages {
            self.sent.push(vote);
        }
    }

    #[inline]
    fn has(&self, is_precommit: bool, choice: Choice) -> bool {
        self.quorums.contains(&Quorum { is_precommit, view: self.view, choice })
    }

    #[inline]
    fn has_any(&self, is_precommit: bool) -> bool {
        self.quorums.iter().any(|quorum| quorum.view == self.view && quorum.is_precommit == is_precommit)
    }

    /// Takes each step that the proposal and the quorums of this view call for.
    #[inline]
    fn proceed(&mut self, round: &mut Round) {
        let offer = self.progress.offer.clone().filter(|_| self.progress.is_checked);
        if let Some(offer) = offer.as_ref().filter(|_| self.progress.step == Step::Propose) {
            self.prevote(offer, round);
        }
        if self.quorums.is_empty() {
            return;
        }
        let block = offer.map(|offer| offer.block);
        self.count_prevotes(block.as_ref(), round);
        if let Some(block) = block.filter(|block| self.has(true, Choice::Block(block.id()))) {
            return round.decide(&block, self.view);
        }
        let may_close = !self.progress.is_closing && !round.has_decided() && self.view < round.consensus().max_views;
        if may_close && self.has_any(true) {
            self.progress.is_closing = true;
            round.node.set_timer(VIEW_TIMER, round.node.now_ms() + vote_timer_ms(self.view));
        }
    }

    #[inline]
    fn prevote(&mut self, offer: &Offer, round: &mut Round) {
        let lies = round.node.is_equivocator();
        // A quorum of prevotes in a later view releases a lock.
        let lock = self.locked.as_ref().filter(|lock| !lies && offer.certified_view <= Some(lock.view));
        let choice = lock.map_or(&offer.block, |lock| &lock.block).clone();
        self.cast(PREVOTE, Some(choice), round);
        if lies && offer.block.has_twin() {
            self.cast(PRECOMMIT, Some(offer.block.clone()), round);
        }
    }

    #[inline]
    fn count_prevotes(&mut self, proposed: Option<&Block>, round: &mut Round) {
        let polka = proposed.filter(|block| self.has(false, Choice::Block(block.id())));
        let certificate = polka.map(|block| Certificate { view: self.view, block: block.clone() });
        if certificate.is_some() {
            self.valid.clone_from(&certificate);
        }
        if !matches!(self.progress.step, Step::Prevote | Step::PrevoteWait) {
            return;
        }
        if polka.is_some() || self.has(false, Choice::Nil) {
            self.locked = certificate;
            return self.cast(PRECOMMIT, polka.cloned(), round);
        }
        let may_wait = self.progress.step == Step::Prevote && !self.progress.is_closing && !round.has_decided();
        if may_wait && self.has_any(false) {
            self.progress.step = Step::PrevoteWait;
            round.node.set_timer(VIEW_TIMER, round.node.now_ms() + vote_timer_ms(self.view));
        }
    }

    /// Precommits also decide a block of an earlier view, or of a leader that this node did not follow.
    fn decide_another(&mut self, round: &mut Round) {
        for quorum in self.quorums.iter().filter(|quorum| quorum.is_precommit && quorum.view <= self.view) {
            let is_chosen = |offer: &&Offer| quorum.choice == Choice::Block(offer.block.id());
            if let Some(offer) = self.offers.iter().find(is_chosen) {
                return round.decide(&offer.block, quorum.view);
            }
        }
    }

    fn resend(&mut self, round: &mut Round) {
        round.node.ask_for_chain(u32::MAX);
        for vote in self.sent.iter().rev().take(VOTES_RESENT) {
            send(&vote.clone().uncounted(), round);
        }
        let now_ms = round.node.now_ms();
        round.node.set_timer(RESEND_TIMER, now_ms + retry_after_ms(now_ms - self.progress.started_ms));
    }
}

#[inline]
fn send(vote: &Message, round: &mut Round) {
    let mixed_kind = Some(if vote.kind == PREVOTE { MIXED_PREVOTES } else { MIXED_PRECOMMITS });
    let count = Count { mixed_kind, ..Count::new(vote.kind, round.node.settings().quorum) };
    round.node.vote_with(vote, &[count]);
}

impl Instance for Tendermint {
    fn new(_: &Settings) -> Self {
        Self::default()
    }

    #[inline]
    fn begin(&mut self, round: &mut Round) {
        self.progress.offer = None;
        self.offers.clear();
        self.quorums.clear();
        self.locked = None;
        self.valid = None;
        self.sent.clear();
        self.enter(0, round);
    }

    /// Its log brings it back to the step that it was at, whose timer starts anew.
    fn restart(&mut self, round: &mut Round) {
        if self.view >= round.consensus().max_views {
            return;
        }
        round.enter_view(self.view);
        self.progress.started_ms = round.earliest_ms();
        if self.progress.is_closing || self.progress.step == Step::PrevoteWait {
            round.node.set_timer(VIEW_TIMER, round.node.now_ms() + vote_timer_ms(self.view));
        } else if self.progress.step == Step::Propose {
            round.start_view_timer(self.view, self.progress.started_ms);
        }
        if let Some(offer) = self.progress.offer.take_if(|_| !self.progress.is_checked) {
            self.take_up(offer, round);
        }
        self.resend(round);
        self.proceed(round);
    }

    #[inline]
    fn on_message(&mut self, from: usize, message: &Message, round: &mut Round) {
        let Some(offer) = Offer::of(from, message) else { return };
        if offer.view == self.view && self.progress.offer.is_none() && round.follows(&offer) {
            self.take_up(offer, round);
            self.proceed(round);
        } else {
            self.offers.push(offer);
            self.decide_another(round);
        }
    }

    #[inline]
    fn on_quorum(&mut self, quorum: &Message, round: &mut Round) {
        let choice = match (quorum.kind, &quorum.block) {
            (MIXED_PREVOTES | MIXED_PRECOMMITS, _) => Choice::Mixed,
            (_, Some(block)) => Choice::Block(block.id()),
            (_, None) => Choice::Nil,
        };
        let is_precommit = matches!(quorum.kind, PRECOMMIT | MIXED_PRECOMMITS);
        self.quorums.push(Quorum { is_precommit, view: quorum.view, choice });
        if quorum.view > self.view && !round.has_decided() {
            self.enter(quorum.view, round);
        } else {
            self.proceed(round);
        }
        if is_precommit && !self.offers.is_empty() {
            self.decide_another(round);
        }
    }

    fn on_timer(&mut self, timer: usize, round: &mut Round) {
        match timer {
            VIEW_TIMER if self.progress.is_closing => {
                round.node.ask_for_chain(self.view + 1);
                return self.enter(self.view + 1, round);
            }
            VIEW_TIMER if self.progress.step == Step::Propose => {
                self.cast(PREVOTE, None, round);
                round.node.ask_for_chain(self.view + 1);
            }
            VIEW_TIMER => self.cast(PRECOMMIT, None, round),
            CHECK_TIMER => match self.progress.offer.take_if(|_| self.progress.is_early) {
                Some(offer) => self.take_up(offer, round),
                None => self.progress.is_checked = true,
            },
            _ => self.resend(round),
        }
        self.proceed(round);
    }

    /// Under any other rule than an election by messages, it knows its leader as it enters the view.
    #[inline]
    fn on_leader(&mut self, round: &mut Round) {
        if !self.progress.has_proposed
            && let Some(turn) = round.take_turn(self.view)
        {
            self.progress.has_proposed = true;
            // A block holds the precommits for the one before.
            round.propose(Turn { has_proof: round.height.number > 0, ..turn }, self.valid.clone());
        }
        if self.progress.offer.is_none()
            && let Some(place) = self.offers.iter().position(|offer| offer.view == self.view && round.follows(offer))
        {
            let offer = self.offers.swap_remove(place);
            self.take_up(offer, round);
        }
        self.proceed(round);
    }

    fn is_left_behind(&self, _: &Message) -> bool {
        self.view > 0 && self.progress.offer.is_none()
    }

    #[inline]
    fn is_spent(&self) -> bool {
        self.progress.step == Step::Precommit
    }
}
