//! What a program's threads have seen, and the rules that it must keep.
//!
//! A call takes effect at some moment before it returns, and other threads may run meanwhile. So most
//! calls are noted twice: what *may* follow is noted before the call, and what *must* follow after it.
//! The clock stands still unless a call waits.

mod fates;
mod interrupts;
mod items;
mod limits;
mod rest;
mod waits;

use std::{
    collections::HashMap,
    fmt, mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread::{self, ThreadId},
    time::Duration,
};

use ebbpool::Settings;

use self::{items::ItemRecord, limits::Limit};
use crate::program::*;

#[derive(Clone)]
pub struct Shared(Arc<Mutex<Ledger>>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Actor {
    Test,
    Task(TaskId),
    Item(ItemId),
}

/// How a task was given to the pool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Offer {
    Door(Door),
    Run,
    /// It has its turn from the first poll, but is not the pool's until there is room.
    SubmitAsync,
    Scoped,
    /// The pool took it from an iterator that began with the task `first`, and may submit it later.
    Lazy {
        first: TaskId,
    },
}

/// An actor that is running, perhaps inside another.
pub struct Frame {
    actor: Actor,
    pub submitting: Option<TaskId>,
    pub awaited: Vec<Actor>,
    /// Whether the end of any one of those ends the wait.
    pub awaits_any: bool,
}

#[derive(Default)]
struct Record {
    offer: Option<Offer>,
    /// The actor whose batch it is in.
    opener: Option<Actor>,
    is_from_test_thread: bool,
    is_after_shutdown: bool,
    /// The numbers of the events at which its submission began and returned.
    offered: usize,
    accepted: Option<usize>,
    is_refused: bool,
    due: Duration,
    earliest_deadline: Option<Duration>,
    latest_deadline: Option<Duration>,
    may_be_cancelled: bool,
    cancelled_at: Option<Duration>,
    /// When the body of its scope panicked, which interrupts it but lets it start.
    abandoned_at: Option<Duration>,
    is_removed: bool,
    runs: usize,
    is_running: bool,
    dropped_at: Option<Duration>,
}

pub struct Ledger {
    pub now: Duration,
    /// What the hooks have counted.
    pub workers: usize,
    pub completed: u64,
    pub terminations: usize,
    /// A start may have failed, or an interrupt may have needed a thread that it could not start.
    pub may_lack_threads: bool,
    /// The pool has terminated, and the test runs the jobs that came back.
    pub is_over: bool,
    program: Arc<Program>,
    /// How late a wait may end.
    slack: Duration,
    tasks: Vec<Record>,
    items: Vec<ItemRecord>,
    lanes: Vec<Limit>,
    /// How many calls of `cancel_all` are under way, for each lane.
    cancelling: Vec<usize>,
    max_size: Limit,
    /// All that the pool has had, in order.
    settings: Vec<Settings>,
    test_thread: ThreadId,
    stacks: HashMap<ThreadId, Vec<Frame>>,
    may_be_shut_down: bool,
    is_shut_down: bool,
    may_stop_from: Option<Duration>,
    stopped_at: Option<Duration>,
    events: Vec<String>,
    first_fault: Option<String>,
    is_verbose: bool,
}

