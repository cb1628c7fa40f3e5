//! `run.json`: all that varies between repeats of a run.

use std::time::SystemTime;

use serde_json::json;

use crate::format::FORMAT_VERSION;
use crate::ranges::size;
use crate::work::Work;

pub fn run_json(work: &Work) -> String {
    let plan = &work.folder.plan;
    let mut sessions: Vec<_> = work.sessions.values().collect();
    sessions.sort_by_key(|session| &session.started);
    let mut rates = serde_json::Map::new();
    for case in plan.cases() {
        let scenario = plan.scenario(case);
        let rounds = size(&work.done(case)) as f64 * f64::from(scenario.rounds);
        rates.insert(scenario.id().to_string(), (rounds / work.seconds(case)).round().into());
    }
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
        "rounds_per_second": rates,
    });
    format!("{record:#}\n")
}
