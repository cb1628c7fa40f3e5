//! How a run or a merge ended.

use hustings_store::Folder;

/// How far it got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// Every trial that was asked for is done.
    Finished,
    /// The shard's own trials are done. The tables come with a merge.
    ShardFinished,
    /// Trials or tables are missing. The same command goes on from here.
    Stopped,
}

/// How a run or a merge ended.
#[derive(Debug)]
pub struct Outcome {
    /// Where its results are.
    pub folder: Folder,
    /// How far it got.
    pub ending: Ending,
    /// The trials that this call ran.
    pub trials: u64,
}
