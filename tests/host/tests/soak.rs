//! A seeded mix of everything, on one random pool after another.
//!
//! It runs for two seconds, or for `SOAK_SECONDS`. Round n draws its pool and its steps from the seed
//! n, and `SOAK_SEED` names the first round. This is the only test here, as it counts the process's
//! memory and threads.

use std::{
    alloc::System,
    cell::Cell,
    collections::BTreeSet,
    env, io,
    ops::{ControlFlow, Range},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use ebbpool::{
    Cancel, Config, Context, Job, JoinError, Keyed, Policy, PoolHandle, Queue, Scope, State, Stats,
    TaskHandle, ThreadPool, WorkItem, current,
};
use ebbpool_host_tests::{
    OnDrop, PATIENCE, eventually, isolation::without_hanging, process_status, shared::panic_quietly,
};
use fastrand::Rng;
use futures::{FutureExt, executor::block_on};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const ROUND: Duration = Duration::from_millis(25);
const MOST_TASKS: usize = 1 << 20;
const MOST_WORKERS: usize = 6;
const PLAYERS: usize = 3;

/// The test harness's own thread allocates too: as the test starts, and to report a slow one.
const ROUNDS_THAT_MAY_GROW: usize = 2;
const BYTES_THAT_MAY_STAY: usize = 4 << 10;

const RAN: u8 = 1;
const DROPPED: u8 = 16;

/// The sum of each task's fates in this round. The last steps may run past `MOST_TASKS`.
static FATES: [AtomicU8; 2 * MOST_TASKS] = [const { AtomicU8::new(0) }; 2 * MOST_TASKS];
static MADE: AtomicUsize = AtomicUsize::new(0);
static CANCELLED: AtomicUsize = AtomicUsize::new(0);
/// Joins that a stop cut short. Whoever got such a task from the stop may still run it.
static CUT_SHORT: AtomicUsize = AtomicUsize::new(0);
/// The scopes and batches that have begun and ended. Their owners run what the pool cannot, so their tasks may be
/// queued with no worker.
static BATCHES_BEGUN: AtomicUsize = AtomicUsize::new(0);
static BATCHES_ENDED: AtomicUsize = AtomicUsize::new(0);
/// These count as rejected, and drop no task.
static REFUSED_POSTS: AtomicUsize = AtomicUsize::new(0);

struct Ticket {
    number: usize,
    fate: u8,
}

impl Ticket {
    fn new() -> Self {
        Self { number: MADE.fetch_add(1, Relaxed), fate: DROPPED }
    }

    fn punch(mut self) -> usize {
        self.fate = RAN;
        self.number
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        FATES[self.number].fetch_add(self.fate, Relaxed);
    }
}

fn plain_task() -> impl FnOnce() + Send {
    let ticket = Ticket::new();
    move || _ = ticket.punch()
}

/// Where a thread is, as far as lanes care.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Player,
    Worker,
    /// In `Job::run`. The task has left the pool, and its lane with it.
    Outside,
}

thread_local!(static ROLE: Cell<Role> = const { Cell::new(Role::Player) });

fn run_outside(job: Job) {
    let role = ROLE.replace(Role::Outside);
    let _restore = OnDrop(|| ROLE.set(role));
    job.run();
}

/// What the tasks of one lane or key see of it.
struct Watch {
    limit: usize,
    outer: Option<Arc<Watch>>,
    inside: AtomicUsize,
    most_inside: AtomicUsize,
    /// For each player, the numbers of the tasks that it gave in turn, as they started.
    started: [Mutex<Vec<usize>>; PLAYERS],
}

impl Watch {
    fn new(limit: usize, outer: Option<&Arc<Self>>) -> Arc<Self> {
        let (inside, most_inside, started) = Default::default();
        Arc::new(Self { limit, outer: outer.cloned(), inside, most_inside, started })
    }

