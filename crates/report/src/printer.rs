//! A table as text, in five formats. Users' text stays text in each.

use serde_json::Value as Json;
use unicode_width::UnicodeWidthStr;

use crate::latex;
use crate::table::{Cell, Format, Table};

/// Prints a table that may come in parts. The first part sets the title, the notes and the kind of each column.
pub struct Printer {
    format: Format,
    layout: Option<Layout>,
    has_rows: bool,
}

struct Layout {
    latex: latex::Frame,
    notes: Vec<String>,
    /// By column.
    is_numeric: Vec<bool>,
    has_means: Vec<bool>,
    /// A later part may need more.
    widths: Vec<usize>,
}

impl Table {
    /// The whole table as text.
    pub fn render(&self, format: Format) -> String {
        let mut printer = Printer::new(format);
        printer.part(self) + &printer.end()
    }
}

impl Printer {
    /// With nothing printed yet.
    pub fn new(format: Format) -> Self {
        Self { format, layout: None, has_rows: false }
    }

    /// The part's rows, after the title and the header if it is the first.
    pub fn part(&mut self, part: &Table) -> String {
        let is_first = self.layout.is_none();
        let layout = self.layout.get_or_insert_with(|| Layout {
            latex: latex::Frame::default(),
            notes: part.notes.clone(),
            is_numeric: part.numeric_columns(),
            has_means: part.columns_of_means(),
            widths: vec![0; part.columns.len()],
        });
        let mut text = String::new();
        match self.format {
            Format::Csv => text += &csv(&part.with_means_split(&layout.has_means), is_first),
            Format::Json => {
                text += if is_first { "[\n" } else { "" };
                let data = part.with_means_split(&layout.has_means);
                for row in &data.rows {
                    text += if std::mem::replace(&mut self.has_rows, true) { ",\n" } else { "" };
                    text += &json_object(&data.columns, row);
                }
            }
            Format::Table | Format::Markdown | Format::Latex => {
                if is_first && !part.title.is_empty() && self.format != Format::Latex {
                    text += &(paragraph(&part.title, self.format) + "\n\n");
                }
                text += &for_people(part, is_first, layout, self.format);
            }
        }
        text
    }

    /// What follows the last row.
    pub fn end(self) -> String {
        let mut text = match self.format {
            Format::Csv => return String::new(),
            Format::Json => return "\n]\n".into(),
            Format::Latex => latex::end(self.layout.as_ref().map(|layout| layout.latex).unwrap_or_default()),
            Format::Table | Format::Markdown => String::new(),
        };
        let Some(layout) = self.layout else { return text };
        let notes: Vec<_> = layout.notes.iter().map(|note| paragraph(note, self.format)).collect();
        if !notes.is_empty() {
            text += if layout.widths.is_empty() { "" } else { "\n" };
            text += &notes.join(if self.format == Format::Markdown { "\n\n" } else { "\n" });
            text.push('\n');
        }
        text
    }
}

fn paragraph(text: &str, format: Format) -> String {
    let text = Cell::text(text).words();
    match format {
        Format::Markdown => markdown(&text),
        Format::Latex => format!("% {}", latex::escaped(&text)),
        _ => text,
    }
}

fn for_people(part: &Table, with_header: bool, layout: &mut Layout, format: Format) -> String {
    if part.columns.is_empty() && format != Format::Latex {
        return String::new();
    }
    let header: Vec<_> = part.columns.iter().map(|name| Cell::text(name).words()).collect();
    let rows: Vec<Vec<_>> = part.rows.iter().map(|row| row.iter().map(Cell::words).collect()).collect();
    for line in rows.iter().chain([&header]) {
        for (width, words) in layout.widths.iter_mut().zip(line) {
            *width = words.width().max(*width);
        }
    }
    if with_header {
        layout.latex = latex::Frame::of(part, &layout.widths);
    }
    let line = |cells: &Vec<String>| match format {
        Format::Markdown => {
            format!("| {} |\n", cells.iter().map(|words| markdown(words)).collect::<Vec<_>>().join(" | "))
        }
        Format::Latex => latex::row(cells),
        _ => aligned(cells, layout),
    };
    let each_column = |numeric: &str, other: &str| -> String {
        layout.is_numeric.iter().map(|is_numeric| if *is_numeric { numeric } else { other }).collect()
    };
    let mut text = match format {
        _ if !with_header => String::new(),
        Format::Markdown => format!("{}|{}\n", line(&header), each_column(" ---: |", " --- |")),
        Format::Latex => latex::start(part, layout.latex, &layout.widths),
        _ => line(&header),
    };
    text.extend(rows.iter().map(line));
    text
}

/// Numbers to the right of their column, and text to the left.
fn aligned(cells: &[String], layout: &Layout) -> String {
    let mut line = String::new();
    for (column, words) in cells.iter().enumerate() {
        let padding = " ".repeat(layout.widths[column] - words.width());
        if layout.is_numeric[column] {
            line += &(padding + words);
        } else {
            line += &(words.clone() + &padding);
        }
        line += "  ";
    }
    line.trim_end().to_owned() + "\n"
}

fn csv(data: &Table, with_header: bool) -> String {
    // A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
    let inert = |text: &str| {
        let is_formula = text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r']);
        if is_formula { format!("'{text}") } else { text.to_owned() }
    };
    let field = |cell: &Cell| match cell {
        Cell::Text(text) => inert(text),
        Cell::Count(count) => count.to_string(),
        Cell::Number(_, digits) => digits.clone(),
        _ => String::new(),
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    if with_header {
        writer.write_record(data.columns.iter().map(|name| inert(name))).expect("memory takes every write");
    }
    for row in &data.rows {
        writer.write_record(row.iter().map(field)).expect("memory takes every write");
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

fn json_object(columns: &[String], row: &[Cell]) -> String {
    let value = |cell: &Cell| match cell {
        Cell::Text(text) => Json::from(text.as_str()),
        Cell::Count(count) => Json::from(*count),
        Cell::Number(value, digits) => Json::from(digits.parse().unwrap_or(*value)),
        _ => Json::Null,
    };
    Json::Object(columns.iter().cloned().zip(row.iter().map(value)).collect()).to_string()
}

fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if "\\`*_[]<>|&#~$!=".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
