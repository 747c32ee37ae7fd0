//! Tokio tasks that each await blocking work, in a loop. Every pool has the same number of threads.

use std::time::Duration;

use tokio::{runtime, task::JoinSet};

use super::WORKERS;
use crate::{measure::timed, workloads::spin};

#[derive(Clone, Copy)]
pub struct Clients {
    pub count: u64,
    pub work: Duration,
}

impl Clients {
    pub fn submit(self, calls: u64) -> f64 {
        let pool = super::ebbpool();
        let handle = pool.handle();
        self.call(calls, move |number| {
            let task = handle.submit_async(move || self.work(number));
            async { task.await.unwrap().await.unwrap() }
        })
    }

    pub fn run(self, calls: u64) -> f64 {
        let pool = super::ebbpool();
        let handle = pool.handle();
        self.call(calls, move |number| {
            let task = handle.run(move || self.work(number));
            async { task.await.unwrap() }
        })
    }

    pub fn spawn_blocking(self, calls: u64) -> f64 {
        self.call(calls, move |number| async move {
            tokio::task::spawn_blocking(move || self.work(number)).await.unwrap()
        })
    }

    pub fn blocking(self, calls: u64) -> f64 {
        blocking::set_max_blocking_threads(WORKERS.try_into().unwrap());
        self.call(calls, move |number| blocking::unblock(move || self.work(number)))
    }

    fn work(self, number: u64) -> u64 {
        spin(self.work);
        number
    }

    fn call<F>(self, calls: u64, offload: impl Fn(u64) -> F + Clone + Send + 'static) -> f64
    where
        F: Future<Output = u64> + Send,
    {
        let mut builder = runtime::Builder::new_multi_thread();
        let runtime =
            builder.worker_threads(WORKERS).max_blocking_threads(WORKERS).build().unwrap();
        let serve = |calls: u64| {
            let client = |_| {
                let offload = offload.clone();
                async move {
                    for number in 0..calls / self.count {
                        assert_eq!(offload(number).await, number);
                    }
                }
            };
            runtime.block_on(async {
                JoinSet::from_iter((0..self.count).map(client)).join_all().await
            });
        };
        // Starts the threads of the pools that start them on demand.
        serve(self.count);
        timed(calls, || serve(calls))
    }
}
