//! Races between the threads round the state machine.
#![cfg(loom)]

mod admission;
mod blocking;
mod bound;
mod buffers;
mod deadlines;
mod ending;
mod flags;
mod futures;
mod handles;
mod items;
mod lanes;
mod scopes;
mod timers;
mod workers;
