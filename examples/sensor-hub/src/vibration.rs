//! An accelerometer with a FIFO, such as the LIS3DH.

use core::mem;

use ebbpool_core::Context;
use embedded_hal::i2c::I2c;

use crate::{Board, Report, bus::SharedBus, report::send_later};

/// How many samples make one report.
pub const WINDOW: u32 = 32;

const ADDRESS: u8 = 0x18;
const FIFO_STATUS: u8 = 0x2F;
const FIFO_LEVEL_MASK: u8 = 0x1F;
/// The first of six registers, with the bit that steps through them.
const SAMPLE: u8 = 0x28 | 0x80;

/// Three little-endian axes.
type Sample = [[u8; 2]; 3];

pub(crate) struct Vibration<B: Board> {
    board: &'static B,
    /// Here and not on the stack, which every worker would need room for.
    burst: [Sample; FIFO_LEVEL_MASK as usize],
    samples: u32,
    peak: u16,
}

impl<B: Board> Vibration<B> {
    pub(crate) const fn new(board: &'static B) -> Self {
        Self { board, burst: [[[0; 2]; 3]; FIFO_LEVEL_MASK as usize], samples: 0, peak: 0 }
    }

    /// Reads all that the FIFO holds. A sample that comes meanwhile posts the item again.
    pub(crate) fn drain(&mut self, _: &mut Context<'_>) {
        if self.read_fifo(&mut SharedBus(self.board)).is_err() {
            send_later(self.board, Report::VibrationFault);
        }
    }

    fn read_fifo<I: I2c>(&mut self, bus: &mut I) -> Result<(), I::Error> {
        let mut status = [0];
        bus.write_read(ADDRESS, &[FIFO_STATUS], &mut status)?;
        let level = usize::from(status[0] & FIFO_LEVEL_MASK);
        if level > 0 {
            let bytes = self.burst[..level].as_flattened_mut().as_flattened_mut();
            bus.write_read(ADDRESS, &[SAMPLE], bytes)?;
        }
        (0..level).for_each(|index| self.add(self.burst[index].map(i16::from_le_bytes)));
        Ok(())
    }

    fn add(&mut self, axes: [i16; 3]) {
        self.peak = axes.into_iter().map(i16::unsigned_abs).fold(self.peak, u16::max);
        self.samples = (self.samples + 1) % WINDOW;
        if self.samples == 0 {
            send_later(self.board, Report::Vibration { peak: mem::take(&mut self.peak) });
        }
    }
}
