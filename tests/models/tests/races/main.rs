//! Races between the threads round the state machine.
#![cfg(loom)]

mod admission;
mod blocking;
mod flags;
mod futures;
mod handles;
mod scopes;
mod timers;
