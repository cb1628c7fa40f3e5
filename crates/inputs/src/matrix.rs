//! Times between regions: a table with a label on each row and column, or a list of pairs.

use std::collections::HashMap;

use csv::StringRecord;
use hustings_model::Matrix;
use hustings_text::number::{counted, grouped};
use hustings_text::spelling::fold;
use hustings_text::{Invalid, invalid, require};

use crate::input::Context;
use crate::samples::{names_other_unit, refuse_stated_unit};
use crate::sheet::{Header, Sheet, cell, find_loosely, refuse_total, width};

/// What a cell may hold where a time was not measured.
const GAP_MARKS: &[&str] = &["", "-", "–", "na", "n/a", "#n/a", "nan"];
const FROM: &[&str] = &["from", "source", "src", "origin", "fromregion", "sourceregion", "regionfrom"];
const TO: &[&str] =
    &["to", "destination", "dst", "dest", "target", "toregion", "destinationregion", "targetregion", "regionto"];
const TIME: &[&str] =
    &["ms", "rttms", "latencyms", "delayms", "timems", "rtt", "latency", "delay", "meanms", "avgms", "mean", "avg"];
/// Every pair takes memory, whether or not the file has it.
const MOST_REGIONS: usize = 8000;

/// The regions so far, and the times between them.
#[derive(Default)]
struct Routes {
    labels: Vec<String>,
    region_by_label: HashMap<String, usize>,
    /// By the region that they start from, and then the one that they reach. NaN marks a gap, and so does a short row.
    times: Vec<Vec<f64>>,
}

impl Routes {
    fn region(&mut self, label: &str) -> Result<usize, Invalid> {
        require!(!label.is_empty(), "a region has no label; give each one");
        let region = *self.region_by_label.entry(fold(label)).or_insert(self.labels.len());
        if region == self.labels.len() {
            require!(region < MOST_REGIONS, "this is past the limit of {} regions", grouped(MOST_REGIONS as u64));
            self.labels.push(label.to_owned());
            self.times.push(Vec::new());
        }
        Ok(region)
    }

    fn get(&self, from: usize, to: usize) -> Option<f64> {
        self.times[from].get(to).copied().filter(|ms| !ms.is_nan())
    }

    /// A gap takes the time of the way back, or 0 within a region. Each way of filling is added to the note.
    fn into_matrix(self, fills_gaps: bool, note: &mut String) -> Matrix {
        let regions = 0..self.labels.len();
        let mut ms = Vec::new();
        let mut mirrored = 0;
        let mut zeros = 0;
        for from in regions.clone() {
            for to in regions.clone() {
                ms.push(match (self.get(from, to), self.get(to, from)) {
                    (Some(ms), _) => ms,
                    (None, Some(back)) if fills_gaps => {
                        mirrored += 1;
                        back
                    }
                    (None, None) if fills_gaps && from == to => {
                        zeros += 1;
                        0.0
                    }
                    (None, _) => f64::NAN,
                });
            }
        }
        if mirrored > 0 {
            *note += &format!("; for {}, the time of the way back is used", counted(mirrored, "missing time"));
        }
        if zeros > 0 {
            *note += &format!("; within {}, no time is given and 0 is used", counted(zeros, "region"));
        }
        Matrix { labels: self.labels, ms }
    }
}

/// The matrix, and a note for the user on what was read.
pub fn read(text: &str, context: Context) -> Result<(Matrix, String), Invalid> {
    let sheet = Sheet::new(text);
    let names_pairs =
        |header: &Header| find_loosely(&header.names, FROM).and(find_loosely(&header.names, TO)).is_some();
    let (routes, remark) = match sheet.header_where(names_pairs)? {
        Some(header) => read_pairs(&sheet, &header, context)?,
        None => read_table(&sheet, context)?,
    };
    if !context.is_of_format_1 {
        refuse_total(&routes.labels)?;
    }
    require!(routes.times.iter().any(|row| !row.is_empty()), "it has no times; add a row for each region");
    let mut note = counted(routes.labels.len() as u64, "region") + &remark;
    Ok((routes.into_matrix(!context.is_of_format_1, &mut note), note))
}

fn read_pairs(sheet: &Sheet, header: &Header, context: Context) -> Result<(Routes, String), Invalid> {
    let names = &header.names;
    let [from, to] = [FROM, TO].map(|wanted| find_loosely(names, wanted).unwrap_or(0));
    let others: Vec<_> =
        (0..names.len()).filter(|column| ![from, to].contains(column) && !names[*column].is_empty()).collect();
    let time = match (find_loosely(names, TIME), &others[..]) {
        (Some(column), _) | (None, &[column]) => column,
        _ => return Err(invalid!("it is a list of pairs, and no one column holds their times; call that column `ms`")),
    };
    require!(!names_other_unit(&names[time]), "`{}` is not in ms; convert the column to ms", names[time]);
    refuse_stated_unit([names[time].as_str()])?;
    refuse_other_kind(&names[time], context)?;
    let mut routes = Routes::default();
    sheet.each_record(header, |row| {
        let start = routes.region(cell(row, from))?;
        let end = routes.region(cell(row, to))?;
        require!(
            routes.get(start, end).is_none(),
            "`{}` to `{}` has a second row; keep one",
            cell(row, from),
            cell(row, to)
        );
        let times = &mut routes.times[start];
        times.resize(times.len().max(end + 1), f64::NAN);
        times[end] = read_time(sheet, cell(row, time))?;
        Ok(())
    })?;
    Ok((routes, format!(", as pairs with their times in `{}`{}", names[time], header.others(&[from, to, time]))))
}