    fn visit(&self) {
        self.most_inside.fetch_max(self.inside.fetch_add(1, Relaxed) + 1, Relaxed);
        match &self.outer {
            Some(outer) => outer.visit(),
            None if fastrand::u8(..16) == 0 => thread::yield_now(),
            None => {}
        }
        self.inside.fetch_sub(1, Relaxed);
    }

    /// Tasks that are in the lane together may be seen in any order, so one can pass `limit - 1`.
    fn check(&self) {
        let (limit, most) = (self.limit, self.most_inside.load(Relaxed));
        assert!(most <= limit, "{most} tasks ran at once in a lane of {limit}");
        for started in &self.started {
            let mut later = BTreeSet::new();
            for &number in started.lock().unwrap().iter().rev() {
                let passed = later.range(..number).count();
                assert!(passed < limit, "task {number} passed {passed} in a lane of {limit}");
                later.insert(number);
            }
        }
    }
}

/// Two lanes, one in the other, and keys that are in the outer one or in none.
struct Lanes {
    lanes: [(PoolHandle, Arc<Watch>); 2],
    keyed: Keyed<usize>,
    keys: Vec<Arc<Watch>>,
}

impl Lanes {
    fn new(pool: &PoolHandle, random: &mut Rng) -> Self {
        let limits = [random.usize(1..=4), random.usize(1..=3)];
        let outer = (pool.lane(limits[0]), Watch::new(limits[0], None));
        let inner = (outer.0.lane(limits[1]), Watch::new(limits[1], Some(&outer.1)));
        let (home, watch) = if random.bool() { (&outer.0, Some(&outer.1)) } else { (pool, None) };
        let keys = (0..1 << random.u32(..6)).map(|_| Watch::new(1, watch)).collect();
        Self { keyed: home.keyed(), keys, lanes: [outer, inner] }
    }

    fn any(&self, random: &mut Rng) -> (PoolHandle, Arc<Watch>) {
        let key = random.usize(..self.keys.len());
        let lane = self.lanes.get(random.usize(..4)).cloned();
        lane.unwrap_or_else(|| (self.keyed.lane(key), Arc::clone(&self.keys[key])))
    }

    fn check(&self) {
        self.lanes.iter().map(|(_, watch)| watch).chain(&self.keys).for_each(|watch| watch.check());
    }
}

/// A handle with any modifiers but a deadline, and the tasks to give it.
#[derive(Clone)]
struct Target {
    pool: PoolHandle,
    watch: Option<Arc<Watch>>,
    player: usize,
}

impl Target {
    /// A task that must start in its turn among its player's.
    fn task(&self) -> impl FnOnce() + Send + use<> {
        self.watched(Some(self.player))
    }

    /// A timer, or a task that another gives.
    fn later_task(&self) -> impl FnOnce() + Send + use<> {
        self.watched(None)
    }

    fn watched(&self, player: Option<usize>) -> impl FnOnce() + Send + use<> {
        let (ticket, watch) = (Ticket::new(), self.watch.clone());
        move || {
            let number = ticket.punch();
            if let Some(watch) = watch.filter(|_| ROLE.get() != Role::Outside) {
                player.inspect(|&player| watch.started[player].lock().unwrap().push(number));
                watch.visit();
            }
        }
    }

    /// An item of a scope or a map. It keeps its lane whoever runs it, until it has left the pool.
    fn item(&self, ticket: Ticket) -> usize {
        if ROLE.get() != Role::Outside {
            self.watch.iter().for_each(|watch| watch.visit());
        }
        ticket.punch()
    }

