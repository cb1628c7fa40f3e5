//! How the numbers were made, and the commands that make them again.

use std::path::PathBuf;

use hustings_model::engine::Engine;
use hustings_store::Results;
use hustings_text::number::counted;
use maud::{Markup, html};

use crate::digits::percent;
use crate::theory::agreement;
use crate::view::View;

/// Commands that work from the report's folder.
pub struct Commands {
    /// The runs' folders. Empty if the report is in its run's own.
    folders: Vec<PathBuf>,
}

impl Commands {
    pub fn in_own_folder() -> Self {
        Self { folders: Vec::new() }
    }

    pub fn for_folders(folders: &[PathBuf]) -> Self {
        Self { folders: folders.iter().map(|folder| std::path::absolute(folder).unwrap_or(folder.clone())).collect() }
    }

    fn runs(&self) -> String {
        let words: Vec<_> = self.folders.iter().map(|folder| quoted(&folder.to_string_lossy())).collect();
        if words.is_empty() { ".".into() } else { words.join(" ") }
    }

    pub fn plot(&self, options: &str) -> String {
        format!("hustings plot {} {options} --out figure.pdf", self.runs())
    }

    pub fn show(&self) -> String {
        format!("hustings show {} --format csv", self.runs())
    }

    fn repeat(&self) -> String {
        let line = |(folder, number): (&PathBuf, usize)| {
            format!("hustings run {} --out again-{number}", quoted(&folder.join("study.toml").to_string_lossy()))
        };
        let lines: Vec<_> = self.folders.iter().zip(1..).map(line).collect();
        if lines.is_empty() { "hustings run study.toml --out again".into() } else { lines.join("\n") }
    }
}

fn quoted(path: &str) -> String {
    shlex::try_quote(path).expect("a path has no NUL").into_owned()
}

pub fn method(results: &Results, view: &View, commands: &Commands) -> Markup {
    let on_kernel = view.rows.iter().filter(|row| row.engine == Engine::Kernel).count();
    html! {
        p { "To get these very numbers again, run this. Every command on this page starts in the page's folder." }
        pre #repeat { (commands.repeat()) }
        @if commands.folders.is_empty() {
            p {
                a href="study.toml" { "study.toml" } " has every setting and the seed"
                @if !results.study.inputs.is_empty() { ", and reads its files from " code { "inputs/" } " beside it" }
                ". " a href="summary.parquet" { "summary.parquet" } " has every mean."
            }
        }
        p {
            "Each interval is a " (percent(view.confidence, 4)) " confidence interval of a mean. It narrows as trials are added, which "
            "the range of single trials does not. An event that no trial saw may still be possible, so a rate of 0 has an interval too."
        }
        @for sentence in agreement(view) { p { (sentence) } }
        @if !view.is_level_field() {
            p { "These scenarios stall, or differ in size or rounds. MAE and MSE would then mislead, so fairness is given as dispersion." }
        }
        p {
            "Of " (counted(view.rows.len() as u64, "scenario")) ", " (view.rows.len() - on_kernel) " ran on the reference engine, which "
            "makes every draw, vote and message one by one, and " (on_kernel) " on the kernel, which is faster. "
            @if on_kernel > 0 {
                "The kernel's shortcuts leave the chance of every outcome as it is. It ranks alike nodes on their raw uniform draws, so "
                "their distribution cannot affect who leads. To test that claim, run with " code { "--engine reference" } ". "
                "If every ballot has the same chance of a winner, it draws the number of ballots in one step. "
                @if view.has_protocol() { "Under a protocol it works out when each quorum is complete, and sends no single messages." }
            }
        }
        p { "Written by hustings " (env!("CARGO_PKG_VERSION")) "." }
    }
}
