//! A log's column of times: numbers since 1970 in any unit, or dates.

use chrono::{DateTime, NaiveDate, NaiveDateTime};
use hustings_text::{Invalid, invalid, require};

use crate::sheet::Sheet;

/// As seconds since 1970 a larger number would be past the year 5000, so it is in a smaller unit.
const MOST_SECONDS: f64 = 1e11;
/// The digits that a time in seconds has. A spreadsheet shows fewer when it writes 1.7E+09.
const DIGITS: usize = 10;

const YEAR_2100: f64 = 4_102_444_800.0;
/// The years from 2009 to 2064, as a spreadsheet counts them.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 40_000.0..60_000.0;

/// Dates that can be read in only one way. One without a zone is taken as UTC, which leaves the gaps as they are.
const DATES: &[&str] =
    &["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%b-%d-%Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%d %b %Y"];
/// Those that can be read with the month first, or with the day first.
const TWO_WAY_DATES: &[[&str; 2]] =
    &[["%m/%d/%y", "%d/%m/%y"], ["%m/%d/%Y", "%d/%m/%Y"], ["%m-%d-%y", "%d-%m-%y"], ["%m-%d-%Y", "%d-%m-%Y"]];
const SEPARATORS: &[&str] = &[" ", "T", ", "];
const CLOCKS: &[&str] = &["%H:%M:%S%.f", "%I:%M:%S%.f %p"];
const CLOCKS_WITHOUT_SECONDS: &[&str] = &["%H:%M", "%I:%M %p"];

/// A way to write a date and a time: with the month first, and with the day first. Often the two are the same.
struct Format {
    patterns: [String; 2],
    has_zone: bool,
    has_seconds: bool,
}

impl Format {
    fn all() -> Vec<Self> {
        let dates = DATES.iter().map(|date| [*date; 2]).chain(TWO_WAY_DATES.iter().copied());
        let mut formats = Vec::new();
        for dates in dates {
            let mut add = |rest: String, has_zone, has_seconds| {
                formats.push(Self { patterns: dates.map(|date| format!("{date}{rest}")), has_zone, has_seconds });
            };
            for separator in SEPARATORS {
                for clock in CLOCKS {
                    add(format!("{separator}{clock}"), false, true);
                    add(format!("{separator}{clock} %#z"), true, true);
                }
                for clock in CLOCKS_WITHOUT_SECONDS {
                    add(format!("{separator}{clock}"), false, false);
                }
            }
            add(String::new(), false, false);
        }
        formats
    }

    /// Seconds since 1970 by each of its patterns, if either fits.
    fn read(&self, text: &str) -> Option<[Option<f64>; 2]> {
        // chrono would take the 24 of 24/01/25 for a year.
        if self.patterns[0].starts_with("%Y") && text.bytes().take_while(u8::is_ascii_digit).count() != 4 {
            return None;
        }
        let by = |pattern: &str| {
            let time = if self.has_zone {
                DateTime::parse_from_str(text, pattern).ok()?.to_utc()
            } else if self.has_seconds {
                NaiveDateTime::parse_from_str(text, pattern).ok()?.and_utc()
            } else {
                NaiveDate::parse_from_str(text, pattern).ok()?.and_hms_opt(0, 0, 0)?.and_utc()
            };
            Some(time.timestamp() as f64 + 1e-9 * f64::from(time.timestamp_subsec_nanos()))
        };
        let first = by(&self.patterns[0]);
        let second = if self.patterns[0] == self.patterns[1] { first } else { by(&self.patterns[1]) };
        first.or(second).map(|_| [first, second])
    }
}

pub struct Times {
    /// The numbers in a second, if the column's name gives a unit.
    per_second: Option<f64>,
    /// The one that fitted last comes first.
    formats: Vec<Format>,
    /// By block, read with the month first and with the day first. Nothing once a date has ruled that way out.
    readings: [Option<Vec<f64>>; 2],
    lacks_seconds: bool,
}

impl Times {
    pub fn new(column_name: &str) -> Self {
        let units = [("ms", 1e3), ("us", 1e6), ("ns", 1e9)];
        let name = column_name.trim_end_matches(')').to_lowercase();
        let per_second = units.into_iter().find(|(unit, _)| name.ends_with(unit)).map(|(_, per_second)| per_second);
        Self {
            per_second,
            formats: Format::all(),
            readings: [Some(Vec::new()), Some(Vec::new())],
            lacks_seconds: false,
        }
    }

