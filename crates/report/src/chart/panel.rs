//! Draws one panel: its title, its plot and its legend.

use std::sync::Arc;

use kuva::plot::line::LineStyle;
use kuva::plot::{BandPlot, LinePlot};
use kuva::render::layout::{ComputedLayout, Layout, TickFormat};
use kuva::render::plots::Plot;
use kuva::render::render::{Scene, TextAnchor, render_multiple};
use kuva::{AxisLabelOverlap, Theme};
use unicode_width::UnicodeWidthStr;

use super::ink::{Canvas, FONT_SIZE, GRID, INK, LINE_HEIGHT, Spot, colour, dashes, literal, wrapped};
use super::scale::{Scale, Scales};
use super::{Figure, Panel, Point, Series, Style};
use crate::digits::significant;

/// At this width, text is still 11 px high on a phone.
pub const WIDTH: f64 = 400.0;
const TICKS_HEIGHT: f64 = 26.0;
/// A row's label stands beside it if all are as short as this, and else above it.
const SHORT_LABEL: usize = 12;
/// A line through more points is drawn without marks.
const MOST_MARKS_ON_LINE: usize = 25;
const KEY_WIDTH: f64 = 34.0;

pub fn draw(figure: &Figure, panel: &Panel, scales: Scales, width: f64) -> Scene {
    let mut canvas = Canvas::new(width);
    canvas.paragraph(4.0, &panel.title, TextAnchor::Start, true);
    canvas.paragraph(4.0, &scales.y.label(&figure.y_label), TextAnchor::Start, false);
    canvas.paste((0.0, canvas.scene.height), plot(panel, scales, width));
    canvas.paragraph(30.0, &scales.x.label(&figure.x_label), TextAnchor::Middle, false);
    canvas.scene.height += 6.0;
    for (series, number) in panel.series.iter().zip(1..).filter(|(series, _)| !series.label.is_empty()) {
        legend_entry(&mut canvas, series, number);
    }
    canvas.scene.height += 6.0;
    canvas.scene
}

fn legend_entry(canvas: &mut Canvas, series: &Series, number: usize) {
    let middle = canvas.scene.height + LINE_HEIGHT / 2.0;
    let [left, right] = [(6.0, middle), (KEY_WIDTH, middle)];
    match series.style {
        Style::Numbered => canvas.text((KEY_WIDTH, middle + 4.5), &number.to_string(), TextAnchor::End, true),
        Style::Marks => canvas.dot((KEY_WIDTH - 6.0, middle), series.look, false),
        Style::Strokes | Style::Area => canvas.stroke(left, right, series.look, 2.0, None),
        Style::Line | Style::Curve => canvas.stroke(left, right, series.look, 2.0, dashes(series.look)),
    }
    canvas.paragraph(KEY_WIDTH + 6.0, &series.legend(), TextAnchor::Start, false);
}

/// kuva draws the axes, the lines and the bands. Marks go on top, where kuva's layout puts their points.
fn plot(panel: &Panel, scales: Scales, width: f64) -> Scene {
    let labels_above = panel.rows.iter().any(|row| row.width() > SHORT_LABEL);
    let layout = layout(panel, scales, width, labels_above);
    let frame = Frame { layout: ComputedLayout::from_layout(&layout), scales, has_rows: !panel.rows.is_empty() };
    // Without any layer, kuva draws no axes.
    let blank = Plot::Line(LinePlot::new());
    let layers = panel.series.iter().flat_map(|series| layers(series, scales.y)).chain([blank]).collect();
    let mut canvas = Canvas::new(width);
    canvas.paste((0.0, 0.0), render_multiple(layers, layout));
    if labels_above {
        for (place, label) in panel.rows.iter().enumerate() {
            let (left, top) = frame.spot(scales.x.min, place as f64 - 0.5);
            canvas.rule((left, top), width - 22.0);
            for (line, words) in wrapped(label, width - left - 10.0).iter().take(2).enumerate() {
                canvas.text((left + 5.0, top + 14.0 + 15.0 * line as f64), words, TextAnchor::Start, false);
            }
        }
    }
    let below_label = if labels_above { 0.5 * label_height(panel, width) } else { 0.0 };
    for (series, number) in panel.series.iter().zip(1..) {
        let mut marks = Canvas::new(width);
        frame.mark(&mut marks, series, number);
        canvas.paste((0.0, below_label), marks.scene);
    }
    canvas.scene
}

fn label_height(panel: &Panel, width: f64) -> f64 {
    let lines = panel.rows.iter().map(|label| wrapped(label, width - 30.0).len()).max().unwrap_or(0);
    15.0 * lines.min(2) as f64
}

