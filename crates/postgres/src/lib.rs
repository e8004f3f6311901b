//! Connects to PostgreSQL the way `psql` does: the same connection strings, variables, password
//! file and TLS modes. The hub and the adapters for agents' databases both use it.

mod dsn;
mod pgpass;
mod tls;

use std::error::Error;
use std::sync::mpsc;
use std::time::Duration;
use std::{io, iter, thread};

pub use dsn::Dsn;
use postgres::Client;

/// How long data may stay unacknowledged before the connection counts as lost.
const TCP_TIMEOUT: Duration = Duration::from_secs(60);

impl Dsn {
    /// The error's kind is `InvalidInput` if the string or its files cannot be used, and
    /// `ConnectionRefused` if nothing listens there.
    pub fn connect(&self, timeout: Duration) -> io::Result<Client> {
        let invalid = |error| io::Error::new(io::ErrorKind::InvalidInput, error);
        let mut config = self.config().map_err(invalid)?;
        let tls = tls::connector(self).map_err(invalid)?;
        config.keepalives_idle(timeout).tcp_user_timeout(TCP_TIMEOUT);
        // The client's own timeout covers only the socket, not TLS or the login.
        let (sender, connected) = mpsc::channel();
        thread::spawn(move || sender.send(config.connect(tls)).is_ok());
        connected.recv_timeout(timeout).map_err(|_| timed_out(timeout))?.map_err(|it| to_io(&it))
    }
}

pub fn timed_out(timeout: Duration) -> io::Error {
    let seconds = timeout.as_secs_f32();
    let message = format!("the server did not answer within {seconds:.1} seconds");
    io::Error::new(io::ErrorKind::TimedOut, message)
}

/// An error that can be shown. The client's own says only "db error", and the server's details may
/// quote rows.
pub fn to_io(error: &postgres::Error) -> io::Error {
    use io::ErrorKind::{ConnectionRefused, NotFound, Other};
    let causes = || iter::successors(Some(error as &dyn Error), |&error| error.source());
    let message = match error.as_db_error() {
        Some(error) => error.message().to_owned(),
        None => causes().map(ToString::to_string).collect::<Vec<_>>().join(": "),
    };
    let mut io_errors = causes().filter_map(|cause| cause.downcast_ref::<io::Error>());
    let is_refused = io_errors.any(|error| matches!(error.kind(), ConnectionRefused | NotFound));
    io::Error::new(if is_refused { ConnectionRefused } else { Other }, message)
}
