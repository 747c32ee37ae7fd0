//! Closures and results of awkward size and alignment, on every path through the pool.

use std::{
    cell::Cell,
    mem::MaybeUninit,
    ops::ControlFlow,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use ebbpool::{Builder, Cancel, Job, Policy, Queue, Scope, TaskHandle, ThreadPool};
use ebbpool_host_tests::occupy;

/// The largest closure that is not boxed.
const INLINE: usize = 512;

/// `N` bytes with the alignment of `A`. It checks both as it drops.
struct Cargo<A: Tallied, const N: usize>([A; 0], [u8; N]);

/// Counts by type, since a zero-sized value has nowhere to keep a counter.
trait Tallied: Send + 'static {
    fn alive() -> &'static AtomicUsize;
}

impl<A: Tallied, const N: usize> Cargo<A, N> {
    fn new() -> Self {
        A::alive().fetch_add(1, SeqCst);
        Self([], std::array::from_fn(|index| index as u8))
    }

    /// A closure with the cargo's own layout.
    fn task() -> impl FnOnce() + Send {
        let cargo = Self::new();
        let task = move || drop(cargo);
        assert_eq!(
            (size_of_val(&task), align_of_val(&task)),
            (size_of::<Self>(), align_of::<Self>())
        );
        task
    }
}

impl<A: Tallied, const N: usize> Drop for Cargo<A, N> {
    fn drop(&mut self) {
        assert!(std::hint::black_box(&raw const *self).is_aligned());
        assert!(self.1.iter().enumerate().all(|(index, &byte)| byte == index as u8));
        assert!(A::alive().fetch_sub(1, SeqCst) > 0, "dropped twice");
    }
}

fn assert_cancelled<T>(handle: TaskHandle<T>) {
    assert!(handle.join().is_err_and(|error| error.is_cancelled()));
}

