//! Fairness against responsiveness, for a run that only varies the rule.

use hustings_model::Metric;
use hustings_store::ScenarioRow;
use hustings_study::{Key, Value};

use crate::balance::FAILURES;
use crate::chart::{Figure, GREY, Panel, Series, Style, merge_overlapping};
use crate::digits::significant;
use crate::view::{View, label};

const MOST_RULES: usize = 20;
/// Marks that are nearer than this share of the panel get one number, since two would overlap.
const ROOM_FOR_A_NUMBER: f64 = 0.06;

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
    let front = sound.iter().filter(|score| !sound.iter().any(|other| other.dominates(score)));
    front.map(|score| score.position()).collect()
}

pub fn frontier(view: &View) -> Option<Figure> {
    let keys = view.keys();
    let is_of_the_rule = |key: &Key| {
        matches!(key, Key::Selection | Key::Pool | Key::Cooldown | Key::Smoothing | Key::Quorum | Key::Retry)
    };
    if !keys.contains(&Key::Selection) || !keys.iter().all(is_of_the_rule) || view.has_protocol() {
        return None;
    }
    let mut scores: Vec<_> = view.rows.iter().filter_map(|row| RuleScore::of(row)).collect();
    if !(2..=MOST_RULES).contains(&scores.len()) {
        return None;
    }
    scores.sort_by(|a, b| a.timeout_ms.total_cmp(&b.timeout_ms));
    let marks = scores.iter().map(|score| Series::through(score.legend(&keys), Style::Numbered, 0, [score.position()]));
    let mut series = merge_overlapping(marks.collect(), ROOM_FOR_A_NUMBER, false);
    series.push(Series::through("the rules that no other beats on both", Style::Curve, GREY, pareto_front(&scores)));
    Some(Figure {
        name: "frontier".into(),
        title: "Fairness against responsiveness".into(),
        caption:
            "Lower is better on both axes. A rule that ever stalled beats no other. The legend gives the ballots in a \
                  round where they are more than one."
                .into(),
        x_label: Metric::TimeoutMs.label(),
        y_label: Metric::Dispersion.label(),
        is_linear: true,
        panels: vec![Panel::of(series)],
        ..Figure::default()
    })
}
