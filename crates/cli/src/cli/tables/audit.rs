//! An audit as tables.

use hustings_report::digits::significant;
use hustings_runner::MissedTurns;
use hustings_stats::audit::CountTest;
use hustings_text::number::counted;

use crate::{Audit, Cell, Finding, Format, Key, Table};

/// A table of the validators and one of the metrics. A format for programs takes one, with the metrics as columns.
pub fn audit(audit: &Audit, format: Format) -> Vec<Table> {
    let blocks = audit.counts.iter().sum::<u64>();
    let title = format!(
        "{} among {}, against {}",
        counted(blocks, "block"),
        counted(audit.names.len() as u64, "validator"),
        audit.scenario.describe(&[Key::Protocol, Key::Selection, Key::Pool]).replace("protocol=none ", "")
    );
    let mut validators = Table::new(title, ["validator", "blocks", "share", "fair_share"]);
    let row = |((name, count), fair): ((&String, &u64), &f64)| {
        vec![
            Cell::text(name),
            Cell::Count(*count),
            Cell::digits(Some(*count as f64 / blocks as f64), 4),
            Cell::digits(Some(*fair), 4),
        ]
    };
    validators.rows = audit.names.iter().zip(&audit.counts).zip(&audit.fair_shares).map(row).collect();
    let mut metrics = Table::new("", ["metric", "observed"]);
    metrics.rows =
        audit.metrics.iter().map(|(metric, value)| vec![Cell::text(metric), Cell::digits(Some(*value), 5)]).collect();
    let mut overall: Vec<_> = audit.metrics.iter().map(|(metric, value)| (metric.name(), *value)).collect();
    metrics.notes = match &audit.finding {
        Finding::Chance(test, simulated) => {
            overall.push(("overall_p_value", test.p_value));
            place_metrics(audit, simulated, &mut metrics);
            judge_counts(audit, test, &mut validators)
        }
        Finding::Rotation(rotation) => missed_turns(audit, rotation, &mut validators),
    };
    if !format.is_data() {
        return vec![validators, metrics];
    }
    overall
        .into_iter()
        .for_each(|(name, value)| add_column(&mut validators, name, std::iter::repeat(Cell::digits(Some(value), 7))));
    vec![Table { notes: metrics.notes, ..validators }]
}

fn add_column(table: &mut Table, name: &str, cells: impl Iterator<Item = Cell>) {
    table.columns.push(name.into());
    table.rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
}

fn place_metrics(audit: &Audit, simulated: &[Vec<f64>], table: &mut Table) {
    for (name, share) in [("model_q025", 0.025), ("model_median", 0.5), ("model_q975", 0.975)] {
        add_column(
            table,
            name,
            simulated.iter().map(|sorted| Cell::digits(sorted.get((share * sorted.len() as f64) as usize).copied(), 4)),
        );
    }
    let below = |((_, value), sorted): (&(_, f64), &Vec<f64>)| {
        Cell::digits(Some(sorted.partition_point(|other| other < value) as f64 / sorted.len() as f64), 3)
    };
    add_column(table, "share_of_trials_below", audit.metrics.iter().zip(simulated).map(below));
}

fn judge_counts(audit: &Audit, test: &CountTest, table: &mut Table) -> Vec<String> {
    let level = 1.0 - audit.confidence + 1e-12;
    let verdict = |node: usize| {
        (test.node_p_values[node] <= level).then_some(if audit.counts[node] as f64 > test.expected[node] {
            "too often"
        } else {
            "too seldom"
        })
    };
    add_column(
        table,
        "expected",
        test.expected
            .iter()
            .map(|count| Cell::rounded(Some(*count), Some((count / test.trials as f64).sqrt().max(0.1)))),
    );
    add_column(table, "p_value", test.node_p_values.iter().map(|p| Cell::digits(Some(*p), 2)));
    add_column(table, "leads", (0..audit.names.len()).map(|node| verdict(node).map_or(Cell::Empty, Cell::text)));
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
    notes.extend((test.p_too_even <= level / 10.0).then(|| {
        format!(
            "They are more even than the model makes them (p = {}), as under a rotation: try --selection round-robin.",
            significant(test.p_too_even, 2)
        )
    }));
    let flagged: Vec<_> = (0..audit.names.len())
        .filter_map(|node| Some(format!("{} leads {}", audit.names[node], verdict(node)?)))
        .collect();
    notes.push(format!(
        "{}. A validator's p-value allows for testing them all.",
        if flagged.is_empty() { "No validator stands out".into() } else { flagged.join("; ") }
    ));
    notes
}

fn missed_turns(audit: &Audit, rotation: &MissedTurns, table: &mut Table) -> Vec<String> {
    if rotation.missed.is_empty() {
        let blocks = audit.counts.iter().sum::<u64>() as f64;
        add_column(
            table,
            "short_of_its_turns",
            audit
                .counts
                .iter()
                .zip(&audit.fair_shares)
                .map(|(count, share)| Cell::Count(((share * blocks).floor() as u64).saturating_sub(*count))),
        );
        return vec!["A rotation has no randomness to test. A log with a row per block would show each missed turn, and the gaps between blocks.".into()];
    }
    add_column(table, "missed_turns", rotation.missed.iter().map(|missed| Cell::Count(*missed)));
    let mut notes = vec![format!(
        "A rotation has no randomness to test. With the validators taking turns in the order above, the log has {}.",
        counted(rotation.missed.iter().sum(), "missed turn")
    )];
    for (gaps, kind) in rotation.gaps.iter().zip(["in turn", "after a missed turn"]) {
        let [mean, median, max] =
            gaps.map_or([0.0; 3], |gaps| [gaps.mean, gaps.median, gaps.max]).map(|seconds| significant(seconds, 3));
        notes.extend(gaps.map(|gaps| {
            format!(
                "Gaps before the {} {kind}: mean {mean} s, median {median} s, longest {max} s.",
                counted(gaps.trials, "block")
            )
        }));
    }
    notes.extend((rotation.breaks > 0).then(|| {
        format!("The log leaves out blocks in {}, where no turn or gap is counted.", counted(rotation.breaks, "place"))
    }));
    notes
}
