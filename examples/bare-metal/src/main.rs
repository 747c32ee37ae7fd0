//! Counts primes on three harts, while the fourth hands out the ranges.
#![no_std]
#![no_main]

use ebbpool_bare_metal::Harts;
use ebbpool_core::{Config, Pool, capacities};
use semihosting::{println, process};

type Port = Harts<capacities!(workers: 3, queue: 8, closure_bytes: 16, stack_bytes: 0, results: 4)>;

static POOL: Pool<Port> = Harts::pool();

const RANGE: u32 = 25_000;

fn is_prime(number: &u32) -> bool {
    *number > 1 && (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor))
}

#[riscv_rt::entry]
fn main() -> ! {
    Harts::boot(&POOL);
    let pool = Harts::start(&POOL, Config::new()).unwrap();

    let counts = [0, 1, 2, 3].map(|part| {
        let range = part * RANGE..(part + 1) * RANGE;
        pool.submit(move || range.filter(is_prime).count()).unwrap()
    });
    let primes: usize = counts.into_iter().map(|count| count.join().unwrap()).sum();
    println!("{primes} primes below {}", 4 * RANGE);
    process::exit(0)
}
