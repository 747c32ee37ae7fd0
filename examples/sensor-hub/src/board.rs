//! All that the hub needs of its platform.

use ebbpool_core::{InterruptParker, PoolHandle, Port};
use embedded_hal::i2c::I2c;
use lock_api::{Mutex, RawMutex};

use crate::{Hub, Report};

/// The pools and the drivers, on the chip or in a test.
pub trait Board: Sized + Sync + 'static {
    /// The port of the [`urgent`](Self::urgent) pool.
    type Urgent: Port<Platform: InterruptParker>;
    /// The port of the [`background`](Self::background) pool.
    type Background: Port;
    /// `ebbpool_rtos::RawMutex` on the chip, and `ebbpool::testing::RawMutex` in a test.
    type RawMutex: RawMutex;
    /// The driver of the sensors' bus. It may sleep through a transfer.
    type Bus: I2c;

    /// The hub on this board, so that one of its items can post another.
    fn hub(&self) -> &'static Hub<Self>;

    /// The pool that was started with [`URGENT`](crate::URGENT), at the higher priority.
    fn urgent(&self) -> PoolHandle<Self::Urgent>;

    /// The pool that was started with [`BACKGROUND`](crate::BACKGROUND).
    fn background(&self) -> PoolHandle<Self::Background>;

    /// The bus with the accelerometer and the climate sensor, which jobs of both pools use.
    fn bus(&self) -> &Mutex<Self::RawMutex, Self::Bus>;

    /// Takes the oldest byte that the serial port has buffered.
    fn read_serial(&self) -> Option<u8>;

    /// The button's level now, bounces and all.
    fn is_button_down(&self) -> bool;

    /// Sends a report over the radio. It may sleep, and two workers may call it at once.
    fn send(&self, report: Report);

    /// Puts off the reset by the chip's watchdog timer.
    fn feed_watchdog(&self);

    /// Keeps the name of a stuck job where it will survive the reset.
    fn record_stuck_job(&self, name: &'static str);
}
