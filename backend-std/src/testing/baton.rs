//! Threads that take turns, and the clock that they sleep on.
//!
//! 1. Only the thread that has the baton runs. It passes it on when it sleeps, starts a task or ends.
//! 2. Threads get it in the order that they became ready. The test gets it back when none is.
//! 3. The clock moves only when no thread is ready, and then to the earliest deadline.

use std::{
    cell::Cell,
    collections::{BTreeMap, VecDeque},
    fmt, mem, panic,
    sync::Arc,
    thread,
    time::Duration,
};

use ebbpool_core::{Instant, SpawnError};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::role::PoolId;

/// A thread of a test pool. Workers' threads count from 1, in the order that they were started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seat(usize);

/// Any thread that the pool did not start.
const TEST: Seat = Seat(0);

/// The clock stops here, since the next instant is the pool's "never".
const END_OF_TIME: Instant = Instant::from_nanos(u64::MAX - 1);

thread_local! {
    static SEAT: Cell<Option<(PoolId, Seat)>> = const { Cell::new(None) };
}

/// When to give up on the workers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) patience: Duration,
    pub(super) turns: u64,
}

/// Why the test cannot go on.
#[derive(Clone, Copy)]
pub(super) enum Failure {
    EndlessWait { held: usize },
    Restless { turns: u64 },
    Blocked { seat: Seat, patience: Duration },
    Crashed { seat: Seat },
    NotTheTest,
}

pub(super) struct Baton {
    pub(super) id: PoolId,
    limits: Limits,
    table: Mutex<Table>,
    returned: Condvar,
}

#[derive(Default)]
struct Table {
    nanos: u64,
    holder: Seat,
    threads: BTreeMap<Seat, Thread>,
    started: usize,
    ready: VecDeque<Seat>,
    /// In the order that they went to sleep, each with its deadline.
    asleep: Vec<(Seat, Option<Instant>)>,
    /// Threads that were stopped at the start of a task.
    held: VecDeque<Seat>,
    is_holding: bool,
    test_has_token: bool,
    /// How far the clock may move before the test gets the baton back.
    horizon: u64,
    stops_at_token: bool,
    turns: u64,
    parks: u64,
    /// Once this is set, no thread gets the baton again.
    breakdown: Option<Failure>,
    is_dismissed: bool,
}

#[derive(Default)]
struct Thread {
    turn: Arc<Condvar>,
    has_token: bool,
}

/// What a thread with no end of its own unwinds with.
struct Dismissal;

impl Baton {
    pub(super) fn new(limits: Limits) -> Arc<Self> {
        Arc::new(Self {
            id: PoolId::new(),
            limits,
            table: Mutex::default(),
            returned: Condvar::new(),
        })
    }

    pub(super) fn now(&self) -> Instant {
        Instant::from_nanos(self.table.lock().nanos)
    }

    pub(super) fn parks(&self) -> u64 {
        self.table.lock().parks
    }

    pub(super) fn has_broken_down(&self) -> bool {
        self.table.lock().breakdown.is_some()
    }

    /// The caller's seat. The test asks once for each wait, which gives that wait its own turns.
    pub(super) fn begin_wait(&self) -> Seat {
        let mut table = self.table.lock();
        if table.holder == TEST {
            table.turns = 0;
        }
        self.seat()
    }

    /// Starts a thread, which is ready at once.
    pub(super) fn spawn(
        self: &Arc<Self>,
        name: &str,
        work: impl FnOnce() + Send + 'static,
    ) -> Result<(), SpawnError> {
        let mut table = self.table.lock();
        let (baton, seat) = (Arc::clone(self), Seat(table.started + 1));
        let builder = thread::Builder::new().name(format!("{name}-{}", seat.0));
        // A second thread passes the baton on, once the first one's thread-locals are gone too.
        let escort = move || {
            baton.await_turn(seat, &mut baton.table.lock());
            let id = baton.id;
            let spawned = builder.spawn(move || {
                SEAT.set(Some((id, seat)));
                work();
            });
            let ended_well = spawned
                .is_ok_and(|thread| thread.join().err().is_none_or(|end| end.is::<Dismissal>()));
            let mut table = baton.table.lock();
            if !ended_well {
                table.breakdown.get_or_insert(Failure::Crashed { seat });
            }
            table.threads.remove(&seat);
            baton.pass(&mut table);
        };
        thread::Builder::new().spawn(escort).map_err(|_| SpawnError)?;
        table.started = seat.0;
        table.threads.insert(seat, Thread::default());
        table.ready.push_back(seat);
        Ok(())
    }

    pub(super) fn unpark(&self, seat: Seat) {
        let table = &mut *self.table.lock();
        if let Some(place) = table.asleep.iter().position(|&(sleeper, _)| sleeper == seat) {
            table.asleep.remove(place);
            table.ready.push_back(seat);
        } else if let Some(thread) = table.threads.get_mut(&seat) {
            thread.has_token = true;
        } else {
            table.test_has_token |= seat == TEST;
        }
    }

    /// A worker sleeps. The test runs the workers and the clock, until its own wait is over.
    pub(super) fn park(&self, seat: Seat, deadline: Option<Instant>) -> Result<(), Failure> {
        let mut table = self.table.lock();
        let Some(thread) = table.threads.get_mut(&seat) else {
            self.lend(&mut table, deadline.unwrap_or(END_OF_TIME), true)?;
            if !mem::take(&mut table.test_has_token) {
                let reachable = deadline.filter(|&deadline| deadline <= END_OF_TIME);
                reachable.ok_or(Failure::EndlessWait { held: table.held.len() })?;
                table.nanos = table.horizon;
            }
            return Ok(());
        };
        if mem::take(&mut thread.has_token) {
            table.ready.push_back(seat);
        } else {
            table.asleep.push((seat, deadline));
            table.parks += 1;
        }
        self.pass(&mut table);
        self.await_turn(seat, &mut table);
        if table.is_dismissed {
            panic::resume_unwind(Box::new(Dismissal));
        }
        Ok(())
    }

