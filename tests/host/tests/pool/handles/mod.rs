//! Joining and cancelling, also from a worker.

mod cancel_on_threads;
mod join_on_threads;
mod own_pool_on_threads;
mod waiting_workers;
mod waits;
