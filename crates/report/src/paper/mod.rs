//! The published study beside a run that holds its grid.
//!
//! The paper ran one trial of each of 150 scenarios: three strategies, five mean timeouts and ten timeout laws. Under
//! its model every one of them is a fair lottery, whose MAE and MSE have an exact law. So each published figure can
//! be given its chance under the model, as well as be set beside our own mean.

mod claims;
mod densities;
mod published;

use std::collections::HashMap;

use hustings_model::Metric;
use hustings_registry::Draft;
use hustings_stats::contrast::{Contrast, Term};
use hustings_stats::exact::Lattice;
use hustings_store::ScenarioRow;
use hustings_study::{Key, KeyedScenario};
use hustings_text::{Invalid, invalid};
use maud::{Markup, html};

pub use self::densities::figures;
use self::published::{
    BY_DISTRIBUTION, BY_LAW, DISTRIBUTIONS, MAE, MEANS_MS, MSE, SIGMA_RATIOS, STRATEGIES, TABLE_13, TABLE_14,
};
use crate::table::{Cell, Heading, Table};
use crate::view::View;

/// The published metrics. A `metric` that is a number is an index into this.
const METRICS: [Metric; 2] = [Metric::Mae, Metric::Mse];

const NODES: u32 = 10;
const ROUNDS: u32 = 200;
/// The first three distributions have a law for each sigma. Weibull has a single one, which comes last.
const LAWS: usize = 10;
const WEIBULL_LAW: usize = LAWS - 1;
/// The numbers of runs that the paper's tables average over.
const RUNS_AVERAGED: [usize; 6] = [1, 5, 15, 45, 50, 150];
/// The paper has three tables for each strategy, from this one on.
const FIRST_TABLE: usize = 4;
const TABLES_PER_STRATEGY: usize = 3;

/// One of the paper's 150 runs, and ours of the same scenario.
struct Run<'a> {
    /// An index into `STRATEGIES`.
    strategy: usize,
    /// An index into `MEANS_MS`.
    mean: usize,
    /// Three times the index into `DISTRIBUTIONS`, plus the index into `SIGMA_RATIOS`.
    law: usize,
    /// MAE and MSE.
    published: [f64; 2],
    row: &'a ScenarioRow,
}

impl<'a> Run<'a> {
    /// Finds the row's scenario in the paper's grid.
    fn of(row: &'a ScenarioRow, scenario: &KeyedScenario) -> Option<Self> {
        let strategy = scenario.election.pool - 1;
        let mean = MEANS_MS.iter().position(|ms| Some(*ms) == scenario.get(Key::MeanMs).as_f64())?;
        let distribution =
            DISTRIBUTIONS.iter().position(|name| scenario.get(Key::Distribution).as_name() == Some(name))?;
        let sigma = SIGMA_RATIOS.iter().position(|ratio| Some(*ratio) == scenario.get(Key::SigmaRatio).as_f64());
        let law = distribution * SIGMA_RATIOS.len() + sigma.unwrap_or(0);
        let index = (strategy * MEANS_MS.len() + mean) * LAWS + law;
        Some(Self { strategy, mean, law, published: [MAE[index], MSE[index]], row })
    }

    /// An index into `DISTRIBUTIONS`.
    fn distribution(&self) -> usize {
        self.law / SIGMA_RATIOS.len()
    }
}

/// A law's distribution and sigma, as the cells that start a row.
fn law_labels(law: usize) -> Vec<String> {
    let distribution = DISTRIBUTIONS[law / SIGMA_RATIOS.len()];
    let sigma = if law == WEIBULL_LAW { "–".into() } else { SIGMA_RATIOS[law % SIGMA_RATIOS.len()].to_string() };
    vec![distribution.into(), sigma]
}

/// The paper's number for the first of a strategy's tables.
fn first_table_of(strategy: usize) -> usize {
    FIRST_TABLE + TABLES_PER_STRATEGY * strategy
}

/// Picks some of the runs.
type Choice<'a> = &'a dyn Fn(&Run) -> bool;

pub struct Review<'a, 'b> {
    view: &'b View<'a>,
    runs: Vec<Run<'a>>,
    /// The exact laws of the average MAE and MSE, by the number of runs averaged.
    laws: HashMap<usize, [Lattice; 2]>,
}

