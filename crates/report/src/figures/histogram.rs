//! How single trials of one scenario are distributed.

use std::ops::ControlFlow;

use hustings_model::{Metric, Network};
use hustings_stats::exact::{self, Lattice};
use hustings_stats::{Bucket, Estimate, Histogram};
use hustings_store::{Error, Results, ScenarioRow};

use crate::chart::{Figure, GREY, Panel, Series, Style};
use crate::digits::significant;
use crate::table::Cell;
use crate::view::View;

const FEWEST_BINS: f64 = 8.0;
const MOST_BINS: f64 = 50.0;
/// The most scenarios that are searched for one with an exact law, which takes time to compute.
const MOST_LAWS_TRIED: usize = 20;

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
pub fn histogram(results: &Results, view: &View) -> Result<Option<Figure>, Error> {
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
    let mut series = vec![Series::through("simulated", Style::Area, 0, outline)];
    if let Some(law) = law {
        let centres = bins.bars(law.points()).into_iter().map(|bar| (bar.left + bins.width / 2.0, bar.share));
        series.push(Series::through("exact, by theory", Style::Marks, GREY, centres));
    }
    let tallest = bars.iter().map(|bar| bar.share).fold(0.0, f64::max);
    let range_line = [estimate.q025, estimate.q975].map(|x| (x, 1.1 * tallest));
    series.push(Series::through("95% of single trials", Style::Strokes, 2, range_line));
    let mean_line = [0.0, 1.15 * tallest].map(|y| (estimate.mean, y));
    series.push(Series::through("mean", Style::Curve, 1, mean_line));

    let low = significant(estimate.q025, 3);
    let high = significant(estimate.q975, 3);
    let mean = Cell::of_measure(&row.metric(metric)).words();
    let mut caption = format!("95% of the trials lie between {low} and {high}. Their mean is {mean}.");
    if view.rows.len() > 1 {
        caption += &format!(" The scenario is {}.", view.label(row));
    }
    Ok(Some(Figure {
        name: format!("{metric}-histogram"),
        title: format!("{} of single trials", metric.label()),
        caption,
        x_label: metric.label(),
        y_label: "Share of trials".into(),
        is_linear: true,
        panels: vec![Panel::of(series)],
        ..Figure::default()
    }))
}
