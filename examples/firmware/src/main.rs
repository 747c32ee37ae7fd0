//! The sensor hub on FreeRTOS, through a calm spell, a burst and the quiet after it.
//!
//! The hub's logic is in `examples/sensor-hub`. This crate gives it a pool and simulated hardware.
#![no_std]
#![no_main]

mod accelerometer;
mod climate_bus;
mod radio;

use core::time::Duration;

use board::{Task, println};
use ebbpool_rtos::{FreeRtos, StaticStacks, ThreadPool};
use embedded_hal::delay::DelayNs;
use sensor_hub::{CONFIG, Capacities, Hub};

use crate::{climate_bus::ClimateBus, radio::Radio};

static POOL: ThreadPool<Capacities> = ThreadPool::new();
static RADIO: Radio = Radio::new();
static HUB: Hub<FreeRtos<Capacities, StaticStacks>, Radio> = Hub::new(POOL.handle(), &RADIO);

const WORKER_PRIORITY: u32 = 1;
const CONTROL_PRIORITY: u32 = 2;

/// Starts the pool and the task that controls the hub.
#[board::entry]
fn main() -> ! {
    static CONTROL: Task<2048> = Task::new();
    POOL.start("hub", WORKER_PRIORITY, CONFIG).unwrap();
    CONTROL.spawn(c"control", CONTROL_PRIORITY, control);
    board::start_scheduler()
}

fn control() {
    let pool = POOL.handle();
    HUB.announce().unwrap();
    let sensor = HUB.probe(ClimateBus::default()).unwrap();
    let climate = HUB.watch_climate(sensor).unwrap();
    accelerometer::install(|frame| HUB.on_frame(frame));

    let calm = spell("calm", 20, Duration::from_millis(20));
    assert_eq!((calm.largest, calm.rejected), (1, 0), "one worker should keep up");

    let burst = spell("burst", 100, Duration::from_millis(1));
    assert!(burst.size == 3 && burst.rejected > 0, "the pool should grow, and then shed frames");

    let quiet = spell("quiet", 2, Duration::from_millis(150));
    assert_eq!(quiet.size, 1, "the pool should ebb");

    climate.cancel();
    pool.shutdown();
    assert!(pool.await_termination(Duration::from_secs(1)));
    let (sent, shed) = (RADIO.sent(), pool.stats().rejected);
    println!("{} frames reported, {shed} shed, {} climate readings", sent.frames, sent.readings);
    assert_eq!(u64::from(sent.frames) + shed, 122, "every frame should be reported or shed");
    assert!(sent.readings >= 4 && sent.faults == 0, "the climate should be read throughout");
    board::exit(0);
}

/// Has the accelerometer interrupt with `frames` frames, and shows the pool after the last.
fn spell(name: &str, frames: u32, period: Duration) -> ebbpool_rtos::Stats {
    accelerometer::capture(frames, period);
    while accelerometer::is_capturing() {
        POOL.handle().delay().delay_ms(1);
    }
    let stats = POOL.stats();
    println!("{name:>5}: {stats}");
    *stats
}
