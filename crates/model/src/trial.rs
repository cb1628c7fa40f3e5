//! What one trial adds up to, from which its metrics are worked out.

/// The sums of one trial. Counts are floats too, so that a ratio with nothing below it is NaN: undefined.
#[derive(Debug, Clone, Copy)]
pub struct TrialSums {
    pub rounds: f64,
    /// The rounds that had a leader.
    pub elected: f64,
    /// Those of them whose leader also led the elected round before.
    pub repeats: f64,
    /// Those of them that a Byzantine node led.
    pub byzantine_wins: f64,
    /// The leaders' timeouts.
    pub timeout_ms: f64,
    /// The ballots, and the rounds that held them.
    pub ballots: f64,
    pub balloted_rounds: f64,
    pub fairness: Fairness,
    pub chain: ChainSums,
}

/// Four measures of how far the rounds that nodes led are from their fair shares.
#[derive(Debug, Clone, Copy)]
pub struct Fairness {
    pub mae: f64,
    pub mse: f64,
    pub dispersion: f64,
    pub gini: f64,
}

/// What one trial of a protocol adds up to, over the blocks that committed.
#[derive(Debug, Clone, Copy, Default)]
pub struct ChainSums {
    /// The blocks.
    pub blocks: u32,
    /// From when each was due until a quorum had it.
    pub commit_ms: f64,
    /// From the commit before each until its own.
    pub block_ms: f64,
    /// The views that they took.
    pub views: u64,
    /// The blocks that took more than one.
    pub view_changes: u32,
    /// The messages sent for them.
    pub messages: u64,
    /// Their size.
    pub bytes: f64,
    /// The blocks that competed with them and lost.
    pub forks: u64,
    /// The heights at which two honest nodes committed different blocks.
    pub safety_violations: u32,
    /// The views in which at least two honest nodes chose a leader by messages, whether or not a block came of them.
    pub elections: u64,
    /// Those in which two of them chose different leaders.
    pub splits: u64,
    /// From the last scheduled fault to the next commit, if there was one.
    pub recovery_ms: Option<f64>,
    /// The transactions in the blocks.
    pub txs: f64,
    /// From the arrival of each until a quorum had it.
    pub tx_latency_ms: f64,
    /// How many were committed in a second.
    pub throughput_tps: f64,
    /// Whether they arrived faster than that.
    pub is_saturated: bool,
}

impl ChainSums {
    /// Adds a block.
    pub fn add(&mut self, commit_ms: f64, block_ms: f64, views: u32) {
        self.blocks += 1;
        self.commit_ms += commit_ms;
        self.block_ms += block_ms;
        self.views += u64::from(views);
        self.view_changes += u32::from(views > 1);
    }
}

impl TrialSums {
    /// The value, or NaN if no round had a leader.
    #[inline(always)]
    pub fn if_elected(&self, value: f64) -> f64 {
        if self.elected > 0.0 { value } else { f64::NAN }
    }

    /// A sum over blocks, for each block. NaN if there is none.
    #[inline(always)]
    pub fn per_block(&self, sum: f64) -> f64 {
        if self.chain.blocks > 0 { sum / f64::from(self.chain.blocks) } else { f64::NAN }
    }
}
