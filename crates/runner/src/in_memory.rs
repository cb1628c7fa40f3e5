//! A study that is run without a folder, for a program that tries many.

use hustings_stats::Totals;
use hustings_store::ranges::Trials;
use hustings_store::{Error, Missing, Tables, threads};
use hustings_study::Study;
use hustings_text::require;

use crate::monitor::Monitor;
use crate::observer::Observer;
use crate::options::Options;
use crate::schedule::{Ledger, Scheduler};
use crate::{cost, engines};

/// By case.
impl Ledger for Vec<Totals> {
    fn add(&mut self, case: usize, _trials: Trials, totals: Totals, _seconds: f64) {
        self[case].merge(&totals);
    }
}

/// Gives the tables that [`run`](crate::run) would write, and writes nothing. Nothing if the observer stopped it.
pub fn run_in_memory(study: Study, options: &Options, observer: &mut dyn Observer) -> Result<Option<Tables>, Error> {
    require!(
        options.out.is_none() && options.shard.is_none() && options.max_time.is_none() && !options.kept().any(),
        "out, shard, max_time and keep need a folder; leave them out, or use run"
    );
    let monitor = &mut Monitor::new(observer, None);
    threads::with_pool(options.threads, |pool| {
        let plan = &pool.install(|| engines::plan(study, options))?;
        let costs = &pool.install(|| cost::costs(plan));
        let ledger = vec![Totals::default(); costs.len()];
        let mut scheduler =
            Scheduler { plan, folder: None, costs, options, pool, ledger, trials: 0, earlier_seconds: 0.0 };
        loop {
            let mut missing = Vec::new();
            for (case, totals) in scheduler.ledger.iter().enumerate() {
                let target = plan.target(case, totals.trials, || Ok(totals.clone()))?;
                missing.push(Missing {
                    totals: Vec::from_iter((totals.trials < target.next).then_some(totals.trials..target.next)),
                    rows: Vec::new(),
                    expected_later: target.expected.saturating_sub(target.next),
                });
            }
            if missing.iter().all(|missing| missing.trials() == 0) {
                let totals = scheduler.ledger;
                return Ok(Some(pool.install(|| Tables::of(plan, totals))));
            }
            if !scheduler.execute(&missing, &vec![0.0; costs.len()], monitor)? {
                return Ok(None);
            }
        }
    })
}
