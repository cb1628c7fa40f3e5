//! The consensus protocols that come with hustings. Each is a replica for the message simulator, in a file of its own.

mod chained_hotstuff;
mod checks;
mod clique;
mod dialect;
mod heights;
mod hotstuff;
mod jolteon;
mod pipeline;
mod raft;
mod round;
mod tendermint;
mod three_phase;

use hustings_model::protocol::{Backoff, Leaders, Quorum, Tolerance};
use hustings_model::{ProtocolInfo, Rotation};
use hustings_sim::Protocol;

use crate::chained_hotstuff::ChainedHotstuff;
use crate::clique::Signer;
use crate::heights::Heights;
use crate::hotstuff::Hotstuff;
use crate::jolteon::Jolteon;
use crate::pipeline::Pipelined;
use crate::raft::Server;
use crate::tendermint::Tendermint;
use crate::three_phase::ThreePhase;

const fn three_phase(info: ProtocolInfo) -> Protocol {
    Protocol::new::<Heights<ThreePhase>>(info)
}

const HOTSTUFF: ProtocolInfo =
    ProtocolInfo { quorum: Quorum::AllButFaulty, is_all_to_all: false, ..ProtocolInfo::DEFAULT };

/// The built-in values of `protocol`, in the order of tables.
pub static PROTOCOLS: &[&Protocol] = &[
    &three_phase(ProtocolInfo { name: "qbft", keys: &["client", "block_period_from"], ..ProtocolInfo::DEFAULT }),
    &three_phase(ProtocolInfo { name: "ibft2", keys: &["block_period_from"], ..ProtocolInfo::DEFAULT }),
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
    &Protocol::new::<Heights<Hotstuff>>(ProtocolInfo { name: "hotstuff", ..HOTSTUFF }),
    &Protocol::new::<Pipelined<ChainedHotstuff>>(ProtocolInfo {
        name: "chained-hotstuff",
        is_pipelined: true,
        leaders_to_commit: 4,
        ..HOTSTUFF
    }),
    &Protocol::new::<Pipelined<Jolteon>>(ProtocolInfo {
        name: "jolteon",
        is_pipelined: true,
        leaders_to_commit: 3,
        backoff: Backoff::Constant,
        ..HOTSTUFF
    }),
    &Protocol::new::<Heights<Tendermint>>(ProtocolInfo {
        name: "tendermint",
        defaults: &[("view_timeout_ms", "3000")],
        leaders: Leaders::OnePerView(Rotation::ByPriority),
        quorum: Quorum::OverTwoThirds,
        weighs_stake: true,
        backoff: Backoff::AddingMs(500.0),
        waits_after_commit: true,
        ..ProtocolInfo::DEFAULT
    }),
    &Protocol::new::<Signer>(ProtocolInfo {
        name: "clique",
        keys: &["client"],
        defaults: &[("view_timeout_ms", "500")],
        leaders: Leaders::AnySigner(Rotation::ByHeight),
        tolerance: Tolerance::Silence,
        quorum: Quorum::Majority,
        is_all_to_all: false,
        ..ProtocolInfo::DEFAULT
    }),
    &Protocol::new::<Server>(ProtocolInfo {
        name: "raft",
        keys: &["distribution", "heartbeat_ms", "behind"],
        defaults: &[("mean_ms", "1500"), ("sigma_ratio", "1/6")],
        leaders: Leaders::Elected,
        tolerance: Tolerance::Crashes,
        quorum: Quorum::Majority,
        backoff: Backoff::Constant,
        is_all_to_all: false,
        ..ProtocolInfo::DEFAULT
    }),
];
