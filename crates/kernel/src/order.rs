//! Order statistics down the rows of a table, in every lane at once.
//!
//! No row index is packed into a key, so equal keys stay equal, and are then ordered at random.

use fearless_simd::i16x32;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::lanes::{Floats, Ints, Mask, NOBODY, count, ints};
use crate::random::Rng;

/// The key of a row that takes no part.
pub const ABSENT: i32 = i32::MAX;

/// A search narrows the keys down to this many.
const DEPTH: usize = 4;

/// Two short keys in each lane, so that every step does twice the work.
pub type Pairs<S> = i16x32<S>;

/// A vector with the keys of one row or of two.
pub trait Row<S: Simd>: SimdInt<S, Mask: SimdMask<S, Ints = Self> + Select<Self>> {
    const PARTS: usize;
    /// The highest key.
    const TOP: i32;

    fn part(self, part: usize) -> Ints<S>;

    /// Keys wrap to fit. The second is left out where there is no room for it.
    fn of_parts(first: Ints<S>, second: Ints<S>) -> Self;

    #[inline(always)]
    fn filled(key: Ints<S>) -> Self {
        Self::of_parts(key, key)
    }

    /// A part that counts rows, which may have run into its sign.
    #[inline(always)]
    fn tally(self, part: usize) -> Ints<S> {
        self.part(part) & (Self::TOP << 1 | 1)
    }

    #[inline(always)]
    fn total(self) -> Ints<S> {
        if Self::PARTS == 1 { self.tally(0) } else { self.tally(0) + self.tally(1) }
    }
}

impl<S: Simd> Row<S> for Ints<S> {
    const PARTS: usize = 1;
    const TOP: i32 = ABSENT;

    #[inline(always)]
    fn part(self, _: usize) -> Self {
        self
    }

    #[inline(always)]
    fn of_parts(first: Self, _: Self) -> Self {
        first
    }
}

impl<S: Simd> Row<S> for Pairs<S> {
    const PARTS: usize = 2;
    const TOP: i32 = i16::MAX as i32;

    #[inline(always)]
    fn part(self, part: usize) -> Ints<S> {
        (if part == 0 { self.bitcast::<Ints<S>>() << 16 } else { self.bitcast() }) >> 16
    }

    #[inline(always)]
    fn of_parts(first: Ints<S>, second: Ints<S>) -> Self {
        ((first & 0xffff) | (second << 16)).bitcast()
    }
}

/// The `N` lowest keys so far, in order: an insertion network.
pub struct Lowest<R, const N: usize>([R; N]);

impl<R, const N: usize> Lowest<R, N> {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S) -> Self
    where
        R: Row<S>,
    {
        Self([R::filled(ints(simd, R::TOP)); N])
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, key: R)
    where
        R: Row<S>,
    {
        self.add_from(0, key);
    }

    #[inline(always)]
    fn add_from<S: Simd>(&mut self, place: usize, mut key: R)
    where
        R: Row<S>,
    {
        for held in &mut self.0[place..] {
            (*held, key) = ((*held).min(key), (*held).max(key));
        }
    }

    #[inline(always)]
    pub fn at<S: Simd>(mut self, rank: Ints<S>) -> Ints<S>
    where
        R: Row<S>,
    {
        if R::PARTS == 2 {
            // The second part has its own order, so none of its keys moves up as they join the first.
            let apart = self.0;
            for (place, key) in apart.iter().enumerate() {
                self.add_from(place, R::of_parts(key.part(1), ints(rank.simd, 0)));
            }
        }
        let (mut key, rank) = (self.0[0], R::filled(rank));
        for place in 1..N {
            key = Select::<R>::select(rank.simd_eq(R::filled(ints(rank.token(), place as i32))), self.0[place], key);
        }
        key.part(0)
    }

    #[inline(always)]
    fn among<S: Simd>(keys: &[R], rank: Ints<S>) -> Ints<S>
    where
        R: Row<S>,
    {
        let mut lowest = Self::new(rank.simd);
        for key in keys {
            lowest.add(*key);
        }
        lowest.at(rank)
    }
}

/// The lowest key so far, and its row.
pub struct Best<S: Simd> {
    pub key: Ints<S>,
    row: Ints<S>,
    next_row: Ints<S>,
    alone: Mask<S>,
}

impl<S: Simd> Best<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { key: ints(simd, ABSENT), row: ints(simd, 0), next_row: ints(simd, 0), alone: Mask::splat(simd, true) }
    }

    #[inline(always)]
    pub fn add(&mut self, key: Ints<S>) {
        self.alone &= key.simd_ne(self.key);
        self.row = key.simd_lt(self.key).select(self.next_row, self.row);
        (self.key, self.next_row) = (self.key.min(key), self.next_row + 1);
    }

    /// Nothing if any lane may have a tie, which [`row_of`] must settle.
    #[inline(always)]
    pub fn row(&self) -> Option<Ints<S>> {
        self.alone.all_true().then_some(self.row)
    }
}

