//! The queue of a pool with no heap.

use heapless::deque::DequeView;

/// A queue of fixed capacity, as the JDK's of that name. The pool's monitor does the blocking: takers
/// wait on its list of idle workers, and putters on its list for room.
///
/// It sees its array through a view, so queues of any capacities share this code.
pub(crate) struct ArrayBlockingQueue<T: 'static>(Option<&'static mut DequeView<T>>);

impl<T> ArrayBlockingQueue<T> {
    /// A queue with no array yet, which is both full and empty.
    pub(crate) const NONE: Self = Self(None);

    pub(crate) fn new(array: &'static mut DequeView<T>) -> Self {
        Self(Some(array))
    }

    /// Adds `value` at the back, or gives it back if the queue is full.
    #[inline]
    pub(crate) fn offer(&mut self, value: T) -> Result<(), T> {
        match &mut self.0 {
            Some(array) => array.push_back(value),
            None => Err(value),
        }
    }

    #[inline]
    pub(crate) fn poll(&mut self) -> Option<T> {
        self.0.as_mut()?.pop_front()
    }

    #[inline]
    pub(crate) fn peek(&self) -> Option<&T> {
        self.0.as_ref()?.front()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flat_map(|array| array.iter())
    }

    /// Takes out the first value that `is_wanted`. The others keep their order.
    pub(crate) fn remove(&mut self, is_wanted: &dyn Fn(&T) -> bool) -> Option<T> {
        let array = self.0.as_mut()?;
        let position = array.iter().position(is_wanted)?;
        // Each value before it moves back by one, which brings it to the front.
        let mut values = array.iter_mut();
        let front = values.next()?;
        values.take(position).for_each(|value| core::mem::swap(front, value));
        array.pop_front()
    }

    /// Takes out a value that is known to be there. The search starts at the nearer end, which `goes_before`
    /// tells, so it passes at most half of the others.
    pub(crate) fn remove_present(
        &mut self,
        is_it: impl Fn(&T) -> bool,
        goes_before: impl Fn(&T) -> bool,
    ) -> Option<T> {
        let array = self.0.as_mut()?;
        let is_in_front = goes_before(array.get(array.storage_len() / 2)?);
        let mut carried = if is_in_front { array.pop_front() } else { array.pop_back() }?;
        // Each value that it passes moves one slot away from that end.
        let mut pass = |value: &mut T| {
            let is_found = is_it(&carried);
            if !is_found {
                core::mem::swap(&mut carried, value);
            }
            is_found
        };
        let (front, back) = array.as_mut_slices();
        _ = match is_in_front {
            true => front.iter_mut().any(&mut pass) || back.iter_mut().any(&mut pass),
            false => back.iter_mut().rev().any(&mut pass) || front.iter_mut().rev().any(&mut pass),
        };
        Some(carried)
    }

    /// Moves the last value ahead of those that it `goes_before`.
    pub(crate) fn sift_last(&mut self, goes_before: impl Fn(&T, &T) -> bool) {
        let Some(array) = &mut self.0 else { return };
        let mut values = array.iter_mut().rev();
        let Some(mut last) = values.next() else { return };
        for earlier in values {
            if !goes_before(last, earlier) {
                break;
            }
            core::mem::swap(last, earlier);
            last = earlier;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{boxed::Box, vec::Vec};

    use super::ArrayBlockingQueue;

    #[test]
    fn removing_and_sifting_keep_the_order_wherever_the_seam_is() {
        for turned in 0..4 {
            let array = Box::leak(Box::new(heapless::Deque::<u8, 4>::new()));
            let mut queue = ArrayBlockingQueue::new(array);
            (0..turned).for_each(|_| assert_eq!((queue.offer(0), queue.poll()), (Ok(()), Some(0))));
            for value in [10, 30, 40, 20] {
                queue.offer(value).unwrap();
                queue.sift_last(|new, old| new < old);
            }
            assert_eq!((queue.offer(50), queue.remove(&|value| *value == 30)), (Err(50), Some(30)));
            assert_eq!(Vec::from_iter(queue.iter().copied()), [10, 20, 40]);
        }
    }
}
