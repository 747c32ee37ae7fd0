//! Other processes that each want a whole core.

use std::{
    env, io,
    process::{Child, Command, Stdio},
    thread,
};

use super::workloads::compute;

pub struct Neighbour(Child);

impl Neighbour {
    pub fn start() -> io::Result<Self> {
        Command::new(env::current_exe()?).arg("neighbour").stdin(Stdio::piped()).spawn().map(Self)
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        // `wait` closes its input first, which ends it.
        self.0.wait().unwrap();
    }
}

/// Computes until its input is closed, so that it cannot outlive the benchmark.
pub fn be_one() -> io::Result<()> {
    thread::spawn(|| {
        loop {
            compute(1000);
        }
    });
    io::read_to_string(io::stdin()).map(drop)
}
