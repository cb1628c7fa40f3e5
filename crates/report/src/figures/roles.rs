//! Which axes get colours, which get panels, and which are averaged over.
//!
//! A *line* is one way to pick a level of each axis other than x. Colours go to the one or two axes that leave the fewest
//! panels, and every other axis gets panels. If that makes too many, the axis that moves the metric least is averaged over, and
//! the choice is made again.

use std::collections::{BTreeMap, BTreeSet};

use hustings_model::Metric;
use hustings_study::{Key, Value};

use crate::chart::MOST_LINES;
use crate::view::View;

const MOST_PANELS: usize = 9;

/// The keys that the user gave a part, if any.
#[derive(Clone, Copy, Default)]
pub struct Wishes {
    pub color: Option<Key>,
    pub facet: Option<Key>,
}

#[derive(Default)]
pub struct Roles {
    pub colors: Vec<Key>,
    pub facets: Vec<Key>,
    pub averaged: Vec<Key>,
}

impl Roles {
    /// `keys` are the axes that need a part.
    pub fn assign(view: &View, keys: &[Key], wishes: Wishes, metric: Metric, most_colors: usize) -> Self {
        let is_wished = |key: &Key| [wishes.color, wishes.facet].contains(&Some(*key));
        let mut free: Vec<_> = keys.iter().copied().filter(|key| !is_wished(key)).collect();
        let effects: BTreeMap<_, _> = free.iter().map(|key| (*key, effect(view, *key, metric))).collect();
        free.sort_by(|a, b| effects[b].total_cmp(&effects[a]));
        let mut averaged = Vec::new();
        loop {
            let drawn: Vec<_> = free.iter().copied().chain(wishes.color).chain(wishes.facet).collect();
            let levels_of =
                |row: &&hustings_store::ScenarioRow| drawn.iter().map(|key| row.scenario.get(*key).clone()).collect();
            let lines = Lines { levels: view.rows.iter().map(levels_of).collect(), keys: &drawn };
            if let Some(roles) = lines.best(&free, wishes, most_colors) {
                return Self { averaged, ..roles };
            }
            match free.pop() {
                Some(weakest) => averaged.push(weakest),
                None => {
                    return Self {
                        colors: Vec::from_iter(wishes.color),
                        facets: Vec::from_iter(wishes.facet),
                        averaged,
                    };
                }
            }
        }
    }
}

/// A rough measure of how far the key moves the metric: the range of its levels' plain means.
fn effect(view: &View, key: Key, metric: Metric) -> f64 {
    let mut sums = BTreeMap::<&Value, (f64, f64)>::new();
    for row in &view.rows {
        if let Some(mean) = row.mean(metric) {
            let (sum, count) = sums.entry(row.scenario.get(key)).or_default();
            *sum += mean;
            *count += 1.0;
        }
    }
    let means = || sums.values().map(|(sum, count)| sum / count);
    means().fold(0.0, f64::max) - means().fold(f64::MAX, f64::min)
}

struct Lines<'a> {
    keys: &'a [Key],
    /// By line and key.
    levels: BTreeSet<Vec<Value>>,
}

impl Lines<'_> {
    /// Nothing if the lines are too many for any choice.
    fn best(&self, free: &[Key], wishes: Wishes, most_colors: usize) -> Option<Roles> {
        if self.levels.len() > MOST_PANELS * MOST_LINES {
            return None;
        }
        let mut choices = vec![Vec::from_iter(wishes.color)];
        if wishes.color.is_none() {
            choices.splice(0..0, free.iter().map(|key| vec![*key]));
            for (place, first) in free.iter().enumerate() {
                choices.extend(free[place + 1..].iter().map(|second| vec![*first, *second]));
            }
        }
        let roles_with = |mut colors: Vec<Key>| {
            colors.sort();
            let mut facets: Vec<_> = self.keys.iter().copied().filter(|key| !colors.contains(key)).collect();
            facets.sort();
            Roles { colors, facets, averaged: Vec::new() }
        };
        let is_allowed = |roles: &Roles| {
            let has_enough_colors = wishes.color.is_some() || self.count_by(&roles.colors).len() <= most_colors;
            has_enough_colors && wishes.facet.is_none_or(|facet| roles.facets == [facet])
        };
        let fitting =
            choices.into_iter().map(roles_with).filter(is_allowed).filter(|roles| self.panels(roles) <= MOST_PANELS);
        fitting.min_by_key(|roles| (self.are_crossed(&roles.colors), self.panels(roles)))
    }

    /// Whether there are two keys, and both apply to every line. A level of one would then have several colours.
    fn are_crossed(&self, keys: &[Key]) -> bool {
        keys.len() > 1 && self.count_by(keys).keys().flatten().all(|level| !level.is_null())
    }

    fn panels(&self, roles: &Roles) -> usize {
        self.count_by(&roles.facets).values().map(|lines| lines.div_ceil(MOST_LINES)).sum()
    }

    /// The lines at each level of these keys.
    fn count_by(&self, keys: &[Key]) -> BTreeMap<Vec<&Value>, usize> {
        let mut counts = BTreeMap::new();
        for line in &self.levels {
            let levels = self.keys.iter().zip(line).filter(|(key, _)| keys.contains(key)).map(|(_, level)| level);
            *counts.entry(levels.collect()).or_default() += 1;
        }
        counts
    }
}
