//! Differences between levels, balanced over the other axes.

use std::collections::BTreeMap;

use hustings_model::Metric;
use hustings_stats::contrast::{Contrast, EQUALITY_MARGIN, Verdict, holm};
use hustings_store::{Results, ScenarioRow};
use hustings_study::Key;
use hustings_text::number::{counted, grouped};
use hustings_text::{Invalid, require};

use crate::balance::{Average, Balance, Difference, FAILURES, Fault, Means};
use crate::digits::{percent, percent_at_most, significant};
use crate::shares::shares;
use crate::table::{Cell, Table};
use crate::view::{Group, View, label};

const MOST_LEVELS: usize = 500;
/// The levels whose weights a note spells out.
const LEVELS_IN_NOTES: usize = 8;

/// What to compare.
#[derive(Debug, Clone, Default)]
pub struct Comparison {
    /// Study keys, `engine` or `seed`.
    pub by: Vec<String>,
    /// By default a fairness metric or, under a protocol, `block_ms`.
    pub metric: Option<Metric>,
    /// Keep the scenarios that pass these, as in a [`Query`](crate::Query).
    pub filters: Vec<String>,
    /// List each scenario's weight in each pair, in place of the differences.
    pub weights: bool,
    /// Say how much of the metric's variance each axis explains, in place of the differences. `by` may then be empty.
    pub shares: bool,
}

/// Every pair of levels, in one run or across several.
pub fn compare(runs: &[&Results], comparison: &Comparison) -> Result<Table, Invalid> {
    require!(
        !runs.is_empty() && (comparison.shares || !comparison.by.is_empty()),
        "give a run, and the keys to compare, such as --by distribution"
    );
    let view = View::filtered(distinct_rows(runs), runs[0].study.confidence, &comparison.filters)?;
    let keys = comparison.by.iter().map(|key| Key::named_among(key, &view.all_keys())).collect::<Result<Vec<_>, _>>();
    let keys = keys.map_err(|error| error.at("--by"))?;
    let are_all_timed = view.rows.iter().all(|row| row.scenario.consensus.is_some());
    let metric = comparison.metric.unwrap_or(if are_all_timed { Metric::BlockMs } else { view.fairness() });
    require!(
        view.rows.iter().any(|row| row.mean(metric).is_some()),
        "--metric: {metric} is not defined in any of these scenarios; choose another"
    );
    require!(!comparison.shares || !comparison.weights, "--shares and --weights are different tables; ask for one");
    let mut table =
        if comparison.shares { shares(&view, metric, &keys)? } else { pairs(&view, metric, &keys, comparison)? };
    table.notes.extend(runs.iter().filter_map(|run| crate::cautions::partial(run)));
    if metric.depends_on_size() && !view.is_level_field() {
        table.notes.push(format!(
            "These scenarios differ in stalls, size or rounds, which moves {metric} whatever their fairness. Rank them on dispersion."
        ));
    }
    Ok(table)
}

fn pairs(view: &View, metric: Metric, keys: &[Key], comparison: &Comparison) -> Result<Table, Invalid> {
    let (names, groups): (Vec<_>, Vec<_>) = levels(view, keys).into_iter().unzip();
    let by = comparison.by.join(", ");
    check_levels(names.len(), &by, view)?;
    let balance = Balance::new(view, keys, &groups);
    let pairs = Pairs { view, names, means: balance.of_metric(metric, view.confidence) };
    let mut table = if comparison.weights { pairs.weights() } else { pairs.differences() };
    table.title = format!("{metric} by {by}: first less second, with {} intervals", percent(view.confidence, 4));
    Ok(table)
}

/// Runs with the same seed share a scenario's first trials, so only the longest counts.
fn distinct_rows<'a>(runs: &[&'a Results]) -> Vec<&'a ScenarioRow> {
    let mut longest = BTreeMap::new();
    for row in runs.iter().flat_map(|run| &run.rows) {
        let kept = longest.entry((row.scenario.id(), row.engine, row.seed)).or_insert(row);
        if row.trials > kept.trials {
            *kept = row;
        }
    }
    longest.into_values().collect()
}

/// Each level's name and scenarios. `engine` and `seed` belong to a run and not to a scenario, so they split further.
fn levels<'a>(view: &View<'a>, keys: &[Key]) -> Vec<(String, Group<'a>)> {
    let scenario_keys: Vec<_> = keys.iter().copied().filter(|key| !matches!(key, Key::Engine | Key::Seed)).collect();
    let mut levels = Vec::new();
    for group in View::groups(&view.rows, &scenario_keys) {
        let mut by_run = BTreeMap::<_, Vec<_>>::new();
        for row in group.rows {
            let engine = keys.contains(&Key::Engine).then_some(row.engine);
            let seed = keys.contains(&Key::Seed).then_some(row.seed);
            by_run.entry((engine, seed)).or_default().push(row);
        }
        for ((engine, seed), rows) in by_run {
            let mut words = vec![label(&scenario_keys, &group.levels)];
            words.extend(engine.map(|engine| engine.name().to_owned()));
            words.extend(seed.map(|seed| format!("seed {seed}")));
            words.retain(|word| !word.is_empty());
            levels.push((words.join(", "), Group { levels: group.levels.clone(), rows }));
        }
    }
    levels
}