    /// Counts the leaves of a tree of scoped tasks, which join some children and leave the others.
    fn tree<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        depth: u32,
        leaves: &'scope AtomicUsize,
    ) {
        let ticket = Ticket::new();
        let Some(depth) = depth.checked_sub(1) else {
            self.item(ticket);
            leaves.fetch_add(1, Relaxed);
            return;
        };
        ticket.punch();
        let [first, _] = [(); 2].map(|()| scope.spawn(move || self.tree(scope, depth, leaves)));
        // In a lane, that could be a wait for the task's own place.
        if depth % 2 == 0 && self.watch.is_none() {
            first.join().unwrap();
        }
    }

    fn grow_tree(&self, depth: u32) {
        let leaves = AtomicUsize::new(0);
        self.pool.scope(|scope| self.tree(scope, depth, &leaves));
        assert_eq!(leaves.into_inner(), 1 << depth);
    }

    fn map_in_order(&self, items: usize, window: Option<usize>) {
        let own = self.clone();
        let tickets = (0..items).map(|index| (index, Ticket::new()));
        let map = self.pool.map(tickets, move |(index, ticket)| (own.item(ticket), index).1);
        let map = if let Some(window) = window { map.window(window) } else { map };
        for (index, result) in map.enumerate() {
            match result {
                Ok(answer) => assert_eq!(answer, index),
                Err(error) => assert!(error.is_cancelled() && self.pool.state() > State::Running),
            }
        }
    }
}

/// A work item for each player, and how often each has run.
static ITEMS: [WorkItem<usize>; PLAYERS] = [item(0), item(1), item(2)];
static ITEM_RUNS: [AtomicUsize; PLAYERS] = [const { AtomicUsize::new(0) }; PLAYERS];

const fn item(player: usize) -> WorkItem<usize> {
    WorkItem::new(player, |player, _| _ = ITEM_RUNS[*player].fetch_add(1, Relaxed))
}

fn micros(random: &mut Rng) -> Duration {
    Duration::from_micros(random.u64(1..200))
}

fn any_policy(random: &mut Rng) -> Policy {
    use Policy::*;
    // Mostly it blocks, so that most tasks run.
    if random.u8(..3) > 0 {
        return Block;
    }
    let limit = BlockFor(micros(random));
    random.choice([Abort, CallerRuns, Discard, DiscardOldest, limit, Custom]).unwrap()
}

fn any_config(random: &mut Rng) -> Config {
    let (max, capacity) = (random.usize(1..=MOST_WORKERS), 1 << random.u32(..12));
    let queues =
        [Queue::Bounded(capacity), Queue::Priority(capacity), Queue::Unbounded, Queue::HandOff];
    let queue = random.choice(queues).unwrap();
    Config::new()
        .core_size(random.usize(..=max))
        .max_size(max)
        .queue(queue)
        .grow_first(queue == Queue::Unbounded || random.bool())
        .keep_alive(micros(random))
        .allow_core_timeout(random.bool())
        .timing(random.u8(..4) == 0)
        .cancel_timers_on_shutdown(random.bool())
}

/// Calls of the hooks: workers started and stopped, tasks begun and ended, and terminations.
type HookCalls = Arc<[AtomicU64; 5]>;

fn any_pool(random: &mut Rng, calls: &HookCalls) -> ThreadPool {
    let hook = |index: usize| {
        let calls = Arc::clone(calls);
        move || _ = calls[index].fetch_add(1, Relaxed)
    };
    let (started, ended) = (hook(0), hook(3));
    let (spawns, failing_every) = (AtomicUsize::new(0), random.usize(2..40));
    let pool = ebbpool::Builder::from(any_config(random))
        .on_worker_start(move || (started(), ROLE.set(Role::Worker)).0)
        .on_worker_stop(hook(1))
        .before_task(hook(2))
        .after_task(move |_| ended())
        .on_terminated(hook(4))
        .rejection_handler(|overflow| {
            if MADE.load(Relaxed).is_multiple_of(2) {
                run_outside(overflow.take());
            }
        })
        .policy(Policy::Block)
        .thread_factory(move |builder, work| match spawns.fetch_add(1, Relaxed) % failing_every {
            0 => Err(io::ErrorKind::WouldBlock.into()),
            _ => builder.spawn(work),
        });
    pool.build().unwrap()
}

