//! The four tables, and the rows that a scenario's totals give in each.

use std::collections::{BTreeMap, HashMap};

use arrow_array::{ArrayRef, RecordBatch};
use hustings_model::engine::Engine;
use hustings_model::{Metric, Network, Scenario};
use hustings_stats::exact::Exact;
use hustings_stats::{BlockTimes, Measure, Statistic, Support, Totals, never_leads};
use hustings_study::{KeyedScenario, Study};
use hustings_text::{Invalid, spelling};
use rayon::prelude::*;

use crate::columns::{batch, counts, of_data, reals, texts};
use crate::plan::Plan;
use crate::summary::{Column, SummaryRow};

/// A table in a run's folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StoredTable {
    /// A row for each scenario and metric.
    Summary,
    /// A row for each scenario and node.
    Nodes,
    /// A row for each scenario, metric and bucket.
    Histograms,
    /// Under a protocol, a row for each scenario and each time that single blocks have.
    Blocks,
}

/// The tables of a run that has no folder.
#[derive(Debug)]
pub struct Tables(pub Vec<(StoredTable, RecordBatch)>);

impl Tables {
    /// From each case's totals. It must be called in a pool of threads.
    pub fn of(plan: &Plan, totals: Vec<Totals>) -> Self {
        let analyse = |(case, totals)| {
            let network = Network::of(plan.scenario(case));
            Analysis::new(plan, case, &network, totals, &Exact::of(plan.scenario(case), &network))
        };
        let analyses: Vec<_> = totals.into_par_iter().enumerate().map(analyse).collect();
        Self(StoredTable::of(plan).into_iter().map(|table| (table, table.rows(&plan.study, &analyses))).collect())
    }
}

/// All that the tables say of one scenario.
pub(crate) struct Analysis<'a> {
    id: String,
    scenario: &'a KeyedScenario,
    engine: Engine,
    totals: Totals,
    measures: BTreeMap<Metric, Measure>,
    /// By node: the rounds that it led per trial, and its fair share of them.
    wins: Vec<Measure>,
    fair_shares: Vec<f64>,
}

impl<'a> Analysis<'a> {
    pub fn new(plan: &'a Plan, case: usize, network: &Network, totals: Totals, exact: &Exact) -> Self {
        let scenario = plan.scenario(case);
        let confidence = plan.study.confidence;
        let measure = |metric| match metric {
            // The few trials that kept up by luck say nothing of a load that is too high.
            Metric::TxLatencyMs if saturated_share(&totals) > 0.5 => Measure::default(),
            _ => Measure { exact: exact.mean(metric), ..Measure::of(metric, scenario, network, &totals, confidence) },
        };
        Self {
            id: scenario.id().to_string(),
            scenario,
            engine: plan.engines[case],
            measures: scenario.metrics().into_iter().map(|metric| (metric, measure(metric))).collect(),
            wins: measure_wins(scenario, network, &totals, exact, confidence),
            fair_shares: network.fair_shares(),
            totals,
        }
    }
}

fn saturated_share(totals: &Totals) -> f64 {
    totals.metrics.get(&Metric::Saturated).and_then(|series| series.estimate()).map_or(0.0, |share| share.mean)
}

/// The times of single blocks or transactions, unless they mean nothing.
pub(crate) fn single_times(totals: &Totals, metric: Metric) -> Option<&BlockTimes> {
    // The times of transactions are pooled before it is known which trials are saturated.
    let is_spoilt = metric == Metric::TxLatencyMs && saturated_share(totals) > 0.0;
    totals.blocks.get(&metric).filter(|_| !is_spoilt)
}

fn measure_wins(
    scenario: &Scenario,
    network: &Network,
    totals: &Totals,
    exact: &Exact,
    confidence: f64,
) -> Vec<Measure> {
    let support = Support::of_wins(scenario, network);
    // Among many nodes most share their sums with others, and an interval takes microseconds.
    let mut known = HashMap::new();
    let mut measure = |node: usize| {
        let is_fixed = support.is_fixed || never_leads(scenario, network.roles[node]);
        let measure = known.entry((totals.wins.get(node).copied(), is_fixed)).or_insert_with(|| {
            let estimate = totals.wins_of(node);
            let interval = estimate.and_then(|estimate| estimate.interval(confidence, Support { is_fixed, ..support }));
            Measure { estimate, interval, exact: None }
        });
        Measure { exact: exact.wins.get(node).copied(), ..*measure }
    };
    (0..network.nodes()).map(&mut measure).collect()
}

impl StoredTable {
    /// In the order in which they are written.
    pub const ALL: [Self; 4] = [Self::Summary, Self::Nodes, Self::Histograms, Self::Blocks];

