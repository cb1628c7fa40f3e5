//! Delays between the live nodes, and the times at which quorums of messages have arrived.
//!
//! Nodes are named by their ids, but a list of times has an entry only for each live node, in the order of `live`.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::engine::{Job, Streams};
use hustings_model::{Links, Role};
use hustings_simd::lanes::{Floats, Ints, Mask, floats, ints};
use hustings_simd::order::nth;
use hustings_simd::random::Rng;
use hustings_simd::sampler::{Draws, Sampler};

use super::times::{NEVER, Times};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    FromHub,
    ToHub,
}

pub struct Transport<S: Simd> {
    pub rng: Rng<S>,
    /// The ids of the live nodes.
    pub live: Vec<i32>,
    crashed: Vec<i32>,
    /// By id: a live node's place in `live`.
    places: Vec<usize>,
    /// Each link's mean, by recipient and sender. Empty if all share one, which the sampler's delays then have.
    means: Vec<f32>,
    delays: Draws<S>,
    /// The bits of the times being ranked. Floats that are not negative are in the order of their bits.
    keys: Vec<Ints<S>>,
}

impl<S: Simd> Transport<S> {
    pub fn new(simd: S, job: &Job, links: &Links) -> Self {
        let network = job.network;
        let live: Vec<_> = network.live().collect();
        let mut places = vec![0; network.nodes()];
        for (place, &node) in live.iter().enumerate() {
            places[node] = place;
        }
        let mut means = Vec::new();
        if links.common_mean_ms().is_none() {
            for &to in &live {
                means.extend(live.iter().map(|&from| if from == to { 0.0 } else { links.mean_ms(from, to) as f32 }));
            }
        }
        let unit = 1.0 / links.common_mean_ms().unwrap_or(1.0);
        let sampler = Sampler::new(&[links.jitter()], unit, 0.0);
        Self {
            rng: Rng::new(simd, job.streams, 0),
            live: live.iter().map(|node| *node as i32).collect(),
            crashed: network.with_role(Role::Crashed).map(|node| node as i32).collect(),
            places,
            means,
            delays: Draws::of_first_law(simd, sampler, live.len()),
            keys: vec![ints(simd, 0); live.len()],
        }
    }

    /// Begins sixteen new trials, with no delay left from the last.
    #[inline(always)]
    pub fn start(&mut self, simd: S, streams: Streams, first_trial: u64) {
        self.rng.restart(simd, streams, first_trial);
        self.delays.clear();
    }

    #[inline(always)]
    pub fn times(&self, simd: S, time: f32) -> Times<S> {
        vec![floats(simd, time); self.live.len()]
    }

    /// The lanes whose node is crashed.
    #[inline(always)]
    pub fn crashed(&self, node: Ints<S>) -> Mask<S> {
        let mut lanes = Mask::splat(node.simd, false);
        for id in &self.crashed {
            lanes |= node.simd_eq(*id);
        }
        lanes
    }

    /// The time of each lane's node, or never if it is crashed.
    #[inline(always)]
    pub fn time_of(&self, node: Ints<S>, times: &[Floats<S>]) -> Floats<S> {
        let mut found = floats(node.simd, NEVER);
        for (time, id) in times.iter().zip(&self.live) {
            found = node.simd_eq(*id).select(*time, found);
        }
        found
    }

    /// Draws the delays between each lane's hub and every live node. That to itself is zero.
    #[simd]
    fn draw_spokes(&mut self, hub: Ints<S>, direction: Direction, delays: &mut [Floats<S>]) {
        let live = self.live.len();
        let drawn = self.delays.take(live, &mut self.rng);
        for ((delay, drawn), id) in delays.iter_mut().zip(drawn).zip(&self.live) {
            *delay = hub.simd_eq(*id).select(floats(hub.simd, 0.0), *drawn);
        }
        if self.means.is_empty() {
            return;
        }
        let hubs = hub.to_array().map(|id| self.places.get(id as usize).copied().unwrap_or(0));
        for (spoke, delay) in delays.iter_mut().enumerate() {
            *delay *= Floats::from_fn(hub.simd, |lane| match direction {
                Direction::FromHub => self.means[spoke * live + hubs[lane]],
                Direction::ToHub => self.means[hubs[lane] * live + spoke],
            });
        }
    }

