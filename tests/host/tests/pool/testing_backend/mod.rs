//! `ebbpool::testing` itself.

pub(crate) mod controls;
mod mutex;
mod repeatable;
mod seeds;
mod shared_clock;
