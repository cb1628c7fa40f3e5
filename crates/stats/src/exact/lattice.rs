//! The whole law of one trial's MAE or MSE under a fair lottery.
//!
//! Multinomial counts are independent Poisson counts that happen to add up to the rounds. So nodes are added one by one to
//! a table of chances. A node's *gap* is its count less the whole number nearest the mean, and the gap's *cost* is its
//! size for the MAE, or its square for the MSE. The table has a row for each sum of gaps so far, and a column for each sum
//! of costs. At the end, the one row in which the counts add up to the rounds is the law.

use hustings_model::Metric;

/// The steps of arithmetic that a law may take.
const BUDGET: f64 = 1e9;

/// A law on the values `first + step × i`.
#[derive(Debug, Clone)]
pub struct Lattice {
    first: f64,
    step: f64,
    chances: Vec<f64>,
}

/// What one node can add to the table.
struct Gap {
    size: isize,
    cost: usize,
    chance: f64,
}

/// A cost is odd exactly when its gap is, so a row holds only every second sum of costs.
struct Table {
    rows: Vec<Vec<f64>>,
    /// The row in which the gaps add up to zero.
    middle: usize,
    columns: usize,
}

impl Table {
    fn add_node(&mut self, gaps: &[Gap]) {
        let mut next = vec![Vec::new(); self.rows.len()];
        for (row, from) in self.rows.iter().enumerate() {
            let Some(skipped) = from.iter().position(|chance| *chance > 1e-25) else { continue };
            let from = &from[skipped..];
            let odd = row.abs_diff(self.middle) % 2;
            for gap in gaps {
                let column = skipped + (odd + gap.cost) / 2;
                if column < self.columns
                    && let Some(to) = next.get_mut(row.wrapping_add_signed(gap.size))
                {
                    to.resize(to.len().max(from.len() + column).min(self.columns), 0.0);
                    for (to, from) in to[column..].iter_mut().zip(from) {
                        *to += gap.chance * from;
                    }
                }
            }
        }
        self.rows = next;
    }
}

impl Lattice {
    /// Nothing for another metric, for the MAE where the mean count is not whole, or if it would take too long.
    pub fn of_lottery(metric: Metric, nodes: u32, rounds: u32) -> Option<Self> {
        let size = f64::from(nodes);
        let mean = f64::from(rounds) / size;
        let centre = mean.round() as i64;
        // What the gaps must add up to.
        let excess = i64::from(rounds) - centre * i64::from(nodes);
        // Sums of squares past this have a chance far below 10^−9. The other limits follow from it.
        let most_squares = mean.max(1.0) * (size + 10.0 * (2.0 * size).sqrt() + 60.0);
        let power = match metric {
            Metric::Mse => 2,
            Metric::Mae if excess == 0 => 1,
            _ => return None,
        };
        let most_cost = if power == 2 { most_squares } else { (most_squares * size).sqrt() };
        let widest_gap = most_squares.sqrt() as i64;
        let widest_sum = (most_squares * size / 4.0).sqrt() as i64 + excess.abs();
        if size * most_cost * 4.0 * (widest_gap * widest_sum) as f64 > BUDGET {
            return None;
        }
        let poisson = |count: i64| (count as f64 * mean.ln() - mean - libm::lgamma((count + 1) as f64)).exp();
        let gap = |size: i64| Gap {
            size: size as isize,
            cost: size.unsigned_abs().pow(power) as usize,
            chance: poisson(centre + size),
        };
        let gaps: Vec<_> = (-widest_gap.min(centre)..=widest_gap).map(gap).filter(|gap| gap.chance > 1e-16).collect();

        let middle = widest_sum as usize;
        let mut table = Table { rows: vec![Vec::new(); 2 * middle + 1], middle, columns: most_cost as usize / 2 + 1 };
        table.rows[middle] = vec![1.0];
        for _ in 0..nodes {
            table.add_node(&gaps);
        }
        let row = &table.rows[(widest_sum + excess) as usize];
        let total: f64 = row.iter().sum();
        // The metric is measured from the mean, and the costs from the whole number nearest to it.
        let first = excess.rem_euclid(2) as f64 / size - (excess as f64 / size).powi(2);
        Some(Self { first, step: 2.0 / size, chances: row.iter().map(|chance| chance / total).collect() })
    }

