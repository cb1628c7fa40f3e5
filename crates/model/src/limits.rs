//! Sizes past which input is refused.

use hustings_text::{Invalid, require};

/// Nodes in an election.
pub const NODES: u64 = 100_000;
/// Nodes under a protocol.
pub const PROTOCOL_NODES: u64 = 1000;
/// Nodes that relay. Each block then takes about 2n³ messages.
pub const RELAYING_NODES: u64 = 256;
/// Transactions in a block.
pub const BLOCK_TXS: u64 = 1_000_000_000;
/// Rounds in a trial.
pub const ROUNDS: u64 = 1_000_000_000;
/// Trials of a scenario.
pub const TRIALS: u64 = 1_000_000_000_000;
/// Scenarios in a study.
pub const SCENARIOS: usize = 100_000;
/// Bytes in an input file.
pub const FILE_BYTES: u64 = 256_000_000;
/// CometBFT's limit on total voting power, which keeps its priorities inside 64 bits.
pub const TOTAL_STAKE: u64 = i64::MAX as u64 / 8;

/// The values that a number may take. These keep every draw well inside the range of the kernel's 32-bit floats.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    /// Whether a number is inside them.
    pub hold: fn(f64) -> bool,
    /// The same in words, to follow "it must be".
    pub words: &'static str,
}

/// Of a time that cannot be zero.
pub const POSITIVE_MS: Bounds = Bounds { hold: |ms| (1e-6..=1e9).contains(&ms), words: "between 1e-6 and 1e9 ms" };
/// Of a time that can.
pub const TIME_MS: Bounds =
    Bounds { hold: |ms| ms == 0.0 || (POSITIVE_MS.hold)(ms), words: "0, or between 1e-6 and 1e9 ms" };
/// Of an uplink.
pub const BANDWIDTH_MBPS: Bounds =
    Bounds { hold: |mbps| (1e-3..=1e9).contains(&mbps), words: "between 0.001 and 1e9 Mbit/s" };
/// Of a law's sigma over its mean.
pub const SIGMA_RATIO: Bounds = Bounds { hold: |ratio| (0.0..=100.0).contains(&ratio), words: "between 0 and 100" };

impl Bounds {
    /// Passes the number on if it is inside them. `text` is how the user wrote it.
    pub fn check(self, number: f64, text: &str) -> Result<f64, Invalid> {
        let fault = if number < 0.0 { "negative" } else { "out of range" };
        require!((self.hold)(number), "`{text}` is {fault}; it must be {}", self.words);
        Ok(number)
    }
}
