//! All of core's `unsafe` code. Each file opens with its rules and exports a safe API: a mistake in
//! the code that uses it can panic, leak or hang, but not touch freed memory, run a closure twice or
//! let a scope end early.
//!
//! | File | Holds |
//! |---|---|
//! | `lock` | the lock, and the guard that proves that it is held |
//! | `link` | an intrusive list |
//! | `wait` | the threads and futures that wait, in such lists |
//! | `job` | a task with its type erased, and its one owner |
//! | `submission` | a closure that its submitter still owns, until the pool accepts it |
//! | `task` | the result cell that a job shares with its handle |
//! | `item` | a job that brings its own memory |
//! | `scope` | the count that lets jobs borrow |
//! | `list`, `ring` | containers of jobs |
//! | `memory`, `pages` | where jobs live |
//! | `named_ref` | a static pool's handle and a name, in two words |
//! | `current` | the running task's context, for `std` |
//!
//! One rule is left to the callers: a job goes only to its own pool's lists and `Memory`. No code in
//! this crate has two pools in hand at once.
#![allow(unsafe_code)]

pub(crate) mod current;
pub(crate) mod item;
pub(crate) mod job;
mod link;
pub(crate) mod list;
pub(crate) mod lock;
pub(crate) mod memory;
pub(crate) mod named_ref;
#[cfg(feature = "std")]
mod pages;
pub(crate) mod ring;
pub(crate) mod scope;
pub(crate) mod submission;
pub(crate) mod task;
pub(crate) mod wait;

/// Guards code that must not unwind, and is forgotten at its end. It holds the reason.
struct AbortOnDrop(&'static str);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        // With no `std`, a panic during unwinding is the only way to abort.
        panic!("{}", self.0);
    }
}
