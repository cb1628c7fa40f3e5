//! Measured delays: a column of numbers, or what `ping` prints.

use hustings_model::Samples;
use hustings_text::number::counted;
use hustings_text::spelling::fold;
use hustings_text::{Invalid, invalid, require};

use crate::input::Context;
use crate::sheet::{Header, MAX_MS, PREAMBLE, Sheet, cell, width};

/// The names that the column of delays may have.
const COLUMN: &[&str] =
    &["ms", "delay_ms", "latency_ms", "rtt_ms", "timeout_ms", "time_ms", "delay", "latency", "rtt", "timeout"];
/// Text that marks a file as the output of `ping`.
const PING_MARKS: &[&str] = &["icmp_seq", "bytes of data", "data bytes", "ttl=", "packets transmitted"];
const OTHER_UNITS: &[&str] = &["s", "sec", "seconds", "us", "µs", "ns"];
const ROUND_TRIPS: &str = ". They are round trips: for one-way delays, give half that as the mean";
/// A mean below this counts as zero.
const MIN_MEAN_MS: f64 = 1e-6;
/// Fewer lines than this may count upwards by chance.
const MIN_NUMBERED_LINES: usize = 3;

/// The delays, and a note for the user on what was read.
pub fn read(text: &str, context: Context) -> Result<(Samples, String), Invalid> {
    let mut remark = String::new();
    let delays = if is_ping(text) {
        let ping = Ping::parse(text)?;
        remark = ping.remark();
        ping.delays
    } else {
        if !context.is_of_format_1 {
            // A line with a separator may name other columns, whose units do not matter.
            refuse_stated_unit(text.lines().take(PREAMBLE).filter(|line| !line.contains([',', ';', '\t'])))?;
        }
        read_table(text, &mut remark)?
    };
    require!(!delays.is_empty(), "it holds no delays; give one number of ms on each line, or the output of ping");
    let samples = Samples::new(delays);
    require!(samples.mean >= MIN_MEAN_MS, "its delays are all zero; give times in ms");
    let note =
        format!("{} with a mean of {:.3} ms{remark}", counted(samples.sorted.len() as u64, "sample"), samples.mean);
    Ok((samples, note))
}

fn is_ping(text: &str) -> bool {
    text.lines().take(PREAMBLE).map(str::to_lowercase).any(|line| PING_MARKS.iter().any(|mark| line.contains(mark)))
}

/// The replies in a log of `ping`.
#[derive(Default)]
struct Ping {
    delays: Vec<f64>,
    /// Further replies to a request that already had one. They are left out of the delays.
    duplicates: u64,
}

impl Ping {
    fn parse(text: &str) -> Result<Self, Invalid> {
        let mut ping = Self::default();
        for (line, number) in text.lines().zip(1..) {
            // A reply has `time=`, or on Windows `time<`. The footer's `time 19125ms` is the whole run's.
            let Some((_, rest)) = line.split_once("time=").or_else(|| line.split_once("time<")) else { continue };
            let ms = leading_ms(rest).ok_or_else(|| {
                invalid!("line {number}: the reply's time is not a number of ms; take out a line that was cut short")
            })?;
            if line.contains("(DUP!)") {
                ping.duplicates += 1;
            } else {
                ping.delays.push(ms);
            }
        }
        require!(
            !ping.delays.is_empty(),
            "this ping log has no replies, so it holds no delays; ping a host that answers"
        );
        Ok(ping)
    }

    /// The end of the note for the user.
    fn remark(&self) -> String {
        let mut remark = String::new();
        if self.duplicates > 0 {
            remark += &format!(", without {}", counted(self.duplicates, "duplicate"));
        }
        remark + ROUND_TRIPS
    }
}

/// The time at the start of text such as `12.3 ms`.
fn leading_ms(text: &str) -> Option<f64> {
    let (number, _) = text.split_once("ms")?;
    let ms: f64 = number.trim().replace(',', ".").parse().ok()?;
    (0.0..=MAX_MS).contains(&ms).then_some(ms.abs())
}

fn read_table(text: &str, remark: &mut String) -> Result<Vec<f64>, Invalid> {
    let sheet = Sheet::new(text);
    match sheet.header(COLUMN)? {
        Some(header) if header.names.len() > 1 => read_named_column(&sheet, &header, remark),
        _ => read_only_column(text),
    }
}

