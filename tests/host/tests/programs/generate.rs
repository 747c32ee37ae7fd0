//! Makes a program from a seed.
//!
//! No program has a cycle of waits, so every one must end. Each lane has a rank, and each task a floor,
//! which in a lane is that lane's rank. A task waits only for tasks that were made before it, and that
//! are either in a lane above its floor, or in no lane and with a floor that is no lower. The exception is a task
//! that joins a new one of its own lane, where the pool must report a wait that cannot end.

use std::time::Duration;

use ebbpool::{Config, Policy, Queue};
use fastrand::Rng;

use crate::program::*;

/// The most workers and queue slots, which is what the chip has.
pub const WORKERS: usize = 4;
pub const SLOTS: usize = 4;

const DEEPEST: usize = 3;

/// A program that uses everything hides one feature's fault behind another's shutdown or cancel. So each
/// leaves some out.
struct Features {
    deadlines: bool,
    priorities: bool,
    timers: bool,
    batches: bool,
    cancels: bool,
    panics: bool,
    interrupts: bool,
    steering: bool,
    reloads: bool,
    failed_starts: bool,
    early_ends: bool,
    own_lane_joins: bool,
}

/// Whose steps are being made.
#[derive(Clone, Copy)]
struct Author {
    /// 0 for the test's thread.
    depth: usize,
    floor: usize,
}

struct Generator {
    random: Rng,
    is_host: bool,
    uses: Features,
    lanes: Vec<LanePlan>,
    /// The lanes that take tasks, with their ranks.
    ranks: Vec<(LaneId, usize)>,
    /// The lanes whose limit may change.
    steered: Vec<LaneId>,
    items: usize,
    tasks: Vec<Task>,
    most_tasks: usize,
    /// The tasks that have a handle, each with the highest floor from which it may be joined.
    handles: Vec<(TaskId, Option<usize>)>,
    futures: Vec<TaskId>,
}

pub fn program(seed: u64) -> Program {
    let mut random = Rng::with_seed(seed);
    let is_host = random.u8(..4) > 0;
    let mut one_in = |odds| random.u8(..odds) == 0;
    let uses = Features {
        deadlines: is_host && one_in(2),
        priorities: one_in(3),
        timers: one_in(2),
        batches: !one_in(3),
        cancels: one_in(2),
        panics: one_in(3),
        interrupts: one_in(if is_host { 6 } else { 2 }),
        steering: one_in(2),
        reloads: one_in(3),
        failed_starts: is_host && one_in(10),
        early_ends: one_in(4),
        own_lane_joins: one_in(3),
    };
    let generator = Generator {
        is_host,
        uses,
        lanes: Vec::new(),
        ranks: Vec::new(),
        steered: Vec::new(),
        items: if one_in(if is_host { 4 } else { 2 }) { 2 } else { 0 },
        tasks: Vec::new(),
        most_tasks: random.usize(3..60),
        handles: Vec::new(),
        futures: Vec::new(),
        random,
    };
    generator.program()
}

impl Generator {
    fn program(mut self) -> Program {
        if self.is_host {
            self.plan_lanes();
        }
        let tick = self.millis(0, 1);
        let backend = if self.is_host { Backend::Host } else { Backend::Chip { tick } };
        let config = self.config();
        let items = Vec::from_iter((0..self.items).map(|item| self.item(item)));
        let steps = self.steps(Author { depth: 0, floor: 0 }, 6 + self.most_tasks);
        let ending = self.ending();
        Program { backend, config, lanes: self.lanes, items, tasks: self.tasks, steps, ending }
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.random.u8(..odds) == 0
    }

    fn millis(&mut self, least: u64, most: u64) -> Duration {
        Duration::from_millis(self.random.u64(least..=most))
    }

    fn config(&mut self) -> Config {
        let (max, capacity) = (self.random.usize(1..=WORKERS), self.random.usize(1..=SLOTS));
        let core = self.random.usize(0..=max);
        let queue = match self.random.u8(..8) {
            0 => Queue::HandOff,
            1..=3 if self.uses.priorities => Queue::Priority(capacity),
            4..=5 if self.is_host => Queue::Unbounded,
            _ => Queue::Bounded(capacity),
        };
        let policy = match self.random.u8(..10) {
            0 => Policy::Abort,
            1 => Policy::Discard,
            2 if queue != Queue::HandOff => Policy::DiscardOldest,
            3 => Policy::Custom,
            4 => Policy::BlockFor(self.millis(1, 5)),
            5..=6 => Policy::CallerRuns,
            _ => Policy::Block,
        };
        Config::new()
            .core_size(core)
            .max_size(max)
            .queue(queue)
            .policy(policy)
            .grow_first(queue == Queue::Unbounded || self.random.bool())
            .keep_alive(self.millis(1, 20))
            .allow_core_timeout(self.one_in(4))
            .timing(self.one_in(4))
            .cancel_timers_on_shutdown(self.one_in(4))
    }

