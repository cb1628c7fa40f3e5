//! The report: one page that needs nothing else, and each of its figures as a file.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use hustings_model::Metric;
use hustings_model::engine::Engine;
use hustings_store::{Error, Results, StoredTable, figure_path, remove_report, report_path, threads, write_atomically};
use hustings_text::number::counted;
use hustings_text::require;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use rayon::prelude::*;

use crate::cautions::cautions;
use crate::digits::percent;
use crate::figures::{Figure, figures};
use crate::heading::title;
use crate::levels::Levels;
use crate::summary::{self, SCREEN};
use crate::table::{Cell, Table};
use crate::theory::agreement;
use crate::timeouts::best_timeouts;
use crate::view::{Tested, View};
use crate::{detail, paper, show};

/// The rows of the table of levels.
const LEVEL_ROWS: usize = 80;
/// The scenarios that the page lists one by one.
const LISTED: usize = 500;

/// Writes `report.html` and `figures/*.svg` in the run's folder, and returns the page's path.
pub fn write_report(results: &Results) -> Result<PathBuf, Error> {
    write_report_in(&results.path, results)
}

/// The same in another folder, as the report of several runs needs. That must not be a run's.
pub fn write_report_to(folder: &Path, results: &Results) -> Result<PathBuf, Error> {
    require!(
        !folder.join("study.toml").exists(),
        "--out: {} holds a run, which has a report of its own; choose another folder",
        folder.display()
    );
    write_report_in(folder, results)
}

fn write_report_in(folder: &Path, results: &Results) -> Result<PathBuf, Error> {
    let view = View::of(results);
    let paper = paper::Review::of(&view);
    let own = figures(results, &view)?;
    let papers = paper.as_ref().map_or(Vec::new(), |_| paper::figures());
    let all: Vec<_> = own.iter().chain(&papers).collect();
    let drawings: Vec<_> = threads::in_pool(|| Ok(all.par_iter().map(|figure| figure.chart.svg()).collect()))?;
    let shown: Vec<_> = all.iter().zip(&drawings).map(|(figure, svg)| inline(figure, svg)).collect();
    let (own_shown, papers_shown) = shown.split_at(own.len());
    let page = page(results, &view, own_shown, paper.as_ref().map(|review| (review, papers_shown)))?;
    // The page names its figures, which is how they are told from the user's own when they go stale. So it comes first.
    let page = page.into_string();
    if std::fs::read_to_string(report_path(folder)).is_ok_and(|old| old != page) {
        remove_report(folder)?;
    }
    write_atomically(&report_path(folder), page.as_bytes())?;
    let write =
        |(figure, svg): (&&Figure, &String)| write_atomically(&folder.join(figure_path(&figure.name)), svg.as_bytes());
    threads::in_pool(|| all.par_iter().zip(&drawings).try_for_each(write))?;
    Ok(report_path(folder))
}

fn inline(figure: &Figure, svg: &str) -> Markup {
    // Figures on one page must not share ids.
    let svg = svg.replace("kuva-clip", &format!("clip-{}", figure.name));
    html! {
        figure {
            div.scroll role="img" aria-label=(figure.caption) { (PreEscaped(svg)) }
            figcaption { (figure.caption) " (" (figure_path(&figure.name)) ")" }
        }
    }
}

/// The headline metrics of a run's only scenario.
fn lone_finding(view: &View) -> Option<String> {
    let [row] = view.rows[..] else { return None };
    let measured = view.headline().into_iter().filter(|metric| row.mean(*metric).is_some());
    let clauses: Vec<_> =
        measured.map(|metric| format!("{metric} is {}", Cell::of_measure(&row.metric(metric)).words())).collect();
    (!clauses.is_empty()).then(|| clauses.join("; ") + ".")
}

fn single_blocks(results: &Results, view: &View) -> Result<Option<Table>, Error> {
    let mut table = None;
    if view.has_protocol() {
        detail::detail(results, view, StoredTable::Blocks, Metric::BlockMs, &mut |part| {
            table = Some(part);
            ControlFlow::Break(())
        })?;
    }
    Ok(table)
}

