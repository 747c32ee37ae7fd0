//! `tracing` with deadlines, a full pool and tasks that are run in place.
#![cfg(feature = "tracing")]

use std::fmt;

use ebbpool::Policy;
use ebbpool_host_tests::isolation::in_child;
use tracing::{Event, Span, Subscriber, field::Field, info_span};
use tracing_subscriber::{Layer, layer::Context, prelude::*};

use crate::support::pairs::*;

/// Calls its closure with each event's message.
struct OnMessage<F>(F);

impl<S: Subscriber, F: Fn(String) + 'static> Layer<S> for OnMessage<F> {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            if field.name() == "message" {
                self.0(format!("{value:?}"));
            }
        });
    }
}

fn subscribe(on_message: impl Fn(String) + Send + Sync + 'static) {
    tracing_subscriber::registry().with(OnMessage(on_message)).init();
}

/// Workers use the global subscriber, so each test needs a process of its own.
fn alone(test: impl FnOnce()) {
    if let Some(output) = in_child(test) {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn an_expiry_is_logged_at_the_deadline() {
    alone(|| {
        let (pool, log) = (pool(workers(1)), Log::new());
        let seen = log.clone();
        subscribe(move |message| seen.note(message));
        stick(&pool, &pool, 1, HOUR);
        pool.with_deadline(SECOND).execute(|| ()).unwrap();
        log.take();
        pool.advance(SECOND);
        assert_eq!(log.take(), ["task expired"]);
    });
}

#[test]
fn a_layer_may_submit_to_a_full_pool_whatever_the_policy() {
    alone(|| {
        let (pool, log) = (pool(bounded(1, 1)), Log::new());
        stick(&pool, &pool, 2, HOUR);
        let (own, seen) = (pool.handle(), log.clone());
        subscribe(move |message| {
            seen.note(message);
            drop(own.execute(|| ()));
        });
        for (policy, message) in [
            (Policy::Abort, "task refused"),
            (Policy::Discard, "task discarded"),
            (Policy::DiscardOldest, "task displaced"),
        ] {
            pool.set_policy(policy).unwrap();
            drop(pool.execute(|| ()));
            assert_eq!(log.take(), [message]);
        }
    });
}

#[test]
fn a_task_with_no_span_does_not_log_in_its_joiner_s() {
    alone(|| {
        subscribe(drop);
        let span_name = || Span::current().metadata().map(|span| span.name());
        let (pool, shared) = (pool(workers(1)), Log::new());
        let sender = shared.clone();
        let joiner = move || {
            let task: ebbpool::TaskHandle<_, _> = shared.take().remove(0);
            (task.join().unwrap(), span_name())
        };
        let joiner = info_span!("joiner").in_scope(|| pool.submit(joiner).unwrap());
        sender.note(pool.submit(span_name).unwrap());
        assert_eq!(joiner.join().unwrap(), (None, Some("joiner")));
    });
}
