//! The host's own token and spin, as shipped, under the real pool.
//!
//! This crate calls itself `std`, so that `park.rs` gets loom's parts with no change to it.
#![cfg(loom)]
#![no_std]

extern crate self as std;
extern crate std as host;

use ebbpool_core::{Config, Instant, Parker};
use ebbpool_models::{TestPool, model};
use host::{marker, sync::Arc, vec::Vec};

macro_rules! thread_local {
    ($($declaration:tt)*) => { loom::thread_local! { $($declaration)* } };
}

#[path = "../../../backend-std/src/park.rs"]
mod park;

mod hint {
    pub fn spin_loop() {}
}

mod sync {
    pub use host::sync::Arc;

    pub mod atomic {
        use core::ops::Deref;
        // Only a token's owner uses these.
        pub use host::sync::atomic::{AtomicU32, Ordering};

        /// Most loads see its first value, or each poll of a spin would be a branch to explore.
        #[derive(Debug)]
        pub struct AtomicU8 {
            real: loom::sync::atomic::AtomicU8,
            first: u8,
            loads: AtomicU32,
        }

        impl AtomicU8 {
            pub fn new(first: u8) -> Self {
                Self { real: first.into(), first, loads: 0.into() }
            }

            pub fn load(&self, order: Ordering) -> u8 {
                let is_real = self.loads.fetch_add(1, Ordering::Relaxed).is_multiple_of(64);
                if is_real { self.real.load(order) } else { self.first }
            }
        }

        impl Deref for AtomicU8 {
            type Target = loom::sync::atomic::AtomicU8;

            fn deref(&self) -> &Self::Target {
                &self.real
            }
        }
    }
}

mod thread {
    use core::time::Duration;

    use ebbpool_core::Parker;
    use ebbpool_models::{Clock, Token};

    pub type Thread = host::sync::Arc<Token>;

    pub fn current() -> Thread {
        <Clock>::default().current()
    }

    pub fn park() {
        current().take();
    }

    pub fn park_timeout(_: Duration) {
        unreachable!("these models have no deadline")
    }
}

mod time {
    pub use core::time::Duration;

    /// Every spin has lasted too long by the time it looks.
    pub struct Instant;

    impl Instant {
        pub fn now() -> Self {
            Self
        }

        pub fn elapsed(&self) -> Duration {
            Duration::MAX
        }
    }
}

/// Uses the token as the host's port does, with every idle worker spinning.
struct HostParker;

impl Parker for HostParker {
    type Thread = Arc<park::Token>;
    type Wakeups = Vec<thread::Thread>;

    fn current(&self) -> Self::Thread {
        park::Token::with_current(Arc::clone)
    }

    fn park(&self, me: &Self::Thread, deadline: Option<Instant>) {
        me.take(deadline.map(|deadline| deadline.since(self.now())));
    }

    fn park_idle(&self, me: &Self::Thread, deadline: Option<Instant>) {
        me.spin_for_task();
        self.park(me, deadline);
    }

    fn spin_until(&self, is_ready: impl Fn() -> bool) {
        let polls = core::cell::Cell::new(0);
        self.current().spin_for_result(|| polls.replace(polls.get() + 1) % 64 == 0 && is_ready());
    }

    #[allow(unsafe_code, reason = "only the signature; this port needs nothing of its caller")]
    unsafe fn unpark(&self, token: &Self::Thread, wakeups: &mut Self::Wakeups) {
        wakeups.extend(token.leave());
    }

    fn flush(&self, wakeups: Self::Wakeups) {
        wakeups.iter().for_each(|thread| thread.leave());
    }

    fn now(&self) -> Instant {
        Instant::from_nanos(0)
    }
}

#[test]
fn a_task_submitted_as_a_spinner_gives_up_runs() {
    model(|| {
        let pool = TestPool::with_parker(HostParker, Config::new());
        for round in 0..2 {
            assert_eq!(pool.submit(move || round).unwrap().join().unwrap(), round);
        }
        pool.end();
    });
}
