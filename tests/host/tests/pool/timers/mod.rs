//! Tasks that run later, and sleeping.

mod extremes;
mod once;
mod periodic;
mod random;
mod real_clock_on_threads;
mod sleep;
mod workers;
