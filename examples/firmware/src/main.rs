//! The sensor hub on FreeRTOS.
//!
//! The hub's logic is in `examples/sensor-hub`. This file is all that a product adds to it: two pools,
//! and a [`Board`] on its drivers. Here those are simulated, and a demonstration drives them.
#![no_std]
#![no_main]

mod demonstration;
mod peripherals;
mod sensors;

use ebbpool_rtos::{FreeRtos, Mutex, PoolHandle, RawMutex, StaticStacks, ThreadPool};
use sensor_hub::{BACKGROUND, BackgroundCapacities, Board, Hub, Report, URGENT, UrgentCapacities};

use crate::sensors::SensorBus;

static URGENT_POOL: ThreadPool<UrgentCapacities> = ThreadPool::new();
static BACKGROUND_POOL: ThreadPool<BackgroundCapacities> = ThreadPool::new();
static BUS: Mutex<SensorBus> = Mutex::new(SensorBus::new());
static HUB: Hub<Chip> = Hub::new(&Chip);

const BACKGROUND_PRIORITY: u32 = 1;
const URGENT_PRIORITY: u32 = 2;

/// Starts the pools and the hub.
#[board::entry]
fn main() -> ! {
    URGENT_POOL.start("urgent", URGENT_PRIORITY, URGENT).unwrap();
    BACKGROUND_POOL.start("slow", BACKGROUND_PRIORITY, BACKGROUND).unwrap();
    HUB.start().unwrap();
    demonstration::start();
    board::start_scheduler()
}

struct Chip;

impl Board for Chip {
    type Urgent = FreeRtos<UrgentCapacities, StaticStacks>;
    type Background = FreeRtos<BackgroundCapacities, StaticStacks>;
    type RawMutex = RawMutex;
    type Bus = SensorBus;

    fn hub(&self) -> &'static Hub<Self> {
        &HUB
    }

    fn urgent(&self) -> PoolHandle<Self::Urgent> {
        URGENT_POOL.handle()
    }

    fn background(&self) -> PoolHandle<Self::Background> {
        BACKGROUND_POOL.handle()
    }

    fn bus(&self) -> &Mutex<SensorBus> {
        &BUS
    }

    fn read_serial(&self) -> Option<u8> {
        peripherals::with(|chip| chip.serial.pop_front())
    }

    fn is_button_down(&self) -> bool {
        peripherals::with(|chip| chip.is_button_down)
    }

    fn send(&self, report: Report) {
        peripherals::transmit(report);
    }

    fn feed_watchdog(&self) {
        peripherals::with(|chip| chip.unfed_ms = 0);
    }

    fn record_stuck_job(&self, name: &'static str) {
        peripherals::with(|chip| chip.stuck_job = Some(name));
    }
}
