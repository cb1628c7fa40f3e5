//! What a selection rule is.

use hustings_model::RuleInfo;

use crate::round::Round;

/// A selection rule: what can be said of it, and how to run it.
#[derive(Debug)]
pub struct Rule {
    /// Its name, its keys and its properties.
    pub info: RuleInfo,
    /// Sets it up for one trial.
    pub start: fn(&Round) -> Box<dyn Selection>,
}

/// A rule at work in one trial.
pub trait Selection {
    /// Holds one ballot and returns its winner. If there is none, or the winner is down, another ballot may follow.
    ///
    /// In an election by messages it is called for each node, and again as that node hears more. So a rule should change
    /// what it remembers only in [`end`](Self::end). The round has the pool and the votes of the ballot before.
    fn ballot(&mut self, round: &mut Round) -> Option<usize>;

    /// Hears how the round ended.
    fn end(&mut self, _round: &Round, _leader: Option<usize>) {}
}

/// A rule that need not hear how rounds end is a function.
impl<F: FnMut(&mut Round) -> Option<usize>> Selection for F {
    fn ballot(&mut self, round: &mut Round) -> Option<usize> {
        self(round)
    }
}
