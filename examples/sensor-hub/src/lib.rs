//! A sensor hub that reports vibration and climate over a slow link.
//!
//! It names no backend and no hardware, so the code that `examples/firmware` runs on FreeRTOS can be
//! tested on the host.
#![no_std]

use core::{fmt, ops::ControlFlow, time::Duration};

use ebbpool_core::{Config, InterruptParker, PoolHandle, Port, RejectReason, TaskHandle};
use embedded_hal::i2c::I2c;
use shtcx::{PowerMode, ShtC3};

/// The memory of the hub's pool.
pub type Capacities = ebbpool_core::capacities!(
    workers: 3,
    queue: 4,
    closure_bytes: size_of::<[usize; 8]>(),
    stack_bytes: 1536,
    results: 2,
    timers: 1,
);

/// One worker keeps up with a calm day. A burst fills the queue, and then brings in two more.
pub const CONFIG: Config = Config::new().core_size(1).max_size(3).keep_alive(KEEP_ALIVE);

/// How long the extra workers stay after a burst.
pub const KEEP_ALIVE: Duration = Duration::from_millis(100);

/// How often the climate is reported.
pub const CLIMATE_PERIOD: Duration = Duration::from_millis(200);

/// How long the climate sensor has to identify itself.
pub const PROBE_LIMIT: Duration = Duration::from_millis(50);

const SHTC3_IDENTIFIER: u8 = 0x47;

/// What the hub tells the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// The hub has started.
    Hello,
    /// One frame of vibration samples.
    Vibration {
        /// The size of its largest sample.
        peak: u16,
    },
    /// One reading of the climate sensor.
    Climate {
        /// Thousandths of a degree Celsius.
        millidegrees: i32,
        /// Thousandths of a percent of relative humidity.
        millipercent: i32,
    },
    /// The climate sensor failed to give a reading.
    ClimateFault,
}

/// The hub's link to the world.
pub trait Uplink: Sync + 'static {
    /// Sends one report. It runs on workers, several at once, and may sleep.
    fn send(&self, report: Report);
}

/// Why the hub could not do what was asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HubError {
    /// The pool refused the work.
    Refused(RejectReason),
    /// The sensor did not answer within [`PROBE_LIMIT`].
    TimedOut,
    /// No SHTC3 answered on the bus.
    NoSensor,
}

impl fmt::Display for HubError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(reason) => write!(f, "the pool refused the work: {reason:?}"),
            Self::TimedOut => f.write_str("the bus is stuck: check its pull-up resistors"),
            Self::NoSensor => f.write_str("no SHTC3 answered: check its wiring"),
        }
    }
}

impl core::error::Error for HubError {}

/// The hub, on a pool of any backend that was started with [`CONFIG`].
pub struct Hub<P: Port, U: Uplink> {
    pool: PoolHandle<P>,
    uplink: &'static U,
}

impl<P: Port, U: Uplink> Hub<P, U> {
    /// A hub that works on `pool` and reports to `uplink`.
    pub const fn new(pool: PoolHandle<P>, uplink: &'static U) -> Self {
        Self { pool, uplink }
    }

    /// Sends [`Report::Hello`], without waiting for the link.
    ///
    /// # Errors
    ///
    /// Fails if the pool refuses it.
    pub fn announce(&self) -> Result<(), HubError> {
        let uplink = self.uplink;
        let sent = self.pool.execute(move || uplink.send(Report::Hello));
        sent.map(drop).map_err(|refused| HubError::Refused(refused.reason()))
    }

    /// Looks for the climate sensor on a worker, so that a stuck bus cannot hang the caller.
    ///
    /// # Errors
    ///
    /// Fails if the pool refuses it, or the right sensor does not answer in time.
    pub fn probe<B: I2c + Send + 'static>(&self, bus: B) -> Result<ShtC3<B>, HubError> {
        let identify = move || {
            let mut sensor = shtcx::shtc3(bus);
            matches!(sensor.device_identifier(), Ok(SHTC3_IDENTIFIER)).then_some(sensor)
        };
        let probe =
            self.pool.submit(identify).map_err(|refused| HubError::Refused(refused.reason()))?;
        if !probe.wait_timeout(PROBE_LIMIT) {
            probe.cancel();
            return Err(HubError::TimedOut);
        }
        probe.join().ok().flatten().ok_or(HubError::NoSensor)
    }

    /// Reports the climate now and every [`CLIMATE_PERIOD`], until the handle is cancelled. The driver
    /// sleeps through each measurement, so other tasks run meanwhile.
    ///
    /// # Errors
    ///
    /// Fails if the pool refuses it.
    pub fn watch_climate<B: I2c + Send + 'static>(
        &self,
        mut sensor: ShtC3<B>,
    ) -> Result<TaskHandle<(), P>, HubError> {
        let (uplink, mut delay) = (self.uplink, self.pool.delay());
        let read = move || {
            uplink.send(match sensor.measure(PowerMode::NormalMode, &mut delay) {
                Ok(reading) => Report::Climate {
                    millidegrees: reading.temperature.as_millidegrees_celsius(),
                    millipercent: reading.humidity.as_millipercent(),
                },
                Err(_) => Report::ClimateFault,
            });
            ControlFlow::Continue(())
        };
        let watch = self.pool.schedule_at_fixed_rate(Duration::ZERO, CLIMATE_PERIOD, read);
        watch.map_err(|refused| HubError::Refused(refused.reason()))
    }

    /// For an interrupt handler: has a worker report on a frame of vibration samples, and then drop it.
    ///
    /// # Errors
    ///
    /// Sheds the frame and gives it back, if the pool is full.
    pub fn on_frame<F: AsRef<[i16]> + Send + 'static>(&self, frame: F) -> Result<(), F>
    where
        P: InterruptParker,
    {
        let uplink = self.uplink;
        let report = move |frame: F| {
            let peak = frame.as_ref().iter().map(|sample| sample.unsigned_abs()).max().unwrap_or(0);
            // The buffer is free for the next frame while the link is busy.
            drop(frame);
            uplink.send(Report::Vibration { peak });
        };
        self.pool.isr().try_execute_on(frame, report).map(drop).map_err(|shed| shed.into_value())
    }
}
