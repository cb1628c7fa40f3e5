//! Tables of what there is to run: the built-in studies, a dry run, and the status of a folder.

use std::time::Duration;

use hustings_registry::Draft;
use hustings_report::{Cell, Format, Table};
use hustings_runner::{Forecast, Options, Status};
use hustings_store::Plan;
use hustings_store::ranges::size;
use hustings_study::built_in::STUDIES;
use hustings_text::Invalid;
use hustings_text::number::{counted, grouped};
use indicatif::{DecimalBytes, HumanDuration};
use serde_json::json;

/// The scenarios that a table for people lists.
const LISTED: usize = 200;
/// Longer than any run, and short enough to put in words.
const LONGEST_SECONDS: f64 = 1e15;

/// The built-in studies.
pub fn studies() -> Result<Table, Invalid> {
    let mut table = Table::new("", ["study", "scenarios", "about"]);
    for study in STUDIES {
        let scenarios = Draft::open(study.name)?.resolve()?.cases.len();
        table.rows.push(vec![Cell::text(study.name), Cell::Count(scenarios as u64), Cell::text(study.purpose())]);
    }
    table.notes.push("`hustings run NAME` runs one, and `hustings studies NAME` prints it to edit.".into());
    Ok(table)
}

/// A row for each of some cases: its id, its levels, and its `cells` in some more columns.
fn by_case<const N: usize>(
    plan: &Plan,
    cases: &[usize],
    format: Format,
    columns: [&str; N],
    cells: impl Fn(usize) -> [Cell; N],
) -> Table {
    let axes = plan.study.axes();
    let most_rows = if format.is_data() { usize::MAX } else { LISTED };
    let mut table = Table::new("", ["scenario_id"].into_iter().chain(axes.iter().map(|key| key.name())).chain(columns));
    for &case in cases.iter().take(most_rows) {
        let scenario = plan.scenario(case);
        let mut row = vec![Cell::text(scenario.id())];
        row.extend(axes.iter().map(|key| Cell::of(scenario.get(*key))));
        row.extend(cells(case));
        table.rows.push(row);
    }
    if cases.len() > most_rows {
        let count = grouped(cases.len() as u64);
        table.notes.push(format!("These are the first {LISTED} of {count}; --format csv lists them all."));
    }
    table
}

/// What a run would take.
pub fn forecast(forecast: &Forecast, options: &Options, format: Format) -> Table {
    let plan = &forecast.plan;
    let cases: Vec<_> = plan.cases().filter(|case| forecast.trials[*case] > 0).collect();
    let mut table = by_case(plan, &cases, format, ["engine", "trials", "thread_seconds"], |case| {
        let trials = forecast.trials[case];
        let seconds = forecast.seconds_for(case, trials);
        [Cell::text(plan.engines[case].name()), Cell::Count(trials), Cell::digits(Some(seconds), 2)]
    });
    let threads = options.thread_count();
    let time = HumanDuration(Duration::from_secs_f64(forecast.seconds_on(threads).clamp(1.0, LONGEST_SECONDS)));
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

fn incomplete_cases(status: &Status) -> Vec<usize> {
    status.plan.cases().filter(|case| !status.missing[*case].is_empty()).collect()
}

/// The scenarios that lack trials.
pub fn status(status: &Status, format: Format) -> Table {
    let cells = |case: usize| [Cell::Count(status.done[case]), Cell::Count(size(&status.missing[case]))];
    let mut table = by_case(&status.plan, &incomplete_cases(status), format, ["done", "missing"], cells);
    let name = &status.plan.study.name;
    let done = counted(status.done.iter().sum(), "trial");
    if status.is_complete() {
        table.notes.push(format!("{name} is complete: {done} done."));
        if !status.has_tables {
            table.notes.push("Its tables are not built yet. `hustings merge` builds them.".into());
        }
        if !format.is_data() {
            table.columns.clear();
        }
    } else {
        table.notes.push(format!("{name} is partial: {done} done; {}.", status.shortfall()));
    }
    for file in &status.damaged {
        table.notes.push(format!("{} is damaged. The next run redoes what it held.", file.display()));
    }
    table
}

/// The same for a program, with the ranges of trials that are missing.
pub fn status_json(status: &Status) -> String {
    let mut missing = Vec::new();
    for case in incomplete_cases(status) {
        let ranges: Vec<_> =
            status.missing[case].iter().map(|range| json!({"start": range.start, "end": range.end})).collect();
        let id = status.plan.scenario(case).id().to_string();
        missing.push(json!({"scenario_id": id, "done": status.done[case], "trials": ranges}));
    }
    let record = json!({
        "name": status.plan.study.name,
        "complete": status.is_complete(),
        "has_tables": status.has_tables,
        "scenarios": status.done.len(),
        "trials_done": status.done.iter().sum::<u64>(),
        "trials_missing": status.missing.iter().map(|ranges| size(ranges)).sum::<u64>(),
        "shards": status.shards.as_ref().map(|(count, _)| count),
        "missing_shards": status.shards.as_ref().map(|(_, missing)| missing),
        "damaged": status.damaged.iter().map(|file| file.display().to_string()).collect::<Vec<_>>(),
        "missing": missing,
    });
    format!("{record:#}\n")
}
