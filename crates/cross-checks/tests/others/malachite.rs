//! Each Tendermint replica, against a Malachite driver that gets the same messages and timeouts.
//!
//! Ours follows CometBFT, and Malachite the paper (Buchman, Kwon and Milosevic, 2018). They are meant to differ in four ways.
//!
//! 1. The paper skips to a later round on f + 1 votes, and CometBFT on a quorum of one kind. So such votes are held back.
//! 2. A locked node prevotes nil on another block in the paper, and its lock in CometBFT. So that vote is translated.
//! 3. CometBFT's gossip brings the prevotes that a proposal cites. So they are handed over with it.
//! 4. A quorum of nil prevotes lifts CometBFT's lock, and not the paper's. From there on a node is not compared.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use hustings_cross_checks::{Trace, scenario};
use hustings_model::trace::{ActionKind, EventKind, Transmission};
use malachite_driver::{Driver, Input, Output};
use malachite_types::{
    Context, LinearTimeouts, NilOrVal, Round, SignedMessage, Threshold, ThresholdParam, ThresholdParams, Timeout,
    TimeoutKind, Validity, VoteType,
};

use crate::toy_chain::{Block, Chain, Number, Proposal, Validators, Vote};

const PROPOSE_MS: u64 = 500;

/// A proposal or a vote: its view, its kind, its block, and the bits of the time at which it was sent.
type Sent = (u32, String, Option<String>, u64);

struct Shadow {
    node: Number,
    driver: Driver<Chain>,
    now_ms: f64,
    /// With the times at which they run out.
    timeouts: Vec<(Timeout, f64)>,
    /// Votes for later rounds, and those that a proposal cites while their round is not over.
    held: Vec<Vote>,
    cited: Vec<Vote>,
    sent: BTreeSet<Sent>,
    decision: Option<String>,
    has_lifted_lock: bool,
}

fn vote_of(copy: &Transmission) -> Vote {
    let kind = if copy.kind == "prevote" { VoteType::Prevote } else { VoteType::Precommit };
    let block = copy.block.clone().map_or(NilOrVal::Nil, NilOrVal::Val);
    Vote { kind, round: Round::new(copy.view), block, voter: Number(copy.sender) }
}

impl Shadow {
    fn start(node: usize, nodes: usize) -> Self {
        let validators = Validators((0..nodes).map(Number).collect());
        let thresholds = ThresholdParams { honest: ThresholdParam::TWO_F_PLUS_ONE, ..ThresholdParams::default() };
        let mut shadow = Self {
            node: Number(node),
            driver: Driver::new(Chain, Number(0), validators, Number(node), thresholds),
            now_ms: 0.0,
            timeouts: Vec::new(),
            held: Vec::new(),
            cited: Vec::new(),
            sent: BTreeSet::new(),
            decision: None,
            has_lifted_lock: false,
        };
        shadow.feed(shadow.new_round(Round::new(0)));
        shadow
    }

    fn new_round(&self, round: Round) -> Input<Chain> {
        Input::NewRound(Number(0), round, *Chain.select_proposer(self.driver.validator_set(), Number(0), round))
    }

    fn feed(&mut self, input: Input<Chain>) {
        let mut inputs = VecDeque::from([input]);
        while let Some(input) = inputs.pop_front().or_else(|| self.release_vote()) {
            let is_timeout = matches!(input, Input::TimeoutElapsed(_));
            let lock =
                self.driver.round_state().locked.as_ref().filter(|_| !is_timeout).map(|lock| lock.value.0.clone());
            for output in self.driver.process(input).unwrap() {
                inputs.extend(self.answer(output, lock.clone()));
            }
        }
    }

    fn release_vote(&mut self) -> Option<Input<Chain>> {
        if let Some(place) = self.cited.iter().position(|vote| vote.round < self.driver.round()) {
            return Some(Input::Vote(SignedMessage::new(self.cited.remove(place), ())));
        }
        let nodes = self.driver.validator_set().0.len();
        let alike =
            |vote: &Vote| self.held.iter().filter(|held| (held.kind, held.round) == (vote.kind, vote.round)).count();
        let skips_to = self.held.iter().find(|vote| vote.round > self.driver.round() && 3 * alike(vote) > 2 * nodes);
        if let Some(Vote { kind, round, .. }) = skips_to.cloned() {
            let mut quorum: Vec<_> =
                self.held.extract_if(.., |vote| (vote.kind, vote.round) == (kind, round)).collect();
            let last = quorum.pop()?;
            for vote in quorum {
                assert!(self.driver.process(Input::Vote(SignedMessage::new(vote, ()))).unwrap().is_empty());
            }
            return Some(Input::Vote(SignedMessage::new(last, ())));
        }
        let place = self.held.iter().position(|vote| vote.round <= self.driver.round())?;
        Some(Input::Vote(SignedMessage::new(self.held.remove(place), ())))
    }

