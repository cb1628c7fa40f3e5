//! The tables of the commands that are not about results: studies, a dry run, status and a trace.

use std::time::Duration;

use hustings_model::engine::{Event, Outcome};
use hustings_model::number::{counted, grouped};
use hustings_report::digits::significant;
use hustings_runner::Forecast;
use hustings_store::Plan;
use hustings_store::ranges::size;
use hustings_study::built_in::{STUDIES, purpose};
use indicatif::{DecimalBytes, HumanDuration};
use serde_json::json;

use crate::{Cell, Draft, Format, Invalid, Options, Status, Table, Trace};

/// The scenarios that a table for people lists.
const LISTED: usize = 200;

pub fn studies() -> Result<Table, Invalid> {
    let mut table = Table::new("", ["study", "scenarios", "about"]);
    for (name, text) in STUDIES {
        table.rows.push(vec![
            Cell::text(name),
            Cell::Count(Draft::open(name)?.resolve()?.cases.len() as u64),
            Cell::text(purpose(text)),
        ]);
    }
    table.notes.push("`hustings run NAME` runs one, and `hustings studies NAME` prints it to edit.".into());
    Ok(table)
}

/// A row for each of some cases: its id, its levels, and what `cells` gives.
fn by_case(
    plan: &Plan,
    cases: Vec<usize>,
    format: Format,
    columns: &[&str],
    cells: impl Fn(usize) -> Vec<Cell>,
) -> Table {
    let (axes, room) = (plan.study.axes(), if format.is_data() { usize::MAX } else { LISTED });
    let mut table = Table::new(
        "",
        ["scenario_id"].into_iter().chain(axes.iter().map(|key| key.name())).chain(columns.iter().copied()),
    );
    for case in cases.iter().take(room) {
        let scenario = plan.scenario(*case);
        table.rows.push(
            [Cell::text(scenario.id())]
                .into_iter()
                .chain(axes.iter().map(|key| Cell::of(scenario.get(*key))))
                .chain(cells(*case))
                .collect(),
        );
    }
    table.notes.extend((cases.len() > room).then(|| {
        format!("These are the first {LISTED} of {}; --format csv lists them all.", grouped(cases.len() as u64))
    }));
    table
}

pub fn forecast(forecast: &Forecast, options: &Options, format: Format) -> Table {
    let (plan, threads) = (&forecast.plan, options.thread_count());
    let cells = |case: usize| {
        vec![
            Cell::text(plan.engines[case].name()),
            Cell::Count(forecast.trials[case]),
            Cell::digits(Some(forecast.seconds_for(case, forecast.trials[case])), 2),
        ]
    };
    let cases: Vec<_> = (0..plan.engines.len()).filter(|case| forecast.trials[*case] > 0).collect();
    let mut table = by_case(plan, cases.clone(), format, &["engine", "trials", "thread_seconds"], cells);
    let time = HumanDuration(
        Duration::try_from_secs_f64(forecast.seconds_on(threads))
            .unwrap_or(Duration::MAX)
            .clamp(Duration::from_secs(1), Duration::from_secs(1 << 50)),
    );
    table.notes.push(format!(
        "{}: {}, {}{}. Estimated time: about {time} on {}. Estimated disk: {} in {}.",
        plan.study.name,
        counted(cases.len() as u64, "scenario"),
        if plan.study.precision.is_some() { "at most " } else { "" },
        counted(forecast.trials.iter().sum(), "trial"),
        counted(threads as u64, "thread"),
        DecimalBytes(forecast.disk_bytes as u64),
        options.out.clone().unwrap_or_else(|| plan.default_folder()).display(),
    ));
    table
}

fn incomplete(status: &Status) -> Vec<usize> {
    (0..status.missing.len()).filter(|case| !status.missing[*case].is_empty()).collect()
}

