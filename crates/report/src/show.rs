//! A run's results as the user asks for them: filtered, grouped or pivoted.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use hustings_model::Metric;
use hustings_stats::{Measure, Statistic};
use hustings_store::summary::{Column, Datum, SummaryRow};
use hustings_store::{Error, Results, ScenarioRow, StoredTable};
use hustings_study::{Key, Value};
use hustings_text::{Invalid, invalid, require};

use crate::balance::Balance;
use crate::cautions::{ballot_chance, cautions};
use crate::detail::{self, Sink};
use crate::digits::{percent, significant};
use crate::filter::Order;
use crate::heading::{heading, title};
use crate::levels::{cells_by_level, gaps, with_values};
use crate::paper;
use crate::table::{Cell, Format, Heading, Table};
use crate::view::{Group, View};

const MOST_COLUMNS: usize = 1000;

/// What to show. The default is the summary of every scenario.
#[derive(Debug, Clone, Default)]
pub struct Query {
    /// Each reads `key=value,value`, or compares a key or a metric with a number, as `dispersion<=1.2` does.
    pub filters: Vec<String>,
    /// Average over the other axes, and give a row to each level of these keys.
    pub by: Vec<Key>,
    /// Give a column to each level of this key.
    pub pivot: Option<Key>,
    /// By default the headline ones or, in a format for programs, all.
    pub metrics: Vec<Metric>,
    /// Another table than the summary.
    pub table: Option<StoredTable>,
    /// Keys or metrics to order the rows by, from the lowest up. One that starts with `-` goes from the highest down.
    pub sort: Vec<String>,
    /// Give a row to each scenario even if there is only one, which otherwise gets a row for each metric.
    pub lists_scenarios: bool,
    /// One of the paper's tables beside this run, in place of all the above: `4` to `14`, or `claims`.
    pub paper: Option<String>,
}

impl Query {
    fn refuse_unused_options(&self) -> Result<(), Invalid> {
        let is_regrouped = self.pivot.is_some() || !self.by.is_empty();
        let stored = self.table.unwrap_or(StoredTable::Summary);
        let is_summary = stored == StoredTable::Summary;
        let is_plain = self.filters.is_empty() && self.metrics.is_empty() && self.sort.is_empty();
        require!(
            self.paper.is_none() || (is_summary && is_plain && !is_regrouped),
            "--paper prints a table as the paper has it; leave out the other options"
        );
        require!(!is_regrouped || is_summary, "--by and --pivot group the summary; leave them or --table out");
        require!(self.sort.is_empty() || is_summary, "--sort orders the summary; leave it or --table out");
        match stored {
            StoredTable::Summary => {}
            StoredTable::Histograms => {
                require!(self.metrics.len() <= 1, "--table histograms shows one metric; give only one");
            }
            StoredTable::Nodes | StoredTable::Blocks => {
                require!(self.metrics.is_empty(), "--metric has no effect on --table {}; leave it out", stored.name());
            }
        }
        Ok(())
    }
}

/// The whole table, in memory.
pub fn show(results: &Results, query: &Query, format: Format) -> Result<Table, Error> {
    let mut whole: Option<Table> = None;
    show_in_parts(results, query, format, &mut |part| {
        match &mut whole {
            Some(whole) => whole.rows.extend(part.rows),
            None => whole = Some(part),
        }
        ControlFlow::Continue(())
    })?;
    Ok(whole.unwrap_or_default())
}