    fn plan_lanes(&mut self) {
        let mut families = [0, 1, 2, 3, 4];
        self.random.shuffle(&mut families);
        for family in families.into_iter().take(self.random.usize(0..=3)) {
            let (limit, key_limit) = (self.random.usize(1..=3), self.random.usize(1..=2));
            let rank = self.ranks.len() + 1;
            match family {
                0 | 1 => _ = self.add_lane(None, limit, false, rank),
                2 => (0..3).for_each(|key| _ = self.add_lane(None, key_limit, true, rank + key)),
                // Lanes that share permits share a rank.
                3 => {
                    let outer = Some(self.add_lane(None, limit, false, rank));
                    for is_key in [false, true, true] {
                        self.add_lane(outer, key_limit, is_key, rank);
                    }
                }
                // With a permit for each key, the keys may wait for each other.
                _ => {
                    let outer = Some(self.lanes.len());
                    self.lanes.push(LanePlan { parent: None, limit: 4, is_key: false });
                    (0..4).for_each(|key| _ = self.add_lane(outer, 1, true, rank + key));
                }
            }
        }
    }

    fn add_lane(
        &mut self,
        parent: Option<LaneId>,
        limit: usize,
        is_key: bool,
        rank: usize,
    ) -> LaneId {
        let lane = self.lanes.len();
        self.lanes.push(LanePlan { parent, limit, is_key });
        self.ranks.push((lane, rank));
        if !is_key && self.uses.steering {
            self.steered.push(lane);
        }
        lane
    }

    fn item(&mut self, item: ItemId) -> ItemPlan {
        let own_calls = (0..self.random.u8(..5)).map(|_| self.item_call(item)).collect();
        ItemPlan { takes: self.millis(0, 4), own_calls }
    }

    /// Item 0 has no period, so a wait for it ends. A period leaves the pool time to be idle.
    fn item_call(&mut self, item: ItemId) -> ItemCall {
        match self.random.u8(..10) {
            0..=1 => ItemCall::After(self.millis(0, 10)),
            2..=3 => ItemCall::Within(self.millis(0, 10)),
            4 if item > 0 => ItemCall::Every(self.millis(15, 20)),
            5 => ItemCall::Withdraw,
            _ => ItemCall::Post,
        }
    }

    fn ending(&mut self) -> Ending {
        let way = match self.random.u8(..5) {
            0..=1 => Way::Drop,
            2 => Way::Shutdown,
            3 => Way::Timeout(self.millis(0, 30)),
            _ => Way::Now { runs_jobs: self.random.bool() },
        };
        let paused = if self.one_in(3) { self.random.choice(&self.steered).copied() } else { None };
        Ending { paused, way }
    }

    fn steps(&mut self, author: Author, most: usize) -> Vec<Step> {
        let count = self.random.usize(most / 3..=most);
        let mut steps = Vec::new();
        while steps.len() < count {
            let Some(step) = self.step(author) else { continue };
            let follower = match step {
                Step::Submit(task, _) if author.depth > 0 && self.random.bool() => {
                    self.joinable(author).contains(&task).then_some(Step::Join(task))
                }
                _ => None,
            };
            steps.push(step);
            steps.extend(follower);
        }
        steps
    }

    /// Gives nothing if the step that it drew does not suit this program or author.
    fn step(&mut self, author: Author) -> Option<Step> {
        let may_add_tasks = author.depth < DEEPEST && self.tasks.len() < self.most_tasks;
        Some(match self.random.u8(..40) {
            0..=7 => Step::Sleep(self.millis(1, 8)),
            8..=9 if author.depth > 0 => Step::Spend(self.millis(1, 12)),
            10..=19 if may_add_tasks => self.submission(author),
            20..=22 if may_add_tasks && self.uses.batches => Step::Open(self.batch(author)),
            23..=24 => {
                let joinable = self.joinable(author);
                Step::Join(self.random.choice(joinable)?)
            }
            25..=26 if self.uses.cancels => Step::Cancel(self.recent_handle()?),
            27..=31 if self.items > 0 => {
                let item = self.random.usize(..self.items);
                let is_interrupt = self.uses.interrupts && self.random.bool();
                Step::Item { item, call: self.item_call(item), is_interrupt }
            }
            32 if self.items > 0 && self.one_in(2) => Step::WaitForItem(0),
            33 if self.uses.cancels => Step::CancelAll(*self.random.choice(&self.steered)?),
            34 if self.uses.early_ends && self.one_in(3) => {
                if self.random.bool() {
                    Step::Shutdown
                } else {
                    Step::ShutdownNow
                }
            }
            35.. if author.depth == 0 => Step::Control(self.control(author)?),
            _ => return None,
        })
    }

    fn control(&mut self, author: Author) -> Option<Control> {
        let lane = self.random.choice(&self.steered).copied();
        Some(match self.random.u8(..16) {
            0..=2 if self.uses.reloads => Control::Reconfigure(self.config()),
            3..=4 if self.uses.failed_starts => Control::FailNextSpawn,
            5..=6 => Control::SetLimit(lane?, self.random.usize(1..=3)),
            7..=8 => Control::Pause(lane?, self.millis(1, 10)),
            9 => Control::WaitForLane(lane?),
            10 if self.one_in(2) => Control::WaitIdle,
            11..=14 if self.is_host => {
                let (route, floor) = self.route(author, false);
                let task = self.task(author, route, floor);
                self.futures.push(task);
                if self.random.bool() { Control::Run(task) } else { Control::SubmitAsync(task) }
            }
            15 if self.uses.cancels => Control::DropFuture(*self.futures.last()?),
            _ => return None,
        })
    }