fn read_named_column(sheet: &Sheet, header: &Header, remark: &mut String) -> Result<Vec<f64>, Invalid> {
    let column = header.column(COLUMN).unwrap_or(0);
    let mut delays = Vec::new();
    let mut empty_cells = 0;
    sheet.each_record(header, |row| {
        match cell(row, column) {
            "" => empty_cells += 1,
            text => delays.push(sheet.ms(text)?),
        }
        Ok(())
    })?;
    *remark = format!(", from `{}`", header.names[column]);
    if empty_cells > 0 {
        *remark += &format!(" without its {}", counted(empty_cells, "empty cell"));
    }
    *remark += &header.others(&[column]);
    if header.names[column].contains("rtt") {
        *remark += ROUND_TRIPS;
    }
    Ok(delays)
}

/// A delay on each line, perhaps below a title and a header.
fn read_only_column(text: &str) -> Result<Vec<f64>, Invalid> {
    // One column has no use for a separator, so a comma in it is decimal.
    let sheet = Sheet::separated(text, b'\t');
    let mut delays = Vec::new();
    let mut past_header = false;
    // The lines `1,20`, `2,35` and `3,18` would otherwise pass for 1.2, 2.35 and 3.18 ms.
    let mut all_numbered = true;
    sheet.each_row(|row| {
        let text = cell(row, 0).trim_end_matches([',', ';', ' ']).trim_end_matches('"');
        if delays.is_empty() && COLUMN.contains(&fold(text).as_str()) {
            past_header = true;
        } else if delays.is_empty() && !past_header && is_title(&sheet, text) {
            require!(!names_other_unit(text), "`{text}` is not in ms; convert the column to ms");
        } else if !text.is_empty() {
            require!(
                width(row) == 1 && !text.contains(';'),
                "the row has more than one cell; keep one column, or call the one to use delay_ms"
            );
            all_numbered &= starts_with_row_number(text, delays.len());
            delays.push(sheet.ms(text)?);
        }
        Ok(true)
    })?;
    require!(
        !all_numbered || delays.len() < MIN_NUMBERED_LINES,
        "its lines look like a row number, a comma and a delay; keep only the delays, or add the header row,delay_ms"
    );
    Ok(delays)
}

fn is_title(sheet: &Sheet, text: &str) -> bool {
    let letters = text.chars().filter(|c| c.is_alphabetic()).count();
    letters > 1 && sheet.ms(text).is_err()
}

pub fn names_other_unit(title: &str) -> bool {
    // The `s` of a possessive is not seconds.
    let title = title.to_lowercase().replace("'s", " ").replace("’s", " ");
    title.split(|c: char| !c.is_alphabetic()).any(|word| OTHER_UNITS.contains(&word))
}

/// Refuses a title or a heading that plainly states another unit, as `RTT in seconds`, `rtt (us)` and `latencyUs` do.
///
/// A lone `us` or `s` is not enough, since `US regions` and `us-east-1` name no unit.
pub fn refuse_stated_unit<'a>(headings: impl IntoIterator<Item = &'a str>) -> Result<(), Invalid> {
    for heading in headings {
        let lower = heading.to_lowercase().replace("milliseconds", "ms");
        let is_spelt_out =
            ["in seconds", "(seconds)", "_seconds", "microsec", "nanosec"].iter().any(|words| lower.contains(words));
        let is_bracketed = OTHER_UNITS
            .iter()
            .any(|unit| heading.contains(&format!("({unit})")) || heading.contains(&format!("[{unit}]")));
        let is_a_suffix = ["Us", "Ns", "Sec"].iter().any(|unit| heading.trim_end().ends_with(unit));
        require!(!(is_spelt_out || is_bracketed || is_a_suffix), "`{heading}` is not in ms; convert the times to ms");
    }
    Ok(())
}

/// Whether the line starts with its own number, counted from 0 or from 1, and a comma.
fn starts_with_row_number(line: &str, index: usize) -> bool {
    let Some((before_comma, _)) = line.split_once(',') else { return false };
    before_comma.parse().is_ok_and(|number: usize| number == index || number == index + 1)
}
