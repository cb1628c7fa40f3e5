//! The view timeout with the shortest time per block.

use std::collections::BTreeMap;

use hustings_model::Metric;
use hustings_stats::contrast::{EQUALITY_MARGIN, Verdict};
use hustings_store::ScenarioRow;
use hustings_study::Key;

use crate::balance::{Balance, Fault};
use crate::recommendation::recommendation;
use crate::view::{Group, View, label};

/// One recommendation for a genesis. Else a finding for each setting of the other axes, and at most `room` of them.
pub fn best_timeouts(view: &View, room: usize) -> Vec<String> {
    if let Some(sentences) = recommendation(view) {
        return sentences;
    }
    let others: Vec<_> = view.keys().into_iter().filter(|key| *key != Key::ViewTimeoutMs).collect();
    if others.len() == view.axes.len() {
        return Vec::new();
    }
    let finding = |group: &Group| {
        let sentences = best_timeout(&group.rows, view.confidence)?;
        Some(if others.is_empty() { sentences } else { format!("With {}: {sentences}", label(&others, &group.levels)) })
    };
    let mut findings: Vec<_> = View::groups(&view.rows, &others).iter().filter_map(finding).take(room + 1).collect();
    if findings.len() > room {
        findings[room] =
            "For the best view_timeout_ms in the other settings, use `show --pivot view_timeout_ms --metric block_ms`."
                .into();
    }
    findings
}

/// Among scenarios that differ only in their timeout.
fn best_timeout(rows: &[&ScenarioRow], confidence: f64) -> Option<String> {
    let view = View::new(rows.iter().copied().filter(|row| row.trials > 0).collect(), confidence);
    let groups = View::groups(&view.rows, &[Key::ViewTimeoutMs]);
    if groups.len() < 2 {
        return None;
    }
    let balance = Balance::new(&view, &[Key::ViewTimeoutMs], &groups);
    let times = balance.of_metric(Metric::BlockMs, confidence);
    let averages = times.by_level();
    let mean = |level: usize| times.mean(&averages[level]);
    let timeout = |level: usize| groups[level].levels[0].to_string();
    // The best is picked after the fact, so each test allows for every pair that could have been.
    let test_confidence = 1.0 - (1.0 - confidence) / (groups.len() * (groups.len() - 1) / 2) as f64;

    let levels: Vec<_> = (0..groups.len()).filter(|level| !averages[*level].weights.is_empty()).collect();
    let faults = faults(&balance, &levels, test_confidence)?;
    let candidates = levels.iter().copied().filter(|level| !faults.contains_key(level));
    let settled = candidates.filter(|level| !mean(*level).is_open_ended());
    let Some(best) = settled.min_by(|a, b| mean(*a).mean.total_cmp(&mean(*b).mean)) else {
        return (!levels.is_empty())
            .then(|| "The best view_timeout_ms is not known, since block_ms has no upper end.".into());
    };

    // The other timeouts, under the words that describe them.
    let mut remarks = BTreeMap::<String, Vec<String>>::new();
    let mut is_trade_off = false;
    for &level in levels.iter().filter(|level| **level != best) {
        let mut difference = times.difference(&averages[level], &averages[best]);
        difference.confidence = test_confidence;
        let remark = match (difference.own_verdict(), faults.get(&level)) {
            (Verdict::Higher, _) => continue,
            (Verdict::Lower, Some(fault)) => {
                is_trade_off |= mean(level).mean < (1.0 - EQUALITY_MARGIN) * mean(best).mean;
                format!("Each of these is faster, but {}", fault.words())
            }
            (_, Some(fault)) => format!("Each of these may be as fast, but {}", fault.words()),
            (Verdict::Identical | Verdict::EqualWithin(_), None) => "These do as well".to_owned(),
            (_, None) => "These may do as well, but the trials cannot tell".to_owned(),
        };
        remarks.entry(remark).or_default().push(timeout(level));
    }
    let (name, block_ms) = (timeout(best), times.cell(&averages[best]).words());
    let mut sentences = vec![if is_trade_off {
        format!("No view_timeout_ms is best on every count. The safest is {name}, with a block_ms of {block_ms}.")
    } else {
        format!("The best view_timeout_ms is {name}, with a block_ms of {block_ms}.")
    }];
    sentences.extend(remarks.iter().map(|(remark, timeouts)| format!("{remark}: {}.", timeouts.join(", "))));
    Some(sentences.join(" "))
}

/// The levels that fail more than the safest one, and how. Stalls are looked at first, and the rest among those left.
fn faults(balance: &Balance, levels: &[usize], confidence: f64) -> Option<BTreeMap<usize, Fault>> {
    let mut faults = BTreeMap::new();
    for (rates, verb) in balance.failures(Metric::BlockMs, confidence) {
        let averages = rates.by_level();
        let rate = |level: usize| rates.mean(&averages[level]).mean;
        let left: Vec<_> = levels.iter().copied().filter(|level| !faults.contains_key(level)).collect();
        let safest = left.iter().copied().min_by(|a, b| rate(*a).total_cmp(&rate(*b)))?;
        for level in left {
            if let Some(fault) = Fault::of(0, &rates.difference(&averages[level], &averages[safest]), verb) {
                faults.insert(level, fault);
            }
        }
    }
    Some(faults)
}