    fn joinable(&self, author: Author) -> Vec<TaskId> {
        let may_join = |&&(_, from): &&(_, _)| from >= Some(author.floor);
        self.handles.iter().rev().filter(may_join).take(4).map(|&(task, _)| task).collect()
    }

    fn recent_handle(&mut self) -> Option<TaskId> {
        self.random.choice(self.handles.iter().rev().take(6)).map(|&(task, _)| task)
    }

    fn submission(&mut self, author: Author) -> Step {
        let door = match self.random.u8(..14) {
            0..=1 => Door::Execute,
            2 => Door::TryExecute,
            3 => Door::TrySubmit,
            4..=5 if self.uses.interrupts => Door::Interrupt,
            6..=8 if self.uses.timers => Door::Schedule(self.millis(0, 15)),
            9 if self.uses.timers => Door::Repeat(self.millis(1, 6)),
            _ => Door::Submit,
        };
        let is_awaited = self.random.bool();
        let (route, floor) = match door {
            Door::Interrupt => (Route::default(), author.floor),
            _ => self.route(author, is_awaited),
        };
        // A task that repeats makes no others, since each can be submitted only once.
        let depth = if matches!(door, Door::Repeat(_)) { DEEPEST } else { author.depth };
        let task = self.task(Author { depth, ..author }, route, floor);
        if !matches!(door, Door::Execute | Door::TryExecute | Door::Interrupt) {
            self.handles.push((task, floor.checked_sub(usize::from(route.lane.is_some()))));
        }
        Step::Submit(task, door)
    }

    fn batch(&mut self, author: Author) -> Batch {
        let (route, floor) = self.route(author, true);
        let most = if self.one_in(6) { 12 } else { 4 };
        let count = self.random.usize(1..=most);
        let tasks = Vec::from_iter((0..count).map(|_| self.task(author, route, floor)));
        let kind = match self.random.u8(..if self.is_host { 10 } else { 4 }) {
            0..=3 => {
                let then = match self.random.u8(..4) {
                    0 if self.uses.cancels => ScopeEnd::Cancel,
                    1 => ScopeEnd::JoinEach,
                    2 if self.uses.panics => ScopeEnd::Panic,
                    _ => ScopeEnd::Leave,
                };
                let mut meanwhile = self.steps(author, 2);
                // The pool may be left with work that only the scope's end clears.
                meanwhile.retain(|step| {
                    !matches!(step, Step::Control(Control::WaitIdle | Control::WaitForLane(_)))
                });
                BatchKind::Scope { meanwhile, then }
            }
            4..=6 => BatchKind::Map {
                is_scoped: self.one_in(3),
                is_ordered: self.random.bool(),
                reads: if self.uses.cancels && self.one_in(4) { count / 2 } else { count },
            },
            7 => BatchKind::InvokeAll,
            8 => BatchKind::InvokeAny,
            _ => BatchKind::Completions,
        };
        Batch { kind, tasks }
    }

    /// A route, and the floor of the tasks that take it.
    fn route(&mut self, author: Author, is_awaited: bool) -> (Route, usize) {
        let allowed = self.ranks.iter().filter(|&&(_, rank)| !is_awaited || rank > author.floor);
        let allowed = Vec::from_iter(allowed.copied());
        let lane = if self.one_in(3) { None } else { self.random.choice(allowed) };
        let route = Route {
            lane: lane.map(|(lane, _)| lane),
            deadline: (self.uses.deadlines && self.one_in(3)).then(|| self.millis(0, 20)),
            priority: if self.uses.priorities { self.random.i32(-1..=1) } else { 0 },
        };
        (route, lane.map_or(author.floor + self.random.usize(..2), |(_, rank)| rank))
    }

    /// Whether no lane is round this one, or inside it.
    fn is_flat(&self, lane: LaneId) -> bool {
        self.lanes[lane].parent.is_none() && self.lanes.iter().all(|it| it.parent != Some(lane))
    }

    fn task(&mut self, submitter: Author, route: Route, floor: usize) -> TaskId {
        let author = Author { depth: submitter.depth + 1, floor };
        let mut steps = self.steps(author, 3);
        let is_flat = route.lane.is_some_and(|lane| self.is_flat(lane));
        if self.uses.own_lane_joins && is_flat && author.depth < DEEPEST && self.one_in(2) {
            let task = self.task(author, route, floor);
            steps.extend([Step::Submit(task, Door::Submit), Step::Join(task)]);
        }
        let panics = self.uses.panics && self.one_in(6);
        self.tasks.push(Task { route, steps, panics });
        self.tasks.len() - 1
    }
}
