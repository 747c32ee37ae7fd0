//! The hub's overload, time-out and shutdown paths, on the host and in the hub's own capacities.

use std::{sync::Mutex, time::Duration};

use ebbpool::{
    RejectReason, State,
    testing::{Resident, Simulated, TestPool},
};
use ebbpool_core::{Delay, TaskHandle};
use embedded_hal::{
    delay::DelayNs,
    i2c::{ErrorKind, ErrorType, I2c, Operation},
};
use sensor_hub::{
    CLIMATE_PERIOD, CONFIG, Capacities, Hub, HubError, KEEP_ALIVE, PROBE_LIMIT, Report, Uplink,
};

type Chip = Simulated<Capacities, Resident>;

const SEND_MS: u32 = 20;
const CLIMATE: Report = Report::Climate { millidegrees: 23_730, millipercent: 62_968 };

const fn millis(milliseconds: u32) -> Duration {
    Duration::from_millis(milliseconds as u64)
}

struct SlowLink {
    delay: Delay<Chip>,
    sent: Mutex<Vec<Report>>,
}

impl Uplink for SlowLink {
    fn send(&self, report: Report) {
        self.delay.clone().delay_ms(SEND_MS);
        self.sent.lock().unwrap().push(report);
    }
}

/// A bus that takes a while over each read.
struct Bus {
    link: &'static SlowLink,
    read_ms: u32,
    /// How many reads the sensor answers before it falls silent.
    answers: u32,
}

impl ErrorType for Bus {
    type Error = ErrorKind;
}

impl I2c for Bus {
    fn transaction(&mut self, _: u8, steps: &mut [Operation<'_>]) -> Result<(), ErrorKind> {
        const IDENTIFIER: &[u8] = &[0x08, 0x07, 0x21];
        const READING: &[u8] = &[0x64, 0x8B, 0xC7, 0xA1, 0x33, 0x1C];
        if let [Operation::Read(bytes)] = steps {
            self.link.delay.clone().delay_ms(self.read_ms);
            self.answers = self.answers.checked_sub(1).ok_or(ErrorKind::Bus)?;
            bytes.copy_from_slice(if bytes.len() == 3 { IDENTIFIER } else { READING });
        }
        Ok(())
    }
}

struct Device {
    pool: TestPool<Capacities, Resident>,
    hub: Hub<Chip, SlowLink>,
    link: &'static SlowLink,
}

impl Device {
    fn new() -> Self {
        let pool = TestPool::builder().build(CONFIG).unwrap();
        let link = Box::leak(Box::new(SlowLink { delay: pool.delay(), sent: Mutex::default() }));
        Self { hub: Hub::new(pool.handle(), link), pool, link }
    }

    fn probe(&self, read_ms: u32, answers: u32) -> Result<(), HubError> {
        self.hub.probe(Bus { link: self.link, read_ms, answers }).map(drop)
    }

    fn watch_climate(&self, readings: u32) -> TaskHandle<(), Chip> {
        let bus = Bus { link: self.link, read_ms: 0, answers: 1 + readings };
        self.hub.watch_climate(self.hub.probe(bus).unwrap()).unwrap()
    }

    /// Raises an interrupt for each frame, whose peak is its number, and gives those that were shed.
    fn burst(&self, frames: i16) -> Vec<[i16; 2]> {
        let raise = |n: i16| self.pool.interrupt(|_| self.hub.on_frame([0, -n])).err();
        (1..=frames).filter_map(raise).collect()
    }

