//! A simulated I²C bus with an SHTC3 on it. Like the real part, it refuses to be read too soon.

use embedded_hal::i2c::{ErrorKind, ErrorType, I2c, NoAcknowledgeSource, Operation};

const ADDRESS: u8 = 0x70;
const READ_IDENTIFIER: [u8; 2] = [0xEF, 0xC8];
const MEASURE: [u8; 2] = [0x78, 0x66];
const MEASURING_NANOS: u32 = 12_100_000;

const IDENTIFIER: &[u16] = &[0x0807];
/// 21.5 °C and 40 % relative humidity.
const READING: &[u16] = &[0x6148, 0x6666];

#[derive(Default)]
pub struct ClimateBus {
    /// When the measurement in progress began. With none, a read gives the identifier.
    measuring_since: Option<u32>,
}

impl ErrorType for ClimateBus {
    type Error = ErrorKind;
}

impl I2c for ClimateBus {
    fn transaction(&mut self, address: u8, steps: &mut [Operation<'_>]) -> Result<(), ErrorKind> {
        const NO_ANSWER: ErrorKind = ErrorKind::NoAcknowledge(NoAcknowledgeSource::Unknown);
        if address != ADDRESS {
            return Err(NO_ANSWER);
        }
        for step in steps {
            let now = board::timer::nanos();
            match (step, self.measuring_since) {
                (Operation::Write(bytes), _) if *bytes == MEASURE => {
                    self.measuring_since = Some(now)
                }
                (Operation::Write(bytes), _) if *bytes == READ_IDENTIFIER => {
                    self.measuring_since = None
                }
                (Operation::Read(bytes), None) => answer(IDENTIFIER, bytes),
                (Operation::Read(bytes), Some(since))
                    if now.wrapping_sub(since) >= MEASURING_NANOS =>
                {
                    answer(READING, bytes);
                }
                _ => return Err(NO_ANSWER),
            }
        }
        Ok(())
    }
}

fn answer(words: &[u16], bytes: &mut [u8]) {
    let stream = words.iter().flat_map(|word| {
        let [high, low] = word.to_be_bytes();
        [high, low, crc([high, low])]
    });
    bytes.iter_mut().zip(stream).for_each(|(place, byte)| *place = byte);
}

fn crc(bytes: [u8; 2]) -> u8 {
    let shift = |crc: u8, _| (crc << 1) ^ if crc & 0x80 == 0 { 0 } else { 0x31 };
    bytes.into_iter().fold(0xFF, |crc, byte| (0..8).fold(crc ^ byte, shift))
}
