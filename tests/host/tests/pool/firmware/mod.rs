//! Fixed storage, interrupts and ticks, on the testing backend.

mod fixed_storage;
mod interrupts;
mod portable;
mod scenarios;
mod ticks;