/// One submitter's part in a round.
struct Player<'a> {
    pool: &'a PoolHandle,
    lanes: Option<&'a Lanes>,
    number: usize,
    random: Rng,
    steps: Range<u8>,
}

// The kinds of step that a round draws from.

/// Nothing that waits for a task, so the queue and the lock are as busy as they get.
const FLOOD: Range<u8> = 0..6;
const VARIED: Range<u8> = 0..20;
/// The later steps drop tasks without saying how many, so such a round cannot explain every drop.
const EVERYTHING: Range<u8> = 0..30;
/// Only scopes and maps, which then keep every worker busy.
const BATCHES: Range<u8> = 25..30;

impl Player<'_> {
    fn target(&mut self) -> Target {
        let random = &mut self.random;
        let (pool, watch) = self.lanes.filter(|_| random.bool()).map(|all| all.any(random)).unzip();
        let pool = pool.as_ref().unwrap_or(self.pool).with_priority(random.i32(-2..3));
        let pool = if random.u8(..8) == 0 { pool.named("named") } else { pool };
        Target { pool, watch, player: self.number }
    }

    fn step(&mut self) {
        let target = self.target();
        let (pool, random, task) = (&target.pool, &mut self.random, || target.task());
        let step = random.u8(self.steps.clone());
        let is_batch = usize::from(matches!(step, 10 | 20 | 21) || BATCHES.contains(&step));
        BATCHES_BEGUN.fetch_add(is_batch, Relaxed);
        let _ended = OnDrop(|| _ = BATCHES_ENDED.fetch_add(is_batch, Relaxed));
        match step {
            0..3 => (0..1 << random.u32(..14)).for_each(|_| drop(pool.execute(task()))),
            3 => (0..random.u8(..)).for_each(|_| drop(pool.try_execute(task()))),
            4 => {
                let (small, large) = (task(), [random.u64(..); 9]);
                drop(pool.execute(move || (small(), assert_eq!(large[0], large[8])).0));
            }
            5 => (0..random.u8(..)).for_each(|_| drop(pool.submit(task()))),
            6 => {
                let ticket = Ticket::new();
                let number = ticket.number;
                if let Ok(Ok(answer)) = pool.submit(|| ticket.punch()).map(TaskHandle::join) {
                    assert_eq!((answer, FATES[number].load(Relaxed)), (number, RAN));
                }
            }
            7 => {
                let (run, nap) = (task(), micros(random));
                if let Ok(handle) = pool.submit(move || (run(), current::sleep(nap))) {
                    let is_removed = handle.cancel() == Cancel::Removed;
                    assert_eq!(handle.join().is_err_and(|error| error.is_cancelled()), is_removed);
                    CANCELLED.fetch_add(is_removed.into(), Relaxed);
                }
            }
            8 => {
                let run = task();
                if let Ok(handle) = pool.submit(|| {
                    run();
                    panic_quietly()
                }) {
                    let error = handle.join().unwrap_err();
                    assert!(!error.is_cancelled() || is_cut_short(pool, &error));
                }
            }
            9 => {
                // The inner tasks are in the outer one's lane, or else the outer one is in none.
                let (run, own) = (plain_task(), target.clone());
                drop(if random.bool() { pool } else { self.pool }.execute(move || {
                    run();
                    drop(own.pool.execute(own.later_task()));
                    drop(own.pool.submit(own.later_task()).map(TaskHandle::join));
                }));
            }
            10 => pool.scope(|scope| {
                for _ in 0..random.u8(..20) {
                    let ticket = Ticket::new();
                    scope.spawn(|| (target.item(ticket), scope.spawn(plain_task())).0);
                }
                let tickets = (0..random.u8(..)).map(|_| Ticket::new());
                let results = scope.map_unordered(tickets, |ticket| target.item(ticket));
                for error in results.filter_map(Result::err) {
                    assert!(is_cut_short(pool, &error), "{error}");
                    CUT_SHORT.fetch_add(1, Relaxed);
                }
            }),
            11 => {
                // A `run` that a stop has cut short cancels its task as it ends.
                let has_failed = block_on(pool.run(task())).is_err();
                CUT_SHORT.fetch_add((has_failed && pool.state() > State::Shutdown).into(), Relaxed);
            }
            12 => {
                if let Ok(timer) = pool.schedule(micros(random), target.later_task()) {
                    match random.u8(..3) {
                        0 => _ = timer.cancel(),
                        1 => _ = timer.reschedule(micros(random)),
                        _ => {}
                    }
                    join_counting_cancels(pool, timer);
                }
            }
            13 => {
                let (mut last_run, mut runs) = (Some(target.later_task()), 0..random.u8(..3));
                let tick = move || match runs.next() {
                    Some(_) => ControlFlow::Continue(()),
                    None => {
                        last_run.take().unwrap()();
                        ControlFlow::Break(())
                    }
                };
                let ticker = pool.schedule_at_fixed_rate(Duration::ZERO, micros(random), tick);
                drop(ticker.map(|ticker| join_counting_cancels(pool, ticker)));
            }
            14 => {
                let max = random.usize(1..=MOST_WORKERS);
                pool.set_sizes(random.usize(..=max), max).unwrap();
                pool.set_keep_alive(micros(random)).unwrap();
                pool.prestart();
            }
            15 => {
                // Each is an error with some kinds of queue.
                let _ = pool.set_policy(any_policy(random));
                let _ = pool.set_queue_capacity(1 << random.u32(..12));
            }
            16 => _ = pool.reconfigure(any_config(random).policy(any_policy(random))),
            17 => {
                let (ended, stats) = (BATCHES_ENDED.load(Relaxed), pool.stats());
                let has_runner = stats.size > 0 || BATCHES_BEGUN.load(Relaxed) > ended;
                assert!(stats.active <= stats.size && stats.size <= stats.largest, "{stats}");
                assert!(
                    stats.queued == 0 || has_runner || stats.state > State::Shutdown,
                    "{stats}"
                );
                // The rest run inside other tasks. A worker is also active between a scope's tasks.
                assert!(stats.accepted + stats.active as u64 >= accounted_for(&stats), "{stats:?}");
                assert!(pool.running().len() <= MOST_WORKERS);
            }
            18 => {
                let (item, runs) = (&ITEMS[self.number], &ITEM_RUNS[self.number]);
                pool.withdraw(item);
                let before = runs.load(Relaxed);
                if pool.post(item).is_ok() {
                    // Nobody waits for what a stop has returned.
                    assert!(pool.wait_for(item, Duration::MAX) || pool.state() > State::Shutdown);
                    assert!(runs.load(Relaxed) > before || pool.state() > State::Shutdown);
                } else {
                    REFUSED_POSTS.fetch_add(1, Relaxed);
                }
            }
            19 => {
                let item = &ITEMS[self.number];
                let posted = match random.u8(..3) {
                    0 => pool.post(item),
                    1 => pool.post_after(item, micros(random)),
                    _ => pool.post_every(item, micros(random)),
                };
                REFUSED_POSTS.fetch_add(posted.is_err().into(), Relaxed);
            }
            20 => drop(pool.invoke_all((0..random.u8(..9)).map(|_| task()))),
            21 => {
                let tasks = (0..4).map(|_| task()).map(|run| |_: &mut Context<'_>| run());
                drop(pool.invoke_any_timeout(tasks, micros(random)));
            }
            22 => drop(pool.run(task()).now_or_never()),
            23 => {
                let hurried = pool.with_deadline(micros(random));
                (0..random.u8(..)).for_each(|_| drop(hurried.execute(task())));
                drop(block_on(hurried.run(task())));
            }
            24 => {
                let ticket = Ticket::new();
                let number = ticket.number;
                let until_deadline = || (ticket.punch(), current::sleep(Duration::MAX));
                if let Ok(handle) = pool.with_deadline(micros(random)).submit(until_deadline) {
                    let fate = match handle.join() {
                        Ok(_) => RAN,
                        Err(error) if is_cut_short(pool, &error) => return,
                        Err(_) => DROPPED,
                    };
                    assert_eq!(FATES[number].load(Relaxed), fate);
                }
            }
            25 => {
                let (tickets, own) = (std::iter::repeat_with(Ticket::new), target.clone());
                let results = pool.map_unordered(tickets, move |ticket| own.item(ticket));
                results.take(random.usize(..99)).for_each(drop);
            }
            26 => pool.scope(|scope| {
                for ticket in (0..random.u8(..)).map(|_| Ticket::new()) {
                    scope.spawn(|| target.item(ticket));
                }
                scope.cancel();
            }),
            kind => {
                let (size, window) = (random.u32(..10), random.bool().then(|| random.usize(1..99)));
                let own = target.clone();
                let batch = move || match kind {
                    27 => own.map_in_order(1 << size, window),
                    // The root runs in the scope's body, which is in no lane, so it must be no leaf.
                    _ => own.grow_tree(size.max(1)),
                };
                if random.bool() {
                    batch();
                } else if let Ok(Err(error)) = self.pool.submit(batch).map(TaskHandle::join) {
                    assert!(error.is_discarded() || is_cut_short(pool, &error), "{error}");
                }
            }
        }
    }
}