/// The key at each lane's rank, counted from 0. Every rank is below `ranks`.
#[inline(always)]
pub fn nth<S: Simd, R: Row<S>>(keys: &[R], rank: Ints<S>, ranks: usize) -> Ints<S> {
    match ranks {
        ..=1 => Lowest::<R, 1>::among(keys, rank),
        2 => Lowest::<R, 2>::among(keys, rank),
        3 => Lowest::<R, 3>::among(keys, rank),
        4 => Lowest::<R, 4>::among(keys, rank),
        5..=8 => Lowest::<R, 8>::among(keys, rank),
        _ => by_search(rank, keys),
    }
}

/// How many of each lane's keys lie below this one.
#[inline(always)]
pub fn count_below<S: Simd, R: Row<S>>(keys: &[R], bound: Ints<S>) -> Ints<S> {
    let (bound, mut below) = (R::filled(bound), R::filled(ints(bound.simd, 0)));
    for key in keys {
        below -= key.simd_lt(bound).to_vector();
    }
    below.total()
}

/// Narrows a bracket by counting, until the wanted key is among the lowest few above its floor.
#[simd]
fn by_search<S: Simd, R: Row<S>>(rank: Ints<S>, keys: &[R]) -> Ints<S> {
    let (simd, top) = (rank.simd, ints(rank.simd, R::TOP));
    // Keys in floor..=ceiling are left. `before` keys lie below them, and `through` at or below the ceiling.
    let (mut floor, mut ceiling) = (!top, top - 1);
    let (mut before, mut through) = (ints(simd, 0), count_below(keys, top));
    let absent = through.simd_le(rank);
    for pass in 0.. {
        if pass % 8 == 0 {
            // Pull the ends in to the keys themselves, which also ends the search among many equal keys.
            // Distances from an end start at the lowest key, so those from beyond it wrap round to the top.
            let (mut least, mut most) = (Lowest::<R, 1>::new(simd), Lowest::<R, 1>::new(simd));
            let (up, down) = (R::filled(floor - !top), R::filled(ceiling + !top));
            for key in keys {
                least.add(*key - up);
                most.add(down - *key);
            }
            floor = absent.select(top, floor + (least.at(ints(simd, 0)) - !top));
            ceiling = absent.select(top, ceiling - (most.at(ints(simd, 0)) - !top));
        }
        let open = floor.simd_lt(ceiling) & (rank - before).simd_ge(DEPTH as i32);
        if !open.any_true() {
            break;
        }
        // Aim half a network below the rank. Every third late pass halves instead, in case the keys bunch.
        let aim = (rank - before).to_float::<Floats<S>>() - (0.5 * DEPTH as f32 - 1.0);
        let share = aim / (through - before).max(1).to_float::<Floats<S>>();
        let share = if pass > 2 && pass % 3 == 1 { Floats::splat(simd, 0.5) } else { share.max(0.0).min(0.999) };
        let half_width = (((ceiling - floor) >> 1) & i32::MAX).to_float::<Floats<S>>();
        let probe = floor + ((half_width * share).to_int::<Ints<S>>() << 1);
        let reached = count_below(keys, probe + 1);
        let (short, long) = (open & reached.simd_le(rank), open & reached.simd_gt(rank));
        (floor, before) = (short.select(probe + 1, floor), short.select(reached, before));
        (ceiling, through) = (long.select(probe, ceiling), long.select(reached, through));
    }
    let (mut next, up) = (Lowest::<R, DEPTH>::new(simd), R::filled(floor - !top));
    for key in keys {
        next.add(*key - up);
    }
    floor.simd_eq(ceiling).select(floor, floor + (next.at(rank - before) - !top))
}

/// The row that holds each lane's key. Where several do, in a lane that is `wanted`, one of them at random.
#[inline(always)]
pub fn row_of<S: Simd>(keys: &[Ints<S>], key: Ints<S>, wanted: Mask<S>, rng: &mut Rng<S>) -> Ints<S> {
    let mut holders = Holders::of(keys, key);
    if holders.are_tied(wanted) {
        holders.choose(keys, key, rng);
    }
    holders.row(keys, wanted)
}

/// The rows that hold a key.
#[derive(Clone, Copy)]
pub struct Holders<S: Simd, R> {
    matches: R,
    /// The running count of matches, added up, says how many vectors follow the only one.
    following: R,
    is_second: Mask<S>,
}

impl<S: Simd, R: Row<S>> Holders<S, R> {
    #[inline(always)]
    pub fn of(keys: &[R], key: Ints<S>) -> Self {
        let (key, zero) = (R::filled(key), R::filled(ints(key.simd, 0)));
        let (mut matches, mut following) = (zero, zero);
        for other in keys {
            matches -= other.simd_eq(key).to_vector();
            following += matches;
        }
        Self { matches, following, is_second: matches.tally(0).simd_eq(0) }
    }

