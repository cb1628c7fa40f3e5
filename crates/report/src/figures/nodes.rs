//! Each node's share of the rounds, beside its fair share.

use std::ops::ControlFlow;

use hustings_model::Metric;
use hustings_store::{Error, Results, ScenarioRow};

use crate::chart::{Figure, GREY, Panel, Point, Series, Style};
use crate::digits::percent;
use crate::view::View;

const MOST_NODES: usize = 500;
const MOST_NODES_AS_MARKS: usize = 100;
/// Up to so many nodes with names get a row each.
const MOST_NAMED: usize = 40;

/// In the scenario with the highest dispersion. One in which most rounds stall counts only if it is the only one.
pub fn least_fair_shares(results: &Results, view: &View) -> Result<Option<Figure>, Error> {
    let is_lively = |row: &&ScenarioRow| row.mean(Metric::StallRate) < Some(0.5) || view.rows.len() == 1;
    let measured =
        view.rows.iter().copied().filter(is_lively).filter_map(|row| Some((row, row.mean(Metric::Dispersion)?)));
    let Some((row, _)) = measured.max_by(|a, b| a.1.total_cmp(&b.1)) else { return Ok(None) };
    let mut caption = format!("Bars are {} intervals.", percent(view.confidence, 4));
    if view.rows.len() > 1 {
        caption += &format!(" This is the least fair scenario: {}.", view.label(row));
    }
    let mut figure = Figure {
        name: "node-shares".into(),
        title: "Each node's share of the rounds".into(),
        caption,
        x_label: "Node".into(),
        y_label: "Share of the rounds that had a leader".into(),
        is_linear: true,
        panels: vec![Panel::of(shares(results, row)?)],
        ..Figure::default()
    };
    let names = &row.scenario.validators.names;
    if (1..=MOST_NAMED).contains(&names.len()) {
        figure.x_label = std::mem::take(&mut figure.y_label);
        give_rows(&mut figure.panels[0], names);
    }
    Ok(Some(figure))
}

fn give_rows(panel: &mut Panel, names: &[String]) {
    panel.rows = names.to_vec();
    let count = panel.series.len() as f64;
    for (place, series) in panel.series.iter_mut().enumerate() {
        series.style = Style::Marks;
        for point in &mut series.points {
            *point = Point { x: point.y, y: point.x + 0.5 * ((place as f64 + 0.5) / count - 0.5), ..*point };
        }
    }
}

fn shares(results: &Results, row: &ScenarioRow) -> Result<Vec<Series>, Error> {
    let mut nodes = Vec::new();
    results.each_node(&[row], |_, node| {
        nodes.push(node);
        ControlFlow::Continue(())
    })?;
    let total_wins: f64 = nodes.iter().filter_map(|node| node.mean).sum();
    let total_exact_wins: f64 = nodes.iter().filter_map(|node| node.exact).sum();

    let mut fair = Vec::new();
    let mut exact = Vec::new();
    let mut simulated = Vec::new();
    let mut exact_is_unfair = false;
    for (index, node) in nodes.iter().enumerate().step_by(nodes.len().div_ceil(MOST_NODES).max(1)) {
        let x = index as f64;
        fair.push((x, node.fair_share));
        if let Some(wins) = node.exact {
            let share = wins / total_exact_wins;
            exact.push((x, share));
            exact_is_unfair |= (share - node.fair_share).abs() > 1e-9;
        }
        if let Some(share) = node.share {
            let interval = node.interval.map(|(low, high)| (low / total_wins, high / total_wins));
            simulated.push(Point { x, y: share, interval, stalls: false });
        }
    }

    let mut series = vec![Series::through("fair share", Style::Curve, GREY, fair)];
    if exact_is_unfair {
        series.push(Series::through("exact, by theory", Style::Curve, 1, exact));
    }
    let style = if nodes.len() > MOST_NODES_AS_MARKS { Style::Line } else { Style::Marks };
    series.push(Series::new("simulated", style, 0, simulated));
    Ok(series)
}
