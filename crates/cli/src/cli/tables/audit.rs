//! An audit as tables.

use hustings_report::digits::significant;
use hustings_runner::MissedTurns;
use hustings_stats::audit::CountTest;
use hustings_text::number::counted;

use crate::{Audit, Cell, Finding, Format, Key, Table};

/// Lets a p-value that equals the significance level count as significant, despite rounding.
const ROUNDING_SLACK: f64 = 1e-12;
/// The hint that counts are too even needs a p-value this many times below the significance level.
const TOO_EVEN_STRICTNESS: f64 = 10.0;

/// A table of the validators and one of the metrics. A format for programs takes one, with the metrics as columns.
pub fn audit(audit: &Audit, format: Format) -> Vec<Table> {
    let mut validators = validator_table(audit);
    let mut metrics = Table::new("", ["metric", "observed"]);
    for (metric, value) in &audit.metrics {
        metrics.rows.push(vec![Cell::text(metric), Cell::digits(Some(*value), 5)]);
    }
    match &audit.finding {
        Finding::Chance(test, simulated) => {
            add_model_columns(&mut metrics, audit, simulated);
            add_test_columns(&mut validators, audit, test);
            metrics.notes = test_notes(audit, test);
        }
        // A file of counts has no order in which to follow the turns.
        Finding::Rotation(turns) if turns.missed.is_empty() => {
            add_shortfall_column(&mut validators, audit);
            let note = "A rotation has no randomness to test. A log with the height of each block would show each missed turn, and the gaps between blocks.";
            metrics.notes = vec![note.into()];
        }
        Finding::Rotation(turns) => {
            add_column(&mut validators, "missed_turns", turns.missed.iter().map(|missed| Cell::Count(*missed)));
            if turns.unsure.iter().any(|turns| *turns > 0) {
                add_column(&mut validators, "unsure_turns", turns.unsure.iter().map(|turns| Cell::Count(*turns)));
            }
            metrics.notes = rotation_notes(turns);
        }
    }
    if audit.metrics.is_empty() {
        metrics.columns.clear();
    }
    if !format.is_data() {
        return vec![validators, metrics];
    }
    for (metric, value) in &audit.metrics {
        add_constant_column(&mut validators, metric.name(), *value);
    }
    if let Finding::Chance(test, _) = &audit.finding {
        add_constant_column(&mut validators, "overall_p_value", test.p_value);
    }
    validators.notes = metrics.notes;
    vec![validators]
}

fn validator_table(audit: &Audit) -> Table {
    let blocks = audit.counts.iter().sum::<u64>();
    let title = format!(
        "{} among {}, against {}",
        counted(blocks, "block"),
        counted(audit.names.len() as u64, "validator"),
        audit.scenario.describe(&[Key::Protocol, Key::Selection, Key::Pool]).replace("protocol=none ", "")
    );
    let mut table = Table::new(title, ["validator", "blocks", "share", "fair_share"]);
    for (node, name) in audit.names.iter().enumerate() {
        let count = audit.counts[node];
        table.rows.push(vec![
            Cell::text(name),
            Cell::Count(count),
            Cell::digits(Some(count as f64 / blocks as f64), 4),
            Cell::digits(audit.fair_shares.get(node).copied(), 4),
        ]);
    }
    table
}

fn add_column(table: &mut Table, name: &str, cells: impl Iterator<Item = Cell>) {
    table.columns.push(name.into());
    for (row, cell) in table.rows.iter_mut().zip(cells) {
        row.push(cell);
    }
}

fn add_constant_column(table: &mut Table, name: &str, value: f64) {
    add_column(table, name, std::iter::repeat(Cell::digits(Some(value), 7)));
}

/// Where each of the log's metrics falls among its simulated values, which are sorted.
fn add_model_columns(table: &mut Table, audit: &Audit, simulated: &[Vec<f64>]) {
    for (name, probability) in [("model_q025", 0.025), ("model_median", 0.5), ("model_q975", 0.975)] {
        let quantiles = simulated.iter().map(|sorted| {
            let rank = (probability * sorted.len() as f64) as usize;
            Cell::digits(sorted.get(rank).copied(), 4)
        });
        add_column(table, name, quantiles);
    }
    let shares_below = audit.metrics.iter().zip(simulated).map(|((_, observed), sorted)| {
        let below = sorted.partition_point(|value| value < observed);
        Cell::digits(Some(below as f64 / sorted.len() as f64), 3)
    });
    add_column(table, "share_of_trials_below", shares_below);
}

