//! What fits a pool with fixed storage. These errors come from a build, and not from a check.
#![allow(unexpected_cfgs, reason = "`wrong` picks a mistake")]

use ebbpool_core::Pool;
use ebbpool_host_tests::careless::Careless;

fn main() {
    let pool = Pool::<Careless>::handle(Careless::pool());

    let capture = [0_u8; 16];
    // error: this closure is too large for the pool: raise `closure_bytes`
    #[cfg(wrong = "an executed closure one byte too large")]
    let capture = [0_u8; 17];
    pool.execute(move || println!("{capture:?}")).unwrap();

    let capture = [0_u8; 16];
    // error: this closure is too large for the pool: raise `closure_bytes`
    #[cfg(wrong = "a scoped closure one byte too large")]
    let capture = [0_u8; 17];
    pool.scope(|scope| scope.spawn(move || println!("{capture:?}")).cancel());

    let make = || [0_u8; 16];
    // error: result is too large for the pool: raise `closure_bytes`
    #[cfg(wrong = "a result one byte too large")]
    let make = || [0_u8; 17];
    pool.submit(make).unwrap();

    // error: raise `timers`
    #[cfg(wrong = "a timer with no timer slots")]
    pool.schedule(std::time::Duration::ZERO, make).unwrap();
}
