//! Three stages in a row, each with its own workers, 5 µs of work an item and four slots.

use std::{hint::black_box, thread, time::Duration};

use crossbeam_channel::bounded;

use super::WORKERS;
use crate::{
    measure::timed,
    pools::{Ebbpool, Pool},
    workloads::spin,
};

const SLOTS: usize = 4;

fn stage(item: u64) -> u64 {
    spin(Duration::from_micros(5));
    black_box(item)
}

/// Both programs are timed from starting their threads to joining them.
pub fn ebbpool(items: u64) -> f64 {
    timed(items, || {
        let [first, second, third] = [(); 3].map(|()| Ebbpool::new(WORKERS, Some(SLOTS)).0);
        for item in 0..items {
            let (second, third) = (second.handle(), third.handle());
            let task = move || {
                let item = stage(item);
                let task = move || {
                    let item = stage(item);
                    third.execute(move || _ = stage(item)).unwrap();
                };
                second.execute(task).unwrap();
            };
            first.execute(task).unwrap();
        }
        // Each drains into the next.
        drop([first, second, third]);
    })
}

pub fn channels(items: u64) -> f64 {
    timed(items, || {
        thread::scope(|scope| {
            let (source, mut inbox) = bounded(SLOTS);
            for _ in 0..2 {
                let (outbox, next_inbox) = bounded(SLOTS);
                for _ in 0..WORKERS {
                    let (inbox, outbox) = (inbox.clone(), outbox.clone());
                    scope.spawn(move || {
                        inbox.iter().for_each(|item| outbox.send(stage(item)).unwrap())
                    });
                }
                inbox = next_inbox;
            }
            for _ in 0..WORKERS {
                let inbox = inbox.clone();
                scope.spawn(move || inbox.iter().for_each(|item| _ = stage(item)));
            }
            (0..items).for_each(|item| source.send(item).unwrap());
        });
    })
}
