//! A metric against a key, or against another metric.

use std::collections::{BTreeMap, BTreeSet};

use hustings_model::Metric;
use hustings_store::ScenarioRow;
use hustings_study::{Key, Value};
use hustings_text::number::counted;
use hustings_text::{Invalid, require};

use super::roles::{Roles, Wishes};
use super::{caveats, is_a_scale, is_biased_by_stalls, is_numeric, point, point_in_row};
use crate::balance::Balance;
use crate::chart::{COLOURS, Figure, MOST_LINES, Panel, Point, Series, Style, readable_panels};
use crate::digits::percent;
use crate::filter::Subject;
use crate::levels::cells_by_level;
use crate::table::Cell;
use crate::view::{Group, View, label};

const MOST_PANELS: usize = 36;
const MOST_ROWS: usize = 60;

pub struct Sweep {
    x: Subject,
    y: Metric,
    wishes: Wishes,
}

/// The scenarios behind one point, and their means.
struct Spot<'a> {
    /// Its levels are those of the facets, then of the colours, and last that of the key along which lines run.
    group: Group<'a>,
    x: Cell,
    y: Cell,
    stalls: bool,
}

impl Sweep {
    pub fn new(x: Subject, y: Metric) -> Self {
        Self { x, y, wishes: Wishes::default() }
    }

    pub fn with(self, color: Option<Key>, facet: Option<Key>) -> Self {
        Self { wishes: Wishes { color, facet }, ..self }
    }

    pub fn figure(&self, all: &View) -> Result<Figure, Invalid> {
        let measured = self.measured(all)?;
        let along = self.along(&measured);
        let riders = riders(&measured, along, self.wishes);
        let is_free = |key: &Key| *key != along && !riders.contains(key);
        let view = on_lines(&measured, &measured.keys().into_iter().filter(is_free).collect::<Vec<_>>(), along);
        let keys: Vec<_> = view.keys().into_iter().filter(is_free).collect();

        let levels: Vec<_> =
            View::groups(&view.rows, &[along]).into_iter().map(|mut group| group.levels.remove(0)).collect();
        let has_rows = self.x.metric().is_none() && !is_numeric(&levels);
        require!(
            !has_rows || levels.len() <= MOST_ROWS,
            "{along} has {} levels, and {MOST_ROWS} fit; pick some with --where",
            levels.len()
        );
        let most_colors = if has_rows { MOST_LINES } else { COLOURS.len() };
        let roles = Roles::assign(&view, &keys, self.wishes, self.y, most_colors);
        let spots = self.spots(&view, &roles, along, &riders);
        let style = if is_numeric(&levels) && levels.len() > 1 { Style::Line } else { Style::Marks };
        let drawing = Drawing { looks: View::groups(&all.rows, &roles.colors), roles: &roles, has_rows, style };
        let facets = roles.facets.len();
        let panels: Vec<_> = spots
            .chunk_by(|a, b| a.group.levels[..facets] == b.group.levels[..facets])
            .flat_map(|spots| drawing.panels(spots))
            .collect();
        require!(
            panels.len() <= MOST_PANELS,
            "this needs {} panels, and {MOST_PANELS} fit; pick some with --where",
            panels.len()
        );

        let (x_name, y) = (self.x.name(), self.y);
        let x_label = self.x.metric().map_or_else(|| axis_label(along, &levels[0]), Metric::label);
        let mut figure = Figure {
            name: format!("{y}-by-{x_name}"),
            title: format!("{} against {x_name}", y.label()),
            caption: self.caption(&view, &roles, along, measured.rows.len() - view.rows.len()) + &caveats(&all.rows, y),
            x_label,
            y_label: y.label(),
            panels,
            options: format!("--x {x_name} --y {y}"),
            ..Figure::default()
        };
        let lacks_a_number = |row: &&ScenarioRow| row.scenario.get(along).as_name() == Some("none");
        if self.x.metric().is_none() && !has_rows && all.rows.iter().any(lacks_a_number) {
            figure.caption += &format!(" The level none of {along} has no place on the axis, and is left out.");
        }
        if !riders.is_empty() {
            let names: Vec<_> = riders.iter().map(|key| key.name()).collect();
            figure.caption += &format!(" These change together with {along}: {}.", names.join(", "));
        }
        if has_rows {
            figure.x_label = std::mem::take(&mut figure.y_label);
        } else {
            figure.merge_on_final_scales();
        }
        Ok(figure)
    }

