//! The figures that a run's axes call for.
//!
//! An axis is a key that the study varies, and its levels are the values that it takes. A row is one scenario's results.

use std::ops::ControlFlow;

use hustings_model::{Metric, Network};
use hustings_stats::exact::{self, Lattice};
use hustings_stats::{Bucket, Estimate, Histogram};
use hustings_store::{Error, Results, ScenarioRow};
use hustings_study::{Key, Value};

use crate::balance::{Balance, FAILURES};
use crate::chart::{Chart, Point, Series, Style};
use crate::digits::{percent, significant};
use crate::levels::cells_by_level;
use crate::table::Cell;
use crate::view::{Group, View, label};

// What one chart can show and stay readable.
const MOST_LINES: usize = 14;
const MOST_ROWS: usize = 36;
const MOST_POINTS_PER_LINE: usize = 400;
const MOST_NODES: usize = 500;
const MOST_NODES_AS_MARKS: usize = 100;
const FEWEST_BINS: f64 = 8.0;
const MOST_BINS: f64 = 50.0;

/// The most levels of an axis that gets a chart for each.
const MOST_PANELS: usize = 3;
/// The most scenarios that are searched for one with an exact law, which takes time to compute.
const MOST_LAWS_TRIED: usize = 20;
/// The p-value, after a Bonferroni correction, below which an axis clearly changes a metric.
const CLEAR_EFFECT: f64 = 1e-4;

// Places in the chart's palette.
const BLUE: usize = 0;
const RED: usize = 1;
const GREEN: usize = 2;
const BLACK: usize = 5;

pub struct Figure {
    /// Of its file, without `.svg`.
    pub name: String,
    pub caption: String,
    pub chart: Chart,
}

pub fn figures(results: &Results, view: &View) -> Result<Vec<Figure>, Error> {
    let mut figures = Vec::new();
    figures.extend(frontier(view));
    if view.rows.len() > 1 {
        let x_axes = longest_numeric_axes(view);
        for metric in view.headline() {
            if metric != Metric::Mae && (!metric.is_rate() || view.most(metric) > 0.0) {
                figures.extend(metric_figures(view, &x_axes, metric));
            }
        }
    }
    figures.extend(histogram(results, view)?);
    if let Some(row) = least_fair(view) {
        figures.push(shares(results, view, row)?);
    }
    figures.retain(|figure| !figure.chart.is_empty());
    Ok(figures)
}

/// Up to two axes that lines can be drawn along, the one with more levels first.
fn longest_numeric_axes(view: &View) -> Vec<Key> {
    let mut axes: Vec<_> = view.axes.iter().filter(|axis| is_numeric_scale(&axis.levels)).collect();
    axes.sort_by_key(|axis| std::cmp::Reverse(axis.levels.len()));
    axes.iter().map(|axis| axis.key).take(2).collect()
}

/// Whether the levels are three or more numbers of the same kind.
fn is_numeric_scale(levels: &[Value]) -> bool {
    let kind = std::mem::discriminant::<Value>;
    levels.len() > 2 && levels.iter().all(|level| level.as_f64().is_some() && kind(level) == kind(&levels[0]))
}

fn metric_figures(view: &View, x_axes: &[Key], metric: Metric) -> Vec<Figure> {
    let x_axes: Vec<Key> = if view.axes.len() > 2 {
        // Among many axes, lines along one that changes nothing are a tangle of noise.
        x_axes.iter().copied().filter(|key| has_effect(view, *key, metric)).take(1).collect()
    } else {
        x_axes.to_vec()
    };
    let mut figures = Vec::new();
    if x_axes.is_empty() || view.axes.len() > 3 {
        figures.push(intervals(view, metric));
    }
    for along in x_axes {
        figures.extend(lines(view, along, metric));
    }
    figures
}

/// The scenario with the highest dispersion. One in which most rounds stall counts only if it is the only one.
fn least_fair<'a>(view: &View<'a>) -> Option<&'a ScenarioRow> {
    let dispersion = |row: &ScenarioRow| row.mean(Metric::Dispersion);
    view.rows
        .iter()
        .copied()
        .filter(|row| dispersion(row).is_some())
        .filter(|row| row.mean(Metric::StallRate) < Some(0.5) || view.rows.len() == 1)
        .max_by(|a, b| dispersion(a).partial_cmp(&dispersion(b)).unwrap_or(std::cmp::Ordering::Equal))
}

