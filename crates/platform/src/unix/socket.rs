//! A channel between two processes on this machine, named by a path.

use std::io;
pub use std::os::unix::net::{UnixListener as Listener, UnixStream as Stream};
use std::path::Path;

use socket2::{Domain, SockAddr, Socket, Type};

/// Fails where `Stream::connect` would wait: when the listener is suspended and its queue is full.
pub fn connect_at_once(path: &Path) -> io::Result<Stream> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    socket.connect(&SockAddr::unix(path)?)?;
    socket.set_nonblocking(false)?;
    Ok(socket.into())
}

pub async fn connect_async(path: &Path) -> io::Result<tokio::net::UnixStream> {
    tokio::net::UnixStream::connect(path).await
}