    /// The scenarios that can have a point.
    fn measured<'a>(&self, all: &View<'a>) -> Result<View<'a>, Invalid> {
        let runs_along_a_scale =
            all.axes.iter().any(|axis| axis.key.name() == self.x.name() && is_a_scale(&axis.levels));
        let has_x = |row: &ScenarioRow| match self.x {
            Subject::Key(key) if runs_along_a_scale => row.scenario.get(key).as_f64().is_some(),
            Subject::Key(key) => !row.scenario.get(key).is_null(),
            Subject::Metric(metric) => metric.is_measured_in(&row.scenario),
        };
        let rows: Vec<_> =
            all.rows.iter().copied().filter(|row| has_x(row) && self.y.is_measured_in(&row.scenario)).collect();
        require!(
            rows.iter().any(|row| row.mean(self.y).is_some()),
            "no scenario has both {} and {}; `hustings show` lists what the run has",
            self.x.name(),
            self.y
        );
        Ok(View::new(rows, all.confidence))
    }

    /// The key whose levels make a line. Against a metric, that is the longest axis, and a numeric one if there is any.
    fn along(&self, view: &View) -> Key {
        if let Subject::Key(key) = self.x {
            return key;
        }
        let free = view.axes.iter().filter(|axis| ![self.wishes.color, self.wishes.facet].contains(&Some(axis.key)));
        let count = |levels: &[Value]| levels.iter().filter(|level| level.as_f64().is_some()).count();
        let longest = free.max_by_key(|axis| (count(&axis.levels), axis.levels.len()));
        // Every scenario has this key, so lone points can hang on it.
        longest.map_or(Key::Selection, |axis| axis.key)
    }

    fn spots<'a>(&self, view: &View<'a>, roles: &Roles, along: Key, riders: &[Key]) -> Vec<Spot<'a>> {
        let keys = [&roles.facets[..], &roles.colors, &[along]].concat();
        let groups = View::groups(&view.rows, &keys);
        let is_averaged = groups.iter().any(|group| group.rows.len() > 1);
        let balance = is_averaged.then(|| Balance::new(view, &[&keys, riders].concat(), &groups));
        let means = |metric: Metric| match &balance {
            Some(balance) => {
                // What shares no setting of the other axes with most of the rest cannot be set beside them.
                let cells = cells_by_level(balance, metric, view).into_iter().enumerate();
                cells.map(|(level, cell)| if balance.panel_of(level) == 0 { cell } else { Cell::Empty }).collect()
            }
            None => groups.iter().map(|group| Cell::of_measure(&group.rows[0].metric(metric))).collect::<Vec<_>>(),
        };
        let ys = means(self.y);
        let levels = || groups.iter().map(|group| Cell::digits(group.levels[keys.len() - 1].as_f64(), 7)).collect();
        let xs = self.x.metric().map_or_else(levels, means);
        groups
            .into_iter()
            .zip(xs)
            .zip(ys)
            .map(|((group, x), y)| Spot { stalls: is_biased_by_stalls(&group.rows, self.y), group, x, y })
            .collect()
    }

    fn caption(&self, view: &View, roles: &Roles, along: Key, left_out: usize) -> String {
        let mut caption = format!("Bands and bars are {} intervals of the mean.", percent(view.confidence, 4));
        if self.x.metric().is_some() && view.keys().contains(&along) {
            caption += &format!(" Each point is one level of {along}.");
        }
        if !roles.averaged.is_empty() {
            let names: Vec<_> = roles.averaged.iter().map(|key| key.name()).collect();
            caption += &format!(" Points are averaged over the levels of {} that they all have.", names.join(", "));
        }
        if left_out > 0 {
            caption +=
                &format!(" It leaves out {} run at only one level of {along}.", counted(left_out as u64, "scenario"));
        }
        caption
    }
}

/// The axes whose level follows from that of `along`, as when each size has its own number of rounds.
fn riders(view: &View, along: Key, wishes: Wishes) -> Vec<Key> {
    let rides = |key: &Key| {
        let mut seen = BTreeMap::new();
        view.rows.iter().map(|row| &row.scenario).all(|scenario| {
            let level = scenario.get(*key);
            *seen.entry(scenario.get(along)).or_insert(level) == level
        })
    };
    let is_wished = |key: &Key| [wishes.color, wishes.facet].contains(&Some(*key));
    view.keys().into_iter().filter(|key| *key != along && !is_wished(key)).filter(rides).collect()
}

