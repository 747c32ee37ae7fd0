//! Every pool under test, behind one trait.

use std::{
    sync::{Arc, Barrier, mpsc},
    thread,
    time::Duration,
};

use crossbeam_channel::{Receiver, Sender};
use ebbpool::{Builder, Policy, Queue};
use qubit_executor::service::ExecutorService;

pub trait Pool: Sync + Sized {
    /// A pool of `workers` threads. `capacity` is `None` except for the two that can be bounded.
    fn new(workers: usize, capacity: Option<usize>) -> Self;

    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// Has a worker return `value`, and waits for it, in the way that this pool's users would.
    fn round_trip(&self, value: u64) -> u64;

    /// As `new`, with every worker started and idle.
    fn started(workers: usize, capacity: Option<usize>) -> Self {
        Self::new(workers, capacity).with_workers_started(workers)
    }

    fn with_workers_started(self, workers: usize) -> Self {
        let all_running = Arc::new(Barrier::new(workers + 1));
        for _ in 0..workers {
            let all_running = Arc::clone(&all_running);
            self.execute(move || _ = all_running.wait());
        }
        all_running.wait();
        thread::sleep(Duration::from_millis(2));
        self
    }
}

pub struct Ebbpool(pub ebbpool::ThreadPool);

impl Pool for Ebbpool {
    fn new(workers: usize, capacity: Option<usize>) -> Self {
        let queue = match capacity {
            None => return Self(ebbpool::ThreadPool::fixed(workers)),
            Some(0) => Queue::HandOff,
            Some(capacity) => Queue::Bounded(capacity),
        };
        Self(Builder::fixed(workers).queue(queue).policy(Policy::Block).build().unwrap())
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.execute(task).unwrap();
    }

    fn round_trip(&self, value: u64) -> u64 {
        self.0.submit(move || value).unwrap().join().unwrap()
    }
}

enum Message {
    Task(Box<dyn FnOnce() + Send>),
    Echo(u64),
}

/// Plain threads on a crossbeam channel, with a second channel for replies.
pub struct Channel {
    tasks: Option<Sender<Message>>,
    replies: Receiver<u64>,
    threads: Vec<thread::JoinHandle<()>>,
}

impl Pool for Channel {
    fn new(workers: usize, capacity: Option<usize>) -> Self {
        let (tasks, inbox) =
            capacity.map_or_else(crossbeam_channel::unbounded, crossbeam_channel::bounded);
        let (outbox, replies) = crossbeam_channel::unbounded();
        let spawn = |_| {
            let (inbox, outbox) = (inbox.clone(), outbox.clone());
            thread::spawn(move || {
                for message in inbox {
                    match message {
                        Message::Task(task) => task(),
                        Message::Echo(value) => outbox.send(value).unwrap(),
                    }
                }
            })
        };
        Self { tasks: Some(tasks), replies, threads: (0..workers).map(spawn).collect() }
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.tasks.as_ref().unwrap().send(Message::Task(Box::new(task))).unwrap();
    }

    fn round_trip(&self, value: u64) -> u64 {
        self.tasks.as_ref().unwrap().send(Message::Echo(value)).unwrap();
        self.replies.recv().unwrap()
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.tasks = None;
        self.threads.drain(..).for_each(|thread| thread.join().unwrap());
    }
}

impl Pool for rayon::ThreadPool {
    fn new(workers: usize, _: Option<usize>) -> Self {
        rayon::ThreadPoolBuilder::new().num_threads(workers).build().unwrap()
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn(task);
    }

    fn round_trip(&self, value: u64) -> u64 {
        self.install(|| value)
    }
}

impl Pool for threadpool::ThreadPool {
    fn new(workers: usize, _: Option<usize>) -> Self {
        Self::new(workers)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }

    fn round_trip(&self, value: u64) -> u64 {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.execute(move || sender.send(value).unwrap());
        receiver.recv().unwrap()
    }
}

impl Pool for rusty_pool::ThreadPool {
    fn new(workers: usize, _: Option<usize>) -> Self {
        Self::new(workers, workers, Duration::from_secs(60))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }

    fn round_trip(&self, value: u64) -> u64 {
        self.evaluate(move || value).await_complete()
    }
}

impl Pool for tokio::runtime::Runtime {
    fn new(workers: usize, _: Option<usize>) -> Self {
        tokio::runtime::Builder::new_current_thread().max_blocking_threads(workers).build().unwrap()
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn_blocking(task);
    }

    fn round_trip(&self, value: u64) -> u64 {
        self.block_on(self.spawn_blocking(move || value)).unwrap()
    }
}

pub struct Qubit(qubit_thread_pool::FixedThreadPool);

impl Pool for Qubit {
    fn new(workers: usize, _: Option<usize>) -> Self {
        let builder = qubit_thread_pool::FixedThreadPool::builder().pool_size(workers);
        Self(builder.unbounded_queue().build().unwrap())
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        let mut task = Some(task);
        self.0.submit(move || task.take().map(|task| task()).ok_or(())).unwrap();
    }

    fn round_trip(&self, value: u64) -> u64 {
        self.0.submit_callable(move || Ok::<u64, ()>(value)).unwrap().get().unwrap()
    }
}

impl Drop for Qubit {
    fn drop(&mut self) {
        self.0.shutdown();
        self.0.wait_termination();
    }
}