/// Refuses round trips that were given as one-way delays, and the reverse, where a heading says which they are.
fn refuse_other_kind(heading: &str, context: Context) -> Result<(), Invalid> {
    let letters: String = heading.to_lowercase().chars().filter(char::is_ascii_alphabetic).collect();
    let says_round_trip = letters.contains("rtt") || letters.contains("roundtrip");
    let says_one_way = letters.contains("oneway");
    if context.wants_round_trips {
        require!(!says_one_way || says_round_trip, "`{heading}` holds one-way delays; give the file as delay_matrix");
    } else {
        require!(!says_round_trip || says_one_way, "`{heading}` holds round trips; give the file as rtt_matrix");
    }
    Ok(())
}

fn read_table(sheet: &Sheet, context: Context) -> Result<(Routes, String), Invalid> {
    let first_rows = sheet.first_rows()?;
    let table_width = first_rows.iter().map(width).max().unwrap_or(0);
    let header_index = find_header(&first_rows, table_width);
    if !context.is_of_format_1 {
        // The titles, and the corner of the header.
        refuse_stated_unit(first_rows.iter().take(header_index + 1).map(|row| cell(row, 0)))?;
    }
    // A sheet may leave its first columns empty.
    let body = &first_rows[header_index + 1..];
    let label_column =
        (0..table_width).find(|column| body.iter().any(|row| !cell(row, *column).is_empty())).unwrap_or(0);
    let mut routes = read_labels(sheet, &first_rows[header_index], label_column, table_width)?;
    let columns = routes.labels.len();

    let mut rows_seen = 0;
    sheet.each_row(|row| {
        rows_seen += 1;
        if rows_seen <= header_index + 1 {
            return Ok(true);
        }
        let label = cell(row, label_column);
        let from = routes.region(label)?;
        require!(routes.times[from].is_empty(), "`{label}` has a second row; keep one");
        // The rows of a triangle end at the diagonal, or just before it.
        let cells = row.len().saturating_sub(label_column + 1);
        require!(
            width(row) <= label_column + 1 + columns && (cells >= columns || (from..=from + 1).contains(&cells)),
            "the row has {cells} times where the header has {columns} regions; give one cell for each"
        );
        for to in 0..columns {
            let ms = read_time(sheet, cell(row, label_column + 1 + to));
            let ms = ms.map_err(|error| error.at(format!("column `{}`", routes.labels[to])))?;
            routes.times[from].push(ms);
        }
        Ok(true)
    })?;
    let mut remark = String::new();
    for (region, label) in routes.labels.iter().enumerate() {
        if region >= columns {
            remark += &format!("; `{label}` has no column");
        } else if routes.times[region].is_empty() {
            remark += &format!("; `{label}` has no row");
        }
    }
    Ok((routes, remark))
}

/// The index of the header: the first row that is as wide as the table, since a title is narrower.
///
/// A header without a corner cell is narrower by one. It is told from a title by its first cell, which also starts
/// a later row.
fn find_header(rows: &[StringRecord], table_width: usize) -> usize {
    for (index, row) in rows.iter().enumerate() {
        let first_cell = fold(cell(row, 0));
        let starts_later_row = rows[index + 1..].iter().any(|later| fold(cell(later, 0)) == first_cell);
        let lacks_corner = width(row) + 1 == table_width && starts_later_row;
        if width(row) == table_width || lacks_corner {
            return index;
        }
    }
    0
}

/// The regions of the header, with no times yet.
fn read_labels(
    sheet: &Sheet,
    header: &StringRecord,
    label_column: usize,
    table_width: usize,
) -> Result<Routes, Invalid> {
    let line = sheet.line_of(header);
    let has_labels = (0..width(header)).any(|column| sheet.ms(cell(header, column)).is_err());
    require!(
        has_labels,
        "line {line}: the table has no labels; add a header of regions, and start each row with its own"
    );
    let has_corner = width(header) == table_width;
    let mut routes = Routes::default();
    for (place, column) in (label_column + usize::from(has_corner)..width(header)).enumerate() {
        let label = cell(header, column);
        let region = routes.region(label).map_err(|error| error.at(format!("line {line}")))?;
        require!(
            region == place,
            "line {line}: the header has `{label}` twice; start with a row that names each region once"
        );
    }
    require!(
        !routes.labels.is_empty(),
        "it has no table; give a header of regions, and a row for each that starts with its label"
    );
    Ok(routes)
}

/// A time in ms, or NaN for a gap.
fn read_time(sheet: &Sheet, text: &str) -> Result<f64, Invalid> {
    if GAP_MARKS.iter().any(|mark| text.eq_ignore_ascii_case(mark)) {
        return Ok(f64::NAN);
    }
    sheet.ms(text)
}
