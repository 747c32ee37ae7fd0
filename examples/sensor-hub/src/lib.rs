//! A sensor hub: a serial port, a button, an accelerometer, a climate sensor and a watchdog.
//!
//! Each source of events has a work item, which owns its state. An interrupt only posts the item, so
//! no event can find the pool full. A report carries data of its own and may be shed, so it is a
//! closure.
//!
//! The crate names no backend and no hardware. `examples/firmware` runs it on FreeRTOS, and its
//! tests run it on a manual clock.
#![no_std]

mod board;
mod bus;
mod button;
mod housekeeping;
mod report;
mod serial;
mod vibration;
mod watchdog;

use core::time::Duration;

use ebbpool_core::{Config, RejectError, WorkItem, capacities};

pub use self::{board::Board, report::Report, serial::Command, vibration::WINDOW};
use self::{button::Button, serial::Serial, vibration::Vibration};

/// The memory of the pool that answers interrupts. Only the accelerometer's item ever waits there,
/// so a second worker is always left for the others.
pub type UrgentCapacities =
    capacities!(workers: 2, queue: 0, closure_bytes: 0, stack_bytes: 1792, timing: true);

/// The memory of the pool that does the slow work. In both, `timing` lets the watchdog see a job's age.
pub type BackgroundCapacities = capacities!(
    workers: 2,
    queue: 4,
    closure_bytes: size_of::<[usize; 4]>(),
    stack_bytes: 1536,
    timing: true,
);

/// The settings of the urgent pool.
pub const URGENT: Config = Config::new().timing(true);

/// The settings of the background pool. One worker keeps up with a calm day.
pub const BACKGROUND: Config =
    Config::new().core_size(1).max_size(2).keep_alive(Duration::from_millis(100)).timing(true);

/// How long the button must be still.
pub const DEBOUNCE: Duration = Duration::from_millis(20);
/// How often the climate is reported.
pub const HOUSEKEEPING_PERIOD: Duration = Duration::from_millis(200);
/// How often the watchdog looks at the pools.
pub const WATCHDOG_PERIOD: Duration = Duration::from_millis(50);
/// A job that has run for this long is stuck.
pub const STUCK_AFTER: Duration = Duration::from_millis(150);

/// The hub, to declare as a `static`.
pub struct Hub<B: Board> {
    board: &'static B,
    serial: WorkItem<Serial<B>>,
    button: WorkItem<Button<B>>,
    vibration: WorkItem<Vibration<B>>,
    housekeeping: WorkItem<&'static B>,
    watchdog: WorkItem<&'static B>,
}

impl<B: Board> Hub<B> {
    /// A hub that does nothing until it is [started](Self::start).
    pub const fn new(board: &'static B) -> Self {
        Self {
            board,
            serial: WorkItem::new(Serial::new(board), Serial::drain).named("serial"),
            button: WorkItem::new(Button::new(board), Button::settled).named("button"),
            vibration: WorkItem::new(Vibration::new(board), Vibration::drain).named("vibration"),
            housekeeping: WorkItem::new(board, housekeeping::run).named("housekeeping"),
            watchdog: WorkItem::new(board, watchdog::check).named("watchdog"),
        }
    }

    /// Starts the periodic work. Enable the interrupts afterwards.
    ///
    /// # Errors
    ///
    /// Fails if a pool is not running.
    pub fn start(&'static self) -> Result<(), RejectError> {
        self.board.background().post_every(&self.housekeeping, HOUSEKEEPING_PERIOD)?;
        self.board.urgent().post_every(&self.watchdog, WATCHDOG_PERIOD)
    }

    // A post fails only while the pool is not running, and then nobody wants the event.

    /// For the serial port's interrupt, once it has buffered what came.
    pub fn on_serial_bytes(&'static self) {
        self.board.urgent().isr().post(&self.serial).ok();
    }

    /// For the button's interrupt, on both edges. Each one starts the delay again.
    pub fn on_button_edge(&'static self) {
        self.board.urgent().isr().post_after(&self.button, DEBOUNCE).ok();
    }

    /// For the accelerometer's interrupt. Those that come before the item has run share one run.
    pub fn on_data_ready(&'static self) {
        self.board.urgent().isr().post(&self.vibration).ok();
    }
}
