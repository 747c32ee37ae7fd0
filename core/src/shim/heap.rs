//! The little that the pool's own code does with a heap, where there is one.
#![allow(unsafe_code, reason = "frees what a task's cell was given")]

use core::{alloc::Layout, ops::Deref, ptr::NonNull};

/// A value that is in a `static`, or shared on the heap.
pub(crate) enum Ref<T: ?Sized + 'static> {
    Static(&'static T),
    #[cfg(feature = "alloc")]
    Heap(alloc::sync::Arc<dyn AsRef<T> + Send + Sync>),
}

#[cfg(feature = "alloc")]
pub(crate) use alloc::sync::Weak as WeakRef;

#[cfg(not(feature = "alloc"))]
pub(crate) struct WeakRef<T: ?Sized + 'static>(
    core::convert::Infallible,
    core::marker::PhantomData<&'static T>,
);

#[cfg(not(feature = "alloc"))]
impl<T: ?Sized> WeakRef<T> {
    pub(crate) fn clone(&self) -> Self {
        match self.0 {}
    }

    pub(crate) fn upgrade(&self) -> Option<&T> {
        match self.0 {}
    }
}

impl<T: ?Sized> Clone for Ref<T> {
    #[inline]
    fn clone(&self) -> Self {
        match self {
            Self::Static(value) => Self::Static(value),
            #[cfg(feature = "alloc")]
            Self::Heap(value) => Self::Heap(value.clone()),
        }
    }
}

impl<T: ?Sized> Deref for Ref<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match self {
            Self::Static(value) => value,
            #[cfg(feature = "alloc")]
            Self::Heap(value) => (**value).as_ref(),
        }
    }
}

/// A table of numbers that are as good as hashes already, or are counted from one.
#[cfg(feature = "std")]
pub(crate) type Table<T> =
    std::collections::HashMap<u64, T, core::hash::BuildHasherDefault<Spread>>;
#[cfg(feature = "std")]
pub(crate) const fn table<T>() -> Table<T> {
    Table::with_hasher(core::hash::BuildHasherDefault::new())
}

#[cfg(all(feature = "alloc", not(feature = "std")))]
pub(crate) type Table<T> = alloc::collections::BTreeMap<u64, T>;
#[cfg(all(feature = "alloc", not(feature = "std")))]
pub(crate) const fn table<T>() -> Table<T> {
    Table::new()
}

#[cfg(feature = "std")]
#[derive(Default)]
pub(crate) struct Spread(u64);

#[cfg(feature = "std")]
impl core::hash::Hasher for Spread {
    fn write(&mut self, _: &[u8]) {
        unreachable!("the table's keys are `u64`");
    }

    #[inline]
    fn write_u64(&mut self, number: u64) {
        self.0 = number.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

/// Values that may hold handles to the pool, and so must go when it terminates.
pub(crate) struct Kept(
    #[cfg(feature = "alloc")] pub(crate) alloc::vec::Vec<alloc::boxed::Box<dyn Send>>,
);

impl Kept {
    pub(crate) const NONE: Self = Self(
        #[cfg(feature = "alloc")]
        alloc::vec::Vec::new(),
    );

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        #[cfg(feature = "alloc")]
        return self.0.is_empty();
        #[cfg(not(feature = "alloc"))]
        true
    }

    pub(crate) fn drop_one(&mut self) {
        #[cfg(feature = "alloc")]
        self.0.pop();
    }
}

/// # Safety
///
/// As for `alloc::dealloc`.
#[inline]
#[cfg_attr(not(feature = "alloc"), expect(unused_variables))]
pub(crate) unsafe fn free(memory: NonNull<u8>, layout: Layout) {
    #[cfg(feature = "alloc")]
    // SAFETY: the caller's promise.
    unsafe {
        alloc::alloc::dealloc(memory.as_ptr(), layout);
    }
}

/// The largest closure that growing storage keeps in its job. Each use of a larger one would copy it
/// onto a stack.
pub(crate) const LARGEST_UNBOXED: usize = 512;

/// Calls a method that takes a closure, having boxed a large one if the storage grows. It is a macro
/// because an unoptimised build copies the closure in each function that it passes through.
///
/// `$unbox` turns the boxed call's result into the caller's.
macro_rules! boxed_if_large {
    ($grows:expr, $unbox:expr, $this:ident.$method:ident::<$call:ty, $closure:ty>($task:expr $(, $argument:expr)*)) => {{
        #[cfg(feature = "alloc")]
        if const { $grows && size_of::<$closure>() > $crate::shim::heap::LARGEST_UNBOXED } {
            let boxed = alloc::boxed::Box::new($task);
            return $unbox($this.$method::<$crate::types::call::Boxed<$call>, _>(boxed $(, $argument)*));
        }
        $this.$method::<$call, $closure>($task $(, $argument)*)
    }};
}
pub(crate) use boxed_if_large;