fn check_levels(count: usize, by: &str, view: &View) -> Result<(), Invalid> {
    let axes = view.keys().iter().map(|key| key.name()).collect::<Vec<_>>().join(", ");
    let axes = if axes.is_empty() { "none" } else { &axes };
    require!(count > 1, "--by: there is only one level of {by} here; the keys that vary are: {axes}");
    require!(
        count <= MOST_LEVELS,
        "--by: {count} levels of {by} is past the limit of {MOST_LEVELS}; choose some with --where"
    );
    Ok(())
}

/// Every pair of some levels.
struct Pairs<'b, 'a> {
    view: &'b View<'a>,
    names: Vec<String>,
    means: Means<'b, 'a>,
}

/// What one pair of levels shows, over the cells in which both have a value.
struct PairResult {
    difference: Difference,
    scenarios: usize,
}

fn scenarios_in(averages: &[Average; 2]) -> usize {
    averages[0].weights.len() + averages[1].weights.len()
}

impl Pairs<'_, '_> {
    fn each(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let count = self.names.len();
        (0..count).flat_map(move |first| (first + 1..count).map(move |second| [first, second]))
    }

    fn result(means: &Means, levels: [usize; 2]) -> Option<PairResult> {
        let averages = means.pair(levels)?;
        Some(PairResult {
            difference: means.difference(&averages[0], &averages[1]),
            scenarios: scenarios_in(&averages),
        })
    }

    fn differences(&self) -> Table {
        const NUMBERS: [&str; 8] =
            ["first_mean", "second_mean", "difference", "ci_low", "ci_high", "p_holm", "effect_size", "trials_to_see"];
        let metric = self.means.metric;
        let failures = self.means.balance.failures(metric, self.view.confidence);
        let mut table = Table::new("", ["first", "second"].into_iter().chain(NUMBERS));
        for (rates, _) in &failures {
            table.columns.extend(["first", "second"].map(|side| format!("{side}_{}", rates.metric)));
        }
        table.columns.push("verdict".into());

        let results: Vec<_> = self.each().map(|levels| Self::result(&self.means, levels)).collect();
        let p_values: Vec<_> = results.iter().map(|result| result.as_ref()?.difference.contrast.p_value()).collect();
        for ((levels, result), p_holm) in self.each().zip(&results).zip(holm(&p_values)) {
            let mut row = levels.map(|level| Cell::text(&self.names[level])).to_vec();
            // Every scenario has a stall rate, so these pairs also hold those that never had a leader.
            let failed: Vec<_> = failures.iter().map(|(rates, words)| (Self::result(rates, levels), *words)).collect();
            let words = match result {
                Some(result) => {
                    let verdict = result.difference.verdict(p_holm.is_some_and(|p| p < 1.0 - self.view.confidence));
                    row.extend(numbers(&result.difference, p_holm, verdict));
                    self.verdict_in_words(result, verdict, &failed)
                }
                None => {
                    row.extend(NUMBERS.map(|_| Cell::Empty));
                    format!("no like scenarios in which {metric} is defined")
                }
            };
            for (rates, _) in &failed {
                row.extend(
                    [0, 1].map(|side| Cell::digits(rates.as_ref().map(|rates| rates.difference.means[side].mean), 3)),
                );
            }
            row.push(Cell::Text(words));
            table.rows.push(row);
        }
        table.notes.push(format!(
            "p_holm is adjusted for all these pairs. effect_size is in standard deviations of one trial. Levels are equal \
             if the interval rules out a difference of {margin} of their means. trials_to_see is per scenario: the trials \
             that find the difference four times in five or, if the verdict is inconclusive, that settle it.",
            margin = percent(EQUALITY_MARGIN, 2)
        ));
        table.notes.extend(self.weights_in_words());
        table
    }

