//! A channel between two processes on this machine, named by a path. Windows 10 has Unix sockets, and
//! lets only those connect who may write to the socket's file.

use std::io;
use std::path::Path;

pub use uds_windows::{UnixListener as Listener, UnixStream as Stream};

/// Windows refuses a connection when the listener's queue is full, so this never waits.
pub fn connect_at_once(path: &Path) -> io::Result<Stream> {
    // Most searches find no socket, and need not load the system's network library.
    path.symlink_metadata()?;
    Stream::connect(path)
}

/// Always fails: tokio cannot wait for a Unix socket on Windows.
pub async fn connect_async(_: &Path) -> io::Result<tokio::net::TcpStream> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "on Windows, name a host and not a socket"))
}
