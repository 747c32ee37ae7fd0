//! A simulated I²C bus, with an accelerometer and an SHTC3. It sleeps through each transfer, as a
//! driver with DMA does.

use crc::{CRC_8_NRSC_5, Crc};
use embedded_hal::i2c::{ErrorKind, ErrorType, I2c, NoAcknowledgeSource, Operation};

use crate::peripherals;

const ACCELEROMETER: u8 = 0x18;
/// What each of its axes reads.
pub const ACCELERATION: i16 = -981;

const SHTC3: u8 = 0x70;
const MEASURE: &[u8] = &[0x78, 0x66];
const MEASURING_NANOS: u32 = 12_100_000;
/// 21.5 °C and 40 % relative humidity.
const READING: [u16; 2] = [0x6148, 0x6666];

pub struct SensorBus {
    measuring_since: u32,
}

impl SensorBus {
    pub const fn new() -> Self {
        Self { measuring_since: 0 }
    }
}

impl ErrorType for SensorBus {
    type Error = ErrorKind;
}

impl I2c for SensorBus {
    fn transaction(&mut self, address: u8, steps: &mut [Operation<'_>]) -> Result<(), ErrorKind> {
        peripherals::sleep_ms(1);
        while peripherals::with(|chip| chip.is_bus_stuck) {
            peripherals::sleep_ms(10);
        }
        let now = board::timer::nanos();
        // Like the real part, it refuses to be read too soon.
        let has_measured = now.wrapping_sub(self.measuring_since) >= MEASURING_NANOS;
        match (address, steps) {
            (ACCELEROMETER, [_, Operation::Read([level])]) => {
                *level = peripherals::with(|chip| chip.fifo_level);
            }
            (ACCELEROMETER, [_, Operation::Read(bytes)]) => {
                peripherals::with(|chip| chip.fifo_level -= (bytes.len() / 6) as u8);
                fill(bytes, ACCELERATION.to_le_bytes().into_iter().cycle());
            }
            (SHTC3, [Operation::Write(MEASURE)]) => self.measuring_since = now,
            (SHTC3, [Operation::Read(bytes)]) if has_measured => {
                fill(bytes, READING.into_iter().flat_map(with_checksum));
            }
            _ => return Err(ErrorKind::NoAcknowledge(NoAcknowledgeSource::Unknown)),
        }
        Ok(())
    }
}

fn fill(bytes: &mut [u8], source: impl Iterator<Item = u8>) {
    bytes.iter_mut().zip(source).for_each(|(place, byte)| *place = byte);
}

fn with_checksum(word: u16) -> [u8; 3] {
    const CRC: Crc<u8> = Crc::<u8>::new(&CRC_8_NRSC_5);
    let [high, low] = word.to_be_bytes();
    [high, low, CRC.checksum(&[high, low])]
}
