//! Order statistics down the rows of a table of *keys*, in every lane at once. The lowest key has rank 0.
//!
//! No row's index is packed into its key. So equal keys stay equal, and are then ordered at random.
//!
//! A *wide* table has `W` vectors in each row, and its columns are ranked apart. They share one loop over the rows, in which
//! no column waits for another. For short tables that is much faster than taking them one by one.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::keys::Keys;
use crate::lanes::{Ints, LANES, Mask, NOBODY, count, ints};
use crate::random::Rng;
use crate::search;
use crate::table::{Column, one_column};

/// The key of a row that takes no part.
pub const ABSENT: i32 = i32::MAX;

/// The `N` lowest keys so far, in order. A new key sinks to its place, as in an insertion sort.
#[derive(Clone, Copy)]
pub(crate) struct Lowest<K, const N: usize>([K; N]);

impl<K: Copy, const N: usize> Lowest<K, N> {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S) -> Self
    where
        K: Keys<S>,
    {
        Self([K::all(simd, K::TOP); N])
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, key: K)
    where
        K: Keys<S>,
    {
        let mut loser = key;
        for held in &mut self.0 {
            let lower = (*held).min(loser);
            loser = (*held).max(loser);
            *held = lower;
        }
    }

    #[inline(always)]
    pub fn at<S: Simd>(self, rank: K) -> K
    where
        K: Keys<S>,
    {
        let mut key = self.0[0];
        for (place, &held) in self.0.iter().enumerate().skip(1) {
            key = Select::<K>::select(rank.simd_eq(K::all(rank.token(), place as i32)), held, key);
        }
        key
    }

    /// The key at each column's rank.
    #[inline(always)]
    fn among<S: Simd, const W: usize>(table: &[[K; W]], ranks: [K; W]) -> [K; W]
    where
        K: Keys<S>,
    {
        let mut lowest = [Self::new(ranks[0].token()); W];
        for row in table {
            for column in 0..W {
                lowest[column].add(row[column]);
            }
        }
        let mut found = ranks;
        for column in 0..W {
            found[column] = lowest[column].at(ranks[column]);
        }
        found
    }
}

/// The lowest key in each lane.
#[inline(always)]
pub fn lowest<S: Simd, K: Keys<S>>(simd: S, keys: &[K]) -> K {
    // As two columns, the keys wait for each other half as long.
    let (table, rest) = keys.as_chunks::<2>();
    let [even, odd] = Lowest::<K, 1>::among(table, [K::all(simd, 0); 2]);
    even.min(odd).min(rest.first().copied().unwrap_or(even))
}

/// The key at each lane's rank. Every rank is below `limit`.
#[inline(always)]
pub fn nth<S: Simd, K: Keys<S>>(keys: &[K], rank: K, limit: usize) -> K {
    nth_of_each(one_column(keys), [rank], limit)[0]
}

/// The same for each column of a wide table.
#[inline(always)]
pub fn nth_of_each<S: Simd, K: Keys<S>, const W: usize>(table: &[[K; W]], ranks: [K; W], limit: usize) -> [K; W] {
    match limit {
        ..=1 if W == 1 => [lowest(ranks[0].token(), table.as_flattened()); W],
        ..=1 if S::i32s::LEN == LANES => Lowest::<K, 1>::among(table, ranks),
        ..=1 => lowest_of_each(table, ranks),
        2 => Lowest::<K, 2>::among(table, ranks),
        3 => Lowest::<K, 3>::among(table, ranks),
        4 => Lowest::<K, 4>::among(table, ranks),
        _ => {
            let mut found = ranks;
            for (column, key) in found.iter_mut().enumerate() {
                *key = nth_of_many(key.token(), Column::of(table, column), *key, limit);
            }
            found
        }
    }
}

/// On levels with few registers, this loop keeps its minima in them only if it is a function of its own.
#[inline(never)]
fn lowest_of_each<S: Simd, K: Keys<S>, const W: usize>(table: &[[K; W]], zeros: [K; W]) -> [K; W] {
    zeros[0].token().vectorize(
        #[inline(always)]
        || Lowest::<K, 1>::among(table, zeros),
    )
}

