//! Results for people: tables in five formats, comparisons, figures and the HTML report.

mod balance;
mod cautions;
mod chart;
mod compare;
mod detail;
pub mod digits;
mod figures;
mod filter;
mod findings;
mod heading;
mod html;
mod latex;
mod levels;
mod page;
mod paper;
mod plot;
mod printer;
mod recommendation;
mod shares;
mod show;
mod summary;
mod table;
mod theory;
mod timeouts;
mod view;

pub use chart::Figure;
pub use compare::{Comparison, compare};
pub use page::{write_report, write_report_to};
pub use plot::{Plot, PlotKind, plot, plot_with};
pub use printer::Printer;
pub use show::{Query, show, show_in_parts};
pub use summary::summary;
pub use table::{Cell, Format, Heading, Table};
