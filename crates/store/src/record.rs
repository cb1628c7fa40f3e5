//! `run.json`: when, where and how fast a run was made. These vary between repeats of a run, so they are kept
//! apart from its results.

use std::time::SystemTime;

use serde_json::json;

use crate::format::FORMAT_VERSION;
use crate::ranges::size;
use crate::work::Work;

/// The text of `run.json`.
///
/// A session is one process that worked on the run, so a run that was resumed or sharded has several. The machine
/// that is described at the top level is that of the session that started last.
pub fn run_json(work: &Work) -> String {
    let plan = &work.folder.plan;
    let mut sessions: Vec<_> = work.sessions.values().collect();
    sessions.sort_by_key(|session| &session.started);
    let last = sessions.last();
    let record = json!({
        "format_version": FORMAT_VERSION,
        "stream_version": plan.stream_version,
        "version": env!("CARGO_PKG_VERSION"),
        "cpu": last.map(|session| &session.cpu),
        "simd": last.map(|session| &session.simd),
        "threads": last.map(|session| session.threads),
        "started": sessions.first().map(|session| &session.started),
        "finished": humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
        "seconds": sessions.iter().map(|session| session.seconds).sum::<f64>(),
        "processes": sessions,
        "rounds_per_second": rounds_per_second(work),
    });
    format!("{record:#}\n")
}

/// Each scenario's speed, by its id.
fn rounds_per_second(work: &Work) -> serde_json::Map<String, serde_json::Value> {
    let plan = &work.folder.plan;
    let mut rates = serde_json::Map::new();
    for case in plan.cases() {
        let scenario = plan.scenario(case);
        let trials_done = size(&work.done(case));
        let rounds = trials_done as f64 * f64::from(scenario.rounds);
        let rate = (rounds / work.seconds(case)).round();
        rates.insert(scenario.id().to_string(), rate.into());
    }
    rates
}
