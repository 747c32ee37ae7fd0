//! What a pool asks of the operating system: threads that end, their names and stacks, and forks.

mod adaptive;
mod fork;
mod names;
mod stacks;
mod thread_ends;
