//! Replays what the JDK's `ThreadPoolExecutor` did. `tests/jdk-traces/README.md` has the format.

use core::{
    fmt::{self, Write},
    time::Duration,
};

use ebbpool_core::{Admission, Config, ConfigError, Policy, PoolHandle, Port, Queue, Storage};

use crate::{
    rig::Rig,
    stage::{Stage, TASKS},
};

const KEEP_ALIVE: Duration = Duration::from_secs(3600);

type Text = heapless::String<112>;

/// Why a trace did not replay.
#[derive(Debug)]
pub enum TraceError {
    /// The line is not in the format, which wants what is named here.
    Malformed(&'static str),
    /// The pool did this, and the JDK did what the line says.
    Differs(Text),
}

impl fmt::Display for TraceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed(wanted) => write!(f, "not a trace line: expected {wanted}"),
            Self::Differs(actual) => write!(f, "ebbpool gave: {actual}"),
        }
    }
}

/// One line of a trace file.
#[derive(Debug)]
pub enum Line<'a> {
    /// Empty, or a comment.
    Blank,
    /// A new scenario, and the settings of its pool.
    Pool(Config),
    /// A step, for [`Replay::step`].
    Step(&'a str),
}

impl<'a> Line<'a> {
    /// Reads a line. In fixed storage `S`, the largest queue stands in for an unbounded one.
    ///
    /// # Errors
    ///
    /// Fails on a `pool` line that is not in the format.
    pub fn parse<S: Storage>(line: &'a str) -> Result<Self, TraceError> {
        let line = line.trim_start_matches('\u{feff}').trim();
        match line.split_whitespace().next() {
            None => Ok(Self::Blank),
            Some(word) if word.starts_with('#') => Ok(Self::Blank),
            Some("pool") => config::<S>(line)
                .map(Self::Pool)
                .ok_or(TraceError::Malformed("`pool seed=N core=N max=N queue=KIND policy=NAME`")),
            Some(_) => Ok(Self::Step(line)),
        }
    }
}

fn config<S: Storage>(line: &str) -> Option<Config> {
    let field = |name: &str| {
        line.split_whitespace().find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    };
    let queue = match field("queue")? {
        "handoff" => Queue::HandOff,
        "unbounded" if S::LIMITS.queue == usize::MAX => Queue::Unbounded,
        "unbounded" => Queue::Bounded(S::LIMITS.queue),
        kind => Queue::Bounded(
            kind.strip_prefix("array:").or(kind.strip_prefix("linked:"))?.parse().ok()?,
        ),
    };
    let policy = match field("policy")? {
        "abort" => Policy::Abort,
        "caller-runs" => Policy::CallerRuns,
        "discard" => Policy::Discard,
        "discard-oldest" => Policy::DiscardOldest,
        _ => return None,
    };
    let sizes =
        Config::new().core_size(field("core")?.parse().ok()?).max_size(field("max")?.parse().ok()?);
    Some(sizes.queue(queue).policy(policy).keep_alive(KEEP_ALIVE))
}

/// How far a step got.
#[derive(Debug, PartialEq, Eq)]
pub enum Replayed {
    /// The pool did as the JDK did.
    Same,
    /// The step is a panic, and this target cannot unwind. Skip the rest of the scenario.
    CannotUnwind,
}

/// One scenario in progress.
pub struct Replay<P: Port> {
    /// A fresh pool, started with the scenario's settings.
    pub pool: PoolHandle<P>,
    /// A fresh stage.
    pub stage: &'static Stage<P>,
}

