//! The columns of the summary, which has a row for each scenario and metric. Its file and `show` both take them from here.

use std::borrow::Cow;

use hustings_model::Metric;
use hustings_model::engine::Engine;
use hustings_stats::{Measure, Statistic};
use hustings_study::{Key, KeyedScenario, Kind, Study, Value};

/// What one row is made from.
#[derive(Debug, Clone, Copy)]
pub struct SummaryRow<'a> {
    /// For the keys that hold for all its scenarios.
    pub study: &'a Study,
    /// The row's scenario.
    pub scenario: &'a KeyedScenario,
    /// The engine that ran it.
    pub engine: Engine,
    /// The row's metric.
    pub metric: Metric,
    /// What the trials say of that.
    pub measure: &'a Measure,
}

/// A column of the summary.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Column {
    /// The scenario's id.
    ScenarioId,
    /// A key of the whole study.
    Setting(Key),
    /// A key of the scenario. One that can name nodes has their count here.
    Key(Key),
    /// The names that such a key gave.
    Names(Key),
    /// The candidates in a ballot, where `pool` may be a share.
    PoolSize,
    /// The engine.
    Engine,
    /// The metric.
    Metric,
    /// The trials in which the metric is defined.
    Trials,
    /// Its mean, its interval and so on.
    Statistic(Statistic),
}

/// One cell, of its column's type.
#[derive(Debug, Clone, PartialEq)]
pub enum Datum<'a> {
    /// A string.
    Text(Option<Cow<'a, str>>),
    /// An integer.
    Count(Option<u64>),
    /// A double.
    Real(Option<f64>),
}

impl Column {
    /// In order, for scenarios that have these keys.
    pub fn all(keys: &[Key]) -> Vec<Self> {
        let mut columns = vec![Self::ScenarioId];
        columns.extend([Key::Name, Key::Seed, Key::Confidence, Key::Precision, Key::PrecisionOf].map(Self::Setting));
        for &key in keys {
            columns.push(Self::Key(key));
            if matches!(key.kind(), Kind::Members) {
                columns.push(Self::Names(key));
            }
        }
        columns.extend([Self::PoolSize, Self::Engine, Self::Metric, Self::Trials]);
        columns.extend(Statistic::ALL.map(Self::Statistic));
        columns
    }

    /// As in the table's header.
    pub fn name(self) -> Cow<'static, str> {
        match self {
            Self::ScenarioId => "scenario_id".into(),
            Self::Setting(key) | Self::Key(key) => key.name().into(),
            Self::Names(key) => format!("{key}_names").into(),
            Self::PoolSize => "pool_size".into(),
            Self::Engine => "engine".into(),
            Self::Metric => "metric".into(),
            Self::Trials => "trials".into(),
            Self::Statistic(statistic) => statistic.name().into(),
        }
    }

    /// Whether it differs between the rows of one scenario.
    pub fn is_by_metric(self) -> bool {
        matches!(self, Self::Metric | Self::Trials | Self::Statistic(_))
    }

    /// Its cell in a row.
    pub fn of<'a>(self, row: &SummaryRow<'a>) -> Datum<'a> {
        let text = |text: &'a str| Datum::Text(Some(text.into()));
        match self {
            Self::ScenarioId => Datum::Text(Some(row.scenario.id().to_string().into())),
            Self::Setting(Key::Seed) => Datum::Count(Some(row.study.seed)),
            Self::Setting(Key::Confidence) => Datum::Real(Some(row.study.confidence)),
            Self::Setting(Key::Precision) => Datum::Real(row.study.precision.map(|precision| precision.share)),
            Self::Setting(Key::PrecisionOf) => {
                Datum::Text(row.study.precision.map(|precision| precision.metric.name().into()))
            }
            Self::Setting(_) => text(&row.study.name),
            Self::Key(key) => key_datum(key, row.scenario),
            Self::Names(key) => match row.scenario.get(key) {
                Value::Text(names) => text(names),
                _ => Datum::Text(None),
            },
            Self::PoolSize => Datum::Count(Some(row.scenario.election.pool as u64)),
            Self::Engine => text(row.engine.name()),
            Self::Metric => text(row.metric.name()),
            Self::Trials => Datum::Count(Some(row.measure.estimate.map_or(0, |estimate| estimate.trials))),
            Self::Statistic(statistic) => Datum::Real(statistic.of(row.measure)),
        }
    }
}

fn key_datum(key: Key, scenario: &KeyedScenario) -> Datum<'static> {
    let value = Some(scenario.get(key)).filter(|value| !value.is_null());
    match key.kind() {
        Kind::Count(..) | Kind::Members => Datum::Count(value.map(|_| scenario.count(key))),
        Kind::CountOrNone(..) => Datum::Count(value.and_then(Value::as_f64).map(|_| scenario.count(key))),
        Kind::Real(_) | Kind::RealOrNone(_) | Kind::Majority => Datum::Real(value.and_then(Value::as_f64)),
        _ => Datum::Text(value.map(|value| value.to_string().into())),
    }
}