/// The same table some rows at a time, for a [`Printer`](crate::Printer). Each part has the title, columns and notes.
pub fn show_in_parts(results: &Results, query: &Query, format: Format, sink: Sink) -> Result<(), Error> {
    let mut view = View::filtered(results.rows.iter().collect(), results.study.confidence, &query.filters)?;
    let stored = query.table.unwrap_or(StoredTable::Summary);
    query.refuse_unused_options()?;
    if let Some(name) = &query.paper {
        let _ = sink(paper::table(&view, name).map_err(|error| error.at("--paper"))?);
        return Ok(());
    }
    let is_regrouped = query.pivot.is_some() || !query.by.is_empty();
    let orders = query.sort.iter().map(|text| Order::named(text, &view.rows)).collect::<Result<Vec<_>, _>>()?;
    for order in orders.iter().rev() {
        order.sort(&mut view.rows);
    }
    let mut metrics = match &query.metrics[..] {
        [] if query.pivot.is_some() || stored == StoredTable::Histograms => vec![view.fairness()],
        [] if format.is_data() && !is_regrouped => Metric::ALL.to_vec(),
        [] => view.headline(),
        metrics => metrics.to_vec(),
    };
    // What picks or orders the rows is shown in them.
    for metric in orders.iter().filter_map(|order| order.subject.metric()).chain(view.tested.metrics.iter().copied()) {
        if !metrics.contains(&metric) && (query.metrics.is_empty() || !format.is_data()) {
            metrics.push(metric);
        }
    }
    let mut notes = cautions(results, &view, 3);
    let title = match stored {
        StoredTable::Summary => title(results, &view),
        _ => format!("{}. {}", heading(results, &view), detail::meaning(stored, metrics[0])),
    };
    // A format for programs has no title.
    if stored == StoredTable::Histograms && format.is_data() {
        notes.push(format!("{}.", detail::meaning(stored, metrics[0])));
    }
    let mut complete = |mut part: Table| {
        part.title.clone_from(&title);
        part.notes.extend_from_slice(&notes);
        if results.partial && format.is_data() {
            part.columns.push("partial".into());
            part.rows.iter_mut().for_each(|row| row.push(Cell::text("yes")));
        }
        sink(part)
    };
    let lists_scenarios = query.lists_scenarios || !view.tested.metrics.is_empty();
    let table = match stored {
        StoredTable::Summary if is_regrouped => sorted(grouped(&view, query, &metrics)?, &orders)?,
        StoredTable::Summary if format.is_data() => long(results, &view, &metrics),
        StoredTable::Summary if view.rows.len() == 1 && query.metrics.is_empty() && !lists_scenarios => {
            by_metric(&view)
        }
        StoredTable::Summary => with_exact_values(by_scenario(&view, &metrics, true), &view, &metrics),
        _ => return detail::detail(results, &view, stored, metrics[0], &mut complete),
    };
    let _ = complete(table);
    Ok(())
}

/// Orders the rows of a grouped table by its columns.
fn sorted(mut table: Table, orders: &[Order]) -> Result<Table, Invalid> {
    let value = |cell: &Cell| match cell {
        Cell::Text(text) => Value::Text(text.as_str().into()),
        _ => cell.number().map_or(Value::Null, Value::Real),
    };
    for order in orders.iter().rev() {
        let name = order.subject.name();
        let Some(column) = table.columns.iter().position(|column| column == name) else {
            return Err(invalid!(
                "--sort: {name} is not a column of this table; sort by a key of --by, or leave --pivot out"
            ));
        };
        table.rows.sort_by(|a, b| order.compare(&value(&a[column]), &value(&b[column])));
    }
    Ok(table)
}

/// Puts a column of exact values after each metric that has any. The table has a row for each scenario.
fn with_exact_values(mut table: Table, view: &View, metrics: &[Metric]) -> Table {
    for metric in metrics {
        let after = table.columns.iter().position(|column| column == metric.name());
        let place = after.map_or(table.columns.len(), |place| place + 1);
        table.columns.insert(place, format!("exact_{metric}"));
        for (cells, row) in table.rows.iter_mut().zip(&view.rows) {
            cells.insert(place, Cell::digits(row.metric(*metric).exact, 5));
        }
    }
    table.without_empty_columns()
}

fn level_cells<'a>(row: &'a ScenarioRow, keys: &'a [Key]) -> impl Iterator<Item = Cell> + 'a {
    keys.iter().map(|key| Cell::of(row.scenario.get(*key)))
}

fn column_names<'a>(before: &[&'a str], keys: &[Key], after: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    before.iter().copied().chain(keys.iter().map(|key| key.name())).chain(after).collect()
}

/// One scenario, with the interval of each mean kept apart from the range of a single trial.
pub(crate) fn by_metric(view: &View) -> Table {
    let row = view.rows[0];
    let mean_column = format!("mean and its {} interval", percent(view.confidence, 4));
    let mut table = Table::new("", ["metric", &mean_column, "95% of single trials", "exact"]);
    for metric in row.scenario.metrics().into_iter().filter(|metric| !view.rules_out(*metric)) {
        let measure = row.metric(metric);
        let Some(estimate) = measure.estimate else { continue };
        let range = format!("{} to {}", significant(estimate.q025, 3), significant(estimate.q975, 3));
        table.rows.push(vec![
            Cell::text(metric),
            Cell::of_measure(&measure),
            if estimate.q025.is_nan() { Cell::Empty } else { Cell::Text(range) },
            Cell::digits(measure.exact, 7),
        ]);
    }
    if let Some(chance) = ballot_chance(row) {
        table.rows.push(vec![Cell::text("chance per ballot"), Cell::Empty, Cell::Empty, Cell::Text(chance)]);
    }
    let state = if row.trials == 0 { ", not run yet" } else { "" };
    table.notes.push(format!("Scenario {}, on the {} engine{state}.", row.scenario.id(), row.engine.name()));
    table.without_empty_columns()
}

