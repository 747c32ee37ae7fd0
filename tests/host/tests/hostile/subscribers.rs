//! A `tracing` subscriber is user code too.
#![cfg(feature = "tracing")]

use ebbpool::{Config, ThreadPool, testing::TestPool};
use ebbpool_host_tests::Fates;
use tracing::{Dispatch, Subscriber, dispatcher, span::Id};
use tracing_subscriber::{Layer, layer::Context, prelude::*};

use crate::support::blow_up;

#[derive(PartialEq)]
enum PanicsOn {
    Enter,
    Exit,
    Close,
}

impl<S: Subscriber> Layer<S> for PanicsOn {
    fn on_enter(&self, _: &Id, _: Context<'_, S>) {
        if *self == Self::Enter && is_worker() {
            blow_up("subscriber");
        }
    }

    fn on_exit(&self, _: &Id, _: Context<'_, S>) {
        if *self == Self::Exit && is_worker() {
            blow_up("subscriber");
        }
    }

    fn on_close(&self, _: Id, _: Context<'_, S>) {
        if *self == Self::Close {
            blow_up("subscriber");
        }
    }
}

fn is_worker() -> bool {
    std::thread::current().name() == Some("ebbpool-1")
}

#[test]
fn a_subscriber_that_panics_at_a_task_s_span_loses_neither_the_task_nor_its_result() {
    for layer in [PanicsOn::Enter, PanicsOn::Exit] {
        let subscriber = Dispatch::new(tracing_subscriber::registry().with(layer));
        let _installed = dispatcher::set_default(&subscriber);
        let _span = tracing::info_span!("request").entered();
        let (pool, fates) = (ThreadPool::single(), Fates::default());
        pool.execute(fates.task()).unwrap();
        assert_eq!(pool.submit(|| 8).unwrap().join().unwrap(), 8);
        assert_eq!(fates.ran(), 1);
    }
}

#[test]
fn a_subscriber_that_panics_as_a_task_s_span_closes_ends_no_worker() {
    let subscriber = Dispatch::new(tracing_subscriber::registry().with(PanicsOn::Close));
    let _installed = dispatcher::set_default(&subscriber);
    let pool = TestPool::new(Config::new()).unwrap();
    tracing::info_span!("request").in_scope(|| pool.execute(|| ()).unwrap());
    assert_eq!(pool.submit(|| 8).unwrap().join().unwrap(), 8);
}