impl<'a, 'b> Review<'a, 'b> {
    /// Nothing unless the run has more than one trial of each of the paper's scenarios.
    pub fn of(view: &'b View<'a>) -> Option<Self> {
        if view.rows.len() < MSE.len() {
            return None;
        }
        let rows: HashMap<_, _> =
            view.rows.iter().filter(|row| row.trials > 1).map(|row| (row.scenario.id(), *row)).collect();
        let paper = Draft::open("paper").and_then(|draft| draft.resolve()).ok()?;
        let mut runs = Vec::new();
        for case in &paper.cases {
            let row = rows.get(&case.scenario.id())?;
            runs.push(Run::of(row, &case.scenario)?);
        }
        let [mae, mse] = METRICS.map(|metric| Lattice::of_lottery(metric, NODES, ROUNDS));
        let single_run = [mae?, mse?];
        let laws = RUNS_AVERAGED.map(|count| (count, single_run.each_ref().map(|law| law.average_of(count))));
        Some(Self { view, runs, laws: laws.into() })
    }

    fn chosen(&self, choice: Choice) -> Vec<&Run<'a>> {
        self.runs.iter().filter(|run| choice(run)).collect()
    }

    /// The chosen runs' means, with weights that are equal and add up to `total`.
    fn terms(&self, choice: Choice, metric: Metric, total: f64) -> Vec<(f64, Term)> {
        let runs = self.chosen(choice);
        let weight = total / runs.len() as f64;
        runs.iter().filter_map(|run| Some((weight, Term::new(&run.row.metric(metric), run.row.confidence)?))).collect()
    }

    /// Our mean over the chosen runs.
    fn ours(&self, choice: Choice, metric: Metric) -> Contrast {
        Contrast::of(self.terms(choice, metric, 1.0))
    }

    /// The average of the chosen runs as published.
    fn theirs(&self, choice: Choice, metric: usize) -> f64 {
        let runs = self.chosen(choice);
        runs.iter().map(|run| run.published[metric]).sum::<f64>() / runs.len() as f64
    }

    /// The labels and then, for MAE and for MSE: what was printed, the average of its runs, the model's chance of
    /// that or less, and ours.
    fn table_row(&self, labels: Vec<String>, printed: Option<[f64; 2]>, choice: Choice) -> Vec<Cell> {
        let count = self.chosen(choice).len();
        let mut cells: Vec<_> = labels.into_iter().map(Cell::Text).collect();
        for (index, metric) in METRICS.into_iter().enumerate() {
            let theirs = self.theirs(choice, index);
            let ours = self.ours(choice, metric);
            let as_printed = |value: f64| Cell::Number(value, format!("{value:.1}"));
            let published = match printed {
                Some(printed) => as_printed(printed[index]),
                None if count == 1 => as_printed(theirs),
                None => Cell::Empty,
            };
            let by_run = if count > 1 { Cell::Number(theirs, format!("{theirs:.2}")) } else { Cell::Empty };
            let chance = Cell::digits(Some(self.laws[&count][index].at_most(theirs)), 2);
            let our_mean = Cell::Mean { mean: ours.mean, interval: ours.interval(self.view.confidence), se: ours.se() };
            cells.extend([published, by_run, chance, our_mean]);
        }
        cells
    }

    fn table(title: String, label_columns: &[&str], rows: Vec<Vec<Cell>>) -> Table {
        let mut table = Table { rows, ..Table::new(title, label_columns) };
        for group in ["MAE", "MSE"] {
            for own in ["published", "by run", "chance", "ours"] {
                table.columns.push(format!("{group} {own}"));
                table.headings.insert(format!("{group} {own}"), Heading { group: group.into(), own: own.into() });
            }
        }
        table.without_empty_columns()
    }

    /// One strategy's part of Tables 4 to 12.
    fn strategy_tables(&self, strategy: usize) -> [Table; TABLES_PER_STRATEGY] {
        let mut by_run = Vec::new();
        for (mean, mean_ms) in MEANS_MS.iter().enumerate() {
            for law in 0..LAWS {
                let labels = [vec![mean_ms.to_string()], law_labels(law)].concat();
                let choice = |run: &Run| run.strategy == strategy && run.mean == mean && run.law == law;
                by_run.push(self.table_row(labels, None, &choice));
            }
        }
        let mut by_law = Vec::new();
        for (law, printed) in BY_LAW[strategy].into_iter().enumerate() {
            let choice = |run: &Run| run.strategy == strategy && run.law == law;
            by_law.push(self.table_row(law_labels(law), Some(printed), &choice));
        }
        let mut by_distribution = Vec::new();
        for (distribution, printed) in BY_DISTRIBUTION[strategy].into_iter().enumerate() {
            let choice = |run: &Run| run.strategy == strategy && run.distribution() == distribution;
            by_distribution.push(self.table_row(vec![DISTRIBUTIONS[distribution].into()], Some(printed), &choice));
        }
        let title = |offset: usize, what: &str| {
            format!("The paper's Table {}: {}, {what}", first_table_of(strategy) + offset, STRATEGIES[strategy])
        };
        [
            Self::table(title(0, "each run"), &["mean_ms", "distribution", "sigma_ratio"], by_run),
            Self::table(title(1, "averaged over the means"), &["distribution", "sigma_ratio"], by_law),
            Self::table(title(2, "by distribution"), &["distribution"], by_distribution),
        ]
    }

    fn table_13(&self) -> Table {
        let mut rows = Vec::new();
        for (strategy, printed) in TABLE_13.into_iter().enumerate() {
            let choice = |run: &Run| run.strategy == strategy;
            rows.push(self.table_row(vec![STRATEGIES[strategy].into()], Some(printed), &choice));
        }
        let mut table = Self::table("The paper's Table 13: by strategy".into(), &["strategy"], rows);
        table.notes.push("The published figure averages the four distributions' averages, which gives 5 Weibull runs the weight of 15 others. The other columns weigh every run the same.".into());
        table
    }

    fn table_14(&self) -> Table {
        let mut rows = Vec::new();
        for (distribution, printed) in TABLE_14.into_iter().enumerate() {
            let choice = |run: &Run| run.distribution() == distribution;
            rows.push(self.table_row(vec![DISTRIBUTIONS[distribution].into()], Some(printed), &choice));
        }
        rows.push(self.table_row(vec!["all 150 runs".into()], None, &|_| true));
        Self::table("The paper's Table 14: by distribution".into(), &["distribution"], rows)
    }

    pub fn html(&self, figures: &Markup) -> Markup {
        html! {
            p {
                "This run holds the 150 scenarios of “Leadership Uniformity in Timeout-Based Quorum Byzantine Fault Tolerance (QBFT) Consensus” "
                "(" a href="https://doi.org/10.3390/bdcc9080196" { "Big Data and Cognitive Computing 9(8):196" } "), which ran one trial of each. "
                "Under its stated model all nodes are alike, so each is as likely to lead under every distribution and strategy."
            }
            (self.claims().html())
            p {
                "Most published values are ordinary draws from that model. Its low Weibull values, and the gap between the minimum timeout and the pools, are not: "
                "their chances are too small to be put down to luck. We found no code from the authors, and the cause is unknown. "
                "Where nodes differ in speed, Weibull with shape 0.5 is indeed far fairer, as the study " code { "heterogeneous" } " shows."
            }
            p.note {
                "In these tables, “by run” is the average of the published runs. “Chance” is that of a value this low or lower under the model, "
                "from the exact law of a trial, before any correction for the many values tested."
            }
            (self.table_13().html())
            (self.table_14().html())
            @for (strategy, name) in STRATEGIES.iter().enumerate() {
                @let first = first_table_of(strategy);
                details {
                    summary { "Tables " (first) " to " (first + TABLES_PER_STRATEGY - 1) ": " (name) }
                    @for table in self.strategy_tables(strategy) { (table.html()) }
                }
            }
            p.note { "For a table in another format, run " code { "hustings show . --paper 13 --format latex" } }
            (figures)
        }
    }
}

/// One of the paper's tables beside ours: by its number, or `claims`.
pub fn table(view: &View, name: &str) -> Result<Table, Invalid> {
    let review = Review::of(view)
        .ok_or_else(|| invalid!("this run lacks some of the paper's scenarios; `hustings run paper` has them"))?;
    match name.trim().parse() {
        Ok(13) => Ok(review.table_13()),
        Ok(14) => Ok(review.table_14()),
        Ok(number @ FIRST_TABLE..13) => {
            let place = number - FIRST_TABLE;
            Ok(review.strategy_tables(place / TABLES_PER_STRATEGY)[place % TABLES_PER_STRATEGY].clone())
        }
        _ if name.eq_ignore_ascii_case("claims") => Ok(review.claims()),
        _ => {
            Err(invalid!("`{name}` is not one of the paper's tables of results; give a number from 4 to 14, or claims"))
        }
    }
}
