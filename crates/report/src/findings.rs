//! What one axis does to one metric, in a sentence.

use hustings_model::Metric;
use hustings_stats::contrast::Verdict;

use crate::balance::{Average, FAILURES, Fault, Means};
use crate::levels::AxisRows;
use crate::table::Cell;
use crate::view::label;

pub struct Finding {
    pub sentence: String,
    /// How far apart the highest and the lowest level are. Nothing unless they clearly differ.
    pub effect: Option<f64>,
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
    let [low, high] = [lowest, highest].map(|level| with_unit(&means.cell(&averages[level]), metric));
    let [at_low, at_high] = [lowest, highest].map(|level| label(&[key], &axis.values[level..=level]));
    let range = format!("{low} with {at_low}, and {high} with {at_high}");
    let verdict = difference.own_verdict();
    let mut sentence = match verdict {
        Verdict::Identical => format!("The choice of {key} makes no difference: it is {low} at each level."),
        Verdict::EqualWithin(_) => format!("The choice of {key} hardly matters: it is {range}."),
        Verdict::Inconclusive(_) if difference.contrast.is_open_ended() => {
            format!("The trials cannot rank the levels of {key}, since rare long waits decide a mean. It is {range}.")
        }
        Verdict::Inconclusive(_) => format!("The trials cannot tell the levels of {key} apart. It is {range}."),
        Verdict::Lower | Verdict::Higher => {
            format!("Across {key}, it is lowest with {at_low}, at {low}, and highest with {at_high}, at {high}.")
        }
    };
    let is_clear = matches!(verdict, Verdict::Lower | Verdict::Higher);
    let (best, at_best) =
        if metric.better() == hustings_model::Better::Higher { (highest, at_high) } else { (lowest, at_low) };
    if let Some(fault) = is_clear.then(|| fault_of(best, &ranked, means, test_confidence)).flatten() {
        sentence += &format!(" But {at_best} is no winner, since it {}.", fault.words());
    }
    let restriction = &axis.restrictions[0];
    if !restriction.is_empty() {
        sentence += &format!(" This covers only the scenarios with {restriction}.");
    }
    if axis.shown.len() < axis.values.len() {
        sentence += &format!(" It goes by {} of the {} levels.", axis.shown.len(), axis.values.len());
    }
    Some(Finding { sentence, effect: is_clear.then(|| difference.contrast.mean.abs()) })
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
