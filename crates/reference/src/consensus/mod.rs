//! Consensus, message by message. A protocol is a [`Replica`]: messages and timers in, messages out.

mod chained_hotstuff;
mod clique;
mod heights;
mod hotstuff;
mod leaders;
mod ledger;
mod node;
mod raft;
mod simulator;
mod tendermint;
mod three_phase;
mod votes;
mod wire;

use std::fmt::Debug;

use hustings_model::engine::{Job, Reporter, Stopped};
use hustings_model::protocol::{Backoff, Leaders, Quorum, Tolerance};
use hustings_model::{ProtocolInfo, Rotation, TrialResults};

use self::heights::Heights;
use self::ledger::Block;
use self::node::Node;
use self::simulator::Simulator;
use crate::Rule;

/// What replicas send each other. Signatures are assumed: no one can send in another's name.
pub trait Message: Clone + Debug {
    /// The block of a proposal or a vote, which an equivocator swaps for the twin that the recipient was shown.
    fn vote(&mut self) -> Option<(u32, &mut Block)> {
        None
    }
}

/// One node's part in a protocol.
pub trait Replica {
    type Message: Message;

    fn start(&mut self, node: &mut Node<Self::Message>);

    fn receive(&mut self, from: usize, message: &Self::Message, node: &mut Node<Self::Message>);

    /// The timer in this slot has run out.
    fn expire(&mut self, slot: usize, node: &mut Node<Self::Message>);
}

/// A consensus protocol: what can be said of it, and how to run it.
#[derive(Debug)]
pub struct Protocol {
    /// Its name, its keys and its properties.
    pub info: ProtocolInfo,
    /// Adds a job's trials to the results, with leaders chosen by the rule.
    pub simulate: fn(&Job, &Rule, &mut TrialResults, &mut Reporter) -> Result<(), Stopped>,
}

fn each_trial<M: Message>(
    job: &Job,
    rule: &Rule,
    results: &mut TrialResults,
    reporter: &mut Reporter,
    run: impl Fn(Simulator<M>, &mut Reporter) -> Result<ledger::Ledger, Stopped>,
) -> Result<(), Stopped> {
    let jitter = job.scenario.consensus.as_ref().expect("only a scenario with a protocol is sent here").links.jitter();
    for trial in job.trials.clone() {
        run(Simulator::new(job, rule, &jitter, trial), reporter)?.push_to(results, reporter);
    }
    Ok(())
}

fn by_heights<I: heights::Instance>(
    job: &Job,
    rule: &Rule,
    results: &mut TrialResults,
    reporter: &mut Reporter,
) -> Result<(), Stopped> {
    each_trial(job, rule, results, reporter, |world, reporter| world.run(Heights::<I>::default, reporter))
}

const fn three_phase(info: ProtocolInfo) -> Protocol {
    Protocol { info, simulate: by_heights::<three_phase::ThreePhase> }
}

const HOTSTUFF: ProtocolInfo =
    ProtocolInfo { quorum: Quorum::AllButFaulty, is_all_to_all: false, ..ProtocolInfo::DEFAULT };

/// The built-in values of `protocol`, in the order of tables.
pub static PROTOCOLS: &[&Protocol] = &[
    &three_phase(ProtocolInfo { name: "qbft", ..ProtocolInfo::DEFAULT }),
    &three_phase(ProtocolInfo { name: "ibft2", ..ProtocolInfo::DEFAULT }),
    &three_phase(ProtocolInfo {
        name: "ibft1",
        defaults: &[("view_timeout_ms", "10000")],
        backoff: Backoff::DoublingSeconds,
        ..ProtocolInfo::DEFAULT
    }),
    &three_phase(ProtocolInfo {
        name: "pbft",
        quorum: Quorum::Overlapping,
        leaders: Leaders::OnePerView(Rotation::SameLeader),
        ..ProtocolInfo::DEFAULT
    }),
    &Protocol { info: ProtocolInfo { name: "hotstuff", ..HOTSTUFF }, simulate: by_heights::<hotstuff::Hotstuff> },
    &Protocol {
        info: ProtocolInfo { name: "chained-hotstuff", is_pipelined: true, ..HOTSTUFF },
        simulate: |job, rule, results, reporter| {
            each_trial(job, rule, results, reporter, |world, reporter| {
                world.run(chained_hotstuff::Chained::maker(), reporter)
            })
        },
    },
    &Protocol {
        info: ProtocolInfo {
            name: "tendermint",
            defaults: &[("view_timeout_ms", "3000")],
            leaders: Leaders::OnePerView(Rotation::ByPriority),
            quorum: Quorum::OverTwoThirds,
            weighs_stake: true,
            backoff: Backoff::AddingMs(500.0),
            waits_after_commit: true,
            ..ProtocolInfo::DEFAULT
        },
        simulate: by_heights::<tendermint::Tendermint>,
    },
    &Protocol {
        info: ProtocolInfo {
            name: "clique",
            defaults: &[("view_timeout_ms", "500")],
            leaders: Leaders::AnySigner(Rotation::ByHeight),
            tolerance: Tolerance::Silence,
            quorum: Quorum::Majority,
            is_all_to_all: false,
            ..ProtocolInfo::DEFAULT
        },
        simulate: |job, rule, results, reporter| each_trial(job, rule, results, reporter, clique::run),
    },
    &Protocol {
        info: ProtocolInfo {
            name: "raft",
            keys: &["distribution"],
            defaults: &[("mean_ms", "1500"), ("sigma_ratio", "1/6")],
            leaders: Leaders::Elected,
            tolerance: Tolerance::Crashes,
            quorum: Quorum::Majority,
            backoff: Backoff::Constant,
            is_all_to_all: false,
            ..ProtocolInfo::DEFAULT
        },
        simulate: |job, rule, results, reporter| each_trial(job, rule, results, reporter, raft::run),
    },
];
