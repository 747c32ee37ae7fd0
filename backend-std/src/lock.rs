//! The pool's lock on a host.
#![allow(unsafe_code, reason = "vouches that a mutex excludes")]

/// The lock of a pool on OS threads.
#[derive(Debug, Default)]
pub struct HostLock(parking_lot::Mutex<()>);

// SAFETY: the mutex is held for the whole section.
unsafe impl ebbpool_core::Lock for HostLock {
    #[inline(always)]
    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        let _held = self.0.lock();
        section()
    }
}
