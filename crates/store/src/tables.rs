//! The four tables, and the rows that a scenario's totals give in each.

use std::collections::HashMap;

use arrow_array::{ArrayRef, RecordBatch};
use hustings_model::engine::Engine;
use hustings_model::{Invalid, Key, Kind, Metric, Network, Scenario, Value, spelling};
use hustings_stats::exact::Exact;
use hustings_stats::{Measure, Series, Statistic, Support, Totals, never_leads};
use hustings_study::Study;

use crate::Plan;
use crate::columns::{batch, counts, reals, texts};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Table {
    Summary,
    Nodes,
    Histograms,
    Blocks,
}

/// All that the tables say of one scenario.
pub(crate) struct Analysis<'a> {
    id: String,
    scenario: &'a Scenario,
    engine: Engine,
    totals: Totals,
    /// In the order of the scenario's metrics.
    measures: Vec<Measure>,
    /// By node: the rounds that it led per trial, and its fair share of them.
    wins: Vec<Measure>,
    fair_shares: Vec<f64>,
}

impl<'a> Analysis<'a> {
    pub fn new(plan: &'a Plan, case: usize, network: &Network, totals: Totals, exact: &Exact) -> Self {
        let scenario = plan.scenario(case);
        let confidence = plan.study.confidence;
        let measure = |metric: &Metric| Measure {
            exact: exact.mean(*metric),
            ..Measure::of(*metric, scenario, network, &totals, confidence)
        };
        Self {
            id: scenario.id().to_string(),
            scenario,
            engine: plan.engines[case],
            measures: scenario.metrics().iter().map(measure).collect(),
            wins: measure_wins(scenario, network, &totals, exact, confidence),
            fair_shares: network.fair_shares(),
            totals,
        }
    }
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

impl Table {
    pub const ALL: [Self; 4] = [Self::Summary, Self::Nodes, Self::Histograms, Self::Blocks];

    pub fn name(self) -> &'static str {
        match self {
            Self::Summary => "summary",
            Self::Nodes => "nodes",
            Self::Histograms => "histograms",
            Self::Blocks => "blocks",
        }
    }

    pub fn named(name: &str) -> Result<Self, Invalid> {
        spelling::choose("table", name, Self::ALL.map(|table| (table.name(), table)))
    }

    pub fn file_name(self) -> String {
        format!("{}.parquet", self.name())
    }

