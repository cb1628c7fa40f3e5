//! When each recipient of a tally will have its quorum, found without delivering a single vote.
//!
//! The times at which a vote arrives are drawn as it is sent. So from the votes sent so far, a recipient's quorum is
//! complete when enough weight has arrived: an order statistic. A later vote can only bring that time forward, and never
//! to before it was sent. A forecast that is kept right as votes come in is therefore exact.
//!
//! Working the times out again after every vote would cost n³. So a forecast looks only as far as a *horizon*. It keeps
//! the weight that each recipient still lacks by then, which a new vote updates in one pass, and has exact times only
//! for those that lack none. It is made anew when the clock reaches the horizon, or a vote changes one of those times.
//! Any horizon gives the same quorums. A near one saves work while many votes are still to come, and a far one after that.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i64x8};
use hustings_simd::{SimdLevel, dispatch};

use super::select::Columns;
use super::tally::{TOLD, Tally};
use crate::events::{Event, Source, WIDTH, Wave, padded};

/// A horizon beyond every vote that ever arrives.
const FOR_EVER: f64 = f64::MAX;
/// With no more voters than this to come, a forecast may as well be made anew for each.
const FEW_VOTERS: usize = 3;
/// The first horizon is this share of a usual delay away. By then most nodes have voted, and none has a quorum.
const FIRST_REACH: f64 = 0.6;
/// The nearest that a horizon gets, as a share of the first.
const LEAST_REACH: f64 = 1.0 / 256.0;

/// What all forecasts share.
pub struct Context {
    pub level: SimdLevel,
    pub usual_delay_ms: f64,
    pub live_nodes: usize,
    /// Memory for the votes of a tally with one recipient.
    pub column: Wave,
}

#[derive(Default)]
pub struct Forecast {
    /// Nothing until a quorum of votes has been sent.
    horizon_ms: Option<f64>,
    /// How far away the horizon was set, and the votes that there were then.
    reach_ms: f64,
    votes: usize,
    /// By lane.
    lacking: Vec<i64>,
    quorums: Wave,
}

impl Forecast {
    pub fn reset(&mut self) {
        self.horizon_ms = None;
        self.quorums.end();
    }

    /// What the queue should hold for it.
    #[inline]
    pub fn next_event(&self, tally: &Tally, index: usize) -> Event {
        match (self.quorums.head(), self.horizon_ms) {
            (Some((lane, time_ms)), _) => {
                Event::at_node(time_ms, tally.node_of(lane), tally.serial, Source::Forecast, index)
            }
            (None, Some(horizon_ms)) if horizon_ms < FOR_EVER => Event::internal(horizon_ms, Source::Horizon, index),
            (None, _) => Event::NEVER,
        }
    }

    /// The next quorum has come.
    #[inline]
    pub fn advance(&mut self, lane: usize) {
        self.lacking[lane] = TOLD;
        self.quorums.advance();
    }

    /// Takes the tally's newest vote into account. Says whether the forecast was made anew.
    #[inline]
    pub fn add_newest(&mut self, tally: &Tally, now_ms: f64, context: &mut Context) -> bool {
        let is_upset = match self.horizon_ms {
            Some(horizon_ms) => self.is_upset_by_newest(tally, horizon_ms, context.level),
            None => tally.sent >= tally.quorum,
        };
        if is_upset {
            self.revise(tally, now_ms, context);
        }
        is_upset
    }

    fn is_upset_by_newest(&mut self, tally: &Tally, horizon_ms: f64, level: SimdLevel) -> bool {
        let row = tally.voters.len() - 1;
        let weight = tally.weights[row];
        let arrivals_ms = tally.row(row);
        if let [arrival_ms] = *arrivals_ms {
            self.lacking[0] -= weight * i64::from(arrival_ms <= horizon_ms);
            return self.lacking[0] <= 0 && arrival_ms < self.quorums.times_ms[0];
        }
        let Self { lacking, quorums, .. } = self;
        dispatch!(level, simd => {
            let mut is_upset = false;
            for start in (0..tally.stride).step_by(WIDTH) {
                let arrival_ms = f64x8::from_slice(simd, &arrivals_ms[start..][..WIDTH]);
                let quorum_ms = f64x8::from_slice(simd, &quorums.times_ms[start..][..WIDTH]);
                let lacked = i64x8::from_slice(simd, &lacking[start..][..WIDTH]);
                let lacks = arrival_ms.simd_le(horizon_ms).select(lacked - weight, lacked);
                lacks.store_slice(&mut lacking[start..][..WIDTH]);
                is_upset |= (lacks.simd_le(0) & arrival_ms.simd_lt(quorum_ms)).any_true();
            }
            is_upset
        })
    }

