//! A program, as plain data.

use std::{fmt, iter, time::Duration};

use ebbpool::Config;

pub type TaskId = usize;
pub type LaneId = usize;
pub type ItemId = usize;

pub struct Program {
    pub backend: Backend,
    pub config: Config,
    pub lanes: Vec<LanePlan>,
    pub items: Vec<ItemPlan>,
    pub tasks: Vec<Task>,
    /// What the test's own thread does.
    pub steps: Vec<Step>,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    /// Growing storage, and threads that start on demand.
    Host,
    /// Fixed storage and resident threads. A tick of zero is an exact clock.
    Chip { tick: Duration },
}

#[derive(Clone, Copy, Debug)]
pub struct LanePlan {
    pub parent: Option<LaneId>,
    pub limit: usize,
    /// The keys of one parent are one set, and have one limit.
    pub is_key: bool,
}

#[derive(Debug)]
pub struct ItemPlan {
    pub takes: Duration,
    /// What each of its first runs does to the item itself, as it ends.
    pub own_calls: Vec<ItemCall>,
}

#[derive(Clone, Copy, Debug)]
pub enum ItemCall {
    Post,
    After(Duration),
    Within(Duration),
    Every(Duration),
    Withdraw,
}

#[derive(Debug)]
pub struct Task {
    pub route: Route,
    pub steps: Vec<Step>,
    pub panics: bool,
}

/// The modifiers of the handle that a task is given to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Route {
    pub lane: Option<LaneId>,
    pub deadline: Option<Duration>,
    pub priority: i32,
}

#[derive(Debug)]
pub enum Step {
    /// A task sleeps. The test moves the clock on, and checks the pool at rest.
    Sleep(Duration),
    /// A task takes time, whatever interrupts it.
    Spend(Duration),
    Submit(TaskId, Door),
    /// Does nothing if the task has no handle at that moment. Nor does `Cancel`.
    Join(TaskId),
    Cancel(TaskId),
    Open(Batch),
    Item {
        item: ItemId,
        call: ItemCall,
        is_interrupt: bool,
    },
    WaitForItem(ItemId),
    CancelAll(LaneId),
    Shutdown,
    ShutdownNow,
    Control(Control),
}

/// The steps that only the test's thread takes.
#[derive(Debug)]
pub enum Control {
    Reconfigure(Config),
    FailNextSpawn,
    SetLimit(LaneId, usize),
    Pause(LaneId, Duration),
    WaitForLane(LaneId),
    WaitIdle,
    Run(TaskId),
    SubmitAsync(TaskId),
    DropFuture(TaskId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Door {
    Execute,
    TryExecute,
    Submit,
    TrySubmit,
    Interrupt,
    Schedule(Duration),
    /// With this fixed delay, for `REPEATS` runs.
    Repeat(Duration),
}

pub const REPEATS: usize = 3;

/// Tasks with one route, which their opener waits for.
#[derive(Debug)]
pub struct Batch {
    pub kind: BatchKind,
    pub tasks: Vec<TaskId>,
}

#[derive(Debug)]
pub enum BatchKind {
    /// Its body spawns the tasks, takes the steps `meanwhile`, and ends as `then` says.
    Scope {
        meanwhile: Vec<Step>,
        then: ScopeEnd,
    },
    /// The reader drops the map after `reads` results.
    Map {
        is_scoped: bool,
        is_ordered: bool,
        reads: usize,
    },
    InvokeAll,
    InvokeAny,
    /// Submits the tasks, and reads them as they finish.
    Completions,
}

#[derive(Clone, Copy, Debug)]
pub enum ScopeEnd {
    Leave,
    JoinEach,
    Cancel,
    Panic,
}

#[derive(Clone, Copy, Debug)]
pub struct Ending {
    /// A lane that is paused just before.
    pub paused: Option<LaneId>,
    pub way: Way,
}

#[derive(Clone, Copy, Debug)]
pub enum Way {
    Drop,
    Shutdown,
    Timeout(Duration),
    /// The jobs that come back are run or dropped, once every handle has been joined.
    Now {
        runs_jobs: bool,
    },
}

impl Program {
    /// The lanes that a task is in, from the innermost.
    pub fn lanes_of(&self, task: TaskId) -> impl Iterator<Item = LaneId> {
        iter::successors(self.tasks[task].route.lane, |&lane| self.lanes[lane].parent)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn list(f: &mut fmt::Formatter<'_>, name: &str, parts: &[impl fmt::Debug]) -> fmt::Result {
            parts.iter().enumerate().try_for_each(|(id, part)| writeln!(f, "{name} {id}: {part:?}"))
        }
        writeln!(f, "{:?}, {:?}", self.backend, self.config)?;
        list(f, "lane", &self.lanes)?;
        list(f, "item", &self.items)?;
        list(f, "task", &self.tasks)?;
        list(f, "step", &self.steps)?;
        write!(f, "{:?}", self.ending)
    }
}
