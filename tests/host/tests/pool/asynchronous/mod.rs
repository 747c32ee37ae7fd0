//! Awaiting results, room and termination.

mod awaiting_on_threads;
mod futures;
