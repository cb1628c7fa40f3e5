//! Tables as spreadsheets save them and people type them.

use std::cell::OnceCell;

use csv::StringRecord;
use hustings_text::spelling::fold;
use hustings_text::{Invalid, invalid, require};

/// A title may take this many lines before the header.
pub const PREAMBLE: usize = 20;

pub struct Sheet<'a> {
    text: &'a str,
    separator: u8,
    /// Whether the file shows commas, and points, to be decimal.
    decimal_marks: OnceCell<[bool; 2]>,
}

pub fn line_at(text: &str, offset: usize) -> usize {
    // A record's position can lie before the line ends that it follows.
    let start = text.len() - text[offset..].trim_start_matches(['\r', '\n']).len();
    text[..start].matches('\n').count().max(text[..start].matches('\r').count()) + 1
}

/// A cell without the spaces and quotes around it, or nothing past the row's end.
pub fn cell(row: &StringRecord, column: usize) -> &str {
    row.get(column).unwrap_or_default().trim().trim_matches('"')
}

/// A row's cells up to the last that holds anything.
pub fn width(row: &StringRecord) -> usize {
    (0..row.len()).rfind(|column| !cell(row, *column).is_empty()).map_or(0, |last| last + 1)
}

/// A spreadsheet's total would otherwise count as one more node.
pub fn refuse_total(names: &[String]) -> Result<(), Invalid> {
    let is_total =
        |name: &&String| ["total", "totals", "sum", "grand_total"].contains(&fold(name.trim_end_matches(':')).as_str());
    names.iter().find(is_total).map_or(Ok(()), |name| {
        Err(invalid!("the row `{name}` looks like a total and not a node; take it out, or rename the node"))
    })
}

impl<'a> Sheet<'a> {
    /// The separator is a tab or a semicolon if most lines have one, since commas may then be decimal.
    pub fn new(text: &'a str) -> Self {
        let lines: Vec<_> = text.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).take(PREAMBLE).collect();
        let is_usual = |separator: &u8| {
            2 * lines
                .iter()
                .filter(|line| line.trim_matches(' ').replace(",\t", "").contains(*separator as char))
                .count()
                > lines.len()
        };
        Self::separated(text, [b';', b'\t'].into_iter().find(is_usual).unwrap_or(b','))
    }

    pub fn separated(text: &'a str, separator: u8) -> Self {
        Self { text, separator, decimal_marks: OnceCell::new() }
    }

    /// Calls `visit` on each row that holds anything, until it returns false. Its errors get the row's line.
    pub fn each_row(&self, mut visit: impl FnMut(&StringRecord) -> Result<bool, Invalid>) -> Result<(), Invalid> {
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(self.separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(self.text.as_bytes());
        let mut row = StringRecord::new();
        while reader.read_record(&mut row).map_err(|error| invalid!("{error}"))? {
            if width(&row) > 0 && !visit(&row).map_err(|error| error.at(format!("line {}", self.line_of(&row))))? {
                break;
            }
        }
        Ok(())
    }

    pub fn line_of(&self, row: &StringRecord) -> usize {
        line_at(self.text, row.position().map_or(0, |position| position.byte() as usize))
    }

    pub fn first_rows(&self) -> Result<Vec<StringRecord>, Invalid> {
        let mut rows = Vec::new();
        self.each_row(|row| {
            rows.push(row.clone());
            Ok(rows.len() < PREAMBLE)
        })?;
        require!(!rows.is_empty(), "the file is empty; give one with data in it");
        Ok(rows)
    }

    /// Of the first rows, the widest that has one of these columns.
    pub fn header(&self, columns: &[&str]) -> Result<Option<Header>, Invalid> {
        let header = |(place, row): (usize, &StringRecord)| Header {
            rows: place + 1,
            names: (0..width(row)).map(|column| fold(cell(row, column))).collect(),
        };
        let rows = self.first_rows()?;
        let mut headers =
            rows.iter().enumerate().map(header).filter(|header| header.column(columns).is_some()).peekable();
        let first = headers.next();
        // A title can be one word that is also a column's name.
        Ok(headers
            .next_if(|next| first.as_ref().is_some_and(|first| first.names.len() == 1 && next.names.len() > 1))
            .or(first))
    }

    /// Calls `visit` on each row below the header, once it is known to fit it.
    pub fn each_record(
        &self,
        header: &Header,
        mut visit: impl FnMut(&StringRecord) -> Result<(), Invalid>,
    ) -> Result<(), Invalid> {
        let (mut skipped, columns) = (0, header.names.len());
        self.each_row(|row| {
            skipped += 1;
            if skipped > header.rows {
                let cells = if row.len() < columns { row.len() } else { width(row).max(columns) };
                require!(
                    cells == columns,
                    "the row has {cells} cells where the header has {columns}; give one for each column"
                );
                visit(row)?;
            }
            Ok(true)
        })
    }

    /// A number with a point, however the file writes it.
    pub fn decimal(&self, text: &str) -> Result<String, Invalid> {
        let grouped = |mark| {
            text.split_once(mark).is_some_and(|(whole, part)| {
                (1..=3).contains(&whole.len()) && !whole.starts_with('0') && part.len() == 3
            })
        };
        let marks = || {
            *self.decimal_marks.get_or_init(|| {
                [self.separator != b',' && is_decimal_mark(self.text, ','), is_decimal_mark(self.text, '.')]
            })
        };
        // Files with semicolons come from places where the point groups thousands, unless they show otherwise.
        let commas_are_decimal = || marks()[0] || (self.separator == b';' && !marks()[1]);
        let unclear = (grouped(',') && !commas_are_decimal()) || (grouped('.') && commas_are_decimal());
        require!(
            !unclear,
            "`{text}` may mean thousands or decimals; write it without grouping, or add a fourth decimal"
        );
        Ok(text.replacen(',', ".", 1))
    }

    /// A time in ms.
    pub fn ms(&self, text: &str) -> Result<f64, Invalid> {
        let number = text.strip_suffix("ms").unwrap_or(text).trim_end();
        let plain = number.parse().ok().filter(|_| self.separator != b';');
        let ms: Option<f64> = if plain.is_some() { plain } else { self.decimal(number)?.parse().ok() };
        let ms = ms.ok_or_else(|| invalid!("`{text}` is not a number; give a time in ms"))?;
        require!((0.0..=1e9).contains(&ms), "`{text}` is out of range; give a time between 0 and 1e9 ms");
        Ok(ms.abs())
    }
}

/// Whether the mark stands somewhere between digits where it cannot group thousands.
fn is_decimal_mark(text: &str, mark: char) -> bool {
    text.match_indices(mark).any(|(place, _)| {
        let whole = &text[text[..place].trim_end_matches(|c: char| c.is_ascii_digit()).len()..place];
        let part = text[place + 1..].bytes().take_while(u8::is_ascii_digit).count();
        !whole.is_empty() && part > 0 && (part != 3 || whole.len() > 3 || whole == "0")
    })
}

pub struct Header {
    /// The rows up to and including it.
    pub rows: usize,
    pub names: Vec<String>,
}

impl Header {
    /// The column with the first of these names that any has.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.names.iter().position(|other| other == name))
    }
}
