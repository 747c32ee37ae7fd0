//! Everything that differs between builds: atomics, unwinding and allocation.

#[cfg(not(loom))]
pub(crate) use core::{
    cell::Cell,
    sync::atomic::{AtomicBool, AtomicU32, AtomicUsize},
};
#[cfg(loom)]
pub(crate) use loom::{
    cell::Cell,
    sync::atomic::{AtomicBool, AtomicU32, AtomicUsize},
};
#[cfg(all(feature = "std", not(loom)))]
pub(crate) use std::thread_local;

/// Loom's own takes no `const` block.
#[cfg(loom)]
macro_rules! loom_thread_local {
    (static $name:ident: $type:ty = const $value:block) => {
        loom::thread_local!(static $name: $type = $value);
    };
}
#[cfg(loom)]
pub(crate) use loom_thread_local as thread_local;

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

/// Whether [`update`] and [`add`] are atomic by themselves. Where they are not, their callers hold the
/// pool's lock. Loom checks that way too, if `LOOM_WITHOUT_CAS` is set when it is built.
pub(crate) const HAS_CAS: bool =
    cfg!(target_has_atomic = "32") && !(cfg!(loom) && option_env!("LOOM_WITHOUT_CAS").is_some());

/// Applies `change`, and returns the value before.
#[inline]
pub(crate) fn update(word: &AtomicU32, change: impl Fn(u32) -> u32) -> u32 {
    #[cfg(target_has_atomic = "32")]
    if HAS_CAS {
        let mut seen = word.load(Ordering::Relaxed);
        loop {
            match word.compare_exchange_weak(
                seen,
                change(seen),
                Ordering::AcqRel,
                Ordering::Relaxed,
            ) {
                Ok(before) => return before,
                Err(now) => seen = now,
            }
        }
    }
    let before = word.load(Ordering::Relaxed);
    word.store(change(before), Ordering::Release);
    before
}

/// Adds with wrapping, and returns the value before.
#[inline]
pub(crate) fn add(word: &AtomicU32, amount: u32) -> u32 {
    #[cfg(target_has_atomic = "32")]
    if HAS_CAS {
        return word.fetch_add(amount, Ordering::Release);
    }
    update(word, |value| value.wrapping_add(amount))
}

/// Keeps `T` off its neighbours' cache lines, on chips that have them.
#[cfg_attr(any(target_arch = "x86_64", target_arch = "aarch64"), repr(align(128)))]
pub(crate) struct CachePadded<T>(pub(crate) T);

/// Storing the same value again would still take its cache line, if it has one, from other cores.
#[inline]
pub(crate) fn set_if_changed<T: PartialEq>(field: &mut T, value: T) {
    if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) || *field != value {
        *field = value;
    }
}

pub(crate) use unwinding::{Panic, SharedPanic, catch, message, resume};

#[cfg(feature = "std")]
mod unwinding {
    use alloc::boxed::Box;
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use sync_wrapper::SyncWrapper;

    pub(crate) use std::panic::resume_unwind as resume;

    pub(crate) type Panic = Box<dyn core::any::Any + Send>;

    #[inline]
    pub(crate) fn catch<R>(code: impl FnOnce() -> R) -> Result<R, Panic> {
        catch_unwind(AssertUnwindSafe(code))
    }

    pub(crate) fn message(panic: &Panic) -> Option<&str> {
        let formatted = || Some(panic.downcast_ref::<alloc::string::String>()?.as_str());
        panic.downcast_ref::<&str>().copied().or_else(formatted)
    }

    /// A payload is not `Sync`, so an error keeps a copy of its message beside it.
    pub(crate) struct SharedPanic(Box<(Option<Box<str>>, SyncWrapper<Panic>)>);

    impl SharedPanic {
        pub(crate) fn new(panic: Panic) -> Self {
            Self(Box::new((message(&panic).map(Into::into), SyncWrapper::new(panic))))
        }

        pub(crate) fn message(&self) -> Option<&str> {
            self.0.0.as_deref()
        }

        pub(crate) fn into_inner(self) -> Panic {
            self.0.1.into_inner()
        }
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

    pub(crate) struct SharedPanic(Panic);

    impl SharedPanic {
        pub(crate) fn new(panic: Panic) -> Self {
            Self(panic)
        }

        pub(crate) fn message(&self) -> Option<&str> {
            message(&self.0)
        }

        pub(crate) fn into_inner(self) -> Panic {
            self.0
        }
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