fn layout(panel: &Panel, scales: Scales, width: f64, labels_above: bool) -> Layout {
    let has_rows = !panel.rows.is_empty();
    let x_is_count = !has_rows && panel.points().all(|point| point.x.fract() == 0.0);
    let theme = Theme { axis_color: INK.into(), tick_color: INK.into(), grid_color: GRID.into(), ..Theme::light() };
    let y = if has_rows { Scale { min: 0.5, max: panel.rows.len() as f64 + 0.5, is_log: false } } else { scales.y };
    let mut layout = Layout::new((scales.x.min, scales.x.max), (y.min, y.max))
        .with_theme(theme)
        .with_width(width)
        .with_height(0.45 * width + 70.0)
        .with_force_margins_y(10.0, TICKS_HEIGHT)
        .with_tick_size(FONT_SIZE)
        .with_x_axis_min(scales.x.min)
        .with_x_axis_max(scales.x.max)
        .with_y_axis_min(y.min)
        .with_y_axis_max(y.max)
        .with_x_tick_format(tick_format(x_is_count))
        .with_y_tick_format(tick_format(false))
        .with_x_label_overlap(AxisLabelOverlap::Thin)
        .with_ticks(5);
    layout.log_x = scales.x.is_log;
    layout.log_y = y.is_log;
    if !has_rows {
        let longest_tick = ComputedLayout::from_layout(&layout).y_tick_label_px;
        return layout.with_force_margins(longest_tick + 16.0, 22.0);
    }
    let marks_height = (12.0 + 7.0 * panel.series.len() as f64).max(24.0);
    let row_height = marks_height + if labels_above { label_height(panel, width) } else { 0.0 };
    let shown = |label: &String| if labels_above { String::new() } else { literal(label) };
    let labels: Vec<_> = panel.rows.iter().rev().map(shown).collect();
    let left = 18.0 + 8.0 * labels.iter().map(|label| label.width()).max().unwrap_or(0) as f64;
    layout
        .with_y_categories(labels)
        .with_height(10.0 + TICKS_HEIGHT + row_height * panel.rows.len() as f64)
        .with_show_grid(!labels_above)
        .with_force_margins(left, 22.0)
}

/// An axis of counts has no labels between them.
fn tick_format(is_count: bool) -> TickFormat {
    TickFormat::Custom(Arc::new(move |value| match value.abs() {
        _ if is_count && (value - value.round()).abs() > 1e-6 => String::new(),
        1e9.. => significant(value / 1e9, 7) + "G",
        1e6.. => significant(value / 1e6, 7) + "M",
        1e4.. => significant(value / 1e3, 7) + "k",
        _ => significant(value, 7),
    }))
}

/// The band and the line of a series, if it has them.
fn layers(series: &Series, y: Scale) -> Vec<Plot> {
    let points = || series.points.iter();
    let mut line = LinePlot::new()
        .with_data(points().map(|point| (point.x, point.y)))
        .with_color(colour(series.look))
        .with_stroke_width(2.0);
    if let Some(dashes) = dashes(series.look).filter(|_| series.style != Style::Area) {
        line = line.with_line_style(LineStyle::Custom(dashes));
    }
    let band = |ends: &dyn Fn(&Point) -> (f64, f64)| {
        let (lows, highs): (Vec<_>, Vec<_>) = points().map(ends).unzip();
        Plot::Band(
            BandPlot::new(points().map(|point| point.x), lows, highs)
                .with_color(colour(series.look))
                .with_opacity(0.15),
        )
    };
    match series.style {
        Style::Line => vec![band(&|point| shown_interval(point.y, point.interval, y)), Plot::Line(line)],
        Style::Area => vec![band(&|point| (0.0, point.y)), Plot::Line(line)],
        Style::Curve => vec![Plot::Line(line)],
        Style::Marks | Style::Numbered | Style::Strokes => Vec::new(),
    }
}

/// The part of a value's interval that is on the scale.
fn shown_interval(value: f64, interval: Option<(f64, f64)>, scale: Scale) -> (f64, f64) {
    interval.map_or((value, value), |(low, high)| (low.max(scale.min), high.min(scale.max)))
}

/// Where values lie in a plot.
struct Frame {
    layout: ComputedLayout,
    scales: Scales,
    has_rows: bool,
}

impl Frame {
    fn spot(&self, x: f64, y: f64) -> Spot {
        let down = if self.has_rows { self.scales.y.share(y) } else { 1.0 - self.scales.y.share(y) };
        let layout = &self.layout;
        (
            layout.margin_left + self.scales.x.share(x) * layout.plot_width(),
            layout.margin_top + down * layout.plot_height(),
        )
    }

    fn mark(&self, canvas: &mut Canvas, series: &Series, number: usize) {
        if series.style == Style::Strokes {
            for [from, to] in series.points.as_chunks().0 {
                canvas.stroke(self.spot(from.x, from.y), self.spot(to.x, to.y), series.look, 1.0, None);
            }
            return;
        }
        for point in &series.points {
            let (x, y) = self.spot(point.x, point.y);
            match series.style {
                Style::Line if series.points.len() <= MOST_MARKS_ON_LINE || point.stalls => {}
                Style::Marks => self.error_bar(canvas, point, series.look),
                Style::Numbered => canvas.text((x + 5.0, y - 3.0), &number.to_string(), TextAnchor::Start, true),
                _ => continue,
            }
            canvas.dot((x, y), series.look, point.stalls);
        }
        // Marks that share a number are still each in their own place.
        for point in series.covered.iter().flat_map(|other| &other.points).filter(|_| series.style == Style::Numbered) {
            canvas.dot(self.spot(point.x, point.y), series.look, point.stalls);
        }
    }

    fn error_bar(&self, canvas: &mut Canvas, point: &Point, look: usize) {
        if point.interval.is_none() {
            return;
        }
        let [from, to] = if self.has_rows {
            let (low, high) = shown_interval(point.x, point.interval, self.scales.x);
            [low, high].map(|x| self.spot(x, point.y))
        } else {
            let (low, high) = shown_interval(point.y, point.interval, self.scales.y);
            [low, high].map(|y| self.spot(point.x, y))
        };
        canvas.stroke(from, to, look, 1.5, None);
    }
}
