//! A table as a part of a web page.

use hustings_model::Metric;
use maud::{Markup, html};

use crate::table::{Cell, Table};

/// A table with more columns does not fit a phone, or a sheet of paper.
const ON_A_PHONE: usize = 3;
const ON_PAPER: usize = 9;
/// A cell with more letters may take several lines.
const LONG_TEXT: usize = 40;

impl Table {
    /// The table as a part of a web page.
    pub fn to_html(&self) -> String {
        self.html().into_string()
    }

    pub(crate) fn html(&self) -> Markup {
        let numeric = self.numeric_columns();
        let meaning =
            |name: &str| Metric::ALL.iter().find(|metric| metric.name() == name).map(|metric| metric.meaning());
        html! {
            p.caption { (self.title) }
            div.scroll { table.wide[self.columns.len() > ON_A_PHONE].widest[self.columns.len() > ON_PAPER] {
                thead { tr { @for (name, numeric) in self.columns.iter().zip(&numeric) {
                    th.number[*numeric] title=[meaning(name)] { (name) }
                } } }
                tbody { @for row in &self.rows { tr { @for ((cell, name), numeric) in row.iter().zip(&self.columns).zip(&numeric) {
                    @let words = cell.words();
                    td.number[*numeric].long[words.len() > LONG_TEXT].empty[*cell == Cell::Empty]
                        data-column=(name) data-value=[cell.number()] { (words) }
                } } } }
            } }
            @for note in &self.notes { p.note { (with_code(note)) } }
        }
    }
}

/// Shows what stands between backticks as code.
pub fn with_code(sentence: &str) -> Markup {
    html! { @for (place, part) in sentence.split('`').enumerate() { @if place % 2 == 1 { code { (part) } } @else { (part) } } }
}
