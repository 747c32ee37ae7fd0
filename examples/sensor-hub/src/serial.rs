//! Commands from the serial port. A frame is a command and its CRC-8, in COBS, and ends with a zero.

use core::mem;

use crc::{CRC_8_SMBUS, Crc};
use ebbpool_core::Context;

use crate::{Board, Report, report::send_later};

const CRC: Crc<u8> = Crc::<u8>::new(&CRC_8_SMBUS);
const LONGEST_FRAME: usize = 16;

/// What a host can ask over the serial port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// Send [`Report::Pong`] with this number.
    Ping(u8),
    /// Report the climate now.
    ReadClimate,
}

impl Command {
    /// The bytes that a host sends.
    pub fn to_frame(self) -> [u8; 5] {
        let payload = match self {
            Self::Ping(number) => [b'P', number],
            Self::ReadClimate => [b'C', 0],
        };
        let mut frame = [0; 5];
        cobs::encode(&[payload[0], payload[1], CRC.checksum(&payload)], &mut frame);
        frame
    }

    fn from_frame(frame: &mut [u8]) -> Option<Self> {
        let length = cobs::decode_in_place(frame).ok()?;
        let (&crc, payload) = frame[..length].split_last()?;
        match payload {
            _ if CRC.checksum(payload) != crc => None,
            [b'P', number] => Some(Self::Ping(*number)),
            [b'C', 0] => Some(Self::ReadClimate),
            _ => None,
        }
    }
}

/// The frame so far. It is the item's own, so it needs no lock between two interrupts.
pub(crate) struct Serial<B: Board> {
    board: &'static B,
    frame: [u8; LONGEST_FRAME],
    /// It goes on counting past the end of `frame`, which marks the frame as too long.
    length: usize,
}

impl<B: Board> Serial<B> {
    pub(crate) const fn new(board: &'static B) -> Self {
        Self { board, frame: [0; LONGEST_FRAME], length: 0 }
    }

    pub(crate) fn drain(&mut self, _: &mut Context<'_>) {
        while let Some(byte) = self.board.read_serial() {
            if byte != 0 {
                if let Some(place) = self.frame.get_mut(self.length) {
                    *place = byte;
                }
                self.length = self.length.saturating_add(1);
            } else if self.length > 0 {
                let frame = self.frame.get_mut(..mem::take(&mut self.length));
                obey(self.board, frame.and_then(Command::from_frame));
            }
        }
    }
}

fn obey(board: &'static impl Board, command: Option<Command>) {
    match command {
        Some(Command::Ping(number)) => send_later(board, Report::Pong(number)),
        // This brings the next run forward, and keeps the period.
        Some(Command::ReadClimate) => _ = board.background().post(&board.hub().housekeeping),
        None => send_later(board, Report::BadFrame),
    }
}
