//! The paper's Figures 3 and 4, from the model's own laws.

use hustings_model::{Distribution, Law};

use super::published::DISTRIBUTIONS;
use crate::chart::{Figure, Panel, Series, Style};

// The setting of the paper's Figures 3 and 4.
const FIGURE_MEAN_MS: f64 = 50.0;
const FIGURE_SIGMA_RATIO: f64 = 0.25;
const FIGURE_SHAPE: f64 = 0.5;

pub fn figures() -> Vec<Figure> {
    vec![weibull_shapes(), four_laws()]
}

fn weibull_shapes() -> Figure {
    let mut series = Vec::new();
    for (look, shape) in [0.3, 0.5, 0.7, 0.9].into_iter().enumerate() {
        let law = Law::new(Distribution::Weibull, FIGURE_MEAN_MS, 0.0, shape);
        // From 0.01 to 150 ms, evenly spaced on a logarithmic axis.
        let times = (0..=100).map(|step| 0.01 * 15_000f64.powf(f64::from(step) / 100.0));
        series.push(Series::through(
            format!("shape {shape}"),
            Style::Curve,
            look,
            times.map(|ms| (ms, law.density(ms))),
        ));
    }
    densities(3, "Weibull timeouts of several shapes", "Each has a mean of 50 ms.", series)
}

fn four_laws() -> Figure {
    let mut series = Vec::new();
    let distributions = [Distribution::Uniform, Distribution::Normal, Distribution::Lognormal, Distribution::Weibull];
    for (look, distribution) in distributions.into_iter().enumerate() {
        let law = Law::new(distribution, FIGURE_MEAN_MS, FIGURE_SIGMA_RATIO, FIGURE_SHAPE);
        // From 2 to 120 ms.
        let times = (8..=480).map(|quarters| f64::from(quarters) / 4.0);
        series.push(Series::through(DISTRIBUTIONS[look], Style::Curve, look, times.map(|ms| (ms, law.density(ms)))));
    }
    let caption = "Each has a mean of 50 ms, and the first three a standard deviation of 12.5 ms. The Weibull has the shape 0.5, \
                   and rises without bound below 2 ms.";
    Figure { is_linear: true, ..densities(4, "its four distributions of timeouts", caption, series) }
}

fn densities(number: usize, subject: &str, caption: &str, series: Vec<Series>) -> Figure {
    Figure {
        name: format!("paper-figure-{number}"),
        title: format!("The paper's Figure {number}: {subject}"),
        caption: caption.into(),
        x_label: "Timeout (ms)".into(),
        y_label: "Probability density (per ms)".into(),
        panels: vec![Panel::of(series)],
        ..Figure::default()
    }
}
