//! Moving to a new stack segment, on the same thread, when the current stack is well used.
//!
//! The `unsafe` blocks only ask the OS where the calling thread's stack is.
#![allow(unsafe_code, reason = "std does not tell where a thread's stack is")]

use std::{cell::Cell, ops::Range, ptr};

use corosensei::stack::{DefaultStack, Stack};

/// What a segment has for nesting, on top of the stack that its innermost task is owed.
const NESTING_ROOM: usize = 4 << 20;
/// The most that a task is owed. A main thread's stack can be unlimited.
const LARGEST_STACK: usize = 1 << 30;

/// The stack that a thread is on.
#[derive(Clone, Copy)]
struct Current {
    /// Its lowest address. Stacks grow down on every target here.
    end: usize,
    /// A task moves to a new segment if less than this is left.
    needed: usize,
}

thread_local! {
    static CURRENT: Cell<Option<Current>> = const { Cell::new(None) };
    /// The size of the thread's own stack.
    static OWN_SIZE: Cell<usize> = const { Cell::new(0) };
    /// Kept so that a loop of joins at the end of a segment does not map one each time.
    static SPARE: Cell<Option<DefaultStack>> = const { Cell::new(None) };
}

/// Runs `task` with at least 7/8 of the size of this thread's stack to itself.
#[inline]
pub(crate) fn run_nested<R>(task: impl FnOnce() -> R) -> R {
    if is_well_used() { on_new_segment(task) } else { task() }
}

/// On a stack that is someone else's, such as a coroutine's or a sanitizer's, it gives false.
#[inline]
fn is_well_used() -> bool {
    let current = CURRENT.get().unwrap_or_else(measure_own_stack);
    let here = ptr::from_ref(&current).addr();
    here.wrapping_sub(current.end) < current.needed
}

#[cold]
fn measure_own_stack() -> Current {
    let stack = own_stack().unwrap_or_default();
    let size = stack.len().min(LARGEST_STACK);
    let current = Current { end: stack.start, needed: size - size / 8 };
    OWN_SIZE.set(size);
    CURRENT.set(Some(current));
    current
}

#[cold]
fn on_new_segment<R>(task: impl FnOnce() -> R) -> R {
    /// Undoes the move, also when the task panics.
    struct Visit {
        segment: Option<DefaultStack>,
        outer: Option<Current>,
    }
    impl Drop for Visit {
        fn drop(&mut self) {
            CURRENT.set(self.outer);
            _ = SPARE.try_with(|spare| spare.set(self.segment.take()));
        }
    }

    let needed = OWN_SIZE.get();
    let spare = SPARE.try_with(Cell::take).ok().flatten();
    let segment = spare.or_else(|| DefaultStack::new(needed + needed.max(NESTING_ROOM)).ok());
    let mut visit = Visit { segment, outer: CURRENT.get() };
    // With no memory for a segment, what is left of this stack may still do.
    let Some(segment) = &mut visit.segment else { return task() };
    CURRENT.set(Some(Current { end: segment.limit().get(), needed }));
    corosensei::on_stack(segment, task)
}

#[cfg(target_os = "linux")]
fn own_stack() -> Option<Range<usize>> {
    let (mut attributes, mut end, mut size) = (std::mem::MaybeUninit::uninit(), ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only after the first call has filled them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &raw mut end, &raw mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Some(end.addr()..end.addr() + size)
}

#[cfg(target_os = "macos")]
fn own_stack() -> Option<Range<usize>> {
    // SAFETY: the calling thread is alive.
    let (top, size) = unsafe {
        let me = libc::pthread_self();
        (libc::pthread_get_stackaddr_np(me).addr(), libc::pthread_get_stacksize_np(me))
    };
    Some(top.checked_sub(size)?..top)
}

#[cfg(windows)]
fn own_stack() -> Option<Range<usize>> {
    let (mut end, mut top) = (0, 0);
    // SAFETY: it writes one word through each pointer.
    unsafe {
        windows_sys::Win32::System::Threading::GetCurrentThreadStackLimits(
            &raw mut end,
            &raw mut top,
        );
    }
    Some(end..top)
}

#[cfg(test)]
mod tests {
    use std::{hint::black_box, panic::catch_unwind, thread};

    use super::*;

    fn on_stack_of(bytes: usize, test: impl FnOnce() + Send + 'static) {
        thread::Builder::new().stack_size(bytes).spawn(test).unwrap().join().unwrap();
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

    fn here() -> usize {
        let local = 0_u8;
        ptr::from_ref(black_box(&local)).addr()
    }

    #[test]
    fn every_nested_task_has_most_of_the_thread_s_stack_size() {
        fn check(depth: usize, size: usize) {
            assert!(here() - CURRENT.get().unwrap().end > size / 4 * 3);
            if depth > 0 {
                nest(100, &|| check(depth - 1, size));
            }
        }
        for size in [128 << 10, 16 << 20] {
            on_stack_of(size, move || run_nested(|| check(500, size)));
        }
    }

    #[test]
    fn a_shallow_task_stays_on_the_thread_s_own_stack() {
        on_stack_of(2 << 20, || nest(9, &|| assert!(own_stack().unwrap().contains(&here()))));
    }

    #[test]
    fn a_panic_crosses_segments_and_leaves_one_spare() {
        on_stack_of(128 << 10, || {
            let unwind = || std::panic::resume_unwind(Box::new(7));
            let panic = catch_unwind(|| nest(20_000, &unwind)).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&7));
            assert_eq!(CURRENT.get().unwrap().end, own_stack().unwrap().start);
            assert!(SPARE.take().is_some());
        });
    }
}
