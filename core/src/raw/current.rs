//! The context of the task that this thread is running.
//!
//! 1. The pointer is set only while the frame that owns the context is on this thread's stack.

pub(crate) use build::{enter, with};

#[cfg(feature = "std")]
mod build {
    use core::{cell::Cell, ptr};

    use crate::{context::Context, sync::thread_local};

    thread_local!(static CURRENT: Cell<*const Context<'static>> = const { Cell::new(ptr::null()) });

    /// Makes `context` the current one while `task` runs.
    #[inline]
    pub(crate) fn enter<R>(context: &Context<'_>, task: impl FnOnce() -> R) -> R {
        struct Restore(*const Context<'static>);
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                CURRENT.with(|current| current.set(self.0));
            }
        }
        let _outer =
            Restore(CURRENT.with(|current| current.replace(ptr::from_ref(context).cast())));
        task()
    }

    #[inline]
    pub(crate) fn with<R>(read: impl FnOnce(Option<&Context<'_>>) -> R) -> R {
        // SAFETY: that frame is below this one (rule 1), and `read` cannot keep the reference.
        read(unsafe { CURRENT.with(Cell::get).as_ref() })
    }
}

#[cfg(not(feature = "std"))]
#[cfg_attr(false, mutants::skip)]
mod build {
    use crate::context::Context;

    #[inline]
    pub(crate) fn enter<R>(_: &Context<'_>, task: impl FnOnce() -> R) -> R {
        task()
    }

    #[inline]
    pub(crate) fn with<R>(read: impl FnOnce(Option<&Context<'_>>) -> R) -> R {
        read(None)
    }
}