fn accounted_for(stats: &Stats) -> u64 {
    let open = stats.active + stats.queued + stats.timers;
    stats.completed + stats.cancelled + stats.expired + open as u64
}

fn is_cut_short(pool: &PoolHandle, error: &JoinError) -> bool {
    error.is_cancelled() && pool.state() > State::Shutdown
}

fn join_counting_cancels<T>(pool: &PoolHandle, handle: TaskHandle<T>) {
    if let Err(error) = handle.join() {
        let count = if is_cut_short(pool, &error) { &CUT_SHORT } else { &CANCELLED };
        count.fetch_add(error.is_cancelled().into(), Relaxed);
    }
}

/// Plays a round, and gives the number of tasks that ran and that were dropped.
fn play_round(seed: u64) -> (usize, usize) {
    let (mut random, calls, start) = (Rng::with_seed(seed), HookCalls::default(), Instant::now());
    let owner = any_pool(&mut random, &calls);
    let pool = &owner.handle();
    let steps = random.choice([FLOOD, VARIED, EVERYTHING, EVERYTHING, BATCHES]).unwrap();
    let lanes = random.bool().then(|| Lanes::new(pool, &mut random));
    thread::scope(|threads| {
        let play = |(number, random)| {
            let mut player =
                Player { pool, lanes: lanes.as_ref(), number, random, steps: steps.clone() };
            threads.spawn(move || {
                while start.elapsed() < ROUND
                    && pool.state() == State::Running
                    && MADE.load(Relaxed) < MOST_TASKS
                {
                    player.step();
                }
                player.step();
            })
        };
        let players: Vec<_> = (0..random.usize(1..=PLAYERS))
            .map(|number| (number, random.fork()))
            .map(play)
            .collect();
        // The end comes while the players are still at it.
        thread::sleep(ROUND.mul_f64(0.9));
        match random.u8(..5) {
            0 => {
                owner.shutdown_now().into_iter().for_each(run_outside);
                drop(owner);
            }
            1 => {
                owner.shutdown_timeout(micros(&mut random)).unrun.into_iter().for_each(run_outside)
            }
            2 => drop(owner),
            3 => owner.detach(),
            _ => {
                owner.wait_idle();
                drop(owner);
            }
        }
        players.into_iter().for_each(|player| player.join().unwrap());
    });
    assert!(pool.await_termination(PATIENCE));

    let (stats, fates) = (pool.stats(), &FATES[..MADE.swap(0, Relaxed)]);
    let (mut ran, mut dropped) = (0, 0);
    for (number, fate) in fates.iter().enumerate() {
        match fate.swap(0, Relaxed) {
            RAN => ran += 1,
            DROPPED => dropped += 1,
            sum => panic!("task {number} ran {} times and was dropped {}", sum % 16, sum / 16),
        }
    }
    let explained =
        stats.rejected as usize + CANCELLED.swap(0, Relaxed) - REFUSED_POSTS.swap(0, Relaxed);
    let explained = explained..=explained + CUT_SHORT.swap(0, Relaxed);
    assert!(
        steps.end > VARIED.end || explained.contains(&dropped),
        "{dropped} dropped, {explained:?} explained"
    );
    let [started, stopped, begun, ended, terminated] = calls.each_ref().map(|n| n.load(Relaxed));
    assert_eq!([stopped, begun, ended, terminated], [started, stats.completed, begun, 1]);
    assert_eq!(
        (stats.accepted, stats.queued + stats.timers),
        (accounted_for(&stats), 0),
        "{stats:?}"
    );
    assert!(ITEMS.iter().all(|item| pool.wait_for(item, Duration::ZERO)));
    lanes.inspect(Lanes::check);
    (ran, dropped)
}

