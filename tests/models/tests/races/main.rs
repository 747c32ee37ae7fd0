//! Races between a pool's threads.
#![cfg(loom)]

mod admission;
mod blocking;
mod bound;
mod deadlines;
mod deques;
mod ending;
mod flags;
mod futures;
mod handles;
mod items;
mod lanes;
mod scopes;
mod timers;
mod workers;
