//! The view timeout with the shortest time per block.

use hustings_model::{Key, Metric};
use hustings_stats::contrast::Verdict;
use hustings_store::ScenarioRow;

use crate::balance::Balance;
use crate::view::{View, label};

/// A finding for each setting of the other axes, and at most `room` of them.
pub fn best_timeouts(view: &View, room: usize) -> Vec<String> {
    let others: Vec<_> = view.keys().into_iter().filter(|key| *key != Key::ViewTimeoutMs).collect();
    if others.len() == view.axes.len() {
        return Vec::new();
    }
    let finding = |group: &crate::view::Group| {
        let opening =
            if others.is_empty() { "The".into() } else { format!("With {}, the", label(&others, &group.levels)) };
        best_timeout(&group.rows, &opening, view.confidence)
    };
    View::groups(&view.rows, &others).iter().filter_map(finding).take(room).collect()
}

/// Among scenarios that differ only in their timeout.
fn best_timeout(rows: &[&ScenarioRow], opening: &str, confidence: f64) -> Option<String> {
    let view = View::new(rows.iter().copied().filter(|row| row.trials > 0).collect(), confidence);
    let groups = View::groups(&view.rows, &[Key::ViewTimeoutMs]);
    if groups.len() < 2 {
        return None;
    }
    let balance = Balance::new(&view, &[Key::ViewTimeoutMs], &groups);
    let times = balance.of_metric(Metric::BlockMs, confidence);
    let averages = times.by_level();
    let timeouts = |levels: &[usize]| {
        levels.iter().map(|level| groups[*level].levels[0].to_string()).collect::<Vec<_>>().join(", ")
    };

    let mut candidates: Vec<_> = (0..groups.len()).filter(|level| !averages[*level].weights.is_empty()).collect();
    candidates.sort_by(|a, b| times.mean(&averages[*a]).mean.total_cmp(&times.mean(&averages[*b]).mean));
    let fastest_first = candidates.clone();
    // The best is picked after the fact, so each test allows for every pair that could have been.
    let test_confidence = 1.0 - (1.0 - confidence) / (groups.len() * (groups.len() - 1) / 2) as f64;
    for (rates, _) in balance.failures(Metric::BlockMs, confidence) {
        let failures = rates.by_level();
        let rate = |level: &usize| rates.mean(&failures[*level]).mean;
        let safest = candidates.iter().copied().min_by(|a, b| rate(a).total_cmp(&rate(b)))?;
        candidates.retain(|level| rates.difference(&failures[*level], &failures[safest]).worse_side() != Some(0));
    }
    let is_settled = |level: &usize| !times.mean(&averages[*level]).is_open_ended();
    let Some(best) = candidates.iter().copied().find(is_settled) else {
        return (!candidates.is_empty())
            .then(|| format!("{opening} best view_timeout_ms is not known, since block_ms has no upper end."));
    };
    let mut sentences = vec![format!(
        "{opening} best view_timeout_ms is {}, with a block_ms of {}.",
        timeouts(&[best]),
        times.cell(&averages[best]).words()
    )];
    let mut equal = Vec::new();
    let mut unclear = Vec::new();
    candidates.sort_unstable();
    for &level in candidates.iter().filter(|level| **level != best) {
        let mut difference = times.difference(&averages[level], &averages[best]);
        difference.confidence = test_confidence;
        match difference.own_verdict() {
            Verdict::Identical | Verdict::EqualWithin(_) => equal.push(level),
            Verdict::Inconclusive(_) => unclear.push(level),
            Verdict::Lower | Verdict::Higher => {}
        }
    }
    let faster = fastest_first.iter().copied().take_while(|level| *level != best);
    let passed_over: Vec<_> = faster.filter(|level| !candidates.contains(level)).collect();
    for (levels, words) in [
        (equal, "These do as well"),
        (unclear, "These may do as well, but the trials cannot tell"),
        (passed_over, "These are no slower, but stall or fork more"),
    ] {
        if !levels.is_empty() {
            sentences.push(format!("{words}: {}.", timeouts(&levels)));
        }
    }
    Some(sentences.join(" "))
}
