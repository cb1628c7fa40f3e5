//! How much of a metric's variation between scenarios each axis explains.
//!
//! The variation is the sum of the squared distances of the scenarios' means from their average. Group the scenarios by some
//! axes, and the part of that sum which lies between the groups is what those axes explain. An axis *alone* is the grouping
//! by that axis. An axis *in all* is what is left unexplained by the grouping by every other axis. On a full grid these are
//! Sobol's first-order and total indices.

use std::collections::BTreeMap;

use hustings_model::Metric;
use hustings_store::ScenarioRow;
use hustings_study::Key;
use hustings_text::number::counted;
use hustings_text::{Invalid, require};

use crate::digits::percent;
use crate::table::{Cell, Table};
use crate::view::View;

/// A scenario, and the distance of its mean from the average of all.
struct Point<'a> {
    row: &'a ScenarioRow,
    deviation: f64,
}

/// What grouping by some keys gives.
struct Grouping {
    groups: usize,
    explained: f64,
}

fn group(points: &[Point], keys: &[Key]) -> Grouping {
    let mut groups = BTreeMap::<Vec<_>, Vec<f64>>::new();
    for point in points {
        groups.entry(keys.iter().map(|key| point.row.scenario.get(*key)).collect()).or_default().push(point.deviation);
    }
    let between = |deviations: &Vec<f64>| deviations.iter().sum::<f64>().powi(2) / deviations.len() as f64;
    Grouping { groups: groups.len(), explained: groups.values().map(between).sum() }
}

/// A row for each of these keys or, if there are none, for each axis.
pub fn shares(view: &View, metric: Metric, keys: &[Key]) -> Result<Table, Invalid> {
    let rows: Vec<_> = view.rows.iter().copied().filter(|row| row.mean(metric).is_some()).collect();
    let means: Vec<_> = rows.iter().filter_map(|row| row.mean(metric)).collect();
    require!(
        means.iter().any(|mean| *mean != means[0]),
        "--shares: {metric} is the same in all these scenarios, so there is nothing to explain; choose another with --metric"
    );
    let average = means.iter().sum::<f64>() / means.len() as f64;
    let points: Vec<_> = rows.iter().zip(means).map(|(row, mean)| Point { row, deviation: mean - average }).collect();
    let variation: f64 = points.iter().map(|point| point.deviation.powi(2)).sum();
    let axes = View::new(rows.clone(), view.confidence).keys();
    for key in keys {
        require!(axes.contains(key), "--by: {key} is not an axis of these scenarios; leave --by out to get every axis");
    }

    let title = format!("What explains {metric}, over {}", counted(rows.len() as u64, "scenario"));
    let mut table = Table::new(title, ["axis", "levels", "alone", "in_all"]);
    let by_all = group(&points, &axes);
    let mut alone: Vec<_> = axes.iter().map(|key| (*key, group(&points, &[*key]))).collect();
    alone.sort_by(|a, b| b.1.explained.total_cmp(&a.1.explained));
    let share = |part: f64| Cell::Number(part / variation, format!("{:.3}", (part / variation).abs()));
    for (key, grouping) in alone.iter().filter(|(key, _)| keys.is_empty() || keys.contains(key)) {
        let others: Vec<_> = axes.iter().copied().filter(|other| other != key).collect();
        let in_all = (by_all.explained - group(&points, &others).explained).max(0.0);
        table.rows.push(vec![
            Cell::text(key),
            Cell::Count(grouping.groups as u64),
            share(grouping.explained),
            share(in_all),
        ]);
    }

    table.notes.push(format!(
        "A share runs from 0 to 1. alone is the share of the variance of {metric} that the axis explains by itself. in_all adds \
         what it explains together with other axes."
    ));
    let grid_size: f64 = alone.iter().map(|(_, grouping)| grouping.groups as f64).product();
    if grid_size != by_all.groups as f64 {
        table.notes.push(
            "Not every level was run with all of the other axes. So two axes can explain the same part, and in_all can be \
             below alone. Use --where to pick a full grid."
                .into(),
        );
    }
    let squared_errors: f64 = rows.iter().filter_map(|row| row.metric(metric).estimate?.se()).map(|se| se * se).sum();
    let noise = squared_errors * (1.0 - 1.0 / rows.len() as f64) / variation;
    if noise > 0.5 {
        table.notes.push("Chance could explain most or all of this variance, so the shares mean little.".into());
    } else {
        table.notes.push(format!("Chance explains about {} of the variance.", percent(noise, 1)));
    }
    Ok(table)
}
