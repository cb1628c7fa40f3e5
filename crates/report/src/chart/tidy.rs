//! Keeps lines from hiding each other.

use super::scale::{Scale, Scales};
use super::{Figure, Panel, Point, Series};

pub const MOST_LINES: usize = 5;
/// Lines overlap if they are this share of the panel apart, or less, at every point.
const LINE_WIDTH: f64 = 0.01;
/// On a linear scale, lines that rise this many times as high as the rest would flatten them.
const TOWERING: f64 = 8.0;

/// The lines in as many panels as they need to be told apart.
pub fn readable_panels(title: &str, series: Vec<Series>) -> Vec<Panel> {
    let mut parts = Vec::new();
    for alike in by_height(series) {
        let lines = merge_overlapping(alike, LINE_WIDTH, true);
        let count = lines.len().div_ceil(MOST_LINES).max(1);
        parts.extend(lines.chunks(lines.len().div_ceil(count).max(1)).map(<[Series]>::to_vec));
    }
    let count = parts.len();
    let title_of = |number: usize| match title {
        _ if count == 1 => title.to_owned(),
        "" => format!("Part {number} of {count}"),
        _ => format!("{title}: part {number} of {count}"),
    };
    parts.into_iter().zip(1..).map(|(series, number)| Panel { title: title_of(number), ..Panel::of(series) }).collect()
}

impl Figure {
    /// Lines that their panel could tell apart may still overlap on the scale that it shares with others.
    pub(crate) fn merge_on_final_scales(&mut self) {
        for (scales, panel) in Scales::of_panels(self).into_iter().zip(&mut self.panels) {
            panel.series = merge_on(scales, std::mem::take(&mut panel.series), LINE_WIDTH);
        }
    }
}

/// Sets apart the lines that tower over the others, if any do.
fn by_height(series: Vec<Series>) -> Vec<Vec<Series>> {
    let height = |series: &Series| series.points.iter().map(|point| point.y).fold(0.0, f64::max);
    let mut heights: Vec<_> = series.iter().map(height).collect();
    heights.sort_by(f64::total_cmp);
    // A lone line that lies flat along the bottom hides nothing, and neither do lines that are all but zero.
    let gap = heights.array_windows().skip(1).rfind(|[lower, higher]| (TOWERING..1000.0).contains(&(higher / lower)));
    match gap {
        Some([lower, _]) if !y_scale(&series, true).is_log => {
            let (rest, towering) = series.into_iter().partition(|series| height(series) <= *lower);
            vec![rest, towering]
        }
        _ => vec![series],
    }
}

fn y_scale(series: &[Series], may_be_log: bool) -> Scale {
    Scale::fit(series.iter().flat_map(|series| &series.points).map(|point| (point.y, point.interval)), may_be_log)
}

/// Of series that are within this share of the panel at every point, keeps the first, to cover the others.
pub fn merge_overlapping(series: Vec<Series>, within: f64, may_be_log: bool) -> Vec<Series> {
    let y = y_scale(&series, may_be_log);
    let x = Scale::fit(series.iter().flat_map(|series| &series.points).map(|point| (point.x, None)), may_be_log);
    merge_on(Scales { x, y }, series, within)
}

fn merge_on(Scales { x, y }: Scales, series: Vec<Series>, within: f64) -> Vec<Series> {
    let is_near = |(a, b): (&Point, &Point)| {
        (x.share(a.x) - x.share(b.x)).hypot(y.share(a.y) - y.share(b.y)) <= within && a.stalls == b.stalls
    };
    let overlap =
        |a: &Series, b: &Series| a.points.len() == b.points.len() && a.points.iter().zip(&b.points).all(is_near);
    let mut kept: Vec<Series> = Vec::new();
    for mut own in series {
        match kept.iter_mut().find(|first| own.with_covered().all(|each| overlap(first, each))) {
            Some(first) => {
                let under_own = std::mem::take(&mut own.covered);
                first.covered.extend([own].into_iter().chain(under_own));
            }
            None => kept.push(own),
        }
    }
    kept
}
