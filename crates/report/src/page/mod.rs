//! The report: one page that needs nothing else, and each of its figures as a file.

mod answer;
mod method;
mod scenarios;

use std::path::{Path, PathBuf};

use hustings_model::Metric;
use hustings_store::{Error, Results, figure_paths, remove_report, report_path, threads, write_atomically};
use hustings_text::require;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use rayon::prelude::*;

use self::answer::Topic;
use self::method::Commands;
use crate::cautions::{cautions, partial};
use crate::chart::Figure;
use crate::figures;
use crate::heading::{question, setting, subject, title};
use crate::html::with_code;
use crate::levels::Levels;
use crate::paper::{self, Review};
use crate::view::View;

/// The rows of the table of levels.
const LEVEL_ROWS: usize = 80;

/// Writes `report.html` and `figures/` in the run's folder, and returns the page's path.
pub fn write_report(results: &Results) -> Result<PathBuf, Error> {
    write_report_in(&results.path, results, &Commands::in_own_folder())
}

/// The same in another folder, as the report of several runs needs. That must not be a run's.
pub fn write_report_to(folder: &Path, results: &Results) -> Result<PathBuf, Error> {
    require!(
        !folder.join("study.toml").exists(),
        "--out: {} holds a run, which has a report of its own; choose another folder",
        folder.display()
    );
    write_report_in(folder, results, &Commands::for_folders(&results.sources))
}

fn write_report_in(folder: &Path, results: &Results, commands: &Commands) -> Result<PathBuf, Error> {
    let view = View::of(results);
    threads::in_pool(|| {
        let report = Report::of(results, &view, commands)?;
        // The page names its figures, which is how they are told from the user's own when they go stale. So it comes first.
        let page = report.html()?.into_string();
        if std::fs::read_to_string(report_path(folder)).is_ok_and(|old| old != page) {
            remove_report(folder)?;
        }
        write_atomically(&report_path(folder), page.as_bytes())?;
        let save =
            |figure: &&Figure| figure_paths(&figure.name).iter().try_for_each(|path| figure.save(&folder.join(path)));
        report.figures().par_iter().try_for_each(save)
    })?;
    Ok(report_path(folder))
}

/// All that the page says.
struct Report<'a> {
    results: &'a Results,
    view: &'a View<'a>,
    commands: &'a Commands,
    levels: Levels<'a, 'a>,
    topics: Vec<Topic>,
    close_ups: Vec<Figure>,
    paper: Option<(Review<'a, 'a>, Vec<Figure>)>,
}

impl<'a> Report<'a> {
    fn of(results: &'a Results, view: &'a View<'a>, commands: &'a Commands) -> Result<Self, Error> {
        let (close_ups, (levels, topics)) = rayon::join(
            || figures::others(results, view),
            || {
                let levels = Levels::new(view, LEVEL_ROWS);
                let topics =
                    answer::metrics(view).into_par_iter().map(|metric| Topic::of(view, &levels, metric)).collect();
                (levels, topics)
            },
        );
        let paper = Review::of(view).map(|review| (review, paper::figures()));
        let mut report = Self { results, view, commands, levels, topics, close_ups: close_ups?, paper };
        let setting = setting(view);
        for figure in report.topics.iter_mut().flat_map(|topic| &mut topic.figures).chain(&mut report.close_ups) {
            figure.setting.clone_from(&setting);
        }
        Ok(report)
    }

    fn figures(&self) -> Vec<&Figure> {
        let papers = self.paper.iter().flat_map(|(_, figures)| figures);
        self.topics.iter().flat_map(|topic| &topic.figures).chain(&self.close_ups).chain(papers).collect()
    }

    /// Each has an id, a heading and a body.
    fn sections(&self) -> Result<Vec<(&'static str, String, Markup)>, Error> {
        let mut sections = Vec::new();
        if !self.view.axes.is_empty() {
            sections.push(("axes", "What was varied".to_owned(), answer::axes(self.view)));
        }
        if let Some((review, figures)) = &self.paper {
            sections.push(("paper", "The paper re-examined".to_owned(), review.html(&self.inline(figures))));
        }
        for topic in &self.topics {
            let body = html! { (topic.details()) (self.inline(&topic.figures)) };
            sections.push((topic.metric.name(), topic.metric.title().to_owned(), body));
        }
        if !self.close_ups.is_empty() {
            sections.push(("closer", "A closer look".to_owned(), self.inline(&self.close_ups)));
        }
        let metrics: Vec<Metric> = self.topics.iter().map(|topic| topic.metric).collect();
        let tables = scenarios::tables(self.results, self.view, &self.levels, &metrics, self.commands)?;
        sections.push(("tables", "Tables".to_owned(), tables));
        sections.push((
            "method",
            "Method, and how to repeat it".to_owned(),
            method::method(self.results, self.view, self.commands),
        ));
        Ok(sections)
    }

    fn html(&self) -> Result<Markup, Error> {
        let Self { results, view, .. } = *self;
        let sections = self.sections()?;
        let (mut cautions, partial) = (cautions(results, view, 4), partial(results));
        cautions.retain(|sentence| Some(sentence) != partial.as_ref());
        let verdicts: Vec<_> = self.paper.iter().flat_map(|(review, _)| review.findings()).collect();
        Ok(html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    link rel="icon" href="data:,";
                    title { (subject(results, view)) @if results.partial { " (partial)" } }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    h1 { (subject(results, view)) }
                    @if let Some(question) = question(results) { p { (question) } }
                    @if let Some(sentence) = &partial { p.caution { (sentence) } }
                    (answer::answer(view, &self.topics, &verdicts))
                    @if !cautions.is_empty() { ul.caution { @for sentence in &cautions { li { (with_code(sentence)) } } } }
                    p.note {
                        (title(results, view)) ". A scenario is one choice of all the settings, and a trial is one simulation of it. "
                        "A ± or a bracket after a mean is its interval: the true mean is very likely inside it."
                    }
                    nav {
                        h2 { "Contents" }
                        ol { @for (id, heading, _) in &sections { li { a href={ "#" (id) } { (heading) } } } }
                    }
                    @for (id, heading, body) in &sections { section id=(id) { h2 { (heading) } (body) } }
                    script { (PreEscaped(include_str!("page.js"))) }
                }
            }
        })
    }

    fn inline(&self, figures: &[Figure]) -> Markup {
        html! { @for figure in figures {
            @let [picture, data] = figure_paths(&figure.name);
            figure id={ "figure-" (figure.name) } {
                p.caption { (figure.title()) }
                div.panels role="img" aria-label=(figure.title()) { @for svg in figure.panel_svgs() { (PreEscaped(svg)) } }
                figcaption {
                    (figure.caption()) " " a href=(picture) { "Figure as SVG" } ", " a href=(data) { "data as CSV" } "."
                    @if !figure.options.is_empty() { " For a PDF: " code { (self.commands.plot(&figure.options)) } }
                }
            }
        } }
    }
}