    /// Whether the copies of a vote that was sent again come in time to matter.
    pub fn is_upset_by(&self, tally: &Tally, arrivals_ms: &[f64]) -> bool {
        let Some(horizon_ms) = self.horizon_ms else { return false };
        let matters = |lane: usize| arrivals_ms[lane] <= horizon_ms && arrivals_ms[lane] < self.quorums.times_ms[lane];
        (0..tally.lanes).any(|lane| tally.needed[lane] != TOLD && matters(lane))
    }

    /// Makes it anew, after the tally has changed.
    pub fn revise(&mut self, tally: &Tally, now_ms: f64, context: &mut Context) {
        if tally.sent < tally.quorum {
            return;
        }
        let first_reach_ms = FIRST_REACH * context.usual_delay_ms;
        let to_come = context.live_nodes.saturating_sub(tally.voters.len());
        let reach_ms = match self.horizon_ms {
            _ if to_come == 0 => f64::INFINITY,
            None => first_reach_ms,
            Some(_) if to_come <= FEW_VOTERS => f64::INFINITY,
            Some(horizon_ms) => {
                let next_ms = self.quorums.head().map_or(horizon_ms, |(_, time_ms)| time_ms);
                (0.5 * (next_ms - now_ms)).clamp(LEAST_REACH * first_reach_ms, first_reach_ms)
            }
        };
        self.look(tally, now_ms, reach_ms, context);
    }

    /// The clock has reached the horizon.
    pub fn extend(&mut self, tally: &Tally, now_ms: f64, context: &mut Context) {
        let is_quiet = tally.voters.len() == self.votes;
        let reach_ms = if is_quiet { 4.0 * self.reach_ms } else { self.reach_ms };
        let is_nearly_over = context.live_nodes <= tally.voters.len() + FEW_VOTERS || reach_ms > context.usual_delay_ms;
        self.look(tally, now_ms, if is_nearly_over { f64::INFINITY } else { reach_ms }, context);
    }

    fn look(&mut self, tally: &Tally, now_ms: f64, reach_ms: f64, context: &mut Context) {
        let horizon_ms = (now_ms + reach_ms).min(FOR_EVER);
        self.horizon_ms = Some(horizon_ms);
        self.reach_ms = reach_ms;
        self.votes = tally.voters.len();
        self.lacking.resize(tally.stride, 0);
        self.quorums.times_ms.resize(tally.stride, 0.0);
        let has_quorums = if tally.stride == 1 {
            self.look_for_one(tally, horizon_ms, context)
        } else {
            dispatch!(context.level, simd => self.look_for_all(simd, tally, [now_ms, horizon_ms]))
        };
        if has_quorums {
            self.quorums.sort(tally.lanes, context.level);
        } else {
            self.quorums.end();
        }
    }

    #[inline(always)]
    fn look_for_all<S: Simd>(&mut self, simd: S, tally: &Tally, bounds_ms: [f64; 2]) -> bool {
        let Tally { stride, lightest, .. } = *tally;
        let never = f64x8::splat(simd, f64::INFINITY);
        let mut has_quorums = false;
        for start in (0..stride).step_by(WIDTH) {
            let columns =
                Columns { arrivals_ms: &tally.arrivals_ms[start..], stride, weights: &tally.weights, lightest };
            let needed = i64x8::from_slice(simd, &tally.needed[start..][..WIDTH]);
            let heard = columns.weight_by(f64x8::splat(simd, bounds_ms[1]));
            let is_enough = heard.simd_ge(needed);
            let mut quorum_ms = never;
            if is_enough.any_true() {
                has_quorums = true;
                quorum_ms = is_enough.select(columns.quorum_ms(needed, heard, bounds_ms), never);
            }
            (needed - heard).store_slice(&mut self.lacking[start..][..WIDTH]);
            quorum_ms.store_slice(&mut self.quorums.times_ms[start..][..WIDTH]);
        }
        has_quorums
    }

    fn look_for_one(&mut self, tally: &Tally, horizon_ms: f64, context: &mut Context) -> bool {
        let votes = tally.arrivals_ms.iter().zip(&tally.weights);
        let heard: i64 = votes.map(|(arrival_ms, weight)| weight * i64::from(*arrival_ms <= horizon_ms)).sum();
        self.lacking[0] = tally.needed[0] - heard;
        self.quorums.times_ms[0] = f64::INFINITY;
        if self.lacking[0] > 0 {
            return false;
        }
        let column = &mut context.column;
        column.times_ms.clone_from(&tally.arrivals_ms);
        column.times_ms.resize(padded(tally.voters.len()), f64::INFINITY);
        column.sort(tally.voters.len(), context.level);
        let mut lacking = tally.quorum;
        while lacking > 0
            && let Some((row, arrival_ms)) = column.head()
        {
            lacking -= tally.weights[row];
            self.quorums.times_ms[0] = arrival_ms;
            column.advance();
        }
        true
    }
}
