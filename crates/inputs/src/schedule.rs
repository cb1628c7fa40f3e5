//! Faults at set times: a row for each, with the columns `at_ms`, `event` and `nodes`.

use csv::StringRecord;
use hustings_model::FaultKind;
use hustings_text::number::counted;
use hustings_text::{Invalid, invalid, require, spelling};

use crate::input::ScheduleRow;
use crate::sheet::{Sheet, cell, width};

const COLUMNS: [&str; 3] = ["at_ms", "event", "nodes"];
const HEADER: &str = "start with the row `at_ms,event,nodes`";

/// The rows in order of time, and a note for the user on what was read. Rows of one time keep the file's order.
pub fn read(text: &str) -> Result<(Vec<ScheduleRow>, String), Invalid> {
    let sheet = Sheet::new(text);
    let header = sheet.header(&COLUMNS)?.ok_or_else(|| invalid!("it has no header; {HEADER}"))?;
    let mut columns = [0; 3];
    for (column, name) in columns.iter_mut().zip(COLUMNS) {
        *column = header.column(&[name]).ok_or_else(|| invalid!("it has no column `{name}`; {HEADER}"))?;
        let copies = header.names.iter().filter(|other| *other == name).count();
        require!(copies == 1, "it has the column `{name}` twice; keep one");
    }
    let mut rows = Vec::new();
    let mut rows_seen = 0;
    sheet.each_row(|record| {
        rows_seen += 1;
        if rows_seen > header.rows {
            require!(width(record) <= header.names.len(), "the row has too many cells; join nodes with +, as in 0+1");
            rows.push(read_row(&sheet, record, columns)?);
        }
        Ok(true)
    })?;
    require!(!rows.is_empty(), "it has no events; add a row such as `5000,crash,0`");
    rows.sort_by(|a, b| a.at_ms.total_cmp(&b.at_ms));
    let note = format!("{}, the last at {} ms", counted(rows.len() as u64, "event"), rows[rows.len() - 1].at_ms);
    Ok((rows, note + &header.others(&columns)))
}

fn read_row(sheet: &Sheet, record: &StringRecord, [time, event, nodes]: [usize; 3]) -> Result<ScheduleRow, Invalid> {
    let at_ms = sheet.ms(cell(record, time))?;
    let kind = spelling::choose("event", cell(record, event), FaultKind::ALL.map(|kind| (kind.name(), kind)))?;
    let text = cell(record, nodes);
    let mut nodes = Vec::new();
    if kind == FaultKind::Heal {
        let names_none = text.is_empty() || text.eq_ignore_ascii_case("all");
        require!(names_none, "heal ends all isolation, and cannot end that of `{text}` alone; leave its nodes empty");
    } else {
        nodes.extend(text.split('+').map(|name| name.trim().to_owned()));
        require!(
            nodes.iter().all(|name| !name.is_empty()),
            "a node is missing; give numbers or names joined with +, or `leader`, or `all`"
        );
        nodes.sort_by_key(|name| name.to_lowercase());
    }
    Ok(ScheduleRow { at_ms, kind, nodes, offset: record.position().map_or(0, |position| position.byte() as usize) })
}
