//! A table in LaTeX, for booktabs.

use crate::table::{Cell, Table};

/// About so many letters fit across a page.
const LETTERS_IN_A_LINE: usize = 62;
/// A column of text that is wider than this is set as a paragraph.
const LONGEST_TEXT: usize = 36;

/// How a table sits on its page.
#[derive(Clone, Copy, Default)]
pub struct Frame {
    has_caption: bool,
    /// Whether it is scaled down to the width of the text. A bare `tabular` never is.
    is_shrunk: bool,
}

impl Frame {
    /// `widths` are the columns' letters.
    pub fn of(table: &Table, widths: &[usize]) -> Self {
        let has_caption = !table.title.is_empty();
        let letters: usize = widths.iter().map(|width| width.min(&LONGEST_TEXT) + 2).sum();
        Self { has_caption, is_shrunk: has_caption && letters > LETTERS_IN_A_LINE }
    }
}

/// All that comes before the first row.
pub fn start(table: &Table, frame: Frame, widths: &[usize]) -> String {
    let mut text = format!("% Needs \\usepackage{{booktabs{}}}.\n", if frame.is_shrunk { ",graphicx" } else { "" });
    if frame.has_caption {
        text += &format!("\\begin{{table}}\n\\centering\n\\caption{{{}}}\n", escaped(&table.title));
    }
    if frame.is_shrunk {
        text += "\\resizebox{\\linewidth}{!}{%\n";
    }
    let column = |(is_numeric, width): (bool, &usize)| match is_numeric {
        true => "r",
        false if *width > LONGEST_TEXT => "p{6cm}",
        false => "l",
    };
    let alignment: String = table.numeric_columns().into_iter().zip(widths).map(column).collect();
    text += &format!("\\begin{{tabular}}{{{alignment}}}\n\\toprule\n");
    let heading = |name: &String| table.headings.get(name);
    if table.columns.iter().any(|name| heading(name).is_some()) {
        text +=
            &groups(&table.columns.iter().map(|name| heading(name).map(|heading| &*heading.group)).collect::<Vec<_>>());
    }
    let names: Vec<_> =
        table.columns.iter().map(|name| heading(name).map_or(name, |heading| &heading.own).clone()).collect();
    text + &row(&names) + "\\midrule\n"
}

/// A row that spans each run of columns with the same group, and a rule under each span.
fn groups(by_column: &[Option<&str>]) -> String {
    let mut cells = Vec::new();
    let mut rules = String::new();
    let mut first = 1;
    for run in by_column.chunk_by(|a, b| a.is_some() && a == b) {
        let span = run.len();
        cells.push(run[0].map_or(String::new(), |group| format!("\\multicolumn{{{span}}}{{c}}{{{}}}", escaped(group))));
        if run[0].is_some() {
            rules += &format!("\\cmidrule(lr){{{first}-{}}}", first + span - 1);
        }
        first += span;
    }
    format!("{} \\\\\n{rules}\n", cells.join(" & "))
}

pub fn row(cells: &[String]) -> String {
    cells.iter().map(|words| escaped(words)).collect::<Vec<_>>().join(" & ") + " \\\\\n"
}

pub fn end(frame: Frame) -> String {
    let box_end = if frame.is_shrunk { "}" } else { "" };
    format!("\\bottomrule\n\\end{{tabular}}{box_end}\n{}", if frame.has_caption { "\\end{table}\n" } else { "" })
}

pub fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        '[' | ']' | '*' => format!("{{{c}}}"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '<' | '>' | '|' => format!("${c}$"),
        '±' => "$\\pm$".into(),
        '×' => "$\\times$".into(),
        '−' => "$-$".into(),
        '≤' => "$\\le$".into(),
        '≥' => "$\\ge$".into(),
        'σ' => "$\\sigma$".into(),
        'μ' => "$\\mu$".into(),
        '–' => "--".into(),
        _ => c.into(),
    };
    Cell::text(text).words().chars().map(escape).collect()
}
