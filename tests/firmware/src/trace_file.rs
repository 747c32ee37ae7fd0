//! Reads the traces from the host a line at a time, since they are larger than the micro:bit's flash.

use core::{fmt::Display, ops::Range};

use semihosting::{experimental::env::args, fs::File, io::Read};

const LONGEST: usize = 160;

pub struct TraceFile {
    file: File,
    buffer: [u8; 128],
    unread: Range<usize>,
    line: heapless::Vec<u8, LONGEST>,
    line_number: u32,
}

impl TraceFile {
    /// Opens the file that the firmware's argument names.
    pub fn open() -> Self {
        let arguments = args::<LONGEST>().expect("the path of the traces is too long");
        let path = (&arguments).nth(1).map_or("../../tests/jdk-traces/traces.txt", Result::unwrap);
        let c_path = heapless::CString::<LONGEST>::from_bytes_truncating_at_nul(path.as_bytes());
        let file = File::open(c_path.unwrap().as_c_str())
            .unwrap_or_else(|error| panic!("{path}: {error}"));
        Self { file, buffer: [0; _], unread: 0..0, line: heapless::Vec::new(), line_number: 0 }
    }

    /// Moves to the next line, if there is one.
    pub fn advance(&mut self) -> bool {
        self.line.clear();
        self.line_number += 1;
        while let Some(byte) = self.next_byte() {
            if byte == b'\n' {
                return true;
            }
            // Only a comment can be this long. Cut short, anything else fails to replay.
            let _ = self.line.push(byte);
        }
        !self.line.is_empty()
    }

    /// The line, as far as it is UTF-8.
    pub fn line(&self) -> &str {
        self.line.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    pub fn fail(&self, why: impl Display) -> ! {
        panic!("line {} of the traces: {}\n{why}", self.line_number, self.line());
    }

    fn next_byte(&mut self) -> Option<u8> {
        if self.unread.is_empty() {
            self.unread = 0..self.file.read(&mut self.buffer).unwrap();
        }
        self.unread.next().map(|index| self.buffer[index])
    }
}
