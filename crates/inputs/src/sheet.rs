//! Tables as spreadsheets save them and people type them.

use std::cell::OnceCell;

use csv::StringRecord;
use hustings_text::spelling::fold;
use hustings_text::{Invalid, invalid, require};

/// A title may take this many lines before the header.
pub const PREAMBLE: usize = 20;

/// The longest time that a file may give.
pub const MAX_MS: f64 = 1e9;

/// CSV text whose separator, header row and decimal mark have to be guessed.
pub struct Sheet<'a> {
    text: &'a str,
    separator: u8,
    /// Found only when a number needs it, since it takes a pass over the whole text.
    decimal_comma: OnceCell<bool>,
}

/// The number, from 1, of the line that holds this byte offset. Lines may end in LF, CRLF or CR.
pub fn line_at(text: &str, offset: usize) -> usize {
    // A record's position can lie before the line ends that it follows.
    let start = text.len() - text[offset..].trim_start_matches(['\r', '\n']).len();
    let line_feeds = text[..start].matches('\n').count();
    let carriage_returns = text[..start].matches('\r').count();
    line_feeds.max(carriage_returns) + 1
}

/// A cell without the spaces and quotes around it, or nothing past the row's end.
pub fn cell(row: &StringRecord, column: usize) -> &str {
    row.get(column).unwrap_or_default().trim().trim_matches('"')
}

/// The number of a row's cells, up to the last that holds anything.
pub fn width(row: &StringRecord) -> usize {
    (0..row.len()).rfind(|column| !cell(row, *column).is_empty()).map_or(0, |last| last + 1)
}

/// A spreadsheet's total would otherwise count as one more node.
pub fn refuse_total(names: &[String]) -> Result<(), Invalid> {
    for name in names {
        let word = fold(name.trim_end_matches(':'));
        require!(
            !["total", "totals", "sum", "grand_total"].contains(&word.as_str()),
            "the row `{name}` looks like a total and not a node; take it out, or rename the node"
        );
    }
    Ok(())
}

