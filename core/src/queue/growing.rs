//! The queue that grows on the heap. Items lie end to end, each trimmed to the part that it uses, so
//! a backlog of small closures touches less than half the memory.
//!
//! 1. An item begins at each position from `front` on whose bit in its block's `starts` is set.
//! 2. An item begins only where a whole `T` fits before the block's end.
//! 3. Items are added beyond all others, so a new one overwrites only what was trimmed off.
#![allow(unsafe_code)]

use alloc::collections::VecDeque;
use core::{
    convert::identity,
    marker::PhantomData,
    mem::{MaybeUninit, replace},
};

use super::{KEPT_ROOM, Line, Trim};

/// Tickets in a block. Its own first word takes the place of one.
const SPAN: usize = u64::BITS as usize;

#[repr(C)]
struct Block<T> {
    starts: u64,
    words: [MaybeUninit<u64>; SPAN - 1],
    items: PhantomData<T>,
}

impl<T: Trim> Block<T> {
    const ITEM_WORDS: usize = size_of::<T>().div_ceil(size_of::<u64>());
    const LAST_START: usize = SPAN - 1 - Self::ITEM_WORDS;
    /// How many items it holds if none can be trimmed.
    const ITEMS: usize = (SPAN - 1) / Self::ITEM_WORDS;
}

/// Positions count words from the start of the first block, and tickets from the first block ever
/// used. Within a block a pop writes only the first two fields, so workers pass few cache lines on.
#[repr(C)]
pub struct GrowingQueue<T> {
    len: usize,
    /// The first item's position, which is in the first block.
    front: usize,
    /// Where the next item goes: in the last block, or just after it.
    end: usize,
    blocks: VecDeque<Block<T>>,
    first_ticket: usize,
}

impl<T: Trim> GrowingQueue<T> {
    #[inline(always)]
    fn get(&self, position: usize) -> Option<&T> {
        let (block, word) = (self.blocks.get(position / SPAN)?, position % SPAN);
        let is_start = position >= self.front && block.starts & (1 << word) != 0;
        // SAFETY: an item was written there (rule 1), and all that matters of it is intact (rule 3).
        is_start.then(|| unsafe { &*block.words.as_ptr().add(word).cast::<T>() })
    }

    /// Gives `receive` the item at `position`, if there is one.
    #[inline(always)]
    fn take<R>(&mut self, position: usize, receive: impl FnOnce(T) -> R) -> Option<R> {
        // SAFETY: `front` passes it or its bit is cleared, so the copy is the only one (rule 1).
        let received = receive(unsafe { core::ptr::read(self.get(position)?) });
        self.len -= 1;
        if position == self.front {
            match self.blocks[0].starts & (!1 << position) {
                0 => self.leave_first_block(),
                later => self.front = later.trailing_zeros() as usize,
            }
        } else {
            self.blocks[position / SPAN].starts ^= 1 << (position % SPAN);
        }
        Some(received)
    }

    #[inline(never)]
    fn leave_first_block(&mut self) {
        self.front = 0;
        while self.blocks.pop_front().is_some() {
            self.first_ticket = self.first_ticket.wrapping_add(SPAN);
            self.end = self.end.saturating_sub(SPAN);
            if let Some(block) = self.blocks.front().filter(|block| block.starts != 0) {
                self.front = block.starts.trailing_zeros() as usize;
                return;
            }
        }
        // Clearing rewinds the ring, to memory that is still in the cache.
        self.blocks.clear();
        self.blocks.shrink_to(KEPT_ROOM.div_ceil(Block::<T>::ITEMS));
    }

    #[inline(never)]
    fn add_block(&mut self) -> &mut Block<T> {
        // Writing it all claims its cache lines together. Each push would wait for its own.
        let words = [MaybeUninit::new(0); SPAN - 1];
        self.blocks.push_back(Block { starts: 0, words, items: PhantomData });
        &mut self.blocks[self.end / SPAN]
    }

    /// Done only when the blocks are mostly gaps, so its cost is constant for each gap.
    fn close_gaps(&mut self, renumbered: impl Fn(&T, usize)) {
        for _ in 0..self.len {
            if let Some(item) = self.take(self.front, identity) {
                renumbered(&item, self.next_ticket());
                self.push(item);
            }
        }
    }
}

impl<T: Trim> Line<T> for GrowingQueue<T> {
    const EMPTY: Self = Self { len: 0, front: 0, end: 0, blocks: VecDeque::new(), first_ticket: 0 };

    #[inline]
    fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn next_ticket(&self) -> usize {
        self.first_ticket.wrapping_add(self.end)
    }

    #[inline(always)]
    fn push(&mut self, item: T) {
        let (word, words) = (self.end % SPAN, item.used_bytes().div_ceil(size_of::<u64>()));
        let block = match self.blocks.get_mut(self.end / SPAN) {
            Some(block) => block,
            None => self.add_block(),
        };
        const { assert!(align_of::<T>() <= align_of::<u64>()) };
        // SAFETY: `end` is past every item, and moves to the next block when none would fit.
        unsafe { block.words.as_mut_ptr().add(word).cast::<T>().write(item) };
        block.starts |= 1 << word;
        self.len += 1;
        self.end += if word + words > Block::<T>::LAST_START { SPAN - word } else { words };
    }

    #[inline(always)]
    fn pop(&mut self, hand: &mut T) -> bool {
        // The old value is dropped last, so that its destructor cannot leave an item in two places.
        self.take(self.front, |item| replace(hand, item)).is_some()
    }

    fn front(&self) -> Option<&T> {
        self.get(self.front)
    }

    fn remove(
        &mut self,
        ticket: Option<usize>,
        wanted: impl Fn(&T) -> bool,
        renumbered: impl Fn(&T, usize),
    ) -> Option<T> {
        let is_wanted = |position: &usize| self.get(*position).is_some_and(&wanted);
        let position = match ticket {
            Some(ticket) => Some(ticket.wrapping_sub(self.first_ticket)).filter(is_wanted),
            None => (self.front..self.end).find(is_wanted),
        };
        let item = self.take(position?, identity);
        if self.blocks.len() > 2 * self.len.div_ceil(Block::<T>::ITEMS) + 2 {
            self.close_gaps(renumbered);
        }
        item
    }
}

#[cfg(test)]
impl<T: Trim> GrowingQueue<T> {
    /// How many blocks are in use, and how many untrimmed items there is room for.
    pub(super) fn extent(&self) -> (usize, usize) {
        (self.blocks.len(), self.blocks.capacity() * Block::<T>::ITEMS)
    }
}
