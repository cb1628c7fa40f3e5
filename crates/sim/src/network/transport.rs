//! When each copy of a message arrives.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use hustings_model::engine::Job;
use hustings_model::{Consensus, LinkMeans, Role};
use hustings_simd::{SimdLevel, dispatch};

use super::delays::Delays;
use super::outages::Outages;
use super::partitions::Partitions;
use crate::costs::Departure;
use crate::events::{WIDTH, padded};

/// Stands for a mean of zero, which would not turn the infinite factor of a lost message into an infinite delay.
const NO_TIME_MS: f64 = 1e-200;
/// A sender gives up on a message after it has sent it again so often.
const MOST_RESENDS: u32 = 10_000;
/// Messages for a node that is down are sent again from so many mean delays before it comes up.
const LEAD_IN_DELAYS: f64 = 50.0;

pub struct Transport {
    nodes: usize,
    level: SimdLevel,
    delays: Delays,
    /// A row of mean delays to all nodes from each region, and where each node's row starts.
    means_ms: Vec<f64>,
    row_starts: Vec<usize>,
    /// By node, in whole vectors: infinity if it is crashed throughout or does not exist, and otherwise zero.
    barriers: Vec<f64>,
    /// From `nodes - from` on, and by node: its place after that sender.
    places: Vec<f64>,
    outages: Option<Outages>,
    pub partitions: Partitions,
    resend_ms: Option<f64>,
    /// The mean delay of the average link.
    pub usual_delay_ms: f64,
}

impl Transport {
    pub fn new(job: &Job, consensus: &Consensus, level: SimdLevel) -> Self {
        let Consensus { links, disruptions, .. } = consensus;
        let nodes = job.network.nodes();
        let region_of = |node: usize| match &links.means {
            LinkMeans::Common(_) => 0,
            LinkMeans::ByRegion { regions, .. } => regions[node],
        };
        let mut means_ms = Vec::new();
        let mut row_starts: Vec<usize> = Vec::new();
        for from in 0..nodes {
            if let Some(neighbour) = (0..from).find(|other| region_of(*other) == region_of(from)) {
                row_starts.push(row_starts[neighbour]);
                continue;
            }
            row_starts.push(means_ms.len());
            // `max` also replaces the NaN that a matrix may have from a node to itself.
            means_ms.extend((0..nodes).map(|to| links.mean_ms(from, to).max(NO_TIME_MS)));
            means_ms.resize(padded(means_ms.len()), 1.0);
        }
        let mut barriers = vec![f64::INFINITY; padded(nodes)];
        for node in (0..nodes).filter(|node| job.network.roles[*node] != Role::Crashed) {
            barriers[node] = 0.0;
        }
        let in_use = links.means_in_use();
        Self {
            nodes,
            level,
            delays: Delays::new(links.jitter(), disruptions.loss, nodes, job.streams, level),
            means_ms,
            row_starts,
            barriers,
            places: (0..nodes + padded(nodes)).map(|place| (place % nodes) as f64).collect(),
            outages: disruptions.outage.map(|outage| Outages::new(outage, nodes)),
            partitions: Partitions::new(disruptions.partition_ms, nodes),
            resend_ms: disruptions.resend_ms,
            usual_delay_ms: (in_use.iter().sum::<f64>() / in_use.len() as f64).max(NO_TIME_MS),
        }
    }

    pub fn start(&mut self, trial: u64, seed: u64) {
        self.delays.start(trial);
        self.partitions.heal();
        if let Some(outages) = &mut self.outages {
            outages.start(seed);
        }
    }

    /// Whether the node is in an outage. It then sends and hears nothing, while its timers run on.
    #[inline]
    pub fn is_out(&mut self, node: usize, time_ms: f64) -> bool {
        self.outages.as_mut().is_some_and(|outages| outages.is_down(node, time_ms))
    }

    /// Whether what the node sends now ever leaves it.
    #[inline]
    pub fn can_send(&mut self, node: usize, time_ms: f64) -> bool {
        !self.is_out(node, time_ms) || self.resend_ms.is_some()
    }

    /// The delay of a message that nothing can stop.
    pub fn sure_delay_ms(&mut self, from: usize, to: usize) -> f64 {
        let mut factor = self.delays.one();
        for _ in 0..MOST_RESENDS {
            if factor.is_finite() {
                break;
            }
            factor = self.delays.one();
        }
        self.mean_ms(from, to) * factor
    }

