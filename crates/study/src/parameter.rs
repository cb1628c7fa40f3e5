//! The parameters of a score. Each is a key that its user names, and so an axis and a column like any other.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use hustings_model::Metric;
use hustings_text::{Invalid, require};

use crate::declaration::{Declaration, Topic, key};
use crate::keys::Key;
use crate::kind::Kind;

/// The most parameters in a study.
pub const MOST_PARAMETERS: usize = 32;

/// The columns of tables that are neither keys nor metrics.
const OTHER_COLUMNS: &[&str] = &[
    "scenario_id",
    "scenario",
    "scenarios",
    "crashed_names",
    "byzantine_names",
    "pool_size",
    "metric",
    "mean",
    "sd",
    "se",
    "ci_low",
    "ci_high",
    "q025",
    "median",
    "q975",
    "exact",
    "partial",
    "only_with",
    "averaged",
    "share",
    "fair_share",
    "value",
    "count",
    "p50",
    "p99",
    "p999",
    "params",
];

/// What all parameters have in common. [`Key::applies`] and [`Key::store`] also need the name.
pub static DECLARATION: Declaration =
    key("", Topic::Election, Kind::ANY_NUMBER, |_, _| {}).only_if(|_| false, "no score has that name in it");

impl Key {
    /// The parameter of this name, in any letter case.
    pub fn parameter(name: &str) -> Result<Self, Invalid> {
        let name = name.trim().to_lowercase();
        require!(
            hustings_formula::is_name(&name),
            "`{name}` cannot name a parameter; start with a letter, and go on with letters, digits or _"
        );
        let is_column_of = |metric: &str| OTHER_COLUMNS.iter().any(|column| name == format!("{metric}_{column}"));
        let is_taken = crate::score::is_built_in(&name)
            || OTHER_COLUMNS.contains(&name.as_str())
            || Metric::NAMES.iter().any(|metric| name == *metric || is_column_of(metric))
            || Self::ALL.iter().any(|key| key.name() == name);
        require!(!is_taken, "`{name}` means something else in formulas or tables; give the parameter another name");
        Ok(Self::Parameter(kept(name)))
    }
}

/// A key is copied freely, so its name lasts as long as the process. Each name is kept once.
fn kept(name: String) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = names.get(name.as_str()) {
        return known;
    }
    let name = name.leak();
    names.insert(name);
    name
}
