//! The figures that a run's axes call for.

use std::ops::ControlFlow;

use hustings_model::{Metric, Network};
use hustings_stats::{Histogram, exact};
use hustings_store::{Error, Results, ScenarioRow};
use hustings_study::{Key, Value};

use crate::balance::{Balance, FAILURES};
use crate::chart::{Chart, Point, Series, Style};
use crate::digits::{percent, significant};
use crate::levels::cells_by_level;
use crate::table::Cell;
use crate::view::{Group, View, label};

const MOST_LINES: usize = 14;
const MOST_ROWS: usize = 36;

pub struct Figure {
    /// Of its file, without `.svg`.
    pub name: String,
    pub caption: String,
    pub chart: Chart,
}

pub fn figures(results: &Results, view: &View) -> Result<Vec<Figure>, Error> {
    let is_numeric = |levels: &[Value]| {
        levels.len() > 2
            && levels.iter().all(|level| {
                level.as_f64().is_some() && std::mem::discriminant(level) == std::mem::discriminant(&levels[0])
            })
    };
    let mut numeric: Vec<_> = view.axes.iter().filter(|axis| is_numeric(&axis.levels)).collect();
    numeric.sort_by_key(|axis| std::cmp::Reverse(axis.levels.len()));
    let (mut figures, along): (Vec<_>, Vec<_>) =
        (frontier(view).into_iter().collect(), numeric.iter().map(|axis| axis.key).take(2).collect());
    for metric in view.headline().into_iter().filter(|metric| {
        *metric != Metric::Mae && view.rows.len() > 1 && (!metric.is_rate() || view.most(*metric) > 0.0)
    }) {
        // Among many axes, lines along one that changes nothing are a tangle of noise.
        let along: Vec<_> = along
            .iter()
            .filter(|key| view.axes.len() < 3 || moves(view, **key, metric))
            .take(if view.axes.len() > 2 { 1 } else { 2 })
            .collect();
        if along.is_empty() || view.axes.len() > 3 {
            figures.push(intervals(view, metric));
        }
        along.into_iter().for_each(|key| figures.extend(lines(view, *key, metric)));
    }
    let elects = |row: &&ScenarioRow| row.mean(Metric::Dispersion).is_some();
    figures.extend(histogram(results, view)?);
    let least_fair = view
        .rows
        .iter()
        .copied()
        .filter(elects)
        .filter(|row| row.mean(Metric::StallRate) < Some(0.5) || view.rows.len() == 1)
        .max_by(|a, b| {
            a.mean(Metric::Dispersion).partial_cmp(&b.mean(Metric::Dispersion)).unwrap_or(std::cmp::Ordering::Equal)
        });
    figures.extend(least_fair.map(|row| shares(results, view, row)).transpose()?);
    figures.retain(|figure| !figure.chart.is_empty());
    Ok(figures)
}

/// Whether the metric clearly differs between levels of the key.
fn moves(view: &View, key: Key, metric: Metric) -> bool {
    let groups = View::groups(&view.rows, &[key]);
    let balance = Balance::new(view, &[key], &groups);
    let means = balance.of_metric(metric, view.confidence);
    let mut averages = means.by_level();
    averages.retain(|average| !average.weights.is_empty());
    averages.iter().any(|average| {
        let p_value = means.difference(average, &averages[0]).contrast.p_value();
        p_value.is_none_or(|p| p * (averages.len() as f64) < 1e-4)
    })
}

/// Each group's mean. Those that cannot be set beside most of the others get none.
fn comparable_cells(view: &View, keys: &[Key], groups: &[Group], metric: Metric) -> (Vec<Cell>, String) {
    let balance = Balance::new(view, keys, groups);
    let mut cells = cells_by_level(&balance, metric, view);
    for (level, cell) in cells.iter_mut().enumerate() {
        if balance.panel_of(level) > 0 {
            *cell = Cell::Empty;
        }
    }
    (cells, balance.restrictions().into_iter().next().unwrap_or_default())
}

/// A mean with no upper end is drawn at its lower one.
fn point(x: f64, cell: &Cell) -> Option<Point> {
    match *cell {
        Cell::Mean { mean, interval, .. } => Some(Point { x, y: mean, interval }),
        Cell::AtLeast { low, .. } => Some(Point { x, y: low, interval: None }),
        _ => None,
    }
}

/// What a caption must say of the points that are missing or are only lower ends.
fn gaps(rows: &[&ScenarioRow], metric: Metric) -> String {
    let mut text = String::new();
    if rows.iter().any(|row| row.trials == 0) {
        text += " Scenarios that are not run yet have no point.";
    }
    if rows.iter().any(|row| row.mean(metric).is_none() && row.mean(Metric::StallRate) == Some(1.0)) {
        text += " There is no point where every round stalled.";
    }
    if rows.iter().any(|row| row.metric(metric).is_open_ended()) {
        text += " A point without an interval is a lower end: the tail is too heavy for the trials to bound that mean.";
    }
    text
}

