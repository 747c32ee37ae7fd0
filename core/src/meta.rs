//! What the pool records of each job.

use crate::{extras::Extras, port::WorkerId, time::Instant};

/// What a handle gives to each task that it submits.
#[derive(Clone, Copy)]
pub struct Options {
    pub(crate) name: Option<&'static str>,
    pub(crate) priority: i32,
}

impl Options {
    pub(crate) const DEFAULT: Self = Self { name: None, priority: 0 };
}

/// How the queue treats a job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Class {
    /// The only class that `DiscardOldest` may drop.
    Plain,
    /// A task of `invoke_all` or `invoke_any`.
    #[cfg_attr(not(feature = "alloc"), expect(dead_code))]
    Kept,
    /// A scoped task or an item of a `map`.
    Batch,
    /// Holds a timer slot until it starts. This class and the next two take no room in the queue.
    Timer,
    /// Holds a timer slot until its handle resolves.
    Periodic,
    Item,
}

impl Class {
    #[inline]
    pub(crate) fn takes_room(self) -> bool {
        matches!(self, Self::Plain | Self::Kept | Self::Batch)
    }
}

/// `time` separates the fields that start as zero, so that the compiler calls no `memset`.
#[repr(C)]
pub(crate) struct Meta {
    pub(crate) options: Options,
    /// Its number among the jobs that have joined its list. It wraps.
    pub(crate) arrival: u32,
    /// How many closures had entered the queue's ring when it joined the queue. It wraps.
    #[cfg(feature = "alloc")]
    pub(crate) ring_position: u32,
    /// When a timer is due. For other jobs, with timing on, when they were accepted.
    pub(crate) time: Instant,
    pub(crate) class: Class,
    /// How many of its nested lanes have let it in.
    pub(crate) lanes_held: u8,
    pub(crate) extras: Extras,
}

impl Meta {
    #[inline]
    pub(crate) const fn new(options: Options, class: Class, extras: Extras) -> Self {
        Self {
            time: Instant::NEVER,
            options,
            arrival: 0,
            class,
            lanes_held: 0,
            #[cfg(feature = "alloc")]
            ring_position: 0,
            extras,
        }
    }

    #[inline]
    pub(crate) fn arrived_before(&self, other: &Self) -> bool {
        (self.arrival.wrapping_sub(other.arrival) as i32) < 0
    }

    /// Whether it may start without the pool's lock, which would record its name and apply its rules.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn may_buffer(&self) -> bool {
        self.class == Class::Batch && self.options.name.is_none() && !self.extras.has_rules()
    }
}

/// Where a job was last put. The numbers tell one of several lists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    /// In a buffer, or in a thread's hands.
    Elsewhere,
    Queue(usize),
    Mailbox(WorkerId),
    Running(WorkerId),
    Timers(usize),
    Lane(usize),
    /// Out of the pool, with a user's `Job`.
    Returned,
    /// Scoped, and left for its scope to run because the pool cannot.
    Stranded,
}

impl Place {
    #[inline]
    pub(crate) const fn to_bits(self) -> u32 {
        let (tag, number) = match self {
            Self::Elsewhere => (0, 0),
            Self::Queue(list) => (1, list),
            Self::Mailbox(id) => (2, id.index()),
            Self::Running(id) => (3, id.index()),
            Self::Timers(list) => (4, list),
            Self::Lane(lane) => (5, lane),
            Self::Returned => (6, 0),
            Self::Stranded => (7, 0),
        };
        (number as u32) << 3 | tag
    }

    #[inline]
    pub(crate) const fn from_bits(bits: u32) -> Self {
        let number = (bits >> 3) as usize;
        match bits & 7 {
            0 => Self::Elsewhere,
            1 => Self::Queue(number),
            2 => Self::Mailbox(WorkerId::new(number)),
            3 => Self::Running(WorkerId::new(number)),
            4 => Self::Timers(number),
            5 => Self::Lane(number),
            6 => Self::Returned,
            _ => Self::Stranded,
        }
    }
}
