//! A simulated radio, which takes a while to send and counts what it has sent.

use core::cell::Cell;

use critical_section::Mutex;
use embedded_hal::delay::DelayNs;
use sensor_hub::{Report, Uplink};

const AIR_TIME_MS: u32 = 5;

/// The reports so far.
#[derive(Clone, Copy)]
pub struct Sent {
    pub frames: u32,
    pub readings: u32,
    pub faults: u32,
}

pub struct Radio(Mutex<Cell<Sent>>);

impl Radio {
    pub const fn new() -> Self {
        Self(Mutex::new(Cell::new(Sent { frames: 0, readings: 0, faults: 0 })))
    }

    pub fn sent(&self) -> Sent {
        critical_section::with(|cs| self.0.borrow(cs).get())
    }
}

impl Uplink for Radio {
    fn send(&self, report: Report) {
        crate::POOL.handle().delay().delay_ms(AIR_TIME_MS);
        critical_section::with(|cs| {
            let mut sent = self.sent();
            match report {
                Report::Hello => {}
                Report::Vibration { .. } => sent.frames += 1,
                Report::Climate { .. } => sent.readings += 1,
                Report::ClimateFault => sent.faults += 1,
            }
            self.0.borrow(cs).set(sent);
        });
    }
}
