//! A metric with a row for each scenario, or for each level of each axis.

use hustings_model::Metric;

use super::{MOST_ROWS, caveats, is_biased_by_stalls, point_in_row, spread_over};
use crate::chart::{Figure, Panel, Series, Style};
use crate::digits::percent;
use crate::levels::Levels;
use crate::table::Cell;
use crate::view::View;

pub fn each_scenario(view: &View, metric: Metric) -> Figure {
    let means = view.rows.iter().map(|row| (view.label(row), Cell::of_measure(&row.metric(metric))));
    let mut panel = panel("", means);
    for point in &mut panel.series[0].points {
        point.stalls = is_biased_by_stalls(&[view.rows[point.y as usize]], metric);
    }
    figure(view, metric, "in each scenario", vec![panel])
}

pub fn each_axis(view: &View, levels: &Levels, metric: Metric) -> Figure {
    let panel_of = |key| {
        let means = levels.comparable_means(key, metric);
        let shown = spread_over(&means.iter().collect::<Vec<_>>(), MOST_ROWS);
        let title = match levels.restriction(key) {
            "" => key.to_string(),
            restriction => format!("{key} (only with {restriction})"),
        };
        panel(&title, shown.into_iter().map(|(level, cell)| (level.to_string(), cell.clone())))
    };
    let panels = view.keys().into_iter().map(panel_of).filter(|panel| panel.series[0].points.len() > 1);
    figure(view, metric, "at each level, averaged over the other axes", panels.collect())
}

fn panel(title: &str, means: impl Iterator<Item = (String, Cell)>) -> Panel {
    let (rows, cells): (Vec<_>, Vec<_>) = means.unzip();
    let points = cells.iter().enumerate().filter_map(|(row, cell)| point_in_row(row as f64, cell)).collect();
    Panel { title: title.to_owned(), rows, series: vec![Series::new("", Style::Marks, 0, points)] }
}

fn figure(view: &View, metric: Metric, scope: &str, panels: Vec<Panel>) -> Figure {
    Figure {
        name: format!("{metric}-by-level"),
        title: format!("{} {scope}", metric.label()),
        caption: format!(
            "Bars are {} intervals of the mean.{}",
            percent(view.confidence, 4),
            caveats(&view.rows, metric)
        ),
        x_label: metric.label(),
        panels,
        ..Figure::default()
    }
}
