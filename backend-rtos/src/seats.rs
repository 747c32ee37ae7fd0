//! Which task is in each worker slot.
//!
//! A seat names a task only while it exists: a worker leaves its seat before it is deleted.
#![allow(unsafe_code, reason = "passes task handles to the kernel")]

use core::{
    ffi::c_void,
    ptr::null_mut,
    sync::atomic::{AtomicPtr, Ordering::Relaxed},
};

use crate::{
    capacities::Vacant,
    kernel::{self, NewTask, TaskRef},
};

/// One worker slot's task.
pub struct Seat(AtomicPtr<c_void>);

impl Vacant for Seat {
    const VACANT: Self = Self(AtomicPtr::new(null_mut()));
}

impl Seat {
    pub(crate) fn holds(&self, task: TaskRef) -> bool {
        self.0.load(Relaxed) == task.as_ptr()
    }

    /// Has `create` make the task of the slot at `index`, and seats it before it can run. Says whether
    /// it was made.
    ///
    /// # Safety
    ///
    /// The task must [leave](Self::leave) before it is deleted.
    pub(crate) unsafe fn fill(
        &self,
        task: &NewTask,
        index: usize,
        create: impl FnOnce(&NewTask) -> Option<TaskRef>,
    ) -> bool {
        let task = NewTask { number: index + 1, ..*task };
        kernel::without_task_switches(|| {
            create(&task).map(|task| self.0.store(task.as_ptr(), Relaxed)).is_some()
        })
    }

    /// For a retired worker. A new one may have its seat already.
    pub(crate) fn leave(&self, me: TaskRef) {
        kernel::without_task_switches(|| {
            if self.holds(me) {
                self.0.store(null_mut(), Relaxed);
            }
        });
    }

    #[inline(never)]
    pub(crate) fn stack_headroom(&self) -> Option<usize> {
        kernel::without_task_switches(|| {
            // SAFETY: it exists, by the module's rule, and cannot leave meanwhile.
            TaskRef::from_ptr(self.0.load(Relaxed))
                .map(|task| unsafe { kernel::stack_headroom(task) })
        })
    }
}
