//! What the run found, metric by metric, in sentences.

use hustings_model::{Better, Metric};
use maud::{Markup, html};

use crate::chart::Figure;
use crate::digits::significant;
use crate::figures::{self, is_biased_by_stalls};
use crate::findings::{Finding, with_unit};
use crate::html::with_code;
use crate::levels::Levels;
use crate::recommendation::recommendation;
use crate::table::Cell;
use crate::timeouts::best_timeouts;
use crate::view::View;

/// The metrics in the answer at the top of the page.
const LEADING_METRICS: usize = 3;
const LEADING_ADVICE: usize = 3;
const MOST_LISTED_LEVELS: usize = 12;

/// The metrics that get a section, with what users most often ask about first.
pub fn metrics(view: &View) -> Vec<Metric> {
    use Metric::*;
    let first = [
        SafetyViolations,
        RecoveryMs,
        ThroughputTps,
        TxLatencyMs,
        ByzantineShare,
        BlockMs,
        SplitRate,
        CommitMs,
        Mse,
        Dispersion,
    ];
    let mut metrics = view.headline();
    metrics.retain(|metric| view.rows.iter().any(|row| row.mean(*metric).is_some()));
    metrics.sort_by_key(|metric| {
        first.iter().position(|other| other == metric).unwrap_or(first.len() + usize::from(*metric == Mae))
    });
    metrics
}

/// What there is to say of one metric.
pub struct Topic {
    pub metric: Metric,
    /// The clearest comes first.
    findings: Vec<Finding>,
    advice: Vec<String>,
    pub figures: Vec<Figure>,
}

impl Topic {
    pub fn of(view: &View, levels: &Levels, metric: Metric) -> Self {
        let findings = match view.rows[..] {
            [row] => {
                let measure = row.metric(metric);
                let exact =
                    measure.exact.map_or(String::new(), |exact| format!(" Theory gives {}.", significant(exact, 5)));
                let sentence = format!("It is {}.{exact}", with_unit(&Cell::of_measure(&measure), metric));
                vec![Finding { headline: Some((sentence.clone(), 0.0)), sentence }]
            }
            _ => levels.findings(metric),
        };
        let gives_advice = metric == Metric::BlockMs && recommendation(view).is_none();
        let advice = if gives_advice { best_timeouts(view, 6) } else { Vec::new() };
        Self { metric, findings, advice, figures: figures::of_metric(view, levels, metric) }
    }

    fn definition(&self) -> Markup {
        let direction = match self.metric.better() {
            Better::Lower => "Lower is better.",
            Better::Higher => "Higher is better.",
            Better::Neither => "Neither way is better in itself.",
        };
        html! { span.note { code { (self.metric) } ": " (self.metric.meaning()) " " (direction) } }
    }

    /// What the top of the page says.
    fn in_short(&self, view: &View) -> String {
        if !self.advice.is_empty() {
            return self.advice[..self.advice.len().min(LEADING_ADVICE)].join(" ");
        }
        let metric = self.metric;
        let mut means: Vec<_> = view.rows.iter().filter_map(|row| Some((row.mean(metric)?, *row))).collect();
        means.sort_by(|a, b| a.0.total_cmp(&b.0));
        let words = |mean: f64| with_unit(&Cell::digits(Some(mean), 3), metric);
        let [least, most] = [means[0].0, means[means.len() - 1].0].map(words);
        let Some((strongest, _)) = self.findings.iter().find_map(|finding| finding.headline.as_ref()) else {
            let is_open_ended = view.rows.iter().any(|row| row.metric(metric).is_open_ended());
            let why = if is_open_ended {
                "Rare long waits make some means only lower bounds, so"
            } else {
                "With these trials,"
            };
            return if least == most {
                format!("It is about {most} in every scenario.")
            } else {
                format!("Its means lie between {least} and {most}. {why} no setting is sure to change it.")
            };
        };
        // An average over other axes can hide what single scenarios do.
        let scenarios = if is_biased_by_stalls(&view.rows, metric) {
            "The scenarios that do not stall"
        } else {
            "Single scenarios"
        };
        means.retain(|(_, row)| !is_biased_by_stalls(&[row], metric));
        match means[..] {
            [(least, lowest), .., (most, highest)] if view.axes.len() > 1 => format!(
                "{scenarios} run from {} ({}) to {} ({}). {strongest}",
                words(least),
                view.label(lowest),
                words(most),
                view.label(highest)
            ),
            _ => strongest.clone(),
        }
    }

    pub fn details(&self) -> Markup {
        html! {
            p { (self.definition()) }
            ul {
                @for sentence in &self.advice { li { (with_code(sentence)) } }
                @for finding in &self.findings { li { (finding.sentence) } }
            }
        }
    }
}

/// The top of the page. `verdicts` are those on the paper's claims.
pub fn answer(view: &View, topics: &[Topic], verdicts: &[String]) -> Markup {
    html! {
        div #answer {
            @if !verdicts.is_empty() { p { strong { (verdicts.join(" ")) } " " a href="#paper" { "See every claim." } } }
            @if let Some([advice, costs @ ..]) = recommendation(view).as_deref() {
                p { strong { (advice) } }
                ul { @for sentence in costs { li { (sentence) } } }
            }
            @for topic in topics.iter().take(LEADING_METRICS) {
                p {
                    a href={ "#" (topic.metric) } { strong { (topic.metric.title()) } } ". " (topic.in_short(view))
                    br; (topic.definition())
                }
            }
            @if view.axes.len() > 1 { p.note { "The value for one level of a setting is an average over the other settings." } }
        }
    }
}

/// Each axis, what it means, and its levels.
pub fn axes(view: &View) -> Markup {
    html! {
        p { "An axis is a setting that the run varies, and its levels are the values that it takes." }
        dl { @for axis in &view.axes {
            @let levels: Vec<_> = axis.levels.iter().map(ToString::to_string).collect();
            dt {
                code { (axis.key) } ": "
                @if levels.len() <= MOST_LISTED_LEVELS { (levels.join("; ")) }
                @else { (levels.len()) " levels, from " (levels[0]) " to " (levels[levels.len() - 1]) }
            }
            dd { (axis.key.help()) "." }
        } }
    }
}
