//! Moving to a new stack segment, on the same thread, when the current stack is well used.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
};

/// What a segment has for nesting, on top of the stack that its innermost task is owed.
const NESTING_ROOM: usize = 4 << 20;
/// Bounds the guess at the size of a stack that was not measured when its thread started.
const GUESSED_SIZES: (usize, usize) = (64 << 10, 2 << 20);

thread_local! {
    /// The size of the thread's own stack, or zero until it is known.
    static OWN_SIZE: Cell<usize> = const { Cell::new(0) };
}

/// Notes the size of this thread's stack. A worker calls it first, while all of that is left.
pub(crate) fn measure() {
    OWN_SIZE.set(stacker::remaining_stack().unwrap_or(0));
}

/// Runs `task` with at least 7/8 of the size of this thread's stack to itself.
#[inline]
pub(crate) fn run_nested<R>(task: impl FnOnce() -> R) -> R {
    if is_well_used() { on_new_segment(task) } else { task() }
}

#[inline]
fn is_well_used() -> bool {
    let Some(left) = stacker::remaining_stack() else { return false };
    if OWN_SIZE.get() == 0 {
        OWN_SIZE.set(left.clamp(GUESSED_SIZES.0, GUESSED_SIZES.1));
    }
    left < OWN_SIZE.get() / 8 * 7
}

#[cold]
fn on_new_segment<R>(task: impl FnOnce() -> R) -> R {
    let owed = OWN_SIZE.get();
    with_segment_of(owed.saturating_add(owed.max(NESTING_ROOM)), task)
}

fn with_segment_of<R>(bytes: usize, task: impl FnOnce() -> R) -> R {
    let mut task = Some(task);
    let run = || stacker::grow(bytes, || task.take().expect("`grow` calls this once")());
    match (panic::catch_unwind(AssertUnwindSafe(run)), task) {
        (Ok(value), _) => value,
        // `grow` panics if there is no memory for a segment. What is left of this stack may do.
        (Err(_), Some(task)) => task(),
        (Err(panic), None) => panic::resume_unwind(panic),
    }
}

#[cfg(test)]
mod tests {
    use std::{hint::black_box, thread};

    use super::*;

    fn on_stack_of(bytes: usize, test: impl FnOnce() + Send + 'static) {
        let measured = || {
            measure();
            test();
        };
        thread::Builder::new().stack_size(bytes).spawn(measured).unwrap().join().unwrap();
    }

    fn nest(depth: usize, innermost: &dyn Fn()) {
        let frame = black_box([0_u8; 512]);
        if depth == 0 {
            innermost()
        } else {
            run_nested(|| nest(depth - 1, innermost))
        }
        black_box(&frame);
    }

    fn left() -> usize {
        stacker::remaining_stack().unwrap()
    }

    #[test]
    fn every_nested_task_has_most_of_the_thread_s_stack_size() {
        fn check(depth: usize, size: usize) {
            assert!(left() > size / 4 * 3);
            if depth > 0 {
                nest(100, &|| check(depth - 1, size));
            }
        }
        for size in [256 << 10, 16 << 20] {
            on_stack_of(size, move || run_nested(|| check(500, size)));
        }
    }

    #[test]
    fn a_shallow_task_stays_on_the_thread_s_own_stack() {
        on_stack_of(2 << 20, || nest(9, &|| assert!(left() < OWN_SIZE.get())));
    }

    #[test]
    fn a_thread_that_was_not_measured_nests_without_limit() {
        let small = thread::Builder::new().stack_size(128 << 10);
        small.spawn(|| nest(20_000, &|| ())).unwrap().join().unwrap();
    }

    #[test]
    fn a_panic_crosses_segments() {
        on_stack_of(128 << 10, || {
            let unwind = || panic::resume_unwind(Box::new(7));
            let panic = panic::catch_unwind(|| nest(20_000, &unwind)).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&7));
            assert!(left() < OWN_SIZE.get());
        });
    }

    #[test]
    #[cfg(unix)]
    fn a_task_runs_even_if_no_segment_can_be_had() {
        assert_eq!(with_segment_of(usize::MAX, || 7), 7);
    }
}
