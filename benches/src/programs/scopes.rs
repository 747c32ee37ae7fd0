//! Tasks that borrow: a flat scope, a tree in one scope, and nested scopes.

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

pub fn divide_ebbpool(leaves: u64) -> f64 {
    fn sum(pool: &ThreadPool, numbers: &[u64]) -> u64 {
        if let [number] = numbers {
            return leaf(*number);
        }
        let (left, right) = numbers.split_at(numbers.len() / 2);
        pool.scope(|scope| {
            let right = scope.spawn(|| sum(pool, right));
            sum(pool, left) + right.join().unwrap()
        })
    }
    let (pool, numbers) = (super::ebbpool(), Vec::from_iter(0..leaves));
    timed(leaves, || {
        // The root is a task too, so that only the workers compute, as under rayon's `install`.
        let total = pool.scope(|scope| scope.spawn(|| sum(&pool, &numbers)).join().unwrap());
        assert_eq!(total, sum_below(leaves));
    })
}

pub fn divide_rayon(leaves: u64) -> f64 {
    fn sum(numbers: &[u64]) -> u64 {
        if let [number] = numbers {
            return leaf(*number);
        }
        let (left, right) = numbers.split_at(numbers.len() / 2);
        let (left, right) = rayon::join(|| sum(left), || sum(right));
        left + right
    }
    let (pool, numbers) = (super::rayon(), Vec::from_iter(0..leaves));
    timed(leaves, || assert_eq!(pool.install(|| sum(&numbers)), sum_below(leaves)))
}
