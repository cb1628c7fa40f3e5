//! Draws that are made ahead, since a loop that does nothing else makes them fastest.

/// About this many vectors stay in the nearest cache until they are used.
const CACHED: usize = 100;

/// Independent draws of one kind, each of which is handed out once.
pub struct Stock<T> {
    /// The first `fresh` have not been handed out.
    draws: Vec<T>,
    fresh: usize,
}

impl<T: Copy> Stock<T> {
    /// For takes of at most `portion` draws. It starts empty.
    pub fn new(blank: T, portion: usize) -> Self {
        Self { draws: vec![blank; CACHED.next_multiple_of(portion.max(1))], fresh: 0 }
    }

    /// Forgets the draws that are left, so that none passes from one trial to another.
    pub fn clear(&mut self) {
        self.fresh = 0;
    }

    /// So many fresh draws. If too few are left, `draw` first replaces all that were used.
    #[inline(always)]
    pub fn take(&mut self, count: usize, draw: impl FnOnce(&mut [T])) -> &mut [T] {
        if self.fresh < count {
            draw(&mut self.draws[self.fresh..]);
            self.fresh = self.draws.len();
        }
        self.fresh -= count;
        &mut self.draws[self.fresh..][..count]
    }

    /// The latest take, which was of so many.
    pub fn latest(&self, count: usize) -> &[T] {
        &self.draws[self.fresh..][..count]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_draw_is_handed_out_twice_or_wasted() {
        let mut stock = Stock::new(0, 7);
        let mut numbers = 1..;
        let mut taken = Vec::new();
        for count in [7, 3, 6].into_iter().cycle().take(300) {
            taken.extend_from_slice(stock.take(count, |draws| draws.fill_with(|| numbers.next().unwrap())));
        }
        taken.extend_from_slice(&stock.draws[..stock.fresh]);
        taken.sort_unstable();
        assert!(taken.into_iter().eq(1..numbers.start));
    }
}
