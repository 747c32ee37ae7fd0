//! Where a task goes, and what a full pool does with it.

mod blocking;
mod blocking_on_threads;
mod failed_starts_on_threads;
mod order_on_threads;
mod policies_on_threads;
mod priorities_on_threads;
mod room;