    /// Each value and its chance.
    pub fn points(&self) -> impl Iterator<Item = (f64, f64)> + '_ {
        self.chances.iter().enumerate().map(|(place, chance)| (self.first + self.step * place as f64, *chance))
    }

    /// The distance between two values.
    pub fn step(&self) -> f64 {
        self.step
    }

    /// Its mean.
    pub fn mean(&self) -> f64 {
        self.points().map(|(value, chance)| value * chance).sum()
    }

    /// Its standard deviation.
    pub fn sd(&self) -> f64 {
        let mean = self.mean();
        self.points().map(|(value, chance)| (value - mean).powi(2) * chance).sum::<f64>().sqrt()
    }

    /// The chance of a value at or below this one.
    pub fn at_most(&self, bound: f64) -> f64 {
        self.points().filter(|(value, _)| *value <= bound + 1e-3 * self.step).map(|(_, chance)| chance).sum()
    }

    /// The law of the average of `count` independent trials.
    pub fn average_of(&self, count: usize) -> Self {
        let sum = self.sum_of(count);
        Self { first: sum.first / count as f64, step: sum.step / count as f64, chances: sum.chances }
    }

    fn sum_of(&self, count: usize) -> Self {
        if count <= 1 {
            return self.clone();
        }
        let half = self.sum_of(count / 2);
        let even = half.plus(&half);
        if count.is_multiple_of(2) { even } else { even.plus(self) }
    }

    /// The law of a sum of two independent values, without the ends that have no chance to speak of.
    fn plus(&self, other: &Self) -> Self {
        let mut chances = vec![0.0; self.chances.len() + other.chances.len() - 1];
        for (place, own) in self.chances.iter().enumerate() {
            for (sum, others) in chances[place..].iter_mut().zip(&other.chances) {
                *sum += own * others;
            }
        }
        let matters = |chance: &f64| *chance > 1e-18;
        chances.truncate(chances.iter().rposition(matters).map_or(0, |last| last + 1));
        let skipped = chances.drain(..chances.iter().position(matters).unwrap_or(0)).count();
        Self { first: self.first + other.first + self.step * skipped as f64, step: self.step, chances }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_law_is_that_of_every_outcome_listed() {
        for (nodes, rounds) in [(3u32, 7), (4, 8), (5, 3)] {
            let law = Lattice::of_lottery(Metric::Mse, nodes, rounds).unwrap();
            let outcomes = nodes.pow(rounds);
            let mse = |outcome: u32| {
                let wins =
                    |node| (0..rounds).filter(|round| outcome / nodes.pow(*round) % nodes == node).count() as f64;
                (0..nodes).map(|node| (wins(node) - f64::from(rounds) / f64::from(nodes)).powi(2)).sum::<f64>()
                    / f64::from(nodes)
            };
            let values: Vec<_> = (0..outcomes).map(mse).collect();
            for (value, chance) in law.points() {
                let count = values.iter().filter(|other| (*other - value).abs() < 1e-9).count();
                assert!((chance - count as f64 / f64::from(outcomes)).abs() < 1e-12, "{nodes} nodes at {value}");
            }
        }
    }

    /// Figures computed apart, with SciPy and rational arithmetic.
    #[test]
    fn the_papers_trial_has_its_known_moments() {
        for (metric, mean, sd) in [(Metric::Mae, 3.370907, 0.8500), (Metric::Mse, 18.0, 8.4640)] {
            let law = Lattice::of_lottery(metric, 10, 200).unwrap();
            assert!((law.mean() - mean).abs() < 1e-6 && (law.sd() - sd).abs() < 1e-4, "{} ± {}", law.mean(), law.sd());
        }
    }
}
