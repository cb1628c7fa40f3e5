//! Each node's outages, which can be looked up for any time, in any order.
//!
//! A node goes down and comes up after exponential times. That is the same as drawing its state anew, down with the
//! chance `share`, at the points of a Poisson process. Time is cut into cells that hold one point on average, and each
//! cell's points come from a generator of its own. So the state at any time is that of the last point before it, which is
//! found in a cell or two, and no history has to be kept.

use hustings_model::TimedOutage;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;

use crate::events::padded;

pub struct Outages {
    share: f64,
    cell_ms: f64,
    seed: u64,
    /// By node: the stretch between two points that was last looked up.
    from_ms: Vec<f64>,
    until_ms: Vec<f64>,
    /// What that adds to a time of arrival: infinity if the node is down, and otherwise nothing.
    barriers: Vec<f64>,
}

/// A time at which the state is drawn anew, in cells from the start of its own.
struct Point {
    offset: f64,
    is_down: bool,
}

impl Outages {
    pub fn new(outage: TimedOutage, nodes: usize) -> Self {
        let row = vec![0.0; padded(nodes)];
        let cell_ms = outage.mean_ms * (1.0 - outage.share);
        Self { share: outage.share, cell_ms, seed: 0, from_ms: row.clone(), until_ms: row.clone(), barriers: row }
    }

    pub fn start(&mut self, seed: u64) {
        self.seed = seed;
        self.until_ms.fill(0.0);
    }

    #[inline]
    pub fn is_down(&mut self, node: usize, time_ms: f64) -> bool {
        if time_ms < self.from_ms[node] || time_ms >= self.until_ms[node] {
            self.look_up(node, time_ms);
        }
        self.barriers[node] > 0.0
    }

    /// A time before which a node that is down at `time_ms` does not come up. It is `time_ms` if the node is up.
    pub fn down_until_ms(&mut self, node: usize, time_ms: f64) -> f64 {
        if self.is_down(node, time_ms) { self.until_ms[node] } else { time_ms }
    }

    /// Loses the copies that would reach a node while it is down.
    #[inline(always)]
    pub fn cut_off(&mut self, arrivals_ms: &mut [f64]) {
        let mut is_any_unknown = false;
        for ((arrival_ms, from_ms), until_ms) in arrivals_ms.iter().zip(&self.from_ms).zip(&self.until_ms) {
            is_any_unknown |= (arrival_ms < from_ms) | ((arrival_ms >= until_ms) & (*arrival_ms < f64::INFINITY));
        }
        if is_any_unknown {
            for (node, arrival_ms) in arrivals_ms.iter().enumerate().filter(|(_, ms)| ms.is_finite()) {
                self.is_down(node, *arrival_ms);
            }
        }
        for (arrival_ms, barrier) in arrivals_ms.iter_mut().zip(&self.barriers) {
            *arrival_ms += barrier;
        }
    }

    fn look_up(&mut self, node: usize, time_ms: f64) {
        let cells = time_ms / self.cell_ms;
        let offset = cells.fract();
        // Past 2^64 cells, neighbouring times are so far apart that any other cell will do.
        let cell = if cells < u64::MAX as f64 { cells as u64 } else { cells.to_bits() };
        let time_of = |cells_on: f64, point: &Point| time_ms + (cells_on + point.offset - offset) * self.cell_ms;

        let mut back = 0;
        let mut last = self.points(node, cell).take_while(|point| point.offset <= offset).last();
        while last.is_none() {
            back += 1;
            last = self.points(node, cell.wrapping_sub(back)).last();
        }
        let mut ahead = 0;
        let mut next = self.points(node, cell).find(|point| point.offset > offset);
        while next.is_none() {
            ahead += 1;
            next = self.points(node, cell.wrapping_add(ahead)).next();
        }
        if let (Some(last), Some(next)) = (last, next) {
            self.from_ms[node] = time_of(-(back as f64), &last);
            self.until_ms[node] = time_of(ahead as f64, &next);
            self.barriers[node] = if last.is_down { f64::INFINITY } else { 0.0 };
        }
    }

    fn points(&self, node: usize, cell: u64) -> impl Iterator<Item = Point> + use<> {
        let of_node: u64 = SplitMix64::seed_from_u64(self.seed ^ node as u64).random();
        let mut rng = SplitMix64::seed_from_u64(SplitMix64::seed_from_u64(of_node ^ cell).random());
        let share = self.share;
        let mut offset = 0.0;
        std::iter::from_fn(move || {
            offset -= rng.random::<f64>().ln();
            (offset < 1.0).then(|| Point { offset, is_down: rng.random::<f64>() < share })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A node that is down with the chance p is also down t later with the chance p + (1 − p) e^(−t / ((1 − p) × mean)).
    #[test]
    fn states_follow_the_law_of_a_chain_with_two_states() {
        const DRAWS: u64 = 200_000;
        let mut outages = Outages::new(TimedOutage { share: 0.3, mean_ms: 100.0 }, 1);
        for (start_ms, gap_ms) in [(0.0, 20.0), (1234.5, 70.0), (1e12, 300.0)] {
            let mut both = 0.0;
            for seed in 0..DRAWS {
                outages.start(seed);
                // The later time is looked up first, as an arrival would be.
                both += f64::from(outages.is_down(0, start_ms + gap_ms) & outages.is_down(0, start_ms));
            }
            let chance = 0.3 * (0.3 + 0.7 * (-gap_ms / 70.0f64).exp());
            let error = (chance * (1.0 - chance) / DRAWS as f64).sqrt();
            assert!((both / DRAWS as f64 - chance).abs() < 4.0 * error, "{both} after {gap_ms} ms");
        }
    }
}