    fn sent(&self) -> Vec<Report> {
        std::mem::take(&mut self.link.sent.lock().unwrap())
    }
}

fn vibrations<const N: usize>(peaks: [u16; N]) -> [Report; N] {
    peaks.map(|peak| Report::Vibration { peak })
}

#[test]
fn a_burst_fills_the_queue_brings_in_two_workers_and_sheds_the_rest() {
    let device = Device::new();
    assert_eq!(device.burst(9), [[0, -8], [0, -9]]);
    assert_eq!(device.hub.announce(), Err(HubError::Refused(RejectReason::Saturated)));
    device.pool.wait_idle();
    assert_eq!(device.pool.elapsed(), millis(3 * SEND_MS));
    // The frames that brought in a worker overtake the queue.
    assert_eq!(device.sent(), vibrations([1, 6, 7, 2, 3, 4, 5]));

    assert_eq!(device.pool.stats().size, 3);
    device.pool.advance(KEEP_ALIVE);
    assert_eq!((device.pool.stats().size, device.burst(1)), (1, vec![]));
}

#[test]
fn the_climate_is_reported_through_an_overload_and_keeps_its_phase() {
    let device = Device::new();
    let watch = device.watch_climate(u32::MAX - 1);
    device.pool.advance(CLIMATE_PERIOD - millis(1));
    assert_eq!((device.sent(), device.burst(8).len()), (vec![CLIMATE], 1));
    device.pool.advance(CLIMATE_PERIOD);
    let sent = device.sent();
    assert_eq!((sent.len(), sent.last()), (8, Some(&CLIMATE)));
    assert_eq!((watch.time_until_due(), device.pool.stats().missed_runs), (Some(millis(1)), 0));
}

#[test]
fn a_sensor_that_falls_silent_is_reported_and_still_watched() {
    let device = Device::new();
    let _watch = device.watch_climate(1);
    device.pool.advance(3 * CLIMATE_PERIOD);
    assert_eq!(device.sent(), [CLIMATE, Report::ClimateFault, Report::ClimateFault]);
}

#[test]
fn a_probe_waits_for_a_slow_bus_up_to_its_limit() {
    let limit = u32::try_from(PROBE_LIMIT.as_millis()).unwrap();
    for (read_ms, answers, outcome) in [
        (limit, 1, Ok(())),
        (limit, 0, Err(HubError::NoSensor)),
        (limit + 1, 1, Err(HubError::TimedOut)),
    ] {
        let device = Device::new();
        assert_eq!((device.probe(read_ms, answers), device.pool.elapsed()), (outcome, PROBE_LIMIT));
    }
}

#[test]
fn probes_that_time_out_behind_a_stuck_one_give_their_result_slots_back() {
    let device = Device::new();
    assert_eq!(device.probe(1000, 1), Err(HubError::TimedOut));
    for _ in 0..5 {
        assert_eq!(device.probe(0, 1), Err(HubError::TimedOut));
    }
    device.pool.wait_idle();
    assert_eq!((device.probe(0, 1), device.pool.stats().completed), (Ok(()), 2));
}

#[test]
fn a_stuck_probe_beside_the_climate_watch_takes_the_last_result_slot() {
    let device = Device::new();
    let _watch = device.watch_climate(9);
    device.pool.wait_idle();
    assert_eq!(device.probe(1000, 1), Err(HubError::TimedOut));
    assert_eq!(device.probe(0, 1), Err(HubError::Refused(RejectReason::NoResultSlot)));
}

#[test]
fn shutdown_sends_what_was_accepted_ends_the_watch_and_refuses_the_rest() {
    let device = Device::new();
    let watch = device.watch_climate(9);
    device.pool.advance(CLIMATE_PERIOD / 2);
    device.hub.announce().unwrap();
    assert!(device.burst(2).is_empty());
    device.pool.shutdown();

    assert!(watch.join().unwrap_err().is_cancelled());
    assert_eq!(device.burst(1), [[0, -1]]);
    assert_eq!(device.hub.announce(), Err(HubError::Refused(RejectReason::ShutDown)));
    assert!(device.pool.await_termination(millis(3 * SEND_MS)));
    let [first, second] = vibrations([1, 2]);
    assert_eq!(device.sent(), [CLIMATE, Report::Hello, first, second]);
}

#[test]
fn shutdown_now_finishes_the_report_in_flight_and_returns_the_queued_frames() {
    let device = Device::new();
    assert!(device.burst(4).is_empty());
    device.pool.advance(millis(1));
    assert_eq!(device.pool.shutdown_now().count(), 3);
    device.pool.advance(millis(SEND_MS - 1));
    assert_eq!((device.pool.state(), device.sent()), (State::Terminated, vibrations([1]).into()));
}
