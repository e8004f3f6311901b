//! Connects to PostgreSQL the way `psql` does: the same connection strings, variables, password
//! file and TLS modes. The hub and the adapters for agents' databases both use it.

mod client;
mod dsn;
mod login;
mod parameters;
mod pgpass;
mod require_auth;
mod servers;
mod tls;
mod verifier;
mod wire;

use std::error::Error;
use std::time::Duration;
use std::{io, iter};

pub use client::{Client, Transaction};
pub use dsn::Dsn;
pub use parameters::public_variables;

pub fn timed_out(timeout: Duration) -> io::Error {
    let seconds = timeout.as_secs_f32();
    let message = format!("the server did not answer within {seconds:.1} seconds");
    io::Error::new(io::ErrorKind::TimedOut, message)
}

/// An error that can be shown. The client's own says only "db error", and the server's details may
/// quote rows.
pub fn to_io(error: &tokio_postgres::Error) -> io::Error {
    let causes = iter::successors(Some(error as &dyn Error), |&error| error.source());
    io::Error::other(match error.as_db_error() {
        Some(error) => error.message().to_owned(),
        None => causes.map(ToString::to_string).collect::<Vec<_>>().join(": "),
    })
}

/// The connection string, or a file that it names, cannot be used.
fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause.to_string())
}
