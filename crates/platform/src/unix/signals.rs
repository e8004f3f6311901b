use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::signals::Shutdown;

/// While it exists, these requests no longer kill the process, which can restore the terminal first.
pub struct ShutdownSignals([Signal; 3]);

impl ShutdownSignals {
    /// Needs a tokio runtime.
    pub fn listen() -> io::Result<Self> {
        Ok(Self([
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
            signal(SignalKind::hangup())?,
        ]))
    }

    pub async fn next(&mut self) -> Shutdown {
        let [terminate, interrupt, hang_up] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => Shutdown::Terminated,
            _ = interrupt.recv() => Shutdown::Interrupted,
            _ = hang_up.recv() => Shutdown::TerminalClosed,
        }
    }
}
