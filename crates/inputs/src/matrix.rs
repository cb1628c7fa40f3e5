//! Times between regions: a header of labels, then a labelled row for each.

use std::collections::HashMap;

use hustings_model::Matrix;
use hustings_text::number::counted;
use hustings_text::spelling::fold;
use hustings_text::{Invalid, invalid, require};

use crate::sheet::{Header, Sheet, cell, width};

pub fn read(text: &str) -> Result<(Matrix, String), Invalid> {
    let sheet = Sheet::new(text);
    let rows = sheet.first_rows()?;
    let widest = rows.iter().map(width).max().unwrap_or(0);
    // A title is narrower than the table, and a header without a corner cell is narrower by one.
    let heads = |place: &usize| {
        let (row, corner) = (&rows[*place], fold(cell(&rows[*place], 0)));
        let cornerless = width(row) + 1 == widest && rows[place + 1..].iter().any(|next| fold(cell(next, 0)) == corner);
        width(row) == widest || cornerless
    };
    let place = (0..rows.len()).find(heads).unwrap_or(0);
    let head = &rows[place];
    let has_labels = (0..width(head)).any(|column| sheet.ms(cell(head, column)).is_err());
    require!(
        has_labels,
        "line {}: the table has no labels; add a header of regions, and start each row with its own",
        sheet.line_of(head)
    );
    let labels: Vec<_> =
        (usize::from(width(head) == widest)..width(head)).map(|column| cell(head, column).to_owned()).collect();
    let (size, mut columns) = (labels.len(), HashMap::new());
    require!(size > 0, "it has no table; give a header of regions, and a row for each that starts with its label");
    for (column, label) in labels.iter().enumerate() {
        require!(
            columns.insert(fold(label), column).is_none(),
            "line {}: the header has `{label}` twice; start with a row that names each region once",
            sheet.line_of(head)
        );
    }
    let mut found = vec![Vec::new(); size];
    sheet.each_record(&Header { rows: place + 1, names: vec![String::new(); size + 1] }, |row| {
        let label = cell(row, 0);
        let from = *columns
            .get(&fold(label))
            .ok_or_else(|| invalid!("`{label}` is not in the header; start each row with its region's label"))?;
        require!(found[from].is_empty(), "`{label}` has a second row; keep one");
        for (to, label) in labels.iter().enumerate() {
            let text = cell(row, to + 1);
            let gap = ["", "-", "na", "n/a", "nan"].iter().any(|mark| text.eq_ignore_ascii_case(mark));
            found[from].push(if gap {
                f64::NAN
            } else {
                sheet.ms(text).map_err(|error| error.at(format!("column `{label}`")))?
            });
        }
        Ok(())
    })?;
    if let Some(missing) = found.iter().position(Vec::is_empty) {
        return Err(invalid!("`{}` has a column and no row; add its row", labels[missing]));
    }
    Ok((Matrix { labels, ms: found.concat() }, counted(size as u64, "region")))
}
