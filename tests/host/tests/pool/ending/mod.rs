//! Shutting down, waiting for the end, and dropping a pool.

mod promptness;
mod shutdown_on_threads;
mod whoever_runs_it;
