//! How many trials a plan asks of a scenario, given what its trials so far show.

use hustings_stats::{Totals, stopping};
use hustings_study::Precision;

use crate::error::Error;
use crate::plan::Plan;

/// The trials that a case should have next, and about how many it will end with.
#[derive(Debug, Clone, Copy)]
pub struct Target {
    /// Under `precision`, it is judged again once it has these.
    pub next: u64,
    /// A guess, under `precision`.
    pub expected: u64,
}

impl Plan {
    /// As far as the case's first `done` trials can tell. Their totals are asked for only under `precision`.
    pub fn target(
        &self,
        case: usize,
        done: u64,
        totals: impl FnOnce() -> Result<Totals, Error>,
    ) -> Result<Target, Error> {
        let study = &self.study;
        let asked = &study.cases[case];
        let Some(Precision { share, metric }) = study.precision.filter(|_| done < asked.trials) else {
            return Ok(Target { next: asked.trials, expected: asked.trials });
        };
        let measure = stopping::watched(metric, &asked.scenario, &totals()?, study.confidence);
        let next = stopping::next_target(done, asked.at_least, stopping::is_precise(share, &measure));
        // An interval narrows with the square root of the trials.
        let needed = done as f64 * stopping::excess(share, &measure).powi(2);
        let expected = if next == done { done } else { needed as u64 };
        Ok(Target { next: next.min(asked.trials), expected: expected.min(asked.trials) })
    }
}
