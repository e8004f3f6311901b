//! Tries each server of a connection string in turn, as libpq does.

use std::io;
use std::time::Duration;

use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Config, Connection};

use super::require_auth::AllowedMethods;
use super::servers::{self, Address, Server};
use super::tls::Tls;
use super::wire::{AlreadyNegotiated, Traffic, Wire};
use super::{Client, Dsn, parameters, pgpass, timed_out, to_io};

/// All that it takes to log in at one address.
pub(super) struct Login {
    server: Server,
    address: Address,
    config: Config,
    tls: Tls,
    methods: AllowedMethods,
    pub timeout: Duration,
}

pub(super) enum Failure {
    /// The next server may be tried.
    Unavailable(io::Error),
    /// TLS or the login failed. The next server might take in plain text what this one would not.
    Rejected(io::Error),
}

impl Dsn {
    /// Each address gets `timeout` for TLS and the login together, unless the string has a
    /// `connect_timeout`.
    ///
    /// The error's kind is `InvalidInput` if the string or its files cannot be used, and
    /// `ConnectionRefused` if nothing listens there.
    pub fn connect(&self, timeout: Duration) -> io::Result<Client> {
        parameters::check(self)?;
        let (servers, tls) = (servers::listed_in(self)?, Tls::new(self)?);
        // Not `get`: an empty list allows no method, in libpq too.
        let methods = self.pairs().find(|(key, _)| *key == "require_auth");
        let methods = AllowedMethods::parse(methods.map(|(_, list)| list))?;
        let seconds = self.get("connect_timeout").and_then(|it| it.trim().parse().ok());
        let timeout = seconds.filter(|it| *it > 0).map_or(timeout, Duration::from_secs);
        let kinds = match self.get("target_session_attrs").unwrap_or("any") {
            "prefer-standby" => vec!["standby", "any"],
            kind => vec![kind],
        };

        let mut last_error = io::Error::other("the host has no address");
        for (kind, server) in kinds.iter().flat_map(|kind| servers.iter().map(move |it| (kind, it)))
        {
            let addresses = server.addresses(timeout).map_err(|error| last_error = error);
            for address in addresses.unwrap_or_default() {
                let (config, tls, methods) = (self.config(server), tls.clone(), methods.clone());
                let login =
                    Login { server: server.clone(), address, config, tls, methods, timeout };
                match Client::open(login).and_then(|client| require_kind(client, kind)) {
                    Ok(client) => return Ok(client),
                    Err(Failure::Unavailable(error)) => last_error = error,
                    Err(Failure::Rejected(error)) => return Err(error),
                }
            }
        }
        Err(last_error)
    }

    fn config(&self, server: &Server) -> Config {
        let mut config = Config::new();
        // This pair makes tokio-postgres hand the stream to `AlreadyNegotiated` without a word.
        config.ssl_mode(SslMode::Require).ssl_negotiation(SslNegotiation::Direct);
        config.application_name("deja").channel_binding(match self.get("channel_binding") {
            Some("require") => ChannelBinding::Require,
            Some("disable") => ChannelBinding::Disable,
            _ => ChannelBinding::Prefer,
        });
        if let Some(user) = self.get("user") {
            config.user(user);
        }
        if let Some(database) = self.get("dbname") {
            config.dbname(database);
        }
        if let Some(options) = self.get("options") {
            config.options(options);
        }
        if let Some(password) = self.password(server) {
            config.password(password);
        }
        config
    }

    fn password(&self, server: &Server) -> Option<String> {
        self.get("password").map(str::to_owned).or_else(|| {
            let file = self.file("passfile").unwrap_or_else(|| self.usual_password_file());
            let (port, user) = (server.port.to_string(), self.get("user").unwrap_or_default());
            pgpass::password(&file, [&server.name(), &port, self.database(), user])
        })
    }
}

/// `kind` is a value of `target_session_attrs`.
fn require_kind(mut client: Client, kind: &str) -> Result<Client, Failure> {
    let sql = match kind {
        "read-write" => "SELECT NOT current_setting('transaction_read_only')::bool",
        "read-only" => "SELECT current_setting('transaction_read_only')::bool",
        "primary" => "SELECT NOT pg_catalog.pg_is_in_recovery()",
        "standby" => "SELECT pg_catalog.pg_is_in_recovery()",
        _ => return Ok(client),
    };
    match client.query_typed_one(sql, &[]).map_err(Failure::Unavailable)?.try_get(0) {
        Ok(true) => Ok(client),
        _ => Err(Failure::Unavailable(io::Error::other(format!(
            "the server does not fit target_session_attrs={kind}"
        )))),
    }
}

type LoggedIn = (tokio_postgres::Client, Connection<Wire, Wire>, Traffic);

impl Login {
    pub async fn run(&self) -> Result<LoggedIn, Failure> {
        let in_time = tokio::time::timeout(self.timeout, self.run_unbounded()).await;
        in_time.map_err(|_| Failure::Unavailable(timed_out(self.timeout)))?
    }

    async fn run_unbounded(&self) -> Result<LoggedIn, Failure> {
        let stream = self.address.open().await.map_err(|error| {
            let message = format!("error connecting to server: {error}");
            Failure::Unavailable(io::Error::new(error.kind(), message))
        })?;
        let (stream, binding) = match self.address {
            Address::Tcp(_) => {
                self.tls.negotiate(stream, &self.server).await.map_err(Failure::Rejected)?
            }
            // As in libpq, `sslmode` does not apply to a socket on this machine.
            Address::Socket(_) => (stream, None),
        };
        let wire = Wire::new(stream, binding, self.methods.clone());
        let traffic = wire.traffic.clone();
        match self.config.connect_raw(wire, AlreadyNegotiated).await {
            Ok((client, connection)) => Ok((client, connection, traffic)),
            Err(error) if error.code() == Some(&SqlState::CANNOT_CONNECT_NOW) => {
                Err(Failure::Unavailable(to_io(&error)))
            }
            Err(error) => Err(Failure::Rejected(to_io(&error))),
        }
    }
}
