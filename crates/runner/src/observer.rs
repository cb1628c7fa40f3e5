//! How a caller follows a run, and stops it.

use std::time::Duration;

/// How far a run is.
#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    /// Of the work in hand, weighted by its expected cost.
    pub share: f64,
    /// Trials that this process has finished.
    pub trials: u64,
}

/// Follows a run, from the thread that started it.
pub trait Observer {
    /// Hears something that the user should know.
    fn note(&mut self, _text: &str) {}

    /// Hears how far the run is, many times a second.
    fn progress(&mut self, _progress: Progress) {}

    /// Hears once, near the start, how long a run of over a minute is expected to go on.
    fn expect(&mut self, _time_left: Duration) {}

    /// Asked many times a second. Once it says yes, the run saves its work and ends.
    fn should_stop(&mut self) -> bool {
        false
    }
}

/// The observer that ignores everything.
impl Observer for () {}
