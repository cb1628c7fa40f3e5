//! A spreadsheet's own file, as the CSV text that it would export.

use std::io::Cursor;

use calamine::{Data, Reader, SheetVisible};
use hustings_model::limits;
use hustings_text::{Invalid, invalid, require};

/// How `.xlsx` and `.ods` files begin, and how `.xls` files do.
const SIGNATURES: [&[u8]; 2] = [b"PK\x03\x04", b"\xd0\xcf\x11\xe0"];

pub fn is_workbook(bytes: &[u8]) -> bool {
    SIGNATURES.iter().any(|signature| bytes.starts_with(signature))
}

/// Its one visible sheet that holds anything. Each row keeps its number as a line.
pub fn to_csv(bytes: &[u8]) -> Result<String, Invalid> {
    let unreadable = |error: calamine::Error| invalid!("this workbook cannot be read: {error}; save its sheet as CSV");
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(unreadable)?;
    let mut sheets = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec().into_iter().filter(|sheet| sheet.visible == SheetVisible::Visible)
    {
        let cells = workbook.worksheet_range(&sheet.name).map_err(unreadable)?;
        if cells.used_cells().next().is_some() {
            sheets.push((sheet.name, cells));
        }
    }
    let names: Vec<_> = sheets.iter().map(|(name, _)| name.as_str()).collect();
    require!(names.len() <= 1, "it has the sheets {}; save the one to use as a file of its own", names.join(" and "));
    let Some((_, cells)) = sheets.pop() else { return Ok(String::new()) };

    let rows_above = cells.start().map_or(0, |(row, _)| row as usize);
    let mut writer = csv::Writer::from_writer("\n".repeat(rows_above).into_bytes());
    for row in cells.rows() {
        writer.write_record(row.iter().map(text_of)).expect("memory takes every write");
        require!(
            writer.get_ref().len() as u64 <= limits::FILE_BYTES,
            "its sheet is past the limit of 256 MB; use a part of it"
        );
    }
    Ok(String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned())
}

fn text_of(cell: &Data) -> String {
    let Data::DateTime(time) = cell else { return cell.to_string() };
    let (year, month, day, hour, minute, second, ms) = time.to_ymd_hms_milli();
    format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{ms:03}")
}