/// Without the lone scenarios of other sweeps, which would each take a line of one point.
fn on_lines<'a>(view: &View<'a>, other_keys: &[Key], along: Key) -> View<'a> {
    let mut lines = BTreeMap::<Vec<&Value>, Vec<&'a ScenarioRow>>::new();
    for row in &view.rows {
        lines.entry(other_keys.iter().map(|key| row.scenario.get(*key)).collect()).or_default().push(row);
    }
    let has_lines =
        view.axes.iter().any(|axis| axis.key == along && axis.levels.iter().any(|level| level.as_f64().is_some()));
    if has_lines && lines.values().any(|rows| rows.len() > 2) {
        lines.retain(|_, rows| rows.len() > 1);
    }
    View::new(lines.into_values().flatten().collect(), view.confidence)
}

/// How spots become panels.
struct Drawing<'a> {
    roles: &'a Roles,
    /// A line's look is its place among these, so that it is the same in every panel and figure.
    looks: Vec<Group<'a>>,
    /// Whether the levels of x are names, and so get a row each.
    has_rows: bool,
    style: Style,
}

impl Drawing<'_> {
    /// For the spots of one facet.
    fn panels(&self, spots: &[Spot]) -> Vec<Panel> {
        let facets = self.roles.facets.len();
        let end = facets + self.roles.colors.len();
        let title = label(&self.roles.facets, &spots[0].group.levels);
        let lines: Vec<_> = spots.chunk_by(|a, b| a.group.levels[..end] == b.group.levels[..end]).collect();
        let named = spots.iter().filter(|_| self.has_rows).filter_map(|spot| spot.group.levels.last());
        let rows = Vec::from_iter(named.collect::<BTreeSet<_>>());
        let mut all = Vec::new();
        for (place, line) in lines.iter().enumerate() {
            let levels = &line[0].group.levels[facets..end];
            let mut words = label(&self.roles.colors, levels);
            if words.is_empty() && lines.len() > 1 {
                words =
                    format!("no {}", self.roles.colors.iter().map(|key| key.name()).collect::<Vec<_>>().join(" or "));
            }
            // Marks in one row stand a little apart, so that none hides another.
            let offset = 0.5 * ((place as f64 + 0.5) / lines.len() as f64 - 0.5);
            let look = self.looks.iter().position(|other| other.levels == levels).unwrap_or(self.looks.len());
            all.push(Series::new(words, self.style, look, points(line, &rows, offset)));
        }
        all.retain(|series| !series.points.is_empty());
        if rows.is_empty() {
            return readable_panels(&title, all);
        }
        vec![Panel { title, rows: rows.iter().map(ToString::to_string).collect(), series: all }]
    }
}

fn points(line: &[Spot], rows: &[&Value], offset: f64) -> Vec<Point> {
    let point_of = |spot: &Spot| match (rows.iter().position(|row| Some(*row) == spot.group.levels.last()), &spot.x) {
        (Some(row), _) => point_in_row(row as f64 + offset, &spot.y),
        (None, Cell::Number(x, _)) => point(*x, &spot.y),
        (None, mean) => point(point(0.0, mean)?.y, &spot.y),
    };
    let marked = |spot: &Spot| Some(Point { stalls: spot.stalls, ..point_of(spot)? });
    let mut points: Vec<_> = line.iter().filter_map(marked).collect();
    // The bounds on what was never seen would pile up and hide the lines. The tables have them.
    if rows.is_empty() && points.iter().all(|point| point.y == 0.0) {
        for point in &mut points {
            point.interval = None;
        }
    }
    points
}

fn axis_label(key: Key, level: &Value) -> String {
    if let Key::Parameter(name) = key {
        return format!("The parameter {name}");
    }
    let name = if key == Key::MeanMs { "mean_timeout_ms" } else { key.name() };
    let units = [("_ms", "ms"), ("_tps", "transactions a second"), ("_mbps", "Mbit/s")];
    let with_unit = units.iter().find_map(|(ending, unit)| Some(format!("{} ({unit})", name.strip_suffix(ending)?)));
    let words = with_unit.unwrap_or(name.to_owned()).replace('_', " ");
    let share = if matches!(level, Value::Share(_)) { " (share of the nodes)" } else { "" };
    words[..1].to_uppercase() + &words[1..] + share
}
