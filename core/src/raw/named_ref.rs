//! A reference to a static pool and a task's name, in two words. Closures capture handles, and firmware
//! counts their bytes.
//!
//! 1. The low bits of `target`, which the pool's alignment leaves free, are the name's length.
//! 2. `name` is null, or the start of a `&'static str` that has a character boundary at that length.
#![allow(unsafe_code, reason = "packs two references")]

use core::{marker::PhantomData, ptr, slice};

/// A longer name is cut.
const LONGEST_NAME: usize = 63;

pub(crate) struct NamedRef<T: 'static> {
    target: *const T,
    name: *const u8,
    reference: PhantomData<&'static T>,
}

// SAFETY: it stands for a `&'static T` and a `&'static str`.
unsafe impl<T: Sync> Send for NamedRef<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for NamedRef<T> {}

impl<T> NamedRef<T> {
    #[inline]
    pub(crate) const fn new(target: &'static T) -> Self {
        const { assert!(align_of::<T>() > LONGEST_NAME) };
        Self { target, name: ptr::null(), reference: PhantomData }
    }

    #[inline]
    pub(crate) fn named(self, name: &'static str) -> Self {
        let mut length = name.len().min(LONGEST_NAME);
        while !name.is_char_boundary(length) {
            length -= 1;
        }
        let target = ptr::from_ref(self.get()).map_addr(|address| address | length);
        Self { target, name: name.as_ptr(), ..self }
    }

    #[inline]
    pub(crate) fn get(self) -> &'static T {
        // SAFETY: without its low bits it is the reference that `new` was given (rule 1).
        unsafe { &*self.target.map_addr(|address| address & !LONGEST_NAME) }
    }

    #[inline]
    pub(crate) fn name(self) -> Option<&'static str> {
        let length = self.target.addr() & LONGEST_NAME;
        // SAFETY: those bytes are the start of a static string, and end with a character (rule 2).
        (!self.name.is_null())
            .then(|| unsafe { str::from_utf8_unchecked(slice::from_raw_parts(self.name, length)) })
    }
}

impl<T> Clone for NamedRef<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for NamedRef<T> {}

#[cfg(test)]
mod tests {
    use super::NamedRef;

    #[repr(align(64))]
    struct Target(u8);

    #[test]
    fn a_long_name_is_cut_between_characters() {
        const ASCII: &str =
            "0123456789012345678901234567890123456789012345678901234567890123456789";
        const CRABS: &str = "🦀🦀🦀🦀🦀🦀🦀🦀🦀🦀🦀🦀🦀🦀🦀🦀🦀";
        let mut reference = NamedRef::new(&Target(7));
        assert_eq!(reference.name(), None);
        for (name, kept) in [(ASCII, 63), (CRABS, 60), ("short", 5), ("", 0)] {
            reference = reference.named(name);
            assert_eq!((reference.get().0, reference.name()), (7, Some(&name[..kept])));
        }
    }
}
