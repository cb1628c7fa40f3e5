//! One figure, as the user asks for it.

use std::ops::RangeInclusive;

use hustings_model::Metric;
use hustings_registry::Registry;
use hustings_store::{Error, Results};
use hustings_study::Key;
use hustings_text::{Invalid, invalid, require, spelling};

use crate::chart::Figure;
use crate::figures::block_times::block_times;
use crate::figures::replays::Trial;
use crate::figures::sweep::Sweep;
use crate::filter::Subject;
use crate::heading::setting;
use crate::view::View;

/// What a figure shows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum PlotKind {
    /// A metric's means, against a key or another metric.
    #[default]
    Means,
    /// The distribution of single blocks' times.
    BlockTimes,
    /// One trial's blocks over time, with its scheduled faults.
    Timeline,
    /// One trial's messages, from node to node.
    SpaceTime,
}

impl PlotKind {
    /// As `--kind` takes it.
    pub fn named(name: &str) -> Result<Self, Invalid> {
        let kinds = [
            ("means", Self::Means),
            ("block-times", Self::BlockTimes),
            ("timeline", Self::Timeline),
            ("space-time", Self::SpaceTime),
        ];
        spelling::choose("kind", name, kinds)
    }

    fn options(self) -> &'static [&'static str] {
        match self {
            Self::Means => &["x", "y", "color", "facet"],
            Self::BlockTimes => &["y"],
            Self::Timeline | Self::SpaceTime => &["trial", "rounds"],
        }
    }
}

/// What to draw. A field that the kind has no use for must be left empty.
#[derive(Debug, Clone, Default)]
pub struct Plot {
    /// By default, means.
    pub kind: PlotKind,
    /// The name of a key or a metric.
    pub x: Option<String>,
    /// For block times, `block_ms` by default.
    pub y: Option<Metric>,
    /// The key whose levels get a colour each.
    pub color: Option<String>,
    /// The key whose levels get a panel each.
    pub facet: Option<String>,
    /// Keep the scenarios that pass these, as in a [`Query`](crate::Query).
    pub filters: Vec<String>,
    /// The trial to replay. By default, 0.
    pub trial: Option<u64>,
    /// Its rounds to draw. By default all in a timeline, and the first in a space-time diagram.
    pub rounds: Option<RangeInclusive<u32>>,
}

/// Draws a run's results.
pub fn plot(results: &Results, request: &Plot) -> Result<Figure, Error> {
    plot_with(&Registry::default(), results, request)
}

/// The same, for a run that may use the rules and protocols of this registry.
pub fn plot_with(registry: &Registry, results: &Results, request: &Plot) -> Result<Figure, Error> {
    request.refuse_unused_options()?;
    let view = View::filtered(results.rows.iter().collect(), results.study.confidence, &request.filters)?;
    let trial = Trial { results, registry, number: request.trial.unwrap_or(0), rounds: request.rounds.clone() };
    let mut figure = match (request.kind, &view.rows[..]) {
        (PlotKind::Means, _) => request.sweep(&view)?.figure(&view)?,
        (PlotKind::BlockTimes, rows) => block_times(results, &view, rows, request.y.unwrap_or(Metric::BlockMs))?,
        (PlotKind::Timeline, rows) => trial.timeline(&view, rows)?,
        (PlotKind::SpaceTime, [row]) => trial.space_time(&view, row)?,
        (PlotKind::SpaceTime, rows) => {
            return Err(invalid!(
                "a space-time diagram is of one scenario, and there are {}; pick one with --where",
                rows.len()
            )
            .into());
        }
    };
    require!(
        !figure.is_empty(),
        "these scenarios have no values that can be set side by side; pick others with --where"
    );
    figure.setting = setting(&view);
    if !request.filters.is_empty() {
        figure.caption += &format!(" It shows only {}.", request.filters.join(" and "));
    }
    if results.partial {
        figure.caption += " The run is partial.";
    }
    Ok(figure)
}

impl Plot {
    fn refuse_unused_options(&self) -> Result<(), Invalid> {
        let given = [
            ("x", self.x.is_some()),
            ("y", self.y.is_some()),
            ("color", self.color.is_some()),
            ("facet", self.facet.is_some()),
            ("trial", self.trial.is_some()),
            ("rounds", self.rounds.is_some()),
        ];
        let used = self.kind.options();
        for (name, _) in given.into_iter().filter(|(_, is_given)| *is_given) {
            require!(
                used.contains(&name),
                "--{name} has no effect on this kind of figure, which takes --{}",
                used.join(", --")
            );
        }
        Ok(())
    }

    fn sweep(&self, view: &View) -> Result<Sweep, Invalid> {
        let axes = view.keys().iter().map(|key| key.name()).collect::<Vec<_>>().join(", ");
        let advice =
            if axes.is_empty() { "there is only one scenario".to_owned() } else { format!("they differ in {axes}") };
        let (Some(x), Some(y)) = (&self.x, self.y) else {
            return Err(invalid!(
                "give a key or a metric as --x, and a metric as --y, such as --x nodes --y dispersion"
            ));
        };
        let mut taken = Vec::new();
        let mut as_axis = |option: &str, key: Key| {
            require!(view.keys().contains(&key), "--{option}: {key} is the same in all these scenarios; {advice}");
            require!(!taken.contains(&key), "--{option}: {key} already has a part in the figure; choose another key");
            taken.push(key);
            Ok(key)
        };
        let x = Subject::named(x, &view.rows).map_err(|error| error.at("--x"))?;
        if let Subject::Key(key) = x {
            as_axis("x", key)?;
        }
        let mut axis_named = |option: &str, name: &Option<String>| {
            let Some(name) = name else { return Ok(None) };
            let key = Key::named_among(name, &view.all_keys()).map_err(|error| error.at(format!("--{option}")))?;
            as_axis(option, key).map(Some)
        };
        Ok(Sweep::new(x, y).with(axis_named("color", &self.color)?, axis_named("facet", &self.facet)?))
    }
}