    /// Does what the driver asks, and returns what comes back to it at once. `lock` is set if that may explain a nil vote.
    fn answer(&mut self, output: Output<Chain>, lock: Option<String>) -> Option<Input<Chain>> {
        match output {
            Output::NewRound(_, round) => Some(self.new_round(round)),
            Output::GetValue(_, round, _) => Some(Input::ProposeValue(round, Block(format!("{}@{round}", self.node)))),
            Output::Propose(proposal) => {
                self.note("proposal", proposal.round, Some(proposal.block.0.clone()));
                Some(Input::Proposal(SignedMessage::new(proposal, ()), Validity::Valid))
            }
            Output::Vote(mut vote) => {
                if let Some(lock) = lock.filter(|_| vote.kind == VoteType::Prevote && vote.block.is_nil()) {
                    vote.block = NilOrVal::Val(lock);
                }
                self.has_lifted_lock |= vote.kind == VoteType::Precommit
                    && self.driver.round_state().locked.is_some()
                    && self.driver.votes().is_threshold_met(&vote.round, VoteType::Prevote, Threshold::Nil);
                let block = if let NilOrVal::Val(block) = &vote.block { Some(block.clone()) } else { None };
                self.note(if vote.kind == VoteType::Prevote { "prevote" } else { "precommit" }, vote.round, block);
                Some(Input::Vote(SignedMessage::new(vote, ())))
            }
            Output::ScheduleTimeout(timeout) => {
                let timeouts =
                    LinearTimeouts { propose: Duration::from_millis(PROPOSE_MS), ..LinearTimeouts::default() };
                self.timeouts.push((timeout, self.now_ms + timeouts.duration_for(timeout).as_millis() as f64));
                None
            }
            Output::Decide(_, proposal) => {
                self.decision = Some(proposal.block.0);
                None
            }
        }
    }

    fn note(&mut self, kind: &str, round: Round, block: Option<String>) {
        self.sent.insert((round.as_u32().unwrap(), kind.to_owned(), block, self.now_ms.to_bits()));
    }

    fn hear(&mut self, copy: &Transmission, all: &[&Transmission]) {
        let round = Round::new(copy.view);
        if copy.kind == "proposal" {
            let is_cited = |other: &Transmission| {
                other.kind == "prevote" && Some(other.view) == copy.certified_view && other.block == copy.block
            };
            self.cited.extend(all.iter().filter(|other| is_cited(other)).map(|other| vote_of(other)));
            let block = Block(copy.block.clone().unwrap());
            let pol_round = copy.certified_view.map_or(Round::Nil, Round::new);
            let proposal = Proposal { round, block, pol_round, proposer: Number(copy.sender) };
            return self.feed(Input::Proposal(SignedMessage::new(proposal, ()), Validity::Valid));
        }
        let vote = vote_of(copy);
        if !self.held.contains(&vote) {
            self.held.push(vote);
        }
        if let Some(input) = self.release_vote() {
            self.feed(input);
        }
    }

    /// The timeout that CometBFT's one timer would stand for: that of the latest step.
    fn running_timeout(&self) -> Option<(Timeout, f64)> {
        let is_live = |timeout: &Timeout| match timeout.kind {
            TimeoutKind::Propose => self.driver.step_is_propose(),
            TimeoutKind::Prevote => self.driver.step_is_prevote(),
            _ => true,
        };
        let live = self.timeouts.iter().filter(|(timeout, _)| timeout.round == self.driver.round() && is_live(timeout));
        live.max_by_key(|(timeout, _)| timeout.kind == TimeoutKind::Precommit).copied()
    }
}

#[derive(Debug, Default)]
struct Coverage {
    decisions: u32,
    later_decisions: u32,
    messages: usize,
    lifted_locks: u32,
}

