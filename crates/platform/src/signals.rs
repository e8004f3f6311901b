//! Requests from outside that the process should end.

pub use crate::system::signals::ShutdownSignals;

pub enum Shutdown {
    Terminated,
    Interrupted,
    TerminalClosed,
}
