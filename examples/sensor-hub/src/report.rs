//! What the hub tells the world, and how it gets to the radio.

use crate::Board;

/// One message over the radio.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// The answer to [`Command::Ping`](crate::Command::Ping), with its number.
    Pong(u8),
    /// A serial frame was damaged, too long or no known command.
    BadFrame,
    /// The button was pressed.
    Button {
        /// The presses so far, so that a report that was shed loses none.
        presses: u32,
    },
    /// One [`WINDOW`](crate::WINDOW) of vibration samples.
    Vibration {
        /// The size of the largest, on any axis.
        peak: u16,
    },
    /// The accelerometer did not answer.
    VibrationFault,
    /// One reading of the climate sensor.
    Climate {
        /// Thousandths of a degree Celsius.
        millidegrees: i32,
        /// Thousandths of a percent of relative humidity.
        millipercent: i32,
    },
    /// The climate sensor did not answer.
    ClimateFault,
}

/// Has the background pool send `report`, so that urgent work never waits for the radio. If that pool
/// is full the report is shed, and its stats count it as rejected.
pub(crate) fn send_later(board: &'static impl Board, report: Report) {
    board.background().named("report").try_execute(move || board.send(report)).ok();
}