    /// Those that a run of this plan writes.
    pub(crate) fn of(plan: &Plan) -> Vec<Self> {
        let has_blocks = plan.study.cases.iter().any(|case| case.scenario.protocol().is_some());
        Self::ALL.into_iter().filter(|table| *table != Self::Blocks || has_blocks).collect()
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

fn statistic_column<'a>(statistic: Statistic, measures: impl Iterator<Item = &'a Measure>) -> (String, ArrayRef) {
    (statistic.name().into(), reals(measures.map(|measure| statistic.of(measure))))
}

fn summary(study: &Study, analyses: &[Analysis]) -> RecordBatch {
    // Each scenario comes once for each of its metrics.
    let rows = || analyses.iter().flat_map(|analysis| analysis.measures.iter().map(move |_| analysis));
    let measures = || analyses.iter().flat_map(|analysis| &analysis.measures);
    let metrics = analyses.iter().flat_map(|analysis| analysis.scenario.metrics());
    let mut table = vec![
        ("scenario_id".to_owned(), texts(rows().map(|row| Some(&row.id)))),
        (Key::Name.to_string(), texts(rows().map(|_| Some(&study.name)))),
        (Key::Seed.to_string(), counts(rows().map(|_| Some(study.seed)))),
        (Key::Confidence.to_string(), reals(rows().map(|_| Some(study.confidence)))),
        (Key::Precision.to_string(), reals(rows().map(|_| study.precision.map(|(share, _)| share)))),
        (Key::PrecisionOf.to_string(), texts(rows().map(|_| study.precision.map(|(_, metric)| metric.name())))),
    ];
    let scenarios: Vec<_> = rows().map(|row| row.scenario).collect();
    for key in Key::of_scenarios() {
        table.extend(key_columns(key, &scenarios));
    }
    table.extend([
        ("pool_size".into(), counts(rows().map(|row| Some(row.scenario.pool_size() as u64)))),
        ("engine".into(), texts(rows().map(|row| Some(row.engine.name())))),
        ("metric".into(), texts(metrics.map(|metric| Some(metric.name())))),
        ("trials".into(), counts(measures().map(|measure| Some(measure.estimate.map_or(0, |found| found.trials))))),
    ]);
    table.extend(Statistic::ALL.map(|statistic| statistic_column(statistic, measures())));
    batch(table)
}

/// A key's column. One that can name nodes has their count, and a second column for the names.
fn key_columns(key: Key, scenarios: &[&Scenario]) -> Vec<(String, ArrayRef)> {
    let values = || scenarios.iter().map(|scenario| Some(scenario.get(key)).filter(|value| !value.is_null()));
    let column = match key.kind() {
        Kind::Count(..) | Kind::Members => {
            counts(scenarios.iter().zip(values()).map(|(scenario, value)| value.map(|_| scenario.count(key))))
        }
        Kind::Real(_) | Kind::Majority => reals(values().map(|value| value?.as_f64())),
        _ => texts(values().map(|value| value.map(Value::to_string))),
    };
    let mut columns = vec![(key.to_string(), column)];
    if matches!(key.kind(), Kind::Members) {
        let names = values().map(|value| value.filter(|value| matches!(value, Value::Text(_))).map(Value::to_string));
        columns.push((format!("{key}_names"), texts(names)));
    }
    columns
}

fn nodes(analyses: &[Analysis]) -> RecordBatch {
    let rows = || analyses.iter().flat_map(|analysis| (0..analysis.wins.len()).map(move |node| (analysis, node)));
    let shares = analyses.iter().flat_map(|analysis| {
        let wins = &analysis.totals.wins;
        let elected = wins.iter().map(|(sum, _)| sum).sum::<u128>() as f64;
        (0..analysis.wins.len()).map(move |node| wins.get(node).map(|(sum, _)| *sum as f64 / elected))
    });
    let mut table = vec![
        ("scenario_id".to_owned(), texts(rows().map(|(analysis, _)| Some(&analysis.id)))),
        ("node".into(), counts(rows().map(|(_, node)| Some(node as u64)))),
        ("name".into(), texts(rows().map(|(analysis, node)| analysis.scenario.names().get(node)))),
        ("share".into(), reals(shares)),
        ("fair_share".into(), reals(rows().map(|(analysis, node)| Some(analysis.fair_shares[node])))),
    ];
    for statistic in [Statistic::Mean, Statistic::Se, Statistic::CiLow, Statistic::CiHigh, Statistic::Exact] {
        table.push(statistic_column(statistic, analyses.iter().flat_map(|analysis| &analysis.wins)));
    }
    batch(table)
}

/// One metric's totals in one scenario.
struct NamedSeries<'a> {
    id: &'a str,
    metric: Metric,
    series: &'a Series,
}

fn histograms(analyses: &[Analysis]) -> RecordBatch {
    let mut all = Vec::new();
    for analysis in analyses {
        for (&metric, series) in analysis.scenario.metrics().iter().zip(&analysis.totals.metrics) {
            all.push(NamedSeries { id: &analysis.id, metric, series });
        }
    }
    let rows = || all.iter().flat_map(|named| named.series.histogram.buckets().map(move |bucket| (named, bucket)));
    batch(vec![
        ("scenario_id", texts(rows().map(|(named, _)| Some(named.id)))),
        ("metric", texts(rows().map(|(named, _)| Some(named.metric.name())))),
        ("value", reals(rows().map(|(named, (value, _))| Some(named.series.clamp(value))))),
        ("count", counts(rows().map(|(_, (_, count))| Some(count)))),
    ])
}

fn blocks(analyses: &[Analysis]) -> RecordBatch {
    let mut rows = Vec::new();
    for analysis in analyses.iter().filter(|analysis| analysis.scenario.protocol().is_some()) {
        for (metric, series) in [Metric::CommitMs, Metric::BlockMs].into_iter().zip(&analysis.totals.blocks) {
            rows.push(NamedSeries { id: &analysis.id, metric, series });
        }
    }
    let quantile = |share| reals(rows.iter().map(|row| row.series.quantile(share)));
    batch(vec![
        ("scenario_id", texts(rows.iter().map(|row| Some(row.id)))),
        ("metric", texts(rows.iter().map(|row| Some(row.metric.name())))),
        ("p50", quantile(0.5)),
        ("p99", quantile(0.99)),
        ("p999", quantile(0.999)),
        ("max", reals(rows.iter().map(|row| Some(row.series.estimate()?.max)))),
    ])
}
