//! What one trial's leaders add up to.

use hustings_model::{ChainSums, Tally, TrialResults};

/// The rounds that each node led, and what else a [`Tally`] needs.
pub struct Counts {
    wins: Vec<[u32; 1]>,
    previous: Option<usize>,
    repeats: u32,
    timeout_ms: f64,
    ballots: f64,
}

impl Counts {
    /// With no rounds yet.
    pub fn new(nodes: usize) -> Self {
        Self { wins: vec![[0]; nodes], previous: None, repeats: 0, timeout_ms: 0.0, ballots: 0.0 }
    }

    /// Adds a round that had a leader.
    #[inline]
    pub fn add(&mut self, leader: usize, timeout_ms: f64, ballots: f64) {
        self.wins[leader][0] += 1;
        if self.previous == Some(leader) {
            self.repeats += 1;
        }
        self.previous = Some(leader);
        self.timeout_ms += timeout_ms;
        self.ballots += ballots;
    }

    /// Adds the trial to the results.
    pub fn push_to(&self, results: &mut TrialResults, chain: Option<&ChainSums>) {
        let tally = Tally {
            wins: &self.wins,
            repeats: [self.repeats],
            timeout_ms: [self.timeout_ms],
            ballots: [self.ballots],
            chains: chain.map(std::array::from_ref),
        };
        results.push(&tally, 0..1);
    }
}
