//! What one axis does to one metric, in a sentence.

use hustings_model::{Better, Metric};
use hustings_stats::contrast::Verdict;

use crate::balance::{Average, FAILURES, Fault, Means};
use crate::levels::AxisRows;
use crate::table::Cell;
use crate::view::label;

pub struct Finding {
    pub sentence: String,
    /// The same with round numbers, and how far apart the levels are. Nothing unless they clearly differ.
    pub headline: Option<(String, f64)>,
}

/// Sets the axis's lowest level beside its highest. Nothing unless two levels can be compared.
pub fn finding(axis: &AxisRows, means: &Means, test_confidence: f64) -> Option<Finding> {
    let averages = means.by_level();
    let is_comparable = |level: &usize| axis.balance.panel_of(*level) == 0 && !averages[*level].weights.is_empty();
    let mut ranked: Vec<_> = axis.shown.iter().copied().filter(is_comparable).collect();
    ranked.sort_by(|a, b| means.mean(&averages[*a]).mean.total_cmp(&means.mean(&averages[*b]).mean));
    let [lowest, .., highest] = ranked[..] else { return None };
    let mut difference = means.difference(&averages[lowest], &averages[highest]);
    difference.confidence = test_confidence;

    let (key, metric) = (axis.key, means.metric);
    let cells = [lowest, highest].map(|level| means.cell(&averages[level]));
    let [low, high] = cells.each_ref().map(|cell| with_unit(cell, metric));
    let [at_low, at_high] = [lowest, highest].map(|level| &axis.values[level]);
    let range = |low: &str, high: &str| {
        format!("lowest, at {low}, when {key} is {at_low}, and highest, at {high}, when it is {at_high}")
    };
    let exact_range = range(&low, &high);
    let verdict = difference.own_verdict();
    let sentence = match verdict {
        Verdict::Identical => format!("The choice of {key} makes no difference. It is {low} at each level."),
        Verdict::EqualWithin(_) => format!("The choice of {key} hardly matters. It is {exact_range}."),
        Verdict::Inconclusive(_) if difference.contrast.is_open_ended() => {
            format!(
                "The trials cannot rank the levels of {key}, since rare long waits decide a mean. It is {exact_range}."
            )
        }
        Verdict::Inconclusive(_) => format!("The trials cannot tell the levels of {key} apart. It is {exact_range}."),
        Verdict::Lower | Verdict::Higher => format!("It is {exact_range}."),
    };
    let is_clear = matches!(verdict, Verdict::Lower | Verdict::Higher);
    let best = if metric.better() == Better::Higher { highest } else { lowest };
    let mut remarks = String::new();
    if is_clear && let Some(fault) = fault_of(best, &ranked, means, test_confidence) {
        remarks +=
            &format!(" But {} is no winner, since it {}.", label(&[key], &axis.values[best..=best]), fault.words());
    }
    if !axis.restrictions[0].is_empty() {
        remarks += &format!(" Where they apply, the other settings are limited to {}.", axis.restrictions[0]);
    }
    let (counted, all) = (averages[lowest].weights.len(), axis.balance.scenarios_of(lowest).len());
    if counted < all {
        remarks += &format!(
            " This covers only {counted} of a level's {all} scenarios. It leaves out the settings at which any level has no value, \
             as after a stall or saturation."
        );
    }
    let lacking =
        axis.shown.iter().filter(|level| axis.balance.panel_of(**level) == 0 && averages[**level].weights.is_empty());
    let lacking: Vec<_> = lacking.map(|level| axis.values[*level].to_string()).collect();
    if !lacking.is_empty() {
        remarks += &format!(" It has no value when {key} is {}.", lacking.join(" or "));
    }
    if axis.shown.len() < axis.values.len() {
        remarks += &format!(" It goes by {} of the {} levels.", axis.shown.len(), axis.values.len());
    }
    let [round_low, round_high] = cells.map(|cell| match cell {
        Cell::Mean { mean, .. } => with_unit(&Cell::digits(Some(mean), 3), metric),
        _ => with_unit(&cell, metric),
    });
    // Two means that round to the same number need all their digits.
    let short_range = if round_low == round_high { exact_range } else { range(&round_low, &round_high) };
    let start = if averages[lowest].weights.len() > 1 { "On average it is" } else { "It is" };
    let headline = is_clear.then(|| (format!("{start} {short_range}.{remarks}"), difference.contrast.mean.abs()));
    Some(Finding { sentence: sentence + &remarks, headline })
}

pub fn with_unit(mean: &Cell, metric: Metric) -> String {
    match metric.unit() {
        // These say nothing in a sentence.
        "" | "1 = fair lottery" | "rounds²" => mean.words(),
        unit => format!("{} {unit}", mean.words()),
    }
}

/// How a level fails more than some of its rivals, if it does.
fn fault_of(level: usize, rivals: &[usize], means: &Means, confidence: f64) -> Option<Fault> {
    if FAILURES.iter().any(|(metric, _)| *metric == means.metric) {
        return None;
    }
    means.balance.failures(means.metric, confidence).into_iter().find_map(|(rates, verb)| {
        let averages: Vec<Average> = rates.by_level();
        let against = |rival: &usize| Fault::of(0, &rates.difference(&averages[level], &averages[*rival]), verb);
        rivals.iter().filter_map(against).max()
    })
}
