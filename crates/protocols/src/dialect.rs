//! How the three-phase protocols, and the clients that run them, differ.

use hustings_model::Client;
use hustings_sim::{Settings, Size};

/// When a node gives up its view because f + 1 others have asked for a later one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Joining {
    Never,
    /// Only once its own view has failed.
    WhileWaiting,
    Always,
}

/// When a leader makes its block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Building {
    /// In its turn, once the block period is over.
    AfterPeriod,
    /// The same in the first view. In a later one it does not wait, and a block that comes too soon is rejected.
    AtOnceInLaterViews,
    /// As the height starts. The block then waits out the period, and keeps its timestamp through view changes.
    Ahead,
}

#[derive(Clone, Copy)]
pub struct Dialect {
    /// If not, its proposal stands for its prepare.
    pub leader_prepares: bool,
    /// Whether a node counts its own commit as soon as it accepts the proposal.
    pub presumes_own_commit: bool,
    /// Whether a quorum of commits decides only at a node that is prepared.
    pub decides_only_if_prepared: bool,
    /// Whether a prepared block is locked for good, in place of certificates in round changes.
    pub locks: bool,
    pub joining: Joining,
    /// Whether a proposal for a later view takes a node there.
    pub follows_later_proposals: bool,
    pub building: Building,
    /// Whether the first view's timer runs through the block period.
    pub times_the_period: bool,
    pub proposal_restarts_timer: bool,
    /// Whether the view and the votes are on disk, and outlast a restart.
    pub keeps_a_log: bool,
    pub has_checkpoints: bool,
    pub commit_size: Size,
}

const BESU_QBFT: Dialect = Dialect {
    leader_prepares: true,
    presumes_own_commit: true,
    decides_only_if_prepared: false,
    locks: false,
    joining: Joining::Never,
    follows_later_proposals: true,
    building: Building::AfterPeriod,
    times_the_period: false,
    proposal_restarts_timer: false,
    keeps_a_log: false,
    has_checkpoints: false,
    // A seal for the block's header, and a signature on the message: 176 bytes.
    commit_size: Size { bytes: 46, signatures: 2, ..Size::VOTE },
};

const BESU_IBFT2: Dialect =
    Dialect { leader_prepares: false, building: Building::AtOnceInLaterViews, times_the_period: true, ..BESU_QBFT };

const GOQUORUM_QBFT: Dialect = Dialect {
    presumes_own_commit: false,
    decides_only_if_prepared: true,
    joining: Joining::Always,
    follows_later_proposals: false,
    building: Building::Ahead,
    proposal_restarts_timer: true,
    ..BESU_QBFT
};

const GOQUORUM_IBFT1: Dialect = Dialect {
    presumes_own_commit: false,
    locks: true,
    joining: Joining::WhileWaiting,
    follows_later_proposals: false,
    building: Building::Ahead,
    times_the_period: true,
    ..BESU_QBFT
};

const PBFT: Dialect = Dialect {
    leader_prepares: false,
    presumes_own_commit: false,
    decides_only_if_prepared: true,
    joining: Joining::Always,
    keeps_a_log: true,
    has_checkpoints: true,
    commit_size: Size::VOTE,
    ..BESU_QBFT
};

impl Dialect {
    pub fn of(settings: &Settings) -> Self {
        let dialect = match (settings.consensus.protocol.name, settings.consensus.client) {
            ("ibft1", _) => GOQUORUM_IBFT1,
            ("ibft2", _) => BESU_IBFT2,
            ("pbft", _) => PBFT,
            (_, Client::Besu) => BESU_QBFT,
            (_, Client::GoQuorum) => GOQUORUM_QBFT,
        };
        // A node that is alone has no other votes to wait for.
        if settings.quorum == 1 {
            Self { leader_prepares: true, presumes_own_commit: false, ..dialect }
        } else {
            dialect
        }
    }
}