    /// A worker is about to start a task. The others go first, so tasks start in the order taken.
    pub(super) fn before_task(&self) {
        let (seat, mut table) = (self.seat(), self.table.lock());
        if table.is_holding { &mut table.held } else { &mut table.ready }.push_back(seat);
        self.pass(&mut table);
        self.await_turn(seat, &mut table);
    }

    /// Runs the workers, and the clock for `span`.
    pub(super) fn advance(&self, span: Duration) -> Result<(), Failure> {
        self.begin_wait();
        let mut table = self.table.lock();
        let horizon = Instant::from_nanos(table.nanos).plus(span);
        self.lend(&mut table, horizon, false)?;
        table.nanos = table.horizon;
        Ok(())
    }

    pub(super) fn set_holding(&self, is_holding: bool) {
        self.table.lock().is_holding = is_holding;
        while !is_holding && self.let_one_go() {}
    }

    /// Makes the longest-held thread ready, if there is one.
    pub(super) fn let_one_go(&self) -> bool {
        let mut table = self.table.lock();
        let seat = table.held.pop_front();
        table.ready.extend(seat);
        seat.is_some()
    }

    /// Ends the threads of a terminated pool that would lie dormant for ever.
    pub(super) fn dismiss(&self) -> Result<(), Failure> {
        let seats: Vec<_> = {
            let mut table = self.table.lock();
            table.is_dismissed = true;
            table.threads.keys().copied().collect()
        };
        seats.into_iter().for_each(|seat| self.unpark(seat));
        self.advance(Duration::ZERO)
    }

    fn seat(&self) -> Seat {
        SEAT.get().filter(|&(id, _)| id == self.id).map_or(TEST, |(_, seat)| seat)
    }

    /// The test gives the baton away, and waits until it comes back.
    fn lend(
        &self,
        table: &mut MutexGuard<'_, Table>,
        horizon: Instant,
        stops_at_token: bool,
    ) -> Result<(), Failure> {
        table.breakdown.map_or(Ok(()), Err)?;
        if table.holder != TEST {
            return Err(Failure::NotTheTest);
        }
        table.horizon = horizon.min(END_OF_TIME).as_nanos().max(table.nanos);
        table.stops_at_token = stops_at_token;
        self.pass(table);
        let Limits { patience, turns } = self.limits;
        while table.holder != TEST && table.breakdown.is_none() {
            let before = table.turns;
            if self.returned.wait_for(table, patience).timed_out() && table.turns == before {
                table.breakdown = Some(Failure::Blocked { seat: table.holder, patience });
            }
        }
        table.breakdown.map_or(Ok(()), Err)?;
        if table.turns > turns { Err(Failure::Restless { turns }) } else { Ok(()) }
    }

    fn pass(&self, table: &mut Table) {
        table.turns += 1;
        let may_go_on = table.turns <= self.limits.turns && table.breakdown.is_none();
        table.holder = may_go_on.then(|| table.next_ready()).flatten().unwrap_or(TEST);
        table.threads.get(&table.holder).map_or(&self.returned, |next| &next.turn).notify_one();
    }

    fn await_turn(&self, seat: Seat, table: &mut MutexGuard<'_, Table>) {
        let turn = Arc::clone(&table.threads[&seat].turn);
        turn.wait_while(table, |table| table.holder != seat);
    }
}

impl Table {
    fn next_ready(&mut self) -> Option<Seat> {
        if self.ready.is_empty() {
            let is_called = self.stops_at_token && self.test_has_token;
            let horizon = if is_called { self.nanos } else { self.horizon };
            let first = self.asleep.iter().filter_map(|&(_, deadline)| deadline).min();
            self.nanos = self.nanos.max(first.map(Instant::as_nanos).filter(|&at| at <= horizon)?);
            let now = Instant::from_nanos(self.nanos);
            let due = self.asleep.extract_if(.., |(_, at)| at.is_some_and(|at| at <= now));
            self.ready.extend(due.map(|(seat, _)| seat));
        }
        self.ready.pop_front()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::EndlessWait { held: 0 } => f.write_str(
                "the test's wait can never end, since no worker can run and none has a deadline: \
                 give the wait a limit, or cancel what it waits for",
            ),
            Self::EndlessWait { held } => write!(
                f,
                "the test's wait can never end, with {held} of the workers held: call step or \
                 release first"
            ),
            Self::Restless { turns } => write!(
                f,
                "the workers have not come to rest in {turns} turns: end the task that repeats, or \
                 raise turn_limit"
            ),
            Self::Blocked { seat: Seat(number), patience } => write!(
                f,
                "thread {number} has been busy or blocked outside the pool for {patience:?}, and \
                 nothing else runs meanwhile: wait with Context::sleep, join or hold, or raise \
                 patience"
            ),
            Self::Crashed { seat: Seat(number) } => {
                write!(f, "thread {number} could not start, or panicked outside any task or hook")
            }
            Self::NotTheTest => f.write_str(
                "only the test's thread may run the workers: in a task, pass time with \
                 Context::sleep or PoolHandle::delay",
            ),
        }
    }
}