impl<P: Port> Replay<P> {
    /// Takes a step, and compares its result and the pool at rest with the line.
    ///
    /// # Errors
    ///
    /// Fails if they differ, or the line is not in the format.
    pub fn step(&self, line: &str, rig: &mut impl Rig) -> Result<Replayed, TraceError> {
        let (step, expected) = line
            .split_once('|')
            .ok_or(TraceError::Malformed("`STEP | RESULT | SIZES | RUNNING | INTERRUPTED`"))?;
        let mut words = step.split_whitespace();
        let (verb, argument) = (words.next().unwrap_or(""), words.next().unwrap_or(""));
        if verb == "panic" && rig.panic().is_none() {
            return Ok(Replayed::CannotUnwind);
        }
        let result = self.act(verb, argument, rig)?;
        let mut actual = Text::new();
        let is_same = rig.settle(&mut || {
            actual.clone_from(&result);
            self.describe(&mut actual).is_ok()
                && actual.split_whitespace().eq(expected.split_whitespace())
        });
        if verb == "expire" {
            self.set_keep_alive(KEEP_ALIVE);
        }
        if is_same { Ok(Replayed::Same) } else { Err(TraceError::Differs(actual)) }
    }

    fn act(&self, verb: &str, argument: &str, rig: &mut impl Rig) -> Result<Text, TraceError> {
        let Self { pool, stage } = self;
        let number = || {
            let number = argument.parse().ok().filter(|&number: &u8| number < TASKS);
            number.ok_or(TraceError::Malformed("a number below 64 after the step's name"))
        };
        let validity =
            |outcome: Result<(), ConfigError>| if outcome.is_ok() { "ok" } else { "invalid" };
        let last_dropped = || stage.record().last_dropped_unrun.unwrap_or(0);
        let mut text = Text::new();
        let written = match (verb, argument) {
            ("execute", _) => match pool.execute_with(stage.task(pool, number()?)) {
                Ok(Admission::Accepted) => text.write_str("accepted"),
                Ok(Admission::RanOnCaller) => text.write_str("ran-on-caller"),
                Ok(Admission::Discarded) => text.write_str("discarded"),
                Ok(Admission::DisplacedOldest) => write!(text, "displaced {}", last_dropped()),
                Ok(other) => write!(text, "{other:?}"),
                Err(_) => text.write_str("rejected"),
            },
            ("finish" | "panic", _) => {
                let was_running =
                    stage.end(pool, number()?, rig.panic().filter(|_| verb == "panic"));
                text.write_str(if was_running { "ok" } else { "not running" })
            }
            ("core", _) => text.write_str(validity(pool.set_core_size(number()?.into()))),
            ("max", _) => text.write_str(validity(pool.set_max_size(number()?.into()))),
            ("core-timeout", "on" | "off") => {
                text.write_str(validity(pool.allow_core_timeout(argument == "on")))
            }
            ("prestart", _) => write!(text, "started {}", pool.prestart()),
            ("expire", _) => {
                self.set_keep_alive(Duration::from_millis(1));
                rig.pass(Duration::from_millis(2));
                text.write_str("ok")
            }
            ("shutdown", _) => {
                pool.shutdown();
                text.write_str("ok")
            }
            ("shutdown-now", _) => {
                // A job does not know its number, but dropping it tells the stage.
                let ids = pool.shutdown_now().into_iter().map(drop).map(|()| last_dropped());
                text.write_str("returned ").and_then(|()| write_ids(&mut text, ids))
            }
            _ => {
                return Err(TraceError::Malformed("one of the steps that the format lists"));
            }
        };
        written.map_err(|_| TraceError::Malformed("a scenario of at most 32 tasks"))?;
        Ok(text)
    }

    fn set_keep_alive(&self, keep_alive: Duration) {
        assert_eq!(self.pool.set_keep_alive(keep_alive), Ok(()));
    }

    fn describe(&self, text: &mut Text) -> fmt::Result {
        let (stats, record) = (self.pool.stats(), self.stage.record());
        write!(
            text,
            " | {} {} {} {} {} {} | ",
            stats.state, stats.size, stats.active, stats.queued, stats.largest, stats.completed
        )?;
        write_ids(text, record.running.iter())?;
        text.write_str(" | ")?;
        write_ids(text, record.interrupted.iter())
    }
}

fn write_ids(text: &mut Text, mut ids: impl Iterator<Item = u8>) -> fmt::Result {
    let Some(first) = ids.next() else {
        return text.write_str("-");
    };
    write!(text, "{first}")?;
    ids.try_for_each(|id| write!(text, ",{id}"))
}