pub(crate) fn by_scenario(view: &View, metrics: &[Metric], with_ids: bool) -> Table {
    let keys = Vec::from_iter(&BTreeSet::from_iter(view.keys()) | &view.tested.axes);
    let measured =
        ["trials"].into_iter().chain(metrics.iter().map(|metric| metric.name())).chain(["chance per ballot"]);
    let mut table = Table::new("", column_names(&["scenario_id"], &keys, measured));
    let with_trials = with_ids || view.rows.iter().any(|row| row.trials != view.rows[0].trials);
    for row in &view.rows {
        let mut cells = vec![if with_ids { Cell::text(row.scenario.id()) } else { Cell::Empty }];
        cells.extend(level_cells(row, &keys));
        cells.push(if with_trials { Cell::Count(row.trials) } else { Cell::Empty });
        cells.extend(metrics.iter().map(|metric| Cell::of_measure(&row.metric(*metric))));
        cells.push(ballot_chance(row).filter(|_| metrics.contains(&Metric::StallRate)).map_or(Cell::Empty, Cell::Text));
        table.rows.push(cells);
    }
    table.without_empty_columns()
}

/// The rows of summary.parquet, without the columns that say nothing here.
fn long(results: &Results, view: &View, metrics: &[Metric]) -> Table {
    let is_shown = |column: &Column| match *column {
        Column::Setting(key) => key == Key::Name,
        Column::Key(key) => view.rows.iter().any(|row| !row.scenario.get(key).is_null()),
        Column::Names(_) => false,
        _ => true,
    };
    let columns: Vec<_> = Column::all(&view.all_keys()).into_iter().filter(is_shown).collect();
    let mut table = Table::new("", columns.iter().map(|column| column.name()));
    for row in &view.rows {
        for &metric in metrics.iter().filter(|metric| metric.is_measured_in(&row.scenario)) {
            let measure = &row.metric(metric);
            let source =
                SummaryRow { study: &results.study, scenario: &row.scenario, engine: row.engine, metric, measure };
            table.rows.push(columns.iter().map(|column| summary_cell(*column, &source)).collect());
        }
    }
    table
}

/// A key is shown as the user wrote it, and a statistic to the digits that it deserves.
fn summary_cell(column: Column, row: &SummaryRow) -> Cell {
    match column {
        Column::Key(key) => Cell::of(row.scenario.get(key)),
        Column::Statistic(statistic) => statistic_cell(statistic, row.measure),
        _ => match column.of(row) {
            Datum::Text(text) => text.map_or(Cell::Empty, Cell::text),
            Datum::Count(count) => count.map_or(Cell::Empty, Cell::Count),
            Datum::Real(real) => Cell::digits(real, 7),
        },
    }
}

fn statistic_cell(statistic: Statistic, measure: &Measure) -> Cell {
    let value = statistic.of(measure);
    let se = Statistic::Se.of(measure);
    match statistic {
        Statistic::Mean | Statistic::Sd | Statistic::CiLow | Statistic::CiHigh => Cell::rounded(value, se),
        Statistic::Se => Cell::digits(value, 2),
        Statistic::Exact => Cell::digits(value, 7),
        Statistic::Min | Statistic::Q025 | Statistic::Median | Statistic::Q975 | Statistic::Max => {
            // Enough digits to tell the ends of a narrow range from its mean.
            let ratio = Statistic::Max.of(measure).zip(se).map(|(max, se)| max / se);
            Cell::digits(value, ratio.map_or(7, |ratio| (ratio.log10().clamp(2.0, 7.0) as usize + 3).max(5)))
        }
    }
}

