//! What the operator asks for, by signal.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};

pub enum Order {
    Reload,
    Stop,
}

/// The signal to reload, and the two to stop.
#[cfg(unix)]
pub struct Signals(Signal, Signal, Signal);
#[cfg(windows)]
pub struct Signals(CtrlBreak, CtrlC, CtrlClose);

impl Signals {
    #[cfg(unix)]
    pub fn listen() -> io::Result<Self> {
        let kinds = [SignalKind::hangup(), SignalKind::interrupt(), SignalKind::terminate()];
        let [reload, interrupt, terminate] = kinds.map(signal);
        Ok(Self(reload?, interrupt?, terminate?))
    }

    #[cfg(windows)]
    pub fn listen() -> io::Result<Self> {
        Ok(Self(ctrl_break()?, ctrl_c()?, ctrl_close()?))
    }

    pub async fn next(&mut self) -> Order {
        tokio::select! {
            _ = self.0.recv() => Order::Reload,
            _ = self.1.recv() => Order::Stop,
            _ = self.2.recv() => Order::Stop,
        }
    }
}
