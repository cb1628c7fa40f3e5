//! Who can vote and who can stand in a round.
//!
//! A node in an outage is *down*, and can do neither. One that led within the cooldown is *resting*: it only votes.
//!
//! Several rounds may be drawn together, as the columns of wide tables. Under a cooldown there is just one.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hustings_model::{Network, Outage, Scenario};
use hustings_simd::lanes::{Ints, Mask, NOBODY, count, ints};
use hustings_simd::order::ABSENT;
use hustings_simd::random::{Chance, Rng};
use hustings_simd::stock::Stock;
use hustings_simd::table::{gather, put_at};

use crate::batch::WIDE;

/// A node's chances of being down.
#[derive(Clone, Copy)]
struct OutageChances {
    at_the_start: Chance,
    /// In the next round, if it is up in this one and if it is down.
    if_up: Chance,
    if_down: Chance,
}

impl OutageChances {
    fn of(outage: Outage) -> Self {
        Self {
            at_the_start: Chance::of(outage.share),
            if_up: Chance::of(outage.chance_to_fail().min(1.0)),
            if_down: Chance::new(1.0 - outage.chance_to_recover(), outage.chance_to_recover()),
        }
    }

    /// One digit of each lane's chance of being down in the next round.
    #[inline(always)]
    fn digit<S: Simd>(&self, is_down: Mask<S>, place: usize) -> Ints<S> {
        is_down.select(ints(is_down.token(), self.if_down.0[place]), ints(is_down.token(), self.if_up.0[place]))
    }

    /// Takes one node through a round for each word, and draws later digits where they are needed.
    #[cold]
    #[simd]
    fn follow_exactly<S: Simd>(&self, was_down: Mask<S>, words: &[Ints<S>], down: &mut [Ints<S>], rng: &mut Rng<S>) {
        let mut is_down = was_down;
        for (down, word) in down.iter_mut().zip(words) {
            is_down = rng.happens(
                *word,
                #[inline(always)]
                |place| self.digit(is_down, place),
            );
            *down = is_down.to_vector();
        }
    }
}

/// How many nodes take part in a round.
#[derive(Clone, Copy)]
pub struct Turnout<S: Simd> {
    /// Those that are up.
    pub voters: Ints<S>,
    /// The candidates: a full pool, or all who can stand if they are fewer.
    pub pool: Ints<S>,
}

/// The lowest key, and the row that holds it.
pub struct Lowest<S: Simd> {
    pub key: Ints<S>,
    pub row: Ints<S>,
}

pub struct Presence<S: Simd> {
    /// By row: the node that it stands for.
    pub live: Vec<usize>,
    /// By row and column: −1 in the lanes where it is down, and 0 in the others.
    pub down: Vec<Ints<S>>,
    /// By column.
    pub turnouts: [Turnout<S>; WIDE],
    /// The rounds before this one.
    pub round: u32,
    /// By row: the first round in which it may stand again.
    rested_at: Vec<Ints<S>>,
    /// The last round's leader, which enters that table a round late so that no round waits for the write.
    last_leader: Ints<S>,
    outage: Option<OutageChances>,
    /// The words that decide outages.
    words: Stock<Ints<S>>,
    cooldown: u32,
    full_pool: i32,
}

impl<S: Simd> Presence<S> {
    pub fn new(simd: S, scenario: &Scenario, network: &Network, width: usize) -> Self {
        let rows = scenario.live_nodes();
        let zero = ints(simd, 0);
        let outage = scenario.faults.outage.map(OutageChances::of);
        Self {
            live: network.live().collect(),
            down: vec![zero; rows * width],
            turnouts: [Turnout {
                voters: ints(simd, rows as i32),
                pool: ints(simd, rows.min(scenario.election.pool) as i32),
            }; WIDE],
            round: 0,
            rested_at: vec![zero; if scenario.memory.cooldown > 0 { rows } else { 0 }],
            words: Stock::new(zero, if outage.is_some() { rows * width } else { 1 }),
            last_leader: ints(simd, NOBODY),
            outage,
            cooldown: scenario.memory.cooldown,
            full_pool: scenario.election.pool as i32,
        }
    }

    /// The turnout of a round that is drawn alone.
    #[inline(always)]
    pub fn turnout(&self) -> Turnout<S> {
        self.turnouts[0]
    }

    /// Whether the turnout differs between rounds or lanes.
    #[inline(always)]
    pub fn turnout_varies(&self) -> bool {
        self.has_outages()
            || (self.has_cooldown() && self.live.len() < self.cooldown as usize + self.full_pool as usize)
    }

    #[inline(always)]
    pub fn has_outages(&self) -> bool {
        self.outage.is_some()
    }

    #[inline(always)]
    pub fn has_cooldown(&self) -> bool {
        self.cooldown > 0
    }

    /// Begins sixteen new trials.
    #[inline(always)]
    pub fn start(&mut self, simd: S, rng: &mut Rng<S>) {
        self.round = 0;
        self.last_leader = ints(simd, NOBODY);
        self.rested_at.fill(ints(simd, 0));
        self.words.clear();
        if let Some(outage) = self.outage {
            for down in &mut self.down {
                let word = rng.word();
                let is_down = rng.happens(
                    word,
                    #[inline(always)]
                    |place| ints(simd, outage.at_the_start.0[place]),
                );
                *down = is_down.to_vector();
            }
        }
    }

