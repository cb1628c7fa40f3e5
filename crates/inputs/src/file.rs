//! From a path to text.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use hustings_model::limits;
use hustings_text::{Invalid, invalid, require};

use crate::{sheet, workbook};

/// The text of a file that is within the limit on size.
pub fn read_text(path: &Path) -> Result<String, Invalid> {
    let bytes = read_bytes(path)?;
    decode(&bytes).map(Cow::into_owned).map_err(|error| error.at(path.display()))
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, Invalid> {
    let unreadable = |error: std::io::Error| invalid!("{}: cannot read it: {error}; check the path", path.display());
    let file = std::fs::File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    let mut bytes = Vec::new();
    if size <= limits::FILE_BYTES {
        bytes.reserve(size as usize + 1);
        file.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    }
    require!(
        size.max(bytes.len() as u64) <= limits::FILE_BYTES,
        "{}: it is past the limit of 256 MB for an input file; use a part of it",
        path.display()
    );
    Ok(bytes)
}

/// UTF-8, or whatever a byte-order mark says. A workbook gives its sheet as CSV.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Invalid> {
    if workbook::is_workbook(bytes) {
        return workbook::to_csv(bytes).map(Cow::Owned);
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let line = || sheet::line_at(&text, text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
    require!(
        !malformed,
        "line {}: this is not UTF-8 text; save the file as UTF-8 (in Excel, as \"CSV UTF-8\")",
        line()
    );
    Ok(text)
}