fn page(
    results: &Results,
    view: &View,
    own: &[Markup],
    paper: Option<(&paper::Review, &[Markup])>,
) -> Result<Markup, Error> {
    let levels = Levels::new(view, LEVEL_ROWS);
    let mut sentences = cautions(results, view, 6);
    sentences.extend(paper.iter().flat_map(|(review, _)| review.findings()));
    sentences.extend(lone_finding(view));
    sentences.extend(best_timeouts(view, 12));
    sentences.extend(levels.findings());
    sentences.extend(agreement(view));
    let mut tables = Vec::new();
    if view.rows.len() <= SCREEN {
        tables.push(Table { title: title(results, view), ..summary::overview(view) });
    }
    // With one axis, a level is a scenario.
    if view.rows.len() > SCREEN || view.axes.len() > 1 {
        tables.push(Table { title: "Each level of each axis".into(), ..levels.table() });
    }
    // The scenarios that a finding may name come first, so that they are among those listed.
    let mut rows = view.rows.clone();
    if rows.len() > LISTED {
        let text = sentences.concat();
        rows.sort_by_cached_key(|row| !text.contains(&format!("{},", view.name(row))));
        rows.truncate(LISTED);
    }
    let listed = View { tested: Tested::default(), rows, confidence: view.confidence, axes: view.axes.clone() };
    let blocks = single_blocks(results, &listed)?;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (results.study.name) @if results.partial { " (partial)" } }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (results.study.name) }
                p.lead { (title(results, view)) "." }
                h2 { "Findings" }
                ul { @for sentence in &sentences { li { (sentence) } } }
                @for table in &tables { (table.html()) }
                @if !own.is_empty() { h2 { "Figures" } @for figure in own { (figure) } }
                @if let Some((review, figures)) = paper { (review.html(figures)) }
                h2 { "Scenarios" }
                details { summary { "Each scenario" @if view.rows.len() > LISTED { ", up to " (LISTED) } } (show::by_scenario(&listed, &view.headline(), true).html()) }
                @if let Some(blocks) = &blocks { details { summary { "Single blocks, in ms" } (blocks.html()) } }
                (method(results, view))
            }
        }
    };
    Ok(page)
}

fn method(results: &Results, view: &View) -> Markup {
    let on_kernel = view.rows.iter().filter(|row| row.engine == Engine::Kernel).count();
    html! {
        h2 { "Method" }
        p {
            "A ± or a bracket after a mean is its " (percent(view.confidence, 4)) " confidence interval, which narrows as trials are added. "
            "It is not the range of a single trial, which does not. Where events are rare the interval is widened, so a rate that was never seen still has an upper bound."
        }
        @if !view.is_level_field() {
            p { "These scenarios stall, or differ in size or rounds. MAE and MSE would then mislead, so fairness is given as dispersion, beside the stall rate." }
        }
        p {
            "Of " (counted(view.rows.len() as u64, "scenario")) ", " (on_kernel) " ran on the SIMD kernel and " (view.rows.len() - on_kernel) " on the reference engine, which makes every draw, vote and message one by one. "
            @if on_kernel > 0 {
                "The kernel takes two shortcuts that are exact in distribution. It ranks alike nodes on their raw uniform draws, so their distribution cannot affect who leads: "
                "a finding that distributions are equally fair rests on a run with " code { "--engine reference" } ". "
                "And where a ballot's chance does not depend on who stands, it draws the number of ballots from its law, and the winner evenly from the pool. "
                @if view.has_protocol() { "Under a protocol it takes each phase as an order statistic of arrival times, and runs only where that is exact." }
            }
        }
        p { "Written by hustings " (env!("CARGO_PKG_VERSION")) ". This study repeats the run:" }
        pre { (results.study_file) }
    }
}
