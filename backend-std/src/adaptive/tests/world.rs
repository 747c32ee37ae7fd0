//! A pool, its tasks and its machine, simulated event by event. Times are in seconds.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
    time::Duration,
};

use fastrand::Rng;

use crate::adaptive::{reading::Reading, tuner::Tuner};

pub const MAX_SIZE: usize = 512;
const QUOTA_PERIOD: f64 = 0.1;
const NEVER: f64 = f64::INFINITY;

/// It takes a permit if it needs one, computes, waits, and gives the permit back.
#[derive(Clone, Copy)]
pub struct Task {
    pub work: f64,
    pub wait: f64,
    pub needs_permit: bool,
}

#[derive(Clone, Copy)]
pub struct Workload<'a> {
    pub tasks: u64,
    /// Makes the task that has this number.
    pub task: &'a dyn Fn(u64, &mut Rng) -> Task,
    pub permits: usize,
    /// The time between arrivals. With zero, all are queued at the start.
    pub gap: f64,
}

#[derive(Clone, Copy)]
pub struct Machine {
    pub cores: usize,
    /// Threads that never wait, in other processes and in this one.
    pub neighbours: usize,
    pub siblings: usize,
    /// In processors. When a period's share is spent, the whole process stops until the next.
    pub quota: f64,
    /// A reading comes late by up to this.
    pub jitter: f64,
    /// The processor time that is read moves in steps of this.
    pub tick: f64,
}

impl Machine {
    /// As `available_parallelism` counts them.
    pub fn processors(&self) -> usize {
        (self.quota as usize).clamp(1, self.cores)
    }
}

pub struct Outcome {
    pub time: f64,
    pub completed: u64,
    /// The time and the number of threads, at each reading.
    pub sizes: Vec<(f64, usize)>,
}

impl Outcome {
    pub fn size_at(&self, time: f64) -> usize {
        self.sizes.iter().rfind(|&&(at, _)| at <= time).map_or(0, |&(_, size)| size)
    }

    pub fn largest(&self) -> usize {
        self.sizes.iter().map(|&(_, size)| size).max().unwrap()
    }

    pub fn mean_size(&self) -> f64 {
        let area = self.sizes.windows(2).map(|pair| (pair[1].0 - pair[0].0) * pair[1].1 as f64);
        area.sum::<f64>() / self.time
    }
}

/// Tasks by the time at which they move on. The bits of positive numbers sort as the numbers do.
#[derive(Default)]
struct Agenda(BinaryHeap<Reverse<(u64, u64, bool)>>);

impl Agenda {
    fn push(&mut self, time: f64, task: Task) {
        self.0.push(Reverse((time.to_bits(), task.wait.to_bits(), task.needs_permit)));
    }

    fn next(&self) -> f64 {
        self.0.peek().map_or(NEVER, |first| f64::from_bits(first.0.0))
    }

    fn pop_due(&mut self, now: f64) -> Option<Task> {
        if self.next() > now + 1e-9 {
            return None;
        }
        let Reverse((_, wait, needs_permit)) = self.0.pop()?;
        Some(Task { work: 0.0, wait: f64::from_bits(wait), needs_permit })
    }
}

pub struct World<'a> {
    workload: Workload<'a>,
    machine: Machine,
    task_random: Rng,
    machine_random: Rng,
    now: f64,
    /// The work that a thread would have done if it had computed from the start.
    progress: f64,
    computing: Agenda,
    waiting: Agenda,
    wanting_permit: VecDeque<Task>,
    processor_time: f64,
    period_end: f64,
    quota_left: f64,
    limit: usize,
    size: usize,
    started: u64,
    completed: u64,
}

impl<'a> World<'a> {
    pub fn new(workload: Workload<'a>, machine: Machine, seed: u64) -> Self {
        Self {
            workload,
            machine,
            task_random: Rng::with_seed(seed),
            machine_random: Rng::with_seed(!seed),
            now: 0.0,
            progress: 0.0,
            computing: Agenda::default(),
            waiting: Agenda::default(),
            wanting_permit: VecDeque::new(),
            processor_time: 0.0,
            period_end: QUOTA_PERIOD,
            quota_left: machine.quota * QUOTA_PERIOD,
            limit: machine.processors(),
            size: 0,
            started: 0,
            completed: 0,
        }
    }