/// `None` where the system does not tell.
fn threads() -> Option<u64> {
    // A listing of `/proc/self/task` can skip a live thread while another ends.
    process_status("Threads")
}

fn bytes_held() -> usize {
    let heap = HEAP.stats();
    heap.bytes_allocated - heap.bytes_deallocated
}

fn setting(name: &str, default: u64) -> u64 {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} must be a number"));
    env::var(name).map_or(default, parse)
}

#[test]
fn every_task_has_one_fate_and_memory_and_threads_come_back() {
    static TOTALS: [AtomicUsize; 2] = [AtomicUsize::new(0), AtomicUsize::new(0)];
    let (length, first_seed) =
        (Duration::from_secs(setting("SOAK_SECONDS", 2)), setting("SOAK_SEED", 0));
    let threads_before = threads();
    // What the first use of a channel sets up for this thread is not the pool's.
    without_hanging(|| thread::sleep(Duration::from_millis(1)));
    let (bytes_before, start) = (bytes_held(), Instant::now());
    let (mut rounds, mut rounds_that_grew) = (0, 0);
    while rounds == 0 || start.elapsed() < length {
        let (seed, held) = (first_seed + rounds, bytes_held());
        let _on_failure = OnDrop(|| {
            if thread::panicking() {
                println!("failed in the round of SOAK_SEED={seed}");
            }
        });
        without_hanging(move || {
            let (ran, dropped) = play_round(seed);
            TOTALS[0].fetch_add(ran, Relaxed);
            TOTALS[1].fetch_add(dropped, Relaxed);
        });
        eventually(|| threads() == threads_before);
        // Where threads cannot be counted, some may still be ending, so only the total is checked.
        rounds_that_grew += usize::from(threads_before.is_some() && bytes_held() > held);
        rounds += 1;
    }
    eventually(|| bytes_held() <= bytes_before + BYTES_THAT_MAY_STAY);
    let kept = bytes_held().saturating_sub(bytes_before);
    let [ran, dropped] = TOTALS.each_ref().map(|total| total.load(Relaxed));
    println!(
        "{rounds} pools, {} tasks: {ran} ran, {dropped} were rejected or cancelled; {kept} bytes kept",
        ran + dropped
    );
    assert!(ran > 0);
    assert!(rounds_that_grew <= ROUNDS_THAT_MAY_GROW, "memory grew in {rounds_that_grew} rounds");
}
