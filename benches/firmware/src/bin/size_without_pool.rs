//! Firmware with the kernel and one task that sleeps. `size_with_pool` is the same with a pool.
#![no_std]
#![no_main]

/// Starts the task.
#[board::entry]
fn main() -> ! {
    static TASK: board::Task<1024> = board::Task::new();
    TASK.spawn(c"main", 1, || {
        board::sleep_ticks(1);
        board::exit(core::hint::black_box(0));
    });
    board::start_scheduler()
}