    /// When one message arrives.
    #[inline]
    pub fn arrival_ms(&mut self, from: usize, to: usize, sent_ms: f64) -> f64 {
        let arrival_ms = self.attempt(from, to, sent_ms);
        if arrival_ms == f64::INFINITY { self.resend(from, to, sent_ms) } else { arrival_ms }
    }

    /// When a message arrives at each node. The sender's own copy takes no time, and is never lost.
    ///
    /// Copies leave in the order of the nodes after the sender. One that is relayed does not go back to its author.
    #[inline(always)]
    pub fn arrivals_ms(&mut self, from: usize, author: Option<usize>, departure: Departure, arrivals_ms: &mut [f64]) {
        let Departure { ready_ms, starts_ms: sent_ms, copy_ms } = departure;
        if sent_ms == f64::INFINITY {
            arrivals_ms.fill(f64::INFINITY);
            arrivals_ms[from] = ready_ms;
            return;
        }
        let is_out = self.is_out(from, sent_ms);
        let Self { nodes, delays, means_ms, row_starts, barriers, outages, places, .. } = self;
        let places = &places[*nodes - from..];
        let authors_place = author.map_or(f64::INFINITY, |author| places[author]);
        let factors = delays.row(*nodes);
        let means_ms = &means_ms[row_starts[from]..];
        dispatch!(self.level, simd => {
            for start in (0..barriers.len()).step_by(WIDTH) {
                let vector = |row: &[f64]| f64x8::from_slice(simd, &row[start..start + WIDTH]);
                let mut arrival_ms = vector(means_ms) * vector(factors) + sent_ms + vector(barriers);
                if copy_ms > 0.0 {
                    let place = vector(places);
                    arrival_ms += place.simd_gt(authors_place).select(place - 1.0, place) * copy_ms;
                }
                arrival_ms.store_slice(&mut arrivals_ms[start..start + WIDTH]);
            }
            if let Some(outages) = outages {
                outages.cut_off(arrivals_ms);
            }
        });
        if is_out {
            arrivals_ms.fill(f64::INFINITY);
        } else if self.partitions.is_active(sent_ms) {
            for (to, arrival_ms) in arrivals_ms[..self.nodes].iter_mut().enumerate() {
                if sent_ms < self.partitions.cut_until_ms(from, to) {
                    *arrival_ms = f64::INFINITY;
                }
            }
        }
        arrivals_ms[from] = ready_ms;
        if self.resend_ms.is_some() {
            for (to, arrival_ms) in arrivals_ms[..self.nodes].iter_mut().enumerate() {
                if *arrival_ms == f64::INFINITY {
                    *arrival_ms = self.resend(from, to, departure.ends_ms((to + self.nodes - from) % self.nodes));
                }
            }
        }
    }

    #[inline]
    fn mean_ms(&self, from: usize, to: usize) -> f64 {
        self.means_ms[self.row_starts[from] + to]
    }

    #[inline(always)]
    fn attempt(&mut self, from: usize, to: usize, sent_ms: f64) -> f64 {
        let arrival_ms = self.mean_ms(from, to) * self.delays.one() + sent_ms + self.barriers[to];
        if self.partitions.is_active(sent_ms) && sent_ms < self.partitions.cut_until_ms(from, to) {
            return f64::INFINITY;
        }
        if let Some(outages) = &mut self.outages
            && arrival_ms < f64::INFINITY
            && (outages.is_down(from, sent_ms) || outages.is_down(to, arrival_ms))
        {
            return f64::INFINITY;
        }
        arrival_ms
    }

    /// When a message that was lost arrives after all, if it is sent again. Tries that are bound to fail are skipped.
    #[inline(never)]
    fn resend(&mut self, from: usize, to: usize, mut sent_ms: f64) -> f64 {
        let Some(resend_ms) = self.resend_ms else { return f64::INFINITY };
        for _ in 0..MOST_RESENDS {
            let mut blocked_until_ms = self.partitions.cut_until_ms(from, to) + self.barriers[to];
            let lead_in_ms = LEAD_IN_DELAYS * self.mean_ms(from, to);
            if let Some(outages) = &mut self.outages {
                blocked_until_ms = blocked_until_ms.max(outages.down_until_ms(from, sent_ms));
                blocked_until_ms = blocked_until_ms.max(outages.down_until_ms(to, sent_ms) - lead_in_ms);
            }
            if blocked_until_ms == f64::INFINITY {
                break;
            }
            sent_ms += resend_ms * ((blocked_until_ms - sent_ms) / resend_ms).ceil().max(1.0);
            let arrival_ms = self.attempt(from, to, sent_ms);
            if arrival_ms < f64::INFINITY {
                return arrival_ms;
            }
        }
        f64::INFINITY
    }
}