    pub fn add(&mut self, sheet: &Sheet, text: &str) -> Result<(), Invalid> {
        let times = match self.number(sheet, text)? {
            Some(seconds) => [Some(seconds); 2],
            None => self.date(text)?,
        };
        for (reading, time) in self.readings.iter_mut().zip(times) {
            match (reading.as_mut(), time) {
                (Some(seconds), Some(time)) => seconds.push(time),
                _ => *reading = None,
            }
        }
        require!(
            self.readings.iter().any(Option::is_some),
            "`{text}` has day and month the other way round; write all alike"
        );
        Ok(())
    }

    fn number(&mut self, sheet: &Sheet, text: &str) -> Result<Option<f64>, Invalid> {
        if text.contains([':', '/']) {
            return Ok(None);
        }
        let is_grouped = text.matches([',', '.']).count() > 1 || text.contains([' ', '\'', '\u{a0}', '\u{202f}']);
        let number = if text.starts_with("0x") || is_grouped {
            sheet.whole(text).ok().map(|whole| whole as f64)
        } else if text.contains(',') {
            sheet.decimal(text)?.parse().ok()
        } else {
            text.parse().ok()
        };
        let Some(mut number) = number.filter(|number: &f64| number.is_finite()) else { return Ok(None) };
        if let Some((digits, _)) = text.split_once("E+").or(text.split_once("e+")) {
            self.lacks_seconds |= digits.matches(char::is_numeric).count() < DIGITS;
        }
        if let Some(per_second) = self.per_second {
            return Ok(Some(number / per_second));
        }
        while number > MOST_SECONDS {
            number /= 1000.0;
        }
        Ok(Some(number))
    }

    fn date(&mut self, text: &str) -> Result<[Option<f64>; 2], Invalid> {
        // This is the usual kind, and far quicker to read by itself.
        if let Ok(time) = DateTime::parse_from_rfc3339(text).or_else(|_| DateTime::parse_from_rfc2822(text)) {
            return Ok([Some(time.timestamp() as f64 + 1e-9 * f64::from(time.timestamp_subsec_nanos())); 2]);
        }
        let bare = text.trim_end_matches("UTC").trim_end_matches("GMT").trim_end_matches([' ', '+', '(', ')']);
        for place in 0..self.formats.len() {
            if let Some(times) = self.formats[place].read(bare) {
                self.lacks_seconds |= !self.formats[place].has_seconds;
                self.formats[..=place].rotate_right(1);
                return Ok(times);
            }
        }
        Err(invalid!("`{text}` is not a time; give seconds since 1970, or a date such as 2025-01-24T22:11:31Z"))
    }

    /// Each block's seconds since 1970, or why they cannot be used.
    pub fn finish(self) -> Result<Vec<f64>, &'static str> {
        if self.lacks_seconds {
            return Err("they have lost their seconds, as a spreadsheet can make them. Export them again");
        }
        let [month_first, day_first] = self.readings;
        if let (Some(one), Some(other)) = (&month_first, &day_first) {
            let has_same_gaps = one.iter().zip(other).all(|(a, b)| (a - b - (one[0] - other[0])).abs() < 1.0);
            if !has_same_gaps {
                return Err("their dates may have the day or the month first. Write them as 2025-01-24");
            }
        }
        let seconds = month_first.or(day_first).unwrap_or_default();
        implausible(&seconds).map_or(Ok(seconds), Err)
    }
}

/// Why these cannot be the times of a chain's blocks, if they cannot.
fn implausible(seconds: &[f64]) -> Option<&'static str> {
    let earliest = seconds.iter().copied().reduce(f64::min)?;
    let latest = seconds.iter().copied().reduce(f64::max)?;
    let has_a_tie = || seconds.array_windows().any(|[a, b]| a == b);
    if latest > YEAR_2100 {
        Some("they would be after the year 2100. Give seconds since 1970, or dates such as 2025-01-24T22:11:31Z")
    } else if seconds.len() > 2
        && (earliest == latest || (seconds.iter().all(|time| time % 60.0 == 0.0) && has_a_tie()))
    {
        Some("they do not tell one block from the next. Give each block's time to the second")
    } else if seconds.len() > 2
        && SPREADSHEET_DAYS.contains(&earliest)
        && latest - earliest < 0.01 * seconds.len() as f64
    {
        Some("they look like a spreadsheet's count of days. Format the column as dates")
    } else {
        None
    }
}
