//! With nothing to catch, the compiler removes every path that handles a panic.

pub(crate) const CAN_UNWIND: bool = false;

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

pub(crate) fn panic_with(message: &'static str) -> ! {
    panic!("{message}")
}
