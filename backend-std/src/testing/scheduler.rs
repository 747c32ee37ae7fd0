//! A manual clock, and the threads of every pool on it, which take turns.
//!
//! 1. One thread runs at a time. Its turn ends when it sleeps, starts a task, waits for a mutex or
//!    ends.
//! 2. Threads run in the order that they became ready. The test resumes when none is.
//! 3. The clock moves only when no thread is ready, and then to the earliest deadline.
//! 4. With a seed, any ready thread may be next, and a turn may also end when the thread has released
//!    a pool's lock. That goes for the test's turn too.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    iter, mem, panic,
    sync::{
        Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use ebbpool_core::{Instant, SpawnError};

use super::{failure::Failure, shuffle::Shuffle};

/// A thread on one clock. Workers count from 1, in the order that they were started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ThreadId(usize);

/// Any thread that the scheduler did not start.
pub(super) const TEST: ThreadId = ThreadId(0);

pub(super) const DEFAULT_PATIENCE: Duration = Duration::from_secs(10);
const DEFAULT_TURN_LIMIT: u64 = 1_000_000;

/// The clock stops here, since the next instant is the pool's "never".
const END_OF_TIME: Instant = Instant::from_nanos(u64::MAX - 1);

/// Every scheduler, by its id.
static SCHEDULERS: Mutex<BTreeMap<usize, Weak<Scheduler>>> = Mutex::new(BTreeMap::new());

/// Every worker until it is joined, with its scheduler's id and its own.
static WORKERS: LazyLock<Mutex<HashMap<thread::ThreadId, (usize, ThreadId)>>> =
    LazyLock::new(Mutex::default);

thread_local! {
    // Only a cache, since some targets reset it while other thread-locals' destructors still run.
    static WORKER: Option<(usize, ThreadId)> = lock(&WORKERS).get(&thread::current().id()).copied();
}

fn this_worker() -> Option<(usize, ThreadId)> {
    WORKER.with(|worker| *worker)
}

/// A failed test must not make the next call fail too, so poison is ignored.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The threads of one pool.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct GroupId(usize);

pub(super) struct Scheduler {
    id: usize,
    table: Mutex<Table>,
    test_resumes: Condvar,
}

struct Table {
    nanos: u64,
    running: ThreadId,
    /// The thread that made the clock, or ran the workers last.
    test_thread: thread::ThreadId,
    groups: Vec<Group>,
    threads: BTreeMap<ThreadId, Thread>,
    ready: VecDeque<ThreadId>,
    shuffle: Option<Shuffle>,
    /// In the order that they went to sleep, each with its deadline.
    asleep: Vec<(ThreadId, Option<Instant>)>,
    /// Threads that were stopped at the start of a task, longest held first.
    held: Vec<(ThreadId, GroupId)>,
    /// Each thread that waits for a mutex, and that mutex's owner.
    mutex_waits: BTreeMap<ThreadId, ThreadId>,
    test_has_token: bool,
    test_waits_for: Awaited,
    /// How far the clock may move before the test resumes.
    horizon: u64,
    turns: u64,
    turn_limit: u64,
    patience: Duration,
    /// Once this is set, no worker gets another turn.
    fatal: Option<Failure>,
}

/// What resumes the test before the clock reaches the horizon.
#[derive(Clone, Copy)]
enum Awaited {
    Nothing,
    Token,
    Mutex,
}

#[derive(Default)]
struct Group {
    spawned: usize,
    parks: u64,
    is_holding: bool,
    is_ending: bool,
}

struct Thread {
    name: String,
    group: GroupId,
    turn: Arc<Condvar>,
    has_token: bool,
}

/// The payload that unwinds a resident thread, which has no end of its own.
struct EndOfThread;

type Guard<'a> = MutexGuard<'a, Table>;

impl Scheduler {
    pub(super) fn new() -> Arc<Self> {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
        let table = Table {
            nanos: 0,
            running: TEST,
            test_thread: thread::current().id(),
            groups: Vec::new(),
            threads: BTreeMap::new(),
            ready: VecDeque::new(),
            shuffle: None,
            asleep: Vec::new(),
            held: Vec::new(),
            mutex_waits: BTreeMap::new(),
            test_has_token: false,
            test_waits_for: Awaited::Nothing,
            horizon: 0,
            turns: 0,
            turn_limit: DEFAULT_TURN_LIMIT,
            patience: DEFAULT_PATIENCE,
            fatal: None,
        };
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let scheduler = Arc::new(Self { id, table: table.into(), test_resumes: Condvar::new() });
        lock(&SCHEDULERS).insert(id, Arc::downgrade(&scheduler));
        scheduler
    }

    /// The scheduler that started the calling thread, if one did.
    pub(super) fn of_this_thread() -> Option<Arc<Self>> {
        let (id, _) = this_worker()?;
        lock(&SCHEDULERS).get(&id)?.upgrade()
    }

    /// Adds a pool. A limit that it names holds for the whole clock.
    pub(super) fn add_group(&self, patience: Option<Duration>, turn_limit: Option<u64>) -> GroupId {
        let mut table = lock(&self.table);
        table.patience = patience.unwrap_or(table.patience);
        table.turn_limit = turn_limit.unwrap_or(table.turn_limit);
        table.groups.push(Group::default());
        GroupId(table.groups.len() - 1)
    }

    pub(super) fn set_seed(&self, seed: u64) {
        lock(&self.table).shuffle = Some(Shuffle::new(seed));
    }

    pub(super) fn now(&self) -> Instant {
        Instant::from_nanos(lock(&self.table).nanos)
    }

    pub(super) fn parks(&self, group: GroupId) -> u64 {
        lock(&self.table).groups[group.0].parks
    }

    pub(super) fn patience(&self) -> Duration {
        lock(&self.table).patience
    }

    pub(super) fn test_thread(&self) -> thread::ThreadId {
        lock(&self.table).test_thread
    }

    pub(super) fn has_failed(&self) -> bool {
        lock(&self.table).fatal.is_some()
    }

    /// The time and the failure, with a line for each thread that waits for a mutex.
    pub(super) fn describe(&self, failure: &Failure) -> String {
        let table = lock(&self.table);
        let waits = table.mutex_waits.iter().map(|(&waiter, &owner)| {
            format!("\n{} waits for a mutex that {} holds", table.name(waiter), table.name(owner))
        });
        let summary = format!("at {:?}: {failure}", Duration::from_nanos(table.nanos));
        iter::once(summary).chain(waits).collect()
    }

    pub(super) fn current(&self) -> ThreadId {
        this_worker().filter(|&(id, _)| id == self.id).map_or(TEST, |(_, thread)| thread)
    }

    /// Whether the group started the calling thread. It holds while thread-locals are dropped.
    pub(super) fn is_caller_in(&self, group: GroupId) -> bool {
        let id = self.current();
        lock(&self.table).threads.get(&id).is_some_and(|thread| thread.group == group)
    }

    /// The calling thread. The test asks once for each wait, which gives that wait its own turns.
    pub(super) fn begin_wait(&self) -> ThreadId {
        let mut table = lock(&self.table);
        if table.running == TEST {
            table.turns = 0;
        }
        self.current()
    }

    /// Fails the caller's test if the caller is a worker on another clock. A task may still make a
    /// clock of its own, and be the test of that one.
    pub(super) fn check_caller(&self) -> Result<(), Failure> {
        let is_foreign = this_worker().is_some_and(|(id, _)| id != self.id)
            && self.test_thread() != thread::current().id();
        is_foreign.then(Self::of_this_thread).flatten().map_or(Ok(()), |own| Err(own.mix_clocks()))
    }

    /// Fails the test, since the calling worker has reached across to another clock. A panic would
    /// not do: the pool would catch it.
    pub(super) fn mix_clocks(&self) -> Failure {
        let mut table = lock(&self.table);
        let failure = Failure::OtherClock { thread: table.name(self.current()) };
        table.fatal.get_or_insert(failure).clone()
    }

    /// Starts a thread, which is ready at once.
    pub(super) fn spawn(
        self: &Arc<Self>,
        group: GroupId,
        pool_name: &str,
        work: impl FnOnce() + Send + 'static,
    ) -> Result<(), SpawnError> {
        let mut table = lock(&self.table);
        let id = ThreadId(table.groups.iter().map(|group| group.spawned).sum::<usize>() + 1);
        let name = format!("{pool_name}-{}", table.groups[group.0].spawned + 1);
        let (scheduler, builder) = (Arc::clone(self), thread::Builder::new().name(name.clone()));
        // A second thread joins the worker and ends its turn, so that the turn covers the
        // destructors of its thread-locals.
        let joiner = move || {
            drop(Self::await_turn(id, lock(&scheduler.table)));
            let worker = (scheduler.id, id);
            let spawned = builder.spawn(move || {
                lock(&WORKERS).insert(thread::current().id(), worker);
                work();
            });
            let ended_well = spawned.is_ok_and(|thread| {
                let (key, end) = (thread.thread().id(), thread.join());
                lock(&WORKERS).remove(&key);
                end.err().is_none_or(|end| end.is::<EndOfThread>())
            });
            let mut table = lock(&scheduler.table);
            if !ended_well {
                let thread = table.name(id);
                table.fatal.get_or_insert(Failure::Crashed { thread });
            }
            table.threads.remove(&id);
            scheduler.end_turn(&mut table);
        };
        thread::Builder::new().spawn(joiner).map_err(|_| SpawnError)?;
        table.groups[group.0].spawned += 1;
        table.threads.insert(id, Thread { name, group, turn: Arc::default(), has_token: false });
        table.ready.push_back(id);
        Ok(())
    }

    pub(super) fn unpark(&self, id: ThreadId) {
        lock(&self.table).unpark(id);
    }

    /// A worker sleeps. The test runs the workers and the clock, until its own wait is over.
    pub(super) fn park(&self, id: ThreadId, deadline: Option<Instant>) -> Result<(), Failure> {
        self.check_caller()?;
        let mut table = lock(&self.table);
        let Some(thread) = table.threads.get_mut(&id) else {
            let horizon = deadline.unwrap_or(END_OF_TIME);
            let mut table = self.run_workers(table, horizon, Awaited::Token)?;
            if !mem::take(&mut table.test_has_token) {
                let reachable = deadline.filter(|&deadline| deadline <= END_OF_TIME);
                reachable.ok_or(Failure::EndlessWait { held: table.held.len() })?;
                table.nanos = table.horizon;
            }
            return Ok(());
        };
        let group = thread.group;
        if mem::take(&mut thread.has_token) {
            table.ready.push_back(id);
        } else {
            table.asleep.push((id, deadline));
            table.groups[group.0].parks += 1;
        }
        let is_ending = self.switch(id, table).groups[group.0].is_ending;
        if is_ending {
            panic::resume_unwind(Box::new(EndOfThread));
        }
        Ok(())
    }

    /// A worker is about to start a task. The others go first, so tasks start in the order taken.
    pub(super) fn before_task(&self, group: GroupId) {
        let (id, mut table) = (self.current(), lock(&self.table));
        if table.groups[group.0].is_holding {
            table.held.push((id, group));
        } else {
            table.ready.push_back(id);
        }
        drop(self.switch(id, table));
    }

    /// The caller has released a pool's lock. With a seed, other threads may run before it goes on. It
    /// stays ready meanwhile, so the clock does not move.
    pub(super) fn offer_turn(&self) {
        let (id, mut table) = (self.current(), lock(&self.table));
        let has_turn = table.running == id
            && (id != TEST || table.test_thread == thread::current().id())
            && !table.ready.is_empty();
        if !has_turn || !table.shuffle.as_mut().is_some_and(Shuffle::ends_turn) {
            return;
        }
        table.ready.push_back(id);
        if id == TEST {
            // The test is in the middle of a call, so a failure is left for its next wait.
            self.lend_turn(table).ready.retain(|&ready| ready != TEST);
        } else {
            drop(self.switch(id, table));
        }
    }

    /// Waits until [`hand_mutex`](Self::hand_mutex) names the caller. It leaves the caller's token
    /// alone, which is the pool's. Only the test gets an error: a worker stays where it is.
    pub(super) fn wait_for_mutex(&self, owner: ThreadId) -> Result<(), Failure> {
        let id = self.begin_wait();
        let mut table = lock(&self.table);
        table.mutex_waits.insert(id, owner);
        let owners = iter::successors(Some(owner), |owner| table.mutex_waits.get(owner).copied());
        if owners.take(table.mutex_waits.len()).any(|owner| owner == id) {
            table.fatal.get_or_insert(Failure::Deadlock);
        }
        if id != TEST {
            drop(self.switch(id, table));
            return Ok(());
        }
        let table = self.run_workers(table, END_OF_TIME, Awaited::Mutex)?;
        if table.mutex_waits.contains_key(&TEST) {
            return Err(Failure::EndlessWait { held: table.held.len() });
        }
        Ok(())
    }

    /// The test gives up a wait that has failed.
    pub(super) fn abandon_mutex_wait(&self) {
        lock(&self.table).mutex_waits.remove(&TEST);
    }

    /// Ends the wait of a mutex's new owner, for which the `others` now wait.
    pub(super) fn hand_mutex(&self, owner: ThreadId, others: impl Iterator<Item = ThreadId>) {
        let mut table = lock(&self.table);
        table.mutex_waits.remove(&owner);
        table.mutex_waits.extend(others.map(|waiter| (waiter, owner)));
        if owner != TEST {
            table.ready.push_back(owner);
        }
    }

    /// Runs the workers, and the clock for `span`.
    pub(super) fn advance(&self, span: Duration) -> Result<(), Failure> {
        self.check_caller()?;
        self.begin_wait();
        let horizon = self.now().plus(span);
        let mut table = self.run_workers(lock(&self.table), horizon, Awaited::Nothing)?;
        table.nanos = table.horizon;
        Ok(())
    }

    /// Runs the workers and the clock until `is_done`, or until nothing is left to happen.
    pub(super) fn run_until(&self, is_done: impl Fn() -> bool) -> Result<(), Failure> {
        self.advance(Duration::ZERO)?;
        while !is_done() {
            let table = lock(&self.table);
            let Some(next) = table.first_deadline().filter(|&at| at <= END_OF_TIME) else { break };
            drop(self.run_workers(table, next, Awaited::Nothing)?);
        }
        Ok(())
    }

    pub(super) fn set_holding(&self, group: GroupId, is_holding: bool) {
        lock(&self.table).groups[group.0].is_holding = is_holding;
        while !is_holding && self.release_one(group) {}
    }

    /// Makes the group's longest-held thread ready, if there is one.
    pub(super) fn release_one(&self, group: GroupId) -> bool {
        let mut table = lock(&self.table);
        let released = table.held.extract_if(.., |&mut (_, of)| of == group).next();
        table.ready.extend(released.map(|(id, _)| id));
        released.is_some()
    }

    /// Ends the threads of a terminated pool that would lie dormant for ever.
    pub(super) fn end_threads(&self, group: GroupId) -> Result<(), Failure> {
        let mut table = lock(&self.table);
        table.groups[group.0].is_ending = true;
        let members = table.threads.iter().filter(|(_, thread)| thread.group == group);
        for id in members.map(|(&id, _)| id).collect::<Vec<_>>() {
            table.unpark(id);
        }
        drop(table);
        // If a task has dropped the pool, they end when its turn does.
        if self.current() == TEST { self.advance(Duration::ZERO) } else { Ok(()) }
    }

    /// The test lets the workers take turns, and waits until they are at rest.
    fn run_workers<'a>(
        &self,
        mut table: Guard<'a>,
        horizon: Instant,
        awaited: Awaited,
    ) -> Result<Guard<'a>, Failure> {
        table.fatal.clone().map_or(Ok(()), Err)?;
        if table.running != TEST {
            return Err(Failure::NotTheTest);
        }
        table.test_thread = thread::current().id();
        table.horizon = horizon.min(END_OF_TIME).as_nanos().max(table.nanos);
        table.test_waits_for = awaited;
        let table = self.lend_turn(table);
        table.fatal.clone().map_or(Ok(()), Err)?;
        if table.turns > table.turn_limit {
            return Err(Failure::Restless { turns: table.turn_limit });
        }
        Ok(table)
    }

    /// Ends the test's turn, and waits for its next, or until a worker has used up its patience.
    fn lend_turn<'a>(&self, mut table: Guard<'a>) -> Guard<'a> {
        self.end_turn(&mut table);
        while table.running != TEST {
            let (turns, patience) = (table.turns, table.patience);
            let waited = self
                .test_resumes
                .wait_timeout_while(table, patience, |table| table.running != TEST);
            table = waited.unwrap_or_else(PoisonError::into_inner).0;
            if table.turns == turns {
                let thread = table.name(table.running);
                table.fatal.get_or_insert(Failure::Blocked { thread, patience });
                break;
            }
        }
        table
    }

    /// Ends a worker's turn, and waits for its next.
    fn switch<'a>(&self, id: ThreadId, mut table: Guard<'a>) -> Guard<'a> {
        self.end_turn(&mut table);
        Self::await_turn(id, table)
    }

    fn end_turn(&self, table: &mut Table) {
        table.turns += 1;
        let may_go_on = table.turns <= table.turn_limit && table.fatal.is_none();
        table.running = may_go_on.then(|| table.next_ready()).flatten().unwrap_or(TEST);
        let next = table.threads.get(&table.running);
        next.map_or(&self.test_resumes, |next| &next.turn).notify_one();
    }

    fn await_turn(id: ThreadId, table: Guard<'_>) -> Guard<'_> {
        let turn = Arc::clone(&table.threads[&id].turn);
        turn.wait_while(table, |table| table.running != id).unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        lock(&SCHEDULERS).remove(&self.id);
    }
}

