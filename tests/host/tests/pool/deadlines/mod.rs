//! Tasks that go stale.

mod expiry;
mod stuck_workers;