    fn verdict_in_words(
        &self,
        result: &PairResult,
        verdict: Verdict,
        failed: &[(Option<PairResult>, &'static str)],
    ) -> String {
        let is_failure = FAILURES.iter().any(|(metric, _)| *metric == self.means.metric);
        let fault_of = |side: usize| {
            let faults = failed.iter().filter_map(|(rates, verb)| Fault::of(side, &rates.as_ref()?.difference, verb));
            faults.filter(|_| !is_failure).map(Fault::words).next()
        };
        let words = match (verdict, fault_of(0), fault_of(1)) {
            (Verdict::Lower, Some(fault), _) => format!("no winner: first {fault}"),
            (Verdict::Higher, _, Some(fault)) => format!("no winner: second {fault}"),
            _ => in_words(verdict, &result.difference),
        };
        let in_all = failed.iter().filter_map(|(rates, _)| Some(rates.as_ref()?.scenarios)).max().unwrap_or(0);
        match in_all.saturating_sub(result.scenarios) {
            0 => words,
            left_out => format!("{words}, without {} where a side has no value", counted(left_out as u64, "scenario")),
        }
    }

    /// Each level's weights in the first pair that has it, for a few levels.
    fn weights_in_words(&self) -> Vec<String> {
        let words = |level: usize| {
            let mut others = (0..self.names.len()).filter(|other| *other != level);
            let [average, _] = others.find_map(|other| self.means.pair([level, other]))?;
            let mut counts = BTreeMap::new();
            for (_, weight) in average.weights {
                *counts.entry(significant(1.0 / weight, 4)).or_insert(0) += 1;
            }
            let parts: Vec<_> = counts
                .iter()
                .map(|(inverse, count)| format!("{} × 1/{inverse}", counted(*count, "scenario")))
                .collect();
            Some(format!("Weights of {}: {}.", self.names[level], parts.join(", ")))
        };
        let rule = "A pair is compared wherever the other keys match, and each such match weighs the same. --weights lists each scenario's weight in each pair.";
        (0..self.names.len().min(LEVELS_IN_NOTES)).filter_map(words).chain([rule.into()]).collect()
    }

    fn weights(&self) -> Table {
        let mut table = Table::new("", ["first", "second", "level", "scenario_id", "scenario", "weight"]);
        for levels in self.each() {
            for (level, average) in levels.into_iter().zip(self.means.pair(levels).into_iter().flatten()) {
                for (place, weight) in average.weights {
                    let scenario = self.means.balance.scenario(place);
                    let mut row = [levels[0], levels[1], level].map(|level| Cell::text(&self.names[level])).to_vec();
                    row.push(Cell::text(scenario.scenario.id()));
                    row.push(Cell::text(self.view.name(scenario)));
                    row.push(Cell::digits(Some(weight), 7));
                    table.rows.push(row);
                }
            }
        }
        table
    }
}

/// A mean with no upper end reads "at least" to people, and is a plain number to programs.
fn mean_cell(mean: &Contrast, confidence: f64) -> Cell {
    match mean.interval(confidence) {
        Some((low, f64::INFINITY)) => Cell::LowerEnd { low, mean: mean.mean },
        _ => Cell::rounded(Some(mean.mean), mean.se()),
    }
}

fn numbers(difference: &Difference, p_holm: Option<f64>, verdict: Verdict) -> [Cell; 8] {
    let Difference { means, contrast, confidence } = difference;
    let interval = contrast.interval(*confidence);
    let trials = match verdict {
        Verdict::Lower | Verdict::Higher => contrast.trials_to_see(contrast.mean, *confidence),
        Verdict::Inconclusive(trials) => trials,
        Verdict::Identical | Verdict::EqualWithin(_) => None,
    };
    [
        mean_cell(&means[0], *confidence),
        mean_cell(&means[1], *confidence),
        Cell::rounded(Some(contrast.mean), contrast.se()),
        Cell::rounded(interval.map(|(low, _)| low), contrast.se()),
        Cell::rounded(interval.map(|(_, high)| high), contrast.se()),
        Cell::digits(p_holm, 2),
        Cell::digits(contrast.effect_size(), 2),
        trials.map_or(Cell::Empty, |trials| Cell::Count(trials as u64)),
    ]
}

/// A verdict on a difference, for a table.
pub(crate) fn in_words(verdict: Verdict, difference: &Difference) -> String {
    match verdict {
        Verdict::Lower => "first is lower".into(),
        Verdict::Higher => "first is higher".into(),
        Verdict::Identical => "equal in every trial".into(),
        Verdict::EqualWithin(share) => format!("equal to within ±{}", percent_at_most(share)),
        Verdict::Inconclusive(Some(trials)) => {
            format!("inconclusive: about {} trials would tell", grouped(trials as u64))
        }
        Verdict::Inconclusive(None) if difference.contrast.is_open_ended() => {
            "inconclusive: a mean has no upper end".into()
        }
        Verdict::Inconclusive(None) if difference.contrast.se().is_none() => {
            "inconclusive: one trial gives no interval".into()
        }
        Verdict::Inconclusive(None) => "inconclusive: seen on neither side".into(),
    }
}