/// A row for each scenario or, if they are many, for each level of each axis.
fn intervals(view: &View, metric: Metric) -> Figure {
    let by_scenario = view.rows.len() <= MOST_ROWS;
    let keys: Vec<Vec<_>> =
        if by_scenario { vec![view.keys()] } else { view.keys().into_iter().map(|key| vec![key]).collect() };
    let (mut chart, room) = (Chart { x_label: metric.label(), ..Chart::default() }, (MOST_ROWS / keys.len()).max(2));
    for (look, keys) in keys.iter().enumerate().rev() {
        let (groups, mut points) = (View::groups(&view.rows, keys), Vec::new());
        let (cells, _) = comparable_cells(view, keys, &groups, metric);
        for (group, cell) in groups.iter().zip(&cells).step_by(groups.len().div_ceil(room).max(1)).rev() {
            let Some(mean) = point(0.0, cell) else { continue };
            chart.categories.push(label(keys, &group.levels));
            points.push(Point { x: mean.y, y: chart.categories.len() as f64, interval: mean.interval });
        }
        chart.series.push(Series { label: String::new(), style: Style::Marks, look, points });
    }
    let rows = if by_scenario { "in each scenario" } else { "at each level, averaged over the other axes" };
    Figure {
        name: format!("{metric}-by-level"),
        caption: format!(
            "{} {rows}. Bars are {} intervals of the mean, not ranges of single trials.{}",
            metric.label(),
            percent(view.confidence, 4),
            gaps(&view.rows, metric)
        ),
        chart,
    }
}

/// A line for each level of as many other axes as fit, and a chart for each level of one more.
fn lines(view: &View, along: Key, metric: Metric) -> Vec<Figure> {
    let (mut by, mut rest) = (Vec::new(), Vec::new());
    let mut others: Vec<_> = view.keys().into_iter().filter(|key| *key != along).collect();
    // The timeout laws belong together, and are what a study with several of them is about.
    others.sort_by_key(|key| !matches!(key, Key::Protocol | Key::Distribution | Key::SigmaRatio | Key::Shape));
    for key in others {
        if View::groups(&view.rows, &[&by[..], &[key]].concat()).len() <= MOST_LINES {
            by.push(key)
        } else {
            rest.push(key)
        }
    }
    let facet: Vec<_> = rest
        .iter()
        .copied()
        .filter(|key| {
            View::groups(&view.rows, &[*key]).len() <= 3
                && view.rows.iter().all(|row| !row.scenario.get(*key).is_null())
        })
        .take(1)
        .collect();
    let averaged: Vec<_> = rest.iter().filter(|key| !facet.contains(key)).map(|key| key.name()).collect();
    let looks: Vec<_> = View::groups(&view.rows, &by).into_iter().map(|group| group.levels).collect();
    let figure = |(place, panel): (usize, Group)| {
        let title = label(&facet, &panel.levels);
        let mut chart = Chart { title, x_label: axis_label(along), y_label: metric.label(), ..Chart::default() };
        let (keys, in_panel): (Vec<_>, Vec<_>) = ([&by[..], &[along]].concat(), panel.rows);
        let groups = View::groups(&in_panel, &keys);
        let (cells, restriction) = comparable_cells(view, &keys, &groups, metric);
        let groups: Vec<_> = groups.iter().zip(&cells).collect();
        for line in groups.chunk_by(|a, b| a.0.levels[..by.len()] == b.0.levels[..by.len()]) {
            let thinned = line.iter().step_by(line.len().div_ceil(400));
            let mut points: Vec<_> =
                thinned.filter_map(|(group, cell)| point(group.levels[by.len()].as_f64()?, cell)).collect();
            // The bounds on what was never seen would pile up and hide the lines. The tables have them.
            if points.iter().all(|point| point.y == 0.0) {
                points.iter_mut().for_each(|point| point.interval = None);
            }
            let look = looks.iter().position(|levels| levels[..] == line[0].0.levels[..by.len()]).unwrap_or(0);
            chart.series.push(Series { label: label(&by, &line[0].0.levels), style: Style::Line, look, points });
        }
        let setting = if facet.is_empty() { String::new() } else { format!(", with {}", chart.title) };
        let rest = if averaged.is_empty() { String::new() } else { format!(", averaged over {}", averaged.join(", ")) };
        let gaps = gaps(&in_panel, metric);
        let is_restricted = !restriction.is_empty() && restriction != chart.title && !averaged.is_empty();
        let rest = if is_restricted { format!("{rest} (only with {restriction})") } else { rest };
        let caption = format!(
            "{} against {along}{setting}{rest}. Bands are {} intervals of the mean.{gaps}",
            metric.label(),
            percent(view.confidence, 4)
        );
        Figure {
            name: format!(
                "{metric}-by-{along}{}",
                if facet.is_empty() { String::new() } else { format!("-{}", place + 1) }
            ),
            caption,
            chart,
        }
    };
    let is_seen = |(_, panel): &(usize, Group)| panel.rows.iter().any(|row| row.mean(metric) > Some(0.0));
    View::groups(&view.rows, &facet).into_iter().enumerate().filter(is_seen).map(figure).collect()
}

