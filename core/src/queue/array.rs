//! The queue of fixed capacity.

use super::Line;

/// A ring of `N` slots. Pushing and popping take constant time; leaving early closes the gap, so
/// the slot is free at once. The blocking of the JDK's class is the pool's job.
pub struct ArrayBlockingQueue<T, const N: usize>(heapless::Deque<T, N>);

impl<T, const N: usize> Line<T> for ArrayBlockingQueue<T, N> {
    const EMPTY: Self = Self(heapless::Deque::new());

    #[inline]
    fn len(&self) -> usize {
        self.0.len()
    }

    /// The ring keeps a flag for being full, but has to work out its length.
    #[inline]
    fn is_shorter_than(&self, limit: usize) -> bool {
        !self.0.is_full() && (limit >= N || self.0.len() < limit)
    }

    #[inline]
    fn next_ticket(&self) -> usize {
        0
    }

    #[inline]
    fn push(&mut self, item: T) {
        self.0.push_back(item).unwrap_or_else(|_| crate::sync::broken());
    }

    #[inline]
    fn pop(&mut self, hand: &mut T) -> bool {
        self.0.pop_front().map(|item| *hand = item).is_some()
    }

    fn front(&self) -> Option<&T> {
        self.0.front()
    }

    fn remove(
        &mut self,
        _: Option<usize>,
        wanted: impl Fn(&T) -> bool,
        _: impl Fn(&T, usize),
    ) -> Option<T> {
        let found = self.0.iter().position(wanted)?;
        // Each item before it moves one place back, and pushes out the next.
        let mut loose = self.0.pop_front()?;
        for place in self.0.iter_mut().take(found) {
            loose = core::mem::replace(place, loose);
        }
        Some(loose)
    }
}
