//! The published study beside a run that holds its grid.

mod claims;
mod published;

use std::collections::HashMap;

use hustings_model::{Distribution, Law, Metric};
use hustings_registry::Draft;
use hustings_stats::contrast::{Contrast, Term};
use hustings_stats::exact::Lattice;
use hustings_store::ScenarioRow;
use hustings_study::Key;
use maud::{Markup, html};

use self::published::{
    BY_DISTRIBUTION, BY_LAW, DISTRIBUTIONS, MAE, MEANS_MS, MSE, SIGMA_RATIOS, STRATEGIES, TABLE_13, TABLE_14,
};
use crate::chart::{Chart, Series, Style};
use crate::figures::Figure;
use crate::table::{Cell, Table};
use crate::view::View;

const METRICS: [Metric; 2] = [Metric::Mae, Metric::Mse];

/// One of the paper's 150 runs, and ours of the same scenario.
struct Run<'a> {
    strategy: usize,
    mean: usize,
    /// Three times the distribution, plus the sigma.
    law: usize,
    published: [f64; 2],
    row: &'a ScenarioRow,
}

/// Picks some of the runs.
type Choice<'a> = &'a dyn Fn(&Run) -> bool;

pub struct Review<'a, 'b> {
    view: &'b View<'a>,
    runs: Vec<Run<'a>>,
    /// Of MAE and of MSE, for each number of runs that the paper averages.
    laws: HashMap<usize, [Lattice; 2]>,
}

