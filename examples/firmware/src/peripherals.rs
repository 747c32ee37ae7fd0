//! Simulated peripherals. One timer interrupt stands in for all of theirs, once a millisecond.

use core::cell::RefCell;

use critical_section::Mutex;
use embedded_hal::delay::DelayNs;
use heapless::{Deque, Vec};
use sensor_hub::Report;

use crate::{BACKGROUND_POOL, HUB};

const STEP_NANOS: u32 = 1_000_000;
const AIR_TIME_MS: u32 = 5;
const WATCHDOG_LIMIT_MS: u32 = 120;

pub struct Peripherals {
    /// Bytes on their way to the serial port, which come a few at a time.
    pub wire: Deque<u8, 64>,
    pub serial: Deque<u8, 32>,
    /// The edges that the button has yet to make, one a millisecond.
    pub edges_to_come: u32,
    pub is_button_down: bool,
    /// The samples that the accelerometer has yet to take, and those in its FIFO.
    pub samples_to_come: u32,
    pub fifo_level: u8,
    pub is_bus_stuck: bool,
    pub unfed_ms: u32,
    pub stuck_job: Option<&'static str>,
    pub sent: Vec<Report, 16>,
}

static PERIPHERALS: Mutex<RefCell<Peripherals>> = Mutex::new(RefCell::new(Peripherals {
    wire: Deque::new(),
    serial: Deque::new(),
    edges_to_come: 0,
    is_button_down: false,
    samples_to_come: 0,
    fifo_level: 0,
    is_bus_stuck: false,
    unfed_ms: 0,
    stuck_job: None,
    sent: Vec::new(),
}));

pub fn with<R>(access: impl FnOnce(&mut Peripherals) -> R) -> R {
    critical_section::with(|cs| access(&mut PERIPHERALS.borrow_ref_mut(cs)))
}

pub fn enable_interrupts() {
    board::timer::start(STEP_NANOS, on_interrupt);
}

/// Whether a real chip would have been reset.
pub fn has_watchdog_expired() -> bool {
    with(|chip| chip.unfed_ms > WATCHDOG_LIMIT_MS)
}

pub fn sleep_ms(milliseconds: u32) {
    BACKGROUND_POOL.handle().delay().delay_ms(milliseconds);
}

/// The radio.
pub fn transmit(report: Report) {
    sleep_ms(AIR_TIME_MS);
    with(|chip| chip.sent.push(report)).expect("the demonstration should take the reports");
}

fn on_interrupt() -> Option<u32> {
    with(|chip| chip.unfed_ms += 1);
    if with(Peripherals::receive_bytes) {
        HUB.on_serial_bytes();
    }
    if with(Peripherals::move_button) {
        HUB.on_button_edge();
    }
    if with(Peripherals::take_sample) {
        HUB.on_data_ready();
    }
    Some(STEP_NANOS)
}

impl Peripherals {
    fn receive_bytes(&mut self) -> bool {
        let has_bytes = !self.wire.is_empty();
        for byte in (0..8).map_while(|_| self.wire.pop_front()) {
            self.serial.push_back(byte).expect("the hub should keep up with the serial port");
        }
        has_bytes
    }

    fn move_button(&mut self) -> bool {
        let moves = count_down(&mut self.edges_to_come);
        self.is_button_down ^= moves;
        moves
    }

    fn take_sample(&mut self) -> bool {
        let samples = count_down(&mut self.samples_to_come);
        self.fifo_level += u8::from(samples);
        assert!(self.fifo_level < 32, "the hub should keep up with the accelerometer");
        samples
    }
}

/// False if there was none left.
fn count_down(left: &mut u32) -> bool {
    left.checked_sub(1).map(|rest| *left = rest).is_some()
}