/// Whether the metric clearly differs between levels of the key.
fn has_effect(view: &View, key: Key, metric: Metric) -> bool {
    let groups = View::groups(&view.rows, &[key]);
    let balance = Balance::new(view, &[key], &groups);
    let means = balance.of_metric(metric, view.confidence);
    let mut averages = means.by_level();
    averages.retain(|average| !average.weights.is_empty());
    averages.iter().any(|average| {
        let p_value = means.difference(average, &averages[0]).contrast.p_value();
        p_value.is_none_or(|p| p * (averages.len() as f64) < CLEAR_EFFECT)
    })
}

struct Means {
    /// By group. One that cannot be set beside most of the others is empty.
    cells: Vec<Cell>,
    /// How the means fall short of the whole grid, as in `loss 0`. Empty if they do not.
    restriction: String,
}

fn comparable_means(view: &View, keys: &[Key], groups: &[Group], metric: Metric) -> Means {
    let balance = Balance::new(view, keys, groups);
    let mut cells = cells_by_level(&balance, metric, view);
    for (level, cell) in cells.iter_mut().enumerate() {
        if balance.panel_of(level) > 0 {
            *cell = Cell::Empty;
        }
    }
    Means { cells, restriction: balance.restrictions().into_iter().next().unwrap_or_default() }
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
fn caveats(rows: &[&ScenarioRow], metric: Metric) -> String {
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
    let groupings: Vec<Vec<Key>> =
        if by_scenario { vec![view.keys()] } else { view.keys().into_iter().map(|key| vec![key]).collect() };
    let rows_per_grouping = (MOST_ROWS / groupings.len()).max(2);
    let mut chart = Chart { x_label: metric.label(), ..Chart::default() };
    // Categories are drawn from the bottom up, so the first is added last.
    for (look, keys) in groupings.iter().enumerate().rev() {
        let groups = View::groups(&view.rows, keys);
        let means = comparable_means(view, keys, &groups, metric);
        let stride = groups.len().div_ceil(rows_per_grouping).max(1);
        let mut points = Vec::new();
        for (group, cell) in groups.iter().zip(&means.cells).step_by(stride).rev() {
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
            caveats(&view.rows, metric)
        ),
        chart,
    }
}

/// The part that each axis plays in a set of line charts.
struct AxisRoles {
    /// Runs along x.
    along: Key,
    /// Each combination of these axes' levels gets a line.
    lines: Vec<Key>,
    /// Each level of this axis gets a chart.
    facet: Option<Key>,
    averaged: Vec<Key>,
}

impl AxisRoles {
    /// Gives lines to as many axes as fit, and charts to one more if it has few levels. The rest are averaged over.
    fn assign(view: &View, along: Key) -> Self {
        let mut roles = Self { along, lines: Vec::new(), facet: None, averaged: Vec::new() };
        let mut others: Vec<_> = view.keys().into_iter().filter(|key| *key != along).collect();
        // The timeout laws belong together, and are what a study with several of them is about.
        others.sort_by_key(|key| !matches!(key, Key::Protocol | Key::Distribution | Key::SigmaRatio | Key::Shape));
        for key in others {
            if View::groups(&view.rows, &roles.lines_and(key)).len() <= MOST_LINES {
                roles.lines.push(key);
            } else if roles.facet.is_none() && can_be_facet(view, key) {
                roles.facet = Some(key);
            } else {
                roles.averaged.push(key);
            }
        }
        roles
    }

    fn lines_and(&self, key: Key) -> Vec<Key> {
        [self.lines.as_slice(), &[key]].concat()
    }
}

fn can_be_facet(view: &View, key: Key) -> bool {
    View::groups(&view.rows, &[key]).len() <= MOST_PANELS
        && view.rows.iter().all(|row| !row.scenario.get(key).is_null())
}

/// The metric against one axis, in a chart for each panel in which it is ever above zero.
fn lines(view: &View, along: Key, metric: Metric) -> Vec<Figure> {
    let roles = AxisRoles::assign(view, along);
    let mut figures = Vec::new();
    for (panel, number) in View::groups(&view.rows, roles.facet.as_slice()).iter().zip(1..) {
        if panel.rows.iter().any(|row| row.mean(metric) > Some(0.0)) {
            figures.push(line_figure(view, &roles, metric, panel, number));
        }
    }
    figures
}

fn line_figure(view: &View, roles: &AxisRoles, metric: Metric, panel: &Group, panel_number: usize) -> Figure {
    let along = roles.along;
    let keys = roles.lines_and(along);
    let groups = View::groups(&panel.rows, &keys);
    let Means { cells, restriction } = comparable_means(view, &keys, &groups, metric);
    let chart = Chart {
        title: label(roles.facet.as_slice(), &panel.levels),
        x_label: axis_label(along),
        y_label: metric.label(),
        series: line_series(view, &roles.lines, &groups, &cells),
        ..Chart::default()
    };

    let mut name = format!("{metric}-by-{along}");
    let mut caption = format!("{} against {along}", metric.label());
    if roles.facet.is_some() {
        name += &format!("-{panel_number}");
        caption += &format!(", with {}", chart.title);
    }
    if !roles.averaged.is_empty() {
        let averaged: Vec<_> = roles.averaged.iter().map(|key| key.name()).collect();
        caption += &format!(", averaged over {}", averaged.join(", "));
        if !restriction.is_empty() && restriction != chart.title {
            caption += &format!(" (only with {restriction})");
        }
    }
    caption += &format!(". Bands are {} intervals of the mean.", percent(view.confidence, 4));
    caption += &caveats(&panel.rows, metric);
    Figure { name, caption, chart }
}

/// Each group is one point. Its levels are those of `line_keys`, which choose its line, and then its x.
fn line_series(view: &View, line_keys: &[Key], groups: &[Group], cells: &[Cell]) -> Vec<Series> {
    let x_index = line_keys.len();
    // A line's look comes from its place in the whole run, so that it is the same in every panel.
    let all_lines = View::groups(&view.rows, line_keys);
    let means: Vec<_> = groups.iter().zip(cells).collect();
    let mut series = Vec::new();
    for line in means.chunk_by(|(a, _), (b, _)| a.levels[..x_index] == b.levels[..x_index]) {
        let mut points: Vec<_> = line
            .iter()
            .step_by(line.len().div_ceil(MOST_POINTS_PER_LINE))
            .filter_map(|(group, cell)| point(group.levels[x_index].as_f64()?, cell))
            .collect();
        // The bounds on what was never seen would pile up and hide the lines. The tables have them.
        if points.iter().all(|point| point.y == 0.0) {
            for point in &mut points {
                point.interval = None;
            }
        }
        let (first, _) = line[0];
        let look = all_lines.iter().position(|other| other.levels == first.levels[..x_index]).unwrap_or(0);
        series.push(Series { label: label(line_keys, &first.levels), style: Style::Line, look, points });
    }
    series
}

fn axis_label(key: Key) -> String {
    let name = if key == Key::MeanMs { "mean_timeout_ms" } else { key.name() };
    let words = name.strip_suffix("_ms").map_or(name.to_owned(), |name| format!("{name} (ms)")).replace('_', " ");
    words[..1].to_uppercase() + &words[1..]
}

/// How one selection rule did. Lower is better on every count.
struct RuleScore<'a> {
    row: &'a ScenarioRow,
    timeout_ms: f64,
    dispersion: f64,
    ballots: f64,
}

