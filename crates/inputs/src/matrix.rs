//! Times between regions: a header of labels, then a labelled row for each.

use std::collections::HashMap;

use csv::StringRecord;
use hustings_model::Matrix;
use hustings_text::number::counted;
use hustings_text::spelling::fold;
use hustings_text::{Invalid, invalid, require};

use crate::sheet::{Header, Sheet, cell, width};

/// What a cell may hold where a time was not measured.
const GAP_MARKS: &[&str] = &["", "-", "na", "n/a", "nan"];

/// The matrix, and a note for the user on what was read.
pub fn read(text: &str) -> Result<(Matrix, String), Invalid> {
    let sheet = Sheet::new(text);
    let first_rows = sheet.first_rows()?;
    let table_width = first_rows.iter().map(width).max().unwrap_or(0);
    let header_index = find_header(&first_rows, table_width);
    let header_row = &first_rows[header_index];
    let labels = read_labels(&sheet, header_row, table_width)?;
    let region_by_label = index_labels(&sheet, header_row, &labels)?;

    // Only the header's place and width matter: each row has a label, then a time for each region.
    let header = Header { rows: header_index + 1, names: vec![String::new(); labels.len() + 1] };
    let mut times_from = vec![Vec::new(); labels.len()];
    sheet.each_record(&header, |row| {
        let label = cell(row, 0);
        let from = *region_by_label
            .get(&fold(label))
            .ok_or_else(|| invalid!("`{label}` is not in the header; start each row with its region's label"))?;
        require!(times_from[from].is_empty(), "`{label}` has a second row; keep one");
        for (to, label) in labels.iter().enumerate() {
            let ms = read_time(&sheet, cell(row, to + 1)).map_err(|error| error.at(format!("column `{label}`")))?;
            times_from[from].push(ms);
        }
        Ok(())
    })?;
    if let Some(missing) = times_from.iter().position(Vec::is_empty) {
        return Err(invalid!("`{}` has a column and no row; add its row", labels[missing]));
    }
    let note = counted(labels.len() as u64, "region");
    Ok((Matrix { labels, ms: times_from.concat() }, note))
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

fn read_labels(sheet: &Sheet, header: &StringRecord, table_width: usize) -> Result<Vec<String>, Invalid> {
    let has_labels = (0..width(header)).any(|column| sheet.ms(cell(header, column)).is_err());
    require!(
        has_labels,
        "line {}: the table has no labels; add a header of regions, and start each row with its own",
        sheet.line_of(header)
    );
    let has_corner = width(header) == table_width;
    let first_column = if has_corner { 1 } else { 0 };
    let labels: Vec<_> = (first_column..width(header)).map(|column| cell(header, column).to_owned()).collect();
    require!(
        !labels.is_empty(),
        "it has no table; give a header of regions, and a row for each that starts with its label"
    );
    Ok(labels)
}

/// Each region's index, by its folded label.
fn index_labels(sheet: &Sheet, header: &StringRecord, labels: &[String]) -> Result<HashMap<String, usize>, Invalid> {
    let mut region_by_label = HashMap::new();
    for (region, label) in labels.iter().enumerate() {
        let earlier = region_by_label.insert(fold(label), region);
        require!(
            earlier.is_none(),
            "line {}: the header has `{label}` twice; start with a row that names each region once",
            sheet.line_of(header)
        );
    }
    Ok(region_by_label)
}

/// A time in ms, or NaN for a gap.
fn read_time(sheet: &Sheet, text: &str) -> Result<f64, Invalid> {
    if GAP_MARKS.iter().any(|mark| text.eq_ignore_ascii_case(mark)) {
        return Ok(f64::NAN);
    }
    sheet.ms(text)
}