fn compare(trace: &Trace, node: usize, nodes: usize, coverage: &mut Coverage) -> Result<(), String> {
    let copies = trace.copies();
    let mut shadow = Shadow::start(node, nodes);
    for event in &trace.0 {
        let Some(time_ms) = event.time_ms else { continue };
        if let Some((timeout, _)) = shadow.running_timeout().filter(|(_, ends_ms)| *ends_ms < time_ms - 1e-6) {
            return Err(format!("{timeout} never ran out"));
        }
        match &event.kind {
            EventKind::Message(copy) if copy.recipient == node && copy.arrived_ms.is_some() => {
                shadow.now_ms = time_ms;
                match copy.kind.as_str() {
                    "chain" => break,
                    "chain-request" => {}
                    _ => shadow.hear(copy, &copies),
                }
            }
            EventKind::Action(action) if action.node == node && action.kind == ActionKind::Timer("view") => {
                shadow.now_ms = time_ms;
                let due = shadow.running_timeout().filter(|(_, ends_ms)| (ends_ms - time_ms).abs() < 1e-6);
                shadow.feed(Input::TimeoutElapsed(due.ok_or(format!("no timeout ends at {time_ms}"))?.0));
            }
            EventKind::Action(action) if action.node == node => {
                let ActionKind::Commit(block) = &action.kind else { continue };
                // Ours also knows a block from another view's proposal.
                let round = Round::new(action.view.unwrap());
                let has_quorum = shadow.driver.votes().is_threshold_met(
                    &round,
                    VoteType::Precommit,
                    Threshold::Value(block.clone()),
                );
                if !shadow.decision.as_ref().map_or(has_quorum, |decision| decision == block) {
                    return Err(format!("it commits {block}, and Malachite {:?}", shadow.decision));
                }
                coverage.decisions += u32::from(shadow.decision.is_some());
                coverage.later_decisions += u32::from(shadow.decision.is_some() && action.view > Some(0));
                break;
            }
            _ => {}
        }
        if shadow.has_lifted_lock {
            coverage.lifted_locks += 1;
            break;
        }
        if shadow.decision.is_some() && time_ms > shadow.now_ms {
            return Err(format!("Malachite decided {:?} at {}", shadow.decision, shadow.now_ms));
        }
    }
    // What is sent at the last moment depends on whether the decision comes first. A vote that is sent again is not new.
    let mut ours: BTreeSet<Sent> = BTreeSet::new();
    for copy in copies
        .iter()
        .filter(|copy| copy.sender == node && copy.sent_ms < shadow.now_ms && !copy.kind.starts_with("chain"))
    {
        if !ours.iter().any(|(view, kind, ..)| (*view, kind) == (copy.view, &copy.kind)) {
            ours.insert((copy.view, copy.kind.clone(), copy.block.clone(), copy.sent_ms.to_bits()));
        }
    }
    shadow.sent.retain(|sent| f64::from_bits(sent.3) < shadow.now_ms);
    coverage.messages += ours.len();
    match ours.symmetric_difference(&shadow.sent).next() {
        Some(sent) => Err(format!("{sent:?} at {} is ours: {}", f64::from_bits(sent.3), ours.contains(sent))),
        None => Ok(()),
    }
}

#[test]
fn tendermint_sends_times_and_decides_as_malachite_does() {
    let mut coverage = Coverage::default();
    let mut differences = Vec::new();
    for keys in ["nodes=4", "nodes=4 loss=0.15", "nodes=7 loss=0.1 crashed=1", "nodes=6 loss=0.05 partition_ms=3000"] {
        let scenario = scenario(&format!(
            "protocol=tendermint rounds=1 max_views=100 view_timeout_ms={PROPOSE_MS} link_distribution=weibull link_mean_ms=500 {keys}"
        ));
        for trial in 0..2500 {
            let trace = Trace::of(&scenario, trial);
            for node in 0..scenario.live_nodes() {
                if let Err(difference) = compare(&trace, node, scenario.nodes(), &mut coverage) {
                    differences.push(format!("{keys}, trial {trial}, node {node}: {difference}"));
                }
            }
        }
    }
    println!("{coverage:?}");
    assert!(
        differences.is_empty(),
        "{} differences: {:#?}",
        differences.len(),
        &differences[..differences.len().min(12)]
    );
    assert!(coverage.later_decisions > 5000 && coverage.lifted_locks < coverage.decisions / 10, "{coverage:?}");
}