impl<'a> RuleScore<'a> {
    fn of(row: &'a ScenarioRow) -> Option<Self> {
        Some(Self {
            row,
            timeout_ms: row.mean(Metric::TimeoutMs)?,
            dispersion: row.mean(Metric::Dispersion)?,
            ballots: row.mean(Metric::Ballots)?,
        })
    }

    fn position(&self) -> (f64, f64) {
        (self.timeout_ms, self.dispersion)
    }

    fn dominates(&self, other: &Self) -> bool {
        self.timeout_ms < other.timeout_ms && self.dispersion < other.dispersion
    }

    fn never_failed(&self) -> bool {
        FAILURES.iter().all(|(metric, _)| self.row.mean(*metric) <= Some(0.0))
    }

    /// The rule's name and pool, any other setting that is not the default, and its ballots if more than one.
    fn legend(&self, keys: &[Key]) -> String {
        let mut levels = Vec::new();
        for key in keys {
            let level = self.row.scenario.get(*key);
            let is_shown = matches!(key, Key::Selection | Key::Pool) || level != key.default_value();
            levels.push(if is_shown { level.clone() } else { Value::Null });
        }
        let mut legend = label(keys, &levels);
        if self.ballots > 1.0 {
            legend += &format!(" ({} ballots)", significant(self.ballots, 2));
        }
        legend
    }
}

