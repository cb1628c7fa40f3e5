//! The ends of axes.

use super::{Figure, Panel, Point};

/// An axis may be logarithmic once its largest value is this many times its smallest.
const LOG_RATIO: f64 = 20.0;
/// Smaller values count as zero, which a logarithmic axis cannot show.
const LOG_FLOOR: f64 = 1e-9;
/// An axis that is free to be logarithmic spans at least this share of its values, so that noise does not look like a trend.
const LEAST_SPAN: f64 = 0.05;
/// Panels share a scale unless the values of one would then fill less than this share of it.
const LEAST_FILLED: f64 = 0.12;

#[derive(Debug, Clone, Copy)]
pub struct Scale {
    pub min: f64,
    pub max: f64,
    pub is_log: bool,
}

impl Scale {
    /// A scale that holds the values with a margin. A linear one holds most of their intervals too, but a logarithmic one
    /// does not try to, since they may reach zero.
    pub fn fit(values: impl Iterator<Item = (f64, Option<(f64, f64)>)> + Clone, may_be_log: bool) -> Self {
        let (least, most) = ends(values.clone().map(|(value, _)| value));
        if may_be_log && least > LOG_FLOOR && most >= LOG_RATIO * least {
            let margin = (most / least).powf(0.05);
            return Self { min: least / margin, max: most * margin, is_log: true };
        }
        let interval_ends = values.filter_map(|(_, interval)| interval).flat_map(|(low, high)| [low, high]);
        let (mut low, mut high) = ends(interval_ends.chain([least, most]));
        // A few very wide intervals must not flatten the values, so they may run off the edge.
        let reach = (most - least).max(0.5 * most);
        if reach > 0.0 {
            low = low.max(least - reach);
            high = high.min(most + reach);
        }
        let margin = if high - low > 1e-9 * high.abs() {
            let padding = if may_be_log { (LEAST_SPAN * high - (high - low)) / 2.0 } else { 0.0 };
            padding.max(0.06 * (high - low))
        } else if high == 0.0 {
            1.0
        } else {
            0.05 * high.abs()
        };
        // Nothing that is drawn lies below zero, so the axis shows no more of that than its margin.
        let floor = if low >= 0.0 { -0.06 * (high + margin) } else { f64::NEG_INFINITY };
        Self { min: (low - margin).max(floor), max: high + margin, is_log: false }
    }

    /// How far along the axis a value is, from 0 to 1.
    pub fn share(self, value: f64) -> f64 {
        if self.is_log {
            (value / self.min).ln() / (self.max / self.min).ln()
        } else {
            (value - self.min) / (self.max - self.min)
        }
    }

    pub fn label(self, words: &str) -> String {
        if self.is_log { format!("{words}, on a log scale") } else { words.to_owned() }
    }
}

fn ends(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(min, max), value| (min.min(value), max.max(value)))
}

#[derive(Clone, Copy)]
pub struct Scales {
    pub x: Scale,
    pub y: Scale,
}

impl Scales {
    pub fn of_panels(figure: &Figure) -> Vec<Self> {
        let shared = Self::are_shared(figure).then(|| of_values(&figure.panels, figure));
        let x_of = |panels: &[Panel]| {
            Scale::fit(panels.iter().flat_map(Panel::points).map(|point| (point.x, None)), !figure.is_linear)
        };
        let shared_x = x_of(&figure.panels);
        let scales = |panel: &Panel| {
            let values = shared.unwrap_or_else(|| of_values(std::slice::from_ref(panel), figure));
            if panel.rows.is_empty() {
                Self {
                    x: if figure.has_own_x_scales { x_of(std::slice::from_ref(panel)) } else { shared_x },
                    y: values,
                }
            } else {
                Self { x: values, y: Scale { min: -0.5, max: panel.rows.len() as f64 - 0.5, is_log: false } }
            }
        };
        figure.panels.iter().map(scales).collect()
    }

    /// Whether one scale for the values suits every panel. One whose values hardly vary has nothing to lose by it.
    pub fn are_shared(figure: &Figure) -> bool {
        let joint = of_values(&figure.panels, figure);
        figure.panels.iter().all(|panel| {
            let (least, most) = ends(panel.points().map(|point| value_of(point, panel)));
            most - least <= 0.05 * most.abs() || joint.share(most) - joint.share(least) >= LEAST_FILLED
        })
    }
}

fn value_of(point: &Point, panel: &Panel) -> f64 {
    if panel.rows.is_empty() { point.y } else { point.x }
}

fn of_values(panels: &[Panel], figure: &Figure) -> Scale {
    let values = panels.iter().flat_map(|panel| panel.points().map(|point| (value_of(point, panel), point.interval)));
    Scale::fit(values, !figure.is_linear)
}