    /// Finds who is present in the next `W` rounds.
    #[inline(always)]
    pub fn begin_rounds<const W: usize>(&mut self, simd: S, rng: &mut Rng<S>) {
        if let Some(outage) = self.outage {
            self.draw_outages::<W>(simd, outage, rng);
        }
        if self.has_cooldown() && self.turnout_varies() {
            let mut standing = ints(simd, 0);
            for (row, down) in self.down.iter().enumerate() {
                count(&mut standing, down.simd_eq(0) & !self.is_resting(row));
            }
            self.turnouts[0].pool = standing.min(self.full_pool);
        }
    }

    #[inline(always)]
    fn draw_outages<const W: usize>(&mut self, simd: S, outage: OutageChances, rng: &mut Rng<S>) {
        let words = self.words.take(self.down.len(), |words| rng.fill(words)).as_chunks::<W>().0;
        let mut voters = [ints(simd, words.len() as i32); W];
        for (down, words) in self.down.as_chunks_mut::<W>().0.iter_mut().zip(words) {
            let was_down = down[W - 1].simd_ne(0);
            // The first digit of a chance nearly always decides, and a loop that takes that for granted has no branch.
            let mut is_down = was_down;
            let mut is_tied = Mask::splat(simd, false);
            for column in 0..W {
                let digit = outage.digit(is_down, 0);
                is_down = words[column].simd_lt(digit);
                is_tied |= words[column].simd_eq(digit);
                down[column] = is_down.to_vector();
            }
            if is_tied.any_true() {
                outage.follow_exactly(was_down, words, down, rng);
            }
            for column in 0..W {
                voters[column] += down[column];
            }
        }
        for (turnout, voters) in self.turnouts.iter_mut().zip(voters) {
            *turnout = Turnout { voters, pool: voters.min(self.full_pool) };
        }
    }

    /// The lanes in which this row is resting.
    #[inline(always)]
    pub fn is_resting(&self, row: usize) -> Mask<S> {
        match self.rested_at.get(row) {
            Some(rested_at) => rested_at.simd_gt(self.round as i32) | self.last_leader.simd_eq(row as i32),
            None => Mask::splat(self.turnout().pool.simd, false),
        }
    }

    /// The lanes whose own row is resting.
    #[inline(always)]
    pub fn are_resting(&self, rows: Ints<S>) -> Mask<S> {
        gather(&self.rested_at, rows).simd_gt(self.round as i32) | (rows.simd_eq(self.last_leader) & rows.simd_ge(0))
    }

    /// Gives the rows that cannot stand the key [`ABSENT`], and keeps it from the others.
    #[inline(always)]
    pub fn bar(&self, keys: &mut [Ints<S>]) {
        if self.has_outages() {
            for (key, down) in keys.iter_mut().zip(&self.down) {
                *key = down.simd_eq(0).select((*key).min(ABSENT - 1), ints(key.simd, ABSENT));
            }
        }
        // With outages, a key may be ABSENT already.
        let highest = if self.has_outages() { ABSENT } else { ABSENT - 1 };
        let Self { round, last_leader, .. } = *self;
        let absent = ints(last_leader.simd, ABSENT);
        for ((key, rested_at), row) in keys.iter_mut().zip(&self.rested_at).zip(0..) {
            let unless_it_just_led = rested_at.simd_le(round as i32).select((*key).min(highest), absent);
            *key = last_leader.simd_eq(row).select(absent, unless_it_just_led);
        }
    }

    /// The lowest key of a round that is drawn alone, among the rows that are not resting. Nothing if any lane may have a tie.
    ///
    /// This is what barring and ranking would give. But each round waits for the last one's leader, so one pass is faster.
    #[inline(always)]
    pub fn lowest_rested(&self, keys: &[Ints<S>]) -> Option<Lowest<S>> {
        let Self { round, last_leader, .. } = *self;
        let simd = last_leader.simd;
        let mut lowest = Lowest { key: ints(simd, ABSENT), row: ints(simd, NOBODY) };
        let mut runner_up = lowest.key;
        for ((key, rested_at), row) in keys.iter().zip(&self.rested_at).zip(0..) {
            let key = (rested_at.simd_le(round as i32) & last_leader.simd_ne(row)).select(*key, ints(simd, ABSENT));
            lowest.row = key.simd_lt(lowest.key).select(ints(simd, row), lowest.row);
            runner_up = runner_up.min(key.max(lowest.key));
            lowest.key = lowest.key.min(key);
        }
        lowest.key.simd_lt(runner_up).all_true().then_some(lowest)
    }

    /// Ends so many rounds. The last had this leader, or none.
    #[inline(always)]
    pub fn end_rounds(&mut self, rounds: usize, leader: Ints<S>) {
        if self.has_cooldown() {
            // The leader of the round before this one rests in this round and in `cooldown − 1` more.
            put_at(&mut self.rested_at, self.last_leader, ints(leader.simd, (self.round + self.cooldown) as i32));
            self.last_leader = leader;
        }
        self.round += rounds as u32;
    }
}
