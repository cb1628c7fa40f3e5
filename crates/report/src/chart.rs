//! A chart as data, and its SVG.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use std::sync::Arc;

use kuva::plot::legend::LegendPosition;
use kuva::plot::scatter::MarkerShape;
use kuva::plot::{BandPlot, LinePlot, ScatterPlot};
use kuva::render::layout::{Layout, TickFormat};
use kuva::render::plots::Plot;

use crate::digits::significant;

/// Okabe and Ito's colours, which stay apart under colour blindness, without their yellow, which is faint on white.
const COLOURS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#000000", "#56b4e9"];
const MARKERS: [MarkerShape; 6] = [
    MarkerShape::Circle,
    MarkerShape::Square,
    MarkerShape::Triangle,
    MarkerShape::Diamond,
    MarkerShape::TriangleDown,
    MarkerShape::Star,
];

/// An axis may be logarithmic once its largest value is this many times its smallest.
const LOG_RATIO: f64 = 20.0;
/// Smaller values count as zero, which a logarithmic axis cannot show.
const LOG_FLOOR: f64 = 1e-9;
/// A line through more points is drawn without marks.
const MOST_MARKS_ON_LINE: usize = 40;
const HEIGHT: f64 = 400.0;
/// A chart of categories is as high as its frame and its rows.
const FRAME_HEIGHT: f64 = 110.0;
const ROW_HEIGHT: f64 = 24.0;

#[derive(Debug, Clone, Copy)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    /// Along y or, in a chart of categories, along x.
    pub interval: Option<(f64, f64)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// A line through marks, in a band.
    Line,
    /// Marks with error bars.
    Marks,
    Curve,
    Dashes,
    Area,
}

#[derive(Debug, Clone)]
pub struct Series {
    /// Empty for no entry in the legend.
    pub label: String,
    pub style: Style,
    /// Chooses the colour and the marker, so that a level looks the same in every chart.
    pub look: usize,
    pub points: Vec<Point>,
}

