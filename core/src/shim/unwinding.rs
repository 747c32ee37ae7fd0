//! Catching panics.

use alloc::boxed::Box;
use std::panic::{AssertUnwindSafe, catch_unwind};

use sync_wrapper::SyncWrapper;

pub(crate) use std::panic::resume_unwind as resume;

pub(crate) const CAN_UNWIND: bool = true;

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

pub(crate) fn panic_with(message: &'static str) -> ! {
    std::panic::panic_any(message)
}