impl Shared {
    pub fn new(program: Arc<Program>, is_verbose: bool) -> Self {
        let test_thread = thread::current().id();
        Self(Arc::new(Mutex::new(Ledger {
            now: Duration::ZERO,
            workers: 0,
            completed: 0,
            terminations: 0,
            may_lack_threads: false,
            is_over: false,
            slack: match program.backend {
                Backend::Host => Duration::ZERO,
                Backend::Chip { tick } => tick,
            },
            tasks: program.tasks.iter().map(|_| Record::default()).collect(),
            items: program.items.iter().map(|_| ItemRecord::default()).collect(),
            lanes: program.lanes.iter().map(|lane| Limit::new(lane.limit)).collect(),
            cancelling: vec![0; program.lanes.len()],
            max_size: Limit::new(0),
            settings: Vec::new(),
            test_thread,
            stacks: HashMap::from([(test_thread, vec![Frame::new(Actor::Test)])]),
            may_be_shut_down: false,
            is_shut_down: false,
            may_stop_from: None,
            stopped_at: None,
            events: Vec::new(),
            first_fault: None,
            is_verbose,
            program,
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Frame {
    fn new(actor: Actor) -> Self {
        Self { actor, submitting: None, awaited: Vec::new(), awaits_any: false }
    }
}

impl Record {
    /// Whether the pool has it, and has yet to start it or its next run.
    fn is_waiting(&self) -> bool {
        self.accepted.is_some() && !self.is_running && self.dropped_at.is_none()
    }

    fn is_timer(&self) -> bool {
        matches!(self.offer, Some(Offer::Door(Door::Schedule(_) | Door::Repeat(_))))
    }

    fn period(&self) -> Option<Duration> {
        if let Some(Offer::Door(Door::Repeat(period))) = self.offer { Some(period) } else { None }
    }
}

impl Ledger {
    pub fn note(&mut self, event: fmt::Arguments<'_>) {
        let actors = Vec::from_iter(self.stack().iter().map(|frame| frame.actor));
        let line = format!("{:?} {actors:?}: {event}", self.now);
        if self.is_verbose {
            eprintln!("{line}");
        }
        self.events.push(line);
    }

    /// A fault is kept for the test's thread, since the pool would catch a task's panic.
    fn require(&mut self, holds: bool, fault: fmt::Arguments<'_>) {
        if !holds {
            self.note(format_args!("FAULT: {fault}"));
            self.first_fault.get_or_insert(format!("at {:?}: {fault}", self.now));
        }
    }

    #[track_caller]
    pub fn assert_no_fault(&self) {
        if let Some(fault) = &self.first_fault {
            panic!("{fault}");
        }
    }

    fn stack(&mut self) -> &mut Vec<Frame> {
        self.stacks.entry(thread::current().id()).or_default()
    }

    /// The frame of the calling actor.
    pub fn frame(&mut self) -> &mut Frame {
        self.stack().last_mut().unwrap()
    }

    fn is_test_thread(&self) -> bool {
        thread::current().id() == self.test_thread
    }

    /// The stacks of the workers that are running something.
    fn busy_workers(&self) -> impl Iterator<Item = &[Frame]> {
        let stacks = self.stacks.values().map(Vec::as_slice);
        stacks.filter(|stack| stack.first().is_some_and(|frame| frame.actor != Actor::Test))
    }

    /// Says whether the actor is to take its steps, and then to call `ends`.
    pub fn starts(&mut self, actor: Actor) -> bool {
        self.note(format_args!("starts {actor:?}"));
        if self.is_over {
            if let Actor::Task(task) = actor {
                self.count_run(task);
            }
            return false;
        }
        self.check_thread_may_run(actor);
        match actor {
            Actor::Task(task) => {
                self.count_run(task);
                self.check_start_time(task);
                self.tasks[task].is_running = true;
                self.check_lanes(task);
            }
            Actor::Item(item) => self.item_starts(item),
            Actor::Test => unreachable!(),
        }
        self.stack().push(Frame::new(actor));
        self.check_max_size();
        true
    }

    pub fn ends(&mut self) {
        self.note(format_args!("ends"));
        match self.stack().pop().unwrap().actor {
            Actor::Task(task) => {
                let record = &mut self.tasks[task];
                record.is_running = false;
                record.due = self.now + record.period().unwrap_or_default();
            }
            Actor::Item(item) => self.items[item].is_running = false,
            Actor::Test => unreachable!(),
        }
    }

    /// Makes the last checks, and gives the events.
    pub fn close(&mut self, stats: &ebbpool::Stats) -> Vec<String> {
        self.check_ended(&Vec::from_iter(0..self.tasks.len()));
        self.check_no_post_was_lost();
        self.check_last_stats(stats);
        self.assert_no_fault();
        mem::take(&mut self.events)
    }
}
