//! A *table* is a slice of vectors: a row for each node, say, and an entry in it for each lane. A *wide* table has several
//! vectors in each row, one for each of its *columns*.
//!
//! In the functions here, each lane names a row of its own. An index outside the table, such as [`NOBODY`](crate::lanes::NOBODY), names none.

use fearless_simd::prelude::*;

use crate::lanes::{Ints, LANES, ints};

/// Up to this many rows, visiting them all in vectors beats visiting one in each lane.
const FEW_ROWS: usize = 16;

/// A table, as a wide one.
#[inline(always)]
pub fn one_column<T>(rows: &[T]) -> &[[T; 1]] {
    rows.as_chunks().0
}

/// One column of a wide table, from the first row to the last.
#[derive(Clone, Copy)]
pub struct Column<'a, T> {
    vectors: &'a [T],
    /// The place of the next among them, and the step to the one after.
    place: usize,
    width: usize,
}

impl<'a, T> Column<'a, T> {
    /// Counted from 0.
    #[inline(always)]
    pub fn of<const W: usize>(table: &'a [[T; W]], column: usize) -> Self {
        Self { vectors: table.as_flattened(), place: column, width: W }
    }
}

impl<T: Copy> Iterator for Column<'_, T> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        let vector = *self.vectors.get(self.place)?;
        self.place += self.width;
        Some(vector)
    }
}

/// Each lane's entry in the row that it names, or 0.
#[inline(always)]
pub fn gather<S: Simd>(rows: &[Ints<S>], index: Ints<S>) -> Ints<S> {
    gather_each(one_column(rows), [index])[0]
}

/// The same for each column of a wide table.
#[inline(always)]
pub fn gather_each<S: Simd, const W: usize>(table: &[[Ints<S>; W]], indices: [Ints<S>; W]) -> [Ints<S>; W] {
    let mut found = [ints(indices[0].simd, 0); W];
    if table.len() <= FEW_ROWS {
        for (row, number) in table.iter().zip(0..) {
            for column in 0..W {
                found[column] = indices[column].simd_eq(number).select(row[column], found[column]);
            }
        }
    } else {
        for column in 0..W {
            for lane in 0..LANES {
                found[column][lane] = table.get(indices[column][lane] as usize).map_or(0, |row| row[column][lane]);
            }
        }
    }
    found
}

/// Adds each lane's amount to the row that it names.
#[inline(always)]
pub fn add_at<S: Simd>(rows: &mut [Ints<S>], index: Ints<S>, amount: Ints<S>) {
    if rows.len() <= FEW_ROWS {
        let mut rows_to_go = index;
        for entries in rows {
            *entries = rows_to_go.simd_eq(0).select(*entries + amount, *entries);
            rows_to_go -= 1;
        }
    } else {
        for lane in 0..LANES {
            if let Some(row) = rows.get_mut(index[lane] as usize) {
                row[lane] += amount[lane];
            }
        }
    }
}

/// The same for many indices, each with its own amounts. No index lies outside the table.
#[inline(always)]
pub fn add_all<S: Simd>(rows: &mut [Ints<S>], indices: &[Ints<S>], amounts: &[Ints<S>]) {
    for (index, amount) in indices.iter().zip(amounts) {
        if rows.len() <= FEW_ROWS {
            add_at(rows, *index, *amount);
        } else {
            for lane in 0..LANES {
                rows[index[lane] as usize][lane] += amount[lane];
            }
        }
    }
}

/// Writes each lane's value in the row that it names.
#[inline(always)]
pub fn put_at<S: Simd>(rows: &mut [Ints<S>], index: Ints<S>, value: Ints<S>) {
    if rows.len() <= FEW_ROWS {
        let mut rows_to_go = index;
        for entries in rows {
            *entries = rows_to_go.simd_eq(0).select(value, *entries);
            rows_to_go -= 1;
        }
    } else {
        for lane in 0..LANES {
            if let Some(row) = rows.get_mut(index[lane] as usize) {
                row[lane] = value[lane];
            }
        }
    }
}

/// Each lane's entry in a list that all lanes share, or `otherwise`.
#[inline(always)]
pub fn look_up<S: Simd>(list: &[i32], index: Ints<S>, otherwise: i32) -> Ints<S> {
    let mut found = ints(index.simd, otherwise);
    if list.len() <= FEW_ROWS {
        let mut entries_to_go = index;
        for entry in list {
            found = entries_to_go.simd_eq(0).select(ints(index.simd, *entry), found);
            entries_to_go -= 1;
        }
    } else {
        for lane in 0..LANES {
            found[lane] = list.get(index[lane] as usize).copied().unwrap_or(otherwise);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{SimdLevel, dispatch};

    #[test]
    fn short_and_long_tables_act_alike() {
        for length in [FEW_ROWS - 3, FEW_ROWS + 1] {
            dispatch!(SimdLevel::default(), simd => {
                           let index = Ints::from_fn(simd, |lane| 2 * lane as i32 - 2);
                           let mut rows = vec![ints(simd, 100); length];
                           put_at(&mut rows, index, index);
                           add_at(&mut rows, index, ints(simd, 4));
            let inside = index.max(0).min(length as i32 - 1);
            add_all(&mut rows, &[inside; 3], &[-inside.simd_eq(index).to_vector(); 3]);
                           let list: Vec<_> = (0..length as i32).map(|entry| entry + 7).collect();
                           let expected = index.to_array().map(|row| if (0..length as i32).contains(&row) { row + 7 } else { 0 });
                           assert_eq!(gather(&rows, index).to_array(), expected);
                           assert_eq!(look_up(&list, index, 0).to_array(), expected);
                           assert_eq!(rows[1].to_array(), [100; LANES]);
                       });
        }
    }
}
