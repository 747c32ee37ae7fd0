//! Counts how often each row takes the pool's lock, which is what would limit it on many cores.

use crate::{measure::median, rows::Row};

pub fn report(rows: Vec<Row>) {
    println!("| {:34} | Holds of the lock a task |\n| {:34} | --- |", "Row", "---");
    // A pool on one core would need a process of its own, and has no cores to contend.
    for mut row in rows.into_iter().filter(|row| !row.is_on_one_core) {
        let count = |_| {
            let before = ebbpool_core::holds();
            (row.entrants[0].run)();
            (ebbpool_core::holds() - before) as f64 / row.tasks as f64
        };
        let holds = median((0..3).map(count).collect());
        println!("| {:34} | {holds:.3} |", row.name);
    }
}
