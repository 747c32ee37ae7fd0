//! Tasks that borrow: a flat scope, a tree in one scope, and nested scopes, even and uneven.

use std::{hint::black_box, time::Duration};

use ebbpool::{Scope, ThreadPool};

use super::sum_below;
use crate::{measure::timed, workloads::spin};

pub fn flat_ebbpool(tasks: u64) -> f64 {
    let pool = super::ebbpool();
    timed(tasks, || {
        pool.scope(|scope| (0..tasks).for_each(|n| _ = scope.spawn(move || _ = black_box(n))));
    })
}

pub fn flat_rayon(tasks: u64) -> f64 {
    let pool = super::rayon();
    timed(tasks, || {
        pool.in_place_scope(|scope| {
            (0..tasks).for_each(|n| scope.spawn(move |_| _ = black_box(n)));
        });
    })
}

/// `tasks` is one less than a power of two, here and for rayon.
pub fn tree_ebbpool(tasks: u64) -> f64 {
    fn spawn_tree<'scope>(scope: &'scope Scope<'scope, '_>, tasks: u64) {
        scope.spawn(move || {
            if tasks > 1 {
                spawn_tree(scope, tasks / 2);
                spawn_tree(scope, tasks / 2);
            }
        });
    }
    let pool = super::ebbpool();
    timed(tasks, || pool.scope(|scope| spawn_tree(scope, tasks)))
}

pub fn tree_rayon(tasks: u64) -> f64 {
    fn spawn_tree(scope: &rayon::Scope<'_>, tasks: u64) {
        scope.spawn(move |scope| {
            if tasks > 1 {
                spawn_tree(scope, tasks / 2);
                spawn_tree(scope, tasks / 2);
            }
        });
    }
    let pool = super::rayon();
    timed(tasks, || pool.scope(|scope| spawn_tree(scope, tasks)))
}

fn leaf(number: u64) -> u64 {
    spin(Duration::from_micros(2));
    number
}

fn sum_ebbpool(pool: &ThreadPool, numbers: &[u64]) -> u64 {
    if let [number] = numbers {
        return leaf(*number);
    }
    let (left, right) = numbers.split_at(numbers.len() / 2);
    pool.scope(|scope| {
        let right = scope.spawn(|| sum_ebbpool(pool, right));
        sum_ebbpool(pool, left) + right.join().unwrap()
    })
}

fn sum_rayon(numbers: &[u64]) -> u64 {
    if let [number] = numbers {
        return leaf(*number);
    }
    let (left, right) = numbers.split_at(numbers.len() / 2);
    let (left, right) = rayon::join(|| sum_rayon(left), || sum_rayon(right));
    left + right
}

/// The root is a task too, so that only the workers compute, as under rayon's `install`.
fn on_ebbpool(leaves: u64, root: impl Fn(&ThreadPool, &[u64]) -> u64 + Sync) -> f64 {
    let (pool, numbers) = (super::ebbpool(), Vec::from_iter(0..leaves));
    timed(leaves, || {
        let total = pool.scope(|scope| scope.spawn(|| root(&pool, &numbers)).join().unwrap());
        assert_eq!(total, sum_below(leaves));
    })
}

fn on_rayon(leaves: u64, root: impl Fn(&[u64]) -> u64 + Sync) -> f64 {
    let (pool, numbers) = (super::rayon(), Vec::from_iter(0..leaves));
    timed(leaves, || assert_eq!(pool.install(|| root(&numbers)), sum_below(leaves)))
}

pub fn divide_ebbpool(leaves: u64) -> f64 {
    on_ebbpool(leaves, sum_ebbpool)
}

pub fn divide_rayon(leaves: u64) -> f64 {
    on_rayon(leaves, sum_rayon)
}

/// Just long enough for the other worker to take the large half. The first worker is then of use
/// only if it helps with the task that it waits for.
fn trivial_half() {
    spin(Duration::from_micros(300));
}

pub fn uneven_ebbpool(leaves: u64) -> f64 {
    on_ebbpool(leaves, |pool, numbers| {
        pool.scope(|scope| {
            let large_half = scope.spawn(|| sum_ebbpool(pool, numbers));
            trivial_half();
            large_half.join().unwrap()
        })
    })
}

pub fn uneven_rayon(leaves: u64) -> f64 {
    on_rayon(leaves, |numbers| rayon::join(trivial_half, || sum_rayon(numbers)).1)
}
