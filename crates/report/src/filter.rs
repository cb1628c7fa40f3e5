//! `--where` and `--sort`: which scenarios are shown, and in what order.

use std::cmp::Ordering;

use hustings_model::Metric;
use hustings_store::ScenarioRow;
use hustings_study::{Key, Kind, Topic, Value, keys_of};
use hustings_text::spelling::{self, fold};
use hustings_text::{Invalid, invalid, require};

/// What scenarios can be picked or sorted by.
#[derive(Clone, Copy)]
pub enum Subject {
    Key(Key),
    Metric(Metric),
}

impl Subject {
    pub fn named(name: &str, rows: &[&ScenarioRow]) -> Result<Self, Invalid> {
        let keys = [Key::ALL, &keys_of(rows.iter().map(|row| &row.scenario))].concat();
        let keys = keys.into_iter().map(|key| (key.name(), Self::Key(key)));
        let metrics = Metric::ALL.iter().map(|metric| (metric.name(), Self::Metric(*metric)));
        spelling::choose("key or metric", name, keys.chain(metrics))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Key(key) => key.name(),
            Self::Metric(metric) => metric.name(),
        }
    }

    pub fn metric(self) -> Option<Metric> {
        if let Self::Metric(metric) = self { Some(metric) } else { None }
    }

    /// A metric's exact value where there is one, since a rare event may be missing from the trials. Else its mean.
    fn value_in(self, row: &ScenarioRow) -> Value {
        match self {
            Self::Key(Key::Trials) => Value::Count(row.trials),
            Self::Key(key) => row.scenario.meaning(key, row.scenario.get(key)),
            // Chance raises every estimate of it, so beside those an exact value would look too good.
            Self::Metric(Metric::Unfairness) => row.mean(Metric::Unfairness).map_or(Value::Null, Value::Real),
            Self::Metric(metric) => row.metric(metric).exact.or(row.mean(metric)).map_or(Value::Null, Value::Real),
        }
    }
}

/// Keeps the rows that pass a filter such as `nodes=4,10` or `dispersion<=1.2`. Returns the metric that it tests, if any.
pub fn apply(filter: &str, rows: &mut Vec<&ScenarioRow>) -> Result<Option<Metric>, Invalid> {
    let (name, test) = filter.find(['=', '<', '>']).map(|place| filter.split_at(place)).ok_or_else(|| {
        invalid!("write `{filter}` as distribution=weibull or \"dispersion<=1.2\", with quotes around < and >")
    })?;
    if let Some(values) = test.strip_prefix('=') {
        keep_levels(name, values.trim_start_matches('='), rows)?;
        return Ok(None);
    }
    let subject = Subject::named(name, rows)?;
    let side = if test.starts_with('<') { Ordering::Less } else { Ordering::Greater };
    let text = test[1..].trim_start_matches('=');
    let allows_equal = text.len() + 1 < test.len();
    let limit = match subject {
        Subject::Key(key) if matches!(key.kind(), Kind::Nodes(_) | Kind::Members) => {
            key.kind().parse(text)?.swap_remove(0)
        }
        _ => Kind::ANY_NUMBER.parse(text)?.swap_remove(0),
    };
    require!(!text.contains(".."), "`{text}` is a range; compare {} with one number", subject.name());
    require!(
        rows.iter().any(|row| subject.value_in(row).as_f64().is_some()),
        "{} is not a number in any of these scenarios, so it cannot be compared with < or >",
        subject.name()
    );
    rows.retain(|row| {
        let limit = if let Subject::Key(key) = subject { row.scenario.meaning(key, &limit) } else { limit.clone() };
        let order =
            subject.value_in(row).as_f64().zip(limit.as_f64()).and_then(|(value, limit)| value.partial_cmp(&limit));
        order == Some(side) || (allows_equal && order == Some(Ordering::Equal))
    });
    Ok(subject.metric())
}

fn keep_levels(name: &str, values: &str, rows: &mut Vec<&ScenarioRow>) -> Result<(), Invalid> {
    let texts = split_outside_brackets(values);
    if ["scenario_id", "scenario"].contains(&name.trim()) {
        rows.retain(|row| texts.iter().any(|id| row.scenario.id().to_string().starts_with(id)));
        return Ok(());
    }
    let key = match Subject::named(name, rows)? {
        Subject::Key(key) => key,
        Subject::Metric(metric) => return Err(invalid!("{metric} is a metric; test it with <, <=, > or >=")),
    };
    if key == Key::Engine {
        rows.retain(|row| texts.iter().any(|engine| engine.eq_ignore_ascii_case(row.engine.name())));
        return Ok(());
    }
    require!(key.topic() != Topic::Study, "{key} holds for the whole run, so it cannot pick scenarios");
    let mut levels = Vec::new();
    for text in texts {
        if matches!(key, Key::Parameter(_)) && fold(text) == "none" {
            levels.push(Value::Null);
            continue;
        }
        levels.extend(key.kind().parse(text).map_err(|error| error.at(key))?);
    }
    let is_at = |row: &ScenarioRow, level: &Value| match (key.kind(), row.scenario.get(key), level) {
        (Kind::Rule | Kind::Protocol, own, _) => fold(&own.to_string()) == fold(&level.to_string()),
        (Kind::File(_), own, _) => own.to_string() == level.to_string(),
        (_, Value::Formula(own), Value::Formula(wanted)) => own.canonical() == wanted.canonical(),
        (_, own, Value::Null) if matches!(key, Key::Parameter(_)) => own.is_null(),
        _ => row.scenario.is_at(key, level),
    };
    rows.retain(|row| levels.iter().any(|level| is_at(row, level)));
    Ok(())
}

/// Splits at commas, but not at those between a function's arguments.
fn split_outside_brackets(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).collect()
}

/// One term of `--sort`.
pub struct Order {
    pub subject: Subject,
    is_descending: bool,
}

impl Order {
    /// A name sorts from the lowest up, and a name after `-` from the highest down.
    pub fn named(text: &str, rows: &[&ScenarioRow]) -> Result<Self, Invalid> {
        let name = text.trim().trim_start_matches('-');
        let subject = Subject::named(name, rows).map_err(|error| error.at("--sort"))?;
        require!(
            rows.iter().any(|row| !subject.value_in(row).is_null()),
            "--sort: {name} has no value in any of these scenarios; choose another"
        );
        Ok(Self { subject, is_descending: text.trim().starts_with('-') })
    }

    /// What has no value goes last.
    pub fn compare(&self, a: &Value, b: &Value) -> Ordering {
        let rising = a.cmp(b);
        a.is_null().cmp(&b.is_null()).then(if self.is_descending { rising.reverse() } else { rising })
    }

    /// Scenarios that tie stay in the order that they had.
    pub fn sort(&self, rows: &mut [&ScenarioRow]) {
        rows.sort_by(|a, b| self.compare(&self.subject.value_in(a), &self.subject.value_in(b)));
    }
}