fn significance_level(audit: &Audit) -> f64 {
    1.0 - audit.confidence + ROUNDING_SLACK
}

/// How a node's count departs from the model, if it does so significantly.
fn verdict(audit: &Audit, test: &CountTest, node: usize) -> Option<&'static str> {
    let is_significant = test.node_p_values[node] <= significance_level(audit);
    if !is_significant {
        None
    } else if audit.counts[node] as f64 > test.expected[node] {
        Some("too often")
    } else {
        Some("too seldom")
    }
}

fn add_test_columns(table: &mut Table, audit: &Audit, test: &CountTest) {
    let expected = test.expected.iter().map(|count| {
        // A Poisson count's standard error is close enough to choose how many digits to show.
        let standard_error = (count / test.trials as f64).sqrt();
        Cell::rounded(Some(*count), Some(standard_error.max(0.1)))
    });
    add_column(table, "expected", expected);
    add_column(table, "p_value", test.node_p_values.iter().map(|p| Cell::digits(Some(*p), 2)));
    let verdicts = (0..audit.names.len()).map(|node| verdict(audit, test, node).map_or(Cell::Empty, Cell::text));
    add_column(table, "leads", verdicts);
}

fn test_notes(audit: &Audit, test: &CountTest) -> Vec<String> {
    let level = significance_level(audit);
    let fit = if test.p_value <= level {
        "further from the model than chance allows"
    } else {
        "no further from the model than chance allows"
    };
    let mut notes = vec![format!(
        "The counts are {fit}: p = {}, from {} of the same length.",
        significant(test.p_value, 2),
        counted(test.trials as u64, "simulated trial")
    )];
    if test.p_too_even <= level / TOO_EVEN_STRICTNESS {
        notes.push(format!(
            "They are more even than the model makes them (p = {}), as under a rotation: try --selection round-robin.",
            significant(test.p_too_even, 2)
        ));
    }
    let mut flagged = Vec::new();
    for (node, name) in audit.names.iter().enumerate() {
        if let Some(verdict) = verdict(audit, test, node) {
            flagged.push(format!("{name} leads {verdict}"));
        }
    }
    let summary = if flagged.is_empty() { "No validator stands out".into() } else { flagged.join("; ") };
    notes.push(format!("{summary}. A validator's p-value allows for testing them all."));
    notes
}

/// How many blocks each validator is short of the turns that a rotation would have given it.
fn add_shortfall_column(table: &mut Table, audit: &Audit) {
    let blocks = audit.counts.iter().sum::<u64>() as f64;
    let shortfalls = audit.counts.iter().enumerate().map(|(node, count)| match audit.fair_shares.get(node) {
        Some(share) => Cell::Count(((share * blocks).floor() as u64).saturating_sub(*count)),
        None => Cell::Empty,
    });
    add_column(table, "short_of_its_turns", shortfalls);
}

fn rotation_notes(turns: &MissedTurns) -> Vec<String> {
    let mut notes = vec![format!(
        "A rotation has no randomness to test. With the validators taking turns in the order above, the log has {}.",
        counted(turns.missed.iter().sum(), "missed turn")
    )];
    for (gaps, kind) in turns.gaps.iter().zip(["in turn", "after a missed turn"]) {
        let Some(gaps) = gaps else { continue };
        notes.push(format!(
            "The {} {kind} took: mean {} s, median {} s, longest {} s.",
            counted(gaps.trials, "block"),
            significant(gaps.mean, 3),
            significant(gaps.median, 3),
            significant(gaps.max, 3)
        ));
    }
    if turns.uses_next_timestamp && turns.gaps.iter().any(Option::is_some) {
        notes.push(
            "This client fixes a block's timestamp before any turn is missed. So the time that a block took is counted from its \
             timestamp to the next block's."
                .into(),
        );
    }
    if turns.unsure.iter().any(|turns| *turns > 0) {
        notes.push(
            "unsure_turns are not counted as missed, since the node may not have been a validator then. They came before its first \
             block or after its last, or the next block was not late."
                .into(),
        );
    }
    if let Some(height) = turns.departs_at {
        notes.push(format!(
            "From about height {height}, the proposers no longer follow the roster's priorities, as happens when a power changes. \
             To audit the later blocks, give the /validators reply of a later height."
        ));
    }
    if turns.unjudged > 0 {
        notes.push(format!("For {}, the log cannot say who was due.", counted(turns.unjudged, "block")));
    }
    if turns.breaks > 0 {
        let places = counted(turns.breaks, "place");
        notes.push(format!("The log leaves out blocks in {places}, where no turn or gap is counted."));
    }
    notes
}
