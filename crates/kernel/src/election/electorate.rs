//! The state of the nodes, which every method of election works on.

use fearless_simd::prelude::*;
use hustings_model::{Network, Scenario};
use hustings_odds::ballot::is_anonymous;
use hustings_simd::lanes::{Ints, Mask};
use hustings_simd::random::Rng;

use super::presence::Presence;
use super::scores::{Ballot, Scores};
use super::timeouts::Timeouts;
use crate::batch::WIDE;

/// A wide table of more rows would outgrow the nearer caches.
const MOST_WIDE_ROWS: usize = 1024;

/// The columns of a larger pool would be ranked one by one all the same.
const MOST_WIDE_POOL: usize = 8;

pub struct Electorate<'a, S: Simd> {
    pub presence: Presence<S>,
    pub timeouts: Timeouts<S>,
    pub scores: Option<Scores<'a, S>>,
    /// The lane whose events the watcher wants.
    pub traced_lane: Option<usize>,
    /// The rounds that are drawn together, as the columns of wide tables: 1 or [`WIDE`].
    pub width: usize,
    pub network_size: usize,
    /// The ballots after which a round stalls.
    pub max_ballots: u32,
}

impl<'a, S: Simd> Electorate<'a, S> {
    pub fn new(simd: S, scenario: &'a Scenario, network: &Network, traced_lane: Option<usize>) -> Self {
        // Votes, a cooldown and a score make a round depend on how the last one ended, and a protocol asks for one at a time.
        let takes_rounds_together = is_anonymous(scenario)
            && scenario.memory.cooldown == 0
            && scenario.election.score.is_none()
            && scenario.consensus.is_none()
            && scenario.live_nodes() <= MOST_WIDE_ROWS
            && scenario.election.pool <= MOST_WIDE_POOL;
        let width = if takes_rounds_together { WIDE } else { 1 };
        let presence = Presence::new(simd, scenario, network, width);
        let timeouts = Timeouts::new(simd, scenario, network, width);
        Self {
            scores: Scores::new(simd, scenario, &presence.live, timeouts.unit_ms()),
            presence,
            timeouts,
            width,
            traced_lane,
            network_size: network.nodes(),
            max_ballots: scenario.election.max_ballots,
        }
    }

    /// Turns fresh draws into the keys of a ballot that these lanes hold. A row that cannot stand is left out.
    #[inline(always)]
    pub fn finish_keys(&mut self, lanes: Mask<S>, rng: &mut Rng<S>) {
        let Self { presence, timeouts, scores, .. } = self;
        presence.bar(&mut timeouts.keys);
        if let Some(scores) = scores {
            let ballot = Ballot { lanes, has_absent_rows: presence.has_outages() || presence.has_cooldown() };
            scores.rank(lanes.token(), ballot, &timeouts.set_aside, &mut timeouts.keys, rng);
        }
    }

    /// Ends the rounds that were drawn together. The last had this leader, or none.
    #[inline(always)]
    pub fn end_rounds(&mut self, leader: Ints<S>) {
        self.timeouts.carry_over();
        if let Some(scores) = &mut self.scores {
            scores.end_round(leader);
        }
        self.presence.end_rounds(self.width, leader);
    }
}
