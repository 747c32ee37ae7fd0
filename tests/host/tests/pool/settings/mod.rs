//! Building a pool, and changing it.

mod changing;
mod construction_on_threads;
mod keep_alive;
mod live_on_threads;
mod service_on_threads;
