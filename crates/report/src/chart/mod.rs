//! A figure as data. It is made of panels, each small enough for a phone and complete with its own legend.

mod file;
mod ink;
mod panel;
mod scale;
mod tidy;

pub use self::ink::{COLOURS, GREY};
use self::scale::Scales;
pub use self::tidy::{MOST_LINES, merge_overlapping, readable_panels};
use crate::table::{Cell, Table};

#[derive(Debug, Clone, Copy)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    /// Along y or, in a panel with rows, along x.
    pub interval: Option<(f64, f64)>,
    /// Whether it covers only the rounds that did not stall. It is then drawn hollow.
    pub stalls: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// A line through marks, in a band.
    Line,
    /// Marks with error bars.
    Marks,
    /// A mark that the legend names by a number.
    Numbered,
    Curve,
    Area,
    /// A stroke for each pair of points.
    Strokes,
}

#[derive(Debug, Clone)]
pub struct Series {
    /// Empty for no entry in the legend.
    pub label: String,
    pub style: Style,
    /// Chooses the colour and the dashes, so that a level looks the same in every figure.
    pub look: usize,
    pub points: Vec<Point>,
    /// Others that lie under it, and so are only named.
    pub covered: Vec<Series>,
}

impl Series {
    pub fn new(label: impl ToString, style: Style, look: usize, points: Vec<Point>) -> Self {
        Self { label: label.to_string(), style, look, points, covered: Vec::new() }
    }

    fn with_covered(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::once(self).chain(&self.covered)
    }

    fn legend(&self) -> String {
        let labels = self.with_covered().map(|series| series.label.as_str()).collect::<Vec<_>>().join("; ");
        match self.style {
            _ if self.covered.is_empty() => labels,
            Style::Numbered => labels + " (close together)",
            _ => labels + " (they overlap)",
        }
    }

    pub fn through(
        label: impl ToString,
        style: Style,
        look: usize,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        let points = points.into_iter().map(|(x, y)| Point { x, y, interval: None, stalls: false }).collect();
        Self::new(label, style, look, points)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Panel {
    /// Which of several it is, or empty.
    pub title: String,
    /// If there are any, y is a place among them, from 0 at the top.
    pub rows: Vec<String>,
    pub series: Vec<Series>,
}

impl Panel {
    pub fn of(series: Vec<Series>) -> Self {
        Self { series, ..Self::default() }
    }

    fn points(&self) -> impl Iterator<Item = &Point> + Clone {
        self.series.iter().flat_map(Series::with_covered).flat_map(|series| &series.points)
    }
}

/// A figure, which can be saved as SVG, PDF or PNG.
#[derive(Debug, Clone, Default)]
pub struct Figure {
    /// Of its files in a report, without their endings.
    pub(crate) name: String,
    pub(crate) title: String,
    /// What all its scenarios have in common.
    pub(crate) setting: String,
    pub(crate) caption: String,
    pub(crate) x_label: String,
    pub(crate) y_label: String,
    /// Otherwise an axis that spans a wide range of positive values is logarithmic.
    pub(crate) is_linear: bool,
    pub(crate) has_own_x_scales: bool,
    pub(crate) panels: Vec<Panel>,
    /// The options of `hustings plot` that draw it, if any do.
    pub(crate) options: String,
}

impl Figure {
    pub(crate) fn is_empty(&self) -> bool {
        self.panels.iter().all(|panel| panel.points().next().is_none())
    }

    /// What it shows, in a line.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// How to read it.
    pub fn caption(&self) -> String {
        let own_scales =
            if self.panels.len() == 1 || Scales::are_shared(self) { "" } else { " Each panel has its own scale." };
        let mut points = self.panels.iter().flat_map(Panel::points);
        let hollow = " A hollow mark is of a scenario that stalls. It covers only the rounds that succeeded, which may flatter it.";
        format!("{}{own_scales}{}", self.caption, if points.any(|point| point.stalls) { hollow } else { "" })
    }

    /// A row for each point, with those of lines that others cover.
    pub fn data(&self) -> Table {
        let mut table = Table::new(&self.title, ["panel", "series", "row", "x", "y", "ci_low", "ci_high", "stalls"]);
        let words = |text: &String| if text.is_empty() { Cell::Empty } else { Cell::text(text) };
        let number = |value: Option<f64>| Cell::digits(value, 7);
        for panel in &self.panels {
            for series in panel.series.iter().flat_map(Series::with_covered) {
                for point in &series.points {
                    let row = panel.rows.get(point.y.round() as usize);
                    let (low, high) = point.interval.unzip();
                    table.rows.push(vec![
                        words(&panel.title),
                        words(&series.label),
                        row.map_or(Cell::Empty, words),
                        number(Some(point.x)),
                        number(row.is_none().then_some(point.y)),
                        number(low),
                        number(high),
                        if point.stalls { Cell::text("yes") } else { Cell::Empty },
                    ]);
                }
            }
        }
        table.without_empty_columns()
    }

    /// Those of its panels that have points, each with its scales.
    fn drawn(&self) -> impl Iterator<Item = (&Panel, Scales)> {
        let all = self.panels.iter().zip(Scales::of_panels(self));
        all.filter(|(panel, _)| panel.points().next().is_some())
    }
}