fn take_every_path<A: Tallied, const N: usize>() {
    let (new, task) = (Cargo::<A, N>::new, Cargo::<A, N>::task);
    let pool = Builder::single().queue(Queue::Bounded(4)).policy(Policy::Block).build().unwrap();

    pool.execute(task()).unwrap();
    pool.submit(task()).unwrap().join().unwrap();
    drop(pool.submit(new).unwrap().join().unwrap());
    drop(pool.submit(new).unwrap());
    pool.scope(|scope| drop((scope.spawn(task()), scope.spawn(new))));
    let cargo = new();
    let runs = Cell::new(0);
    let tick = move || {
        let _owned = &cargo;
        if runs.replace(runs.get() + 1) < 2 {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    pool.schedule_with_fixed_delay(Duration::ZERO, Duration::from_nanos(1), tick)
        .unwrap()
        .join()
        .unwrap();
    pool.wait_idle();

    let busy = occupy(&pool, 1);
    assert_eq!(pool.submit(task()).unwrap().cancel(), Cancel::Removed);
    for _ in 0..4 {
        pool.execute(task()).unwrap();
    }
    pool.try_execute(task()).unwrap_err().into_task()();
    pool.try_submit(task()).unwrap_err().into_task()();
    drop(pool.try_execute_on(new(), drop).unwrap_err().into_value());
    for policy in [Policy::CallerRuns, Policy::Discard, Policy::DiscardOldest] {
        pool.set_policy(policy).unwrap();
        pool.execute(task()).unwrap();
        pool.submit(task()).unwrap();
    }
    let last = pool.submit(task()).unwrap();
    // Two are run, and two dropped.
    pool.shutdown_now().into_iter().step_by(2).for_each(Job::run);
    assert_cancelled(last);

    let handle = pool.handle();
    drop((busy, pool));
    assert_eq!((A::alive().load(SeqCst), handle.stats().panicked), (0, 0));
}

macro_rules! layouts {
    ($($test:ident: $bytes:expr, $align:literal;)*) => {$(
        #[test]
        fn $test() {
            #[repr(align($align))]
            struct Aligned;
            impl Tallied for Aligned {
                fn alive() -> &'static AtomicUsize {
                    static ALIVE: AtomicUsize = AtomicUsize::new(0);
                    &ALIVE
                }
            }
            take_every_path::<Aligned, { $bytes }>();
        }
    )*};
}

layouts! {
    a_zero_sized_value_arrives_whole: 0, 1;
    an_over_aligned_zero_sized_value_arrives_whole: 0, 4096;
    a_value_of_odd_size_arrives_whole: 13, 1;
    an_over_aligned_inline_value_arrives_whole: 32, 32;
    a_value_of_exactly_the_inline_size_arrives_whole: INLINE, 1;
    a_value_just_past_the_inline_size_arrives_whole: INLINE + 1, 1;
    an_over_aligned_boxed_value_arrives_whole: 100, 4096;
    a_large_value_arrives_whole: 1000, 8;
}

/// Under Miri, this shows that a pointer keeps its provenance, and that nothing reads the padding.
#[test]
fn pointers_beside_uninitialised_bytes_arrive_whole() {
    let (pool, total) = (ThreadPool::single(), Arc::new(AtomicUsize::new(0)));
    let task = || {
        let cargo = (Box::new(21), MaybeUninit::<[u8; 7]>::uninit(), Arc::clone(&total));
        move || {
            let cargo = cargo;
            cargo.2.fetch_add(*cargo.0, SeqCst);
            cargo
        }
    };
    let executed = task();
    pool.execute(|| drop(executed())).unwrap();
    assert_eq!(*pool.submit(task()).unwrap().join().unwrap().0, 21);
    assert_eq!(total.load(SeqCst), 42);
}

#[test]
fn closures_of_every_size_keep_their_order_and_captures_in_one_long_queue() {
    fn give<const WORDS: usize>(pool: &ThreadPool, number: usize, next: &Arc<AtomicUsize>) {
        let (next, words) = (Arc::clone(next), [number; WORDS]);
        let task = move || assert_eq!(words, [next.fetch_add(1, SeqCst); WORDS]);
        pool.execute(task).unwrap();
    }
    let (pool, next) = (ThreadPool::single(), Arc::default());
    let busy = occupy(&pool, 1);
    let sizes = [give::<0>, give::<1>, give::<2>, give::<5>, give::<62>, give::<63>, give::<130>];
    let mut random = fastrand::Rng::with_seed(1);
    let mut between = Vec::new();
    for number in 0..1000 {
        random.choice(sizes).unwrap()(&pool, number, &next);
        between.extend((0..random.usize(..16)).map(|_| pool.submit(|| panic!()).unwrap()));
    }
    random.shuffle(&mut between);
    between.iter().for_each(|task: &TaskHandle<()>| assert_eq!(task.cancel(), Cancel::Removed));
    drop(busy);
    pool.wait_idle();
    assert_eq!((next.load(SeqCst), pool.stats().panicked), (1000, 0));
}

#[test]
fn scoped_tasks_of_any_size_keep_their_captures_when_several_threads_spawn() {
    fn spawn<'scope, const WORDS: usize>(scope: &'scope Scope<'scope, '_>, number: usize) {
        let words = [number; WORDS];
        scope.spawn(move || assert_eq!(words, [number; WORDS]));
    }
    let pool = ThreadPool::fixed(3);
    pool.scope(|scope| {
        for spawner in 0..3 {
            scope.spawn(move || {
                for number in (spawner..3000).step_by(3) {
                    spawn::<1>(scope, number);
                    spawn::<50>(scope, number);
                    spawn::<600>(scope, number);
                }
            });
        }
    });
    assert_eq!(pool.stats().completed, 9003);
}

#[test]
fn a_pool_handle_is_a_pointer_and_a_key_s_hash() {
    assert_eq!(size_of::<ebbpool::PoolHandle>(), size_of::<(usize, u64)>());
}