    #[inline(always)]
    pub fn count(&self) -> Ints<S> {
        self.matches.total()
    }

    #[inline(always)]
    pub fn are_tied(&self, wanted: Mask<S>) -> bool {
        (self.count().simd_gt(1) & wanted).any_true()
    }

    /// Settles on one of them at random.
    #[inline(always)]
    pub fn choose(&mut self, keys: &[R], key: Ints<S>, rng: &mut Rng<S>) {
        let (chosen, in_first, never) = (rng.below(self.count()), self.matches.tally(0), ints(key.simd, R::TOP));
        self.is_second = chosen.simd_ge(in_first);
        let chosen = R::of_parts(chosen.min(never), self.is_second.select(chosen - in_first, never));
        let (key, zero) = (R::filled(key), R::filled(ints(key.simd, 0)));
        let (mut matches, mut following) = (zero, zero);
        for other in keys {
            matches -= other.simd_eq(key).to_vector();
            following -= matches.simd_gt(chosen).to_vector();
        }
        self.following = following;
    }

    /// Of the only one, or of the one chosen.
    #[inline(always)]
    pub fn row(&self, keys: &[R], wanted: Mask<S>) -> Ints<S> {
        let vector = keys.len() as i32 - self.following.total();
        let row = if R::PARTS == 1 { vector } else { vector + vector - self.is_second.to_vector() };
        row | (!wanted).to_vector()
    }
}

/// Numbers the rows that hold each lane's `wanted` lowest keys from 0, and gives the others [`NOBODY`].
#[simd]
pub fn seat_lowest<S: Simd>(wanted: Ints<S>, most: usize, keys: &[Ints<S>], seats: &mut [Ints<S>], rng: &mut Rng<S>) {
    let simd = wanted.simd;
    let last = nth(keys, (wanted - 1).max(0), most);
    let (mut tied, mut spare) = (ints(simd, 0), wanted);
    for key in keys {
        count(&mut tied, key.simd_eq(last));
        spare += key.simd_lt(last).to_vector();
    }
    let contested = tied.simd_gt(spare);
    let mut next = ints(simd, 0);
    for (key, seat) in keys.iter().zip(seats) {
        let level = key.simd_eq(last);
        let mut lucky = level;
        if (level & contested).any_true() {
            lucky &= rng.below(tied).simd_lt(spare);
        }
        tied += level.to_vector();
        spare += lucky.to_vector();
        let seated = key.simd_lt(last) | lucky;
        *seat = seated.select(next, ints(simd, NOBODY));
        count(&mut next, seated);
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use hustings_model::engine::Streams;

    use super::*;
    use crate::{LANES, SimdLevel};

    /// Keys that are smooth, bunched, mostly equal, at both ends of the range, and partly absent.
    fn shaped(word: i32, shape: usize) -> i32 {
        match shape {
            0 => word,
            1 => word >> (word & 31),
            2 => word & 3,
            3 => [i32::MIN, ABSENT - 1, ABSENT, 0][word as usize & 3],
            _ => (word >> 4).max(if word & 1 == 0 { ABSENT } else { 0 }),
        }
    }

    #[test]
    fn ranks_and_seats_match_a_sort() {
        for level in SimdLevel::available() {
            dispatch!(level.0, simd => {
                let mut rng = Rng::new(simd, Streams::new(3, hustings_model::ScenarioId(0)), 0);
                for (rows, ranks) in [(1, 1), (5, 2), (9, 3), (10, 4), (30, 7), (9, 9), (30, 30), (100, 20), (1000, 900)] {
                    for shape in (0..5).cycle().take(50) {
                        let keys: Vec<Ints<_>> = (0..rows).map(|_| rng.next().to_array().map(|word| shaped(word, shape)).simd_into(simd)).collect();
                        let rank = rng.below(ints(simd, ranks as i32));
                        let found = nth(&keys, rank, ranks);
                        let row = row_of(&keys, found, Mask::splat(simd, true), &mut rng);
                        let mut seats = keys.clone();
                        seat_lowest(rank + 1, ranks, &keys, &mut seats, &mut rng);
                        for lane in 0..LANES {
                            let mut sorted: Vec<_> = keys.iter().map(|key| key[lane]).collect();
                            sorted.sort();
                            assert_eq!(found[lane], sorted[rank[lane] as usize], "{rows} rows of shape {shape}");
                            assert_eq!(keys[row[lane] as usize][lane], found[lane]);
                            let mut seated: Vec<_> = (0..rows).filter(|row| seats[*row][lane] >= 0).map(|row| keys[row][lane]).collect();
                            seated.sort();
                            assert_eq!(seated, sorted[..=rank[lane] as usize]);
                        }
                    }
                }
            });
        }
    }
}