impl Table {
    fn name(&self, id: ThreadId) -> String {
        self.threads.get(&id).map_or("the test".into(), |thread| format!("thread {}", thread.name))
    }

    fn unpark(&mut self, id: ThreadId) {
        if let Some(place) = self.asleep.iter().position(|&(sleeper, _)| sleeper == id) {
            self.asleep.remove(place);
            self.ready.push_back(id);
        } else if let Some(thread) = self.threads.get_mut(&id) {
            thread.has_token = true;
        } else {
            self.test_has_token |= id == TEST;
        }
    }

    fn first_deadline(&self) -> Option<Instant> {
        self.asleep.iter().filter_map(|&(_, deadline)| deadline).min()
    }

    fn next_ready(&mut self) -> Option<ThreadId> {
        if self.ready.is_empty() {
            let is_wait_over = match self.test_waits_for {
                Awaited::Nothing => false,
                Awaited::Token => self.test_has_token,
                Awaited::Mutex => !self.mutex_waits.contains_key(&TEST),
            };
            let horizon = if is_wait_over { self.nanos } else { self.horizon };
            let first = self.first_deadline().map(Instant::as_nanos).filter(|&at| at <= horizon)?;
            self.nanos = self.nanos.max(first);
            let now = Instant::from_nanos(self.nanos);
            let due = self.asleep.extract_if(.., |(_, at)| at.is_some_and(|at| at <= now));
            self.ready.extend(due.map(|(id, _)| id));
        }
        match &mut self.shuffle {
            Some(shuffle) => shuffle.pick(&mut self.ready),
            None => self.ready.pop_front(),
        }
    }
}
