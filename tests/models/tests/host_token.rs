//! The host's own token, as shipped, under the real pool.
//!
//! This crate calls itself `std`, so that `park.rs` gets loom's parts with no change to it.
#![cfg(loom)]
#![no_std]

extern crate self as std;
extern crate std as host;

use ebbpool_core::{Alarm, Config, Held, Instant, ParkReason, Parker};
use ebbpool_models::{TestPool, model};
use host::vec::Vec;

#[path = "../../../backend-std/src/park.rs"]
mod park;

mod sync {
    pub use loom::sync::atomic;
}

mod thread {
    use core::time::Duration;

    use ebbpool_models::Token;

    #[derive(Clone, Debug)]
    pub struct Thread(pub host::sync::Arc<Token>);

    pub fn current() -> Thread {
        Thread(Token::own())
    }

    pub fn park() {
        current().0.take();
    }

    pub fn park_timeout(_: Duration) {
        unreachable!("these models have no deadline")
    }
}

mod time {
    pub use core::time::Duration;
}

/// Uses the token as the host's port does. Polling changes nothing, so one look stands for all.
struct HostParker;

impl Parker for HostParker {
    type Sleeper = park::Token;
    type Wakeups = Vec<thread::Thread>;

    fn sleeper(&self) -> park::Token {
        park::Token::new()
    }

    fn thread_id(&self) -> usize {
        host::sync::Arc::as_ptr(&thread::current().0).addr()
    }

    fn park(&self, me: &park::Token, until: Option<&Alarm>, _: ParkReason) {
        me.is_there();
        me.take(until.map(|alarm| alarm.at.since(self.now())));
    }

    fn poll(&self, is_ready: impl Fn() -> bool) {
        is_ready();
    }

    fn unpark(&self, token: &park::Token, wakeups: &mut Self::Wakeups, _: Held<'_>) {
        wakeups.extend(token.leave());
    }

    fn flush(&self, wakeups: Self::Wakeups) {
        wakeups.iter().for_each(|thread| thread.0.leave());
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