fn axis_label(key: Key) -> String {
    let name = if key == Key::MeanMs { "mean_timeout_ms" } else { key.name() };
    let words = name.strip_suffix("_ms").map_or(name.to_owned(), |name| format!("{name} (ms)")).replace('_', " ");
    words[..1].to_uppercase() + &words[1..]
}

/// Fairness against responsiveness, with the ballots that each rule takes.
fn frontier(view: &View) -> Option<Figure> {
    let keys = view.keys();
    let rules_only = keys.contains(&Key::Selection)
        && keys.iter().all(|key| {
            matches!(key, Key::Selection | Key::Pool | Key::Cooldown | Key::Smoothing | Key::Quorum | Key::Retry)
        });
    let scores = |row: &ScenarioRow| {
        Some([row.mean(Metric::TimeoutMs)?, row.mean(Metric::Dispersion)?, row.mean(Metric::Ballots)?])
    };
    let scored: Vec<_> = view.rows.iter().filter_map(|row| Some((*row, scores(row)?))).collect();
    if !rules_only || view.has_protocol() || !(2..=MOST_LINES).contains(&scored.len()) {
        return None;
    }
    // A rule that stalls is measured only on the rounds that it finished, so it beats none.
    let is_sound = |row: &ScenarioRow| FAILURES.iter().all(|(metric, _)| row.mean(*metric) <= Some(0.0));
    let sound: Vec<_> = scored.iter().filter(|(row, _)| is_sound(row)).collect();
    let mut best: Vec<_> = sound
        .iter()
        .map(|(_, [x, y, _])| (*x, *y))
        .filter(|own| !sound.iter().any(|(_, [x, y, _])| *x < own.0 && *y < own.1))
        .collect();
    best.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut chart = Chart {
        x_label: Metric::TimeoutMs.label(),
        y_label: Metric::Dispersion.label(),
        linear: true,
        ..Chart::default()
    };
    chart.series.push(Series::through("", Style::Dashes, 5, best));
    for (look, (row, [x, y, ballots])) in scored.into_iter().enumerate() {
        let levels: Vec<_> = keys
            .iter()
            .map(|key| row.scenario.get(*key))
            .zip(&keys)
            .map(|(level, key)| {
                if level == key.default_value() && *key != Key::Selection && *key != Key::Pool {
                    Value::Null
                } else {
                    level.clone()
                }
            })
            .collect();
        let cost = if ballots > 1.0 { format!(" ({} ballots)", significant(ballots, 2)) } else { String::new() };
        chart.series.push(Series::through(label(&keys, &levels) + &cost, Style::Marks, look, [(x, y)]));
    }
    let caption = "Fairness against responsiveness: lower is better on both, and the dashes join the rules that never stalled and that no other such rule beats on both. The legend gives ballots per round where they are more than one.";
    Some(Figure { name: "frontier".into(), caption: caption.into(), chart })
}

