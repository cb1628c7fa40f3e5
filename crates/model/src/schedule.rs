//! Faults at set times.

use std::sync::Arc;

/// One row of a schedule.
#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    /// When it strikes, from the start of the trial.
    pub at_ms: f64,
    /// What happens.
    pub kind: FaultKind,
    /// To whom.
    pub target: Target,
}

/// What a row of a schedule does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// The nodes stop.
    Crash,
    /// They start again, whether they were up or down, with what their client keeps on disk.
    Restart,
    /// They hear only one another.
    Isolate,
    /// All isolation ends.
    Heal,
}

impl FaultKind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Crash, Self::Restart, Self::Isolate, Self::Heal];

    /// As a schedule writes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Crash => "crash",
            Self::Restart => "restart",
            Self::Isolate => "isolate",
            Self::Heal => "heal",
        }
    }
}

/// The nodes that a fault strikes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Target {
    /// Those that it names.
    pub nodes: Arc<[usize]>,
    /// Whether it also strikes whoever leads at that time.
    pub includes_leader: bool,
}