    /// Draws a delay for every recipient and sender, in that order. That from a node to itself is zero.
    #[simd]
    pub fn draw_all_pairs(&mut self, simd: S, delays: &mut Times<S>) {
        let live = self.live.len();
        delays.clear();
        for to in 0..live {
            for (from, drawn) in self.delays.take(live, &mut self.rng).iter().enumerate() {
                let mean = self.means.get(to * live + from).copied().unwrap_or(1.0);
                delays.push(*drawn * mean);
            }
            delays[to * live + to] = floats(simd, 0.0);
        }
    }

    /// When every live node hears what each lane's node sends at this time.
    #[inline(always)]
    pub fn broadcast(&mut self, from: Ints<S>, sent: Floats<S>, arrivals: &mut [Floats<S>]) {
        self.draw_spokes(from, Direction::FromHub, arrivals);
        for arrival in arrivals {
            *arrival += sent;
        }
    }

    /// When each lane's node has heard from `count` of the live nodes, which send at the given times.
    #[inline(always)]
    pub fn collect(&mut self, to: Ints<S>, sent: &[Floats<S>], count: usize, arrivals: &mut [Floats<S>]) -> Floats<S> {
        self.draw_spokes(to, Direction::ToHub, arrivals);
        for (arrival, sent) in arrivals.iter_mut().zip(sent) {
            *arrival += *sent;
        }
        self.quorum_of(to.simd, arrivals, count)
    }

    /// When `count` of the live nodes' times have passed.
    #[simd]
    pub fn quorum_of(&mut self, simd: S, times: &[Floats<S>], count: usize) -> Floats<S> {
        for (key, time) in self.keys.iter_mut().zip(times) {
            *key = time.bitcast();
        }
        select(simd, &mut self.keys, count)
    }

    /// When each live node has heard from `count`, if all send to all. Its own message counts from `own`.
    #[simd]
    pub fn exchange(&mut self, simd: S, sent: &[Floats<S>], own: &[Floats<S>], count: usize, heard: &mut [Floats<S>]) {
        let live = self.live.len();
        let last = live - 1;
        for (to, heard) in heard.iter_mut().enumerate() {
            let delays = &*self.delays.take(last, &mut self.rng);
            let keys = &mut self.keys[..live];
            if self.means.is_empty() {
                for ((key, sent), delay) in keys.iter_mut().zip(sent).zip(delays) {
                    *key = (*sent + *delay).bitcast();
                }
            } else {
                let means = &self.means[to * live..];
                for (((key, sent), delay), mean) in keys.iter_mut().zip(sent).zip(delays).zip(means) {
                    *key = (*sent + *delay * *mean).bitcast();
                }
            }
            // The recipient needs no delay to itself. So the last sender takes its delay, and the two swap places.
            if let Some(delay) = delays.get(to) {
                let mean = self.means.get(to * live + last).copied().unwrap_or(1.0);
                keys[to] = (sent[last] + *delay * mean).bitcast();
            }
            keys[last] = own[to].bitcast();
            *heard = select(simd, keys, count);
        }
    }
}

/// The `count`th lowest of some times' bits. It is looked for from the nearer end, which takes fewer steps.
#[inline(always)]
fn select<S: Simd>(simd: S, keys: &mut [Ints<S>], count: usize) -> Floats<S> {
    let Some(keys_above) = keys.len().checked_sub(count) else { return floats(simd, NEVER) };
    let from_the_top = keys_above < count;
    let rank = if from_the_top { keys_above } else { count - 1 };
    // Flipping every bit turns the order round.
    let flip = if from_the_top { -1 } else { 0 };
    for key in keys.iter_mut() {
        *key ^= flip;
    }
    (nth(keys, ints(simd, rank as i32), rank + 1) ^ flip).bitcast()
}
