//! A table of results, before it is put in any format.

use std::collections::BTreeMap;

use hustings_stats::Measure;
use hustings_study::Value;
use hustings_text::number::grouped;
use hustings_text::{Invalid, spelling};

use crate::digits::{at_least, rounded, significant};

/// How a table is printed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    /// Aligned columns, for a terminal.
    #[default]
    Table,
    /// Comma-separated values.
    Csv,
    /// A list with an object for each row.
    Json,
    /// A GitHub table.
    Markdown,
    /// A `table` with the title as its caption, or a bare `tabular` if there is no title. It needs booktabs and graphicx.
    Latex,
}

impl Format {
    /// As `--format` takes it.
    pub fn named(name: &str) -> Result<Self, Invalid> {
        let formats = [
            ("table", Self::Table),
            ("csv", Self::Csv),
            ("json", Self::Json),
            ("markdown", Self::Markdown),
            ("latex", Self::Latex),
        ];
        spelling::choose("format", name, formats)
    }

    /// Whether programs read it, so that it has no room for a title or notes.
    pub fn is_data(self) -> bool {
        matches!(self, Self::Csv | Self::Json)
    }
}

/// One cell of a table.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Cell {
    /// Nothing.
    #[default]
    Empty,
    /// Words, which stay words in every format.
    Text(String),
    /// A whole number.
    Count(u64),
    /// A number, and its digits as they are shown.
    Number(f64, String),
    /// A mean and its confidence interval. As data it takes three columns.
    Mean {
        /// The mean.
        mean: f64,
        /// The ends of its interval.
        interval: Option<(f64, f64)>,
        /// Its standard error, which says how many digits it deserves.
        se: Option<f64>,
    },
    /// A mean whose interval has no upper end. As data it takes the same three columns, with the last one empty.
    AtLeast {
        /// The lower end.
        low: f64,
        /// The mean of the trials.
        mean: f64,
        /// Their median, if they are one scenario's.
        median: Option<f64>,
    },
    /// The same mean, in a column of plain numbers. As data it is the mean alone.
    LowerEnd {
        /// The lower end.
        low: f64,
        /// The mean of the trials.
        mean: f64,
    },
}

impl Cell {
    /// Anything that can be written, as words.
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    /// To the digits that the standard error supports.
    pub fn rounded(value: Option<f64>, se: Option<f64>) -> Self {
        value.filter(|value| value.is_finite()).map_or(Self::Empty, |value| Self::Number(value, rounded(value, se)))
    }

    /// To so many significant digits.
    pub fn digits(value: Option<f64>, digits: usize) -> Self {
        value
            .filter(|value| value.is_finite())
            .map_or(Self::Empty, |value| Self::Number(value, significant(value, digits)))
    }

    /// A key's value.
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Empty,
            Value::Count(count) => Self::Count(*count),
            Value::Real(real) => Self::Number(*real, value.to_string()),
            _ => Self::text(value),
        }
    }

    /// A metric's mean and interval.
    pub fn of_measure(measure: &Measure) -> Self {
        let Some(estimate) = measure.estimate else { return Self::Empty };
        match measure.interval {
            Some((low, f64::INFINITY)) => Self::AtLeast { low, mean: estimate.mean, median: Some(estimate.median) },
            interval => Self::Mean { mean: estimate.mean, interval, se: estimate.se() },
        }
    }

    /// What it is sorted by, if it is a number.
    pub(crate) fn number(&self) -> Option<f64> {
        match *self {
            Self::Empty | Self::Text(_) => None,
            Self::Count(count) => Some(count as f64),
            Self::Number(mean, _)
            | Self::Mean { mean, .. }
            | Self::AtLeast { mean, .. }
            | Self::LowerEnd { mean, .. } => Some(mean).filter(|mean| !mean.is_nan()),
        }
    }

    /// A mean and the two ends of its interval, or three copies of any other cell.
    fn split(&self) -> [Self; 3] {
        match *self {
            Self::Mean { mean, interval, se } => {
                let (low, high) = interval.unzip();
                [Some(mean), low, high].map(|value| Self::rounded(value, se))
            }
            Self::AtLeast { low, mean, .. } => {
                [Self::digits(Some(mean), 4), Self::Number(low, at_least(low)), Self::Empty]
            }
            _ => [self.clone(), self.clone(), self.clone()],
        }
    }

    /// The cell as people read it.
    pub fn words(&self) -> String {
        match *self {
            Self::Empty => "–".into(),
            Self::Text(ref text) | Self::Number(_, ref text) => text.replace(char::is_control, " "),
            Self::Count(count) => grouped(count),
            Self::AtLeast { low, median: Some(median), .. } => {
                format!("at least {} (median {})", at_least(low), significant(median, 3))
            }
            Self::AtLeast { low, .. } | Self::LowerEnd { low, .. } => format!("at least {}", at_least(low)),
            Self::Mean { mean, .. } if mean.is_nan() => Self::Empty.words(),
            Self::Mean { mean, interval: Some((low, high)), .. } if high > low => {
                let half = (high - low) / 2.0;
                let show = |value| rounded(value, Some(half));
                if (mean - low - half).abs() < 0.05 * half {
                    format!("{} ± {}", show(mean), show(half))
                } else {
                    format!("{} [{}, {}]", show(mean), show(low), show(high))
                }
            }
            Self::Mean { mean, .. } => rounded(mean, None),
        }
    }
}

