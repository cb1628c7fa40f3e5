//! Each of the paper's claims, with a verdict computed from the run.

use hustings_model::{Metric, normal_cdf};
use hustings_odds::ballot::ln_chance;
use hustings_stats::contrast::{Contrast, Verdict};

use super::{Choice, Review, Run, SIGMA_RATIOS, WEIBULL_LAW};
use crate::balance::Difference;
use crate::compare::in_words;
use crate::digits::{chance, significant};
use crate::table::{Cell, Table};

// Places among the paper's strategies, metrics and sigmas.
const SMALL_POOL: usize = 1;
const LARGE_POOL: usize = 2;
const OF_MSE: usize = 1;
const WIDE: usize = 0;
const NARROW: usize = 2;

impl Run<'_> {
    fn votes(&self) -> bool {
        self.strategy >= SMALL_POOL
    }

    fn is_weibull(&self) -> bool {
        self.law == WEIBULL_LAW
    }

    fn is_uniform(&self) -> bool {
        self.distribution() == 0
    }

    fn is_minimum_with(&self, sigma: usize) -> bool {
        !self.votes() && !self.is_weibull() && self.law % SIGMA_RATIOS.len() == sigma
    }
}

/// That a metric is lower in some runs than in others or, if `denied`, that it is not.
struct Claim {
    words: &'static str,
    metric: Metric,
    lower: Choice<'static>,
    higher: Choice<'static>,
    denied: bool,
}

const fn claim(words: &'static str, metric: Metric, lower: Choice<'static>, higher: Choice<'static>) -> Claim {
    Claim { words, metric, lower, higher, denied: false }
}

const CLAIMS: [Claim; 8] = [
    claim("Weibull timeouts are the fairest", Metric::Mse, &|run| run.is_weibull(), &|run| !run.is_weibull()),
    claim("Voting is fairer than the minimum timeout", Metric::Mse, &|run| run.votes(), &|run| !run.votes()),
    claim("The 20% pool is fairer than the 30% pool", Metric::Mse, &|run| run.strategy == SMALL_POOL, &|run| {
        run.strategy == LARGE_POOL
    }),
    claim(
        "Weibull with the 20% pool is the fairest of all",
        Metric::Mse,
        &|run| run.strategy == SMALL_POOL && run.is_weibull(),
        &|run| run.strategy != SMALL_POOL || !run.is_weibull(),
    ),
    claim(
        "Under the minimum timeout, wide timeouts are fairer than narrow ones",
        Metric::Mse,
        &|run| run.is_minimum_with(WIDE),
        &|run| run.is_minimum_with(NARROW),
    ),
    claim(
        "Under the minimum timeout, wide timeouts repeat a leader less often",
        Metric::RepeatRate,
        &|run| run.is_minimum_with(WIDE),
        &|run| run.is_minimum_with(NARROW),
    ),
    Claim {
        denied: true,
        ..claim("Uniform timeouts are not the fairest", Metric::Mse, &|run| run.is_uniform(), &|run| !run.is_uniform())
    },
    claim("The minimum timeout is the most responsive", Metric::TimeoutMs, &|run| !run.votes(), &|run| run.votes()),
];

impl Review<'_, '_> {
    fn judge(&self, claim: &Claim) -> Vec<Cell> {
        let confidence = 1.0 - (1.0 - self.view.confidence) / CLAIMS.len() as f64;
        let terms = [self.terms(claim.lower, claim.metric, 1.0), self.terms(claim.higher, claim.metric, -1.0)];
        let means = [claim.lower, claim.higher].map(|choice| self.ours(choice, claim.metric));
        let difference = Difference { means, contrast: Contrast::of(terms.concat()), confidence };
        let interval = difference.contrast.interval(confidence);
        let published =
            (claim.metric == Metric::Mse).then(|| self.theirs(claim.lower, OF_MSE) - self.theirs(claim.higher, OF_MSE));
        let spread = self.laws[&1][OF_MSE].sd()
            * [claim.lower, claim.higher]
                .map(|choice| 1.0 / self.chosen(choice).len() as f64)
                .iter()
                .sum::<f64>()
                .sqrt();
        let found = difference.own_verdict();
        let words = in_words(found, &difference);
        let rules_out_theirs =
            published.zip(interval).is_some_and(|(theirs, (low, high))| theirs < low || theirs > high);
        let verdict = match (claim.denied, found) {
            (false, Verdict::Lower) | (true, Verdict::Higher) => "supported".into(),
            (true, Verdict::Lower) | (false, Verdict::Higher) => "contradicted".into(),
            (true, Verdict::Identical | Verdict::EqualWithin(_)) => format!("supported: {words}"),
            (false, Verdict::Identical | Verdict::EqualWithin(_)) => format!("not reproduced: {words}"),
            (false, Verdict::Inconclusive(_)) if rules_out_theirs => {
                "not reproduced: ours rules out the published difference".into()
            }
            (_, Verdict::Inconclusive(_)) => words,
        };
        let ours = Cell::Mean { mean: difference.contrast.mean, interval, se: difference.contrast.se() };
        let luck = published.map(|published| 2.0 * normal_cdf(-published.abs() / spread));
        vec![
            Cell::text(claim.words),
            Cell::text(claim.metric),
            Cell::digits(published, 3),
            Cell::digits(luck, 2),
            ours,
            Cell::Text(verdict),
        ]
    }

    pub(super) fn claims(&self) -> Table {
        let mut table = Table::new(
            "The paper's claims",
            ["claim", "metric", "published difference", "its chance", "our difference", "verdict"],
        );
        table.rows.extend(CLAIMS.iter().map(|claim| self.judge(claim)));
        // A rotation of 10 nodes over 200 rounds gives each exactly 20, so its MSE is 0.
        let best = self.ours(&|run| run.votes(), Metric::Mse);
        let interval = best.interval(self.view.confidence);
        let verdict = if interval.is_some_and(|ends| ends.0 > 0.0) {
            "contradicted: round-robin's MSE is 0"
        } else {
            "inconclusive"
        };
        let ours = Cell::Mean { mean: best.mean, interval, se: best.se() };
        table.rows.push(vec![
            Cell::text("Voting is more equitable than round-robin"),
            Cell::text(Metric::Mse),
            Cell::Empty,
            Cell::Empty,
            ours,
            Cell::text(verdict),
        ]);
        let [forty, fifty] = [4, 5].map(|pool| ln_chance(pool, 10, 7));
        let verdict = format!(
            "supported by the exact law: a 40% pool takes {} ballots a round, and a 50% pool's chance per ballot is {}",
            significant((-forty).exp(), 4),
            chance(fifty)
        );
        table.rows.push(vec![
            Cell::text("Pools of 40% and 50% fail to reach a quorum"),
            Cell::text(Metric::Ballots),
            Cell::Empty,
            Cell::Empty,
            Cell::Empty,
            Cell::Text(verdict),
        ]);
        table.notes.push(
            "A difference is the mean of the runs that the claim favours, less the mean of the others. So a true claim has a negative one. \
             “Its chance” is how often luck alone would give a difference as large as the published one, in either direction. \
             It uses the normal approximation, and is not corrected. Our intervals allow for testing all these claims at once."
                .into(),
        );
        table
    }

    /// The verdicts on the paper's two main claims.
    pub fn findings(&self) -> Vec<String> {
        CLAIMS[..2]
            .iter()
            .map(|claim| {
                format!(
                    "The paper's claim “{}” is {}.",
                    claim.words,
                    self.judge(claim).pop().unwrap_or_default().words()
                )
            })
            .collect()
    }
}