#[simd]
fn nth_of_many<S: Simd, K: Keys<S>>(simd: S, keys: Column<K>, rank: K, limit: usize) -> K {
    if limit > 8 {
        return search::nth(simd, keys, rank);
    }
    let mut lowest = Lowest::<K, 8>::new(simd);
    for key in keys {
        lowest.add(key);
    }
    lowest.at(rank)
}

/// How many of each lane's keys lie below the bound.
#[inline(always)]
pub fn count_below<S: Simd, K: Keys<S>>(keys: Column<K>, bound: K) -> K {
    count_keys(
        bound.token(),
        keys,
        #[inline(always)]
        |key| key.simd_lt(bound),
    )
}

/// How many of each lane's keys equal this one.
#[inline(always)]
pub fn count_holders<S: Simd, K: Keys<S>>(keys: Column<K>, key: K) -> K {
    count_keys(
        key.token(),
        keys,
        #[inline(always)]
        |other| other.simd_eq(key),
    )
}

#[inline(always)]
fn count_keys<S: Simd, K: Keys<S>>(simd: S, mut keys: Column<K>, passes: impl Fn(K) -> K::Mask) -> K {
    // Two counts side by side wait for each other half as long.
    let mut even = K::all(simd, 0);
    let mut odd = even;
    while let Some(key) = keys.next() {
        even -= passes(key).to_vector();
        let Some(key) = keys.next() else { break };
        odd -= passes(key).to_vector();
    }
    even + odd
}

/// For each column, the row that holds its key. It is past the last row in a lane where several do.
#[inline(always)]
pub fn only_holders<S: Simd, K: Keys<S>, const W: usize>(table: &[[K; W]], keys: [K; W]) -> [K; W] {
    only_rows(
        keys[0].token(),
        table,
        #[inline(always)]
        |column, key| key.simd_eq(keys[column]),
    )
}

/// For each column, the row whose key passes a test, which at least one does. It is past the last row where several do.
///
/// Each such row adds its *mark* to a sum: its row, plus a number so large that two marks exceed any one.
#[inline(always)]
pub fn only_rows<S: Simd, K: Keys<S>, const W: usize>(
    simd: S,
    table: &[[K; W]],
    passes: impl Fn(usize, K) -> K::Mask,
) -> [K; W] {
    let mut mark = K::first_mark(simd);
    let mut sums = [K::all(simd, 0); W];
    for row in table {
        for column in 0..W {
            sums[column] = sums[column].add_mark(passes(column, row[column]), mark);
        }
        mark = mark.next_mark();
    }
    for sum in &mut sums {
        *sum = sum.row_of_marks();
    }
    sums
}

/// The row of the key's first holder, or its second, and so on: `which` counts from 0.
#[inline(always)]
pub fn nth_holder<S: Simd, K: Keys<S>>(keys: Column<K>, key: K, which: K) -> K {
    let mut seen = K::all(key.token(), 0);
    let mut rows_before = seen;
    for other in keys {
        seen -= other.simd_eq(key).to_vector();
        rows_before -= seen.simd_le(which).to_vector();
    }
    rows_before
}

/// The row that holds each wanted lane's key: one at random, if several do. Other lanes get [`NOBODY`].
#[inline(always)]
pub fn row_of<S: Simd>(keys: &[Ints<S>], key: Ints<S>, wanted: Mask<S>, rng: &mut Rng<S>) -> Ints<S> {
    row_of_each(one_column(keys), [key], [wanted], rng)[0]
}

/// The same for each column of a wide table.
#[inline(always)]
pub fn row_of_each<S: Simd, const W: usize>(
    table: &[[Ints<S>; W]],
    keys: [Ints<S>; W],
    wanted: [Mask<S>; W],
    rng: &mut Rng<S>,
) -> [Ints<S>; W] {
    let simd = keys[0].simd;
    let mut rows = only_holders(table, keys);
    let mut last_row = ints(simd, NOBODY);
    for column in 0..W {
        rows[column] = wanted[column].select(rows[column], ints(simd, NOBODY));
        last_row = last_row.max(rows[column]);
    }
    if last_row.simd_ge(table.len() as i32).any_true() {
        for column in 0..W {
            let by_lot = holder_by_lot(keys[column], Column::of(table, column), rng);
            rows[column] = wanted[column].select(by_lot, rows[column]);
        }
    }
    rows
}