/// The positions of the rules that no other dominates, from left to right.
fn pareto_front(scores: &[RuleScore]) -> Vec<(f64, f64)> {
    // A rule that stalls is measured only on the rounds that it finished, so it beats none.
    let sound: Vec<_> = scores.iter().filter(|score| score.never_failed()).collect();
    let mut front: Vec<_> = sound.iter().filter(|score| !sound.iter().any(|other| other.dominates(score))).collect();
    front.sort_by(|a, b| a.timeout_ms.total_cmp(&b.timeout_ms));
    front.iter().map(|score| score.position()).collect()
}

/// Fairness against responsiveness, with the ballots that each rule takes.
fn frontier(view: &View) -> Option<Figure> {
    let keys = view.keys();
    let rules_only = keys.contains(&Key::Selection)
        && keys.iter().all(|key| {
            matches!(key, Key::Selection | Key::Pool | Key::Cooldown | Key::Smoothing | Key::Quorum | Key::Retry)
        });
    let scores: Vec<_> = view.rows.iter().filter_map(|row| RuleScore::of(row)).collect();
    if !rules_only || view.has_protocol() || !(2..=MOST_LINES).contains(&scores.len()) {
        return None;
    }
    let mut chart = Chart {
        x_label: Metric::TimeoutMs.label(),
        y_label: Metric::Dispersion.label(),
        linear: true,
        ..Chart::default()
    };
    chart.series.push(Series::through("", Style::Dashes, BLACK, pareto_front(&scores)));
    for (look, score) in scores.iter().enumerate() {
        chart.series.push(Series::through(score.legend(&keys), Style::Marks, look, [score.position()]));
    }
    let caption = "Fairness against responsiveness: lower is better on both, and the dashes join the rules that never stalled and that no other such rule beats on both. The legend gives ballots per round where they are more than one.";
    Some(Figure { name: "frontier".into(), caption: caption.into(), chart })
}

/// What the histogram shows.
struct HistogramSubject<'a> {
    row: &'a ScenarioRow,
    metric: Metric,
    law: Option<Lattice>,
}

/// Prefers a scenario whose MSE has an exact law. Otherwise it takes the first whose trials vary in a main metric.
fn histogram_subject<'a>(view: &View<'a>) -> Option<HistogramSubject<'a>> {
    let rows_varying_in = |metric: Metric| {
        let varies = move |row: &ScenarioRow| row.metric(metric).estimate.is_some_and(|it| it.q025 < it.q975);
        view.rows.iter().copied().filter(move |row| varies(row))
    };
    for row in rows_varying_in(Metric::Mse).take(MOST_LAWS_TRIED) {
        let law = exact::law_of(Metric::Mse, &row.scenario, &Network::of(&row.scenario));
        if law.is_some() {
            return Some(HistogramSubject { row, metric: Metric::Mse, law });
        }
    }
    for metric in [Metric::CommitMs, view.fairness(), Metric::TimeoutMs] {
        if let Some(row) = rows_varying_in(metric).next() {
            return Some(HistogramSubject { row, metric, law: None });
        }
    }
    None
}

/// A histogram's bins, which are all of one width.
struct Bins {
    start: f64,
    end: f64,
    width: f64,
}

struct Bar {
    left: f64,
    share: f64,
}

impl Bins {
    /// `value_step` is the spacing of the values that the metric can take, or zero if it is continuous.
    ///
    /// The bins cover the middle 95% of trials and as much again on each side, so that outliers do not squeeze the
    /// rest. Their number follows Rice's rule: twice the cube root of the trials.
    fn new(estimate: &Estimate, value_step: f64) -> Self {
        let spread = estimate.q975 - estimate.q025;
        let mut start = estimate.min.max(estimate.q025 - spread);
        let end = estimate.max.min(estimate.q975 + spread);
        let count = (2.0 * (estimate.trials as f64).cbrt()).clamp(FEWEST_BINS, MOST_BINS);
        let mut width = (end - start) / count;
        // Each bar takes the same number of the values that the metric can have, or it would look like a comb.
        let step = value_step.max(Histogram::step_at(end));
        if step < end - start {
            width = (width / step).ceil() * step;
            start = estimate.min + ((start - estimate.min) / step).floor() * step - step / 2.0;
        }
        Self { start, end, width }
    }