    /// The time that a pool of this size takes, or `give_up` if that is less.
    pub fn fixed(mut self, size: usize, give_up: f64) -> f64 {
        self.limit = size;
        self.run_until(give_up);
        self.now
    }

    pub fn adaptive(mut self, give_up: f64) -> Outcome {
        let (mut tuner, mut sizes) = (Tuner::default(), vec![(0.0, 0)]);
        let mut pause = Duration::ZERO;
        while !self.is_done() && self.now < give_up {
            let (then, completed, processor_time) = (self.now, self.completed, self.read_clock());
            let lateness = self.machine.jitter * self.machine_random.f64();
            self.run_until(self.now + pause.as_secs_f64() + lateness);
            sizes.push((self.now, self.size));
            let processors = self.machine.processors();
            let busy = (self.read_clock() - processor_time) / processors as f64;
            (self.limit, pause) = tuner.decide(&Reading {
                elapsed: Duration::from_secs_f64(self.now - then),
                completed: self.completed - completed,
                busy: Duration::from_secs_f64(busy),
                active: self.active(),
                has_backlog: self.arrived() > self.started,
                core_size: processors,
                max_size: MAX_SIZE,
            });
        }
        Outcome { time: self.now, completed: self.completed, sizes }
    }

    fn read_clock(&self) -> f64 {
        (self.processor_time / self.machine.tick).floor() * self.machine.tick
    }

    fn is_done(&self) -> bool {
        self.completed == self.workload.tasks
    }

    fn active(&self) -> usize {
        (self.started - self.completed) as usize
    }

    fn arrived(&self) -> u64 {
        (((self.now + 1e-9) / self.workload.gap) as u64).min(self.workload.tasks)
    }

    /// It goes on past `end` while the quota has the process stopped.
    fn run_until(&mut self, end: f64) {
        self.move_tasks_on();
        while !self.is_done() && self.now < end - 1e-9 {
            self.pass_time(end);
            self.move_tasks_on();
        }
    }

    /// Moves to the next event.
    fn pass_time(&mut self, end: f64) {
        let ours = (self.computing.0.len() + self.machine.siblings) as f64;
        let speed = (self.machine.cores as f64 / (ours + self.machine.neighbours as f64)).min(1.0);
        let arrival = (self.arrived() + 1) as f64 * self.workload.gap;
        let arrival = if arrival > self.now { arrival } else { NEVER };
        let step = (end.min(self.period_end).min(self.waiting.next()).min(arrival) - self.now)
            .min((self.computing.next() - self.progress) / speed)
            .min(self.quota_left / (ours * speed));
        self.now += step;
        self.progress += step * speed;
        self.processor_time += step * speed * ours;
        self.quota_left -= step * speed * ours;
        if self.quota_left < 1e-9 || self.now > self.period_end - 1e-9 {
            self.now = self.period_end;
            self.period_end += QUOTA_PERIOD;
            self.quota_left = self.machine.quota * QUOTA_PERIOD;
        }
    }

    fn move_tasks_on(&mut self) {
        while let Some(task) = self.computing.pop_due(self.progress) {
            self.waiting.push(self.now + task.wait, task);
        }
        while let Some(task) = self.waiting.pop_due(self.now) {
            self.completed += 1;
            self.workload.permits += usize::from(task.needs_permit);
        }
        while self.active() < self.limit && self.started < self.arrived() {
            let mut task = (self.workload.task)(self.started, &mut self.task_random);
            // Equal tasks that share the processors equally would stay in step, as real ones do not.
            task.work *= 0.5 + self.task_random.f64();
            self.started += 1;
            if task.needs_permit {
                self.wanting_permit.push_back(task);
            } else {
                self.computing.push(self.progress + task.work, task);
            }
        }
        while self.workload.permits > 0
            && let Some(task) = self.wanting_permit.pop_front()
        {
            self.workload.permits -= 1;
            self.computing.push(self.progress + task.work, task);
        }
        self.size = self.size.min(self.limit).max(self.active());
    }
}