/// A table of results.
#[derive(Debug, Clone, Default)]
pub struct Table {
    /// Empty if it has none.
    pub title: String,
    /// Their names.
    pub columns: Vec<String>,
    /// Each has a cell for each column.
    pub rows: Vec<Vec<Cell>>,
    /// Sentences that go below it.
    pub notes: Vec<String>,
    /// By a column's name: how LaTeX heads it, if it is one of a group.
    pub headings: BTreeMap<String, Heading>,
}

/// A column's name in two parts, of which it shares the first with its neighbours.
#[derive(Debug, Clone)]
pub struct Heading {
    /// What stands above them all.
    pub group: String,
    /// What stands above this one.
    pub own: String,
}

impl Table {
    /// With no rows yet.
    pub fn new(title: impl ToString, columns: impl IntoIterator<Item = impl ToString>) -> Self {
        Self {
            title: title.to_string(),
            columns: columns.into_iter().map(|column| column.to_string()).collect(),
            ..Self::default()
        }
    }

    /// Takes out the columns that hold nothing.
    pub fn without_empty_columns(mut self) -> Self {
        for column in (0..self.columns.len()).rev() {
            if !self.rows.is_empty() && self.rows.iter().all(|row| row[column] == Cell::Empty) {
                self.columns.remove(column);
                for row in &mut self.rows {
                    row.remove(column);
                }
            }
        }
        self
    }

    /// The table with a column for each mean and each end of its interval.
    pub fn as_data(&self) -> Self {
        self.with_means_split(&self.columns_of_means())
    }

    /// By column: whether it holds a mean.
    pub(crate) fn columns_of_means(&self) -> Vec<bool> {
        let is_mean = |cell: &Cell| matches!(cell, Cell::Mean { .. } | Cell::AtLeast { .. });
        (0..self.columns.len()).map(|column| self.rows.iter().any(|row| is_mean(&row[column]))).collect()
    }

    /// By column: whether it holds only numbers.
    pub(crate) fn numeric_columns(&self) -> Vec<bool> {
        let is_text = |cell: &Cell| matches!(cell, Cell::Text(_));
        (0..self.columns.len()).map(|column| !self.rows.iter().any(|row| is_text(&row[column]))).collect()
    }

    pub(crate) fn with_means_split(&self, has_means: &[bool]) -> Self {
        let mut data = Self { title: self.title.clone(), ..Self::default() };
        for (name, has_means) in self.columns.iter().zip(has_means) {
            data.columns.push(name.clone());
            if *has_means {
                data.columns.extend([format!("{name}_ci_low"), format!("{name}_ci_high")]);
            }
        }
        for row in &self.rows {
            let mut cells = Vec::with_capacity(data.columns.len());
            for (cell, has_means) in row.iter().zip(has_means) {
                if *has_means {
                    cells.extend(cell.split());
                } else if let Cell::LowerEnd { mean, .. } = cell {
                    cells.push(Cell::digits(Some(*mean), 4));
                } else {
                    cells.push(cell.clone());
                }
            }
            data.rows.push(cells);
        }
        data
    }
}
