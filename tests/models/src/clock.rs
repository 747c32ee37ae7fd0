//! Deadlines. Loom's waits never time out, so time passes when a thread of the model says so.

use std::{sync::Arc, time::Duration};

use ebbpool_core::{Instant, Parker};
use loom::sync::Mutex;

use crate::Token;

/// The unit of time in a model.
pub const TICK: Duration = Duration::from_nanos(1);

/// A [`Parker`] with a manual clock. If it `DOZES`, that is for one tick.
#[derive(Default)]
pub struct Clock<const DOZES: bool = false>(Mutex<Time>);

#[derive(Default)]
struct Time {
    ticks: u64,
    is_hurrying: bool,
    sleepers: Vec<(Instant, Arc<Token>)>,
}

impl<const DOZES: bool> Clock<DOZES> {
    /// Moves on by a tick, and wakes those whose deadline that is.
    pub fn tick(&self) {
        let mut time = self.0.lock().unwrap();
        let next = time.ticks + 1;
        time.move_to(next);
    }

    /// From now on, the clock jumps to any deadline that a thread sleeps for.
    pub fn hurry(&self) {
        let mut time = self.0.lock().unwrap();
        time.is_hurrying = true;
        let last = time.sleepers.iter().map(|(end, _)| end.as_nanos()).max();
        time.move_to(last.unwrap_or(0));
    }
}

impl Time {
    fn move_to(&mut self, ticks: u64) {
        self.ticks = self.ticks.max(ticks);
        for (_, sleeper) in self.sleepers.extract_if(.., |(end, _)| end.as_nanos() <= ticks) {
            sleeper.leave();
        }
    }
}

impl<const DOZES: bool> Parker for Clock<DOZES> {
    type Thread = Arc<Token>;
    type Wakeups = Vec<Arc<Token>>;

    const DOZE: Duration = if DOZES { TICK } else { Duration::ZERO };

    fn current(&self) -> Arc<Token> {
        loom::thread_local!(static TOKEN: Arc<Token> = Arc::default());
        TOKEN.with(Arc::clone)
    }

    fn park(&self, me: &Arc<Token>, deadline: Option<Instant>) {
        let Some(deadline) = deadline else { return me.take() };
        let mut time = self.0.lock().unwrap();
        if time.is_hurrying {
            time.move_to(deadline.as_nanos());
        } else if time.ticks < deadline.as_nanos() {
            time.sleepers.push((deadline, Arc::clone(me)));
            drop(time);
            me.take();
            self.0.lock().unwrap().sleepers.retain(|(_, sleeper)| !Arc::ptr_eq(sleeper, me));
        }
    }

    #[allow(unsafe_code, reason = "only the signature; this port needs nothing of its caller")]
    unsafe fn unpark(&self, thread: &Arc<Token>, wakeups: &mut Self::Wakeups) {
        wakeups.push(Arc::clone(thread));
    }

    fn flush(&self, wakeups: Self::Wakeups) {
        wakeups.iter().for_each(|token| token.leave());
    }

    fn now(&self) -> Instant {
        Instant::from_nanos(self.0.lock().unwrap().ticks)
    }
}
