//! A pool, and items that record when they start.

use std::{
    mem,
    ops::Deref,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use ebbpool::{
    Config, Context, PoolHandle, Queue, WorkItem,
    testing::{Simulated, Spawner, Storage, TestBuilder, TestPool},
};

use crate::support::clock::{builder, nap};

type Body = Box<dyn FnMut(&mut Context<'_>) + Send>;
pub type Item = &'static WorkItem<Body>;

pub const fn workers(size: usize) -> Config {
    Config::new().max_size(size).queue(Queue::Bounded(2))
}

/// Which items and tasks have started, and at which second.
#[derive(Clone)]
pub struct Starts {
    clock: Arc<TestPool>,
    entries: Arc<Mutex<Vec<(&'static str, u64)>>>,
}

impl Starts {
    pub fn note(&self, name: &'static str) {
        self.entries.lock().unwrap().push((name, self.clock.elapsed().as_secs()));
    }
}

pub struct Rig<S: Storage, K: Spawner> {
    pool: TestPool<S, K>,
    pub starts: Starts,
}

impl<S: Storage, K: Spawner> Rig<S, K> {
    pub fn new(config: Config) -> Self {
        Self::from(|builder| builder.build(config).unwrap())
    }

    pub fn from(build: impl FnOnce(TestBuilder<S, K>) -> TestPool<S, K>) -> Self {
        let clock = Arc::new(builder().unstarted());
        let pool = build(builder().same_clock_as(&*clock));
        Self { pool, starts: Starts { clock, entries: Arc::default() } }
    }

    /// Another pool on the same clock.
    pub fn second_pool(&self) -> TestPool<S, K> {
        builder().same_clock_as(&self.pool).build(workers(1)).unwrap()
    }

    /// An item that takes `span`.
    pub fn item(&self, name: &'static str, span: Duration) -> Item {
        self.item_with(name, move |_, _, context| nap(span)(context))
    }

    /// An item whose function is given the pool, and the item itself.
    pub fn item_with(
        &self,
        name: &'static str,
        mut body: impl FnMut(&PoolHandle<Simulated<S, K>>, Item, &mut Context<'_>) + Send + 'static,
    ) -> Item {
        // It keeps them reachable, for the leak checker.
        static ALL: Mutex<Vec<Item>> = Mutex::new(Vec::new());
        let (pool, starts, own) = (self.handle(), self.starts.clone(), Arc::new(OnceLock::new()));
        let itself = Arc::clone(&own);
        let body: Body = Box::new(move |context| {
            starts.note(name);
            body(&pool, itself.get().copied().unwrap(), context);
        });
        let item = WorkItem::new(body, |body, context| body(context)).named(name);
        let item: Item = Box::leak(Box::new(item));
        ALL.lock().unwrap().push(item);
        own.get_or_init(|| item)
    }

    /// Submits a closure that takes `span`.
    pub fn task(&self, name: &'static str, span: Duration) {
        let starts = self.starts.clone();
        let task = move |context: &mut Context<'_>| {
            starts.note(name);
            nap(span)(context);
        };
        self.execute_with(task).unwrap();
    }

    /// Lets `span` pass, checks the pool's totals, and gives what has started since the last call.
    #[track_caller]
    pub fn run(&self, span: Duration) -> Vec<(&'static str, u64)> {
        self.advance(span);
        let stats = self.stats();
        let in_hand = (stats.active + stats.queued + stats.timers) as u64;
        assert_eq!(stats.accepted, stats.completed + stats.cancelled + in_hand, "{stats:?}");
        mem::take(&mut self.starts.entries.lock().unwrap())
    }

    /// As `run`, for a test with one item.
    #[track_caller]
    pub fn times(&self, span: Duration) -> Vec<u64> {
        self.run(span).into_iter().map(|(_, second)| second).collect()
    }
}

impl<S: Storage, K: Spawner> Deref for Rig<S, K> {
    type Target = TestPool<S, K>;

    fn deref(&self) -> &Self::Target {
        &self.pool
    }
}
