//! A seeded mix of everything, on one random pool after another.
//!
//! It runs for two seconds, or for `SOAK_SECONDS`. Round n draws its pool and its steps from the seed
//! n, and `SOAK_SEED` names the first round. This is the only test here, as it counts the process's
//! memory and threads.

use std::{
    alloc::System,
    env, fs, io,
    ops::ControlFlow,
    sync::{
        Arc,
        atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use ebbpool::{Cancel, Context, Job, Policy, PoolHandle, Queue, State, TaskHandle, ThreadPool};
use ebbpool_host_tests::{
    OnDrop, PATIENCE, eventually, isolation::without_hanging, shared::panic_quietly,
};
use fastrand::Rng;
use futures::executor::block_on;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const ROUND: Duration = Duration::from_millis(25);
const MOST_TASKS: usize = 1 << 20;

/// The lock's table of sleeping threads grows, and never shrinks, when the process has more of them
/// than ever before. It triples each time, so that happens in few rounds however long the run.
const ROUNDS_THAT_MAY_GROW: usize = 3;
const BYTES_THAT_MAY_STAY: usize = 32 << 10;

const RAN: u8 = 1;
const DROPPED: u8 = 16;

/// The sum of each task's fates in this round. The last steps may run past `MOST_TASKS`.
static FATES: [AtomicU8; 2 * MOST_TASKS] = [const { AtomicU8::new(0) }; 2 * MOST_TASKS];
static MADE: AtomicUsize = AtomicUsize::new(0);
static CANCELLED: AtomicUsize = AtomicUsize::new(0);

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

fn task() -> impl FnOnce() + Send {
    let ticket = Ticket::new();
    move || _ = ticket.punch()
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

/// Calls of the hooks: workers started and stopped, tasks begun and ended, and terminations.
type HookCalls = Arc<[AtomicU64; 5]>;

fn any_pool(random: &mut Rng, calls: &HookCalls) -> ThreadPool {
    let hook = |index: usize| {
        let calls = Arc::clone(calls);
        move || _ = calls[index].fetch_add(1, Relaxed)
    };
    let (max, capacity) = (random.usize(1..=6), 1 << random.u32(..12));
    let queues =
        [Queue::Bounded(capacity), Queue::Priority(capacity), Queue::Unbounded, Queue::HandOff];
    let queue = random.choice(queues).unwrap();
    let (ended, spawns, failing_every) = (hook(3), AtomicUsize::new(0), random.usize(2..40));
    let pool = ThreadPool::builder()
        .core_size(random.usize(..=max))
        .max_size(max)
        .queue(queue)
        .grow_first(queue == Queue::Unbounded || random.bool())
        .keep_alive(micros(random))
        .allow_core_timeout(random.bool())
        .timing(random.u8(..4) == 0)
        .on_worker_start(hook(0))
        .on_worker_stop(hook(1))
        .before_task(hook(2))
        .after_task(move |_| ended())
        .on_terminated(hook(4))
        .rejection_handler(|overflow| {
            if MADE.load(Relaxed).is_multiple_of(2) {
                overflow.take().run();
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
    random: Rng,
    mix: Mix,
}

/// How many kinds of step a round draws from.
#[derive(Clone, Copy, PartialEq)]
enum Mix {
    /// Nothing that waits for a task, so the queue and the lock are as busy as they get.
    Flood = 6,
    Varied = 17,
    /// A batch cancels tasks without saying how many, so such a round cannot explain every drop.
    WithBatches = 20,
}

impl Player<'_> {
    fn step(&mut self) {
        let (pool, random) = (&self.pool.with_priority(self.random.i32(-2..3)), &mut self.random);
        match random.u8(..self.mix as u8) {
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
                if let Ok(handle) = pool.submit_with(move |context| (run(), context.sleep(nap))) {
                    let is_removed = handle.cancel() == Cancel::Removed;
                    assert_eq!(join_counting_cancels(handle), is_removed);
                }
            }
            8 => {
                let run = task();
                if let Ok(handle) = pool.submit(|| {
                    run();
                    panic_quietly()
                }) {
                    assert!(!handle.join().unwrap_err().is_cancelled());
                }
            }
            9 => {
                let (run, own) = (task(), pool.clone());
                drop(pool.execute(move || {
                    run();
                    drop((own.execute(task()), own.submit(task()).map(TaskHandle::join)));
                }));
            }
            10 => pool.scope(|scope| {
                for _ in 0..random.u8(..20) {
                    let run = task();
                    scope.spawn(|| (run(), scope.spawn(task())).0);
                }
                let tickets = (0..random.u8(..)).map(|_| Ticket::new());
                assert!(scope.map_unordered(tickets, Ticket::punch).all(|result| result.is_ok()));
            }),
            11 => drop(block_on(async { Some(pool.submit_async(task()).await.ok()?.await) })),
            12 => {
                if let Ok(timer) = pool.schedule(micros(random), task()) {
                    if random.bool() {
                        timer.cancel();
                    }
                    join_counting_cancels(timer);
                }
            }
            13 => {
                let (mut last_run, mut runs) = (Some(task()), 0..random.u8(..3));
                let tick = move || match runs.next() {
                    Some(_) => ControlFlow::Continue(()),
                    None => {
                        last_run.take().unwrap()();
                        ControlFlow::Break(())
                    }
                };
                let ticker = pool.schedule_at_fixed_rate(Duration::ZERO, micros(random), tick);
                drop(ticker.map(join_counting_cancels));
            }
            14 => {
                let max = random.usize(1..=6);
                pool.set_sizes(random.usize(..=max), max).unwrap();
                pool.set_keep_alive(micros(random)).unwrap();
                pool.prestart();
            }
            15 => {
                // Each is an error with some kinds of queue.
                let _ = pool.set_policy(any_policy(random));
                let _ = pool.set_queue_capacity(1 << random.u32(..12));
            }
            16 => {
                let stats = pool.stats();
                assert!(stats.active <= stats.size && stats.size <= stats.largest, "{stats}");
                assert!(stats.queued == 0 || stats.size > 0 || stats.state > State::Shutdown);
            }
            17 => drop(pool.invoke_all((0..random.u8(..9)).map(|_| task()))),
            18 => {
                let tasks = (0..4).map(|_| task()).map(|run| |_: &mut Context<'_>| run());
                drop(pool.invoke_any_timeout(tasks, micros(random)));
            }
            _ => {
                let tickets = std::iter::repeat_with(Ticket::new);
                pool.map(tickets, Ticket::punch).take(random.usize(..99)).for_each(drop);
            }
        }
    }
}

fn join_counting_cancels<T>(handle: TaskHandle<T>) -> bool {
    let is_cancelled = handle.join().is_err_and(|error| error.is_cancelled());
    CANCELLED.fetch_add(is_cancelled.into(), Relaxed);
    is_cancelled
}

/// Plays a round, and gives the number of tasks that ran and that were dropped.
fn play_round(seed: u64) -> (usize, usize) {
    let (mut random, calls, start) = (Rng::with_seed(seed), HookCalls::default(), Instant::now());
    let owner = any_pool(&mut random, &calls);
    let pool = &owner.handle();
    let mix = random.choice([Mix::Flood, Mix::Varied, Mix::WithBatches]).unwrap();
    thread::scope(|threads| {
        let play = |random| {
            let mut player = Player { pool, random, mix };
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
        let players: Vec<_> = (0..random.u8(1..=3)).map(|_| random.fork()).map(play).collect();
        // The end comes while the players are still at it.
        thread::sleep(ROUND.mul_f64(0.9));
        match random.u8(..4) {
            0 => {
                owner.shutdown_now().into_iter().for_each(Job::run);
                drop(owner);
            }
            1 => owner.shutdown_timeout(micros(&mut random)).unrun.into_iter().for_each(Job::run),
            2 => drop(owner),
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
    let explained = stats.rejected as usize + CANCELLED.swap(0, Relaxed);
    assert!(
        mix == Mix::WithBatches || dropped == explained,
        "{dropped} dropped, {explained} explained"
    );
    let [started, stopped, begun, ended, terminated] = calls.each_ref().map(|n| n.load(Relaxed));
    assert_eq!([stopped, begun, ended, terminated], [started, stats.completed, begun, 1]);
    (ran, dropped)
}

/// `None` where the system does not tell.
fn threads() -> Option<usize> {
    // Wine has the folder too, but not for the calling program.
    fs::read_dir("/proc/self/task").ok().filter(|_| cfg!(target_os = "linux")).map(Iterator::count)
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