    /// Adds up the shares of the values in each bin.
    fn bars(&self, shares_by_value: impl IntoIterator<Item = (f64, f64)>) -> Vec<Bar> {
        let bin_of = |value: f64| ((value - self.start) / self.width) as usize;
        let mut bars: Vec<_> =
            (0..=bin_of(self.end)).map(|bin| Bar { left: self.start + self.width * bin as f64, share: 0.0 }).collect();
        for (value, share) in shares_by_value {
            if value >= self.start
                && let Some(bar) = bars.get_mut(bin_of(value))
            {
                bar.share += share;
            }
        }
        bars
    }
}

/// Single trials of one scenario, against their exact law if a scenario has one.
fn histogram(results: &Results, view: &View) -> Result<Option<Figure>, Error> {
    let Some(HistogramSubject { row, metric, law }) = histogram_subject(view) else { return Ok(None) };
    let Some(estimate) = row.metric(metric).estimate else { return Ok(None) };
    let value_step = match &law {
        Some(law) => law.step(),
        None if metric == Metric::Mse => 2.0 / row.scenario.live_nodes() as f64,
        None => 0.0,
    };
    let bins = Bins::new(&estimate, value_step);
    let mut shares_by_value = Vec::new();
    results.each_bucket(&[row], metric, |_, Bucket { value, count }| {
        shares_by_value.push((value, count as f64 / estimate.trials as f64));
        ControlFlow::Continue(())
    })?;
    let bars = bins.bars(shares_by_value);

    let outline = bars.iter().flat_map(|bar| [(bar.left, bar.share), (bar.left + bins.width, bar.share)]);
    let mut series = vec![Series::through("simulated", Style::Area, BLUE, outline)];
    if let Some(law) = law {
        let centres = bins.bars(law.points()).into_iter().map(|bar| (bar.left + bins.width / 2.0, bar.share));
        series.push(Series::through("exact law", Style::Marks, BLACK, centres));
    }
    let tallest = bars.iter().map(|bar| bar.share).fold(0.0, f64::max);
    let range_line = [estimate.q025, estimate.q975].map(|x| (x, 1.1 * tallest));
    series.push(Series::through("95% of single trials", Style::Curve, GREEN, range_line));
    let mean_line = [0.0, 1.15 * tallest].map(|y| (estimate.mean, y));
    series.push(Series::through("mean", Style::Dashes, RED, mean_line));
    let chart = Chart {
        x_label: format!("{} of a single trial", metric.label()),
        y_label: "Share of trials".into(),
        series,
        linear: true,
        ..Chart::default()
    };

    let low = significant(estimate.q025, 3);
    let high = significant(estimate.q975, 3);
    let mean = Cell::of_measure(&row.metric(metric)).words();
    let caption =
        format!("Single trials of {}. 95% of them lie between {low} and {high}. Their mean is {mean}.", view.name(row));
    Ok(Some(Figure { name: format!("{metric}-histogram"), caption, chart }))
}

/// Each node's share of the wins in one scenario, beside its fair share.
fn shares(results: &Results, view: &View, row: &ScenarioRow) -> Result<Figure, Error> {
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
    for (index, node) in nodes.iter().enumerate().step_by(nodes.len().div_ceil(MOST_NODES)) {
        let x = index as f64;
        fair.push((x, node.fair_share));
        if let Some(wins) = node.exact {
            let share = wins / total_exact_wins;
            exact.push((x, share));
            exact_is_unfair |= (share - node.fair_share).abs() > 1e-9;
        }
        if let Some(share) = node.share {
            let interval = node.interval.map(|(low, high)| (low / total_wins, high / total_wins));
            simulated.push(Point { x, y: share, interval });
        }
    }

    let mut series = vec![Series::through("fair share", Style::Dashes, BLACK, fair)];
    if exact_is_unfair {
        series.push(Series::through("exact", Style::Curve, RED, exact));
    }
    let style = if nodes.len() > MOST_NODES_AS_MARKS { Style::Line } else { Style::Marks };
    series.push(Series { label: "simulated".into(), style, look: BLUE, points: simulated });
    let chart = Chart {
        x_label: "Node".into(),
        y_label: "Share of the rounds that had a leader".into(),
        series,
        linear: true,
        ..Chart::default()
    };
    let mut caption = String::from("Each node's share");
    if view.rows.len() > 1 {
        caption += &format!(" in the scenario with the highest dispersion, {}", view.name(row));
    }
    caption += &format!(", with {} intervals.", percent(view.confidence, 4));
    Ok(Figure { name: "node-shares".into(), caption, chart })
}
