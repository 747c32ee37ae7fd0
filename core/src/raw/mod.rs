//! The `unsafe` code under the executor. Each module opens with its rules, and has a safe API.

pub(crate) mod closure;
pub(crate) mod group;
pub(crate) mod item;
pub(crate) mod job;
pub(crate) mod list;
pub(crate) mod lock;
pub(crate) mod monitor;
pub(crate) mod named_ref;
#[cfg(feature = "alloc")]
pub(crate) mod pages;
pub(crate) mod slots;
pub(crate) mod task;
pub(crate) mod waiters;
