use std::io;

use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};

use crate::signals::Shutdown;

/// While it exists, these requests no longer kill the process, which can restore the console first.
pub struct ShutdownSignals(CtrlBreak, CtrlC, CtrlClose);

impl ShutdownSignals {
    /// Needs a tokio runtime.
    pub fn listen() -> io::Result<Self> {
        Ok(Self(ctrl_break()?, ctrl_c()?, ctrl_close()?))
    }

    pub async fn next(&mut self) -> Shutdown {
        let Self(terminate, interrupt, close) = self;
        tokio::select! {
            _ = terminate.recv() => Shutdown::Terminated,
            _ = interrupt.recv() => Shutdown::Interrupted,
            _ = close.recv() => Shutdown::TerminalClosed,
        }
    }
}
