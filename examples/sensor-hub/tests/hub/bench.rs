//! A board for tests: the hub's own pools on one manual clock, and hardware that a test drives.

use std::{
    collections::VecDeque,
    mem,
    sync::{Mutex, MutexGuard, OnceLock},
    time::Duration,
};

use ebbpool::{
    PoolHandle,
    testing::{self, Resident, Simulated, TestPool},
};
use embedded_hal::{
    delay::DelayNs,
    i2c::{ErrorKind, ErrorType, I2c, Operation},
};
use sensor_hub::{BACKGROUND, BackgroundCapacities, Board, Hub, Report, URGENT, UrgentCapacities};

pub const AIR_TIME_MS: u32 = 5;
pub const TRANSFER_MS: u32 = 1;
pub const CLIMATE: Report = Report::Climate { millidegrees: 23_730, millipercent: 62_968 };

const ACCELEROMETER: u8 = 0x18;
const CLIMATE_BYTES: [u8; 6] = [0x64, 0x8B, 0xC7, 0xA1, 0x33, 0x1C];

/// What a test sets and reads.
#[derive(Default)]
pub struct Hardware {
    pub serial: VecDeque<u8>,
    pub is_button_down: bool,
    pub samples: VecDeque<[i16; 3]>,
    pub fifo_reads: u32,
    pub are_sensors_silent: bool,
    /// How much longer the next transfer on the bus takes.
    pub stall_ms: u32,
    pub feeds: u32,
    pub stuck_job: Option<&'static str>,
    sent: Vec<Report>,
}

pub struct TestBoard {
    hub: OnceLock<&'static Hub<Self>>,
    urgent: PoolHandle<Simulated<UrgentCapacities, Resident>>,
    background: PoolHandle<Simulated<BackgroundCapacities, Resident>>,
    bus: testing::Mutex<Bus>,
    hardware: &'static Mutex<Hardware>,
}

impl Board for TestBoard {
    type Urgent = Simulated<UrgentCapacities, Resident>;
    type Background = Simulated<BackgroundCapacities, Resident>;
    type RawMutex = testing::RawMutex;
    type Bus = Bus;

    fn hub(&self) -> &'static Hub<Self> {
        self.hub.get().unwrap()
    }

    fn urgent(&self) -> PoolHandle<Self::Urgent> {
        self.urgent.clone()
    }

    fn background(&self) -> PoolHandle<Self::Background> {
        self.background.clone()
    }

    fn bus(&self) -> &testing::Mutex<Bus> {
        &self.bus
    }

    fn read_serial(&self) -> Option<u8> {
        self.hardware.lock().unwrap().serial.pop_front()
    }

    fn is_button_down(&self) -> bool {
        self.hardware.lock().unwrap().is_button_down
    }

    fn send(&self, report: Report) {
        self.background.delay().delay_ms(AIR_TIME_MS);
        self.hardware.lock().unwrap().sent.push(report);
    }

    fn feed_watchdog(&self) {
        self.hardware.lock().unwrap().feeds += 1;
    }

    fn record_stuck_job(&self, name: &'static str) {
        self.hardware.lock().unwrap().stuck_job = Some(name);
    }
}

/// It sleeps through each transfer, as a driver with DMA does.
pub struct Bus {
    delay: ebbpool::Delay<Simulated<BackgroundCapacities, Resident>>,
    hardware: &'static Mutex<Hardware>,
}

impl ErrorType for Bus {
    type Error = ErrorKind;
}

impl I2c for Bus {
    fn transaction(&mut self, address: u8, steps: &mut [Operation<'_>]) -> Result<(), ErrorKind> {
        let stall_ms = mem::take(&mut self.hardware.lock().unwrap().stall_ms);
        self.delay.delay_ms(TRANSFER_MS + stall_ms);
        let hardware = &mut *self.hardware.lock().unwrap();
        match (address, steps) {
            _ if hardware.are_sensors_silent => return Err(ErrorKind::Bus),
            (ACCELEROMETER, [_, Operation::Read([level])]) => {
                hardware.fifo_reads += 1;
                *level = hardware.samples.len().try_into().unwrap();
            }
            (ACCELEROMETER, [_, Operation::Read(bytes)]) => {
                let axes = hardware.samples.drain(..bytes.len() / 6).flatten();
                bytes.copy_from_slice(&axes.flat_map(i16::to_le_bytes).collect::<Vec<_>>());
            }
            (_, [Operation::Read(bytes)]) => bytes.copy_from_slice(&CLIMATE_BYTES),
            _ => {}
        }
        Ok(())
    }
}

/// A started hub.
pub struct Bench {
    pub urgent: TestPool<UrgentCapacities, Resident>,
    pub background: TestPool<BackgroundCapacities, Resident>,
    board: &'static TestBoard,
}

impl Bench {
    pub fn new() -> Self {
        let urgent = TestPool::builder().name("urgent").build(URGENT).unwrap();
        let background = TestPool::builder().name("background").same_clock_as(&urgent);
        let background = background.build(BACKGROUND).unwrap();
        // Work items must be `'static`. Leaking them gives each test its own.
        let hardware = &*Box::leak(Box::default());
        let board = &*Box::leak(Box::new(TestBoard {
            hub: OnceLock::new(),
            urgent: urgent.handle(),
            background: background.handle(),
            bus: Bus { delay: background.delay(), hardware }.into(),
            hardware,
        }));
        board.hub.get_or_init(|| Box::leak(Box::new(Hub::new(board)))).start().unwrap();
        Self { urgent, background, board }
    }

    pub fn hardware(&self) -> MutexGuard<'_, Hardware> {
        self.board.hardware.lock().unwrap()
    }

    /// Lets time pass, and gives the reports that have been sent.
    pub fn run(&self, span: Duration) -> Vec<Report> {
        self.urgent.advance(span);
        mem::take(&mut self.hardware().sent)
    }

    pub fn receive(&self, bytes: &[u8]) {
        self.hardware().serial.extend(bytes);
        self.urgent.interrupt(|_| self.board.hub().on_serial_bytes());
    }

    pub fn set_button(&self, is_down: bool) {
        self.hardware().is_button_down = is_down;
        self.urgent.interrupt(|_| self.board.hub().on_button_edge());
    }

    pub fn sample(&self, axes: [i16; 3]) {
        self.hardware().samples.push_back(axes);
        self.urgent.interrupt(|_| self.board.hub().on_data_ready());
    }
}
