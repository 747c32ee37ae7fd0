//! Everything that differs between builds: with `std` or without, with a heap or without, and under loom.

pub(crate) mod heap;
#[cfg_attr(not(feature = "std"), path = "no_lineage.rs")]
pub(crate) mod lineage;
#[cfg_attr(not(feature = "tracing"), path = "no_span.rs")]
pub(crate) mod span;
#[cfg_attr(not(feature = "std"), path = "no_unwinding.rs")]
mod unwinding;

pub(crate) use core::sync::atomic::Ordering;
#[cfg(not(loom))]
pub(crate) use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

#[cfg(loom)]
pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

pub(crate) use self::unwinding::{
    CAN_UNWIND, Panic, SharedPanic, catch, message, panic_with, resume,
};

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

/// Whether [`update`] is atomic by itself. Where it is not, its callers hold a pool's lock. Loom checks
/// that way too, if `LOOM_WITHOUT_CAS` is set when it is built.
pub(crate) const HAS_CAS: bool =
    cfg!(target_has_atomic = "ptr") && !(cfg!(loom) && option_env!("LOOM_WITHOUT_CAS").is_some());

/// Applies `change`, and returns the value before.
#[inline]
pub(crate) fn update(word: &AtomicUsize, change: impl Fn(usize) -> usize) -> usize {
    #[cfg(target_has_atomic = "ptr")]
    if HAS_CAS {
        let changed =
            word.fetch_update(Ordering::AcqRel, Ordering::Acquire, |old| Some(change(old)));
        return changed.unwrap_or_else(|old| old);
    }
    let before = word.load(Ordering::Acquire);
    word.store(change(before), Ordering::Release);
    before
}

/// Adds with wrapping, and returns the value before.
#[inline]
pub(crate) fn add(word: &AtomicUsize, amount: usize) -> usize {
    #[cfg(target_has_atomic = "ptr")]
    if HAS_CAS {
        return word.fetch_add(amount, Ordering::AcqRel);
    }
    update(word, |value| value.wrapping_add(amount))
}

/// Keeps `T` off its neighbours' cache lines, on chips that have them.
#[cfg_attr(any(target_arch = "x86_64", target_arch = "aarch64"), repr(align(128)))]
pub(crate) struct CachePadded<T>(pub(crate) T);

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
