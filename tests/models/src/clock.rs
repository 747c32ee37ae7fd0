//! Deadlines. Loom's waits never time out, so time passes when a thread of the model says so.

use std::{sync::Arc, time::Duration};

use ebbpool_core::{Alarm, Held, Instant, ParkReason, Parker};
use loom::sync::Mutex;

use crate::Token;

/// The unit of time in a model.
pub const TICK: Duration = Duration::from_nanos(1);

/// A [`Parker`] with a manual clock. If it has a `LOW_WATERMARK` wait, that lasts one tick.
#[derive(Default)]
pub struct Clock<const LOW_WATERMARK: bool = false>(Mutex<Time>);

#[derive(Default)]
struct Time {
    ticks: u64,
    is_hurrying: bool,
    sleepers: Vec<(Instant, Arc<Token>)>,
}

impl<const LOW_WATERMARK: bool> Clock<LOW_WATERMARK> {
    /// Moves on by a tick, and wakes those whose deadline that is.
    pub fn tick(&self) {
        self.advance(TICK);
    }

    /// As [`tick`](Self::tick), by any `span`.
    pub fn advance(&self, span: Duration) {
        let mut time = self.0.lock().unwrap();
        let next = time.ticks + span.as_nanos() as u64;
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

impl<const LOW_WATERMARK: bool> Parker for Clock<LOW_WATERMARK> {
    type Sleeper = Arc<Token>;
    type Wakeups = Vec<Arc<Token>>;

    const LOW_WATERMARK_WAIT: Duration = if LOW_WATERMARK { TICK } else { Duration::ZERO };

    fn sleeper(&self) -> Arc<Token> {
        Arc::default()
    }

    fn thread_id(&self) -> usize {
        Arc::as_ptr(&Token::own()).addr()
    }

    fn park(&self, me: &Arc<Token>, until: Option<&Alarm>, _: ParkReason) {
        let Some(deadline) = until.map(|alarm| alarm.at) else { return me.take() };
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

    fn unpark(&self, sleeper: &Arc<Token>, wakeups: &mut Self::Wakeups, _: Held<'_>) {
        wakeups.push(Arc::clone(sleeper));
    }

    fn flush(&self, wakeups: Self::Wakeups) {
        wakeups.iter().for_each(|token| token.leave());
    }

    fn now(&self) -> Instant {
        Instant::from_nanos(self.0.lock().unwrap().ticks)
    }
}
