//! A table in LaTeX, for booktabs.

use crate::table::{Cell, Table};

/// All that comes before the first row. `alignment` has a letter for each column.
pub fn start(table: &Table, alignment: &str) -> String {
    let mut text = "% Needs \\usepackage{booktabs}.\n".to_owned();
    if !table.title.is_empty() {
        text += &format!("\\begin{{table}}\n\\centering\n\\caption{{{}}}\n", escaped(&table.title));
    }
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

pub fn end(has_caption: bool) -> String {
    format!("\\bottomrule\n\\end{{tabular}}\n{}", if has_caption { "\\end{table}\n" } else { "" })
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
        '–' => "--".into(),
        _ => c.into(),
    };
    Cell::text(text).words().chars().map(escape).collect()
}
