//! The slow, regular work: here, the climate.

use ebbpool_core::Context;
use shtcx::PowerMode;

use crate::{Board, Report, bus::SharedBus};

/// The item never overlaps itself, so no second measurement can disturb this one. The driver sleeps
/// through it on `context`.
pub(crate) fn run<B: Board>(board: &mut &'static B, context: &mut Context<'_>) {
    let mut sensor = shtcx::shtc3(SharedBus(*board));
    board.send(match sensor.measure(PowerMode::NormalMode, context) {
        Ok(reading) => Report::Climate {
            millidegrees: reading.temperature.as_millidegrees_celsius(),
            millipercent: reading.humidity.as_millipercent(),
        },
        Err(_) => Report::ClimateFault,
    });
}