impl Series {
    pub fn through(
        label: impl ToString,
        style: Style,
        look: usize,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        Self {
            label: label.to_string(),
            style,
            look,
            points: points.into_iter().map(|(x, y)| Point { x, y, interval: None }).collect(),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Chart {
    /// Which of several panels this is, or empty.
    pub title: String,
    pub x_label: String,
    pub y_label: String,
    /// The rows of a chart of categories, from the bottom, at y = 1, 2 and so on.
    pub categories: Vec<String>,
    pub series: Vec<Series>,
    /// Keeps both axes linear. Otherwise one that spans a wide range of positive values is logarithmic.
    pub linear: bool,
}

/// The ends of an axis, and whether it is logarithmic.
#[derive(Clone, Copy)]
struct Scale {
    min: f64,
    max: f64,
    is_log: bool,
}

impl Scale {
    /// A scale that holds the values with a margin. A linear one holds their intervals too, but a logarithmic one
    /// does not try to, since they may reach zero.
    fn fit(values: &[f64], interval_ends: &[f64], may_be_log: bool) -> Self {
        let (least, most) = min_max(values);
        if may_be_log && least > LOG_FLOOR && most >= LOG_RATIO * least {
            let margin = (most / least).powf(0.05);
            return Self { min: least / margin, max: most * margin, is_log: true };
        }
        let (low, high) = min_max(&[interval_ends, &[least, most]].concat());
        let has_spread = high - low > 1e-9 * high.abs();
        let margin = if has_spread {
            0.06 * (high - low)
        } else if high == 0.0 {
            1.0
        } else {
            0.05 * high.abs()
        };
        Self { min: low - margin, max: high + margin, is_log: false }
    }
}

fn min_max(values: &[f64]) -> (f64, f64) {
    let min = values.iter().copied().fold(f64::INFINITY, f64::min);
    let max = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    (min, max)
}

impl Chart {
    pub fn is_empty(&self) -> bool {
        self.series.iter().all(|series| series.points.is_empty())
    }

    pub fn svg(&self) -> String {
        let x = self.x_scale();
        let y = self.y_scale();
        let interval_scale = if self.is_sideways() { x } else { y };
        let plots: Vec<_> = self
            .series
            .iter()
            .filter(|series| !series.points.is_empty())
            .flat_map(|series| series.plots(self.is_sideways(), interval_scale))
            .collect();
        let layout = self.layout(&plots, x, y);
        with_view_box(&with_stable_ids(&kuva::render_to_svg(plots, layout)))
    }

    /// Whether values and their intervals run along x, as they do in a chart of categories.
    fn is_sideways(&self) -> bool {
        !self.categories.is_empty()
    }

    fn points(&self) -> impl Iterator<Item = &Point> {
        self.series.iter().flat_map(|series| &series.points)
    }

    fn interval_ends(&self) -> Vec<f64> {
        self.points().filter_map(|point| point.interval).flat_map(|(low, high)| [low, high]).collect()
    }

    fn x_scale(&self) -> Scale {
        let values: Vec<_> = self.points().map(|point| point.x).collect();
        let interval_ends = if self.is_sideways() { self.interval_ends() } else { Vec::new() };
        Scale::fit(&values, &interval_ends, !self.linear)
    }

    fn y_scale(&self) -> Scale {
        if self.is_sideways() {
            return Scale { min: 0.5, max: self.categories.len() as f64 + 0.5, is_log: false };
        }
        let values: Vec<_> = self.points().map(|point| point.y).collect();
        Scale::fit(&values, &self.interval_ends(), !self.linear)
    }

    fn layout(&self, plots: &[Plot], x: Scale, y: Scale) -> Layout {
        let x_is_count = !self.is_sideways() && self.points().all(|point| point.x.fract() == 0.0);
        let mut layout = Layout::auto_from_plots(plots)
            .with_x_label(&self.x_label)
            .with_font_family("Helvetica, Arial, sans-serif")
            .with_legend_position(LegendPosition::OutsideRightTop)
            .with_legend_box(false)
            .with_x_axis_min(x.min)
            .with_x_axis_max(x.max)
            .with_y_axis_min(y.min)
            .with_y_axis_max(y.max)
            .with_x_tick_format(tick_format(x_is_count))
            .with_y_tick_format(tick_format(false))
            .with_ticks(5);
        if self.is_sideways() {
            let height = FRAME_HEIGHT + ROW_HEIGHT * self.categories.len() as f64;
            layout = layout.with_y_categories(self.categories.clone()).with_height(height);
        } else {
            layout = layout.with_y_label(&self.y_label).with_height(HEIGHT);
        }
        if !self.title.is_empty() {
            layout = layout.with_title(&self.title).with_title_size(14);
        }
        layout.log_x = x.is_log;
        layout.log_y = y.is_log;
        layout
    }
}

/// An axis of counts has no labels between them.
fn tick_format(is_count: bool) -> TickFormat {
    TickFormat::Custom(Arc::new(move |value| {
        let is_fraction = (value - value.round()).abs() > 1e-6;
        if is_count && is_fraction { String::new() } else { significant(value, 7) }
    }))
}

/// kuva numbers its clip paths from one counter for all threads. An id from the figure's own text is the same in every run,
/// and still differs from those of the other figures on a page.
fn with_stable_ids(svg: &str) -> String {
    let mut pieces = svg.split("kuva-clip-");
    let mut texts = Vec::from_iter(pieces.next());
    texts.extend(pieces.map(|piece| piece.trim_start_matches(|c: char| c.is_ascii_digit())));
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&texts);
    texts.join(&format!("clip-{hash:016x}"))
}

/// A view box lets the figure scale with its page.
fn with_view_box(svg: &str) -> String {
    let value_after = |start: &str| svg.split(start).nth(1).and_then(|rest| rest.split('"').next()).unwrap_or_default();
    let width = value_after(" width=\"");
    let height = value_after(" height=\"");
    svg.replacen("<svg ", &format!("<svg viewBox=\"0 0 {width} {height}\" "), 1)
}

/// A point's value and the part of its interval that the chart shows.
struct Extent {
    low: f64,
    value: f64,
    high: f64,
}

impl Extent {
    fn of(point: &Point, sideways: bool, scale: Scale) -> Self {
        let value = if sideways { point.x } else { point.y };
        match point.interval {
            Some((low, high)) => Self { low: low.max(scale.min), value, high: high.min(scale.max) },
            None => Self { low: value, value, high: value },
        }
    }
}

impl Series {
    /// The layers that draw the series, from the back.
    fn plots(&self, sideways: bool, interval_scale: Scale) -> Vec<Plot> {
        let extents: Vec<_> = self.points.iter().map(|point| Extent::of(point, sideways, interval_scale)).collect();
        let xs = self.points.iter().map(|point| point.x);
        match self.style {
            Style::Marks if self.points.iter().all(|point| point.interval.is_none()) => {
                vec![Plot::Scatter(self.marks())]
            }
            Style::Marks => {
                let error_bars: Vec<_> =
                    extents.iter().map(|extent| (extent.value - extent.low, extent.high - extent.value)).collect();
                let marks = if sideways {
                    self.marks().with_x_err_asymmetric(error_bars)
                } else {
                    self.marks().with_y_err_asymmetric(error_bars)
                };
                vec![Plot::Scatter(marks)]
            }
            Style::Line => {
                let lows = extents.iter().map(|extent| extent.low);
                let highs = extents.iter().map(|extent| extent.high);
                let band = BandPlot::new(xs, lows, highs).with_color(self.colour()).with_opacity(0.15);
                let mut plots = vec![Plot::Band(band), Plot::Line(self.line())];
                if self.has_marks() {
                    plots.push(Plot::Scatter(self.marks()));
                }
                plots
            }
            Style::Area => {
                let zeros = self.points.iter().map(|_| 0.0);
                let ys = self.points.iter().map(|point| point.y);
                let area = BandPlot::new(xs, zeros, ys).with_color(self.colour()).with_opacity(0.25);
                vec![Plot::Band(area), Plot::Line(self.line())]
            }
            Style::Curve | Style::Dashes => vec![Plot::Line(self.line())],
        }
    }

    fn line(&self) -> LinePlot {
        let mut line = LinePlot::new().with_data(self.coordinates()).with_color(self.colour()).with_stroke_width(1.6);
        // The legend shows a series once, by its marks if it has any.
        if !self.label.is_empty() && !self.has_marks() {
            line = line.with_legend(&self.label);
        }
        // Dashes also tell apart the lines whose colours repeat.
        if self.style == Style::Dashes || self.look >= COLOURS.len() {
            line = line.with_dashed();
        }
        line
    }

    fn marks(&self) -> ScatterPlot {
        let marks = ScatterPlot::new()
            .with_data(self.coordinates())
            .with_color(self.colour())
            .with_size(3.5)
            .with_marker(MARKERS[self.look % MARKERS.len()]);
        if self.label.is_empty() { marks } else { marks.with_legend(&self.label) }
    }

    fn has_marks(&self) -> bool {
        self.style == Style::Marks || (self.style == Style::Line && self.points.len() <= MOST_MARKS_ON_LINE)
    }

    fn colour(&self) -> &'static str {
        COLOURS[self.look % COLOURS.len()]
    }

    fn coordinates(&self) -> impl Iterator<Item = (f64, f64)> {
        self.points.iter().map(|point| (point.x, point.y))
    }
}