impl<'a, 'b> Review<'a, 'b> {
    pub fn of(view: &'b View<'a>) -> Option<Self> {
        let rows: HashMap<_, _> = view
            .rows
            .iter()
            .filter(|row| view.rows.len() >= MSE.len() && row.trials > 1)
            .map(|row| (row.scenario.id(), *row))
            .collect();
        let mut runs = Vec::new();
        for case in Draft::open("paper").and_then(|draft| draft.resolve()).ok().filter(|_| !rows.is_empty())?.cases {
            let (scenario, row) = (&case.scenario, *rows.get(&case.scenario.id())?);
            let (strategy, mean) = (
                scenario.election.pool - 1,
                MEANS_MS.iter().position(|ms| Some(*ms) == scenario.get(Key::MeanMs).as_f64())?,
            );
            let sigma = SIGMA_RATIOS
                .iter()
                .position(|ratio| Some(*ratio) == scenario.get(Key::SigmaRatio).as_f64())
                .unwrap_or(0);
            let law =
                3 * DISTRIBUTIONS.iter().position(|name| scenario.get(Key::Distribution).as_name() == Some(name))?
                    + sigma;
            runs.push(Run {
                strategy,
                mean,
                law,
                published: [MAE, MSE].map(|cells| cells[50 * strategy + 10 * mean + law]),
                row,
            });
        }
        let [mae, mse] = METRICS.map(|metric| Lattice::of_lottery(metric, 10, 200));
        let single = [mae?, mse?];
        let laws = [1, 5, 15, 45, 50, 150].map(|count| (count, [0, 1].map(|metric| single[metric].average_of(count))));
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

    fn ours(&self, choice: Choice, metric: Metric) -> Contrast {
        Contrast::of(self.terms(choice, metric, 1.0))
    }

    fn theirs(&self, choice: Choice, metric: usize) -> f64 {
        let runs = self.chosen(choice);
        runs.iter().map(|run| run.published[metric]).sum::<f64>() / runs.len() as f64
    }

    /// For MAE, then MSE: what was printed, the average of its runs, the model's chance of that or less, and ours.
    fn cells(&self, lead: Vec<String>, printed: Option<[f64; 2]>, choice: Choice) -> Vec<Cell> {
        let count = self.chosen(choice).len();
        let of_metric = |metric: usize| {
            let (theirs, ours) = (self.theirs(choice, metric), self.ours(choice, METRICS[metric]));
            let published = printed
                .map(|printed| printed[metric])
                .or((count == 1).then_some(theirs))
                .map_or(Cell::Empty, |value| Cell::Number(value, format!("{value:.1}")));
            let by_run = if count > 1 { Cell::Number(theirs, format!("{theirs:.2}")) } else { Cell::Empty };
            [
                published,
                by_run,
                Cell::digits(Some(self.laws[&count][metric].at_most(theirs)), 2),
                Cell::Mean { mean: ours.mean, interval: ours.interval(self.view.confidence), se: ours.se() },
            ]
        };
        lead.into_iter().map(Cell::Text).chain([0, 1].into_iter().flat_map(of_metric)).collect()
    }

    fn table(title: String, lead: &[&str], rows: impl Iterator<Item = Vec<Cell>>) -> Table {
        let columns = ["published MAE", "by run", "chance", "our MAE", "published MSE", "by run", "chance", "our MSE"];
        Table { rows: rows.collect(), ..Table::new(title, lead.iter().chain(&columns)) }.without_empty_columns()
    }

    /// Tables 4 to 12.
    fn strategy_tables(&self, strategy: usize) -> [Table; 3] {
        let title =
            |table: usize, what: &str| format!("Table {}: {}, {what}", 4 + 3 * strategy + table, STRATEGIES[strategy]);
        let law = |law: usize| {
            vec![
                DISTRIBUTIONS[law / 3].to_owned(),
                SIGMA_RATIOS.get(law % 3).filter(|_| law < 9).map_or("–".into(), f64::to_string),
            ]
        };
        let runs = (0..50).map(|run| {
            self.cells([vec![MEANS_MS[run / 10].to_string()], law(run % 10)].concat(), None, &|it| {
                (it.strategy, it.mean, it.law) == (strategy, run / 10, run % 10)
            })
        });
        let by_law = (0..10).map(|place| {
            self.cells(law(place), Some(BY_LAW[strategy][place]), &|it| (it.strategy, it.law) == (strategy, place))
        });
        let by_distribution = (0..4).map(|place| {
            self.cells(vec![DISTRIBUTIONS[place].into()], Some(BY_DISTRIBUTION[strategy][place]), &|it| {
                (it.strategy, it.law / 3) == (strategy, place)
            })
        });
        [
            Self::table(title(0, "each run"), &["mean_ms", "distribution", "sigma_ratio"], runs),
            Self::table(title(1, "averaged over the means"), &["distribution", "sigma_ratio"], by_law),
            Self::table(title(2, "by distribution"), &["distribution"], by_distribution),
        ]
    }

    /// Tables 13 and 14.
    fn overall_tables(&self) -> [Table; 2] {
        let strategies = (0..3)
            .map(|place| self.cells(vec![STRATEGIES[place].into()], Some(TABLE_13[place]), &|it| it.strategy == place));
        let distributions = (0..4).map(|place| {
            self.cells(vec![DISTRIBUTIONS[place].into()], Some(TABLE_14[place]), &|it| it.law / 3 == place)
        });
        let all = self.cells(vec!["all 150 runs".into()], None, &|_| true);
        let mut by_strategy = Self::table("Table 13: by strategy".into(), &["strategy"], strategies);
        by_strategy.notes.push("The published figure averages the four distributions' averages, which gives 5 Weibull runs the weight of 15 others. The other columns weigh every run the same.".into());
        [by_strategy, Self::table("Table 14: by distribution".into(), &["distribution"], distributions.chain([all]))]
    }

    pub fn html(&self, figures: &[Markup]) -> Markup {
        html! {
            h2 { "The paper re-examined" }
            p {
                "This run holds the 150 scenarios of “Leadership Uniformity in Timeout-Based Quorum Byzantine Fault Tolerance (QBFT) Consensus” "
                "(Big Data and Cognitive Computing 9(8):196, doi 10.3390/bdcc9080196), which ran one trial of each. "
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
            @for table in self.overall_tables() { (table.html()) }
            @for (strategy, name) in STRATEGIES.iter().enumerate() {
                details { summary { "Tables " (4 + 3 * strategy) " to " (6 + 3 * strategy) ": " (name) } @for table in self.strategy_tables(strategy) { (table.html()) } }
            }
            @for figure in figures { (figure) }
        }
    }
}

/// The paper's Figures 3 and 4, from the model's own laws.
pub fn figures() -> Vec<Figure> {
    let curve = |label: String, look, law: Law, times: &mut dyn Iterator<Item = f64>| {
        Series::through(label, Style::Curve, look, times.map(|ms| (ms, law.density(ms))))
    };
    let chart = |series, linear| Chart {
        x_label: "Timeout (ms)".into(),
        y_label: "Probability density (per ms)".into(),
        series,
        linear,
        ..Chart::default()
    };
    let shapes = [0.3, 0.5, 0.7, 0.9].into_iter().enumerate().map(|(look, shape)| {
        curve(
            format!("shape {shape}"),
            look,
            Law::new(Distribution::Weibull, 50.0, 0.0, shape),
            &mut (0..=100).map(|step| 0.01 * 15_000f64.powf(f64::from(step) / 100.0)),
        )
    });
    let laws = [Distribution::Uniform, Distribution::Normal, Distribution::Lognormal, Distribution::Weibull]
        .into_iter()
        .enumerate()
        .map(|(look, distribution)| {
            curve(
                DISTRIBUTIONS[look].into(),
                look,
                Law::new(distribution, 50.0, 0.25, 0.5),
                &mut (8..=480).map(|step| f64::from(step) / 4.0),
            )
        });
    vec![
        Figure { name: "paper-figure-3".into(), caption: "The paper's Figure 3: Weibull densities with a mean of 50 ms, for several shapes.".into(), chart: chart(shapes.collect(), false) },
        Figure {
            name: "paper-figure-4".into(),
            caption: "The paper's Figure 4: its four laws with a mean of 50 ms and σ = 12.5 ms. The Weibull, of shape 0.5, rises without bound below 2 ms.".into(),
            chart: chart(laws.collect(), true),
        },
    ]
}