impl<'a> Sheet<'a> {
    /// The separator is a tab or a semicolon if most lines have one, since commas may then be decimal.
    pub fn new(text: &'a str) -> Self {
        let lines: Vec<_> = text.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).take(PREAMBLE).collect();
        for separator in *b";\t" {
            // A tab after a comma only lines up the columns of a comma-separated file.
            let has_separator = |line: &str| line.trim_matches(' ').replace(",\t", "").contains(separator as char);
            let lines_with_it = lines.iter().filter(|line| has_separator(line)).count();
            if 2 * lines_with_it > lines.len() {
                return Self::separated(text, separator);
            }
        }
        Self::separated(text, b',')
    }

    pub fn separated(text: &'a str, separator: u8) -> Self {
        Self { text, separator, decimal_comma: OnceCell::new() }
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
            if width(&row) == 0 {
                continue;
            }
            let wants_more = visit(&row).map_err(|error| error.at(format!("line {}", self.line_of(&row))))?;
            if !wants_more {
                break;
            }
        }
        Ok(())
    }

    pub fn line_of(&self, row: &StringRecord) -> usize {
        line_at(self.text, row.position().map_or(0, |position| position.byte() as usize))
    }

    /// The rows among which a header may be. There is at least one.
    pub fn first_rows(&self) -> Result<Vec<StringRecord>, Invalid> {
        let mut rows = Vec::new();
        self.each_row(|row| {
            rows.push(row.clone());
            Ok(rows.len() < PREAMBLE)
        })?;
        require!(!rows.is_empty(), "the file is empty; give one with data in it");
        Ok(rows)
    }

    /// The first row that names one of these columns, unless it is a title.
    pub fn header(&self, columns: &[&str]) -> Result<Option<Header>, Invalid> {
        self.header_where(|header| header.column(columns).is_some())
    }

    /// The first row that passes the test, unless it is a title.
    pub fn header_where(&self, is_header: impl Fn(&Header) -> bool) -> Result<Option<Header>, Invalid> {
        let rows = self.first_rows()?;
        let mut candidates = rows.iter().enumerate().map(|(index, row)| Header::of_row(index, row)).filter(is_header);
        let Some(first) = candidates.next() else { return Ok(None) };
        // A title can be one word that is also a column's name.
        if first.names.len() == 1
            && let Some(second) = candidates.next()
            && second.names.len() > 1
        {
            return Ok(Some(second));
        }
        Ok(Some(first))
    }

    /// Calls `visit` on each row below the header, once it is known to fit it.
    pub fn each_record(
        &self,
        header: &Header,
        mut visit: impl FnMut(&StringRecord) -> Result<(), Invalid>,
    ) -> Result<(), Invalid> {
        let columns = header.names.len();
        let mut rows_seen = 0;
        self.each_row(|row| {
            rows_seen += 1;
            if rows_seen > header.rows {
                // Empty cells past the last column do not count.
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

    /// The number with a decimal point, whichever mark the file uses.
    ///
    /// `1,5` can only be one and a half, but `1,500` could be that or fifteen hundred. Such a number is accepted
    /// only if its mark is the file's decimal mark.
    pub fn decimal(&self, text: &str) -> Result<String, Invalid> {
        let unclear = (may_group_thousands(text, ',') && !self.has_decimal_comma())
            || (may_group_thousands(text, '.') && self.has_decimal_comma());
        require!(
            !unclear,
            "`{text}` may mean thousands or decimals; write it without grouping, or add a fourth decimal"
        );
        Ok(text.replacen(',', ".", 1))
    }

    fn has_decimal_comma(&self) -> bool {
        *self.decimal_comma.get_or_init(|| {
            if self.separator != b',' && is_decimal_mark(self.text, ',') {
                return true;
            }
            // Files with semicolons come from places where the point groups thousands, unless they show otherwise.
            self.separator == b';' && !is_decimal_mark(self.text, '.')
        })
    }

    /// A whole number, in hexadecimal digits after `0x`, or in decimal ones that may be grouped in thousands.
    pub fn whole(&self, text: &str) -> Result<u64, Invalid> {
        let not_whole = |_| invalid!("`{text}` is not a whole number; write it in digits alone");
        if let Some(digits) = text.strip_prefix("0x").or(text.strip_prefix("0X")) {
            return u64::from_str_radix(digits, 16).map_err(not_whole);
        }
        if let Ok(number) = text.parse() {
            return Ok(number);
        }
        let groups: Vec<_> = text.split([',', '.', '\'', '’', ' ', '_', '\u{a0}', '\u{202f}']).collect();
        if (1..=3).contains(&groups[0].len())
            && !text.starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3)
        {
            // Only zeros after the file's own decimal mark leave a doubt: `2.000` is then 2, or 2,000 from elsewhere.
            let decimal_mark = if self.separator == b',' || !self.has_decimal_comma() { ".000" } else { ",000" };
            require!(
                groups.len() > 2 || !text.ends_with(decimal_mark),
                "`{text}` may mean thousands or decimals; write it in digits alone"
            );
            return groups.concat().parse().map_err(not_whole);
        }
        // pandas writes whole numbers with a point once their column has held a gap.
        match text.split_once(['.', ',']) {
            Some((whole, decimals)) if decimals.bytes().all(|digit| digit == b'0') => whole.parse().map_err(not_whole),
            _ => text.parse().map_err(not_whole),
        }
    }

    /// A time in ms.
    pub fn ms(&self, text: &str) -> Result<f64, Invalid> {
        let number = text.strip_suffix("ms").unwrap_or(text).trim_end();
        let ms: f64 = match number.parse() {
            // Among semicolons, a point may group thousands.
            Ok(ms) if self.separator != b';' => ms,
            _ => self.decimal(number)?.parse().map_err(|_| invalid!("`{text}` is not a number; give a time in ms"))?,
        };
        require!((0.0..=MAX_MS).contains(&ms), "`{text}` is out of range; give a time between 0 and 1e9 ms");
        // The range admits -0, whose bits would change the digest.
        Ok(ms.abs())
    }
}

/// Whether the number has the shape of `12,345`, with this mark.
fn may_group_thousands(number: &str, mark: char) -> bool {
    let Some((before, after)) = number.split_once(mark) else { return false };
    (1..=3).contains(&before.len()) && !before.starts_with('0') && after.len() == 3
}

/// Whether the mark stands somewhere between digits where it cannot group thousands.
fn is_decimal_mark(text: &str, mark: char) -> bool {
    text.match_indices(mark).any(|(place, _)| {
        let start = text[..place].trim_end_matches(|c: char| c.is_ascii_digit()).len();
        let whole = &text[start..place];
        let decimals = text[place + 1..].bytes().take_while(u8::is_ascii_digit).count();
        let is_between_digits = !whole.is_empty() && decimals > 0;
        is_between_digits && (decimals != 3 || whole.len() > 3 || whole == "0")
    })
}

/// The place of the first of the wanted names that any column has, going by its letters and digits alone.
pub fn find_loosely(names: &[String], wanted: &[&str]) -> Option<usize> {
    let bare: Vec<String> =
        names.iter().map(|name| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")).collect();
    wanted.iter().find_map(|wanted| bare.iter().position(|name| name == wanted))
}

/// The row that names the columns.
pub struct Header {
    /// The number of rows up to and including it, without the blank ones.
    pub rows: usize,
    /// As `fold` spells them.
    pub names: Vec<String>,
}

impl Header {
    fn of_row(index: usize, row: &StringRecord) -> Self {
        let names = (0..width(row)).map(|column| fold(cell(row, column))).collect();
        Self { rows: index + 1, names }
    }

    /// The end of a note that names the columns other than these. It is empty if there are none.
    pub fn others(&self, used: &[usize]) -> String {
        let is_left = |(column, name): &(usize, &String)| !used.contains(column) && !name.is_empty();
        let left: Vec<_> = self.names.iter().enumerate().filter(is_left).map(|(_, name)| name.as_str()).collect();
        if left.is_empty() { String::new() } else { format!("; columns not used: {}", left.join(", ")) }
    }

    /// The column with the first of these names that any has.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.names.iter().position(|other| other == name))
    }
}
