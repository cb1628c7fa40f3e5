//! Measured delays: a column of numbers, or what `ping` prints.

use hustings_model::Samples;
use hustings_text::number::counted;
use hustings_text::spelling::fold;
use hustings_text::{Invalid, invalid, require};

use crate::sheet::{Sheet, cell, width};

const COLUMN: &[&str] =
    &["ms", "delay_ms", "latency_ms", "rtt_ms", "timeout_ms", "time_ms", "delay", "latency", "rtt", "timeout"];

pub fn read(text: &str) -> Result<(Samples, String), Invalid> {
    let is_ping = |line: &str| {
        ["icmp_seq", "bytes of data", "data bytes", "ttl=", "packets transmitted"]
            .iter()
            .any(|mark| line.to_lowercase().contains(mark))
    };
    let (delays, remark) =
        if text.lines().take(20).any(is_ping) { ping(text)? } else { (column(text)?, String::new()) };
    require!(!delays.is_empty(), "it holds no delays; give one number of ms on each line, or the output of ping");
    let samples = Samples::new(delays);
    require!(samples.mean >= 1e-6, "its delays are all zero; give times in ms");
    let note =
        format!("{} with a mean of {:.3} ms{remark}", counted(samples.sorted.len() as u64, "sample"), samples.mean);
    Ok((samples, note))
}

fn ping(text: &str) -> Result<(Vec<f64>, String), Invalid> {
    let (mut delays, mut duplicates) = (Vec::new(), 0);
    for (line, number) in text.lines().zip(1..) {
        // A reply has `time=`, or on Windows `time<`. The footer's `time 19125ms` is the whole run's.
        let Some((_, rest)) = line.split_once("time=").or_else(|| line.split_once("time<")) else { continue };
        let time = rest
            .split_once("ms")
            .and_then(|(time, _)| time.trim().replace(',', ".").parse().ok())
            .filter(|ms| (0.0..=1e9).contains(ms));
        let time: f64 = time.ok_or_else(|| {
            invalid!("line {number}: the reply's time is not a number of ms; take out a line that was cut short")
        })?;
        if line.contains("(DUP!)") { duplicates += 1 } else { delays.push(time.abs()) }
    }
    require!(!delays.is_empty(), "this ping log has no replies, so it holds no delays; ping a host that answers");
    let left = if duplicates > 0 { format!(", without {}", counted(duplicates, "duplicate")) } else { String::new() };
    Ok((delays, format!("{left}. They are round trips: for one-way delays, give half that as the mean")))
}

fn column(text: &str) -> Result<Vec<f64>, Invalid> {
    let (table, mut delays) = (Sheet::new(text), Vec::new());
    if let Some(header) = table.header(COLUMN)?.filter(|header| header.names.len() > 1) {
        let column = header.column(COLUMN).unwrap_or(0);
        table.each_record(&header, |row| {
            delays.extend(
                Some(cell(row, column)).filter(|text| !text.is_empty()).map(|text| table.ms(text)).transpose()?,
            );
            Ok(())
        })?;
        return Ok(delays);
    }
    // One column has no use for a separator, so a comma in it is decimal.
    let (sheet, mut numbered, mut past_header) = (Sheet::separated(text, b'\t'), true, false);
    let is_words = |text: &str| text.chars().filter(|c| c.is_alphabetic()).count() > 1;
    sheet.each_row(|row| {
        let text = cell(row, 0).trim_end_matches([',', ';', ' ']).trim_end_matches('"');
        if delays.is_empty() && COLUMN.contains(&fold(text).as_str()) {
            past_header = true;
        } else if delays.is_empty() && !past_header && is_words(text) && sheet.ms(text).is_err() {
            let in_other_unit = text
                .to_lowercase()
                .split(|c: char| !c.is_alphabetic())
                .any(|word| ["s", "sec", "seconds", "us", "µs", "ns"].contains(&word) && !text.contains("'s"));
            require!(!in_other_unit, "`{text}` is not in ms; convert the column to ms");
        } else if !text.is_empty() {
            require!(
                width(row) == 1 && !text.contains(';'),
                "the row has more than one cell; keep one column, or call the one to use delay_ms"
            );
            numbered &= text
                .split_once(',')
                .is_some_and(|(whole, _)| whole.parse().is_ok_and(|whole: usize| whole.wrapping_sub(delays.len()) < 2));
            delays.push(sheet.ms(text)?);
        }
        Ok(true)
    })?;
    require!(
        !numbered || delays.len() < 3,
        "its lines look like a row number, a comma and a delay; keep only the delays, or add the header row,delay_ms"
    );
    Ok(delays)
}