pub fn status(status: &Status, format: Format) -> Table {
    let cells = |case: usize| vec![Cell::Count(status.done[case]), Cell::Count(size(&status.missing[case]))];
    let mut table = by_case(&status.plan, incomplete(status), format, &["done", "missing"], cells);
    let (state, shortfall) = if status.is_complete() {
        ("complete", String::new())
    } else {
        ("partial", format!("; {}", status.shortfall()))
    };
    table.notes.push(format!(
        "{} is {state}: {} done{shortfall}.",
        status.plan.study.name,
        counted(status.done.iter().sum(), "trial")
    ));
    if status.is_complete() && !status.has_tables {
        table.notes.push("Its tables are not built yet. `hustings merge` builds them.".into());
    }
    table.notes.extend(
        status.damaged.iter().map(|file| format!("{} is damaged. The next run redoes what it held.", file.display())),
    );
    if status.is_complete() && !format.is_data() {
        table.columns.clear();
    }
    table
}

pub fn status_json(status: &Status) -> String {
    let ranges = |case: usize| {
        status.missing[case].iter().map(|range| json!({"start": range.start, "end": range.end})).collect::<Vec<_>>()
    };
    let missing = |case: usize| json!({"scenario_id": status.plan.scenario(case).id().to_string(), "done": status.done[case], "trials": ranges(case)});
    let record = json!({
        "name": status.plan.study.name,
        "complete": status.is_complete(),
        "has_tables": status.has_tables,
        "scenarios": status.done.len(),
        "trials_done": status.done.iter().sum::<u64>(),
        "trials_missing": status.missing.iter().map(|ranges| size(ranges)).sum::<u64>(),
        "shards": status.shards.as_ref().map(|shards| shards.0),
        "missing_shards": status.shards.as_ref().map(|shards| &shards.1),
        "damaged": status.damaged.iter().map(|file| file.display().to_string()).collect::<Vec<_>>(),
        "missing": incomplete(status).into_iter().map(missing).collect::<Vec<_>>(),
    });
    format!("{record:#}\n")
}

pub fn trace(trace: &Trace, trial: u64) -> Table {
    let tries = if trace.scenario.protocol().is_some() { "views" } else { "ballots" };
    let columns = [
        "round",
        tries,
        "time_ms",
        "outcome",
        "leader",
        "timeout_ms",
        "commit_ms",
        "block_ms",
        "pool",
        "votes",
        "timeouts_ms",
    ];
    let mut table = Table::new(
        format!("Trial {trial} of scenario {}, on the {} engine", trace.scenario.id(), trace.engine.name()),
        columns,
    );
    let list = |words: Vec<String>| if words.is_empty() { Cell::Empty } else { Cell::Text(words.join(" ")) };
    // Nine digits hold all of a 32-bit float.
    let ms = |ms: f64| Cell::digits(Some(ms), 9);
    let row = |event: &Event| {
        let mut row = vec![
            Cell::Count(event.round.into()),
            if event.ballots > 0 { Cell::Count(event.ballots.into()) } else { Cell::Empty },
            Cell::digits(event.time_ms, 10),
        ];
        row.extend(match &event.outcome {
            Outcome::Elected { leader, timeout_ms } => {
                vec![Cell::text("elected"), Cell::Count(*leader as u64), ms(*timeout_ms)]
            }
            Outcome::Committed { leader, commit_ms, block_ms } => {
                vec![Cell::text("committed"), Cell::Count(*leader as u64), Cell::Empty, ms(*commit_ms), ms(*block_ms)]
            }
            Outcome::Failed => vec![Cell::text("failed")],
            Outcome::Stalled => vec![Cell::text("stalled")],
            Outcome::Step(words) => vec![Cell::text(words)],
        });
        row.resize(8, Cell::Empty);
        row.extend([
            list(event.pool.iter().map(usize::to_string).collect()),
            list(event.votes.iter().map(u64::to_string).collect()),
        ]);
        row.push(list(event.timeouts_ms.iter().map(|ms| ms.map_or("x".into(), |ms| significant(ms, 4))).collect()));
        row
    };
    table.rows = trace.events.iter().map(row).collect();
    let metrics: Vec<_> = trace
        .metrics
        .iter()
        .map(|(metric, value)| format!("{metric} {}", value.map_or("undefined".into(), |value| significant(value, 10))))
        .collect();
    table.notes.push(format!("The trial's row: {}.", metrics.join(", ")));
    table.notes.push(format!(
        "Rounds led, from node 0 on: {}.",
        trace.counts.iter().map(i32::to_string).collect::<Vec<_>>().join(" ")
    ));
    table.without_empty_columns()
}
