//! How the times of single blocks are distributed.

use hustings_model::Metric;
use hustings_store::{Error, Results, ScenarioRow};
use hustings_text::require;

use super::spread_over;
use crate::chart::{Figure, Series, Style, readable_panels};
use crate::view::View;

const MOST_SCENARIOS: usize = 30;
const IN_A_REPORT: usize = 4;
/// In a larger run, reading the checkpoints would take most of the report's time.
const LARGEST_REPORTED_RUN: usize = 2000;

/// For a few scenarios, from the fastest to the slowest. Nothing if the run's checkpoints are not there.
pub fn for_report(results: &Results, view: &View) -> Option<Figure> {
    let mut timed: Vec<_> = view.rows.iter().filter_map(|row| Some((*row, row.mean(Metric::BlockMs)?))).collect();
    if timed.is_empty() || view.rows.len() > LARGEST_REPORTED_RUN {
        return None;
    }
    // The few blocks of a chain that stalls would pass for the fastest.
    let never_stalls = |(row, _): &(&ScenarioRow, f64)| row.mean(Metric::StallRate) == Some(0.0);
    if timed.iter().any(never_stalls) {
        timed.retain(never_stalls);
    }
    timed.sort_by(|a, b| a.1.total_cmp(&b.1));
    let rows: Vec<_> = spread_over(&timed, IN_A_REPORT).into_iter().map(|(row, _)| row).collect();
    let mut figure = block_times(results, view, &rows, Metric::BlockMs).ok()?;
    if rows.len() < timed.len() {
        figure.caption +=
            &format!(" These are {} of {} scenarios, from the fastest to the slowest.", rows.len(), timed.len());
    }
    let ids: Vec<_> = rows.iter().map(|row| row.scenario.id().to_string()[..8].to_owned()).collect();
    Some(Figure { options: format!("--kind block-times --where scenario={}", ids.join(",")), ..figure })
}

/// A line for each of these rows, which the view names.
pub fn block_times(results: &Results, view: &View, rows: &[&ScenarioRow], metric: Metric) -> Result<Figure, Error> {
    require!(
        metric.is_timed_by_block(),
        "--y: single blocks have no {metric}; choose block_ms, commit_ms or tx_latency_ms"
    );
    require!(
        rows.len() <= MOST_SCENARIOS,
        "{} scenarios are too many lines; pick up to {MOST_SCENARIOS} with --where",
        rows.len()
    );
    // Finer in the tail, where the slow blocks are.
    let shares: Vec<_> =
        (0..198).map(|step| f64::from(step) / 200.0).chain((990..1000).map(|step| f64::from(step) / 1000.0)).collect();
    let mut series = Vec::new();
    for (look, (row, times)) in rows.iter().zip(results.block_quantiles(rows, metric, &shares)?).enumerate() {
        if !times.is_empty() {
            let points = times.into_iter().zip(shares.iter().map(|share| 100.0 * share));
            series.push(Series::through(view.label(row), Style::Curve, look, points));
        }
    }
    require!(
        !series.is_empty(),
        "none of these scenarios has a {metric}; that needs a protocol whose chain neither stalls nor is saturated"
    );
    let lacking = rows.len() - series.len();
    let left_out = if lacking == 0 {
        String::new()
    } else {
        format!(" {lacking} of the scenarios have no line, since they stall or are saturated.")
    };
    let subject = if metric == Metric::TxLatencyMs { "transactions" } else { "blocks" };
    Ok(Figure {
        name: format!("{metric}-of-single-{subject}"),
        title: format!("{} of single {subject}", metric.label()),
        caption: format!("Each line covers the {subject} of all trials, and leaves out the slowest 0.1%.{left_out}"),
        x_label: metric.label(),
        y_label: format!("Share of {subject} that took at most this long (%)"),
        panels: readable_panels("", series),
        ..Figure::default()
    })
}