    /// As `--table` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Summary => "summary",
            Self::Nodes => "nodes",
            Self::Histograms => "histograms",
            Self::Blocks => "blocks",
        }
    }

    /// The table of this name.
    pub fn named(name: &str) -> Result<Self, Invalid> {
        spelling::choose("table", name, Self::ALL.map(|table| (table.name(), table)))
    }

    /// Its file in the run's folder.
    pub fn file_name(self) -> String {
        format!("{}.parquet", self.name())
    }

    /// Those that a run of this plan writes.
    pub(crate) fn of(plan: &Plan) -> Vec<Self> {
        Self::ALL.into_iter().filter(|table| *table != Self::Blocks || plan.has_protocol()).collect()
    }

    pub(crate) fn rows(self, study: &Study, analyses: &[Analysis]) -> RecordBatch {
        match self {
            Self::Summary => summary(study, analyses),
            Self::Nodes => nodes(analyses),
            Self::Histograms => histograms(analyses),
            Self::Blocks => blocks(analyses),
        }
    }
}

fn summary(study: &Study, analyses: &[Analysis]) -> RecordBatch {
    let mut by_scenario = Vec::new();
    for analysis in analyses {
        let row = |(&metric, measure)| SummaryRow {
            study,
            scenario: analysis.scenario,
            engine: analysis.engine,
            metric,
            measure,
        };
        by_scenario.push(analysis.measures.iter().map(row).collect::<Vec<_>>());
    }
    let column = |column: Column| {
        let mut data = Vec::new();
        for rows in &by_scenario {
            if column.is_by_metric() {
                data.extend(rows.iter().map(|row| column.of(row)));
            } else {
                data.extend(std::iter::repeat_n(column.of(&rows[0]), rows.len()));
            }
        }
        (column.name(), of_data(&data))
    };
    batch(Column::all(&study.keys()).into_iter().map(column).collect())
}

fn nodes(analyses: &[Analysis]) -> RecordBatch {
    let rows = || analyses.iter().flat_map(|analysis| (0..analysis.wins.len()).map(move |node| (analysis, node)));
    let shares = analyses.iter().flat_map(|analysis| {
        let wins = &analysis.totals.wins;
        let elected = wins.iter().map(|wins| wins.sum).sum::<u128>() as f64;
        (0..analysis.wins.len()).map(move |node| wins.get(node).map(|wins| wins.sum as f64 / elected))
    });
    let mut table: Vec<(&str, ArrayRef)> = vec![
        ("scenario_id", texts(rows().map(|(analysis, _)| Some(&analysis.id)))),
        ("node", counts(rows().map(|(_, node)| Some(node as u64)))),
        ("name", texts(rows().map(|(analysis, node)| analysis.scenario.validators.names.get(node)))),
        ("share", reals(shares)),
        ("fair_share", reals(rows().map(|(analysis, node)| Some(analysis.fair_shares[node])))),
    ];
    for statistic in [Statistic::Mean, Statistic::Se, Statistic::CiLow, Statistic::CiHigh, Statistic::Exact] {
        table.push((statistic.name(), reals(rows().map(|(analysis, node)| statistic.of(&analysis.wins[node])))));
    }
    batch(table)
}

fn histograms(analyses: &[Analysis]) -> RecordBatch {
    struct Row<'a> {
        id: &'a str,
        metric: Metric,
        value: f64,
        count: u64,
    }
    let mut rows = Vec::new();
    for analysis in analyses {
        for (&metric, series) in &analysis.totals.metrics {
            for bucket in series.histogram.buckets() {
                rows.push(Row { id: &analysis.id, metric, value: series.clamp(bucket.value), count: bucket.count });
            }
        }
    }
    batch(vec![
        ("scenario_id", texts(rows.iter().map(|row| Some(row.id)))),
        ("metric", texts(rows.iter().map(|row| Some(row.metric.name())))),
        ("value", reals(rows.iter().map(|row| Some(row.value)))),
        ("count", counts(rows.iter().map(|row| Some(row.count)))),
    ])
}

fn blocks(analyses: &[Analysis]) -> RecordBatch {
    struct Row<'a> {
        id: &'a str,
        metric: Metric,
        /// Nothing if no block committed.
        times: Option<&'a BlockTimes>,
    }
    let mut rows = Vec::new();
    for analysis in analyses {
        for &metric in analysis.measures.keys().filter(|metric| metric.is_timed_by_block()) {
            rows.push(Row { id: &analysis.id, metric, times: single_times(&analysis.totals, metric) });
        }
    }
    let quantile = |share| reals(rows.iter().map(|row| row.times?.quantile(share)));
    batch(vec![
        ("scenario_id", texts(rows.iter().map(|row| Some(row.id)))),
        ("metric", texts(rows.iter().map(|row| Some(row.metric.name())))),
        ("p50", quantile(0.5)),
        ("p99", quantile(0.99)),
        ("p999", quantile(0.999)),
        ("max", reals(rows.iter().map(|row| row.times?.max()))),
    ])
}