/// Single trials of one scenario, against their exact law if a scenario has one.
fn histogram(results: &Results, view: &View) -> Result<Option<Figure>, Error> {
    let varies =
        |row: &ScenarioRow, metric| row.metric(metric).estimate.is_some_and(|estimate| estimate.q025 < estimate.q975);
    let lawful = view.rows.iter().filter(|row| varies(row, Metric::Mse)).take(20).find_map(|row| {
        Some((*row, Metric::Mse, Some(exact::law_of(Metric::Mse, &row.scenario, &Network::of(&row.scenario))?)))
    });
    let any = || {
        [Metric::CommitMs, view.fairness(), Metric::TimeoutMs]
            .into_iter()
            .find_map(|metric| Some((*view.rows.iter().find(|row| varies(row, metric))?, metric, None)))
    };
    let Some((row, metric, law, estimate)) =
        lawful.or_else(any).and_then(|(row, metric, law)| Some((row, metric, law, row.metric(metric).estimate?)))
    else {
        return Ok(None);
    };
    let reach = estimate.q975 - estimate.q025;
    let (mut start, end) = (estimate.min.max(estimate.q025 - reach), estimate.max.min(estimate.q975 + reach));
    let mut width = (end - start) / (2.0 * (estimate.trials as f64).cbrt()).clamp(8.0, 50.0);
    // Each bar takes the same number of the values that the metric can have, or it would look like a comb.
    let step =
        law.as_ref().map(|law| law.step()).or((metric == Metric::Mse).then(|| 2.0 / row.scenario.live_nodes() as f64));
    let step = step.unwrap_or(0.0).max(Histogram::step_at(end));
    if step < end - start {
        (width, start) =
            ((width / step).ceil() * step, estimate.min + ((start - estimate.min) / step).floor() * step - step / 2.0);
    }
    let bars = |points: &mut dyn Iterator<Item = (f64, f64)>| {
        let mut bars = vec![0.0; ((end - start) / width) as usize + 1];
        for (value, chance) in points.filter(|point| point.0 >= start) {
            if let Some(bar) = bars.get_mut(((value - start) / width) as usize) {
                *bar += chance;
            }
        }
        bars.into_iter()
            .zip(0..)
            .map(|(share, bar): (f64, u32)| (start + width * f64::from(bar), share))
            .collect::<Vec<_>>()
    };
    let mut buckets = Vec::new();
    results.each_bucket(&[row], metric, |_, hustings_stats::Bucket { value, count }| {
        buckets.push((value, count as f64 / estimate.trials as f64));
        ControlFlow::Continue(())
    })?;
    let found = bars(&mut buckets.into_iter());
    let tallest = found.iter().map(|bar| bar.1).fold(0.0, f64::max);
    let mut chart = Chart {
        x_label: format!("{} of a single trial", metric.label()),
        y_label: "Share of trials".into(),
        linear: true,
        ..Chart::default()
    };
    chart.series.push(Series::through(
        "simulated",
        Style::Area,
        0,
        found.iter().flat_map(|(left, share)| [(*left, *share), (left + width, *share)]),
    ));
    chart.series.extend(law.map(|law| {
        Series::through(
            "exact law",
            Style::Marks,
            5,
            bars(&mut law.points()).into_iter().map(|(left, share)| (left + width / 2.0, share)),
        )
    }));
    chart.series.push(Series::through(
        "95% of single trials",
        Style::Curve,
        2,
        [estimate.q025, estimate.q975].map(|x| (x, 1.1 * tallest)),
    ));
    chart.series.push(Series::through("mean", Style::Dashes, 1, [0.0, 1.15 * tallest].map(|y| (estimate.mean, y))));
    let (low, high, mean) =
        (significant(estimate.q025, 3), significant(estimate.q975, 3), Cell::of_measure(&row.metric(metric)).words());
    let caption =
        format!("Single trials of {}. 95% of them lie between {low} and {high}. Their mean is {mean}.", view.name(row));
    Ok(Some(Figure { name: format!("{metric}-histogram"), caption, chart }))
}

fn shares(results: &Results, view: &View, row: &ScenarioRow) -> Result<Figure, Error> {
    let mut nodes = Vec::new();
    results.each_node(&[row], |_, node| {
        nodes.push(node);
        ControlFlow::Continue(())
    })?;
    let (elected, exact): (f64, f64) =
        (nodes.iter().filter_map(|node| node.mean).sum(), nodes.iter().filter_map(|node| node.exact).sum());
    let shown =
        || nodes.iter().zip(0u32..).map(|(node, index)| (node, f64::from(index))).step_by(nodes.len().div_ceil(500));
    let points = shown()
        .filter_map(|(node, x)| {
            Some(Point {
                x,
                y: node.share?,
                interval: node.interval.map(|(low, high)| (low / elected, high / elected)),
            })
        })
        .collect();
    let mut chart = Chart {
        x_label: "Node".into(),
        y_label: "Share of the rounds that had a leader".into(),
        linear: true,
        ..Chart::default()
    };
    chart.series.push(Series::through("fair share", Style::Dashes, 5, shown().map(|(node, x)| (x, node.fair_share))));
    let differs = shown().any(|(node, _)| node.exact.is_some_and(|wins| (wins / exact - node.fair_share).abs() > 1e-9));
    chart.series.push(Series::through(
        "exact",
        Style::Curve,
        1,
        shown().filter(|_| differs).filter_map(|(node, x)| Some((x, node.exact? / exact))),
    ));
    chart.series.push(Series {
        label: "simulated".into(),
        style: if nodes.len() > 100 { Style::Line } else { Style::Marks },
        look: 0,
        points,
    });
    let which = if view.rows.len() > 1 {
        format!(" in the scenario with the highest dispersion, {}", view.name(row))
    } else {
        String::new()
    };
    Ok(Figure {
        name: "node-shares".into(),
        caption: format!("Each node's share{which}, with {} intervals.", percent(view.confidence, 4)),
        chart,
    })
}
