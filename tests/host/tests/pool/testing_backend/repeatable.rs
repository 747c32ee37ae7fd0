//! The same test gives the same result every time.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
    thread,
};

use ebbpool::{Context, Policy, Queue};
use ebbpool_core::ThreadSpawner;

use crate::support::clock::*;

/// Who ran what and when, in a pool that grows, blocks, fails a spawn, is interrupted and ebbs.
fn busy_story() -> Vec<String> {
    let config = elastic(1, 3).queue(Queue::Bounded(2)).policy(Policy::BlockFor(millis(2)));
    let pool = pool(config.keep_alive(millis(4)).timing(true));
    let story = Arc::new(Mutex::new(Vec::new()));
    let tell = {
        let (story, pool) = (story.clone(), pool.handle());
        move |event: String| {
            let worker = ebbpool_core::Pool::platform_of(&pool).current_worker();
            story.lock().unwrap().push(format!("{:?} {worker:?} {event}", now(&pool)));
        }
    };
    let tick = tell.clone();
    let tick = move || {
        tick("tick".into());
        ControlFlow::Continue(())
    };
    pool.schedule_at_fixed_rate(ZERO, millis(5), tick).unwrap();
    pool.fail_next_spawn();
    let mut random = fastrand::Rng::with_seed(5);
    for n in 0..16 {
        let (length, tell_end, tell_sample) =
            (millis(random.u64(..12)), tell.clone(), tell.clone());
        let task = pool.submit_with(move |context: &mut Context<'_>| {
            tell_end(format!("{n} ended {:?}", context.sleep(length)));
        });
        let cancel = task.as_ref().ok().filter(|_| n % 5 == 4).map(|task| task.cancel());
        let sample = pool.interrupt(|isr| isr.try_execute(move || tell_sample("sample".into())));
        tell(format!("{n}: {task:?} {cancel:?} {sample:?}"));
        pool.advance(millis(random.u64(..2)));
    }
    pool.advance(millis(20));
    tell(pool.stats().to_string());
    assert_eq!((pool.stats().largest, pool.stats().size), (3, 1));
    assert!(pool.stats().rejected > 0);
    drop(pool);
    story.lock().unwrap().clone()
}

#[test]
fn a_busy_scenario_tells_the_same_story_a_thousand_times_on_a_loaded_machine() {
    let first = busy_story();
    // The runs are each other's load.
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..125).for_each(|_| assert_eq!(busy_story(), first)));
        }
    });
}
