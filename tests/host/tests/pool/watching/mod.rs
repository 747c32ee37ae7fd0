//! Hooks, stats, messages and logs.

mod hooks_on_threads;
mod logging;
mod messages;
mod messages_on_threads;
mod running;
mod timing;
