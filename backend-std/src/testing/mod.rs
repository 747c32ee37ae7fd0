//! The same pool on a clock and threads that a test controls.
//!
//! Workers are real threads, but exactly one runs at a time, in a fixed order, and only while the
//! test is in [`settle`](TestPool::settle), [`advance`](TestPool::advance) or
//! [`step`](TestPool::step), or waits in the pool. So a test gives the same result every time.
//!
//! ```
//! use std::time::Duration;
//!
//! use ebbpool::{Config, testing::TestPool};
//!
//! const HOUR: Duration = Duration::from_secs(3600);
//!
//! let pool = TestPool::new(Config::new().core_size(0).max_size(1).keep_alive(HOUR))?;
//! let nap = pool.submit_with(|context| context.sleep(HOUR))?;
//! assert_eq!(nap.join()?, Ok(()));
//! assert_eq!((pool.elapsed(), pool.stats().size), (HOUR, 1));
//!
//! pool.advance(HOUR);
//! assert_eq!(pool.stats().size, 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Code under test takes a [`PoolHandle<impl Port>`](ebbpool_core::PoolHandle), which a [`TestPool`]
//! derefs to.

mod builder;
mod failure;
mod interrupt;
mod mutex;
mod pool;
mod port;
mod scheduler;
mod shuffle;

pub use ebbpool_core::{Growing, Hooks, Port, Storage, capacities};

pub use self::{
    builder::TestBuilder,
    mutex::{Mutex, RawMutex},
    pool::TestPool,
    port::{OnDemand, Resident, Simulated, Spawner},
};