/// A row for each level of `--by`, and for each metric a column for each level of `--pivot`.
fn grouped(view: &View, query: &Query, metrics: &[Metric]) -> Result<Table, Invalid> {
    for key in query.by.iter().chain(&query.pivot) {
        require!(
            view.rows.iter().any(|row| !row.scenario.get(*key).is_null()),
            "{key} applies to none of these scenarios; group by a key that does"
        );
    }
    let mut row_keys = if query.by.is_empty() { view.keys() } else { query.by.clone() };
    row_keys.retain(|key| Some(*key) != query.pivot);
    let all_keys: Vec<_> = row_keys.iter().copied().chain(query.pivot).collect();
    let groups = cell_groups(view, &row_keys, query.pivot);
    let balance = Balance::new(view, &all_keys, &groups);
    let pivot_level = |group: &Group| group.levels.get(row_keys.len()).cloned().unwrap_or_default();
    let mut heads: Vec<_> = groups.iter().map(pivot_level).collect::<BTreeSet<_>>().into_iter().collect();
    require!(
        heads.len() <= MOST_COLUMNS,
        "--pivot: {} levels is past the limit of 1,000 columns; use --by",
        heads.len()
    );
    // The scenarios that the key does not apply to go last.
    heads.sort_by_key(Value::is_null);

    let titles: Vec<_> = metrics
        .iter()
        .flat_map(|metric| heads.iter().map(move |head| column_title(*metric, metrics.len(), query.pivot, head)))
        .collect();
    let restrictions = balance.restrictions();
    // A table that only lists the scenarios averages nothing, and leaves nothing out.
    let is_listing = groups.iter().all(|group| group.rows.len() == 1);
    let is_restricted = !is_listing && restrictions.iter().any(|restriction| !restriction.is_empty());
    let mut table = Table::new(
        "",
        column_names(&[], &row_keys, ["scenarios"].into_iter().chain(titles.iter().map(String::as_str))),
    );
    if let Some(pivot) = query.pivot {
        let columns = metrics.iter().flat_map(|metric| heads.iter().map(move |head| (metric, head)));
        let heading =
            |(metric, head): (&Metric, &Value)| Heading { group: metric.to_string(), own: level_title(pivot, head) };
        table.headings = titles.iter().cloned().zip(columns.map(heading)).collect();
    }
    if is_restricted {
        table.columns.push("only_with".into());
    }
    let averaged = with_values(&balance, metrics, view);
    let has_gaps = averaged.iter().any(Option::is_some);
    if has_gaps {
        table.columns.push("averaged".into());
    }
    let columns: Vec<_> = metrics.iter().map(|metric| cells_by_level(&balance, *metric, view)).collect();
    // By a row's levels and panel: the group in each of its columns.
    let mut rows = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (place, group) in groups.iter().enumerate() {
        rows.entry((&group.levels[..row_keys.len()], balance.panel_of(place)))
            .or_default()
            .insert(pivot_level(group), place);
    }
    for ((levels, panel), places) in rows {
        let mut row: Vec<_> = levels.iter().map(Cell::of).collect();
        let scenarios: BTreeSet<_> = places.values().flat_map(|place| balance.scenarios_of(*place)).collect();
        row.push(Cell::Count(scenarios.len() as u64));
        for cells in &columns {
            row.extend(heads.iter().map(|head| places.get(head).map_or(Cell::Empty, |place| cells[*place].clone())));
        }
        if is_restricted {
            row.push(Cell::text(&restrictions[panel]));
        }
        if has_gaps {
            let count = |place: &usize| averaged[*place].unwrap_or_else(|| balance.scenarios_of(*place).len());
            row.push(Cell::Count(places.values().map(count).sum::<usize>() as u64));
        }
        table.rows.push(row);
    }
    table.notes = grouping_notes(view, query, metrics, is_restricted);
    Ok(table)
}

/// The scenarios in each cell of the table. A group's levels are those of its row, and then that of its column.
fn cell_groups<'a>(view: &View<'a>, row_keys: &[Key], pivot: Option<Key>) -> Vec<Group<'a>> {
    let Some(pivot) = pivot else { return View::groups(&view.rows, row_keys) };
    let mut groups = View::groups(&view.rows, &[row_keys, &[pivot]].concat());
    groups.retain(|group| row_keys.is_empty() || group.levels[..row_keys.len()].iter().any(|level| !level.is_null()));
    let unpivoted: Vec<_> = view.rows.iter().copied().filter(|row| row.scenario.get(pivot).is_null()).collect();
    if row_keys.is_empty() && !unpivoted.is_empty() {
        groups.push(Group { levels: vec![Value::Null], rows: unpivoted });
    }
    groups
}

fn column_title(metric: Metric, metrics: usize, pivot: Option<Key>, level: &Value) -> String {
    let Some(key) = pivot else { return metric.to_string() };
    let level = level_title(key, level);
    if metrics > 1 { format!("{metric} {level}") } else { level }
}

/// A name stands alone, and a number comes with its key.
fn level_title(key: Key, level: &Value) -> String {
    match level.as_name() {
        _ if level.is_null() => format!("no {key}"),
        Some(name) if key != Key::LinkDistribution => name.to_owned(),
        _ => format!("{key} {level}"),
    }
}

fn grouping_notes(view: &View, query: &Query, metrics: &[Metric], is_restricted: bool) -> Vec<String> {
    let names = metrics.iter().map(|metric| metric.name()).collect::<Vec<_>>().join(", ");
    let mut notes = Vec::new();
    if query.by.is_empty() {
        notes.push(format!("Cells give {names}."));
    } else {
        notes.push(format!(
            "Cells give {names}, averaged over the other axes with equal weight on each of their levels."
        ));
        notes.extend(gaps(view, metrics));
    }
    if is_restricted {
        notes.push("Not every level was run with all of the other axes. only_with says what a row covers: compare only rows that cover the same.".into());
    }
    if metrics.iter().any(|metric| metric.depends_on_size()) && !view.is_level_field() {
        notes.push("These scenarios differ in stalls, size or rounds, so rank them on dispersion.".into());
    }
    notes
}
