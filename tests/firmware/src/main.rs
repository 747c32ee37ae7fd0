//! Checks ebbpool-rtos on the real kernel. The first failure panics, which ends the run.
//!
//! Its one argument is the file of JDK traces to replay.
#![no_std]
#![no_main]

mod c_export;
mod clock;
mod counter;
mod fixture;
#[cfg(feature = "heap")]
mod forgotten_mutex;
#[cfg(feature = "heap")]
mod heap;
mod interrupts;
mod items;
mod locking;
// The build with a heap leaves out INCLUDE_xTaskGetSchedulerState, which the mutex needs.
#[cfg(not(feature = "heap"))]
mod mutex;
mod notifications;
mod shared;
mod stale_clock;
mod starting;
mod stopwatch;
mod storm;
mod storm_items;
mod trace_file;
mod workers;

use board::{Task, checks::KERNEL, println};

macro_rules! run {
    ($($(#[$condition:meta])* $check:path,)*) => {$(
        $(#[$condition])*
        {
            println!("{}", stringify!($check));
            // Inlined, the checks' frames would add up.
            core::hint::black_box($check as fn())();
        }
    )*};
}

/// Starts the task that runs the checks.
#[board::entry]
fn main() -> ! {
    static CHECKS: Task<2816> = Task::new();
    #[cfg(feature = "heap")]
    starting::submit_before_the_scheduler_starts();
    #[cfg(not(feature = "heap"))]
    mutex::lock_before_the_scheduler_starts(starting::submit_before_the_scheduler_starts);
    CHECKS.spawn(c"checks", fixture::BELOW_WORKERS, run_all);
    board::start_scheduler()
}

fn run_all() {
    run! { starting::a_task_submitted_before_the_scheduler_started_has_run, }
    if KERNEL.cores == 1 && KERNEL.preempts {
        run_those_that_rely_on_priorities();
    }
    #[cfg(feature = "heap")]
    if KERNEL.cores == 1 {
        run! { heap::retired_workers_do_not_use_up_the_heap, }
    }
    run! {
        starting::a_stack_below_the_minimum_is_refused,
        starting::a_failed_start_leaves_the_pool_to_start_once,
        locking::a_joiner_above_the_workers_loses_no_wake_up,
        notifications::a_pool_s_waits_leave_a_pending_notification_alone,
        notifications::a_pool_s_wake_ups_do_not_end_a_wait_for_a_notification,
        #[cfg(not(feature = "heap"))]
        mutex::jobs_that_sleep_while_they_hold_it_lose_no_update,
        #[cfg(not(feature = "heap"))]
        mutex::it_can_be_moved_between_uses,
        shared::the_scenarios_pass,
        shared::the_jdk_s_traces_replay,
    }
    if KERNEL.preempts {
        run! { storm::every_task_has_exactly_one_fate, }
    }
    board::exit(0);
}

/// In these, no task runs while a more urgent one is ready.
fn run_those_that_rely_on_priorities() {
    run! {
        clock::a_sleep_can_end_on_tick_zero,
        clock::a_timer_can_be_due_on_tick_zero,
        clock::three_hours_take_three_hours,
        clock::a_wait_beyond_the_tick_range_ends_on_time,
        clock::a_delay_is_never_early_and_lets_others_run,
        stale_clock::a_job_that_ends_a_tickless_sleep_has_not_waited,
        stale_clock::a_delay_that_ends_a_tickless_sleep_is_on_time,
        stale_clock::each_delay_begins_as_its_sleep_ends_though_the_worker_is_blocked,
        stale_clock::a_timer_set_while_the_scheduler_is_suspended_is_on_time,
        items::an_interrupt_s_delay_is_on_time_while_the_core_worker_blocks,
        items::a_run_s_own_time_out_keeps_a_post_that_came_during_it,
        items::a_new_delay_keeps_a_run_that_has_come_due,
        items::a_post_leaves_a_pending_delay_alone,
        items::withdrawing_during_a_run_stops_an_item_that_arms_itself,
        items::a_flush_within_a_limit_runs_while_records_keep_coming,
        items::a_period_that_an_interrupt_sets_does_not_drift,
        items::withdrawing_the_last_delay_allows_the_deepest_sleep,
        items::a_delay_set_by_a_handler_that_holds_off_the_tick_is_not_early,
        starting::the_minimum_stack_carries_a_worker_through_its_life,
        interrupts::an_idle_worker_runs_as_the_interrupt_ends,
        interrupts::an_empty_pool_grows_only_if_its_stacks_are_static,
        interrupts::a_full_pool_gives_the_buffer_back_whatever_its_policy,
        interrupts::the_interrupt_handle_also_works_in_a_task,
        // Of these cores, those with atomics have a priority mask.
        #[cfg(all(target_arch = "arm", target_has_atomic = "32"))]
        locking::an_interrupt_above_the_kernel_never_waits_for_the_pool,
        workers::workers_retire_and_regrow_while_the_idle_task_starves,
        workers::headroom_shrinks_by_what_a_task_uses,
        workers::a_watchdog_learns_which_job_is_stuck,
        workers::timing_counts_the_wait_behind_a_busy_worker,
        workers::the_handler_is_offered_what_does_not_fit,
        workers::a_priority_queue_runs_the_urgent_first,
        c_export::a_pended_call_waits_for_room_no_longer_than_it_was_told,
        #[cfg(not(feature = "heap"))]
        mutex::its_holder_runs_at_the_priority_of_a_waiter,
        #[cfg(not(feature = "heap"))]
        mutex::a_forgotten_guard_keeps_it_locked_through_a_move,
        #[cfg(feature = "heap")]
        forgotten_mutex::a_worker_that_still_holds_a_mutex_is_not_freed,
        #[cfg(feature = "heap")]
        heap::retiring_gives_the_stack_back,
        #[cfg(feature = "heap")]
        heap::running_out_gives_the_closure_back,
    }
}
