//! The studies that come with the program.

use hustings_text::{Invalid, spelling};

/// A study that comes with the program.
#[derive(Debug, Clone, Copy)]
pub struct BuiltIn {
    /// What `hustings run` calls it.
    pub name: &'static str,
    /// Its study file.
    pub text: &'static str,
}

macro_rules! studies {
    ($($name:literal),*) => {
        &[$(BuiltIn { name: $name, text: include_str!(concat!("../studies/", $name, ".toml")) }),*]
    };
}

/// In the order in which they are listed.
pub const STUDIES: &[BuiltIn] = studies![
    "paper",
    "scaling",
    "heterogeneous",
    "faults",
    "attacks",
    "rules",
    "adaptive",
    "qbft",
    "timeouts",
    "recovery",
    "protocols",
    "throughput",
    "measured-hotstuff",
    "measured-raft",
    "measured-besu",
    "measured-chains"
];

impl BuiltIn {
    /// The study of this name.
    pub fn named(name: &str) -> Result<Self, Invalid> {
        spelling::choose("study", name, STUDIES.iter().map(|study| (study.name, *study)))
    }

    /// The question that its file opens with.
    pub fn purpose(self) -> &'static str {
        self.text.lines().next().unwrap_or_default().trim_start_matches("# ")
    }
}
