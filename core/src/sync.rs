//! Everything that differs between builds: atomics, unwinding and allocation.

#[cfg(not(loom))]
pub(crate) use core::{
    cell::Cell,
    sync::atomic::{AtomicBool, AtomicU8, AtomicU32},
};
#[cfg(loom)]
pub(crate) use loom::{
    cell::Cell,
    sync::atomic::{AtomicBool, AtomicU8, AtomicU32},
};

pub(crate) use core::sync::atomic::Ordering;

/// Declares a constructor that is `const` except under loom, whose atomics are not.
macro_rules! const_unless_loom {
    ($(#[$attribute:meta])* $visibility:vis fn $($rest:tt)*) => {
        #[cfg(not(loom))]
        $(#[$attribute])* $visibility const fn $($rest)*
        #[cfg(loom)]
        $(#[$attribute])* $visibility fn $($rest)*
    };
}
pub(crate) use const_unless_loom;

/// Whether [`toggle`] is atomic by itself. Where it is not, its callers hold the pool's lock. Loom
/// checks that way too, if `LOOM_WITHOUT_CAS` is set when it is built.
pub(crate) const TOGGLE_IS_ATOMIC: bool =
    cfg!(target_has_atomic = "8") && !(cfg!(loom) && option_env!("LOOM_WITHOUT_CAS").is_some());

/// Flips `bit` and returns the new value.
#[inline]
pub(crate) fn toggle(bits: &AtomicU8, bit: u8) -> u8 {
    #[cfg(target_has_atomic = "8")]
    if TOGGLE_IS_ATOMIC {
        return bits.fetch_xor(bit, Ordering::AcqRel) ^ bit;
    }
    let after = bits.load(Ordering::Relaxed) ^ bit;
    bits.store(after, Ordering::Release);
    after
}

/// Keeps `T` off its neighbours' cache lines, on chips that have them.
#[cfg_attr(any(target_arch = "x86_64", target_arch = "aarch64"), repr(align(128)))]
pub(crate) struct OwnCacheLines<T>(pub(crate) T);

/// Storing the same value again would still take its cache line, if it has one, from other cores.
#[inline(always)]
pub(crate) fn set_if_changed<T: PartialEq>(field: &mut T, value: T) {
    if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) || *field != value {
        *field = value;
    }
}

pub(crate) use unwinding::{Panic, catch, message, resume};

#[cfg(feature = "std")]
mod unwinding {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    pub(crate) use std::panic::resume_unwind as resume;

    pub(crate) type Panic = alloc::boxed::Box<dyn core::any::Any + Send>;

    #[inline]
    pub(crate) fn catch<R>(code: impl FnOnce() -> R) -> Result<R, Panic> {
        catch_unwind(AssertUnwindSafe(code))
    }

    pub(crate) fn message(panic: &Panic) -> Option<&str> {
        let formatted = || Some(panic.downcast_ref::<alloc::string::String>()?.as_str());
        panic.downcast_ref::<&str>().copied().or_else(formatted)
    }
}

/// With nothing to catch, the compiler removes every path that handles a panic.
#[cfg(not(feature = "std"))]
#[cfg_attr(false, mutants::skip)]
mod unwinding {
    pub(crate) struct Panic(core::convert::Infallible);

    #[inline]
    pub(crate) fn catch<R>(code: impl FnOnce() -> R) -> Result<R, Panic> {
        Ok(code())
    }

    pub(crate) fn message(panic: &Panic) -> Option<&str> {
        match panic.0 {}
    }

    pub(crate) fn resume(panic: Panic) -> ! {
        match panic.0 {}
    }
}

/// For a state that the pool's own rules exclude. One panic serves them all, to keep firmware small.
#[cold]
#[inline(never)]
pub(crate) fn broken() -> ! {
    panic!("a bug in ebbpool")
}

/// Drops a panic's payload, whose destructor may panic in turn.
pub(crate) fn dispose(mut panic: Panic) {
    for _ in 0..4 {
        match catch(|| drop(panic)) {
            Ok(()) => return,
            Err(next) => panic = next,
        }
    }
    // Payloads that breed without end: leaking one is the only way out.
    let _ = core::mem::ManuallyDrop::new(panic);
}

pub(crate) use heap::{Boxed, SharedStr};

#[cfg(feature = "alloc")]
mod heap {
    pub(crate) type SharedStr = alloc::sync::Arc<str>;

    pub(crate) struct Boxed<T>(alloc::boxed::Box<T>);

    impl<T> Boxed<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(value.into())
        }

        pub(crate) fn into_inner(self) -> T {
            *self.0
        }
    }
}

#[cfg(not(feature = "alloc"))]
#[cfg_attr(false, mutants::skip)]
mod heap {
    pub(crate) type SharedStr = &'static str;

    pub(crate) struct Boxed<T>(core::convert::Infallible, core::marker::PhantomData<T>);

    impl<T> Boxed<T> {
        pub(crate) fn new(_: T) -> Self {
            unreachable!("fixed storage refuses a large closure at compile time")
        }

        pub(crate) fn into_inner(self) -> T {
            match self.0 {}
        }
    }
}