#[simd]
fn holder_by_lot<S: Simd>(key: Ints<S>, keys: Column<Ints<S>>, rng: &mut Rng<S>) -> Ints<S> {
    nth_holder(keys, key, rng.below(count_holders(keys, key)))
}

/// Numbers the rows that hold each lane's `wanted` lowest keys from 0, and gives the others [`NOBODY`].
///
/// No lane wants more than `most`. Rows that tie for the last seats draw lots for them.
#[simd]
pub fn seat_lowest<S: Simd>(wanted: Ints<S>, most: usize, keys: &[Ints<S>], seats: &mut [Ints<S>], rng: &mut Rng<S>) {
    let simd = wanted.simd;
    let last_key = nth(keys, (wanted - 1).max(0), most);
    let column = Column::of(one_column(keys), 0);
    let mut tied_rows = count_holders(column, last_key);
    let mut seats_for_them = wanted - count_below(column, last_key);
    let is_contested = tied_rows.simd_gt(seats_for_them);
    let mut next_seat = ints(simd, 0);
    for (key, seat) in keys.iter().zip(seats) {
        let is_tied = key.simd_eq(last_key);
        let mut is_lucky = is_tied;
        if (is_tied & is_contested).any_true() {
            is_lucky &= rng.below(tied_rows).simd_lt(seats_for_them);
            tied_rows += is_tied.to_vector();
            seats_for_them += is_lucky.to_vector();
        }
        let is_seated = key.simd_lt(last_key) | is_lucky;
        *seat = is_seated.select(next_seat, ints(simd, NOBODY));
        count(&mut next_seat, is_seated);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lanes::{Pairs, pair};
    use crate::random::tests::seeded;
    use crate::{SimdLevel, dispatch};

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

    fn sorted<T: Ord>(values: impl Iterator<Item = T>) -> Vec<T> {
        let mut values: Vec<_> = values.collect();
        values.sort();
        values
    }

    fn check_against_a_sort<S: Simd>(simd: S, rng: &mut Rng<S>, rows: usize, ranks: usize, shape: usize) {
        let mut draw_row = || rng.word().to_array().map(|word| shaped(word, shape)).simd_into(simd);
        let keys: Vec<Ints<S>> = (0..rows).map(|_| draw_row()).collect();
        let rank = rng.below(ints(simd, ranks as i32));
        let found = nth(&keys, rank, ranks);
        let row = row_of(&keys, found, Mask::splat(simd, true), rng);
        let mut seats = keys.clone();
        seat_lowest(rank + 1, ranks, &keys, &mut seats, rng);
        for lane in 0..LANES {
            let expected = sorted(keys.iter().map(|key| key[lane]));
            assert_eq!(found[lane], expected[rank[lane] as usize], "{rows} rows of shape {shape}");
            assert_eq!(keys[row[lane] as usize][lane], found[lane]);
            let seated = (0..rows).filter(|row| seats[*row][lane] >= 0).map(|row| keys[row][lane]);
            assert_eq!(sorted(seated), expected[..=rank[lane] as usize]);
        }

        let keys: Vec<Pairs<S>> = keys.iter().map(|key| key.bitcast()).collect();
        let rank = pair(rank, rng.below(ints(simd, ranks as i32)));
        let found = nth(&keys, rank, ranks);
        let [row] = only_holders(one_column(&keys), [found]);
        for half in 0..2 * LANES {
            assert_eq!(found[half], sorted(keys.iter().map(|key| key[half]))[rank[half] as usize]);
            let holders: Vec<_> = (0..rows).filter(|row| keys[*row][half] == found[half]).collect();
            assert_eq!((row[half] as usize).min(rows), if holders.len() == 1 { holders[0] } else { rows });
        }
    }

    #[test]
    fn ranks_and_seats_match_a_sort() {
        for level in SimdLevel::available() {
            dispatch!(level, simd => {
                let mut rng = seeded(simd, 3);
                for (rows, ranks) in [(1, 1), (7, 1), (5, 2), (9, 3), (10, 4), (30, 7), (9, 9), (30, 30), (100, 20), (1000, 900)] {
                    for shape in (0..5).cycle().take(50) {
                        check_against_a_sort(simd, &mut rng, rows, ranks, shape);
                    }
                }
            });
        }
    }
}
