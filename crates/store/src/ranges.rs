//! Sets of trials, as ranges in rising order that do not overlap.

use std::ops::Range;

/// Some trials in a row, counted from 0.
pub type Trials = Range<u64>;

/// How many trials they hold.
pub fn size(ranges: &[Trials]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

/// The trials of `wanted` that are not in `done`.
pub fn without(wanted: &[Trials], done: &[Trials]) -> Vec<Trials> {
    let mut left = Vec::new();
    for range in wanted {
        let first_overlap = done.partition_point(|done| done.end <= range.start);
        let mut start = range.start;
        for overlap in done[first_overlap..].iter().take_while(|done| done.start < range.end) {
            if start < overlap.start {
                left.push(start..overlap.start);
            }
            start = start.max(overlap.end);
        }
        if start < range.end {
            left.push(start..range.end);
        }
    }
    left
}

/// The trials that are in both.
pub fn common(a: &[Trials], b: &[Trials]) -> Vec<Trials> {
    without(a, &without(a, b))
}

/// Of pieces that may overlap, those that hold the most trials without doing so, in order.
///
/// This is weighted interval scheduling. With the pieces in order of their ends, the best choice among the first k either
/// leaves out the last, or adds it to the best choice among those that end before it starts.
pub fn best_cover<T>(mut pieces: Vec<T>, trials_of: impl Fn(&T) -> &Trials) -> Vec<T> {
    pieces.sort_by_key(|piece| (trials_of(piece).end, trials_of(piece).start));
    let clear_of = |place: usize| {
        let start = trials_of(&pieces[place]).start;
        pieces[..place].partition_point(|piece| trials_of(piece).end <= start)
    };
    // By k: the most trials that a choice among the first k pieces holds.
    let mut best = vec![0];
    for (place, piece) in pieces.iter().enumerate() {
        let with_it = best[clear_of(place)] + size(std::slice::from_ref(trials_of(piece)));
        best.push(best[place].max(with_it));
    }
    let mut is_chosen = vec![false; pieces.len()];
    let mut left = pieces.len();
    while left > 0 {
        let last = left - 1;
        is_chosen[last] = best[left] > best[last];
        left = if is_chosen[last] { clear_of(last) } else { last };
    }
    pieces.into_iter().zip(is_chosen).filter(|(_, is_chosen)| *is_chosen).map(|(piece, _)| piece).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_trial_is_counted_twice_or_missed() {
        assert_eq!(
            best_cover(vec![0..30, 10..100, 0..10, 0..10, 90..95, 120..130], |range| range),
            [0..10, 10..100, 120..130]
        );
        assert_eq!(without(&[0..50, 60..200], &[0..10, 20..70, 120..130]), [10..20, 70..120, 130..200]);
        assert_eq!(common(&[0..50, 60..200], &[20..70, 120..130]), [20..50, 60..70, 120..130]);
    }
}
